// Vectors of 32-bit lanes, and the few primitives that C's vector extensions cannot express.
#pragma once
#include <string.h>

#include "isa.h"

// LANES comes from meson.build, with NEON for that set. More than four means AVX2 or AVX-512.
#if LANES > 4
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>
#elif defined(NEON)
#include <arm_neon.h>
#endif
#if LANES == 16 || defined(__aarch64__)
#define REGISTERS 32
#else
#define REGISTERS 16
#endif

#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define VECTOR(type) type __attribute__((vector_size(LANES * sizeof(type))))
typedef VECTOR(float) vf32;
typedef VECTOR(double) vf64;
typedef VECTOR(int64_t) vi64;
typedef VECTOR(int32_t) vi32;
typedef VECTOR(uint32_t) vu32;
typedef VECTOR(int16_t) vi16;
typedef VECTOR(int8_t) vi8;
typedef VECTOR(uint8_t) vu8;

// Nothing is assumed about alignment.
INLINE vf32 load_f32(const void *p) { vf32 v; memcpy(&v, p, sizeof v); return v; }
INLINE vi32 load_i32(const void *p) { vi32 v; memcpy(&v, p, sizeof v); return v; }
INLINE vf32 splat_f32(float x) { return x - (vf32){0}; }
INLINE vi32 splat_i32(int32_t x) { return x + (vi32){0}; }
INLINE vi32 splat_at(const void *p) { int32_t x; memcpy(&x, p, 4); return splat_i32(x); }
INLINE vi32 select_i32(vi32 mask, vi32 yes, vi32 no) { return (yes & mask) | (no & ~mask); }

// Writes the first `count` lanes, and never a byte more.
INLINE void store_32(void *p, vi32 v, size_t count) {
  if (__builtin_expect(count >= LANES, 1)) {
    memcpy(p, &v, sizeof v);
    return;
  }
#if LANES == 16
  _mm512_mask_storeu_epi32(p, (1u << count) - 1, (__m512i)v);
#elif LANES == 8
  _mm256_maskstore_epi32(p, (__m256i)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count), (__m256i)v);
#else
  for (size_t i = 0; i < count; i++) memcpy((char *)p + 4 * i, (char *)&v + 4 * i, 4);
#endif
}

// Writes the low byte of the first `count` lanes.
INLINE void store_8(void *p, vi32 v, size_t count) {
#if LANES == 16
  _mm512_mask_cvtepi32_storeu_epi8(p, count >= LANES ? 0xffff : (1u << count) - 1, (__m512i)v);
#else
#if LANES == 8
  __m256i low = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));
  __m128i bytes = _mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
  uint64_t word = _mm_cvtsi128_si64(bytes);
#elif defined(NEON)
  uint32_t word = ((vu32)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)splat_i32(0x0c080400)))[0];
#else
  uint32_t word = (uint32_t) __builtin_convertvector(v, vi8);
#endif
  if (__builtin_expect(count >= LANES, 1)) memcpy(p, &word, LANES);
  else for (size_t i = 0; i < count; i++) ((uint8_t *)p)[i] = word >> 8 * i;
#endif
}

#if LANES == 16
#define X86(name) _mm512_##name
typedef __m512i native_int;
#elif LANES == 8
#define X86(name) _mm256_##name
typedef __m256i native_int;
#elif defined(__x86_64__)
#define X86(name) _mm_##name
typedef __m128i native_int;
#endif

#if LANES > 4
// Packing works within each 16 bytes. This puts four vectors that were packed into one in order.
INLINE vi32 in_order(native_int packed) {
#if LANES == 16
  const vi32 from = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return (vi32)_mm512_permutexvar_epi32((__m512i)from, packed);
#else
  return (vi32)_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#endif
}
#endif

INLINE vf32 multiply_add(vf32 a, vf32 b, vf32 sum) {
#if LANES > 4
  return X86(fmadd_ps)(a, b, sum);
#elif defined(NEON)
  return vfmaq_f32(sum, a, b);
#else
  return a * b + sum;
#endif
}

