"""Checks whether outputs are the same. Every command and the TUI use this check."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

import numpy as np

from onetui.compare.execution import Execution
from onetui.ir import Array, Value
from onetui.passes.engine.history import RewriteHistory
from onetui.runtime.checking.judging import check, real_values
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.checking.verdict import IDENTICAL, Reason, Verdict, worst
from onetui.runtime.tracing.trace import ModuleTrace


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
    reals = (real_values(value.type, reference.tensor(value)) for value in values)
    if is_generated and not all(np.isfinite(real).all() for real in reals):
        return IDENTICAL
    verdicts = {v: _check_output(reference, v, a) for v, a in zip(values, outputs, strict=True)}
    verdict = worst(verdicts.values())
    if not verdict.differs:
        return verdict
    from onetui.compare.tracing import traced_verdict  # most runs never need it

    return traced_verdict(reference, verdicts, other, stop, is_generated)


def compare_directly(reference: Execution, outputs: Sequence[Array | None]) -> Verdict:
    """Compares outputs within one op's tolerance, without tracing what makes them differ."""
    values = reference.graph.outputs
    if len(values) != len(outputs) or any(map(reference.failure, values)):
        return Verdict(Reason.CANNOT_RUN, "there are no outputs to compare")
    return worst(_check_output(reference, *pair) for pair in zip(values, outputs, strict=True))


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
