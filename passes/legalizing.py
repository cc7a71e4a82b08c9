"""Rewrites what a target refuses, in visible steps, and names what is left."""

from __future__ import annotations

import threading
from collections.abc import Callable

from onetui.ir import Error, Graph, Module, Node
from onetui.ir.verifier import node_problem
from onetui.passes import catalogue
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.profile_data import PROFILE_PASS
from onetui.passes.engine.provenance import origin
from onetui.passes.engine.remarks import RuleTester
from onetui.passes.targets.target import Target


def legalizing_passes(module: Module, target: Target) -> list[str]:
    """Returns the passes that a module needs; none if the target takes it as it is."""
    refused = [node for node in module.nodes() if target.refusal(node)]
    return target.legalizing_passes(refused) if refused else []


def legalized(
    history: RewriteHistory, target: Target, stop: threading.Event | None = None
) -> RewriteHistory:
    """Returns the history with further steps for the ops that the target refuses."""
    if not (names := legalizing_passes(history.module, target)):
        return history
    profiling = [pass_ for pass_ in history.passes if pass_.name == PROFILE_PASS]
    longer = history.branched(len(history.steps), catalogue.resolve([*names, *profiling]), stop)
    longer.passes = history.passes
    longer.failures = history.failures + longer.failures
    return longer


def require_accepted(
    history: RewriteHistory, target: Target, refusal: Callable[[Node], str | None]
) -> None:
    """Raises an Error for the first node that is still refused."""
    for graph in history.module.graphs.values():
        for node in graph.nodes:
            if reason := refusal(node):
                raise refusal_error(
                    history, node, _why_it_stays(history, target, graph, node) or reason
                )


def _why_it_stays(history: RewriteHistory, target: Target, graph: Graph, node: Node) -> str:
    """If the node has a decomposition, says what kept it from being used."""
    names = target.legalizing_passes([node])
    if not (names and target.decomposition(node)):
        return ""
    if problem := node_problem(node):
        return problem
    failures = [failure.reason for failure in history.failures if failure.node is node]
    tester = RuleTester(history.module, context=history.context)
    remarks = tester.about(graph.id, node, catalogue.resolve(names[:1]))
    reasons = [*failures, *(reason for remark in remarks for reason in remark.reasons)]
    if not reasons:
        return ""
    if all(value.type.is_static for value in history.module.main.inputs):
        return reasons[0]
    return f"{reasons[0]}; fix the inputs' shapes with --shape"


def refusal_error(history: RewriteHistory, node: Node, reason: str) -> Error:
    """Names the user's own node, which a lowering may have turned into several."""
    source = [node, *origin(node, history.rewrites).sources][-1]
    if source.op != node.op:
        reason = f"it needs {node.op}, and {reason}"
    return Error(f"{source.title} cannot be converted: {reason}")


def legal_module(module: Module, target: Target) -> Module:
    """Returns a module that the target's format can store. Nodes that it can store stay."""

    def needs_rewrite(node: Node) -> bool:
        is_new = node.version is None
        return bool(target.refusal(node) if is_new else target.format_refusal(node))

    if not any(map(needs_rewrite, module.nodes())):
        return module
    history = legalized(RewriteHistory(module, None), target)
    require_accepted(history, target, target.format_refusal)
    return history.module
