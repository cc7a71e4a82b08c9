"""Integer ops from ONNX's QDQ form, where float ops stand between dequantizes and quantizes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import DType, Node, Quantization, TensorType, Value, constant
from onetui.ir.declaration import OpsWith
from onetui.ir.graph import provisional_id
from onetui.ir.quantization import converted, same_elements
from onetui.passes import Any, Const, Match, Numerics, Op, Phase, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers import integer_ops as ops
from onetui.passes.rules.helpers.integer_region import IntegerRegion

_LAYERS = OpsWith(lambda traits: traits.macs)


def _stored_type(m: Match) -> TensorType:
    """Returns the signed type that the root rounds to, if it stands for ONNX's QuantizeLinear."""
    root, result = m.root, m.root.output
    m.require(root.input(0).dtype is DType.F32, f"{root.input(0)} is not f32")
    m.require(ops.has_one_scale(result), f"{result} does not have one constant scale")
    if root.op == "quantize":
        # A converter that wrote float ops into a TFLite file had its reasons.
        m.require(root.version is None and result.dtype is DType.I16, "it does not come from ONNX")
    else:
        given = [v.array.item() for v in root.operands[1:] if v.constant and not v.type.shape]
        m.require(given == [result.scale, result.zero_point], f"{result} has another scale")
    return ops.signed(result.type)


@rule(Op("quantize_by quantize", Any("x")), numerics=Numerics.ROUNDING, quantized=True)
def compute_on_integers(m: Match) -> Value:
    """These float ops read dequantized tensors and are quantized again, so integer ops do that."""
    type = _stored_type(m)
    region = IntegerRegion(m.graph, m.build, type.dtype)
    result = region.result(m.x, type)
    m.nodes += region.replaced
    return converted(m.build, result, m.root.output.type)


@rule(Op("quantize_by", Any("x")), numerics=Numerics.ROUNDING, quantized=True)
def quantize_for_integer_op(m: Match) -> Value:
    """Integer ops round in their own way, so TFLite's quantize may too: only its ties differ."""
    type = _stored_type(m)
    consumers = m.graph.consumers(m.root.output)
    is_read = any(node.op not in ("dequantize", "cast") for node in consumers)
    is_rounded = is_read or any(n.output.type.is_quantized for n in m.graph.with_ops(_LAYERS))
    m.require(is_rounded, "the model has no integer op, so ties are rounded exactly as in ONNX")
    return converted(m.build, converted(m.build, m.x, type), m.root.output.type)


@rule(Op("dequantize", Op("quantize", Any("x"), name="swap", shared=True)), quantized=True)
def dequantize_signed_bytes(m: Match) -> Value:
    """The signed bytes stand for the same real numbers as the unsigned ones."""
    m.require(ops.is_sign_swap(m.swap), f"{m.swap} does not turn i8 into u8 exactly")
    return m.rebuild(m.root, m.x)


def _drops_scale(node: Node) -> bool:
    if node.op != "cast" or node.output.type.is_quantized:
        return False
    return node.input(0).dtype is node.output.dtype and ops.has_one_scale(node.input(0))


def _unlabelled(m: Match, value: Value) -> tuple[Node, Value]:
    """Returns the op that took the scale or the sign from a tensor, and that op's operand."""
    source = m.graph.producer(value)
    if source and (_drops_scale(source) or ops.is_sign_swap(source)):
        return source, source.input(0)
    return m.decline(f"{value} did not lose a scale or a sign")


def _is_restored(m: Match, value: Value, type: TensorType, depth: int = 16) -> bool:
    """Whether a later op gives these stored integers their old type back, or dequantizes them."""
    for node in m.graph.consumers(value) if depth else ():
        if node.op == "dequantize" or (node.outputs and same_elements(node.output.type, type)):
            return True
        keeps_bytes = ops.selects(node) or (node.op == "cast" and node.output.dtype is value.dtype)
        if keeps_bytes and _is_restored(m, node.output, type, depth - 1):
            return True
    return False


