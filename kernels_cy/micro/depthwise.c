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

INLINE void pixels(const Depthwise *d, Operands operands, Rounding rounding, Known known,
                   const char *const *rows, char *target, size_t first, int count) {
  const size_t size = element_size(rounding), channels = d->channels, pixel = 4 * channels;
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
    finish(&d->output, operands, rounding, sums, count, 1, channel, channels - channel,
           target + channel * size, channels * size);
  }
}

// Any one pixel. Taps in the padding that the rows lack are left out.
INLINE void one_pixel(const Depthwise *d, Operands operands, Rounding rounding, int side,
                      const char *const *rows, char *target, size_t x) {
  const size_t size = element_size(rounding), channels = d->channels, pixel = 4 * channels;
  const size_t tap_rows = side ? rows_of(operands, side) : d->tap_rows;
  const size_t tap_columns = side ? side : d->tap_columns;
  const size_t left = x * d->stride - d->before, dilation = d->dilation; // it may wrap around
  const char *weights = d->weights;
  for (size_t channel = 0; channel < channels; channel += LANES) {
    Sum sum = bias_at(&d->output, operands, channel);
    for (size_t i = 0; i < tap_rows; i++)
      for (size_t j = 0; j < tap_columns; j++, weights += 4 * LANES)
        if (left + j * dilation < d->source_width) {
          const vi32 value = load_i32(rows[i] + (left + j * dilation) * pixel + 4 * channel);
          sum = accumulate(operands, value, load_i32(weights), sum);
        }
    finish(&d->output, operands, rounding, &sum, 1, 1, channel, channels - channel,
           target + (x * channels + channel) * size, 0);
  }
}

INLINE void whole_row(const Depthwise *d, Operands operands, Rounding rounding, Known known,
                      const char *const *rows, char *target) {
  const size_t first = d->first_inside, end = d->end_inside;
  for (size_t x = 0; x < d->width;) {
    if (REGISTERS == 32 && known.side && x >= first && x + 2 * PIXELS <= end) {
      pixels(d, operands, rounding, known, rows, target, x, 2 * PIXELS);
      x += 2 * PIXELS;
    } else if (x >= first && x + 1 < end && end - first >= PIXELS) {
      x = MIN(x, end - PIXELS); // the last group moves back, and computes a pixel or two again
      pixels(d, operands, rounding, known, rows, target, x, PIXELS);
      x += PIXELS;
    } else {
      one_pixel(d, operands, rounding, known.side, rows, target, x++);
    }
  }
}

#define ROW(name, operands, rounding, side, stride)                                            \
  static __attribute__((noinline)) void name(const Depthwise *restrict d,                      \
                                             const char *const *restrict rows,                 \
                                             char *restrict target) {                          \
    if (operands != INT8_QUADS || HAS_DOT_QUADS)                                               \
      whole_row(d, operands, rounding, (Known){side, stride}, rows, target);                   \
  }
#define COMMON_ROWS(name, operands, rounding)                                                  \
  ROW(name##_3_1, operands, rounding, 3, 1) ROW(name##_3_2, operands, rounding, 3, 2)          \
  ROW(name##_5_1, operands, rounding, 5, 1) ROW(name##_any, operands, rounding, 0, 0)          \
  static void name(const Depthwise *d, const char *const *rows, char *target) {                \
    const int square = d->tap_rows == rows_of(operands, d->tap_columns);                       \
    const size_t side = square && d->dilation == 1 ? d->tap_columns : 0;                       \
    if (side == 3 && d->stride == 1) name##_3_1(d, rows, target);                              \
    else if (side == 3 && d->stride == 2) name##_3_2(d, rows, target);                         \
    else if (side == 5 && d->stride == 1) name##_5_1(d, rows, target);                         \
    else name##_any(d, rows, target);                                                          \
  }
COMMON_ROWS(floats, FLOATS, CLAMPED_FLOAT)
COMMON_ROWS(whole_floats, WHOLE_FLOATS, FIXED_POINT)
COMMON_ROWS(quads, INT8_QUADS, FIXED_POINT)
ROW(raw, INT16_PAIRS, RAW_INT32, 0, 0)
ROW(fixed_point, INT16_PAIRS, FIXED_POINT, 0, 0)
ROW(double_scale, INT16_PAIRS, DOUBLE_SCALE, 0, 0)
ROW(float_scale, INT16_PAIRS, FLOAT_SCALE, 0, 0)

static void row(const Depthwise *d, const char *const *rows, char *target) {
  if (d->operands == INT8_QUADS) return quads(d, rows, target);
  switch (d->output.rounding) {
    case CLAMPED_FLOAT: return floats(d, rows, target);
    case FIXED_POINT: return (d->operands == WHOLE_FLOATS ? whole_floats : fixed_point)(d, rows, target);
    case FLOAT_SCALE: return float_scale(d, rows, target);
    case DOUBLE_SCALE: return double_scale(d, rows, target);
    case RAW_INT32: return raw(d, rows, target);
  }
}

const DepthwiseKernels FOR_THIS_ISA(depthwise_kernels) = {row};
