"""Ops other than layers, in the edge cases of their specifications and in their older opsets."""

import numpy as np
import pytest

from onetui.ir import Error
from support import assert_same
from support.onnx_node import Input, OneNode, floats

f32, i64, INF = np.float32, np.int64, np.inf
X = floats(np.random.default_rng(0), 2, 3, 4)
ROW, ODD, WHOLE = f32([3, 1, 4, 1, 5]), f32([-INF, -1, 0, 2.5, INF, np.nan]), i64([-7, 7, -8, 0])
EMPTY = np.zeros((2, 0, 3), f32)
MEAN = {"reduction": "mean", "version": 29}


def case(op, x, *operands, **attrs):
    return pytest.param(op, (Input(x), *operands), attrs, id=op)


@pytest.mark.parametrize(
    ("op", "operands", "attrs"),
    [
        *(case(op, ODD) for op in ("Relu", "Sign", "Round", "Sigmoid", "Softplus", "IsNaN", "Elu")),
        *(case(op, X, version=7) for op in ("Selu", "Softsign", "HardSigmoid", "Softmax")),
        *(case(op, X) for op in ("Mish", "Celu", "Shrink", "ThresholdedRelu", "Size", "NonZero")),
        *(case(op, ODD, ODD[::-1]) for op in ("Max", "Min", "Less", "Equal")),
        *(case(f"Reduce{op}", EMPTY, i64([1])) for op in ("Max", "Min", "Sum", "Prod", "L2")),
        *(case(f"Reduce{op}", X, axes=[-1, 0], version=11) for op in ("Mean", "L1", "LogSumExp")),
        case("ReduceMax", EMPTY.astype(np.int32), i64([1])),
        case("ReduceMax", f32([[-INF] * 20, [INF] * 20]), i64([1])),
        case("ReduceMin", f32([[-INF] * 20, [INF] * 20]), i64([1])),
        case("ReduceSum", X, noop_with_empty_axes=1),
        case("ReduceMean", WHOLE),
        case("ArgMin", ROW, select_last_index=1, keepdims=0),
        case("TopK", ROW, i64([3]), largest=0, outputs=2),
        case("TopK", X, k=2, axis=1, outputs=2, version=9),
        case("CumSum", X, i64(-2), exclusive=1, reverse=1),
        case("IsInf", ODD, detect_negative=0),
        case("Clip", X, min=0.1, version=7),
        case("Clip", X, f32(0.5), f32(-0.5)),
        case("Clip", WHOLE, None, i64(3)),
        case("Div", WHOLE, i64(-2)),
        case("Mod", WHOLE, i64(-3)),
        case("Mod", WHOLE, i64(-3), fmod=1),
        case("Pow", WHOLE, f32(2)),
        case("Pow", f32([-1]), np.float64(2**24 + 1)),
        case("Pow", f32([-1]), i64(2**24 + 1)),
        case("BitShift", np.uint8([200, 3]), np.uint8([1, 7]), direction="RIGHT"),
        case("Mean", X, X[0], X[0, 0]),
        case("Where", X > 0, X[0], f32(7)),
        case("Range", f32(5), f32(1), f32(1)),
        case("Range", i64(10), i64(3), i64(-3)),
        case("EyeLike", X[0], k=-1),
        case("ConstantOfShape", i64([2, 0])),
        case("Shape", X, start=-9, end=-1),
        case("Reshape", X, i64([0, -1])),
        case("Reshape", EMPTY, i64([0, 5]), allowzero=1),
        case("Flatten", X, axis=0),
        case("Squeeze", X[:1, :, :1]),
        case("Squeeze", X[:1, :, :1], i64([])),
        case("Unsqueeze", X, axes=[-1, 0], version=11),
        case("Expand", X[:, :1], i64([2, 1, 5, 1])),
        case("Tile", X, i64([1, 0, 2])),
        case("Concat", X, X[:, :0], X, axis=-2),
        case("Split", ROW, num_outputs=2, outputs=2),
        case("Split", X, split=[1, 3], axis=2, outputs=2, version=11),
        case("Slice", X, starts=[1], ends=[99], axes=[2], version=9),
        case("Slice", ROW, i64([-99]), i64([-99]), i64([0]), i64([-1])),
        case("Slice", ROW, i64([99]), i64([-(2**63)]), i64([0]), i64([-2])),
        case("Pad", ROW, pads=[1, 2], value=7.0, version=10),
        *(case("Pad", ROW, i64([2, -1]), mode=m) for m in ("constant", "reflect", "edge", "wrap")),
        case("Trilu", X, i64(-1), upper=0),
        case("Gather", X, Input(i64([[-1, 0]])), axis=1),
        case("GatherElements", X, Input(i64([[[-1, 0]]])), axis=2),
        case("GatherND", X, Input(i64([[-1], [0]])), batch_dims=1),
        case("ScatterElements", ROW, Input(i64([-1, 4, 0])), ROW[:3], reduction="mul"),
        case("ScatterElements", ODD[:5], i64([1]), f32([9]), reduction="max"),
        case("ScatterND", ODD[:5], i64([[1]]), f32([-9]), reduction="min"),
        case("ScatterND", X, Input(i64([[1, -1]])), X[0, :1]),
        case("OneHot", WHOLE, i64(7), f32([2, 3]), axis=0),
        case("Compress", X, Input([False, True]), axis=1),
        case("ReverseSequence", X, Input(i64([1, 3])), batch_axis=0, time_axis=1),
    ],
)
def test_agrees_with_onnx_runtime(op, operands, attrs):
    OneNode(op, *operands, **attrs).assert_agrees()


