// RNN and its two sequence forms: state = activation(W x + R state + bias), which is also the output.
#include "ops/sequence/rnn.h"

#include "ops/check.h"
#include "ops/work.h"

// A direction's inputs. Those of the backward one follow, then the auxiliary input and its matrix for each direction.
enum { RNN_WEIGHTS = 1, RNN_RECURRENT, RNN_BIAS, RNN_STATE, RNN_PER_DIRECTION = 4, RNN_AUX_INPUT = 9, RNN_AUX_WEIGHTS };

static const satu_option rnn_fields[] = {
    SATU_FIELD(satu_recurrent_options, activation, ACTIVATION, 0, "fused_activation_function"),
    SATU_FIELD(satu_recurrent_options, asymmetric, BOOL, 1, "asymmetric_quantize_inputs"),
};
static const satu_options_layout rnn_layout = SATU_LAYOUT(table, satu_recurrent_options, rnn_fields, NULL);

static const satu_option sequence_rnn_fields[] = {
    SATU_FIELD(satu_recurrent_options, time_major, BOOL, 0, "time_major"),
    SATU_FIELD(satu_recurrent_options, activation, ACTIVATION, 1, "fused_activation_function"),
    SATU_FIELD(satu_recurrent_options, asymmetric, BOOL, 2, "asymmetric_quantize_inputs"),
    SATU_FIXED(satu_recurrent_options, sequence, BOOL, true),
};
static const satu_options_layout sequence_rnn_layout =
    SATU_LAYOUT(table, satu_recurrent_options, sequence_rnn_fields, NULL);

static const satu_option bidirectional_rnn_fields[] = {
    SATU_FIELD(satu_recurrent_options, time_major, BOOL, 0, "time_major"),
    SATU_FIELD(satu_recurrent_options, activation, ACTIVATION, 1, "fused_activation_function"),
    SATU_FIELD(satu_recurrent_options, merge_outputs, BOOL, 2, "merge_outputs"),
    SATU_FIELD(satu_recurrent_options, asymmetric, BOOL, 3, "asymmetric_quantize_inputs"),
    SATU_FIXED(satu_recurrent_options, sequence, BOOL, true),
    SATU_FIXED(satu_recurrent_options, bidirectional, BOOL, true),
};
static const satu_options_layout bidirectional_rnn_layout =
    SATU_LAYOUT(table, satu_recurrent_options, bidirectional_rnn_fields, NULL);

static satu_status rnn_describe(satu_op_view *op, bool backward, satu_rnn_layer *layer, satu_error *err) {
  const satu_recurrent_options *o = op->options;
  const int first = backward ? RNN_PER_DIRECTION : 0, aux = RNN_AUX_WEIGHTS + backward;
  const uint32_t types = SATU_FLOAT_LAYER_WEIGHTS;
  SATU_TRY(satu_expect_types(&op->in[0], "the input", SATU_F32, err));
  SATU_REQUIRE(satu_present(&op->in[first + RNN_RECURRENT]), err, "input %d is missing", first + RNN_RECURRENT);
  int64_t units;
  SATU_TRY(satu_layer_size(op, first + RNN_WEIGHTS, 0, &units, err));
  satu_layer_pass *pass = &layer->pass;
  const bool aux_weights = o->bidirectional && satu_present(&op->in[aux]);
  SATU_TRY(satu_describe_pass(op, backward, o->bidirectional ? RNN_AUX_INPUT : 0, aux_weights, units, pass, err));

  SATU_TRY(satu_describe_weights(op, first + RNN_WEIGHTS, "the input matrix", types, units, (int64_t)pass->features,
                                 &layer->input, err));
  SATU_TRY(satu_describe_weights(op, aux, "the auxiliary matrix", types, units, (int64_t)pass->aux_features,
                                 &layer->aux, err));
  SATU_TRY(satu_describe_weights(op, first + RNN_RECURRENT, "the recurrent matrix", types, units, units,
                                 &layer->recurrent, err));
  SATU_TRY(satu_describe_weights(op, first + RNN_BIAS, "the bias", SATU_F32, units, SATU_RANK_1, &layer->bias, err));
  layer->state = first + RNN_STATE;
  return satu_expect_state(op, layer->state, SATU_FLOAT32, pass->batch, pass->width, err);
}

