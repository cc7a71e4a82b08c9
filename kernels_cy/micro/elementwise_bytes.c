// The quantized 8-bit ops that are worth vectors. Each has the bits of its scalar twin.
#include "elementwise.h"

// A block is four vectors, which fill one with bytes.
enum { BLOCK = 4 * LANES };

INLINE vi32 widened(const char *p, size_t count, int is_signed) {
  vi32 bytes = load_first(p, count, 1);
#if LANES > 4
  __m128i low;
  memcpy(&low, &bytes, sizeof low);
  return (vi32)(is_signed ? X86(cvtepi8_epi32)(low) : X86(cvtepu8_epi32)(low));
#else
  vi32 spread = (vi32){bytes[0] << 24, bytes[0] << 16, bytes[0] << 8, bytes[0]};
  return is_signed ? spread >> 24 : (vi32)((vu32)spread >> 24);
#endif
}

INLINE vi32 bytes_at(const Row *row, int operand, size_t i, size_t count, int is_signed) {
  const char *p = row->operands[operand];
  if (row->moves[operand]) return widened(p + i, count, is_signed);
  return splat_i32(is_signed ? *(const int8_t *)p : *(const uint8_t *)p);
}

typedef struct { vi32 low, high; } Bounds;

INLINE Bounds bounds_of(const Parameters *p) {
  return (Bounds){splat_i32(p->low), splat_i32(p->high)};
}

INLINE void store_block(char *target, const vi32 values[4], Bounds bounds, int is_signed) {
#if LANES > 4
  const native_int first = X86(packs_epi32)((native_int)values[0], (native_int)values[1]);
  const native_int second = X86(packs_epi32)((native_int)values[2], (native_int)values[3]);
  const native_int low = X86(set1_epi8)(bounds.low[0]), high = X86(set1_epi8)(bounds.high[0]);
  const vi32 bytes = in_order(
      is_signed ? X86(min_epi8)(X86(max_epi8)(X86(packs_epi16)(first, second), low), high)
                : X86(min_epu8)(X86(max_epu8)(X86(packus_epi16)(first, second), low), high));
  memcpy(target, &bytes, BLOCK);
#else
  UNROLL for (int k = 0; k < 4; k++)
    store_8(target + k * LANES, clamp_i32(values[k], bounds.low, bounds.high), LANES);
#endif
}

// Stores `fine >> shift` for all of `row`, but `exact` near a vector whose `fine` has none of the
// bits of `certain`. Both are expressions of the place `at` and of `count`.
#define STORE_BYTES(fine, shift, certain, exact)                                \
  const Bounds bounds = bounds_of(p);                                           \
  size_t i = 0;                                                                 \
  for (; i + BLOCK <= row.count; i += BLOCK) {                                  \
    vi32 values[4], least = {0};                                                \
    UNROLL for (int k = 0; k < 4; k++) {                                        \
      const size_t at = i + k * LANES, count = LANES;                           \
      const vi32 precise = fine;                                                \
      least = k ? smaller(least, precise & (certain)) : precise & (certain);    \
      values[k] = precise >> (shift);                                           \
    }                                                                           \
    if (__builtin_expect((certain) != ALWAYS && any_zero(least), 0)) {          \
      UNROLL for (int k = 0; k < 4; k++) {                                      \
        const size_t at = i + k * LANES, count = LANES;                         \
        values[k] = exact;                                                      \
      }                                                                         \
    }                                                                           \
    store_block(row.result + i, values, bounds, is_signed);                     \
  }                                                                             \
  for (size_t at = i; at < row.count; at += LANES) {                            \
    const size_t count = row.count - at;                                        \
    store_8(row.result + at, clamp_i32(exact, bounds.low, bounds.high), count); \
  }
enum { ALWAYS = -1 };

#define A bytes_at(&row, 0, at, count, is_signed)
#define B bytes_at(&row, 1, at, count, is_signed)

// For multipliers below one.
INLINE vi32 scaled_down(vi32 x, Rescale r) {
  vi32 high = rounding_high_multiply(x, splat_i32(r.multiplier));
  return rounding_shift(high, splat_i32(-r.exponent), splat_i32((1u << -r.exponent) - 1));
}

