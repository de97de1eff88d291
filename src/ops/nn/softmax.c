// SOFTMAX and LOG_SOFTMAX.
#include "ops/nn/softmax.h"

#include <math.h>

#include "base/real.h"
#include "ops/elements.h"

static satu_status softmax_check(void *options, satu_error *err) {
  const satu_softmax_options *o = options;
  SATU_REQUIRE(isfinite(o->beta), err, "beta is %g", (double)o->beta);
  return SATU_OK;
}

static const satu_option softmax_fields[] = {SATU_FIELD(satu_softmax_options, beta, FLOAT, 0, "beta")};
static const satu_options_layout softmax_layout =
    SATU_LAYOUT(table, satu_softmax_options, softmax_fields, softmax_check);

static const satu_option log_softmax_fields[] = {SATU_FIXED(satu_softmax_options, beta, FLOAT, 1)};
static const satu_options_layout log_softmax_layout =
    SATU_LAYOUT(table, satu_softmax_options, log_softmax_fields, NULL);

static satu_status softmax_check_steps(const satu_op_view *op, satu_error *err) {
  const satu_softmax_options *o = op->options;
  const satu_operand *in = &op->in[0], *out = &op->out[0];
  SATU_TRY(satu_expect_quantized(in, "the input", err));
  if (o->beta < 0) return satu_fail(err, SATU_UNSUPPORTED, "beta cannot be %g with a quantized input", (double)o->beta);
  const int32_t low = (int32_t)satu_type_min(out->type), high = (int32_t)satu_type_max(out->type);
  if (op->op->id == SATU_OP_LOG_SOFTMAX) return satu_expect_output_steps(out, 1.0F / 16, high, err);
  if (in->type == SATU_INT16) return satu_expect_output_steps(out, 1.0F / 32768, 0, err);
  return satu_expect_output_steps(out, 1 / (float)(high - low + 1), low, err);
}

static satu_status softmax_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *in = &op->in[0];
  const uint32_t words = op->op->id == SATU_OP_SOFTMAX && in->type != SATU_FLOAT32 ? SATU_I16 : 0;
  SATU_TRY(satu_expect_rank(in, "the input", 1, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_types(in, "the input", SATU_F32 | SATU_I8 | SATU_U8 | words, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(in->type) | words, err));
  satu_copy_shape(&op->out[0], in);
  return in->type == SATU_FLOAT32 ? SATU_OK : softmax_check_steps(op, err);
}

// The functions of the two tables, for t from 0 to 1.
static double softmax_table_exp(double t) { return satu_exp(10 * (t - 1)); }
static double softmax_table_reciprocal(double t) { return 1 / (1 + t); }

// As satu_lut16_fill, but in double precision, which is what LiteRT uses for these two tables alone.
static void softmax_fill_table(satu_lut16 *table, double (*function)(double)) {
  for (int i = 0; i <= 512; i++) {
    const double value = round(32768 * function(i / 512.0));
    const double interpolated = round((32768 * function((i + 1) / 512.0) + value) / 2);
    const double error = i < 512 ? interpolated - round(32768 * function((i + 0.5) / 512)) : 0;
    table->knots[i] = (int16_t)satu_min((int32_t)(value - round(error / 2)), INT16_MAX);
  }
}

static void softmax_prepare_words(satu_softmax_params *p, float scale) {
  softmax_fill_table(&p->tables[0], softmax_table_exp);
  softmax_fill_table(&p->tables[1], softmax_table_reciprocal);
  p->multiplier = satu_multiplier_from(fmin((double)scale * p->beta, 16) / (10.0 / UINT16_MAX));
}

static void softmax_prepare_bytes(satu_softmax_params *p, float scale) {
  p->multiplier = satu_multiplier_from((double)p->beta * scale * 0x1p26);
  const int shift = (int)satu_max(p->multiplier.shift, 0);
  p->least_difference = -((31 << 26) >> shift);
}

