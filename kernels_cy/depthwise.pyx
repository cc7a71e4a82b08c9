"""Depthwise convolution over channels-last images, in float32 and in integers."""

import numpy as np

from onetui.kernels_cy.convolution import fit_quads, padded_to

from libc.string cimport memset

from onetui.kernels_cy.convolution cimport (
    FLOATS, INT8_QUADS, INT16_PAIRS, SLACK, WHOLE_FLOATS, Axis, GemmKernels, Layer,
    Operands, Output, Packing, StageKernels, gemm_kernels, stage_kernels,
)
from onetui.kernels_cy.kernel cimport Call
from onetui.kernels_cy.threads cimport Part, split as split_work


cdef extern from "depthwise.h" nogil:
    ctypedef struct Depthwise:
        Operands operands
        size_t width, channels, tap_rows, tap_columns, stride, dilation
        size_t before, source_width, first_inside, end_inside
        const char* weights
        Output output
    ctypedef struct DepthwiseKernels:
        void (*row)(const Depthwise*, const char**, char*) noexcept nogil
    const DepthwiseKernels* depthwise_kernels(int isa)

cdef enum:
    # Pixels to a row, for each tap beside the middle one. In narrower rows, the pixels at the
    # edges would cost more than a padded copy.
    NARROW = 10


