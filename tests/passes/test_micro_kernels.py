"""The table of TFLite Micro's kernels against the real one, and the forms that replace the rest."""

from dataclasses import replace

import numpy as np
import pytest

from onetui.ir import DType, Error, Quantization, TensorType, constant
from onetui.passes.legalizing import legalized
from onetui.passes.targets import MICRO
from onetui.passes.targets import micro_kernels as kernels
from support import model_of
from support.litert_samples import ANY_RANK, SAMPLES, Sample
from support.micro import IsolatedMicro

pytest.importorskip("tflite_micro.python.tflite_micro.runtime", reason="it needs tflite-micro")
ELEMENTS = ("f32", "f16", "i64", "i32", "i16", "i8", "u8", "bool", "qi8", "qu8", "qi16")
OPS = {
    **SAMPLES,
    "arg_max": lambda s: [s.b.arg_max(s.x(), 0, output_type=DType.I32)],
    "arg_min": lambda s: [s.b.arg_min(s.x(), 0, output_type=DType.I32)],
}


@pytest.fixture(scope="module")
def micro():
    runner = IsolatedMicro()
    yield runner
    runner.close()


def agree(got, want, lsb):
    return got is not None and all(
        a.size == b.size and np.allclose(a.ravel() * 1.0, b.ravel() * 1.0, 1e-3, lsb + 1e-4)
        for a, b in zip(got, want, strict=True)
    )


def refusals(module):
    return [reason for node in module.nodes() if (reason := MICRO.refusal(node))]


def outcome(micro, model, inputs, lsb=0):
    """Checks the table and the legalized model on TFLite Micro."""
    want = model.run(inputs).outputs
    if MICRO.format_refusal(model.module.main.nodes[-1]) is None:
        runs = agree(micro.outputs(model.module, inputs.values()), want, lsb)
        if runs != (not refusals(model.module)):
            return "wrongly refused" if runs else "wrongly accepted"
        if runs:
            return "runs"
    history = legalized(model.optimize([]), MICRO)
    if refusals(history.module):
        return "refused"
    assert not history.failures
    is_right = agree(micro.outputs(history.module, inputs.values()), want, lsb)
    return "rewritten" if is_right else "wrongly rewritten"


def sample_outcome(micro, sample, build):
    lsb = 0 if not sample.is_quantized else 40 if sample.dtype is DType.I16 else 2
    try:
        model = sample.model(build)
        model.run(sample.inputs)
    except Error:
        return "has no meaning"
    return outcome(micro, model, sample.inputs, lsb)


def wrong(outcomes):
    return {case: found for case, found in outcomes.items() if found.startswith("wrongly")}


@pytest.mark.parametrize("op", OPS)
def test_each_dtype(micro, op):
    elements = ELEMENTS if op in kernels.OPS else ("f32", "qi8", "bool")
    found = {each: sample_outcome(micro, Sample(each), OPS[op]) for each in elements}
    assert not wrong(found)
    if found.get("qu8") == "refused" and op not in ("cast", "zeros_like"):  # they ignore scales
        assert found["qi8"] == "refused"


@pytest.mark.parametrize("op", sorted(kernels.MAX_RANK))
def test_each_rank(micro, op):
    limit = kernels.MAX_RANK[op]
    assert sample_outcome(micro, Sample("f32", limit), ANY_RANK[op]) == "runs"
    expected = "refused" if op == "dynamic_update_slice" else "rewritten"
    assert sample_outcome(micro, Sample("f32", limit + 1), ANY_RANK[op]) == expected
    assert not wrong({op: sample_outcome(micro, Sample("qi8", limit + 1), ANY_RANK[op])})


def with_other_result_scale(build):
    def changed(sample):
        quant = Quantization(0.2 / 256, 0) if sample.dtype is DType.I16 else sample.scaled(0.2, 3)
        outputs = tuple(
            v.with_type(TensorType(v.dtype, v.type.shape, quant)) if v.type.is_quantized else v
            for v in build(sample)
        )
        sample.b.nodes[-1] = replace(sample.b.nodes[-1], outputs=outputs)
        return outputs

    return changed


@pytest.mark.parametrize("op", sorted(OPS.keys() & kernels.ELEMENTS.keys()))
def test_other_scales_and_zero_points(micro, op):
    found = {
        each: sample_outcome(micro, Sample(each), with_other_result_scale(OPS[op]))
        for each in sorted(kernels.ELEMENTS[op] & {"qi8", "qi16"})
    }
    if "qi16" in found:
        shifted = Sample("qi16")
        shifted.quant = Quantization(shifted.quant.scales, 500)
        found["zero point"] = sample_outcome(micro, shifted, OPS[op])
    assert not wrong(found)


@pytest.mark.parametrize("source", ["f32", "qi8", "qu8", "qi16", "qi32"])
def test_conversions(micro, source):
    def to(dtype):
        return lambda s: [s.b.quantize(s.x(), dtype=DType(dtype), quant=Quantization(0.1, 0))]

    builds = {dtype: to(dtype) for dtype in ("i8", "u8", "i16", "i32")}
    builds["f32"] = lambda s: [s.b.dequantize(s.x())]
    assert not wrong({k: sample_outcome(micro, Sample(source), b) for k, b in builds.items()})


