from libc.stdint cimport int64_t


cdef extern from "number.h" nogil:
    ctypedef int NumberType
    ctypedef union Number:
        double real
        int64_t integer
    ctypedef enum Fold:
        FOLD_SUM, FOLD_PRODUCT, FOLD_MAX, FOLD_MIN
    NumberType NUMBER_TYPE(int kind, int size)
    bint is_real(NumberType)
    Number number_at(NumberType, const char*, size_t)
    void put_number(NumberType, char*, size_t, Number)
    double real_at(NumberType, const char*, size_t)
    void put_real(NumberType, char*, size_t, double)
    bint exceeds(NumberType, Number, Number)
    Number folded(NumberType, Fold, Number, Number)
    int64_t sort_key(NumberType, Number)


cdef inline NumberType number_type(dtype) except -1:
    if dtype.kind not in "fiub" or dtype.char in "eg":
        raise ValueError(f"there is no kernel for {dtype}")
    return NUMBER_TYPE(ord(dtype.kind), dtype.itemsize)
