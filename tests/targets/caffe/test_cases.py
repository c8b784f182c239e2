"""Conformance cases, converted by the command and run in real Caffe."""

import re

import pytest

from netferry import convert
from netferry.ir import evaluate
from netferry.options import ReadOptions
from netferry.readers.loading import load
from netferry.targets.caffe import TARGET
from netferry.targets.caffe.originals import SSD

from support.cases import case, netferry, select
from support.graphs import assert_results, feeds_for
from support.programs import caffe_python
from targets.caffe.harness import assert_matches_case, in_caffe, kinds, layers, run_case

REFUSED = {"darknet/layer-activation-stair", "caffe/layer-fork-roi-pooling", "caffe/layer-fork-psroi-pooling"}
REFUSED |= {f"caffe/wild-python-proposal{variant}" for variant in ("", "-rfcn", "-ssh")}
REFUSED |= {
    f"caffe/wild-{name}" for name in ("ctc-greedy-decoder", "refinedet", "yolov2-detection", "yolov3-detection")
}


def has_head(case):
    return re.search(rb"\[(yolo|Gaussian_yolo|region|detection)\]", case.model.read_bytes())


def is_ssd(case):
    return re.search(rf"""["']({"|".join(SSD)})["']""".encode(), case.model.read_bytes())


def is_stock(case):
    return not (case.name in REFUSED or has_head(case) or is_ssd(case))


@pytest.mark.parametrize("case", select("darknet/*", "caffe/*", "fastreid/*", where=is_stock))
def test_matches_the_original(case, path):
    assert_matches_case(case, path)


@pytest.mark.parametrize("name", ["darknet/pj-resnet18", "fastreid/agw-r50"])
def test_a_large_network_matches_the_original(name, path):
    assert_matches_case(case(name), path)


@pytest.mark.parametrize("case", select("darknet/*", where=has_head))
def test_a_detector_without_its_head_matches_the_reference(case, path):
    assert case.convert(path, "--no-verify", "--head", "none") == 0
    feeds, results = run_case(case, path)
    network = case.network("--head", "none")
    assert results.keys() == network.outputs.keys()
    assert_results(network, results, feeds)


@pytest.mark.parametrize("case", select(*REFUSED))
def test_a_refusal_names_its_layer(case, path, capsys):
    assert case.convert(path) == 2
    assert re.search(r":\d+: layer \w+: stock Caffe cannot express", capsys.readouterr().err)
    assert not any(path.parent.iterdir())


@pytest.mark.parametrize("head", ["native", "boxes", "nms"])
def test_a_head_is_refused_with_advice_that_gives_the_anchors(head, path, capsys):
    yolo = case("darknet/boxes-yolo")
    assert yolo.convert(path, "--head", head) == 2
    assert "--head none" in capsys.readouterr().err
    assert yolo.convert(path, "--head", "none", "--no-verify") == 0
    assert re.search(r"anchors [\d.]+x[\d.]+ .*stride \d+", capsys.readouterr().out)


@pytest.mark.parametrize(("name", "window"), [("caffe/squeezenet-1.0", 15), ("caffe/squeezenet-1.1", 14)])
def test_legacy_squeezenet_pools_its_real_map(name, window, path):
    assert_matches_case(case(name), path, "--for", "legacy")
    text = path.read_text()
    assert "global_pooling" not in text
    assert re.search(rf"pool: AVE\s+kernel_size: {window}\s+stride: {window}\s+}}", text)
    assert layers(path) == layers(case(name).model)


@pytest.mark.parametrize("name", ["caffe/layer-in-place", "caffe/layer-slice-concat", "caffe/layer-lstm"])
def test_caffe_keeps_its_layers_and_blobs(name, path):
    assert case(name).convert(path, "--no-verify") == 0
    assert layers(path) == layers(case(name).model)


@pytest.mark.parametrize("case", select("caffe/*", where=lambda case: is_ssd(case) and case.name not in REFUSED))
def test_ssd_keeps_its_layers_and_reads_back(case, path):
    """This Caffe has no SSD layers, so the proof is our reader, which the same case holds to the SSD fork."""
    assert case.convert(path, "--no-verify") == 0
    assert set(kinds(path)) & SSD.keys()
    network = load(path, path.with_suffix(".caffemodel"), ReadOptions()).network
    case.check(evaluate(network, dict(zip(network.inputs, case.arrays, strict=True))))


def test_caffe_can_be_cut_and_given_preprocessing(path):
    source, flags = case("caffe/layer-in-place"), ["--mean", "1,2,3", "--swap-rb", "--layout", "nhwc"]
    flags += ["--outputs", ",".join(list(source.network().taps)[1::2])]
    assert source.convert(path, "--no-verify", *flags) == 0
    network = source.network(*flags)
    feeds = feeds_for(network)
    results = in_caffe(path).run(feeds)
    assert results.keys() == network.outputs.keys()
    assert_results(network, results, feeds)


def test_whole_numbers_as_input_are_refused(path, capsys):
    assert case("darknet/layer-upsample").convert(path, "--input-type", "uint8") == 2
    assert "float32 only" in capsys.readouterr().err


def test_the_same_input_gives_the_same_bytes_with_metadata(path):
    written = []
    for _ in range(2):
        assert case("darknet/layer-route-groups").convert(path, "--no-verify") == 0
        written.append([file.read_bytes() for file in sorted(path.parent.iterdir())])
    assert written[0] == written[1] and len(written[0]) == 2
    assert '"darknet"' in TARGET.recorded(path)["netferry.source"]


VIEWS = """
input: "data" input_shape { dim: 2 dim: 3 dim: 4 }
layer { name: "double" type: "Power" bottom: "data" top: "map" power_param { scale: 2 } }
layer { name: "early" type: "TanH" bottom: "map" top: "early" }
layer { name: "flatten" type: "Flatten" bottom: "map" top: "flat" }
layer { name: "rectify" type: "ReLU" bottom: "flat" top: "flat" }
layer { name: "late" type: "Sigmoid" bottom: "map" top: "late" }
layer { name: "fork" type: "ReLU6" bottom: "late" top: "late" }
"""


@pytest.mark.parametrize("flags", [(), ("--outputs", "double,flat")])
def test_writing_a_view_in_place_spoils_no_other_blob(flags, path):
    source = path.with_name("source.prototxt")
    source.write_text(VIEWS)
    assert netferry("convert", source, "-o", path, "--oracle-path", caffe_python(), *flags) == 0


@pytest.mark.parametrize("name", ["darknet/layer-reorg", "caffe/layer-fork-interp", "fastreid/r18-ibn-gemp-batch"])
def test_the_result_says_how_it_was_verified(name, path, capsys):
    assert case(name).convert(path) == 0
    assert "Caffe reader" in capsys.readouterr().out
    assert case(name).convert(path, "--oracle-path", caffe_python(), "--dynamic", "batch") == 0
    assert "Caffe 1.0" in capsys.readouterr().out


def test_a_written_prototxt_remembers_its_input_when_it_is_a_source(tmp_path):
    first = convert(*case("darknet/layer-conv-stride-xy").files, output=tmp_path / "m.prototxt", verify=False)
    second = convert(tmp_path / "m.prototxt", output=tmp_path / "m.onnx")
    assert (second.inputs[0].channels, second.inputs[0].range) == ("RGB", (0, 1))
    assert second.inputs == first.inputs
