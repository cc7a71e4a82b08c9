"""Core ops as ONNX ops, and ONNX ops in another opset."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from onetui.ir import Error, InvalidNode, Node, NotKnown, Value
from onetui.ir.graph import provisional_id
from onetui.ir.size_values import holds_sizes
from onetui.passes import Match, Numerics, Op, Phase, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.engine.match import BadArgument, Declined
from onetui.passes.rules.folding import evaluated
from onetui.passes.rules.helpers.idioms import expanded
from onetui.passes.rules.helpers.layouts import PERMUTABLE, data_slots, inside, permuted
from onetui.passes.rules.helpers.onnx_runtime import in_onnx_runtime
from onetui.passes.targets.onnx import DEFAULT_OPSET, OPSET_OPTION, RAISING_PASS

if TYPE_CHECKING:  # importing onnx is slow, so the rules do it when they first run
    from onetui.ir.onnx.raising_builder import RaisingBuilder

_LOOKED_THROUGH = ("onnx.Transpose", "onnx.Reshape", "onnx.Pad", "onnx.DequantizeLinear")


class _BeforeRoot:
    """The nodes whose results the replacement of a match may read."""

    def __init__(self, m: Match) -> None:
        self._graph = m.graph
        self._key = m.graph.key_of[m.root]

    def producer(self, value: Value) -> Node | None:
        return self._graph.producer(value)

    def consumers(self, value: Value) -> list[Node]:
        return [n for n in self._graph.consumers(value) if self._graph.key_of[n] < self._key]


def _opset(m: Match) -> int:
    return int(m.context.options.get(OPSET_OPTION, DEFAULT_OPSET))


@rule(Op(fused=True), numerics=Numerics.ROUNDING, quantized=True, phase=Phase.LEGALIZE)
def raise_op_to_onnx(m: Match) -> Sequence[Value]:
    """This is what the op means in ONNX, which puts channels first and quantizes with QDQ ops."""
    from onetui.ir.onnx.opsets import NeedsLaterOpset
    from onetui.ir.onnx.raising import raised, raisings
    from onetui.ir.onnx.raising_builder import RaisingBuilder

    root = m.root
    m.require(not root.is_onnx, "it is an ONNX op already")
    if all(v.is_fixed for v in root.operands) and all(map(holds_sizes, root.outputs)):
        with contextlib.suppress(Declined):  # later ops may need these as attributes
            return evaluated(m)
    m.nodes += _moves_before(m)
    b = m.build = RaisingBuilder(_opset(m), _BeforeRoot(m))
    try:
        if root.op in raisings():
            node = m.informed(root)
            states_scale = any(map(m.graph.is_output, root.outputs))
            results = _raised_channels_first(b, node, states_scale) or raised(b, node, states_scale)
        else:
            m.require(root.decl and root.decl.expand, f"ONNX has no form of {root.op}")
            results = list(expanded(m, root))
    except NeedsLaterOpset as error:
        raise BadArgument(f"{root.title} cannot be converted: {error}") from error
    except InvalidNode as error:
        m.decline(str(error))
    return _with_own_tensors(m, b, results)


def _moves_before(m: Match) -> list[Node]:
    """Returns the ops that a raising looks through, so that its verdict starts before them."""
    found, pending = [], list(m.root.operands)
    while pending:
        node = m.graph.producer(pending.pop())
        if node and node.op in _LOOKED_THROUGH:
            found.append(node)
            pending.append(node.input(0))
    return found


def _raised_channels_first(b: RaisingBuilder, node: Node, states_scale: bool) -> list[Value] | None:
    """Raises an op that follows a convolution in that one's layout, and transposes afterwards.

    The next op does the same, so the transpose travels on until a convolution cancels it.
    """
    from onetui.ir.onnx.idioms import shape_of
    from onetui.ir.onnx.raising import raised
    from onetui.ir.onnx.raising_builder import channels_last_order

    if node.op not in PERMUTABLE or node.op == "reshape":
        return None
    orders = (b.order_of(b.stored(v) or v) for v in map(node.input, data_slots(node)))
    order = next((o for o in orders if o and len(o) > 3 and o == channels_last_order(len(o))), None)
    if order is None:
        return None
    try:
        plan = permuted(node, order)
    except (Declined, NotKnown):
        return None
    inputs = list(node.inputs)
    for slot in data_slots(node):
        value = node.input(slot)
        if value.rank < len(order) and any(size != 1 for size in shape_of(value)):
            value = b.reshaped(value, [*[1] * (len(order) - value.rank), *b.sizes(value)])
        inputs[slot] = b.channels_first(value) if value.rank == len(order) else value
    for slot in plan.settings:
        inputs[slot] = plan.setting(node, slot)
    outputs = tuple(
        v.with_type(v.type.with_shape(inside(shape_of(v), plan.order))) for v in node.outputs
    )
    inner = Node(node.op, tuple(inputs), outputs, {**node.attrs, **plan.attrs})
    return [b.transposed(value, plan.order) for value in raised(b, inner, states_scale)]


def _with_own_tensors(m: Match, b: RaisingBuilder, results: Sequence[Value]) -> list[Value]:
    """Copies a result that exists already, where an output of the model needs its own name."""
    owned: list[Value] = []
    for old, new in zip(m.root.outputs, results, strict=False):
        is_taken = (
            new in owned or m.graph.is_output(new) or not (b.is_new(new) or m.graph.producer(new))
        )
        if m.graph.is_output(old) and is_taken and not new.constant:
            new = b.onnx("Identity", [new], {}, [new.type])[0]
        owned.append(new)
    return owned


@rule(
    Op(),
    numerics=Numerics.ROUNDING,
    quantized=True,
    reference=in_onnx_runtime,
    phase=Phase.LEGALIZE,
)
def change_opset(m: Match) -> Sequence[Value]:
    """A file has one opset, so this op moves to it: as it is, or else as other ops."""
    from onetui.ir.onnx import opsets, schemas
    from onetui.ir.onnx.raising_builder import RaisingBuilder

    root, wanted = m.root, _opset(m)
    is_standard = root.is_onnx and not schemas.domain_and_type(root.op)[0]
    m.require(is_standard and schemas.find_schema(root.op), "it is not one of ONNX's own ops")
    m.require(root.version != wanted, f"it is in opset {wanted} already")
    b = m.build = RaisingBuilder(wanted, _BeforeRoot(m))
    if opsets.means_the_same(root, wanted):
        outputs = tuple(Value(provisional_id(), value.type) for value in root.outputs)
        b.nodes.append(replace(root, outputs=outputs, version=wanted))
        return outputs
    with contextlib.suppress(Error):
        return _with_own_tensors(m, b, expanded(m, m.informed(root)))
    if results := opsets.converted_by_onnx(b, root, wanted):
        return results
    raise BadArgument(
        f"{root.title} of opset {schemas.opset(root)} cannot be converted to opset {wanted}"
    )


define_pass(
    RAISING_PASS,
    "Rewrites every op as ONNX ops of one opset, as saving to a .onnx file does.",
    raise_op_to_onnx,
    change_opset,
    phase=Phase.LEGALIZE,
)
