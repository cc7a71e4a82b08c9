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
        inputs = tuple(map(self._concrete, range(len(arrays)), arrays))
        try:
            node, binding = bind(self.node.with_values(inputs), arithmetic)
        except NotKnown as unknown:
            open_ = {i for i, value in enumerate(inputs) if value and not value.constant}
            asked = {i for i in open_ if inputs[i] is unknown.value}
            if not open_:
                raise
            # An expansion may ask for a value that it derives from any of the operands.
            self.needed |= asked or open_
            if self.structure:
                self.needed_values.put(self.structure, self.needed, _weight_bytes(self.node))
            return None
        found = Bound(self.prepare(node, binding), _copies(binding))
        if self.structure and (self.runs_again or not has_weights(self.node)):
            self.bindings.put(key, found, self._bytes_kept(node, binding))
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
