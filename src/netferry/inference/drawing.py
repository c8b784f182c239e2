"""Boxes and captions on an image."""

import colorsys
import copy
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from netferry.errors import printable
from netferry.inference.images import Pixels, size_of

# It is drawn on in the form that it came in, as changing that would take longer than the drawing.
Picture = TypeVar("Picture", bound=Pixels)
_Colour = tuple[int, int, int]
_Area = tuple[int, int, int, int]  # Left, top, right and bottom. The last two lie just outside.
_font = lru_cache(8)(ImageFont.load_default)


def colour(label: int) -> _Colour:
    red, green, blue = (int(255 * part) for part in colorsys.hsv_to_rgb((0.33 + label * 0.618) % 1, 0.7, 1))
    return red, green, blue


@lru_cache(1024)
def _caption(text: str, label: int, size: int) -> Image.Image:
    """Setting type takes longer than all other drawing, and a video's captions repeat."""
    patch = Image.new("RGB", (int(_font(size).getlength(text)) + 5, size + 4), colour(label))
    ImageDraw.Draw(patch).text((2, 0), text, "black", _font(size))
    return patch


def _paint(canvas: Pixels, paint: _Colour | Image.Image, area: _Area) -> None:
    if isinstance(canvas, Image.Image):
        canvas.paste(paint, area)
        return
    left, top, right, bottom = area
    part = canvas[top:bottom, left:right]
    part[:] = np.asarray(paint)[: part.shape[0], : part.shape[1]] if isinstance(paint, Image.Image) else paint


def _sides(area: _Area, thickness: int) -> list[_Area]:
    left, top, right, bottom = area
    across, down = min(thickness, right - left), min(thickness, bottom - top)
    return [
        (left, top, right, top + down),
        (left, bottom - down, right, bottom),
        (left, top, left + across, bottom),
        (right - across, top, right, bottom),
    ]


def _area(corners: Sequence[float], width: int, height: int) -> _Area:
    """The pixels that a box covers, as far as they are in the image."""
    points = np.nan_to_num(corners).reshape(2, 2).clip(0, (width - 1, height - 1)).astype(int)
    (left, top), (right, bottom) = np.sort(points, 0).tolist()
    return left, top, right + 1, bottom + 1


def draw(picture: Picture, boxes: Iterable[tuple[int, str, Sequence[float]]]) -> Picture:
    """A copy with boxes of (label, caption, corners in pixels), coloured by label. The first is drawn on top."""
    canvas, (width, height) = copy.copy(picture), size_of(picture)
    size = max(min(width, height) // 32, 11)
    placed = [(label, caption, _area(corners, width, height)) for label, caption, corners in boxes][::-1]
    for label, _, area in placed:
        for side in _sides(area, max(size // 7, 2)):
            _paint(canvas, colour(label), side)
    for label, caption, (left, top, _, _) in placed:
        patch = _caption(printable(caption)[:80], label, size)
        left, top = max(min(left, width - patch.width), 0), max(top - size - 3, 0)
        _paint(canvas, patch, (left, top, left + patch.width, top + patch.height))
    return canvas
