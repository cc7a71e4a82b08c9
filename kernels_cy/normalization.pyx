"""Softmax and the other normalizations along the last axis."""

import numpy as np

from onetui.kernels_cy.fixed_point import split

from libc.math cimport INFINITY, exp, log, pow, sqrt
from libc.stdint cimport INT32_MAX, INT32_MIN, int16_t, int32_t, int64_t, uint8_t, uint64_t

from onetui.kernels_cy.kernel cimport Call, Kernel
from onetui.kernels_cy.number cimport NumberType, number_type, put_real, real_at
from onetui.kernels_cy.reducer cimport LARGEST, Reducer, configure, reduce_kernels


cdef extern from "normalize.h" nogil:
    ctypedef struct NormalizeKernels:
        void (*softmax)(const float*, size_t, size_t, float, float*) noexcept nogil
        void (*log_softmax)(const float*, size_t, size_t, float*) noexcept nogil
        void (*unit_length)(const float*, size_t, size_t, float*) noexcept nogil
    const NormalizeKernels* normalize_kernels(int isa)

cdef extern from "q31.h" nogil:
    int32_t q_multiply(int32_t, int32_t)
    int32_t q_scale(int32_t, int)
    int32_t q_rescale(int32_t, int32_t, int)
    int32_t q_exp(int32_t)
    int32_t q_reciprocal(int32_t)
    int32_t q_log(int32_t)
    int32_t q_inverse_root(int32_t, int*)
    int leading_zeros "__builtin_clzll"(uint64_t)


cdef class Rows(Kernel):
    """Maps each row to a row as long. None is empty."""

    cdef ptrdiff_t rows, length, size, target_size
    cdef NumberType type

    cdef place(self, rows, length, dtype, target_dtype):
        self.rows, self.length, self.type = rows, length, number_type(dtype)
        self.size, self.target_size = dtype.itemsize, target_dtype.itemsize
        self.sizes = (rows * length * self.size, rows * length * self.target_size)

    cdef void row(self, const char* source, char* target) noexcept nogil:
        pass

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t i
        for i in range(self.rows):
            self.row(
                call.data[0] + i * self.length * self.size,
                call.data[1] + i * self.length * self.target_size,
            )
        return 0


cdef class Softmax(Rows):
    """In float32 or float64."""

    cdef double beta
    cdef bint logarithm

    def __init__(self, rows, length, dtype, beta, logarithm):
        self.place(rows, length, dtype, dtype)
        self.beta, self.logarithm = beta, logarithm

    cdef int run(self, const Call* call) noexcept nogil:
        cdef const float* x = <const float*>call.data[0]
        cdef float* y = <float*>call.data[1]
        if self.size == 8:
            return Rows.run(self, call)
        if self.logarithm:
            normalize_kernels(self.isa).log_softmax(x, self.rows, self.length, y)
        else:
            normalize_kernels(self.isa).softmax(x, self.rows, self.length, self.beta, y)
        return 0

    cdef void row(self, const char* source, char* target) noexcept nogil:
        cdef const double* x = <const double*>source
        cdef double* y = <double*>target
        cdef double peak = -INFINITY, total = 0
        cdef ptrdiff_t j
        for j in range(self.length):
            peak = max(peak, x[j])
        for j in range(self.length):
            y[j] = exp((x[j] - peak) * self.beta)
            total += y[j]
        for j in range(self.length):
            y[j] = x[j] - peak - log(total) if self.logarithm else y[j] / total


cdef class ByteSoftmax(Rows):
    """Gives bytes or int16 that span [0, 1), or bytes that span (−16, 0] as logarithms."""

    cdef Reducer largest
    # By the distance below the row's maximum: that distance in Q5, and its exp in Q0 and in Q12.
    cdef int32_t[256] differences, exps, terms
    cdef int32_t reach, inverse
    cdef int inverse_exponent, lowest, flip
    cdef bint logarithm

    def __init__(self, rows, length, dtype, target_dtype, scale, logarithm):
        self.place(rows, length, dtype, target_dtype)
        configure(&self.largest, LARGEST, dtype, False)
        self.flip = 0x80 if dtype == np.int8 else 0
        multiplier, exponent = map(int, split(min(scale * 2.0**26, INT32_MAX)))
        if exponent < 0 or multiplier <= 0:
            raise ValueError("beta times the input's scale must be at least 2^-27")
        self.reach = (31 << 26) >> exponent
        self.inverse, self.inverse_exponent = split(2.0 ** (31 - exponent) / multiplier)
        self.lowest, self.logarithm = np.iinfo(target_dtype).min, logarithm
        cdef int below
        for below in range(min(self.reach, 255) + 1):
            self.differences[below] = q_rescale(-below, multiplier, exponent)
            self.exps[below] = q_exp(self.differences[below])
            self.terms[below] = q_scale(self.exps[below], -12)

    cdef void row(self, const char* source, char* target) noexcept nogil:
        cdef const uint8_t* x = <const uint8_t*>source
        cdef ptrdiff_t j, length = self.length
        cdef uint8_t peak
        cdef uint64_t total = 0
        if length < 24:  # too few to be worth a call
            peak = 0
            for j in range(length):
                peak = max(peak, <uint8_t>(x[j] ^ self.flip))
            peak ^= self.flip
        else:
            reduce_kernels(self.isa).runs(&self.largest, source, 1, length, 0, <char*>&peak)
        for j in range(length):
            total += self.terms[<uint8_t>(peak - x[j])]
        if self.logarithm:
            self.logarithms(x, peak, q_log(min(total, <uint64_t>INT32_MAX)), target)
            return
        cdef int spare = leading_zeros(total), bits = 8 * self.target_size
        cdef int32_t factor = q_reciprocal((total << spare >> 32) & INT32_MAX)
        cdef int shift = 75 - spare - bits, lowest = self.lowest
        cdef int64_t lsbs, half = <int64_t>1 << (shift - 1), most = (1 << bits) - 1
        cdef const int32_t* exps = self.exps
        for j in range(length):
            lsbs = min((q_multiply(factor, exps[<uint8_t>(peak - x[j])]) + half) >> shift, most)
            if bits == 8:
                target[j] = lsbs + lowest
            else:
                (<int16_t*>target)[j] = lsbs + lowest

    cdef void logarithms(
        self, const uint8_t* x, uint8_t peak, int32_t log_total, char* target
    ) noexcept nogil:
        cdef int32_t limit = q_rescale(log_total + INT32_MIN, self.inverse, self.inverse_exponent)
        cdef int below, lsbs
        cdef ptrdiff_t j
        for j in range(self.length):
            below, lsbs = <uint8_t>(peak - x[j]), 0
            if below <= self.reach and -below > limit:
                lsbs = min(max(q_scale(self.differences[below] - log_total, -22) + 255, 0), 255)
            target[j] = lsbs + self.lowest


