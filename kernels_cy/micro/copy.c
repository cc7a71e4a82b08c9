#include "copy.h"

#include "simd.h"

#define FOR(index, count) for (ptrdiff_t index = 0; index < (count); index++)
#define PLANE(name) \
  static void name(const Plane *plane, char *restrict target, const char *restrict source)
#define TARGET(row, column) (target + (row) * p.target_row + (column) * p.target_column)
#define SOURCE(row, column) (source + (row) * p.source_row + (column) * p.source_column)

enum { LONG_RUN = 512, TILE = 16 };

// Runs too short to be worth a call: fixed-size chunks, of which the last overlaps.
#define SHORT_RUNS(chunk)                                                \
  PLANE(runs_##chunk) {                                                  \
    const Plane p = *plane;                                              \
    const ptrdiff_t last = p.unit - chunk;                               \
    FOR(row, p.rows) FOR(column, p.columns) {                            \
      char *to = TARGET(row, column);                                    \
      const char *from = SOURCE(row, column);                            \
      for (ptrdiff_t i = 0; i < last; i += chunk) {                      \
        memcpy(to + i, from + i, chunk);                                 \
        __asm__(""); /* or the compiler turns this loop into the call */ \
      }                                                                  \
      memcpy(to + last, from + last, chunk);                             \
    }                                                                    \
  }
SHORT_RUNS(2)
SHORT_RUNS(4)
SHORT_RUNS(8)
SHORT_RUNS(16)
SHORT_RUNS(32)

PLANE(long_runs) {
  const Plane p = *plane;
  FOR(row, p.rows) FOR(column, p.columns) memcpy(TARGET(row, column), SOURCE(row, column), p.unit);
}

// Single elements. Tiles keep both sides of a transpose in the cache.
#define ELEMENTS(size)                                                             \
  PLANE(elements_##size) {                                                         \
    const Plane p = *plane;                                                        \
    for (ptrdiff_t left = 0; left < p.columns; left += 4 * TILE) {                 \
      const ptrdiff_t width = MIN(4 * TILE, p.columns - left);                     \
      FOR(row, p.rows) FOR(column, width)                                          \
        memcpy(TARGET(row, left + column), SOURCE(row, left + column), size);      \
    }                                                                              \
  }                                                                                \
  PLANE(fill_##size) {                                                             \
    const Plane p = *plane;                                                        \
    FOR(row, p.rows) {                                                             \
      char value[size];                                                            \
      memcpy(value, SOURCE(row, 0), size);                                         \
      FOR(column, p.columns) memcpy(TARGET(row, 0) + column * size, value, size);  \
    }                                                                              \
  }
ELEMENTS(1)
ELEMENTS(2)
ELEMENTS(4)
ELEMENTS(8)

// Planar to interleaved and back, for a few channels. A fixed count lets the compiler shuffle.
#define CHANNELS(size, count)                                                                  \
  PLANE(interleave_##size##_##count) {                                                         \
    const Plane p = *plane;                                                                    \
    FOR(row, p.rows) FOR(column, count)                                                        \
      memcpy(target + (row * count + column) * size, SOURCE(0, column) + row * size, size);    \
  }                                                                                            \
  PLANE(separate_##size##_##count) {                                                           \
    const Plane p = *plane;                                                                    \
    FOR(row, count) FOR(column, p.columns)                                                     \
      memcpy(TARGET(row, 0) + column * size, source + (column * count + row) * size, size);    \
  }
CHANNELS(1, 2)
CHANNELS(1, 3)
CHANNELS(1, 4)
CHANNELS(4, 2)
CHANNELS(4, 3)
CHANNELS(4, 4)

// Every other element, as a channel shuffle or a slice with a step of two takes them.
#define ALTERNATE(size)                                                                 \
  PLANE(alternate_##size) {                                                             \
    const Plane p = *plane;                                                             \
    FOR(row, p.rows) FOR(column, p.columns)                                             \
      memcpy(TARGET(row, 0) + column * size, SOURCE(row, 0) + 2 * column * size, size); \
  }
ALTERNATE(1)
ALTERNATE(4)

typedef uint32_t Quad __attribute__((vector_size(16)));

