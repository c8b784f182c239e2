"""What no conformance case shows, against real PyTorch modules and files that PyTorch wrote."""

import importlib
import json

import numpy as np
import pytest

import netferry
from netferry import targets
from netferry.errors import collecting_warnings
from netferry.formats import checkpoints
from netferry.ir import Input, evaluate, evaluate_nodes
from netferry.options import ReadOptions
from netferry.readers import loading
from netferry.readers.fastreid.backbones import repvgg
from netferry.readers.fastreid.modules import Module
from netferry.readers.fastreid.state import State
from netferry.system import checksums
from netferry.system.files import File
from netferry.targets.base import RunOptions

import casefile
from support import programs
from support.cases import SUITE, Case

IMAGES = np.random.default_rng(0).uniform(0, 255, (1, 3, 64, 32)).astype(np.float32)


@pytest.fixture(scope="module")
def torch():
    return programs.module("torch")


@pytest.fixture(scope="module")
def resnets(torch):
    return importlib.import_module("support.resnets")


def config(folder, backbone="DEPTH: 18x", heads=""):
    path = folder / "config.yml"
    path.write_text(f"MODEL:\n  BACKBONE: {{{backbone}}}\n  HEADS: {{{heads}}}\nINPUT: {{SIZE_TEST: [64, 32]}}\n")
    return path


def keyed(module, prefix="backbone."):
    return {prefix + key: tensor for key, tensor in module.state_dict().items()}


def features(model, weights, **options):
    return evaluate(loading.load(model, weights, ReadOptions(**options)).network, {"images": IMAGES})["features"]


def error(got, want):
    return casefile.tensor_error(got, want.numpy())


@pytest.mark.parametrize(
    ("depth", "settings"), [(18, ""), (18, "WITH_IBN: True, NAME: build_resnet_backbone_distill"), (50, "")]
)
def test_ibn_b_is_told_from_the_keys(depth, settings, torch, resnets, tmp_path):
    backbone, path = resnets.randomized(resnets.ResNet(depth, "b")), tmp_path / "model.onnx"
    torch.save({"model": keyed(backbone)}, tmp_path / "model.pth")
    netferry.convert(config(tmp_path, f"DEPTH: {depth}x, {settings}"), tmp_path / "model.pth", output=path)
    got = targets.open(path, RunOptions()).run({"images": IMAGES})["features"]
    assert error(got, resnets.feature_map(backbone, IMAGES).mean((2, 3))) < 1e-4


@pytest.mark.parametrize("ibn", ["", "a", "b"])
def test_a_bare_classifier_becomes_the_backbone_with_its_own_pooling(ibn, torch, resnets, tmp_path):
    backbone = resnets.randomized(resnets.ResNet(18, ibn, padded=True, last_stride=2))
    state = keyed(backbone, "module.") | keyed(torch.nn.Linear(512, 10), "module.fc.")
    torch.save({"state_dict": state, "epoch": 3}, tmp_path / "model.pth")
    got = features(config(tmp_path, f"DEPTH: 18x, LAST_STRIDE: 2, WITH_IBN: {ibn == 'a'}"), tmp_path / "model.pth")
    assert error(got, resnets.feature_map(backbone, IMAGES).mean((2, 3))) < 1e-4


def test_wts_as_fastrt_writes_it(torch, resnets, tmp_path):
    backbone = resnets.randomized(resnets.ResNet(18, "a"))
    neck = resnets.randomized(torch.nn.Sequential(torch.nn.Conv2d(512, 32, 1, bias=False), torch.nn.BatchNorm2d(32)))
    state = keyed(backbone) | keyed(neck, "heads.bottleneck.") | {"heads.pool_layer.p": torch.tensor([2.5])}
    with (tmp_path / "config.wts").open("w") as stream:
        print(len(state), file=stream)
        for key, tensor in state.items():
            print(key, tensor.numel(), tensor.numpy().astype(">f4").tobytes().hex(" ", 4), file=stream)
    heads = "POOL_LAYER: GeneralizedMeanPoolingP, EMBEDDING_DIM: 32, WITH_BNNECK: True"
    pooled = resnets.feature_map(backbone, IMAGES).clamp(min=1e-6).pow(2.5).mean((2, 3), True).pow(0.4)
    got = features(config(tmp_path, "DEPTH: 18x, WITH_IBN: True", heads), None)
    assert error(got, neck(pooled).detach().flatten(1)) < 1e-4


