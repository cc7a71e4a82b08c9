"""What the rules write must be a file that LiteRT runs, with its fast kernels too."""

import base64

import pytest
from flatbuffers import flexbuffers

import onetui
from onetui.passes import catalogue
from onetui.passes.examples import example, example_text
from onetui.runtime.checking.verdict import Outcome
from onetui.runtime.inputs import complete_inputs
from support import assert_matches_litert, assert_same, litert_outputs, model_of
from support.rewriting import assert_keeps_values

RULES = catalogue.rules()


def options(**fields):
    return f'options=base64"{base64.b64encode(flexbuffers.Dumps(fields)).decode()}"'


@pytest.mark.parametrize("rule", RULES.values(), ids=str)
def test_litert_runs_what_a_rule_makes_of_its_example(rule):
    # LiteRT's reference kernels have no blockwise weights.
    resolver = "AUTO" if rule.name == "multiply_by_int4_blocks" else "BUILTIN_REF"
    assert_matches_litert(onetui.Model(example(rule)).optimize(rule).model, resolver=resolver)


@pytest.mark.parametrize(
    ("begin", "size"),
    [([0, 0, 0, 0], [1, 6, 6, 2]), ([0, 1, 2, 1], [1, 6, 5, 1]), ([0, 0, 0, 1], [1, 7, 7, 1])],
)
@pytest.mark.parametrize("resolver", ["BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO"])
def test_a_cropped_transposed_convolution(begin, size, resolver):
    text = example_text(RULES["fold_crop_into_transposed_convolution"])
    model = model_of(text.replace("[0,0,0,0], [1,6,6,2]", f"{begin}, {size}"))
    result = model.optimize("fuse_slice_with_tconv").model
    assert result.module.op_count == 1
    arrays = complete_inputs(model.module.main, {})
    assert_same(*litert_outputs(result, arrays, resolver), *model.run().outputs)


@pytest.mark.parametrize(
    ("padding", "taps", "stride", "batched"),
    [("VALID", [2, 2], [2, 2], False), ("SAME", [3, 4], [2, 1], True)],
)
def test_max_pool_with_argmax(padding, taps, stride, batched):
    fields = {"ksize": [1, *taps, 1], "strides": [1, *stride, 1], "padding": padding}
    model = model_of(f"""graph(%x: f32[2,5,6,3]) {{
        %ties = round %x
        %y, %i = custom.MaxPoolWithArgmax %ties {options(**fields, include_batch_in_index=batched)}
        return %y, %i
    }}""")
    history = model.optimize("resolve_customop_max_pool_with_argmax")
    assert [step.verdict.outcome for step in history.steps] == [Outcome.IDENTICAL]
    assert_matches_litert(history.model)


def test_a_custom_op_that_runs_as_its_expansion_does_not_verify_it():
    model = model_of("""graph(%x: f32[2,5]) {
        %a, %b = custom.SplitV %x, i64[2]([2,-1]), 1
        return %a, %b
    }""")
    history = model.optimize("resolve_customop_splitv")
    assert [step.verdict.outcome for step in history.steps] == [Outcome.UNCHECKED]
    assert_matches_litert(history.model)


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("second", [False, True])
def test_matmul_with_transposed_operands(first, second):
    model = model_of(f"""graph(%x: f32[3,3], %z: f32[3,3]) {{
        %y = custom.MatMul %x, %z {options(transpose_a=first, transpose_b=second)}
        return %y
    }}""")
    history = model.optimize("O1")
    assert_keeps_values(model, history)
    assert_matches_litert(history.model)


@pytest.mark.parametrize(
    ("operands", "attributes", "shape"),
    [
        (
            "$w1, $w2, $w3, $w4, $r1, $r2, $r3, $r4, $b2, $b3, $b4, $b1, $b2, $b3, $b4, _, _",
            "",
            "2,3",
        ),
        (
            "_, $w2, $w3, $w4, _, $r2, $r3, $r4, _, $b1, $b4, _, $b2, $b3, $b4, $r1, $b1",
            "cell_clip=0.3 proj_clip=0.9 time_major=true",
            "3,2",
        ),
    ],
)
def test_an_unrolled_lstm_equals_litert_on_a_first_run(operands, attributes, shape):
    weights = "".join(
        f"${name}{gate}: f32[{dims}] = random\n"
        for name, dims in (("w", "4,5"), ("r", "4,4"), ("b", "4"))
        for gate in range(1, 5)
    )
    lstm = f"unidirectional_sequence_lstm %x, {operands}, %h, %c act=tanh {attributes}"
    model = model_of(f"""graph(%x: f32[{shape},5]) {{
        {weights}
        %h: f32[2,4] = variable
        %c: f32[2,4] = variable
        %y = {lstm} : f32[{shape},4]
        return %y
    }}""")
    history = model.optimize("unroll_unidirseqlstm")
    assert len(history.steps) == 1
    arrays = complete_inputs(model.module.main, {})
    assert_same(*history.model.run().outputs, *litert_outputs(model, arrays))


def test_a_crop_that_only_circle_holds_is_decomposed_for_tflite(tmp_path):
    text = example_text(RULES["fold_crop_into_transposed_convolution"])
    model = model_of(text.replace("[0,0,0,0], [1,6,6,2]", "[0,1,1,0], [1,4,4,2]"))
    fused = model.optimize("fuse_slice_with_tconv").model
    fused.save(tmp_path / "fused.circle")
    circle = onetui.load(tmp_path / "fused.circle")
    assert circle.module.op_count == 1
    arrays = complete_inputs(model.module.main, {})
    for saved in (fused, circle.optimize("decompose_for_tflite").model):
        assert_same(*litert_outputs(saved, arrays), *model.run().outputs)
