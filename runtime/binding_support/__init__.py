"""Helpers that several families of bindings share. Those for any family are in this file."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from onetui.ir import Array, Builder, DType, Graph, Node, Value, require
from onetui.ir.builder import expansion
from onetui.ir.dtypes import BYTES, FLOATS
from onetui.runtime.binding import Function

COMPLEX = (DType.C64, DType.C128)
INTEGERS = tuple(dtype for dtype in DType if dtype.kind in "iu" and dtype.bits >= 8)
REALS = (*FLOATS, *INTEGERS)
# The types that LiteRT computes with as quantized numbers.
QUANTIZABLE = (*BYTES, DType.I16)


def require_dtypes(pairs: Iterable[tuple[Value, DType]]) -> None:
    for value, dtype in pairs:
        require(value.dtype is dtype, f"{value} must be {dtype}, not {value.dtype}")


def is_scaled(value: Value) -> bool:
    """LiteRT takes 32 and 64 bits as plain integers, even if they have a scale."""
    return value.type.is_quantized and value.dtype.bits < 32


def in_float(node: Node) -> Graph:
    """Dequantizes, computes and quantizes: for ops that LiteRT has no integer arithmetic for."""

    def expand(b: Builder, node: Node) -> Value:
        first, *others = node.operands
        reals = [b.dequantize(first), *(b.dequantize(v) if is_scaled(v) else v for v in others)]
        attrs = {name: node[name] for name in node.decl.attrs} if node.decl else {}
        real, result = b.op(node.op, *reals, **attrs), node.output
        if real.dtype.kind != "f":  # a comparison
            return real
        return b.quantize(real, dtype=result.dtype, quant=result.type.quant)

    return expansion(node, expand)


def filled(node: Node, element: Array | float = 0) -> Function:
    """Returns a binding that fills the results with one value, as when the operands are empty."""
    return Function(lambda *_: [np.full(v.dims, element, v.dtype.numpy) for v in node.outputs])


def arrays_by_id(node: Node, operands: Sequence[Array]) -> dict[int, Array]:
    """Returns the arrays that a Function is called with, by the ids of their values."""
    return {value.id: array for value, array in zip(node.inputs, operands, strict=True) if value}


def encoded(array: Array) -> list[bytes]:
    """Returns the elements of a string tensor as bytes. An input may have been given as `str`."""
    return [text.encode() if isinstance(text, str) else text for text in array.flat]
