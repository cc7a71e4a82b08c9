"""Reads the options of a custom op."""

from __future__ import annotations

import functools
import struct
from collections.abc import Mapping
from typing import Any

from onetui.ir import limits
from onetui.ir.errors import InvalidNode
from onetui.ir.graph import Node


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
            return [value(vector[i], depth + 1) for i in range(len(vector))]
        return item.Value

    try:
        options = value(flexbuffers.GetRoot(data), 0)
    except (ValueError, TypeError, LookupError, OverflowError, struct.error) as error:
        raise InvalidNode("the options are damaged") from error
    if not isinstance(options, dict):
        raise InvalidNode("the options are not a map")
    return options
