"""Runs the quantizer's passes after a history, as a plan says. It needs no samples."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace

from onetui.ir import Array, DType, Error, Graph, Node, TensorType, Value
from onetui.passes.engine.history import RewriteHistory
from onetui.passes.engine.rule import Pass
from onetui.passes.quantize import rules, scaling
from onetui.passes.quantize.assignment import Assignment
from onetui.passes.quantize.plan import Plan, tensor_keys
from onetui.passes.quantize.schemes import Scheme
from onetui.passes.targets import ONNX
from onetui.passes.targets.target import Target

Stop = threading.Event | None


def extended(history: RewriteHistory, pass_: Pass, stop: Stop = None) -> RewriteHistory:
    longer = history.branched(len(history.steps), [pass_], stop)
    if longer.failures:
        raise Error(str(longer.failures[0]))
    longer.passes, longer.failures = history.passes, history.failures
    return longer


def prepared(
    history: RewriteHistory, scheme: Scheme, target: Target, stop: Stop = None
) -> RewriteHistory:
    """Returns the history with the float graph that a plan's factors refer to."""
    if scheme.activations in (DType.I8, DType.U8) and target is not ONNX:
        return extended(history, scaling.FREE_POOLS, stop)
    return history


def scaled(history: RewriteHistory, plan: Plan, stop: Stop = None) -> RewriteHistory:
    """Continues a prepared history up to the float graph that the rest of a plan refers to."""
    graph = history.module.main
    if plan.factors:
        history = extended(
            history, scaling.equalize_channels(graph, _by_id(graph, plan.factors)), stop
        )
    if plan.smoothing:
        history = extended(history, scaling.smooth_activations(_by_id(graph, plan.smoothing)), stop)
    return history


def _by_id(graph: Graph, arrays: Mapping[str, Array]) -> dict[int, Array]:
    return {id: arrays[key] for id, key in tensor_keys(graph).items() if key in arrays}


def assignments(history: RewriteHistory, plan: Plan, target: Target) -> dict[int, Assignment]:
    """Only the main graph has calibration results. Others can still get smaller weights."""
    module = history.module
    found = {module.main.id: Assignment(module.main, plan, target)}
    if not plan.scheme.activations:
        others = (graph for graph in module.graphs.values() if graph.id not in found)
        found |= {
            graph.id: Assignment(graph, Plan(plan.scheme, plan.block), target) for graph in others
        }
    return found


def converted(
    history: RewriteHistory, assigned: Mapping[int, Assignment], stop: Stop = None
) -> RewriteHistory:
    """Continues a scaled history up to the quantized model, which has float inputs and outputs."""
    main = assigned[history.module.main.id]
    ranges = {
        id: main.range_of(main.graph.values[id], type.dtype)
        for id, type in main.tensor_types().items()
    }
    history = history.with_context(replace(history.context, calibration=ranges))
    history = extended(history, rules.select_ranges(assigned), stop)
    start = len(history.steps)
    history = extended(history, rules.convert_layers(assigned), stop)
    layers: dict[int, Node] = {}
    for rewritten in history.rewrites[start:]:
        change = rewritten.change
        if change.patch.graph == main.graph.id and change.root.traits.weights:
            original = main.graph.producers[change.root.output.id]
            layers |= {node.output.id: original for node in change.built if node.op == original.op}
    if main.plan.fits:
        history = extended(history, rules.compensate_rounding(main, layers), stop)
        history = extended(history, rules.correct_biases(main, layers), stop)
    return history


def with_interface(
    history: RewriteHistory, main: Assignment, inputs: DType, outputs: DType, stop: Stop = None
) -> RewriteHistory:
    """Gives the float inputs and outputs of a converted model these dtypes."""

    def types(values: Sequence[Value], dtype: DType) -> dict[int, TensorType]:
        floats = [(n, v) for n, v in enumerate(values) if v.dtype is DType.F32 and not v.constant]
        return {} if dtype is DType.F32 else {n: main.type_of(v, dtype) for n, v in floats}

    wanted = types(main.graph.inputs, inputs), types(main.graph.outputs, outputs)
    if not any(wanted):
        return history
    history = extended(history, rules.quantize_interface(*wanted), stop)
    return extended(history, rules.SKIP_ROUND_TRIPS, stop)