@rule(Op(OpsWith(lambda traits: traits.shares_scale), Any("x"), fused=True), quantized=True)
def select_from_quantized(m: Match) -> Sequence[Value]:
    """This op only picks stored integers, so they can keep their scale and sign until after it."""
    root = m.root
    source, x = _unlabelled(m, m.x)
    m.require(ops.selects(root) and root.attrs.get("act", "none") == "none", "it computes values")
    # A plain zero is not the zero point, which a quantized op pads with.
    pads_zeros = root.op in ("pad", "space_to_batch_nd")
    m.require(source.op != "cast" or not pads_zeros, "it pads with plain zeros")
    m.require(all(v.type.quant == m.x.type.quant for v in root.outputs), "it changes the scale")
    # Other rules move transposes and reshapes the other way.
    pays = not root.traits.only_moves or _is_restored(m, root.output, x.type)
    m.require(pays, f"no later op undoes {source}")
    m.nodes.append(source)
    shift = 128 if source.op == "quantize" else 0

    def operand(value: Value | None) -> Value | None:
        if value is None or value.dtype is not m.x.dtype:
            return value
        m.require(value.type.quant == m.x.type.quant, f"{value} has another scale")
        if value.id == m.x.id:
            return x
        m.require(value.is_fixed, f"{value} is not a constant")
        array = np.asarray(value.array.astype(np.int64) - shift).astype(x.dtype.numpy)
        return constant(array, x.type.quant)

    results = tuple(Value(provisional_id(), x.type.with_shape(v.type.shape)) for v in root.outputs)
    built = Node(root.op, tuple(map(operand, root.inputs)), results, root.attrs, root.name)
    m.require(x.dtype.bits == 8 and not ops.refusal(built), "LiteRT lacks it for these integers")
    m.build.nodes.append(built)
    return [m.build.op(source.op, v, dtype=m.x.dtype, quant=m.x.type.quant) for v in results]


_SIXTEEN_BITS = Op(
    "onnx.DequantizeLinear onnx.com.microsoft.DequantizeLinear",
    Op(
        "onnx.QuantizeLinear onnx.com.microsoft.QuantizeLinear",
        Any("x"),
        Const("scale"),
        name="quantize",
        shared=True,
    ),
    Const(),
)


def _parameters(m: Match, node: Node) -> tuple[float, int]:
    scale, zero = node.input(1), node.optional(2)
    m.require(scale.dtype is DType.F32 and scale.type.size == 1, f"{node} has no single f32 scale")
    return float(scale.array.item()), zero.item if zero else 0


@rule(_SIXTEEN_BITS, numerics=Numerics.ROUNDING, phase=Phase.LOWER)
def round_to_symmetric_int16(m: Match) -> Value:
    """TFLite's 16-bit tensors have zero point 0, so this range is widened to a symmetric one."""
    b, dtype = m.build, m.quantize.output.dtype
    m.require(dtype in (DType.I16, DType.U16), f"{m.quantize} gives {dtype}")
    m.require(m.x.dtype is m.root.output.dtype is DType.F32, "the real numbers are not f32")
    m.require(not m.x.constant, f"{m.x} is a constant")
    scale, zero = _parameters(m, m.root)
    m.require(_parameters(m, m.quantize) == (scale, zero), "the two ops have different scales")
    m.require(1e-30 < scale < 1e30, f"the scale is {scale:g}")
    low, high = (limit - zero for limit in dtype.limits)
    factor = max(-low / 2**15, high / (2**15 - 1))
    x: Value = m.x
    if low > -(2**15) * factor + 2:
        x = b.relu(x) if low == 0 else b.maximum(x, low * scale)
    if high < (2**15 - 1) * factor - 2:
        x = b.minimum(x, high * scale)
    return b.dequantize(b.quantize(x, dtype=DType.I16, quant=Quantization(scale * factor)))


define_pass(
    "fuse_qdq",
    "Turns float ops between ONNX's dequantizes and quantizes into integer ops.",
    compute_on_integers,
    quantize_for_integer_op,
    dequantize_signed_bytes,
    select_from_quantized,
)
define_pass(
    "lower_16_bit_qdq",
    "Turns ONNX's pairs of 16-bit quantize and dequantize into TFLite's symmetric ones.",
    round_to_symmetric_int16,
    phase=Phase.LOWER,
)
