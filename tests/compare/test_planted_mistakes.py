"""Typical mistakes of converters are planted one at a time. Each must mark its own layer only."""

import re

import pytest

from support.commanding import onetui

CNN = """graph(%x: f32[1,16,16,3]) {
  $w1: f32[8,3,3,3] = random
  $b1: f32[8] = random
  $w2: f32[1,3,3,8] = random
  $b2: f32[8] = random
  $w3: f32[8,1,1,8] = random
  $b3: f32[8] = random
  $w4: f32[5,16] = random
  %scaled = mul %x, 20.0
  %pad = pad %scaled, [[0,0],[1,1],[1,1],[0,0]]
  %c1 = conv_2d %pad, $w1, $b1 stride=[2,2] act=relu6
  %dw = depthwise_conv_2d %c1, $w2, $b2 padding=same act=relu
  %up = resize_bilinear %dw, [16,16] half_pixel_centers=true
  %c3 = conv_2d %up, $w3, $b3
  %hs = hard_swish %c3
  %leaky = leaky_relu %c3 alpha=0.1
  %both = concatenation %hs, %leaky axis=3
  %ap = average_pool_2d %both filter=[4,4] stride=[4,4]
  %near = resize_nearest_neighbor %ap, [6,6]
  %mean = mean %near, [1,2]
  %logits = fully_connected %mean, $w4
  return %logits
}"""
TRANSFORMER = """graph(%x: f32[1,4,16]) {
  $wq: f32[16,16] = random
  $wk: f32[16,16] = random
  $wv: f32[16,16] = random
  $wo: f32[16,16] = random
  $gain: f32[16] = random
  %mean = mean %x, [2] keep_dims=true
  %centred = sub %x, %mean
  %square = square %centred
  %variance = mean %square, [2] keep_dims=true
  %safe = add %variance, 1e-5
  %inverse = rsqrt %safe
  %unit = mul %centred, %inverse
  %norm = mul %unit, $gain
  %q = fully_connected %norm, $wq keep_num_dims=true
  %k = fully_connected %norm, $wk keep_num_dims=true
  %v = fully_connected %norm, $wv keep_num_dims=true
  %q4 = reshape %q, [1,4,4,4]
  %k4 = reshape %k, [1,4,4,4]
  %v4 = reshape %v, [1,4,4,4]
  %qh = transpose %q4, [0,2,1,3]
  %kh = transpose %k4, [0,2,1,3]
  %vh = transpose %v4, [0,2,1,3]
  %scores = batch_matmul %qh, %kh adj_y=true
  %scaled = mul %scores, 0.5
  %masked = add %scaled, [0.0,0.0,0.0,-1e9]
  %probs = softmax %masked beta=1.0
  %mixed = batch_matmul %probs, %vh
  %joined = reshape %mixed, [1,4,16]
  %out = fully_connected %joined, $wo keep_num_dims=true
  %act = gelu %out
  %y = add %act, %x
  return %y
}"""
QUANTIZED = """graph(%x: f32[8,16]) {
  $w: f32[16,16] = random
  $zero: u8[] = 128
  $other: u8[] = 127
  %in = onnx.QuantizeLinear %x, 0.008, $zero
  %real = onnx.DequantizeLinear %in, 0.008, $zero
  %y = fully_connected %real, $w
  return %y
}"""
# The model, the layer, a part of its line, and what that becomes.
MISTAKES = [
    (CNN, "scaled", "20.0", "1.0"),
    (CNN, "scaled", "mul %x, 20.0", "div %x, 20.0"),
    (CNN, "pad", r"\[1,1\],\[1,1\]", "[0,2],[0,2]"),
    (CNN, "pad", r"pad (%.*)", r"mirror_pad \1 mode=reflect"),
    (CNN, "c1", "relu6", "relu"),
    (CNN, "c1", " act=relu6", ""),
    (CNN, "c1", r"\$b1", "$b2"),
    (CNN, "dw", " act=relu", ""),
    (CNN, "dw", "padding=same", "padding=same dilation=[2,2]"),
    (CNN, "up", " half_pixel_centers=true", ""),
    (CNN, "up", "half_pixel_centers", "align_corners"),
    (CNN, "up", "resize_bilinear", "resize_nearest_neighbor"),
    (CNN, "c3", r", \$b3", ", $b1"),
    (CNN, "hs", "hard_swish", "relu"),
    (CNN, "leaky", "0.1", "0.2"),
    (CNN, "both", "%hs, %leaky", "%leaky, %hs"),
    (CNN, "ap", "average", "max"),
    (CNN, "near", r"\[6,6\]", "[6,6] half_pixel_centers=true"),
    (CNN, "mean", "mean %", "sum %"),
    (CNN, "logits", r"\$w4", "$w4 act=relu"),
    (TRANSFORMER, "centred", "%x, %mean", "%mean, %x"),
    (TRANSFORMER, "square", "square %", "abs %"),
    (TRANSFORMER, "variance", "mean", "sum"),
    (TRANSFORMER, "safe", "1e-5", "1e-3"),
    (TRANSFORMER, "inverse", "rsqrt", "sqrt"),
    (TRANSFORMER, "norm", r"\$gain", "1.0"),
    (TRANSFORMER, "k", r"\$wk", "$wv"),
    (TRANSFORMER, "qh", "0,2,1,3", "0,1,2,3"),
    (TRANSFORMER, "vh", "0,2,1,3", "0,2,3,1"),
    (TRANSFORMER, "scores", "%qh, %kh", "%kh, %qh"),
    (TRANSFORMER, "scores", " adj_y=true", ""),
    (TRANSFORMER, "scaled", "0.5", "1.0"),
    (TRANSFORMER, "masked", "add", "sub"),
    (TRANSFORMER, "masked", "-1e9", "0.0"),
    (TRANSFORMER, "probs", "1.0", "0.5"),
    (TRANSFORMER, "mixed", "%probs, %vh", "%vh, %probs"),
    (TRANSFORMER, "act", "gelu %out", "gelu %out approximate=true"),
    (TRANSFORMER, "act", "gelu", "relu"),
    (TRANSFORMER, "y", "%x", "%norm"),
    (QUANTIZED, "real", "zero", "other"),
    (QUANTIZED, "real", "0.008", "0.0085"),
]


def planted(model, layer, old, new):
    (line,) = re.findall(f"%{layer} = .*", model)
    name, op = line.split(" = ", 1)
    assert re.search(old, op)
    return model.replace(line, f"{name} = {re.sub(old, new, op)}")


def compared(tmp_path, a, b):
    (tmp_path / "a.ir").write_text(a)
    (tmp_path / "b.ir").write_text(b)
    result = onetui("compare", tmp_path / "a.ir", tmp_path / "b.ir", "--json")
    assert not result.err
    return result.json


def faults(found):
    return [p["a"]["name"] for p in found["pairs"] if p["verdict"]["outcome"] == "different"]


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda m: f"{m[1]}:{m[3]}")
def test_a_mistake_marks_its_own_layer_only(tmp_path, mistake):
    assert faults(compared(tmp_path, mistake[0], planted(*mistake))) == [mistake[1]]


def test_an_epsilon_too_small_to_show_is_mentioned(tmp_path):
    found = compared(tmp_path, TRANSFORMER, planted(TRANSFORMER, "safe", "1e-5", "1e-6"))
    assert [value["name"] for value in found["unexercised"]] == ["safe"]


def test_two_mistakes_mark_two_layers(tmp_path):
    wrong = planted(planted(CNN, "c1", "relu6", "relu"), "ap", "average", "max")
    assert faults(compared(tmp_path, CNN, wrong)) == ["c1", "ap"]
