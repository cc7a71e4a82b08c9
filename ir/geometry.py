"""Shape arithmetic that op declarations, kernels and rules share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from onetui.ir.declaration import OneOf
from onetui.ir.dims import Dim, Dynamic, expression_of, is_dynamic, largest
from onetui.ir.errors import InvalidNode, require
from onetui.ir.graph import Value
from onetui.ir.types import Shape

ACTIVATION = OneOf("none", "relu", "relu_n1_to_1", "relu6", "tanh", "sign_bit")
PADDING = OneOf("valid", "same")

# The fused activations that LiteRT applies outside recurrent ops; it ignores the others.
CLAMPS = {
    "relu": (0.0, float("inf")),
    "relu6": (0.0, 6.0),
    "relu_n1_to_1": (-1.0, 1.0),
}


@dataclass(frozen=True, slots=True)
class Window:
    """A window that slides along one axis."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int  # padding
    after: int
    # Whether it has SAME padding for a dynamic size, so that the result's size has a short name.
    is_same: bool = False

    @staticmethod
    def padded(size: int, taps: int, stride: int, dilation: int, padding: str) -> Window:
        require(min(taps, stride, dilation) > 0, "filter, stride and dilation must be positive")
        require(max(taps, stride, dilation) < 2**31, "filter, stride and dilation must fit 32 bits")
        total = 0
        if padding == "same":
            steps = -(-int(size) // stride)
            total = max((steps - 1) * stride + (taps - 1) * dilation + 1 - int(size), 0)
        return Window(
            size,
            taps,
            stride,
            dilation,
            total // 2,
            total - total // 2,
            padding == "same" and is_dynamic(size),
        )

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def steps(self) -> int:
        """The size of the result."""
        if self.is_same:
            return (self.size + self.stride - 1) // self.stride
        steps = (self.before + self.size + self.after - self.span) // self.stride + 1
        is_named = is_dynamic(steps) and expression_of(steps) is not None
        return steps if is_named else max(steps, 0)  # a named size is taken to be large enough


def dims_of_rank(value: Value, rank: int, role: str) -> tuple[int, ...]:
    require(value.rank == rank, f"the {role} must have {rank} dimensions, not {value.rank}")
    return value.dims


def normal_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is outside a tensor of rank {rank}")
    return axis % rank


def broadcast(*shapes: Sequence[int]) -> tuple[int, ...]:
    """Returns the shape that all of `shapes` stretch to, aligned at their last axes."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            other = result[axis]
            if is_dynamic(size) and is_dynamic(other):  # they are equal, or one of them is 1
                result[axis] = largest(size, other)
            elif is_dynamic(size):
                result[axis] = size if other == 1 else other
            elif is_dynamic(other) or other == 1:
                result[axis] = other if size == 1 else size
            elif size not in (1, other):
                listed = " and ".join(str(list(shape)) for shape in shapes)
                raise InvalidNode(f"the shapes {listed} do not broadcast")
    return tuple(result)


def common_shape(first: Shape | None, second: Shape | None) -> Shape | None:
    """Returns what holds for a tensor that may have either shape."""
    if first is None or second is None or len(first) != len(second):
        return None

    def common(a: Dim, b: Dim) -> Dim:
        is_unnamed = isinstance(a, Dynamic) and not a.name
        return a if a == b or is_unnamed else Dynamic()

    return tuple(map(common, first, second))
