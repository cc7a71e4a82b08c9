"""A dense layer whose weights stay 4 bits wide, with a scale for each block of them."""

import numpy as np

from onetui.kernels_cy.convolution import padded_to

from libc.stdint cimport int16_t

from onetui.kernels_cy.convolution cimport gemm_kernels
from onetui.kernels_cy.kernel cimport Call, Kernel
from onetui.kernels_cy.threads cimport Part, split as split_work


cdef extern from "blockwise.h" nogil:
    enum: BLOCKWISE_PANEL
    ctypedef struct Blockwise:
        size_t rows, columns, blocks, block
        const char* weights
        const char* scales
        const char* bias
        float low, high
    ctypedef struct BlockwiseKernels:
        void (*panel)(const Blockwise*, size_t, const int16_t*, const float*, char*) noexcept nogil
    const BlockwiseKernels* blockwise_kernels(int isa)


def in_panels(array, width):
    """[columns, n] as [panels, n, width]."""
    return padded_to(array, width, axis=0).reshape(-1, width, array.shape[1]).transpose(0, 2, 1)


cdef class BlockwiseProduct(Kernel):
    """Takes what QuantizeRows makes: (centred int16 values, each row's scale, floats).

    `weights` is int8 [columns, depth], from −8 to 7, and `scales` [columns, blocks]. A block's
    length is a multiple of 8.
    """

    cdef Blockwise layer
    cdef size_t panels

    def __init__(self, rows, weights, scales, bias, low, high):
        (columns, depth), blocks = weights.shape, scales.shape[1]
        if depth % (8 * blocks) or len(scales) != columns or len(bias) != columns:
            raise ValueError("the scales or the bias do not fit the weights")
        width = BLOCKWISE_PANEL * gemm_kernels(self.isa).lanes
        nibbles = (weights.view(np.uint8) & 15).reshape(columns, -1, 2, 2, 2)
        packed = (nibbles[:, :, :, 0] | nibbles[:, :, :, 1] << 4).swapaxes(2, 3)
        lanes = np.ascontiguousarray(packed).reshape(columns, -1).view(np.int32)
        self.layer = Blockwise(
            rows, columns, blocks, depth // blocks,
            self.keep(in_panels(lanes, width)),
            self.keep(in_panels(scales.astype(np.float32), width)),
            self.keep(padded_to(bias.astype(np.float32), width)),
            low, high,
        )
        self.panels = (columns + width - 1) // width
        self.sizes = (2 * rows * depth, 4 * rows, 4 * rows * columns)

    cdef void part(self, const Call* call, size_t first, size_t end, char* _room) noexcept nogil:
        cdef size_t panel
        for panel in range(first, end):
            blockwise_kernels(self.isa).panel(
                &self.layer, panel, <const int16_t*>call.data[0], <const float*>call.data[1],
                call.data[2],
            )

    cdef int run(self, const Call* call) noexcept nogil:
        cdef size_t work = (self.layer.rows + 1) * self.layer.blocks * self.layer.block
        work *= self.panels * BLOCKWISE_PANEL // 2
        split_work(<Part>BlockwiseProduct.part, <void*>self, call, self.panels, work, NULL, 0)
        return 0
