"""Builds models with subgraphs and variables."""

import onetui
from onetui.ir import Builder, DType, Module, TensorType
from onetui.ir.numbering import renumbered

COUNTER, PAIR = TensorType(DType.I32, ()), TensorType(DType.F32, (2,))


def graph_of(build, *types):
    b = Builder()
    return b.graph(build(b, *(b.input(type, f"x{i}") for i, type in enumerate(types))))


def model_from(build, *types):
    return onetui.Model(renumbered(Module((graph_of(build, *types),))))


def read(b, name="total"):
    value = b.read_variable(b.var_handle(shared_name=name), dtype=DType.F32)
    b.nodes[-1] = b.nodes[-1].with_values(b.nodes[-1].inputs, (value.with_type(PAIR),))
    return b.nodes[-1].output


def assign(b, value, name="total"):
    return b.results("assign_variable", b.var_handle(shared_name=name), value)
