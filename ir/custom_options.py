"""Reads the options of a custom op."""

from __future__ import annotations

import functools
import struct
from collections.abc import Mapping
from typing import Any

from flatbuffers import flexbuffers

from onetui.ir.errors import InvalidNode
from onetui.ir.graph import Node


def flex_options(node: Node) -> Mapping[str, Any]:
    """A custom op's options, for the ops that keep them as a FlexBuffer map."""
    return _decoded(node["options"]) if node["options"] else {}


@functools.lru_cache(64)
def _decoded(data: bytes) -> Mapping[str, Any]:
    try:
        options = flexbuffers.Loads(data)
    except (ValueError, TypeError, LookupError, RecursionError, struct.error) as error:
        raise InvalidNode("the options are damaged") from error
    if not isinstance(options, dict):
        raise InvalidNode("the options are not a map")
    return options
