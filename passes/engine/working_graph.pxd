cimport cython

from onetui.ir.nodes cimport Node, Value


@cython.final
cdef class WorkingGraph:
    cdef readonly object id, name
    cdef readonly bint is_main
    cdef public bint stays_onnx
    cdef readonly tuple inputs, outputs
    cdef readonly list nodes, keys
    cdef readonly dict key_of, callers, known
    cdef set _output_ids
    cdef dict _producers, _consumers, _by_op
    cdef object _callees, _snapshot
    cdef object __weakref__

    cpdef Node producer(self, Value value)
    cpdef consumers(self, Value value)
    cpdef bint is_output(self, Value value) except -1
    cpdef bint is_consumed(self, Value value) except -1
    cpdef bint has_any(self, ops) except -1
    cpdef Py_ssize_t index(self, tuple key) except -1
    cdef _forget_known(self, list nodes)
    cdef _link(self, tuple key, Node node)
    cdef _unlink(self, Node node)


cdef bint is_before(tuple a, tuple b) except -1
