"""Decodes an image of any depth to pixels from 0 to 255."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from onetui.ir import Array, Error

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_BITS_PER_SAMPLE = 258  # a TIFF tag
_USUAL_WHITES = (1, 255, 65535)


class Pixels:
    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            try:
                stored = Image.open(file)
                self._image = ImageOps.exif_transpose(stored)
            except Image.DecompressionBombError as error:
                raise Error("this image has too many pixels to decode") from error
            except (OSError, SyntaxError, ValueError) as error:
                if path.suffix.lower() not in Image.registered_extensions():
                    raise Error(
                        "this is not an image, or an .npy, .npz, .pb or .bin file"
                    ) from error
                if isinstance(error, UnidentifiedImageError):
                    raise Error("this is not an image, or it is truncated or damaged") from error
                raise Error("this image is truncated or damaged") from error
        self._bits = _stored_bits(stored)
        self.rows, self.columns = self._image.height, self._image.width

    def resized(self, rows: int, columns: int, channels: int) -> tuple[Array, list[str]]:
        """Returns an array with these sizes, and phrases that say what was done to the image."""
        image, steps = self._image, [f"resized to {columns}x{rows}"]
        if image.has_transparency_data and channels != 4:
            steps.append("alpha dropped")
        if not image.mode.startswith(("I", "F")):
            if image.has_transparency_data:
                image = image.convert("RGBA")
            image = image.convert(_MODES[channels]).resize(
                (columns, rows), Image.Resampling.BILINEAR
            )
            return np.asarray(image).reshape(rows, columns, channels), steps
        # Pillow's conversions would clip these deep grey images.
        grey = np.asarray(image).astype(np.float64)
        black, white = self._range_of(grey)
        steps.append(f"pixels read as {black:g}..{white:g}")
        scaled = Image.fromarray(((grey - black) * 255 / (white - black)).astype(np.float32))
        plane = np.asarray(scaled.resize((columns, rows), Image.Resampling.BILINEAR))
        planes = [plane, plane, plane, np.full_like(plane, 255)]
        return np.stack(planes[:channels], axis=-1), steps

    def _range_of(self, grey: Array) -> tuple[float, float]:
        """Returns the values of black and white. Floats and 32-bit integers do not state them."""
        if not np.isfinite(grey).all():
            raise Error("this image has pixels that are NaN or infinite")
        low, high = float(grey.min()), float(grey.max())
        if low < 0:
            return low, max(high, 0)
        if self._bits <= 16:
            return 0, 2**self._bits - 1
        return 0, next((white for white in _USUAL_WHITES if high <= white), high)


def _stored_bits(image: Image.Image) -> int:
    """Returns the depth of a deep image. Pillow widens all but a TIFF's integers to 16 bits."""
    if image.mode == "F":
        return 32
    return int(getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE, (16,))[0])
