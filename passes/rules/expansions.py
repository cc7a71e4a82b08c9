"""Custom ops and ops that TFLite lacks, written as builtin ones."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import DType, Value
from onetui.ir.custom_options import flex_options
from onetui.passes import Any, Const, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import expanded, require_f32
from onetui.passes.rules.helpers.own_kernel import own_kernel

_RESOLVED_BY = {
    "custom.AddV2": "resolve_customop_add",
    "custom.BatchMatMulV2": "resolve_customop_batchmatmul",
    "custom.MaxPoolWithArgmax": "resolve_customop_max_pool_with_argmax",
    "custom.SplitV": "resolve_customop_splitv",
    "custom.BroadcastTo": "resolve_former_customop",
}


@rule(Op(" ".join(_RESOLVED_BY)), quantized=True, reference=own_kernel)
def resolve_custom_op(m: Match) -> Sequence[Value]:
    """The converter left this TensorFlow op as a custom one, but builtin ops compute the same."""
    wide_add = m.root.op == "custom.AddV2" and m.root.output.dtype is DType.I64
    m.require(not wide_add, "ONE's back ends have no builtin add for i64")
    return expanded(m, m.root)


@rule(Op("add", Op("broadcast_to custom.BroadcastTo", Any("x"), Const()), Any("y"), fused=True))
def let_add_broadcast(m: Match) -> Value:
    """An add broadcasts its operands by itself."""
    result = m.rebuild(m.root, m.x, m.y)
    m.require(result.dims == m.root.output.dims, f"{m.y} would not broadcast {m.x} as far")
    return result


@rule(Op("custom.MatMul", Any("x"), Any("y")), numerics=Numerics.ROUNDING)
def matmul_as_dense(m: Match) -> Value:
    """A matrix product is a dense layer whose weights are the second matrix, transposed."""
    require_f32(m, m.x)
    m.require(m.x.rank == m.y.rank == 2, "its operands are not matrices")
    options = flex_options(m.root)
    x = m.build.transpose(m.x, [1, 0]) if options.get("transpose_a") else m.x
    weights = m.y if options.get("transpose_b") else m.build.transpose(m.y, [1, 0])
    return m.build.fully_connected(x, weights, None)


for _op, _name in _RESOLVED_BY.items():
    _summary = f"Writes TensorFlow's {_op.removeprefix('custom.')} with builtin ops."
    if _op == "custom.AddV2":
        define_pass(_name, _summary, resolve_custom_op, let_add_broadcast, only=f"{_op} add")
    else:
        define_pass(_name, _summary, resolve_custom_op, only=_op)
define_pass(
    "resolve_customop_matmul", "Writes TensorFlow's MatMul as a dense layer.", matmul_as_dense
)
