// AVX-512 for processors without it: -Demulate_avx512=true puts this before each micro-kernel.
// SIMDe has most of the intrinsics. The rest are here, and like the real ones they touch no byte
// that their mask leaves out. An intrinsic that neither has fails to compile.
#pragma once
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// Emulated vectors take minutes to compile if every loop is specialized and unrolled.
#define INLINE static inline
#define UNROLL

#define EMULATED static __attribute__((unused, noinline))
#define VECTOR_OF(type, bytes) type __attribute__((vector_size(bytes)))

#define WIDENING(name, From, To)                                                 \
  EMULATED __m512i emulated_##name(VECTOR_OF(From, 64 * sizeof(From) / sizeof(To)) x) { \
    return (__m512i) __builtin_convertvector(x, VECTOR_OF(To, 64));               \
  }
WIDENING(cvtepi8_epi32, int8_t, int32_t)
WIDENING(cvtepu8_epi32, uint8_t, int32_t)
WIDENING(cvtepi16_epi32, int16_t, int32_t)
WIDENING(cvtepu8_epi16, uint8_t, int16_t)
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi16_epi32
#define _mm512_cvtepi8_epi32(x) emulated_cvtepi8_epi32((VECTOR_OF(int8_t, 16))(x))
#define _mm512_cvtepu8_epi32(x) emulated_cvtepu8_epi32((VECTOR_OF(uint8_t, 16))(x))
#define _mm512_cvtepi16_epi32(x) emulated_cvtepi16_epi32((VECTOR_OF(int16_t, 32))(x))
#define _mm512_cvtepu8_epi16(x) emulated_cvtepu8_epi16((VECTOR_OF(uint8_t, 32))(x))

// Conversions of floats are the 256-bit instruction twice, which keeps their corner cases.
typedef union { __m512 floats; __m512i ints; __m256 float_half[2]; __m256i int_half[2]; } Halves;
typedef union { __m256i whole; __m128i half[2]; } Quarters;

EMULATED __m512i emulated_cvtps_epi32(__m512 x) {
  Halves h = {.floats = x};
  for (int i = 0; i < 2; i++) h.int_half[i] = _mm256_cvtps_epi32(h.float_half[i]);
  return h.ints;
}

EMULATED __m512 emulated_cvtph_ps(__m256i x) {
  Halves h;
  for (int i = 0; i < 2; i++) h.float_half[i] = _mm256_cvtph_ps((Quarters){x}.half[i]);
  return h.floats;
}

EMULATED __m256i emulated_cvtps_ph(__m512 x, int rounding) {
  if (rounding != _MM_FROUND_TO_NEAREST_INT) __builtin_trap();
  Quarters q;
  for (int i = 0; i < 2; i++)
    q.half[i] = _mm256_cvtps_ph((Halves){x}.float_half[i], _MM_FROUND_TO_NEAREST_INT);
  return q.whole;
}

EMULATED __m512i emulated_maskz_loadu_epi8(uint64_t mask, const void *p) {
  VECTOR_OF(char, 64) bytes = {0};
  for (int i = 0; i < 64; i++)
    if (mask >> i & 1) bytes[i] = ((const char *)p)[i];
  return (__m512i)bytes;
}

// The low `size` bytes of each chosen lane.
EMULATED void emulated_store(void *p, uint16_t mask, __m512i x, size_t size) {
  for (int i = 0; i < 16; i++)
    if (mask >> i & 1) memcpy((char *)p + i * size, (char *)&x + 4 * i, size);
}

EMULATED uint16_t emulated_testn_epi32_mask(__m512i a, __m512i b) {
  const VECTOR_OF(int32_t, 64) both = (VECTOR_OF(int32_t, 64))(a & b);
  uint16_t mask = 0;
  for (int i = 0; i < 16; i++) mask |= !both[i] << i;
  return mask;
}

EMULATED __m512i emulated_shuffle_epi32(__m512i x, int order) {
  VECTOR_OF(int32_t, 64) from = (VECTOR_OF(int32_t, 64))x, to;
  for (int i = 0; i < 16; i++) to[i] = from[i / 4 * 4 + (order >> i % 4 * 2 & 3)];
  return (__m512i)to;
}

EMULATED void emulated_store_bytes(void *p, uint16_t mask, __m128i x) {
  for (int i = 0; i < 16; i++)
    if (mask >> i & 1) ((char *)p)[i] = ((char *)&x)[i];
}

#undef _mm512_shuffle_epi32
#undef _mm512_mask_shuffle_epi32
#undef _mm512_mask_srli_epi16
#undef _mm_mask_storeu_epi8
#undef _mm512_cvtps_epi32
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_maskz_loadu_epi8
#undef _mm512_mask_storeu_epi32
#undef _mm512_mask_cvtepi32_storeu_epi8
#undef _mm512_testn_epi32_mask
#define _mm512_shuffle_epi32 emulated_shuffle_epi32
#define _mm512_mask_shuffle_epi32(other, mask, x, order) \
  _mm512_mask_blend_epi32(mask, other, emulated_shuffle_epi32(x, order))
#define _mm512_mask_srli_epi16(other, mask, x, bits) \
  _mm512_mask_blend_epi16(mask, other, _mm512_srli_epi16(x, bits))
#define _mm_mask_storeu_epi8 emulated_store_bytes
#define _mm512_cvtps_epi32 emulated_cvtps_epi32
#define _mm512_cvtph_ps emulated_cvtph_ps
#define _mm512_cvtps_ph emulated_cvtps_ph
#define _mm512_maskz_loadu_epi8 emulated_maskz_loadu_epi8
#define _mm512_mask_storeu_epi32(p, mask, x) emulated_store(p, mask, x, 4)
#define _mm512_mask_cvtepi32_storeu_epi8(p, mask, x) emulated_store(p, mask, x, 1)
#define _mm512_testn_epi32_mask emulated_testn_epi32_mask
