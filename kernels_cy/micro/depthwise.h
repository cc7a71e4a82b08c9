// One output row of a depthwise convolution, from staged rows of 32-bit lanes.
#pragma once
#include "output.h"

typedef struct {
  Operands operands; // FLOATS, or INT16_PAIRS with a zero in the upper half of each weight
  size_t width, channels;
  size_t tap_rows, tap_columns;
  size_t pixel_step, tap_step; // bytes between neighbouring windows, and between their taps
  const char *weights;         // [channel vectors][taps] vectors
  Output output;
} Depthwise;

typedef struct {
  // May read up to a vector past the end of each row.
  void (*row)(const Depthwise *layer, const char *const *rows, char *target);
} DepthwiseKernels;

DISPATCH(DepthwiseKernels, depthwise_kernels)
