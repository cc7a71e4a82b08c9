"""Convolution over channels-last images, in float32 and in integers."""

import numpy as np

from onetui.kernels_cy.fixed_point import split

from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from onetui.kernels_cy.kernel cimport Call, Kernel
from onetui.kernels_cy.threads cimport Part, split as split_work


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
            output.range = byte_range(int(low - zero_point), int(high - zero_point), zero_point)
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

    cdef read_quads(self, bias, weight_sums):
        """The input stays in bytes, so its zero comes off in the bias, which is returned."""
        cdef int offset = gemm_kernels(self.isa).quad_offset
        self.flip ^= offset
        self.padding_byte = self.zero - offset
        return bias - self.padding_byte * weight_sums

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
            bias = self.read_quads(bias, weights.sum((1, 2, 3), dtype=np.int64))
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
        # Otherwise the last lane of the input could reach past its end.
        whole_lanes = self.channels // self.groups * self.source_size % 4 == 0
        self.staged = self.padded or self.source_size == 1 or not whole_lanes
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
        width, depth = lanes * panel_vectors, weights.shape[2]
        shape = self.groups, weights.shape[1] * depth
        packed = self.kept_space(shape, np.int32, weights.nbytes, &self.gemm.weights)
        for first in range(0, weights.shape[1], width):
            panel = weights[:, first:first + width].transpose(0, 2, 1)
            packed[:, first * depth:(first + width) * depth] = panel.reshape(self.groups, -1)
        self.group_weights = packed[0].nbytes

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
