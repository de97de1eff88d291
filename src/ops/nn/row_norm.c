// L2_NORMALIZATION, RMS_NORM and LOCAL_RESPONSE_NORMALIZATION, which work along the last axis.
#include <math.h>

#include "base/fixed.h"
#include "ops/describe.h"
#include "ops/elements.h"
#include "ops/nn/norm.h"
#include "ops/work.h"

static satu_status row_norm_shape(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_rank(&op->in[0], "the input", 1, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(op->in[0].type), err));
  satu_copy_shape(&op->out[0], &op->in[0]);
  return SATU_OK;
}

static satu_status row_norm_prepare(satu_op_view *op, satu_error *err) {
  const satu_row_norm_options *o = op->options;
  const satu_operand *in = &op->in[0];
  SATU_NEW_PARAMS(satu_row_norm_params, p, op, 0, err);
  p->rows = satu_dims_product(in, 0, in->rank - 1);
  p->depth = (size_t)satu_last_dim(in);
  p->epsilon = o->epsilon;
  p->input_zero = satu_zero_point(in, 0);
  p->gamma_step = op->in_count > 1 && satu_elements(&op->in[1]) > 1;
  return SATU_OK;
}

static double row_norm_squares(const float *x, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += (double)x[i] * x[i];
  return sum;
}

static satu_status l2_norm_check(void *options, satu_error *err) {
  const satu_row_norm_options *o = options;
  if (o->activation == SATU_ACTIVATION_NONE) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the fused activation %d is not implemented here", (int)o->activation);
}

static const satu_option l2_norm_fields[] = {
    SATU_FIELD(satu_row_norm_options, activation, ACTIVATION, 0, "fused_activation_function"),
    SATU_FIXED(satu_row_norm_options, epsilon, FLOAT, 1e-6F),
};
static const satu_options_layout l2_norm_layout =
    SATU_LAYOUT(table, satu_row_norm_options, l2_norm_fields, l2_norm_check);

static satu_status l2_norm_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *in = &op->in[0];
  SATU_TRY(row_norm_shape(op, err));
  if (in->type != SATU_INT8 && in->type != SATU_UINT8) return SATU_OK;
  SATU_TRY(satu_expect_quantized(in, "the input", err));
  return satu_expect_output_steps(&op->out[0], 1.0F / 128, in->type == SATU_UINT8 ? 128 : 0, err);
}

satu_status satu_l2_norm_run_f32(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_row_norm_params *p = params;
  const float *in = io->in[0];
  float *out = io->out[0];
  for (size_t row = 0; row < p->rows; row++, in += p->depth, out += p->depth) {
    const float norm = (float)sqrt(row_norm_squares(in, p->depth));
    const float divisor = norm < p->epsilon ? p->epsilon : norm;
    for (size_t i = 0; i < p->depth; i++) out[i] = in[i] / divisor;
  }
  return SATU_OK;
}

SATU_SPECIALISED void l2_norm_bytes(satu_type type, const satu_row_norm_params *p, const satu_buffers *io) {
  for (size_t begin = 0; begin < p->rows * p->depth; begin += p->depth) {
    int64_t squares = 0;
    for (size_t i = begin; i < begin + p->depth; i++) {
      const int32_t x = satu_load_narrow(type, io->in[0], i) - p->input_zero;
      squares += x * x;
    }
    int halvings = 0;
    for (; squares > INT32_MAX; squares /= 4) halvings++;
    satu_multiplier factor = satu_fixed_inverse_sqrt((int32_t)squares);
    // LiteRT applies the output's 128 steps per unit to the factor for int8 and to the input for uint8.
    factor.shift += (type == SATU_INT8 ? 7 : 0) - halvings;
    for (size_t i = begin; i < begin + p->depth; i++) {
      const int32_t x = satu_load_narrow(type, io->in[0], i) - p->input_zero;
      const int64_t result = satu_clamp(satu_rescale(type == SATU_INT8 ? x : x * 128, factor), INT8_MIN, INT8_MAX);
      satu_store_narrow(type, io->out[0], i, (int32_t)result + (type == SATU_UINT8 ? 128 : 0));
    }
  }
}

SATU_SPECIALISED_RUN(satu_l2_norm_run_i8, l2_norm_bytes, SATU_INT8)
SATU_SPECIALISED_RUN(satu_l2_norm_run_u8, l2_norm_bytes, SATU_UINT8)

