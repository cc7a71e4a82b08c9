"""Recurrent layers: dense kernels for the products, around one cell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from onetui.ir import Array, DType, Node, Value, require
from onetui.ir.ops.cells import Direction, directions
from onetui.ir.ops.recurrent import sequence_shape
from onetui.kernels_cy.chain import Chain
from onetui.kernels_cy.kernel import Kernel
from onetui.kernels_cy.recurrent import Activate, Recurrence
from onetui.runtime.arithmetic.rounding import OutputStage
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.binding_support import arrays_by_id, filled, require_dtypes
from onetui.runtime.binding_support.layered_lstm import LayeredLstm
from onetui.runtime.context import Context
from onetui.runtime.linear import (
    ConvGeometry,
    Filters,
    float_layer,
    fused,
    integer_layer,
    zero_point,
)


def result_bytes(layer: Kernel, input: Array) -> Array:
    """Runs a kernel of one operand, whose result's type only the caller knows."""
    layer(np.ascontiguousarray(input), result := np.empty(layer.sizes[1], np.uint8))
    return result


def stacked(weights: Sequence[Value], biases: Sequence[Value | None], input: DType) -> Filters:
    """Stacks the gates' filters into those of one dense layer."""
    pairs = zip(weights, biases or [None] * len(weights), strict=True)
    parts = [Filters.of(_as_matrix(part), bias, input) for part, bias in pairs]
    require(len({part.weights.dtype for part in parts}) == 1, "the gates' weights differ in type")
    return Filters(
        np.concatenate([part.weights for part in parts]),
        np.concatenate([part.scales for part in parts]),
        np.concatenate([part.bias for part in parts]),
    ).reshaped(1, 1, -1)


def _as_matrix(weights: Value) -> Value:
    return weights if weights.rank == 2 else weights.as_constant(np.diag(weights.array))


def rows_of(count: int, filters: Filters) -> ConvGeometry:
    return ConvGeometry.of_rows(count, filters.weights.shape[3])


def _with_candidate(peepholes: Sequence[Array]) -> Array:
    """Inserts a zero entry for the cell gate, which has no peephole."""
    return np.insert(np.asarray(peepholes), len(peepholes) - 1, 0, axis=0)


