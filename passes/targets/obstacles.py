"""What the targets that run .tflite files share: a list of obstacles to running a node."""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from onetui.ir import DType, Node, Value
from onetui.ir.declaration import Expansion
from onetui.passes.targets.flatbuffer import FlatbufferTarget
from onetui.passes.targets.litert_kernels import elements_name
from onetui.passes.targets.retyping import computed_in

IN_FLOAT = functools.partial(computed_in, DType.F32)


class Obstacle(NamedTuple):
    """Why a runtime does not run a node, and a form of it that avoids this."""

    reason: str
    workaround: Expansion | None = None


class TfliteTarget(FlatbufferTarget, ABC):
    format = "tflite"

    @abstractmethod
    def first_obstacle(self, node: Node) -> Obstacle | None: ...

    def runtime_refusal(self, node: Node) -> str | None:
        found = self.first_obstacle(node)
        return found.reason if found else None

    def decomposition(self, node: Node) -> Expansion | None:
        found = self.first_obstacle(node)
        return found.workaround if found else super().decomposition(node)


def elements_of(value: Value) -> str:
    """Returns the name that the tables of kernels have for a value's elements."""
    return elements_name(value.dtype, value.type.is_quantized)


def described(value: Value) -> str:
    if value.type.is_quantized:
        return f"quantized {value.dtype}"
    is_narrow_integer = value.dtype.kind in "iu" and value.dtype.bits < 32
    return f"plain {value.dtype}" if is_narrow_integer else str(value.dtype)


def fixed_result_obstacles(
    runtime: str, table: Mapping[tuple[str, str], tuple[float, int]], node: Node
) -> Iterator[Obstacle]:
    """`table` has the scale and zero point that a result must have, by op and elements."""
    result = node.output
    if fixed := table.get((node.op, elements_of(result))):
        scale, zero = fixed
        if result.zero_point != zero or not math.isclose(result.scale, scale, rel_tol=1e-3):
            needed = f"the scale 1/{1 / scale:.0f} and the zero point {zero}"
            yield Obstacle(f"the result of {runtime}'s {node.op} must have {needed}", IN_FLOAT)


def skips_axes(data: Value, axes: Value | None) -> bool:
    """Whether some constant axes are not adjacent."""
    if not (axes and axes.constant and data.type.shape):
        return False
    found = {axis % data.rank for axis in axes.ints}
    return bool(found) and max(found) - min(found) >= len(found)
