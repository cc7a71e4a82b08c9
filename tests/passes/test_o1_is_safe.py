"""O1 keeps finite results finite and precise, and it ends."""

import numpy as np
import pytest

from support import model_of
from support.rewriting import assert_keeps_values

_LSTM_OPERANDS = "%x, _, $w, $w, $w, _, $r, $r, $r, _, _, _, _, $b, $b, $b, _, _, %hidden, %cell"


def ops_after_o1(model):
    return [node.op for node in model.optimize("O1").module.main.nodes]


@pytest.mark.parametrize("dividend", ["1.0", "%x"])
@pytest.mark.parametrize(
    ("operand", "is_positive"),
    [
        ("%p = relu %x", False),
        ("%p = exp %x", False),
        ("%p = add %x, 100.0", False),
        ("%s = abs %x\n%p = add %s, [1.0,1.0,0.0,1.0]", False),
        ("%s = abs %x\n%t = add %s, 1e-30\n%p = mul %t, 1e-30", False),
        ("%p = maximum %x, 1e-12", True),
        ("%s = pow %x, 2.0\n%m = mean %s, [0] keep_dims=true\n%p = add %m, 1e-06", True),
        ("%s = add %x, %x act=relu\n%p = add %s, 0.5", True),
    ],
)
def test_rsqrt_is_used_only_where_the_operand_is_positive(operand, is_positive, dividend):
    text = f"graph(%x: f32[4]) {{\n{operand}\n%r = sqrt %p\n%y = div {dividend}, %r\nreturn %y\n}}"
    assert ("rsqrt" in ops_after_o1(model_of(text))) == is_positive


@pytest.mark.parametrize(("offset", "gain"), [(1e5, 1), (1000, 1), (10, 1000)])
def test_a_large_offset_stays_before_a_dense_layer(offset, gain):
    model = model_of(f"""graph(%x: f32[2,16]) {{
        $w: f32[3,16] = random
        %centred = add %x, {-offset:.1f}
        %scaled = mul %centred, {gain:.1f}
        %y = fully_connected %scaled, $w, _
        return %y
    }}""")
    x = (offset + np.random.default_rng(0).normal(size=(2, 16)) / gain).astype(np.float32)
    np.testing.assert_allclose(model.optimize("O1").model(x), model(x), atol=1e-5)


def test_large_offsets_after_a_layer_are_not_merged():
    model = model_of("""graph(%x: f32[1,2]) {
        %d = fully_connected %x, [[1.0,0.0],[0.0,1.0]], _
        %centred = sub %d, 100000.0
        %y = mul %centred, 0.3
        return %y
    }""")
    x = np.float32([[100001, 99998]])
    np.testing.assert_allclose(model.optimize("O1").model(x), [[0.3, -0.6]], rtol=1e-6)


def test_ones_and_double_negations_are_dropped():
    model = model_of("""graph(%x: f32[4]) {
        %a = mul 1.0, %x
        %b = neg %a
        %c = div %b, 1.0
        %d = sub 0.0, %c
        %y = tanh %d
        return %y
    }""")
    assert ops_after_o1(model) == ["tanh"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("reshape %cell, [1,2]", "tanh %old"),
        ("add %cell, 0.0", "tanh %old"),
        ("neg %cell", "neg %old"),
        ("reshape %cell, [2]", "tanh %old"),
        ("reshape %cell, [2]", "reshape %old, [2,1]"),
    ],
)
def test_a_copy_of_a_variable_keeps_its_old_value(before, after):
    model = model_of(f"""graph(%x: f32[1,2,3]) {{
        $w: f32[2,3] = random
        $r: f32[2,2] = random
        $b: f32[2] = random
        %hidden: f32[1,2] = variable
        %cell: f32[1,2] = variable
        %old = {before}
        %y = unidirectional_sequence_lstm {_LSTM_OPERANDS} act=tanh : f32[1,2,2]
        %read = {after}
        %z = add %y, %read
        return %z
    }}""")
    assert_keeps_values(model, model.optimize("O1"))


@pytest.mark.parametrize("seed", range(40))
def test_sinking_ends_soon_on_tangles_of_transposes(seed):
    rng, lines = np.random.default_rng(seed), []
    for i in range(1, 13):
        other = f"%v{rng.integers(i)}"
        if rng.random() < 0.5:
            lines.append(f"%v{i} = add %v{i - 1}, {other}")
        else:
            order = [0, 2, 1] if seed % 2 else rng.permutation(3).tolist()
            lines.append(f"%v{i} = transpose %v{i - 1}, {order}")
    model = model_of("\n".join(["graph(%v0: f32[3,3,3]) {", *lines, "return %v12", "}"]))
    history = model.optimize("O1")
    assert_keeps_values(model, history)
    assert len(history.steps) <= 60
    before, after = ([n.op for n in m.module.main.nodes] for m in (model, history))
    assert after.count("transpose") <= before.count("transpose")