class _DirectionKernels:
    """One direction's kernels."""

    def __init__(self, node: Node, layer: Direction, backward: bool) -> None:
        self.node = node
        self.layer = layer
        self.backward = backward
        self.steps, self.batch, self.time_major = sequence_shape(node)
        self.inputs = [layer.input, *filter(None, [layer.auxiliary])]
        # A layer norm would take the bias off again, so there the cell adds it.
        self.early_bias = () if layer.norms else layer.bias
        floats = node.input(0).dtype is DType.F32
        wanted = (DType.F32, DType.F32) if floats else (DType.I8, DType.I16)
        require_dtypes(zip(layer.states, wanted, strict=False))
        require_dtypes((value, wanted[0]) for value in self.inputs)
        self.drives, self.recurrence = self._floats() if floats else self._integers()

    def run(self, context: Context, arrays: dict[int, Array]) -> Array:
        layer, dtype = self.layer, self.layer.input.dtype.numpy
        states = [np.array(arrays[state.id], order="C") for state in layer.states]
        drives = map(result_bytes, self.drives, (arrays[value.id] for value in self.inputs))
        result = np.empty((*layer.input.dims[:-1], layer.width), dtype)
        self.recurrence(states[0], states[1] if states[1:] else np.empty(0), *drives, result)
        for variable, state in zip(layer.states, states, strict=True):
            context.assign(variable, state)
        return result

    def _recurrence(self, feedback: Kernel, projection: Kernel | None) -> Recurrence:
        layer = self.layer
        sequence = self.steps, self.batch, self.time_major, self.backward
        shape = len(self.inputs), len(layer.weights), layer.cells, layer.width
        return Recurrence(*sequence, *shape, layer.input.dtype is DType.F32, feedback, projection)

    def _floats(self) -> tuple[list[Kernel], Recurrence]:
        node, layer, rows = self.node, self.layer, self.steps * self.batch

        def dense(
            count: int, weights: Sequence[Value], bias: Sequence[Value | None] = (), clip: float = 0
        ) -> Kernel:
            filters = stacked(weights, bias, DType.F32)
            bound = clip if clip > 0 else np.inf
            asymmetric = node["asymmetric_quantize_inputs"]
            return float_layer(rows_of(count, filters), filters, -bound, bound, asymmetric)

        def real(values: Sequence[Value]) -> list[Array]:
            return [Filters.of(value, None, DType.F32).real() for value in values]

        drives = [dense(rows, layer.weights, self.early_bias)]
        if layer.auxiliary:
            drives.append(dense(rows, layer.auxiliary_weights))
        projection = None
        if layer.projection:
            bias = [layer.projection_bias]
            projection = dense(self.batch, [layer.projection], bias, node["proj_clip"])
        recurrence = self._recurrence(dense(self.batch, layer.recurrent), projection)
        recurrence.prepare(
            node["act"],
            node.attrs.get("cell_clip", 0.0),
            _with_candidate(real(layer.peepholes)) if layer.peepholes else None,
            real(layer.norms) or None,
            real(layer.bias),
        )
        return drives, recurrence

    def _integers(self) -> tuple[list[Kernel], Recurrence]:
        """Builds LiteRT's 8×8→16 form. Like LiteRT, it computes the multipliers in float32."""
        node, layer = self.node, self.layer
        require(len(node["intermediates"]) == 5, "an integer LSTM needs 5 intermediate tensors")
        *sums, made = (Value(0, type) for type in node["intermediates"])
        hidden, cell = layer.states
        gates = len(layer.weights)
        units = np.array([v.scale if layer.norms else 2**-12 for v in sums[-gates:]], np.float32)

        def dense(count: int, filters: Filters, input: Value, result: DType) -> Kernel:
            scales = filters.scales * np.float32(input.scale) / np.repeat(units, layer.cells)
            stage = OutputStage(*result.limits, "fixed_point", scales)
            return integer_layer(rows_of(count, filters), filters, input, result, stage)

        filters = stacked(layer.weights, self.early_bias, DType.I8)
        drive = dense(self.steps * self.batch, filters, layer.input, DType.I16)
        feedback = dense(self.batch, stacked(layer.recurrent, (), DType.I8), hidden, DType.I32)
        # Before a projection LiteRT negates this zero point, which shifts where values saturate.
        made_zero = -made.zero_point if layer.projection else made.zero_point
        recurrence = self._recurrence(feedback, self._integer_projection(made.scale, made_zero))
        peepholes = [value.array for value in layer.peepholes]
        recurrence.prepare(
            "tanh",
            in_lsbs(node["cell_clip"], cell),
            _with_candidate(peepholes) if peepholes else None,
            [value.array for value in layer.norms] or None,
            [value.array for value in layer.bias],
        )
        exponent = round(math.log2(cell.scale))
        require(math.isclose(cell.scale, 2**exponent, rel_tol=1e-3), f"{cell}'s scale is not 2^n")
        seen = _with_candidate([np.asarray(v.scale) for v in layer.peepholes]) if peepholes else 0
        recurrence.prepare_scales(
            (2.0**exponent * seen / units).astype(np.float32),
            np.array([value.scale for value in layer.norms] or [1] * gates, np.float32),
            exponent,
            float(np.float32(2**-30 / made.scale)),
            made_zero,
        )
        return [drive], recurrence

    def _integer_projection(self, scale: float, zero: int) -> Kernel | None:
        layer, hidden = self.layer, self.layer.states[0]
        if layer.projection is None:
            return None
        filters = stacked([layer.projection], [layer.projection_bias], DType.I8)
        scales = filters.scales * np.float32(scale) / np.float32(hidden.scale)
        clip = in_lsbs(self.node["proj_clip"], self.node.output)
        low, high = (-clip, clip) if clip else DType.I8.limits
        stage = OutputStage(low, high, "fixed_point", scales, hidden.zero_point)
        geometry = rows_of(self.batch, filters)
        return fused(geometry, filters.weights, np.int8, zero, filters.bias, stage)


