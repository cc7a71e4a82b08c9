#include "reduce.h"

#define WHOLE (4 * LANES) // bytes in a vector
#define BLOCK 4           // vectors of channels that a window is walked for at once

typedef uint8_t all_bytes __attribute__((vector_size(WHOLE)));
typedef int16_t all_words __attribute__((vector_size(WHOLE)));

// A maximum needs no wider lanes than its elements. Sums take 32 bits each.
INLINE size_t per_vector(Statistic statistic, size_t size) {
  return statistic == LARGEST ? WHOLE / size : LANES;
}

INLINE vi32 larger(size_t size, vi32 x, vi32 best) {
  if (size == 4) return (vi32)larger_f32((vf32)x, (vf32)best);
#ifdef X86
  native_int a = (native_int)x, b = (native_int)best;
  return (vi32)(size == 1 ? X86(max_epu8)(a, b) : X86(max_epi16)(a, b));
#else
  vi32 above = size == 1 ? (vi32)((all_bytes)x > (all_bytes)best)
                         : (vi32)((all_words)x > (all_words)best);
  return select_i32(above, x, best);
#endif
}

INLINE vi32 repeated(size_t size, int32_t element) {
  return splat_i32(size == 1 ? (element & 0xff) * 0x01010101u : (element & 0xffff) * 0x00010001u);
}

INLINE vi32 start(Statistic statistic, size_t size) {
  if (statistic != LARGEST || size == 1) return splat_i32(0);
  return size == 2 ? repeated(2, INT16_MIN) : (vi32)splat_f32(-__builtin_inff());
}

INLINE vi32 take(const Reducer *r, Statistic statistic, size_t size, const char *p, vi32 so_far) {
  if (statistic == LARGEST) return larger(size, load_i32(p) ^ r->flip, so_far);
  if (size == 1) return so_far + (widened(1, p) ^ (r->flip & 0xff));
  if (size == 2) return so_far + widened(2, p);
  vf32 x = load_f32(p);
  return (vi32)((vf32)so_far + (statistic == ROOT_MEAN_SQUARE ? x * x : x));
}

static vi32 integer_average(vi32 total, int32_t cells) {
  vi32 sign = total >> 31, magnitude = (total ^ sign) - sign;
  // The extra half keeps the product clear of whole numbers, so that truncating it is exact.
  vf64 quotient = (__builtin_convertvector(magnitude, vf64) + (cells / 2 + 0.5)) * (1.0 / cells);
  return (__builtin_convertvector(quotient, vi32) ^ sign) - sign;
}

INLINE vi32 narrowed(size_t size, vi32 lanes) {
  vi32 packed = {0};
  if (size == 1) store_8(&packed, lanes, LANES);
  else memcpy(&packed, &(vi16[]){__builtin_convertvector(lanes, vi16)}, sizeof(vi16));
  return packed;
}

// From accumulators to stored elements, packed at the start of a vector.
INLINE vi32 finished(const Reducer *r, Statistic statistic, size_t size, vi32 v, size_t cells) {
  if (size == 4) {
    vf32 x = (vf32)(v ^ r->flip);
    if (statistic != LARGEST) x /= r->statistic == TOTAL ? r->divisor : (float)cells;
    if (statistic == ROOT_MEAN_SQUARE)
      for (int i = 0; i < LANES; i++) x[i] = __builtin_sqrtf(x[i]);
    return (vi32)clamp_f32(x, splat_f32(r->low), splat_f32(r->high));
  }
  if (statistic == LARGEST) {
    vi32 a = repeated(size, r->low) ^ r->flip, b = repeated(size, r->high) ^ r->flip;
    vi32 high = larger(size, a, b), low = a ^ b ^ high;
    return ~larger(size, ~larger(size, v, low), ~high) ^ r->flip;
  }
  if (r->statistic == AVERAGE) {
    v = integer_average(v - (r->flip & 0xff) * (int32_t)cells, cells);
  } else {
    v = rounding_high_multiply((v + r->bias) << r->left_shift, splat_i32(r->multiplier));
    v = rounding_shift(v, splat_i32(r->right_shift), splat_i32((1u << r->right_shift) - 1));
    v += r->zero_point;
  }
  return narrowed(size, clamp_i32(v, splat_i32(r->low), splat_i32(r->high)));
}

