"""Cross-layer equalization: small channels are scaled up to use more of the range.

A layer multiplies a channel by a factor, and the layers that read it divide by that factor. Ops in
between must commute with the scaling. Channels that such ops tie together get one factor, and one
that any other op touches gets none.
"""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from onetui.ir import Array, DType, Graph, Node, Value, constant
from onetui.ir.errors import NotKnown
from onetui.ir.geometry import normal_axis
from onetui.ir.ops.padding import paddings
from onetui.ir.ops.reductions import reduced_axes
from onetui.passes.quantize.observing import Extremes, activations, channel_count

_LARGEST_RATIO = 1000  # between a tensor's range and a channel's; a dead channel has no range
_RELU6_MARGIN = 0.9  # a channel that gets this near to the cap may reach it on other samples
# Ops for which f(s·x) = s·f(x), channel by channel, for any positive s.
_HOMOGENEOUS = {
    "relu", "relu6", "leaky_relu", "prelu", "max_pool_2d", "average_pool_2d", "resize_bilinear",
    "resize_nearest_neighbor",
}  # fmt: skip
_Tie = tuple[Value, Value, int]  # an operand, the result, and where the operand's channels start


def _is_layer(node: Node) -> bool:
    slots = node.traits.weights
    if not slots or slots.channel_axis is None or node.op.startswith("conv_3d"):
        return False
    constants = (
        v for v in node.operands if v is not node.input(slots.input) and v.dtype.kind == "f"
    )
    weights = node.input(slots.weights)
    return weights.dtype is DType.F32 and weights.is_fixed and all(v.is_fixed for v in constants)


def _affine_operand(node: Node) -> int | None:
    """Returns which operand of a mul or an add is a constant with one number for each channel."""
    if node.op in ("mul", "add"):
        for index, value in enumerate(node.operands):
            fits = value.is_fixed and value.type.size in (1, channel_count(node.output))
            if (
                fits
                and value.dims[-1:] in ((), (value.type.size,))
                and not node.operands[1 - index].constant
            ):
                return index
    return None


def _absorbs_input(node: Node, value: Value) -> bool:
    """Whether an op can divide the channels of this operand by factors."""
    if _is_layer(node):
        weights = node.input(1)
        return node.op == "depthwise_conv_2d" or weights.dims[-1] == channel_count(value)
    return (
        node.op == "mul"
        and _affine_operand(node) is not None
        and channel_count(value) == channel_count(node.output)
    )


def _scales_result(node: Node) -> bool:
    return _is_layer(node) or (node.op == "mul" and _affine_operand(node) is not None)


def _ties(node: Node) -> list[_Tie]:
    """Returns the operands whose factors an op passes on to its result."""
    result = node.output
    computed = [value for value in node.operands if value.dtype is DType.F32 and not value.constant]
    if not computed or len(node.outputs) > 1:
        return []
    x, same = computed[0], [channel_count(v) == channel_count(result) for v in computed]
    if node.op == "concatenation" and len(computed) == len(node.operands):
        if normal_axis(node["axis"], result.rank) < result.rank - 1:
            return [(value, result, 0) for value in computed]
        starts = np.cumsum([0, *map(channel_count, computed)]).tolist()
        return (
            [(v, result, start) for v, start in zip(computed, starts, strict=False)]
            if starts[-1] == channel_count(result)
            else []
        )
    if node.op == "pad" and isinstance((result.type.shape or (None,))[-1], int):
        return [(x, result, paddings(node)[-1][0])]
    if not all(same):
        return []
    if node.op in ("add", "sub") and (len(computed) == 2 or _affine_operand(node) is not None):
        return [(value, result, 0) for value in computed]
    if node.op == "mul" and len(computed) == 2 and computed[0].id != computed[1].id:
        sizes = [np.prod(value.type.default_dims) for value in computed]
        return [(computed[int(np.argmax(sizes))], result, 0)]  # the other one is a gate
    keeps_channels = (
        (node.op in _HOMOGENEOUS and len(computed) == 1)
        or node.op in ("reshape", "squeeze", "expand_dims")
        or (node.op == "mean" and x.rank - 1 not in reduced_axes(node))
    )
    return [(x, result, 0)] if keeps_channels else []


