// The float32 ops that are worth vectors, and float16 conversion.
#include "elementwise.h"
#include "wide_math.h"

INLINE vf32 sqrt_f32(vf32 x) {
#ifdef X86
  return X86(sqrt_ps)(x);
#else
  for (int i = 0; i < LANES; i++) x[i] = __builtin_sqrtf(x[i]);
  return x;
#endif
}

// `fast`, except that libm does the lanes that are not `usual`.
#define OR_LIBM(usual, fast, scalar)                                          \
  ({                                                                          \
    const vi32 sound = usual;                                                 \
    vf32 y = fast;                                                            \
    if (__builtin_expect(any_zero(sound), 0))                                 \
      for (size_t k = 0; k < count; k++)                                      \
        if (!sound[k]) y[k] = scalar;                                         \
    y;                                                                        \
  })

#define CLAMPED(x) clamp_f32(x, low, high)
#define BINARY_OPS(X)                                                         \
  X(add, CLAMPED(a + b))                                                      \
  X(sub, CLAMPED(a - b))                                                      \
  X(mul, CLAMPED(a * b))                                                      \
  X(div, CLAMPED(a / b))                                                      \
  X(maximum, select_f32(b != b, b, at_least_f32(a, b)))                       \
  X(minimum, select_f32(b != b, b, at_most_f32(a, b)))                        \
  X(squared_difference, (a - b) * (a - b))                                    \
  X(pow, OR_LIBM(is_positive_normal(a) & is_moderate(b), pow_f32(a, b),       \
                 __builtin_powf(a[k], b[k])))                                 \
  X(prelu, select_f32(a >= 0, a, a * b))

#define UNARY_OPS(X)                                                                        \
  X(clamp, CLAMPED(x))                                                                      \
  X(leaky_relu, select_f32(x > 0, x, x * alpha))                                            \
  X(elu, select_f32(x < 0, expm1_nonpositive_f32(x), x))                                    \
  X(hard_swish, x * (clamp_f32(x + 3, splat_f32(0), splat_f32(6)) * (1.0f / 6)))            \
  X(gelu, x * normal_cdf_f32(x))                                                            \
  X(tanh_gelu, x * logistic_f32(x * POLYNOMIAL(x * x, 1.59576912f, 0.0713548163f)))         \
  X(logistic, logistic_f32(x))                                                              \
  X(tanh, tanh_f32(x))                                                                      \
  X(erf, erf_f32(x))                                                                        \
  X(exp, exp_f32(x))                                                                        \
  X(log, OR_LIBM(is_positive_normal(x), narrow(wide_log(x)), __builtin_logf(x[k])))         \
  X(sin, OR_LIBM(is_moderate(x), sine(x, 0), __builtin_sinf(x[k])))                         \
  X(cos, OR_LIBM(is_moderate(x), sine(x, 0.5), __builtin_cosf(x[k])))                       \
  X(abs, abs_f32(x))                                                                        \
  X(neg, -x)                                                                                \
  X(sqrt, sqrt_f32(x))                                                                      \
  X(rsqrt, 1 / sqrt_f32(x))

#define LOOP(name, ...)                                                                      \
  static int name##_row(const Row *given, const void *parameters) {                          \
    const Row row = *given;                                                                  \
    const Parameters *p = parameters;                                                        \
    __attribute__((unused)) const vf32 low = splat_f32(p->low), high = splat_f32(p->high),   \
                                       alpha = splat_f32(p->alpha);                          \
    __VA_ARGS__;                                                                             \
    return 0;                                                                                \
  }
#define STORE(y) store_32(row.result + 4 * i, (vi32)(y), count)
#define BINARY(name, y)                                                                      \
  LOOP(name, EACH_BLOCK(row, LANES, vf32 a = floats_at(&row, 0, i, count);                   \
                        vf32 b = floats_at(&row, 1, i, count); STORE(y)))
#define UNARY(name, y)                                                                       \
  LOOP(name, EACH_BLOCK(row, LANES,                                                          \
                        vf32 x = (vf32)load_first(row.operands[0] + 4 * i, count, 4); STORE(y)))
BINARY_OPS(BINARY)
UNARY_OPS(UNARY)

#if LANES > 4
#if LANES == 16
#define LOW_HALF(v) _mm512_castsi512_si256((__m512i)(v))
#else
#define LOW_HALF(v) _mm256_castsi256_si128((__m256i)(v))
#endif
LOOP(widen, EACH_BLOCK(row, LANES, vi32 halves = load_first(row.operands[0] + 2 * i, count, 2);
                       STORE(X86(cvtph_ps)(LOW_HALF(halves)))))
LOOP(narrow, EACH_BLOCK(row, LANES, vf32 x = (vf32)load_first(row.operands[0] + 4 * i, count, 4);
                        vi16 halves = (vi16)X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
                        memcpy(row.result + 2 * i, &halves, 2 * count)))
#endif

#define ENTRY(name, y) {#name "_f32", name##_row},
static const NamedLoop loops[] = {
    BINARY_OPS(ENTRY) UNARY_OPS(ENTRY)
#if LANES > 4
    {"cast_f16_f32", widen_row},
    {"cast_f32_f16", narrow_row},
#endif
    {0},
};
const LoopList FOR_THIS_ISA(float_loops) = {loops};