static __attribute__((noinline)) vi32 exact_sum(vi32 a, vi32 b, const Parameters *p, int subtract) {
  a = scaled_down((a - p->zero_points[0]) << p->headroom, p->rescales[0]);
  b = scaled_down((b - p->zero_points[1]) << p->headroom, p->rescales[1]);
  return scaled_down(subtract ? a - b : a + b, p->rescales[2]) + p->zero_points[2];
}

INLINE vi32 smaller(vi32 a, vi32 b) {
#if LANES > 4
  return (vi32)X86(min_epi32)((native_int)a, (native_int)b);
#else
  return select_i32(a < b, a, b);
#endif
}

// The reference rounds four times. Rounding once gives the same value unless the sum is all but a
// tie, and only then is its way taken.
INLINE void sum(Row row, const Parameters *p, int is_signed, int subtract) {
  const Shortcut s = p->shortcut;
  const vi32 shift = splat_i32(s.shift);
  STORE_BYTES(A * s.weights[0] + B * s.weights[1] + s.bias, shift, s.certain & INT32_MAX,
              exact_sum(A, B, p, subtract))
}

INLINE void add(Row row, const Parameters *p, int is_signed) { sum(row, p, is_signed, 0); }
INLINE void sub(Row row, const Parameters *p, int is_signed) { sum(row, p, is_signed, 1); }

// The offset rounds the shift and adds the zero point at once; the sign sends ties away from zero.
INLINE vi32 unshifted(vi32 product, vi32 multiplier, vi32 offset) {
  return rounding_high_multiply(product, multiplier) + (product >> 31) + offset;
}

// For multipliers below a half.
INLINE void mul(Row row, const Parameters *p, int is_signed) {
  const int32_t zero_a = p->zero_points[0], zero_b = p->zero_points[1];
  const vi32 multiplier = splat_i32(p->rescales[2].multiplier);
  const vi32 shift = splat_i32(-p->rescales[2].exponent);
  const vi32 offset = splat_i32(2 * p->zero_points[2] + 1) << (shift - 1);
#define PRODUCT unshifted((A - zero_a) * (B - zero_b), multiplier, offset)
  STORE_BYTES(PRODUCT, shift, ALWAYS, PRODUCT >> shift)
}

// A NaN becomes the lowest quantized value.
INLINE vi32 rounded(vf32 lsbs) {
  lsbs = at_most_f32(at_least_f32(splat_f32(-1e9f), lsbs), splat_f32(1e9f));
  return __builtin_convertvector(lsbs + with_sign_of(splat_f32(0.49999997f), lsbs), vi32);
}

// The operands after the first are scales, and zero points as int32.
INLINE void quantize(Row row, const Parameters *p, int is_signed) {
#define X floats_at(&row, 0, at, count)
#define EXACT (rounded(X / floats_at(&row, 1, at, count)) + (vi32)floats_at(&row, 2, at, count))
#ifdef X86
  // Multiplying is within 2 / 2^14 of dividing, which matters only near a tie. A NaN or an overflow
  // converts to a lone sign bit, so it counts as one.
  const int32_t zero = *(const int32_t *)row.operands[2];
  if (!row.moves[1] && !row.moves[2] && zero >= p->low && zero <= p->high) {
    const vf32 inverse = splat_f32(0x4000 / *(const float *)row.operands[1]);
    const vf32 offset = splat_f32(zero * 0x4000 + 0x2000 + 4);
    STORE_BYTES((vi32)X86(cvtps_epi32)(multiply_add(X, inverse, offset)), 14, 0x3ff8, EXACT)
    return;
  }
#endif
  STORE_BYTES(EXACT, 0, ALWAYS, EXACT)
#undef X
}

INLINE vf32 nearest_even(vf32 x) {
#if LANES == 16
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT);
#elif LANES == 8
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT);
#else
  for (int i = 0; i < LANES; i++) x[i] = __builtin_rintf(x[i]);
  return x;
#endif
}

