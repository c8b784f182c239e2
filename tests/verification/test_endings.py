"""A trained detector finds nothing on noise. With no image given, its right files are verified and no wrong one is."""

import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import netferry
from netferry.inference.gradients import Tape, differentiable
from netferry.ir import evaluate_nodes, rewrite
from netferry.targets.base import Contents
from netferry.verification import coverage
from netferry.verification.artefact import Artefact
from netferry.verification.endings import endings

from support import faults, programs
from support.cases import case
from support.cases import netferry as command
from support.darknet import SHAPES
from support.graphs import feeds_for, random_network
from support.sabotage import disguise, editing

WEIGHTS = SHAPES.with_suffix(".weights")


@pytest.fixture(params=["shows its inner tensors", "shows none, as an engine"])
def any_runtime(request, monkeypatch):
    if "none" in request.param:
        monkeypatch.setattr(Artefact, "_exposing", lambda self, sample, names, untouched: untouched)


def foreign(path, cfg=SHAPES, **options):
    netferry.convert(cfg, WEIGHTS, path, head="nms", verify=False, **options)
    with editing(path) as model:
        disguise(model)
    return path


@pytest.mark.parametrize(
    "options",
    [{}, {"dynamic": "size"}, {"precision": "fp16"}, {"input_type": "uint8", "scale": "1/255", "layout": "nhwc"}],
    ids=str,
)
def test_a_right_file_is_verified_on_detections(options, any_runtime, tmp_path):
    verdict = netferry.convert(SHAPES, output=tmp_path / "m.onnx", head="nms", strict=True, **options).verification
    found = {
        re.search(r"\d+x[\dx]+", item.inputs)[0]
        for item in verdict.comparisons
        if re.match("[1-9].* detections", item.note)
    }
    assert len(found) == 1 + ("dynamic" in options)


@pytest.mark.parametrize(
    "wrong",
    [
        {"iou_threshold": 1},
        {"iou_threshold": 0.5},
        {"iou_threshold": 0.4},
        {"score_threshold": 0.3},
        {"score_threshold": 0.2},
    ],
    ids=str,
)
def test_another_threshold_is_a_mismatch(wrong, any_runtime, tmp_path):
    assert netferry.verify(SHAPES, converted=foreign(tmp_path / "m.onnx", **wrong), head="nms").status == "mismatch"


def test_too_few_rows_are_not_verified(tmp_path):
    verdict = netferry.verify(SHAPES, converted=foreign(tmp_path / "m.onnx", max_detections=100), head="nms")
    assert verdict.status == "unproven"
    assert "room for 100" in verdict.summary


@pytest.mark.parametrize("anchor", [0, 1])
def test_one_wrong_anchor_is_a_mismatch(anchor, any_runtime, tmp_path):
    def widened(match):
        sizes = [float(size) for size in match[1].split(",")]
        sizes[2 * anchor] *= 1.02
        return "anchors=" + ",".join(map(str, sizes))

    (tmp_path / "other.cfg").write_text(re.sub(r"anchors\s*=(.*)", widened, SHAPES.read_text()))
    path = foreign(tmp_path / "m.onnx", tmp_path / "other.cfg")
    assert netferry.verify(SHAPES, converted=path, head="nms").status == "mismatch"


def test_a_module_of_zeros_is_a_mismatch(tmp_path):
    programs.module("torch")
    path = tmp_path / "m.py"
    netferry.convert(SHAPES, output=path, head="nms", verify=False)
    path.write_text(path.read_text() + "# Edited, so it shows no inner tensors.\n")
    stored = load_file(shutil.copy(path.with_suffix(".safetensors"), tmp_path / "before"))
    save_file({name: np.zeros_like(array) for name, array in stored.items()}, path.with_suffix(".safetensors"))
    assert netferry.verify(SHAPES, converted=path).status == "mismatch"


def test_unproven_exits_as_not_run_does_and_strict_writes_nothing(tmp_path, capsys):
    path, flags = tmp_path / "m.onnx", ("--head", "nms", "--score-threshold", 1, "--input-shape", "1x3x64x64")
    assert command("convert", SHAPES, "-o", path, *flags, "--strict") == 1
    assert not any(tmp_path.iterdir())
    assert command("convert", SHAPES, "-o", path, *flags, "--report", tmp_path / "r.html") == 0
    assert "Unproven" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert command("verify", SHAPES, "--converted", path) == 2
    assert command("verify", SHAPES, "--converted", path, "--strict") == 1
    said = capsys.readouterr().out
    assert "Verified" not in said
    assert "--image" in said
    assert not netferry.verify(SHAPES, converted=path)


