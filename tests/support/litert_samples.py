"""One small model for each op, element type and rank, and what LiteRT makes of it."""

import faulthandler
import multiprocessing
import os
from pathlib import Path

import numpy as np

from onetui.formats.tflite import encode
from onetui.ir import Builder, DType, Quantization, TensorType, constant
from support import built

PLAIN = "f32 f16 f64 bf16 i64 i32 i16 i8 u64 u32 u16 u8 bool c64"
ELEMENTS = [*PLAIN.split(), "qi8", "qu8", "qi16"]


class Sample:
    def __init__(self, elements, rank=4):
        self.b, self.rank, self.inputs = Builder(), rank, {}
        self.rng = np.random.default_rng(0)
        self.dtype = DType(elements.removeprefix("q"))
        self.is_quantized = elements.startswith("q")
        self.quant = self.scaled(0.13)
        self.dims = [2, 3, 2, 4, 2, 3, 2, 2, 2][:rank]
        # Every other axis is broadcast, so that no two can be merged.
        self.narrow_dims = [1 if axis % 2 else size for axis, size in enumerate(self.dims)]

    def scaled(self, scale, signed_zero=0):
        """Returns a quantization, given the scale and zero point that int8 would have."""
        if not self.is_quantized:
            return None
        if self.dtype is DType.I16:
            return Quantization(scale / (128 if signed_zero else 256), 0)
        return Quantization(scale, signed_zero + (128 if self.dtype is DType.U8 else 0))

    def given(self, array, quant=None):
        name = f"x{len(self.inputs)}"
        if DType.of(array) is DType.BF16:  # LiteRT's Python binding does not take it
            return self.b.cast(self.given(array.astype(np.float32)), dtype=DType.BF16)
        self.inputs[name] = array
        return self.b.input(TensorType(DType.of(array), array.shape, quant), name)

    def model(self, build):
        results = [
            self.b.cast(value, dtype=DType.F32) if value.dtype is DType.BF16 else value
            for value in build(self)
        ]
        return built(self.b, results)

    def numbers(self, dims):
        numbers = np.asarray(self.rng.integers(1, 5, dims))
        if self.dtype is DType.BOOL:
            numbers = numbers % 2
        if self.is_quantized:
            numbers = numbers / self.quant.scales[0] + self.quant.zero_points[0]
        return np.asarray(numbers).astype(self.dtype.numpy)

    def x(self, dims=None):
        return self.given(self.numbers(self.dims if dims is None else dims), self.quant)

    def fixed(self, dims):
        return constant(self.numbers(dims), self.quant)

    def mask(self, dims):
        return self.given(np.asarray(self.rng.random(dims) < 0.5))

    def weights(self, dims):
        if not self.is_quantized:
            return self.fixed(dims)
        dtype = np.uint8 if self.dtype is DType.U8 else np.int8
        return constant(self.rng.integers(0, 3, dims).astype(dtype), Quantization(1 / 16, 0))

    def bias(self, size):
        if not self.is_quantized:
            return self.fixed([size])
        dtype = np.int64 if self.dtype is DType.I16 else np.int32
        return constant(np.ones(size, dtype), Quantization(self.quant.scales[0] / 16, 0))


def _op(name, *makers, **attrs):
    def build(s):
        operands = [make(s) if callable(make) else make for make in makers]
        return s.b.results(name, *operands, **attrs)

    return build


def _ranged(name, scale, signed_zero):
    return lambda s: s.b.results(name, s.x(), quant=s.scaled(scale, signed_zero))


def _narrow(s):
    return s.x(s.narrow_dims)


def _scalar(s):
    return s.fixed([])


def _each(value):
    return lambda s: [value] * s.rank


def _layer(name, dims, weights, filters):
    return _op(name, lambda s: s.x(dims), lambda s: s.weights(weights), lambda s: s.bias(filters))


_X = Sample.x
_UNARY = """
    abs neg sign ceil floor round sqrt rsqrt square exp log sin cos elu gelu relu relu6 relu_0_to_1
    relu_n1_to_1 leaky_relu hard_swish logical_not zeros_like where shape matrix_diag
"""
_BINARY = """
    add sub mul div pow maximum minimum squared_difference floor_div floor_mod atan2 logical_and
    logical_or bitwise_xor right_shift equal not_equal less less_equal greater greater_equal prelu
"""
_REDUCING = "mean sum reduce_prod reduce_max reduce_min reduce_any reduce_all"

