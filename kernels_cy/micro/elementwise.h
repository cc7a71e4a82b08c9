// Loops over one row of an elementwise op, found by names like "add_f32". Quantized types are
// spelled qi8, qu8 and qi16.
#pragma once
#include "broadcast.h"

// multiplier · 2^(exponent − 31); see fixed_point.py.
typedef struct { int32_t multiplier, exponent; } Rescale;

// A sum of bytes as (a·weights[0] + b·weights[1] + bias) >> shift. That is the reference's answer
// unless none of the bits of `certain` is set before the shift.
typedef struct { int32_t weights[2], bias, shift, certain; } Shortcut;

// Each loop reads the fields that it needs.
typedef struct {
  double low, high; // bounds of the stored result
  double alpha;
  int32_t zero_points[3]; // of two operands and the result
  Rescale rescales[3];    // likewise
  int32_t headroom;       // bits by which operands are shifted up before they are rescaled
  Shortcut shortcut;
  const void *table;
  size_t table_size;
} Parameters;

// A list of them ends with a null name.
typedef struct { const char *name; RowLoop loop; } NamedLoop;
typedef struct { const NamedLoop *loops; } LoopList;

DISPATCH(LoopList, float_loops)
DISPATCH(LoopList, byte_loops)
DISPATCH(LoopList, common_loops)

#ifdef ISA
#include "vector_math.h"

// The first `count` elements of `size` bytes, packed. It never reads a byte more.
INLINE vi32 load_first(const char *p, size_t count, size_t size) {
  if (__builtin_expect(count >= LANES, 1)) {
    if (size == 4) return load_i32(p);
    // Wider loads than stores would stall, so narrow elements go straight to a register.
#if LANES == 16
    if (size == 2) return (vi32)_mm512_castsi256_si512(_mm256_loadu_si256((const void *)p));
    return (vi32)_mm512_castsi128_si512(_mm_loadu_si128((const void *)p));
#elif LANES == 8
    if (size == 2) return (vi32)_mm256_castsi128_si256(_mm_loadu_si128((const void *)p));
    return (vi32)_mm256_castsi128_si256(_mm_loadl_epi64((const void *)p));
#endif
  }
#if LANES == 16
  return (vi32)_mm512_maskz_loadu_epi8((1ull << count * size) - 1, p);
#else
#if LANES == 8
  vi32 wanted = (vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count;
  if (size == 4) return (vi32)_mm256_maskload_epi32((const int *)p, (__m256i)wanted);
#endif
  vi32 v = {0};
  memcpy(&v, p, count * size);
  return v;
#endif
}

INLINE int any_zero(vi32 x) {
#if LANES == 16
  return _mm512_testn_epi32_mask((__m512i)x, (__m512i)x) != 0;
#elif defined(X86)
  return X86(movemask_ps)((vf32)(x == 0));
#else
  return !(x[0] && x[1] && x[2] && x[3]);
#endif
}

// Elements i and onward of a float32 operand.
INLINE vf32 floats_at(const Row *row, int operand, size_t i, size_t count) {
  const char *p = row->operands[operand];
  return (vf32)(row->moves[operand] ? load_first(p + 4 * i, count, 4) : splat_at(p));
}

// Runs the statements for each `width` elements of `row`, from `i`; `count` of them are real. The
// first copy of the statements knows that count is the whole width.
#define EACH_BLOCK(row, width, ...)                      \
  size_t i = 0;                                          \
  for (; i + (width) <= (row).count; i += (width)) {     \
    const size_t count = (width);                        \
    __VA_ARGS__;                                         \
  }                                                      \
  if (i < (row).count) {                                 \
    const size_t count = ((row).count - i) % (width);    \
    __VA_ARGS__;                                         \
  }
#endif
