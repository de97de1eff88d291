// The LSTM with int16 activations and int8 weights, in TFLite Micro's arithmetic. Each gate is the sum of two fully
// connected layers with 64-bit sums, in steps of 2^-12, and goes through the int16 LOGISTIC or TANH.
#include "ops/check.h"
#include "ops/sequence/lstm.h"
#include "ops/unary/sigmoid.h"

satu_status satu_lstm_describe_wide(const satu_op_view *op, satu_lstm_layer *layer, satu_error *err) {
  const satu_operand *x = &op->in[0], *state = &op->in[layer->state], *cell = state + 1;
  bool plain = !layer->projection.present && layer->activation == SATU_ACTIVATION_TANH;
  for (int i = 0; i < SATU_LSTM_GATES; i++) plain &= !layer->gates[i].peephole.present && !layer->gates[i].norm.present;
  if (!plain)
    return satu_fail(err, SATU_UNSUPPORTED,
                     "an int16 LSTM needs TANH, and has no peepholes, normalization or projection");
  SATU_TRY(satu_expect_quantized(x, "the input", err));
  SATU_TRY(satu_expect_quantized(state, "the state", err));
  SATU_TRY(satu_expect_quantized_alike(state, "the state", &op->out[0], err));
  SATU_REQUIRE(satu_zero_point(x, 0) == 0 && satu_zero_point(state, 0) == 0, err, "an int16 LSTM has no zero points");
  SATU_TRY(satu_lstm_cell_bits(cell, &layer->cell_bits, err));
  for (satu_lstm_gate *gate = layer->gates; gate < layer->gates + SATU_LSTM_GATES; gate++) {
    gate->input_factor = satu_multiplier_from(gate->input.scale * satu_scale(x, 0) * 0x1p12F);
    gate->recurrent_factor = satu_multiplier_from(gate->recurrent.scale * satu_scale(state, 0) * 0x1p12F);
  }
  layer->hidden_factor = satu_multiplier_from(0x1p-30 / satu_scale(state, 0));
  layer->stored_cell_clip = satu_lstm_stored_clip(layer->cell_clip, satu_scale(cell, 0), INT16_MAX);
  return SATU_OK;
}

static int16_t lstm_wide_product(const void *const *in, const satu_weights *matrix, size_t row, const int16_t *x,
                                 int64_t bias, satu_multiplier factor) {
  const size_t columns = (size_t)matrix->columns;
  const uint64_t sum = satu_dot_i8_i16((const int8_t *)in[matrix->input] + row * columns, x, columns) + (uint64_t)bias;
  return satu_lstm_saturate(satu_rescale_wide((int64_t)sum, factor));
}

// A gate of one cell before its activation, in the steps that the activation takes.
static int32_t lstm_wide_gate(const satu_lstm_layer *layer, int index, const void *const *in, size_t cell,
                              const int16_t *x, const int16_t *state) {
  const satu_lstm_gate *gate = &layer->gates[index];
  const int64_t bias = gate->bias.present ? satu_read_i64(in[gate->bias.input], cell) : 0;
  return 3 * satu_lstm_saturate(lstm_wide_product(in, &gate->input, cell, x, bias, gate->input_factor) +
                                lstm_wide_product(in, &gate->recurrent, cell, state, 0, gate->recurrent_factor));
}

static void lstm_wide_step(const satu_lstm_layer *layer, const satu_buffers *io, size_t sequence, size_t row) {
  const int16_t *x = (const int16_t *)io->in[0] + row * layer->pass.features;
  int16_t *state = (int16_t *)satu_updated(io, layer->state) + sequence * layer->cells;
  int16_t *cell = (int16_t *)satu_updated(io, layer->state + 1) + sequence * layer->cells;
  int16_t *out = (int16_t *)io->out[0] + row * layer->cells;
  const satu_multiplier kept_factor = satu_multiplier_from(0x1p-15);
  const satu_multiplier added_factor = satu_multiplier_from(0x1p-15 / (1 << layer->cell_bits));
  const int shift = layer->cell_bits - 3; // From the cell's steps to 2^-12.
  for (size_t i = 0; i < layer->cells; i++) {
    const int32_t forget_gate = satu_logistic16(lstm_wide_gate(layer, SATU_FORGET_GATE, io->in, i, x, state));
    const int32_t input_gate = layer->gates[SATU_INPUT_GATE].input.present
                                   ? satu_logistic16(lstm_wide_gate(layer, SATU_INPUT_GATE, io->in, i, x, state))
                                   : INT16_MAX - forget_gate;
    const int32_t update = satu_tanh16(lstm_wide_gate(layer, SATU_CELL_GATE, io->in, i, x, state));
    const int32_t output_gate = satu_logistic16(lstm_wide_gate(layer, SATU_OUTPUT_GATE, io->in, i, x, state));
    const int32_t sum = satu_lstm_saturate(satu_rescale(forget_gate * cell[i], kept_factor)) +
                        satu_lstm_saturate(satu_rescale(input_gate * update, added_factor));
    cell[i] = satu_lstm_saturate(satu_clamp(sum, -layer->stored_cell_clip, layer->stored_cell_clip));
    const int32_t squashed =
        satu_tanh16(shift >= 0 ? 3 * cell[i] * (1 << shift) : (3 * cell[i] + (1 << (-shift - 1))) >> -shift);
    out[i] = satu_lstm_saturate(satu_rescale(output_gate * squashed, layer->hidden_factor));
  }
  memcpy(state, out, layer->cells * sizeof *state);
}

satu_status satu_lstm_i16_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_lstm_layer *layer = ((const satu_lstm_params *)params)->layers;
  for (size_t sequence = 0; sequence < layer->pass.batch; sequence++)
    for (size_t step = 0; step < layer->pass.steps; step++)
      lstm_wide_step(layer, io, sequence, satu_pass_row(&layer->pass, sequence, step));
  return SATU_OK;
}