static satu_status softmax_prepare(satu_op_view *op, satu_error *err) {
  const satu_softmax_options *o = op->options;
  const satu_operand *in = &op->in[0];
  SATU_NEW_PARAMS(satu_softmax_params, p, op, in->type == SATU_INT16 ? 2 * sizeof(satu_lut16) : 0, err);
  p->rows = satu_dims_product(in, 0, in->rank - 1);
  p->depth = (size_t)satu_last_dim(in);
  p->beta = o->beta;
  p->output_type = op->out[0].type;
  if (in->type == SATU_INT16)
    softmax_prepare_words(p, satu_scale(in, 0));
  else if (in->type != SATU_FLOAT32)
    softmax_prepare_bytes(p, satu_scale(in, 0));
  return SATU_OK;
}

SATU_SPECIALISED void softmax_floats(bool logarithm, const satu_softmax_params *p, const satu_buffers *io) {
  for (size_t row = 0; row < p->rows; row++) {
    const float *in = (const float *)io->in[0] + row * p->depth;
    float *out = (float *)io->out[0] + row * p->depth;
    float largest = in[0];
    for (size_t i = 1; i < p->depth; i++) largest = in[i] > largest ? in[i] : largest;
    double sum = 0;
    for (size_t i = 0; i < p->depth; i++) {
      const float shifted = (in[i] - largest) * p->beta, power = expf(shifted);
      out[i] = logarithm ? shifted : power;
      sum += power;
    }
    const float total = logarithm ? logf((float)sum) : (float)sum;
    for (size_t i = 0; i < p->depth; i++) out[i] = logarithm ? out[i] - total : out[i] / total;
  }
}

SATU_SPECIALISED int32_t softmax_largest(satu_type type, const void *in, size_t begin, size_t end) {
  int64_t largest = INT16_MIN;
  for (size_t i = begin; i < end; i++) largest = satu_max(largest, satu_load_narrow(type, in, i));
  return (int32_t)largest;
}

// The sum of a row's exponentials, as a Q12 that may need more than 32 bits.
SATU_SPECIALISED uint64_t softmax_sum(satu_type type, const satu_softmax_params *p, const void *in, size_t begin,
                                      int32_t largest) {
  uint64_t sum = 0;
  for (size_t i = begin; i < begin + p->depth; i++)
    sum += (uint64_t)satu_shift_round(satu_softmax_exp(p, satu_load_narrow(type, in, i) - largest), 12);
  return sum;
}

// The bits by which a positive sum exceeds int32.
static int softmax_excess_bits(uint64_t sum) { return (int)satu_max(33 - __builtin_clzll(sum), 0); }

satu_multiplier satu_softmax_factor(const satu_softmax_params *p, uint64_t sum) {
  const int excess = softmax_excess_bits(sum);
  int shift;
  const int32_t reciprocal = satu_fixed_reciprocal((int32_t)(sum >> excess), 12 + excess, &shift);
  return (satu_multiplier){reciprocal, (p->output_type == SATU_INT16 ? 16 : 8) - 31 - shift};
}

SATU_SPECIALISED void softmax_bytes(satu_type type, const satu_softmax_params *p, const satu_buffers *io) {
  const int64_t low = satu_type_min(p->output_type), high = satu_type_max(p->output_type);
  for (size_t begin = 0; begin < p->rows * p->depth; begin += p->depth) {
    const int32_t largest = softmax_largest(type, io->in[0], begin, begin + p->depth);
    const satu_multiplier factor = satu_softmax_factor(p, softmax_sum(type, p, io->in[0], begin, largest));
    for (size_t i = begin; i < begin + p->depth; i++) {
      const int32_t power = satu_softmax_exp(p, satu_load_narrow(type, io->in[0], i) - largest);
      satu_store_narrow(p->output_type, io->out[0], i, (int32_t)satu_min(low + satu_rescale(power, factor), high));
    }
  }
}

