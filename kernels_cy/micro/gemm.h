// Convolution as a direct matrix product: each row gathers its operands through offset tables.
#pragma once
#include "output.h"

typedef struct {
  Operands operands;
  size_t rows, columns;
  size_t segments, depth;                       // a row is `segments` runs of `depth` lanes
  const ptrdiff_t *row_offsets, *segment_offsets; // in bytes
  const char *weights; // panels of [segments · depth][panel width] lanes; the last may be narrower
  size_t first_channel; // of `output`'s arrays
  size_t target_stride; // in elements
  // Memory that later ops will write. A product leaves the bus idle, so it fetches that meanwhile.
  const char *upcoming;
  size_t upcoming_size;
  Output output;
} Gemm;

typedef struct {
  size_t lanes;
  size_t panel_vectors;
  int has_quads, quad_offset, quad_pair_limit; // see dot_quads
  void (*run)(const Gemm *gemm, const char *input, char *target);
} GemmKernels;

DISPATCH(GemmKernels, gemm_kernels)
