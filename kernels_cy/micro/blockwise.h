// Rows of int16 values times 4-bit weights. Each block's sum is exact, and is then scaled in float32.
#pragma once
#include "isa.h"

enum { BLOCKWISE_PANEL = 2 }; // vectors of columns

typedef struct {
  size_t rows, columns, blocks, block;
  // [panels][depth / 8][panel] vectors. A lane holds eight weights of one column: the even ones in
  // its low half and the odd ones in its high half, each from the lowest bits up.
  const char *weights;
  const char *scales; // [panels][blocks][panel] vectors
  const char *bias;
  float low, high;
} Blockwise;

typedef struct {
  void (*panel)(const Blockwise *layer, size_t index, const int16_t *input, const float *row_scales,
                char *target);
} BlockwiseKernels;

DISPATCH(BlockwiseKernels, blockwise_kernels)