@pytest.mark.parametrize(
    ("op", "operands", "attrs", "expected"),
    [
        ("OneHot", (i64([-1, 1]), i64(2), i64([0, 1])), {"version": 9}, [[0, 0], [0, 1]]),
        ("Gemm", (f32([1, 2]), f32([[3], [4]])), {"transA": 1, "version": 29}, [11]),
        ("Gemm", (i64([[2**53 + 1]]), i64([[1]]), i64([2])), {}, [[2**53 + 3]]),
        ("Clip", (np.float16([-1, 1]),), {"min": 0.0, "version": 7}, [0, 1]),
        ("BitShift", (np.uint8([200, 200]), np.uint8([8, 99])), {"direction": "RIGHT"}, [0, 0]),
        ("BitShift", (np.int8([-9, 9]), np.int8(-1)), {"direction": "RIGHT"}, [-1, 0]),
        ("BitShift", (np.int8([-9, 9]), np.int8([-1, 8])), {"direction": "LEFT"}, [0, 0]),
        ("ScatterND", (f32([1, 2]), np.zeros((1, 0), i64), f32([[3, 4]])), {}, [3, 4]),
        ("ScatterND", (np.int8([-128, 5]), i64([[0]]), np.int8([-127])), MEAN, [-128, 5]),
        ("ScatterND", (np.float16([6e4]), i64([[0]]), np.float16([6e4])), MEAN, [6e4]),
        ("NonZero", (np.array([b"", b"a"], object),), {}, [[1]]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_follows_the_specification_where_onnx_runtime_does_not(op, operands, attrs, expected):
    node = OneNode(op, *map(Input, operands), **{"version": 28} | attrs)
    assert node.model().run(node.inputs, fallback=False).outputs[0].tolist() == expected


def test_a_function_of_another_domain_expands_in_the_default_one():
    q = X[None]
    flex = OneNode("ai.onnx.preview.FlexAttention", Input(q), q, q)
    flex.proto.opset_import.add(domain="ai.onnx.preview", version=1)
    assert_same(flex.model()(q), OneNode("Attention", Input(q), q, q, version=23).expected()[0])


@pytest.mark.parametrize("index", [5, -6, 2**32])
def test_an_index_out_of_range_is_an_error(index):
    with pytest.raises(Error, match=r"onnx\.Gather"):
        OneNode("Gather", ROW, Input(i64([index]))).model()(i64([index]))
