#include "depthwise.h"

#define PIXELS 4

// `side` is the filter's size where it is known at compile time, else 0.
INLINE void pixels(const Depthwise *d, Operands operands, Rounding rounding, int side, int count,
                   const char *const *rows, char *target, size_t first) {
  const size_t tap_rows = side ? side : d->tap_rows, tap_columns = side ? side : d->tap_columns;
  const size_t size = element_size(rounding), channels = d->channels, step = d->pixel_step;
  const char *weights = d->weights;
  for (size_t channel = 0; channel < channels; channel += LANES) {
    Sum sums[PIXELS];
    UNROLL for (int p = 0; p < count; p++)
      sums[p] = load_sum((const int32_t *)d->output.bias + channel);
    for (size_t i = 0; i < tap_rows; i++) {
      const char *source = rows[i] + first * step + 4 * channel;
      for (size_t j = 0; j < tap_columns; j++, source += d->tap_step, weights += 4 * LANES) {
        vi32 w = load_i32(weights);
        UNROLL for (int p = 0; p < count; p++)
          sums[p] = accumulate(operands, load_i32(source + p * step), w, sums[p]);
      }
    }
    UNROLL for (int p = 0; p < count; p++)
      finish(&d->output, rounding, bits_of(operands, sums[p]), channel, channels - channel,
             target + ((first + p) * channels + channel) * size);
  }
}

INLINE void sized_row(const Depthwise *layer, Operands operands, Rounding rounding, int side,
                      const char *const *rows, char *target) {
  const Depthwise d = *layer; // a copy that stores cannot alias
  size_t x = 0;
  for (; x + PIXELS <= d.width; x += PIXELS)
    pixels(&d, operands, rounding, side, PIXELS, rows, target, x);
  if (d.width - x == 3) pixels(&d, operands, rounding, side, 3, rows, target, x);
  else for (; x < d.width; x++) pixels(&d, operands, rounding, side, 1, rows, target, x);
}

INLINE void typed_row(const Depthwise *d, Operands operands, Rounding rounding,
                      const char *const *rows, char *target) {
  if (d->tap_rows == 3 && d->tap_columns == 3) sized_row(d, operands, rounding, 3, rows, target);
  else sized_row(d, operands, rounding, 0, rows, target);
}

static void row(const Depthwise *d, const char *const *rows, char *target) {
  switch (d->output.rounding) {
    case CLAMPED_FLOAT: return typed_row(d, FLOATS, CLAMPED_FLOAT, rows, target);
    case FIXED_POINT: return typed_row(d, INT16_PAIRS, FIXED_POINT, rows, target);
    case FLOAT_SCALE: return sized_row(d, INT16_PAIRS, FLOAT_SCALE, 0, rows, target);
    case DOUBLE_SCALE: return sized_row(d, INT16_PAIRS, DOUBLE_SCALE, 0, rows, target);
    case RAW_INT32: return sized_row(d, INT16_PAIRS, RAW_INT32, 0, rows, target);
  }
}

const DepthwiseKernels FOR_THIS_ISA(depthwise_kernels) = {row};
