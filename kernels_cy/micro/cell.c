#include "cell.h"

#include "q31.h"
#include "vector_math.h"

enum { INPUT, FORGET, CANDIDATE, OUTPUT };

static void activate(Activation act, float *x, size_t count) {
  for (size_t i = 0; i < count; i += LANES) {
    vf32 v = load_f32(x + i);
    switch (act) {
      case ACT_NONE: return;
      case ACT_RELU: v = at_least_f32(v, splat_f32(0)); break;
      case ACT_RELU_N1_TO_1: v = clamp_f32(v, splat_f32(-1), splat_f32(1)); break;
      case ACT_RELU6: v = clamp_f32(v, splat_f32(0), splat_f32(6)); break;
      case ACT_TANH: v = tanh_f32(v); break;
      case ACT_SIGN_BIT: v = select_f32((vi32)v < 0, splat_f32(1), splat_f32(0)); break;
      case ACT_LOGISTIC: v = logistic_f32(v); break;
    }
    store_32(x + i, (vi32)v, count - i);
  }
}

static size_t gate_start(const Cell *c, int gate) { return (gate + c->gates - 4) * c->cells; }

static float *float_gate(const Cell *c, int gate, float *sums, const float *state) {
  const size_t n = c->cells, at = gate_start(c, gate);
  float *x = sums + at;
  if (c->peepholes && gate != CANDIDATE)
    for (size_t i = 0; i < n; i++) x[i] += ((const float *)c->peepholes)[at + i] * state[i];
  if (c->norms) {
    const float *norms = (const float *)c->norms + at, *bias = (const float *)c->bias + at;
    float mean = 0, variance = 0;
    for (size_t i = 0; i < n; i++) mean += x[i];
    mean /= n;
    for (size_t i = 0; i < n; i++) variance += (x[i] - mean) * (x[i] - mean);
    const float inverse = 1 / __builtin_sqrtf(variance / n + 1e-8f);
    for (size_t i = 0; i < n; i++) x[i] = (x[i] - mean) * inverse * norms[i] + bias[i];
  }
  activate(gate == CANDIDATE ? c->act : ACT_LOGISTIC, x, n);
  return x;
}

static void floats(const Cell *c, char *raw_sums, const char *drive, char *raw_state, char *hidden) {
  const size_t n = c->cells;
  float *sums = (float *)raw_sums, *state = (float *)raw_state;
  for (size_t i = 0; i < c->gates * n; i++) sums[i] += ((const float *)drive)[i];
  if (c->gates == 1) {
    activate(c->act, sums, n);
    memcpy(hidden, sums, 4 * n);
    return;
  }
  const float *input = c->gates == 4 ? float_gate(c, INPUT, sums, state) : NULL;
  const float *forget = float_gate(c, FORGET, sums, state);
  float *candidate = float_gate(c, CANDIDATE, sums, state);
  const float clip = c->clip > 0 ? c->clip : __builtin_inff();
  for (size_t i = 0; i < n; i++) {
    float next = forget[i] * state[i] + (input ? input[i] : 1 - forget[i]) * candidate[i];
    state[i] = next > clip ? clip : next < -clip ? -clip : next;
  }
  const float *output = float_gate(c, OUTPUT, sums, state);
  // With no activation, LiteRT puts out the candidate where the state belongs.
  if (c->act != ACT_NONE) memcpy(candidate, state, 4 * n);
  activate(c->act, candidate, n);
  for (size_t i = 0; i < n; i++) ((float *)hidden)[i] = output[i] * candidate[i];
}

static int32_t to_int16(int64_t x) { return MAX(MIN(x, INT16_MAX), INT16_MIN); }
static int32_t times(int32_t x, Multiplier m) { return q_rescale(x, m.multiplier, m.exponent); }

// Ten more bits carry the mean and the normalized values.
static void normalize(const Cell *c, int gate, int32_t *x) {
  const int64_t n = c->cells, at = gate_start(c, gate);
  int64_t sum = 0, squares = 0;
  for (int64_t i = 0; i < n; i++) sum += x[i], squares += x[i] * x[i];
  const int64_t mean = sum * 1024 / n;
  const int32_t variance = (squares * ((1 << 20) / n) - mean * mean) / (1 << 20);
  Multiplier inverse;
  inverse.multiplier =
      q_inverse_root(variance < 1 ? c->least_variance[gate] : variance, &inverse.exponent);
  for (int64_t i = 0; i < n; i++) {
    int32_t weighted = times(1024 * x[i] - mean, inverse) * ((const int16_t *)c->norms)[at + i] +
                       ((const int32_t *)c->bias)[at + i];
    x[i] = to_int16(times(q_scale(weighted, -10), c->to_norm[gate]));
  }
}

// From Q3.12 sums to Q0.15.
static int32_t *integer_gate(const Cell *c, int gate, int32_t *sums, const int16_t *state) {
  const size_t n = c->cells, at = gate_start(c, gate);
  int32_t *x = sums + at;
  if (c->peepholes && gate != CANDIDATE)
    for (size_t i = 0; i < n; i++) {
      int32_t seen = ((const int16_t *)c->peepholes)[at + i] * state[i];
      x[i] = to_int16((int64_t)x[i] + times(seen, c->to_peephole[gate]));
    }
  if (c->norms) normalize(c, gate, x);
  const int16_t *table = gate == CANDIDATE ? c->gate_tanh : c->logistic;
  for (size_t i = 0; i < n; i++) x[i] = table[x[i]];
  return x;
}

static void integers(const Cell *c, char *raw_sums, const char *drive, char *raw_state,
                     char *hidden) {
  const size_t n = c->cells;
  int32_t *sums = (int32_t *)raw_sums;
  int16_t *state = (int16_t *)raw_state;
  for (size_t i = 0; i < c->gates * n; i++)
    sums[i] = to_int16((int64_t)sums[i] + ((const int16_t *)drive)[i]);
  const int32_t *input = c->gates == 4 ? integer_gate(c, INPUT, sums, state) : NULL;
  const int32_t *forget = integer_gate(c, FORGET, sums, state);
  const int32_t *candidate = integer_gate(c, CANDIDATE, sums, state);
  const int32_t clip = c->clip;
  for (size_t i = 0; i < n; i++) {
    int32_t admitted = (input ? input[i] : INT16_MAX - forget[i]) * candidate[i];
    int32_t next = to_int16(q_scale(forget[i] * state[i], -15) +
                            (int16_t)q_scale(admitted, -30 - c->cell_exponent));
    state[i] = clip > 0 ? MAX(MIN(next, clip), -clip) : next;
  }
  const int32_t *output = integer_gate(c, OUTPUT, sums, state);
  for (size_t i = 0; i < n; i++) {
    int32_t value = times(output[i] * c->cell_tanh[state[i]], c->to_hidden) + c->hidden_zero;
    hidden[i] = MAX(MIN(value, INT8_MAX), INT8_MIN);
  }
}

const CellKernels FOR_THIS_ISA(cell_kernels) = {floats, integers, activate};
