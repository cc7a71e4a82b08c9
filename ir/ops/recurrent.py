"""Recurrent layers. All but the GRU keep their state in variable tensors."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from onetui.ir.declaration import OneOf, op
from onetui.ir.errors import require
from onetui.ir.geometry import ACTIVATION, dims_of_rank
from onetui.ir.graph import Node, Value
from onetui.ir.ops.cells import GATES, directions, require_shape
from onetui.ir.ops.layers import check_bias
from onetui.ir.traits import Traits
from onetui.ir.types import Quantization, Shape, TensorType

if TYPE_CHECKING:
    from onetui.ir.builder import Builder

_COMMON = {"act": ACTIVATION, "asymmetric_quantize_inputs": False}
_LSTM = {**_COMMON, "cell_clip": 0.0, "proj_clip": 0.0, "intermediates": ()}
_RNN_FORMULA = "hₜ = act(weights·xₜ + recurrent·hₜ₋₁ + bias)"
_LSTM_FORMULA = (
    "cₜ = f·cₜ₋₁ + i·g, hₜ = o·act(cₜ); i, f, o = logistic(W·xₜ + R·hₜ₋₁ + b), g = act(…)"
)


def sequence_shape(node: Node) -> tuple[int, int, bool]:
    """The steps, the batch, and whether time is the input's first axis."""
    if node.op in ("rnn", "lstm"):
        return 1, dims_of_rank(node.input(0), 2, "input")[0], True
    first, second, _ = dims_of_rank(node.input(0), 3, "input")
    return (first, second, True) if node["time_major"] else (second, first, False)


def _separate(node: Node) -> bool:
    return node.op.startswith("bidirectional") and not node["merge_outputs"]


def _is_basic(node: Node) -> bool:
    return node.op == "lstm" and node["kernel_type"] == "basic"


def _basic_shapes(node: Node) -> list[Shape]:
    """Returns the shapes of the hidden state, cell state, joined input and state, and gates."""
    names = "input, hidden state, weights, bias and cell state"
    require(len(node.inputs) == 5 and all(node.inputs), f"the basic kernel takes the {names}")
    batch, depth = dims_of_rank(node.input(0), 2, "input")
    cells = dims_of_rank(node.input(1), 2, "hidden state")[1]
    state = batch, cells
    shapes = state, (4 * cells, depth + cells), (4 * cells,), state
    for value, shape in zip(node.operands[1:], shapes, strict=True):
        require_shape(value, shape)
    return [state, state, (batch, depth + cells), (batch, 4 * cells)]


def _elements(node: Node) -> list[TensorType]:
    if _is_basic(node):
        hidden, state = node.input(1).type, node.input(4).type
        sums = TensorType(state.dtype, None, state.quant and Quantization(2**-12))
        return [hidden, state, node.input(0).type, sums]
    count = 2 if _separate(node) else 1
    return [node.input(0).type] * count


def _shapes(node: Node) -> list[Shape]:
    if _is_basic(node):
        return _basic_shapes(node)
    passes, outer = directions(node), node.input(0).dims[:-1]
    for direction in passes:
        require(direction.input.dims[:-1] == outer, "the two inputs differ in batch or length")
        direction.check(
            sequence_shape(node)[1], node.attrs.get("diagonal_recurrent_tensors", False)
        )
    widths = [direction.width for direction in passes]
    return [(*outer, width) for width in (widths if _separate(node) else [sum(widths)])]


def _macs(node: Node) -> int:
    """Every weight matrix is used once for each time step of each sequence."""
    matrices = (v for v in node.operands[1:] if v.rank == 2 and v.is_fixed)
    return math.prod(node.input(0).dims[:-1]) * sum(value.type.size for value in matrices)


_RECURRENT = Traits(layer=True, macs=_macs)


def _declare(name: str, operands: Iterable[str], meaning: str, **attrs: Any) -> None:
    slots = " ".join(f"{operand}:number" for operand in ("input", *operands))
    formula, common = (_LSTM_FORMULA, _LSTM) if "lstm" in name else (_RNN_FORMULA, _COMMON)
    op(
        name,
        slots,
        meaning,
        formula,
        attrs=common | attrs,
        result=_elements,
        pure=False,
        several=name.startswith("bidirectional"),
        traits=_RECURRENT,
    )(_shapes)


def _both(names: Iterable[str]) -> list[str]:
    return [f"{side}_{name}" for side in ("forward", "backward") for name in names]


_RNN_PARTS = ["weights", "recurrent_weights", "bias", "state"]
_LSTM_PARTS = [
    *(f"{source}_to_{gate}?" for source in ("input", "recurrent") for gate in GATES),
    *(f"cell_to_{gate}?" for gate in GATES if gate != "cell"),
    *(f"{gate}_bias?" for gate in GATES),
    "projection?",
    "projection_bias?",
]
_LSTM_STATES = ["output_state?", "cell_state?"]
_ONE_WAY_LSTM = [*_LSTM_PARTS, *_LSTM_STATES, *(f"{gate}_norm?" for gate in GATES)]

