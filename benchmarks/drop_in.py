"""The drop-in against OpenCV 4.14: starting, and running at sizes that keep changing.

python benchmarks/drop_in.py

Each side runs in a process of its own, on one thread, and is timed in processor seconds.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from common import case_files, print_row

ROUNDS = 3
SIDE = """
import json, resource, sys, time
import cv2, numpy as np
files, shapes = json.loads(sys.argv[1])
cv2.setNumThreads(1)
times, start = [], time.process_time()
net = cv2.dnn.readNet(*files)
for shape in shapes:
    net.setInput(np.zeros(shape, np.float32))
    net.forward(net.getUnconnectedOutLayersNames())
    times.append(time.process_time() - start)
    start = time.process_time()
print(json.dumps([*times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3]))
"""
OCR = """
import sys
from pathlib import Path
from support.darknet import conv, write_model
pool = "[maxpool]\\nsize=2\\nstride=2\\n"
layers = [conv(64), pool, conv(128), pool, conv(256), conv(256)]
layers += [conv(512, stride=2), conv(512), conv(512, stride=2), conv(5500, 1, 1, "linear")]
write_model(Path(sys.argv[1]), "[net]\\nwidth=256\\nheight=32\\nchannels=1\\n" + "".join(layers))
"""


def side(command: list[str], files: list[str], shapes: list[tuple[int, ...]]) -> tuple[float, ...]:
    """Milliseconds to load and run once, for the second size, the third and each later one; then the peak in MB."""
    first, second, third, *later, memory = json.loads(subprocess.check_output([*command, json.dumps([files, shapes])]))
    return first * 1e3, second * 1e3, third * 1e3, statistics.mean(later) * 1e3, memory


def main() -> None:
    code = "from support.programs import opencv4_python; print(opencv4_python())"
    opencv4 = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
    print_row(["network", "load and first run", "second size", "third", "each later size", "peak memory"], header=True)
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "side.py")
        script.write_text(SIDE)
        subprocess.check_call([sys.executable, "-c", OCR, folder])
        networks = {
            "Yolo-Fastest": (
                case_files("darknet/trained-yolo-fastest-1.1"),
                [(1, 3, 320, 32 * width) for width in (10, *range(4, 10), *range(11, 17))],
            ),
            "OCR": ([f"{folder}/net.cfg", f"{folder}/net.weights"], [(1, 1, 32, 32 * width) for width in range(4, 17)]),
        }
        commands = [[sys.executable, "-m", "netferry.opencv", str(script)], [opencv4, str(script)]]
        for name, (files, shapes) in networks.items():
            rounds = [[side(command, files, shapes) for command in commands] for _ in range(ROUNDS)]
            ours, theirs = (map(statistics.median, zip(*runs, strict=True)) for runs in zip(*rounds, strict=True))
            cells = zip(ours, theirs, ("ms", "ms", "ms", "ms", "MB"), strict=True)
            print_row([name, *(f"{a:.0f} / {b:.0f} {unit} ({a / b:.1f}x)" for a, b, unit in cells)])


if __name__ == "__main__":
    main()
