// What a recurrent layer does with its gates' sums, for one row of a batch at one step.
#pragma once
#include "isa.h"

// In the order of the schema's fused activations.
typedef enum { ACT_NONE, ACT_RELU, ACT_RELU_N1_TO_1, ACT_RELU6, ACT_TANH, ACT_SIGN_BIT, ACT_LOGISTIC } Activation;

typedef struct {
  int32_t multiplier, exponent;
} Multiplier;

// Arrays are [gates][cells], for the input, forget, cell and output gates; with 3 gates there is
// no input gate, and with 1 the layer is a plain RNN.
typedef struct {
  size_t cells, gates;
  Activation act;
  float clip;                    // of the cell state, in its stored units; 0 for none
  const void *peepholes, *norms; // float or int16; either may be missing
  const void *bias;              // float or int32, added after the norm
  // For integers only.
  Multiplier to_peephole[4], to_norm[4], to_hidden;
  int32_t least_variance[4], cell_exponent, hidden_zero;
  const int16_t *logistic, *gate_tanh, *cell_tanh; // indexed by any int16
} Cell;

// `sums` is the state's share of the gates, and is used up; `drive` is the input's.
typedef void (*CellStep)(const Cell *cell, char *sums, const char *drive, char *state, char *hidden);

typedef struct {
  CellStep floats;
  CellStep integers; // int32 sums, int16 drive and state, int8 hidden
  // In place. May read up to a vector past the end.
  void (*activate)(Activation act, float *x, size_t count);
} CellKernels;

DISPATCH(CellKernels, cell_kernels)
