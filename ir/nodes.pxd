cimport cython

from onetui.ir.tensor_type cimport TensorType


@cython.final
cdef class Value:
    cdef readonly object id
    cdef readonly TensorType type
    cdef readonly object name, constant
    cdef readonly bint variable
    cdef readonly object sizes

    cpdef Value with_type(self, TensorType type)


@cython.final
cdef class Node:
    cdef readonly object op
    cdef readonly tuple inputs, outputs
    cdef readonly object attrs, name, version, metadata, origin
    cdef readonly tuple operands, graphs
    cdef readonly bint is_onnx
    cdef object structure, operation, signature  # for structure.pyx, which finds each once

    cdef _connect(self, tuple inputs, tuple outputs)
    cdef object find_decl(self)
    cdef bint has_no_effect(self) except -1
    cpdef Node with_values(self, inputs, outputs=*)


cdef Value new_value(id, TensorType type, name, constant, bint variable, sizes)
