"""Every form of an image gives the same input, and the work that runs side by side keeps its order."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from PIL import Image

import netferry
from netferry import ops
from netferry.commands import models
from netferry.inference import drawing, images
from netferry.inference.session import for_images
from netferry.ir import FLOAT, InputMeaning
from netferry.ops.suppression import overlaps
from netferry.options import ReadOptions
from netferry.system import threads
from netferry.targets.base import RunOptions

from support import programs
from support.darknet import PICTURE, SHAPES


@pytest.mark.parametrize("size", [(5, 7), (32, 24), (301, 203)])
def test_every_form_of_an_image_is_resized_as_opencv_does(size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    want = programs.module("cv2").resize(pixels.astype(FLOAT), (24, 32)).transpose(2, 0, 1)
    reversed_frame, with_alpha = (
        np.ascontiguousarray(pixels[..., ::-1])[..., ::-1],
        np.dstack([pixels, pixels[..., :1]]),
    )
    for form in (Image.fromarray(pixels), *map(images.of_array, (pixels, reversed_frame, with_alpha))):
        np.testing.assert_allclose(images.fit(form, InputMeaning("NCHW"), (1, 3, 32, 24), FLOAT).array, want, atol=0.02)


@pytest.mark.parametrize("limit", [3, 150, 1000])
def test_suppressing_in_blocks_is_suppressing_one_by_one(limit):
    random = np.random.default_rng(limit)
    corners = random.random((600, 2), FLOAT)
    boxes, scores = np.hstack([corners, corners + 0.1]), random.random(600, FLOAT).round(2)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if scores[index] > 0.1 and len(kept) < limit and (overlaps(boxes[index], boxes[kept]) <= 0.3).all():
            kept.append(index)
    got = ops.Suppress(0.1, 0.3, limit).compute(boxes[None], scores[None, None])
    assert np.flatnonzero(got).tolist() == sorted(kept)


def test_a_jpeg_is_drawn_to_a_jpeg(tmp_path):
    Image.open(PICTURE).convert("RGB").save(tmp_path / "a.JPG")
    files = netferry.run(SHAPES, image=[tmp_path / "a.JPG", PICTURE], output=tmp_path / "out").files
    assert [(file.name, Image.open(file).format) for file in files] == [
        ("a.boxes.jpg", "JPEG"),
        ("shapes.boxes.png", "PNG"),
    ]


@pytest.mark.parametrize(("suffix", "package"), [(".onnx", "onnxruntime"), (".xml", "openvino"), (".param", "ncnn")])
def test_threads_can_share_a_session(suffix, package, tmp_path):
    programs.module(package)
    session = netferry.Session(netferry.convert(SHAPES, output=tmp_path / f"m{suffix}", verify=False).files[0])
    pictures = [Image.open(PICTURE).rotate(angle) for angle in range(0, 360, 10)]
    want = [session.run(picture).detections for picture in pictures]
    with ThreadPoolExecutor(4) as pool:
        assert [each.detections for each in pool.map(session.run, pictures)] == want


@pytest.mark.parametrize(("suffix", "package"), [(".onnx", "onnxruntime"), (".xml", "openvino"), (".param", "ncnn")])
def test_images_that_run_at_once_get_their_own_answers(suffix, package, tmp_path):
    programs.module(package)
    path = netferry.convert(SHAPES, output=tmp_path / f"m{suffix}", verify=False).files[0]
    pictures, session = [Image.open(PICTURE).rotate(angle) for angle in range(0, 360, 10)], netferry.Session(path)
    together = netferry.run(path, image=pictures, threads=3).images
    for picture, got in zip(pictures, together, strict=True):
        want = session.run(picture).detections
        np.testing.assert_allclose([each.box for each in got.detections], [each.box for each in want], atol=0.01)


@pytest.mark.parametrize(("dynamic", "streams"), [(None, 3), ("batch", 3), ("size", 1)])
def test_a_model_of_open_size_takes_one_image_at_a_time(dynamic, streams, tmp_path):
    path = netferry.convert(SHAPES, output=tmp_path / "m.onnx", dynamic=dynamic, verify=False).files[0]
    for model in (SHAPES, path):
        runnable = models.load(model, None, ReadOptions(dynamic=dynamic), None, for_images(RunOptions(threads=3), 99))
        assert runnable.runner.streams == streams


def test_a_frame_is_drawn_on_as_an_image_is():
    picture = Image.open(PICTURE).convert("RGB").resize((60, 40))
    boxes = [(1, "a caption that is wider than the image", (5, 20, 50, 35)), (2, "b", (70, 50, -9, np.nan))]
    pixels = np.array(picture)
    np.testing.assert_array_equal(drawing.draw(pixels, boxes), drawing.draw(picture, boxes))
    np.testing.assert_array_equal(pixels, picture)


def test_only_a_few_jobs_are_begun_ahead():
    items = iter(range(100))
    ahead = threads.results((partial(int, item) for item in items), workers=1)
    assert [next(ahead), next(ahead)] == [0, 1]
    ahead.close()
    assert next(items) < 6


def test_a_job_that_fails_behind_fails_the_caller():
    with pytest.raises(ZeroDivisionError), threads.behind() as later:
        later(lambda: 1 / 0)


def test_threads_reach_the_runtime():
    session = netferry.Session(SHAPES, threads=1)
    assert session._runnable.runner._session.get_session_options().intra_op_num_threads == 1
    with pytest.raises(netferry.Error, match="--threads cannot be 0"):
        netferry.Session(SHAPES, threads=0)
