"""Element types, sparse tensors and blockwise scales in every format that holds them."""

from dataclasses import replace

import numpy as np
import pytest

import onetui
from onetui.formats.tflite.schema import schema
from onetui.ir import Builder, DType, Quantization, constant
from onetui.ir.quantization import dequantize
from onetui.ir.sparsity import SparseConstant, Sparsity, sparsified
from onetui.ir.weights import Constant
from support import built, litert_outputs, model_of
from support.documents import decoded, reopened

SUFFIXES = ["tflite", "circle", "recipe", "ir"]
STORED = [
    (suffix, dtype)
    for suffix in SUFFIXES
    for dtype in (DType if suffix == "ir" else schema(suffix).dtype_numbers)
    if dtype.kind not in "OV"
]


def only_output(model):
    return model.module.main.outputs[0]


@pytest.mark.parametrize("size", [0, 5, 99])
def test_every_bit_of_every_dtype_survives(size, tmp_path):
    rng = np.random.default_rng(size)
    for suffix in SUFFIXES:
        arrays = []
        for dtype in (dtype for name, dtype in STORED if name == suffix):
            top = 2 if dtype is DType.BOOL else 2 ** min(dtype.bits, 8)
            data = rng.integers(0, top, size * dtype.numpy.itemsize, dtype=np.uint8)
            arrays.append(data.view(dtype.numpy))
        saved = reopened(built(Builder(), map(constant, arrays)), tmp_path / f"a.{suffix}")
        for value, array in zip(saved.module.main.outputs, arrays, strict=True):
            assert (value.array.dtype, value.array.shape) == (array.dtype, array.shape)
            assert value.array.tobytes() == array.tobytes(), (suffix, array.dtype)


def densifying(packed, like):
    builder = Builder()
    return built(builder, builder.densify(replace(constant(like), constant=packed)))


LAYOUTS = [
    {"compressed": [2]},
    {"compressed": [0, 1, 2]},
    {"compressed": [0], "order": [2, 0, 1]},
    {"compressed": [2], "blocks": {2: 4}},
    {"compressed": [1], "blocks": {1: 2, 2: 2}},
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_sparse_tensors_unpack_as_in_litert_and_stay_sparse(layout, dtype, tmp_path):
    rng = np.random.default_rng(0)
    dense = (rng.integers(1, 99, (3, 4, 8)) * (rng.random((3, 4, 8)) < 0.1)).astype(dtype)
    dense[1] = 0
    packed = sparsified(dense, **layout)
    assert packed.values.array.size < dense.size
    model = densifying(packed, dense)
    for suffix in SUFFIXES:
        saved = reopened(model, tmp_path / f"a.{suffix}")
        assert saved.module.main.nodes[0].input(0).constant.digest == packed.digest
        np.testing.assert_array_equal(saved.run().outputs[0], dense)
    np.testing.assert_array_equal(litert_outputs(model, [])[0], dense)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_sparse_tensor_of_zeros(suffix, tmp_path):
    zeros = np.zeros((2, 3), np.float32)
    saved = reopened(densifying(sparsified(zeros, [1]), zeros), tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(saved.run().outputs[0], zeros)


@pytest.mark.parametrize(
    ("segments", "indices", "reason"),
    [([0, 1], [40], "outside"), ([0, 3], [1], "segments"), ([0, 2], [1, 2], "1 values for 2")],
)
def test_damage_to_a_sparse_tensor_shows_when_it_is_read(segments, indices, reason, tmp_path):
    layout = Sparsity((0,), (), ((np.int32(segments), np.int32(indices)),))
    packed = SparseConstant(Constant(np.float32([1])), layout, (40,))
    model = reopened(densifying(packed, np.zeros(40, np.float32)), tmp_path / "a.tflite")
    assert "sparse ..." in model.text()
    with pytest.raises(onetui.Error, match=f"damaged.*{reason}"):
        model.run()


def blockwise(quant):
    return built(Builder(), constant(np.arange(24, dtype=np.int8).reshape(4, 6), quant))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "quant",
    [
        Quantization(np.arange(1, 9) / 4, axis=1, block=3),
        Quantization(np.arange(1, 9) / 7, np.arange(8), axis=1, block=4),
    ],
)
def test_blockwise_scales_survive(quant, suffix, tmp_path):
    assert only_output(reopened(blockwise(quant), tmp_path / f"a.{suffix}")).type.quant == quant


def test_blocks_along_another_axis_need_tflite(tmp_path):
    quant = Quantization(np.arange(1, 13), axis=0, block=2)
    assert only_output(reopened(blockwise(quant), tmp_path / "a.tflite")).type.quant == quant
    scales = decoded(tmp_path / "a.tflite")["subgraphs"][0]["tensors"][1]
    assert (scales["shape"], scales["type"]) == ((2, 6), 1)
    with pytest.raises(onetui.Error, match="only along the last axis"):
        blockwise(quant).save(tmp_path / "a.circle")


def test_litert_reads_blockwise_scales_as_they_are_meant():
    model = model_of("""graph(%x: f32[1,64]) {
      $w: i4[4,64]{scale=[0.5,0.25,1,2,4,0.125,3,1.5] axis=1 block=32} = random
      %y = fully_connected %x, $w asymmetric_quantize_inputs=true : f32[1,4]
      return %y
    }""")
    weights = model.module.main.nodes[0].input(1)
    x = np.random.default_rng(0).uniform(-1, 1, (1, 64)).astype(np.float32)
    real = dequantize(weights.type, weights.array)
    # LiteRT rounds the input to 8 bits, so each element is off by half an LSB at most.
    bound = np.abs(real).sum(axis=1) / 255
    assert (
        np.abs(litert_outputs(model, [x], "BUILTIN_WITHOUT_DEFAULT_DELEGATES")[0] - x @ real.T)
        <= bound
    ).all()
