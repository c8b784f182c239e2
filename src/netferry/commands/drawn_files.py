"""The images and videos that `run` draws its answers on, as files."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from netferry.commands.output_folder import OutputFolder
from netferry.inference import images, videos
from netferry.inference.rendering import ANNOTATIONS
from netferry.system import threads

Drawings = Mapping[str, images.Pixels]  # As `rendering.rendered` gives them.
AddFrame = Callable[[videos.Video, videos.Frame, Drawings], None]
_JPEG = (".jpg", ".jpeg")
_JPEG_QUALITY = 90


def encoded(drawings: Drawings, stem: Path, source: str) -> dict[str, bytes]:
    """Each file by its name. A mask, or an image that the network made, is saved without loss."""
    files = {}
    for word, drawn in drawings.items():
        is_jpeg = source.lower().endswith(_JPEG) and word in ANNOTATIONS
        suffix, form = ("jpg", "JPEG") if is_jpeg else ("png", "PNG")
        content = io.BytesIO()
        images.in_pillow(drawn).save(content, form, quality=_JPEG_QUALITY, compress_level=1)
        files[f"{stem}.{word}.{suffix}"] = content.getvalue()
    return files


@contextmanager
def filming(output: OutputFolder, stem: Path) -> Iterator[AddFrame]:
    """Gives a function that adds a frame's drawings to their videos, which another thread encodes."""
    writers: dict[str, videos.Writer] = {}
    with ExitStack() as stack, threads.behind() as later:

        def add(video: videos.Video, frame: videos.Frame, drawings: Drawings) -> None:
            for word, drawn in drawings.items():
                if word not in writers:
                    file = stack.enter_context(output.file(f"{stem}.{word}.mp4"))
                    writer = videos.Writer(file, video, frame, images.size_of(drawn))
                    writers[word] = stack.enter_context(closing(writer))
                later(partial(writers[word].add, drawn, frame))

        yield add
