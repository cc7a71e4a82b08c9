"""Converts between a filler (a tag and its arguments) and a buffer's bytes."""

from __future__ import annotations

import zlib

import numpy as np

from onetui.formats.recipe.errors import RecipeError
from onetui.formats.recipe.printer import Numbers
from onetui.formats.tflite import buffers
from onetui.formats.tflite.schema import Table
from onetui.ir import Array, DType, TensorType
from onetui.ir.errors import did_you_mean
from onetui.ir.limits import require_memory

_TAGS = ("explicit", "gaussian", "constant", "bytes")
_BOOLEANS = {b"true": 1, b"TRUE": 1, b"T": 1, b"t": 1, b"false": 0, b"FALSE": 0, b"F": 0, b"f": 0}


def filled(tag: str, args: list[bytes], dtype: DType, count: int, name: bytes) -> memoryview:
    """Returns the bytes of `count` elements. A Gaussian filler's seed is the operand's name."""
    if tag not in _TAGS:
        raise RecipeError(f"there is no filler {tag}{did_you_mean(tag, _TAGS)}", "tag")
    if tag == "bytes":
        return memoryview(b"".join(args))
    if dtype.kind in "Vc" or (dtype is DType.STRING and tag == "gaussian"):
        raise RecipeError(f"a {tag} filler cannot make {dtype} elements", "tag")
    # A Gaussian is drawn, rounded and clamped as doubles.
    require_memory(count * (24 if tag == "gaussian" else 2 * dtype.numpy.itemsize), "the filler")
    if tag == "gaussian":
        return buffers.to_bytes(_gaussian(args, dtype, count, name), dtype)
    if tag == "constant" and not args:
        raise RecipeError("a constant filler takes its value as an arg")
    # As in the chefs, a short list is padded and a long one cut.
    given = _elements(args, dtype)[: 1 if tag == "constant" else count]
    array = np.full(count, b"" if dtype is DType.STRING else 0, dtype.numpy)
    array[: count if tag == "constant" else given.size] = given
    return buffers.to_bytes(array, dtype)


def _gaussian(args: list[bytes], dtype: DType, count: int, name: bytes) -> Array:
    numbers = _elements(args, DType.F64)
    if numbers.size != 2 or not np.isfinite(numbers).all() or numbers[1] < 0:
        raise RecipeError("a gaussian filler takes two args: the mean and the standard deviation")
    real = np.random.default_rng(zlib.crc32(name)).normal(numbers[0], numbers[1], count)
    if dtype.kind in "iub":
        low, high = (0, 1) if dtype is DType.BOOL else dtype.limits
        real = np.clip(np.rint(real), low, np.nextafter(float(high + 1), 0))
    with np.errstate(over="ignore"):
        return real.astype(dtype.numpy)


def _elements(args: list[bytes], dtype: DType) -> Array:
    if dtype is DType.STRING:
        return np.array(args, object)
    numbers = []
    parse = _real if dtype.kind == "f" else _integer
    low, high = dtype.limits if dtype.kind in "iu" else (0, 1)
    for index, arg in enumerate(args):
        try:
            numbers.append(number := parse(arg))
            if parse is _integer and not low <= number <= high:
                raise ValueError
        except ValueError:
            reason = f'"{arg[:40].decode(errors="replace")}" is not a value of {dtype}'
            raise RecipeError(reason, "arg", index) from None
    with np.errstate(over="ignore"):
        return np.array(numbers, float if dtype.kind == "f" else dtype.numpy).astype(dtype.numpy)


def _real(arg: bytes) -> float:
    try:
        return float(arg)
    except ValueError:
        return float(arg.removesuffix(b"f"))  # a C float literal


def _integer(arg: bytes) -> int:
    try:
        return int(arg)
    except ValueError:
        real = float(_BOOLEANS[arg]) if arg in _BOOLEANS else _real(arg)
        if not real.is_integer():
            raise
        return int(real)


def exact(data: memoryview, dtype: DType, count: int) -> Table:
    """Returns a filler that reproduces these bytes. The operand's shape has `count` elements."""
    if dtype.kind not in "Vc":
        array = _array(data, dtype, count)
        args = array.tolist() if dtype is DType.STRING else Numbers(_as_text(array, dtype))
        with np.errstate(all="ignore"):
            again = np.array(args, float).astype(dtype.numpy) if dtype.kind == "f" else array
        # Numbers cannot represent a NaN's payload, or extra bytes at the end of a buffer.
        if buffers.to_bytes(again, dtype) == data:
            return {"tag": "explicit", "arg": args} | _count(array, count)
    return {"tag": "bytes", "arg": [bytes(data[i : i + 32]) for i in range(0, len(data), 32)]}


def gaussian(data: memoryview, dtype: DType, count: int) -> Table:
    """Returns a filler with only the mean and standard deviation of the data, to two digits."""
    if dtype.kind in "Vc":
        return {"tag": "bytes", "arg": [bytes(len(data))]}
    array = _array(data, dtype, count)
    with np.errstate(invalid="ignore"):
        real = array.astype(np.float64)
    real = real[np.isfinite(real)]
    moments = (real.mean(), real.std()) if real.size else (0, 0)
    # Two digits would shift the mean of unsigned weights by many LSBs.
    args = Numbers(f"{m:.0f}" if 10 <= abs(m) < 1e9 else f"{m:.2g}" for m in moments)
    return {"tag": "gaussian", "arg": args} | _count(array, count)


def _array(data: memoryview, dtype: DType, count: int) -> Array:
    if dtype is DType.STRING or len(data) == -(-count * dtype.bits // 8):
        return buffers.StoredConstant(data, TensorType(dtype, (count,))).array
    return buffers.flat_constant(data, dtype).array


def _count(array: Array, count: int) -> Table:
    """The chefs fill as many elements as the shape has, which for a sparse tensor is too many."""
    return {} if array.size == count else {"#count": array.size}


def _as_text(array: Array, dtype: DType) -> list[str]:
    if dtype.kind != "f":
        wide = array if dtype is DType.U64 else array.astype(np.int64)
        return list(map(str, wide.tolist()))
    with np.errstate(invalid="ignore"):
        return list(map(str, array if dtype is DType.F64 else array.astype(np.float32)))
