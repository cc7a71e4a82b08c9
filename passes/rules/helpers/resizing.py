"""Carries new input shapes through a graph whose constants hold the old sizes."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from onetui.ir import Dynamic, Error, Graph, InvalidNode, Node, Value, constant
from onetui.ir.inference import infer
from onetui.ir.retyping import Retyping
from onetui.ir.working_sizes import stored_sizes


class Resizing:
    """One walk through a graph. Raises Error at the first op that cannot follow."""

    def __init__(self, graph: Graph, inputs: Sequence[Value]) -> None:
        self._walk = Retyping()
        self._maps: dict[tuple[int, ...], tuple[int, ...]] = {}  # old rows and columns to new ones
        for old, new in zip(graph.inputs, inputs, strict=True):
            self._walk.replace(old, new)
            self._note(old)
        self.nodes = {node: self._resized(node) for node in graph.nodes}
        self.outputs = tuple(map(self._walk.current, graph.outputs))

    def _new_sizes(self, value: Value) -> tuple[int, ...]:
        return stored_sizes(self._walk.current(value))

    def _note(self, value: Value) -> None:
        if len(old := stored_sizes(value)) == 4:
            self._maps[old[1:3]] = self._new_sizes(value)[1:3]

    def _resized(self, old: Node) -> Node:
        is_affected = any(self._new_sizes(v) != stored_sizes(v) for v in old.operands)
        if is_affected and (old.graphs or not old.decl or old.op == "assign_variable"):
            raise Error(f"{old.title} cannot follow a change of size")
        new = self._walk.node(self._adapted(old))
        if is_affected:
            try:
                infer(new)
            except InvalidNode as error:
                raise Error(f"{old.title} needs the old size: {error}") from None
        for value in old.outputs:
            self._note(value)
        return new

    def _adapted(self, node: Node) -> Node:
        """Returns a node whose constants and attributes suit its operands' new sizes."""
        if not node.operands or not node.outputs or node.output.type.shape is None:
            return node
        x = node.input(2 if node.op == "transpose_conv" else 0)
        old, new, result = stored_sizes(x), self._new_sizes(x), stored_sizes(node.output)
        if len(old) != len(new):
            return node
        match node.op:
            case "resize_bilinear" | "resize_nearest_neighbor":
                return _with_sizes(node, 1, self._map(result[1:3], old[1:3], new[1:3]))
            case _ if old == new:
                return node
            case "transpose_conv":
                sizes = self._map(result[1:3], old[1:3], new[1:3])
                return _with_sizes(node, 0, (new[0], *sizes, result[3]))
            case "fully_connected":
                _require_same_features(node, old, new)
            case "reshape" | "onnx.Reshape":
                return _reshape(node, old, new)
            case "average_pool_2d" | "max_pool_2d" if _is_global(node["filter"], old, result):
                return replace(node, attrs={**node.attrs, "filter": new[1:3], "padding": "valid"})
            case "slice" if node.input(1).constant and node.input(2).constant:
                ends = zip(node.input(1).ints, node.input(2).ints, old, new, strict=True)
                sizes = tuple(n + b - a if at + n == a else n for at, n, a, b in ends)
                return _with_sizes(node, 2, sizes)
            case "strided_slice" if _has_plain_ends(node):
                bounds = zip(node.input(2).ints, old, new, strict=False)
                return _with_sizes(node, 2, [b if end == a else end for end, a, b in bounds])
        return node

    def _map(self, size: tuple[int, ...], old: Sequence[int], new: Sequence[int]) -> Sequence[int]:
        """An upsampled map that matched an earlier one still does. Others keep their factor."""
        scaled = [max(round(n * b / a), 1) for n, a, b in zip(size, old, new, strict=True)]
        return self._maps.get(size, scaled)


def _with_sizes(node: Node, index: int, sizes: Sequence[int]) -> Node:
    """Replaces a constant operand. One that is computed follows by itself."""
    old = node.input(index)
    if not old.constant or old.ints == list(sizes):
        return node
    inputs = list(node.inputs)
    inputs[index] = constant(np.array(sizes, old.dtype.numpy), name=old.name)
    return node.with_values(tuple(inputs))


def _require_same_features(node: Node, old: Sequence[int], new: Sequence[int]) -> None:
    """A dense layer would read a multiple of its features as further samples."""
    features = stored_sizes(node.input(1))[-1]
    axes = next((n for n, size in enumerate(_products(old[::-1])) if size >= features), len(old))
    if axes and old[-axes:] != new[-axes:]:
        raise Error(f"{node.title} needs the old size: its weights are for {features} features")


def _is_global(window: Sequence[int], sizes: Sequence[int], result: Sequence[int]) -> bool:
    return tuple(window) == tuple(sizes[1:3]) and tuple(result[1:3]) == (1, 1)


def _has_plain_ends(node: Node) -> bool:
    masks = ("ellipsis_mask", "new_axis_mask", "offset")
    return node.input(2).constant is not None and not any(node[mask] for mask in masks)


def _reshape(node: Node, old: Sequence[int], new: Sequence[int]) -> Node:
    """Each axis that grows makes the axis of the result grow that holds its elements."""
    target, result = node.optional(1), stored_sizes(node.output)
    if (target and not target.constant) or not result or 0 in old:
        return node
    sizes = list(map(Fraction, result))
    for axis, before in enumerate(_products(old)[:-1]):
        sizes[_holding_axis(result, before, old[axis])] *= Fraction(new[axis], old[axis])
    pairs = zip(sizes, node.output.type.shape or (), strict=True)
    wanted = [-1 if isinstance(dim, Dynamic) else int(size) for size, dim in pairs]
    if wanted.count(-1) > 1:
        return node
    if "new_shape" in node.attrs:
        node = replace(node, attrs={**node.attrs, "new_shape": tuple(wanted)})
    return _with_sizes(node, 1, wanted) if target and target.rank == 1 else node


def _products(sizes: Sequence[int]) -> list[int]:
    return list(itertools.accumulate(sizes, operator.mul, initial=1))


def _holding_axis(result: Sequence[int], before: int, size: int) -> int:
    """`before` is the product of the sizes in front of the input's axis."""
    starts, axes = _products(result), range(len(result))
    same = (axis for axis in axes if starts[axis] == before and result[axis] == size)
    around = (axis for axis in axes if starts[axis] <= before < starts[axis + 1])
    return next(itertools.chain(same, around), len(result) - 1)
