"""Convolution and depthwise convolution over channels-last images, in float32 and in integers."""

import numpy as np

from onetui.kernels_cy.fixed_point import split

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from onetui.kernels_cy.kernel cimport Call, Kernel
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
    NARROW = 10  # in narrower rows, pixels at the edges would cost more than a padded copy


cdef Axis to_axis(window):
    return Axis(
        window.size, window.taps, window.stride, window.dilation, window.before, window.after,
        window.steps, window.span, window.before + window.size + window.after,
    )


ROUNDINGS = {
    "int32": RAW_INT32,
    "fixed_point": FIXED_POINT,
    "float64": DOUBLE_SCALE,
    "float32": FLOAT_SCALE,
}


def padded_to(array, multiple, axis=-1):
    """With zeros appended along an axis, up to a multiple."""
    shape = list(array.shape)
    shape[axis] = -shape[axis] % multiple
    return np.concatenate([array, np.zeros(shape, array.dtype)], axis) if shape[axis] else array


def fit_quads(weights, pair_limit):
    """Whether they are int8, and no two of them together exceed the limit."""
    return -pair_limit <= 2 * int(weights.min()) and 2 * int(weights.max()) <= min(pair_limit, 254)


cdef struct Product:
    const GemmKernels* micro
    const char* source
    char* target
    size_t target_size, piece  # a piece is that many rows, or columns
    bint by_rows


cdef void product_part(
    const Gemm* whole, const Product* product, size_t first, size_t end, char* _room
) noexcept nogil:
    cdef Gemm gemm = whole[0]
    first, end = first * product.piece, end * product.piece
    if product.by_rows:
        gemm.rows = min(end, gemm.rows) - first
        gemm.row_offsets += first
        first *= gemm.target_stride
    else:
        gemm.columns = min(end, gemm.columns) - first
        gemm.weights += 4 * first * gemm.segments * gemm.depth
        gemm.first_channel += first
    product.micro.run(&gemm, product.source, product.target + first * product.target_size)


