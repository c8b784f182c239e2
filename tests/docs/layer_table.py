"""Makes docs/layers.md by converting the project's small cases for each target.

PYTHONPATH=tests python -m docs.layer_table
"""

import logging
import tempfile
from collections import defaultdict
from pathlib import Path

from netferry import targets
from netferry.options import ReadOptions, WriteOptions
from netferry.readers import loading
from netferry.targets.legalize import Illegal

from support import caffe_nets
from support.cases import OWN, select
from support.darknet import NET, conv
from support.programs import ROOT

PAGE = ROOT / "docs" / "layers.md"
TARGETS = {"ONNX": "onnx", "OpenVINO": "openvino", "TensorRT": "tensorrt", "Caffe": "caffe", "PyTorch": "torch"}
FAMILIES = {"darknet": "Darknet", "caffe": "Caffe", "nncf": "ONNX", "fastreid": "fast-reid"}
_INTRODUCTION = """# Layers by target

Which source layers each target can write. A test converts the project's small models and keeps this page true;
`PYTHONPATH=tests python -m docs.layer_table` writes it again.

"some" means that the target refuses some of the forms tried, and its own page says which. For a detection head the
forms include each `--head`. ONNX rows cover the operators in NNCF's exports; [the reader's page](nncf.md) lists the
rest. For your own model, ask `netferry inspect MODEL --to TARGET`.
"""
_BACKBONES = {
    "resnet": "50x, WITH_IBN: true, WITH_SE: true, WITH_NL: true", "resnext": "50x", "resnest": "50x",
    "osnet": "x0_25, FEAT_DIM: 128", "shufflenetv2": "0.5x, FEAT_DIM: 1024", "mobilenetv2": "1.0x, FEAT_DIM: 1280",
    "repvgg": "A0, FEAT_DIM: 1280", "vit": "small, FEAT_DIM: 768",
}  # fmt: skip
_IMAGE = caffe_nets.inputs(x=(1, 4, 8, 8))
_PROPOSAL = "proposal_param { ratio: 1 scale: 8 pre_nms_topn: 20 post_nms_topn: 5 }"
_BOX_GROUP = "box_group_output_param { box_group_param { field_w: 8 field_h: 8 stride: 4 } max_nms_num: 5 }"
_OF_FORKS = {
    "CropCenter": "crop_center_param { crop_size: [0, 0, 1, 1] }",
    "DeephiResize": "deephi_resize_param { scale_h: 2 scale_w: 2 }",
    "DenseBlock": "denseblock_param { numTransition: 2 }",
    "SeLu": "",
    "SeLuDropout": "",
}
# Layers that no small case has. Their weights are not needed.
_MORE = {
    "darknet": [NET + conv() + "[contrastive]\n", NET + conv() + "[route_lhalf]\nlayers=-1\n"],
    "caffe": [
        _IMAGE + caffe_nets.layer("Upsample", params="upsample_param { scale: 2 }"),
        _IMAGE + caffe_nets.layer("DepthwiseConvolution", params="convolution_param { num_output: 4 kernel_size: 3 }"),
        caffe_nets.inputs(s=(1, 2, 8, 8), d=(1, 4, 8, 8), i=(1, 3))
        + caffe_nets.layer("Proposal", "s d i", "y", _PROPOSAL),
        *(_IMAGE + caffe_nets.layer(kind, params=params) for kind, params in _OF_FORKS.items()),
        caffe_nets.inputs(p=(1, 2, 8, 8), x=(1, 4, 8, 8), d=(5, 8))
        + caffe_nets.layer("BoxGroupOutput", "p x", "found", _BOX_GROUP)
        + caffe_nets.layer("DecodeBBox", "d found", "moved")
        + caffe_nets.layer("ScaleRoute", "moved", "small", "scale_route_param { high_scale: 9 }")
        + caffe_nets.layer("ROIAlign", "x small", "y", "roi_pooling_param { pooled_h: 2 pooled_w: 2 }"),
        caffe_nets.inputs(x=(1, 7, 8, 8)) + caffe_nets.layer("Region", params="region_param { num: 1 classes: 2 }"),
    ],
}


def _described(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model").write_text(text)
        return loading.load(Path(folder, "model"), None, ReadOptions(), needs_weights=False).network


def _networks():
    """Each with its family, and the name of its row if the whole network is one."""
    for family in ("darknet", "caffe", "nncf"):
        for param in select(f"{family}/*", where=lambda case: OWN in case.folder.parents):
            yield family, param.values[0].network(), None
        for text in _MORE.get(family, ()):
            yield family, _described(text), None
    for name, settings in _BACKBONES.items():
        backbone = f"{{NAME: build_{name}_backbone, DEPTH: {settings}}}"
        yield (
            "fastreid",
            _described(f"MODEL:\n  BACKBONE: {backbone}\n  HEADS: {{POOL_LAYER: GeneralizedMeanPoolingP}}\n"),
            name,
        )


def _refused(network, target):
    try:
        targets.named(target).prepare(network, WriteOptions())
    except Illegal as illegal:
        return {error._location for error in illegal.errors}
    return set()


def outcomes():
    """For each family and layer type, and each target, the set of whether a form of it converted."""
    found = defaultdict(lambda: defaultdict(set))
    logging.disable(logging.WARNING)
    for family, network, whole in _networks():
        layers = {node.location for node in [*network.taps.values(), *network.outputs.values()] if node.location.kind}
        layers |= {original.location for original in network.originals}
        for title, target in TARGETS.items():
            refused = _refused(network, target)
            if whole:
                found[family, whole][title].add(not refused)
            for source in () if whole else layers:
                found[family, source.kind][title].add(source not in refused)
    logging.disable(logging.NOTSET)
    return found


def page(found):
    words = {(True,): "yes", (False,): "no", (False, True): "some"}
    lines = [_INTRODUCTION, f"| source | layer | {' | '.join(TARGETS)} |", "|" + " --- |" * (len(TARGETS) + 2)]
    for family, kind in sorted(found, key=lambda key: (list(FAMILIES).index(key[0]), key[1].lower())):
        cells = [words[tuple(sorted(found[family, kind][title]))] for title in TARGETS]
        lines.append(f"| {FAMILIES[family]} | {kind} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(outcomes()), encoding="utf-8")
