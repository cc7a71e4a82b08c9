"""Bounds on the elements of a tensor, found from the ops that compute it."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from onetui.formats.tflite.versions import data_operand
from onetui.ir import DType, Node, Value
from onetui.passes.engine.working import WorkingGraph
from onetui.passes.targets.litert_kernels import names

_DEPTH = 32  # how many ops upstream are looked at
_LARGEST_SIZE = DType.I32.limits[1]
_LARGEST_STEP = 2**16  # of a constant in arithmetic on sizes

# Each element of their results is one of their data's elements.
_SELECTING = names(
    """
    reshape squeeze expand_dims transpose slice strided_slice gather gather_nd split split_v unpack
    tile broadcast_to fill reverse_v2 reduce_max reduce_min topk_v2
    """
)
# Each element of their results is an element of an operand of the same dtype.
_MERGING = frozenset({"concatenation", "pack", "select", "select_v2", "maximum", "minimum"})
_ARITHMETIC: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
}


class Bounds(NamedTuple):
    low: int
    high: int
    is_small: bool = False  # it is computed from shapes and small constants alone
    reads_shape: bool = False

    @property
    def is_size(self) -> bool:
        """A size is taken to fit in 32 bits whatever its bounds are, as it must in LiteRT."""
        return self.is_small and self.reads_shape

    def fits(self, dtype: DType) -> bool:
        """Leaves out a signed dtype's lowest value, whose negation overflows."""
        low, high = dtype.limits
        return self.is_size or (max(low, -high) <= self.low and self.high <= high)


_SIZE = Bounds(0, _LARGEST_SIZE, is_small=True, reads_shape=True)


def _hull(numbers: Iterable[int], sources: Sequence[Bounds]) -> Bounds:
    found = list(numbers)
    is_small = all(source.is_small for source in sources)
    return Bounds(min(found), max(found), is_small, any(source.reads_shape for source in sources))


class IntegerBounds:
    def __init__(self, graph: WorkingGraph) -> None:
        self._graph = graph
        self.of = functools.cache(self._of)

    def _of(self, value: Value, depth: int = 0) -> Bounds:
        if value.is_fixed:
            low, high = int(value.array.min(initial=0)), int(value.array.max(initial=0))
            return Bounds(low, high, is_small=max(-low, high) <= _LARGEST_STEP)
        whole = Bounds(0, 1) if value.dtype is DType.BOOL else Bounds(*value.dtype.limits)
        node = self._graph.producer(value)
        found = node and depth < _DEPTH and self._result(node, value, depth + 1)
        if not found:
            return whole
        may_wrap = found.low < whole.low or found.high > whole.high
        return found._replace(low=whole.low, high=whole.high) if may_wrap else found

    def _result(self, node: Node, value: Value, depth: int) -> Bounds | None:
        data = data_operand(node)
        is_second = value.id != node.output.id
        if node.op == "shape":
            return _SIZE
        if node.op in ("arg_max", "arg_min", "where") or (node.op == "topk_v2" and is_second):
            return self._positions(node.input(0))
        if data is None or data.dtype.kind not in "iub" or node.attrs.get("act", "none") != "none":
            return None
        if node.op in _SELECTING or node.op == "cast":
            return self.of(data, depth)
        operands = [self.of(x, depth) for x in node.operands if x.dtype is data.dtype]
        ends = [(bounds.low, bounds.high) for bounds in operands]
        if node.op in _MERGING or node.op == "range":
            return _hull(itertools.chain(*ends), operands)
        if node.op in _ARITHMETIC:
            return _hull(
                itertools.starmap(_ARITHMETIC[node.op], itertools.product(*ends)), operands
            )
        if node.op in ("div", "floor_div", "floor_mod", "abs"):
            largest = max(map(abs, ends[-1 if node.op == "floor_mod" else 0]))
            return _hull((-largest, largest), operands)
        if node.op == "reduce_prod" and operands[0].is_size:
            return _SIZE
        return None

    @staticmethod
    def _positions(searched: Value) -> Bounds:
        return Bounds(0, searched.type.size if searched.type.is_static else _LARGEST_SIZE)


def holds_float32(graph: WorkingGraph, value: Value) -> bool:
    """Whether every element of a tensor of f64 is a number that f32 holds exactly."""
    for _ in range(_DEPTH):
        if value.is_fixed:
            with np.errstate(over="ignore"):
                return np.array_equal(value.array.astype(np.float32), value.array, equal_nan=True)
        node = graph.producer(value)
        data = node and data_operand(node)
        if not (node and data) or node.op not in (*_SELECTING, "cast"):
            return False
        if data.dtype is not DType.F64:
            return data.dtype.bits <= (32 if data.dtype.kind == "f" else 16)
        value = data
    return False


def only_selects(node: Node) -> bool:
    return node.op in _SELECTING or node.op in _MERGING
