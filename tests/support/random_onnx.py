"""Random ONNX graphs of several ops, with dynamic sizes and mixed dtypes."""

import math
from typing import NamedTuple

import numpy as np
from onnx import helper, numpy_helper

F32, I64, BOOL = map(np.dtype, ("f4", "i8", "?"))


class Tensor(NamedTuple):
    name: str
    dtype: np.dtype
    shape: tuple  # a string is a dynamic size
    # No rounding went into it, so an op with a jump, such as Floor, is the same on all runtimes.
    exact: bool = True

    @property
    def rank(self):
        return len(self.shape)

    def resized(self, axis, size):
        return (*self.shape[:axis], size, *self.shape[axis + 1 :])


class NotApplicable(Exception):
    pass


def need(condition):
    if not condition:
        raise NotApplicable


class RandomGraph:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.nodes, self.weights = [], []
        self.opset = self.pick([13, 17, 18, 21])
        shape = [self.int(1, 6) for _ in range(self.pick([2, 3, 3, 4, 4, 4, 5]))]
        for axis, name in ((0, "batch"), (2, "length")):
            if axis < len(shape) and self.chance(0.3):
                shape[axis] = name
        self.inputs = [Tensor(f"x{i}", F32, tuple(shape)) for i in range(self.int(1, 2))]
        self.tensors = list(self.inputs)
        for _ in range(self.int(3, 12)):
            self._grow()

    def _grow(self):
        while True:
            x = self.tensors[-1] if self.chance(0.7) else self.pick(self.tensors)
            try:
                self.tensors.append(self.pick(STEPS)(self, x))
            except NotApplicable:
                continue
            return

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, options):
        need(options)
        return options[self.rng.integers(len(options))]

    def fixed_axis(self, x, least=1):
        return self.pick([a for a, n in enumerate(x.shape) if isinstance(n, int) and n >= least])

    def numbers(self, shape):
        return np.asarray(self.rng.integers(-8, 9, shape) / 4, F32)

    def constant(self, data, dtype=I64):
        array = np.asarray(data, dtype)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return Tensor(self.weights[-1].name, array.dtype, array.shape)

    def weight(self, *shape):
        return self.constant(self.numbers(shape), F32)

    def op(self, op, *operands, shape=None, dtype=None, rounds=False, results=1, **attrs):
        """Adds a node, and returns its last result."""
        names = [f"t{len(self.nodes)}_{index}" for index in range(results)]
        self.nodes.append(helper.make_node(op, [x.name for x in operands], names, **attrs))
        first = operands[0]
        exact = not rounds and all(x.exact for x in operands)
        shape = first.shape if shape is None else tuple(shape)
        return Tensor(names[-1], first.dtype if dtype is None else np.dtype(dtype), shape, exact)

    def cast(self, x, dtype):
        return self.op("Cast", x, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def partner(self, x):
        """Returns an earlier tensor of the same type, or a constant that broadcasts."""
        alike = [each for each in self.tensors if (each.shape, each.dtype) == (x.shape, x.dtype)]
        if self.chance(0.4):
            return self.pick(alike)
        kept = x.shape[self.int(0, x.rank) :]
        shape = [size if isinstance(size, int) and self.chance(0.6) else 1 for size in kept]
        numbers = self.numbers(shape)
        return self.constant(numbers if x.dtype == F32 else np.abs(numbers) * 4, x.dtype)

    def proto(self):
        def described(x, shape):
            type = helper.np_dtype_to_tensor_dtype(x.dtype)
            return helper.make_tensor_value_info(x.name, type, shape)

        read = {name for node in self.nodes for name in node.input}
        made = self.tensors[len(self.inputs) :]
        outputs = [x for index, x in enumerate(made) if x.name not in read or index % 7 == 3]
        graph = helper.make_graph(
            self.nodes,
            "random",
            [described(x, x.shape) for x in self.inputs],
            [described(x, [None] * x.rank) for x in outputs],
            self.weights,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def fresh_inputs(self):
        sizes = {"batch": self.int(1, 3), "length": self.int(3, 9)}
        return {x.name: self.numbers([sizes.get(n, n) for n in x.shape]) for x in self.inputs}


def activation(g, x):
    need(x.dtype == F32)
    smooth = "Sigmoid Tanh Erf Atan Asinh Sin Softplus Elu LeakyRelu HardSigmoid Softsign"
    op = g.pick([*smooth.split(), "Relu", "Relu", "Abs", "Neg", "Identity"])
    return g.op(op, x, rounds=op in smooth.split())


def clip(g, x):
    need(x.dtype == F32)
    bounds = g.pick([(0, 6), (-1, 1), (0, 1), (-0.5, 2)])
    return g.op("Clip", x, *(g.constant(bound, F32) for bound in bounds))


def arithmetic(g, x):
    need(x.dtype in (F32, I64))
    op = g.pick(["Add", "Add", "Sub", "Mul", "Mul", "Max", "Min"])
    operands = [x, g.partner(x)][:: g.pick([1, -1])]
    return g.op(op, *operands, shape=x.shape)


def division(g, x):
    need(x.dtype in (F32, I64))
    divisor = g.constant(g.pick([1, 2, 3, -4]), x.dtype)
    if x.exact and g.chance(0.3):
        return g.op("Mod", x, divisor, fmod=int(x.dtype == F32 or g.chance(0.5)))
    return g.op("Div", x, divisor, rounds=x.dtype == F32)


def root(g, x):
    need(x.dtype == F32)
    positive = g.op("Add", g.op("Abs", x), g.constant(0.5, F32))
    return g.op("Div", x, g.op(g.pick(["Sqrt", "Identity"]), positive), rounds=True)


def rounding(g, x):
    need(x.dtype == F32 and x.exact)
    return g.op(g.pick(["Floor", "Ceil", "Round", "Sign"]), x)


def masking(g, x):
    need(x.dtype in (F32, I64) and x.exact)
    comparison = g.pick(["Less", "Greater", "Equal", "LessOrEqual"])
    mask = g.op(comparison, x, g.partner(x), dtype=BOOL)
    if g.chance(0.4):
        return mask
    return g.op("Where", mask, g.partner(x), x, shape=x.shape, dtype=x.dtype)


def logic(g, x):
    need(x.dtype == BOOL)
    return g.op(g.pick(["And", "Or", "Xor"]), g.op("Not", x), g.partner(x))


def small_integers(g, x):
    need(x.dtype == BOOL)
    small = g.cast(x, g.pick(["u1", "i1", "i2", "i4"] if g.opset > 13 else ["i4"]))
    op = g.pick(["Mul", "Add", "Sub", *(["BitwiseOr", "BitwiseAnd"] if g.opset >= 18 else [])])
    return g.cast(g.op(op, small, g.constant(g.int(1, 127), small.dtype)), F32)


def cast(g, x):
    need(x.exact)
    return g.cast(x, I64 if x.dtype == F32 else F32)


def transpose(g, x):
    need(x.rank > 1)
    order = g.rng.permutation(x.rank).tolist()
    return g.op("Transpose", x, perm=order, shape=[x.shape[axis] for axis in order])


def merge_axes(g, x):
    need(x.rank > 1)
    axis = g.int(0, x.rank - 2)
    pair, rest = x.shape[axis : axis + 2], x.shape[axis + 2 :]
    need(all(isinstance(size, int) for size in rest))
    is_fixed = all(isinstance(size, int) for size in pair)
    merged = math.prod(pair) if is_fixed else f"merged{len(g.nodes)}"
    wanted = g.constant([*[0] * axis, -1, *rest])
    return g.op("Reshape", x, wanted, shape=[*x.shape[:axis], merged, *rest])


def split_last_axis(g, x):
    """Computes the new shape from the old one, as exporters do."""
    need(0 < x.rank < 6 and isinstance(x.shape[-1], int) and x.shape[-1] % 2 == 0)
    leading = g.op("Slice", g.op("Shape", x), g.constant([0]), g.constant([-1]))
    halves = [2, x.shape[-1] // 2]
    wanted = g.op("Concat", leading, g.constant(halves), axis=0)
    return g.op("Reshape", x, wanted, shape=[*x.shape[:-1], *halves])


def unit_axis(g, x):
    if 1 in x.shape and g.chance(0.5):
        axis = x.shape.index(1)
        return g.op("Squeeze", x, g.constant([axis]), shape=x.shape[:axis] + x.shape[axis + 1 :])
    need(x.rank < 7)
    axis = g.int(0, x.rank)
    return g.op("Unsqueeze", x, g.constant([axis]), shape=[*x.shape[:axis], 1, *x.shape[axis:]])


def slicing(g, x):
    axis = g.fixed_axis(x, 2)
    start = g.int(0, x.shape[axis] - 1)
    step = g.pick([1, 1, 2, -1])
    end = g.pick([g.int(start + 1, x.shape[axis]), 2**62]) if step > 0 else -(2**62)
    size = len(range(x.shape[axis])[start:end:step])
    bounds = (g.constant([number]) for number in (start, end, axis, step))
    return g.op("Slice", x, *bounds, shape=x.resized(axis, size))


def gather(g, x):
    axis = g.fixed_axis(x)
    indices = g.rng.integers(-x.shape[axis], x.shape[axis], g.int(1, 3))
    return g.op("Gather", x, g.constant(indices), axis=axis, shape=x.resized(axis, len(indices)))


def concat(g, x):
    axis = g.fixed_axis(x)
    other = g.pick([each for each in g.tensors if (each.shape, each.dtype) == (x.shape, x.dtype)])
    return g.op("Concat", x, other, axis=axis, shape=x.resized(axis, 2 * x.shape[axis]))


def pad(g, x):
    need(x.dtype == F32)
    axis, amounts = g.fixed_axis(x, 2), np.zeros((2, x.rank), I64)
    amounts[:, axis] = g.int(0, 1), 1
    shape = x.resized(axis, x.shape[axis] + int(amounts.sum()))
    mode = g.pick(["constant", "constant", "reflect", "edge"])
    return g.op("Pad", x, g.constant(amounts.reshape(-1)), mode=mode, shape=shape)


def reduction(g, x):
    need(x.dtype == F32 and x.rank)
    op, keeps = g.pick(["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"]), g.int(0, 1)
    axes = sorted({g.int(0, x.rank - 1), g.int(0, x.rank - 1)})
    shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keeps or a not in axes]
    common = {"keepdims": keeps, "shape": shape, "rounds": op == "ReduceMean"}
    if g.opset >= 18 or op == "ReduceSum":
        return g.op(op, x, g.constant(axes), **common)
    return g.op(op, x, axes=axes, **common)


def position(g, x):
    need(x.dtype in (F32, I64) and x.exact)
    axis = g.fixed_axis(x)
    common = {"axis": axis, "dtype": I64, "shape": x.resized(axis, 1)}
    if g.chance(0.3):
        return g.op("TopK", x, g.constant([1]), results=2, **common)
    return g.op(g.pick(["ArgMax", "ArgMin"]), x, **common)


def softmax(g, x):
    need(x.dtype == F32 and x.rank)
    return g.op(g.pick(["Softmax", "LogSoftmax"]), x, axis=g.int(0, x.rank - 1), rounds=True)


def dense(g, x):
    need(x.dtype == F32 and x.rank and isinstance(x.shape[-1], int))
    width = g.int(1, 6)
    weights = g.weight(x.shape[-1], width)
    return g.op("MatMul", x, weights, shape=x.resized(x.rank - 1, width), rounds=True)


def attention_scores(g, x):
    need(x.dtype == F32 and x.rank > 1)
    *batch, rows, columns = range(x.rank)
    keys = g.op("Transpose", x, perm=[*batch, columns, rows])
    return g.op("MatMul", x, keys, shape=x.resized(columns, x.shape[rows]), rounds=True)


def layer_norm(g, x):
    need(g.opset >= 17 and x.dtype == F32 and x.rank and isinstance(x.shape[-1], int))
    scale, bias = g.weight(x.shape[-1]), g.weight(x.shape[-1])
    return g.op("LayerNormalization", x, scale, bias, epsilon=0.1, rounds=True)


def channels_of(x):
    need(x.dtype == F32 and x.rank in (3, 4) and isinstance(x.shape[1], int))
    return x.shape[1]


def batch_norm(g, x):
    channels = channels_of(x)
    variance = g.constant(np.abs(g.numbers(channels)) + 0.5, F32)
    parameters = [g.weight(channels) for _ in range(3)]
    return g.op("BatchNormalization", x, *parameters, variance, rounds=True)


def windowed(g, x, channels):
    """Returns the attributes and the shape of an op whose window fits any input."""
    taps = [g.int(1, 3) for _ in x.shape[2:]]
    strides = [g.int(1, 2) for _ in taps]
    before = [g.int(0, size - 1) for size in taps]
    after = [size - 1 - margin for size, margin in zip(taps, before, strict=True)]
    sizes = [
        -(-size // stride) if isinstance(size, int) else f"{size}_by_{stride}"
        for size, stride in zip(x.shape[2:], strides, strict=True)
    ]
    shape = [x.shape[0], channels, *sizes]
    return {"kernel_shape": taps, "strides": strides, "pads": before + after, "shape": shape}


def conv(g, x):
    channels = channels_of(x)
    groups = g.pick([1, 1, channels])
    filters = groups * g.int(1, 3)
    attrs = windowed(g, x, filters)
    weights = g.weight(filters, channels // groups, *attrs["kernel_shape"])
    return g.op("Conv", x, weights, g.weight(filters), group=groups, rounds=True, **attrs)


def pool(g, x):
    op = g.pick(["MaxPool", "AveragePool"])
    return g.op(op, x, rounds=op == "AveragePool", **windowed(g, x, channels_of(x)))


def conv_transpose(g, x):
    channels, filters = channels_of(x), g.int(1, 3)
    need(all(isinstance(size, int) and size < 9 for size in x.shape[2:]))
    taps = [g.int(1, 4) for _ in x.shape[2:]]
    strides = [g.int(1, 3) for _ in taps]
    pads = np.array([[g.int(0, size - 1) for size in taps] for _ in range(2)])
    extra = [g.int(0, stride - 1) for stride in strides]
    sizes = (np.array(x.shape[2:]) - 1) * strides + taps + extra - pads.sum(0)
    need(sizes.min() > 0)
    return g.op(
        "ConvTranspose",
        x,
        g.weight(channels, filters, *taps),
        g.weight(filters),
        strides=strides,
        pads=pads.reshape(-1).tolist(),
        output_padding=extra,
        shape=[x.shape[0], filters, *sizes.tolist()],
        rounds=True,
    )


STEPS = [
    *[activation, arithmetic, transpose, conv] * 2,
    *(clip, division, root, rounding, masking, logic, small_integers, cast),
    *(merge_axes, split_last_axis, unit_axis, slicing, gather, concat, pad),
    *(reduction, position, softmax, dense, attention_scores, layer_norm, batch_norm),
    *(pool, conv_transpose),
]
