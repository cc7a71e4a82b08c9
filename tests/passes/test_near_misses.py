"""What each rule makes of its example, and small edits to the example that must stop it."""

import runpy
from pathlib import Path

import pytest

from onetui.passes import catalogue
from onetui.passes.examples import example_text
from support import model_of

# A rule's name: the ops that it leaves, then edits. An edit is pairs of old and new text.
CASES = {
    "fuse_activation": (
        "conv_2d",
        ("$w, $b", "$w, $b act=relu_n1_to_1"),
        ("$w, $b", "$w, $b act=tanh"),
        ("return %y", "return %y, %conv"),
    ),
    "fuse_activation_into_transposed_convolution": ("transpose_conv", ("relu", "tanh")),
    "skip_relabelling_cast": ("dequantize", ("%x : i8[2,3]\n", "%x : u8[2,3]\n")),
    "drop_sign_round_trip": (
        "dequantize",
        ("zero=-125", "zero=-120"),
        ("0.1 zero=-", "0.2 zero=-"),
    ),
    "recognize_clamp": ("relu6", ("6.0", "5.0"), ("0.0", "[0.0,0.0,1.0]"), ("0.0", "[[[0.0]]]")),
    "recognize_gelu": ("gelu", ("0.70710677", "0.7"), ("mul %x, %gate", "mul %scaled, %gate")),
    "recognize_gelu_between_dense_layers": (
        "fully_connected gelu fully_connected",
        ("1.4142135", "1.5"),
        ("$scaled_w, _", "$scaled_w, [1.0,1.0]"),
    ),
    "recognize_hard_swish": ("hard_swish", ("relu6", "relu"), (" act=relu6", ""), ("6.0", "6.001")),
    "recognize_prelu": ("prelu", ("%x, %size", "%size, %x"), ("f32[3] =", "f32[4,2,3] =")),
    "merge_factor_into_division": (
        "mul",
        ("3.0", "3.0 act=relu"),
        ("4.0", "0.0"),
        ("4.0", "1e-39"),
    ),
    "recognize_rsqrt": ("mul add rsqrt", ("1.0", "2.0"), ("1e-05", "0.0")),
    "multiply_by_rsqrt": ("exp rsqrt mul", ("%x, %root", "%root, %x")),
    "add_negated_constant": ("add", ("%x, 1.5", "1.5, %x")),
    "merge_means": ("mean", ("%x, [1]", "%x, [2] keep_dims=true"), ("f32", "i32")),
    "spell_out_hard_swish": ("add relu6 mul mul", ("f32[2,3]", "i8[2,3]{scale=0.1}")),
    "spell_out_softmax": ("reduce_max sub exp sum div", ("f32[2,3]", "i8[2,3]{scale=0.1}")),
    "store_constant_broadcast": ("add", ("f32[2,3]", "f32[3]"), ("f32[2,3]", "f32[?,3]")),
    "scale_and_shift_as_depthwise": ("depthwise_conv_2d", ("$shift: f32[3]", "$shift: f32[3,1]")),
    "dense_as_matmul": ("batch_matmul add", ("%x, %w, $b", "%x, f32[1,3]([[1,2,3]]), _")),
    "split_evenly": ("split", ("[2,2]", "[1,-1]")),
    "fold_pad_into_convolution": (
        "conv_2d",
        ("[1,1],[1,1]", "[2,0],[1,1]"),
        ("[0,0]]", "[0,0]], 1.0"),
    ),
    "fold_crop_into_transposed_convolution": (
        "transpose_conv",
        ("[0,0,0,0], [1,6,6,2]", "[0,4,4,0], [1,2,2,2]"),
    ),
    "pad_with_plain_zeros": ("pad", ("0.0", "1.0")),
    "pad_pooled_data_with_zeros": (
        "relu pad max_pool_2d",
        ("relu", "tanh"),
        ("-100.0", "0.5"),
        ("[1,1],[1,1]", "[3,0],[1,1]"),
        ("[1,1],[1,1]", "[1,1],[0,3]"),
    ),
    "reuse_earlier_result": ("mul add", ("%b = mul %x, 2.0", "%b = mul %x, 2.0 act=relu")),
    "reuse_earlier_constant": ("add mul", ("$b: f32[2] = [1.5,2.5]", "$b: f32[1,2] = [[1.5,2.5]]")),
    "resolve_custom_op": ("add", ("f32", "i64")),
    "let_add_broadcast": ("add", ("%z: f32[2,3]", "%z: f32[1,3]")),
    "matmul_as_dense": ("transpose fully_connected", ("f32[2,3]", "f32[5,2,3]")),
    "spell_out_for_tflite": ("mul mean add rsqrt mul mul", ("rms_norm", "prelu")),
    "decompose_op_for_circle": (None, ("quantize_by %x, $scale, $zero", "cast %x")),
    "fold_known_sizes": ("fill", ("%sizes, [1]", "%sizes, [0]")),
    "fold_constant": ("add", ("mul [1.0,2.0]", "mul %x")),
    "fold_known_shape": ("reshape", ("f32[2,3]", "f32[?,3]")),
    "drop_neutral_operand": ("tanh", ("0.0]", "0.1]"), ("[2,3]", "[2,1]"), ("[2,3]", "[2,?]")),
    "drop_idle_cast": ("tanh", ("%x: f32", "%x: i32")),
    "drop_whole_slice": (
        "tanh",
        ("[2,3], [1,1]", "[2,-1], [1,1]"),
        ("[1,1]", "[1,-1] begin_mask=2 end_mask=2"),
        ("f32[2,3]", "f32[?,3]"),
    ),
    "drop_split_into_one": ("tanh", ("%same =", "%same, %rest =", "splits=1", "splits=2")),
    "drop_index_wrapping": ("gather", ("%raised, 5", "%raised, 4")),
    "fold_scale_into_layer": ("conv_2d", ("$scale: f32[3]", "$scale: f32[3,1]")),
    "fold_shift_into_layer": ("conv_2d", ("add %conv, $shift", "sub $shift, %conv")),
    "fold_input_scale_into_dense": (
        "fully_connected",
        ("%x: f32[2,3]", "%x: f32[2,1]"),
        ("$scale: f32[3]", "$scale: f32[2,1]"),
    ),
    "fold_input_shift_into_dense": (
        "fully_connected fully_connected",
        ("%x, $shift", "%x, $shift act=relu"),
    ),
    "merge_parallel_dense_layers": (
        "fully_connected",
        ("$w2, $b2", "$w2, $b2 act=relu"),
        ("$w2: f32[4,3]", "$w2: f32[1,3]", "$b2: f32[4]", "$b2: f32[1]"),
    ),
    "fold_norm_before_relu": ("conv_2d relu", ("act=relu", "act=relu6")),
    "move_scale_past_relu": ("add conv_2d", ("0.5", "-0.5"), ("act=relu", "act=relu6")),
    "force_scale_positive": ("mul add", ("-0.01", "0.01")),
    "recognize_instance_norm": (
        "instance_norm",
        ("%squares, [1,2]", "%squares, [1,3]"),
        ("%mean, %scale", "%mean, %inverse"),
        ("$gamma: f32[3]", "$gamma: f32[3,1]"),
    ),
    "recognize_rms_norm": ("rms_norm", ("[1] keep", "[0] keep"), (" keep_dims=true", "")),
    "recognize_rope": ("rope", ("[0,2], [2,2]", "[0,1], [2,2]"), ("neg %second", "neg %first")),
    "drop_fake_quant": ("tanh", ("fake_quant %x min=-1.0 max=1.0 num_bits=8", "round %x")),
    "drop_quantize_round_trip": ("tanh", ("%x: f32[2,3]", "%x: u8[2,3]{scale=0.2}")),
    "quantize_product_once": (
        "fully_connected quantize dequantize",
        ("quantize %product", "quantize %x", "[2,4]", "[2,3]"),
    ),
    "drop_idle_quantize": ("dequantize", ("%x: i8[2,3]{scale=0.1}", "%x: i8[2,3]{scale=0.2}")),
    "skip_earlier_quantize": (
        "quantize",
        ("f32[2,3]", "i16[2,3]{scale=0.001}", "i8[2,3]{scale=0.02}", "u8[2,3]{scale=0.02}"),
    ),
    "sink_transpose": (
        "mul pad transpose",
        ("return %y", "return %y, %moved"),
        ("mul %moved, [[[1.0]],[[2.0]],[[3.0]],[[4.0]]]", "softmax %moved"),
        ("[[[1.0]],[[2.0]],[[3.0]],[[4.0]]]", "%z", "f32[2,3,4]", "f32[2,3,4], %z: f32[4,2,3]"),
    ),
    "lift_transpose": (
        "transpose pad max_pool_2d",
        ("return %y", "return %y, %padded"),
        ("max_pool_2d %image filter=[2,2]", "abs %image"),
    ),
    "compute_channels_last": ("transpose add transpose", ("[1,2,3,4]", "[2,3,4]")),
    "merge_transposes_across_reshape": (
        "reshape",
        ("[1,4,6]", "[1,6,4]"),
        ("return %y", "return %y, %rows"),
    ),
    "fold_transpose_into_dense": ("reshape fully_connected", ("[0,3,1,2]", "[1,3,0,2]")),
    "write_as_reshape": (
        "reshape",
        ("[1,0,2]", "[2,1,0]"),
        ("[2,1,3]", "[2,?,3]"),
        ("transpose %x, [1,0,2]", "pack %x, %x values_count=2"),
        ("transpose %x, [1,0,2]", "strided_slice %x, [0], [0], [-1] begin_mask=1 end_mask=1"),
    ),
    "sink_reshape": ("add reshape", ("[2,3,4]", "[2,4,3]"), ("return %y", "return %y, %rows")),
    "cancel_reshapes_around_op": ("mul", ("%halved, [2,3]", "%halved, [3,2]")),
    "sink_reshape_below_mean": ("mean reshape", ("%pairs, [1]", "%pairs, [2]")),
    "take_channels_last": ("transpose relu", ("[1,2,3,4]", "[2,3,4]")),
    "give_channels_last": ("relu transpose", ("[1,2,3,4]", "[2,3,4]")),
    "fix_batch_at_one": ("relu", ("[?,3]", "[2,?]")),
    "lower_onnx_op": (None, ("onnx.Conv %x, $weights", "relu %x")),
    "drop_idle_onnx_op": ("onnx.Relu", ("onnx.Identity", "onnx.Neg")),
    "take_known_branch": ("onnx.Relu", ("If true", "If %c", "graph(%x", "graph(%c: bool[], %x")),
    "skip_earlier_reshape": ("reshape", ("reshape %x, [24]", "transpose %x, [2,1,0]")),
    "drop_idle_reshape": ("relu", ("%x, [2,3]", "%x, [3,2]")),
    "compose_transposes": (
        "transpose",
        ("%x, [1,2,0]", "%x, %p : f32[3,4,2]", "graph(", "graph(%p: i32[3], "),
    ),
    "drop_idle_transpose": ("relu", ("[0,1]", "[1,0]")),
    "unroll_lstm": (None, ("%x: f32[1,2,3]", "%x: f32[1,?,3]"), ("return %y", "return %y, %cell")),
}
# A family of rules may keep its cases in a file of its own.
for path in sorted(Path(__file__).parent.glob("near_misses/*.py")):
    CASES |= runpy.run_path(str(path))["CASES"]
RULES = catalogue.rules()


@pytest.mark.parametrize("name", [name for name, (ops, *_) in CASES.items() if ops])
def test_a_rule_leaves_these_ops(name):
    result = model_of(example_text(RULES[name])).optimize(RULES[name]).module
    assert [node.op for node in result.main.nodes] == CASES[name][0].split()


@pytest.mark.parametrize(
    ("name", "edit"), [(name, edit) for name, (_, *edits) in CASES.items() for edit in edits]
)
def test_a_near_miss_is_left_alone(name, edit):
    text = example_text(RULES[name])
    for old, new in zip(edit[::2], edit[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    history = model_of(text).optimize(RULES[name])
    assert not history.failures
    assert [step.diff for step in history.steps if step.rule is RULES[name]] == []


def test_every_rule_has_a_near_miss():
    assert [name for name in RULES if len(CASES.get(name, ())) < 2] == []
