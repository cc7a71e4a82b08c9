// Pooling and reductions in float32, bytes and int16.
#pragma once
#include "isa.h"

typedef enum {
  LARGEST,
  TOTAL,   // floats are divided by `divisor`; integers are rescaled
  AVERAGE, // of the cells in bounds; integers round ties away from zero
  ROOT_MEAN_SQUARE,
} Statistic;

typedef struct {
  Statistic statistic;
  size_t size; // of an element: 4 is float32, 2 is int16, 1 is a byte
  // XORed into each 32 bits read. It makes int8 unsigned, or turns the smallest into the largest.
  int32_t flip;
  float low, high, divisor;
  int32_t bias, multiplier, left_shift, right_shift, zero_point;
  // The windows along an image's row.
  ptrdiff_t channels, width, taps, stride, before, steps;
} Reducer;

typedef struct {
  // One row of windows that are `rows` high. It may read and write ahead, up to the two ends.
  void (*windows)(const Reducer *r, const char *source, size_t rows, const char *source_end,
                  char *target, const char *target_end);
  // LARGEST or TOTAL of `count` runs of `length` elements that start `step` elements apart.
  void (*runs)(const Reducer *r, const char *source, size_t count, size_t length, size_t step,
               char *target);
  // Where each run's LARGEST first is.
  void (*positions)(const Reducer *r, const char *source, size_t count, size_t length,
                    int64_t *target);
} ReduceKernels;

DISPATCH(ReduceKernels, reduce_kernels)

#ifdef ISA
#include "simd.h"

// A lane for each uint8, or for each int16.
INLINE vi32 widened(size_t size, const char *p) {
#if LANES == 16
  if (size == 1) return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)p));
  return (vi32)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const void *)p));
#elif LANES == 8
  if (size == 1) return (vi32)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)p));
  return (vi32)_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)p));
#else
  vu8 bytes;
  vi16 words;
  if (size == 1) return memcpy(&bytes, p, sizeof bytes), __builtin_convertvector(bytes, vi32);
  return memcpy(&words, p, sizeof words), __builtin_convertvector(words, vi32);
#endif
}

// A NaN in `x` is passed over.
INLINE vf32 larger_f32(vf32 x, vf32 best) {
#ifdef X86
  return X86(max_ps)(x, best);
#else
  return (vf32)select_i32(x > best, (vi32)x, (vi32)best);
#endif
}

INLINE vf32 flipped_f32(const float *p, int32_t flip) { return (vf32)(load_i32(p) ^ flip); }

// Folds the upper half of the lanes onto the lower, until one is left.
#define FOLD_LANES(vector, combine)                                               \
  ({                                                                              \
    typedef float quad __attribute__((vector_size(16)));                          \
    quad parts[LANES / 4], q;                                                     \
    memcpy(parts, &(vector), sizeof parts);                                       \
    q = parts[0];                                                                 \
    UNROLL for (int i = 1; i < LANES / 4; i++)                                    \
      UNROLL for (int j = 0; j < 4; j++) q[j] = combine(q[j], parts[i][j]);       \
    float even = combine(q[0], q[2]), odd = combine(q[1], q[3]);                  \
    combine(even, odd);                                                           \
  })
#define PLUS(a, b) ((a) + (b))

INLINE float largest_f32(const float *x, size_t length, int32_t flip) {
  float best = -__builtin_inff();
  if (length < LANES) {
    for (size_t i = 0; i < length; i++) best = MAX(flip ? -x[i] : x[i], best);
    return best;
  }
  vf32 a = splat_f32(best), b = a, c = a, d = a;
  size_t i = 0;
  for (; i + 4 * LANES <= length; i += 4 * LANES) {
    a = larger_f32(flipped_f32(x + i, flip), a);
    b = larger_f32(flipped_f32(x + i + LANES, flip), b);
    c = larger_f32(flipped_f32(x + i + 2 * LANES, flip), c);
    d = larger_f32(flipped_f32(x + i + 3 * LANES, flip), d);
  }
  if (i) a = larger_f32(larger_f32(a, b), larger_f32(c, d));
  for (; i < length; i += LANES) a = larger_f32(flipped_f32(x + MIN(i, length - LANES), flip), a);
  return FOLD_LANES(a, MAX);
}

INLINE float total_f32(const float *x, size_t length) {
  float total = 0;
  size_t i = 0;
  if (length >= LANES) {
    vf32 a = {0}, b = a, c = a, d = a;
    for (; i + 4 * LANES <= length; i += 4 * LANES) {
      a += load_f32(x + i), b += load_f32(x + i + LANES);
      c += load_f32(x + i + 2 * LANES), d += load_f32(x + i + 3 * LANES);
    }
    if (i) a = (a + b) + (c + d);
    for (; i + LANES <= length; i += LANES) a += load_f32(x + i);
    total = FOLD_LANES(a, PLUS);
  }
  for (; i < length; i++) total += x[i];
  return total;
}
#endif