def in_lsbs(clip: float, value: Value) -> int:
    """Converts a clip threshold to LSBs of a tensor. 0 means no clipping."""
    return int(np.clip(np.float32(clip) / np.float32(value.scale), 0, value.dtype.limits[1]))


@kernel("unidirectional_sequence_lstm", on=(DType.I16,))
def wide_lstm(node: Node) -> Binding:
    return Function(LayeredLstm(node), contextual=True)


@kernel("unidirectional_sequence_lstm", on=(DType.F32, DType.I8))
@kernel("bidirectional_sequence_lstm", on=(DType.F32,))
@kernel("rnn", "unidirectional_sequence_rnn", "bidirectional_sequence_rnn", on=(DType.F32,))
def recurrent(node: Node) -> Binding:
    if node.output.type.size == 0:
        return filled(node)
    kernels = [
        _DirectionKernels(node, layer, index == 1) for index, layer in enumerate(directions(node))
    ]
    merged = len(kernels) == 2 and node["merge_outputs"]

    def run(context: Context, *operands: Array) -> list[Array]:
        arrays = arrays_by_id(node, operands)
        results = [one.run(context, arrays) for one in kernels]
        return [np.concatenate(results, -1)] if merged else results

    return Function(run, contextual=True)


@kernel("svdf", on=(DType.F32, DType.I8))
def svdf(node: Node) -> Binding:
    input, state, result = node.input(0), node.input(4), node.output
    batch, units = result.dims
    memory = node.input(2).dims[1]
    floats = input.dtype is DType.F32
    # Only TFLite Micro has the form whose time weights and state are 8 bits wide.
    integers = DType.I8 if node.input(2).dtype is DType.I8 else DType.I16
    wanted = DType.F32 if floats else integers
    require(state.dtype is wanted, f"the state must be {wanted}, not {state.dtype}")
    state_zero = np.array(zero_point(state)).astype(wanted.numpy)
    features = stacked([node.input(1)], (), input.dtype)
    # Each unit is a group of its own, over the memories of its filters.
    time = Filters.of(node.input(2), None, wanted)
    geometry = ConvGeometry.of_rows(batch, state.dims[1])
    weights = (time.real() if floats else time.weights).reshape(units, 1, 1, -1)
    bias = Filters.bias_of(node.optional(3), units, wanted)
    time = replace(time, weights=weights, bias=bias)
    if floats:
        asymmetric = node["asymmetric_quantize_inputs"]
        first = float_layer(rows_of(batch, features), features, asymmetric=asymmetric)
        finish = Activate(node["act"], batch * units)
        second: Kernel = Chain((float_layer(geometry, time), 0, 1), (finish, 1, 1))
    else:  # As in LiteRT, the multipliers are float32 and the activation is left out.
        scales = np.float32(input.scale) * features.scales / np.float32(state.scale)
        stage = OutputStage(*wanted.limits, "fixed_point", scales)
        first = integer_layer(rows_of(batch, features), features, input, wanted, stage)
        scale = np.float32(state.scale) * np.float32(node.input(2).scale) / np.float32(result.scale)
        stage = OutputStage(*DType.I8.limits, "fixed_point", scale, result.zero_point)
        second = integer_layer(geometry, time, state, DType.I8, stage, wrapping=True)

    def run(context: Context, frame: Array, *rest: Array) -> Array:
        newest = result_bytes(first, frame).view(wanted.numpy).reshape(-1, 1)
        newest += state_zero  # after saturating, so it wraps, as in TFLite Micro
        memories = np.concatenate([rest[3].reshape(-1, memory)[:, 1:], newest], 1)
        context.assign(state, memories)
        return result_bytes(second, memories).view(result.dtype.numpy).reshape(result.dims)

    return Function(run, contextual=True)
