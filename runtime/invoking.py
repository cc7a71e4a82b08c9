"""Binds a node to the arrays that arrive, and calls its kernel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import Array, Constant, Error, Graph, InvalidNode, Node, NotKnown, Value
from onetui.ir.errors import BAD_DATA
from onetui.ir.limits import require_memory
from onetui.ir.structure import StructureCache, structure_of
from onetui.ir.weights import digest
from onetui.kernels_cy.strided import StridedCopy
from onetui.runtime.arithmetic import Arithmetic
from onetui.runtime.binding import Binding, Function, Native, View, bind
from onetui.runtime.context import Context, RunError

_CACHED_BINDINGS = 16
_CACHED_COPIES = 256  # a loop slices differently in each iteration; these hold no weights
_SEQUENCES = (list, tuple)
# What a failure to bind or run may raise.
FAILURES = (Error, MemoryError, *BAD_DATA)

# By a node's structure: the operands whose values decide its binding, and its bindings.
_needed_values: StructureCache[frozenset[int]] = StructureCache(16 << 20)
_bindings: StructureCache[tuple[Node, Binding]] = StructureCache(48 << 20)


def as_run_error(node: Node, error: Exception) -> RunError:
    """Converts one of the FAILURES to an error that names the node."""
    if isinstance(error, RunError):
        # The steps of an expansion mean nothing to the user; a subgraph's nodes do.
        written = node.graphs and all(value.id >= 0 for value in error.node.outputs)
        return error if error.node is node or written else RunError(node, error.reason)
    return RunError(node, "there is not enough memory" if isinstance(error, MemoryError) else error)


class LateBinder:
    """Binds a node to the shapes it is given, and to the values that its binder asks for.

    Equal nodes share bindings. One with weights has no equal, so its binding is only cached if it
    `runs_again` under another binder; else it would only push others out.
    """

    def __init__(self, node: Node, runs_again: bool = False) -> None:
        self.node = node
        self._structure = structure_of(node) if runs_again or not _has_weights(node) else None
        self._weights = sum(value.type.nbytes for value in node.operands if value.constant)
        # The operands whose values decide the binding.
        self._needed = _needed_values.get(self._structure) or frozenset()
        self._bound: dict[object, tuple[Node, Binding]] = {}

    def __call__(
        self, arrays: Sequence[Array | None], arithmetic: Arithmetic
    ) -> tuple[Node, Binding]:
        """Returns a bound node that computes the same, though it may have other ids."""
        while True:
            needed = self._needed
            given = [
                None if array is None else _content(array) if index in needed else array.shape
                for index, array in enumerate(arrays)
            ]
            key = arithmetic, *given
            if found := self._bound.get(key):
                return found
            found = _bindings.get((self._structure, key)) if self._structure else None
            if found is None and (found := self._bind(arrays, arithmetic)) and self._structure:
                _bindings.put((self._structure, key), found, self._bytes_kept(*found))
            if found:
                if len(self._bound) >= (_CACHED_COPIES if _copies(found[1]) else _CACHED_BINDINGS):
                    self._bound.pop(next(iter(self._bound)), None)
                self._bound[key] = found
                return found

    def _bind(
        self, arrays: Sequence[Array | None], arithmetic: Arithmetic
    ) -> tuple[Node, Binding] | None:
        """Returns None, and notes which, if the binder asks for the values of more operands."""
        inputs = tuple(map(self._concrete, range(len(arrays)), arrays))
        try:
            return bind(self.node.with_values(inputs), arithmetic)
        except NotKnown as unknown:
            open_ = {i for i, value in enumerate(inputs) if value and not value.constant}
            asked = {i for i in open_ if inputs[i] is unknown.value}
            if not open_:
                raise
            # An expansion may ask for a value that it derives from any of the operands.
            self._needed |= asked or open_
            if self._structure:
                _needed_values.put(self._structure, self._needed, self._weights)
            return None

    def _bytes_kept(self, node: Node, binding: Binding) -> int:
        """Estimates what a binding holds: its constants, packed too, and an expansion's arena."""
        values = binding.values.values() if isinstance(binding, Graph) else node.operands
        kept = (
            v for v in values if v.type.is_static and (v.constant or isinstance(binding, Graph))
        )
        return 2 * self._weights + sum(value.type.nbytes for value in kept)

    def _concrete(self, index: int, array: Array | None) -> Value | None:
        value = self.node.inputs[index]
        if value is None or array is None or value.is_fixed:
            return value
        data = Constant(array.copy()) if index in self._needed else None
        return Value(value.id, value.type.with_shape(array.shape), value.name, data, value.variable)


def _has_weights(node: Node) -> bool:
    return any(v.constant and v.dtype.kind == "f" and v.type.size > 1 for v in node.operands)


def _content(array: Array) -> object:
    """Returns a key that is equal for equal arrays. Small arrays are not worth hashing."""
    small = array.nbytes <= 64 and not array.dtype.hasobject
    return (array.shape, array.tobytes()) if small else digest(array)


def _copies(binding: Binding) -> bool:
    return isinstance(binding, Native) and isinstance(binding.kernel, StridedCopy)


def call_kernel(
    node: Node, binding: Native | View | Function, arrays: Sequence[Array | None], context: Context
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
