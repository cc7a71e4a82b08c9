"""How the ops behind a pair of tensors differ: in kind, attributes, types and weights."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from onetui.compare.execution import Execution, Region
from onetui.compare.pairing import Link
from onetui.ir import Array, Graph, Node, TensorType, Value
from onetui.ir.onnx.scale_operands import scaled_operands
from onetui.ir.quantization import lsb_of
from onetui.ir.text import literals
from onetui.ir.text.options import node_attribute
from onetui.runtime.checking.distance import Distance
from onetui.runtime.checking.tolerance import rounding_share

# Weights that a quantizer fitted to the layer's result leave it this SQNR. Coarse weights may
# leave less, down to a margin below what plain rounding gives.
_FITTED_DB = 25.0
_BELOW_ROUNDING_DB = 6.0


@dataclass(frozen=True)
class GraphDifference:
    """One difference between the graphs, described as a change from A to B."""

    kind: str  # "ops", "attribute", "type" or "weights"
    text: str
    fault: str = ""  # how the weights differ, if quantization or rounding does not explain it
    constant: Value | None = None  # that a change of weights is about
    # A quantizer may fit weights to the layer's result. With this SQNR there, they are no fault.
    fitted_db: float = math.inf


def changes(
    a: Execution, b: Execution, link: Link, ours: Region, theirs: Region
) -> list[GraphDifference]:
    found = []
    if ours.ops != theirs.ops:
        found.append(GraphDifference("ops", f"{ours.ops or 'none'} → {theirs.ops or 'none'}"))
    old, new = (
        side.type(value).with_shape(side.tensor(value).shape)
        for side, value in ((a, link.a), (b, link.b))
    )
    if _type_text(old) != _type_text(new):
        found.append(GraphDifference("type", f"{_type_text(old)} → {_type_text(new)}"))
    if ours.ops == theirs.ops:
        for before, after in zip(ours.nodes, theirs.nodes, strict=True):
            found += (*_attributes(before, after), *_constants(a, b, before, after))
    return found


def _type_text(type: TensorType) -> str:
    if not (type.quant and type.is_quantized):
        return str(type)
    if not type.quant.per_tensor:
        return f"{type} with {type.quant.scales.size} scales"
    return f"{type} scale {type.quant.scales[0]:.6g} zero {type.quant.zero_points.sum()}"


def _attributes(old: Node, new: Node) -> Iterator[GraphDifference]:
    def text(node: Node, name: str) -> str:
        value = node.attrs.get(name, node.decl.defaults.get(name) if node.decl else None)
        if isinstance(value, Graph):
            return f"a graph of {len(value.nodes)} ops"
        return "none" if value is None else node_attribute(node.op, name, value)

    for name in {**old.attrs, **new.attrs}:
        if text(old, name) != text(new, name):
            yield GraphDifference("attribute", f"{name} {text(old, name)} → {text(new, name)}")


def _constants(a: Execution, b: Execution, old: Node, new: Node) -> Iterator[GraphDifference]:
    scales = {v.id for _, *given in scaled_operands(old) for v in given if v}
    is_requantized = _has_quantized_weights(a, old) != _has_quantized_weights(b, new)
    for index in range(max(len(old.inputs), len(new.inputs))):
        ours, theirs = old.optional(index), new.optional(index)
        if ours and theirs:
            if a.is_fixed(ours) and b.is_fixed(theirs):
                yield from _weights(a, b, ours, theirs, ours.id in scales, is_requantized)
        elif given := ours or theirs:
            side = a if ours else b
            text = f"{side.names.label(given)} is only in {side.name}"
            yield GraphDifference("weights", text, constant=given)


def _has_quantized_weights(side: Execution, node: Node) -> bool:
    weights = (value for value in node.operands if side.is_fixed(value))
    return any(side.type(side.origin(value)).is_quantized for value in weights)


def _weights(
    a: Execution, b: Execution, ours: Value, theirs: Value, is_scale: bool, is_requantized: bool
) -> Iterator[GraphDifference]:
    old, new = a.real(ours), b.real(theirs)
    label = a.names.label(a.origin(ours))
    difference = functools.partial(GraphDifference, "weights", constant=a.origin(ours))
    types = a.type(a.origin(ours)), b.type(b.origin(theirs))
    if old.shape != new.shape:
        yield difference(f"{label} {list(old.shape)} → {list(new.shape)}")
        return
    distance = Distance.between(old, new)
    if not distance.differing:
        return
    if old.size == 1 or (old.size <= 8 and old.dtype.kind in "iu"):
        yield difference(f"{label} {literals.elements(old)} → {literals.elements(new)}")
        return
    lsb = np.maximum(_lsb_per_element(types[0], old.shape), _lsb_per_element(types[1], old.shape))
    share = max(rounding_share(type.dtype) for type in types)
    with np.errstate(all="ignore"):
        # Rounding to the nearest is off by half an LSB; other methods, by up to one LSB.
        allowed = lsb * 1.01 + share * distance.peak
        beyond = distance.differing
        if old.dtype.kind in "fc":
            beyond = int(np.count_nonzero(np.abs(old - new) > allowed)) + distance.not_finite
    if not beyond:
        stored = ""
        if types[0].dtype is not types[1].dtype:
            stored = f"{types[0].dtype} → {types[1].dtype}, "
        yield difference(f"{label}: {stored}rounded by up to {distance.largest:.2g}")
        return
    how = f"{distance.differing:,} of {old.size:,} differ, by up to {distance.largest:.3g}"
    if distance.not_finite:
        how = f"{distance.not_finite:,} of {old.size:,} are finite on one side only"
    elif distance.factor is not None:
        how = f"{distance.factor:.4g} times as large in {b.name}"
    # A quantizer may adjust a bias on purpose, to make up for the weights' rounding.
    adjusted = old.ndim == 1 and (is_requantized or types[0].dtype is not types[1].dtype)
    decisive = old.dtype.kind == "f" and not (is_scale or adjusted)
    operand = f"its {'bias' if old.ndim == 1 else 'weights'} {a.origin(ours)}"
    fitted_db = math.inf
    if types[0].is_quantized != types[1].is_quantized and distance.factor is None:
        noise = float(np.square(np.broadcast_to(lsb, old.shape), dtype=float).sum()) / 12
        rounding_db = Distance(signal=distance.signal, noise=noise).sqnr
        fitted_db = min(_FITTED_DB, rounding_db - _BELOW_ROUNDING_DB)
    fault = f"{operand} changed: {how}" if decisive else ""
    yield difference(f"{label}: {how}", fault, fitted_db=fitted_db)


def _lsb_per_element(type: TensorType, shape: tuple[int, ...]) -> Array | float:
    if type.quant and type.is_quantized and type.shape == shape:
        return np.asarray(np.abs(type.quant.spread(shape)[0]))
    return lsb_of(type)