SATU_SPECIALISED void log_softmax_bytes(satu_type type, const satu_softmax_params *p, const satu_buffers *io) {
  const int32_t high = type == SATU_UINT8 ? UINT8_MAX : INT8_MAX;
  for (size_t begin = 0; begin < p->rows * p->depth; begin += p->depth) {
    const int32_t largest = softmax_largest(type, io->in[0], begin, begin + p->depth);
    const uint64_t sum = softmax_sum(type, p, io->in[0], begin, largest);
    const int excess = softmax_excess_bits(sum);
    const int32_t log_sum = satu_fixed_log((int32_t)(sum >> excess), 12 + excess, 5);
    for (size_t i = begin; i < begin + p->depth; i++) {
      const int32_t difference = satu_load_narrow(type, io->in[0], i) - largest;
      const int64_t result = difference < p->least_difference
                                 ? INT32_MIN
                                 : satu_max((int64_t)satu_rescale(difference, p->multiplier) - log_sum, INT32_MIN);
      satu_store_narrow(type, io->out[0], i,
                        high + (int32_t)satu_max(satu_shift_round((int32_t)result, 22), -UINT8_MAX));
    }
  }
}

static int16_t softmax_table_at(const satu_lut16 *table, int64_t x) {
  return satu_lut16_at(table, (int16_t)satu_clamp(x, INT16_MIN, INT16_MAX));
}

// The sum is (1 + x) * 2^shift, and x in [0, 1) spans the second table.
satu_softmax_reciprocal satu_softmax_reciprocal_of(const satu_softmax_params *p, int64_t sum) {
  const int shift = 63 - __builtin_clzll((uint64_t)sum);
  const int64_t one_plus_x = ((sum << 16) + (INT64_C(1) << (shift - 1))) >> shift;
  return (satu_softmax_reciprocal){.mantissa = softmax_table_at(&p->tables[1], one_plus_x - (1 << 16) + INT16_MIN),
                                   .shift = shift};
}

satu_status satu_softmax_run_i16(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_softmax_params *p = params;
  const int16_t *in = io->in[0];
  int16_t *out = io->out[0];
  const int32_t least = satu_softmax_least_int16(p);
  for (size_t begin = 0; begin < p->rows * p->depth; begin += p->depth) {
    const int32_t largest = softmax_largest(SATU_INT16, in, begin, begin + p->depth);
    int64_t sum = 0;
    for (size_t i = begin; i < begin + p->depth; i++) {
      const int64_t scaled = satu_rescale((int32_t)satu_max(in[i] - largest, least), p->multiplier);
      out[i] = softmax_table_at(&p->tables[0], scaled + INT16_MAX);
      sum += out[i];
    }
    const satu_softmax_reciprocal by = satu_softmax_reciprocal_of(p, sum);
    const int64_t half = INT64_C(1) << (by.shift - 1);
    for (size_t i = begin; i < begin + p->depth; i++)
      out[i] = (int16_t)satu_clamp((out[i] * by.mantissa + half) >> by.shift, 0, INT16_MAX);
  }
  return SATU_OK;
}

SATU_SPECIALISED_RUN(satu_softmax_run_f32, softmax_floats, false)
SATU_SPECIALISED_RUN(satu_softmax_run_i8, softmax_bytes, SATU_INT8)
SATU_SPECIALISED_RUN(satu_softmax_run_u8, softmax_bytes, SATU_UINT8)
SATU_SPECIALISED_RUN(satu_log_softmax_run_f32, softmax_floats, true)
SATU_SPECIALISED_RUN(satu_log_softmax_run_i8, log_softmax_bytes, SATU_INT8)
SATU_SPECIALISED_RUN(satu_log_softmax_run_u8, log_softmax_bytes, SATU_UINT8)

const satu_op_methods satu_softmax = {.options = &softmax_layout, .infer = softmax_infer, .prepare = softmax_prepare};
const satu_op_methods satu_log_softmax = {
    .options = &log_softmax_layout,
    .infer = softmax_infer,
    .prepare = softmax_prepare,
};
