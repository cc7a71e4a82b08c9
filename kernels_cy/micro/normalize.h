// Normalizations of float32 rows.
#pragma once
#include "isa.h"

typedef struct {
  void (*softmax)(const float *x, size_t rows, size_t length, float beta, float *y);
  void (*log_softmax)(const float *x, size_t rows, size_t length, float *y);
  void (*unit_length)(const float *x, size_t rows, size_t length, float *y);
} NormalizeKernels;

DISPATCH(NormalizeKernels, normalize_kernels)
