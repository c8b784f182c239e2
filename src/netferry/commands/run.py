"""What `netferry run` does: a source model or an artefact, on images and videos."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from netferry.commands import models
from netferry.commands.drawn_files import Drawings, encoded, filming
from netferry.commands.output_folder import OutputFolder
from netferry.errors import Error, collecting_warnings, require, warn
from netferry.inference import images, videos
from netferry.inference.predictions import Prediction
from netferry.inference.rendering import rendered
from netferry.inference.session import Runnable, for_images
from netferry.ir import Array
from netferry.options import PathLike, ReadOptions, checked_path
from netferry.system import progress, threads
from netferry.system.files import files_read
from netferry.targets.base import RunOptions

Picture = PathLike | Image.Image | Array
_RESULTS = "results.json"


@dataclass(frozen=True, kw_only=True)
class Run:
    images: tuple[Prediction, ...]
    files: tuple[Path, ...]
    warnings: tuple[str, ...]
    skipped: tuple[Path, ...]  # The files that could not be read, or only in part. A warning says why.


def _picture(given: Picture) -> images.Pixels:
    if isinstance(given, Image.Image):
        require(min(given.size), "the image has no pixels")
        return images.upright(given)
    if isinstance(given, np.ndarray):
        return images.of_array(given)
    return images.load(Path(checked_path(given, "an image")))


def _path_text(given: Picture) -> str:
    return str(given) if isinstance(given, str | os.PathLike) else ""


def _is_video(given: Picture) -> bool:
    return isinstance(given, Path) and videos.is_video(given)


def predict(runnable: Runnable, given: Picture, options: ReadOptions) -> Prediction:
    picture = _picture(given)
    return replace(runnable.interpret(runnable.run(picture), picture, options), image=_path_text(given))


def _listed(given: Picture | Iterable[Picture], output: Path | None) -> list[tuple[Picture, Path]]:
    """Each image or video, with the stem of its results, which keeps its subfolders."""
    is_batch = isinstance(given, np.ndarray) and given.ndim == 4
    is_one = not isinstance(given, Iterable) or (isinstance(given, str | np.ndarray) and not is_batch)
    listed: list[tuple[Picture, Path]] = []
    for item in [given] if is_one else given:  # type: ignore[union-attr]
        if isinstance(item, Image.Image):
            item.load()  # Two threads that get the same image must not both read its file.
        if isinstance(item, Image.Image | np.ndarray):
            listed.append((item, Path(str(len(listed)))))
            continue
        root = Path(checked_path(item, "an image"))
        for path in images.find([root], images.SUFFIXES + videos.SUFFIXES, output):
            listed.append((path, Path(path.stem) if path == root else path.relative_to(root).with_suffix("")))
    require(listed, "there is no image to run on", "Give one or more")
    return listed


def _embedding_files(prediction: Prediction) -> dict[str, str]:
    """The output that each file holds."""
    numbered = enumerate(prediction.embeddings, 1)
    return {f"embeddings-{number}.npy" if number > 1 else "embeddings.npy": name for number, name in numbered}


class _Job:
    """Runs several images or frames at once, and goes on past a file that cannot be read.

    Workers decode, run, draw and encode. The caller's thread takes their results in order, and writes the files.
    """

    def __init__(
        self, runnable: Runnable, options: ReadOptions, output: OutputFolder | None, keeps_values: bool
    ) -> None:
        self._runnable, self._options, self._output, self._keeps_values = runnable, options, output, keeps_values
        self.predictions: list[Prediction] = []
        self.unread: list[tuple[Path, Error]] = []

    def _answer(self, picture: images.Pixels, label: str, frame: int | None = None) -> tuple[Prediction, Drawings]:
        ran = self._runnable.run(picture)
        prediction = replace(self._runnable.interpret(ran, picture, self._options), image=label, frame=frame)
        drawings = rendered(picture, ran[0], prediction, self._runnable.meaning) if self._output else {}
        if frame is not None or not self._keeps_values:
            prediction.tensors = {name: replace(each, values=None) for name, each in prediction.tensors.items()}
        return prediction, drawings

    def _record(self, prediction: Prediction) -> None:
        if self._output and not self.predictions:  # These are written last, and a refusal should not wait for that.
            for file in _embedding_files(prediction):
                self._output.check(file)
        self.predictions.append(prediction)

    def _frames(self, path: Path) -> Iterator[tuple[videos.Video, videos.Frame]]:
        """As far as the video can be read."""
        try:
            with videos.reading(path) as video:
                yield from ((video, frame) for frame in video)
        except Error as error:
            self.unread.append((path, error))

    def _run_video(self, path: Path, stem: Path, update: Callable[[float], None]) -> None:
        def answered(
            video: videos.Video, frame: videos.Frame
        ) -> tuple[videos.Video, videos.Frame, Prediction, Drawings]:
            return video, frame, *self._answer(frame.pixels, str(path), frame.number)

        jobs = (partial(answered, video, frame) for video, frame in self._frames(path))
        film = filming(self._output, stem) if self._output else nullcontext()
        with film as add_frame, closing(threads.results(jobs, self._runnable.workers)) as answers:
            for video, frame, prediction, drawings in answers:
                update(min(frame.number / video.length, 1) if video.length else 0)
                self._record(prediction)
                if add_frame:
                    add_frame(video, frame, drawings)

    def _image_answer(self, given: Picture, stem: Path) -> tuple[Prediction, dict[str, bytes]] | Error:
        try:
            picture = _picture(given)
        except Error as error:
            if isinstance(given, Path):
                return error
            raise
        prediction, drawings = self._answer(picture, _path_text(given))
        return prediction, encoded(drawings, stem, _path_text(given))

    def _run_images(
        self, numbered: Sequence[tuple[int, tuple[Picture, Path]]], update: Callable[[float], None]
    ) -> None:
        jobs = (partial(self._image_answer, given, stem) for _, (given, stem) in numbered)
        with closing(threads.results(jobs, self._runnable.workers)) as answers:
            for (done, (given, _)), answer in zip(numbered, answers, strict=True):
                update(done)
                if isinstance(answer, Error):
                    self.unread.append((Path(_path_text(given)), answer))
                    continue
                prediction, files = answer
                self._record(prediction)
                if self._output:
                    self._output.write(files)

    def run_all(self, listed: list[tuple[Picture, Path]]) -> None:
        if self._output:
            listed = [(given, self._output.free_stem(stem, number)) for number, (given, stem) in enumerate(listed, 1)]
        with progress.bar("Running", len(listed)) as update:
            for are_videos, group in groupby(enumerate(listed), lambda item: _is_video(item[1][0])):
                if not are_videos:
                    self._run_images(list(group), update)
                    continue
                for done, (given, stem) in group:
                    self._run_video(Path(_path_text(given)), stem, lambda share: update(done + share))  # noqa: B023


def _write_embeddings(predictions: list[Prediction], output: OutputFolder) -> None:
    """One row for each prediction, in their order."""
    for file, name in _embedding_files(predictions[0]).items():
        with output.file(file) as path:
            np.save(path, np.array([each.embeddings[name] for each in predictions], np.float32))


def run(
    model: PathLike,
    weights: PathLike | None,
    given: Picture | Iterable[Picture],
    options: ReadOptions,
    names: PathLike | Sequence[str] | None,
    output: PathLike | None,
    how: RunOptions,
    as_json: Callable[[Run], str] | None = None,
) -> Run:
    """The command line gives `as_json`. It gets a `results.json`, and has no use for the values of tensors."""
    folder = None if output is None else Path(checked_path(output, "the output"))
    listed = _listed(given, folder)
    how = for_images(how, math.inf if any(_is_video(each) for each, _ in listed) else len(listed))
    with collecting_warnings() as warnings:
        with files_read() as read:
            runnable = models.load(model, weights, options, names, how, pictures=[each for each, _ in listed])
        inputs = [*read, *(path for path, _ in listed if isinstance(path, Path))]
        results = OutputFolder(folder, inputs) if folder else None
        job = _Job(runnable, options, results, keeps_values=as_json is None)
        with closing(runnable.runner):
            if results and as_json:
                results.check(_RESULTS)
            job.run_all(listed)
        if not job.predictions:
            raise job.unread[0][1] if job.unread else Error("the video has no frames", "Give a whole MP4, AVI or MKV")
        for _, error in job.unread:
            warn(str(error))
    skipped = tuple(path for path, _ in job.unread)
    result = Run(images=tuple(job.predictions), files=(), warnings=tuple(warnings), skipped=skipped)
    if results is None:
        return result
    _write_embeddings(job.predictions, results)
    if as_json:
        with results.file(_RESULTS) as path:
            whole = replace(result, files=(*results.files, results.folder / path.name))
            path.write_text(as_json(whole) + "\n", encoding="utf-8")
    return replace(result, files=tuple(results.files))
