"""The other ways in which converters write the formulas that rules recognize."""

import pytest

from support import model_of
from support.rewriting import assert_declines, assert_keeps_values

MOMENTS = """%m = mean %x, AXES keep_dims=true; %c = sub %x, %m; %q = square %c
%v = mean %q, AXES keep_dims=true; """
IMAGE = MOMENTS.replace("AXES", "[1,2]")
DISTRIBUTED = "%e = add %v, 0.01; %r = rsqrt %e; %s = mul %x, %r; %t = mul %r, %m; "


def graph(body, shape="[2,3,3,4]"):
    lines = body.replace(";", "\n")
    return f"graph(%x: f32{shape}) {{\n$k: f32[4] = random\n{lines}\nreturn %y\n}}"


FORMULAS = {
    "instance_norm": [
        graph(IMAGE + "%e = add %v, 0.01; %d = pow %e, 0.5; %n = div %c, %d; %y = mul %n, $k"),
        graph(IMAGE + "%d = sqrt %v; %e = add %d, 1e-9; %n = div %c, %e; %y = add %n, $k act=relu"),
        graph(IMAGE + "%e = add %v, 0.01; %d = sqrt %e; %r = div 1.0, %d; %y = mul %r, %c"),
        graph(IMAGE + DISTRIBUTED + "%o = sub $k, %t; %y = add %s, %o", "[?,3,3,4]"),
        graph(
            MOMENTS.replace("AXES", "[-1]")
            + DISTRIBUTED
            + "%o = sub 0.0, %t; %n = add %s, %o; %y = mul %n, [[1.0],[2.0],[3.0]]",
            "[2,3,3]",
        ),
        graph(
            "%g = reshape %x, [2,3,3,4,1]; "
            + (MOMENTS.replace("AXES", "[1,2,4]") + DISTRIBUTED).replace("%x", "%g")
            + "%o = sub 0.5, %t; %n = add %s, %o; %y = reshape %n, [2,3,3,4]"
        ),
    ],
    "rms_norm": [
        graph(
            "%q = pow %x, 2.0; %v = mean %q, [-1] keep_dims=true; %e = add %v, 0.01;"
            "%d = sqrt %e; %n = div %x, %d; %y = mul $k, %n"
        )
    ],
    "rope": [
        graph(
            "%a, %b = split -1, %x num_splits=2; %n = neg %b; %t = concatenation %n, %a axis=-1;"
            "%s = mul $k, %t; %c = mul %x, 0.5; %y = add %s, %c"
        )
    ],
    "gelu": [
        graph(
            "%s = div %x, 1.4142135; %e = custom.Erf %s; %g = add 1.0, %e; %h = mul %x, 0.5;"
            "%y = mul %h, %g"
        )
    ],
    "hard_swish": [
        graph("%a = add %x, 3.0; %r = relu6 %a; %g = mul %r, 0.16666667; %y = mul %g, %x"),
        graph("%s = mul %x, 0.16666667; %a = add %s, 0.5; %g = relu_0_to_1 %a; %y = mul %x, %g"),
    ],
    "prelu": [graph("%p = relu %x; %f = neg %x; %n = relu %f; %s = mul $k, %n; %y = add %p, %s")],
    "relu6": [graph("%r = relu %x; %y = minimum 6.0, %r")],
    "relu_n1_to_1": [graph("%r = maximum %x, -1.0; %y = minimum %r, 1.0")],
    "div": [graph("%p = mul %x, 3.0; %y = div 2.0, %p")],
    "mean": [graph("%m = mean %x, [-1] keep_dims=true; %y = mean %m, [1] keep_dims=true")],
}


@pytest.mark.parametrize(
    ("op", "text"),
    [pytest.param(op, text, id=op) for op, texts in FORMULAS.items() for text in texts],
)
def test_a_formula_becomes_one_op(op, text):
    model = model_of(text)
    history = model.optimize("O1 fuse_rmsnorm fuse_mul_with_rmsnorm fuse_rope")
    assert [node.op for node in history.module.main.nodes] == [op]
    assert_keeps_values(model, history)


def test_a_large_epsilon_outside_the_root_is_another_formula():
    assert_declines(
        "fuse_instnorm", graph(IMAGE + "%d = sqrt %v; %e = add %d, 0.01; %y = div %c, %e")
    )


def test_a_layer_norm_is_not_called_an_instance_norm():
    body = MOMENTS.replace("AXES", "[2]") + "%e = add %v, 0.01; %r = rsqrt %e; %y = mul %c, %r"
    assert_declines("fuse_instnorm", graph(body, "[2,3,4]"))
