"""Decodes and encodes the options of a custom op, and the attributes of a composite."""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from onetui.ir import limits
from onetui.ir.errors import Error, InvalidNode
from onetui.ir.geometry import ACTIVATION
from onetui.ir.graph import Node

ATTRIBUTES = ("options", "composite_attributes")

_LARGEST_SHOWN = 4096  # bytes; more than this is data, not settings
# MediaPipe stores some of LiteRT's C structs of 32-bit integers as they are.
_CONVOLUTION = ("padding", "stride_w", "stride_h")
_POOLING = (*_CONVOLUTION, "filter_width", "filter_height", "act")
_STRUCTS = {
    "custom.Convolution2DTransposeBias": (_CONVOLUTION, struct.Struct("<3i")),
    # Four more fields are scratch space for the kernel.
    "custom.MaxPoolingWithArgmax2D": (_POOLING, struct.Struct("<6i16x")),
    "custom.MaxUnpooling2D": (_POOLING, struct.Struct("<6i16x")),
}
_ENUMS: Mapping[str, Sequence[str]] = {
    "padding": ("unknown", "same", "valid"),
    "act": ACTIVATION,
}


class UntypedVector(list[Any]):
    """A FlexBuffer vector that stores each element's type. Kernels expect one kind or the other."""


def option_values(op: str, data: bytes) -> Mapping[str, Any] | None:
    """Returns options by name in the order that they were written, or None if that is unknown."""
    if op in _STRUCTS:
        names = _STRUCTS[op][0]
        if len(data) < 4 * len(names):
            return None
        numbers = struct.unpack_from(f"<{len(names)}i", data)
        words = (dict(enumerate(_ENUMS.get(name, ()))) for name in names)
        return {name: w.get(n, n) for name, w, n in zip(names, words, numbers, strict=True)}
    if 0 < len(data) <= _LARGEST_SHOWN:
        with contextlib.suppress(InvalidNode):
            entries = decoded_options(data).items()
            return dict(sorted(entries, key=lambda entry: _position(entry[0], data)))
    return None


def _position(key: str, data: bytes) -> int:
    """A map is sorted by its keys, but their strings lie in the order of writing."""
    string = key.encode() + b"\0"
    after_another = (b"\0" + data).find(b"\0" + string)  # and so not the end of a longer key
    return after_another if after_another >= 0 else data.find(string)


def encoded_options(op: str, values: Mapping[str, Any]) -> bytes:
    try:
        return _as_struct(op, values) if op in _STRUCTS else _as_flexbuffer(values)
    except (ValueError, TypeError, RuntimeError, OverflowError, struct.error) as error:
        raise Error(f"{op} cannot store these options: {error}") from error


def _as_struct(op: str, values: Mapping[str, Any]) -> bytes:
    names, layout = _STRUCTS[op]
    if values.keys() != set(names):
        raise ValueError(f"it takes {', '.join(names)}")
    numbers = {(name, word): n for name, words in _ENUMS.items() for n, word in enumerate(words)}
    return layout.pack(*(numbers.get((name, values[name]), values[name]) for name in names))


def _as_flexbuffer(values: Mapping[str, Any]) -> bytes:
    from flatbuffers import flexbuffers  # slow to import, and few models need it

    builder = flexbuffers.Builder()

    def add(value: Any) -> None:
        if isinstance(value, Mapping):
            with builder.Map():
                for key, item in value.items():
                    builder.Key(key)
                    add(item)
        elif isinstance(value, list):
            with builder.Vector() if isinstance(value, UntypedVector) else builder.TypedVector():
                for item in value:
                    add(item)
        elif isinstance(value, int) and value >= 1 << 63:
            builder.UInt(value)
        else:
            builder.Add(value)

    add(values)
    return bytes(builder.Finish())


def flex_options(node: Node) -> Mapping[str, Any]:
    """Returns the options of a custom op that stores them as a FlexBuffer map."""
    return decoded_options(node["options"]) if node["options"] else {}


@functools.lru_cache(64)
def decoded_options(data: bytes) -> Mapping[str, Any]:
    from flatbuffers import flexbuffers  # slow to import, and few models need it

    left = len(data)

    # Not flexbuffers.Loads: offsets may share a target, so a few bytes could expand endlessly.
    def value(item: Any, depth: int) -> Any:
        nonlocal left
        left -= 1
        if left < 0 or depth > limits.NESTING:
            raise ValueError("its offsets overlap")
        if item.IsMap:
            entries = item.AsMap
            keys, values = entries.Keys, entries.Values
            return {keys[i].AsKey: value(values[i], depth + 1) for i in range(len(entries))}
        if item.IsVector or item.IsTypedVector:
            vector = item.AsVector if item.IsVector else item.AsTypedVector
            items = [value(vector[i], depth + 1) for i in range(len(vector))]
            return UntypedVector(items) if item.IsVector else items
        return item.Value

    try:
        options = value(flexbuffers.GetRoot(data), 0)
    except (ValueError, TypeError, LookupError, OverflowError, AssertionError, struct.error) as e:
        raise InvalidNode("the options are damaged") from e
    if not isinstance(options, dict):
        raise InvalidNode("the options are not a map")
    return options
