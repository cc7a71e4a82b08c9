// The last step of a layer: from accumulators to stored elements.
#pragma once
#include "isa.h"

// What a 32-bit lane of operands holds. WHOLE_FLOATS are integers whose sums float32 holds exactly.
typedef enum { FLOATS, WHOLE_FLOATS, INT16_PAIRS, INT8_QUADS } Operands;

// The bounds of a byte result, relative to its zero point.
typedef struct {
  int32_t low, high, zero_point;
  uint32_t low_pair, width_quad, least_quad; // repeated over a lane, so that one load spreads them
} ByteRange;

static inline ByteRange byte_range(int32_t low, int32_t high, int32_t zero_point) {
  if (low > high) low = high;
  return (ByteRange){low, high, zero_point, (uint16_t)low * 0x10001u,
                     (uint8_t)(high - low) * 0x1010101u, (uint8_t)(low + zero_point) * 0x1010101u};
}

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
  // Null, unless no result is below the zero point and each right shift s is at least 2. Then both
  // roundings fit in one step, which takes 2^(s − 2) and s − 1.
  const int32_t *rectified_half, *rectified_shift;
  const double *scale;
  const float *float_scale;
  float low, high; // for bytes, relative to the zero point
  ByteRange range;
} Output;

#ifdef ISA
#include "simd.h"

// A loop uses one of the two. Were it to cast one vector to and fro, GCC would keep it in memory.
typedef struct { vf32 real; vi32 whole; } Sum;

INLINE Sum bias_at(const Output *o, Operands operands, size_t channel) {
  const void *bias = (const int32_t *)o->bias + channel;
  return (Sum){operands == FLOATS ? load_f32(bias) : (vf32){0}, load_i32(bias)};
}

INLINE Sum accumulate(Operands operands, vi32 x, vi32 weights, Sum sum) {
  if (operands <= WHOLE_FLOATS) sum.real = multiply_add((vf32)x, (vf32)weights, sum.real);
  else if (operands == INT16_PAIRS) sum.whole = dot_pairs(x, weights, sum.whole);
  else sum.whole = dot_quads(x, weights, sum.whole);
  return sum;
}

INLINE void prefetch(const char *start, int bytes) {
  UNROLL for (int i = 0; i < bytes; i += 64) __builtin_prefetch(start + i);
}

INLINE size_t element_size(Rounding rounding) { return rounding <= RAW_INT32 ? 4 : 1; }

// (x · q + 2^30) >> 32, in 64 bits.
INLINE vi32 high_multiply(vi32 x, vi32 q) {
#if LANES > 4
  typedef uint64_t halves __attribute__((vector_size(4 * LANES)));
  const native_int x_odd = X86(shuffle_epi32)((native_int)x, 0xf5);
  const native_int q_odd = X86(shuffle_epi32)((native_int)q, 0xf5);
  const halves even = (halves)X86(mul_epi32)((native_int)x, (native_int)q) + (1 << 30);
  const halves odd = (halves)X86(mul_epi32)(x_odd, q_odd) + (1 << 30);
#if LANES == 16
  return (vi32)_mm512_mask_shuffle_epi32((__m512i)odd, 0x5555, (__m512i)even, 0xf5);
#else
  return (vi32)_mm256_blend_epi32((__m256i)(even >> 32), (__m256i)odd, 0xaa);
#endif
#else
  return rounding_high_multiply(x, q) >> 1;
#endif
}

INLINE void store_clamped(char *target, vi32 lsbs, size_t count, const ByteRange *range) {
  lsbs = clamp_i32(lsbs, splat_i32(range->low), splat_i32(range->high));
  store_8(target, lsbs + range->zero_point, count);
}

#if LANES > 4
// The bytes of four vectors, side by side. Counted from the least value, they saturate as they pack.
INLINE vi32 packed_bytes(const vi32 lsbs[4], const ByteRange *range) {
  const native_int low = (native_int)splat_at(&range->low_pair);
  native_int halves[2];
  UNROLL for (int i = 0; i < 2; i++) {
    halves[i] = X86(packs_epi32)((native_int)lsbs[2 * i], (native_int)lsbs[2 * i + 1]);
    halves[i] = X86(subs_epi16)(halves[i], low);
  }
  native_int bytes = X86(packus_epi16)(halves[0], halves[1]);
  bytes = X86(min_epu8)(bytes, (native_int)splat_at(&range->width_quad));
  return in_order(X86(add_epi8)(bytes, (native_int)splat_at(&range->least_quad)));
}

// One of those four. Only AVX-512 can store fewer than all of its bytes.
INLINE void store_quarter(char *target, vi32 bytes, int index, size_t count) {
#if LANES == 16
  const __m128i quarter = ((union { vi32 all; __m128i part[4]; }){bytes}).part[index];
  if (count >= LANES) memcpy(target, &quarter, LANES);
  else _mm_mask_storeu_epi8(target, (1u << count) - 1, quarter);
#else
  memcpy(target, (char *)&bytes + index * LANES, LANES);
#endif
}
#endif

INLINE vi32 requantize_fixed(const Output *o, vi32 sum, size_t channel) {
  sum = rounding_high_multiply(sum << load_i32(o->left_shift + channel),
                               load_i32(o->multiplier + channel));
  return rounding_shift(sum, load_i32(o->right_shift + channel), load_i32(o->right_mask + channel));
}

INLINE vi32 requantize_float(const Output *o, vi32 sum, size_t channel) {
  vf32 real = __builtin_convertvector(sum, vf32) * load_f32(o->float_scale + channel);
  real = clamp_f32(real, splat_f32(o->low), splat_f32(o->high));
  return (vi32)(real + 12582912.0f) - 0x4b400000; // adding 1.5 · 2^23 rounds to an integer
}

