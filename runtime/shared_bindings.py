"""Binds the nodes of one plan. Equal nodes share the work, so weights are prepared only once."""

from __future__ import annotations

from collections.abc import Hashable

from onetui.ir import Graph, Node, Value
from onetui.ir.graph import provisional_id
from onetui.ir.structure import structure_of
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.binding import Binding, bind, gives_nothing
from onetui.runtime.context import Context
from onetui.runtime.inlining import computed, instance
from onetui.runtime.invoking import kernel_call


class SharedBindings:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self._arithmetic = arithmetic
        self._bound: dict[Hashable, tuple[Node, Binding]] = {}

    def bind(self, node: Node) -> tuple[Node, Binding]:
        """Like `bind`, but results that never change come as a graph that only has constants."""
        key = structure_of(node)
        if key and (found := self._bound.get(key)):
            equal, binding = found
            if isinstance(binding, Graph):
                binding = instance(binding, computed(node.operands))
            pairs = zip(node.outputs, equal.outputs, strict=True)
            outputs = tuple([value.with_type(bound.type) for value, bound in pairs])
            return node.with_values(node.inputs, outputs), binding
        node, binding = bind(node, self._arithmetic)
        is_fixed = is_foldable(node) or (node.outputs and gives_nothing(node))
        if is_fixed and not isinstance(binding, Graph):
            arrays = [value.array if value and value.constant else None for value in node.inputs]
            results = kernel_call(node, binding)(arrays, Context(arithmetic=self._arithmetic))
            constants = (
                Value(provisional_id(), value.type).as_constant(array)
                for value, array in zip(node.outputs, results, strict=True)
            )
            binding = Graph(computed(node.operands), (), tuple(constants))
        if key:
            self._bound[key] = node, binding
        return node, binding


def is_foldable(node: Node) -> bool:
    """Whether its results are the same in every run, and certain to come: a loop may never end."""
    return all(value.is_fixed for value in node.operands) and node.is_pure and not node.graphs
