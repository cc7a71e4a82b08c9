"""If, Loop and Scan. The graphs that they build keep their ONNX nodes, to be lowered in turn."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dynamic, expression_of
from onetui.ir.dtypes import DType
from onetui.ir.errors import NotKnown, require
from onetui.ir.geometry import common_shape
from onetui.ir.graph import Graph, Node, Value, constant
from onetui.ir.onnx.axes import cut
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.folding import FoldingBuilder
from onetui.ir.onnx.functions import inline
from onetui.ir.onnx.idioms import (
    filled,
    int32,
    moved,
    reshaped,
    shape_of,
    size_vector,
    sizes_along,
    trimmed,
    zero_scalar,
)
from onetui.ir.onnx.schemas import opset, own_inputs
from onetui.ir.types import TensorType

_Values: TypeAlias = Sequence[Value]
# One loop iteration: (its number, the state, the fixed values) -> (the new state, the output rows).
_Iteration: TypeAlias = Callable[[Builder, Value, _Values, _Values], tuple[_Values, _Values]]

_TRUE = constant(np.array(True))


def _captures(node: Node) -> list[Value]:
    return [node.input(index) for index in range(own_inputs(node), len(node.inputs))]


def _computed(values: _Values) -> list[Value]:
    return [value for value in values if not value.constant]


def _as_inputs(b: Builder, values: _Values) -> list[Value]:
    """Passes values to a new graph: constants as they are, and the others as inputs."""
    return [value if value.constant else b.input(value.type, value.name) for value in values]


@lowering("If")
def if_(b: Builder, node: Node) -> _Values:
    condition, captures = node.input(0), _captures(node)
    if condition.constant:
        return inline(b, node["then_branch" if condition.item else "else_branch"], captures)

    def branch(graph: Graph) -> Graph:
        inner = Builder()
        return inner.graph(inline(inner, graph, _as_inputs(inner, captures)), graph.name)

    then, otherwise = branch(node["then_branch"]), branch(node["else_branch"])
    return b.results("if", condition, *_computed(captures), then=then, otherwise=otherwise)


def _stable_types(
    iteration: _Iteration, state: _Values, fixed: _Values
) -> tuple[list[TensorType], _Values]:
    """Returns state types that hold in every iteration, and the rows that one then outputs."""
    types = [value.type for value in state]
    while True:
        b = FoldingBuilder()
        number = b.input(TensorType(DType.I64, ()))
        after, rows = iteration(b, number, [b.input(type) for type in types], _as_inputs(b, fixed))
        wider = [
            type.with_shape(common_shape(type.shape, value.type.shape))
            for type, value in zip(types, after, strict=True)
        ]
        if wider == types:
            return types, rows
        types = wider


class _Carried:
    """A loop's state. LiteRT's loops fail on an empty tensor, or lose what is added to it.

    So an axis that changes, and that may start empty, is carried with a spare first element.
    """

    def __init__(self, start: Value, type: TensorType) -> None:
        shape = type.shape if type.dtype.kind in "fiu" else None
        sizes = zip(start.type.shape or (), shape or (), strict=False)
        self._spares = [
            int(first != later and (first == 0 or isinstance(first, Dynamic)))
            for first, later in sizes
        ]

    def packed(self, b: Builder, x: Value) -> Value:
        return b.pad(x, [[spare, 0] for spare in self._spares]) if any(self._spares) else x

    def unpacked(self, b: Builder, x: Value) -> Value:
        if not any(self._spares):
            return x
        return trimmed(b, x, {axis: (spare, 0) for axis, spare in enumerate(self._spares)})


class _FixedStack:
    """Stacks one row from each iteration, when the count and the rows' shape are known."""

    def __init__(self, b: Builder, row: Value, iterations: int) -> None:
        self.start = [filled(b, (iterations, *row.dims), zero_scalar(row))]
        self.types = [self.start[0].type]

    def add(self, b: Builder, held: _Values, number: Value, row: Value) -> _Values:
        at = b.mul(b.cast(number, dtype=DType.I32), int32([1, *[0] * row.rank]))
        return [b.dynamic_update_slice(held[0], b.expand_dims(row, 0), at)]

    def result(self, b: Builder, held: _Values, iterations: Value) -> Value:
        return held[0]


