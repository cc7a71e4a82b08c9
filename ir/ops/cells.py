"""The parts of a recurrent layer, gathered from the long operand lists of its ops."""

from __future__ import annotations

import math
from dataclasses import dataclass

from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank
from onetui.ir.graph import Node, Value

GATES = ("input", "forget", "cell", "output")


def require_shape(value: Value, shape: tuple[int, ...]) -> None:
    require(value.dims == shape, f"{value} is {value.type}, not {list(shape)}")


@dataclass(frozen=True)
class Direction:
    """One pass over a sequence. Each tuple has an entry for each gate, or none at all.

    An RNN has one gate. An LSTM has GATES, less the first where it is one minus the second.
    """

    input: Value
    weights: tuple[Value, ...]
    recurrent: tuple[Value, ...]
    bias: tuple[Value, ...]
    states: tuple[Value, ...]  # the hidden state, then an LSTM's cell state
    auxiliary: Value | None = None  # a second input
    auxiliary_weights: tuple[Value, ...] = ()
    peepholes: tuple[Value, ...] = ()  # the cell gate has none
    norms: tuple[Value, ...] = ()
    projection: Value | None = None
    projection_bias: Value | None = None

    @property
    def cells(self) -> int:
        return dims_of_rank(self.weights[0], 2, "weights")[0]

    @property
    def width(self) -> int:
        """The size of the hidden state, which is also that of the result."""
        return dims_of_rank(self.projection, 2, "projection")[0] if self.projection else self.cells

    def check(self, batch: int, diagonal: bool) -> None:
        cells, width = self.cells, self.width
        expected: list[tuple[tuple[Value | None, ...], tuple[int, ...]]] = [
            (self.weights, (cells, self.input.dims[-1])),
            (self.recurrent, (cells,) if diagonal and cells == width else (cells, width)),
            ((*self.bias, *self.peepholes, *self.norms), (cells,)),
            ((self.projection,), (width, cells)),
            ((self.projection_bias,), (width,)),
        ]
        if self.auxiliary:
            expected += [
                ((self.auxiliary,), (*self.input.dims[:-1], self.auxiliary.dims[-1])),
                (self.auxiliary_weights, (cells, self.auxiliary.dims[-1])),
            ]
        for values, shape in expected:
            for value in filter(None, values):
                require_shape(value, shape)
        for state, size in zip(self.states, (width, cells), strict=False):
            fits = math.prod(state.dims) == batch * size
            require(fits, f"the state {state} is {state.type}, not [{batch}, {size}]")


def directions(node: Node) -> list[Direction]:
    """The forward pass, and for a bidirectional op the backward one."""
    if node.op in ("rnn", "unidirectional_sequence_rnn"):
        return [_rnn(node, 1)]
    if node.op in ("lstm", "unidirectional_sequence_lstm"):
        return [_lstm(node, 1, states=18, norms=20)]
    if node.op == "bidirectional_sequence_rnn":
        return [_rnn(node, 1, 10), _rnn(node, 5, 11)]
    return [_lstm(node, 1, states=35, auxiliary=40), _lstm(node, 18, states=37, auxiliary=44)]


def _present(node: Node, index: int | None) -> Value | None:
    """Old converters wrote an omitted operand as an empty tensor."""
    value = None if index is None else node.optional(index)
    return value if value and 0 not in value.dims else None


def _inputs(
    node: Node, backward: bool, auxiliary: Value | None, weighted: bool
) -> tuple[Value, Value | None]:
    """An auxiliary input without weights of its own is what the backward pass reads."""
    require(auxiliary or not weighted, "there are weights for an auxiliary input that is missing")
    if weighted:
        return node.input(0), auxiliary
    return auxiliary if backward and auxiliary else node.input(0), None


def _rnn(node: Node, first: int, auxiliary: int | None = None) -> Direction:
    extra = _present(node, auxiliary)
    input, second = _inputs(node, first > 1, _present(node, 9), extra is not None)
    weights, recurrent, bias, state = ((node.input(first + i),) for i in range(4))
    return Direction(
        input,
        weights=weights,
        recurrent=recurrent,
        bias=bias,
        states=state,
        auxiliary=second,
        auxiliary_weights=(extra,) if extra else (),
    )


def _lstm(
    node: Node, first: int, states: int, norms: int | None = None, auxiliary: int | None = None
) -> Direction:
    skipped = 0 if _present(node, first) else 1

    def gates(
        start: int | None, what: str, count: int = 4, needed: bool = True
    ) -> tuple[Value, ...]:
        found = [_present(node, start and start + i) for i in range(skipped, count)]
        require(all(found) or not (needed or any(found)), f"some gates lack their {what}")
        return tuple(filter(None, found))

    extra = gates(auxiliary, "auxiliary weights", needed=False)
    input, second = _inputs(node, first > 1, _present(node, 39), bool(extra))
    return Direction(
        input,
        weights=gates(first, "weights"),
        recurrent=gates(first + 4, "recurrent weights"),
        bias=gates(first + 11, "bias"),
        states=(node.input(states), node.input(states + 1)),
        auxiliary=second,
        auxiliary_weights=extra,
        peepholes=gates(first + 8, "peephole", count=3, needed=False),
        norms=gates(norms, "layer norm", needed=False),
        projection=_present(node, first + 15),
        projection_bias=_present(node, first + 16),
    )
