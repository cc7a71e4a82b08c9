"""Computing ahead of time what does not depend on the input."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Constant, InvalidNode, Value
from onetui.ir.builder import expansion
from onetui.ir.graph import provisional_id
from onetui.ir.size_values import as_constant, holds_sizes
from onetui.passes import Match, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.engine.pattern import Where
from onetui.passes.engine.rule import Phase
from onetui.runtime.context import Context, RunError
from onetui.runtime.fallback import REFERENCE_NOTE, uses_reference
from onetui.runtime.plan import NodeRunner

# A fold may grow the model to this size, or to this multiple of its operands (int2 to float32).
_FREE_BYTES, _GROWTH = 1 << 20, 16


@rule(Where(lambda node, _: all(v.constant for v in node.inputs if v)), quantized=True)
def fold_constant(m: Match) -> Sequence[Value]:
    """Every operand is a constant, so the result is computed once, here, and stored."""
    for value in m.root.operands:
        if not value.is_fixed:
            m.decline(f"{value} is not a constant")
    m.require(m.root.op != "onnx.DequantizeLinear", "it is how ONNX marks weights as quantized")
    is_quantized = m.root.op == "dequantize" and m.root.input(0).type.is_quantized
    m.require(not is_quantized, "quantized weights stay quantized, unless fold_dequantize is named")
    return evaluated(m)


def evaluated(m: Match) -> Sequence[Value]:
    """Computes the results of a root whose operands are constants."""
    root = m.root
    m.require(root.is_pure and root.outputs, "its result may differ from run to run")
    m.require(not uses_reference(root), f"it {REFERENCE_NOTE}, which a constant would not show")
    limit = max(_FREE_BYTES, _GROWTH * sum(value.type.nbytes for value in root.operands))

    def check_size(size: int) -> None:
        m.require(size <= limit, f"the result would add {size >> 20} MiB to the model")

    check_size(sum(value.type.nbytes for value in root.outputs if value.type.is_static))
    try:
        arrays = NodeRunner(root)(
            [v.array if v else None for v in root.inputs], Context(arithmetic=m.context.arithmetic)
        )
    except RunError as error:
        m.decline(f"it cannot run: {error.reason}")
    check_size(sum(array.nbytes for array in arrays))
    return [
        Value(provisional_id(), value.type.with_shape(array.shape), constant=Constant(array))
        for value, array in zip(root.outputs, arrays, strict=True)
    ]


@rule(Op("shape rank"), quantized=True)
def fold_known_shape(m: Match) -> Sequence[Value]:
    """This shape is known without running the model."""
    return expansion(m.root).outputs


@rule(Where(lambda node, _: any(map(holds_sizes, node.outputs))))
def fold_known_sizes(m: Match) -> Value:
    """These sizes are known, although other dimensions of their tensor are dynamic."""
    root = m.root
    m.require(len(root.outputs) == 1 and holds_sizes(root.output), "it does not compute sizes")
    m.require(root.is_pure and not root.graphs, "its result may differ from run to run")
    m.require(not all(value.constant for value in root.operands), "its operands are constants")
    try:
        (result,) = m.inferred(root)
    except InvalidNode as error:
        m.decline(str(error))
    known = result if result.constant else as_constant(result, result.sizes)
    return m.require(known, "it depends on a dynamic dimension or on data")


define_pass(
    "fold_constants",
    "Evaluates any op whose operands are constant, and shapes that are known.",
    fold_constant,
    fold_known_shape,
    fold_known_sizes,
    also_in=(Phase.LOWER, Phase.LEGALIZE),
)
define_pass(
    "fold_shape",
    "Turns the shape of a static tensor into a constant.",
    fold_known_shape,
    also_in=(Phase.LOWER,),
)
for _name, _op in {
    "add_v2": "custom.AddV2",
    "cast": "cast",
    "densify": "densify",
    "dwconv": "depthwise_conv_2d",
    "fully_connected": "fully_connected",
    "gather": "gather",
    "mul": "mul",
    "reshape": "reshape",
    "sparse_to_dense": "sparse_to_dense",
    "squeeze": "squeeze",
}.items():
    define_pass(
        f"fold_{_name}",
        f"Evaluates {_op} on constants.",
        fold_constant,
        only=_op,
        also_in=(Phase.LOWER,),
    )
