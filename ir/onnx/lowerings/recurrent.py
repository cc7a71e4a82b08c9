"""RNN, GRU and LSTM. A short sequence is unrolled; a long one becomes a loop."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant, provisional_id
from onetui.ir.onnx.axes import cut, parts, with_axis, without_axis
from onetui.ir.onnx.dialect import lowered, lowering
from onetui.ir.onnx.folding import FoldingBuilder
from onetui.ir.onnx.idioms import (
    counting,
    joined,
    moved,
    reshaped,
    shape_of,
    size_along,
    sizes_along,
)
from onetui.ir.onnx.lowerings.products import dense
from onetui.ir.onnx.reshaping import leading_sizes
from onetui.ir.types import TensorType

_MOST_UNROLLED = 8
_GATES = {"onnx.RNN": 1, "onnx.GRU": 3, "onnx.LSTM": 4}
_DEFAULT_ACTIVATIONS = {
    "onnx.RNN": ("Tanh",),
    "onnx.GRU": ("Sigmoid", "Tanh"),
    "onnx.LSTM": ("Sigmoid", "Tanh", "Tanh"),
}
# Each activation's parameters, with their defaults.
ACTIVATIONS: dict[str, dict[str, float]] = {
    "Relu": {},
    "Tanh": {},
    "Sigmoid": {},
    "Softsign": {},
    "Softplus": {},
    "LeakyRelu": {"alpha": 0.01},
    "ThresholdedRelu": {"alpha": 1.0},
    "Elu": {"alpha": 1.0},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "Affine": {"alpha": 1.0, "beta": 0.0},
    "ScaledTanh": {"alpha": 1.0, "beta": 1.0},
}

_Activation: TypeAlias = Callable[[Builder, Value], Value]
_Weights: TypeAlias = Mapping[str, Value]
# From the weights, one row of each sequence and the states: the new states, the hidden one first.
_Step: TypeAlias = Callable[[Builder, _Weights, Sequence[Value], Sequence[Value]], list[Value]]


def activated(b: Builder, x: Value, name: str, parameters: dict[str, float]) -> Value:
    if name == "Affine":
        return b.add(b.mul(x, parameters["alpha"]), parameters["beta"])
    if name == "ScaledTanh":
        return b.mul(b.tanh(b.mul(x, parameters["beta"])), parameters["alpha"])
    return lowered(b, name, x, **parameters)


def _activations(node: Node, directions: int) -> Iterator[_Activation]:
    """Yields each direction's activations. Only those with an alpha or beta consume one."""
    usual = _DEFAULT_ACTIVATIONS[node.op] * directions
    names = node["activations"] or usual
    require(len(names) >= len(usual), f"it needs {len(usual)} activations, not {len(names)}")
    given = {key: iter(node[f"activation_{key}"] or ()) for key in ("alpha", "beta")}
    for written in names:
        name = next((known for known in ACTIVATIONS if known.lower() == written.lower()), "")
        require(name, f"there is no activation {written}")
        parameters = {key: next(given[key], value) for key, value in ACTIVATIONS[name].items()}
        yield functools.partial(activated, name=name, parameters=parameters)


