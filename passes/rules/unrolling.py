"""A sequence LSTM as the ops of each of its steps."""

from __future__ import annotations

import numpy as np

from onetui.ir import Builder, Node, Value, constant
from onetui.ir.geometry import CLAMPS
from onetui.passes import Any, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.idioms import require_f32

# Operand positions. A gate has input weights, recurrent weights, a bias and perhaps a peephole.
_INPUT, _FORGET, _CELL, _OUTPUT = (1, 5, 12, 9), (2, 6, 13, 10), (3, 7, 14, None), (4, 8, 15, 11)
_PROJECTION, _PROJECTION_BIAS, _STATES, _FIRST_NORM = 16, 17, (18, 19), 20


def _step(b: Builder, lstm: Node, x: Value, hidden: Value, cell: Value) -> tuple[Value, Value]:
    def gate(positions: tuple[int, int, int, int | None], cell: Value) -> Value:
        weights, recurrent, bias, peephole = (lstm.optional(i) if i else None for i in positions)
        total = b.add(b.fully_connected(x, weights, bias), b.fully_connected(hidden, recurrent))
        return b.add(total, b.mul(cell, peephole)) if peephole else total

    def squashed(value: Value) -> Value:
        act = lstm.attrs.get("act", "none")
        return value if act == "none" else b.op(act, value)

    def clipped(value: Value, attribute: str) -> Value:
        limit = float(lstm.attrs.get(attribute, 0))
        return b.maximum(b.minimum(value, limit), -limit) if limit > 0 else value

    kept = b.logistic(gate(_FORGET, cell))
    let_in = b.logistic(gate(_INPUT, cell)) if lstm.optional(_INPUT[0]) else b.sub(1.0, kept)
    news = b.mul(let_in, squashed(gate(_CELL, cell)))
    cell = clipped(b.add(b.mul(kept, cell), news), "cell_clip")
    result = b.mul(b.logistic(gate(_OUTPUT, cell)), squashed(cell))
    if projection := lstm.optional(_PROJECTION):
        projected = b.fully_connected(result, projection, lstm.optional(_PROJECTION_BIAS))
        result = clipped(projected, "proj_clip")
    return result, cell


@rule(Op("unidirectional_sequence_lstm", Any("x"), fused=True), numerics=Numerics.LOSSY)
def unroll_lstm(m: Match) -> Value:
    """Each step gets ops of its own; a first run is the same, but no state reaches the next run."""
    lstm, b = m.root, m.build
    for value in lstm.operands:
        require_f32(m, value)
    act = lstm.attrs.get("act", "none")
    m.require(act in ("none", "tanh", *CLAMPS), f"{lstm} has a fused {act}")
    m.require(not any(lstm.inputs[_FIRST_NORM:]), f"{lstm} normalizes its gates")
    m.require(not lstm.attrs.get("diagonal_recurrent_tensors"), "its weights are diagonals")
    time = 0 if lstm.attrs.get("time_major") else 1
    steps, batch = m.require(m.size(m.x, time), "it has no steps"), m.size(m.x, 1 - time)

    def initial(state: Value) -> Value:
        if not state.variable:
            return b.reshape(state, [batch, -1])
        m.require(len(m.graph.readers(state)) == 1, f"another op shares the state {state}")
        m.require(not m.graph.is_output(state), f"the state {state} is an output of the model")
        data = state.array if state.constant else np.zeros(state.dims, np.float32)
        return constant(data.reshape(batch, -1))

    hidden, cell = (initial(lstm.input(position)) for position in _STATES)
    results = []
    for x in b.results("unpack", m.x, num=steps, axis=time):
        hidden, cell = _step(b, lstm, x, hidden, cell)
        results.append(hidden)
    return b.pack(*results, values_count=steps, axis=time)


define_pass("unroll_unidirseqlstm", "Expands a sequence LSTM into ops for each step.", unroll_lstm)
