"""Rebuilds, on integers, the float ops that lie between dequantizes and a quantize."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from onetui.ir import Array, Builder, DType, Node, TensorType, Value, constant
from onetui.ir.graph import provisional_id
from onetui.ir.quantization import fixed_type, real_range, same_elements
from onetui.passes.engine.match import Declined
from onetui.passes.engine.working import WorkingGraph
from onetui.passes.rules.helpers import integer_ops as ops
from onetui.passes.rules.helpers.integer_weights import (
    fitted_constant,
    layer_constants,
    real_values,
    stored_as,
)
from onetui.runtime.context import Context
from onetui.runtime.plan import NodeRunner

_MOST_DEPTH, _MOST_OPS = 32, 2000  # float ops in a row, and in all
# An op whose own scale is coarser than the wanted one by more than this loses too many bits.
_MOST_COARSENING = 4
NO_KERNEL = "LiteRT has no quantized kernel for it"
NO_SCALE = "the model gives no scale for its result"
FLOAT_INPUT = "its input is not quantized"


class StaysFloat(Declined):
    """An op cannot run on integers."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(f"{node} stays in float: {reason}")
        self.node = node
        self.reason = reason


def _covering_type(node: Node, x: Value) -> TensorType:
    """Returns the type that holds an activation's result for every value that `x` can have."""
    grid = constant(np.linspace(*real_range(x.type), 1024, dtype=np.float32))
    copy = node.with_values((grid,), (node.output.with_type(grid.type),))
    return fitted_constant(NodeRunner(copy)([grid.array], Context())[0], x.dtype).type


