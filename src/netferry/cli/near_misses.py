"""What to type instead of a command line that was nearly right. It is imported only after a mistake."""

import os
import re
from collections.abc import Collection, Mapping, Sequence

from netferry import catalog
from netferry.cli.table import Command
from netferry.errors import either, nearest

# The words of other tools, by our word. A command offers the first of these that it has.
_OTHER_COMMANDS = {
    "convert": "export transform quantize quantise optimize build",
    "verify": "check compare diff",
    "inspect": "info show summary list describe",
    "run": "predict detect infer classify demo",
    "evaluate": "eval val validate test map accuracy",
}
_OTHER_FLAGS = {
    "--input-shape": "--shape --size --input-size --img-size --imgsz --width --height --batch --batch-size",
    "--precision fp16": "--fp16 --half --compress-to-fp16",
    "--precision int8 --calibrate DIR": "--int8 --quantize --quantise",
    "--head nms": "--nms",
    "--score-threshold": "--conf --confidence --thresh --threshold --conf-thres",
    "--iou-threshold": "--iou --nms-threshold --iou-thres",
    "--image": "-i --input --images --img --video --source --data",
    "-o": "--out --output-dir --save",
    "--converted": "-o --output --out",
    "--to": "--target --format",
    "--swap-rb": "--reverse-input-channels --bgr --rgb",
    "--no-verify": "--skip-verify --no-check",
    "--quiet": "-q --silent",
}
_TARGET_FLAGS = ("--to", "--target", "--format", "-t", "-f")
_FILE_FLAGS = ("--model", "--input-model", "--cfg", "--config", "--weights", "--prototxt", "--caffemodel", "-m", "-w")


def _translated(word: str, table: Mapping[str, str], known: Collection[str]) -> str | None:
    return next((ours for ours, others in table.items() if word in others.split() and ours.split()[0] in known), None)


def example(name: str, command: Command) -> str:
    return f"netferry {name} {command.examples[0]}"


def unknown_command(word: str | None, commands: Mapping[str, Command]) -> str:
    cause = "no command was given" if word is None else f"{word!r} is not a command"
    if word and word.lstrip("-").lower() in ("help", "version"):
        return f"{cause}. Use netferry --{word.lstrip('-').lower()}"
    if word and (meant := _translated(word.lower(), _OTHER_COMMANDS, commands) or nearest(word, commands)):
        return f"{cause}. Use {meant}, as in: {example(meant, commands[meant])}"
    return f"{cause}. Begin with {either(commands)}, as in: {example('convert', commands['convert'])}"


def unknown_flag(flag: str, value: str, name: str, command: Command, flags: Mapping[str, Collection[str]]) -> str:
    """`value` is the word after the flag, and `flags` has every command's."""
    cause, known, word = f"{name} has no option {flag}", flags[name], flag.lower().replace("_", "-")
    if word in _TARGET_FLAGS and name == "convert":
        target = catalog.TARGETS[catalog.target_called(value) or next(iter(catalog.TARGETS))]
        return f"{cause}. The output's suffix chooses the target: for {target.title}, use -o model{target.suffixes[0]}"
    if word in _FILE_FLAGS:
        return f"{cause}. Name the model and its weights without a flag, as in: {example(name, command)}"
    if meant := _translated(word, _OTHER_FLAGS, known):
        return f"{cause}. Use {meant}"
    if owners := [other for other in flags if flag in flags[other]]:
        return f"{cause}. Give it to {either(f'netferry {owner}' for owner in owners)}"
    if meant := nearest(word.lstrip("-"), [each[2:] for each in known if each.startswith("--")]):
        return f"{cause}. Did you mean --{meant}?"
    return f"{cause}. For the options, use netferry {name} --help"


def _could_be_weights(path: str) -> bool:
    return path.lower().endswith(catalog.listed("weights") + catalog.listed("companions"))


def missing_flag(files: Sequence[str], name: str, command: Command) -> str:
    """`files` are the arguments that came without a flag."""
    assert command.required
    flag, subject = command.required
    cause = f"{name} needs {flag}, with {subject}"
    if len(files) > 2 or (len(files) == 2 and not any(map(_could_be_weights, files))):
        return f"{cause}. If that is {os.path.basename(files[-1]) or files[-1]}, use {flag} {files[-1]}"
    return f"{cause}. For example: {example(name, command)}"


def surplus_words(words: Sequence[str], name: str) -> str:
    cause = f"{name} takes a model and its weights, and has no use for {' '.join(words)}"
    if all(re.fullmatch(r"[-\d.,/x]+", word) for word in words):
        return f"{cause}. Write numbers without spaces, as in --mean 104,117,123 or --input-shape 1x3x416x416"
    return f"{cause}. Put quotes round a path that has spaces"
