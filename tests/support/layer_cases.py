"""Random layers in every combination of types."""

import numpy as np

from onetui.ir import Builder, DType, Quantization, TensorType, constant
from support import built

# The input's dtype, the weights' and the bias's.
FLOAT = "f32 f32 f32"
INT8, UINT8, INT4 = "i8 i8 i32", "u8 u8 i32", "i8 i4 i32"
INT16, INT16_NARROW_BIAS = "i16 i8 i64", "i16 i8 i32"
HYBRID, HYBRID_INT4 = "f32 i8 f32", "f32 i4 f32"


def activations(rng, dtype, low=0.01, high=0.05):
    """A quantization under which values span a few units."""
    if dtype.kind == "f":
        return None
    if dtype is DType.I16:
        return Quantization(rng.uniform(low, high) / 256)
    return Quantization(rng.uniform(low, high), rng.integers(*dtype.limits))


def weights_of(rng, dtype, shape, axis=None):
    """Returns random weights, with a scale for each channel along `axis`, if there is one."""
    if dtype.kind == "f":
        return constant(rng.normal(size=shape).astype(dtype.numpy))
    low, high = dtype.limits
    scales = rng.uniform(0.25, 1.25, 1 if axis is None else shape[axis]) / high
    quant = Quantization(scales, rng.integers(100, 156) if low == 0 else None, axis or 0)
    return constant(rng.integers(low + 1, high + 1, shape).astype(dtype.numpy), quant)


def layer(rng, op, types, input_shape, weight_shape, axis, *, per_channel=None, **attrs):
    """`output_shape` among the attributes makes it a transposed convolution."""
    dtype, weight_dtype, bias_dtype = map(DType, types.split())
    if per_channel is None:
        per_channel = weight_dtype.kind == "i" and rng.random() < 0.7
    attrs.setdefault("act", str(rng.choice(["none", "relu", "relu6", "relu_n1_to_1"])))
    b = Builder()
    x = b.input(TensorType(dtype, tuple(input_shape), activations(rng, dtype)))
    weights = weights_of(rng, weight_dtype, weight_shape, axis if per_channel else None)
    bias = weights_of(rng, DType.F64 if dtype is DType.F64 else DType.F32, weight_shape[axis])
    if dtype.kind != "f":
        quant = Quantization(np.float32(x.scale) * weights.type.quant.scales)
        stored = np.clip(bias.array / quant.scales, *(end // 2 for end in bias_dtype.limits))
        bias = constant(stored.astype(bias_dtype.numpy), quant)
        attrs["quant"] = activations(rng, attrs.get("dtype", dtype), 0.02, 0.2)
        if dtype is DType.I16 and op != "depthwise_conv_2d":
            attrs["quantized_bias_type"] = bias_dtype
    shape = attrs.pop("output_shape", None)
    operands = (shape, weights, x, bias) if shape else (x, weights, bias)
    return built(b, b.op(op, *operands, **attrs))


def geometry(rng, axes=2):
    """An image's batch and size, a filter's size, and attributes that slide one over the other."""
    taps, stride, dilation = (rng.integers(1, most, axes).tolist() for most in (10 // axes, 4, 3))
    if rng.random() < 0.3:
        taps = [3] * axes
    size = [
        (t - 1) * d + int(rng.integers(1, 24 // axes)) for t, d in zip(taps, dilation, strict=True)
    ]
    padding = str(rng.choice(["same", "valid"]))
    attrs = {"stride": stride, "dilation": dilation, "padding": padding}
    return (int(rng.integers(1, 3)), *size), taps, attrs
