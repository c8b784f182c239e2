import numpy as np
import pytest

import netferry
from netferry.verification import noise

from support.cases import case
from support.programs import ROOT
from support.sabotage import write_onnx

SHAPES = ROOT / "examples" / "shapes.cfg"


def test_indices_are_whole_numbers_in_range():
    for values in noise(case("caffe/layer-embed").network()).values():
        assert np.array_equal(values, np.rint(values))
        assert values.min() >= 0
        assert len(np.unique(values)) > 2


def test_regions_lie_in_the_map():
    feeds = noise(case("caffe/layer-fork-roi-pooling").network())
    rois, maps = feeds.pop("rois").reshape(-1, 5), next(iter(feeds.values()))
    assert set(rois[:, 0]) <= set(range(len(maps)))
    assert (rois[:, 1:3] >= 0).all()
    assert (rois[:, 3:] > rois[:, 1:3]).all()


def test_bytes_cover_their_range():
    flags = ("--input-type", "uint8", "--layout", "nhwc", "--scale", "1/255")
    [pixels] = noise(case("darknet/boxes-yolo").network(*flags)).values()
    assert (pixels.dtype, pixels.shape[3], pixels.min(), pixels.max()) == (np.uint8, 3, 0, 255)


def test_noise_turns_positive_where_the_source_needs_it(tmp_path):
    source = write_onnx(tmp_path / "source.onnx", [("Log", ["x"], "y", {})], {}, {"x": (1, 64)})
    verdict = netferry.convert(source, output=tmp_path / "model.onnx").verification
    assert verdict
    assert not verdict.notes
    with pytest.raises(netferry.Error, match="takes an image"):
        netferry.verify(source, converted=tmp_path / "model.onnx", image=SHAPES.with_suffix(".png"))


def test_pictures_replace_the_noise_and_an_open_size_is_tried_twice(tmp_path):
    done = netferry.convert(SHAPES, output=tmp_path / "model.onnx", dynamic="size", image=SHAPES.with_suffix(".png"))
    first, second = dict.fromkeys(item.inputs for item in done.verification.comparisons)
    assert first == "shapes.png"
    assert second.startswith("noise of 2x3x")
