from libc.stdint cimport int32_t

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef extern from "output.h" nogil:
    ctypedef enum Operands:
        FLOATS, WHOLE_FLOATS, INT16_PAIRS, INT8_QUADS
    ctypedef enum Rounding:
        CLAMPED_FLOAT, RAW_INT32, FIXED_POINT, DOUBLE_SCALE, FLOAT_SCALE
    ctypedef struct ByteRange:
        pass
    ByteRange byte_range(int32_t low, int32_t high, int32_t zero_point)
    ctypedef struct Output:
        Rounding rounding
        const void* bias
        const int32_t* multiplier
        const int32_t* left_shift
        const int32_t* right_shift
        const int32_t* right_mask
        const int32_t* rectified_half
        const int32_t* rectified_shift
        const double* scale
        const float* float_scale
        float low, high
        ByteRange range

cdef extern from "stage.h" nogil:
    ctypedef void (*Stage)(char*, const char*, size_t, int, int) noexcept nogil
    ctypedef struct Packing:
        size_t element_size, depth, columns
        int transposed
        size_t lanes, width
    size_t packed_size(const Packing*)
    ctypedef struct StageKernels:
        Stage floats, to_uint8, to_int16, to_int32, to_float, shorts, shorts_to_int32
        void (*stack)(char*, const char**, size_t, int) noexcept nogil
        void (*repeat)(char*, size_t, size_t) noexcept nogil
        void (*pack)(const Packing*, char*, const char*) noexcept nogil
    const StageKernels* stage_kernels(int isa)

cdef extern from "gemm.h" nogil:
    ctypedef struct Gemm:
        Operands operands
        size_t rows, columns, segments, depth, first_channel, target_stride
        const ptrdiff_t* row_offsets
        const ptrdiff_t* segment_offsets
        const char* weights
        const char* upcoming
        size_t upcoming_size
        Output output
    ctypedef struct GemmKernels:
        size_t lanes, panel_vectors
        int has_quads, quad_offset, quad_pair_limit
        void (*run)(const Gemm*, const char*, char*) noexcept nogil
    const GemmKernels* gemm_kernels(int isa)


cdef enum:
    SLACK = 64  # a vector, which inner loops may read past their staged input
    WHOLE_TILES = 24  # rows of a product


cdef inline size_t gemm_work(const Gemm* g, const GemmKernels* micro) noexcept nogil:
    """As threads.pxd counts it. The constants stand for fetching weights and storing sums."""
    return (g.rows + 2) * (g.segments * g.depth + 4) * (g.columns + micro.lanes - 1) // micro.lanes


cdef struct Axis:
    ptrdiff_t size, taps, stride, dilation, before, after, steps, span, padded


cdef class Layer(Kernel):
    cdef size_t batch, channels, filters, source_size, target_size
    cdef Axis rows, columns
    cdef Stage stage
    cdef size_t staged_size  # bytes an element
    cdef int flip, zero, padding_byte
    cdef Output output
    cdef Packing packing  # of weights that arrive with each call
    cdef size_t packed_at, bias_at  # where in the scratch they and their bias go; 0 for constants

    cdef const char* per_channel(self, values, dtype) except NULL
    cdef prepare_output(self, bias, rounding, scales, zero_point, low, high)
    cdef read_quads(self, bias, weight_sums)
    cdef size_t reserve(self, size_t size) noexcept
    cdef expect_weights(self, size_t groups)
    cdef void receive_weights(self, const Call* call, size_t groups) noexcept nogil
    cdef void multiply(self, const Gemm* gemm, const char* source, char* target) noexcept nogil
    cdef void stage_row(self, char* target, const char* image, ptrdiff_t row) noexcept nogil
