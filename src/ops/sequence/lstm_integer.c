// The LSTM with int8 activations and weights. Its gates and cells are int16: Q3 before an activation and Q0 after.
#include "base/fixed.h"
#include "ops/check.h"
#include "ops/sequence/lstm.h"

// The operator's intermediate tensors carry scales alone: one for each gate before its normalization, then this.
enum { LSTM_HIDDEN = SATU_LSTM_GATES, LSTM_INTERMEDIATES };
enum { LSTM_GATE_BITS = 3, LSTM_MAX_CELL_BITS = 12 };

satu_status satu_lstm_cell_bits(const satu_operand *cell, int32_t *integer_bits, satu_error *err) {
  const float scale = satu_scale(cell, 0);
  for (*integer_bits = 0; *integer_bits <= LSTM_MAX_CELL_BITS; ++*integer_bits) {
    const float ratio = scale * (float)(1 << (15 - *integer_bits));
    if (ratio > 0.999F && ratio < 1.001F) return SATU_OK;
  }
  return satu_fail(err, SATU_UNSUPPORTED,
                   "the cell state has the scale %g, but needs a power of two from 2^-15 to 2^-%d", (double)scale,
                   15 - LSTM_MAX_CELL_BITS);
}

// Which factors are rounded to float, and when, is as in LiteRT: it decides the last bit of the multipliers.
static satu_status lstm_scale_gate(const satu_op_view *op, satu_lstm_layer *layer, int index, satu_error *err) {
  satu_lstm_gate *gate = &layer->gates[index];
  float scale = 0x1p-12F;
  if (gate->norm.present) {
    SATU_TRY(satu_expect_quantized(&op->intermediates[index], "a gate's intermediate tensor", err));
    scale = satu_scale(&op->intermediates[index], 0);
    gate->norm_factor = satu_multiplier_from(gate->norm.scale * 0x1p12);
    const float least = 10000 * gate->norm.scale;
    gate->least_variance = least < 1 ? 1 : least < 0x1p31F ? (int32_t)least : INT32_MAX;
  }
  const double cell_scale = 0x1p-15 * (1 << layer->cell_bits);
  gate->input_factor = satu_multiplier_from(gate->input.scale * satu_scale(&op->in[0], 0) / scale);
  gate->recurrent_factor = satu_multiplier_from(gate->recurrent.scale * satu_scale(&op->in[layer->state], 0) / scale);
  gate->peephole_factor = satu_multiplier_from((float)(cell_scale * gate->peephole.scale / scale));
  return SATU_OK;
}

int32_t satu_lstm_stored_clip(float clip, float scale, int32_t most) {
  const float stored = clip / scale;
  if (__builtin_isinf(clip) || stored < 1) return INT32_MAX;
  return stored < (float)most ? (int32_t)stored : most;
}

satu_status satu_lstm_describe_integer(const satu_op_view *op, satu_lstm_layer *layer, satu_error *err) {
  if (op->intermediate_count != LSTM_INTERMEDIATES)
    return satu_fail(err, SATU_UNSUPPORTED, "an int8 LSTM needs %d intermediate tensors (int16 gates), but has %d",
                     LSTM_INTERMEDIATES, op->intermediate_count);
  if (layer->activation != SATU_ACTIVATION_TANH && layer->activation != SATU_ACTIVATION_NONE)
    return satu_fail(err, SATU_UNSUPPORTED, "an int8 LSTM has no activation but TANH");
  const satu_operand *state = &op->in[layer->state], *cell = state + 1, *hidden = &op->intermediates[LSTM_HIDDEN];
  SATU_TRY(satu_expect_quantized(&op->in[0], "the input", err));
  SATU_TRY(satu_expect_quantized(&op->out[0], "the output", err));
  SATU_TRY(satu_expect_quantized(hidden, "the last intermediate tensor", err));
  SATU_TRY(satu_lstm_cell_bits(cell, &layer->cell_bits, err));
  for (int gate = 0; gate < SATU_LSTM_GATES; gate++) SATU_TRY(lstm_scale_gate(op, layer, gate, err));

  const int32_t zero_point = satu_zero_point(hidden, 0);
  SATU_REQUIRE(zero_point >= INT8_MIN && zero_point <= INT8_MAX, err,
               "the last intermediate tensor has the zero point %d, which is outside int8", zero_point);
  // LiteRT negates it before a projection, which shows where the hidden values saturate.
  layer->hidden_zero_point = layer->projection.present ? -zero_point : zero_point;
  layer->input_zero_point = satu_zero_point(&op->in[0], 0);
  layer->state_zero_point = satu_zero_point(state, 0);
  layer->hidden_factor = satu_multiplier_from((float)(0x1p-30 / satu_scale(hidden, 0)));
  layer->projection_factor =
      satu_multiplier_from(layer->projection.scale * satu_scale(hidden, 0) / satu_scale(state, 0));
  layer->stored_cell_clip = satu_lstm_stored_clip(layer->cell_clip, satu_scale(cell, 0), INT16_MAX);
  layer->stored_projection_clip = satu_lstm_stored_clip(layer->projection_clip, satu_scale(&op->out[0], 0), INT8_MAX);
  return SATU_OK;
}

