// Walks a dense result row by row while each operand follows with strides of its own.
#pragma once
#include "isa.h"

enum { MAX_OPERANDS = 3, MAX_AXES = 64 };

// `count` elements of the result. An operand either moves along with them or repeats one element.
typedef struct {
  size_t count;
  const char *operands[MAX_OPERANDS];
  size_t moves[MAX_OPERANDS]; // 1 or 0
  char *result;
} Row;

// Returns 0, or 1 to stop the walk.
typedef int (*RowLoop)(const Row *row, const void *parameters);

// The axes around the rows, innermost first; there is at least one. broadcast.py lays them out.
typedef struct {
  Row row; // its pointers are not used
  size_t row_bytes, rank, sizes[MAX_AXES];
  ptrdiff_t strides[MAX_AXES][MAX_OPERANDS]; // in bytes; 0 where an operand is stretched
} Walk;

// Operands that the loop does not use have strides of 0.
static inline int walk_rows(const Walk *walk, const char *const operands[MAX_OPERANDS], char *result,
                            RowLoop loop, const void *parameters) {
  size_t index[MAX_AXES];
  for (size_t axis = 0; axis < walk->rank; axis++) index[axis] = 0;
  Row row = walk->row;
  for (int k = 0; k < MAX_OPERANDS; k++) row.operands[k] = operands[k];
  for (row.result = result;; row.result += walk->row_bytes) {
    if (loop(&row, parameters)) return 1;
    size_t axis = 0;
    while (++index[axis] == walk->sizes[axis]) {
      for (int k = 0; k < MAX_OPERANDS; k++)
        row.operands[k] -= walk->strides[axis][k] * (ptrdiff_t)(index[axis] - 1);
      index[axis] = 0;
      if (++axis == walk->rank) return 0;
    }
    for (int k = 0; k < MAX_OPERANDS; k++) row.operands[k] += walk->strides[axis][k];
  }
}
