// log, pow, sin and cos of float32 vectors, worked out in float64 and rounded once. Each holds for
// ordinary arguments only, which the `is_` functions pick out.
#pragma once
#include "vector_math.h"

INLINE vf64 wide(vf32 x) { return __builtin_convertvector(x, vf64); }
INLINE vf32 narrow(vf64 x) { return __builtin_convertvector(x, vf32); }

INLINE vf64 wide_horner(vf64 x, const double *coefficients, int count) {
  vf64 sum = x * coefficients[count - 1] + coefficients[count - 2];
  UNROLL for (int i = count - 3; i >= 0; i--) sum = sum * x + coefficients[i];
  return sum;
}
#define SERIES(x, ...) \
  wide_horner(x, (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}) / sizeof(double))

#define ROUNDER 0x1.8p52 // adding it rounds to an integer, which the low bits then hold
#define LN_2 0.6931471805599453

INLINE vi32 is_positive_normal(vf32 x) { return (x >= 0x1p-126f) & (x < __builtin_inff()); }
INLINE vi32 is_moderate(vf32 x) { return abs_f32(x) < 0x1p20f; }

// x = m · 2^k with m in [√½, √2), and ln m = 2·atanh((m − 1) / (m + 1)).
INLINE vf64 wide_log(vf32 x) {
  const vi32 k = ((vi32)x - 0x3f3504f3) >> 23;
  const vf64 m = wide((vf32)((vi32)x - (k << 23))), s = (m - 1) / (m + 1);
  const vf64 series = SERIES(s * s, 2, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13);
  return __builtin_convertvector(k, vf64) * LN_2 + s * series;
}

// Where y · ln x is past ±110, the result is infinite or zero in float32.
INLINE vf32 pow_f32(vf32 x, vf32 y) {
  const vf64 t = wide_log(x) * wide(y);
  const vf32 rough = narrow(t), bounded = clamp_f32(rough, splat_f32(-110), splat_f32(110));
  const vf64 biased = wide(bounded) * (1 / LN_2) + (ROUNDER + 1023);
  const vf64 r = t - (biased - (ROUNDER + 1023)) * LN_2;
  const vf64 series = SERIES(r, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040,
                             1. / 40320, 1. / 362880);
  const vf32 extreme = (vf32)((rough > 0) & (vi32)splat_f32(__builtin_inff()));
  return select_f32(rough == bounded, narrow(series * (vf64)((vi64)biased << 52)), extreme);
}

// sin(x + π·turn), where `turn` is 0 or a half.
INLINE vf32 sine(vf32 x, double turn) {
  const vf64 biased = wide(x) * 0.3183098861837907 + turn + ROUNDER, n = biased - ROUNDER - turn;
  // π in two parts, the first so short that its product with n is exact.
  const vf64 r = wide(x) - n * 0x1.921fb54p1 - n * 0x1.10b4611a62633p-29;
  const vf64 series = SERIES(r * r, 1, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800,
                             1. / 6227020800, -1. / 1307674368000);
  return narrow((vf64)((vi64)(r * series) ^ ((vi64)biased << 63)));
}
