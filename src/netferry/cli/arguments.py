"""The commands and their options. Each option's destination is the keyword argument of the same name."""

from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from netferry import __version__, catalog
from netferry.errors import either
from netferry.options import IMAGES, OPTIONS, flag

_Arguments = dict[str, dict[str, Any]]  # argparse's settings, by flags.
# The help's sections, and the groups of options in each.
_SECTIONS = {
    "reading": ("reading",),
    "preprocessing to bake in: (x * scale - mean) / std": ("preprocessing",),
    "writing": ("consumer", "writing", "measuring"),
    "verifying": ("verifying",),
}
_PRINTING: _Arguments = {
    "--json": {"help": "print one JSON object and nothing else", "action": "store_true"},
    "--quiet": {"help": "no summary and no progress bars", "action": "store_true"},
}
_NAMES: _Arguments = {"--names": {"help": "the classes' names, one a line", "metavar": "FILE"}}


@dataclass(frozen=True)
class _Command:
    purpose: str
    groups: tuple[str, ...] = ()  # Besides reading and preprocessing, which every command takes.
    own: _Arguments = field(default_factory=dict)


def _commands() -> dict[str, _Command]:
    return {
        "convert": _Command(
            "read, rewrite, write and verify",
            ("consumer", "writing", "measuring", "verifying"),
            {
                "-o --output": {"help": either(catalog.listed("suffixes")), "required": True, "metavar": "OUT"},
                "--no-verify": {"help": "write the file unchecked", "action": "store_false", "dest": "verify"},
            },
        ),
        "verify": _Command(
            "judge an artefact against its source",
            ("consumer", "verifying"),
            {"--converted": {"help": "the artefact, ours or another tool's", "required": True, "metavar": "FILE"}},
        ),
        "inspect": _Command(
            "list a model's layers, and what converting it would take",
            ("consumer", "writing"),
            {"--to": {"help": "list this target's rewrites and obstacles", "choices": list(catalog.TARGETS)}},
        ),
        "run": _Command(
            "run a model or an artefact on images and videos",
            own={
                "--image": {"help": "images, videos, or folders of them", "required": True, **IMAGES.argument},
                **_NAMES,
                "-o --output": {"help": "write the results and the drawn images here", "metavar": "DIR"},
            },
        ),
        "evaluate": _Command(
            "measure a model's or an artefact's accuracy on labelled images",
            own={
                "--image": {"help": "a folder of images", "required": True, **IMAGES.argument, "metavar": "DIR"},
                "--labels": {"help": "a COCO JSON file, or a folder of Darknet or VOC labels", "metavar": "PATH"},
                **_NAMES,
                "--compare": {"help": "a second model or artefact, to measure beside it", "metavar": "OTHER"},
                "--report": {"help": "write a page with the results by class", "metavar": "FILE.html"},
            },
        ),
    }


def _declared(groups: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, option in OPTIONS.items():
        if option.metadata["group"] not in groups:
            continue
        value = option.metadata["value"]
        settings = {"dest": name, "help": option.metadata["help"], **value.argument}
        if value.choices():
            settings["choices"] = value.choices()
        if type(option.default) in (int, float, str):
            settings["help"] += f" (default: {option.default})"
        if option.default is True:
            yield flag(f"no_{name}"), {**settings, "action": "store_false"}
        else:
            yield flag(name), settings


class _CommandParser(ArgumentParser):
    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        """Takes WEIGHTS after an option too. `parse_intermixed_args` does not work with subcommands."""
        given, rest = super().parse_known_args(args, namespace)
        if given.weights is None and rest and not rest[0].startswith("-"):
            given.weights = rest.pop(0)
        return given, rest


def parser() -> ArgumentParser:
    sources = catalog.SOURCES.values()
    about = f"Converts {either(row.title for row in sources)} models, and proves the numbers."
    status = "Exit status: 0 done; 1 the numbers differ; 2 bad input or usage."
    # Abbreviations would become promises that a later option breaks.
    top = ArgumentParser("netferry", description=about, epilog=status, allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"netferry {__version__}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=_CommandParser)
    for name, entry in _commands().items():
        usage, purpose = f"netferry {name} MODEL [WEIGHTS] [options]", entry.purpose
        command = commands.add_parser(name, help=purpose, description=purpose, usage=usage, allow_abbrev=False)
        command.add_argument("model", metavar="MODEL", help=either(row.model for row in sources))
        command.add_argument("weights", metavar="WEIGHTS", nargs="?", help="found by itself if it has the model's stem")
        taken = {"reading", "preprocessing", *entry.groups}
        sections = {title: dict(_declared(taken.intersection(groups))) for title, groups in _SECTIONS.items()}
        for title, arguments in {name: entry.own, **sections, "printing": _PRINTING}.items():
            section = command.add_argument_group(title)
            for flags, settings in arguments.items():
                section.add_argument(*flags.split(), **settings)
    return top
