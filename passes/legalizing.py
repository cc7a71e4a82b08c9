"""Rewrites what a target refuses, in visible steps, and names what is left."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import TypeAlias

from onetui.ir import DType, Error, Graph, Module, Node, Value
from onetui.ir.builder import expansion
from onetui.ir.errors import BAD_DATA, InvalidNode, NotKnown
from onetui.ir.verifier import node_problem
from onetui.ir.working_sizes import with_working_sizes
from onetui.passes import catalogue
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.profile_data import PROFILE_PASS
from onetui.passes.engine.provenance import origin
from onetui.passes.engine.remarks import RuleTester
from onetui.passes.presets import PLAN_PASS
from onetui.passes.targets.target import Target

Refusal: TypeAlias = Callable[[Node], str | None]


def legalizing_passes(module: Module, target: Target) -> list[str]:
    """Returns the passes that a module needs; none if the target takes it as it is."""
    refused = [node for node in module.nodes() if target.refusal(node)]
    return target.legalizing_passes(refused) if refused else []


def legalized(
    history: RewriteHistory,
    target: Target,
    stop: threading.Event | None = None,
    *,
    lossy: bool = True,
) -> RewriteHistory:
    """Returns the history with further steps for the ops that the target refuses."""
    if not (names := legalizing_passes(history.module, target)):
        return history
    passes = [pass_ for pass_ in catalogue.resolve(names) if lossy or not pass_.is_lossy]
    describing = [pass_ for pass_ in history.passes if pass_.name in (PROFILE_PASS, PLAN_PASS)]
    longer = history.branched(len(history.steps), [*passes, *describing], stop)
    longer.passes = history.passes
    longer.failures = history.failures + longer.failures
    return longer


def require_accepted(history: RewriteHistory, target: Target, refusal: Refusal) -> None:
    """Raises an Error for a node that is still refused.

    Whether fixed input shapes would help is found by converting the model with some. If they would
    not, the error is about a node that is refused even then.
    """
    if not (found := _first_refused(history.module, refusal)):
        return
    advice = ""
    lacks_knowledge = isinstance(_decomposition_error(target, found[1]), NotKnown)
    if lacks_knowledge and (fixed := _with_fixed_inputs(history, target)):
        if not (still_refused := _first_refused(fixed.module, refusal)):
            advice = "; fix the inputs' shapes with --shape"
        elif not (_has_container(found[1]) and _has_container(still_refused[1])):
            history, found = fixed, still_refused  # the sizes tried may not suit a sequence
    graph, node = found
    if node.is_onnx and _has_container(node) and node.decl:
        node, reason = _why_container_stays(history, target, graph, node)
    else:
        reason = _why_it_stays(history, target, graph, node, refusal(node) or "")
    raise refusal_error(history, node, reason + advice)


def _first_refused(module: Module, refusal: Refusal) -> tuple[Graph, Node] | None:
    graphs = module.graphs.values()
    return next(((graph, node) for graph in graphs for node in graph.nodes if refusal(node)), None)


def _decomposition_error(target: Target, node: Node) -> Error | None:
    """Returns what stops a node's decomposition. NotKnown means a shape or a constant."""
    if expand := target.decomposition(node):
        try:
            expansion(node, expand)
        except Error as error:
            return error
        except BAD_DATA as error:
            return InvalidNode(node_problem(node) or f"its operands do not fit it ({error})")
    return None


def _with_fixed_inputs(history: RewriteHistory, target: Target) -> RewriteHistory | None:
    with contextlib.suppress(Error):  # a pass may not accept the fixed model
        if module := with_working_sizes(history.loaded):
            again = RewriteHistory(module, history.passes, context=history.context)
            return legalized(again, target)
    return None


def _dynamic_operand(node: Node) -> Value | None:
    return next((value for value in node.operands if not value.type.is_static), None)


def _unknown_shape(graph: Graph, operand: Value) -> str:
    """Describes a dynamic operand, and names the op that makes it so from static operands."""
    need = f"it needs a fixed shape for {operand}, which is {operand.type}"
    source = graph.producers.get(operand.id)
    while source and (earlier := _dynamic_operand(source)):
        source = graph.producers.get(earlier.id)
    return f"{need}, because the shape of {source.title} depends on the data" if source else need


def _has_container(node: Node) -> bool:
    return any(value.dtype is DType.VARIANT for value in (*node.operands, *node.outputs))


def _why_container_stays(
    history: RewriteHistory, target: Target, graph: Graph, node: Node
) -> tuple[Node, str]:
    """Follows a sequence or an optional to the op that keeps it from being replaced by tensors."""
    refusal = "the format has no sequences or optionals"
    tester = RuleTester(history.module, context=history.context)
    passes = catalogue.resolve(target.legalizing_passes([node]))
    while True:
        for remark in tester.about(graph.id, node, passes):
            if remark.root is node and remark.rule.root_ops and remark.reasons:
                return node, f"{refusal}, and {remark.reasons[0]}"
        containers = (value for value in node.outputs if value.dtype is DType.VARIANT)
        later = (each for value in containers for each in graph.consumers[value.id])
        consumer = next((n for n in later if graph.positions[n] > graph.positions[node]), None)
        if consumer is None:
            return node, refusal
        node = consumer


def _why_it_stays(
    history: RewriteHistory, target: Target, graph: Graph, node: Node, refusal: str
) -> str:
    """Adds to the target's refusal what kept the rules from rewriting the node."""
    passes = catalogue.resolve(target.legalizing_passes([node]))
    if target.decomposition(node) and (problem := node_problem(node)):
        return problem
    if failures := [failure.reason for failure in history.failures if failure.node is node]:
        return failures[0]
    tester = RuleTester(history.module, context=history.context)
    remarks = [remark for remark in tester.about(graph.id, node, passes) if remark.root is node]
    for remark in remarks:
        if remark.pass_.is_lossy and not remark.reasons:
            return f"{refusal}; the lossy pass {remark.pass_.name} would rewrite it"
    if (error := _decomposition_error(target, node)) is None:
        return refusal
    operand = _dynamic_operand(node)
    is_about_shape = isinstance(error, NotKnown) and error.value is None
    cause = _unknown_shape(graph, operand) if is_about_shape and operand else str(error)
    return cause if node.is_onnx else f"{refusal}; {cause}"


def refusal_error(history: RewriteHistory, node: Node, reason: str) -> Error:
    """Names the user's own node, which a lowering may have turned into several."""
    source = [node, *origin(node, history.rewrites).sources][-1]
    if source.op != node.op:
        reason = f"it needs {node.op}, and {reason}"
    return Error(f"{source.title} cannot be converted: {reason}")


def legal_module(module: Module, target: Target) -> Module:
    """Returns a module that the target takes, without a lossy step, since nobody would see it.

    A node that came from a file stays if the format can store it.
    """

    def refusal(node: Node) -> str | None:
        return target.refusal(node) if node.version is None else target.format_refusal(node)

    if not any(map(refusal, module.nodes())):
        return module
    history = legalized(RewriteHistory(module, None), target, lossy=False)
    require_accepted(history, target, refusal)
    return history.module
