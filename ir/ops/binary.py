"""Ops that combine tensors element by element, with NumPy's broadcasting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from onetui.ir import geometry
from onetui.ir.declaration import always, like, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import ACTIVATION
from onetui.ir.graph import Node, Value
from onetui.ir.traits import ELEMENTWISE, Traits
from onetui.ir.types import Shape, TensorType


def _same_dtype(values: Sequence[Value]) -> None:
    for value in values[1:]:
        first = values[0].dtype
        require(value.dtype is first, f"the operands mix {first} and {value.dtype}")


def broadcast(node: Node) -> Shape:
    _same_dtype(node.operands)
    return geometry.broadcast(*(value.dims for value in node.operands))


def _arithmetic_elements(node: Node) -> TensorType:
    """A product of quantized int16 may be written as quantized bytes."""
    first = node.input(0).type
    if node.op == "mul" and node.outputs and first.dtype is DType.I16 and first.is_quantized:
        result = node.output.type
        return result if result.dtype in (DType.I8, DType.U8) and result.is_quantized else first
    return first


def _traits_of(name: str) -> Traits:
    selects = name in ("maximum", "minimum")
    commutative = selects or name in ("add", "mul", "squared_difference", "equal", "not_equal")
    return Traits(elementwise=True, commutative=commutative, shares_scale=selects)


_NUMBERS = "a:number b:number"
_REALS = "a:floating|integral b:floating|integral"
_BOOLS = "a:bool b:bool"
_BITS = "a:integral|bool b:integral|bool"
_SHIFT = "a:integral b:integral"
_FUSED = {"act": ACTIVATION}
_SUMMED = {**_FUSED, "pot_scale_int16": True}

for _name, _attrs, _meaning, _formula in (
    ("add", _SUMMED, "Adds two tensors.", "y = act(a + b)"),
    ("sub", _SUMMED, "Subtracts one tensor from another.", "y = act(a − b)"),
    ("mul", _FUSED, "Multiplies two tensors, element by element.", "y = act(a·b)"),
    ("div", _FUSED, "Divides; a quotient of integers is rounded toward zero.", "y = act(a / b)"),
):
    _traits = replace(_traits_of(_name), fuses_activation=True)
    op(
        _name,
        _NUMBERS,
        _meaning,
        _formula,
        attrs=_attrs,
        result=_arithmetic_elements,
        traits=_traits,
    )(broadcast)

for _name, _operands, _meaning, _formula in (
    ("pow", _REALS, "Raises each element to a power.", "y = a^b"),
    ("maximum", _REALS, "The larger of each pair of elements.", "y = max(a, b)"),
    ("minimum", _REALS, "The smaller of each pair of elements.", "y = min(a, b)"),
    ("squared_difference", _REALS, "Squares the difference of two tensors.", "y = (a − b)²"),
    ("floor_div", _REALS, "Divides and rounds down.", "y = ⌊a / b⌋"),
    ("floor_mod", _REALS, "The remainder, with the divisor's sign.", "y = a − b·⌊a / b⌋"),
    ("fmod", _REALS, "The remainder, with the dividend's sign.", "y = a − b·trunc(a / b)"),
    (
        "atan2",
        "a:floating b:floating",
        "The angle of the point (b, a), from −π to π.",
        "y = arg(b + a·i)",
    ),
    ("logical_and", _BOOLS, "True where both are true.", "y = a and b"),
    ("logical_or", _BOOLS, "True where either is true.", "y = a or b"),
    ("logical_xor", _BOOLS, "True where exactly one is true.", "y = a ≠ b"),
    ("bitwise_and", _BITS, "The bits that are set in both.", "y = a & b"),
    ("bitwise_or", _BITS, "The bits that are set in either.", "y = a | b"),
    ("bitwise_xor", _BITS, "The bits that are set in exactly one.", "y = a ^ b"),
    ("left_shift", _SHIFT, "Shifts bits up; those that leave the type are lost.", "y = a << b"),
    (
        "right_shift",
        _SHIFT,
        "Shifts bits down, keeping the sign. The count is clamped to the type's width.",
        "y = a >> clamp(b, 0, bits − 1)",
    ),
):
    op(_name, _operands, _meaning, _formula, traits=_traits_of(_name))(broadcast)

for _name, _relation, _sign in (
    ("equal", "equals", "="),
    ("not_equal", "differs from", "≠"),
    ("less", "is less than", "<"),
    ("less_equal", "is at most", "≤"),
    ("greater", "is greater than", ">"),
    ("greater_equal", "is at least", "≥"),
):
    _meaning, _formula = f"True where a {_relation} b.", f"y = (a {_sign} b)"
    op(_name, "a b", _meaning, _formula, result=always(DType.BOOL), traits=_traits_of(_name))(
        broadcast
    )

op(
    "custom.AddV2",
    _NUMBERS,
    "TensorFlow's addition, left unconverted.",
    "y = a + b",
    attrs={"options": b""},
    expand=lambda b, node: b.add(*node.operands),
    traits=ELEMENTWISE,
)(broadcast)


@op(
    "prelu",
    "input:floating|integral alpha:floating|integral",
    "Scales negative elements by learned slopes.",
    "y = x if x ≥ 0, else alpha·x",
    traits=ELEMENTWISE,
)
def prelu(node: Node) -> Shape:
    input, alpha = node.operands
    if (input.dtype, alpha.dtype) != (DType.I16, DType.I8):
        _same_dtype(node.operands)
    return geometry.broadcast(input.dims, alpha.dims)


@op("add_n", "inputs*:number", "Adds any number of tensors of one shape.", "y = x₀ + x₁ + …")
def add_n(node: Node) -> Shape:
    dims = node.input(0).dims
    require(all(value.dims == dims for value in node.operands), "the operands differ in shape")
    return broadcast(node)


def condition_dims(node: Node) -> tuple[int, ...]:
    """A condition's shape for broadcasting: `select` aligns a vector with the first axis."""
    condition, chosen = node.input(0), node.input(1)
    if node.op == "select" and condition.rank == 1 and chosen.rank > 1:
        return (*condition.dims, *[1] * (chosen.rank - 1))
    return condition.dims


@op(
    "select",
    "condition:bool a b",
    "Picks from a or b. The condition has their shape, or one element for each row, or just one.",
    "y = a if condition, else b",
    result=like(1),
)
def select(node: Node) -> Shape:
    condition, a, b = node.operands
    _same_dtype((a, b))
    if all(value.type.size == 1 for value in node.operands):
        declared = node.output.type if node.outputs else a.type
        return declared.dims if declared.is_static and declared.size == 1 else a.dims
    require(a.dims == b.dims, f"{a.type} and {b.type} differ in shape")
    fits = condition.dims in (a.dims, a.dims[:1], ())
    require(fits, f"the condition {condition.type} does not fit {a.type}")
    return a.dims


@op(
    "select_v2",
    "condition:bool a b",
    "Picks from a or b, broadcasting all three operands.",
    "y = a if condition, else b",
    result=like(1),
    traits=ELEMENTWISE,
)
def select_v2(node: Node) -> Shape:
    _same_dtype(node.operands[1:])
    return geometry.broadcast(*(value.dims for value in node.operands))