# These have a sample of every rank.
ANY_RANK = {
    **{name: _op(name, _X) for name in _UNARY.split()},
    **{name: _op(name, _X, _narrow) for name in _BINARY.split()},
    **{name: _op(name, _X, [0]) for name in [*_REDUCING.split(), "reverse_v2"]},
    **{name: _op(name, _X, 0) for name in ("arg_max", "arg_min", "cumsum", "expand_dims")},
    "logistic": _ranged("logistic", 1 / 256, -128),
    "softmax": lambda s: s.b.results("softmax", s.x(), beta=1.0, quant=s.scaled(1 / 256, -128)),
    "log_softmax": _ranged("log_softmax", 1 / 16, 127),
    "tanh": _ranged("tanh", 1 / 128, 0),
    "l2_normalization": _ranged("l2_normalization", 1 / 128, 0),
    "add_n": _op("add_n", _X, _X),
    "select": _op("select", lambda s: s.mask(s.dims), _X, _X),
    "select_v2": _op("select_v2", lambda s: s.mask(s.narrow_dims), _X, _X),
    "cast": _op("cast", _X, dtype=DType.F32),
    "reshape": _op("reshape", _X, [-1]),
    "squeeze": _op("squeeze", _narrow),
    "transpose": _op("transpose", _X, lambda s: list(range(s.rank))[::-1]),
    "pad": _op("pad", _X, _each([1, 0])),
    "padv2": _op("padv2", _X, _each([1, 0]), _scalar),
    "mirror_pad": _op("mirror_pad", _X, _each([1, 0])),
    "dilate": _op("dilate", _X, _each(2), _scalar),
    "tile": _op("tile", _narrow, _each(2)),
    "broadcast_to": _op("broadcast_to", _narrow, lambda s: s.dims),
    "fill": _op("fill", lambda s: s.dims, lambda s: s.x([])),
    "gather": _op("gather", _X, [1, 0]),
    "gather_nd": _op("gather_nd", _X, [[1], [0]]),
    "scatter_nd": _op("scatter_nd", [[1], [0]], _X, lambda s: s.dims),
    "slice": _op("slice", _X, _each(1), _each(1)),
    "strided_slice": _op("strided_slice", _X, _each(0), _each(9), _each(2)),
    "split": _op("split", 0, _X, num_splits=2),
    "split_v": _op("split_v", _X, [1, 1], 0, num_splits=2),
    "unpack": _op("unpack", _X, num=2),
    "pack": _op("pack", _X, _X, values_count=2),
    "concatenation": _op("concatenation", _X, _X),
    "dynamic_update_slice": _op("dynamic_update_slice", _X, _narrow, _each(0)),
    "reverse_sequence": _op("reverse_sequence", _X, [1, 2], seq_dim=1),
    "topk_v2": _op("topk_v2", _X, 1),
    "segment_sum": _op("segment_sum", _X, [0, 0]),
    **{
        name: _op(name, _X, [0, 0], 1)
        for name in (f"unsorted_segment_{kind}" for kind in ("sum", "prod", "max", "min"))
    },
    "batch_matmul": _op("batch_matmul", _X, _X, adj_y=True),
}
SAMPLES = {
    **ANY_RANK,
    "range": _op("range", _scalar, lambda s: constant(np.array(9).astype(s.dtype.numpy)), _scalar),
    "one_hot": _op("one_hot", [1, 0], 3, lambda s: s.x([]), _scalar),
    "unique": _op("unique", lambda s: s.x([9])),
    "sparse_to_dense": _op("sparse_to_dense", [[1], [2]], [4], lambda s: s.x([2]), _scalar),
    "matrix_set_diag": _op("matrix_set_diag", lambda s: s.x([3, 3]), lambda s: s.x([3])),
    "depth_to_space": _op("depth_to_space", _X, block_size=2),
    "space_to_depth": _op("space_to_depth", lambda s: s.x([1, 2, 4, 3]), block_size=2),
    "space_to_batch_nd": _op("space_to_batch_nd", _X, [3, 2], [[0, 0], [0, 0]]),
    "batch_to_space_nd": _op("batch_to_space_nd", _X, [2, 1], [[0, 0], [0, 0]]),
    "resize_bilinear": _op("resize_bilinear", _X, [5, 4]),
    "resize_nearest_neighbor": _op("resize_nearest_neighbor", _X, [5, 4]),
    "local_response_normalization": _op("local_response_normalization", _X, radius=1, bias=1.0),
    **{
        name: _op(name, _X, filter=[2, 2])
        for name in ("average_pool_2d", "max_pool_2d", "l2_pool_2d")
    },
    "conv_2d": _layer("conv_2d", [1, 3, 3, 2], [4, 2, 2, 2], 4),
    "depthwise_conv_2d": _layer("depthwise_conv_2d", [1, 3, 3, 2], [1, 2, 2, 2], 2),
    "conv_3d": _layer("conv_3d", [1, 3, 3, 3, 2], [2, 2, 2, 2, 4], 4),
    "fully_connected": _layer("fully_connected", [2, 3], [4, 3], 4),
    "transpose_conv": _op(
        "transpose_conv",
        [1, 4, 4, 4],
        lambda s: s.weights([4, 2, 2, 2]),
        lambda s: s.x([1, 3, 3, 2]),
        lambda s: s.bias(4),
    ),
}


def _outputs(content, arrays, resolver):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    runner = Interpreter(
        model_content=content, num_threads=1, experimental_op_resolver_type=OpResolverType[resolver]
    )
    runner.allocate_tensors()
    for slot, array in zip(runner.get_input_details(), arrays, strict=True):
        runner.set_tensor(slot["index"], array)
    runner.invoke()
    return [runner.get_tensor(slot["index"]) for slot in runner.get_output_details()]


def _serve(pipe, run):
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    while True:
        job = pipe.recv()
        try:
            pipe.send(run(*job))
        except (RuntimeError, ValueError):
            pipe.send(None)


class IsolatedLiteRt:
    """Runs files in a child process, because LiteRT aborts on some of what it lacks."""

    def __init__(self, run=_outputs):
        self._child, self._run = None, run

    def outputs(self, module, arrays, resolver="AUTO"):
        """Returns the outputs of a module as it is, or None if LiteRT does not run it."""
        if self._child is None:
            context = multiprocessing.get_context("fork")
            self._pipe, theirs = context.Pipe()
            self._child = context.Process(target=_serve, args=(theirs, self._run), daemon=True)
            self._child.start()
            theirs.close()
        content = b"".join(map(bytes, encode(module, Path("sample.tflite"), print)))
        try:
            self._pipe.send((content, list(arrays), resolver))
            return self._pipe.recv()
        except ConnectionError:  # the child died of an earlier file, before it read this one
            self.close()
            return self.outputs(module, arrays, resolver)
        except EOFError:
            self.close()
            return None

    def close(self):
        if self._child:
            self._child.kill()
            self._child.join()
            self._child = None
