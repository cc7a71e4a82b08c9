// exp and its relatives on vectors of float32, to a few ulp. A NaN gives a NaN.
// The coefficients are minimax fits for relative error, lowest power first.
#pragma once
#include "simd.h"

INLINE vf32 select_f32(vi32 mask, vf32 yes, vf32 no) {
#if LANES == 8
  return _mm256_blendv_ps(no, yes, (vf32)mask);
#else
  return (vf32)select_i32(mask, (vi32)yes, (vi32)no);
#endif
}

INLINE vf32 abs_f32(vf32 x) { return (vf32)((vi32)x & INT32_MAX); }
INLINE vf32 with_sign_of(vf32 magnitude, vf32 x) {
  return (vf32)((vi32)magnitude | ((vi32)x & INT32_MIN));
}

// A NaN in x stays; one in the bound is ignored.
INLINE vf32 at_least_f32(vf32 x, vf32 low) {
#ifdef X86
  return X86(max_ps)(low, x);
#else
  return select_f32(x < low, low, x);
#endif
}

INLINE vf32 at_most_f32(vf32 x, vf32 high) {
#ifdef X86
  return X86(min_ps)(high, x);
#else
  return select_f32(x > high, high, x);
#endif
}

INLINE vf32 horner(vf32 x, const float *coefficients, int count) {
  vf32 sum = splat_f32(coefficients[count - 1]);
  UNROLL for (int i = count - 2; i >= 0; i--) sum = multiply_add(sum, x, splat_f32(coefficients[i]));
  return sum;
}
#define POLYNOMIAL(x, ...) \
  horner(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

// x = n·ln 2 + rest. The low bits of `biased` hold n + 127.
typedef struct { vi32 biased; vf32 rest; } Octaves;

INLINE Octaves octaves(vf32 x) {
  const float rounder = 12582912.0f + 127; // adding 1.5 · 2^23 rounds to an integer
  vf32 biased = multiply_add(x, splat_f32(1.44269504f), splat_f32(rounder)), n = biased - rounder;
  // ln 2 in two parts, the first so short that its product with n is exact.
  vf32 rest = multiply_add(n, splat_f32(-0.693145752f), x);
  return (Octaves){(vi32)biased, multiply_add(n, splat_f32(-1.42860677e-6f), rest)};
}

INLINE vf32 exp_near_zero(vf32 x) {
  return POLYNOMIAL(x, 1, 1, 0.499992311f, 0.166671157f, 0.0418902785f, 0.0083125094f);
}

// For x ≤ 0, as in softmax. Results below the smallest normal float may be flushed to zero.
INLINE vf32 exp_nonpositive_f32(vf32 x) {
  Octaves o = octaves(at_least_f32(x, splat_f32(-88))); // there the exponent's bits are all zero
  return exp_near_zero(o.rest) * (vf32)(o.biased << 23);
}

INLINE vf32 exp_f32(vf32 x) {
  Octaves o = octaves(clamp_f32(x, splat_f32(-104.5f), splat_f32(89)));
  // 2^n in two factors, so that the product overflows or goes subnormal as it should.
  vi32 twice_biased = o.biased + (127 - 0x4b400000), half = twice_biased >> 1;
  return exp_near_zero(o.rest) * (vf32)(half << 23) * (vf32)((twice_biased - half) << 23);
}

// exp(x) − 1 for x ≤ 0.
INLINE vf32 expm1_nonpositive_f32(vf32 x) {
  Octaves o = octaves(at_least_f32(x, splat_f32(-18)));
  vf32 r = o.rest, power = (vf32)(o.biased << 23);
  vf32 tail = POLYNOMIAL(r, 0.49999997f, 0.166665435f, 0.0416672006f, 0.00836653914f, 0.0013882519f);
  return multiply_add(multiply_add(r * r, tail, r), power, power - 1);
}

INLINE vf32 logistic_f32(vf32 x) {
  vf32 small = exp_nonpositive_f32((vf32)((vi32)x | INT32_MIN));
  return select_f32(x < 0, small, splat_f32(1)) / (small + 1);
}

// Rounding may leave these odd rational functions just short of 1, or past it.
INLINE vf32 saturated(vf32 x, float limit, vf32 ratio) {
  vf32 size = abs_f32(x), one = splat_f32(1);
  return with_sign_of(select_f32(size >= limit, one, at_most_f32(size * ratio, one)), x);
}

INLINE vf32 tanh_f32(vf32 x) {
  vf32 s = x * x;
  vf32 above = POLYNOMIAL(s, 1, 0.133826703f, 0.00349743827f, 2.06355016e-5f, 1.33838531e-8f);
  vf32 below = POLYNOMIAL(s, 1, 0.467159927f, 0.0258842874f, 0.000328848546f, 7.79006825e-7f);
  return saturated(x, 9.01f, above / below);
}

INLINE vf32 erf_f32(vf32 x) {
  vf32 s = x * x;
  vf32 above = POLYNOMIAL(s, 1.12837911f, 0.190404639f, 0.0527484491f, 0.00376553112f,
                          0.000284879585f, 2.05008428e-6f);
  vf32 below = POLYNOMIAL(s, 1, 0.50207448f, 0.114108324f, 0.0149690434f, 0.00116251258f,
                          3.80915226e-5f);
  return saturated(x, 3.92f, above / below);
}

// The share of a normal distribution below x. Unlike 1 + erf, it keeps its digits in the left tail.
INLINE vf32 normal_cdf_f32(vf32 x) {
  vf32 size = at_most_f32(abs_f32(x), splat_f32(13.25f));
  vf32 above = POLYNOMIAL(size, 0.5f, 0.437595278f, 0.182690233f, 0.0404418074f, 0.00408559106f);
  vf32 below = POLYNOMIAL(size, 1, 1.67307532f, 1.20029759f, 0.468025178f, 0.101379156f,
                          0.0102409348f);
  // exp magnifies the rounding of x², so what was lost there is put back.
  vf32 half = size * -0.5f, exponent = half * size;
#if LANES > 4
  vf32 lost = multiply_add(half, size, -exponent);
#else
  vf32 head = (vf32)((vi32)size & ~0xfff);
  vf32 lost = (-0.5f * head * head - exponent) - 0.5f * (size - head) * (size + head);
#endif
  Octaves o = octaves(exponent);
  vf32 tail = above / below * exp_near_zero(o.rest + lost) * (vf32)(o.biased << 23);
  return select_f32(x < 0, tail, 1 - tail);
}
