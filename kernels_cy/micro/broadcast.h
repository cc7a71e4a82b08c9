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
  Row row = {walk->row.count, .result = result};
  const char *starts[MAX_OPERANDS];
  for (int k = 0; k < MAX_OPERANDS; k++) row.moves[k] = walk->row.moves[k], starts[k] = operands[k];
  for (size_t plane = 1;; plane++) {
    for (size_t i = 0; i < walk->sizes[0]; i++, row.result += walk->row_bytes) {
      for (int k = 0; k < MAX_OPERANDS; k++)
        row.operands[k] = starts[k] + walk->strides[0][k] * (ptrdiff_t)i;
      if (loop(&row, parameters)) return 1;
    }
    // The lowest digit of `plane` that is not zero has just gone up; those below it start again.
    for (size_t axis = 1, digits = plane;; digits /= walk->sizes[axis++]) {
      if (axis == walk->rank) return 0;
      const int again = digits % walk->sizes[axis] == 0;
      for (int k = 0; k < MAX_OPERANDS; k++)
        starts[k] += walk->strides[axis][k] * (again ? 1 - (ptrdiff_t)walk->sizes[axis] : 1);
      if (!again) break;
    }
  }
}
