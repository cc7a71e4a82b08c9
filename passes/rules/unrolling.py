"""A sequence LSTM as the ops of each of its steps."""

from __future__ import annotations

import numpy as np

from onetui.ir import Builder, Node, Value, constant
from onetui.ir.geometry import CLAMPS
from onetui.ir.ops.cells import Direction, directions
from onetui.passes import Any, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import require_f32


def _step(
    b: Builder, lstm: Node, parts: Direction, x: Value, hidden: Value, cell: Value
) -> tuple[Value, Value]:
    # Gates are counted from the end, since the input gate may be missing.
    def gate(index: int, cell: Value | None = None) -> Value:
        total = b.add(
            b.fully_connected(x, parts.weights[index], parts.bias[index]),
            b.fully_connected(hidden, parts.recurrent[index], None),
        )
        if cell and parts.peepholes:
            return b.add(total, b.mul(cell, parts.peepholes[min(index + 1, -1)]))
        return total

    def activation(value: Value) -> Value:
        return value if lstm["act"] == "none" else b.op(lstm["act"], value)

    def clipped(value: Value, attribute: str) -> Value:
        limit = float(lstm[attribute])
        return b.maximum(b.minimum(value, limit), -limit) if limit > 0 else value

    forget_gate = b.logistic(gate(-3, cell))
    input_gate = b.logistic(gate(-4, cell)) if len(parts.weights) == 4 else b.sub(1.0, forget_gate)
    cell = b.add(b.mul(forget_gate, cell), b.mul(input_gate, activation(gate(-2))))
    cell = clipped(cell, "cell_clip")
    result = b.mul(b.logistic(gate(-1, cell)), activation(cell))
    if parts.projection:
        projected = b.fully_connected(result, parts.projection, parts.projection_bias)
        result = clipped(projected, "proj_clip")
    return result, cell


@rule(Op("unidirectional_sequence_lstm", Any("x"), fused=True), numerics=Numerics.LOSSY)
def unroll_lstm(m: Match) -> Value:
    """Each step gets ops of its own; a first run is the same, but no state reaches the next run."""
    lstm, b = m.root, m.build
    (parts,), act = directions(lstm), lstm["act"]
    for value in (m.x, *parts.weights, *parts.recurrent):
        require_f32(m, value)
    m.require(act in ("none", "tanh", *CLAMPS), f"{lstm} has a fused {act}")
    m.require(not parts.norms, f"{lstm} normalizes its gates")
    m.require(not lstm["diagonal_recurrent_tensors"], "its weights are diagonals")
    time = 0 if lstm["time_major"] else 1
    steps, batch = m.require(m.size(m.x, time), "it has no steps"), m.size(m.x, 1 - time)

    def initial(state: Value) -> Value:
        if not state.variable:
            return b.reshape(state, [batch, -1])
        m.require(len(m.graph.consumers(state)) == 1, f"another op shares the state {state}")
        m.require(not m.graph.is_output(state), f"the state {state} is an output of the model")
        data = state.array if state.constant else np.zeros(state.dims, np.float32)
        return constant(data.reshape(batch, -1))

    hidden, cell = map(initial, parts.states)
    results = []
    for x in b.results("unpack", m.x, num=steps, axis=time):
        hidden, cell = _step(b, lstm, parts, x, hidden, cell)
        results.append(hidden)
    return b.pack(*results, values_count=steps, axis=time)


define_pass("unroll_unidirseqlstm", "Expands a sequence LSTM into ops for each step.", unroll_lstm)