static __attribute__((noinline, cold)) void copy_few(void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
}

// Lanes past the last channel compute nonsense, which the next window overwrites.
INLINE void window(const Reducer *r, Statistic statistic, size_t size, int vectors, int near_end,
                   const char *source, size_t rows, size_t columns, const char *source_end,
                   char *target, const char *target_end) {
  const size_t bytes = per_vector(statistic, size) * size, pixel = r->channels * size;
  vi32 v[BLOCK];
  UNROLL for (int k = 0; k < vectors; k++) v[k] = start(statistic, size);
  for (size_t i = 0; i < rows; i++, source += r->width * pixel) {
    const char *p = source;
    for (size_t j = 0; j < columns; j++, p += pixel) {
      if (near_end && (size_t)(source_end - p) < bytes) {
        char rest[WHOLE] = {0};
        copy_few(rest, p, source_end - p);
        v[0] = take(r, statistic, size, rest, v[0]);
      } else {
        UNROLL for (int k = 0; k < vectors; k++) v[k] = take(r, statistic, size, p + k * bytes, v[k]);
      }
    }
  }
  UNROLL for (int k = 0; k < vectors; k++) {
    vi32 result = finished(r, statistic, size, v[k], rows * columns);
    if (near_end) copy_few(target, &(vi32[]){result}, MIN(bytes, (size_t)(target_end - target)));
    else memcpy(target + k * bytes, &result, bytes);
  }
}

INLINE void typed_windows(const Reducer *reducer, Statistic statistic, size_t size,
                          const char *source, size_t rows, const char *source_end, char *target,
                          const char *target_end) {
  const Reducer r = *reducer; // a copy that stores cannot alias
  const size_t bytes = per_vector(statistic, size) * size, pixel = r.channels * size;
  for (ptrdiff_t x = 0; x < r.steps; x++, target += pixel) {
    ptrdiff_t first = x * r.stride - r.before, last = MIN(first + r.taps, r.width);
    first = MAX(first, 0);
    const char *corner = source + first * pixel;
    size_t columns = last - first, at = 0;
    size_t room = MIN(source_end - source - ((rows - 1) * r.width + last - 1) * pixel,
                      (size_t)(target_end - target));
#define WINDOW(vectors, near_end) \
  window(&r, statistic, size, vectors, near_end, corner + at, rows, columns, source_end, target + at, target_end)
    for (; at + BLOCK * bytes <= pixel; at += BLOCK * bytes) WINDOW(BLOCK, 0);
    if (at + bytes < pixel && at + 2 * bytes <= room) WINDOW(2, 0), at += 2 * bytes;
    for (; at < pixel && at + bytes <= room; at += bytes) WINDOW(1, 0);
    if (at < pixel) WINDOW(1, 1);
  }
}

static void windows(const Reducer *r, const char *source, size_t rows, const char *source_end,
                    char *target, const char *target_end) {
#define WINDOWS(statistic, size) \
  typed_windows(r, statistic, size, source, rows, source_end, target, target_end)
  if (r->statistic == ROOT_MEAN_SQUARE) WINDOWS(ROOT_MEAN_SQUARE, 4);
  else if (r->statistic == LARGEST)
    r->size == 4 ? WINDOWS(LARGEST, 4) : r->size == 2 ? WINDOWS(LARGEST, 2) : WINDOWS(LARGEST, 1);
  else r->size == 4 ? WINDOWS(TOTAL, 4) : r->size == 2 ? WINDOWS(TOTAL, 2) : WINDOWS(TOTAL, 1);
}

INLINE int32_t integer_at(size_t size, const char *p, int32_t flip) {
  return size == 1 ? (uint8_t)(*p ^ flip) : (int16_t)(*(const int16_t *)p ^ flip);
}

