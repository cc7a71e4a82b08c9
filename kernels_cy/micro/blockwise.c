#include "blockwise.h"

#include "simd.h"

enum { PANEL = BLOCKWISE_PANEL, PANEL_BYTES = PANEL * LANES * 4, MOST_ROWS = 4 };
#define EACH_SUM UNROLL for (int v = 0; v < PANEL; v++) UNROLL for (int r = 0; r < rows; r++)

// One of a lane's four pairs of weights, as int16.
INLINE vi32 pair_of(vi32 nibbles, int index) {
  typedef int16_t halves __attribute__((vector_size(4 * LANES)));
  return (vi32)((halves)nibbles << (12 - 4 * index) >> 12);
}

INLINE void tile(const Blockwise *b, int rows, size_t panel, const int16_t *input,
                 const float *row_scales, char *target) {
  const size_t depth = b->blocks * b->block;
  const char *weights = b->weights + panel * (depth / 8) * PANEL_BYTES;
  const char *scales = b->scales + panel * b->blocks * PANEL_BYTES;
  vf32 totals[MOST_ROWS][PANEL];
  EACH_SUM totals[r][v] = (vf32){0};
  for (size_t block = 0; block < b->blocks; block++, scales += PANEL_BYTES) {
    vi32 sums[MOST_ROWS][PANEL];
    EACH_SUM sums[r][v] = (vi32){0};
    for (size_t k = 0; k < b->block; k += 8, input += 8, weights += PANEL_BYTES)
      UNROLL for (int i = 0; i < 4; i++) EACH_SUM {
        const vi32 pair = pair_of(load_i32(weights + v * 4 * LANES), i);
        sums[r][v] = dot_pairs(splat_at(input + r * depth + 2 * i), pair, sums[r][v]);
      }
    EACH_SUM
      totals[r][v] += __builtin_convertvector(sums[r][v], vf32) * load_f32(scales + v * 4 * LANES);
  }
  EACH_SUM {
    const size_t column = (panel * PANEL + v) * LANES;
    if (column >= b->columns) continue;
    const vf32 real = totals[r][v] * row_scales[r] + load_f32(b->bias + 4 * column);
    store_32(target + 4 * (r * b->columns + column),
             (vi32)clamp_f32(real, splat_f32(b->low), splat_f32(b->high)), b->columns - column);
  }
}

static void panel(const Blockwise *b, size_t index, const int16_t *input, const float *row_scales,
                  char *target) {
  const size_t depth = b->blocks * b->block, line = 4 * b->columns;
  size_t row = 0;
  for (; row + MOST_ROWS <= b->rows; row += MOST_ROWS)
    tile(b, MOST_ROWS, index, input + row * depth, row_scales + row, target + row * line);
  for (; row < b->rows; row++)
    tile(b, 1, index, input + row * depth, row_scales + row, target + row * line);
}

const BlockwiseKernels FOR_THIS_ISA(blockwise_kernels) = {panel};
