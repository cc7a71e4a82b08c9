cimport cython


@cython.final
cdef class TensorType:
    cdef readonly object dtype
    cdef readonly tuple shape
    cdef readonly object quant
    cdef readonly bint is_static, is_quantized
    cdef object _size
    cdef Py_hash_t _hash

    cdef _fill(self, dtype, tuple shape, quant)
    cdef bint equals(self, TensorType other) except -1
    cpdef TensorType with_shape(self, shape)
    cpdef bint admits(self, shape) except -1
