"""Time and memory at the edges: refusals, ten times the layers, and a model past 2 GB.

python benchmarks/limits.py
"""

import multiprocessing
import statistics
import struct
import tempfile
from pathlib import Path

from common import NETFERRY, measure, print_row

from support.oversized import OVERSIZED

_NET = "[net]\nwidth={0}\nheight={0}\nchannels={1}\n"
_BLOCK = "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\npad=1\nactivation=leaky\n[shortcut]\nfrom=-1\n"
_CAFFE_BLOCK = """layer {{ name: "c{0}" type: "Convolution" bottom: "x{0}" top: "x{1}"
  convolution_param {{ num_output: 8 kernel_size: 3 pad: 1 bias_term: false
  weight_filler {{ type: "constant" value: 0.01 }} }} param {{ lr_mult: 0 }} }}
layer {{ name: "r{0}" type: "ReLU" bottom: "x{1}" top: "x{1}" }}
"""


def darknet(folder: Path, text: str, values: int) -> Path:
    with (folder / "net.weights").open("wb") as file:
        file.write(struct.pack("<3iq", 0, 2, 5, 0))
        for start in range(0, values, 2**20):
            file.write(struct.pack("<f", 0.01) * min(2**20, values - start))
    (folder / "net.cfg").write_text(text)
    return folder / "net.cfg"


def deep_darknet(folder: Path, layers: int) -> Path:
    return darknet(folder, _NET.format(16, 8) + _BLOCK * (layers // 2), (8 * 8 * 9 + 32) * (layers // 2))


def deep_caffe(folder: Path, layers: int) -> Path:
    blocks = "".join(_CAFFE_BLOCK.format(index, index + 1) for index in range(layers // 2))
    (folder / "net.prototxt").write_text('input: "x0" input_shape { dim: [1, 8, 16, 16] }\n' + blocks)
    return folder / "net.prototxt"


def write_oversized(name: str, folder: Path) -> list[object]:
    return OVERSIZED[name][0](folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, multiprocessing.Pool(1) as writer:
        folder = Path(scratch)
        convert = [*NETFERRY, "convert", "-o", folder / "m.onnx", "--no-verify"]
        print_row(["refusal", "seconds", "peak MB"], header=True)
        for name in OVERSIZED:  # Written by another process, as children inherit this one's peak memory.
            seconds, memory = measure([*convert, *writer.apply(write_oversized, (name, folder))], status=2)
            print_row([name, f"{seconds:.2f}", f"{memory:.0f}"])
        print_row(["", "1,000 layers", "10,000 layers", "ratio"], header=True)
        for name, make in (("Darknet", deep_darknet), ("Caffe", deep_caffe)):
            rounds = [[measure([*convert, make(folder, layers)])[0] for layers in (1000, 10_000)] for _ in range(3)]
            few, many = map(statistics.median, zip(*rounds, strict=True))
            print_row([name, f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}"])
        width = 12_500
        text = _NET.format(1, width) + f"[connected]\noutput={width}\nbatch_normalize=1\nactivation=leaky\n" * 4
        seconds, memory = measure([*convert, darknet(folder, text, 4 * width * (width + 4))])
        size = (folder / "m.onnx.data").stat().st_size
        print(f"\nA model of {size / 1e9:.2f} GB: {seconds:.1f} s, {memory:.0f} MB")


if __name__ == "__main__":
    main()
