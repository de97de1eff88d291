// INSTANCE_NORM and FusedBatchNormV3, which give each channel a mean of beta and a deviation of gamma.
#include <math.h>

#include "ops/check.h"
#include "ops/nn/norm.h"

#define NORM_MOMENT_OUTPUTS 4 // The mean, the variance with Bessel's correction, the mean again, the plain variance.

static satu_status instance_norm_check(void *options, satu_error *err) {
  satu_channel_norm_options *o = options;
  if (o->epsilon == 0) o->epsilon = 1e-5F; // As in onert.
  return SATU_OK;
}

static const satu_option instance_norm_fields[] = {
    SATU_FIELD(satu_channel_norm_options, epsilon, FLOAT, 0, "epsilon"),
    SATU_CLAMP_FIELD(satu_channel_norm_options, 1),
    SATU_FIXED(satu_channel_norm_options, per_item, BOOL, true),
};
static const satu_options_layout instance_norm_layout =
    SATU_LAYOUT(table, satu_channel_norm_options, instance_norm_fields, instance_norm_check);

static satu_status batch_norm_check(void *options, satu_error *err) {
  satu_channel_norm_options *o = options;
  const satu_string format = o->data_format;
  SATU_REQUIRE(format.size == 0 || format.data[0] == 'N', err, "the data format does not start with the batch");
  o->channels_first = format.size > 1 && format.data[1] == 'C';
  o->given_moments = !o->training;
  return SATU_OK;
}

static const satu_option batch_norm_fields[] = {
    SATU_KEY(satu_channel_norm_options, data_format, STRING, "data_format"),
    SATU_KEY_OR(satu_channel_norm_options, training, BOOL, "is_training", true),
    SATU_KEY_OR(satu_channel_norm_options, epsilon, FLOAT, "epsilon", 1e-4F),
};
static const satu_options_layout batch_norm_layout =
    SATU_LAYOUT(map, satu_channel_norm_options, batch_norm_fields, batch_norm_check);

// INSTANCE_NORM of rank 3 is [batch, channels, length].
static int channel_norm_axis(const satu_op_view *op) {
  const satu_channel_norm_options *o = op->options;
  return o->channels_first || (o->per_item && op->in[0].rank == 3) ? 1 : op->in[0].rank - 1;
}

static satu_status channel_norm_infer(satu_op_view *op, satu_error *err) {
  static const char *const names[] = {"the input", "gamma", "beta", "the mean", "the variance"};
  const satu_channel_norm_options *o = op->options;
  SATU_REQUIRE(o->epsilon >= 0, err, "epsilon is %g", (double)o->epsilon);
  SATU_TRY(satu_expect_rank(&op->in[0], "the input", 3, 5, err));
  const int64_t channels = op->in[0].dim[channel_norm_axis(op)];
  for (int i = 1; i < (o->given_moments ? 5 : 3); i++) {
    SATU_TRY(satu_expect_types(&op->in[i], names[i], SATU_F32, err));
    if (!o->per_item || satu_elements(&op->in[i]) != 1)
      SATU_TRY(satu_expect_elements(&op->in[i], names[i], (size_t)channels, err));
  }
  for (int i = 0; i < op->out_count; i++) {
    SATU_TRY(satu_expect_types(&op->out[i], "the output", SATU_F32, err));
    SATU_TRY(satu_set_shape(&op->out[i], 1, (int64_t[]){i <= NORM_MOMENT_OUTPUTS ? channels : 0}, err));
  }
  satu_copy_shape(&op->out[0], &op->in[0]);
  return SATU_OK;
}

static satu_status channel_norm_prepare(satu_op_view *op, satu_error *err) {
  const satu_channel_norm_options *o = op->options;
  const satu_operand *in = &op->in[0];
  const int axis = channel_norm_axis(op);
  SATU_NEW_PARAMS(satu_channel_norm_params, p, op, 0, err);
  p->groups = o->per_item ? (size_t)in->dim[0] : 1;
  p->outer = satu_dims_product(in, o->per_item ? 1 : 0, axis);
  p->channels = (size_t)in->dim[axis];
  p->inner = satu_dims_product(in, axis + 1, in->rank);
  p->gamma_step = satu_elements(&op->in[1]) > 1;
  p->beta_step = satu_elements(&op->in[2]) > 1;
  p->epsilon = o->epsilon;
  p->bounds = satu_activation_bounds(o->activation, &op->out[0]);
  p->given_moments = o->given_moments;
  p->moment_outputs = (int)satu_min(op->out_count - 1, NORM_MOMENT_OUTPUTS);
  return SATU_OK;
}

typedef struct {
  double mean, variance, unbiased_variance;
} channel_moments;

static channel_moments channel_norm_measure(const satu_channel_norm_params *p, const float *channel) {
  const size_t stride = p->channels * p->inner;
  const double count = (double)(p->outer * p->inner);
  double sum = 0, squares = 0;
  for (size_t o = 0; o < p->outer; o++)
    for (size_t i = 0; i < p->inner; i++) sum += channel[o * stride + i];
  const double mean = sum / count;
  for (size_t o = 0; o < p->outer; o++)
    for (size_t i = 0; i < p->inner; i++) {
      const double deviation = channel[o * stride + i] - mean;
      squares += deviation * deviation;
    }
  return (channel_moments){
      .mean = mean, .variance = squares / count, .unbiased_variance = squares / (count > 1 ? count - 1 : count)};
}

static channel_moments channel_norm_given(const satu_buffers *io, size_t channel) {
  const float *mean = io->in[3], *variance = io->in[4];
  return (channel_moments){
      .mean = mean[channel], .variance = variance[channel], .unbiased_variance = variance[channel]};
}

satu_status satu_channel_norm_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_channel_norm_params *p = params;
  const float *in = io->in[0], *gamma = io->in[1], *beta = io->in[2];
  float *out = io->out[0];
  const size_t stride = p->channels * p->inner;
  for (size_t group = 0; group < p->groups; group++)
    for (size_t c = 0; c < p->channels; c++) {
      const size_t first = group * p->outer * stride + c * p->inner;
      const channel_moments m = p->given_moments ? channel_norm_given(io, c) : channel_norm_measure(p, in + first);
      const double factor = gamma[c * p->gamma_step] / sqrt(m.variance + p->epsilon);
      for (size_t o = 0; o < p->outer; o++)
        for (size_t i = first + o * stride; i < first + o * stride + p->inner; i++)
          out[i] = satu_bound_float((float)((in[i] - m.mean) * factor + beta[c * p->beta_step]), &p->bounds);
      const double reported[NORM_MOMENT_OUTPUTS] = {m.mean, m.unbiased_variance, m.mean, m.variance};
      for (int i = 0; i < p->moment_outputs; i++) ((float *)io->out[i + 1])[c] = (float)reported[i];
    }
  return SATU_OK;
}

const satu_op_methods satu_instance_norm = {
    .options = &instance_norm_layout,
    .infer = channel_norm_infer,
    .prepare = channel_norm_prepare,
};
const satu_op_methods satu_fused_batch_norm = {
    .options = &batch_norm_layout,
    .infer = channel_norm_infer,
    .prepare = channel_norm_prepare,
};
