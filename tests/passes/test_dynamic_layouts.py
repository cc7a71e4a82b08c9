"""O1 on the forms that PyTorch exports, with named dynamic dimensions."""

import itertools
import math
import os

import numpy as np
import pytest

from support import model_of


def optimized(text, *shapes):
    """Returns the ops that O1 leaves, after checking its values at these input shapes."""
    model = model_of(text)
    history = model.optimize("O1")
    assert not history.failures
    for shape in shapes:
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        np.testing.assert_allclose(history.model(x), model(x), atol=1e-4, strict=True)
    return [node.op for node in history.module.main.nodes]


@pytest.mark.parametrize("sizes", ["2,8,4,6", "batch,8,4,6", "batch,8,height,width"])
def test_a_group_norm_between_convolutions_keeps_no_transposes(sizes):
    text = f"""graph(%x: f32[{sizes}]) {{
        $w: f32[8,8,1,1] = random
        $scale: f32[8,1,1] = random
        %a = onnx.Conv %x, $w
        %groups = onnx.Reshape %a, i64[3]([0,2,-1])
        %normal = onnx.InstanceNormalization %groups, [1.0,2.0], [0.0,0.5]
        %shape = onnx.Shape %a
        %image = onnx.Reshape %normal, %shape
        %scaled = onnx.Mul %image, $scale
        %y = onnx.Conv %scaled, $w
        return %y
    }}"""
    others = [(3, 8, 5, 2)] if "height" in sizes else []
    ops = optimized(text, (2, 8, 4, 6), *others)
    assert ops.count("transpose") == 2
    assert ops[-1] == "transpose"


def test_keys_are_transposed_once():
    text = """graph(%x: f32[batch,seq,2,4]) {
        %heads = onnx.Transpose %x perm=[0,2,1,3]
        %seq = onnx.Shape %heads start=2 end=3
        %target = onnx.Concat i64[1]([-1]), %seq, i64[1]([4]) axis=0
        %joined = onnx.Reshape %heads, %target
        %y = onnx.Transpose %joined perm=[0,2,1]
        return %y
    }"""
    assert optimized(text, (2, 3, 2, 4), (3, 1, 2, 4)).count("transpose") == 1


def test_a_flattening_with_a_dynamic_batch_takes_its_transpose_into_the_weights():
    text = """graph(%x: f32[batch,2,3,4]) {
        $w: f32[5,24] = random
        %first = transpose %x, [0,3,1,2]
        %rows = reshape %first, [-1,24]
        %y = fully_connected %rows, $w, _
        return %y
    }"""
    assert "transpose" not in optimized(text, (1, 2, 3, 4), (3, 2, 3, 4))


def test_reshapes_of_unnamed_dimensions_are_not_taken_for_no_ops():
    text = """graph(%x: f32[?,?]) {
        %shape = shape %x
        %swapped = gather %shape, [1,0]
        %y = reshape %x, %swapped
        return %y
    }"""
    assert "reshape" in optimized(text, (2, 3))


HALF_TIMES_GATE = "%half = mul 0.5, %x\n%y = mul %half, %gate"
TANH = f"%t = tanh %u\n%gate = add %t, 1.0\n{HALF_TIMES_GATE}"
CUBIC = "%c = mul %cube, 0.044715\n%s = add %x, %c\n%u = mul %s, 0.7978846\n" + TANH
GELUS = [
    f"%n = neg %x\n%u = mul %n, 0.70710677\n%e = erf %u\n%gate = sub 1.0, %e\n{HALF_TIMES_GATE}",
    f"%u = div %x, -1.4142135\n%e = erf %u\n%gate = sub 1.0, %e\n{HALF_TIMES_GATE}",
    "%u = div %x, 1.4142135\n%e = erf %u\n%h = mul %e, 0.5\n%g = add %h, 0.5\n%y = mul %g, %x",
    f"%cube = pow %x, 3.0\n{CUBIC}",
    f"%square = mul %x, %x\n%cube = mul %x, %square\n{CUBIC}",
    "%a = mul %x, 0.044715\n%b = mul %a, %x\n%c = add %b, 1.0\n%d = mul %x, 0.7978846\n"
    f"%u = mul %d, %c\n{TANH}",
]


@pytest.mark.parametrize("body", GELUS)
def test_each_form_of_gelu_is_one_op(body):
    assert optimized(f"graph(%x: f32[n,9]) {{\n{body}\nreturn %y\n}}", (50, 9)) == ["gelu"]


@pytest.mark.parametrize(
    "body", [GELUS[1].replace("-1.4", "1.4"), GELUS[3].replace("0.044715", "0.04")]
)
def test_a_formula_that_only_resembles_gelu_stays(body):
    assert "gelu" not in optimized(f"graph(%x: f32[n,9]) {{\n{body}\nreturn %y\n}}", (50, 9))


def random_layout_chain(rng):
    """Returns ONNX ops that transpose, join and split the axes of f32[a,b,4,6]."""
    sizes = [["a"], ["b"], [2, 2], [2, 3]]  # each axis, as its factors
    lines = [f"%{name} = onnx.Shape %v0 start={i} end={i + 1}" for i, name in enumerate("ab")]
    for i in range(1, 8):
        kind = rng.choice(["transpose", "reshape", "tanh"], p=[0.45, 0.4, 0.15])
        if kind == "tanh":
            lines.append(f"%v{i} = onnx.Tanh %v{i - 1}")
        elif kind == "transpose":
            order = rng.permutation(len(sizes)).tolist()
            sizes = [sizes[axis] for axis in order]
            lines.append(f"%v{i} = onnx.Transpose %v{i - 1} perm={order}")
        else:
            factors = [factor for axis in sizes for factor in axis]
            cuts = [0, *sorted(rng.integers(0, 7, rng.integers(1, 4))), 6]
            sizes = [factors[start:end] for start, end in itertools.pairwise(cuts)]
            parts = []
            for axis, own in enumerate(sizes):
                part = f"i64[1]([{math.prod(f for f in own if isinstance(f, int))}])"
                for name in (f for f in own if isinstance(f, str)):
                    lines.append(f"%s{i}_{axis}{name} = onnx.Mul {part}, %{name}")
                    part = f"%s{i}_{axis}{name}"
                parts.append(part)
            lines.append(f"%t{i} = onnx.Concat {', '.join(parts)} axis=0")
            lines.append(f"%v{i} = onnx.Reshape %v{i - 1}, %t{i}")
    return "\n".join(["graph(%v0: f32[a,b,4,6]) {", *lines, "%y = onnx.Neg %v7", "return %y", "}"])


@pytest.mark.parametrize("preset", ["O1", "simplify"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("ONETUI_TRIALS", "16")) // 2))
def test_random_chains_of_dynamic_reshapes_and_transposes_keep_their_values(seed, preset):
    rng = np.random.default_rng(seed)
    model = model_of(random_layout_chain(rng))
    history = model.optimize(preset)
    assert not history.failures
    for sizes in ((3, 5), (1, 2)):
        x = rng.normal(size=(*sizes, 4, 6)).astype(np.float32)
        np.testing.assert_allclose(history.model(x), model(x), atol=1e-6, strict=True)
