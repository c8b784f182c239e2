"""Configs and checkpoints that are odd, damaged or hostile."""

import collections
import io
import json
import os
import pickle
import random
import zipfile

import numpy as np
import pytest

from netferry import Error
from netferry.formats import checkpoints, pickles, safetensors
from netferry.formats.yacs import Config
from netferry.system.files import File

from support import programs


def section(folder, text, *path):
    (folder / "model.yml").write_text(text)
    return {key: entry.value() for key, entry in Config(File.at(folder / "model.yml")).section(*path).items()}


def test_the_nearest_file_wins_key_by_key(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "a.yml").write_text("_BASE_: ../b.yml\nM: {A: 1, B: 1}")
    (tmp_path / "b.yml").write_bytes("M: {A: 0, B: 0, C: '(16, 16)', D: 50x}".encode("utf-16"))
    text = "_BASE_: base\\a.yml\nX: &x {E: !!python/tuple [1, 2], A: 9}\nM: {A: 2, <<: *x}"
    assert section(tmp_path, text, "M") == {"A": 2, "B": 1, "C": (16, 16), "D": "50x", "E": (1, 2)}


def test_aliases_are_never_expanded(tmp_path):
    lines = [f"k{n}: &k{n} {{<<: [{', '.join([f'*k{n - 1}'] * 9)}], L: [*k{n - 1}, *k{n - 1}]}}" for n in range(1, 99)]
    text = "\n".join(["k0: &k0 {A: 1, <<: *k0}", *lines, "M: *k98"])
    assert section(tmp_path, text, "M") == {"A": 1, "L": (None, None)}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("_BASE_: model.yml", "circular: model.yml > model.yml"),
        ("A: 1\n_BASE_: absent.yml", ":2: _BASE_ names 'absent.yml', which is missing"),
        ("_BASE_: [a, b]", "one file"),
        ("A: " + "[" * 70 + "]" * 70, "nests more than"),
        ("A: " + "[" * 100_000, "nest"),
        ("A: [" + "1," * 200_000 + "]", "more than 100,000 entries"),
        ("A: !!python/object/apply:os.getcwd []", "!!python/object/apply:os.getcwd is not plain data"),
        ("A: 1\n B: 2", ":2: this is not valid YAML"),
        ("A: *nowhere", "not valid YAML"),
        ("- 1", "must be a mapping"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_config_is_refused(text, words, tmp_path):
    with pytest.raises(Error, match=words):
        section(tmp_path, text)


def values(content):
    tensors = checkpoints.read(File.holding(content))
    return {key: tensor.fetch(0, tensor.size).tolist() for key, tensor in tensors.items() if tensor.size}


def zipped(data, compression=zipfile.ZIP_STORED, name="data.pkl"):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        archive.writestr(f"archive/{name}", data)
    return stream.getvalue()


@pytest.mark.parametrize("wrap", [bytes, zipped])
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_runs_nothing(wrap, protocol, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(Error, match=r"names \w+\.mkdir, which is not among the globals"):
        values(wrap(pickle.dumps({"optimizer": MakesAFolder()}, protocol)))
    assert not any(tmp_path.iterdir())


def framed(entries):
    text = entries if isinstance(entries, bytes) else json.dumps(entries).encode()
    return len(text).to_bytes(8, "little") + text


BAD = {
    "an allowed module's other global": (zipped(pickle.dumps(collections.deque(), 2)), "collections.deque"),
    "a huge string": (zipped(b"\x80\x04\x8d" + (2**60).to_bytes(8, "little")), "truncated or damaged"),
    "a huge memo index": (zipped(b"\x80\x02Nr\xff\xff\xff\xff."), "no state dict"),
    "a deep key": (zipped(b"\x80\x02})" + b"\x85" * 100_000 + b"Ns."), "no state dict"),
    "deep marks": (zipped(b"\x80\x02" + b"(" * 1000), "nests more than"),
    "an old opcode": (zipped(b"\x80\x02(ios\ngetcwd\n."), "opcode INST"),
    "expansion": (zipped(bytes(2**22), zipfile.ZIP_DEFLATED), "compressed"),
    "another archive": (zipped(b"", name="readme"), "not one that torch.save wrote"),
    "TorchScript": (zipped(b"", name="constants.pkl"), "TorchScript"),
    "a plain pickle": (pickle.dumps({}), "not one that torch.save wrote"),
    "a huge header": ((2**50).to_bytes(8, "little") + b"{", "over the limit"),
    "a deep header": (framed(b'{"a":' + b"[" * 100_000), "not a JSON object"),
    "a huge tensor": (framed({"w": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}), "truncated"),
    "a wrong length": (framed({"w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 0]}}), "makes no sense"),
    "a short line": (b"2\na 2 3f800000\nb 1 3f800000\n", ":2: the line of a does not hold 2 values"),
    "too few lines": (b"2\na 1 3f800000\n", "1 tensors of the 2"),
    "too many lines": (b"1\na 1 3f800000\nb 1 3f800000\n", "more after"),
    "a bad digit": (b"1\na 1 3f80000g\n", "not 8 hex digits"),
    "something else": (b"weights", "not a PyTorch checkpoint"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_checkpoint_is_refused(name):
    with pytest.raises(Error, match=BAD[name][1]):
        values(BAD[name][0])


def test_a_pickle_s_steps_are_bounded(monkeypatch):
    monkeypatch.setattr(pickles, "STEPS", 100)
    with pytest.raises(Error, match="100 steps"):
        values(zipped(b"\x80\x02" + b"}" * 101 + b"."))


def test_wts_with_other_line_ends_and_blanks():
    assert values(b"3\r\na 2  3f800000 c0000000\r\nnone 0\r\nb 1 3F000000") == {"a": [1, -2], "b": [0.5]}


def _saved(zipped):
    torch, stream = programs.module("torch"), io.BytesIO()
    state = {"a": torch.arange(6.0).view(2, 3).T, "b": torch.ones(2).half()}
    torch.save({"model": state}, stream, _use_new_zipfile_serialization=zipped)
    return stream.getvalue()


SEEDS = {
    "zip": lambda: _saved(True),
    "legacy": lambda: _saved(False),
    "safetensors": lambda: safetensors.header([("a", "float32", (2, 3))], {}) + np.ones(6, "<f4").tobytes(),
    "wts": lambda: b"2\na 2 3f800000 c0000000\nb 1 3f000000",
}


@pytest.mark.filterwarnings("ignore:.*invalid.*escape")
@pytest.mark.parametrize("name", SEEDS)
def test_damage_gives_our_error_or_none(name):
    content, draw = SEEDS[name](), random.Random(0)
    assert values(content)
    for length in range(1, len(content)):
        with pytest.raises(Error):
            values(content[:length])
    refused = 0
    for _ in range(1500):
        damaged = bytearray(content)
        for _ in range(draw.randint(1, 3)):
            damaged[draw.randrange(len(damaged))] = draw.choice([draw.randrange(256), *b"\0\xff", draw.choice(content)])
        try:
            values(bytes(damaged))
        except Error:
            refused += 1
    assert refused > 300
