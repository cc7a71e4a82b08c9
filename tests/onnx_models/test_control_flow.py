import numpy as np
import pytest

from support.onnx_text import assert_agrees_in_every_form, opened, ops_of, proto_of

X = np.float32([[1, -2, 3], [-4, 5, -6]])

IF = """
g (float[2,3] x, bool c) => (float[2,3] y) <float k = {3}> {
    r = Relu(x)
    y = If(c) <
        then_branch = a () => (float[2,3] t) { t = Mul(r, k) },
        else_branch = b () => (float[2,3] e) {
            n = Not(c)
            e = If(n) <then_branch = c () => (float[2,3] u) { u = Sub(r, x) },
                       else_branch = d () => (float[2,3] v) { v = Identity(x) }>
        }>
}"""

LOOP = """
g (float[2,3] x, int64 n, bool go) => (float[2,3] y, float[?] sums) <float least = {-20}> {
    y, sums = Loop(%s, x) <body = b (int64 i, bool c, float[2,3] s)
                                 => (bool more, float[2,3] t, float sum) {
        t = Add(s, x)  sum = ReduceSum<keepdims = 0>(t)  more = Greater(sum, least)
    }>
}"""


@pytest.mark.parametrize("condition", [True, False])
def test_nested_branches_read_values_around_them(condition):
    assert_agrees_in_every_form(proto_of(IF), x=X, c=condition)


def test_a_known_condition_leaves_one_branch():
    proto = proto_of(IF.replace(", bool c)", ")").replace("{3}", "{3}, bool c = {1}"))
    assert ops_of(opened(proto).optimize("simplify").model) == ["Relu", "Mul"]


@pytest.mark.parametrize(
    ("limits", "n", "go"), [("n, go", 3, True), ("n, go", 99, True), ('"", go', 0, True)]
)
def test_a_loop_ends_by_its_count_or_its_condition(limits, n, go):
    assert_agrees_in_every_form(proto_of(LOOP % limits), x=X, n=n, go=go)


@pytest.mark.parametrize(("n", "go"), [(0, True), (5, False)])
def test_a_loop_that_never_starts(n, go):
    y, sums = opened(proto_of(LOOP % "n, go"))(X, n, go)
    assert (y.tolist(), sums.shape) == (X.tolist(), (0,))


def test_a_state_that_grows():
    text = """g (float[2,3] x) => (float[?,3] y) <int64 n = {3}, bool go = {1}> {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[?,3] s) => (bool d, float[?,3] t) {
            t = Concat<axis = 0>(s, x)  d = Identity(c) }> }"""
    assert_agrees_in_every_form(proto_of(text), x=X)


@pytest.mark.parametrize("backwards", [0, 1])
def test_a_scan_along_any_axis(backwards):
    text = f"""g (float[2,3] x, float[2] k) => (float[2] last, float[2,3] y) {{
        last, y = Scan(k, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1],
            scan_input_directions = [{backwards}],
            body = b (float[2] s, float[2] row) => (float[2] t, float[2] out) {{
                t = Add(s, row)  out = Mul(t, k) }}> }}"""
    assert_agrees_in_every_form(proto_of(text), x=X, k=np.float32([2, 3]))


@pytest.mark.parametrize("lengths", ['""', "n"])
def test_a_scan_of_opset_8_has_a_batch(lengths):
    text = f"""g (float[2,3,1] x, float[2,1] k) => (float[2,1] last, float[2,3,1] y)
        <int64[2] n = {{3, 2}}> {{
        last, y = Scan({lengths}, k, x) <num_scan_inputs = 1, directions = [1],
            body = b (float[1] s, float[1] row) => (float[1] t, float[1] out) {{
                t = Add(s, row)  out = Neg(t) }}> }}"""
    assert_agrees_in_every_form(proto_of(text, 8), x=X[..., None], k=X[:, :1])


def test_a_computed_shape_keeps_the_rank_known():
    text = "g (float[n,3] x, int64[3] to) => (int64[?] y) { r = Reshape(x, to)  y = Shape(r) }"
    assert "f32[?,?,?]" in opened(proto_of(text, 11)).text()


def test_shape_arithmetic_follows_the_input():
    text = """g (float[n,3] x) => (float[3,n,1] y) <int64[1] rest = {1}, int64[2] at = {1, 0}> {
        s = Shape(x)  swapped = Gather(s, at)  to = Concat<axis = 0>(swapped, rest)
        y = Reshape(x, to) }"""
    for rows in (X, np.tile(X, (3, 1))):
        assert_agrees_in_every_form(proto_of(text), x=rows)
    assert ops_of(opened(proto_of(text), shapes={"x": (2, 3)}).optimize().model) == ["reshape"]
