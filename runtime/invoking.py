"""Binds a node to the arrays that arrive, and calls its kernel."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from onetui.ir import Array, Constant, Graph, InvalidNode, Node, NotKnown, Value
from onetui.ir.caching import StructureCache
from onetui.kernels_cy.strided import StridedCopy
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.binding import Binding, Function, Native, View, bind
from onetui.runtime.calling import Dispatcher, NativeCall
from onetui.runtime.context import Context

_LARGE = 8 << 20  # bytes of a tensor that is not worth copying into or out of a plan's arena
_FEW_OPS = 4
_SEQUENCES = (list, tuple)
# Runs a bound node on its operands, into fresh arrays or views of those.
Call: TypeAlias = Callable[[Sequence[Array | None], Context], list[Array]]


class Bound(NamedTuple):
    call: Call
    is_copy: bool
    size: int  # about how many bytes it keeps alive


class LateBinder(Dispatcher):
    """Binds a node to the shapes it is given, and to the values that its binder asks for.

    Equal nodes share bindings. One with weights has no equal, so its binding is only cached if it
    `runs_again` under another binder; else it would only push others out.
    """

    __slots__ = ()

    needed_values = StructureCache(16 << 20)
    bindings = StructureCache(48 << 20)

    def prepare(self, node: Node, binding: Binding) -> Call:
        """Returns the function that runs a bound node."""
        raise NotImplementedError

    def bind(
        self, arrays: Sequence[Array | None], arithmetic: Arithmetic, key: Hashable
    ) -> Bound | None:
        """Returns None, and notes which, if the binder asks for the values of more operands."""
        decl = self.node.decl
        if decl and self._ask_for(decl.size_operands(self.node)):
            return None
        if self.node.is_onnx and (found := self._as_declared(arrays, arithmetic)):
            return self._keep(key, found)
        inputs = tuple(map(self._concrete, range(len(arrays)), arrays))
        try:
            return self._keep(key, self._prepared(*bind(self.node.with_values(inputs), arithmetic)))
        except NotKnown as unknown:
            asked = [index for index, value in enumerate(inputs) if value is unknown.value]
            # An expansion may ask for a value that it derives from any of the operands.
            if self._ask_for(asked) or self._ask_for(range(len(inputs))):
                return None
            raise

    def _ask_for(self, positions: Sequence[int]) -> bool:
        """Adds these operands to `needed`. Returns whether any of them was not known until now."""
        inputs = self.node.inputs
        new = [i for i in positions if (v := inputs[i]) and not v.is_fixed and i not in self.needed]
        if new:
            self.needed = self.needed.union(new)
            if self.structure:
                self.needed_values.put(self.structure, self.needed, _weight_bytes(self.node))
        return bool(new)

    def _fits_types(self, arrays: Sequence[Array | None]) -> bool:
        """An empty tensor does not count: a lowering for dynamic shapes may not allow for it."""
        for value, array in zip(self.node.inputs, arrays, strict=True):
            if value and (array is None or not array.size or not value.type.admits(array.shape)):
                return False
        return True

    def _as_declared(self, arrays: Sequence[Array | None], arithmetic: Arithmetic) -> Bound | None:
        """Binds an ONNX node to the lowering that its types were inferred from, if that will do."""
        if self.needed or not self._fits_types(arrays):
            return None
        if found := self.bindings.get(key := (self.structure, arithmetic)):
            return found
        if not (known := self.node.decl and self.node.decl.known_expansion(self.node)):
            return None
        node, graph = known
        is_static = all(value.type.is_static for value in graph.inputs)
        if not (is_static or _is_same_at_every_size(graph)):
            return None
        copy = Graph(graph.inputs, graph.nodes, graph.outputs)  # its plans go with the binding
        found = self._prepared(*bind(node, arithmetic, lowering=copy))
        return found if is_static else self._keep(key, found)

    def _prepared(self, node: Node, binding: Binding) -> Bound:
        return Bound(self.prepare(node, binding), _copies(binding), self._bytes_kept(node, binding))

    def _keep(self, key: Hashable, found: Bound) -> Bound:
        if self.structure and (self.runs_again or not has_weights(self.node)):
            self.bindings.put(key, found, found.size)
        return found

    def _bytes_kept(self, node: Node, binding: Binding) -> int:
        """Estimates what a binding holds: its constants, packed too, and an expansion's arena."""
        values = binding.values.values() if isinstance(binding, Graph) else node.operands
        has_arena = isinstance(binding, Graph) and needs_plan(node, binding)
        kept = [v.type.nbytes for v in values if v.type.is_static and (v.constant or has_arena)]
        return 2 * _weight_bytes(self.node) + sum(kept)

    def _concrete(self, index: int, array: Array | None) -> Value | None:
        value = self.node.inputs[index]
        if value is None or array is None or value.is_fixed:
            return value
        data = Constant(array.copy()) if index in self.needed else None
        return Value(value.id, value.type.with_shape(array.shape), value.name, data, value.variable)


def _is_same_at_every_size(lowering: Graph) -> bool:
    """Whether it gives, bit for bit, what a lowering for the operands' actual shapes would."""
    traits = [node.traits for node in lowering.nodes]
    return len(traits) <= _FEW_OPS and all(each.elementwise or each.only_moves for each in traits)


def has_weights(node: Node) -> bool:
    return any(v.constant and v.dtype.kind == "f" and v.type.size > 1 for v in node.operands)


def _weight_bytes(node: Node) -> int:
    return sum([value.type.nbytes for value in node.operands if value.constant])


def needs_plan(node: Node, expansion: Graph) -> bool:
    """Whether a plan repays the time to make it, and to copy tensors into and out of it."""
    if has_large_tensors(node, expansion):
        return False
    if expansion.callees or len(expansion.nodes) > _FEW_OPS:
        return True
    # A plan computes weights once, and so their layer packs them once.
    is_fixed = [all(value.constant for value in inner.operands) for inner in expansion.nodes]
    return any(is_fixed) and bool(expansion.inputs)


def has_large_tensors(node: Node, expansion: Graph) -> bool:
    values = (*expansion.inputs, *node.outputs)
    return any(value.type.is_static and value.type.nbytes > _LARGE for value in values)


def _copies(binding: Binding) -> bool:
    return isinstance(binding, Native) and isinstance(binding.kernel, StridedCopy)


def kernel_call(node: Node, binding: Native | View | Function) -> Call:
    match binding:
        case Native():
            return NativeCall(node, binding.kernel, binding.reads)
        case View():
            return lambda arrays, _: [np.asarray(arrays[0]).reshape(node.output.dims)]
        case Function():
            return functools.partial(call_function, node, binding)


def call_function(
    node: Node, function: Function, arrays: Sequence[Array | None], context: Context
) -> list[Array]:
    with np.errstate(all="ignore"):
        found = function.call(context, *arrays) if function.contextual else function.call(*arrays)
    listed = found if isinstance(found, _SEQUENCES) else [found]
    results = [np.asarray(result) for result in listed[: len(node.outputs)]]
    for value, result in zip(node.outputs, results, strict=True):
        if result.dtype != value.dtype.numpy or not value.type.admits(result.shape):
            raise InvalidNode(f"{value} came out as {result.dtype}{list(result.shape)}")
    return results
