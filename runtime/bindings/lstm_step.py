"""The `lstm` op, which has two early forms beside that of the sequence layers."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Array, DType, Node, Quantization, TensorType, Value, require
from onetui.ir.ops.cells import directions
from onetui.kernels_cy.old_cells import BasicCell, ByteGateCell
from onetui.runtime.arithmetic.rounding import SUMS, OutputStage
from onetui.runtime.binding import Binding, Function, kernel
from onetui.runtime.binding_support import arrays_by_id, require_dtypes
from onetui.runtime.bindings.recurrent import in_lsbs, recurrent, result_bytes, rows_of, stacked
from onetui.runtime.context import Context
from onetui.runtime.linear import float_layer, integer_layer


@kernel("lstm", on=(DType.F32, DType.I8, DType.U8))
def lstm(node: Node) -> Binding:
    if node["kernel_type"] == "basic":
        return _basic(node)
    require(node.input(0).dtype is not DType.U8, "only the basic kernel is for u8")
    return _byte_gates(node) if len(node["intermediates"]) == 12 else recurrent(node)


def _require_scale(value: Value, exponent: int) -> None:
    fits = math.isclose(value.scale, 2**exponent, rel_tol=1e-3)
    require(fits, f"the scale of {value} must be 2^{exponent}")


def _basic(node: Node) -> Binding:
    input, hidden, weights, bias, state = node.operands
    batch, cells = hidden.dims
    floats = input.dtype is DType.F32
    wide = DType.F32 if floats else DType.I16
    require(input.dtype is not DType.I8, "the basic kernel is for f32 or u8, not i8")
    require_dtypes([(hidden, input.dtype), (weights, input.dtype), (state, wide)])
    filters = stacked([weights], [bias], input.dtype)
    if floats:
        dense = float_layer(rows_of(batch, filters), filters)
    else:  # The formats are fixed, whatever the operands declare.
        _require_scale(state, -11)
        quantized = input.with_type(TensorType(DType.U8, None, Quantization(2**-7, 128)))
        stage = OutputStage(*wide.limits, "ties_up", 2**12 * bias.scale)
        dense = integer_layer(rows_of(batch, filters), filters, quantized, wide, stage)
    cell = BasicCell(batch, cells, floats)

    def run(context: Context, frame: Array, before: Array, *rest: Array) -> list[Array]:
        joined = np.concatenate([frame, before], 1)
        sums = result_bytes(dense, joined).view(wide.numpy).reshape(batch, 4 * cells)
        made = [np.empty(value.dims, value.dtype.numpy) for value in (hidden, state)]
        cell(sums, np.ascontiguousarray(rest[2]), *made)
        context.assign(hidden, made[0])
        context.assign(state, made[1])
        return [*made, joined, sums]

    return Function(run, contextual=True)


def _byte_gates(node: Node) -> Binding:
    """LiteRT's 8×8→8 form. Each gate has three intermediates: W·x + R·h, W·x and R·h.

    It always couples the input gate to the forget gate, and has no peepholes.
    """
    (layer,) = directions(node)
    batch = node.output.dims[0]
    hidden, state = layer.states
    norms = layer.norms[-3:]
    projection = layer.projection
    require(norms and projection, "an 8×8→8 LSTM needs layer norms and a projection")
    assert projection is not None
    require_dtypes([(layer.input, DType.I8), (hidden, DType.I8), (state, DType.I16)])
    _require_scale(state, -15)
    sides = (layer.input, layer.weights[-3:]), (hidden, layer.recurrent[-3:])
    products = []
    for source, weights in sides:
        filters = stacked(weights, (), DType.I8)
        products.append(integer_layer(rows_of(batch, filters), filters, source, DType.I32, SUMS))

    parts = [Value(0, type) for type in node["intermediates"][3:]]
    scales = np.array([part.scale for part in parts], np.float32).reshape(3, 3)
    exact = np.array([[w.scale * source.scale for w in ws] for source, ws in sides], np.float32)
    to_gates = scales[:, 1:] / scales[:, :1]
    to_gates[2, 1] = 0  # LiteRT misreads this multiplier, so its output gate never sees the state
    cell = ByteGateCell(
        batch,
        layer.cells,
        in_lsbs(node["cell_clip"], state),
        exact.T / scales[:, 1:],
        np.reshape([part.zero_point for part in parts], (3, 3))[:, 1:],
        to_gates,
        [value.array for value in norms],
        [value.scale for value in norms],
        [value.array for value in layer.bias[-3:]],
    )

    filters = stacked([projection], [layer.projection_bias], DType.I16)
    clip = in_lsbs(node["proj_clip"], node.output)
    low, high = (-clip, clip) if clip else DType.I8.limits
    scale = np.float32(projection.scale * 2**-15 / hidden.scale)
    stage = OutputStage(low, high, "fixed_point", scale, hidden.zero_point)
    project = integer_layer(rows_of(batch, filters), filters, state, DType.I8, stage, wrapping=True)

    def run(context: Context, *operands: Array) -> Array:
        arrays = arrays_by_id(node, operands)
        sums = map(result_bytes, products, (arrays[layer.input.id], arrays[hidden.id]))
        made, after = np.empty((2, batch, layer.cells), np.int16)
        cell(*sums, np.ascontiguousarray(arrays[state.id]), made, after)
        result = result_bytes(project, made).view(np.int8).reshape(node.output.dims)
        context.assign(hidden, result)
        context.assign(state, after)
        return result

    return Function(run, contextual=True)
