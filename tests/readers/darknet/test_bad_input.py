"""Each refusal names the file, the line, the cause and the cure, and writes nothing."""

import struct

import pytest

import netferry

from support.cases import netferry as command
from support.darknet import NET, conv, write_model, yolo

BAD_CFGS = {
    "activation": (conv(activation="leeky"), ["net.cfg:10", "convolutional_0", "'leeky'", "ran as relu"]),
    "comment": (conv(activation="leaky # note"), ["net.cfg:10", "ran as relu", "no comments after a value"]),
    "section": (conv() + "[attention]\n[warp]\n", ["2 obstacles", "net.cfg:11", "[attention]", "net.cfg:12", "[warp]"]),
    "route": (conv() + "[route]\nlayers=-1,7\n", ["net.cfg:12", "route_1", "layer 7", "out of range", "0 to 0"]),
    "no layers key": (conv() + "[route]\n", ["net.cfg:11", "no `layers`"]),
    "recurrent first": ("[nonsense]\n[gru]\n", ["net.cfg:6", "recurrent"]),
    "filters": (conv(9) + "[yolo]\nclasses=3\n", ["net.cfg:12", "filters=8"]),
    "zero": (conv(0), ["net.cfg:6", "`filters` is 0"]),
    "groups": (conv(more="groups=2\n"), ["net.cfg:11", "3 input channels"]),
    "huge": (conv(2_000_000_000), ["the limit of"]),
    "dontload": (conv(more="dontload=1\n"), ["net.cfg:11", "changes the results"]),
    "coordconv": (conv(more="coordconv=1\n"), ["changes the results"]),
    "mixed dialects": (conv() + "[l2norm]\n[sam]\nfrom=0\n", ["[sam]", "pjreddie dialect"]),
    "mish in pjreddie": (conv(activation="mish") + "[l2norm]\n", ["--dialect alexeyab"]),
    "tree outside": ("[softmax]\ntree=../tree\n", ["net.cfg:6", "leaves the model's folder"]),
    "tree missing": ("[softmax]\ntree=data/9k.tree\n", ["data/9k.tree", "missing"]),
    "shortcut sizes": (conv() + conv(size=2) + "[shortcut]\nfrom=0\n", ["33x33 and 32x32", "pjreddie"]),
    "only padding": ("[maxpool]\nsize=2\npadding=3\n", ["net.cfg:7", "nothing but padding"]),
    "reverse reorg3d": (conv() + "[reorg3d]\nstride=2\nreverse=1\n", ["net.cfg:13", "a multiple of 16"]),
    "depth": ("[maxpool]\nmaxpool_depth=1\nout_channels=4\n", ["net.cfg:7", "3 channels cannot be pooled"]),
    "header": ("[conv\n", ["net.cfg:5", "not a section's header"]),
}


@pytest.mark.parametrize("name", BAD_CFGS)
def test_a_bad_cfg(name, tmp_path, capsys):
    text, words = BAD_CFGS[name]
    cfg = write_model(tmp_path, NET + conv())
    cfg.write_text(NET + text)
    assert command("convert", cfg, "-o", tmp_path / "out.onnx") == 2
    printed = capsys.readouterr()
    assert [word for word in words if word not in printed.err] == []
    assert not printed.out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.cfg", "net.weights"]


@pytest.mark.parametrize(("trained", "written"), [(5, 2), (2, 80)])
def test_weights_for_another_class_count_say_which_would_fit(trained, written, tmp_path):
    def text(classes):
        return NET + conv() + yolo(classes) + "[route]\nlayers=0\n" + conv(6, stride=2) + yolo(classes)

    cfg = write_model(tmp_path, text(trained))
    cfg.write_text(text(written))
    with pytest.raises(netferry.Error, match=f"would fit classes={trained}, not {written}"):
        netferry.load(cfg)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-4], r"too short.*runs out in convolutional_1 \(line 11\)"),
        (lambda data: data[: 20 + 4 * 112], "too short.*convolutional_1"),
        (lambda data: data + bytes(4), "too long.*leaves 4 unused"),
        (lambda data: data[:6], "truncated"),
        (lambda data: b"", "empty"),
        (lambda data: b"<!DOCTYPE html><html>", "HTML"),
        (lambda data: b"Not Found", "this is text"),
        (lambda data: data[:-4] + struct.pack("<f", float("nan")), "layer convolutional_1: its weights hold NaN"),
    ],
)
def test_bad_weights(change, message, tmp_path):
    cfg = write_model(tmp_path, NET + conv() + conv())
    weights = cfg.with_suffix(".weights")
    weights.write_bytes(change(weights.read_bytes()))
    with pytest.raises(netferry.Error, match=message):
        netferry.convert(cfg, output=tmp_path / "out.onnx", verify=False)
    assert len(list(tmp_path.iterdir())) == 2


def test_a_negative_variance_is_refused(tmp_path):
    cfg = write_model(tmp_path, NET + conv(16, more="batch_normalize=1\n"))
    with pytest.raises(netferry.Error, match="convolutional_0: a variance"):
        netferry.convert(cfg, output=tmp_path / "out.onnx")


def test_a_key_that_darknet_does_not_read_gets_a_warning(tmp_path):
    cfg = write_model(tmp_path, NET + conv(more="strde=2\nlearning_rate=2\ndilation=2\n"), dialect="pjreddie")
    typo, other_dialect = netferry.load(cfg, dialect="pjreddie").warnings
    assert "net.cfg:11" in typo and "`strde`" in typo
    assert "net.cfg:13" in other_dialect and "`dilation`" in other_dialect