_declare("rnn", _RNN_PARTS, "One step of a plain recurrent layer.")
_declare(
    "unidirectional_sequence_rnn",
    _RNN_PARTS,
    "Runs a plain recurrent layer along a sequence.",
    time_major=False,
)
_declare(
    "bidirectional_sequence_rnn",
    [*_both(_RNN_PARTS), "auxiliary?", *_both(["auxiliary_weights?"])],
    "Runs two plain recurrent layers along a sequence, one from each end.",
    time_major=False,
    merge_outputs=False,
)
_declare(
    "lstm",
    _ONE_WAY_LSTM,
    "One step of a long short-term memory layer. The basic kernel has five operands: input, "
    "hidden state, weights, bias and cell state.",
    kernel_type=OneOf("full", "basic"),
)
_declare(
    "unidirectional_sequence_lstm",
    _ONE_WAY_LSTM,
    "Runs a long short-term memory layer along a sequence.",
    time_major=False,
    diagonal_recurrent_tensors=False,
)
_declare(
    "bidirectional_sequence_lstm",
    [
        *_both(_LSTM_PARTS),
        *_both(_LSTM_STATES),
        "auxiliary?",
        *_both([f"auxiliary_to_{gate}?" for gate in GATES]),
    ],
    "Runs two long short-term memory layers along a sequence, one from each end.",
    time_major=True,
    merge_outputs=False,
)


@op(
    "svdf",
    "input:number feature_weights:number time_weights:number bias?:number state:number",
    "Filters each frame, remembers the last results, and filters those over time.",
    "y[u] = act(bias[u] + Σ time_weights[f,t]·(feature_weights[f]·xₜ)), `rank` filters f per unit",
    attrs={**_COMMON, "rank": 1},
    pure=False,
    traits=_RECURRENT,
)
def svdf(node: Node) -> Shape:
    batch, depth = dims_of_rank(node.input(0), 2, "input")
    filters, memory = dims_of_rank(node.input(2), 2, "time weights")
    rank = node["rank"]
    require(rank > 0 and filters % rank == 0, f"{filters} filters do not divide by rank {rank}")
    for index, shape in ((1, (filters, depth)), (4, (batch, filters * memory))):
        require_shape(node.input(index), shape)
    check_bias(node.optional(3), filters // rank)
    return batch, filters // rank


def _gru_layers(node: Node) -> list[tuple[Value, Value | None]]:
    """The weights and bias that meet the input, then those that meet the state.

    ONE's fusion and interpreter put the input's first, whatever the operands' names say. Its
    recipes follow the names, which shows wherever the input and the state differ in width.
    """
    layers = [(node.input(1), node.optional(2)), (node.input(3), node.optional(4))]
    return layers if node.input(1).dims[-1:] == node.input(0).dims[-1:] else layers[::-1]


def _unrolled_gru(b: Builder, node: Node) -> Value:
    from_input, from_state = _gru_layers(node)
    steps, batch, _ = node.input(0).dims
    state = b.reshape(node.input(5), [batch, -1])
    drives = b.reshape(b.fully_connected(node.input(0), *from_input), [steps, batch, -1])
    states = []
    for drive in b.results("unpack", drives, num=steps):
        x = b.results("split", 1, drive, num_splits=3)
        h = b.results("split", 1, b.fully_connected(state, *from_state), num_splits=3)
        keep, reset = (b.logistic(b.add(x[gate], h[gate])) for gate in (0, 1))
        candidate = b.tanh(b.add(x[2], b.mul(reset, h[2])))
        state = b.add(b.mul(keep, state), b.mul(b.sub(1.0, keep), candidate))
        states.append(state)
    kept = states if node["return_sequences"] else [state]
    return b.pack(*kept, values_count=len(kept))


@op(
    "gru",
    "input:floating hidden_hidden:number hidden_hidden_bias?:floating"
    " hidden_input:number hidden_input_bias?:floating state:floating",
    "Runs a gated recurrent unit along the first axis, from a given state.",
    "hₜ = z·hₜ₋₁ + (1 − z)·tanh(Wₙxₜ + r·Rₙhₜ₋₁), with z, r = logistic(W·xₜ + R·hₜ₋₁)",
    # As in ONE, `act` and `time_major` are kept but not used.
    attrs={"act": ACTIVATION, "return_sequences": False, "time_major": False},
    expand=_unrolled_gru,
    traits=_RECURRENT,
)
def gru(node: Node) -> Shape:
    steps, batch, depth = dims_of_rank(node.input(0), 3, "input")
    state = node.input(5)
    width = state.dims[-1]
    require(steps > 0, "the sequence is empty")
    require(state.type.size == batch * width, f"the state {state.type} has no batch of {batch}")
    for (weights, bias), size in zip(_gru_layers(node), (depth, width), strict=True):
        require_shape(weights, (3 * width, size))
        check_bias(bias, 3 * width)
    return steps if node["return_sequences"] else 1, batch, width
