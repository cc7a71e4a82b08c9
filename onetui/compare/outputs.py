"""Checks whether outputs are the same. Every command and the TUI use this check."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from onetui.compare.execution import Execution
from onetui.compare.measuring import ExecutionPair, compare
from onetui.ir import Array, Value
from onetui.passes.engine.history import RewriteHistory
from onetui.runtime.checking.judging import check
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import IDENTICAL, Outcome, Reason, Verdict, worst
from onetui.runtime.tracing.trace import ModuleTrace


def check_outputs(
    reference: Execution,
    outputs: Sequence[Array | None],
    other: Callable[[], Execution],
    stop: threading.Event | None = None,
    finite_only: bool = False,
) -> Verdict:
    """Compares `outputs` with those of `reference`. None is an output that was not returned.

    Rounding adds up from layer to layer, and quantization turns a last bit into whole LSBs. So
    outputs that are further apart than one op explains are traced to the layer that diverges, if
    there is one. Only then is `other` asked for the tensors behind `outputs`.

    With `finite_only`, the check passes if the reference itself gives NaN or infinity.
    """
    values = reference.graph.outputs
    for value in values:
        if failure := reference.failure(value):
            return Verdict(Reason.CANNOT_RUN, failure)
    if len(values) != len(outputs):
        return Verdict(Reason.SHAPE, f"{len(values)} outputs became {len(outputs)}")
    if finite_only and not all(np.isfinite(reference.real(value)).all() for value in values):
        return IDENTICAL
    verdict = worst(_check_output(reference, *pair) for pair in zip(values, outputs, strict=True))
    if not verdict.differs or verdict.reason is Reason.SHAPE:
        return verdict
    layers = compare([ExecutionPair("the input", reference, other())], stop).verdict
    if layers.outcome is Outcome.ROUNDING and verdict.reason is not Reason.NOT_FINITE:
        detail = f"{verdict.detail}, though no layer adds more than rounding"
        return Verdict(Reason.ACCUMULATED, detail, verdict.distance)
    return replace(layers, distance=verdict.distance) if layers.differs else verdict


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
    finite_only: bool = False,
) -> Verdict:
    """Compares the outputs of two models that onetui runs."""
    if not any(map(reference.failure, reference.graph.outputs)):
        for value in other.graph.outputs:
            if failure := other.failure(value):
                return Verdict(Reason.FAILS_TO_RUN, f"{other.name} does not run: {failure}")
        outputs = list(map(other.tensor, other.graph.outputs))
        return check_outputs(reference, outputs, lambda: other, stop, finite_only)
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
    other = Execution.of("the result", rewritten.of(module.main.id, stop))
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
    return Execution.of("the original", traces.of(module.main.id, stop))
