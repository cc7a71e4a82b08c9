"""Folding arithmetic and padding into ONNX's layers, which stay ONNX's."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from onetui.ir import Array, DType, Node, Value, constant
from onetui.ir.geometry import normal_axis
from onetui.passes import Any, Const, Either, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import (
    along_axis,
    combined,
    require_no_widening,
    require_small_offset,
)
from onetui.passes.rules.helpers.onnx_nodes import BothWays, listed, onnx_op, require_opset

_LAYER = Op("onnx.Conv onnx.ConvTranspose onnx.Gemm onnx.MatMul", Any(), Const(), name="layer")
_BROADCASTING = 7  # the first opset in which ops broadcast as NumPy does


def _require_wide_float(m: Match, value: Value) -> None:
    m.require(value.dtype in (DType.F32, DType.F64), f"{value} is {value.dtype}, not f32 or f64")


@dataclass(frozen=True)
class _Layer:
    """A layer with changes pending. Nothing is added to the graph until it is `built`."""

    m: Match
    node: Node
    weights: Value
    bias: Array | None

    @staticmethod
    def of(m: Match, node: Node) -> _Layer:
        require_opset(m, _BROADCASTING)
        weights, given = node.input(1), node.optional(2)
        _require_wide_float(m, weights)
        m.require(node.op != "onnx.MatMul" or weights.rank == 2, f"{weights} is not a matrix")
        bias = None
        if given:
            bias = given.array * weights.dtype.numpy.type(node.attrs.get("beta", 1))
            require_small_offset(m, bias, given)
        return _Layer(m, node, weights, bias)

    def per_channel(self, value: Value) -> Array:
        axis = -1 if self.node.op == "onnx.MatMul" else 1
        return along_axis(self.m, value, self.node.output, axis)

    def scaled(self, factors: Array) -> _Layer:
        dims, attrs = self.weights.dims, self.node.attrs
        ones = (1,) * (len(dims) - 2)
        if self.node.op == "onnx.ConvTranspose":  # its weights are [in, out / groups, ...]
            groups = attrs.get("group", 1)
            spread = np.repeat(factors.reshape(groups, -1, *ones), dims[0] // groups, axis=0)
        elif self.node.op == "onnx.Conv" or attrs.get("transB"):
            spread = factors.reshape(-1, 1, *ones)
        else:
            spread = factors
        weights = combined(self.m, np.multiply, self.weights.array, spread)
        if self.bias is None:
            return replace(self, weights=weights)
        bias = combined(self.m, np.multiply, self.bias, factors).array
        return replace(self, weights=weights, bias=bias)

    def shifted(self, offsets: Array) -> _Layer:
        is_batched = self.node.op == "onnx.MatMul" and self.node.input(0).rank != 2
        self.m.require(not is_batched, f"{self.node} takes no bias, and Gemm only takes matrices")
        require_small_offset(self.m, offsets, "the offset")
        return replace(self, bias=offsets if self.bias is None else self.bias + offsets)

    def built(self) -> Value:
        x = self.node.input(0)
        if self.bias is None:
            return self.m.rebuild(self.node, x, self.weights)
        if self.node.op == "onnx.MatMul":
            return onnx_op(self.m, "Gemm", x, self.weights, constant(self.bias))
        attrs = {"beta": 1.0} if "beta" in self.node.attrs else {}
        return self.m.rebuild(self.node, x, self.weights, constant(self.bias), like=None, **attrs)


@rule(
    Either(
        BothWays("onnx.Mul onnx.Add", _LAYER, Const("c")),
        Op("onnx.Div onnx.Sub", _LAYER, Const("c")),
    ),
    numerics=Numerics.ROUNDING,
)
def fold_constant_into_onnx_layer(m: Match) -> Value:
    """A factor or an offset for each channel of a layer can go into its weights and bias."""
    layer = _Layer.of(m, m.layer)
    numbers = layer.per_channel(m.c)
    match m.root.op:
        case "onnx.Mul":
            return layer.scaled(numbers).built()
        case "onnx.Div":
            inverses = combined(m, np.divide, np.ones_like(numbers), numbers)
            return layer.scaled(inverses.array).built()
        case "onnx.Add":
            return layer.shifted(numbers).built()
        case _:
            return layer.shifted(-numbers).built()


@rule(
    Op(
        "onnx.BatchNormalization",
        _LAYER,
        Const("gamma"),
        Const("beta"),
        Const("mean"),
        Const("var"),
    ),
    numerics=Numerics.ROUNDING,
)
def fold_onnx_batch_norm(m: Match) -> Value:
    """With fixed statistics, batch normalization is a scale and a shift for the layer."""
    is_training = len(m.root.outputs) > 1 or m.root.attrs.get("training_mode")
    m.require(not is_training, "it computes its statistics from the batch")
    layer = _Layer.of(m, m.layer)
    m.require(m.layer.op != "onnx.MatMul" or m.layer.output.rank == 2, "its channels are rows")
    statistics = (m.gamma, m.beta, m.mean, m.var)
    channels = (m.size(m.layer.output, 1),)
    m.require(all(v.dims == channels for v in statistics), "it has statistics for each position")
    gamma, beta, mean, variance = (v.array.astype(layer.weights.dtype.numpy) for v in statistics)
    variance = variance + m.root["epsilon"]
    m.require((variance > 0).all(), f"{m.var} is not positive")
    factors = combined(m, np.divide, gamma, np.sqrt(variance)).array
    return layer.shifted(-mean).scaled(factors).shifted(beta).built()


@rule(
    BothWays("onnx.Add", Op("onnx.MatMul", Any("a"), Any("b"), name="product"), Any("bias")),
    numerics=Numerics.ROUNDING,
)
def recognize_onnx_gemm(m: Match) -> Value:
    """A product of two matrices plus a bias is a Gemm."""
    require_opset(m, _BROADCASTING)
    m.require(m.a.dtype in (DType.F16, DType.F32, DType.F64), f"{m.a} is {m.a.dtype}")
    m.require(m.a.rank == m.b.rank == 2, "Gemm only takes matrices")
    m.require(m.bias.id != m.product.output.id, "it adds the product to itself")
    require_no_widening(m, m.product.output, m.bias)
    return onnx_op(m, "Gemm", m.a, m.b, m.bias)


_TRANSPOSED = Op("onnx.Transpose", Any("x"), name="transpose", shared=True)


@rule(
    Either(Op("onnx.Gemm", _TRANSPOSED), Op("onnx.Gemm", Any(), _TRANSPOSED)),
    numerics=Numerics.ROUNDING,
)
def fold_transpose_into_onnx_gemm(m: Match) -> Value:
    """A Gemm can read either of its matrices transposed."""
    m.require(m.transpose.attrs.get("perm") != (0, 1), f"{m.transpose} moves no axis")
    inputs = list(m.root.inputs)
    slot = 0 if m.root.input(0).id == m.transpose.output.id else 1
    inputs[slot] = m.x
    flag = ("transA", "transB")[slot]
    return m.rebuild(m.root, *inputs, like=None, **{flag: int(not m.root.attrs.get(flag))})


def _zero_padding(m: Match, pad: Node) -> Array:
    """Returns how many zeros a Pad puts before and after each axis, as two rows."""
    filler = pad.optional(2)
    is_zero = not (filler.array.any() if filler else pad.attrs.get("value"))
    m.require(is_zero and pad.attrs.get("mode", "constant") == "constant", f"{pad} adds no zeros")
    rank = pad.input(0).rank
    axes = [normal_axis(axis, rank) for axis in listed(pad, "axes", 3) or range(rank)]
    amounts = np.zeros((2, rank), np.int64)
    amounts[:, axes] = np.reshape(listed(pad, "pads", 1), (2, -1))
    m.require((amounts >= 0).all(), f"{pad} crops")
    return amounts


@rule(
    Op("onnx.Conv onnx.AveragePool", Op("onnx.Pad", Any("x"), name="pad")),
    numerics=Numerics.ROUNDING,
)
def fold_pad_into_onnx_layer(m: Match) -> Value:
    """The layer can add these zeros itself."""
    require_opset(m, _BROADCASTING)
    attrs, amounts = m.root.attrs, _zero_padding(m, m.pad)
    m.require(not amounts[:, :2].any(), f"{m.pad} pads the batch or the channels")
    is_explicit = attrs.get("auto_pad", "NOTSET") in ("NOTSET", "VALID")
    m.require(is_explicit, "its own padding depends on the size of its input")
    own = np.reshape(attrs.get("pads") or np.zeros_like(amounts[:, 2:]), (2, -1))
    total = own + amounts[:, 2:]
    changes: dict[str, object] = {"pads": tuple(total.reshape(-1).tolist()), "auto_pad": None}
    if m.root.op == "onnx.AveragePool":
        m.require(attrs.get("count_include_pad") or not own.any(), "it ignores its own padding")
        m.require(not attrs.get("ceil_mode"), "its last window may start in the padding")
        m.require((total < attrs["kernel_shape"]).all(), "a window would hold only padding")
        changes["count_include_pad"] = 1
    return m.rebuild(m.root, m.x, *m.root.inputs[1:], like=None, **changes)


_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1, "Pow": 1, "And": 1, "Or": 0, "Xor": 0}


@rule(
    Either(
        BothWays("onnx.Add onnx.Mul onnx.And onnx.Or onnx.Xor", Any("x"), Const("operand")),
        Op("onnx.Sub onnx.Div onnx.Pow", Any("x"), Const("operand")),
    )
)
def drop_neutral_onnx_operand(m: Match) -> Value:
    """With this operand, such as a factor of one, the op changes nothing."""
    x: Value = m.x
    neutral = _NEUTRAL[m.root.op.removeprefix("onnx.")]
    m.require((m.operand.array == neutral).all(), f"{m.operand} is not {neutral} everywhere")
    require_no_widening(m, x, m.operand)
    return x


define_pass(
    "fuse_onnx_layers",
    "Folds batch norms, constants, pads and transposes into ONNX's Conv and Gemm.",
    drop_neutral_onnx_operand,
    fold_onnx_batch_norm,
    fold_constant_into_onnx_layer,
    recognize_onnx_gemm,
    fold_transpose_into_onnx_gemm,
    fold_pad_into_onnx_layer,
)