// The largest integer of a run, as it is stored.
INLINE int32_t largest_integer(size_t size, const char *run, size_t length, int32_t flip) {
  const size_t bytes = length * size;
  int32_t best = size == 1 ? 0 : INT16_MIN;
  if (bytes < WHOLE) {
    for (size_t at = 0; at < bytes; at += size) best = MAX(best, integer_at(size, run + at, flip));
    return best ^ flip;
  }
  vi32 v = load_i32(run + bytes - WHOLE) ^ flip;
  for (size_t at = 0; at + WHOLE < bytes; at += WHOLE) v = larger(size, load_i32(run + at) ^ flip, v);
  v = larger(size, v, (vi32)((vu32)v >> 16));
  if (size == 1) v = larger(size, v, v >> 8);
  v = size == 1 ? v & 0xff : v << 16 >> 16;
  for (int i = 0; i < LANES; i++) best = MAX(best, v[i]);
  return best ^ flip;
}

INLINE int32_t total_integer(size_t size, const char *run, size_t length, int32_t flip) {
  int32_t total = 0;
  size_t j = 0;
#ifdef X86
  if (size == 1) { // the sum of absolute differences from zero adds eight bytes at a stroke
    vi32 sums = {0};
    for (; j + WHOLE <= length; j += WHOLE)
      sums += (vi32)X86(sad_epu8)((native_int)(load_i32(run + j) ^ flip), (native_int){0});
    for (int i = 0; i < LANES; i++) total += sums[i];
  }
#endif
  for (; j < length; j++) total += integer_at(size, run + j * size, flip);
  return total;
}

INLINE void integer_runs(const Reducer *r, size_t size, const char *source, size_t count,
                         size_t length, size_t step, char *target) {
  const int32_t flip = r->flip;
  if (r->statistic == LARGEST) {
    for (size_t i = 0; i < count; i++) {
      int32_t best = largest_integer(size, source + i * step * size, length, flip);
      memcpy(target + i * size, &best, size);
    }
    return;
  }
  for (size_t first = 0; first < count; first += LANES) {
    size_t lanes = MIN(count - first, LANES);
    int32_t totals[LANES] = {0};
    for (size_t i = 0; i < lanes; i++, source += step * size)
      totals[i] = total_integer(size, source, length, flip);
    vi32 result = finished(r, TOTAL, size, load_i32(totals), length);
    memcpy(target + first * size, &result, lanes * size);
  }
}

static void runs(const Reducer *r, const char *source, size_t count, size_t length, size_t step,
                 char *target) {
  if (r->size == 1) return integer_runs(r, 1, source, count, length, step, target);
  if (r->size == 2) return integer_runs(r, 2, source, count, length, step, target);
  const float *x = (const float *)source, sign = r->flip ? -1 : 1, divisor = r->divisor;
  const int32_t flip = r->flip;
  float *y = (float *)target;
  if (r->statistic == LARGEST)
    for (size_t i = 0; i < count; i++) y[i] = sign * largest_f32(x + i * step, length, flip);
  else
    for (size_t i = 0; i < count; i++) y[i] = total_f32(x + i * step, length) / divisor;
}

// Finding the maximum in vectors and then its place beats one pass that tracks both.
static void positions(const Reducer *r, const char *source, size_t count, size_t length,
                      int64_t *target) {
  const int32_t flip = r->flip;
  for (size_t i = 0; i < count; i++, source += length * r->size) {
    if (r->size == 1) {
      int best = largest_integer(1, source, length, flip) & 0xff;
      target[i] = (const char *)memchr(source, best, length) - source;
      continue;
    }
    const float *x = (const float *)source, best = (flip ? -1 : 1) * largest_f32(x, length, flip);
    int32_t first = length;
    if (length >= LANES) {
      vi32 lane, found = splat_i32(first);
      for (int k = 0; k < LANES; k++) lane[k] = k;
      for (int32_t end = length; end > 0; end -= LANES) {
        int32_t at = MAX(end - LANES, 0);
        found = select_i32(load_f32(x + at) == best, lane + at, found);
      }
      for (int k = 0; k < LANES; k++) first = MIN(first, found[k]);
    } else {
      for (int32_t k = length; k--;) first = x[k] == best ? k : first;
    }
    target[i] = x[0] != x[0] ? 0 : first; // in LiteRT nothing beats a leading NaN
  }
}

const ReduceKernels FOR_THIS_ISA(reduce_kernels) = {windows, runs, positions};
