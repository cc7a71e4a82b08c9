"""How one element of a convolution or a dense layer is computed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from onetui.ir import Array, DType, Error, Node, TensorType, Value
from onetui.ir.builder import expansion
from onetui.ir.dtypes import NARROW_FLOATS
from onetui.ir.geometry import Window
from onetui.kernels_cy.rescale import QuantizeRows
from onetui.runtime.arithmetic.breakdown import CalculationStep, float_steps
from onetui.runtime.bindings.layers import filters_of, geometry_of
from onetui.runtime.fallback import lacks_lowering
from onetui.runtime.linear import zero_point
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import Trace
from onetui.tensors.regions import Index, unravelled
from onetui.wording import counted

_LAYERS = ("conv_2d", "depthwise_conv_2d", "fully_connected")
# What may stand between the layer in an ONNX op's lowering and the op's result.
_LAYOUT_AND_TYPE_OPS = ("transpose", "reshape", "squeeze", "expand_dims", "cast", "quantize")
_ONLY_LAYERS = "only a 2-D convolution or a dense layer has a calculation breakdown"


@dataclass(frozen=True, eq=False)
class Element:
    """The calculation of one element. Arrays have one filter's shape: [rows, columns, depth]."""

    op: str  # the core op that computes it
    index: Index  # in that op's result
    window: str  # the part of the input that it reads
    first_channel: int
    inputs: Array
    padding: Array  # true where the window hangs over the input's edge
    input_zero: int
    weights: Array  # minus their zero point
    weight_zero: int
    products: Array
    steps: tuple[CalculationStep, ...]
    stored: int | float  # what the tensor holds
    agrees: bool  # with the last step: exactly for integers, and within rounding for floats
    real: float | None = None  # what a quantized `stored` stands for
    unrounded: float | None = None  # the accumulator as a real number
    notes: tuple[str, ...] = ()


class LayerBreakdown:
    """The layer that computes a value, with the tensors that reach it.

    Making one may be slow, and raises Error if there is none. Explaining an element is quick.
    """

    def __init__(self, trace: Trace, value: Value) -> None:
        node = trace.graph.producers.get(value.id)
        if node is None or value.id != node.output.id:
            raise Error(f"no layer computes {value}: {_ONLY_LAYERS}")
        self._result = trace.tensor(value)
        self._arithmetic = trace.cache.arithmetic
        self._after: list[Node] = []
        self._notes: list[str] = []
        if node.op not in _LAYERS:
            trace, node = self._lowered(trace, node)
        self._input, self._own_result = trace.tensor(node.input(0)), trace.tensor(node.output)
        if not self._own_result.size:
            raise Error("it has no elements")
        self._node = _concrete(node, trace.tensor, _widened)
        self._geometry = geometry_of(self._node)
        self._filters = filters_of(self._node)
        self._rounding = self._arithmetic.layer_rounding(self._node)

    def _lowered(self, trace: Trace, node: Node) -> tuple[Trace, Node]:
        refusal = Error(f"{node.op} computes {node.output}: {_ONLY_LAYERS}")
        if not (node.decl and node.decl.expand) or node.graphs or lacks_lowering(node):
            raise refusal
        graph = expansion(_concrete(node, trace.tensor))
        layer = graph.producers.get(graph.outputs[0].id)
        while layer and layer.op in _LAYOUT_AND_TYPE_OPS:
            self._after.append(layer)
            layer = graph.producers.get(layer.input(0).id)
        if layer is None or layer.op not in _LAYERS:
            raise refusal
        layout = "" if layer.op == "fully_connected" else ", channels last"
        if layer.input(0).dtype is not node.input(0).dtype:
            layout += f", on the input as {layer.input(0).dtype}"
        self._notes.append(f"{node.op} runs as {layer.op}{layout}.")
        cache = TensorCache(arithmetic=self._arithmetic)
        return Trace(graph, [trace.tensor(value) for value in graph.inputs], cache), layer

    def element(self, index: Index) -> Element:
        stored = self._result[index].item()
        node = self._node
        geometry = self._geometry
        for move in self._after:
            index = _source(move, index)
        image, row, column, channel = unravelled(
            int(np.ravel_multi_index(index, self._own_result.shape)),
            (geometry.batch, geometry.rows.steps, geometry.columns.steps, len(self._filters)),
        )
        weights = self._filters.weights[channel]
        notes = self._notes.copy()
        depth = weights.shape[-1]
        first = channel // (len(self._filters) * depth // geometry.channels) * depth
        rows, columns = _taps(geometry.rows, row), _taps(geometry.columns, column)
        pixels, input_scale = self._image(image, notes)
        inside = np.outer(_within(rows, len(pixels)), _within(columns, pixels.shape[1]))
        padding = np.broadcast_to(~inside[..., None], weights.shape)
        zero = zero_point(node.input(0))
        input_rows = pixels[..., first : first + depth].take(rows, 0, mode="clip")
        wide = np.float64 if weights.dtype.kind == "f" else np.int64
        inputs = np.where(padding, zero, input_rows.take(columns, 1, mode="clip").astype(wide))
        with np.errstate(all="ignore"):
            products = (inputs - zero) * weights.astype(wide)
            steps = [*self._steps(products, channel, input_scale)]
        computed = steps[-1].value
        real = unrounded = None
        if node.output.type.is_quantized:
            real = (self._own_result[index].item() - node.output.zero_point) * node.output.scale
            unrounded = steps[1].value * node.input(0).scale * float(self._filters.scales[channel])
        if isinstance(computed, int) and self._result.dtype != self._own_result.dtype:
            dtype = DType.of(self._result)
            shift = dtype.limits[0] - node.output.dtype.limits[0]
            steps.append(CalculationStep(f"as {dtype}", f"{computed} + {shift}", computed + shift))
            computed += shift
        window = "" if node.op == "fully_connected" else f"{_span(rows)}, {_span(columns)}, "
        return Element(
            op=node.op,
            index=index,
            window=f"[{image}, {window}{_span(np.arange(first, first + depth))}]",
            first_channel=first,
            inputs=inputs,
            padding=padding,
            input_zero=zero,
            weights=weights,
            weight_zero=_weight_zero(node.input(1), channel),
            products=products,
            steps=tuple(steps),
            stored=stored,
            agrees=self._agree(computed, stored, products * input_scale, channel),
            real=real,
            unrounded=unrounded,
            notes=tuple(notes),
        )

    def _image(self, number: int, notes: list[str]) -> tuple[Array, float]:
        """Returns one image as the layer multiplies it, and its scale if quantized dynamically."""
        geometry, weights = self._geometry, self._node.input(1)
        images = self._input.reshape(geometry.batch, geometry.rows.size, geometry.columns.size, -1)
        pixels = images[number]
        blocks = bool(weights.type.quant and weights.type.quant.block)
        blocks &= self._node.op == "fully_connected"
        if pixels.dtype.kind in "iu" or (self._filters.weights.dtype.kind == "f" and not blocks):
            return pixels, 1.0
        quantized = np.empty(pixels.shape, np.int16)
        scale = np.empty(1, np.float32)
        quantize = QuantizeRows(1, pixels.size, self._rounding.asymmetric or blocks)
        quantize(np.ascontiguousarray(pixels, np.float32), quantized, scale)
        notes.append(f"The float input is first quantized to 8 bits, with scale {scale[0]:.5g}.")
        return (quantized * scale, 1.0) if blocks else (quantized, float(scale[0]))

    def _steps(
        self, products: Array, channel: int, input_scale: float
    ) -> Iterator[CalculationStep]:
        node, filters = self._node, self._filters
        total, bias = products.sum().item(), filters.bias[channel].item()
        scale = float(filters.scales[channel])
        yield CalculationStep("sum", counted(products.size, "product"), total)
        if node.input(0).dtype.kind != "f":
            yield from self._arithmetic.breakdown(node, total, bias, scale)
            return
        if hybrid := isinstance(total, int):
            formula = f"{total} × {input_scale:.5g} × {scale:.5g}"
            total *= input_scale * scale
            yield CalculationStep("to float", formula, total, "input's and weights' scale")
        yield from float_steps(node, total, bias, hybrid and node.op == "fully_connected")

    def _agree(self, computed: float, stored: float, products: Array, channel: int) -> bool:
        if isinstance(computed, int) or not (math.isfinite(computed) and math.isfinite(stored)):
            return computed == stored or (math.isnan(computed) and math.isnan(stored))
        # The kernel adds in another order. Each addition may lose half a unit in the last place.
        filters, dtype = self._filters, DType.of(self._result)
        scale = filters.scales[channel] if filters.weights.dtype.kind != "f" else 1
        size = np.abs(products).sum() * scale + abs(filters.bias[channel])
        allowed = (products.size + 4) * np.finfo(self._node.output.dtype.numpy).eps / 2 * size
        if dtype in NARROW_FLOATS:
            allowed += float(np.spacing(np.abs(np.array(stored, dtype.numpy))))
        return bool(abs(computed - stored) <= allowed)


