// Every elementwise loop in plain C, for any processor. elementwise.pyx compiles them all.
#pragma once
#include <math.h>
#include <string.h>

#include "elementwise.h"
#include "q31.h"

typedef float f32;
typedef double f64;
typedef float _Complex c64;
typedef double _Complex c128;
typedef int8_t i8, qi8;
typedef int16_t i16, qi16;
typedef int32_t i32, qi32;
typedef int64_t i64;
typedef uint8_t u8, qu8;
typedef uint16_t u16, qu16;
typedef uint32_t u32, qu32;
typedef uint64_t u64;

#define LIBM(function, x) _Generic(x, f32: function##f, default: function)
#define CALL(function, x) LIBM(function, x)(x)
#define CALL2(function, a, b) LIBM(function, a)(a, b)
#define IS_SIGNED(x) ((__typeof__(x))-1 < 0)
#define BITS(x) (8 * sizeof(x))
#define LEAST(T) (T)(IS_SIGNED((T)0) ? (u64)1 << (BITS(T) - 1) : 0)
#define MOST(T) (T)~LEAST(T)
#define FAIL_IF(condition, y) ({ if (condition) return 1; y; })

// The most negative integer over −1 would trap.
#define QUOTIENT(a, b) (IS_SIGNED(b) && b == (__typeof__(b))-1 ? -a : a / b)
#define REMAINDER(a, b) (IS_SIGNED(b) && b == (__typeof__(b))-1 ? 0 : a % b)
#define OPPOSED(rest, b) (rest != 0 && (rest < 0) != (b < 0))
#define FLOORED(remainder, b) ({ __typeof__(b) rest = remainder; OPPOSED(rest, b) ? rest + b : rest; })

static inline u64 integer_power(u64 base, u64 exponent) {
  u64 power = 1;
  for (; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) power *= base;
  return power;
}

// Unlike q31.h's scaling, these two take the extreme exponents of dead layers, as LiteRT does.
static inline i32 shifted_down(i64 x, int shift) {
  if (shift == 0) return x;
  shift = shift < 62 ? shift : 62;
  return (x + ((i64)1 << (shift - 1)) - (x < 0)) >> shift;
}

static inline i32 rescaled(i32 x, Rescale r) {
  if (r.exponent > 0) return q_multiply((u32)x << (r.exponent & 31), r.multiplier);
  return shifted_down(q_multiply(x, r.multiplier), -r.exponent);
}

// 1 / b in Q0.31 after b is shifted up to its top bit, by three Newton iterations in Q2.29.
static inline i32 reciprocal(u32 b, int leading_zeros) {
  i32 half = (b << leading_zeros) >> 1, x = 1515870810 + q_multiply(half, -1010580540);
  for (int step = 0; step < 3; step++) x += 4 * q_multiply(x, (1 << 29) - q_multiply(half, x));
  return x >= 1 << 30 ? INT32_MAX : 2 * x;
}

static inline i32 rescaled_quotient(i32 a, i32 b, Rescale r) {
  if (b < 0) a = -a, b = -b;
  int zeros = __builtin_clz(b), headroom = __builtin_clrsb(a);
  i32 x = q_multiply(q_multiply((u32)a << headroom, reciprocal(b, zeros)), r.multiplier);
  int shift = headroom + 31 - zeros - r.exponent;
  // For a small quotient LiteRT shifts 32 bits by more than 31. This is what x86 makes of that.
  if (shift > 31) return (x >> (shift & 31)) + (x >= 0);
  return shift < 0 ? x : shifted_down(x, shift);
}

static inline i32 bucket(f64 x, const Parameters *p) {
  size_t low = 0, high = p->table_size;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (x < ((const f64 *)p->table)[middle]) high = middle;
    else low = middle + 1;
  }
  return low;
}

// A NaN becomes the lower bound.
static inline f64 bounded(f64 x, const Parameters *p) {
  return x > p->high ? p->high : x >= p->low ? x : p->low;
}

