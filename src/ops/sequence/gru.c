// Circle's GRU, in Keras's form: the gates are update, reset and candidate, and the reset follows the product.
// Every run starts from the state input, which it leaves alone.
#include "ops/sequence/gru.h"

#include "ops/check.h"
#include "ops/work.h"

enum { GRU_X, GRU_WEIGHTS, GRU_BIAS, GRU_RECURRENT, GRU_RECURRENT_BIAS, GRU_STATE };

typedef struct {
  satu_activation activation;
  bool every_step, time_major;
} gru_options;

static satu_status gru_check(void *options, satu_error *err) {
  const gru_options *o = options;
  if (o->activation == SATU_ACTIVATION_NONE || o->activation == SATU_ACTIVATION_TANH) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "it has no activation but TANH");
}

static const satu_option gru_fields[] = {
    SATU_FIELD(gru_options, activation, ACTIVATION, 0, "fused_activation_function"),
    SATU_FIELD(gru_options, every_step, BOOL, 1, "return_sequences"),
    SATU_FIELD(gru_options, time_major, BOOL, 2, "time_major"),
};
static const satu_options_layout gru_layout = SATU_LAYOUT(table, gru_options, gru_fields, gru_check);

static satu_status gru_describe(satu_op_view *op, satu_gru_params *p, satu_error *err) {
  const gru_options *o = op->options;
  const satu_operand *x = &op->in[GRU_X];
  SATU_TRY(satu_expect_types(x, "the input", SATU_F32, err));
  SATU_TRY(satu_expect_rank(x, "the input", 3, 3, err));
  SATU_REQUIRE(satu_present(&op->in[GRU_WEIGHTS]), err, "input %d is missing", GRU_WEIGHTS);
  int64_t units;
  SATU_TRY(satu_layer_size(op, GRU_RECURRENT, 1, &units, err));
  const int64_t gates = 3 * units;
  SATU_TRY(satu_describe_weights(op, GRU_WEIGHTS, "the input matrix", SATU_F32, gates, x->dim[2], &p->input, err));
  SATU_TRY(
      satu_describe_weights(op, GRU_RECURRENT, "the recurrent matrix", SATU_F32, gates, units, &p->recurrent, err));
  SATU_TRY(satu_describe_weights(op, GRU_BIAS, "the bias", SATU_F32, gates, SATU_RANK_1, &p->bias, err));
  SATU_TRY(
      satu_describe_weights(op, GRU_RECURRENT_BIAS, "the bias", SATU_F32, gates, SATU_RANK_1, &p->recurrent_bias, err));

  // ONE's compiler writes time first and leaves the option false, so the state's batch has a say.
  const bool time_major = o->time_major || (int64_t)satu_elements(&op->in[GRU_STATE]) != x->dim[0] * units;
  p->pass = (satu_layer_pass){.steps = (size_t)x->dim[time_major ? 0 : 1],
                              .batch = (size_t)x->dim[time_major ? 1 : 0],
                              .time_major = time_major,
                              .features = (size_t)x->dim[2],
                              .width = (size_t)units};
  p->state = GRU_STATE;
  p->every_step = o->every_step;
  return satu_expect_state(op, GRU_STATE, SATU_FLOAT32, p->pass.batch, p->pass.width, err);
}

static satu_status gru_infer(satu_op_view *op, satu_error *err) {
  satu_gru_params p;
  SATU_TRY(gru_describe(op, &p, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  int64_t dims[] = {op->in[GRU_X].dim[0], op->in[GRU_X].dim[1], (int64_t)p.pass.width};
  if (!p.every_step) dims[p.pass.time_major ? 0 : 1] = 1;
  return satu_set_shape(&op->out[0], 3, dims, err);
}

static satu_status gru_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_gru_params, p, op, 0, err);
  SATU_TRY(gru_describe(op, p, err));
  op->scratch_bytes = 7 * p->pass.width * sizeof(float); // The state, and three gates for each product.
  return SATU_OK;
}

static void gru_step(const satu_gru_params *p, const satu_buffers *io, const float *x, float *state, float *scratch) {
  const satu_products products = {.add = satu_add_float_product, .in = io->in};
  const size_t units = p->pass.width;
  float *gates = scratch, *from_state = scratch + 3 * units;
  satu_start_sums(&p->bias, io->in, gates, 3 * units);
  satu_start_sums(&p->recurrent_bias, io->in, from_state, 3 * units);
  products.add(&products, &p->input, x, gates);
  products.add(&products, &p->recurrent, state, from_state);

  for (size_t i = 0; i < 2 * units; i++) gates[i] += from_state[i];
  satu_apply_logistic(gates, 2 * units);
  float *keep = gates, *reset = gates + units, *candidate = gates + 2 * units;
  for (size_t i = 0; i < units; i++) candidate[i] += reset[i] * from_state[2 * units + i];
  satu_activate(SATU_ACTIVATION_TANH, candidate, units);
  for (size_t i = 0; i < units; i++) state[i] = keep[i] * state[i] + (1 - keep[i]) * candidate[i];
}

satu_status satu_gru_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_gru_params *p = params;
  const satu_layer_pass *pass = &p->pass;
  const size_t state_bytes = pass->width * sizeof(float);
  float *state = io->scratch, *out = io->out[0];
  for (size_t sequence = 0; sequence < pass->batch; sequence++) {
    memcpy(state, (const float *)io->in[p->state] + sequence * pass->width, state_bytes);
    for (size_t step = 0; step < pass->steps; step++) {
      const size_t row = satu_pass_row(pass, sequence, step);
      gru_step(p, io, (const float *)io->in[GRU_X] + row * pass->features, state, state + pass->width);
      if (p->every_step) memcpy(out + row * pass->width, state, state_bytes);
    }
    if (!p->every_step) memcpy(out + sequence * pass->width, state, state_bytes);
  }
  return SATU_OK;
}

const satu_op_methods satu_gru = {.options = &gru_layout,
                                  .infer = gru_infer,
                                  .prepare = gru_prepare,
                                  SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
