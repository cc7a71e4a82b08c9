"""What lies between an op and its kernel. It is compiled because it runs for every op and input.

calling.pyi describes it.
"""

import numpy as np

from onetui.ir.limits import require_memory
from onetui.ir.structure import structure_of
from onetui.ir.weights import digest
from onetui.runtime.context import FAILURES, as_run_error

cimport cython

from onetui.ir.nodes cimport Node, Value

cdef enum:
    CACHED_BINDINGS = 16
    CACHED_COPIES = 256  # a loop slices differently in each iteration; these hold no weights
    LARGEST_COPIED = 64  # bytes of an array in a key; a larger one is hashed

cdef object empty = np.empty, asarray = np.asarray


cdef class Dispatcher:
    cdef readonly Node node
    cdef readonly object structure
    cdef readonly bint runs_again
    cdef public frozenset needed
    cdef bint _has_variables
    cdef dict _bound

    def __init__(self, Node node not None, bint runs_again=False):
        cdef Value value
        self.node, self.structure, self.runs_again = node, structure_of(node), runs_again
        self.needed = self.needed_values.get(self.structure) or frozenset()
        self._bound = {}
        for value in node.operands:
            self._has_variables |= value.variable

    def __call__(self, arrays, context):
        if self._has_variables:
            arrays = [
                context.current(value, array) if value and array is not None else array
                for value, array in zip(self.node.inputs, arrays, strict=True)
            ]
        try:
            return self._call_for(arrays, context.arithmetic)(arrays, context)
        except FAILURES as error:
            raise as_run_error(self.node, error)

    cdef _call_for(self, arrays, arithmetic):
        cdef list given
        while True:
            given = [None if array is None else array.shape for array in arrays]
            for index in self.needed:
                given[index] = _content(arrays[index])
            key = self.structure, arithmetic, tuple(given)
            found = self._bound.get(key)
            if found is not None:
                return found.call
            found = self.bindings.get(key) or self.bind(arrays, arithmetic, key)
            if found is not None:
                if len(self._bound) >= (CACHED_COPIES if found.is_copy else CACHED_BINDINGS):
                    self._bound.pop(next(iter(self._bound)), None)
                self._bound[key] = found
                return found.call


cdef _content(array):
    """Returns a key that is equal for equal arrays."""
    if array.nbytes > LARGEST_COPIED or array.dtype.hasobject:
        return digest(array)
    return array.shape, array.tobytes()


@cython.final
cdef class NativeCall:
    cdef object _kernel, _size
    cdef tuple _reads
    cdef list _layouts

    def __init__(self, Node node not None, kernel, reads):
        self._kernel, self._reads = kernel, tuple(reads)
        self._size = sum(kernel.sizes[len(reads):]) + kernel.scratch_size
        self._layouts = [(value.dims, value.dtype.numpy) for value in node.outputs]

    def __call__(self, arrays, context):
        require_memory(self._size, "it")
        cdef list results = [empty(shape, dtype) for shape, dtype in self._layouts]
        cdef list operands = [asarray(arrays[index], None, "C") for index in self._reads]
        self._kernel(*(operands + results))
        return results


@cython.final
cdef class Steps:
    # Tensors are numbered: the outer node's operands, None, the constants, then the results.
    cdef list _constants, _steps, _outputs

    def __init__(self, Node node not None, graph, runner_of):
        cdef Node inner
        cdef Value value
        cdef Py_ssize_t omitted = len(node.inputs), count
        cdef dict numbers = {v.id: index for index, v in enumerate(node.inputs) if v is not None}
        cdef list outputs = list(graph.outputs[:len(node.outputs)])
        self._constants = [None]
        for value in outputs + [each for inner in graph.nodes for each in inner.operands]:
            if value.constant is not None:
                numbers[value.id] = omitted + len(self._constants)
                self._constants.append(value.constant.array)
        count = omitted + len(self._constants)
        self._steps = []
        for inner in graph.nodes:
            operands = [omitted if v is None else numbers[v.id] for v in inner.inputs]
            self._steps.append((runner_of(inner), operands))
            for value in inner.outputs:
                numbers[value.id] = count
                count += 1
        self._outputs = [numbers[value.id] for value in outputs]

    def __call__(self, arrays, context):
        cdef list tensors = [*arrays, *self._constants]
        cdef bint may_stop = context.stop is not None
        for run, operands in self._steps:
            if may_stop:
                context.check_stop()
            tensors += run([tensors[number] for number in operands], context)
        return [tensors[number] for number in self._outputs]