#define CENTRED(k, x) ((i32)x - p->zero_points[k])
#define ALIGNED(k, x) rescaled((u32)CENTRED(k, x) << p->headroom, p->rescales[k])
#define STORED(lsbs) bounded((f64)(lsbs) + p->zero_points[2], p)
#define REQUANTIZED(x) STORED(rescaled(x, p->rescales[2]))

// Each list calls X(name, result type, types of the operands a, b and c, expression).
#define UNARY(X, op, T, y) X(op##_##T, T, T, u8, u8, y)
#define BINARY(X, op, T, y) X(op##_##T, T, T, T, u8, y)
#define TEST(X, op, T, y) X(op##_##T, u8, T, T, u8, y)
#define FROM_LIBM(X, op, T) UNARY(X, op, T, CALL(op, a))

// As in LiteRT it saturates, and a NaN becomes the largest integer.
#define FROM_FLOAT(X, F, T) \
  X(cast_##F##_##T, T, F, u8, u8, a < (F)MOST(T) ? a > (F)LEAST(T) ? (T)a : LEAST(T) : MOST(T))

#define COMPARISONS(X, T, a, b)                                           \
  TEST(X, equal, T, a == b) TEST(X, not_equal, T, a != b)                 \
  TEST(X, less, T, a < b) TEST(X, less_equal, T, a <= b)                  \
  TEST(X, greater, T, a > b) TEST(X, greater_equal, T, a >= b)

#define RING_OPS(X, T) BINARY(X, add, T, a + b) BINARY(X, sub, T, a - b) BINARY(X, mul, T, a * b)

#define COMPLEX_OPS(X, T, Part)                                                   \
  RING_OPS(X, T) BINARY(X, div, T, a / b)                                         \
  TEST(X, equal, T, a == b) TEST(X, not_equal, T, a != b)                         \
  X(complex_abs_##T, Part, T, u8, u8, CALL2(hypot, __real__ a, __imag__ a))

#define REAL_OPS(X, T)                                                            \
  RING_OPS(X, T) COMPARISONS(X, T, a, b)                                          \
  BINARY(X, maximum, T, a < b || b != b ? b : a)                                  \
  BINARY(X, minimum, T, a > b || b != b ? b : a)                                  \
  BINARY(X, squared_difference, T, (a - b) * (a - b))                             \
  BINARY(X, prelu, T, a >= 0 ? a : a * b)                                         \
  UNARY(X, neg, T, -a)                                                            \
  UNARY(X, sign, T, a != a ? a : (a > 0) - (a < 0))                               \
  X(bucketize_##T, i32, T, u8, u8, bucket(a, p))

#define INTEGER_OPS(X, T)                                                                       \
  REAL_OPS(X, T)                                                                                \
  BINARY(X, div, T, FAIL_IF(b == 0, QUOTIENT(a, b)))                                            \
  BINARY(X, fmod, T, FAIL_IF(b == 0, REMAINDER(a, b)))                                          \
  BINARY(X, floor_div, T, FAIL_IF(b == 0, QUOTIENT(a, b) - OPPOSED((T)REMAINDER(a, b), b)))     \
  FROM_FLOAT(X, f32, T) FROM_FLOAT(X, f64, T)                                                   \
  BINARY(X, floor_mod, T, FAIL_IF(b == 0, FLOORED(REMAINDER(a, b), b)))                         \
  BINARY(X, pow, T, FAIL_IF(b < 0, integer_power(a, b)))                                        \
  BINARY(X, right_shift, T, a >> (b < 0 ? 0 : (u64)b < BITS(a) ? b : BITS(a) - 1))              \
  UNARY(X, abs, T, a < 0 ? -a : a)

// These see only bits, so signed integers and bools run them too.
#define UNSIGNED_OPS(X, T)                                                              \
  INTEGER_OPS(X, T)                                                                     \
  BINARY(X, bitwise_and, T, a & b) BINARY(X, bitwise_or, T, a | b)                      \
  BINARY(X, bitwise_xor, T, a ^ b) UNARY(X, bitwise_not, T, ~a)                         \
  BINARY(X, left_shift, T, b < BITS(a) ? (u64)a << b : 0)                               \
  X(select_##T, T, u8, T, T, a ? b : c)

#define FLOAT_OPS(X, T)                                                                         \
  REAL_OPS(X, T)                                                                                \
  BINARY(X, div, T, a / b) BINARY(X, floor_div, T, floor((f64)a / b))                           \
  BINARY(X, fmod, T, CALL2(fmod, a, b)) BINARY(X, floor_mod, T, FLOORED(CALL2(fmod, a, b), b))  \
  BINARY(X, pow, T, CALL2(pow, a, b)) BINARY(X, atan2, T, CALL2(atan2, a, b))                   \
  FROM_LIBM(X, ceil, T) FROM_LIBM(X, floor, T) FROM_LIBM(X, sqrt, T) FROM_LIBM(X, exp, T)       \
  FROM_LIBM(X, log, T) FROM_LIBM(X, log1p, T) FROM_LIBM(X, erf, T)                              \
  FROM_LIBM(X, sin, T) FROM_LIBM(X, cos, T) FROM_LIBM(X, tan, T)                                \
  FROM_LIBM(X, asin, T) FROM_LIBM(X, acos, T) FROM_LIBM(X, atan, T)                             \
  FROM_LIBM(X, sinh, T) FROM_LIBM(X, cosh, T) FROM_LIBM(X, tanh, T)                             \
  FROM_LIBM(X, asinh, T) FROM_LIBM(X, acosh, T) FROM_LIBM(X, atanh, T)                          \
  UNARY(X, round, T, CALL(rint, a)) UNARY(X, abs, T, CALL(fabs, a))                             \
  UNARY(X, rsqrt, T, 1 / CALL(sqrt, a))                                                         \
  UNARY(X, leaky_relu, T, a > 0 ? a : a * (T)p->alpha)                                          \
  UNARY(X, elu, T, a < 0 ? CALL(expm1, a) : a)                                                  \
  UNARY(X, logistic, T, 1 / (1 + CALL(exp, -a)))                                                \
  UNARY(X, hard_swish, T, a * (a > 3 ? 6 : a < -3 ? 0 : a + 3) / 6)                             \
  UNARY(X, gelu, T, a / 2 * CALL(erfc, a * (T)-M_SQRT1_2))                                      \
  UNARY(X, tanh_gelu, T,                                                                        \
        a / 2 * (1 + CALL(tanh, (T)(M_2_SQRTPI * M_SQRT1_2) * (a + (T)0.044715 * a * a * a))))  \
  UNARY(X, fake_quant, T,                                                                       \
        CALL(round, ((T)(a != a ? a : bounded(a, p)) - (T)p->low) * (1 / (T)p->alpha)) *        \
            (T)p->alpha + (T)p->low)

// The operands after the first are scales and zero points.
#define SCALING_OPS(X, T)                                                                  \
  X(quantize_##T, T, f32, f32, i32, bounded((f64)roundf(a / b) + c, p))                    \
  X(dequantize_##T, f32, T, f32, i32, (f64)b * ((i64)a - c))                               \
  X(requantize_##T, T, i32, u8, u8, REQUANTIZED(CENTRED(0, a)))

#define QUANTIZED_OPS(X, T)                                                                     \
  SCALING_OPS(X, T)                                                                             \
  BINARY(X, add, T, REQUANTIZED(ALIGNED(0, a) + ALIGNED(1, b)))                                 \
  BINARY(X, sub, T, REQUANTIZED(ALIGNED(0, a) - ALIGNED(1, b)))                                 \
  BINARY(X, mul, T, REQUANTIZED(CENTRED(0, a) * CENTRED(1, b)))                                 \
  BINARY(X, div, T, FAIL_IF(CENTRED(1, b) == 0,                                                 \
         STORED(rescaled_quotient(CENTRED(0, a), CENTRED(1, b), p->rescales[2]))))              \
  BINARY(X, squared_difference, T,                                                              \
         ({ i32 gap = ALIGNED(0, a) - ALIGNED(1, b); REQUANTIZED(gap * gap); }))                \
  BINARY(X, prelu, T, STORED(CENTRED(0, a) >= 0 ? rescaled(CENTRED(0, a), p->rescales[0])       \
                             : rescaled(CENTRED(0, a) * CENTRED(1, b), p->rescales[1])))

// A bool may hold any byte.
#define CASTS_TO(X, T)                                                                          \
  X(cast_i8_##T, T, i8, u8, u8, a) X(cast_u8_##T, T, u8, u8, u8, a)                             \
  X(cast_i16_##T, T, i16, u8, u8, a) X(cast_i32_##T, T, i32, u8, u8, a)                         \
  X(cast_i64_##T, T, i64, u8, u8, a) X(cast_bool_##T, T, u8, u8, u8, a != 0)                    \
  X(cast_##T##_bool, u8, T, u8, u8, a != 0)

#define LOOKUP(X, from, to) \
  X(lookup_##from##_##to, u##to, u##from, u8, u8, ((const u##to *)p->table)[a])

#define SCALAR_LOOPS(X)                                                                    \
  FLOAT_OPS(X, f32) FLOAT_OPS(X, f64) COMPLEX_OPS(X, c64, f32) COMPLEX_OPS(X, c128, f64)   \
  INTEGER_OPS(X, i8) INTEGER_OPS(X, i16) INTEGER_OPS(X, i32) INTEGER_OPS(X, i64)           \
  UNSIGNED_OPS(X, u8) UNSIGNED_OPS(X, u16) UNSIGNED_OPS(X, u32) UNSIGNED_OPS(X, u64)       \
  QUANTIZED_OPS(X, qi8) QUANTIZED_OPS(X, qu8) QUANTIZED_OPS(X, qi16)                       \
  COMPARISONS(X, qi8, ALIGNED(0, a), ALIGNED(1, b))                                        \
  COMPARISONS(X, qu8, ALIGNED(0, a), ALIGNED(1, b))                                        \
  COMPARISONS(X, qi16, ALIGNED(0, a), ALIGNED(1, b))                                       \
  SCALING_OPS(X, qu16) SCALING_OPS(X, qi32) SCALING_OPS(X, qu32)                           \
  CASTS_TO(X, f32) CASTS_TO(X, i32) CASTS_TO(X, i64)                                       \
  LOOKUP(X, 8, 8) LOOKUP(X, 8, 16) LOOKUP(X, 8, 32)                                        \
  LOOKUP(X, 16, 8) LOOKUP(X, 16, 16) LOOKUP(X, 16, 32)

// An operand that the expression does not name is never loaded once this is optimized, and always
// points at something readable.
#define OPERAND(T, name, k, moves) \
  T name;                          \
  memcpy(&name, row.operands[k] + i * (moves) * sizeof name, sizeof name);
#define EACH_ELEMENT(a_moves, b_moves, c_moves, Result, A, B, C, y)                       \
  for (size_t i = 0; i < row.count; i++) {                                                \
    OPERAND(A, a, 0, a_moves) OPERAND(B, b, 1, b_moves) OPERAND(C, c, 2, c_moves)         \
    Result result = y;                                                                    \
    memcpy(row.result + i * sizeof result, &result, sizeof result);                       \
  }
#define ENTRY(name, ...) {#name, name##_row},

#ifndef ISA
#define DEFINE(name, ...)                                                   \
  static int name##_row(const Row *given, const void *parameters) {         \
    const Row row = *given;                                                 \
    __attribute__((unused)) const Parameters *restrict p = parameters;      \
    EACH_ELEMENT(row.moves[0], row.moves[1], row.moves[2], __VA_ARGS__)     \
    return 0;                                                               \
  }
SCALAR_LOOPS(DEFINE)

static const NamedLoop scalar_loops[] = {SCALAR_LOOPS(ENTRY){0}};
#endif
