// Dynamic-range layers: floats become 8-bit values on the way in, and sums become floats again.
#pragma once
#include "isa.h"

typedef struct {
  // Writes quantized values less their zero point, and returns their scale.
  float (*quantize)(int16_t *target, const char *source, size_t count, int asymmetric);
  // In place: each int32 of [rows][columns] becomes sum · (scale · scales[column]) + bias[column].
  void (*dequantize)(char *sums, size_t rows, size_t columns, float scale, const float *scales,
                     const float *bias, float low, float high);
} HybridKernels;

DISPATCH(HybridKernels, hybrid_kernels)