// The mean and the normalized values have 10 fractional bits.
static void lstm_normalize_i16(const satu_lstm_gate *gate, const void *const *in, int16_t *values, size_t count) {
  const int16_t *gain = satu_weights_data(&gate->norm, in);
  const int32_t *bias = satu_weights_data(&gate->norm_bias, in);
  int64_t sum = 0, squares = 0;
  for (size_t i = 0; i < count; i++) {
    sum += values[i];
    squares += values[i] * values[i];
  }
  const int64_t divisor = satu_max((int64_t)count, 1), mean = sum * 1024 / divisor;
  const int64_t variance = (squares * ((1 << 20) / divisor) - mean * mean) / (1 << 20);
  const satu_multiplier factor = satu_fixed_inverse_sqrt(variance < 1 ? gate->least_variance : (int32_t)variance);
  for (size_t i = 0; i < count; i++) {
    const int64_t scaled =
        (int64_t)satu_rescale((int32_t)(1024 * values[i] - mean), factor) * gain[i] + (bias ? bias[i] : 0);
    const int32_t whole = (int32_t)((scaled + (scaled > 0 ? 512 : -512)) / 1024);
    values[i] = satu_lstm_saturate(satu_rescale(whole, gate->norm_factor));
  }
}

static const int16_t *lstm_open_gate_i16(const satu_lstm_layer *layer, int index, const void *const *in, int16_t *gates,
                                         const int16_t *cell) {
  const satu_lstm_gate *gate = &layer->gates[index];
  const int16_t *peephole = satu_weights_data(&gate->peephole, in);
  int16_t *values = gates + (size_t)index * layer->cells;
  for (size_t i = 0; peephole && i < layer->cells; i++)
    values[i] = satu_lstm_saturate((int64_t)values[i] + satu_rescale(peephole[i] * cell[i], gate->peephole_factor));
  if (gate->norm.present) lstm_normalize_i16(gate, in, values, layer->cells);
  int16_t (*const activation)(int16_t, int) = index == SATU_CELL_GATE ? satu_fixed_tanh16 : satu_fixed_logistic16;
  for (size_t i = 0; i < layer->cells; i++) values[i] = activation(values[i], LSTM_GATE_BITS);
  return values;
}

static int8_t lstm_store_i8(int32_t x, satu_multiplier factor, int32_t zero_point) {
  return (int8_t)satu_lstm_narrow(satu_lstm_narrow(satu_lstm_rescale(x, factor), 16) + zero_point, 8);
}

// satu_shift_round, of a product of two int16.
static int32_t lstm_shift_round(int32_t x, int shift) { return (x + (1 << (shift - 1)) + (x >> 31)) >> shift; }

void satu_lstm_cell_i8(const satu_lstm_layer *layer, const void *const *in, int16_t *gates, int16_t *cell,
                       int8_t *hidden) {
  const bool coupled = !layer->gates[SATU_INPUT_GATE].input.present;
  const int16_t *input_gate = coupled ? NULL : lstm_open_gate_i16(layer, SATU_INPUT_GATE, in, gates, cell);
  const int16_t *forget_gate = lstm_open_gate_i16(layer, SATU_FORGET_GATE, in, gates, cell);
  const int16_t *update = lstm_open_gate_i16(layer, SATU_CELL_GATE, in, gates, cell);
  for (size_t i = 0; i < layer->cells; i++) {
    const int32_t kept = lstm_shift_round(forget_gate[i] * cell[i], 15);
    const int32_t added =
        lstm_shift_round((coupled ? INT16_MAX - forget_gate[i] : input_gate[i]) * update[i], 15 + layer->cell_bits);
    const int32_t sum = kept + added, clip = layer->stored_cell_clip;
    cell[i] = (int16_t)satu_lstm_narrow(sum < -clip ? -clip : sum > clip ? clip : sum, 16);
  }
  const int16_t *output_gate = lstm_open_gate_i16(layer, SATU_OUTPUT_GATE, in, gates, cell);
  for (size_t i = 0; i < layer->cells; i++)
    hidden[i] = lstm_store_i8(output_gate[i] * satu_fixed_tanh16(cell[i], layer->cell_bits), layer->hidden_factor,
                              layer->hidden_zero_point);
}

