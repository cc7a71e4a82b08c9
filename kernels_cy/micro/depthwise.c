#include "depthwise.h"

#define PIXELS 4
#define AHEAD 1024 // bytes

// What is known at compile time of a square, undilated filter; zeros for any other.
typedef struct { int side, stride; } Known;

// GCC would rather load a vector again for each of its uses.
INLINE vi32 in_register(vi32 x) {
#if LANES > 4 && !defined(EMULATE_AVX512)
  __asm__("" : "+v"(x));
#endif
  return x;
}

// Each row of quads stands for four.
INLINE int rows_of(Operands operands, int side) {
  return operands == INT8_QUADS ? (side + 3) / 4 : side;
}

// Only pairs come with any rounding. The other integers are always in fixed point.
INLINE int inlined_for(Operands operands) {
  return BIT(FIXED_POINT) | (operands == INT16_PAIRS ? BIT(RAW_INT32) | BIT(FLOAT_SCALE) : 0);
}

INLINE size_t result_size(const Depthwise *d, Operands operands) {
  return operands == INT16_PAIRS ? element_size(d->output.rounding) : operands == FLOATS ? 4 : 1;
}

INLINE void pixels(const Depthwise *d, Operands operands, Known known,
                   const char *const *rows, char *target, size_t first, int count) {
  const size_t size = result_size(d, operands), channels = d->channels, pixel = 4 * channels;
  const size_t stride = known.side ? known.stride : d->stride;
  const char *weights = d->weights;
  size_t at = (first * stride - d->before) * pixel;
  target += first * channels * size;
  for (size_t channel = 0; channel < channels; channel += LANES, at += 4 * LANES) {
    Sum sums[MOST_SUMS];
    UNROLL for (int p = 0; p < count; p++) sums[p] = bias_at(&d->output, operands, channel);
    // These loads and stores hop between pixels, so what the next ones need is asked for in order.
    if (operands == FLOATS) {
      const size_t done = count * 4 * channel, next = count * pixel + AHEAD;
      prefetch(target + next + done, count * 4 * LANES);
      UNROLL for (int i = known.side - known.stride; i < known.side; i++)
        prefetch(rows[i] + at - 4 * channel + known.stride * (next + done),
                 known.stride * count * 4 * LANES);
      if (!known.side) {
        const size_t past_window = at - 4 * channel + d->tap_columns * d->dilation * pixel;
        prefetch(rows[d->tap_rows - 1] + past_window + stride * (next + done), count * 4 * LANES);
      }
    }
    if (known.side) {
      // Neighbouring windows overlap, so each column is loaded once for all of them.
      _Pragma("GCC unroll 3") for (int i = 0; i < rows_of(operands, known.side); i++) {
        const char *source = rows[i] + at;
        vi32 w[5];
        UNROLL for (int j = 0; j < known.side; j++, weights += 4 * LANES) w[j] = load_i32(weights);
        const int columns = (count - 1) * known.stride + known.side;
        _Pragma("GCC unroll 20") for (int column = 0; column < columns; column++) {
          const vi32 x = in_register(load_i32(source + column * pixel));
          UNROLL for (int p = 0; p < count; p++) {
            const int j = column - p * known.stride;
            if (j >= 0 && j < known.side) sums[p] = accumulate(operands, x, w[j], sums[p]);
          }
        }
      }
    } else {
      for (size_t i = 0; i < d->tap_rows; i++) {
        const char *source = rows[i] + at;
        for (size_t j = d->tap_columns; j--; source += d->dilation * pixel, weights += 4 * LANES) {
          const vi32 w = load_i32(weights);
          UNROLL for (int p = 0; p < count; p++)
            sums[p] = accumulate(operands, load_i32(source + p * stride * pixel), w, sums[p]);
        }
      }
    }
    finish(&d->output, operands, inlined_for(operands), sums, count, 1,
           (Place){target + channel * size, channel, channels - channel, channels * size});
  }
}

