"""The image that a model looked at, to which boxes, masks and keypoints refer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.formats.files import naming_errors
from onetui.formats.images import image_axes
from onetui.formats.inputs import ModelInput
from onetui.ir import Array, Error, Value
from onetui.tensors.statistics import as_numbers

_MIN_SIDE = 8  # of an input that is assumed to be an image


def is_image(input: Value) -> bool:
    """A matrix could be a grey image, but is more often a batch of tokens or features."""
    axes, shape = image_axes(input.type), input.type.shape or ()
    if axes is None or len(shape) < 3:
        return False
    return all(
        not isinstance(side, int) or side >= _MIN_SIDE for side in (shape[axes[0]], shape[axes[1]])
    )


class InputImage:
    """The image file of the first image input, or else that input's own values as an image."""

    def __init__(self, inputs: Sequence[ModelInput]) -> None:
        from onetui.formats.pixels import Pixels  # Pillow is slow to import

        for given in inputs:
            axes = image_axes(given.value.type.with_shape(given.array.shape))
            if axes and given.array.size and is_image(given.value):
                break
        else:
            raise Error("no input of the model is an image")
        self._given, self._axes = given, axes
        self.name = given.source
        self.input_size = given.array.shape[axes[1]], given.array.shape[axes[0]]  # width, height
        self.size = self.input_size
        self._file = None
        if path := given.spec and given.spec.image:
            with naming_errors(path):
                self._file = Pixels(path)
            self.size = self._file.columns, self._file.rows

    def located(self, points: Array, units: str) -> Array:
        """Converts points [..., (x, y)] on the model's input to pixels of the image."""
        return np.asarray(points / (self.input_size if units == "pixels" else 1) * self.size)

    def rgb(self, rows: int, columns: int) -> Array:
        """Returns the image at this size, as [rows, columns, 3] from 0 to 255."""
        if self._file:
            return self._file.resized(rows, columns, 3)[0]
        real = as_numbers(self._given.array, self._given.value.type).astype(np.float64)
        first = np.moveaxis(real, np.array(self._axes), (0, 1, 2))
        first = first.reshape(*first.shape[:3], -1)[..., 0]
        colours = first[..., :3] if first.shape[-1] > 1 else first.repeat(3, -1)
        colours = np.nan_to_num(nearest(colours, rows, columns), posinf=0, neginf=0) / 2
        return np.asarray((colours - colours.min()) / (np.ptp(colours) or 1) * 255)


def nearest(plane: Array, rows: int, columns: int) -> Array:
    """Resizes the first two axes, taking the element under each pixel's centre."""
    down, across = (
        (2 * np.arange(wanted) + 1) * have // (2 * wanted)
        for wanted, have in zip((rows, columns), plane.shape, strict=False)
    )
    return np.asarray(plane[down][:, across])