enum { LSTM_BLOCK = 8 }; // Rows of a matrix that are summed in one call.

// The sums of `count` rows from `first` on.
static void lstm_sum_rows(const void *const *in, const satu_weights *matrix, size_t first, size_t count,
                          const int8_t *x, int32_t zero_point, uint32_t sums[LSTM_BLOCK]) {
  const size_t columns = (size_t)matrix->columns;
  const int8_t *row = (const int8_t *)in[matrix->input] + first * columns;
  for (size_t i = 0; i < count; i += 2)
    satu_dot_pair_i8(row + i * columns, i + 1 < count ? columns : 0, x, zero_point, columns, sums + i);
}

static void lstm_project_i8(const satu_lstm_layer *layer, const void *const *in, const int8_t *hidden, int8_t *out) {
  const int32_t *bias = satu_weights_data(&layer->projection_bias, in), clip = layer->stored_projection_clip;
  for (size_t first = 0; first < layer->pass.width; first += LSTM_BLOCK) {
    const size_t count = satu_min_size(layer->pass.width - first, LSTM_BLOCK);
    uint32_t sums[LSTM_BLOCK];
    lstm_sum_rows(in, &layer->projection, first, count, hidden, layer->hidden_zero_point, sums);
    for (size_t i = 0; i < count; i++) {
      const int32_t sum = (int32_t)(sums[i] + (uint32_t)(bias ? bias[first + i] : 0));
      out[first + i] =
          (int8_t)satu_clamp(lstm_store_i8(sum, layer->projection_factor, layer->state_zero_point), -clip, clip);
    }
  }
}

__attribute__((noinline)) static void lstm_sum_gate(const satu_lstm_layer *layer, const satu_lstm_gate *gate,
                                                    const void *const *in, const int8_t *x, const int8_t *state,
                                                    int16_t *values) {
  const int32_t *bias = satu_weights_data(&gate->bias, in);
  for (size_t first = 0; first < (size_t)gate->input.rows; first += LSTM_BLOCK) {
    uint32_t from_input[LSTM_BLOCK], from_state[LSTM_BLOCK];
    const size_t count = satu_min_size((size_t)gate->input.rows - first, LSTM_BLOCK);
    lstm_sum_rows(in, &gate->input, first, count, x, layer->input_zero_point, from_input);
    lstm_sum_rows(in, &gate->recurrent, first, count, state, layer->state_zero_point, from_state);
    for (size_t i = 0; i < count; i++)
      values[first + i] = satu_lstm_gate_i16(gate, (int32_t)(from_input[i] + (uint32_t)(bias ? bias[first + i] : 0)),
                                             (int32_t)from_state[i]);
  }
}

static void lstm_step_i8(const satu_lstm_layer *layer, const satu_buffers *io, size_t sequence, size_t row) {
  const satu_layer_pass *pass = &layer->pass;
  const int8_t *x = (const int8_t *)io->in[0] + row * pass->features;
  int8_t *state = (int8_t *)satu_updated(io, layer->state) + sequence * pass->width;
  int16_t *cell = (int16_t *)satu_updated(io, layer->state + 1) + sequence * layer->cells;
  int8_t *out = (int8_t *)io->out[0] + row * pass->width;
  int16_t *gates = io->scratch;
  int8_t *hidden = (int8_t *)(gates + SATU_LSTM_GATES * layer->cells);

  for (size_t i = 0; i < SATU_LSTM_GATES; i++)
    lstm_sum_gate(layer, &layer->gates[i], io->in, x, state, gates + i * layer->cells);
  satu_lstm_cell_i8(layer, io->in, gates, cell, layer->projection.present ? hidden : out);
  if (layer->projection.present) lstm_project_i8(layer, io->in, hidden, out);
  memcpy(state, out, pass->width);
}

satu_status satu_lstm_i8_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_lstm_layer *layer = ((const satu_lstm_params *)params)->layers;
  for (size_t sequence = 0; sequence < layer->pass.batch; sequence++)
    for (size_t step = 0; step < layer->pass.steps; step++)
      lstm_step_i8(layer, io, sequence, satu_pass_row(&layer->pass, sequence, step));
  return SATU_OK;
}
