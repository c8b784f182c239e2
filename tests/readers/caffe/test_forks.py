"""Forks' layers, against their definitions written out as loops, and SSD's endings."""

import itertools
import math

import numpy as np
import pytest

import netferry
from netferry.ir import evaluate

from support.caffe_nets import inputs, layer, noise, read, run_onnx, with_random_weights, write
from support.cases import case

f32 = np.float32


def converted(tmp_path, text, feeds):
    netferry.convert(write(tmp_path, text), output=tmp_path / "net.onnx")
    return run_onnx(tmp_path / "net.onnx", feeds)


def some_regions(count, images, extent):
    """Some are inverted, and some leave the image."""
    random = np.random.default_rng(1)
    starts = random.integers(-40, extent, (count, 2))
    ends = starts + random.integers(-20, extent, (count, 2))
    return np.column_stack([random.integers(0, images, count), starts, ends]).astype(f32)


def rounded(value):
    return int(math.copysign(math.floor(abs(value) + 0.5), value))


def cells(start, stop, size):
    return slice(min(max(start, 0), size), min(max(stop, 0), size))


def test_roi_pooling(tmp_path):
    x, regions = noise(2, 3, 38, 50), some_regions(300, 2, 800)
    expected = np.zeros((300, 3, 7, 6), f32)
    for (index, region), row, column in itertools.product(enumerate(regions), range(7), range(6)):
        x1, y1, x2, y2 = (rounded(value / 16) for value in region[1:])
        down, across = f32(max(y2 - y1 + 1, 1)) / f32(7), f32(max(x2 - x1 + 1, 1)) / f32(6)
        rows = cells(y1 + math.floor(f32(row) * down), y1 + math.ceil(f32(row + 1) * down), 38)
        columns = cells(x1 + math.floor(f32(column) * across), x1 + math.ceil(f32(column + 1) * across), 50)
        if (patch := x[int(region[0]), :, rows, columns]).size:
            expected[index, :, row, column] = patch.max((1, 2))
    params = "roi_pooling_param { pooled_h: 7 pooled_w: 6 spatial_scale: 0.0625 }"
    text = inputs(x=x.shape, rois=regions.shape) + layer("ROIPooling", "x rois", params=params)
    np.testing.assert_array_equal(converted(tmp_path, text, {"x": x, "rois": regions})["y"], expected)


def test_position_sensitive_pooling(tmp_path):
    x, regions = noise(2, 18, 20, 25), some_regions(60, 2, 400)
    expected = np.zeros((60, 2, 3, 3), f32)
    for (index, region), row, column in itertools.product(enumerate(regions), range(3), range(3)):
        x1, y1, x2, y2 = (region[1:] + f32([0, 0, 1, 1])) / 16
        down, across = (max(size, f32(0.1)) / f32(3) for size in (y2 - y1, x2 - x1))
        rows = cells(math.floor(f32(row) * down + y1), math.ceil(f32(row + 1) * down + y1), 20)
        columns = cells(math.floor(f32(column) * across + x1), math.ceil(f32(column + 1) * across + x1), 25)
        if (patch := x[int(region[0]), row * 3 + column :: 9, rows, columns]).size:
            expected[index, :, row, column] = patch.mean((1, 2))
    params = "psroi_pooling_param { output_dim: 2 group_size: 3 spatial_scale: 0.0625 }"
    text = inputs(x=x.shape, rois=regions.shape) + layer("PSROIPooling", "x rois", params=params)
    np.testing.assert_allclose(converted(tmp_path, text, {"x": x, "rois": regions})["y"], expected, atol=1e-5)


def test_too_few_proposals_are_padded_with_zero_rows(tmp_path):
    params = "proposal_param { ratio: 1 scale: 1 post_nms_topn: 4 min_size: 10 }"
    text = inputs(s=(1, 2, 1, 3), d=(1, 4, 1, 3), info=(1, 3)) + layer("Proposal", "s d info", "rois scores", params)
    feeds = {"s": f32([0, 0, 0, 0.2, 0.7, 0.9]).reshape(1, 2, 1, 3), "d": np.zeros((1, 4, 1, 3), f32)}
    results = converted(tmp_path, text, {**feeds, "info": f32([[16, 36, 1]])})  # The image cuts the best box short.
    assert results["rois"].tolist() == [[0, 16, 0, 32, 15], [0, 0, 0, 16, 15], [0] * 5, [0] * 5]
    np.testing.assert_allclose(results["scores"], [[0.7], [0.2], [0], [0]])