def test_boxes_are_traced_to_their_heads_and_anchors():
    [ending] = endings(case("darknet/nms-yolo").network()).values()
    kinds = [kind for kind, _ in ending.wanted(())]
    assert (kinds.count("head"), kinds.count("anchor")) == (2, 6)
    assert len(set(ending.anchors[:3])) == 3
    assert (ending.anchors[:3] == ending.anchors[3:6]).all()


def test_an_ssds_anchors_keep_their_numbers_in_the_network_that_is_searched():
    network = case("caffe/layer-detection-defaults").network("--head", "nms")
    [source], [searched] = (endings(each).values() for each in (network, rewrite(network, differentiable)))
    assert np.array_equal(source.anchors, searched.anchors)


@pytest.mark.parametrize("seed", range(12))
def test_slopes_are_those_of_finite_differences(seed):
    network = rewrite(random_network(seed), differentiable)
    [x], y = network.inputs.values(), network.outputs["y"]
    value, seeds = feeds_for(network)["x"], np.random.default_rng(0).normal(size=y.shape).astype(np.float32)
    tape = Tape([y], [x])
    tape.forward({x: value})
    slope = tape.backward({y: seeds})[x].astype(np.float64)
    before, after = (evaluate_nodes([y], {x: value + step * slope}, np.dtype(np.float64))[0] for step in (0, 1e-7))
    assert ((after - before) * seeds).sum() / 1e-7 == pytest.approx(np.square(slope).sum(), rel=0.1)


def stopped_by_both(change, path, **options):
    """The verdicts of `convert` and of `verify` on a file that was written from a changed network."""
    with faults.in_network(change):
        with pytest.raises(netferry.Mismatch) as raised:
            netferry.convert(SHAPES, output=path, **options)
        netferry.convert(SHAPES, output=path, verify=False, **options)
    verdict = netferry.verify(SHAPES, converted=path)
    assert verdict.status == "mismatch"
    return raised.value.verification, verdict


@pytest.mark.parametrize("head", ["boxes", "nms"])
def test_a_fault_in_confident_scores_alone_is_searched_for(head, tmp_path):
    """On noise the best score is just under the cap."""
    verdicts = stopped_by_both(lambda network: faults.capped_scores(network, 0.965), tmp_path / "m.onnx", head=head)
    assert all("made to bring detections" in verdict.summary for verdict in verdicts)


IN_EACH_RUNTIME = pytest.mark.parametrize(
    ("suffix", "package"),
    [
        (".onnx", "onnxruntime"),
        (".xml", "openvino"),
        (".tflite", "ai_edge_litert"),
        (".param", "ncnn"),
        (".py", "torch"),
    ],
)


@IN_EACH_RUNTIME
def test_a_large_network_is_searched_unless_its_file_is_what_convert_writes(suffix, package, tmp_path, monkeypatch):
    programs.module(package)
    monkeypatch.setattr(coverage, "_LARGE", 0)
    path = tmp_path / f"m{suffix}"
    converted = netferry.convert(SHAPES, output=path).verification
    assert netferry.verify(SHAPES, converted=path).summary == converted.summary
    assert len(netferry.verify(SHAPES, converted=path, strict=True).comparisons) > len(converted.comparisons)
    with faults.in_network(lambda network: faults.capped_scores(network, 0.965)):
        netferry.convert(SHAPES, output=path, verify=False)
    assert netferry.verify(SHAPES, converted=path).status == "mismatch"


@IN_EACH_RUNTIME
def test_a_limit_for_each_class_that_no_input_reaches_is_read_from_the_file(suffix, package, tmp_path):
    programs.module(package)
    path = tmp_path / f"m{suffix}"
    for verdict in stopped_by_both(lambda network: faults.with_class_limit(network, 150), path, head="nms"):
        assert re.search("keeps at most 15[01] detections of each class, and the source keeps 200", verdict.summary)


def test_a_limit_that_cannot_be_read_is_shown_by_a_crowd(tmp_path, monkeypatch):
    """Noise brings 47 detections of one class."""
    monkeypatch.setattr(Artefact, "contents", Contents())
    verdicts = stopped_by_both(lambda network: faults.with_class_limit(network, 55), tmp_path / "m.onnx", head="nms")
    assert all("made to bring many detections" in verdict.summary for verdict in verdicts)
    right = netferry.convert(SHAPES, output=tmp_path / "m.onnx", head="nms").verification
    assert right
    assert any("a limit that high is unseen" in note for note in right.notes)


def test_another_tools_lower_limit_is_unproven_until_it_is_given(tmp_path):
    with faults.in_network(lambda network: faults.with_class_limit(network, 150)):
        path = foreign(tmp_path / "m.onnx")
    verdict = netferry.verify(SHAPES, converted=path, head="nms")
    assert (verdict.status, "--max-detections" in verdict.summary) == ("unproven", True)
    assert netferry.verify(SHAPES, converted=path, head="nms", max_detections=150)
