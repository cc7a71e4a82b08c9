// The 32-bit fixed-point functions behind LiteRT's quantized normalizations.
// Qm has m integer bits and 31 − m fraction bits; a product's integer bits add up.
#pragma once
#include "isa.h"

static inline int32_t q_multiply(int32_t a, int32_t b) {
  return ((int64_t)a * b + (1 << 30)) >> 31;
}

// x · 2^exponent. It saturates, or rounds ties away from zero.
static inline int32_t q_scale(int32_t x, int exponent) {
  if (exponent < 0) return (x + ((int64_t)1 << (-exponent - 1)) - (x < 0)) >> -exponent;
  int64_t wide = x * ((int64_t)1 << exponent);
  return wide > INT32_MAX ? INT32_MAX : wide < INT32_MIN ? INT32_MIN : wide;
}

// x · multiplier · 2^(exponent − 31), rounded twice.
static inline int32_t q_rescale(int32_t x, int32_t multiplier, int exponent) {
  if (exponent > 0) return q_multiply(q_scale(x, exponent), multiplier);
  return q_scale(q_multiply(x, multiplier), exponent);
}

static inline int32_t q_average(int32_t a, int32_t b) { return ((int64_t)a + b + 1) >> 1; }

// From Q5, not positive, to Q0: a Taylor series about −1/8, times exp(−2^k) for each higher bit.
static inline int32_t q_exp(int32_t a) {
  static const int32_t powers[] = {1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242};
  const int32_t quarter = 1 << 24, at_eighth = 1895147668, third = 715827883;
  if (a == 0) return INT32_MAX;
  int32_t fraction = (a & (quarter - 1)) - quarter, quarters = fraction - a;
  int32_t x = fraction * 32 + (1 << 28), square = q_multiply(x, x);
  int32_t higher = q_scale(q_multiply(square, square), -2) + q_multiply(square, x);
  int32_t result = at_eighth + q_multiply(at_eighth, x + q_scale(q_multiply(higher, third) + square, -1));
  for (int k = 0; k < 7; k++)
    if (quarters & quarter << k) result = q_multiply(result, powers[k]);
  return result;
}

// 1 / (1 + a) in Q0, by three Newton steps in Q2 from 48/17 − 32/17·d.
static inline int32_t q_reciprocal(int32_t a) {
  int32_t d = q_average(a, INT32_MAX), x = 1515870810 + q_multiply(d, -1010580540);
  for (int i = 0; i < 3; i++) x += q_scale(q_multiply(x, (1 << 29) - q_multiply(d, x)), 2);
  return q_scale(x, 1);
}

// From Q12, at least 1, to Q5. With z = r·2^power and r near 2^−¼, a rational function gives log r.
static inline int32_t q_log(int32_t z) {
  const int32_t log_2 = 1488522236, root_half = 1518500250, centre = 1805811301, quarter = 1 << 23;
  int spare_a = __builtin_clz(z) - 1, spare_b = __builtin_clz(q_multiply(z, root_half)) - 1;
  int32_t r_a = q_scale(q_multiply(q_scale(z, spare_a), root_half), 1), r_b = q_scale(z, spare_b);
  int32_t power_a = q_scale(11 - spare_a, 25) + quarter, power_b = q_scale(12 - spare_b, 25) - quarter;
  int32_t r = r_a < r_b ? r_a : r_b, power = power_a > power_b ? power_a : power_b;
  int32_t q = 2 * (r - centre), square = q_multiply(q, q);
  int32_t above = q_multiply(q, r) + q_multiply(q_multiply(q, square), 117049297);
  int32_t below = q_multiply(q_average(r, centre), 1057819769 + q + q_multiply(127690142, square)) +
                  q_multiply(638450708, q);
  return q_scale(q_multiply(power, log_2) + q_multiply(q_scale(above, -6), q_reciprocal(below)), 1);
}

// 1 / √n as a multiplier and an exponent, by five Newton steps in Q3.
static inline int32_t q_inverse_root(int32_t n, int *exponent) {
  *exponent = 0;
  if (n <= 1) return INT32_MAX;
  int shift = 11;
  for (; n >= 1 << 29; n /= 4) shift++;
  int pairs = (__builtin_clz(n) - 1) / 2 - 1;
  int32_t half = q_scale(n << 2 * pairs >> 1, -1), x = 1 << 28;
  for (int i = 0; i < 5; i++) {
    int32_t cube = q_scale(q_multiply(q_multiply(x, x), x), 6);
    x = q_scale(q_multiply(3 << 27, x) - q_multiply(half, cube), 3);
  }
  x = q_multiply(x, 1518500250), shift -= pairs;
  if (shift < 0) return x << -shift;
  *exponent = -shift;
  return x;
}
