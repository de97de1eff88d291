// LOGISTIC, TANH, and SWISH, which is x * logistic(x).
#include "ops/unary/sigmoid.h"

#include <math.h>

#include "base/real.h"
#include "ops/unary/unary.h"

// For int16: (x * multiplier) >> shift, rounded, is the input in steps of 1 / (3 * 4096).
typedef struct {
  satu_unary_params unary;
  int32_t multiplier, shift;
} sigmoid16_params;
SATU_RECORD(sigmoid16_params, SATU_OF(satu_unary_params, unary), SATU_OF(int32_t, multiplier, shift));

// About 65536 * logistic(i / 24). These are LiteRT's knots, which no formula gives exactly.
static const uint16_t sigmoid16_knots[256] = {
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064, 42688,
    43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464, 50942, 51409,
    51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433,
    57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110,
    61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990, 63090, 63186,
    63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030, 64090, 64148, 64204, 64257, 64308,
    64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900,
    64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208,
    65221, 65234, 65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367,
    65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449,
    65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491,
    65493, 65495, 65497, 65498, 65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513,
    65514, 65515, 65516, 65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530,
    65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
    65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535};

static satu_status sigmoid_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_unary_infer(op, err));
  if (op->in[0].type != SATU_INT16) return SATU_OK;
  const float scale = satu_scale(&op->out[0], 0);
  const int32_t zero_point = satu_zero_point(&op->out[0], 0);
  if (fabsf(scale * 32768 - 1) < 1e-3F && zero_point == 0) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "an int16 output needs scale 1/32768 and zero point 0, but has %g and %d",
                   (double)scale, zero_point);
}

// LiteRT takes a scale within a factor of 2^0.001 of a power of two for that power.
static bool sigmoid16_near(double multiplier, double power) {
  return multiplier > power * 0.999307093 && multiplier < power * 1.000693387;
}

static satu_status sigmoid16_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(SATU_UNARY_ALLOCATE(op, sigmoid16_params, err));
  sigmoid16_params *p = op->params;
  double multiplier = satu_scale(&op->in[0], 0) * 4096.0 * 3;
  if (sigmoid16_near(multiplier, 3)) multiplier = 3;
  if (sigmoid16_near(multiplier, 6) && op->op->id == SATU_OP_TANH) multiplier = 6;
  for (; multiplier <= 32767.0 / 2 && p->shift <= 30; p->shift++) multiplier *= 2;
  p->multiplier = multiplier < INT32_MAX ? (int32_t)multiplier : INT32_MAX;
  return SATU_OK;
}

static int64_t sigmoid16_input(const sigmoid16_params *p, int16_t x) {
  return ((int64_t)(x - p->unary.zero_point) * p->multiplier + (INT64_C(1) << p->shift) / 2) >> p->shift;
}

// Interpolates at |x| / 2^bits, with `bits` more bits than the knots have. Gives `beyond` past the last knot.
static int32_t sigmoid16_at(int64_t x, int bits, int32_t beyond) {
  const int64_t magnitude = x < 0 ? -x : x;
  if (magnitude >> bits >= 255) return beyond;
  const uint16_t *knot = &sigmoid16_knots[magnitude >> bits];
  return (knot[0] << bits) + (int32_t)(magnitude & ((1 << bits) - 1)) * (knot[1] - knot[0]);
}

int16_t satu_logistic16(int64_t input) {
  const int32_t upper = (sigmoid16_at(input, 9, 0x7fff << 10) + 512) >> 10;
  return (int16_t)(input >= 0 ? upper : 32768 - upper);
}

// tanh x = 2 logistic(2x) - 1
int16_t satu_tanh16(int64_t input) {
  const int32_t magnitude = ((sigmoid16_at(input, 8, 0xffff << 8) + 128) >> 8) - 32768;
  return (int16_t)(input >= 0 ? magnitude : -magnitude);
}

SATU_SPECIALISED satu_status sigmoid16_map(const void *params, const satu_buffers *io, int16_t (*function)(int64_t)) {
  const sigmoid16_params *p = params;
  const int16_t *x = io->in[0];
  int16_t *y = io->out[0];
  for (size_t i = 0; i < p->unary.count; i++) y[i] = function(sigmoid16_input(p, x[i]));
  return SATU_OK;
}

SATU_UNARY_RUN(satu_logistic_i16, sigmoid16_map, satu_logistic16)
SATU_UNARY_RUN(satu_tanh_i16, sigmoid16_map, satu_tanh16)

static float logistic_portable(float x) { return 1 / (1 + (float)satu_exp(-x)); }
static float tanh_portable(float x) { return (float)satu_tanh(x); }

static satu_status logistic_prepare(satu_op_view *op, satu_error *err) {
  return op->in[0].type == SATU_INT16 ? sigmoid16_prepare(op, err) : satu_table_prepare(op, logistic_portable, err);
}

static satu_status tanh_prepare(satu_op_view *op, satu_error *err) {
  return op->in[0].type == SATU_INT16 ? sigmoid16_prepare(op, err) : satu_table_prepare(op, tanh_portable, err);
}

static float logistic_float(const satu_unary_params *p, float x) { return 1 / (1 + expf(-x)); }
static float tanh_float(const satu_unary_params *p, float x) { return tanhf(x); }
static float swish_float(const satu_unary_params *p, float x) { return x * logistic_float(p, x); }

const satu_op_methods satu_logistic_op = {.infer = sigmoid_infer, .prepare = logistic_prepare};
const satu_op_methods satu_tanh_op = {.infer = sigmoid_infer, .prepare = tanh_prepare};
SATU_UNARY_RUN(satu_logistic_floats, satu_unary_floats, logistic_float)
SATU_UNARY_RUN(satu_tanh_floats, satu_unary_floats, tanh_float)
SATU_UNARY_RUN(satu_swish_floats, satu_unary_floats, swish_float)
