"""ONNX ops: lowered to core ops, or simplified while they stay ONNX's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from onetui.ir import Graph, Node, Value
from onetui.ir.builder import expansion
from onetui.passes import Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.engine.pattern import Attempt
from onetui.passes.engine.rule import Phase
from onetui.passes.engine.working import WorkingGraph
from onetui.passes.rules.folding import evaluated
from onetui.passes.rules.helpers.idioms import expanded, with_own_tensors
from onetui.passes.rules.helpers.onnx_nodes import require_lowered_caller
from onetui.passes.rules.helpers.onnx_runtime import in_onnx_runtime
from onetui.passes.rules.helpers.sinking import TRANSPOSED
from onetui.passes.rules.loop_sequences import take_sequence_out_of_loop
from onetui.passes.rules.sequences import read_known_sequence, read_split_tensor
from onetui.passes.rules.sizes import compute_sizes_from_inputs

# Shapes, axes, pads and scales have no more elements than this.
_SETTING_SIZE = 64


class _OnnxOp(Op):
    def may_occur(self, graph: WorkingGraph) -> bool:
        return graph.has_onnx_op

    def match_node(self, node: Node, attempt: Attempt) -> Iterable[Attempt]:
        return super().match_node(node, attempt) if node.is_onnx else ()


def _lowering(m: Match) -> Graph:
    m.require(m.root.decl, f"onetui does not know {m.root.op}")
    return expansion(m.informed(m.root))


def _named_nodes(graph: Graph, root: Node) -> Sequence[Node]:
    """Names a channels-last result, which is all that is left once the transposes cancel."""
    if not (graph.nodes and root.outputs and root.output.name):
        return graph.nodes
    last = graph.nodes[-1]
    if last.op != "transpose" or last.output is not graph.outputs[0]:
        return graph.nodes
    if (inner := last.input(0)).id not in graph.producers or inner in graph.outputs:
        return graph.nodes
    named = replace(inner, name=root.output.name + TRANSPOSED)
    return [node.mapped(lambda v: named if v.id == inner.id else v) for node in graph.nodes]


def _is_setting(root: Node, results: Sequence[Value]) -> bool:
    """Whether the results are small constants, which the lowering of a later op may need."""
    if root.op.endswith("DequantizeLinear") and root.output.type.shape != ():
        return False  # small weights stay quantized too
    small = all(v.type.is_static and v.type.size <= _SETTING_SIZE for v in results)
    return small and all(value.constant for value in root.operands) and root.is_pure


@rule(_OnnxOp(), numerics=Numerics.ROUNDING, quantized=True, reference=in_onnx_runtime)
def lower_onnx_op(m: Match) -> Sequence[Value]:
    """This is what the ONNX op means, in the ops that a device runs."""
    require_lowered_caller(m)
    graph = _lowering(m)
    if graph.nodes and _is_setting(m.root, graph.outputs):
        return evaluated(m)
    m.build.nodes += _named_nodes(graph, m.root)
    return with_own_tensors(m, graph.outputs)


@rule(_OnnxOp(), reference=in_onnx_runtime)
def drop_idle_onnx_op(m: Match) -> Sequence[Value]:
    """This op only passes a tensor on, or gives what is known without running the model."""
    decl = m.require(m.root.decl, f"onetui does not know {m.root.op}")
    root = m.informed(m.root)
    m.require(not decl.certainly_computes(root), "it computes something")
    read = [index for index, value in enumerate(root.outputs) if m.graph.is_consumed(value)]
    count = max(read, default=0) + 1
    m.require(root.is_pure, "it does more than give a result")
    if known := decl.known_results(root):
        return known[:count]
    graph = expansion(root)
    results = graph.outputs[:count]
    m.require(not any(value.id in graph.producers for value in results), "it computes something")
    return results


@rule(Op("onnx.If"), reference=in_onnx_runtime)
def take_known_branch(m: Match) -> Sequence[Value]:
    """The condition is a constant, so only one branch ever runs."""
    m.require(m.root.input(0).constant, f"{m.root.input(0)} is not a constant")
    return expanded(m, m.informed(m.root))


# Optimizing may determine a shape or a constant that a lowering was waiting for.
define_pass(
    "lower_onnx",
    "Rewrites each ONNX op as core ops.",
    lower_onnx_op,
    read_known_sequence,
    read_split_tensor,
    take_sequence_out_of_loop,
    compute_sizes_from_inputs,
    phase=Phase.LOWER,
    also_in=(Phase.OPTIMIZE,),
)
define_pass(
    "remove_unnecessary_onnx",
    "Drops ONNX ops that do nothing, and branches that are never taken.",
    drop_idle_onnx_op,
    take_known_branch,
)
