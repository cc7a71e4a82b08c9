#include "gemm.h"

// Tiles are as large as the registers allow.
#define PANEL (REGISTERS == 32 ? 4 : 2)
#define MOST_ROWS 8
#define ROWS(operands, vectors) \
  (REGISTERS == 32 ? (vectors == 4 ? 6 : 8) : vectors == 1 ? 8 : operands == FLOATS ? 6 : 4)
#define ROW_BLOCK 24 // a multiple of every tile's rows; convolution.pxd repeats it as WHOLE_TILES
// Bytes prefetched in each step of a sum: about what memory delivers in that time.
#define PACE(operands) ((operands == INT8_QUADS ? 16 : 8) * (LANES == 16 ? 4 : 1))
#define CACHED_BYTES (160 << 10)

typedef struct { const char *start, *end; } Span;
typedef struct {
  size_t row, end, column;
  size_t stride; // of the results, in bytes
  Span next_panel, upcoming;
} Strip;

// The next bytes worth fetching: weights first. With none left, some that are cached already.
INLINE const char *to_prefetch(Strip *s, size_t bytes, const char *idle) {
  Span *span = s->next_panel.start < s->next_panel.end ? &s->next_panel : &s->upcoming;
  if (span->start >= span->end) return idle;
  span->start += bytes;
  return span->start - bytes;
}

INLINE void tile(const Gemm *g, Operands operands, int inlined, int rows, int vectors,
                 const char *input, const char *weights, char *target, Strip *s, size_t row) {
  const size_t channel = g->first_channel + s->column, stride = s->stride;
  const char *sources[MOST_ROWS];
  Sum sums[MOST_SUMS];
  target += row * stride;
  UNROLL for (int r = 0; r < rows; r++) {
    sources[r] = input + g->row_offsets[row + r];
    UNROLL for (int v = 0; v < vectors; v++)
      sums[r * vectors + v] = bias_at(&g->output, operands, channel + v * LANES);
  }
  if (operands == FLOATS || g->output.rounding == RAW_INT32)
    UNROLL for (int r = 0; r < rows; r++)
      prefetch(target + (ROW_BLOCK + r) * stride, vectors * LANES * 4); // for the next block
  size_t segment = 0;
  do {
    ptrdiff_t at = g->segment_offsets[segment], end = at + 4 * g->depth;
    const char *later = vectors > 1 ? to_prefetch(s, PACE(operands) * g->depth, weights) : weights;
    later -= PACE(operands) / 4 * at;
    do {
      if (vectors > 1) __builtin_prefetch(later + PACE(operands) / 4 * at, 0, 2);
      vi32 w[PANEL];
      UNROLL for (int v = 0; v < vectors; v++) w[v] = load_i32(weights + v * 4 * LANES);
      weights += vectors * 4 * LANES;
      UNROLL for (int r = 0; r < rows; r++) {
        vi32 x = splat_at(sources[r] + at);
        UNROLL for (int v = 0; v < vectors; v++)
          sums[r * vectors + v] = accumulate(operands, x, w[v], sums[r * vectors + v]);
      }
    } while ((at += 4) != end);
  } while (++segment != g->segments);
  const size_t tail = g->columns - s->column - (vectors - 1) * LANES;
  finish(&g->output, operands, inlined, sums, rows, vectors, (Place){target, channel, tail, stride});
}

// Takes some rows past one panel of weights. A tile that would stick out moves back instead, and
// computes a few rows again.
INLINE void strip(const Gemm *restrict g, Operands operands, int vectors, const char *input,
                  char *restrict target, Strip *restrict s) {
  const size_t rows = ROWS(operands, vectors), few = rows > 4 ? 4 : 2;
  const int usual = BIT(RAW_INT32) | BIT(FIXED_POINT) | BIT(FLOAT_SCALE);
  const char *weights = g->weights + s->column * g->segments * g->depth * 4;
  target += s->column * element_size(g->output.rounding);
  size_t row = s->row;
  if (s->end >= rows)
    for (; row + few < s->end; row += rows)
      tile(g, operands, usual, rows, vectors, input, weights, target, s, MIN(row, s->end - rows));
  if (s->end >= few)
    for (; row + 1 < s->end; row += few)
      tile(g, operands, 0, few, vectors, input, weights, target, s, MIN(row, s->end - few));
  for (; row < s->end; row++) tile(g, operands, 0, 1, vectors, input, weights, target, s, row);
}

// Each has a function to itself, or the compiler runs out of registers between them.
typedef void (*Strips[4])(const Gemm *, const char *, char *, Strip *);
#define STRIP(name, operands, vectors)                                    \
  static void name##_##vectors(const Gemm *restrict g, const char *input, \
                               char *restrict target, Strip *s) {         \
    if (vectors <= PANEL && (operands != INT8_QUADS || HAS_DOT_QUADS))    \
      strip(g, operands, MIN(vectors, PANEL), input, target, s);          \
  }
#define STRIPS(name, operands)                          \
  STRIP(name, operands, 1) STRIP(name, operands, 2)     \
  STRIP(name, operands, 3) STRIP(name, operands, 4)     \
  static const Strips name = {name##_1, name##_2, name##_3, name##_4};
STRIPS(floats, FLOATS)
STRIPS(pairs, INT16_PAIRS)
STRIPS(quads, INT8_QUADS)

static void run(const Gemm *g, const char *input, char *target) {
  const Strips *strips =
      g->operands == FLOATS ? &floats : g->operands == INT8_QUADS ? &quads : &pairs;
  // Small weights stay cached while rows stream by. Large ones stream past a cached block of rows.
  const size_t row_bytes = g->segments * g->depth * 4;
  size_t block = ROW_BLOCK;
  if (g->columns <= PANEL * LANES) block = g->rows;
  else if (row_bytes * g->columns > CACHED_BYTES) block *= 1 + CACHED_BYTES / (ROW_BLOCK * row_bytes);
  Strip s = {.stride = g->target_stride * element_size(g->output.rounding)};
  s.upcoming = (Span){g->upcoming, g->upcoming + g->upcoming_size};
  const size_t panel_bytes = row_bytes * PANEL * LANES;
  const char *weights_end = g->weights + g->columns * row_bytes;
  for (s.row = 0; s.row < g->rows; s.row = s.end) {
    s.end = g->rows - s.row < block + block / 2 ? g->rows : s.row + block;
    for (s.column = 0; s.column < g->columns; s.column += PANEL * LANES) {
      const char *next = g->weights + s.column * row_bytes + panel_bytes;
      const int may_be_cold = g->upcoming_size && (s.row == 0 || block > ROW_BLOCK);
      s.next_panel = (Span){next, may_be_cold ? MIN(next + panel_bytes, weights_end) : next};
      (*strips)[MIN((g->columns - s.column - 1) / LANES, PANEL - 1)](g, input, target, &s);
    }
  }
}

const GemmKernels FOR_THIS_ISA(gemm_kernels) = {
    LANES, PANEL, HAS_DOT_QUADS, QUAD_OFFSET, QUAD_PAIR_LIMIT, run};
