"""The table of LiteRT's kernels against LiteRT: what it lacks is refused, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest

import onetui
from onetui.formats.tflite.versions import needed_version
from onetui.ir import DType, Error, Quantization, TensorType
from onetui.passes.legalizing import legalized
from onetui.passes.targets import LITERT
from onetui.passes.targets import litert_kernels as kernels
from onetui.runtime.inputs import complete_inputs
from support import shared_file
from support.litert_samples import ANY_RANK, ELEMENTS, SAMPLES, IsolatedLiteRt, Sample

pytest.importorskip("ai_edge_litert.interpreter")
OWN_KERNELS = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
# LiteRT has these ops for no integer dtype, and onetui has no other form of them.
WITHOUT_INTEGER_FORM = kernels.names("""
    ceil floor round conv_2d depthwise_conv_2d transpose_conv conv_3d fully_connected max_pool_2d
    average_pool_2d resize_bilinear
""")


@pytest.fixture(scope="module")
def litert():
    runner = IsolatedLiteRt()
    yield runner
    runner.close()


def agree(got, want, sample):
    lsb = 0 if not sample.is_quantized else 40 if sample.dtype is DType.I16 else 2
    return got is not None and all(
        a.shape == b.shape and np.allclose(a.astype(complex), b.astype(complex), 1e-2, lsb + 1e-3)
        for a, b in zip(got, want, strict=True)
    )


def refusals(module):
    return [reason for node in module.nodes() if (reason := LITERT.refusal(node))]


def as_read_from_a_file(module):
    nodes = tuple(replace(node, version=needed_version(node)) for node in module.main.nodes)
    return replace(module, roots=(replace(module.main, nodes=nodes),))


def check(litert, sample, build, label):
    """Returns whether the sample is still refused after legalizing."""
    try:
        model = sample.model(build)
        want = model.run(sample.inputs).outputs
    except Error:  # it has no meaning
        return False
    arrays = sample.inputs.values()
    runs = agree(litert.outputs(model.module, arrays), want, sample)
    assert runs == (not refusals(as_read_from_a_file(model.module))), label
    if not refusals(model.module):
        return False
    history = legalized(model.optimize([]), LITERT)
    assert not history.failures, label
    if refusals(history.module):
        return True
    for resolver in ("AUTO", OWN_KERNELS):
        assert agree(litert.outputs(history.module, arrays, resolver), want, sample), label
    return False


def test_every_op_of_the_table_has_a_sample():
    assert kernels.ELEMENTS.keys() | kernels.MAX_RANK.keys() <= SAMPLES.keys()
    assert set(ELEMENTS) == kernels.KNOWN_ELEMENTS


@pytest.mark.parametrize("op", SAMPLES)
def test_each_dtype_runs_or_is_rewritten(litert, op):
    build = SAMPLES[op]
    refused = {each for each in ELEMENTS if check(litert, Sample(each), build, each)} - {"c64"}
    if op in WITHOUT_INTEGER_FORM:
        refused = {each for each in refused if each[0] not in "iu"}
    if op in ("zeros_like", "floor_div", "floor_mod", "range"):  # they ignore the scale
        refused = {each for each in refused if each[0] != "q"}
    assert not refused


@pytest.mark.parametrize("op", ANY_RANK)
def test_each_rank_runs_or_is_rewritten(litert, op):
    for elements in ("f32", "i32", "bool", "qi8"):
        if kernels.has_kernel(op, DType(elements.lstrip("q")), elements == "qi8"):
            for rank in (5, 6, 7, 8, 9):
                is_refused = check(litert, Sample(elements, rank), ANY_RANK[op], (elements, rank))
                assert is_refused == ((op, rank) == ("dynamic_update_slice", 9))


def with_other_result_scale(build):
    def changed(sample):
        results = build(sample)
        quant = Quantization(0.2 / 256, 0) if sample.dtype is DType.I16 else sample.scaled(0.2, 3)
        outputs = tuple(
            v.with_type(TensorType(v.dtype, v.type.shape, quant)) if v.type.is_quantized else v
            for v in results
        )
        sample.b.nodes[-1] = replace(sample.b.nodes[-1], outputs=outputs)
        return outputs

    return changed


@pytest.mark.parametrize("op", SAMPLES)
def test_quantization_that_a_kernel_does_not_take_is_refused(litert, op):
    cases = [
        (Sample(each), with_other_result_scale(SAMPLES[op])) for each in ("qi8", "qu8", "qi16")
    ]
    shifted = Sample("qi16")
    shifted.quant = Quantization(shifted.quant.scales, 5)
    for sample, build in [*cases, (shifted, SAMPLES[op])]:
        try:
            module = sample.model(build).module
        except Error:
            continue
        runs = litert.outputs(module, sample.inputs.values()) is not None
        # XNNPACK runs these, but gives the values of the data's scale.
        is_wrong = op in ("reduce_max", "reduce_min")
        assert (runs and not is_wrong) == (not refusals(module)), (sample.dtype, sample is shifted)


@pytest.mark.parametrize("source", ["f32", "f16", "qi8", "qu8", "qi16", "qi32"])
@pytest.mark.parametrize("result", ["i8", "u8", "i16", "u16", "i32"])
def test_quantize_is_refused_between_the_dtypes_that_litert_lacks(litert, source, result):
    sample = Sample(source)
    module = sample.model(
        lambda s: s.b.results("quantize", s.x(), dtype=DType(result), quant=Quantization(0.1, 0))
    ).module
    assert (litert.outputs(module, sample.inputs.values()) is None) == bool(refusals(module))


@pytest.mark.parametrize("source", ["f16", "bf16", "qi8", "qu8", "qi16", "qu16", "qi32"])
def test_every_dtype_is_dequantized(litert, source):
    assert not check(litert, Sample(source), lambda s: s.b.results("dequantize", s.x()), source)


@pytest.mark.parametrize(
    "build",
    [
        lambda s: [s.b.gather(s.x(), s.given(np.array([1, 0], np.uint8)))],
        lambda s: [s.b.reverse_v2(s.x(), [0, 2])],
        lambda s: [s.b.cast(s.x(), dtype=DType.U64)],
    ],
)
def test_other_forms_that_litert_lacks_are_rewritten(litert, build):
    assert refusals(Sample("i32").model(build).module)
    assert not check(litert, Sample("i32"), build, "")


def test_int16_with_power_of_two_scales_is_added_with_broadcasting(litert):
    sample = Sample("qi16")
    sample.quant = Quantization(1 / 2048, 0)
    assert not check(litert, sample, SAMPLES["add"], "")


@pytest.mark.parametrize("folder", ["models", "recipes"])
def test_no_real_file_that_litert_runs_is_refused(litert, folder):
    for path in sorted(shared_file(folder).glob("*.tflite")):
        module = onetui.load(path).module
        if refusals(module):
            assert litert.outputs(module, complete_inputs(module.main, {})) is None, path.name
