// Copies a layer's input into the form that its inner loop reads.
#pragma once
#include "isa.h"

// A byte is first made unsigned: `flip` is 0x80 for int8 and 0 for uint8. `zero` is then its zero.
typedef void (*Stage)(char *target, const char *source, size_t count, int flip, int zero);

typedef struct {
  Stage floats;    // as they are
  Stage to_uint8;  // unsigned
  Stage to_int16;  // centred on zero
  Stage to_int32;  // centred on zero
} StageKernels;

DISPATCH(StageKernels, stage_kernels)
