"""Files that go over a limit, or only claim to. Each entry writes them and gives `convert`'s arguments."""

import io
import shutil
import zipfile
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "shapes.cfg"
_NET = "[net]\nwidth=32\nheight=32\nchannels=3\n"
_INPUT = 'input: "x" input_shape { dim: [1, 3, 8, 8] }\n'
_REID = "MODEL:\n  BACKBONE: {DEPTH: 18x, FEAT_DIM: 512}\n"


def _text(name, make, weights=b"\0" * 24):
    def write(folder):
        (folder / name).write_text(make())
        (folder / "weights").write_bytes(weights() if callable(weights) else weights)
        return [folder / name, folder / "weights"]

    return write


def _zip_bomb():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a/data.pkl", "w") as member:
        for _ in range(32):
            member.write(bytes(2**20))
    return stream.getvalue()


def _aliases():
    levels = "".join(
        f"  k{level + 1}: &a{level + 1} {{<<: [{', '.join([f'*a{level}'] * 9)}]}}\n" for level in range(30)
    )
    return f"MODEL:\n  k0: &a0 {{x: 1}}\n{levels}  BACKBONE: *a30\n"


def _input_shape(folder):
    for suffix in (".cfg", ".weights"):
        shutil.copy(EXAMPLE.with_suffix(suffix), folder)
    return [folder / EXAMPLE.name, "--input-shape", "1x3x100000x100000"]


_LAYER = 'layer { name: "a" type: "ReLU" bottom: "x" top: "x" }\n'
_NO_LAYERS = b"\x0a\x01n"
OVERSIZED = {
    "text size": (_text("net.cfg", lambda: _NET + "# padding\n" * 2_000_000), "over the limit"),
    "cfg layers": (_text("net.cfg", lambda: _NET + "[dropout]\n" * 200_000), "more layers than the limit"),
    "cfg filters": (_text("net.cfg", lambda: _NET + "[conv]\nfilters=1000000\nsize=99\npad=1\n"), "over the limit"),
    "cfg claimed weights": (_text("net.cfg", lambda: _NET + "[connected]\noutput=600000\n"), "too short"),
    "prototxt nesting": (_text("net.prototxt", lambda: "layer { " + "a { " * 100_000, _NO_LAYERS), "deep"),
    "prototxt layers": (_text("net.prototxt", lambda: _INPUT + _LAYER * 120_000, _NO_LAYERS), "limit"),
    "prototxt fields": (_text("net.prototxt", lambda: _INPUT + "a:1 " * 1_900_000, _NO_LAYERS), "limit"),
    "caffemodel length": (
        _text("net.prototxt", lambda: _INPUT + _LAYER, b"\xa2\x06" + b"\xff" * 5 + b"\1"),
        "truncated",
    ),
    "YAML nesting": (_text("config.yml", lambda: "MODEL: " + "[" * 100_000), "deep|nesting depth"),
    "YAML aliases": (_text("config.yml", _aliases), "not a PyTorch checkpoint|alias|limit"),
    "zip expansion": (_text("config.yml", lambda: _REID, _zip_bomb), "compressed"),
    "safetensors header": (_text("config.yml", lambda: _REID, b"\xff" * 7 + b"\0{}"), "header|truncated"),
    ".wts count": (_text("config.yml", lambda: _REID, b"1\nconv1.weight 99999999999 00000000\n"), "conv1"),
    "--input-shape": (_input_shape, "over the limit"),
}
