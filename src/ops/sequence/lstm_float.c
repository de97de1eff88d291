// The LSTM with float activations, and float or int8 weights.
#include <math.h>

#include "ops/sequence/lstm.h"

static float lstm_clip(float x, float limit) { return x > limit ? limit : x < -limit ? -limit : x; }

static void lstm_normalize_f32(const satu_lstm_gate *gate, const void *const *in, float *values, size_t count) {
  const float *gain = satu_weights_data(&gate->norm, in), *bias = satu_weights_data(&gate->norm_bias, in);
  float sum = 0, squares = 0;
  for (size_t i = 0; i < count; i++) sum += values[i];
  const float mean = sum / (float)count;
  for (size_t i = 0; i < count; i++) squares += (values[i] - mean) * (values[i] - mean);
  const float factor = 1 / sqrtf(squares / (float)count + 1e-8F);
  for (size_t i = 0; i < count; i++) values[i] = (values[i] - mean) * factor * gain[i] + (bias ? bias[i] : 0);
}

static const float *lstm_open_gate_f32(const satu_lstm_layer *layer, int index, const void *const *in, float *gates,
                                       const float *cell) {
  const satu_lstm_gate *gate = &layer->gates[index];
  float *values = gates + (size_t)index * layer->cells;
  if (gate->peephole.present)
    for (size_t i = 0; i < layer->cells; i++) values[i] += satu_weight_at(&gate->peephole, in, i) * cell[i];
  if (gate->norm.present) lstm_normalize_f32(gate, in, values, layer->cells);
  if (index == SATU_CELL_GATE)
    satu_activate(layer->activation, values, layer->cells);
  else
    satu_apply_logistic(values, layer->cells);
  return values;
}

void satu_lstm_cell_f32(const satu_lstm_layer *layer, const void *const *in, float *gates, float *cell, float *hidden) {
  const bool coupled = !layer->gates[SATU_INPUT_GATE].input.present;
  const float *input_gate = coupled ? NULL : lstm_open_gate_f32(layer, SATU_INPUT_GATE, in, gates, cell);
  const float *forget_gate = lstm_open_gate_f32(layer, SATU_FORGET_GATE, in, gates, cell);
  const float *update = lstm_open_gate_f32(layer, SATU_CELL_GATE, in, gates, cell);
  for (size_t i = 0; i < layer->cells; i++) {
    cell[i] = lstm_clip(forget_gate[i] * cell[i] + (coupled ? 1 - forget_gate[i] : input_gate[i]) * update[i],
                        layer->cell_clip);
    hidden[i] = cell[i];
  }
  const float *output_gate = lstm_open_gate_f32(layer, SATU_OUTPUT_GATE, in, gates, cell);
  satu_activate(layer->activation, hidden, layer->cells);
  for (size_t i = 0; i < layer->cells; i++) hidden[i] *= output_gate[i];
}

static void lstm_step_f32(const satu_lstm_layer *layer, const satu_buffers *io, const satu_products *products,
                          size_t sequence, size_t row) {
  const satu_layer_pass *pass = &layer->pass;
  const float *x = (const float *)io->in[pass->input] + row * pass->features;
  const float *aux = (const float *)io->in[pass->aux_input] + row * pass->aux_features;
  float *state = (float *)satu_updated(io, layer->state) + sequence * pass->width;
  float *cell = (float *)satu_updated(io, layer->state + 1) + sequence * layer->cells;
  float *out = (float *)io->out[pass->output] + row * pass->out_stride + pass->out_offset;
  float *gates = io->scratch, *hidden = gates + SATU_LSTM_GATES * layer->cells;

  for (size_t i = 0; i < SATU_LSTM_GATES; i++) {
    const satu_lstm_gate *gate = &layer->gates[i];
    float *sums = gates + i * layer->cells;
    satu_start_sums(&gate->bias, io->in, sums, layer->cells);
    products->add(products, &gate->input, x, sums);
    products->add(products, &gate->aux, aux, sums);
    products->add(products, &gate->recurrent, state, sums);
  }
  satu_lstm_cell_f32(layer, io->in, gates, cell, layer->projection.present ? hidden : out);
  if (layer->projection.present) {
    satu_start_sums(&layer->projection_bias, io->in, out, pass->width);
    products->add(products, &layer->projection, hidden, out);
    for (size_t i = 0; i < pass->width; i++) out[i] = lstm_clip(out[i], layer->projection_clip);
  }
  memcpy(state, out, pass->width * sizeof *state);
}

static satu_status lstm_run_f32(const satu_lstm_params *p, const satu_buffers *io, satu_products products) {
  for (const satu_lstm_layer *layer = p->layers; layer < p->layers + p->count; layer++) {
    products.quantized = (int8_t *)((float *)io->scratch + (SATU_LSTM_GATES + 1) * layer->cells);
    for (size_t sequence = 0; sequence < layer->pass.batch; sequence++)
      for (size_t step = 0; step < layer->pass.steps; step++)
        lstm_step_f32(layer, io, &products, sequence, satu_pass_row(&layer->pass, sequence, step));
  }
  return SATU_OK;
}

satu_status satu_lstm_f32_run(const void *params, const satu_buffers *io, satu_error *err) {
  return lstm_run_f32(params, io, (satu_products){.add = satu_add_float_product, .in = io->in});
}

satu_status satu_lstm_hybrid_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_lstm_params *p = params;
  return lstm_run_f32(p, io,
                      (satu_products){.add = satu_add_hybrid_product, .in = io->in, .asymmetric = p->asymmetric});
}