// Any one pixel. Taps in the padding that the rows lack are left out.
INLINE void one_pixel(const Depthwise *d, Operands operands, int side,
                      const char *const *rows, char *target, size_t x) {
  const size_t size = result_size(d, operands), channels = d->channels, pixel = 4 * channels;
  const size_t left = x * d->stride - d->before, dilation = d->dilation; // it may wrap around
  const char *weights = d->weights;
  for (size_t channel = 0; channel < channels; channel += LANES) {
    Sum sum = bias_at(&d->output, operands, channel);
#define EACH_TAP(HOW, tap_rows, tap_columns)                                                \
  HOW for (size_t i = 0; i < tap_rows; i++)                                                 \
    HOW for (size_t j = 0; j < tap_columns; j++, weights += 4 * LANES)                      \
      if (left + j * dilation < d->source_width) {                                          \
        const vi32 value = load_i32(rows[i] + (left + j * dilation) * pixel + 4 * channel); \
        sum = accumulate(operands, value, load_i32(weights), sum);                          \
      }
    if (side) {
      EACH_TAP(UNROLL, rows_of(operands, side), side)
    } else {
      EACH_TAP(, d->tap_rows, d->tap_columns)
    }
    finish(&d->output, operands, inlined_for(operands), &sum, 1, 1,
           (Place){target + (x * channels + channel) * size, channel, channels - channel, 0});
  }
}

INLINE void whole_row(const Depthwise *d, Operands operands, Known known,
                      const char *const *rows, char *target) {
  const size_t first = d->first_inside, end = d->end_inside;
  for (size_t x = 0; x < d->width;) {
    if (REGISTERS == 32 && (known.side || operands == FLOATS) && x >= first && x + 2 * PIXELS <= end) {
      pixels(d, operands, known, rows, target, x, 2 * PIXELS);
      x += 2 * PIXELS;
    } else if (x >= first && x + 1 < end && end - first >= PIXELS) {
      x = MIN(x, end - PIXELS); // the last group moves back, and computes a pixel or two again
      pixels(d, operands, known, rows, target, x, PIXELS);
      x += PIXELS;
    } else {
      one_pixel(d, operands, known.side, rows, target, x++);
    }
  }
}

#define ROW(name, operands, side, stride)                                       \
  static __attribute__((noinline)) void name(const Depthwise *restrict d,       \
                                             const char *const *restrict rows,  \
                                             char *restrict target) {           \
    if (operands != INT8_QUADS || HAS_DOT_QUADS)                                \
      whole_row(d, operands, (Known){side, stride}, rows, target);              \
  }
#define COMMON_ROWS(name, operands)                                             \
  ROW(name##_3_1, operands, 3, 1) ROW(name##_3_2, operands, 3, 2)               \
  ROW(name##_5_1, operands, 5, 1) ROW(name##_any, operands, 0, 0)               \
  static void name(const Depthwise *d, const char *const *rows, char *target) { \
    const int square = d->tap_rows == rows_of(operands, d->tap_columns);        \
    const size_t side = square && d->dilation == 1 ? d->tap_columns : 0;        \
    if (side == 3 && d->stride == 1) name##_3_1(d, rows, target);               \
    else if (side == 3 && d->stride == 2) name##_3_2(d, rows, target);          \
    else if (side == 5 && d->stride == 1) name##_5_1(d, rows, target);          \
    else name##_any(d, rows, target);                                           \
  }
COMMON_ROWS(floats, FLOATS)
COMMON_ROWS(whole_floats, WHOLE_FLOATS)
COMMON_ROWS(quads, INT8_QUADS)
ROW(pairs, INT16_PAIRS, 0, 0)

static void row(const Depthwise *d, const char *const *rows, char *target) {
  switch (d->operands) {
    case FLOATS: return floats(d, rows, target);
    case WHOLE_FLOATS: return whole_floats(d, rows, target);
    case INT16_PAIRS: return pairs(d, rows, target);
    case INT8_QUADS: return quads(d, rows, target);
  }
}

const DepthwiseKernels FOR_THIS_ISA(depthwise_kernels) = {row};
