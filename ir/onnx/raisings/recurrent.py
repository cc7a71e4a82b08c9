"""Recurrent layers. ONNX keeps no state, so every run starts from the initial one."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.idioms import shape_of
from onetui.ir.onnx.raising import activated, raising
from onetui.ir.onnx.raising_builder import RaisingBuilder
from onetui.ir.onnx.raisings.slicing import equal_parts
from onetui.ir.onnx.schemas import CAPTURES
from onetui.ir.ops.cells import Direction, directions
from onetui.ir.types import TensorType

_ACTIVATIONS = {"tanh": "Tanh", "relu": "Relu"}  # those that ONNX's recurrent ops have
_ONNX_GATES = (0, 3, 1, 2)  # input, output, forget, cell
_NORM_EPSILON = 1e-8


@raising(
    "rnn",
    "lstm",
    *(f"{ways}directional_sequence_{cell}" for ways in ("uni", "bi") for cell in ("rnn", "lstm")),
    recurrent=True,
)
def recurrent(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    if node.attrs.get("kernel_type") == "basic":
        return _basic_lstm(b, node)
    require(node["act"] != "sign_bit", "ONNX has no activation sign_bit")
    is_one_step = node.input(0).rank == 2

    def swapped(x: Value) -> Value:
        return x if is_one_step or node["time_major"] else b.transposed(x, (1, 0, 2))

    results = []
    for index, parts in enumerate(directions(node)):
        x = b.Concat(parts.input, parts.auxiliary, axis=-1) if parts.auxiliary else parts.input
        x = b.Unsqueeze(x, [0]) if is_one_step else swapped(x)
        run = _as_one_op if _fits_one_op(node, parts, x) else _as_scan
        y = run(b, node, parts, x, is_backward=index == 1)
        results.append(b.Squeeze(y, [0]) if is_one_step else swapped(y))
    return [b.Concat(*results, axis=-1)] if node.attrs.get("merge_outputs") else results


def _joined(b: RaisingBuilder, parts: Sequence[Value], axis: int = 0) -> Value:
    if all(part.is_fixed for part in parts):
        return constant(np.concatenate([part.array for part in parts], axis))
    return b.Concat(*parts, axis=axis) if len(parts) > 1 else parts[0]


def _input_weights(b: RaisingBuilder, parts: Direction) -> Sequence[Value]:
    pairs = zip(parts.weights, parts.auxiliary_weights, strict=False)
    return [_joined(b, pair, axis=1) for pair in pairs] or parts.weights


def _states(b: RaisingBuilder, parts: Direction, x: Value, leading: Sequence[int]) -> list[Value]:
    """Returns the initial states, each with a row for every member of the batch."""
    states = []
    for state, size in zip(parts.states, (parts.width, parts.cells), strict=False):
        state = b.reshaped(state, [*leading, -1, size])
        if not isinstance(shape_of(x)[1], int):
            state = b.Expand(state, b.vector([b.sizes(x)[1], size]))
        states.append(state)
    return states


def _fits_one_op(node: Node, parts: Direction, x: Value) -> bool:
    if node["act"] not in _ACTIVATIONS or node.attrs.get("diagonal_recurrent_tensors"):
        return False
    if parts.norms or parts.projection or len(parts.weights) == 3:
        return False
    clip = node.attrs.get("cell_clip", 0)
    if clip <= 0:
        return True
    # ONNX cannot clip the cell state. With tanh it grows by at most 1 in each step.
    steps, cell = shape_of(x)[0], parts.states[1]
    start = np.abs(cell.array).max() if cell.is_fixed else math.inf
    return bool(node["act"] == "tanh" and isinstance(steps, int) and start + steps <= clip)


def _as_one_op(
    b: RaisingBuilder, node: Node, parts: Direction, x: Value, is_backward: bool
) -> Value:
    is_lstm, act = len(parts.states) == 2, _ACTIVATIONS[node["act"]]
    gates = _ONNX_GATES if is_lstm else (0,)

    def stacked(values: Sequence[Value]) -> Value:
        whole = _joined(b, values)
        return b.reshaped(whole, [1, *whole.dims])

    weights, recurrent, bias = (
        [each[gate] for gate in gates]
        for each in (_input_weights(b, parts), parts.recurrent, parts.bias)
    )
    bias.append(constant(np.zeros(len(gates) * parts.cells, x.dtype.numpy)))
    operands = [x, *map(stacked, (weights, recurrent, bias)), None, *_states(b, parts, x, [1])]
    if parts.peepholes:
        operands.append(stacked([parts.peepholes[gate] for gate in (0, 2, 1)]))
    y = b.op(
        "LSTM" if is_lstm else "RNN",
        *operands,
        hidden_size=parts.cells,
        direction="reverse" if is_backward else None,
        activations=["Sigmoid", act, act] if is_lstm else [act],
    )
    return b.Squeeze(y, [1])


def _as_scan(b: RaisingBuilder, node: Node, parts: Direction, x: Value, is_backward: bool) -> Value:
    """Multiplies the input by its weights for all steps at once, and loops over the rest."""
    projected = b.MatMul(x, b.transposed(_joined(b, _input_weights(b, parts)), (1, 0)))
    if not parts.norms:
        projected = b.Add(projected, _joined(b, parts.bias))
    initial = _states(b, parts, x, [])
    steps, batch, _ = shape_of(x)
    types = [x.type.with_shape((batch, shape_of(state)[1])) for state in initial]
    g = b.subgraph()
    states = [g.input(type) for type in types]
    from_input = g.input(projected.type.with_shape(shape_of(projected)[1:]))
    if node.attrs.get("diagonal_recurrent_tensors"):
        from_state = g.Mul(
            g.Tile(states[0], [1, len(parts.recurrent)]), _joined(b, parts.recurrent)
        )
    else:
        from_state = g.Gemm(states[0], _joined(b, parts.recurrent), transB=1)
    sums = g.Add(from_input, from_state)
    if len(states) == 1:
        states = [_activation(g, sums, node["act"])]
    else:
        states = _lstm_step(g, node, parts, sums, states[1])
    body, captured = g.closed([*states, states[0]], "step")
    scan_directions = [1] if is_backward else None
    attrs = {"body": body, "num_scan_inputs": 1, CAPTURES: len(captured)}
    attrs |= {"scan_input_directions": scan_directions, "scan_output_directions": scan_directions}
    types.append(TensorType(x.dtype, (steps, batch, parts.width)))
    return b.onnx("Scan", [*initial, projected, *captured], attrs, types)[-1]


def _activation(b: RaisingBuilder, x: Value, act: str) -> Value:
    return b.Tanh(x) if act == "tanh" else activated(b, x, act)


def _lstm_step(
    b: RaisingBuilder, node: Node, parts: Direction, sums: Value, cell: Value
) -> list[Value]:
    totals = equal_parts(b, sums, 1, len(parts.weights))

    # Gates are counted from the end, since the input gate may be missing.
    def gate(index: int, cell: Value | None = None) -> Value:
        total = totals[index]
        if cell and parts.peepholes:
            total = b.Add(total, b.Mul(cell, parts.peepholes[min(index + 1, -1)]))
        if not parts.norms:
            return total
        centred = b.Sub(total, b.reduced("ReduceMean", total, [1], keep=True))
        variance = b.reduced("ReduceMean", b.Mul(centred, centred), [1], keep=True)
        unit = b.Div(centred, b.Sqrt(b.Add(variance, _NORM_EPSILON)))
        return b.Add(b.Mul(unit, parts.norms[index]), parts.bias[index])

    def clipped(x: Value, limit: float) -> Value:
        return b.Clip(x, -limit, limit) if limit > 0 else x

    forget_gate = b.Sigmoid(gate(-3, cell))
    input_gate = b.Sigmoid(gate(-4, cell)) if len(totals) == 4 else b.Sub(1, forget_gate)
    cell = b.Add(b.Mul(forget_gate, cell), b.Mul(input_gate, _activation(b, gate(-2), node["act"])))
    cell = clipped(cell, node["cell_clip"])
    hidden = b.Mul(b.Sigmoid(gate(-1, cell)), _activation(b, cell, node["act"]))
    if parts.projection:
        projected = b.Gemm(hidden, parts.projection, parts.projection_bias, transB=1)
        hidden = clipped(projected, node["proj_clip"])
    return [hidden, cell]


def _basic_lstm(b: RaisingBuilder, node: Node) -> list[Value]:
    x, hidden, weights, bias, cell = node.operands
    joined = b.Concat(x, hidden, axis=1)
    sums = b.Gemm(joined, weights, bias, transB=1)
    input_gate, new, forget_gate, output_gate = equal_parts(b, sums, 1, 4)
    cell = b.Add(b.Mul(b.Sigmoid(input_gate), b.Tanh(new)), b.Mul(b.Sigmoid(forget_gate), cell))
    return [b.Mul(b.Sigmoid(output_gate), b.Tanh(cell)), cell, joined, sums]


@raising("svdf", recurrent=True)
def svdf(b: RaisingBuilder, node: Node) -> Value:
    x, features, times, state = map(node.input, (0, 1, 2, 4))
    filters, memory = times.dims
    newest = b.Unsqueeze(b.Gemm(x, features, transB=1), [2])
    older = b.Slice(b.reshaped(state, [-1, filters, memory]), [1], [memory], [2])
    products = b.Mul(b.Concat(older, newest, axis=2), times)
    y = b.reduced(
        "ReduceSum", b.reshaped(products, [-1, filters // node["rank"], memory * node["rank"]]), [2]
    )
    bias = node.optional(3)
    return _activation(b, b.Add(y, bias) if bias else y, node["act"])
