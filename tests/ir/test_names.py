import numpy as np
import pytest

from onetui.ir import DType, Error, TensorType, Value
from onetui.ir.lookup import find_value
from onetui.ir.names import ShortNames, plain_name
from onetui.wording import cut_name

SCALAR = TensorType(DType.F32, ())


def tensors(*names):
    return [Value(id, SCALAR, name) for id, name in enumerate(names)]


def short(values):
    names = ShortNames(values)
    return [names.of(value) for value in values]


@pytest.mark.parametrize(
    ("name", "plain"),
    [
        ("m/relu_3/Relu;m/bn_3/FusedBatchNormV3;m/conv2d_3/Conv2D1", "m/relu_3/Relu"),
        ("/layer1/layer1.0/conv1/Conv_output_0", "/layer1.0/conv1/Conv"),
        ("/attn/Split_output_2", "/attn/Split:2"),
        ("my.Net/torch.nn.Sequential_ffn/torch.nn.Linear_0;4", "Net/ffn.0:4"),
        ("my.Net/torch.nn.LayerNorm_norm;", "Net/norm"),
        ("serving_default_x:0", "serving_default_x:0"),
        (";", ";"),
        ("", ""),
    ],
)
def test_a_plain_name_has_nothing_that_converters_add(name, plain):
    assert plain_name(name) == plain


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["x", "net_1/conv/Relu", "net_1/conv_1/Relu"], ["x", "conv/Relu", "conv_1/Relu"]),
        (
            ["/m/enc/layers.0/Add", "/m/enc/layers.1/Add", "/m/enc/layers.1/Mul", "/m/head/Gemm"],
            ["layers.0/Add", "layers.1/Add", "layers.1/Mul", "head/Gemm"],
        ),
        (["m/layers.7/q/Add", "m/layers.7/k/Add"], ["layers.7/q/Add", "layers.7/k/Add"]),
        (["layers.7/q/Add", "layers.7/k/Add"], ["layers.7/q/Add", "layers.7/k/Add"]),
        (["conv1/Conv", "conv1/Relu"], ["conv1/Conv", "conv1/Relu"]),
        (["m.net.1.out", "m.net.2.out"], ["net.1.out", "net.2.out"]),
        (["m/a/Add;m/b", "m/a/Add;m/c"], ["Add#0", "Add#1"]),
        (["x", "m/x", "m/y"], ["x", "x#1", "y"]),
        (["", "/", "m/", "m/a"], ["", "/", "m/", "m/a"]),
    ],
)
def test_shared_folders_go_and_layer_numbers_stay(names, expected):
    values = tensors(*names)
    found = short(values)
    assert found == expected
    for value, name in zip(values, found, strict=True):
        assert find_value(values, name, "tensor") is value


def test_a_bias_gives_way_to_the_result_that_has_its_name():
    bias, *computed = tensors("m/act/Relu;m/Conv2D", "m/act/Relu;m/Conv2D1", "m/fc/MatMul")
    values = [bias.as_constant(np.zeros((), np.float32)), *computed]
    assert short(values) == ["act/Relu#0", "act/Relu", "fc/MatMul"]
    assert find_value(values, "act/Relu", "tensor") is values[1]
    assert find_value(values, "act/Relu#0", "tensor") is values[0]


def test_a_short_name_is_found_among_fewer_tensors_and_refused_if_ambiguous():
    values = tensors("m/a/Add", "m/b/Add", "m/b/Mul", "m/c/Mul")
    assert find_value(values[1:3], "b/Add", "tensor") is values[1]
    with pytest.raises(Error, match="Add could be %0 a/Add, %1 b/Add"):
        find_value(values, "Add", "tensor")


@pytest.mark.parametrize("width", range(16, 60, 3))
@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("batch_normalization_15/FusedBatchNormV3", ["15"]),
        ("encoder/layers.12/blocks.3/attention/self/query/MatMul", ["12", "3"]),
        ("model.language_model.layers.27.self_attn.q_proj.weight", ["27"]),
        ("Conv1_relu_with_a_long_name/Relu", ["1"]),
    ],
)
def test_cutting_keeps_the_layer_number(name, numbers, width):
    text = cut_name(name, width)
    assert len(text) <= width
    assert all(number in text for number in numbers)


@pytest.mark.parametrize("width", [-3, 0, 1, 5])
def test_cutting_to_almost_nothing(width):
    assert len(cut_name("a1/b2/c3/d4/\x1b" * 3, width)) <= max(width, 1)