def test_a_zoo_file_warns_and_the_dialect_gives_it_as_trained(torch, resnets, tmp_path):
    backbone, neck = resnets.randomized(resnets.ResNet()), resnets.randomized(torch.nn.BatchNorm2d(512))
    old = {"heads.pool_layer.p": torch.tensor([4.0]), "pixel_mean": torch.tensor(resnets.MEAN).view(1, 3, 1, 1)}
    torch.save({"model": keyed(backbone) | keyed(neck, "heads.bnneck.") | old}, tmp_path / "model.pth")
    files = config(tmp_path, heads="POOL_LAYER: GeneralizedMeanPooling, WITH_BNNECK: True"), tmp_path / "model.pth"
    for dialect, p, advised in ((None, 3, 2), ("fastreid-2020", 4, 0)):
        if dialect:
            backbone.maxpool = torch.nn.MaxPool2d(3, 2, 1)
        pooled = resnets.feature_map(backbone, IMAGES).clamp(min=1e-6).pow(p).mean((2, 3), True).pow(1 / p)
        with collecting_warnings() as warnings:
            assert error(features(*files, dialect=dialect), neck(pooled).detach().flatten(1)) < 1e-4
        assert len(warnings) == advised and all("--dialect fastreid-2020" in text for text in warnings)


@pytest.mark.parametrize("group_norm", [False, True])
def test_a_grouped_repvgg_block(group_norm, torch, resnets, tmp_path):
    nn = torch.nn

    def norm():
        return nn.GroupNorm(32, 64) if group_norm else nn.BatchNorm2d(64)

    block = nn.ModuleDict({"rbr_identity": norm(), "rbr_dense": nn.Sequential(), "rbr_1x1": nn.Sequential()})
    for branch, size in ((block.rbr_dense, 3), (block.rbr_1x1, 1)):
        branch.conv, branch.bn = nn.Conv2d(64, 64, size, 1, size // 2, groups=4, bias=False), norm()
    torch.save(keyed(resnets.randomized(block), "block."), tmp_path / "block.pth")
    state, x, given = State(File.at(tmp_path / "block.pth")), Input("x", (2, 64, 5, 4))(), torch.randn(2, 64, 5, 4)
    y = repvgg._block(Module(state, "block", group_norm), x, 64, 1, 4)
    state.finish()
    want = sum(branch(given) for branch in block.values()).relu().detach()
    assert error(evaluate_nodes([y], {x: given.numpy()})[0], want) < 1e-5
    assert group_norm or y.inputs[0].inputs[0] is x


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("zipped", [True, False])
def test_every_layout_and_type_that_torch_saves(zipped, protocol, torch, tmp_path):
    base = torch.randn(4, 3, 5, 2)
    state = {
        "plain": base,
        "view": base[1:3],
        "strided": base[:, ::2, 1:4].transpose(0, 2),
        "channels_last": base.contiguous(memory_format=torch.channels_last),
        "parameter": torch.nn.Parameter(base * 2),
        "scalar": base[1, 1, 1, 1],
        **{str(dtype): base.to(dtype) for dtype in (torch.half, torch.bfloat16, torch.double, torch.long)},
    }
    beside = {"metric": np.float64(0.5), "seen": {1, 2}, "optimizer": {"state": {0: {"step": torch.ones(3).half()}}}}
    path = tmp_path / "model.pth"
    torch.save({**beside, "model": state}, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    tensors = checkpoints.read(File.at(path))
    assert list(tensors) == list(state)
    for key, tensor in tensors.items():
        assert np.array_equal(tensor.fetch(0, tensor.size).reshape(tensor.shape), state[key].detach().float()), key


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda torch: torch.nn.Linear(2, 2), "names torch.nn.modules.linear.Linear"),
        (lambda torch: {"model": {"w": torch.zeros(1).expand(2**20, 2**20)}}, "w does not fit its storage"),
        (lambda torch: {"epoch": 3}, "'epoch' is not a tensor"),
        (lambda torch: [torch.zeros(1)], "holds no state dict"),
    ],
)
def test_what_is_no_state_dict_is_refused(change, words, torch, tmp_path):
    torch.save(change(torch), tmp_path / "model.pth")
    with pytest.raises(netferry.Error, match=words):
        checkpoints.read(File.at(tmp_path / "model.pth"))


def test_real_trained_weights_on_a_photograph(tmp_path):
    from safetensors.numpy import load_file, save_file

    folder, published = SUITE / "fastreid" / "manual-trained-r18", programs.TOOLS / "resnet18" / "model.safetensors"
    programs.need(folder.is_dir(), "the full conformance suite", "set NETFERRY_CONFORMANCE to its cases folder")
    programs.need(published.exists(), "timm's resnet18.a1_in1k", "`.ci/run` downloads it")
    case, weights = Case(folder.name, folder, json.loads((folder / "manual.json").read_text())), tmp_path / "weights"
    assert checksums.of(published) in case.spec["make_weights"]
    save_file({f"backbone.{k}": v for k, v in load_file(published).items() if not k.startswith("fc.")}, weights)
    netferry.convert(case.model, weights, output=tmp_path / "model.onnx")
    case.check_artefact(tmp_path / "model.onnx")
