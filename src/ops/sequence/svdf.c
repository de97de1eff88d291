// SVDF: each filter projects the input to one value and remembers the last few, oldest first. An output unit weighs
// the memories of `rank` consecutive filters.
#include "ops/sequence/svdf.h"

#include "ops/check.h"
#include "ops/work.h"

static satu_status svdf_check(void *options, satu_error *err) {
  const satu_svdf_options *o = options;
  SATU_REQUIRE(o->rank > 0, err, "the rank is %d, but must be positive", o->rank);
  return SATU_OK;
}

static const satu_option svdf_fields[] = {
    SATU_FIELD(satu_svdf_options, rank, INT32, 0, "rank"),
    SATU_FIELD(satu_svdf_options, activation, ACTIVATION, 1, "fused_activation_function"),
    SATU_FIELD(satu_svdf_options, asymmetric, BOOL, 2, "asymmetric_quantize_inputs"),
};
static const satu_options_layout svdf_layout = SATU_LAYOUT(table, satu_svdf_options, svdf_fields, svdf_check);

static satu_status svdf_describe_integer(const satu_op_view *op, satu_svdf_params *p, satu_error *err) {
  const satu_operand *x = &op->in[SATU_SVDF_X], *state = &op->in[SATU_SVDF_STATE], *out = &op->out[0];
  SATU_TRY(satu_expect_quantized(x, "the input", err));
  SATU_TRY(satu_expect_quantized(out, "the output", err));
  // As in LiteRT, it is the output's range that makes the RELU.
  if (p->options.activation > SATU_ACTIVATION_RELU)
    return satu_fail(err, SATU_UNSUPPORTED, "an int8 SVDF has no activation but RELU");
  p->narrow = state->type == SATU_INT8;
  p->input_zero_point = satu_zero_point(x, 0);
  p->state_zero_point = p->narrow ? satu_zero_point(state, 0) : 0;
  p->output_zero_point = satu_zero_point(out, 0);
  p->feature_factor = satu_multiplier_from(satu_scale(x, 0) * p->feature.scale / satu_scale(state, 0));
  p->time_factor = satu_multiplier_from(satu_scale(state, 0) * p->time.scale / satu_scale(out, 0));
  return SATU_OK;
}

static satu_status svdf_describe(satu_op_view *op, satu_svdf_params *p, satu_error *err) {
  const satu_svdf_options *o = op->options;
  const satu_operand *x = &op->in[SATU_SVDF_X];
  SATU_TRY(satu_expect_types(x, "the input", SATU_F32 | SATU_I8, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(x->type), err));
  SATU_TRY(satu_expect_rank(x, "the input", 2, 2, err));
  int64_t filters, memory;
  SATU_TRY(satu_layer_size(op, SATU_SVDF_FEATURE_WEIGHTS, 0, &filters, err));
  SATU_TRY(satu_layer_size(op, SATU_SVDF_TIME_WEIGHTS, 1, &memory, err));
  SATU_REQUIRE(filters % o->rank == 0, err, "rank %d does not divide the %lld filters", o->rank, (long long)filters);
  const int64_t units = filters / o->rank;
  *p = (satu_svdf_params){.options = *o,
                          .batch = (size_t)x->dim[0],
                          .features = (size_t)x->dim[1],
                          .filters = (size_t)filters,
                          .memory = (size_t)memory,
                          .units = (size_t)units};

  const bool integer = x->type == SATU_INT8;
  SATU_TRY(satu_describe_weights(op, SATU_SVDF_FEATURE_WEIGHTS, "the feature matrix",
                                 integer ? SATU_I8 : SATU_FLOAT_LAYER_WEIGHTS, filters, x->dim[1], &p->feature, err));
  SATU_TRY(satu_describe_weights(op, SATU_SVDF_TIME_WEIGHTS, "the time matrix",
                                 integer ? SATU_I8 | SATU_I16 : SATU_FLOAT_LAYER_WEIGHTS, filters, memory, &p->time,
                                 err));
  SATU_TRY(satu_describe_weights(op, SATU_SVDF_BIAS, "the bias", integer ? SATU_I32 : SATU_F32, units, SATU_RANK_1,
                                 &p->bias, err));
  const satu_type state_type = op->in[integer ? SATU_SVDF_TIME_WEIGHTS : SATU_SVDF_X].type;
  SATU_TRY(satu_expect_state(op, SATU_SVDF_STATE, state_type, p->batch, p->filters * p->memory, err));
  return integer ? svdf_describe_integer(op, p, err) : SATU_OK;
}

static satu_status svdf_infer(satu_op_view *op, satu_error *err) {
  satu_svdf_params p;
  SATU_TRY(svdf_describe(op, &p, err));
  return satu_set_shape(&op->out[0], 2, (int64_t[]){(int64_t)p.batch, (int64_t)p.units}, err);
}

static satu_status svdf_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(satu_svdf_params, p, op, 0, err);
  SATU_TRY(svdf_describe(op, p, err));
  if (op->family != SATU_INT8)
    op->scratch_bytes = p->filters * sizeof(float) + (op->family == SATU_DYNAMIC_RANGE ? p->features : 0);
  return SATU_OK;
}