cdef inline int32_t interpolated(const int16_t* table, int64_t x) noexcept nogil:
    cdef int32_t at = min(max(x, -32768), 32767) + 32768
    cdef const int16_t* pair = table + (at >> 7)
    return pair[0] + (((pair[1] - pair[0]) * (at & 127) + 64) >> 7)


cdef class Int16Softmax(Rows):
    """Takes 513-entry tables of exp on [−10, 0] and of 1 / (1 + x) on [0, 1]."""

    cdef const int16_t* exps
    cdef const int16_t* reciprocals
    cdef int32_t multiplier
    cdef int exponent

    def __init__(self, rows, length, scale, exps, reciprocals):
        self.place(rows, length, np.dtype(np.int16), np.dtype(np.int16))
        self.multiplier, self.exponent = split(scale / (10.0 / 65535.0))
        if self.exponent > 30 or self.multiplier < 0:
            raise ValueError("beta times the input's scale is out of range")
        self.exps = <const int16_t*>self.keep(exps.astype(np.int16).reshape(513))
        self.reciprocals = <const int16_t*>self.keep(reciprocals.astype(np.int16).reshape(513))

    cdef void row(self, const char* source, char* target) noexcept nogil:
        cdef const int16_t* x = <const int16_t*>source
        cdef int16_t* y = <int16_t*>target
        cdef int32_t peak = -32768
        cdef int64_t total = 0
        cdef ptrdiff_t j
        for j in range(self.length):
            peak = max(peak, x[j])
        for j in range(self.length):
            y[j] = interpolated(
                self.exps, q_rescale(x[j] - peak, self.multiplier, self.exponent) + 32767
            )
            total += y[j]
        cdef int shift = 63 - leading_zeros(total)
        cdef int64_t fraction = ((total << 30 >> shift) + (1 << 13)) >> 14
        cdef int64_t factor = interpolated(self.reciprocals, fraction - (3 << 15))
        for j in range(self.length):
            y[j] = min(max((y[j] * factor + (<int64_t>1 << (shift - 1))) >> shift, 0), 32767)


cdef class UnitLength(Rows):
    """In floats, or in bytes that come out spanning [−1, 1)."""

    cdef int zero, flip

    def __init__(self, rows, length, dtype, zero_point=0):
        self.place(rows, length, dtype, dtype)
        self.flip = 0x80 if dtype == np.int8 else 0
        self.zero = zero_point + self.flip

    cdef void row(self, const char* source, char* target) noexcept nogil:
        cdef ptrdiff_t j
        cdef double total = 0
        if self.size == 1:
            self.byte_row(<const uint8_t*>source, target)
        elif self.size == 4:
            normalize_kernels(self.isa).unit_length(<float*>source, 1, self.length, <float*>target)
        else:
            for j in range(self.length):
                total += (<double*>source)[j] * (<double*>source)[j]
            for j in range(self.length):
                (<double*>target)[j] = (<double*>source)[j] / max(sqrt(total), 1e-6)

    cdef void byte_row(self, const uint8_t* x, char* target) noexcept nogil:
        cdef ptrdiff_t j
        cdef int32_t centred, total = 0
        cdef int exponent
        for j in range(self.length):
            centred = (x[j] ^ self.flip) - self.zero
            total += centred * centred
        cdef int32_t factor = q_inverse_root(total, &exponent)
        # LiteRT brings in the factor of 128 at different points for the two dtypes.
        cdef int before = 1 if self.flip else 128, after = 7 if self.flip else 0
        for j in range(self.length):
            centred = q_rescale(before * ((x[j] ^ self.flip) - self.zero), factor, exponent + after)
            target[j] = min(max(centred + 128, 0), 255) ^ self.flip


cdef class LocalResponse(Rows):
    cdef ptrdiff_t radius
    cdef double bias, alpha, beta

    def __init__(self, rows, length, dtype, radius, bias, alpha, beta):
        self.place(rows, length, dtype, dtype)
        self.radius, self.bias, self.alpha, self.beta = radius, bias, alpha, beta

    cdef void row(self, const char* source, char* target) noexcept nogil:
        cdef ptrdiff_t c, j
        cdef double x, energy
        for c in range(self.length):
            energy = 0
            for j in range(max(c - self.radius, 0), min(c + self.radius + 1, self.length)):
                x = real_at(self.type, source, j)
                energy += x * x
            x = real_at(self.type, source, c) * pow(self.bias + self.alpha * energy, -self.beta)
            put_real(self.type, target, c, x)
