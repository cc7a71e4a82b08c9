import pytest

from support.rewriting import assert_declines, assert_rewrites

LAYERS = {
    "conv_2d": ("f32[1,5,5,3]", "f32[4,3,3,3]"),
    "depthwise_conv_2d": ("f32[1,5,5,2]", "f32[1,3,3,4]"),
    "fully_connected": ("f32[2,6]", "f32[4,6]"),
}


def around(op, body, constant="f32[4]"):
    input, weights = LAYERS[op]
    return f"""graph(%x: {input}) {{
        $w: {weights} = random
        $b: f32[4] = random
        $s: {constant} = random
        {body.replace("LAYER", op)}
    }}"""


@pytest.mark.parametrize("op", LAYERS)
def test_batch_norm_and_relu_fold_into_the_layer(op):
    naive = "%c = LAYER %x, $w, _\n %m = mul $s, %c\n %a = add %m, $b\n %y = relu6 %a\n return %y"
    assert_rewrites(
        "O1", around(op, naive), around(op, "%y = LAYER %x, $w, $b act=relu6\nreturn %y")
    )


def test_a_scale_passes_its_activation_to_the_layer():
    assert_rewrites(
        "fuse_mul_with_conv",
        around("conv_2d", "%c = LAYER %x, $w, $b\n %y = mul %c, -2.0 act=relu\n return %y"),
        around("conv_2d", "%y = LAYER %x, $w, $b act=relu\n return %y"),
    )


@pytest.mark.parametrize(
    ("body", "constant"),
    [
        ("%c = LAYER %x, $w, $b act=relu\n %y = mul %c, $s\n return %y", "f32[4]"),
        ("%c = LAYER %x, $w, $b\n %y = mul %c, $s\n return %y, %c", "f32[4]"),
        ("%c = LAYER %x, $w, $b\n %y = add %c, $s\n return %y", "f32[4,1,1,1]"),
        ("%c = LAYER %x, $w, $b\n %y = add %c, $s\n return %y", "f32[1,1,1,1,4]"),
        ("%c = LAYER %x, $w, $b\n %y = sub $s, %c\n return %y", "f32[3,4]"),
    ],
)
def test_near_misses_stay(body, constant):
    assert_declines("fuse_batchnorm_with_conv", around("conv_2d", body, constant))


def padded(amounts, stride):
    body = f"%p = pad %x, {amounts}\n %y = LAYER %p, $w, $b stride=[{stride},{stride}]\n return %y"
    return around("conv_2d", body)


def test_a_pad_becomes_same_padding():
    after = around("conv_2d", "%y = LAYER %x, $w, $b stride=[2,2] padding=same\n return %y")
    assert_rewrites("fuse_pad_with_conv", padded([[0, 0], [1, 1], [1, 1], [0, 0]], 2), after)


def test_a_pad_on_the_other_side_stays():
    assert_declines("fuse_pad_with_conv", padded([[0, 0], [2, 0], [1, 1], [0, 0]], 1))


def test_a_relu_that_rescales_stays():
    assert_declines(
        "fuse_activation_function",
        """graph(%x: i8[4]{scale=0.1}) {
            %a = add %x, %x : i8[4]{scale=0.2}
            %y = relu %a : i8[4]{scale=0.1}
            return %y
        }""",
    )