class _GrowingStack:
    """Stacks rows of unknown count or shape. It keeps the flat elements.

    It also keeps the last row's shape, unless that follows from the shapes of `sources`.
    """

    def __init__(self, b: Builder, row: Value, sources: _Values) -> None:
        # LiteRT cannot pass an empty tensor to a loop, so the elements follow a spare one.
        self.start = [reshaped(b, zero_scalar(row), (1,))]
        self.types = [self.start[0].type.with_shape([Dynamic()])]
        self._sizes = _known_sizes(b, row, sources)
        if self._sizes is None:
            shape = row.type.shape
            self.start.append(int32([0 if isinstance(n, Dynamic) else n for n in shape or ()]))
            self.types.append(TensorType(DType.I32, (Dynamic() if shape is None else len(shape),)))

    def add(self, b: Builder, held: _Values, number: Value, row: Value) -> _Values:
        elements = b.concatenation(held[0], reshaped(b, row, (-1,)))
        return [elements] if self._sizes else [elements, b.shape(row)]

    def result(self, b: Builder, held: _Values, iterations: Value) -> Value:
        count = reshaped(b, b.cast(iterations, dtype=DType.I32), (1,))
        sizes = self._sizes or held[1]
        shape = count if sizes.type.shape == (0,) else b.concatenation(count, sizes)
        return b.reshape(b.slice(held[0], int32([1]), int32([-1])), shape)


def _known_sizes(b: Builder, row: Value, sources: _Values) -> Value | None:
    shape = row.type.shape
    if shape is not None and None not in map(expression_of, shape):
        with contextlib.suppress(NotKnown):
            return size_vector(b, shape, *(value for value in sources if value.type.shape))
    return None


def repeated(
    b: Builder,
    iteration: _Iteration,
    state: _Values,
    fixed: _Values,
    limit: Value | None,
    stops: bool,
) -> tuple[_Values, _Values]:
    """Builds a `while` loop, and returns its last state and its stacked rows.

    With `stops`, the first element of the state is the condition to continue.
    """
    types, rows = _stable_types(iteration, state, fixed)
    iterations = max(limit.item, 0) if limit and limit.constant and not stops else 0
    stacks = [
        _FixedStack(b, row, iterations)
        if iterations and row.type.is_static and row.dtype.kind != "O"
        else _GrowingStack(b, row, [*state, *fixed])
        for row in rows
    ]
    carried = [_Carried(start, type) for start, type in zip(state, types, strict=True)]
    unchanged = [*fixed, *([limit] if limit else [])]

    def new_subgraph() -> tuple[FoldingBuilder, Value, _Values, list[_Values], _Values]:
        g = FoldingBuilder()
        number, now = g.input(TensorType(DType.I64, ())), [g.input(type) for type in types]
        held: list[_Values] = [[g.input(type) for type in stack.types] for stack in stacks]
        return g, number, now, held, _as_inputs(g, unchanged)

    g, number, now, _, same = new_subgraph()
    going = g.less(number, same[-1]) if limit else now[0] if stops else _TRUE
    cond = g.graph(g.logical_and(going, now[0]) if limit and stops else going, "condition")

    g, number, now, held, same = new_subgraph()
    now = [each.unpacked(g, x) for each, x in zip(carried, now, strict=True)]
    after, rows = iteration(g, number, now, same[: len(fixed)])
    after = [each.packed(g, x) for each, x in zip(carried, after, strict=True)]
    added = [
        v for s, h, row in zip(stacks, held, rows, strict=True) for v in s.add(g, h, number, row)
    ]
    body = g.graph([g.add(number, 1), *after, *added, *_computed(same)], "body")

    state = [each.packed(b, x) for each, x in zip(carried, state, strict=True)]
    starts = [constant(np.int64(0)), *state, *(value for s in stacks for value in s.start)]
    results = iter(b.results("while", *starts, *_computed(unchanged), cond=cond, body=body))
    counted = next(results)
    # A loop that nothing stops early runs `limit` times, and that number may have a name.
    done = b.maximum(limit, 0) if limit and not stops else counted
    last = [each.unpacked(b, next(results)) for each in carried]
    return last, [stack.result(b, [next(results) for _ in stack.start], done) for stack in stacks]


