"""The intermediate representation: types, graphs, op declarations and the builder."""

from onetui.ir.builder import Builder
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import Error, InvalidNode, NotKnown, require
from onetui.ir.graph import Graph, Node, Value, constant
from onetui.ir.module import Module, Signature
from onetui.ir.types import Quantization, Shape, TensorType
from onetui.ir.weights import Constant

__all__ = [
    "Array",
    "Builder",
    "Constant",
    "DType",
    "Dim",
    "Dynamic",
    "Error",
    "Graph",
    "InvalidNode",
    "Module",
    "Node",
    "NotKnown",
    "Quantization",
    "Shape",
    "Signature",
    "TensorType",
    "Value",
    "constant",
    "require",
]