static satu_status rnn_infer(satu_op_view *op, satu_error *err) {
  const satu_recurrent_options *o = op->options;
  for (int backward = 0; backward <= o->bidirectional; backward++) {
    satu_rnn_layer layer;
    SATU_TRY(rnn_describe(op, backward, &layer, err));
    SATU_TRY(satu_shape_pass_output(op, &layer.pass, err));
  }
  return SATU_OK;
}

static satu_status rnn_prepare(satu_op_view *op, satu_error *err) {
  const satu_recurrent_options *o = op->options;
  const int count = 1 + o->bidirectional;
  SATU_NEW_PARAMS(satu_rnn_params, p, op, (size_t)count * sizeof(satu_rnn_layer), err);
  p->activation = o->activation;
  p->asymmetric = o->asymmetric;
  p->count = count;
  size_t longest = 0;
  for (int i = 0; i < count; i++) {
    SATU_TRY(rnn_describe(op, i == 1, &p->layers[i], err));
    longest = satu_max_size(longest, satu_pass_longest_row(&p->layers[i].pass));
  }
  if (op->family == SATU_DYNAMIC_RANGE) op->scratch_bytes = longest;
  return SATU_OK;
}

static void rnn_step(const satu_rnn_params *p, const satu_rnn_layer *layer, const satu_buffers *io,
                     const satu_products *products, size_t sequence, size_t row) {
  const satu_layer_pass *pass = &layer->pass;
  float *state = (float *)satu_updated(io, layer->state) + sequence * pass->width;
  float *out = (float *)io->out[pass->output] + row * pass->out_stride + pass->out_offset;
  satu_start_sums(&layer->bias, io->in, out, pass->width);
  products->add(products, &layer->input, (const float *)io->in[pass->input] + row * pass->features, out);
  products->add(products, &layer->aux, (const float *)io->in[pass->aux_input] + row * pass->aux_features, out);
  products->add(products, &layer->recurrent, state, out);
  satu_activate(p->activation, out, pass->width);
  memcpy(state, out, pass->width * sizeof *state);
}

static satu_status rnn_run(const satu_rnn_params *p, const satu_buffers *io, satu_products products) {
  for (const satu_rnn_layer *layer = p->layers; layer < p->layers + p->count; layer++)
    for (size_t sequence = 0; sequence < layer->pass.batch; sequence++)
      for (size_t step = 0; step < layer->pass.steps; step++)
        rnn_step(p, layer, io, &products, sequence, satu_pass_row(&layer->pass, sequence, step));
  return SATU_OK;
}

satu_status satu_rnn_f32_run(const void *params, const satu_buffers *io, satu_error *err) {
  return rnn_run(params, io, (satu_products){.add = satu_add_float_product, .in = io->in});
}

satu_status satu_rnn_hybrid_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_rnn_params *p = params;
  return rnn_run(
      p, io,
      (satu_products){
          .add = satu_add_hybrid_product, .in = io->in, .asymmetric = p->asymmetric, .quantized = io->scratch});
}

const satu_op_methods satu_rnn = {.options = &rnn_layout,
                                  .infer = rnn_infer,
                                  .prepare = rnn_prepare,
                                  SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
const satu_op_methods satu_sequence_rnn = {.options = &sequence_rnn_layout,
                                           .infer = rnn_infer,
                                           .prepare = rnn_prepare,
                                           SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
const satu_op_methods satu_bidirectional_rnn = {.options = &bidirectional_rnn_layout,
                                                .infer = rnn_infer,
                                                .prepare = rnn_prepare,
                                                SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
