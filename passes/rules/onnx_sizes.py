"""The arithmetic on shapes that an ONNX model does at run time, shortened while it stays ONNX."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from onetui.ir import DType, Dynamic, InvalidNode, Node, Value
from onetui.ir.dims import Dim, same_size
from onetui.ir.size_values import holds_sizes
from onetui.passes import Match, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.engine.working import Key
from onetui.passes.rules.helpers.onnx_nodes import has_opset, int64, onnx_op
from onetui.passes.rules.helpers.shapes import Dims

_SIZE_OPS = """
    onnx.Shape onnx.Gather onnx.Slice onnx.Concat onnx.Reshape onnx.Squeeze onnx.Unsqueeze
    onnx.Where
"""


def _axis_with(value: Value, size: Dim) -> int | None:
    return next((a for a, own in enumerate(value.type.shape or ()) if same_size(own, size)), None)


def _origin(m: Match, size: Dim, tensors: Sequence[Value]) -> Value | None:
    """Returns the earliest tensor from which one of `tensors` has inherited a size."""
    found = None
    while holder := next((v for v in tensors if _axis_with(v, size) is not None), None):
        found = holder
        producer = m.graph.producer(holder)
        tensors = producer.operands if producer else ()
    return found


def _read_from(m: Match, x: Value, sizes: Dims) -> Value | None:
    """Reads all the sizes from one tensor, or returns None if it lacks any."""
    axes = [axis for size in sizes if (axis := _axis_with(x, size)) is not None]
    if len(axes) < len(sizes):
        return None
    if m.root.output.rank == 0:
        return onnx_op(m, "Gather", onnx_op(m, "Shape", x), int64(axes[0]), axis=0)
    if axes == list(range(x.rank)):
        return onnx_op(m, "Shape", x)
    start, end = axes[0], axes[0] + len(axes)
    if has_opset(m, 15) and axes == list(range(start, end)):
        return onnx_op(m, "Shape", x, start=start, end=end)
    return onnx_op(m, "Gather", onnx_op(m, "Shape", x), int64(axes), axis=0)


def _read_from_origins(m: Match, tensors: Sequence[Value], sizes: Dims) -> Value | None:
    """Reads each dynamic size where it first appears, or returns None if no tensor has it."""

    def origin(size: Dim) -> Value | None:
        return _origin(m, size, tensors) if isinstance(size, Dynamic) else None

    parts = []
    for source, group in itertools.groupby(sizes, origin):
        run = list(group)
        numbers = [size for size in run if isinstance(size, int)]
        if source is None and numbers != run:
            return None
        parts.append(_read_from(m, source, run) if source else int64(numbers))
    return parts[0] if len(parts) == 1 else onnx_op(m, "Concat", *parts, axis=0)


def _computation(value: Value, producer: Callable[[Value], Node | None]) -> list[Node]:
    """Returns the ops that compute some sizes from the shapes of tensors."""
    found: dict[Node, None] = {}
    pending = [value]
    while pending:
        node = producer(pending.pop())
        if node and node not in found:
            found[node] = None
            if node.op != "onnx.Shape":
                pending += filter(holds_sizes, node.operands)
    return list(found)


def _tensors_read(nodes: list[Node]) -> list[Value]:
    return [node.input(0) for node in nodes if node.op == "onnx.Shape"]


def _cost(m: Match, nodes: list[Node]) -> tuple[int, list[Key]]:
    """Fewer ops are better, and then earlier tensors, which more computations can share."""
    producers = map(m.graph.producer, _tensors_read(nodes))
    return len(nodes), sorted((m.graph.key_of[node] for node in producers if node), reverse=True)


@rule(Op(_SIZE_OPS))
def read_onnx_sizes_directly(m: Match) -> Value:
    """These sizes are dimensions of earlier tensors, and are simpler to read from there."""
    result = m.root.output
    is_sizes = holds_sizes(result) and result.rank <= 1 and result.dtype is DType.I64
    m.require(is_sizes, "it does not compute sizes")
    old = _computation(result, m.graph.producer)
    tensors = m.require(_tensors_read(old), "it reads no shape")
    try:
        sizes = m.inferred(m.root)[0].symbolic_ints
    except InvalidNode as error:
        m.decline(str(error))
    m.require(any(isinstance(size, Dynamic) for size in sizes), "its sizes are constants")
    choices = [_read_from(m, tensor, sizes) for tensor in tensors]
    choices.append(_read_from_origins(m, tensors, sizes))
    built = {node.output.id: node for node in m.build.nodes}
    costs = {v: _cost(m, _computation(v, lambda w: built.get(w.id))) for v in choices if v}
    m.require(costs, "no tensor has one of its sizes")
    best = min(costs, key=costs.__getitem__)
    m.require(costs[best] < _cost(m, old), "they are read as directly as they can be")
    return best


define_pass(
    "simplify_onnx_sizes",
    "Shortens the ONNX ops that compute a dynamic shape.",
    read_onnx_sizes_directly,
)
