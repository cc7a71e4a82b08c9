"""Products of matrices that both arrive at run time.

`pairs` is [products, 2]: which matrix of each operand goes into each product.
"""

import numpy as np

from libc.stdint cimport int16_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from onetui.kernels_cy.convolution cimport (
    FLOATS, INT16_PAIRS, Gemm, GemmKernels, Layer, Packing, StageKernels, gemm_kernels,
    gemm_work, packed_size, stage_kernels,
)
from onetui.kernels_cy.kernel cimport Call, Kernel, address
from onetui.kernels_cy.threads cimport Part, split


cdef class MatrixProduct(Layer):
    """The left operand is the layer's input, as rows. The right one is packed when it is needed."""

    cdef Gemm gemm
    cdef const ptrdiff_t* pairs
    cdef size_t count, right_size, widened_at
    cdef int right_flip, right_zero
    cdef const char* constant  # every right matrix, packed

    def prepare_product(
        self, pairs, rows, transposed, dtype, right_zero, low, high, rounding, scales, zero_point
    ):
        """`dtype`, `right_zero` and `transposed` describe the right operand."""
        cdef const GemmKernels* micro = gemm_kernels(self.isa)
        cdef const StageKernels* stages = stage_kernels(self.isa)
        cdef bint floats = self.source_size == 4
        lefts, rights = (pairs.max(0) + 1).tolist()
        if lefts * rows != self.batch or np.dtype(dtype).itemsize != (4 if floats else 1):
            raise ValueError("the matrices do not fit each other")
        self.pairs, self.count = <const ptrdiff_t*>self.keep(pairs.astype(np.intp)), len(pairs)
        self.gemm.operands, self.staged_size = (FLOATS, 4) if floats else (INT16_PAIRS, 2)
        self.stage = stages.shorts if self.source_size == 2 else stages.to_int16
        self.right_flip = 0x80 if dtype == np.int8 else 0
        self.right_zero = right_zero + self.right_flip
        self.right_size = self.channels * self.filters * np.dtype(dtype).itemsize
        self.prepare_output(0, rounding, scales, zero_point, low, high)
        self.packing = Packing(
            self.staged_size, self.channels, self.filters, transposed,
            micro.lanes, micro.lanes * micro.panel_vectors,
        )
        line = self.channels * self.staged_size
        self.gemm.output = self.output
        self.gemm.rows, self.gemm.segments, self.gemm.depth = rows, 1, (line + 3) // 4
        self.gemm.columns = self.gemm.target_stride = self.filters
        self.gemm.row_offsets = <const ptrdiff_t*>self.keep(np.arange(rows, dtype=np.intp) * line)
        self.gemm.segment_offsets = self.gemm.row_offsets
        if not floats:
            self.reserve(rows * line)
            self.widened_at = self.reserve(2 * self.right_size)
        self.packed_at = self.reserve(packed_size(&self.packing))
        results = self.count * rows * self.filters * self.target_size
        self.sizes = (self.sizes[0], rights * self.right_size, results)

    def fix_right(self, matrices):
        """Packs a constant right operand once. Calls then leave it out."""
        cdef size_t index, count = self.sizes[1] // self.right_size
        cdef size_t size = packed_size(&self.packing)
        matrices, scratch = np.ascontiguousarray(matrices), np.empty(self.scratch_size, np.uint8)
        cdef const char* source = address(matrices, self.sizes[1])
        cdef char* room = address(scratch, self.scratch_size)
        cdef char* target = <char*>self.keep(np.zeros(count * size, np.uint8))
        for index in range(count):
            self.pack(target + index * size, source + index * self.right_size, room)
        self.constant, self.sizes = target, self.sizes[::2]

    cdef void pack(self, char* target, const char* matrix, char* scratch) noexcept nogil:
        cdef const StageKernels* stages = stage_kernels(self.isa)
        if self.widened_at:
            scratch += self.widened_at
            stages.to_int16(scratch, matrix, self.right_size, self.right_flip, self.right_zero)
            matrix = scratch
        stages.pack(&self.packing, target, matrix)

    cdef int run(self, const Call* call) noexcept nogil:
        """Threads take whole products. One that is alone is split within."""
        cdef size_t work = self.count * gemm_work(&self.gemm, gemm_kernels(self.isa))
        split(
            <Part>MatrixProduct.part, <void*>self, call, self.count, work,
            call.scratch, self.scratch_size,
        )
        return 0

    cdef void part(self, const Call* call, size_t first, size_t end, char* scratch) noexcept nogil:
        cdef Gemm gemm = self.gemm
        cdef size_t index, left_count = gemm.rows * self.channels
        cdef ptrdiff_t right, packed = -1
        cdef const char* left
        cdef char* room = scratch + self.packed_at
        cdef char* target = call.data[1 if self.constant else 2]
        cdef size_t result_size = gemm.rows * self.filters * self.target_size
        cdef size_t share = min(call.upcoming_size // self.count, 2 * result_size)
        gemm.weights = room
        for index in range(first, end):
            left = call.data[0] + self.pairs[2 * index] * left_count * self.source_size
            right = self.pairs[2 * index + 1]
            if self.constant:
                gemm.weights = self.constant + right * packed_size(&self.packing)
            elif right != packed:
                self.pack(room, call.data[1] + right * self.right_size, scratch)
                packed = right
            if self.widened_at:
                self.stage(scratch, left, left_count, self.flip, self.zero)
                left = scratch
            gemm.upcoming, gemm.upcoming_size = call.upcoming + index * share, share
            self.multiply(&gemm, left, target + index * result_size)


# Unsigned arithmetic wraps as signed results should.
ctypedef fused Element:
    double
    uint64_t
    uint32_t
    int16_t

ctypedef fused Sum:
    double
    uint64_t
    uint32_t
    int64_t


cdef struct Sizes:
    size_t rows, depth, columns
    size_t depth_step, column_step  # in the right operand


cdef inline void multiply(Sizes s, const Element* x, const Element* y, Sum* z) noexcept nogil:
    cdef size_t k, column
    cdef Element left, right
    memset(z, 0, s.rows * s.columns * sizeof(Sum))
    for _ in range(s.rows):
        for k in range(s.depth):
            # A file's constants need not be aligned.
            memcpy(&left, x + k, sizeof(Element))
            for column in range(s.columns):
                memcpy(&right, y + k * s.depth_step + column * s.column_step, sizeof(Element))
                z[column] += <Sum>left * <Sum>right
        x += s.depth
        z += s.columns


cdef class PlainProduct(Kernel):
    """A plain loop for the rare types: float64, 32-bit and 64-bit integers, int16 into int64."""

    cdef Sizes shape
    cdef const ptrdiff_t* pairs
    cdef size_t count, size, sum_size
    cdef bint floats

    def __init__(self, pairs, rows, depth, columns, transposed, dtype):
        dtype = np.dtype(dtype)
        if dtype.str[1:] not in ("f8", "i8", "u8", "i4", "u4", "i2"):
            raise ValueError(f"there is no kernel for {dtype}")
        self.size, self.floats = dtype.itemsize, dtype.kind == "f"
        self.sum_size = 4 if self.size == 4 else 8
        steps = (1, depth) if transposed else (columns, 1)
        self.shape = Sizes(rows, depth, columns, steps[0], steps[1])
        self.pairs, self.count = <const ptrdiff_t*>self.keep(pairs.astype(np.intp)), len(pairs)
        lefts, rights = (pairs.max(0) + 1).tolist()
        self.sizes = (
            lefts * rows * depth * self.size,
            rights * depth * columns * self.size,
            self.count * rows * columns * self.sum_size,
        )

    cdef int run(self, const Call* call) noexcept nogil:
        cdef Sizes s = self.shape
        cdef size_t index
        cdef char* x
        cdef char* y
        cdef char* z
        for index in range(self.count):
            x = call.data[0] + self.pairs[2 * index] * s.rows * s.depth * self.size
            y = call.data[1] + self.pairs[2 * index + 1] * s.depth * s.columns * self.size
            z = call.data[2] + index * s.rows * s.columns * self.sum_size
            if self.floats:
                multiply(s, <double*>x, <double*>y, <double*>z)
            elif self.size == 8:
                multiply(s, <uint64_t*>x, <uint64_t*>y, <uint64_t*>z)
            elif self.size == 4:
                multiply(s, <uint32_t*>x, <uint32_t*>y, <uint32_t*>z)
            else:
                multiply(s, <int16_t*>x, <int16_t*>y, <int64_t*>z)
        return 0
