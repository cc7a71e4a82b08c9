"""Steps a recurrent cell along a sequence. The products with weights are other kernels."""

import numpy as np

from onetui.kernels_cy.fixed_point import split
from onetui.kernels_cy.q15 import logistic_table, tanh_table

from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef extern from "cell.h" nogil:
    ctypedef enum Activation:
        ACT_NONE
    ctypedef struct Multiplier:
        int32_t multiplier, exponent
    ctypedef struct Cell:
        size_t cells, gates
        Activation act
        float clip
        const void* peepholes
        const void* norms
        const void* bias
        Multiplier to_peephole[4]
        Multiplier to_norm[4]
        Multiplier to_hidden
        int32_t least_variance[4]
        int32_t cell_exponent, hidden_zero
        const int16_t* logistic
        const int16_t* gate_tanh
        const int16_t* cell_tanh
    ctypedef void (*CellStep)(const Cell*, char*, const char*, char*, char*) noexcept nogil
    ctypedef struct CellKernels:
        CellStep floats, integers
        void (*activate)(Activation, float*, size_t) noexcept nogil
    const CellKernels* cell_kernels(int isa)


cdef enum:
    SLACK = 64

ACTIVATIONS = ("none", "relu", "relu_n1_to_1", "relu6", "tanh", "sign_bit")  # as in cell.h


