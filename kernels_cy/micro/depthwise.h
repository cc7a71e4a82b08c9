// One output row of a depthwise convolution, from rows of 32-bit lanes.
#pragma once
#include "output.h"

typedef struct {
  // INT16_PAIRS have a zero in the upper half of each weight. INT8_QUADS hold four rows of the
  // image, and count as one of `tap_rows`.
  Operands operands;
  size_t width, channels;
  size_t tap_rows, tap_columns, stride, dilation;
  size_t before, source_width; // columns of padding that the rows lack, and columns that they have
  size_t first_inside, end_inside; // the pixels whose windows touch none of that padding
  const char *weights;             // [channel vectors][taps] vectors
  Output output;
} Depthwise;

typedef struct {
  // Reads whole vectors of channels.
  void (*row)(const Depthwise *layer, const char *const *rows, char *target);
} DepthwiseKernels;

DISPATCH(DepthwiseKernels, depthwise_kernels)
