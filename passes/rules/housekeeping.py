"""What every pipeline does, even an empty one."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Dynamic, InvalidNode, Node, TensorType, Value
from onetui.ir.graph import provisional_id
from onetui.ir.inference import is_stale, refined, remembered_types
from onetui.passes import Match, rule
from onetui.passes.engine.pattern import Where
from onetui.passes.engine.rule import Pass
from onetui.passes.engine.working import WorkingGraph


def _corrected(node: Node, declared: TensorType, inferred: TensorType) -> TensorType:
    """A file may declare the size that a dynamic dimension had when the model was exported."""
    is_from_flatbuffer = node.version is not None and not node.is_onnx
    pairs = zip(declared.shape or (), inferred.shape or (), strict=False)
    varies = any(isinstance(old, int) and isinstance(new, Dynamic) for old, new in pairs)
    if is_stale(declared, inferred) or (varies and is_from_flatbuffer):
        return declared.with_shape(inferred.shape)
    return refined(declared, inferred)


def _may_have_other_shape(node: Node, graph: WorkingGraph) -> bool:
    known = remembered_types(node)
    return known is None or known != tuple([value.type for value in node.outputs])


@rule(Where(_may_have_other_shape), quantized=True, reshapes=True)
def infer_shape(m: Match) -> Sequence[Value]:
    """The operands now give this result a more exact shape than was declared."""
    root = m.root
    try:
        types = [
            _corrected(root, declared.type, found.type)
            for declared, found in zip(root.outputs, m.inferred(root), strict=False)
        ]
    except InvalidNode as error:
        m.decline(str(error))
    m.require(len(types) == len(root.outputs), "it declares too many results")
    shapes = [value.type.shape for value in root.outputs]
    m.require([type.shape for type in types] != shapes, "its shape is as exact as it can be")
    outputs = tuple(Value(provisional_id(), type) for type in types)
    m.build.nodes.append(root.with_values(root.inputs, outputs))
    return outputs


def _is_unread(node: Node, graph: WorkingGraph) -> bool:
    return not any(map(graph.is_consumed, node.outputs))


@rule(Where(_is_unread), quantized=True)
def drop_dead_node(m: Match) -> Sequence[Value]:
    """Nothing reads this result, so it need not be computed."""
    m.require(_is_unread(m.root, m.graph), "its result is read")
    m.require(m.root.is_pure, "it does more than give a result")
    return ()


HOUSEKEEPING = (
    Pass("infer_shapes", "Infers each shape again from the operands.", (infer_shape,)),
    Pass("remove_dead_nodes", "Drops ops whose results nothing reads.", (drop_dead_node,)),
)
