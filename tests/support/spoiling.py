"""The sample classifier in correct forms, and ways to break one layer of it."""

import functools
from dataclasses import replace

from spoil_shapes import with_scaled_ranges

import onetui
from onetui.ir import Quantization, TensorType
from onetui.samples import sample_file


@functools.cache
def fused():
    return onetui.load(sample_file("shapes.tflite")).optimize("O1").model


@functools.cache
def in_int8():
    return with_scaled_ranges(fused(), {})


def with_graph(model, graph):
    return onetui.Model(replace(model.module, roots=(graph,)))


def layer(model, name):
    return next(node for node in model.module.main.nodes if node.output.name == name)


def replaced(model, new):
    return with_graph(model, model.module.main.mapped(lambda v: new if v.id == new.id else v))


def nameless(model):
    return with_graph(model, model.module.main.mapped(lambda v: replace(v, name="")))


def rescaled(value, factor):
    old = value.type.quant
    quant = Quantization(old.scales * factor, old.zero_points, old.axis)
    return value.with_type(TensorType(value.dtype, value.type.shape, quant))


def scaled_weights(model, name, factor):
    weights = layer(model, name).inputs[1]
    if weights.type.is_quantized:
        return replaced(model, rescaled(weights, factor))
    return replaced(model, weights.as_constant(weights.array * factor))


def reversed_weights(model, name):
    weights = layer(model, name).inputs[1]
    return replaced(model, weights.as_constant(weights.array[..., ::-1]))
