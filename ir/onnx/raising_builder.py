"""The builder that raisings write to. It puts transposes and QDQ ops in their usual places."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Protocol, TypeAlias

import numpy as np

from onetui.ir.builder import Builder, frozen
from onetui.ir.dims import Dim
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Graph, Node, Value, constant, provisional_id
from onetui.ir.inference import infer
from onetui.ir.onnx.idioms import shape_of
from onetui.ir.onnx.initializers import fits_float16, setting, transposed_constant
from onetui.ir.onnx.opsets import require_in_opset
from onetui.ir.onnx.schemas import PREFIX
from onetui.ir.onnx.tensors import OPAQUE
from onetui.ir.types import TensorType

Size: TypeAlias = int | Value  # known now, or an i64 vector of one element


class Surroundings(Protocol):
    """The part of the graph that runs before the node being raised."""

    def producer(self, value: Value) -> Node | None: ...

    def consumers(self, value: Value) -> Iterable[Node]: ...


def channels_last_order(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1)


class RaisingBuilder(Builder):
    """`b.Add(x, 1)` adds an ONNX op. `b.add(x, 1)` adds a core op, which is raised in its turn.

    In an ONNX op, a number takes the dtype of the last Value before it, and a list is i64.
    """

    def __init__(self, opset: int, around: Surroundings | None = None) -> None:
        super().__init__()
        self.opset = opset
        self._around = around or _NoSurroundings()
        self._producers: dict[int, Node] = {}

    def results(self, op: str, /, *operands: Any, **attrs: Any) -> tuple[Value, ...]:
        if not op[0].isupper():
            return super().results(op, *operands, **attrs)
        return self.onnx(op, operands, attrs)

    def onnx(
        self,
        op: str,
        operands: Sequence[Any],
        attrs: dict[str, Any],
        types: Sequence[TensorType] | int = 1,
    ) -> tuple[Value, ...]:
        """Adds an ONNX op. `types` are those of its results, or their number to infer them."""
        attrs = {name: frozen(value) for name, value in attrs.items() if value is not None}
        node = Node(PREFIX + op, _as_values(operands), (), attrs, version=self.opset)
        require_in_opset(node, self.opset)
        if isinstance(types, int):
            unknown = tuple(Value(provisional_id(), OPAQUE) for _ in range(types))
            inferred = infer(node.with_values(node.inputs, unknown))
            types = [TensorType(type.dtype, type.shape) for type in inferred[:types]]
        outputs = tuple(Value(provisional_id(), type) for type in types)
        self.nodes.append(node.with_values(node.inputs, outputs))
        self._producers |= dict.fromkeys((value.id for value in outputs), self.nodes[-1])
        return outputs

    def source(self, value: Value) -> Node | None:
        return self._producers.get(value.id) or self._around.producer(value)

    def producer(self, value: Value, *ops: str) -> Node | None:
        """Returns the node that computes a value, if it is one of these ONNX ops."""
        node = self.source(value)
        return node if node and node.is_onnx and node.op.removeprefix(PREFIX) in ops else None

    def is_new(self, value: Value) -> bool:
        return any(value in node.outputs for node in self.nodes)

    def relabelled(self, value: Value, **fields: Any) -> Value:
        """Gives the result of a new node another type or name."""
        new = replace(value, **fields)
        for index, node in enumerate(self.nodes):
            self.nodes[index] = node.mapped(lambda v: new if v.id == new.id else v)
            if node.is_onnx:
                self._producers |= dict.fromkeys((v.id for v in node.outputs), self.nodes[index])
        return new

    # Sizes and dtypes

    def as_dtype(self, x: Value, dtype: DType) -> Value:
        if x.dtype is dtype:
            return x
        if x.constant and dtype.kind == "i":
            return setting(x.array, dtype)
        return self.Cast(x, to=dtype)

    def int64(self, x: Value) -> Value:
        return self.as_dtype(x, DType.I64)

    def vector(self, sizes: Sequence[Size]) -> Value:
        known = [size for size in sizes if not isinstance(size, Value)]
        if len(known) == len(sizes):
            return setting(known)
        parts = [size if isinstance(size, Value) else [size] for size in sizes]
        return parts[0] if len(parts) == 1 and sizes[0] is parts[0] else self.Concat(*parts, axis=0)

    def elements(self, vector: Value) -> list[Size]:
        """Returns the integers in a tensor, each as a number if it is known."""
        if vector.constant:
            return list(vector.ints)
        flat = self.int64(self.reshaped(vector, [vector.type.size]))
        return [
            size if isinstance(size, int) else self.Gather(flat, [index])
            for index, size in enumerate(vector.symbolic_ints)
        ]

    def sizes(self, x: Value) -> list[Size]:
        shape = self.Shape(x)
        return [
            size if isinstance(size, int) else self.Gather(shape, [axis])
            for axis, size in enumerate(shape_of(x))
        ]

    def filled(self, shape: Value, value: Value) -> Value:
        return self.Expand(self.reshaped(value, []), shape)

    def reduced(self, op: str, x: Value, axes: Sequence[int], keep: bool = False) -> Value:
        """Applies a reduction, whose axes are an attribute in older opsets."""
        if op == "ReduceSum" or self.opset >= 18:
            return self.op(op, x, list(axes), keepdims=int(keep))
        return self.op(op, x, axes=list(axes), keepdims=int(keep))

    # Layout

    def transposed(self, x: Value, order: Sequence[int]) -> Value:
        """Merges with an earlier transpose, and moves quantized values before they become real."""
        order = tuple(order)
        if order == tuple(range(len(order))):
            return x
        if x.is_fixed:
            return transposed_constant(x, order)
        if stored := self.stored(x):
            return self.real(self.transposed(stored, order))
        if earlier := self.order_of(x):
            source = self.producer(x, "Transpose")
            assert source
            return self.transposed(source.input(0), [earlier[axis] for axis in order])
        for other in self._around.consumers(x):
            if other.op == "onnx.Transpose" and other.attrs.get("perm") == order:
                return other.output
        type = x.type.with_shape(shape_of(x)[axis] for axis in order)
        return self.onnx("Transpose", [x], {"perm": order}, [type])[0]

    def order_of(self, x: Value) -> tuple[int, ...] | None:
        """Returns the permutation of the transpose that computes a value, if one does."""
        source = self.producer(x, "Transpose")
        if source is None or source.input(0).type.quant != x.type.quant:
            return None
        return source.attrs.get("perm")

    def channels_first(self, x: Value) -> Value:
        order = (0, x.rank - 1, *range(1, x.rank - 1))
        shape = [shape_of(x)[axis] for axis in order]
        source = self.stored(x) or x
        is_free = source.constant or self.order_of(source)
        if not is_free and _keeps_element_order(x, order) and (sizes := reshape_sizes(shape)):
            return self.reshaped(x, sizes)
        return self.transposed(x, order)

    def channels_last(self, x: Value) -> Value:
        return self.transposed(x, channels_last_order(x.rank))

    def reshaped(self, x: Value, sizes: Sequence[Size] | Value) -> Value:
        """One size may be −1. Earlier ops that keep the order of the elements are skipped."""
        known = None if isinstance(sizes, Value) else tuple(sizes)
        if known is not None and known == x.type.shape:
            return x
        is_static = known is not None and not any(isinstance(size, Value) for size in known)
        if x.is_fixed and is_static and _has_one_scale(x):
            return constant(x.array.reshape(known), x.type.quant, x.name)
        if (stored := self.stored(x)) and stored.dtype.bits >= 8 and _has_one_scale(stored):
            return self.real(self.reshaped(stored, sizes))
        source = self.producer(x, "Reshape", "Transpose")
        if source and source.input(0).type.quant == x.type.quant:
            order = self.order_of(x)
            if source.op == "onnx.Reshape" or (
                order and _keeps_element_order(source.input(0), order)
            ):
                return self.reshaped(source.input(0), sizes)
        shape = sizes if isinstance(sizes, Value) else self.vector(sizes)
        may_be_empty = self.opset >= 14 and shape.constant and 0 in shape.ints
        y = self.Reshape(x, shape, allowzero=1 if may_be_empty else None)
        return self.relabelled(y, type=x.type.with_shape(y.type.shape))

    def before_moves(self, y: Value, change: Callable[[Value], Value]) -> Value:
        """Applies an elementwise change before the new transposes and reshapes that end in `y`."""
        move = self.producer(y, "Transpose", "Reshape")
        if move is None or y.id not in self._producers:
            return change(y)
        x = self.before_moves(move.input(0), change)
        type = x.type.with_shape(y.type.shape)
        return self.onnx(
            move.op.removeprefix(PREFIX), [x, *move.inputs[1:]], {**move.attrs}, [type]
        )[0]

    # Quantization

    def stored(self, x: Value) -> Value | None:
        """Returns the quantized tensor or the float16 weights that `real` made a value from."""
        source = self.producer(x, "DequantizeLinear", "Cast")
        if source is None or x.dtype is not DType.F32:
            return None
        stored = source.input(0)
        if source.op == "onnx.Cast":
            return stored if stored.is_fixed and stored.dtype is DType.F16 else None
        can_move = stored.is_fixed or _has_one_scale(stored)
        return stored if stored.type.is_quantized and can_move else None

    def real(self, x: Value) -> Value:
        """Returns the real numbers that quantized values or narrow floats stand for."""
        if not x.type.is_quantized:
            return self.as_dtype(x, DType.F32)
        for other in self._around.consumers(x):
            if self.producer(other.output, "DequantizeLinear") and self.stored(other.output):
                return other.output
        operands, attrs = self._scaling(x.type)
        if x.constant and operands[1]:  # ONNX Runtime rewrites the zero points of weights in place
            operands[1] = constant(operands[1].array)
        if x.dtype is DType.I64:  # the bias of an int16 layer
            limits = np.iinfo(np.int32)
            if not (x.is_fixed and ((x.array >= limits.min) & (x.array <= limits.max)).all()):
                return self.Mul(self.Cast(x, to=DType.F32), operands[0])
            x = constant(x.array.astype(np.int32), x.type.quant, x.name)
        type = TensorType(DType.F32, x.type.shape)
        return self.onnx("DequantizeLinear", [x, *operands], attrs, [type])[0]

    def quantized(self, x: Value, like: TensorType) -> Value:
        type = like.with_shape(x.type.shape)
        operands, attrs = self._scaling(type, needs_zero=True)
        if type.dtype.bits > 16:
            whole = self.Round(self.Div(x, operands[0]))
            y = self.Cast(self.Add(whole, self.Cast(operands[1], to=x.dtype)), to=type.dtype)
            return self.relabelled(y, type=type)
        return self.onnx("QuantizeLinear", [x, *operands], attrs, [type])[0]

    def _scaling(
        self, type: TensorType, needs_zero: bool = False
    ) -> tuple[list[Value | None], dict[str, Any]]:
        """Returns the scale and zero point operands, and the attributes that go with them."""
        quant = type.quant
        assert quant is not None
        zeros = quant.zero_points if quant.zero_points.size else np.zeros(1, np.int64)
        fits = 1 in (quant.scales.size, zeros.size) or quant.scales.size == zeros.size
        require(fits, f"{zeros.size} zero points do not fit {quant.scales.size} scales")
        scales, zeros = np.broadcast_arrays(quant.scales, zeros)
        attrs: dict[str, Any] = {}
        shape: tuple[int, ...] = () if scales.size == 1 else (scales.size,)
        if quant.block and shape:
            axis, laid_out = quant.laid_out(scales, type.dims)
            attrs, shape = {"axis": axis, "block_size": quant.block}, laid_out.shape
        elif shape:
            attrs = {"axis": quant.axis if type.rank > 1 else 0}
        scale = setting(scales.reshape(shape), DType.F32)
        if quant.block and fits_float16(scales):  # as TFLite stores them
            scale = self.real(setting(scales.reshape(shape), DType.F16))
        if not (needs_zero or zeros.any()) and (quant.block or type.dtype.bits > 16):
            return [scale, None], attrs
        low, high = type.dtype.limits
        require(
            low <= zeros.min() <= zeros.max() <= high, f"a zero point does not fit {type.dtype}"
        )
        return [scale, setting(zeros.reshape(shape), type.dtype)], attrs

    # Control flow

    def subgraph(self) -> RaisingBuilder:
        return RaisingBuilder(self.opset)

    def closed(self, outputs: Sequence[Value], name: str) -> tuple[Graph, list[Value]]:
        """Returns this subgraph, and the outer values that become its last inputs."""
        own = {v.id for v in self.inputs} | {v.id for node in self.nodes for v in node.outputs}
        read = [*(value for node in self.nodes for value in node.operands), *outputs]
        outer = {v.id: v for v in read if v.id not in own and not v.constant}
        formal = {id: self.input(value.type) for id, value in outer.items()}
        graph = self.graph(outputs, name).mapped(lambda value: formal.get(value.id, value))
        return graph, list(outer.values())


class _NoSurroundings:
    def producer(self, value: Value) -> Node | None:
        return None

    def consumers(self, value: Value) -> Iterable[Node]:
        return ()


def reshape_sizes(shape: Sequence[Dim] | None) -> list[int] | None:
    """Returns the constant sizes that give this shape, if at most one of them is dynamic."""
    sizes = [size if isinstance(size, int) else -1 for size in shape or ()]
    is_ambiguous = sizes.count(-1) > 1 or (-1 in sizes and 0 in sizes)
    return None if shape is None or is_ambiguous else sizes


def _as_values(operands: Sequence[Any]) -> tuple[Value | None, ...]:
    values: list[Value | None] = []
    dtype = next((v.dtype for v in operands if isinstance(v, Value)), DType.I64)
    for operand in operands:
        if operand is None or isinstance(operand, Value):
            dtype = operand.dtype if operand else dtype
            values.append(operand)
        elif isinstance(operand, np.ndarray | np.generic):
            values.append(setting(operand, DType.of(np.asarray(operand))))
        else:
            values.append(setting(operand, DType.I64 if np.ndim(operand) else dtype))
    while values and values[-1] is None:
        values.pop()
    return tuple(values)


def _has_one_scale(x: Value) -> bool:
    return x.type.quant is None or x.type.quant.scales.size <= 1


def _keeps_element_order(x: Value, order: Sequence[int]) -> bool:
    moved = [axis for axis in order if shape_of(x)[axis] != 1]
    return moved == sorted(moved)