cdef class Layer(Kernel):
    """What both convolutions share: the geometry, staging the input, and the output stage."""

    def __init__(self, batch, rows, columns, channels, filters, dtype, zero_point=0):
        self.batch, self.channels, self.filters = batch, channels, filters
        self.rows, self.columns = to_axis(rows), to_axis(columns)
        self.source_size = np.dtype(dtype).itemsize
        self.flip = 0x80 if dtype == np.int8 else 0
        self.zero = zero_point + self.flip
        if not 0 <= self.zero <= 255:
            raise ValueError(f"the zero point {zero_point} is outside {np.dtype(dtype)}")

    cdef const char* per_channel(self, values, dtype) except NULL:
        row = np.zeros(self.filters + SLACK // 4, dtype)
        row[:self.filters] = values
        return self.keep(row)

    cdef prepare_output(self, bias, rounding, scales, zero_point, low, high):
        cdef Output* output = &self.output
        cdef bint floats = self.source_size == 4
        output.rounding = CLAMPED_FLOAT if floats else ROUNDINGS[rounding]
        output.bias = self.per_channel(bias, np.float32 if floats else np.int32)
        output.low, output.high = low - zero_point, high - zero_point
        if output.rounding > RAW_INT32:
            output.codes = Codes(int(low - zero_point), int(high - zero_point), zero_point)
        if output.rounding == FIXED_POINT:
            multiplier, exponent = split(scales)
            if exponent.max() > 30:
                raise ValueError("the output's scale is too small for its operands'")
            right = np.maximum(-exponent, 0).astype(np.int64)
            output.multiplier = <const int32_t*>self.per_channel(multiplier, np.int32)
            output.left_shift = <const int32_t*>self.per_channel(exponent + right, np.int32)
            output.right_shift = <const int32_t*>self.per_channel(right, np.int32)
            output.right_mask = <const int32_t*>self.per_channel((1 << right) - 1, np.int32)
            right = np.where(multiplier == 0, 2, right)
            if low >= zero_point and right.min() >= 2:
                output.rectified_half = <const int32_t*>self.per_channel(1 << right - 2, np.int32)
                output.rectified_shift = <const int32_t*>self.per_channel(right - 1, np.int32)
        elif output.rounding == DOUBLE_SCALE:
            output.scale = <const double*>self.per_channel(scales, np.float64)
        elif output.rounding == FLOAT_SCALE:
            output.float_scale = <const float*>self.per_channel(scales, np.float32)
        self.target_size = 4 if output.rounding <= RAW_INT32 else 1
        self.sizes = (
            self.batch * self.rows.size * self.columns.size * self.channels * self.source_size,
            self.batch * self.rows.steps * self.columns.steps * self.filters * self.target_size,
        )

    cdef size_t reserve(self, size_t size) noexcept:
        """Adds to the scratch, and says where the addition starts."""
        cdef size_t start = (self.scratch_size // SLACK + 1) * SLACK
        self.scratch_size = start + size + SLACK
        return start

    cdef expect_weights(self, size_t groups):
        """Makes float weights and their bias the second and third arrays of a call."""
        self.packed_at = self.reserve(groups * packed_size(&self.packing))
        self.bias_at = self.reserve(4 * self.filters)
        weights = 4 * groups * self.packing.depth * self.packing.columns
        self.sizes = (self.sizes[0], weights, 4 * self.filters, self.sizes[1])

    cdef void receive_weights(self, const Call* call, size_t groups) noexcept nogil:
        cdef size_t group
        for group in range(groups):
            stage_kernels(self.isa).pack(
                &self.packing,
                call.scratch + self.packed_at + group * packed_size(&self.packing),
                call.data[1] + 4 * group * self.packing.depth * self.packing.columns,
            )
        memcpy(call.scratch + self.bias_at, call.data[2], 4 * self.filters)
        memset(call.scratch + self.bias_at + 4 * self.filters, 0, SLACK)

    cdef void multiply(self, const Gemm* gemm, const char* source, char* target) noexcept nogil:
        """Threads divide the longer side between them, and never a sum."""
        cdef const GemmKernels* micro = gemm_kernels(self.isa)
        cdef bint by_rows = gemm.rows >= gemm.columns
        cdef size_t piece = WHOLE_TILES if by_rows else micro.lanes * micro.panel_vectors
        cdef size_t pieces = (max(gemm.rows, gemm.columns) + piece - 1) // piece
        cdef Product product = Product(micro, source, target, self.target_size, piece, by_rows)
        split_work(<Part>product_part, gemm, &product, pieces, gemm_work(gemm, micro), NULL, 0)

    cdef void stage_row(self, char* target, const char* image, ptrdiff_t row) noexcept nogil:
        """Writes one row of the padded image."""
        cdef size_t pixel = self.channels * self.staged_size
        cdef size_t count = self.columns.size * self.channels
        row -= self.rows.before
        if not 0 <= row < self.rows.size:
            memset(target, self.padding_byte, self.columns.padded * pixel)
            return
        memset(target, self.padding_byte, self.columns.before * pixel)
        target += self.columns.before * pixel
        self.stage(target, image + row * count * self.source_size, count, self.flip, self.zero)
        memset(target + self.columns.size * pixel, self.padding_byte, self.columns.after * pixel)


cdef class Convolution(Layer):
    """Any stride, dilation and number of groups. A dense layer is one over a 1×1 window."""

    cdef Gemm gemm
    cdef size_t groups, group_weights
    cdef bint padded, staged

    def prepare(self, weights, bias, low, high, rounding="fixed_point", scales=1.0, zero_point=0):
        """`weights` is [filters, rows, columns, channels a group]; integers are centred on zero."""
        cdef const GemmKernels* micro = gemm_kernels(self.isa)
        cdef const StageKernels* stages = stage_kernels(self.isa)
        if self.source_size == 4:
            self.gemm.operands, self.stage, dtype = FLOATS, stages.floats, np.float32
        elif self.source_size == 2:
            self.gemm.operands, self.stage, dtype = INT16_PAIRS, stages.shorts, np.int16
        elif micro.has_quads and fit_quads(weights, micro.quad_pair_limit):
            self.gemm.operands, self.stage, dtype = INT8_QUADS, stages.to_uint8, np.int8
            # The input stays in bytes, so its zero comes off in the bias.
            self.flip ^= micro.quad_offset
            self.padding_byte = self.zero - micro.quad_offset
            bias = bias - self.padding_byte * weights.sum((1, 2, 3), dtype=np.int64)
        else:
            self.gemm.operands, self.stage, dtype = INT16_PAIRS, stages.to_int16, np.int16
        self.staged_size = np.dtype(dtype).itemsize
        self.groups = self.channels // weights.shape[3]
        self.prepare_output(bias, rounding, scales, zero_point, low, high)
        self.gemm.output = self.output
        self.prepare_offsets()
        self.pack(weights.astype(dtype, copy=False), micro.lanes, micro.panel_vectors)

    def prepare_without_weights(self, depth, low, high):
        """For floats only. Each call brings the input, weights of this depth, and a bias."""
        cdef const GemmKernels* micro = gemm_kernels(self.isa)
        self.gemm.operands, self.stage = FLOATS, stage_kernels(self.isa).floats
        self.staged_size, self.groups = 4, self.channels // depth
        self.prepare_output(0, None, 1.0, 0, low, high)
        self.gemm.output = self.output
        self.prepare_offsets()
        depth *= self.rows.taps * self.columns.taps
        self.gemm.depth = depth // self.gemm.segments
        self.packing = Packing(
            4, depth, self.gemm.columns, True, micro.lanes, micro.lanes * micro.panel_vectors
        )
        self.group_weights = packed_size(&self.packing)
        self.expect_weights(self.groups)

    cdef prepare_offsets(self):
        cdef Axis rows = self.rows, columns = self.columns
        cdef ptrdiff_t pixel = self.channels * self.staged_size, line = columns.padded * pixel
        self.padded = rows.padded != rows.size or columns.padded != columns.size
        self.staged = self.padded or self.source_size != 4
        if self.staged:
            self.scratch_size = self.batch * rows.padded * line + SLACK
        starts = (
            np.arange(self.batch, dtype=np.intp)[:, None, None] * (rows.padded * line)
            + np.arange(rows.steps)[:, None] * (rows.stride * line)
            + np.arange(columns.steps) * (columns.stride * pixel)
        )
        # Neighbouring taps lie side by side in memory, and then make one long segment.
        contiguous = self.groups == 1 and columns.dilation == 1
        segments = (
            np.arange(rows.taps, dtype=np.intp)[:, None] * (rows.dilation * line)
            + np.arange(1 if contiguous else columns.taps) * (columns.dilation * pixel)
        )
        self.gemm.rows, self.gemm.segments = starts.size, segments.size
        self.gemm.row_offsets = <const ptrdiff_t*>self.keep(starts)
        self.gemm.segment_offsets = <const ptrdiff_t*>self.keep(segments)
        self.gemm.columns, self.gemm.target_stride = self.filters // self.groups, self.filters

    cdef pack(self, weights, lanes, panel_vectors):
        shape = self.groups, self.gemm.columns, self.gemm.segments, -1
        # From here on an element is a 32-bit lane: one float, or several integers.
        weights = padded_to(weights.reshape(shape), 4 // self.staged_size)
        weights = np.ascontiguousarray(weights).view(np.int32)
        self.gemm.depth = weights.shape[3]
        weights = padded_to(weights.reshape(self.groups, self.gemm.columns, -1), lanes, axis=1)
        width = lanes * panel_vectors
        panels = [
            weights[:, first:first + width].transpose(0, 2, 1).reshape(self.groups, -1)
            for first in range(0, weights.shape[1], width)
        ]
        packed = np.concatenate(panels, axis=1)
        self.gemm.weights, self.group_weights = self.keep(packed), packed[0].nbytes

    cdef int run(self, const Call* call) noexcept nogil:
        cdef const char* source = call.data[0]
        cdef size_t image_size = self.rows.size * self.columns.size * self.channels
        cdef size_t line = self.columns.padded * self.channels * self.staged_size
        cdef size_t image, group
        cdef ptrdiff_t row
        if self.padded:
            for image in range(self.batch):
                for row in range(self.rows.padded):
                    self.stage_row(
                        call.scratch + (image * self.rows.padded + row) * line,
                        source + image * image_size * self.source_size,
                        row,
                    )
        elif self.staged:
            self.stage(call.scratch, source, self.batch * image_size, self.flip, self.zero)
        if self.staged:
            source = call.scratch
        cdef Gemm gemm = self.gemm
        gemm.upcoming, gemm.upcoming_size = call.upcoming, call.upcoming_size
        cdef char* target = call.data[3 if self.packed_at else 1]
        if self.packed_at:
            self.receive_weights(call, self.groups)
            gemm.weights = call.scratch + self.packed_at
            gemm.output.bias = call.scratch + self.bias_at
        for group in range(self.groups):
            self.multiply(
                &gemm,
                source + group * (self.channels // self.groups) * self.staged_size,
                target + gemm.first_channel * self.target_size,
            )
            gemm.first_channel += gemm.columns
            gemm.weights += self.group_weights
        return 0


cdef class DepthwiseConvolution(Layer):
    """Reads floats where they lie if it can. Otherwise it keeps a ring of the staged rows under
    the filter, so the copy stays in cache."""

    cdef Depthwise layer
    cdef size_t multiplier, line
    cdef bint in_place

    def prepare(self, weights, bias, low, high, rounding="fixed_point", scales=1.0, zero_point=0):
        """`weights` is [1, rows, columns, filters]; integers are centred on zero."""
        cdef size_t lanes = gemm_kernels(self.isa).lanes
        self.prepare_output(bias, rounding, scales, zero_point, low, high)
        cdef bint exact = self.source_size == 1 and self.output.rounding == FIXED_POINT
        exact = exact and 255 * np.abs(weights).sum((0, 1, 2), np.int64).max() < 2**24
        if exact:
            weights = weights.astype(np.float32)
        elif self.source_size != 4:
            weights = weights.astype(np.int32) & 0xffff
        taps = padded_to(weights.reshape(self.rows.taps * self.columns.taps, self.filters), lanes)
        self.layer.weights = self.keep(taps.reshape(len(taps), -1, lanes).transpose(1, 0, 2))
        self.prepare_rows(exact)

    def prepare_without_weights(self, depth, low, high):
        """For floats only. Each call brings the input, the weights and a bias."""
        cdef size_t lanes = gemm_kernels(self.isa).lanes
        self.prepare_output(0, None, 1.0, 0, low, high)
        self.prepare_rows(False)
        taps = self.rows.taps * self.columns.taps
        self.packing = Packing(4, taps, self.filters, False, lanes, lanes)
        self.expect_weights(1)

    cdef prepare_rows(self, bint exact_in_floats):
        cdef const StageKernels* stages = stage_kernels(self.isa)
        cdef Axis columns = self.columns
        if self.source_size == 4:
            self.layer.operands, self.stage = FLOATS, stages.floats
        elif exact_in_floats:
            self.layer.operands, self.stage = WHOLE_FLOATS, stages.to_float
        elif self.source_size == 2:
            self.layer.operands, self.stage = INT16_PAIRS, stages.shorts_to_int32
        else:
            self.layer.operands, self.stage = INT16_PAIRS, stages.to_int32
        self.staged_size, self.multiplier = 4, self.filters // self.channels
        self.layer.output = self.output
        self.layer.width, self.layer.channels = self.columns.steps, self.filters
        self.layer.tap_rows, self.layer.tap_columns = self.rows.taps, self.columns.taps
        self.layer.stride, self.layer.dilation = columns.stride, columns.dilation
        self.in_place = (
            self.source_size == 4 and self.multiplier == 1 and columns.steps >= NARROW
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
        stage_kernels(self.isa).repeat(row, self.columns.padded * self.channels, self.multiplier)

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
            else:
                for row in range(max(staged, top), top + rows.span):
                    slot = ring + row % rows.span * self.line
                    self.stage_row(slot, source, row)
                    if self.multiplier > 1:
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