def test_casts(micro):
    found = {
        dtype: sample_outcome(micro, Sample("f32"), lambda s, d=dtype: [s.b.cast(s.x(), dtype=d)])
        for dtype in map(DType, ["f32", "i64", "i32", "u32", "i16", "i8", "u8", "bool"])
    }
    assert not wrong(found)


def with_operands(build, change):
    """Changes the constant integer operands of a sample's last op."""

    def changed(s):
        results, node = build(s), s.b.nodes[-1]
        slots = (node.decl.operand_at(index) for index in range(len(node.inputs)))
        pairs = zip(slots, node.inputs, strict=True)
        inputs = (change(s, v) if v and slot.family == "integral" else v for slot, v in pairs)
        s.b.nodes[-1] = node.with_values(tuple(inputs))
        return results

    return changed


@pytest.mark.parametrize("op", sorted(OPS.keys() & kernels.OPS))
def test_indices_that_are_wide_or_computed(micro, op):
    sample = Sample("bool" if op == "reduce_all" else "f32")
    changes = {
        "i64": lambda s, value: constant(value.array.astype(np.int64)),
        "computed": lambda s, value: s.given(value.array.copy()),
    }
    found = {
        name: sample_outcome(micro, Sample(str(sample.dtype)), with_operands(OPS[op], change))
        for name, change in changes.items()
    }
    assert not wrong(found)
    assert found["i64"] != "refused"


@pytest.mark.parametrize("op", sorted(kernels.LAYERS))
def test_int16_layers_with_an_int32_bias(micro, op):
    sample = Sample("qi16")
    quant = sample.bias(1).type.quant
    sample.bias = lambda size: constant(np.arange(size, dtype=np.int32) * 9000 - 9000, quant)
    expected = "rewritten" if op in kernels.NEEDS_I64_BIAS else "runs"
    assert sample_outcome(micro, sample, OPS[op]) == expected


FORMS = {
    "relu_n1_to_1 %x": "rewritten",
    "relu_0_to_1 %x": "rewritten",
    "gelu %x": "rewritten",
    "gelu %x approximate=true": "rewritten",
    "erf %x": "rewritten",
    "sign %x": "rewritten",
    "pow %x, 3.0": "rewritten",
    "pow %x, -2.0": "rewritten",
    "pow %x, 0.0": "refused",
    "tile %x, [1,12,1,2]": "rewritten",
    "rms_norm %x, [2.0]": "rewritten",
    "arg_max %x, 1": "refused",
    "concatenation " + ", ".join(["%x"] * 10): "runs",
    "concatenation " + ", ".join(["%x"] * 11): "rewritten",
    "reverse_v2 %x, [1,3]": "rewritten",
    "strided_slice %x, [0,1], [0,2], [1,1] ellipsis_mask=1": "rewritten",
    "strided_slice %x, [0,0,-1], [0,1,0], [1,1,-2] new_axis_mask=1 end_mask=4": "rewritten",
    "strided_slice %x, [0,1], [1,2], [1,1]": "rewritten",
    "strided_slice %x, [0,1,0,0], [1,2,3,2], [1,1,1,1] shrink_axis_mask=2": "runs",
    "strided_slice %x, [0,1,0,0], [1,2,3,2], [1,1,1,1] offset=true": "rewritten",
    "resize_bilinear %x, [7,5] half_pixel_centers=true": "runs",
    "resize_bilinear %x, [7,5] align_corners=true": "runs",
    "resize_nearest_neighbor %x, [7,5] align_corners=true": "runs",
    "resize_nearest_neighbor %x, [7,5] half_pixel_centers=true": "runs",
    "mirror_pad %x, [[0,0],[1,2],[2,1],[0,0]] mode=symmetric": "runs",
    "cumsum %x, 1 exclusive=true reverse=true": "runs",
    "gather %x, [[1,0]] axis=1 batch_dims=1": "runs",
    "mean %x, [-1,1]": "runs",
    "add %x, %x act=relu_n1_to_1": "runs",
    "div %x, 0.5 act=relu6": "runs",
    "max_pool_2d %x filter=[2,2] act=relu": "runs",
    "conv_2d %x, f32[2,1,1,1]([[[[2]]],[[[3]]]]), [1.0,2.0]": "runs",
    "transpose_conv [1,4,3,1], f32[1,1,1,2]([[[[2,3]]]]), %x, [0.5] act=relu": "runs",
    "fully_connected %x, f32[1,2]([[2,3]]), _ keep_num_dims=true": "runs",
}


@pytest.mark.parametrize(("op", "expected"), FORMS.items())
def test_forms(micro, op, expected):
    model = model_of(f'graph(%x "x": f32[1,4,3,2]) {{\n%y = {op}\nreturn %y\n}}')
    x = np.random.default_rng(0).uniform(-4, 4, (1, 4, 3, 2)).astype(np.float32)
    assert outcome(micro, model, {"x": x}) == expected
