#include "gemm.h"

// Tiles are as large as the registers allow: 32 on AVX-512 and 16 elsewhere.
#define PANEL (LANES == 16 ? 4 : 2)
#define MOST_ROWS 8
#define ROWS(operands, vectors) \
  (LANES == 16 ? (vectors == 4 ? 6 : 8) : vectors == 1 ? 8 : operands == FLOATS ? 6 : 4)
#define ROW_BLOCK 24 // a multiple of every tile's rows
#define CACHED_BYTES (96 << 10)

INLINE void tile(const Gemm *g, const Output *output, Operands operands, Rounding rounding,
                 int rows, int vectors, const char *input, char *target, size_t row, size_t column) {
  const size_t depth = g->depth, channel = g->first_channel + column, last = g->rows - 1;
  const char *weights = g->weights + column * g->segments * depth * 4;
  const char *sources[MOST_ROWS];
  Sum sums[MOST_ROWS][PANEL];
  UNROLL for (int r = 0; r < rows; r++) {
    // Past the end, the last row is computed again and not stored.
    sources[r] = input + g->row_offsets[MIN(row + r, last)];
    UNROLL for (int v = 0; v < vectors; v++)
      sums[r][v] = load_sum((const int32_t *)output->bias + channel + v * LANES);
  }
  size_t segment = 0;
  do {
    ptrdiff_t at = g->segment_offsets[segment], end = at + 4 * depth;
    do {
      vi32 w[PANEL];
      UNROLL for (int v = 0; v < vectors; v++) w[v] = load_i32(weights + v * 4 * LANES);
      weights += vectors * 4 * LANES;
      UNROLL for (int r = 0; r < rows; r++) {
        vi32 x = splat_at(sources[r] + at);
        UNROLL for (int v = 0; v < vectors; v++)
          sums[r][v] = accumulate(operands, x, w[v], sums[r][v]);
      }
    } while ((at += 4) != end);
  } while (++segment != g->segments);

  const size_t size = element_size(rounding), stride = g->target_stride * size;
  const size_t tail = g->columns - column - (vectors - 1) * LANES;
  target += row * stride + column * size;
  UNROLL for (int r = 0; r < rows; r++) {
    if (row + r > last) break;
    UNROLL for (int v = 0; v < vectors; v++)
      finish(output, rounding, bits_of(operands, sums[r][v]), channel + v * LANES,
             v == vectors - 1 ? tail : LANES, target + r * stride + v * LANES * size);
  }
}

INLINE void panel(const Gemm *g, Operands operands, Rounding rounding, int vectors,
                  const char *input, char *target, size_t row, size_t end, size_t column) {
  const Output output = g->output; // a copy that stores cannot alias
  const int rows = ROWS(operands, vectors);
  for (; row + 1 < end; row += rows)
    tile(g, &output, operands, rounding, rows, vectors, input, target, row, column);
  if (row < end) tile(g, &output, operands, rounding, 1, vectors, input, target, row, column);
}

INLINE void product(const Gemm *g, Operands operands, Rounding rounding, const char *input,
                    char *target) {
  // Small weights stay cached while rows stream by. Large ones stream past a cached block of rows.
  const size_t row_bytes = g->segments * g->depth * 4;
  size_t block = ROW_BLOCK;
  if (row_bytes * g->columns > CACHED_BYTES) block *= 1 + CACHED_BYTES / (ROW_BLOCK * row_bytes);
  for (size_t row = 0; row < g->rows; row += block) {
    const size_t end = MIN(row + block, g->rows);
    for (size_t column = 0; column < g->columns; column += PANEL * LANES) {
      const size_t vectors = (g->columns - column + LANES - 1) / LANES;
      if (vectors >= PANEL) panel(g, operands, rounding, PANEL, input, target, row, end, column);
      else if (vectors == 1) panel(g, operands, rounding, 1, input, target, row, end, column);
#if PANEL > 2
      else if (vectors == 2) panel(g, operands, rounding, 2, input, target, row, end, column);
      else panel(g, operands, rounding, 3, input, target, row, end, column);
#endif
    }
  }
}

INLINE void integer_product(const Gemm *g, Operands operands, const char *input, char *target) {
  switch (g->output.rounding) {
    case FIXED_POINT: return product(g, operands, FIXED_POINT, input, target);
    case DOUBLE_SCALE: return product(g, operands, DOUBLE_SCALE, input, target);
    case FLOAT_SCALE: return product(g, operands, FLOAT_SCALE, input, target);
    default: return product(g, operands, RAW_INT32, input, target);
  }
}

static void run(const Gemm *g, const char *input, char *target) {
  if (g->operands == FLOATS) product(g, FLOATS, CLAMPED_FLOAT, input, target);
  else if (HAS_DOT_QUADS && g->operands == INT8_QUADS) integer_product(g, INT8_QUADS, input, target);
  else integer_product(g, INT16_PAIRS, input, target);
}

const GemmKernels FOR_THIS_ISA(gemm_kernels) = {LANES, PANEL, HAS_DOT_QUADS, run};