class IntegerRegion:
    """Walks up from a float tensor to the dequantizes that it comes from.

    A `wanted` type is what the tensor will be rounded to. It goes up through the ops that commute
    with rounding, until it reaches the op that rescales. Where there is none, the scale of the
    dequantized tensor comes down instead.
    """

    def __init__(self, graph: WorkingGraph, build: Builder, dtype: DType) -> None:
        self.replaced: list[Node] = []
        self._graph = graph
        self._build = build
        self._dtype = dtype
        self._path: list[Node] = []  # from the quantize up to the op that is being rebuilt

    def result(self, value: Value, wanted: TensorType) -> Value:
        """Returns a float op's result as integers of this type, or raises StaysFloat."""
        if (stored := self._constant(value)) is not None:
            return stored_as(real_values(stored), wanted, stored.name)
        return self._requantized(self._integers(value, wanted), wanted)

    def _refuse(self, reason: str) -> NoReturn:
        raise StaysFloat(self._path[-1], reason) if self._path else Declined(reason)

    def _requantized(self, x: Value, wanted: TensorType) -> Value:
        if same_elements(x.type, wanted):
            return x
        return self._build.quantize(x, dtype=wanted.dtype, quant=wanted.quant)

    def _constant(self, value: Value) -> Value | None:
        """Returns the constant, quantized or not, that a float tensor is."""
        source = self._graph.producer(value)
        if source and source.op == "dequantize" and source.input(0).is_fixed:
            self.replaced.append(source)
            return source.input(0)
        return value if value.is_fixed else None

    def _integers(self, value: Value, wanted: TensorType | None) -> Value:
        """Returns a float tensor as integers. They have the wanted type only if that is free."""
        node = self._graph.producer(value)
        if node is None or value.dtype is not DType.F32:
            self._refuse(FLOAT_INPUT)
        self.replaced.append(node)
        if node.op == "dequantize":
            return self._signed(node.input(0))
        if len(self._path) > _MOST_DEPTH or len(self.replaced) > _MOST_OPS:
            self._refuse(FLOAT_INPUT)
        self._path.append(node)
        if not ops.has_integer_form(node):
            self._refuse(NO_KERNEL)
        is_shared = len(self._graph.consumers(value)) > 1 or self._graph.is_output(value)
        if is_shared and node.traits.macs:
            self._refuse("its result is also needed without rounding")
        if node.op in ops.BOUNDS:
            result = self._clamp(node, wanted)
        elif ops.shares_scale(node):
            result = self._with_shared_scale(node, value, wanted)
        elif node.traits.fixed_range:
            x = self._integers(node.input(0), None)
            result = self._rebuilt(node, {0: x}, fixed_type(x.dtype, node.traits.fixed_range))[0]
            self._check_fine_enough(result, wanted)
        elif found := self._scaling(node):
            result = self._scaled(node, *found, wanted)
        elif wanted is None and node.op in ops.GENTLE_ACTIVATIONS:
            x = self._integers(node.input(0), None)
            result = self._rebuilt(node, {0: x}, _covering_type(node, x))[0]
        elif wanted is None:
            self._refuse(NO_SCALE)
        elif node.traits.weights:
            result = self._layer(node, wanted)
        else:
            result = self._rescaling(node, wanted)
        self._path.pop()
        return result

    def _check_fine_enough(self, result: Value, wanted: TensorType | None) -> None:
        if wanted and result.scale > _MOST_COARSENING * ops.scale_of(wanted)[0]:
            self._refuse("TFLite prescribes a much coarser scale for its result than the model has")

    def _signed(self, x: Value) -> Value:
        if not ops.has_one_scale(x) or x.dtype not in (DType.I8, DType.U8, DType.I16):
            self._refuse("its input is not quantized to 8 or 16 bits with one scale")
        source = self._graph.producer(x)
        if source and ops.is_sign_swap(source):
            self.replaced.append(source)
            x = source.input(0)
        if x.constant:
            return stored_as(real_values(x), ops.signed(x.type), x.name)
        return self._requantized(x, ops.signed(x.type))

    def _operand(self, value: Value) -> Value:
        """Returns an operand of an op that rescales, in the dtype of that op's result."""
        stored = self._constant(value)
        if stored is None:
            x = self._integers(value, None)
            if x.dtype is self._dtype:
                return x
            if self._dtype is not DType.I16:
                self._refuse("it reads 16 bits and writes 8")
            # Seven more bits leave room for any zero point, and round nothing.
            return self._requantized(x, ops.elements(DType.I16, x.scale / 128))
        if ops.has_one_scale(stored) and ops.signed(stored.type).dtype is self._dtype is DType.I8:
            return self._signed(stored)
        real = real_values(stored)
        if not np.isfinite(real).all():
            self._refuse("its constant is not finite")
        return fitted_constant(real, self._dtype, stored.name)

    def _rebuilt(
        self, node: Node, operands: Mapping[int, Value], type: TensorType, op: str = ""
    ) -> tuple[Value, ...]:
        """Adds a copy of a node with some other operands, and results of this type."""
        inputs = dict(enumerate(node.inputs)) | dict(operands)
        outputs = tuple(
            Value(provisional_id(), type.with_shape(v.type.shape)) for v in node.outputs
        )
        built = Node(op or node.op, tuple(inputs.values()), outputs, node.attrs, node.name)
        if reason := ops.refusal(built):
            self._refuse(reason)
        self._build.nodes.append(built)
        return outputs

    def _clamp(self, node: Node, wanted: TensorType | None) -> Value:
        x = self._integers(node.input(0), wanted)
        low, high = ops.BOUNDS[node.op]
        if wanted and ops.clamps_within(wanted, (low, high)):
            return self._requantized(x, wanted)
        type = wanted if wanted and wanted.dtype is x.dtype else x.type
        is_relu = low == 0 and ops.clamps_within(type, (-np.inf, high))
        return self._rebuilt(node, {0: x}, type, op="relu" if is_relu else node.op)[0]

    def _with_shared_scale(self, node: Node, value: Value, wanted: TensorType | None) -> Value:
        data = {i: v for i, v in enumerate(node.inputs) if v and v.dtype is DType.F32}
        if len(data) == 1:
            upstream = wanted if ops.selects(node) else None
            operands = {i: self._integers(v, upstream) for i, v in data.items()}
        elif wanted:
            operands = {i: self.result(v, wanted) for i, v in data.items()}
        else:
            operands = {i: self._integers(v, None) for i, v in data.items()}
        first, *others = operands.values()
        if not all(same_elements(first.type, other.type) for other in others):
            self._refuse(NO_SCALE)
        if not ops.selects(node):
            self._check_fine_enough(first, wanted)
        position = [output.id for output in node.outputs].index(value.id)
        return self._rebuilt(node, operands, first.type)[position]

    def _scaling(self, node: Node) -> tuple[Value, Array] | None:
        """Returns the tensor and the factor, if a node multiplies by one number."""
        if node.op not in ("mul", "div"):
            return None
        orders = [node.operands, node.operands[::-1]] if node.op == "mul" else [node.operands]
        for x, other in orders:
            stored = self._constant(other)
            if stored is not None and stored.type.size == 1:
                number = real_values(stored)
                if 1e-12 < abs(number.item()) < 1e12:
                    return x, np.asarray(number if node.op == "mul" else 1 / number)
        if node.op == "div":
            self._refuse(NO_KERNEL)
        return None

    def _scaled(self, node: Node, value: Value, factor: Array, wanted: TensorType | None) -> Value:
        """A factor only changes the scale, so the scale on either side gives the other."""
        x = self._integers(value, wanted and ops.scaled(wanted, 1 / factor.item()))
        type = wanted if wanted and wanted.dtype is x.dtype else ops.scaled(x.type, factor.item())
        return self._rebuilt(node, {0: x, 1: fitted_constant(factor, x.dtype)}, type, op="mul")[0]

    def _rescaling(self, node: Node, wanted: TensorType) -> Value:
        data = {i: v for i, v in enumerate(node.inputs) if v and v.dtype is DType.F32}
        operands = {i: self._operand(v) for i, v in data.items()}
        for index, value in data.items():
            if (stored := self._constant(value)) is not None:
                if node.op in ("add", "sub"):
                    operands[index] = ops.coarse_enough_to_add(operands[index], wanted)
                self._check_constant(node, stored, operands[index], operands, wanted)
        return self._rebuilt(node, operands, wanted)[0]

    def _check_constant(
        self, node: Node, old: Value, new: Value, operands: Mapping[int, Value], wanted: TensorType
    ) -> None:
        """Refuses a constant whose rounding could move the result by more than half an LSB."""
        error = float(np.abs(real_values(new) - real_values(old)).max(initial=0))
        if node.op not in ("add", "sub"):
            reach = (
                abs(end) for v in operands.values() if v is not new for end in real_range(v.type)
            )
            error *= max(reach, default=1)
        if node.traits.macs:  # each result is a sum over one of the constant's axes
            error *= max(new.dims)
        if error > ops.scale_of(wanted)[0] / 2:
            self._refuse("its constant is not quantized, and would lose too much")

    def _layer(self, node: Node, wanted: TensorType) -> Value:
        slots = node.traits.weights
        assert slots is not None and slots.bias is not None and slots.channel_axis is not None
        weights = self._constant(node.input(slots.weights))
        if weights is None or not weights.type.is_quantized or weights.dtype.bits > 8:
            self._refuse("its weights are not quantized to 8 bits")
        bias = np.zeros(weights.dims[slots.channel_axis], np.float32)
        if given := node.optional(slots.bias):
            if (stored := self._constant(given)) is None:
                self._refuse("its bias is not a constant")
            bias = real_values(stored).reshape(-1)
        if not (weights.type.size and np.isfinite(bias).all()):
            self._refuse("its weights are empty, or its bias is not finite")
        x = self._operand(node.input(slots.input))
        weights, offsets = layer_constants(x, weights, slots.channel_axis, bias)
        operands = {slots.input: x, slots.weights: weights, slots.bias: offsets}
        return self._rebuilt(node, operands, wanted)[0]