cdef size_t aligned(size_t size) noexcept:
    return (size // SLACK + 2) * SLACK


cdef Multiplier to_multiplier(scale, int more_bits=0) except *:
    multiplier, exponent = split(scale)
    if not np.isfinite(scale) or exponent + more_bits > 30:
        raise ValueError("a scale of the cell is out of range")
    return Multiplier(int(multiplier), int(exponent) + more_bits)


cdef class Activate(Kernel):
    """Any fused activation, from floats to floats."""

    cdef Activation act
    cdef size_t count

    def __init__(self, act, count):
        self.act, self.count = ACTIVATIONS.index(act), count
        self.sizes, self.scratch_size = (4 * count, 4 * count), aligned(4 * count)

    cdef int run(self, const Call* call) noexcept nogil:
        memcpy(call.scratch, call.data[0], 4 * self.count)
        cell_kernels(self.isa).activate(self.act, <float*>call.scratch, self.count)
        memcpy(call.data[1], call.scratch, 4 * self.count)
        return 0


cdef class Recurrence(Kernel):
    """Its arrays are the hidden state and the cell state, both updated in place, then each
    input's share of the gates at every step, then the result.

    `feedback` turns a batch's hidden state into its share of the gates, in 32 bits. `projection`,
    if any, turns what the cells put out into the hidden state.
    """

    cdef Cell cell
    cdef CellStep step
    cdef Kernel feedback, projection
    cdef size_t steps, batch, inputs, step_stride, row_stride
    cdef size_t drive_size, state_size, cells_size, hidden_size  # bytes a row
    cdef size_t cells_at, shared_at
    cdef bint backward

    def __init__(
        self, steps, batch, time_major, backward, inputs, gates, cells, width, floats,
        Kernel feedback not None, Kernel projection,
    ):
        self.steps, self.batch, self.inputs, self.backward = steps, batch, inputs, backward
        self.step_stride, self.row_stride = (batch, 1) if time_major else (1, steps)
        self.cell.gates, self.cell.cells = gates, cells
        self.feedback, self.projection = feedback, projection
        self.step = cell_kernels(self.isa).floats if floats else cell_kernels(self.isa).integers
        wide, narrow = (4, 4) if floats else (2, 1)
        self.drive_size, self.state_size = gates * cells * wide, cells * wide * (gates > 1)
        self.cells_size, self.hidden_size = cells * narrow, width * narrow
        hidden, made = batch * self.hidden_size, batch * self.cells_size
        if (
            gates not in (1, 3, 4)
            or not floats and (gates == 1 or inputs > 1)
            or feedback.sizes != (hidden, 4 * batch * gates * cells)
            or (projection.sizes if projection else (hidden, hidden)) != (made, hidden)
        ):
            raise ValueError("the parts of the cell do not fit each other")
        self.cells_at = aligned(feedback.sizes[1])
        self.shared_at = self.cells_at + aligned(made)
        self.scratch_size = self.shared_at + max(
            feedback.scratch_size, projection.scratch_size if projection else 0
        )
        drives = (steps * batch * self.drive_size,) * inputs
        self.sizes = (hidden, batch * self.state_size, *drives, steps * hidden)

    cdef const void* per_gate(self, values, dtype) except? NULL:
        if values is None:
            return NULL
        return self.keep(np.asarray(values, dtype).reshape(self.cell.gates, self.cell.cells))

    def prepare(self, act, clip, peepholes, norms, bias):
        """The arrays are [gates, cells]. Only a layer with `norms` adds its bias here."""
        floats = self.step == cell_kernels(self.isa).floats
        self.cell.act, self.cell.clip = ACTIVATIONS.index(act), clip
        self.cell.peepholes = self.per_gate(peepholes, np.float32 if floats else np.int16)
        self.cell.norms = self.per_gate(norms, np.float32 if floats else np.int16)
        self.cell.bias = self.per_gate(bias, np.float32 if floats else np.int32)

    cdef const int16_t* table(self, values) except NULL:
        return <const int16_t*>self.keep(values) + 32768

    def prepare_scales(self, peepholes, norms, cell_exponent, hidden, hidden_zero):
        """For integers. `peepholes` and `norms` have a scale for each gate."""
        cdef size_t gate, skipped = 4 - self.cell.gates
        if not -15 <= cell_exponent <= -9:
            raise ValueError("the cell state's scale must be a power of two from 2^-15 to 2^-9")
        for gate in range(skipped, 4):
            self.cell.to_peephole[gate] = to_multiplier(peepholes[gate - skipped])
            self.cell.to_norm[gate] = to_multiplier(norms[gate - skipped], 12)
            self.cell.least_variance[gate] = max(1, int(np.float32(1e4) * norms[gate - skipped]))
        self.cell.to_hidden, self.cell.hidden_zero = to_multiplier(hidden), hidden_zero
        self.cell.cell_exponent = cell_exponent
        self.cell.logistic = self.table(logistic_table())
        self.cell.gate_tanh = self.table(tanh_table(3))
        self.cell.cell_tanh = self.table(tanh_table(15 + cell_exponent))

    cdef int run(self, const Call* call) noexcept nogil:
        cdef char* hidden = call.data[0]
        cdef char* made = hidden if self.projection is None else call.scratch + self.cells_at
        cdef char* result = call.data[2 + self.inputs]
        cdef char* data[2]
        cdef Call inner = Call(&data[0], call.scratch + self.shared_at, NULL, 0)
        cdef size_t count = self.cell.gates * self.cell.cells
        cdef size_t step, first, row, at, i
        cdef float* sums
        for step in range(self.steps):
            first = (self.steps - 1 - step if self.backward else step) * self.step_stride
            data[0], data[1] = hidden, call.scratch
            self.feedback.run(&inner)
            for row in range(self.batch):
                at, sums = first + row * self.row_stride, <float*>call.scratch + row * count
                if self.inputs == 2:
                    for i in range(count):
                        sums[i] += (<const float*>call.data[3])[at * count + i]
                self.step(
                    &self.cell, <char*>sums, call.data[2] + at * self.drive_size,
                    call.data[1] + row * self.state_size, made + row * self.cells_size,
                )
            if self.projection is not None:
                data[0], data[1] = made, hidden
                self.projection.run(&inner)
            for row in range(self.batch):
                at = (first + row * self.row_stride) * self.hidden_size
                memcpy(result + at, hidden + row * self.hidden_size, self.hidden_size)
        return 0
