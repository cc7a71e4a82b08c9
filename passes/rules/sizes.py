"""The arithmetic that a model with dynamic shapes does on sizes."""

from __future__ import annotations

from onetui.ir import DType, Node, Value
from onetui.ir.dims import expression_of
from onetui.ir.onnx.folding import FoldingBuilder
from onetui.ir.onnx.idioms import reshaped, size_vector
from onetui.ir.size_values import holds_sizes
from onetui.ir.traversal import needed_nodes
from onetui.passes import Match, Op, rule


def _gives_sizes(node: Node) -> bool:
    return len(node.outputs) == 1 and holds_sizes(node.output)


def _is_direct(m: Match) -> bool:
    """Whether the root computes its result in int32, from the shapes of the graph's inputs."""
    pending = [m.root]
    seen: set[Node | None] = set()
    for node in pending:
        if node.output.dtype is not DType.I32:
            return False
        sources = {m.graph.producer(value) for value in node.operands} - {None} - seen
        if sources and node.op == "shape":
            return False
        seen |= sources
        pending += (source for source in sources if source and _gives_sizes(source))
    return True


@rule(Op())
def compute_sizes_from_inputs(m: Match) -> Value:
    """These sizes follow from the inputs' shapes, so they need no int64 and no other tensor."""
    root = m.root
    is_sizes = not root.is_onnx and _gives_sizes(root) and root.output.dtype is DType.I32
    m.require(is_sizes, "it does not give int32 sizes")
    consumers = m.graph.consumers(root.output)
    m.require(not all(map(_gives_sizes, consumers)), "only more arithmetic on sizes reads it")
    m.require(not _is_direct(m), "they come from the inputs' shapes already")
    sizes = m.inferred(root)[0].symbolic_ints
    m.require(None not in map(expression_of, sizes), "a size has no name")
    inputs = [value for value in m.graph.inputs if value.type.shape]
    b = FoldingBuilder()
    result = reshaped(b, size_vector(b, sizes, *inputs), root.output.dims)
    m.build.nodes += needed_nodes(b.nodes, [result])
    return result