class _Cell:
    """One time step. `x` is the input already multiplied by its weights, with the bias added."""

    def __init__(self, node: Node, activations: Iterator[_Activation]) -> None:
        self.node = node
        self.activations = [next(activations) for _ in _DEFAULT_ACTIVATIONS[node.op]]

    def gate(self, b: Builder, which: int, x: Value) -> Value:
        if (limit := self.node["clip"]) is not None:
            x = b.minimum(b.maximum(x, -float(limit)), float(limit))
        return self.activations[which](b, x)

    def rnn(self, b: Builder, w: _Weights, x: Value, hidden: Value) -> list[Value]:
        return [self.gate(b, 0, b.add(x, dense(b, hidden, w["recurrent"])))]

    def gru(self, b: Builder, w: _Weights, x: Value, hidden: Value) -> list[Value]:
        size = size_along(hidden, -1)
        for_gates, for_new = b.results("split_v", x, [2 * size, size], 1, num_splits=2)
        gates = self.gate(b, 0, b.add(for_gates, dense(b, hidden, w["recurrent"])))
        update, reset = parts(b, gates, 1, 2)
        if self.node["linear_before_reset"]:
            recalled = b.mul(reset, dense(b, hidden, w["new"], w.get("new_bias")))
        else:
            recalled = dense(b, b.mul(reset, hidden), w["new"], w.get("new_bias"))
        new = self.gate(b, 1, b.add(for_new, recalled))
        return [b.add(b.mul(b.sub(1.0, update), new), b.mul(update, hidden))]

    def lstm(self, b: Builder, w: _Weights, x: Value, hidden: Value, cell: Value) -> list[Value]:
        input_gate, output_gate, forget_gate, new = parts(
            b, b.add(x, dense(b, hidden, w["recurrent"])), 1, 4
        )

        def with_peephole(gate: Value, name: str, state: Value) -> Value:
            return self.gate(b, 0, b.add(gate, b.mul(state, w[name])) if name in w else gate)

        input_gate = with_peephole(input_gate, "input_gate", cell)
        forget_gate = (
            b.sub(1.0, input_gate)
            if self.node["input_forget"]
            else with_peephole(forget_gate, "forget_gate", cell)
        )
        cell = b.add(b.mul(forget_gate, cell), b.mul(input_gate, self.gate(b, 1, new)))
        return [
            b.mul(with_peephole(output_gate, "output_gate", cell), self.activations[2](b, cell)),
            cell,
        ]

    def __call__(
        self, b: Builder, w: _Weights, rows: Sequence[Value], states: Sequence[Value]
    ) -> list[Value]:
        x, *running = rows
        new: list[Value] = getattr(self, self.node.op.removeprefix("onnx.").lower())(
            b, w, x, *states
        )
        # A sequence that has ended keeps its states.
        pairs = zip(new, states, strict=True)
        return [b.select_v2(running[0], *pair) for pair in pairs] if running else new


def _unrolled(
    b: Builder,
    step: _Step,
    weights: _Weights,
    sequences: Sequence[Value],
    states: Sequence[Value],
    stride: int,
) -> list[Value]:
    """Unrolls the steps. Returns the hidden state at every time, then the last states."""
    hidden = {}
    for time in range(size_along(sequences[0], 0))[::stride]:
        rows = [without_axis(b, cut(b, x, 0, time, 1), 0) for x in sequences]
        states = step(b, weights, rows, states)
        hidden[time] = with_axis(b, states[0], 0)
    return [b.concatenation(*(hidden[time] for time in sorted(hidden))), *states]


def _looped(
    b: Builder,
    step: _Step,
    weights: _Weights,
    sequences: Sequence[Value],
    states: Sequence[Value],
    stride: int,
) -> list[Value]:
    """Like `_unrolled`, with a loop. Constant weights are in its body, and are prepared once."""
    passed = {name: value for name, value in weights.items() if not value.constant}
    count = sizes_along(b, sequences[0], 0)
    shape = joined(b, leading_sizes(b, sequences[0], 2), size_along(states[0], 1))
    history = b.fill(shape, np.zeros((), states[0].dtype.numpy))
    start = constant(0) if stride > 0 else b.sub(count, 1)
    carried = [start, history, *states, *sequences, *passed.values()]
    cond, body = FoldingBuilder(), FoldingBuilder()
    now, filling, *_ = [cond.input(TensorType(v.dtype, shape_of(v))) for v in carried]
    stop = sizes_along(cond, filling, 0) if stride > 0 else -1
    time, history, *rest = [body.input(TensorType(v.dtype, shape_of(v))) for v in carried]
    states, fixed = rest[: len(states)], rest[len(states) :]
    inner = {
        name: Value(provisional_id(), value.type, value.name, value.constant)
        for name, value in weights.items()
    } | dict(zip(passed, fixed[len(sequences) :], strict=True))
    states = step(body, inner, [body.gather(x, time) for x in fixed[: len(sequences)]], states)
    corner = body.mul(constant([1, 0, 0]), time)
    history = body.dynamic_update_slice(history, with_axis(body, states[0], 0), corner)
    results = b.results(
        "while",
        *carried,
        cond=cond.graph(cond.not_equal(now, stop)),
        body=body.graph([body.add(time, stride), history, *states, *fixed]),
    )
    return list(results[1 : 2 + len(states)])


