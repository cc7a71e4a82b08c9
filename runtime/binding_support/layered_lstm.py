"""TFLite Micro's integer LSTM, which it builds from its dense, logistic, tanh and mul kernels."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import Array, DType, Node, Quantization, TensorType, Value, require
from onetui.ir.ops.cells import Direction, directions
from onetui.ir.ops.recurrent import sequence_shape
from onetui.runtime.arithmetic.micro import dense_rounding
from onetui.runtime.binding_support import arrays_by_id, require_dtypes
from onetui.runtime.binding_support import integer_functions as integer
from onetui.runtime.binding_support.elementwise import rescale
from onetui.runtime.context import Context
from onetui.runtime.linear import ConvGeometry, Filters, linear

_GATE_INPUT = 2.0**-12  # the scale of a gate before its activation
_GATE = 2.0**-15  # and after it


def is_plain(node: Node) -> bool:
    """Whether an LSTM has four gates and nothing else. TFLite Micro runs no other kind."""
    (layer,) = directions(node)
    extras = layer.peepholes or layer.norms or layer.projection
    return len(layer.weights) == 4 and not extras and node["act"] == "tanh"


def _saturated(numbers: Array, dtype: DType = DType.I16) -> Array:
    return np.asarray(numbers.clip(*dtype.limits))


class _Gates:
    """The four dense layers over one input."""

    def __init__(
        self, rows: int, input: Value, weights: tuple[Value, ...], biases: tuple[Value | None, ...]
    ) -> None:
        result = Value(0, TensorType(DType.I16, None, Quantization(_GATE_INPUT, 0)))
        geometry = ConvGeometry.of_rows(rows, weights[0].dims[1])
        self._shape = 4, rows, weights[0].dims[0]
        self._layers = [
            linear(
                geometry,
                Filters.of(matrix, bias, input.dtype).reshaped(1, 1, -1),
                input,
                result,
                "none",
                dense_rounding(input, bias),
            )
            for matrix, bias in zip(weights, biases, strict=True)
        ]

    def __call__(self, input: Array) -> Array:
        sums = np.empty(self._shape, np.int16)
        for layer, result in zip(self._layers, sums, strict=True):
            layer(np.ascontiguousarray(input), result)
        return sums.astype(np.int64)


class LayeredLstm:
    def __init__(self, node: Node) -> None:
        require(is_plain(node), "there is only a kernel for a plain LSTM with four gates and tanh")
        self._node = node
        self._layer: Direction = directions(node)[0]
        self._steps, self._batch, self._time_major = sequence_shape(node)
        layer = self._layer
        hidden, cell = layer.states
        require_dtypes([(hidden, layer.input.dtype), (cell, DType.I16)])
        for state in (hidden, cell):
            require(0 < state.scale < math.inf, f"the scale of {state} must be positive")
        self._from_input = _Gates(self._steps * self._batch, layer.input, layer.weights, layer.bias)
        self._from_hidden = _Gates(self._batch, hidden, layer.recurrent, (None,) * 4)

    def __call__(self, context: Context, *operands: Array) -> Array:
        layer, arrays = self._layer, arrays_by_id(self._node, operands)
        hidden, cell = (arrays[state.id].reshape(self._batch, -1) for state in layer.states)
        result = np.empty(self._node.output.dims, hidden.dtype)
        drives = self._from_input(arrays[layer.input.id]).reshape(4, *result.shape)
        for step in range(self._steps):
            context.check_stop()
            now = np.s_[..., step, :, :] if self._time_major else np.s_[..., step, :]
            hidden, cell = self._step(drives[now], hidden, cell)
            result[now] = hidden
        for variable, state in zip(layer.states, (hidden, cell), strict=True):
            context.assign(variable, state)
        return result

    def _step(self, drives: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        hidden_state, cell_state = self._layer.states
        sums = _saturated(drives + self._from_hidden(hidden))
        input_gate, forget_gate, output_gate = integer.logistic(sums[[0, 1, 3]], _GATE_INPUT)
        candidate = integer.tanh(sums[2], _GATE_INPUT)

        kept = integer.rescaled(forget_gate * cell, *rescale(_GATE))
        added = integer.rescaled(input_gate * candidate, *rescale(_GATE**2 / cell_state.scale))
        cell = _saturated(_saturated(kept) + _saturated(added))
        if (clip := float(np.float32(self._node["cell_clip"]))) > 0:
            bound = int(min(clip / cell_state.scale, DType.I16.limits[1]))
            cell = cell.clip(-bound, bound)

        squashed = integer.tanh(cell, 2.0 ** round(math.log2(cell_state.scale)))
        lsbs = integer.rescaled(squashed * output_gate, *rescale(_GATE**2 / hidden_state.scale))
        result = _saturated(lsbs + hidden_state.zero_point, hidden_state.dtype)
        return result.astype(hidden.dtype), cell.astype(np.int16)
