#include "hybrid.h"

#include "simd.h"

// The last vector of an array, with zeros past its end.
INLINE vf32 load_some(const char *source, size_t count) {
  if (__builtin_expect(count >= LANES, 1)) return load_f32(source);
  vf32 v = {0};
  memcpy(&v, source, 4 * count);
  return v;
}

static float quantize(int16_t *target, const char *source, size_t count, int asymmetric) {
  vf32 lows = {0}, highs = {0};
  for (size_t i = 0; i < count; i += LANES) {
    vf32 x = load_some(source + 4 * i, count - i);
    lows = (vf32)select_i32(x < lows, (vi32)x, (vi32)lows);
    highs = (vf32)select_i32(x > highs, (vi32)x, (vi32)highs);
  }
  float low = 0, high = 0;
  for (int i = 0; i < LANES; i++) low = MIN(low, lows[i]), high = MAX(high, highs[i]);

  float scale = 1, inverse = 1, zero = 0;
  if (low != high && asymmetric) {
    const double step = ((double)high - low) / 255, below = -low / step, above = high / step;
    const double ideal = 128 + below < 127 + above ? below - 128 : 127 - above;
    zero = ideal > -128 ? __builtin_round(MIN(ideal, 127)) : -128;
    scale = step, inverse = 1 / scale;
  } else if (low != high) {
    scale = MAX(-low, high) / 127, inverse = 127 / MAX(-low, high);
  }
  const vf32 least = splat_f32(asymmetric ? -128 : -127), most = splat_f32(127);
  for (size_t i = 0; i < count; i += LANES) {
    vf32 x = clamp_f32(zero + load_some(source + 4 * i, count - i) * inverse, least, most);
    vf32 half = (vf32)(((vi32)x & INT32_MIN) | (vi32)splat_f32(0.49999997f));
    vi16 lsbs = __builtin_convertvector(__builtin_convertvector(x + half, vi32) - (int)zero, vi16);
    if (count - i >= LANES) memcpy(target + i, &lsbs, sizeof lsbs);
    else memcpy(target + i, &lsbs, 2 * (count - i));
  }
  return scale;
}

static void dequantize(char *sums, size_t rows, size_t columns, float scale, const float *scales,
                       const float *bias, float low, float high) {
  for (size_t row = 0; row < rows; row++, sums += 4 * columns)
    for (size_t i = 0; i < columns; i += LANES) {
      vf32 sum = __builtin_convertvector((vi32)load_some(sums + 4 * i, columns - i), vf32);
      vf32 real = sum * (scale * load_f32(scales + i)) + load_f32(bias + i);
      store_32(sums + 4 * i, (vi32)clamp_f32(real, splat_f32(low), splat_f32(high)), columns - i);
    }
}

const HybridKernels FOR_THIS_ISA(hybrid_kernels) = {quantize, dequantize};
