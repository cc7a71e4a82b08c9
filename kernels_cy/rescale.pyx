"""The steps around a layer's sums, for the types whose output stage is not fused."""

import numpy as np

from onetui.kernels_cy.fixed_point import split

from libc.math cimport round
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef extern from "q31.h" nogil:
    int32_t q_multiply(int32_t a, int32_t b)
    int32_t q_rescale(int32_t x, int32_t multiplier, int exponent)

cdef extern from "hybrid.h" nogil:
    ctypedef struct HybridKernels:
        float (*quantize)(int16_t*, const char*, size_t, int) noexcept nogil
        void (*dequantize)(
            char*, size_t, size_t, float, const float*, const float*, float, float
        ) noexcept nogil
    const HybridKernels* hybrid_kernels(int isa)


def per_column(values, columns, dtype):
    """With a vector's worth of zeros after them."""
    row = np.zeros(columns + 16, dtype)
    row[:columns] = values
    return row


cdef class QuantizeRows(Kernel):
    """Quantizes floats to 8 bits over each row's range: (floats, centred int16 values, scales)."""

    cdef size_t rows, size
    cdef bint asymmetric

    def __init__(self, rows, size, asymmetric):
        self.rows, self.size, self.asymmetric = rows, size, asymmetric
        self.sizes = (4 * rows * size, 2 * rows * size, 4 * rows)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t row
        for row in range(self.rows):
            (<float*>call.data[2])[row] = hybrid_kernels(self.isa).quantize(
                <int16_t*>call.data[1] + row * self.size,
                call.data[0] + 4 * row * self.size,
                self.size,
                self.asymmetric,
            )
        return 0


cdef class DequantizeRows(Kernel):
    """Undoes QuantizeRows, all but its rounding: (quantized values, scales, floats)."""

    cdef size_t rows, size

    def __init__(self, rows, size):
        self.rows, self.size = rows, size
        self.sizes = (2 * rows * size, 4 * rows, 4 * rows * size)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef const int16_t* source = <const int16_t*>call.data[0]
        cdef float* target = <float*>call.data[2]
        cdef size_t row, i
        for row in range(self.rows):
            for i in range(row * self.size, (row + 1) * self.size):
                target[i] = source[i] * (<const float*>call.data[1])[row]
        return 0


cdef class DequantizeSums(Kernel):
    """Turns int32 sums [batch, rows, columns] into floats in place: (batch's scales, sums)."""

    cdef size_t batch, rows, columns
    cdef const float* scales
    cdef const float* bias
    cdef float low, high

    def __init__(self, batch, rows, columns, scales, bias, low, high):
        self.batch, self.rows, self.columns, self.low, self.high = batch, rows, columns, low, high
        self.scales = <const float*>self.keep(per_column(scales, columns, np.float32))
        self.bias = <const float*>self.keep(per_column(bias, columns, np.float32))
        self.sizes = (4 * batch, 4 * batch * rows * columns)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t i, size = self.rows * self.columns
        cdef float* results = <float*>call.data[1]
        for i in range(self.batch):
            hybrid_kernels(self.isa).dequantize(
                <char*>(results + i * size), self.rows, self.columns,
                (<const float*>call.data[0])[i], self.scales, self.bias, self.low, self.high,
            )
        return 0


cdef class AddBias(Kernel):
    """Adds to each row of float64 sums and clamps it, in place."""

    cdef size_t count, columns
    cdef const double* bias
    cdef double low, high

    def __init__(self, rows, columns, bias, low, high):
        self.count, self.columns, self.low, self.high = rows * columns, columns, low, high
        self.bias = <const double*>self.keep(per_column(bias, columns, np.float64))
        self.sizes = (8 * self.count,)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef double* sums = <double*>call.data[0]
        cdef double value
        cdef size_t i
        for i in range(self.count):
            value = sums[i] + self.bias[i % self.columns]
            sums[i] = self.low if value < self.low else self.high if value > self.high else value
        return 0


cdef enum Method:
    FIXED_POINT, TIES_UP, SHORT_MULTIPLIER, FLOAT64

METHODS = {
    "fixed_point": FIXED_POINT,
    "ties_up": TIES_UP,
    "short_multiplier": SHORT_MULTIPLIER,
    "float64": FLOAT64,
}


cdef class Requantize(Kernel):
    """From int32 or int64 sums to stored integers of up to 32 bits.

    "fixed_point" rounds twice, as LiteRT's reference kernels do.
    "short_multiplier" is how LiteRT scales 64-bit sums: by the multiplier's top 16 bits.
    "ties_up" is "fixed_point" as its optimized products have it, whose second rounding goes up.
    """

    cdef size_t rows, columns, sum_size, size
    cdef Method method
    cdef const int64_t* bias
    cdef const int32_t* multipliers
    cdef const int32_t* exponents
    cdef const double* scales
    cdef int64_t low, high, zero_point

    def __init__(self, rows, columns, sums, dtype, bias, low, high, rounding, scales, zero_point):
        self.rows, self.columns, self.method = rows, columns, METHODS[rounding]
        self.sum_size, self.size = np.dtype(sums).itemsize, np.dtype(dtype).itemsize
        self.low, self.high, self.zero_point = int(low), int(high), zero_point
        multipliers, exponents = split(scales)
        if self.method == SHORT_MULTIPLIER:
            multipliers = np.minimum((multipliers.astype(np.int64) + 0x8000) >> 16, 0x7fff)
        if self.method != FLOAT64 and exponents.max() > (30 if self.method <= TIES_UP else 14):
            raise ValueError("the output's scale is too small for its operands'")
        if self.size > 4:
            raise ValueError(f"there is no kernel that writes {np.dtype(dtype)}")
        self.bias = <const int64_t*>self.keep(per_column(bias, columns, np.int64))
        self.multipliers = <const int32_t*>self.keep(per_column(multipliers, columns, np.int32))
        self.exponents = <const int32_t*>self.keep(per_column(exponents, columns, np.int32))
        self.scales = <const double*>self.keep(per_column(scales, columns, np.float64))
        self.sizes = (rows * columns * self.sum_size, rows * columns * self.size)

    cdef inline int64_t scaled(self, int64_t total, size_t column) noexcept nogil:
        cdef int exponent = self.exponents[column]
        if self.method == FLOAT64:
            return <int64_t>round(max(min(total * self.scales[column], 1e18), -1e18))
        if self.method == TIES_UP and exponent < 0:
            total = q_multiply(<int32_t>total, self.multipliers[column])
            return (total + (<int64_t>1 << -exponent - 1)) >> -exponent
        if self.method <= TIES_UP:
            return q_rescale(<int32_t>total, self.multipliers[column], exponent)
        return (total * self.multipliers[column] + (<int64_t>1 << 14 - exponent)) >> 15 - exponent

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t column, i = 0
        cdef int64_t value
        for _ in range(self.rows):
            for column in range(self.columns):
                if self.sum_size == 4:
                    value = (<const int32_t*>call.data[0])[i]
                else:
                    value = (<const int64_t*>call.data[0])[i]
                value = self.scaled(value + self.bias[column], column) + self.zero_point
                value = max(min(value, self.high), self.low)
                if self.size == 1:
                    (<int8_t*>call.data[1])[i] = <int8_t>value
                elif self.size == 2:
                    (<int16_t*>call.data[1])[i] = <int16_t>value
                else:
                    (<int32_t*>call.data[1])[i] = <int32_t>value
                i += 1
        return 0
