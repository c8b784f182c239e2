"""Time and memory at the edges: refusals, costly small files, ten times the layers, and a model past 2 GB.

python benchmarks/limits.py [refusals] [costly] [depth] [foreign] [size]
"""

import statistics
import struct
import sys
import tempfile
from multiprocessing.pool import Pool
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


def write_costly(folder: Path) -> list[tuple[str, Path, bool]]:
    """Each file with its title, and whether it is to be refused."""
    from support.costly import CALCULATIONS, ENDLESS, HUGE_CONSTANTS

    writers = {name: write for name, (write, _) in (CALCULATIONS | ENDLESS).items()} | HUGE_CONSTANTS
    files = []
    for index, (name, write) in enumerate(writers.items()):
        files.append((name, write(folder).rename(folder / f"{index}.onnx"), name in ENDLESS))
    return files


def drop_metadata(path: Path) -> None:
    import onnx

    model = onnx.load(path)
    del model.metadata_props[:]
    onnx.save(model, path)


def converting(folder: Path) -> list[object]:
    return [*NETFERRY, "convert", "-o", folder / "m.onnx", "--no-verify"]


def refusals(folder: Path, writer: Pool) -> None:
    print_row(["refusal", "seconds", "peak MB"], header=True)
    for name in OVERSIZED:
        seconds, memory = measure([*converting(folder), *writer.apply(write_oversized, (name, folder))], status=2)
        print_row([name, f"{seconds:.2f}", f"{memory:.0f}"])


def costly(folder: Path, writer: Pool) -> None:
    print_row(["small file", "bytes", "result", "seconds", "peak MB"], header=True)
    for name, path, is_refused in writer.apply(write_costly, (folder,)):
        if is_refused:  # A Loop runs only when the file is verified.
            seconds, memory = measure([*NETFERRY, "convert", path, "-o", folder / "m.onnx"], status=2)
        else:
            seconds, memory = measure([*converting(folder), path])
        result = "refused" if is_refused else "converted"
        print_row([name, path.stat().st_size, result, f"{seconds:.2f}", f"{memory:.0f}"])


def depth(folder: Path, writer: Pool) -> None:
    print_row(["", "1,000 layers", "10,000 layers", "ratio"], header=True)
    for name, make in (("Darknet", deep_darknet), ("Caffe", deep_caffe)):
        rounds = [
            [measure([*converting(folder), make(folder, count)])[0] for count in (1000, 10_000)] for _ in range(3)
        ]
        few, many = map(statistics.median, zip(*rounds, strict=True))
        print_row([name, f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}"])


def foreign(folder: Path, writer: Pool) -> None:
    def seconds(layers: int) -> float:
        source = deep_darknet(folder, layers)
        measure([*converting(folder), source])
        writer.apply(drop_metadata, (folder / "m.onnx",))
        return measure([*NETFERRY, "verify", source, "--converted", folder / "m.onnx"])[0]

    few, many = seconds(200), seconds(2000)
    print_row(["", "200 layers", "2,000 layers", "ratio"], header=True)
    print_row(["verifying another tool's file", f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}"])


def size(folder: Path, writer: Pool) -> None:
    width = 12_500
    text = _NET.format(1, width) + f"[connected]\noutput={width}\nbatch_normalize=1\nactivation=leaky\n" * 4
    seconds, memory = measure([*converting(folder), darknet(folder, text, 4 * width * (width + 4))])
    written = (folder / "m.onnx.data").stat().st_size
    print(f"\nA model of {written / 1e9:.2f} GB: {seconds:.1f} s, {memory:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (refusals, costly, depth, foreign, size)}
    # Another process writes the files, as children inherit this one's peak memory.
    with tempfile.TemporaryDirectory() as scratch, Pool(1) as writer:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch), writer)


if __name__ == "__main__":
    main()
