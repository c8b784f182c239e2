"""Finding and loading images, and fitting them to a network's input as its framework does."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from netferry.errors import Error, Location, require
from netferry.ir import Array, DType, InputMeaning, Shape, shape_text
from netferry.system.files import File

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".gif")
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF")  # Pillow would hand some others to outside programs.
_PROPORTIONAL = ("letterbox", "crop")  # Both are Darknet's, whose resizing aligns the corners.
_SPARSE = 3  # An image that is this many times as high as the input is read row by row.
_OVERSHOOT = 1.5  # Filters leave values a little above white.

Pixels = Image.Image | Array  # An upright RGB image, in the form that it came in.


def _walk(folder: Path, suffixes: Sequence[str], seen: set[str]) -> Iterator[Path]:
    """Links are followed, and each real folder is entered once."""

    def refuse(error: OSError) -> None:
        raise Error(f"cannot be read ({error.strerror})", "Check its permissions", Location(error.filename))

    seen.add(os.path.realpath(folder))
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        fresh = {os.path.realpath(os.path.join(parent, name)): name for name in folders if name[0] != "."}
        folders[:] = sorted(name for real, name in fresh.items() if real not in seen)
        seen.update(fresh)
        yield from (
            Path(parent, name) for name in sorted(files) if name[0] != "." and name.lower().endswith((*suffixes,))
        )


def find(paths: Iterable[Path], suffixes: Sequence[str] = SUFFIXES, avoid: Path | None = None) -> list[Path]:
    """Files as they are, and the images in each folder and its subfolders, by name. `avoid` is a subfolder to skip."""
    found: list[Path] = []
    for path in paths:
        if not os.path.isdir(path):
            File.at(path)  # A wrong path is better found before the work than in the middle of it.
            found.append(path)
        elif inside := list(_walk(path, suffixes, {os.path.realpath(avoid)} if avoid else set())):
            found += inside
        else:
            raise Error("this folder holds no images", f"They end in {', '.join(suffixes)}", Location(str(path)))
    return found


def _eight_bits(values: Array, is_sixteen: bool) -> Array:
    """Floats and wide integers do not say what white is, so it is the first usual value that fits them."""
    if values.dtype == np.uint8:
        return values
    finite = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    brightest = float(finite.max())
    usual = (1, 255, 65535) if values.dtype.kind in "fb" else (255, 65535)
    white = 65535 if is_sixteen else next((top for top in usual if brightest <= top * _OVERSHOOT), brightest)
    return np.asarray(np.rint((finite * (255 / white)).clip(0, 255)), np.uint8)


def upright(picture: Image.Image) -> Image.Image:
    """In 8-bit RGB, turned the way up that its EXIF data says. It may be the same object."""
    is_sixteen = picture.mode.startswith("I;16") or (picture.mode == "I" and picture.format in ("PNG", "PPM"))
    picture.load()
    is_upright = picture.getexif().get(ExifTags.Base.Orientation, 1) == 1
    turned = picture if is_upright else ImageOps.exif_transpose(picture)
    assert turned
    if turned.mode.startswith(("I", "F")):
        turned = Image.fromarray(_eight_bits(np.asarray(turned), is_sixteen))
    return turned if turned.mode == "RGB" else turned.convert("RGB")


def of_array(pixels: Array) -> Array:
    """From rows of grey, RGB or RGBA pixels to rows of RGB bytes. A camera's frame is not copied."""
    fits = pixels.size and (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4)))
    cause = f"an array of {shape_text(pixels.shape)} {pixels.dtype} is not an image"
    require(fits and pixels.dtype.kind in "buif", cause, "Give height x width x 3 numbers, in RGB order")
    pixels = _eight_bits(pixels, pixels.dtype == np.uint16)
    pixels = np.atleast_3d(pixels)
    return pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels[..., :3]


def in_pillow(picture: Pixels) -> Image.Image:
    return picture if isinstance(picture, Image.Image) else Image.fromarray(picture)


def size_of(picture: Pixels) -> tuple[int, int]:
    """Its width and height."""
    return picture.size if isinstance(picture, Image.Image) else (picture.shape[1], picture.shape[0])


def load(path: Path) -> Image.Image:
    file = File.at(path)
    with file.open() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        try:
            return upright(Image.open(stream, formats=_FORMATS))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise file.error("this is not an image that can be read", "Give a whole JPEG, PNG, BMP or TIFF") from error


def header(path: Path) -> tuple[tuple[int, int], int] | None:
    """The size that `load` gives, and the EXIF orientation that it undoes. None if `load` refuses the header."""
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(path, formats=_FORMATS) as picture:
            orientation = picture.getexif().get(ExifTags.Base.Orientation, 1)
            if orientation not in range(2, 9):
                return picture.size, 1
            return upright(picture).size, int(orientation)  # Pillow turns some formats itself, as it loads them.
    return None


@dataclass(frozen=True)
class Fitted:
    """An image as one item of an input's batch, and the part of that input that it covers, as fractions."""

    array: Array
    origin: tuple[float, float] = (0.0, 0.0)
    extent: tuple[float, float] = (1.0, 1.0)

    def to_picture(self, boxes: Array, picture: Pixels) -> Array:
        """Rows of corners or other points, from fractions of the input to pixels of the image."""
        origin, extent, size = (
            np.resize(each, boxes.shape[-1]) for each in (self.origin, self.extent, size_of(picture))
        )
        return np.asarray((boxes - origin) / extent * size)


