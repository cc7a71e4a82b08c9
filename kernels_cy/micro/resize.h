// Bilinear interpolation, a row at a time.
#pragma once
#include "isa.h"

// One place along an axis of the result: between two of the source, `fraction` of the way.
typedef struct {
  int32_t low, high;
  float fraction;
} Between;

// `size` is an element's: 4 is float32, 2 is int16, 1 is a byte. Integers weigh in 1024ths.
typedef struct {
  // Interpolates along a row, into 32-bit elements. It may write a vector too many.
  void (*stretch)(size_t size, const char *row, const char *end, const Between *columns,
                  size_t width, size_t channels, char *target);
  // Interpolates between two stretched rows. Bytes are signed.
  void (*blend)(size_t size, const char *upper, const char *lower, float fraction, size_t count,
                char *target);
  // LiteRT weighs uint8's four corners one by one in float32, so these cannot be done in two steps.
  void (*corners)(const uint8_t *upper, const uint8_t *lower, float fraction, const Between *columns,
                  size_t width, size_t channels, uint8_t *target);
} ResizeKernels;

DISPATCH(ResizeKernels, resize_kernels)