// Here the zero points are floats.
INLINE void quantize_by(Row row, const Parameters *p, int is_signed) {
#define OPERAND(k) floats_at(&row, k, at, count)
#define TO_EVEN rounded(nearest_even(OPERAND(0) / OPERAND(1)) + OPERAND(2))
  STORE_BYTES(TO_EVEN, 0, ALWAYS, TO_EVEN)
}

INLINE void dequantize(Row row, const Parameters *p, int is_signed) {
  EACH_BLOCK(row, LANES, const size_t at = i; vi32 lsbs = A - (vi32)floats_at(&row, 2, i, count);
             vf32 real = __builtin_convertvector(lsbs, vf32) * floats_at(&row, 1, i, count);
             store_32(row.result + 4 * i, (vi32)real, count))
}

static int lookup(const Row *given, const void *parameters) {
  const Row row = *given;
  const uint8_t *table = ((const Parameters *)parameters)->table;
  size_t i = 0;
#if LANES == 16
  // The table as 128 pairs of entries, of which two permutes reach all.
  __m512i pairs[4];
  memcpy(pairs, table, sizeof pairs);
  for (; i + 32 <= row.count; i += 32) {
    const __m512i index = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)(row.operands[0] + i)));
    const __m512i pair = _mm512_srli_epi16(index, 1);
    __m512i found = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(0x80)),
                                            _mm512_permutex2var_epi16(pairs[0], pair, pairs[1]),
                                            _mm512_permutex2var_epi16(pairs[2], pair, pairs[3]));
    found = _mm512_mask_srli_epi16(found, _mm512_test_epi16_mask(index, _mm512_set1_epi16(1)), found, 8);
    _mm256_storeu_si256((void *)(row.result + i), _mm512_cvtepi16_epi8(found));
  }
#elif LANES == 8
  // A shuffle looks up sixteen entries, and gives zero where the index has its top bit set.
  for (; i + 32 <= row.count; i += 32) {
    __m256i index = _mm256_loadu_si256((const void *)(row.operands[0] + i)), low = {0}, high = {0};
    __m256i rest = _mm256_and_si256(index, _mm256_set1_epi8(0x7f));
    UNROLL for (int k = 0; k < 8; k++) {
      __m256i here = _mm256_adds_epu8(rest, _mm256_set1_epi8(0x70));
#define ENTRIES(k) _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + 16 * (k))))
      low |= _mm256_shuffle_epi8(ENTRIES(k), here);
      high |= _mm256_shuffle_epi8(ENTRIES(k + 8), here);
      rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256((void *)(row.result + i), _mm256_blendv_epi8(low, high, index));
  }
#endif
  for (; i < row.count; i++) row.result[i] = table[(uint8_t)row.operands[0][i]];
  return 0;
}

// The common ways for operands to move get a copy of the loop that knows them.
#define MOVING(first, second, third, call)                                            \
  if (row.moves[0] == first && row.moves[1] == second && row.moves[2] == third) {     \
    row.moves[0] = first, row.moves[1] = second, row.moves[2] = third;                \
    call;                                                                             \
  } else
#define LOOP(name, type, is_signed, is_binary)                 \
  static int name##_##type(const Row *given, const void *p) {  \
    Row row = *given;                                          \
    if (is_binary) row.moves[2] = 0;                           \
    MOVING(1, 0, 0, name(row, p, is_signed))                   \
    MOVING(1, 1, !is_binary, name(row, p, is_signed))          \
    name(row, p, is_signed);                                   \
    return 0;                                                  \
  }
#define ENTRY(name, type, ...) {#name "_" #type, name##_##type},
#define BOTH(X, name, is_binary) X(name, qi8, 1, is_binary) X(name, qu8, 0, is_binary)
#define OPS(X)                                                         \
  BOTH(X, add, 1) BOTH(X, sub, 1) BOTH(X, mul, 1) BOTH(X, quantize, 0) \
  BOTH(X, quantize_by, 0) BOTH(X, dequantize, 0)
OPS(LOOP)

static const NamedLoop loops[] = {OPS(ENTRY){"lookup_8_8", lookup}, {0}};
const LoopList FOR_THIS_ISA(byte_loops) = {loops};
