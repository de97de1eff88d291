// The parameters of LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM and BIDIRECTIONAL_SEQUENCE_LSTM, and the part of a step that
// follows the matrix products, so that a backend can bring its own products.
#ifndef SATU_OPS_SEQUENCE_LSTM_H
#define SATU_OPS_SEQUENCE_LSTM_H

#include "ops/sequence/recurrent.h"

enum { SATU_INPUT_GATE, SATU_FORGET_GATE, SATU_CELL_GATE, SATU_OUTPUT_GATE, SATU_LSTM_GATES };

// The input gate has no weights at all when it is coupled to the forget gate.
typedef struct {
  satu_weights input, aux, recurrent, peephole;
  // Exactly one bias can be present: before the products or, with layer normalization, after that.
  satu_weights bias, norm, norm_bias;

  // Integer layers only.
  satu_multiplier input_factor, recurrent_factor, peephole_factor, norm_factor;
  int32_t least_variance;
} satu_lstm_gate;
SATU_RECORD(satu_lstm_gate, SATU_OF(satu_weights, input, aux, recurrent, peephole, bias, norm, norm_bias),
            SATU_OF(satu_multiplier, input_factor, recurrent_factor, peephole_factor, norm_factor),
            SATU_OF(int32_t, least_variance));

typedef struct {
  satu_layer_pass pass;
  size_t cells;
  int state; // The input with the last output, [batch, pass.width]. The next one has the cells, [batch, cells].
  satu_activation activation;
  float cell_clip, projection_clip; // Infinite when there is none.
  satu_lstm_gate gates[SATU_LSTM_GATES];
  satu_weights projection, projection_bias;

  // Integer layers only. The hidden values are what the cell yields, before any projection.
  int32_t input_zero_point, state_zero_point, hidden_zero_point;
  int32_t cell_bits;                                // The integer bits of the int16 cell state.
  int32_t stored_cell_clip, stored_projection_clip; // INT32_MAX when there is none.
  satu_multiplier hidden_factor, projection_factor;
} satu_lstm_layer;
SATU_RECORD(satu_lstm_layer, SATU_OF(satu_layer_pass, pass), SATU_OF(size_t, cells), SATU_OF(int, state),
            SATU_OF(satu_activation, activation), SATU_OF(float, cell_clip, projection_clip),
            SATU_OF(satu_lstm_gate, gates), SATU_OF(satu_weights, projection, projection_bias),
            SATU_OF(int32_t, input_zero_point, state_zero_point, hidden_zero_point, cell_bits, stored_cell_clip,
                    stored_projection_clip),
            SATU_OF(satu_multiplier, hidden_factor, projection_factor));

typedef struct {
  bool asymmetric;
  int count; // Of directions.
  satu_lstm_layer layers[];
} satu_lstm_params;
SATU_FLEXIBLE_RECORD(satu_lstm_params, SATU_ENDS_IN(satu_lstm_layer, layers), SATU_OF(bool, asymmetric),
                     SATU_OF(int, count));

// Finishes a step of one sequence: updates its `cell` state and writes the `hidden` values, both of layer->cells.
// `gates` is [SATU_LSTM_GATES, cells] and is overwritten. Each row comes in as bias + input, auxiliary and recurrent
// products. `in` is the operator's inputs.
void satu_lstm_cell_f32(const satu_lstm_layer *layer, const void *const *in, float *gates, float *cell, float *hidden);

// The same, with each entry of `gates` made by satu_lstm_gate_i16.
void satu_lstm_cell_i8(const satu_lstm_layer *layer, const void *const *in, int16_t *gates, int16_t *cell,
                       int8_t *hidden);

static inline int16_t satu_lstm_saturate(int64_t x) { return (int16_t)satu_clamp(x, INT16_MIN, INT16_MAX); }

// satu_rescale without its 64-bit shifts, which are slow on a microcontroller. The mantissa is not negative.
SATU_SPECIALISED int32_t satu_lstm_rescale(int32_t x, satu_multiplier m) {
  if (m.shift >= 0) return (int32_t)(((int64_t)(int32_t)((uint32_t)x << m.shift) * m.mantissa + (1 << 30)) >> 31);
  const int32_t high = (int32_t)(((int64_t)x * m.mantissa + (1 << 30)) >> 31);
  return (((high + (high >> 31)) >> ~m.shift) + 1) >> 1;
}

// To a signed number of this many bits.
SATU_SPECIALISED int32_t satu_lstm_narrow(int32_t x, int bits) {
  const int32_t most = (1 << (bits - 1)) - 1, at_least = x < ~most ? ~most : x;
  return at_least > most ? most : at_least;
}

// The sums are of weights times values less their zero point. The first includes the bias.
static inline int16_t satu_lstm_gate_i16(const satu_lstm_gate *gate, int32_t input_sum, int32_t recurrent_sum) {
  const int32_t from_input = satu_lstm_narrow(satu_lstm_rescale(input_sum, gate->input_factor), 16);
  const int32_t from_state = satu_lstm_narrow(satu_lstm_rescale(recurrent_sum, gate->recurrent_factor), 18);
  return (int16_t)satu_lstm_narrow(from_input + from_state, 16);
}

// Fill in the integer fields of a layer whose others are set, for int8 and for int16 activations.
satu_status satu_lstm_describe_integer(const satu_op_view *op, satu_lstm_layer *layer, satu_error *err);
satu_status satu_lstm_describe_wide(const satu_op_view *op, satu_lstm_layer *layer, satu_error *err);

// A clip in steps of `scale`, at most `most`. INT32_MAX if there is none.
int32_t satu_lstm_stored_clip(float clip, float scale, int32_t most);

// The integer bits of an int16 cell state, whose scale must be a power of two.
satu_status satu_lstm_cell_bits(const satu_operand *cell, int32_t *integer_bits, satu_error *err);

#endif
