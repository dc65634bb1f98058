"""An ordinary picture of one object in, the square RGBA picture that a network reads out."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from .files import MissingFileError
from .limits import MAX_PIXELS, check_limit

if TYPE_CHECKING:
    from PIL.Image import Image

FILL = 0.9  # the share of the frame that the object's longest side takes
SEARCH_SIZE = 512  # the object is looked for in a copy with at most this many pixels a side
SHRINK = "Crop the picture to its object, or make it smaller."


def load_picture(source: str | Path | Image | np.ndarray | Tensor, size: int) -> Tensor:
    """(4, size, size) uint8: the object of a picture, cut from a transparent or plain background and framed.

    ``source`` is a file, a PIL image, or an array (H, W), (H, W, 3) or (H, W, 4) of uint8 or of floats from
    0 to 1. The result is RGBA, as from ``framed``.
    """
    _check_size(size)
    if not isinstance(source, str | Path):
        return framed(_cut_out(_as_image(source)), size)
    image = open_picture(source, enough=3 * SEARCH_SIZE)
    try:
        return framed(_cut_out(image), size)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error


def framed(rgba: np.ndarray, size: int) -> Tensor:
    """(4, size, size) uint8 from (H, W, 4) uint8: a square about the box of the pixels that are not clear.

    The box's longest side fills 0.9 of it. Alpha is straight, and the colour is zero where alpha is.
    """
    from PIL import Image

    _check_size(size)
    rgba = np.asarray(rgba)
    if rgba.ndim != 3 or rgba.shape[2] != 4 or rgba.dtype != np.uint8:
        raise ValueError(f"Expected (H, W, 4) uint8, not {rgba.shape} {rgba.dtype}. Use load_picture.")
    x, y, side = _square(rgba[..., 3])
    reach = side / FILL / 2
    left, top = math.floor(x - reach), math.floor(y - reach)
    # crop pads with clear pixels. Pillow resizes RGBA premultiplied, so their colour does not bleed in.
    image = Image.fromarray(rgba).crop((left, top, math.ceil(x + reach), math.ceil(y + reach)))
    box = (x - reach - left, y - reach - top, x + reach - left, y + reach - top)
    pixels = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, box)).transpose(2, 0, 1).copy()
    pixels[:3] *= pixels[3] > 0
    return torch.from_numpy(pixels)


def open_picture(path: str | Path, enough: int | None = None) -> Image:
    """A file's picture, upright, in RGB or RGBA. A JPEG may be shrunk to ``enough`` pixels a side."""
    from PIL import Image

    path = Path(path).expanduser()
    if not path.is_file():
        raise MissingFileError(
            f"There is no file {path.absolute()}. Name a picture, such as a PNG or a JPEG."
        )
    try:
        with _our_limit(), Image.open(path) as image:
            if enough:
                image.draft(None, (enough, enough))
            return _as_image(image)
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"{path} is not a picture of a known type. Save it as PNG or JPEG.") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ValueError(f"Too many pixels in {path}: the limit is {MAX_PIXELS:,}. {SHRINK}") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise ValueError(f"{path} is damaged or cannot be read ({error}). Save or copy it again.") from error


@contextmanager
def _our_limit() -> Iterator[None]:
    """Pillow checks a file's size before it decodes, but its own limit is below what cameras give."""
    from PIL import Image

    usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = usual


def _as_image(source: Image | np.ndarray | Tensor) -> Image:
    """An upright copy, in RGBA if the source can be transparent and otherwise in RGB."""
    from PIL import Image, ImageOps

    if not isinstance(source, Image.Image):
        image = Image.fromarray(_as_bytes(source))
    else:
        check_limit(source.width * source.height, MAX_PIXELS, "pixels", SHRINK)
        image = ImageOps.exif_transpose(source)
    if image.mode == "F":
        image = Image.fromarray(_as_bytes(np.asarray(image)))
    elif image.mode.startswith("I"):  # 16-bit grey, which convert would clip at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _as_bytes(source: np.ndarray | Tensor) -> np.ndarray:
    array = source.numpy(force=True) if isinstance(source, Tensor) else np.asarray(source)
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or array.size == 0:
        raise ValueError(
            "A picture is a file, a PIL image, or an array (H, W), (H, W, 3) or (H, W, 4), channels last. "
            f"This is a {type(source).__name__} of shape {array.shape}."
        )
    check_limit(array.shape[0] * array.shape[1], MAX_PIXELS, "pixels", SHRINK)
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind not in "fb" or not -0.001 <= array.min() <= array.max() <= 1.001:
        raise ValueError(f"Pixels must be uint8, or floats from 0 to 1. Scale these {array.dtype} values.")
    return (array * np.float32(255) + 0.5).astype(np.uint8)


def _cut_out(image: Image) -> np.ndarray:
    """(H, W, 4) uint8, at most SEARCH_SIZE a side: the object, with all else clear."""
    from .background import object_alpha  # loads scipy

    def search(part: Image) -> np.ndarray:
        part = part.reduce(math.ceil(max(part.size) / SEARCH_SIZE))
        rgba = np.array(part.convert("RGBA"))
        rgba[..., 3] = object_alpha(rgba)
        return rgba

    rgba = search(image)
    x, y, side = _square(rgba[..., 3])
    scale = max(image.size) / max(rgba.shape[:2])
    if scale > 1 and side < SEARCH_SIZE / 4:  # a small object in a large picture: look again, closer
        corners = scale * np.array([x - side - 8, y - side - 8, x + side + 8, y + side + 8])
        rgba = search(image.crop(tuple(corners.clip(0, image.size * 2).tolist())))
    return rgba


def _square(alpha: np.ndarray) -> tuple[float, float, int]:
    """The centre x, y and the longest side of the box about all but the faintest pixels of (H, W)."""
    seen = alpha > alpha.max(initial=0) // 8
    rows, columns = np.flatnonzero(seen.any(1)), np.flatnonzero(seen.any(0))
    if len(rows) == 0:
        raise ValueError("The picture is blank: nothing stands out from its background. Show one object.")
    left, right, top, bottom = int(columns[0]), int(columns[-1]) + 1, int(rows[0]), int(rows[-1]) + 1
    return (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top)


def _check_size(size: int) -> None:
    if not isinstance(size, Integral) or size < 1:
        raise ValueError(f"size must be a whole number of pixels, 1 or more, not {size!r}.")
    check_limit(int(size) ** 2, MAX_PIXELS, "pixels", "Ask for a smaller size.")
