// The two innermost loops of a strided copy.
#pragma once
#include "isa.h"

// `rows` by `columns` runs of `unit` bytes. Strides are in bytes, and may be zero or negative.
typedef struct {
  ptrdiff_t rows, columns, unit;
  ptrdiff_t target_row, target_column, source_row, source_column;
} Plane;

typedef void (*CopyPlane)(const Plane *plane, char *target, const char *source);

typedef struct {
  CopyPlane (*choose)(const Plane *plane);
} CopyKernels;

DISPATCH(CopyKernels, copy_kernels)