@lowering("Loop")
def loop(b: Builder, node: Node) -> _Values:
    body, limit, going = node["body"], node.optional(0), node.optional(1)
    carried = [node.input(i) for i in range(2, own_inputs(node))]
    captures = _captures(node)
    require(limit or going, "it has neither a trip count nor a condition, so it never ends")

    def run(g: Builder, number: Value, state: _Values, fixed: _Values) -> tuple[_Values, _Values]:
        # A body may take its first two inputs as vectors of one element.
        heads = [
            reshaped(g, value, (1,)) if formal.type.shape == (1,) else value
            for value, formal in zip((number, state[0]), body.inputs, strict=False)
        ]
        again, *results = inline(g, body, [*heads, *state[1:], *fixed])
        return [reshaped(g, again, ()), *results[: len(carried)]], results[len(carried) :]

    def counted(
        g: Builder, number: Value, state: _Values, fixed: _Values
    ) -> tuple[_Values, _Values]:
        after, rows = run(g, number, [_TRUE, *state], fixed)
        return after[1:], rows

    def stays_true() -> bool:
        g = FoldingBuilder()
        state = [_TRUE, *(g.input(value.type.with_shape(None)) for value in carried)]
        again = run(g, g.input(TensorType(DType.I64, ())), state, captures)[0][0]
        return bool(again.constant and again.item)

    limit = limit and reshaped(b, limit, ())
    if going is None or (limit and going.constant and going.item and stays_true()):
        last, stacked = repeated(b, counted, carried, captures, limit, stops=False)
        return [*last, *stacked]
    state = [reshaped(b, going, ()), *carried]
    last, stacked = repeated(b, run, state, captures, limit, stops=True)
    return [*last[1:], *stacked]


@lowering("Scan")
def scan(b: Builder, node: Node) -> _Values:
    batched = opset(node) < 9
    count = node["num_scan_inputs"]
    first = 1 if batched else 0  # opset 8 starts with the sequence lengths
    own = [node.input(index) for index in range(first, own_inputs(node))]
    require(0 < count <= len(own), f"num_scan_inputs cannot be {count}")
    return (_batch_scanned if batched else _scanned)(b, node, own[:-count], own[-count:])


def _scanned(b: Builder, node: Node, state: _Values, scanned: _Values) -> _Values:
    def setting(name: str, index: int) -> int:
        return int(node.attrs[name][index]) if node.attrs.get(name) else 0

    def directed(x: Value, name: str, index: int) -> Value:
        return b.reverse_v2(x, int32([0])) if setting(name, index) else x

    count = len(scanned)
    directions = "directions" if opset(node) < 9 else "scan_input_directions"
    sequences = [
        directed(moved(b, x, setting("scan_input_axes", i), 0), directions, i)
        for i, x in enumerate(scanned)
    ]
    lengths = {length for x in sequences if isinstance(length := shape_of(x)[0], int)}
    require(len(lengths) <= 1, f"the scanned inputs differ in length: {sorted(lengths)}")

    def run(g: Builder, number: Value, now: _Values, fixed: _Values) -> tuple[_Values, _Values]:
        rows = [g.gather(x, number) for x in fixed[:count]]
        results = inline(g, node["body"], [*now, *rows, *fixed[count:]])
        return results[: len(state)], results[len(state) :]

    limit = b.cast(sizes_along(b, sequences[0], 0), dtype=DType.I64)
    last, stacked = repeated(b, run, state, [*sequences, *_captures(node)], limit, stops=False)
    for index, x in enumerate(stacked):
        x, axis = directed(x, "scan_output_directions", index), setting("scan_output_axes", index)
        last = [*last, moved(b, x, 0, axis) if axis else x]
    return last


def _batch_scanned(b: Builder, node: Node, state: _Values, scanned: _Values) -> _Values:
    """In opset 8 the first axis is a batch, whose members may each have their own length."""
    (batch, longest), lengths = scanned[0].dims[:2], node.optional(0)
    members = []
    for index, length in enumerate(lengths.ints if lengths else [longest] * batch):
        rows = [cut(b, b.gather(x, index), 0, 0, length) for x in scanned]
        results = _scanned(b, node, [b.gather(x, index) for x in state], rows)
        padded = (
            b.pad(y, [[0, longest - length], *[[0, 0]] * (y.rank - 1)])
            for y in results[len(state) :]
        )
        members.append([*results[: len(state)], *padded])
    return [b.pack(*parts, values_count=batch) for parts in zip(*members, strict=True)]
