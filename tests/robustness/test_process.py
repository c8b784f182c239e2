"""The library leaves its process alone, and the command line ends without a traceback whatever befalls it."""

import operator
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import netferry
from netferry.errors import collecting_warnings
from netferry.system import runtimes
from netferry.targets.shared.reporting import reporting

from support import caffe_nets
from support.darknet import SHAPES
from support.programs import module

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or a POSIX shell")
FORKING = """
import os, signal, sys
from pathlib import Path
import netferry
from netferry import targets
from netferry.system import child
from netferry.targets.base import RunOptions

source, folder = map(Path, sys.argv[1:])
(folder / "script.py").write_text("import os\\ndef parent(): return os.getppid()")
helper = child.shared(Path(sys.executable), folder / "script.py", "nothing")

def work():
    assert helper.call("parent") == os.getpid()
    assert all(netferry.convert(source, output=folder / name).verification for name in ("m.onnx", "m.xml"))

work()
held = [targets.open(folder / name, RunOptions(threads=2)) for name in ("m.onnx", "m.xml")]
for busy in (False, True):
    if not os.fork():
        signal.alarm(100)
        busy and work()
        del held
        sys.exit(0)
    assert os.wait()[1] == 0
work()
"""


def python(code, *arguments, **options):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, **options)


@posix
def test_a_forked_process_works_and_exits_and_spares_its_parent(tmp_path):
    module("openvino")
    done = python(FORKING, SHAPES, tmp_path)
    assert done.returncode == 0, done.stderr


def test_conversions_in_threads_leave_the_streams_and_the_warning_filters(tmp_path):
    module("tvm", "apache-tvm")
    runtimes.load("tvm.relax.frontend.onnx")
    model = caffe_nets.write(tmp_path, caffe_nets.inputs(**{"a/b": (1, 4)}) + caffe_nets.layer("ReLU", "a/b"))
    before = sys.stdout, sys.stderr, warnings.filters

    def convert(index):
        return netferry.convert(model, output=tmp_path / f"{index}.onnx", for_="tvm")

    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(convert, index) for index in range(3)]
        while wait(results, 0.005).not_done:
            assert all(map(operator.is_, before, (sys.stdout, sys.stderr, warnings.filters)))
    assert all(result.result().verification for result in results)


def test_onnxruntimes_telemetry_is_also_turned_off_by_its_own_switch():
    code = "import onnxruntime; onnxruntime.disable_telemetry_events = lambda: print('off')\n"
    code += "from netferry.system import runtimes; runtimes.load('onnxruntime')"
    assert python(code).stdout == "off\n"


def test_an_overwritten_gpu_package_is_announced(tmp_path):
    """The package is a stand-in, as the real pair cannot be installed beside the tests."""

    class Package:
        __file__ = tmp_path / "onnxruntime" / "__init__.py"
        disable_telemetry_events = get_available_providers = list

    with collecting_warnings() as said:
        runtimes._set_up_onnxruntime(Package())
        assert not said
        (tmp_path / "onnxruntime_gpu-1.20.0.dist-info").mkdir()
        runtimes._set_up_onnxruntime(Package())
    assert "--force-reinstall --no-deps onnxruntime-gpu" in said[0]


@posix
@pytest.mark.parametrize(
    "words, status, said",
    [
        ('inspect "$1" --json >/dev/full', 2, "standard output cannot be written"),
        ('inspect "$1" >/dev/full 2>&1', 2, ""),
        ('inspect "$1" <&- >&- 2>&-', 0, ""),
        ("inspect missing.cfg 2>&-", 2, ""),
        ("--version >/dev/full", 0, ""),
    ],
)
def test_full_and_closed_streams(words, status, said):
    command = ["sh", "-c", f'exec "$0" -m netferry {words}', sys.executable, SHAPES]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, "")
    assert said in done.stderr and len(done.stderr.splitlines()) == bool(said)


def test_a_reader_that_has_gone_changes_no_status():
    command = [sys.executable, "-m", "netferry", "inspect", SHAPES]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)


@pytest.mark.parametrize("fault, said", [("MemoryError", "too little memory"), ("KeyError", "failed unexpectedly")])
def test_a_fault_does_not_pass_for_differing_numbers(fault, said):
    code = f"import sys, netferry.cli.inspect\ndef run(given): raise {fault}\n"
    done = python(code + "netferry.cli.inspect.run = run\nsys.exit(netferry.cli.launch())", "inspect", SHAPES)
    assert done.returncode == 2 and said in done.stderr and "Traceback" not in done.stderr


def test_a_runtime_out_of_memory_is_not_blamed_on_the_file():
    with pytest.raises(MemoryError), reporting("ONNX Runtime", "run"):
        raise RuntimeError("Exception during initialization: std::bad_alloc")


@pytest.mark.skipif(os.name != "nt", reason="only Windows keeps an open file from being replaced")
def test_an_output_that_is_held_open(tmp_path):
    with (tmp_path / "m.onnx").open("w"), pytest.raises(netferry.Error, match="Close any program that has it open"):
        netferry.convert(SHAPES, output=tmp_path / "m.onnx", verify=False)
