"""Describes an op, or one element of its result, for the TUI and the commands."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from onetui.ir import Array, Error, Node, Value
from onetui.ir.builder import expansion
from onetui.ir.geometry import Window
from onetui.ir.ops import pooling
from onetui.ir.scopes import scope_name, scope_of, source_code_of, source_of
from onetui.ir.text import brief
from onetui.ir.text.options import node_attribute
from onetui.runtime.arithmetic.breakdown import format_exactly
from onetui.runtime.fallback import lacks_lowering
from onetui.runtime.problems import problem
from onetui.tensors.element import Element

_ONNX_WEIGHTS = {"onnx.Conv": 1, "onnx.ConvInteger": 1, "onnx.QLinearConv": 3}
_ONNX_POOLS = ("onnx.MaxPool", "onnx.AveragePool", "onnx.LpPool")


def centred(name: str, zero: int) -> str:
    return f"{name} {'−' if zero > 0 else '+'} {abs(zero)}" if zero else name


def element_formula(element: Element) -> str:
    pairs = ("x", element.input_zero), ("w", element.weight_zero)
    x, w = (f"({centred(name, zero)})" if zero else name for name, zero in pairs)
    index = ",".join(map(str, element.index))
    return f"{element.op} y[{index}] from Σ {x}·{w} over x{element.window}"


def element_verdict(element: Element) -> str:
    stored, exact = format_exactly(element.stored), isinstance(element.stored, int)
    if not element.agrees:
        return f"≠ The tensor holds {stored}, which these steps do not give."
    if not exact:
        return f"≈ The kernel stored {stored}; it rounds as it adds."
    meaning = ""
    if element.real is not None:
        meaning = f", meaning {element.real:.5g}; the accumulator means {element.unrounded:.5g}"
    return f"= The kernel stored {stored} too{meaning}."


@dataclass(frozen=True)
class OpExplanation:
    op: str
    meaning: str
    formula: str
    operands: list[tuple[str, Value]]  # by role, with the shapes of this run
    results: list[tuple[str, Value]]
    attributes: list[tuple[str, str, bool]]  # name, value, and whether it is the default
    shape: list[str]  # how the result's shape is computed
    lowering: list[tuple[str, str]]  # the ops that it runs as: each one's line and formula
    problem: str
    place: list[str]  # its scope, source line and code, as far as the file has them


def explain_op(node: Node, tensor: Callable[[Value], Array]) -> OpExplanation:
    """Describes an op. `tensor` is called only for values with dynamic shapes."""

    def shaped(value: Value) -> Value:
        if not value.type.is_static:
            with contextlib.suppress(Error):
                return value.with_type(value.type.with_shape(tensor(value).shape))
        return value

    decl = node.decl
    trouble = problem(node)
    node = node.mapped(shaped)
    operands, results, defaults = _roles(node)
    place = scope_name(scope_of(node) or ()), source_of(node), source_code_of(node)
    shape: list[str] = []
    with contextlib.suppress(Error, ValueError):  # `trouble` says what is wrong with it
        shape += _shape_derivation(node)
    return OpExplanation(
        op=node.op,
        meaning=decl.meaning if decl else "onetui does not know this op.",
        formula=decl.formula if decl else "",
        operands=[(role, v) for role, v in zip(operands, node.inputs, strict=True) if v],
        results=list(zip(results, node.outputs, strict=True)),
        attributes=[
            (name, node_attribute(node.op, name, value), name not in node.attrs)
            for name, value in {**defaults, **node.attrs}.items()
            if value is not None
        ],
        shape=shape,
        lowering=_lowering(node),
        problem=trouble,
        place=list(filter(None, place)),
    )


def _roles(node: Node) -> tuple[list[str], list[str], dict[str, object]]:
    """Returns the names of an op's operands and results, and its attributes' defaults."""
    decl = node.decl
    operands, results = [slot.name for slot in decl.operands] if decl else [], ["y"]
    defaults = dict(decl.defaults) if decl else {}
    if decl and node.is_onnx:
        from onetui.ir.onnx import attributes, schemas  # onnx is slow to import

        defaults = dict(attributes.defaults(node.op, node.version))
        if schema := schemas.find_schema(node.op, node.version):
            operands, results = ([s.name for s in side] for side in (schema.inputs, schema.outputs))
    return _spread(operands, len(node.inputs)), _spread(results, len(node.outputs)), defaults


def _spread(names: list[str], count: int) -> list[str]:
    """Returns `count` names. The last name is numbered if it covers several values."""
    *fixed, last = names or ["operand"]
    if count <= len(fixed) + 1:
        return [*fixed, last][:count]
    return [*fixed, *(f"{last} {number}" for number in range(count - len(fixed)))]


def _windows(node: Node) -> tuple[Sequence[Window], int]:
    """Returns an op's sliding windows, and the axis of the first."""
    if node.traits.windows:
        return node.traits.windows(node), 1
    if node.op == "reduce_window":
        return pooling.reduce_windows(node), 0
    if node.op in _ONNX_WEIGHTS or node.op in _ONNX_POOLS:
        from onetui.ir.onnx.windows import declared_windows

        weights = node.optional(_ONNX_WEIGHTS.get(node.op, len(node.inputs)))
        taps = weights.dims[2:] if weights else node["kernel_shape"]
        return declared_windows(node, node.input(0).dims[2:], taps or ()), 2
    return (), 0


def _shape_derivation(node: Node) -> Iterator[str]:
    windows, first = _windows(node)
    if transposed := node.op in ("transpose_conv", "conv_3d_transpose"):
        yield "The shape is given. A convolution of it gives the input's again:"
    if windows:
        yield "size = ⌊(input + padding − window) / stride⌋ + 1"
    for axis, w in enumerate(windows, first):
        line = f"axis {axis}: ⌊({w.size} + {w.before} + {w.after} − {w.span}) / {w.stride}⌋ + 1"
        line += f" = {w.steps}"
        if w.dilation > 1:
            line += f"; the window is {w.taps} taps, {w.dilation} apart"
        if not transposed and node.attrs.get("ceil_mode") and node.output.dims[axis] > w.steps:
            line += f", and ceil_mode makes it {node.output.dims[axis]}"
        yield line


def _lowering(node: Node) -> list[tuple[str, str]]:
    if not (node.is_onnx and node.decl) or lacks_lowering(node):
        return []
    try:
        steps = expansion(node).nodes
    except Error:
        return []
    return [
        (f"{step.op} → {brief.result_types(step)}", step.decl.formula if step.decl else "")
        for step in steps
    ]
