#include "resize.h"

#include "reduce.h"

#define STRETCH_INTEGERS(type)                                                       \
  for (size_t c = 0; c < channels; c++)                                              \
    ((int32_t *)target)[c] = ((const type *)left)[c] * (1024 - weight) + ((const type *)right)[c] * weight

static void stretch(size_t size, const char *row, const char *end, const Between *columns,
                    size_t width, size_t channels, char *restrict target) {
  const size_t pixel = channels * size;
  for (size_t x = 0; x < width; x++, target += 4 * channels) {
    const char *left = row + columns[x].low * pixel, *right = row + columns[x].high * pixel;
    const float f = columns[x].fraction;
    const int32_t weight = f * 1024;
    const int roomy = (size_t)(end - right) >= pixel + 4 * LANES;
    if (size == 1 && roomy) {
      for (size_t c = 0; c < channels; c += LANES) {
        vi32 a = widened(1, left + c) << 24 >> 24, b = widened(1, right + c) << 24 >> 24;
        store_32(target + 4 * c, dot_pairs(b - a, splat_i32(weight & 0xffff), a << 10), LANES);
      }
    } else if (size == 1) {
      STRETCH_INTEGERS(int8_t);
    } else if (size == 2) {
      STRETCH_INTEGERS(int16_t);
    } else if (roomy) {
      for (size_t at = 0; at < pixel; at += 4 * LANES)
        store_32(target + at, (vi32)(load_f32(left + at) * (1 - f) + load_f32(right + at) * f), LANES);
    } else {
      for (size_t c = 0; c < channels; c++)
        ((float *)target)[c] = ((const float *)left)[c] * (1 - f) + ((const float *)right)[c] * f;
    }
  }
}

// Ties go away from zero.
#define BLEND_INTEGERS(type, wide)                                 \
  for (size_t i = 0; i < count; i++) {                             \
    wide sum = a[i] * (wide)(1024 - weight) + b[i] * (wide)weight; \
    ((type *)target)[i] = (sum + (1 << 19) - (sum < 0)) >> 20;     \
  }

static void blend(size_t size, const char *upper, const char *lower, float f, size_t count,
                  char *restrict target) {
  const int32_t *a = (const int32_t *)upper, *b = (const int32_t *)lower, weight = f * 1024;
  if (size == 1) {
    BLEND_INTEGERS(int8_t, int32_t)
  } else if (size == 2) {
    BLEND_INTEGERS(int16_t, int64_t)
  } else {
    for (size_t i = 0; i < count; i++)
      ((float *)target)[i] = ((const float *)upper)[i] * (1 - f) + ((const float *)lower)[i] * f;
  }
}

#define WEIGHED(at)                                                                    \
  (at(upper + left) * (1 - y) * (1 - x) + at(lower + left) * y * (1 - x) +             \
   at(upper + right) * (1 - y) * x + at(lower + right) * y * x + 0.5f)
#define ONE(p) (p)[c]
#define MANY(p) __builtin_convertvector(widened(1, (const char *)(p) + c), vf32)

static void corners(const uint8_t *upper, const uint8_t *lower, float y, const Between *columns,
                    size_t width, size_t channels, uint8_t *restrict target) {
  const size_t row = (columns[width - 1].high + 1) * channels;
  for (size_t i = 0; i < width; i++, target += channels) {
    const size_t left = columns[i].low * channels, right = columns[i].high * channels;
    const size_t room = MIN(row - right, (width - i) * channels);
    const float x = columns[i].fraction;
    size_t c = 0;
    // Lanes past the last channel compute nonsense, which the next pixel overwrites.
    for (; c < channels && c + LANES <= room; c += LANES)
      store_8(target + c, __builtin_convertvector(WEIGHED(MANY), vi32), LANES);
    for (; c < channels; c++) target[c] = (int32_t)WEIGHED(ONE);
  }
}

const ResizeKernels FOR_THIS_ISA(resize_kernels) = {stretch, blend, corners};