def _direction(b: Builder, node: Node, index: int, x: Value) -> tuple[Value, _Weights]:
    """One direction's input times its weights, for all times at once, and its other weights."""

    def own(operand: int) -> Value | None:
        value = node.optional(operand)
        return value and without_axis(b, cut(b, value, 0, index, 1), 0)

    forward, recurrent, biases, peepholes = map(own, (1, 2, 3, 7))
    assert forward and recurrent
    weights = {"recurrent": recurrent}
    size = recurrent.dims[1]
    bias = None
    if node.op == "onnx.GRU":
        weights["recurrent"] = cut(b, recurrent, 0, 0, 2 * size)
        weights["new"] = cut(b, recurrent, 0, 2 * size, size)
    if biases:
        bias, later = parts(b, biases, 0, 2)
        if node.op == "onnx.GRU":  # the reset gate may scale this part of the bias
            weights["new_bias"] = cut(b, later, 0, 2 * size, size)
            later = b.pad(cut(b, later, 0, 0, 2 * size), [[0, size]])
        bias = b.add(bias, later)
    if peepholes:
        weights |= zip(
            ("input_gate", "output_gate", "forget_gate"), parts(b, peepholes, 0, 3), strict=True
        )
    return dense(b, x, forward, bias), weights


def _are_whole(lengths: Value, count: Dim) -> bool:
    """Whether every sequence is known to last for all `count` steps."""
    if not lengths.constant or isinstance(count, Dynamic):
        return False
    return min(lengths.ints, default=count) >= count


@lowering("RNN", "GRU", "LSTM", widen=True)
def recurrent(b: Builder, node: Node) -> list[Value]:
    def time_first(value: Value) -> Value:
        return moved(b, value, 0, 1) if node.attrs.get("layout") else value

    x, lengths = time_first(node.input(0)), node.optional(4)
    require(x.rank == 3, f"the input must have 3 dimensions, not {x.rank}")
    count, batch, _ = shape_of(x)
    strides = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}.get(node["direction"], [])
    require(strides, f"there is no direction {node['direction']}")
    require(count != 0, "the sequence is empty")
    size = node["hidden_size"] or node.input(2).dims[-1]
    wanted = (len(strides), _GATES[node.op] * size, size)
    require(node.input(2).dims == wanted, f"the recurrent weights must be {list(wanted)}")
    zero = np.zeros((), x.dtype.numpy)
    starts = [
        given and time_first(given)
        for given in map(node.optional, (5, 6) if node.op == "onnx.LSTM" else (5,))
    ]

    def initial(start: Value | None, index: int) -> Value:
        if start:
            return without_axis(b, cut(b, start, 0, index, 1), 0)
        if isinstance(batch, int):
            return constant(np.full((batch, size), zero))
        return b.fill(joined(b, sizes_along(b, x, 1), size), zero)

    running = []
    if lengths and not _are_whole(lengths, count):
        clock = b.cast(counting(b, sizes_along(b, x, 0)), dtype=lengths.dtype)
        running = [b.less(b.reshape(clock, [-1, 1, 1]), reshaped(b, lengths, [batch, 1]))]
    activations = _activations(node, len(strides))
    results = []
    scan = _unrolled if isinstance(count, int) and count <= _MOST_UNROLLED else _looped
    for index, stride in enumerate(strides):
        projected, weights = _direction(b, node, index, x)
        states = [initial(start, index) for start in starts]
        cell = _Cell(node, activations)
        y, *states = scan(b, cell, weights, [projected, *running], states, stride)
        if running:
            y = b.select_v2(running[0], y, zero)
            begun = b.gather(running[0], 0)
            states = [b.select_v2(begun, state, zero) for state in states]
        results.append([with_axis(b, y, 1), *(with_axis(b, state, 0) for state in states)])
    histories, *finals = zip(*results, strict=True)
    y = b.concatenation(*histories, axis=1)
    y = moved(b, y, 2, 0) if node.attrs.get("layout") else y
    return [y, *(time_first(b.concatenation(*states)) for states in finals)]