// A NaN stays a NaN.
INLINE vf32 clamp_f32(vf32 x, vf32 low, vf32 high) {
#ifdef X86
  return X86(min_ps)(high, X86(max_ps)(low, x));
#else
  vf32 raised = (vf32)select_i32(x < low, (vi32)low, (vi32)x);
  return (vf32)select_i32(raised > high, (vi32)high, (vi32)raised);
#endif
}

INLINE vi32 clamp_i32(vi32 x, vi32 low, vi32 high) {
#if LANES > 4
  return (vi32)X86(min_epi32)(X86(max_epi32)((native_int)x, (native_int)low), (native_int)high);
#elif defined(NEON)
  return vminq_s32(vmaxq_s32(x, low), high);
#else
  vi32 raised = select_i32(x < low, low, x);
  return select_i32(raised > high, high, raised);
#endif
}

// Each lane holds two int16; adds their dot product to `sum`.
INLINE vi32 dot_pairs(vi32 a, vi32 b, vi32 sum) {
#if LANES == 16
  return (vi32)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif defined(X86)
  return sum + (vi32)X86(madd_epi16)((native_int)a, (native_int)b);
#elif defined(NEON)
  const int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
  return sum + vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
#else
  return sum + (a << 16 >> 16) * (b << 16 >> 16) + (a >> 16) * (b >> 16);
#endif
}

// Each lane holds four bytes in `a` and four int8 in `b`; adds their dot product to `sum`.
// The bytes are uint8 less QUAD_OFFSET: VNNI takes them unsigned, and NEON signed.
#ifdef NEON
#define HAS_DOT_QUADS 1
#define QUAD_OFFSET 128
#else
#define HAS_DOT_QUADS (LANES > 4)
#define QUAD_OFFSET 0
#endif
// The largest sum of two neighbouring int8 that is safe: AVX2 adds their products in 16 bits.
#define QUAD_PAIR_LIMIT (LANES == 8 ? 128 : 256)
INLINE vi32 dot_quads(vi32 a, vi32 b, vi32 sum) {
#if LANES == 16
  return (vi32)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif LANES == 8
  return dot_pairs((vi32)_mm256_maddubs_epi16((__m256i)a, (__m256i)b), splat_i32(0x10001), sum);
#elif defined(NEON)
  return vdotq_s32(sum, (int8x16_t)a, (int8x16_t)b);
#else
  __builtin_trap();
#endif
}

// (x · q + 2^30) >> 31, in 64 bits. q is not negative.
INLINE vi32 rounding_high_multiply(vi32 x, vi32 q) {
#if LANES > 4
  typedef uint64_t halves __attribute__((vector_size(4 * LANES)));
  native_int x_odd = (native_int)((halves)x >> 32), q_odd = (native_int)((halves)q >> 32);
  halves even = ((halves)X86(mul_epi32)((native_int)x, (native_int)q) + (1 << 30)) >> 31;
  halves odd = ((halves)X86(mul_epi32)(x_odd, q_odd) + (1 << 30)) << 1;
#if LANES == 16
  return (vi32)_mm512_mask_blend_epi32(0xaaaa, (__m512i)even, (__m512i)odd);
#else
  return (vi32)_mm256_blend_epi32((__m256i)even, (__m256i)odd, 0xaa);
#endif
#elif defined(NEON)
  return vqrdmulhq_s32(x, q);
#else
  vi64 product = __builtin_convertvector(x, vi64) * __builtin_convertvector(q, vi64);
  return __builtin_convertvector((product + (1 << 30)) >> 31, vi32);
#endif
}

// x / 2^shift, ties away from zero. `mask` is 2^shift − 1.
INLINE vi32 rounding_shift(vi32 x, vi32 shift, vi32 mask) {
  vi32 threshold = (mask >> 1) - (x >> 31);
  return (x >> shift) - ((x & mask) > threshold);
}
