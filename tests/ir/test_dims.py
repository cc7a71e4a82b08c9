"""Named dimensions and the arithmetic on them."""

import operator
import random

import pytest

from onetui.ir import Dynamic
from onetui.ir.dims import TrialSize, expression_of, largest, same_size, smallest
from onetui.ir.ops.slicing import slice_length
from onetui.ir.text import parse
from support import model_of

A, B = Dynamic("a"), Dynamic("b")


@pytest.mark.parametrize(
    ("dim", "name"),
    [
        (B + A, "a+b"),
        (A * B * 32 // (A * 8), "4*b"),
        ((A // 2) // 2 * 4, "4*(a//4)"),
        ((A + 2 - 3) // 1 + 1, "a"),
        (largest(smallest(A, 512), A), "a"),
        (Dynamic("batch size") * 2, "2*'batch size'"),
        (Dynamic("?") + 1, ""),
    ],
)
def test_equal_sizes_get_one_name(dim, name):
    assert dim.name == name


def test_a_size_that_cancels_is_a_number():
    assert (A + 3 - A, A * 6 // A, A * 4 % 2) == (3, 6, 0)


def test_only_names_make_sizes_the_same():
    assert same_size(Dynamic("seq + past"), Dynamic("past+seq"))
    assert not same_size(Dynamic(), Dynamic()) and not same_size(Dynamic("?"), Dynamic("?"))


def test_a_name_evaluates_to_what_the_arithmetic_gives():
    rng = random.Random(0)
    functions = [
        operator.add,
        operator.sub,
        operator.mul,
        operator.floordiv,
        operator.mod,
        smallest,
        largest,
    ]
    for _ in range(1500):
        sizes = {"a": rng.randrange(1, 40), "b": rng.randrange(1, 40)}
        pool = [(A, sizes["a"]), (B, sizes["b"]), *((n, n) for n in (1, 2, 3, 4, -2))]
        for _ in range(4):
            (x, m), (y, n), function = rng.choice(pool), rng.choice(pool), rng.choice(functions)
            if n and (expression := expression_of(dim := function(x, y))) is not None:
                assert expression.evaluate(sizes) == function(m, n), (x, function, y, sizes)
                pool.append((dim, function(m, n)))


@pytest.mark.parametrize("stride", [1, 2, -1, -3])
def test_a_slice_of_a_dynamic_axis_has_pythons_length(stride):
    bounds = [None, 0, 1, 5, -1, -4, 2**31 - 1, -(2**31)]
    for start in bounds:
        for stop in bounds:
            length = expression_of(slice_length(TrialSize(100, A), start, stop, stride))
            for size in range(1, 9):
                assert length.evaluate({"a": size}) == len(range(size)[start:stop:stride])


def types(text):
    return [str(node.output.type) for node in model_of(text).optimize([]).module.main.nodes]


def test_names_go_through_layers_and_joins():
    assert types("""graph(%x: f32[n,h,w,3], %y: f32[m,h,w,3]) {
      $w: f32[8,3,3,3] = random
      %both = concatenation %x, %y axis=0
      %c = conv_2d %both, $w stride=[2,1] padding=same
      %flat = reshape %c, [-1,4]
      return %flat
    }""")[:2] == ["f32[m+n,h,w,3]", "f32[m+n,(h+1)//2,w,8]"]


def test_names_go_through_a_computed_shape():
    found = types("""graph(%x: f32[batch,seq,32]) {
      %sizes = shape %x
      %front = slice %sizes, [0], [2]
      %target = concatenation %front, [-1,8] axis=0
      %y = reshape %x, %target
      return %y
    }""")
    assert found[-1] == "f32[batch,seq,4,8]"


def test_a_broadcast_does_not_guess_which_size_is_one():
    assert types("graph(%x: f32[a,1,c], %y: f32[b,d,4]) {\n%z = add %x, %y\nreturn %z\n}") == [
        "f32[max(a,b),d,4]"
    ]


def test_a_stale_size_is_not_folded_in():
    model = model_of("""graph(%x: f32[batch,2]) {
      %r = relu %x : f32[1,2]
      %y = shape %r
      return %y
    }""")
    assert model.optimize("O1").model([[1, 2]] * 3).tolist() == [3, 2]


def test_a_sum_divides_a_multiple_of_itself():
    batch, past, seq = Dynamic("batch"), Dynamic("past"), Dynamic("seq")
    assert (32 * batch * (past + seq) // (8 * past + 8 * seq)).name == "4*batch"
    assert "//" in ((batch * past + seq) // (past + seq)).name


def test_nodes_that_differ_only_in_a_constant_get_their_own_shapes():
    text = """graph(%x: f32[batch,seq,4]) {
      %a = transpose %x, [1,0,2]
      %b = transpose %x, [2,1,0]
      return %a, %b
    }"""
    types = [str(value.type) for value in parse(text).main.outputs]
    assert types == ["f32[seq,batch,4]", "f32[4,seq,batch]"]