class Channels:
    """Gives every channel of every tensor a variable. Tied channels share one; 0 is not scaled."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._variables: dict[int, Array] = {}
        count = 1
        for value in activations(graph):
            self._variables[value.id] = np.arange(count, count := count + channel_count(value))
        self._parents = np.arange(count)
        for value in (*graph.inputs, *graph.outputs):
            self._fix(value)
        for node in graph.nodes:
            self._constrain(node)
        while (self._parents != (roots := self._parents[self._parents])).any():
            self._parents = roots

    def _constrain(self, node: Node) -> None:
        ties: list[_Tie] = []
        if node.outputs and node.output.id in self._variables and not _scales_result(node):
            with contextlib.suppress(NotKnown):
                ties = _ties(node)
        for operand, result, start in ties:
            own = self._variables[operand.id]
            self._join(own, self._variables[result.id][start : start + len(own)])
        tied = {operand.id for operand, _, _ in ties}
        for value in node.operands:
            if value.id not in tied and not _absorbs_input(node, value):
                self._fix(value)
        if not (ties or _scales_result(node)) or _activation(node) not in ("none", "relu", "relu6"):
            for value in node.outputs:
                self._fix(value)

    def _fix(self, value: Value) -> None:
        if value.id in self._variables:
            own = self._variables[value.id]
            self._join(own, np.zeros_like(own))

    def _root(self, variables: Array) -> Array:
        while (variables != (parents := self._parents[variables])).any():
            variables = parents
        return variables

    def _join(self, a: Array, b: Array) -> None:
        while (differing := (a := self._root(a)) != (b := self._root(b))).any():
            self._parents[np.maximum(a, b)[differing]] = np.minimum(a, b)[differing]

    def factors(self, extremes: Mapping[int, Extremes], power: float) -> dict[int, Array]:
        """Returns factors by tensor id. With a power of 1, every channel fills its tensor's range.

        A few samples underestimate a channel's peak, so a smaller power is usually better.
        """
        room = np.full(len(self._parents), float(_LARGEST_RATIO))
        for id, variables in self._variables.items():
            node = self._graph.producers.get(id)
            is_capped = node is not None and _activation(node) == "relu6"
            np.minimum.at(room, self._parents[variables], _room(extremes[id], is_capped))
        room[0] = 1
        factors = np.maximum(np.nan_to_num(room, nan=1), 1) ** power
        found = {
            id: factors[self._parents[v]].astype(np.float32) for id, v in self._variables.items()
        }
        return {id: each for id, each in found.items() if each.max() > 1}

    def groups(self, ids: Sequence[int]) -> Iterator[list[int]]:
        """Yields those of the tensors that must be scaled in one step."""
        owners: dict[int, int] = {}  # by variable, an index into `found`
        found: dict[int, list[int]] = defaultdict(list)
        for id in ids:
            variables = set(self._parents[self._variables[id]].tolist()) - {0}
            earlier = sorted({owners[v] for v in variables if v in owners})
            for other in earlier:
                found[id] += found.pop(other)
            found[id].append(id)
            for member in found[id]:
                owners.update(dict.fromkeys(self._parents[self._variables[member]].tolist(), id))
        yield from found.values()


def _activation(node: Node) -> str:
    return "relu6" if node.op == "relu6" else str(node.attrs.get("act", "none"))


@np.errstate(all="ignore")
def _room(seen: Extremes, is_capped: bool) -> Array:
    """Returns by how much each channel can grow before it widens its tensor's range."""
    low, high = seen.low.min(), seen.high.max()
    # Each end may take a small share of the other, or one tiny negative value would fix a channel.
    low, high = min(low, -high / 16), max(high, -low / 16)
    if is_capped:
        high = min(high, 6 * _RELU6_MARGIN)
    return np.asarray(
        np.fmin(np.fmin(high / np.abs(seen.high), -low / np.abs(seen.low)), _LARGEST_RATIO)
    )


def scaled_node(node: Node, factors: Mapping[int, Array]) -> Node:
    """Returns the op for tensors that are scaled by these factors; itself if it need not change."""
    after = factors.get(node.output.id) if node.outputs else None
    inputs = list(node.inputs)

    def scale(position: int, by: Array, axis: int = -1) -> None:
        if old := inputs[position] if position < len(inputs) else None:
            shape = [-1 if a == axis % max(old.rank, 1) else 1 for a in range(max(old.rank, 1))]
            inputs[position] = constant(old.array * by.reshape(shape), name=old.name)

    if _is_layer(node) and (slots := node.traits.weights) and slots.channel_axis is not None:
        if (before := factors.get(node.input(slots.input).id)) is not None:
            scale(
                slots.weights,
                np.repeat(1 / before, node.input(slots.weights).dims[-1] // len(before)),
            )
        if after is not None:
            scale(slots.weights, after, slots.channel_axis)
            scale(slots.bias or len(inputs), after)
    elif (position := _affine_operand(node)) is not None:
        if after is not None:
            scale(position, after)
        if node.op == "mul" and (before := factors.get(node.operands[1 - position].id)) is not None:
            scale(position, 1 / before)
    return node if tuple(inputs) == node.inputs else node.with_values(tuple(inputs))
