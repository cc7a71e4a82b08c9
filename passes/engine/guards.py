"""The checks that every rule gets, since forgotten guards are how optimizers miscompile."""

from __future__ import annotations

from onetui.ir import Node, Value
from onetui.ir.verifier import node_problem
from onetui.passes.engine.change import Change
from onetui.passes.engine.match import Declined, Match
from onetui.passes.engine.rule import Phase, Rule
from onetui.passes.targets.target import Target


def check_valid(rule: Rule, match: Match) -> None:
    """Declines a match that contains an invalid node, since its meaning is undefined."""
    if rule.reshapes:
        return
    for node in match.nodes:
        # An ONNX node is seen as loading saw it, which spares lowering it again.
        if problem := node_problem(match.with_known_operands(node) if node.is_onnx else node):
            raise Declined(f"{node} is invalid: {problem}")


def check_state(nodes: list[Node], results: list[Value]) -> None:
    """Declines a rewrite that may read a variable later than before. `nodes[0]` is the root."""
    for value in results + [operand for node in nodes[1:] for operand in node.operands]:
        if value.variable:
            raise Declined(f"{value} is state that ops update in place")


def check_replacement(rule: Rule, old: Value, new: Value) -> None:
    if old.dtype != new.dtype or not (rule.reshapes or _same_shape(old, new)):
        raise Declined(f"the replacement would be {new.type}, but {old} is {old.type}")
    if (old.type.is_quantized or new.type.is_quantized) and old.type.quant != new.type.quant:
        raise Declined(f"the replacement would be quantized differently from {old}")


def check_target(rule: Rule, change: Change, target: Target) -> None:
    """Declines an optimization that turns ops which the target runs into one which it does not.

    Ops that it refuses already may become others, since legalizing often takes several steps.
    """
    if rule.phase not in (Phase.LOWER, Phase.OPTIMIZE) or rule.changes_interface or rule.reshapes:
        return
    for node in change.built:
        if (reason := target.refusal(node)) and not any(map(target.refusal, change.matched)):
            raise Declined(f"the new {node.op} would not run on {target.name}: {reason}")


def _same_shape(old: Value, new: Value) -> bool:
    """Compares shapes. A 1 cannot replace a dynamic dimension, which may come from broadcasting."""
    if not old.type.admits(new.type.shape):
        return False
    if old.type.shape is None or new.type.shape is None or new.id < 0:
        return True
    return all(b != 1 or a == 1 for a, b in zip(old.type.shape, new.type.shape, strict=True))
