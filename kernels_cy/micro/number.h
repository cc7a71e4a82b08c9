// Elements whose dtype is chosen at run time, for kernels that must take every dtype but are not hot.
#pragma once
#include "isa.h"

// NumPy's kind letter, plus 256 times the size in bytes.
typedef int NumberType;
#define NUMBER_TYPE(kind, size) ((kind) + 256 * (size))

typedef union {
  double real;
  int64_t integer; // a uint64 wraps
} Number;

typedef enum { FOLD_SUM, FOLD_PRODUCT, FOLD_MAX, FOLD_MIN } Fold;

static inline int is_real(NumberType type) { return type % 256 == 'f'; }

static inline Number number_at(NumberType type, const char *data, size_t i) {
  switch (type) {
    case NUMBER_TYPE('f', 4): return (Number){.real = ((const float *)data)[i]};
    case NUMBER_TYPE('i', 4): return (Number){.integer = ((const int32_t *)data)[i]};
    case NUMBER_TYPE('u', 4): return (Number){.integer = ((const uint32_t *)data)[i]};
    case NUMBER_TYPE('i', 2): return (Number){.integer = ((const int16_t *)data)[i]};
    case NUMBER_TYPE('u', 2): return (Number){.integer = ((const uint16_t *)data)[i]};
    case NUMBER_TYPE('i', 1): return (Number){.integer = ((const int8_t *)data)[i]};
    case NUMBER_TYPE('b', 1):
    case NUMBER_TYPE('u', 1): return (Number){.integer = ((const uint8_t *)data)[i]};
    default: return ((const Number *)data)[i];
  }
}

static inline void put_number(NumberType type, char *data, size_t i, Number x) {
  if (type == NUMBER_TYPE('f', 4)) ((float *)data)[i] = x.real;
  else if (type / 256 == 8) ((Number *)data)[i] = x;
  else if (type / 256 == 4) ((int32_t *)data)[i] = x.integer;
  else if (type / 256 == 2) ((int16_t *)data)[i] = x.integer;
  else data[i] = x.integer;
}

static inline double real_at(NumberType type, const char *data, size_t i) {
  Number x = number_at(type, data, i);
  return is_real(type) ? x.real : x.integer;
}

// Stores a float's value, or an integer's: the type decides which is taken.
static inline void put_real(NumberType type, char *data, size_t i, double x) {
  put_number(type, data, i, is_real(type) ? (Number){.real = x} : (Number){.integer = x});
}

static inline int exceeds(NumberType type, Number a, Number b) {
  if (is_real(type)) return a.real > b.real;
  return type == NUMBER_TYPE('u', 8) ? (uint64_t)a.integer > (uint64_t)b.integer : a.integer > b.integer;
}

static inline Number folded(NumberType type, Fold fold, Number so_far, Number x) {
  if (fold == FOLD_MAX) return exceeds(type, x, so_far) ? x : so_far;
  if (fold == FOLD_MIN) return exceeds(type, so_far, x) ? x : so_far;
  if (is_real(type))
    return (Number){.real = fold == FOLD_SUM ? so_far.real + x.real : so_far.real * x.real};
  return (Number){.integer = fold == FOLD_SUM ? so_far.integer + x.integer : so_far.integer * x.integer};
}

// An integer that sorts as the number does. NaN comes above infinity.
static inline int64_t sort_key(NumberType type, Number x) {
  if (!is_real(type)) return type == NUMBER_TYPE('u', 8) ? x.integer ^ INT64_MIN : x.integer;
  if (x.real != x.real) return INT64_MAX;
  return x.integer < 0 ? INT64_MIN - x.integer : x.integer;
}
