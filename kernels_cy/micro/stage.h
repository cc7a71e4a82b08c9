// Copies a layer's input into the form that its inner loop reads.
#pragma once
#include "isa.h"

// A byte is first made unsigned: `flip` is 0x80 for int8 and 0 for uint8. `zero` is then its zero.
typedef void (*Stage)(char *target, const char *source, size_t count, int flip, int zero);

typedef struct {
  size_t element_size, depth, columns;
  int transposed;      // the source is [columns][depth] rather than [depth][columns]
  size_t lanes, width; // columns to a vector, and to a full panel
} Packing;

static inline size_t packed_size(const Packing *p) {
  return (p->depth * p->element_size + 3) / 4 * 4 * ((p->columns + p->lanes - 1) / p->lanes * p->lanes);
}

typedef struct {
  Stage floats;    // as they are
  Stage to_uint8;  // unsigned
  Stage to_int16;  // centred on zero
  Stage to_int32;  // centred on zero
  Stage to_float;  // centred on zero
  Stage shorts;    // int16, as they are
  Stage shorts_to_int32;
  // Makes a lane of the bytes at each place in four rows.
  void (*stack)(char *lanes, const char *const rows[4], size_t count, int flip);
  // Repeats each of `count` 32-bit lanes, in place.
  void (*repeat)(char *lanes, size_t count, size_t times);
  // Lays a matrix of 4-byte or 2-byte elements out as the weights of gemm.h.
  void (*pack)(const Packing *packing, char *target, const char *source);
} StageKernels;

DISPATCH(StageKernels, stage_kernels)
