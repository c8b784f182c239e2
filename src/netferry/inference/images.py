"""Images in and out: loading, fitting to a network's input as its framework does, and drawing boxes."""

import colorsys
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from netferry.errors import Error, Location, printable, require
from netferry.ir import Array, DType, InputMeaning, Shape, shape_text
from netferry.system.files import File

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".gif")
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF")  # Pillow would hand some others to outside programs.


def find(paths: Iterable[Path]) -> list[Path]:
    """Files as they are, and each folder's images by name."""
    found: list[Path] = []
    for path in paths:
        if not os.path.isdir(path):
            found.append(path)
            continue
        try:
            listed = sorted(path.iterdir())
        except OSError as error:
            raise Error(f"cannot be read ({error.strerror})", "Check its permissions", Location(str(path))) from None
        inside = [file for file in listed if file.suffix.lower() in SUFFIXES and file.name[0] != "."]
        if not inside:
            raise Error("this folder holds no images", f"They end in {', '.join(SUFFIXES)}", Location(str(path)))
        found += inside
    for path in found:
        File.at(path)  # A wrong path is better found before the work than in the middle of it.
    return found


def load(path: Path) -> Image.Image:
    """In RGB, turned the way up that its EXIF data says."""
    file = File.at(path)
    with file.open() as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            picture = ImageOps.exif_transpose(Image.open(stream, formats=_FORMATS))
            assert picture
            if picture.mode.startswith("I;16"):
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            return picture.convert("RGB")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise file.error("this is not an image that can be read", "Give a whole JPEG, PNG, BMP or TIFF") from error


@dataclass(frozen=True)
class Fitted:
    """An image as one item of an input's batch, and the part of that input that it covers, as fractions."""

    array: Array
    origin: tuple[float, float] = (0.0, 0.0)
    extent: tuple[float, float] = (1.0, 1.0)

    def to_picture(self, boxes: Array, picture: Image.Image) -> Array:
        """Corners as fractions of the input, to pixels of the image."""
        return np.asarray((boxes - np.tile(self.origin, 2)) / np.tile(self.extent, 2) * np.tile(picture.size, 2))


def _bilinear(pixels: Array, height: int, width: int, align_corners: bool) -> Array:
    """Without the smoothing that Pillow adds when it shrinks: neither Darknet nor OpenCV has it."""
    for axis, new in enumerate((height, width)):
        old, index = pixels.shape[axis], np.arange(new)
        position = index * (old - 1) / max(new - 1, 1) if align_corners else (index + 0.5) * old / new - 0.5
        position = position.clip(0, old - 1)
        below = position.astype(int)
        share = (position - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        pixels = pixels.take(below, axis) * (1 - share) + pixels.take(np.minimum(below + 1, old - 1), axis) * share
    return pixels


def fit(picture: Image.Image, meaning: InputMeaning, shape: Shape, dtype: DType) -> Fitted:
    """Resized, ordered and scaled for an input of this shape. An unknown range is taken as 0..255."""
    last = meaning.layout == "NHWC"
    channels = shape[3 if last else 1] if len(shape) == 4 else 0
    require(channels in (1, 3), f"an input of {shape_text(shape)} is not an image")
    height, width = map(int, shape[1:3] if last else shape[2:])
    picture = picture.convert("L") if channels == 1 else picture
    inner_height, inner_width = height, width
    if meaning.resize == "letterbox":
        if width * picture.height < height * picture.width:
            inner_height = max(picture.height * width // picture.width, 1)
        else:
            inner_width = max(picture.width * height // picture.height, 1)
    if meaning.resize == "bicubic":
        picture = picture.resize((width, height), Image.Resampling.BICUBIC)
    top, left = (height - inner_height) // 2, (width - inner_width) // 2
    pixels = np.full((height, width, channels), 127.5, np.float32)
    inner = _bilinear(np.atleast_3d(np.asarray(picture)), inner_height, inner_width, meaning.resize == "letterbox")
    pixels[top : top + inner_height, left : left + inner_width] = inner
    low, high = meaning.range or (0, 255)
    pixels = (pixels[..., ::-1] if meaning.channels == "BGR" else pixels) * ((high - low) / 255) + low
    pixels = pixels if dtype.kind == "f" else np.rint(pixels)
    array = np.ascontiguousarray(pixels if last else pixels.transpose(2, 0, 1), dtype)
    return Fitted(array, (left / width, top / height), (inner_width / width, inner_height / height))


def draw(picture: Image.Image, boxes: Iterable[tuple[int, str, Sequence[float]]]) -> Image.Image:
    """A copy with boxes of (label, caption, corners in pixels), coloured by label."""
    canvas = picture.copy()
    pen, size = ImageDraw.Draw(canvas), max(min(picture.size) // 32, 11)
    font = ImageFont.load_default(size)
    for label, caption, corners in boxes:
        x1, y1, x2, y2 = np.nan_to_num(corners).clip(0, np.tile(picture.size, 2) - 1).tolist()
        red, green, blue = (int(255 * part) for part in colorsys.hsv_to_rgb((0.33 + label * 0.618) % 1, 0.7, 1))
        pen.rectangle((min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)), None, (red, green, blue), max(size // 7, 2))
        text = printable(caption)[:80]
        length = pen.textlength(text, font) + 4
        left, top = max(min(x1, picture.width - length), 0), max(y1 - size - 3, 0)
        pen.rectangle((left, top, left + length, top + size + 3), (red, green, blue))
        pen.text((left + 2, top), text, "black", font)
    return canvas