def test_upsample_repeats_pixels(tmp_path):
    x = noise(1, 2, 3, 4)
    text = inputs(x=x.shape) + layer("Upsample", params="upsample_param { scale: 3 }")
    np.testing.assert_array_equal(converted(tmp_path, text, {"x": x})["y"], x.repeat(3, 2).repeat(3, 3))


@pytest.mark.parametrize(("params", "size"), [("shrink_factor: 2", (5, 4)), ("zoom_factor: 2 pad_end: -1", (15, 11))])
def test_interp_keeps_the_corners(params, size, tmp_path):
    x = noise(1, 2, 9, 7)
    y = converted(tmp_path, inputs(x=x.shape) + layer("Interp", params=f"interp_param {{ {params} }}"), {"x": x})["y"]
    assert y.shape[2:] == size
    sampled, expected = (y, x[..., ::2, ::2]) if "shrink" in params else (y[..., ::2, ::2], x[..., :-1, :-1])
    np.testing.assert_allclose(sampled, expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["DepthwiseConvolution", "ConvolutionDepthwise"])
def test_depthwise_lowerings(kind, tmp_path):
    x, params = noise(1, 4, 5, 5), "convolution_param { num_output: 4 kernel_size: 3 %s }"
    grouped = with_random_weights(tmp_path, inputs(x=x.shape) + layer("Convolution", params=params % "group: 4"))
    expected = evaluate(read(grouped), {"x": x})["y"]
    text = inputs(x=x.shape) + layer(kind, params=params % "")
    np.testing.assert_allclose(converted(tmp_path, text, {"x": x})["y"], expected, atol=1e-5)


def test_dropout_that_scales_at_test_time(tmp_path):
    text = inputs(x=(1, 2)) + layer("Dropout", params="dropout_param { dropout_ratio: 0.25 scale_train: false }")
    assert converted(tmp_path, text, {"x": f32([[4, 8]])})["y"].tolist() == [[3, 6]]


def test_an_ssd_can_end_before_suppression_or_decoding(tmp_path):
    found = case("caffe/layer-detection-center-size")
    feeds, results = {"data": found.arrays[0]}, {}
    for head in ("native", "boxes", "nms", "none"):
        assert found.convert(tmp_path / "net.onnx", "--head", head) == 0
        results[head] = run_onnx(tmp_path / "net.onnx", feeds)
    (boxes,), (scores,) = results["boxes"].values()
    rows = [results["native"]["detection_out"][0, 0], results["nms"]["detections"][0]]
    for found_rows in (each[each[:, 2] > 0] for each in rows):
        assert len(found_rows)
        for _, label, score, *corners in found_rows:
            prior = np.abs(boxes - corners).max(1).argmin()
            assert label > 0
            np.testing.assert_allclose([*boxes[prior], scores[prior, int(label)]], [*corners, score], atol=1e-5)
    assert [array.size for array in results["none"].values()] == [boxes.size, scores.size, 2 * boxes.size]
    assert list(results["none"]) == [name for name, _ in found.network().originals[-1].bottoms]


def test_priors_that_do_not_fit_still_allow_the_raw_outputs(tmp_path):
    assert case("caffe/refuse-prior-count").convert(tmp_path / "net.onnx", "--head", "none") == 0


@pytest.mark.parametrize("name", ["layer-detection-center-size", "layer-detection-per-class-boxes"])
def test_an_ssd_takes_any_size(name, tmp_path):
    found = case(f"caffe/{name}")
    assert found.convert(tmp_path / "net.onnx", "--dynamic", "size") == 0
    found.check_artefact(tmp_path / "net.onnx")