static satu_status rms_norm_check(void *options, satu_error *err) {
  satu_row_norm_options *o = options;
  SATU_REQUIRE(o->epsilon >= 0, err, "epsilon is %g", (double)o->epsilon);
  if (o->epsilon == 0) o->epsilon = 1e-6F; // As in onert.
  return SATU_OK;
}

static const satu_option rms_norm_fields[] = {SATU_FIELD(satu_row_norm_options, epsilon, FLOAT, 0, "epsilon")};
static const satu_options_layout rms_norm_layout =
    SATU_LAYOUT(table, satu_row_norm_options, rms_norm_fields, rms_norm_check);

static satu_status rms_norm_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *gamma = &op->in[1];
  SATU_TRY(row_norm_shape(op, err));
  SATU_TRY(satu_expect_types(gamma, "gamma", SATU_F32, err));
  if (satu_elements(gamma) == 1) return SATU_OK;
  return satu_expect_elements(gamma, "gamma", (size_t)satu_last_dim(&op->in[0]), err);
}

satu_status satu_rms_norm_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_row_norm_params *p = params;
  const float *in = io->in[0], *gamma = io->in[1];
  float *out = io->out[0];
  for (size_t row = 0; row < p->rows; row++, in += p->depth, out += p->depth) {
    const float factor = (float)(1 / sqrt(row_norm_squares(in, p->depth) / (double)p->depth + p->epsilon));
    for (size_t i = 0; i < p->depth; i++) out[i] = in[i] * factor * gamma[i * p->gamma_step];
  }
  return SATU_OK;
}

typedef struct {
  int32_t radius;
  float bias, alpha, beta;
} local_norm_options;

static satu_status local_norm_check(void *options, satu_error *err) {
  const local_norm_options *o = options;
  SATU_REQUIRE(o->radius >= 0, err, "radius %d is negative", o->radius);
  return SATU_OK;
}

static const satu_option local_norm_fields[] = {
    SATU_FIELD(local_norm_options, radius, INT32, 0, "radius"),
    SATU_FIELD(local_norm_options, bias, FLOAT, 1, "bias"),
    SATU_FIELD(local_norm_options, alpha, FLOAT, 2, "alpha"),
    SATU_FIELD(local_norm_options, beta, FLOAT, 3, "beta"),
};
static const satu_options_layout local_norm_layout =
    SATU_LAYOUT(table, local_norm_options, local_norm_fields, local_norm_check);

static satu_status local_norm_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *in = &op->in[0];
  SATU_NEW_PARAMS(satu_local_norm_params, p, op, 0, err);
  const local_norm_options *o = op->options;
  *p = (satu_local_norm_params){.radius = (size_t)o->radius, .bias = o->bias, .alpha = o->alpha, .beta = o->beta};
  p->rows = satu_dims_product(in, 0, in->rank - 1);
  p->depth = (size_t)satu_last_dim(in);
  return SATU_OK;
}

satu_status satu_local_norm_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_local_norm_params *p = params;
  const float *in = io->in[0];
  float *out = io->out[0];
  for (size_t row = 0; row < p->rows; row++, in += p->depth, out += p->depth)
    for (size_t i = 0; i < p->depth; i++) {
      const size_t begin = i - satu_min_size(i, p->radius), end = satu_min_size(i + p->radius + 1, p->depth);
      out[i] = in[i] * powf(p->bias + p->alpha * (float)row_norm_squares(in + begin, end - begin), -p->beta);
    }
  return SATU_OK;
}

#if SATU_ON_HOST
static double local_norm_work(const satu_op_view *op) {
  const double radius = ((const local_norm_options *)op->options)->radius;
  return satu_amount(op->out) * satu_lesser(2 * radius + 1, (double)satu_last_dim(op->out));
}

static void l2_norm_describe(const satu_op_view *op, satu_description *description) {
  satu_describe(description, "epsilon", ((const satu_row_norm_options *)op->options)->epsilon);
}
#endif

const satu_op_methods satu_l2_norm = {.options = &l2_norm_layout,
                                      .infer = l2_norm_infer,
                                      .prepare = row_norm_prepare,
                                      SATU_ON_HOSTS(.describe = l2_norm_describe)};
const satu_op_methods satu_rms_norm = {
    .options = &rms_norm_layout,
    .infer = rms_norm_infer,
    .prepare = row_norm_prepare,
};
const satu_op_methods satu_local_norm = {.options = &local_norm_layout,
                                         .infer = row_norm_shape,
                                         .prepare = local_norm_prepare,
                                         SATU_ON_HOSTS(.work = local_norm_work)};
