"""How arrays are laid out in a file's buffers."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from onetui.ir import Array, Constant, DType, Error, TensorType, limits


class StoredConstant(Constant):
    """A constant that remembers its bytes, so that saving it decodes and copies nothing."""

    def __init__(self, data: memoryview, type: TensorType) -> None:
        limits.check_type(type, "a constant")
        self.data = data
        self.dtype = type.dtype
        if type.dtype is DType.STRING:
            super().__init__(_strings(data, type.size).reshape(type.dims))
        elif type.dtype.kind == "V":
            super().__init__(np.frombuffer(data, np.uint8))
        else:
            needed = -(-type.size * type.dtype.bits // 8)
            if len(data) < needed:
                raise ValueError(f"a constant of type {type} has {len(data)} bytes, not {needed}")
            super().__init__(functools.partial(_numbers, data[:needed], type))


def flat_constant(data: memoryview, dtype: DType) -> StoredConstant:
    """Returns a 1-D constant with as many elements as the bytes hold."""
    return StoredConstant(data, TensorType(dtype, (len(data) * 8 // dtype.bits,)))


def stored_bytes(constant: Constant, dtype: DType) -> memoryview:
    if isinstance(constant, StoredConstant) and constant.dtype is dtype:
        return constant.data
    return to_bytes(constant.array, dtype)


def _numbers(data: memoryview, type: TensorType) -> Array:
    dtype = type.dtype
    if dtype is DType.BOOL:
        return np.asarray(np.frombuffer(data, np.uint8) != 0).reshape(type.dims)
    if dtype.bits >= 8:
        array = np.frombuffer(data, dtype.numpy).reshape(type.dims)
        return array if array.flags.aligned else array.copy()
    # Narrow elements fill each byte from its low end.
    elements = np.frombuffer(data, np.uint8)[:, None] >> np.arange(0, 8, dtype.bits, dtype=np.uint8)
    elements &= np.uint8(2**dtype.bits - 1)
    return elements.reshape(-1)[: type.size].view(dtype.numpy).reshape(type.dims)


def _strings(data: memoryview, count: int) -> Array:
    """Decodes strings. The buffer holds a count, each string's offset, the end, then the bytes."""
    stored, *offsets = np.frombuffer(data, "<i4", count + 2).tolist() if count else [0]
    if stored != count:
        raise ValueError(f"a constant holds {stored} strings, not {count}")
    if not all(a <= b for a, b in itertools.pairwise([0, *offsets, len(data)])):
        raise ValueError("a string lies outside its buffer")
    return np.array([bytes(data[a:b]) for a, b in itertools.pairwise(offsets)], object)


def to_bytes(array: Array, dtype: DType) -> memoryview:
    flat = np.ascontiguousarray(array).reshape(-1)
    if dtype is DType.STRING:
        strings = [item.encode() if isinstance(item, str) else item for item in flat]
        offsets = np.cumsum([4 * (len(strings) + 2), *map(len, strings)])
        return memoryview(np.array([len(strings), *offsets], "<i4").tobytes() + b"".join(strings))
    if dtype.bits >= 8 or dtype.kind == "V":
        return flat.view(np.uint8).data
    if 8 % dtype.bits:
        raise Error(f"{dtype} cannot be packed into bytes")
    per_byte = 8 // dtype.bits
    elements = np.pad(flat.view(np.uint8) & np.uint8(2**dtype.bits - 1), (0, -flat.size % per_byte))
    shifted = elements.reshape(-1, per_byte) << np.arange(0, 8, dtype.bits, dtype=np.uint8)
    return np.asarray(np.bitwise_or.reduce(shifted, axis=1)).data
