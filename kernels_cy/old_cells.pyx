"""One step of LiteRT's two early LSTM cells, after the products with weights."""

import numpy as np

from onetui.kernels_cy.fixed_point import split
from onetui.kernels_cy.q15 import logistic_table, tanh_table

from libc.math cimport expf, roundf, sqrtf, tanhf
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef extern from "q31.h" nogil:
    int32_t q_scale(int32_t x, int exponent)
    int32_t q_rescale(int32_t x, int32_t multiplier, int exponent)


cdef int32_t saturated(int64_t x, int bits) noexcept nogil:
    cdef int64_t most = (1 << bits - 1) - 1
    return max(min(x, most), -most - 1)


cdef int32_t q15_times(int32_t a, int32_t b) noexcept nogil:
    return a * b + (1 << 14) >> 15


cdef float logistic(float x) noexcept nogil:
    cdef float one = 1
    return one / (one + expf(-x))


cdef class BasicCell(Kernel):
    """From the sums [batch, input + candidate + forget + output] and the cell state, to the
    hidden state and the next cell state. In integers they are Q3.12, Q4.11 and 128 + Q0.7.
    """

    cdef size_t batch, cells
    cdef const int16_t* logistic
    cdef const int16_t* tanh

    def __init__(self, batch, cells, floats):
        self.batch, self.cells = batch, cells
        widths = (16, 4, 4, 4) if floats else (8, 2, 1, 2)
        self.sizes = tuple(batch * cells * width for width in widths)
        if not floats:
            self.logistic = <const int16_t*>self.keep(logistic_table()) + 32768
            self.tanh = <const int16_t*>self.keep(tanh_table(3)) + 32768

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t i
        for i in range(self.batch * self.cells):
            if self.tanh:
                self.integers(call.data, i, i + i // self.cells * 3 * self.cells)
            else:
                self.floats(call.data, i, i + i // self.cells * 3 * self.cells)
        return 0

    cdef void floats(self, char** data, size_t i, size_t first) noexcept nogil:
        cdef const float* sums = <const float*>data[0] + first
        cdef size_t n = self.cells
        cdef float kept = logistic(sums[2 * n]) * (<const float*>data[1])[i]
        cdef float state = logistic(sums[0]) * tanhf(sums[n]) + kept
        (<float*>data[2])[i], (<float*>data[3])[i] = logistic(sums[3 * n]) * tanhf(state), state

    cdef void integers(self, char** data, size_t i, size_t first) noexcept nogil:
        cdef const int16_t* sums = <const int16_t*>data[0] + first
        cdef size_t n = self.cells
        cdef int32_t kept = q15_times(self.logistic[sums[2 * n]], (<const int16_t*>data[1])[i])
        cdef int32_t admitted = q15_times(self.logistic[sums[0]], self.tanh[sums[n]])
        cdef int32_t state = saturated(q_scale(admitted, -4) + kept, 16)
        cdef int32_t shown = self.tanh[saturated(2 * state, 16)]
        shown = q15_times(self.logistic[sums[3 * n]], shown)
        (<uint8_t*>data[2])[i] = 128 + saturated(q_scale(shown, -8), 8)
        (<int16_t*>data[3])[i] = state


cdef struct Share:  # how an exact sum becomes a byte, and that byte a part of its gate
    int32_t to_byte, to_byte_exponent, zero, to_gate, to_gate_exponent


cdef int32_t share_of(int32_t total, const Share* share) noexcept nogil:
    cdef int64_t lsbs = q_rescale(total, share.to_byte, share.to_byte_exponent)
    cdef int32_t byte = saturated(lsbs + share.zero, 8)
    return q_rescale(byte - share.zero, share.to_gate, share.to_gate_exponent)


cdef int32_t to_q15(float x) noexcept nogil:
    return saturated(<int32_t>(x * 32768), 16)


cdef class ByteGateCell(Kernel):
    """The 8×8→8 cell. From the exact sums [batch, forget + candidate + output] of the input and of
    the hidden state, and the cell state, to what the cells put out and the next cell state (Q0.15).
    """

    cdef size_t batch, cells
    cdef int32_t clip
    cdef const Share* shares
    cdef const int16_t* norms
    cdef const float* norm_scales
    cdef const int32_t* bias

    def __init__(self, batch, cells, clip, to_bytes, zeros, to_gates, norms, norm_scales, bias):
        """`to_bytes`, `zeros` and `to_gates` are [gates, 2]: for the input, then for the state."""
        scales = np.array([to_bytes, to_gates])
        if not (np.abs(scales) < 2**30).all():
            raise ValueError("a scale of the cell is out of range")
        self.batch, self.cells, self.clip = batch, cells, clip
        shares = np.stack([*split(to_bytes), np.array(zeros).astype(np.int8), *split(to_gates)], 2)
        self.shares = <const Share*>self.keep(shares.astype(np.int32).reshape(3, 2, 5))
        self.norms = <const int16_t*>self.keep(np.asarray(norms, np.int16).reshape(3, cells))
        self.norm_scales = <const float*>self.keep(np.asarray(norm_scales, np.float32).reshape(3))
        self.bias = <const int32_t*>self.keep(np.asarray(bias, np.int32).reshape(3, cells))
        self.sizes = tuple(batch * cells * width for width in (12, 12, 2, 2, 2))
        self.scratch_size = 12 * cells

    cdef void normalize(self, size_t gate, float* x) noexcept nogil:
        """In floats, and then rounded to what Q3.12 can hold."""
        cdef size_t i, at = gate * self.cells
        cdef float total = 0, squares = 0, one = 1, least = 1e-8, count = self.cells
        cdef float scale = self.norm_scales[gate], real
        for i in range(self.cells):
            total += x[i]
            squares += x[i] * x[i]
        cdef float mean = total / count
        cdef float variance = squares / count - mean * mean
        cdef float inverse = one / sqrtf(variance if variance > 0 else least)
        for i in range(self.cells):
            real = (x[i] - mean) * inverse * <float>self.norms[at + i] * scale
            real += <float>self.bias[at + i] * (scale / 1024)
            x[i] = max(min(roundf(real * 4096), 32767), -32768) / 4096

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t row, gate, i, at, n = self.cells
        cdef float* gates = <float*>call.scratch
        cdef int64_t both
        cdef int32_t forget, state
        for row in range(self.batch):
            for gate in range(3):
                for i in range(n):
                    at = (3 * row + gate) * n + i
                    both = share_of((<const int32_t*>call.data[0])[at], &self.shares[2 * gate])
                    both += share_of((<const int32_t*>call.data[1])[at], &self.shares[2 * gate + 1])
                    gates[gate * n + i] = saturated(both, 16)
                self.normalize(gate, gates + gate * n)
            for i in range(n):
                at, forget = row * n + i, to_q15(logistic(gates[i]))
                state = saturated(
                    q_scale(forget * (<const int16_t*>call.data[2])[at], -15)
                    + q_scale((32767 - forget) * to_q15(tanhf(gates[n + i])), -15),
                    16,
                )
                if self.clip:
                    state = max(min(state, self.clip), -self.clip)
                (<int16_t*>call.data[4])[at] = state
                (<int16_t*>call.data[3])[at] = q_scale(
                    to_q15(logistic(gates[2 * n + i])) * to_q15(tanhf(<float>state / 32768)), -15
                )
        return 0