INLINE vi32 requantize_double(const Output *o, vi32 sum, size_t channel) {
  vi32 result;
  for (int i = 0; i < LANES; i++) {
    double real = MAX(MIN(sum[i] * o->scale[channel + i], 1e9), -1e9);
    result[i] = (int32_t)(real + __builtin_copysign(0.49999999999999994, real));
  }
  return result;
}

// FIXED_POINT for results that are not negative; any other comes out as at most zero.
INLINE vi32 requantize_rectified(const Output *o, vi32 sum, size_t channel) {
  const vi32 high = high_multiply(sum, load_i32(o->multiplier + channel));
  return (high + load_i32(o->rectified_half + channel)) >> load_i32(o->rectified_shift + channel);
}

#define MOST_SUMS 24
#define EACH_SUM UNROLL for (int v = 0; v < vectors; v++) UNROLL for (int r = 0; r < rows; r++)

// Where a tile of results goes: from `channel` on, in rows `stride` bytes apart. The last vector of
// a row has `tail` lanes, or all if that is more.
typedef struct { char *target; size_t channel, tail, stride; } Place;

// `finish` for integer sums in memory. One copy of it serves every tile that is not worth its own.
static __attribute__((noinline, unused)) void finish_stored(const Output *restrict o,
                                                            const vi32 *sums, int rows, int vectors,
                                                            const Place *restrict p) {
  for (int v = 0; v < vectors; v++) {
    const size_t channel = p->channel + v * LANES, count = v == vectors - 1 ? p->tail : LANES;
    char *target = p->target + v * LANES * element_size(o->rounding);
    for (int r = 0; r < rows; r++, target += p->stride) {
      vi32 sum = sums[r * vectors + v];
      if (o->rounding == RAW_INT32) {
        store_32(target, sum, count);
        continue;
      }
      if (o->rounding == DOUBLE_SCALE) sum = requantize_double(o, sum, channel);
      else if (o->rounding == FLOAT_SCALE) sum = requantize_float(o, sum, channel);
      else sum = requantize_fixed(o, sum, channel);
      store_clamped(target, sum, count, &o->range);
    }
  }
}

#define RESULT results[r * vectors + v]
#define COUNT(v) ((v) == vectors - 1 ? p.tail : LANES)

INLINE void store_words(const vi32 *results, int rows, int vectors, Place p) {
  if (__builtin_expect(p.tail >= LANES, 1)) {
    UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
      store_32(p.target + r * p.stride + v * 4 * LANES, RESULT, LANES);
  } else {
    const size_t tail = p.tail % LANES; // which tells the compiler that it is no whole vector
    EACH_SUM store_32(p.target + r * p.stride + v * 4 * LANES, RESULT, v < vectors - 1 ? LANES : tail);
  }
}

INLINE void store_bytes(const ByteRange *range, const vi32 *results, int rows, int vectors, Place p) {
#if LANES > 4
#define STORE_FOURS(count)                                                                     \
  UNROLL for (int first = 0; first < rows * vectors; first += 4) {                             \
    const vi32 bytes = packed_bytes(results + first, range);                                   \
    UNROLL for (int i = first; i < first + 4; i++)                                             \
      store_quarter(p.target + i / vectors * p.stride + i % vectors * LANES, bytes, i - first, \
                    count);                                                                    \
  }
  if (rows * vectors % 4 == 0 && __builtin_expect(p.tail >= LANES, 1)) {
    STORE_FOURS(LANES)
    return;
  }
  if (rows * vectors % 4 == 0 && LANES == 16) {
    STORE_FOURS(COUNT(i % vectors))
    return;
  }
#endif
  EACH_SUM store_clamped(p.target + r * p.stride + v * LANES, RESULT, COUNT(v), range);
}

// Stores `rows` by `vectors` sums. `inlined` has a bit for each rounding of integers that gets code
// of its own here, which is faster but takes long to compile. A lone bit must be the right one.
#define BIT(rounding) (1 << (rounding))
INLINE void finish(const Output *o, Operands operands, int inlined, const Sum *sums, int rows,
                   int vectors, Place p) {
  vi32 results[MOST_SUMS];
  EACH_SUM {
    const Sum sum = sums[r * vectors + v];
    if (operands == FLOATS) RESULT = (vi32)clamp_f32(sum.real, splat_f32(o->low), splat_f32(o->high));
    else if (operands != WHOLE_FLOATS) RESULT = sum.whole;
    else RESULT = sum.whole + __builtin_convertvector(sum.real, vi32);
  }
#define IS(wanted) (inlined == BIT(wanted) || (inlined & BIT(wanted) && o->rounding == wanted))
  if (operands == FLOATS || IS(RAW_INT32)) return store_words(results, rows, vectors, p);
  if (IS(FIXED_POINT) && o->rectified_half) {
    EACH_SUM RESULT = requantize_rectified(o, RESULT, p.channel + v * LANES);
  } else if (IS(FIXED_POINT)) {
    EACH_SUM RESULT = requantize_fixed(o, RESULT, p.channel + v * LANES);
  } else if (IS(FLOAT_SCALE)) {
    EACH_SUM RESULT = requantize_float(o, RESULT, p.channel + v * LANES);
  } else {
    vi32 stored[MOST_SUMS]; // a copy, so that the others stay in registers
    EACH_SUM stored[r * vectors + v] = RESULT;
    return finish_stored(o, stored, rows, vectors, (Place[]){p});
  }
  store_bytes(&o->range, results, rows, vectors, p);
}
#undef IS
#undef COUNT
#undef RESULT
#endif