void satu_svdf_age(const satu_svdf_params *p, void *state, size_t element_size) {
  memmove(state, (const uint8_t *)state + element_size, (p->batch * p->filters * p->memory - 1) * element_size);
}

static satu_status svdf_run_f32(const satu_svdf_params *p, const satu_buffers *io, satu_products products) {
  const size_t span = (size_t)p->options.rank * p->memory;
  float *state = satu_updated(io, SATU_SVDF_STATE), *out = io->out[0], *newest = io->scratch;
  products.quantized = (int8_t *)(newest + p->filters);
  satu_svdf_age(p, state, sizeof *state);
  for (size_t row = 0; row < p->batch; row++, state += p->filters * p->memory, out += p->units) {
    memset(newest, 0, p->filters * sizeof *newest);
    products.add(&products, &p->feature, (const float *)io->in[SATU_SVDF_X] + row * p->features, newest);
    for (size_t filter = 0; filter < p->filters; filter++) state[(filter + 1) * p->memory - 1] = newest[filter];
    satu_start_sums(&p->bias, io->in, out, p->units);
    for (size_t unit = 0; unit < p->units; unit++) {
      float sum = 0;
      for (size_t i = unit * span; i < (unit + 1) * span; i++) sum += satu_weight_at(&p->time, io->in, i) * state[i];
      out[unit] += sum;
    }
    satu_activate(p->options.activation, out, p->units);
  }
  return SATU_OK;
}

satu_status satu_svdf_f32_run(const void *params, const satu_buffers *io, satu_error *err) {
  return svdf_run_f32(params, io, (satu_products){.add = satu_add_float_product, .in = io->in});
}

satu_status satu_svdf_hybrid_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_svdf_params *p = params;
  return svdf_run_f32(
      p, io, (satu_products){.add = satu_add_hybrid_product, .in = io->in, .asymmetric = p->options.asymmetric});
}

static int8_t svdf_to_i8(int32_t sum, satu_multiplier factor, int32_t zero_point) {
  return (int8_t)satu_clamp((int64_t)satu_rescale(sum, factor) + zero_point, INT8_MIN, INT8_MAX);
}

void satu_svdf_remember_i8(const satu_svdf_params *p, void *state, size_t first, size_t count, const int32_t *sums) {
  const satu_multiplier factor = p->feature_factor;
  const size_t memory = p->memory, newest = (first + 1) * memory - 1;
  if (p->narrow)
    for (size_t i = 0; i < count; i++)
      ((int8_t *)state)[newest + i * memory] = svdf_to_i8(sums[i], factor, p->state_zero_point);
  else
    for (size_t i = 0; i < count; i++)
      ((int16_t *)state)[newest + i * memory] =
          (int16_t)satu_clamp(satu_rescale(sums[i], factor), INT16_MIN, INT16_MAX);
}

void satu_svdf_weigh_i8(const satu_svdf_params *params, const satu_buffers *io) {
  const satu_svdf_params p = *params; // Stores of bytes cannot change a copy.
  const size_t span = (size_t)p.options.rank * p.memory;
  const void *weights = io->in[SATU_SVDF_TIME_WEIGHTS], *state = io->in[SATU_SVDF_STATE];
  const int32_t *bias = io->in[SATU_SVDF_BIAS];
  int8_t *out = io->out[0];
  for (size_t row = 0, at = 0; row < p.batch; row++)
    for (size_t unit = 0; unit < p.units; unit++, at += span) {
      const uint32_t sum =
          p.narrow
              ? satu_dot_i8((const int8_t *)weights + unit * span, (const int8_t *)state + at, p.state_zero_point, span)
              : satu_dot_i16((const int16_t *)weights + unit * span, (const int16_t *)state + at, span);
      *out++ = svdf_to_i8((int32_t)(sum + (uint32_t)(bias ? bias[unit] : 0)), p.time_factor, p.output_zero_point);
    }
}

satu_status satu_svdf_i8_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_svdf_params *p = params;
  const int8_t *x = io->in[SATU_SVDF_X], *weights = io->in[SATU_SVDF_FEATURE_WEIGHTS];
  void *state = satu_updated(io, SATU_SVDF_STATE);
  satu_svdf_age(p, state, p->narrow ? sizeof(int8_t) : sizeof(int16_t));
  for (size_t row = 0; row < p->batch; row++, x += p->features)
    for (size_t filter = 0; filter < p->filters; filter++) {
      const int32_t sum = (int32_t)satu_dot_i8(weights + filter * p->features, x, p->input_zero_point, p->features);
      satu_svdf_remember_i8(p, state, row * p->filters + filter, 1, &sum);
    }
  satu_svdf_weigh_i8(p, io);
  return SATU_OK;
}

const satu_op_methods satu_svdf = {.options = &svdf_layout,
                                   .infer = svdf_infer,
                                   .prepare = svdf_prepare,
                                   SATU_ON_HOSTS(.multiply_adds = satu_recurrent_multiply_adds)};
