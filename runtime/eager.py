"""Runs one node at once, on whatever arrays arrive."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import Array, Constant, Error, Graph, InvalidNode, Node, NotKnown, Value
from onetui.ir.limits import require_memory
from onetui.ir.weights import digest
from onetui.kernels_cy.strided import StridedCopy
from onetui.runtime.binding import Binding, Function, Native, View, bind
from onetui.runtime.context import Context, RunError

_REMEMBERED_BINDINGS = 16
_REMEMBERED_COPIES = 256  # a loop slices anew in each turn, and such bindings hold no weights
_SEQUENCES = (list, tuple)
# What a failure to bind or run may raise.
FAILURES = (Error, ValueError, LookupError, ArithmeticError, MemoryError)


def as_run_error(node: Node, error: Exception) -> RunError:
    """One of the FAILURES as an error that names the node."""
    if isinstance(error, RunError):
        # The steps of an expansion mean nothing to the user; a subgraph's nodes do.
        written = node.graphs and all(value.id >= 0 for value in error.node.outputs)
        return error if error.node is node or written else RunError(node, error.reason)
    return RunError(node, "there is not enough memory" if isinstance(error, MemoryError) else error)


class NodeRunner:
    """Binds a node to the shapes it is given, and to the values that its binder asks for."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self._has_variables = any(value.variable for value in node.operands)
        self._needed: set[int] = set()  # operands whose values decide the binding
        self._bound: dict[object, tuple[Node, Binding]] = {}

    def __call__(self, arrays: Sequence[Array | None], context: Context) -> list[Array]:
        if self._has_variables:
            arrays = [
                context.current(value, array) if value and array is not None else array
                for value, array in zip(self.node.inputs, arrays, strict=True)
            ]
        try:
            return invoke(*self._binding(arrays), arrays, context)
        except FAILURES as error:
            raise as_run_error(self.node, error)  # noqa: B904 - it may be that very error

    def _binding(self, arrays: Sequence[Array | None]) -> tuple[Node, Binding]:
        while True:
            key = tuple(
                None if array is None else _content(array) if index in self._needed else array.shape
                for index, array in enumerate(arrays)
            )
            if found := self._bound.get(key):
                return found
            inputs = tuple(map(self._concrete, range(len(arrays)), arrays))
            try:
                found = bind(self.node.with_values(inputs))
            except NotKnown as unknown:
                open_ = {i for i, value in enumerate(inputs) if value and not value.constant}
                asked = {i for i in open_ if inputs[i] is unknown.value}
                if not open_:
                    raise
                # An expansion may ask for a value that it derives from any of the operands.
                self._needed |= asked or open_
                continue
            if len(self._bound) >= (
                _REMEMBERED_COPIES if _copies(found[1]) else _REMEMBERED_BINDINGS
            ):
                self._bound.pop(next(iter(self._bound)), None)
            self._bound[key] = found
            return found

    def _concrete(self, index: int, array: Array | None) -> Value | None:
        value = self.node.inputs[index]
        if value is None or array is None or value.is_fixed:
            return value
        data = Constant(array.copy()) if index in self._needed else None
        return Value(value.id, value.type.with_shape(array.shape), value.name, data, value.variable)


def _content(array: Array) -> object:
    """Equal for equal arrays. Most are a few sizes or axes, which are not worth hashing."""
    small = array.nbytes <= 64 and not array.dtype.hasobject
    return (array.shape, array.tobytes()) if small else digest(array)


def _copies(binding: Binding) -> bool:
    return isinstance(binding, Native) and isinstance(binding.kernel, StridedCopy)


def invoke(
    node: Node, binding: Binding, arrays: Sequence[Array | None], context: Context
) -> list[Array]:
    """Runs a bound node into fresh arrays."""
    match binding:
        case Native(kernel, reads):
            require_memory(sum(kernel.sizes[len(reads) :]) + kernel.scratch_size, "it")
            results = [np.empty(value.dims, value.dtype.numpy) for value in node.outputs]
            kernel(*(np.asarray(arrays[index], order="C") for index in reads), *results)
            return results
        case View():
            return [np.reshape(np.asarray(arrays[0]), node.output.dims)]
        case Function():
            return call_function(node, binding, arrays, context)
        case Graph():
            from onetui.runtime.plan import execute  # plans fall back on this file in turn

            given = {v.id: a for v, a in zip(node.inputs, arrays, strict=True) if v}
            frame = execute(binding, [np.asarray(given[v.id]) for v in binding.inputs], context)
            # A view would keep the expansion's whole arena for as long as the result is cached.
            return [frame[value.id].copy() for value in binding.outputs[: len(node.outputs)]]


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
