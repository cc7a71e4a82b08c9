"""Reductions, and ops that normalize or sort along an axis."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir.dtypes import DType
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.raising import raising
from onetui.ir.onnx.raising_builder import RaisingBuilder

_REDUCTIONS = {
    "mean": "ReduceMean",
    "sum": "ReduceSum",
    "reduce_prod": "ReduceProd",
    "reduce_max": "ReduceMax",
    "reduce_min": "ReduceMin",
    "reduce_any": "ReduceMax",
    "reduce_all": "ReduceMin",
}


def _as_number(b: RaisingBuilder, x: Value) -> Value:
    return b.Cast(x, to=DType.I32) if x.dtype is DType.BOOL else x


@raising(*_REDUCTIONS, widen=True)
def reduction(b: RaisingBuilder, node: Node) -> Value:
    op, x, axes = _REDUCTIONS[node.op], _as_number(b, node.input(0)), node.input(1)
    if not axes.constant and (op == "ReduceSum" or b.opset >= 18):
        listed = b.int64(b.reshaped(axes, [-1]))
        y = b.op(op, x, listed, keepdims=int(node["keep_dims"]), noop_with_empty_axes=1)
    elif x.type.shape is None:
        y = b.reduced(op, x, axes.ints, node["keep_dims"])
    elif x.rank and axes.ints:
        y = b.reduced(op, x, sorted({axis % x.rank for axis in axes.ints}), node["keep_dims"])
    else:
        return node.input(0)
    # The largest of no numbers is the lowest one, which as a bool would be true.
    return b.Greater(y, 0) if node.output.dtype is DType.BOOL else y


@raising("arg_max", "arg_min", widen=True)
def position(b: RaisingBuilder, node: Node) -> Value:
    op = "ArgMax" if node.op == "arg_max" else "ArgMin"
    return b.op(op, _as_number(b, node.input(0)), axis=node.input(1).item, keepdims=0)


@raising("cumsum", widen=True)
def cumsum(b: RaisingBuilder, node: Node) -> Value:
    flags = {name: int(node[name]) for name in ("exclusive", "reverse")}
    return b.CumSum(node.input(0), b.reshaped(node.input(1), []), **flags)


@raising("topk_v2", widen=True)
def top_k(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    return b.onnx("TopK", [node.input(0), b.vector(b.elements(node.input(1)))], {}, 2)


@raising("softmax")
def softmax(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    return b.Softmax(x if node["beta"] == 1 else b.Mul(x, node["beta"]))


@raising("log_softmax")
def log_softmax(b: RaisingBuilder, node: Node) -> Value:
    return b.LogSoftmax(node.input(0))


@raising("l2_normalization")
def l2_normalization(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    return b.Div(x, b.Max(b.reduced("ReduceL2", x, [-1], keep=True), 1e-6))
