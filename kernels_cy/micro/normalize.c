#include "normalize.h"

#include "reduce.h"
#include "vector_math.h"

#define BATCH 2048 // elements taken through all passes while they are in the nearest cache

// y = (x − offset)·factor, where x may be y.
INLINE void shift_and_scale(const float *x, size_t length, float offset, float factor, float *y) {
  if (length < LANES) {
    UNROLL for (size_t i = 0; i < LANES - 1; i++)
      if (i < length) y[i] = (x[i] - offset) * factor;
    return;
  }
  vf32 last = (load_f32(x + length - LANES) - offset) * factor;
  for (size_t i = 0; i + LANES < length; i += LANES)
    store_32(y + i, (vi32)((load_f32(x + i) - offset) * factor), LANES);
  store_32(y + length - LANES, (vi32)last, LANES);
}

// Short rows share vectors here, since the exponential does not care where a row ends.
static void exponentiate(float *y, size_t count) {
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    store_32(y + i, (vi32)exp_nonpositive_f32(load_f32(y + i)), LANES);
  if (i == count) return;
  vf32 rest = {0};
  memcpy(&rest, y + i, 4 * (count - i));
  store_32(y + i, (vi32)exp_nonpositive_f32(rest), count - i);
}

INLINE void normalize(const float *x, size_t rows, size_t length, float beta, int log, float *y) {
  const size_t most = MAX(BATCH / length, 1);
  float peaks[BATCH];
  for (size_t batch; rows; rows -= batch, x += batch * length, y += batch * length) {
    batch = MIN(rows, most);
    for (size_t i = 0; i < batch; i++) {
      peaks[i] = largest_f32(x + i * length, length, 0);
      shift_and_scale(x + i * length, length, peaks[i], beta, y + i * length);
    }
    exponentiate(y, batch * length);
    for (size_t i = 0; i < batch; i++) {
      float *row = y + i * length, total = total_f32(row, length);
      if (!log) {
        shift_and_scale(row, length, 0, 1 / total, row);
        continue;
      }
      shift_and_scale(x + i * length, length, peaks[i], 1, row);
      shift_and_scale(row, length, __builtin_logf(total), 1, row);
    }
  }
}

// Rows of whole vectors need no pass of their own to shift them, or to add them up.
static void softmax_of_vectors(const float *x, size_t rows, size_t length, float beta, float *y) {
  float peaks[BATCH / LANES];
  for (size_t batch; rows; rows -= batch, x += batch * length, y += batch * length) {
    batch = MIN(rows, MAX(BATCH / length, 1));
    for (size_t i = 0; i < batch; i++) peaks[i] = largest_f32(x + i * length, length, 0);
    for (size_t i = 0; i < batch; i++) {
      const float peak = peaks[i];
      vf32 total = {0};
      for (size_t at = i * length; at < (i + 1) * length; at += LANES) {
        const vf32 share = exp_nonpositive_f32((load_f32(x + at) - peak) * beta);
        store_32(y + at, (vi32)share, LANES);
        total += share;
      }
      peaks[i] = 1 / FOLD_LANES(total, PLUS); // from here on, the row's factor
    }
    for (size_t i = 0; i < batch; i++) shift_and_scale(y + i * length, length, 0, peaks[i], y + i * length);
  }
}

static void softmax(const float *x, size_t rows, size_t length, float beta, float *y) {
  if (length == 2) normalize(x, rows, 2, beta, 0, y); // foreground and background
  else if (length % LANES == 0 && length <= BATCH) softmax_of_vectors(x, rows, length, beta, y);
  else normalize(x, rows, length, beta, 0, y);
}

static void log_softmax(const float *x, size_t rows, size_t length, float *y) {
  normalize(x, rows, length, 1, 1, y);
}

static void unit_length(const float *x, size_t rows, size_t length, float *y) {
  for (; rows--; x += length, y += length) {
    for (size_t i = 0; i < length; i++) y[i] = x[i] * x[i];
    float norm = __builtin_sqrtf(total_f32(y, length));
    shift_and_scale(x, length, 0, 1 / MAX(1e-6f, norm), y);
  }
}

const NormalizeKernels FOR_THIS_ISA(normalize_kernels) = {softmax, log_softmax, unit_length};
