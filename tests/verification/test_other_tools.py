"""Files that netferry did not write, or wrote with options that the user does not repeat."""

import shutil
import subprocess
import sys

import pytest
from onnx import helper

import netferry

from support import programs
from support.cases import case
from support.sabotage import change_weight, disguise, editing, node_named, verify

YOLO = "darknet/boxes-yolo"


def foreign(tmp_path, **options):
    path = tmp_path / "other.onnx"
    netferry.convert(*case(YOLO).files, output=path, verify=False, **options)
    with editing(path) as model:
        disguise(model)
    return path


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({}, None),
        ({"layout": "nhwc"}, None),
        ({"dynamic": "size"}, None),
        ({"input_shape": "2x3x64x96"}, "own size, 2x3x64x96"),
        ({"head": "none"}, "--head none"),
        ({"head": "native"}, "--head native"),
        ({"head": "nms"}, "--head nms"),
        ({"precision": "fp16"}, "float16"),
    ],
    ids=str,
)
def test_the_source_is_read_as_the_file_has_it(options, note, tmp_path):
    verdict = netferry.verify(*case(YOLO).files, converted=foreign(tmp_path, **options))
    assert verdict, verdict.summary
    assert note in verdict.notes[0] if note else not verdict.notes


def test_outputs_with_the_channels_last_are_matched(tmp_path):
    path = foreign(tmp_path, head="none")
    with editing(path) as model:
        for port in model.graph.output:
            model.graph.node.append(helper.make_node("Transpose", [port.name], [port.name + "_t"], perm=[0, 2, 3, 1]))
            port.CopyFrom(helper.make_tensor_value_info(port.name + "_t", 1, None))
    assert netferry.verify(*case(YOLO).files, converted=path, head="none")


def test_ir_from_openvinos_own_converter(tmp_path):
    openvino, path = programs.module("openvino"), tmp_path / "other.onnx"
    netferry.convert(*case(YOLO).files, output=path, verify=False)
    for status, layer in (("verified", None), ("mismatch", "convolutional_4")):
        with editing(path) as model:
            if layer:
                change_weight(model, node_named(model, layer), quantile=1, factor=1.5)
            del model.metadata_props[:]
        openvino.save_model(openvino.Core().read_model(path), tmp_path / f"{status}.xml")  # In float16, by default.
        verdict = netferry.verify(*case(YOLO).files, converted=tmp_path / f"{status}.xml")
        assert (verdict.status, verdict.divergence and verdict.divergence.layer) == (status, layer)


@pytest.mark.parametrize(
    ("options", "given", "cure"),
    [
        ({"input_type": "uint8"}, {}, "--input-type uint8"),
        ({"input_shape": "1x3x64x96"}, {"input_shape": "1x3x32x32"}, "--input-shape"),
    ],
)
def test_an_input_that_cannot_be_fitted_is_refused(options, given, cure, tmp_path):
    with pytest.raises(netferry.Error, match=cure):
        netferry.verify(*case(YOLO).files, converted=foreign(tmp_path, **options), **given)


def test_int8_is_judged_against_a_float_source_on_pictures_only(tmp_path):
    model, picture = (programs.ROOT / "examples" / name for name in ("shapes.cfg", "shapes.png"))
    for name in ("a.png", "b.png"):
        shutil.copy(picture, tmp_path / name)
    path = tmp_path / "model.onnx"
    netferry.convert(model, output=path, precision="int8", calibrate=tmp_path, verify=False)
    with editing(path) as graph:
        disguise(graph)
    with pytest.raises(netferry.Error, match="--image"):
        netferry.verify(model, converted=path, precision="int8")
    assert netferry.verify(model, converted=path, precision="int8", image=picture).status == "unproven"
    assert netferry.verify(model, converted=path, precision="int8", image=[picture] * 5).loss == 0
    assert not netferry.verify(model, converted=path, image=picture)


def test_our_own_file_remembers_its_options(tmp_path):
    options = {"head": "nms", "input_type": "uint8", "layout": "nhwc", "scale": "1/255"}
    netferry.convert(*case(YOLO).files, output=tmp_path / "model.onnx", verify=False, **options)
    assert netferry.verify(*case(YOLO).files, converted=tmp_path / "model.onnx")


def test_a_prototxt_is_read_back_unless_caffe_is_named(tmp_path, capsys):
    found, path = case("caffe/layer-in-place"), tmp_path / "model.prototxt"
    assert found.convert(path, "--no-verify") == 0
    status, verdict = verify(found, path, capsys)
    assert status == 0
    assert verdict["summary"].startswith("Caffe did not run it")
    assert "Caffe itself has not run it" in verdict["notes"][0]
    status, verdict = verify(found, path, capsys, "--oracle-path", programs.caffe_python())
    assert status == 0
    assert verdict["summary"].startswith("Caffe 1")


@pytest.mark.parametrize("installer", ["pip", "pipx runpip netferry"])
def test_a_file_that_cannot_be_run_is_never_called_verified(installer, tmp_path):
    programs.module("openvino")
    path = tmp_path / "model.xml"
    netferry.convert(*case(YOLO).files, output=path, verify=False)
    without = "import sys; sys.modules['openvino'] = None; from netferry.cli import main; sys.exit(main())"
    if installer != "pip":
        (tmp_path / "netferry").mkdir()
        (tmp_path / "netferry" / "pipx_metadata.json").touch()
        without = f"import sys; sys.prefix = {str(tmp_path / 'netferry')!r}; {without}"
    command = [sys.executable, "-c", without, "verify", *case(YOLO).files, "--converted", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert f"{installer} install openvino" in done.stderr
    assert "Verified" not in done.stdout
