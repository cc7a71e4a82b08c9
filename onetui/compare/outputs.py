"""Checks whether outputs are the same. Every command and the TUI use this check."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from onetui.compare.amplifying import amplification, beyond_sensitivity
from onetui.compare.execution import Execution
from onetui.compare.measuring import ExecutionPair, compare
from onetui.compare.result import Comparison, Pair
from onetui.ir import Array, DType, Graph, Value
from onetui.passes.engine.history import RewriteHistory
from onetui.runtime.checking.judging import check
from onetui.runtime.checking.tolerance import Tolerance, is_random, rounding_share
from onetui.runtime.checking.verdict import IDENTICAL, Reason, Verdict, worst
from onetui.runtime.tracing.trace import ModuleTrace

_CLOSE_DB = 40.0


def check_outputs(
    reference: Execution,
    outputs: Sequence[Array | None],
    other: Callable[[], Execution],
    stop: threading.Event | None = None,
    is_generated: bool = False,
) -> Verdict:
    """Compares `outputs` with those of `reference`. None is an output that was not returned.

    Rounding adds up from layer to layer, and quantization turns a last bit into whole LSBs. So
    outputs that are further apart than one op explains are traced to the layer that diverges or
    amplifies. Only then is `other` asked for the tensors behind `outputs`.

    The model may not be meant for a generated input. With `is_generated`, the check passes if
    the reference itself gives NaN or infinity, or if runtimes may differ on such an input.
    """
    values = reference.graph.outputs
    for value in values:
        if failure := reference.failure(value):
            return Verdict(Reason.CANNOT_RUN, failure)
    if len(values) != len(outputs):
        return Verdict(Reason.SHAPE, f"{len(values)} outputs became {len(outputs)}")
    if is_generated and not all(np.isfinite(reference.real(value)).all() for value in values):
        return IDENTICAL
    verdicts = {v: _check_output(reference, v, a) for v, a in zip(values, outputs, strict=True)}
    verdict = worst(verdicts.values())
    if not verdict.differs:
        return verdict
    random = _behind_random_ops(reference.graph)
    differing = {v: each for v, each in verdicts.items() if each.differs and v.id not in random}
    if any(each.reason is Reason.SHAPE for each in differing.values()):
        return verdict
    if is_generated and differing and _is_ill_conditioned(reference, differing, stop):
        detail = f"{verdict.detail}, as far as the model moves when its own last bits change"
        return Verdict(Reason.ACCUMULATED, detail, verdict.distance)
    b = other()
    a = reference.with_draws_of(b) if b.recorded else reference
    found = compare([ExecutionPair("the input", a, b)], stop, layers_only=True)
    if is_generated and b.recorded and _is_undefined(found):
        return IDENTICAL
    if differing and not found.first:
        if found.has_gap:
            return worst(differing.values())
        explained = amplification(a, found.pairs, differing, stop, is_another_run=b.recorded)
        if explained is None:
            return worst(differing.values())
        if explained.is_fault and not any(pair.total.differing for pair in found.outputs):
            cause = "its layers agree one by one, so the cause is in how they are put together"
            return replace(explained.verdict, detail=f"{explained.verdict.detail}; {cause}")
        found = found.with_amplification(explained)
    reason = Reason.ACCUMULATED if found.verdict.reason is Reason.EQUAL else found.verdict.reason
    return Verdict(reason, found.verdict.detail, verdict.distance if differing else None)


def compare_directly(reference: Execution, outputs: Sequence[Array | None]) -> Verdict:
    """Compares outputs within one op's tolerance, without tracing what makes them differ."""
    values = reference.graph.outputs
    if len(values) != len(outputs) or any(map(reference.failure, values)):
        return Verdict(Reason.CANNOT_RUN, "there are no outputs to compare")
    return worst(_check_output(reference, *pair) for pair in zip(values, outputs, strict=True))


def _is_ill_conditioned(
    reference: Execution, outputs: Mapping[Value, Verdict], stop: threading.Event | None
) -> bool:
    """Whether the outputs are close, and within the model's own sensitivity.

    On zeros, a normalization divides rounding errors by nearly nothing. That is no fault, and not
    worth the time and memory that tracing it takes.
    """
    errors = {value: each.distance for value, each in outputs.items() if each.distance}
    if any(distance.sqnr < _CLOSE_DB for distance in errors.values()):
        return False
    return not beyond_sensitivity(reference, errors, rounding_share(DType.F32), stop)


def _behind_random_ops(graph: Graph) -> set[int]:
    """Returns the ids of the values that depend on random numbers."""
    found: set[int] = set()
    for node in graph.nodes:
        if is_random(node) or any(value.id in found for value in node.operands):
            found.update(value.id for value in node.outputs)
    return found


def _is_undefined(found: Comparison) -> bool:
    """Whether the first op to diverge reads values that each runtime may treat in its own way.

    Those are NaNs, and floats that the op's integer result cannot hold.
    """
    if not isinstance(pair := found.first, Pair):
        return False
    is_integer = pair.a.dtype.kind in "iu" and not found.a.type(pair.a).is_quantized
    low, high = pair.a.dtype.limits if is_integer else (-np.inf, np.inf)
    reads = (found.a.real(value) for value in pair.region.reads if value.dtype.kind == "f")
    return not all(((array >= low) & (array <= high)).all() for array in reads)


def _check_output(reference: Execution, value: Value, actual: Array | None) -> Verdict:
    expected = reference.tensor(value)
    if actual is not None:
        return check(expected, actual, Tolerance.of(value.type))
    if not expected.size:
        return IDENTICAL
    return Verdict(Reason.NO_REFERENCE, f"the runtime does not return {value.label}")


def check_executions(
    reference: Execution,
    other: Execution,
    stop: threading.Event | None = None,
    is_generated: bool = False,
) -> Verdict:
    """Compares the outputs of two models that onetui runs."""
    if not any(map(reference.failure, reference.graph.outputs)):
        for value in other.graph.outputs:
            if failure := other.failure(value):
                return Verdict(Reason.FAILS_TO_RUN, f"{other.name} does not run: {failure}")
        outputs = list(map(other.tensor, other.graph.outputs))
        return check_outputs(reference, outputs, lambda: other, stop, is_generated)
    return check_outputs(reference, (), lambda: other, stop)


def check_rewrites(
    history: RewriteHistory,
    arrays: Sequence[Array],
    position: int | None = None,
    stop: threading.Event | None = None,
) -> Verdict:
    """Compares the model after `position` steps (by default all) with the original model."""
    module = history.module if position is None else history.module_at(position)
    rewritten = ModuleTrace(module, history.adapted_inputs(arrays, position), history.cache)
    other = Execution.of_outputs("the result", rewritten.of(module.main.id, stop))
    return check_executions(original_execution(history, arrays, position, stop), other, stop)


def original_execution(
    history: RewriteHistory,
    arrays: Sequence[Array],
    position: int | None = None,
    stop: threading.Event | None = None,
) -> Execution:
    """Runs the original model with the input and output types that it has at `position`."""
    module = history.original_with_interface(position)
    traces = ModuleTrace(module, history.adapted_inputs(arrays, position), history.cache)
    return Execution.of_outputs("the original", traces.of(module.main.id, stop))
