#include "ops/sequence/recurrent.h"

#include <math.h>

#include "ops/check.h"

static satu_status pass_check_aux(const satu_operand *aux, const satu_operand *x, satu_error *err) {
  SATU_TRY(satu_expect_types(aux, "the auxiliary input", SATU_SET(x->type), err));
  return satu_expect_shape(aux, "the auxiliary input", 3, (int64_t[]){x->dim[0], x->dim[1], satu_last_dim(aux)}, err);
}

satu_status satu_describe_pass(const satu_op_view *op, bool backward, int aux_input, bool aux_weights, int64_t width,
                               satu_layer_pass *pass, satu_error *err) {
  const satu_recurrent_options *o = op->options;
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_rank(x, "the input", 2 + o->sequence, 2 + o->sequence, err));
  const int outputs = o->bidirectional && !o->merge_outputs ? 2 : 1;
  SATU_REQUIRE(op->out_count == outputs, err, "it has %d outputs, but needs %d", op->out_count, outputs);

  *pass = (satu_layer_pass){.steps = o->sequence ? (size_t)x->dim[o->time_major ? 0 : 1] : 1,
                            .batch = (size_t)x->dim[o->time_major ? 1 : 0],
                            .time_major = o->time_major,
                            .backward = backward,
                            .output = backward ? outputs - 1 : 0,
                            .width = (size_t)width};
  if (aux_weights || (aux_input > 0 && satu_present(&op->in[aux_input]))) {
    SATU_TRY(pass_check_aux(&op->in[aux_input], x, err));
    if (aux_weights) {
      pass->aux_input = aux_input;
      pass->aux_features = (size_t)satu_last_dim(&op->in[aux_input]);
    } else if (backward) {
      pass->input = aux_input;
    }
  }
  pass->features = (size_t)satu_last_dim(&op->in[pass->input]);
  pass->out_stride = (size_t)satu_last_dim(&op->out[pass->output]);
  pass->out_offset = backward ? pass->out_stride - pass->width : 0;
  return SATU_OK;
}

satu_status satu_shape_pass_output(satu_op_view *op, const satu_layer_pass *pass, satu_error *err) {
  satu_operand *out = &op->out[pass->output], shape = op->in[0];
  SATU_TRY(satu_expect_types(out, "the output", SATU_SET(shape.type), err));
  const bool merged = pass->backward && pass->output == 0;
  shape.dim[shape.rank - 1] = (int64_t)pass->width + (merged ? satu_last_dim(out) : 0);
  return satu_set_shape(out, shape.rank, shape.dim, err);
}

satu_status satu_layer_size(const satu_op_view *op, int input, int axis, int64_t *size, satu_error *err) {
  const satu_operand *x = &op->in[input];
  SATU_REQUIRE(satu_present(x), err, "input %d is missing", input);
  SATU_REQUIRE(x->rank == 2 && x->dim[axis] > 0, err, "input %d has shape %s, but needs to be a matrix of weights",
               input, satu_shape_text(x).text);
  *size = x->dim[axis];
  return SATU_OK;
}

satu_status satu_expect_state(const satu_op_view *op, int input, satu_type type, size_t batch, size_t width,
                              satu_error *err) {
  const satu_operand *state = &op->in[input];
  SATU_TRY(satu_expect_types(state, "the state", SATU_SET(type), err));
  SATU_REQUIRE((int64_t)satu_elements(state) == satu_mul_saturated((int64_t)batch, (int64_t)width), err,
               "the state in input %d has shape %s, but needs %zu values for each of a batch of %zu", input,
               satu_shape_text(state).text, width, batch);
  return type == SATU_FLOAT32 ? SATU_OK : satu_expect_quantized(state, "the state", err);
}

static float recurrent_activation(satu_activation activation, float x) {
  switch (activation) {
    case SATU_ACTIVATION_RELU: return x < 0 ? 0 : x;
    case SATU_ACTIVATION_RELU_N1_TO_1: return x < -1 ? -1 : x > 1 ? 1 : x;
    case SATU_ACTIVATION_RELU6: return x < 0 ? 0 : x > 6 ? 6 : x;
    case SATU_ACTIVATION_TANH: return tanhf(x);
    case SATU_ACTIVATION_SIGN_BIT: return signbit(x) ? 1 : 0;
    default: return x;
  }
}

void satu_activate(satu_activation activation, float *values, size_t count) {
  for (size_t i = 0; i < count; i++) values[i] = recurrent_activation(activation, values[i]);
}

void satu_apply_logistic(float *values, size_t count) {
  for (size_t i = 0; i < count; i++) values[i] = 1 / (1 + expf(-values[i]));
}
