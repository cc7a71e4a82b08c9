"""Makes constants of the small tensors that a graph computes from constants alone.

ONNX exporters give sizes, axes and scales ops of their own. Once those are constants, an op is
bound as it is in the optimized model, so that the two models share the binding.
"""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Mapping
from typing import NamedTuple

from onetui.ir import Array, Error, Graph, Node, Value
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.context import Context
from onetui.runtime.plan import NodeRunner
from onetui.runtime.shared_bindings import is_foldable

_MOST_ELEMENTS = 2048


class Folding(NamedTuple):
    constants: Mapping[int, Value]  # by the id of the result that each stands for
    nodes: Mapping[Node, Node]  # in order, each op that is left and its form with those constants


_foldings: weakref.WeakKeyDictionary[Graph, dict[Arithmetic, Folding]] = weakref.WeakKeyDictionary()


def folding_of(graph: Graph, arithmetic: Arithmetic) -> Folding:
    known = _foldings.setdefault(graph, {})
    if arithmetic not in known:
        known[arithmetic] = _folding(graph, Context(arithmetic=arithmetic))
    return known[arithmetic]


def _folding(graph: Graph, context: Context) -> Folding:
    constants: dict[int, Value] = {}
    nodes = {}
    for node in graph.nodes:
        inputs = tuple([value and constants.get(value.id, value) for value in node.inputs])
        form = node if inputs == node.inputs else node.with_values(inputs)
        if node.is_onnx and is_foldable(form) and all(map(_is_small, node.outputs)):
            with contextlib.suppress(Error):  # it fails again in the run, which reports that
                for value, array in zip(node.outputs, _results(form, context), strict=True):
                    constants[value.id] = value.as_constant(array)
                continue
        nodes[node] = form
    return Folding(constants, nodes)


def _results(node: Node, context: Context) -> list[Array]:
    known = (node.decl and node.decl.known_results(node)) or ()
    if [value.type for value in known] == [value.type for value in node.outputs]:
        return [value.array for value in known]
    return NodeRunner(node)([value.array if value else None for value in node.inputs], context)


def _is_small(value: Value) -> bool:
    type = value.type
    return type.is_static and type.size <= _MOST_ELEMENTS and type.dtype.kind not in "OV"
