"""The sizes of things in TFLite Micro's arena."""

from __future__ import annotations

import math

from onetui.ir import Value

ALIGNMENT = 16
POINTER = 8  # as on a 64-bit host; a 32-bit board needs less


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def element_count(value: Value) -> int:
    """Counts the elements of the shape that a file stores. TFLite Micro never resizes."""
    return math.prod(value.type.default_dims)


def element_bytes(value: Value) -> int:
    return value.dtype.numpy.itemsize


def tensor_bytes(value: Value) -> int:
    return element_count(value) * element_bytes(value)