@lru_cache(8)  # A camera's frames are all of one size.
def _taps(old: int, new: int, wanted: range, *, align_corners: bool) -> tuple[Array, Array]:
    """Along one axis: the two pixels that each wanted one lies between, as [2, wanted], and the second's share."""
    index = np.array(wanted)
    position = index * (old - 1) / max(new - 1, 1) if align_corners else (index + 0.5) * old / new - 0.5
    position = position.clip(0, old - 1)
    below = position.astype(int)
    return np.stack([below, np.minimum(below + 1, old - 1)]), (position - below).astype(np.float32)


def _mixed(first: Array, second: Array, share: Array) -> Array:
    result: Array = np.subtract(second, first, dtype=np.float32)
    result *= share
    result += first
    return result


def _row_pairs(picture: Pixels, rows: Array) -> Array:
    """These rows of [2, R], each pair being neighbours, as [2, R, W, C]."""
    if (
        isinstance(picture, Image.Image) and picture.height > _SPARSE * rows.shape[1]
    ):  # Pillow's arrays are slow copies.
        pairs = b"".join(picture.crop((0, top, picture.width, top + 2)).tobytes() for top in rows[0].tolist())
        return np.frombuffer(pairs, np.uint8).reshape(rows.shape[1], 2, picture.width, -1).swapaxes(0, 1)
    return np.asarray(np.atleast_3d(np.asarray(picture))[rows])


def _bilinear(picture: Pixels, rows: tuple[Array, Array], columns: tuple[Array, Array]) -> Array:
    """As [C, rows, columns], touching only the rows that count. Pillow would smooth it, unlike Darknet and OpenCV."""
    if isinstance(picture, np.ndarray) and picture.strides[2] < 0:  # OpenCV's frame, whose rows lie whole as BGR.
        return _bilinear(picture[..., ::-1], rows, columns)[::-1]
    (down, lower), (across, right) = rows, columns
    lines = _row_pairs(picture, down)
    places = across[:, None] * lines.shape[3] + np.arange(lines.shape[3])[:, None]
    corners = lines.reshape(*down.shape, -1).take(places, 2)
    sides = _mixed(corners[0], corners[1], lower.reshape(-1, 1, 1, 1))
    return _mixed(sides[:, 0], sides[:, 1], right).swapaxes(0, 1)


def _scaled_size(own_width: int, own_height: int, resize: str, height: int, width: int) -> tuple[int, int]:
    """A letterboxed image keeps its proportions inside the input, and a cropped one keeps them around it."""
    if resize not in _PROPORTIONAL:
        return height, width
    is_wider = width * own_height < height * own_width
    if is_wider == (resize == "letterbox"):
        return max(own_height * width // own_width, 1), width
    return height, max(own_width * height // own_height, 1)


def _centred(size: int, scaled: int) -> tuple[int, range]:
    """Along one axis: where the scaled image starts in the input, and which of its pixels lie inside."""
    if scaled <= size:
        return (size - scaled) // 2, range(scaled)
    cut = (scaled - size) // 2
    return -cut, range(cut, cut + size)


def _barred(inner: Array, top: int, left: int, height: int, width: int) -> Array:
    """At this place among a letterbox's grey bars, if it leaves room for any."""
    if inner.shape[1:] == (height, width):
        return inner
    pixels = np.full((len(inner), height, width), 127.5, np.float32)
    pixels[:, top : top + inner.shape[1], left : left + inner.shape[2]] = inner
    return pixels


def fit(picture: Pixels, meaning: InputMeaning, shape: Shape, dtype: DType) -> Fitted:
    """Resized, ordered and normalised for an input of this shape. Without a known normalisation it holds raw pixels."""
    channels_last = meaning.layout == "NHWC"
    channels = shape[3 if channels_last else 1] if len(shape) == 4 else 0
    require(channels in (1, 3), f"an input of {shape_text(shape)} is not an image")
    height, width = map(int, shape[1:3] if channels_last else shape[2:])
    picture = in_pillow(picture).convert("L") if channels == 1 else picture
    if meaning.resize == "transposed":
        picture = in_pillow(picture).transpose(Image.Transpose.TRANSPOSE)
    inner_height, inner_width = _scaled_size(*size_of(picture), meaning.resize, height, width)
    if meaning.resize == "bicubic":
        picture = in_pillow(picture).resize((width, height), Image.Resampling.BICUBIC)

    (top, rows), (left, columns) = _centred(height, inner_height), _centred(width, inner_width)
    (own_width, own_height), taps = size_of(picture), partial(_taps, align_corners=meaning.resize in _PROPORTIONAL)
    inner = _bilinear(picture, taps(own_height, inner_height, rows), taps(own_width, inner_width, columns))
    pixels = _barred(inner, top + rows.start, left + columns.start, height, width)

    mean, std = (np.array(each, np.float32).reshape(-1, 1, 1) for each in meaning.normalization or (0, 1))
    require(max(len(mean), len(std)) <= channels and std.all(), "the model's recorded normalisation is damaged")
    pixels = np.subtract(pixels[::-1] if meaning.channels == "BGR" else pixels, mean, order="C")
    pixels /= std
    pixels = pixels if dtype.kind == "f" else np.rint(pixels)
    array = np.ascontiguousarray(pixels.transpose(1, 2, 0) if channels_last else pixels, dtype)
    return Fitted(array, (left / width, top / height), (inner_width / width, inner_height / height))