INLINE void transpose_4x4(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride) {
  Quad in[4];
  FOR(i, 4) memcpy(&in[i], from + i * from_stride, 16);
  const Quad low01 = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
  const Quad low23 = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
  const Quad high01 = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
  const Quad high23 = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
  const Quad out[4] = {
      __builtin_shufflevector(low01, low23, 0, 1, 4, 5),
      __builtin_shufflevector(low01, low23, 2, 3, 6, 7),
      __builtin_shufflevector(high01, high23, 0, 1, 4, 5),
      __builtin_shufflevector(high01, high23, 2, 3, 6, 7),
  };
  FOR(i, 4) memcpy(to + i * to_stride, &out[i], 16);
}

// At least 4 by 4. Blocks at the edges move back to overlap their neighbours.
PLANE(transpose_4) {
  const Plane p = *plane;
  for (ptrdiff_t top = 0; top < p.rows; top += TILE)
    for (ptrdiff_t left = 0; left < p.columns; left += TILE)
      for (ptrdiff_t i = top; i < MIN(top + TILE, p.rows); i += 4)
        for (ptrdiff_t j = left; j < MIN(left + TILE, p.columns); j += 4) {
          const ptrdiff_t row = MIN(i, p.rows - 4), column = MIN(j, p.columns - 4);
          transpose_4x4(TARGET(row, column), p.target_row, SOURCE(row, column), p.source_column);
        }
}

#if LANES == 16
// The same, a cache line at a time. Four rounds of zipping row i with row i + 8 transpose a tile.
PLANE(transpose_lines) {
  const Plane p = *plane;
  for (ptrdiff_t top = 0; top < p.rows; top += TILE)
    for (ptrdiff_t left = 0; left < p.columns; left += TILE) {
      const ptrdiff_t row = MIN(top, p.rows - TILE), column = MIN(left, p.columns - TILE);
      vi32 lines[2][TILE];
      UNROLL FOR(i, TILE) lines[0][i] = load_i32(SOURCE(row, column + i));
      UNROLL FOR(round, 4) UNROLL FOR(i, TILE / 2) {
        const vi32 a = lines[round % 2][i], b = lines[round % 2][i + TILE / 2];
        vi32 *zipped = &lines[!(round % 2)][2 * i];
#define ZIP(n) n, n + 16, n + 1, n + 17, n + 2, n + 18, n + 3, n + 19
        zipped[0] = __builtin_shufflevector(a, b, ZIP(0), ZIP(4));
        zipped[1] = __builtin_shufflevector(a, b, ZIP(8), ZIP(12));
      }
      UNROLL FOR(i, TILE) store_32(TARGET(row + i, column), lines[0][i], LANES);
    }
}
#endif

static CopyPlane choose_transpose(const Plane *p) {
  static const CopyPlane interleave[2][3] = {{interleave_1_2, interleave_1_3, interleave_1_4},
                                             {interleave_4_2, interleave_4_3, interleave_4_4}};
  static const CopyPlane separate[2][3] = {{separate_1_2, separate_1_3, separate_1_4},
                                           {separate_4_2, separate_4_3, separate_4_4}};
  const int wide = p->unit == 4;
  if (p->columns >= 2 && p->columns <= 4 && p->target_row == p->columns * p->unit)
    return interleave[wide][p->columns - 2];
  if (p->rows >= 2 && p->rows <= 4 && p->source_column == p->rows * p->unit)
    return separate[wide][p->rows - 2];
#if LANES == 16
  if (wide && MIN(p->rows, p->columns) >= TILE) return transpose_lines;
#endif
  return !wide ? elements_1 : MIN(p->rows, p->columns) >= 4 ? transpose_4 : elements_4;
}

static CopyPlane choose(const Plane *p) {
  const int packed = p->target_column == p->unit, fill = packed && p->source_column == 0;
  if (packed && !fill && p->source_row == p->unit && (p->unit == 1 || p->unit == 4))
    return choose_transpose(p);
  const int alternate = packed && p->source_column == 2 * p->unit;
  switch (p->unit) {
    case 1: return fill ? fill_1 : alternate ? alternate_1 : elements_1;
    case 2: return fill ? fill_2 : elements_2;
    case 4: return fill ? fill_4 : alternate ? alternate_4 : elements_4;
    case 8: return fill ? fill_8 : elements_8;
  }
  if (p->unit >= 32) return p->unit >= LONG_RUN ? long_runs : runs_32;
  return p->unit >= 16 ? runs_16 : p->unit >= 8 ? runs_8 : p->unit >= 4 ? runs_4 : runs_2;
}

const CopyKernels FOR_THIS_ISA(copy_kernels) = {choose};
