// FAKE_QUANT: rounds floats to the values that a quantized tensor could hold.
#include <math.h>

#include "ops/unary/unary.h"

typedef struct {
  size_t count;
  float low, high, scale;
} fake_quant_params;
SATU_RECORD(fake_quant_params, SATU_OF(size_t, count), SATU_OF(float, low, high, scale));

typedef struct {
  float low, high;
  int32_t bits;
  bool narrow; // The lowest of the steps is left out.
} fake_quant_options;

static float fake_quant_last_step(const fake_quant_options *o) { return (float)((1 << o->bits) - 1); }
static float fake_quant_scale(const fake_quant_options *o) {
  return (o->high - o->low) / (fake_quant_last_step(o) - (float)o->narrow);
}

static satu_status fake_quant_check(void *options, satu_error *err) {
  const fake_quant_options *o = options;
  SATU_REQUIRE(o->bits >= 2 && o->bits <= 16, err, "num_bits is %d, but must be 2 to 16", o->bits);
  const float scale = fake_quant_scale(o);
  SATU_REQUIRE(isnormal(scale) && scale > 0, err, "%g to %g is not a range", (double)o->low, (double)o->high);
  return SATU_OK;
}

static const satu_option fake_quant_fields[] = {
    SATU_FIELD(fake_quant_options, low, FLOAT, 0, "min"),
    SATU_FIELD(fake_quant_options, high, FLOAT, 1, "max"),
    SATU_FIELD(fake_quant_options, bits, INT32, 2, "num_bits"),
    SATU_FIELD(fake_quant_options, narrow, BOOL, 3, "narrow_range"),
};
static const satu_options_layout fake_quant_layout =
    SATU_LAYOUT(table, fake_quant_options, fake_quant_fields, fake_quant_check);

// The range moves so that zero is one of the values.
static satu_status fake_quant_prepare(satu_op_view *op, satu_error *err) {
  const fake_quant_options *o = op->options;
  const float first = o->narrow, last = fake_quant_last_step(o), scale = fake_quant_scale(o);
  const float zero_point = roundf(satu_min_float(satu_max_float(first - o->low / scale, first), last));
  SATU_NEW_PARAMS(fake_quant_params, p, op, 0, err);
  *p = (fake_quant_params){.count = satu_elements(&op->in[0]),
                           .low = (first - zero_point) * scale,
                           .high = (last - zero_point) * scale,
                           .scale = scale};
  return SATU_OK;
}

satu_status satu_fake_quant_f32(const void *params, const satu_buffers *io, satu_error *err) {
  const fake_quant_params p = *(const fake_quant_params *)params;
  const float *x = io->in[0];
  float *y = io->out[0];
  const float gain = 1 / p.scale;
  for (size_t i = 0; i < p.count; i++)
    y[i] = roundf((satu_min_float(satu_max_float(x[i], p.low), p.high) - p.low) * gain) * p.scale + p.low;
  return SATU_OK;
}

const satu_op_methods satu_fake_quant_op = {
    .options = &fake_quant_layout,
    .infer = satu_unary_infer,
    .prepare = fake_quant_prepare,
};