cdef class DepthwiseConvolution(Layer):
    """Reads floats where they lie if it can. Otherwise it keeps a ring of the staged rows under
    the filter, so the copy stays in cache. Where the processor has dot products of bytes, it
    stacks those rows four to a lane instead."""

    cdef Depthwise layer
    cdef size_t multiplier, line
    cdef bint in_place
    cdef const char* blank  # a row of padding, as the input would hold it

    def prepare(self, weights, bias, low, high, rounding="fixed_point", scales=1.0, zero_point=0):
        """`weights` is [1, rows, columns, filters]; integers are centred on zero."""
        cdef const GemmKernels* micro = gemm_kernels(self.isa)
        cdef Operands operands = FLOATS if self.source_size == 4 else INT16_PAIRS
        if self.source_size == 1 and rounding == "fixed_point":
            if micro.has_quads and fit_quads(weights, micro.quad_pair_limit):
                operands = INT8_QUADS
            elif 255 * np.abs(weights).sum((0, 1, 2), np.int64).max() < 2**24:
                operands = WHOLE_FLOATS
        if operands == INT8_QUADS:
            count = self.columns.size * self.channels
            self.blank = self.keep(np.full(count, self.zero ^ self.flip, np.uint8))
            bias = self.read_quads(bias, weights.sum((0, 1, 2), np.int64))
            weights = padded_to(weights[0].astype(np.int8), 4, axis=0)
            weights = weights.reshape(-1, 4, self.columns.taps * self.filters).transpose(0, 2, 1)
            weights = np.ascontiguousarray(weights).view(np.int32)
        elif operands == WHOLE_FLOATS:
            weights = weights.astype(np.float32)
        elif operands == INT16_PAIRS:
            weights = weights.astype(np.int32) & 0xffff
        self.prepare_output(bias, rounding, scales, zero_point, low, high)
        taps = padded_to(weights.reshape(-1, self.filters), micro.lanes)
        self.layer.weights = self.keep(taps.reshape(len(taps), -1, micro.lanes).transpose(1, 0, 2))
        self.prepare_rows(operands)

    def prepare_without_weights(self, depth, low, high):
        """For floats only. Each call brings the input, the weights and a bias."""
        cdef size_t lanes = gemm_kernels(self.isa).lanes
        self.prepare_output(0, None, 1.0, 0, low, high)
        self.prepare_rows(FLOATS)
        taps = self.rows.taps * self.columns.taps
        self.packing = Packing(4, taps, self.filters, False, lanes, lanes)
        self.expect_weights(1)

    cdef prepare_rows(self, Operands operands):
        cdef const StageKernels* stages = stage_kernels(self.isa)
        cdef Axis columns = self.columns
        self.layer.operands = operands
        if operands == INT16_PAIRS:
            self.stage = stages.shorts_to_int32 if self.source_size == 2 else stages.to_int32
        else:
            self.stage = stages.floats if operands == FLOATS else stages.to_float
        self.staged_size, self.multiplier = 4, self.filters // self.channels
        self.layer.output = self.output
        self.layer.width, self.layer.channels = self.columns.steps, self.filters
        self.layer.tap_rows, self.layer.tap_columns = self.rows.taps, self.columns.taps
        if operands == INT8_QUADS:
            self.layer.tap_rows = (self.rows.taps + 3) // 4
        self.layer.stride, self.layer.dilation = columns.stride, columns.dilation
        self.in_place = (
            self.source_size == 4 and self.multiplier == 1
            and columns.steps >= NARROW * max(columns.taps // 2, 1)
            and self.channels % gemm_kernels(self.isa).lanes == 0
        )
        self.layer.source_width, self.layer.end_inside = columns.padded, columns.steps
        if self.in_place:
            self.layer.before, self.layer.source_width = columns.before, columns.size
            self.layer.first_inside = (columns.before + columns.stride - 1) // columns.stride
            room = max(columns.before + columns.size - columns.span + columns.stride, 0)
            self.layer.end_inside = max(room // columns.stride, <ptrdiff_t>self.layer.first_inside)
            self.layer.end_inside = min(self.layer.end_inside, self.layer.width)
        self.line = (4 * self.filters * self.columns.padded + 2 * SLACK - 1) // SLACK * SLACK
        self.scratch_size = self.rows.span * self.line + self.rows.taps * sizeof(char*)

    cdef void repeat_channels(self, char* row) noexcept nogil:
        """Spreads a staged row, in place, so that each filter finds its channel under it."""
        cdef size_t count = self.columns.padded * self.channels
        if self.multiplier > 1:
            stage_kernels(self.isa).repeat(row, count, self.multiplier)

    cdef void stack_rows(
        self, char* lanes, const char* image, ptrdiff_t top, ptrdiff_t first_tap
    ) noexcept nogil:
        """Writes the padded rows under four taps as one."""
        cdef const char* sources[4]
        cdef size_t count = self.columns.size * self.channels, pixel = 4 * self.channels
        cdef ptrdiff_t i, row
        cdef bint inside
        for i in range(4):
            row = top + (first_tap + i) * self.rows.dilation - self.rows.before
            inside = first_tap + i < self.rows.taps and 0 <= row < self.rows.size
            sources[i] = image + row * count if inside else self.blank
        memset(lanes, self.padding_byte, self.columns.before * pixel)
        lanes += self.columns.before * pixel
        stage_kernels(self.isa).stack(lanes, sources, count, self.flip)
        memset(lanes + 4 * count, self.padding_byte, self.columns.after * pixel)

    cdef void part(self, const Call* call, size_t first, size_t end, char* ring) noexcept nogil:
        """A piece is a row of the result."""
        cdef Axis rows = self.rows
        cdef const char** taps = <const char**>(ring + rows.span * self.line)
        cdef size_t source_line = self.columns.size * self.channels * self.source_size
        cdef size_t image_size = rows.size * source_line
        cdef size_t index, row_size = self.columns.steps * self.filters * self.target_size
        cdef char* target = call.data[3 if self.packed_at else 1]
        cdef const char* source = call.data[0] + first // rows.steps * image_size
        cdef char* slot
        cdef ptrdiff_t top, row, tap, staged = 0, step = first % rows.steps
        cdef Depthwise layer = self.layer
        if self.packed_at:
            layer.weights = call.scratch + self.packed_at
            layer.output.bias = call.scratch + self.bias_at
        if self.in_place and rows.padded != rows.size:
            memset(ring, 0, source_line)
        for index in range(first, end):
            if step == rows.steps:
                step, staged, source = 0, 0, source + image_size
            top = step * rows.stride
            if self.in_place:
                for tap in range(rows.taps):
                    row = top + tap * rows.dilation - rows.before
                    taps[tap] = source + row * source_line if 0 <= row < rows.size else ring
            elif layer.operands == INT8_QUADS:
                for tap in range(<ptrdiff_t>layer.tap_rows):
                    taps[tap] = slot = ring + tap * self.line
                    self.stack_rows(slot, source, top, 4 * tap)
                    self.repeat_channels(slot)
            else:
                for row in range(max(staged, top), top + rows.span):
                    slot = ring + row % rows.span * self.line
                    self.stage_row(slot, source, row)
                    self.repeat_channels(slot)
                for tap in range(rows.taps):
                    taps[tap] = ring + (top + tap * rows.dilation) % rows.span * self.line
            step, staged = step + 1, top + rows.span
            depthwise_kernels(self.isa).row(&layer, taps, target + index * row_size)

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t pieces = self.batch * self.rows.steps
        cdef size_t vectors = self.columns.steps * self.filters // gemm_kernels(self.isa).lanes
        cdef size_t work = pieces * vectors * (2 * self.rows.taps * self.columns.taps + 8)
        if self.packed_at:
            self.receive_weights(call, 1)
        split_work(
            <Part>DepthwiseConvolution.part, <void*>self, call, pieces, work,
            call.scratch, self.scratch_size,
        )
        return 0