def _widened(value: Value) -> Value:
    """Returns the value as float32 if it is a narrower float, as layers compute it."""
    if value.dtype not in NARROW_FLOATS:
        return value
    wide = Value(value.id, TensorType(DType.F32, value.type.shape))
    return wide.as_constant(value.array.astype(np.float32)) if value.constant else wide


def _concrete(
    node: Node, tensor: Callable[[Value], Array], then: Callable[[Value], Value] = lambda v: v
) -> Node:
    """Returns the node with this run's shapes, and every operand but the first as a constant."""

    def shaped(value: Value) -> Value:
        return then(value.with_type(value.type.with_shape(tensor(value).shape)))

    rest = (value and then(value.as_constant(tensor(value))) for value in node.inputs[1:])
    return node.with_values((shaped(node.input(0)), *rest), tuple(map(shaped, node.outputs)))


def _source(move: Node, index: Index) -> Index:
    """Returns the index in a layout op's input that an element of its result comes from."""
    if move.op == "transpose":
        return tuple(index[axis] for axis in np.argsort(move.input(1).ints))
    return unravelled(int(np.ravel_multi_index(index, move.output.dims)), move.input(0).dims)


def _taps(window: Window, step: int) -> Array:
    return step * window.stride - window.before + np.arange(window.taps) * window.dilation


def _within(positions: Array, size: int) -> Array:
    return (positions >= 0) & (positions < size)


def _span(positions: Array) -> str:
    if len(positions) == 1:
        return str(positions[0])
    stride = positions[1] - positions[0]
    span = f"{positions[0]}..{positions[-1]}"
    return f"{span} by {stride}" if stride > 1 else span


def _weight_zero(weights: Value, channel: int) -> int:
    quant = weights.type.quant
    if quant is None or quant.block or not quant.zero_points.size:
        return 0
    return int(quant.zero_points[channel % quant.zero_points.size])
