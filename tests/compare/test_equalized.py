"""A model against what the quantizer made of it, whose channels are rescaled."""

from dataclasses import replace

import numpy as np
import pytest

import onetui
from onetui.ir.names import EQUALIZED
from onetui.samples import sample_file
from support import commanding, shared_file
from support.commanding import SHAPES, TRIANGLE


def quantized(path, scheme="int8"):
    return onetui.load(path).quantize(sample_file("drawings"), scheme).model


@pytest.mark.parametrize(
    ("path", "scheme"),
    [(SHAPES, "int8"), (SHAPES, "dynamic"), (sample_file("shapes.onnx"), "int8")],
)
def test_every_equalized_layer_pairs_and_adds_only_rounding(path, scheme):
    found = onetui.compare(path, quantized(path, scheme), TRIANGLE)
    equalized = [pair for pair in found.pairs if EQUALIZED in pair.b.name]
    assert len(equalized) == 5
    assert min(pair.added.sqnr for pair in found.pairs) > 30
    assert found.verdict.outcome == "rounding"
    assert found.amplification is None


def test_either_model_may_be_the_equalized_one():
    found = onetui.compare(quantized(SHAPES), SHAPES, TRIANGLE)
    assert min(pair.added.sqnr for pair in found.pairs) > 30


def test_a_fault_in_an_equalized_layer_is_still_found():
    module = quantized(SHAPES).module
    result = module.find_tensor("shrink/relu")
    layer = module.main.producers[result.id]
    weights = layer.input(1)
    mirrored = weights.as_constant(weights.array[:, ::-1, ::-1])
    spoiled = layer.with_values((layer.input(0), mirrored, layer.input(2)))
    nodes = tuple(spoiled if node is layer else node for node in module.main.nodes)
    broken = onetui.Model(replace(module, roots=(replace(module.main, nodes=nodes),)))
    assert onetui.compare(SHAPES, broken, TRIANGLE).first_value.name == "shrink/relu"


@pytest.mark.parametrize("scheme", ["int4", "int16", "dynamic"])
def test_fitted_weights_are_no_fault_in_a_model_that_was_already_fused(scheme):
    fused = onetui.load(SHAPES).optimize("O1").model
    small = fused.quantize(sample_file("drawings"), scheme).model
    assert onetui.compare(fused, small, TRIANGLE).faults == []


def test_an_image_is_scaled_as_the_metadata_says_and_not_by_the_calibrated_range(tmp_path):
    path = shared_file("models/mobilenet_v1_025_f32.tflite")
    model = onetui.load(path)
    dim = np.full(model.module.main.inputs[0].type.default_dims, 0.25, np.float32)
    model.quantize([{"input": dim}], fast=True).model.save(small := tmp_path / "int8.tflite")
    printed = commanding.onetui("compare", path, small, "-i", TRIANGLE).out
    assert "range -1..1 (from the model's metadata)" in printed


def test_two_copies_of_an_equalized_model_are_compared_as_strictly_as_any():
    module = quantized(SHAPES, "dynamic").module
    layer = module.main.producers[module.find_tensor("shrink/relu").id]
    bias = layer.input(2)
    spoiled = layer.with_values((*layer.inputs[:2], bias.as_constant(bias.array + 0.01)))
    nodes = tuple(spoiled if node is layer else node for node in module.main.nodes)
    broken = onetui.Model(replace(module, roots=(replace(module.main, nodes=nodes),)))
    found = onetui.compare(onetui.Model(module), broken, TRIANGLE)
    assert found.first_value.name == f"shrink/relu{EQUALIZED}"
