"""Videos in and out, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

from PIL import Image

from netferry.system import runtimes
from netferry.system.files import File

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg")
# FFmpeg goes by content, and a playlist with a video's suffix would make it open other files or the network.
_CONTAINERS = {"format_whitelist": "mov,avi,matroska,mpeg,mpegvideo,mpegts"}
_USUAL_RATE = Fraction(25)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


class Video:
    def __init__(self, container: Any) -> None:
        self._container, self._stream = container, container.streams.video[0]
        self.rate = Fraction(self._stream.average_rate or _USUAL_RATE).limit_denominator(1001)
        self.length: int = self._stream.frames  # It is 0 where the file does not say.

    def __iter__(self) -> Iterator[Image.Image]:
        for frame in self._container.decode(self._stream):
            yield frame.to_image().rotate(frame.rotation, expand=True)


@contextmanager
def reading(path: Path) -> Iterator[Video]:
    av, file = runtimes.load("av"), File.at(path)
    damaged = file.error("this is not a video that can be read to its end", "Give a whole MP4, AVI or MKV")
    with file.open() as stream:
        try:
            with av.open(stream, container_options=_CONTAINERS, metadata_errors="ignore") as container:
                if not container.streams.video:
                    raise damaged
                yield Video(container)
        except av.FFmpegError as error:
            raise damaged from error


class Writer:
    """An H.264 video of the first frame's size, less any odd row or column."""

    def __init__(self, path: Path, rate: Fraction, size: tuple[int, int]) -> None:
        self._av = runtimes.load("av")
        self._container = self._av.open(str(path.absolute()), "w", "mp4")
        self._stream = self._container.add_stream("h264", rate, {"preset": "veryfast"})
        self._stream.width, self._stream.height = (max(side // 2 * 2, 2) for side in size)
        self._stream.pix_fmt = "yuv420p"

    def add(self, picture: Image.Image) -> None:
        self._container.mux(self._stream.encode(self._av.VideoFrame.from_image(picture.convert("RGB"))))

    def close(self) -> None:
        self._container.mux(self._stream.encode())
        self._container.close()
