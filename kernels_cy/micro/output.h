// The last step of a layer: from accumulators to stored elements.
#pragma once
#include "isa.h"

// What a 32-bit lane of operands holds.
typedef enum { FLOATS, INT16_PAIRS, INT8_QUADS } Operands;

typedef enum {
  CLAMPED_FLOAT,
  RAW_INT32,
  FIXED_POINT,  // bytes; LiteRT's reference convolutions, which round twice
  DOUBLE_SCALE, // bytes; its reference dense layer, which rounds once, ties away from zero
  FLOAT_SCALE,  // bytes; XNNPACK, in float32 with ties to even
} Rounding;

// The arrays have an element per channel and are padded to whole vectors.
typedef struct {
  Rounding rounding;
  const void *bias;
  const int32_t *multiplier, *left_shift, *right_shift, *right_mask;
  const double *scale;
  const float *float_scale;
  int32_t zero_point;
  float low, high; // for bytes, relative to the zero point
} Output;

#ifdef ISA
#include "simd.h"

// A loop uses one of the two. Were it to cast one vector to and fro, GCC would keep it in memory.
typedef struct { vf32 real; vi32 whole; } Sum;

INLINE Sum load_sum(const void *p) { return (Sum){load_f32(p), load_i32(p)}; }
INLINE vi32 bits_of(Operands operands, Sum sum) { return operands == FLOATS ? (vi32)sum.real : sum.whole; }

INLINE Sum accumulate(Operands operands, vi32 x, vi32 weights, Sum sum) {
  if (operands == FLOATS) sum.real = multiply_add((vf32)x, (vf32)weights, sum.real);
  else if (operands == INT16_PAIRS) sum.whole = dot_pairs(x, weights, sum.whole);
  else sum.whole = dot_quads(x, weights, sum.whole);
  return sum;
}

INLINE size_t element_size(Rounding rounding) { return rounding <= RAW_INT32 ? 4 : 1; }

INLINE vi32 requantize(const Output *o, Rounding rounding, vi32 sum, size_t channel) {
  if (rounding == FIXED_POINT) {
    sum = rounding_high_multiply(sum << load_i32(o->left_shift + channel),
                                 load_i32(o->multiplier + channel));
    return rounding_shift(sum, load_i32(o->right_shift + channel), load_i32(o->right_mask + channel));
  }
  if (rounding == FLOAT_SCALE) {
    vf32 real = __builtin_convertvector(sum, vf32) * load_f32(o->float_scale + channel);
    real = clamp_f32(real, splat_f32(o->low), splat_f32(o->high));
    return (vi32)(real + 12582912.0f) - 0x4b400000; // adding 1.5 · 2^23 rounds to an integer
  }
  vi32 result;
  for (int i = 0; i < LANES; i++) {
    double real = MAX(MIN(sum[i] * o->scale[channel + i], 1e9), -1e9);
    result[i] = (int32_t)(real + __builtin_copysign(0.49999999999999994, real));
  }
  return result;
}

// Stores `count` channels, or a whole vector if there are more.
INLINE void finish(const Output *o, Rounding rounding, vi32 sum, size_t channel, size_t count,
                   char *target) {
  if (rounding == CLAMPED_FLOAT) {
    store_32(target, (vi32)clamp_f32((vf32)sum, splat_f32(o->low), splat_f32(o->high)), count);
  } else if (rounding == RAW_INT32) {
    store_32(target, sum, count);
  } else {
    vi32 code = requantize(o, rounding, sum, channel);
    store_8(target, clamp_i32(code, splat_i32(o->low), splat_i32(o->high)) + o->zero_point, count);
  }
}
#endif
