"""Videos in and out, through PyAV."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from netferry.errors import counted
from netferry.inference.images import Pixels
from netferry.ir import Array
from netferry.system import runtimes
from netferry.system.files import File

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg")
# FFmpeg goes by content, and a playlist with a video's suffix would make it open other files or the network.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,mpeg,mpegvideo,mpegts"}
# Only colours are converted, and FFmpeg has its quick code for that only where it need not smooth them.
_UNSMOOTHED = {"interpolation": "POINT"}
_TICK = Fraction(1, 90_000)
_USUAL_RATE = Fraction(25)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


@contextmanager
def _noting_matroska_errors(complaints: list[str]) -> Iterator[None]:
    """FFmpeg passes over a damaged or missing part of a Matroska file, and says so only in its log."""
    log = runtimes.load("av").logging
    level, skips_repeats = log.get_level(), log.get_skip_repeated()
    log.set_level(log.ERROR)
    log.set_skip_repeated(False)
    try:
        with log.Capture() as entries:
            yield
        complaints += [message for _, source, message in entries if source.startswith("matroska")]
    finally:
        log.set_level(level)
        log.set_skip_repeated(skips_repeats)


@dataclass(frozen=True)
class Frame:
    number: int
    seconds: Fraction
    pixels: Array
    aspect: Fraction  # A pixel's width over its height.


class Video:
    """Gives every frame that can be decoded. `complaints` then says what was wrong, if anything."""

    def __init__(self, container: Any, complaints: list[str]) -> None:
        self._container, self._stream = container, container.streams.video[0]
        self._failure = runtimes.load("av").FFmpegError
        self.rate = Fraction(self._stream.average_rate or _USUAL_RATE).limit_denominator(1001)
        self.length: int = self._stream.frames  # It is 0 where the file does not say.
        self.complaints = complaints
        self.frames_read = 0

    def _is_short(self, times: Sequence[int]) -> bool:
        """A whole file may have fewer packets than frames: an AVI skips repeats, and an MP4 may be trimmed."""
        if len(times) >= self.length:
            return False
        is_avi = self._container.format.name == "avi"  # Its clock counts frames, and FFmpeg shortens its duration.
        declared = self.length if is_avi else self._stream.duration or 0
        longest_step = max((later - earlier for earlier, later in pairwise(times)), default=1)
        return not times or times[-1] - times[0] + longest_step < declared

    def _packets(self) -> Iterator[Any]:
        packets, times = self._container.demux(self._stream), []
        try:
            while True:
                with _noting_matroska_errors(self.complaints):
                    packet = next(packets, None)
                if packet is None:
                    break
                if packet.is_corrupt:
                    self.complaints.append("a packet is incomplete")
                if packet.size:
                    times.append(packet.dts or 0)
                    yield packet
        except self._failure as error:
            self.complaints.append(str(error))
        if self._is_short(times):
            self.complaints.append("it ends early")
        yield None  # This drains the decoder.

    def _frames(self) -> Iterator[Any]:
        for packet in self._packets():
            try:
                frames = self._stream.decode(packet)
            except self._failure as error:
                self.complaints.append(str(error))
                continue
            if any(frame.is_corrupt for frame in frames):
                self.complaints.append("a frame is damaged")
            yield from frames

    def __iter__(self) -> Iterator[Frame]:
        number, aspect = -1, Fraction(self._stream.sample_aspect_ratio or 1)
        converter = runtimes.load("av").video.reformatter.VideoReformatter()  # A frame would set up its own each time.
        for frame in self._frames():
            number += 1
            seconds = number / self.rate
            if frame.pts is not None:
                seconds = (frame.pts - (self._stream.start_time or 0)) * self._stream.time_base
            if self.complaints:  # Frames were lost, and only its time tells how many.
                number = max(number, round(seconds * self.rate))
            self.frames_read += 1
            pixels, is_turned = _upright(converter.reformat(frame, format="rgb24", **_UNSMOOTHED).to_ndarray(), frame)
            yield Frame(number, seconds, pixels, 1 / aspect if is_turned else aspect)


def _upright(pixels: Array, frame: Any) -> tuple[Array, bool]:
    """As a player shows it, and whether its sides were swapped. A display matrix may mirror as well as turn."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels, False
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].tolist()
    is_turned = abs(b) > abs(a)
    across, down = (c, b) if is_turned else (a, d)
    pixels = pixels.swapaxes(0, 1) if is_turned else pixels
    return np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1]), is_turned


@contextmanager
def reading(path: Path) -> Iterator[Video]:
    """Raises at the end, if the video that was read was not whole."""
    av, file = runtimes.load("av"), File.at(path)
    cure = "Give a whole MP4, AVI or MKV"
    unreadable = file.error("this is not a video that can be read to its end", cure)
    complaints: list[str] = []
    with file.open() as stream:
        try:
            with _noting_matroska_errors(complaints):
                container = av.open(stream, container_options=_CONTAINERS, metadata_errors="ignore")
            with container:
                if not container.streams.video:
                    raise unreadable
                yield (video := Video(container, complaints))
        except av.FFmpegError as error:
            raise unreadable from error
    if complaints:
        read = counted(video.frames_read, "frame") + (f" of {video.length}" if video.length else "")
        raise file.error(f"the video is cut short or damaged, and {read} could be read", cure)


class Writer:
    """An H.264 video of the first frame's size, less any odd row or column. Each frame keeps its time."""

    def __init__(self, path: Path, like: Video, first: Frame, size: tuple[int, int]) -> None:
        self._av = runtimes.load("av")
        self._container = self._av.open(str(path.absolute()), "w", "mp4")
        self._stream = self._container.add_stream("h264", like.rate, {"preset": "ultrafast"})
        self._stream.width, self._stream.height = (max(side // 2 * 2, 2) for side in size)
        self._stream.pix_fmt = "yuv420p"
        self._stream.codec_context.time_base = _TICK
        self._stream.codec_context.sample_aspect_ratio = first.aspect
        self._converter = self._av.video.reformatter.VideoReformatter()
        self._last = -1

    def add(self, picture: Pixels, source: Frame) -> None:
        pixels = np.asarray(picture.convert("RGB")) if isinstance(picture, Image.Image) else picture
        stream, frame = self._stream, self._av.VideoFrame.from_numpy_buffer(pixels)
        frame = self._converter.reformat(frame, stream.width, stream.height, stream.pix_fmt, **_UNSMOOTHED)
        self._last = max(round(source.seconds / _TICK), self._last + 1)
        frame.pts, frame.time_base = self._last, _TICK
        self._container.mux(stream.encode(frame))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
