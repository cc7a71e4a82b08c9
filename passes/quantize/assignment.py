"""Decides each op's scheme and each tensor's type, from a plan and what the target takes."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from onetui.ir import DType, Error, Graph, Node, TensorType, Value
from onetui.ir.dtypes import BYTES
from onetui.ir.errors import InvalidNode
from onetui.ir.quantization import fixed_type, quantized_type
from onetui.ir.saturation import widest
from onetui.ir.traits import UNBOUNDED
from onetui.ir.traversal import slice_of
from onetui.passes.quantize import schemes
from onetui.passes.quantize.converting import trial_node
from onetui.passes.quantize.divisors import around_small_divisors
from onetui.passes.quantize.grids import weight_slot
from onetui.passes.quantize.plan import Histogram, LayerFit, Plan, Range, tensor_keys
from onetui.passes.quantize.ranges import bin_centres, chosen_range
from onetui.passes.quantize.schemes import FLOAT, Scheme
from onetui.passes.targets import LITERT, ONNX
from onetui.passes.targets.obstacles import TfliteTarget
from onetui.passes.targets.target import Target
from onetui.runtime.problems import problem

_MASK_SIZE = 1e6  # a tensor with values beyond this holds a mask, not activations
_SMALLEST_TABLE = 4096  # elements of an embedding table that is worth quantizing
_SCORES_HEADROOM = 1.25  # over the largest score that calibration saw
_INT16_HEADROOM = 2  # it costs one bit of sixteen, and spares unseen samples from clipping
_ONES_SCHEMES = (schemes.UINT8, schemes.INT16_WEIGHTS)


class Assignment:
    def __init__(self, graph: Graph, plan: Plan, target: Target) -> None:
        self.graph, self.plan, self._target = graph, plan, target
        self.keys = tensor_keys(graph)
        self._has_attention = has_attention(graph)
        self.schemes: dict[str, Scheme] = {}  # by the key of each op that computes with floats
        self.reasons: dict[str, str] = {}  # why an op stays in float against the plan's scheme
        for node in filter(computes_floats, graph.nodes):
            self._assign(node)
        self._leaders: dict[int, int] = {}
        self._types: dict[tuple[int, DType], TensorType] = {}
        self._group_tensors()

    def key_of(self, node: Node) -> str:
        return self.keys.get(node.output.id, "") if node.outputs else ""

    def scheme_of(self, node: Node) -> Scheme:
        return self.schemes.get(self.key_of(node), FLOAT)

    def fit_of(self, node: Node) -> LayerFit | None:
        """Returns a layer's fitted weights, unless it has since been given another type."""
        fit, scheme = self.plan.fits.get(self.key_of(node)), self.scheme_of(node)
        is_usable = fit and (fit.scheme.weights, fit.scheme.per_channel) == (
            scheme.weights,
            scheme.per_channel,
        )
        return fit if is_usable else None

    def tensor_types(self) -> dict[int, TensorType]:
        """Returns the type of each tensor that some op writes or reads in quantized form."""
        found: dict[int, TensorType] = {}
        for node in self.graph.nodes:
            scheme = self.scheme_of(node)
            for value in data_of(node):
                dtype = scheme.result if value in node.outputs else scheme.activations
                if dtype and not value.constant:
                    found.setdefault(value.id, self.type_of(value, dtype))
        return found

    # Ops

    def _assign(self, node: Node) -> None:
        key = self.key_of(node)
        chosen = self.plan.precisions.get(key)
        scheme, reason = (
            (chosen, "the user or the search chose so") if chosen else self._default(node)
        )
        if not scheme.activations and not weight_slot(node):
            scheme = FLOAT
        if scheme is not FLOAT and (obstacle := self._obstacle(node, scheme)):
            reason = obstacle
            # Its weights can still be stored small, with a `dequantize` before the op.
            fallback = (
                schemes.INT8_WEIGHTS if weight_slot(node) and not scheme.activations else FLOAT
            )
            scheme = FLOAT if fallback is FLOAT or self._obstacle(node, fallback) else fallback
        self.schemes[key] = scheme
        is_expected = self.plan.scheme.activations or weight_slot(node)
        reads_floats = self.plan.scheme.activations and not scheme.activations
        if (is_expected or chosen) and (scheme is FLOAT or reads_floats):
            self.reasons[key] = reason

    def _default(self, node: Node) -> tuple[Scheme, str]:
        """Returns the plan's scheme as it applies to one op, and why if that computes in float."""
        scheme, is_table = self.plan.scheme, node.op == "gather" and weight_slot(node)
        if scheme is schemes.UINT8 and isinstance(self._target, TfliteTarget):
            return schemes.UINT8_PER_TENSOR, ""
        if is_table and not (scheme.result and self._target is not ONNX):
            if node.input(0).type.size < _SMALLEST_TABLE:
                return FLOAT, "its table is small"
            stored = scheme if scheme is schemes.FLOAT16 else schemes.INT8_WEIGHTS
            return stored, "only its table is quantized"
        if scheme is schemes.INT4 and node.op == "depthwise_conv_2d":
            return schemes.INT8_WEIGHTS, ""  # it has few weights, and each of them counts
        if scheme.activations and self._target is ONNX:
            # ONNX's runtimes mix float and integers freely, so only what gains speed is quantized.
            if self._has_attention and scheme is schemes.INT8:
                if weight_slot(node):
                    return schemes.INT8_INPUTS, ""
                return FLOAT, "in a transformer, only layers with weights are quantized"
            if node not in self._up_to_last_layers:
                return FLOAT, "it comes after the last layer, and the outputs are float"
        if scheme.activations in BYTES and (divisor := self._small_divisors.get(node)):
            return FLOAT, f"8 bits would round some values of the divisor {divisor} to zero"
        return scheme, ""

    @functools.cached_property
    def _small_divisors(self) -> Mapping[Node, Value]:
        return around_small_divisors(self.graph, self.histogram)

    @functools.cached_property
    def _up_to_last_layers(self) -> set[Node]:
        return set(slice_of(self.graph, (n.output for n in self.graph.nodes if n.traits.macs)))

    def _obstacle(self, node: Node, scheme: Scheme) -> str:
        if node.graphs or not node.is_pure or any(value.variable for value in node.operands):
            return "it keeps state, is random, or runs a subgraph"
        if node.is_onnx or node.op in ("cast", "bitcast", "fake_quant", "quantize", "dequantize"):
            return "it is an ONNX op with no lowering" if node.is_onnx else "it converts types"
        if slot := weight_slot(node):
            slots = node.traits.weights
            bias = node.optional(slots.bias) if slots and slots.bias else None
            if not all(
                v.is_fixed and v.dtype is DType.F32 for v in (node.input(slot[0]), bias) if v
            ):
                return "its weights or its bias are not float32 constants"
        if scheme.activations and (mask := next(filter(self._holds_mask, data_of(node)), None)):
            return f"{mask.label} holds a mask, a NaN or an infinity, which would swallow its range"
        try:
            trial = trial_node(node, scheme)
        except InvalidNode as error:
            return str(error)
        judge = self._target
        if not isinstance(judge, TfliteTarget) and scheme not in _ONES_SCHEMES:
            judge = LITERT  # its integer kernels are the usual ones, so they stand for others
        # An op that the target lacks in float too is rewritten when the model is saved.
        refusal = None if judge.refusal(node) else judge.refusal(trial)
        return refusal or problem(trial)

    def _holds_mask(self, value: Value) -> bool:
        if value.constant:
            return not abs(value.array).max(initial=0) < _MASK_SIZE
        low, high, _ = self.histogram(value)
        return not (low > -_MASK_SIZE and high < _MASK_SIZE)

    # Tensors

    def histogram(self, value: Value) -> Histogram:
        if (key := self.keys[value.id]) not in self.plan.histograms:
            raise Error(f"{value.label} has no calibration results; give --calibrate")
        return self.plan.histograms[key]

    def quantized_name(self, value: Value, dtype: DType) -> str:
        """A quantized tensor takes the float one's name, unless that one is still needed."""
        consumers = map(self.scheme_of, self.graph.consumers[value.id])
        is_needed = value in self.graph.outputs or not all(each.activations for each in consumers)
        return f"{value.name}_{dtype}" if value.name and is_needed else value.name

    def _leader(self, id: int) -> int:
        while id in self._leaders:
            id = self._leaders[id]
        return id

    def _group_tensors(self) -> None:
        """Joins the tensors that must have one scale, because ops only copy between them."""
        outputs = {value.id for value in self.graph.outputs}
        for node in self.graph.nodes:
            if not (node.traits.shares_scale and self.scheme_of(node).result):
                continue
            sources = [v for v in node.operands if v.dtype is DType.F32 and not v.constant]
            if len(sources) > 1:  # an operand with other uses keeps its scale, and is converted
                sources = [
                    v
                    for v in sources
                    if len(self.graph.consumers[v.id]) == 1
                    and v.id not in outputs
                    and not self._fixed_range(self._leader(v.id))
                ]
            leader = self._leader((*sources, node.output)[0].id)
            for value in (*sources, *node.outputs):
                if self._leader(value.id) != leader:
                    self._leaders[self._leader(value.id)] = leader

    @functools.cached_property
    def groups(self) -> Mapping[int, list[Value]]:
        """For each computed float tensor's id, the tensors that have its scale."""
        members: dict[int, list[Value]] = defaultdict(list)
        floats = [v for v in self.graph.values.values() if v.dtype is DType.F32 and not v.constant]
        for value in floats:
            members[self._leader(value.id)].append(value)
        return {value.id: members[self._leader(value.id)] for value in floats}

    def _fixed_range(self, id: int) -> Range | None:
        producer = self.graph.producers.get(id)
        return producer.traits.fixed_range if producer and self.scheme_of(producer).result else None

    def has_fixed_range(self, value: Value) -> bool:
        return bool(self._fixed_range(self._leader(value.id)))

    def range_of(self, value: Value, dtype: DType) -> Range:
        group = self.groups[value.id]
        for member in group:
            if chosen := self.plan.ranges.get(self.keys[member.id]):
                return chosen
        histograms = list(map(self.histogram, group))
        if dtype is DType.I16:
            low, high = chosen_range(histograms, None)
            headroom = 1 if self.plan.clipping_weight is None else _INT16_HEADROOM
            return low * headroom, high * headroom
        least, most = self._useful_bounds(group)
        # Values beyond the useful bounds are neither rounded nor clipped in a way that matters.
        clamped = [_within(histogram, least, most) for histogram in histograms]
        low, high = chosen_range(clamped, self.plan.clipping_weight)
        if self.plan.clipping_weight is not None and self._is_scores(group):
            # The largest score decides, and two that are both clipped would tie.
            high = max(histogram.high for histogram in histograms) * _SCORES_HEADROOM
        return max(low, least), min(max(high, 0), most)

    def _is_scores(self, group: list[Value]) -> bool:
        """Whether a softmax makes an output of the model from these tensors."""
        consumers = (node for value in group for node in self.graph.consumers[value.id])
        results = {node.output.id for node in consumers if node.op == "softmax"}
        return any(value.id in results for value in self.graph.outputs)

    def _useful_bounds(self, group: list[Value]) -> Range:
        ids = {value.id for value in group}
        if any(value.id in ids for value in self.graph.outputs):
            return UNBOUNDED
        consumers = (node for value in group for node in self.graph.consumers[value.id])
        return widest(node.traits.saturation for node in consumers if not node.traits.only_moves)

    def type_of(self, value: Value, dtype: DType) -> TensorType:
        """Returns the type, without a shape, that a computed tensor has in this dtype."""
        leader = self._leader(value.id)
        key = leader, dtype
        if key not in self._types:
            if fixed := self._fixed_range(leader):
                self._types[key] = fixed_type(dtype, fixed)
            else:
                self._types[key] = quantized_type(dtype, self.range_of(value, dtype))
        return self._types[key]


def has_attention(graph: Graph) -> bool:
    products = (node for node in graph.nodes if node.op == "batch_matmul")
    return any(not any(value.constant for value in node.operands) for node in products)


def computes_floats(node: Node) -> bool:
    return bool(node.outputs) and node.op != "shape" and bool(data_of(node))


def data_of(node: Node) -> list[Value]:
    """Returns the float tensors that an op reads and writes, without a layer's weights and bias."""
    slots = node.traits.weights
    operands = [node.input(slots.input)] if slots and weight_slot(node) else node.operands
    return [value for value in (*operands, *node.outputs) if value.dtype is DType.F32]


def _within(histogram: Histogram, least: float, most: float) -> Histogram:
    low, high, counts = histogram
    if least <= low and high <= most:
        return histogram
    centres = bin_centres(histogram)
    kept = (max(low, least), max(min(high, most), max(low, least) + 1e-6))
    clamped, _ = np.histogram(centres.clip(*kept), len(counts), kept, weights=counts)
    return Histogram(*kept, clamped)
