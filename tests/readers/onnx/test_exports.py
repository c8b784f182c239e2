"""Files as exporters write them: PyTorch's, half precision, and our own."""

import warnings

import numpy as np
import onnx
import pytest

import netferry

from support.cases import case
from support.onnx_models import assert_close, assert_converts, carried, noise, operators, read, run, write
from support.programs import module


def _networks(torch):
    nn, functional = torch.nn, torch.nn.functional

    class Segmenter(nn.Module):
        def __init__(self):
            super().__init__()
            self.down = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.Hardswish(), nn.GroupNorm(2, 8))
            self.pool = nn.MaxPool2d(3, 2, ceil_mode=True)
            self.up = nn.Sequential(nn.Conv2d(8, 8, 1), nn.SiLU(), nn.PixelShuffle(2), nn.Upsample(scale_factor=2))

        def forward(self, x):
            y = self.pool(self.down(functional.pad(x, (1, 0, 1, 0))))
            n, c, h, w = y.shape
            y = y.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, -1, h, w)
            a, b = y.chunk(2, 1)
            y = self.up(torch.cat([b, a * a.mean((2, 3), keepdim=True).sigmoid()], 1))
            y = functional.interpolate(y, scale_factor=1.5, mode="bilinear", recompute_scale_factor=True)
            return functional.interpolate(y, x.shape[2:], mode="bilinear", align_corners=True).softmax(1)

    class Transformer(nn.Module):
        def __init__(self):
            super().__init__()
            self.patches, self.token = nn.Conv2d(3, 8, 8, 8), nn.Parameter(torch.randn(1, 1, 8))
            self.norm, self.attention = nn.LayerNorm(8), nn.MultiheadAttention(8, 2, batch_first=True)
            self.head = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.Linear(8, 5))

        def forward(self, x):
            y = self.patches(x).flatten(2).transpose(1, 2)
            y = self.norm(torch.cat([self.token.expand(y.shape[0], -1, -1), y], 1))
            return functional.normalize(self.head((y + self.attention(y, y, y)[0])[:, 0]))

    class Detector(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = nn.Conv2d(12, 12, 3, padding=1)

        def forward(self, x):
            y = self.conv(torch.cat([x[..., i::2, j::2] for i in (0, 1) for j in (0, 1)], 1))
            n, _, h, w = y.shape
            y = y.view(n, 2, 6, h, w).permute(0, 1, 3, 4, 2).sigmoid()
            grid = torch.stack(torch.meshgrid(torch.arange(h), torch.arange(w), indexing="ij"), 2).float()
            centres, sides, rest = y.split((2, 2, 2), 4)
            return torch.cat([(centres * 2 + grid) * 8, (sides * 2) ** 2, rest], 4).view(n, -1, 6)

    return {"segmenter": Segmenter, "transformer": Transformer, "detector": Detector}


@pytest.mark.parametrize(
    ("name", "opset"),
    [("segmenter", 11), ("segmenter", 20), ("transformer", 14), ("transformer", 20), ("detector", 12)],
)
def test_a_pytorch_export_is_lifted_whole_and_stays_open(name, opset, tmp_path):
    torch, source = module("torch"), tmp_path / "source.onnx"
    torch.manual_seed(0)
    axes = {"x": {0: "n", 2: "h", 3: "w"}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        network, example = _networks(torch)[name]().eval(), (torch.zeros(2, 3, 16, 24),)
        torch.onnx.export(
            network, example, source, input_names=["x"], dynamic_axes=axes, opset_version=opset, dynamo=False
        )
    with pytest.raises(netferry.Error, match="--input-shape"):
        read(source)
    assert not carried(assert_converts(source, input_shape="2x3x16x24"))
    assert "Shape" not in operators(tmp_path / "converted.onnx")
    if name == "transformer":  # The export has the number of patches built in.
        with pytest.raises(netferry.Error, match=r"attention.*cannot stay open"):
            read(source, input_shape="1x3x16x24", dynamic="size")
        assert_converts(source, (3, 3, 16, 24), input_shape="1x3x16x24", dynamic="batch")
    else:
        assert not carried(assert_converts(source, (3, 3, 34, 18), input_shape="1x3x16x24", dynamic="size"))


def test_a_shape_chain_leaves_nothing_behind(tmp_path):
    body = "s = Shape(x) n = Gather(s, zero) u = Unsqueeze(n, first) t = Concat<axis=0>(u, rest) y = Reshape(x, t)"
    assert_converts(write(tmp_path, body, "float[N,4,7,9] x", zero=0, first=[0], rest=[-1]), (3, 4, 7, 9))
    assert operators(tmp_path / "converted.onnx") == ["Reshape"]


def test_half_precision_keeps_its_ports(tmp_path, caplog):
    body = "t = Conv(x, w) f = Cast<to=1>(t) s = Sin(f) y = Cast<to=10>(s)"
    source = write(tmp_path, body, "float16[N,4,7,9] x", outputs="float16[N,3,5,7] y", w=np.float16(noise(3, 4, 3, 3)))
    assert_converts(source, tolerance=3e-3)
    assert "computed in float32" in caplog.text


def test_functions_and_unsorted_nodes(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17, "local": 1]>
        test (float[2,3] x) => (float[2,3] y) { y = local.Gate<slope=0.3>(t) t = local.Gate<slope=0.1>(x) }
        <domain: "local", opset_import: ["": 17]> Gate<slope>(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""")
    onnx.save(model, tmp_path / "source.onnx")
    assert not carried(assert_converts(tmp_path / "source.onnx"))


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("darknet/nms-yolo", ["--dynamic", "batch"]),
        ("darknet/layer-softmax-tree", ["--opset", "11"]),
        ("darknet/layer-reorg", ["--layout", "nhwc", "--opset", "21"]),
        ("caffe/layer-activations", []),
        ("nncf/ssd-int8", []),
        ("nncf/ssd-float-batch2", ["--for", "openvino"]),
        ("nncf/squeezenet-int4-opset9", []),
        ("nncf/binary-xnor", []),
    ],
)
def test_our_own_output_reads_back(name, flags, tmp_path):
    original, first, second = case(name), tmp_path / "first.onnx", tmp_path / "second.onnx"
    assert original.convert(first, "--no-verify", *flags) == 0
    assert netferry.convert(first, output=second).verification.status == "verified"
    before, after = original.network(*flags), read(first)
    for key, node in before.inputs.items():
        assert (repr(node.shape), before.input_meaning(key)) == (
            repr(after.inputs[key].shape),
            after.input_meaning(key),
        )
    assert all(before.output_meaning(key) == after.output_meaning(key) for key in before.outputs)
    if "nhwc" in flags:
        feeds = {key: noise(*node.shape) for key, node in after.inputs.items()}
        assert_close(run(second, feeds), run(first, feeds))
    else:
        original.check_artefact(second)
