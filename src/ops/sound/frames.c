// The Signal operators on either side of a transform: Window, FftAutoScale and Energy.
#include "ops/sound/sound.h"

typedef struct {
  size_t rows, length;
  size_t start, end; // Energy's bins.
  int32_t shift;
} frame_params;
SATU_RECORD(frame_params, SATU_OF(size_t, rows, length, start, end), SATU_OF(int32_t, shift));

static satu_status frame_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(frame_params, p, op, 0, err);
  p->rows = satu_dims_product(op->out, 0, op->out->rank - 1);
  p->length = (size_t)satu_last_dim(op->out);
  return SATU_OK;
}

// ---- Window ----

static satu_status taper_check(void *options, satu_error *err) {
  return satu_expect_option(((const satu_shift_options *)options)->shift, "shift", 0, 31, err);
}

static const satu_option taper_fields[] = {SATU_KEY(satu_shift_options, shift, INT32, "shift")};
static const satu_options_layout taper_layout = SATU_LAYOUT(map, satu_shift_options, taper_fields, taper_check);

static satu_status taper_infer(satu_op_view *op, satu_error *err) {
  const int64_t length = satu_last_dim(op->in);
  SATU_TRY(satu_expect_types(&op->in[1], "the weights", SATU_I16, err));
  SATU_TRY(satu_expect_shape(&op->in[1], "the weights", 1, &length, err));
  return satu_shape_rows(&op->out[0], SATU_INT16, op->in, length, err);
}

static satu_status taper_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(frame_prepare(op, err));
  ((frame_params *)op->params)->shift = ((const satu_shift_options *)op->options)->shift;
  return SATU_OK;
}

satu_status satu_signal_window_run(const void *params, const satu_buffers *io, satu_error *err) {
  const frame_params p = *(const frame_params *)params;
  const int16_t *in = io->in[0], *weights = io->in[1];
  int16_t *out = io->out[0];
  for (size_t row = 0; row < p.rows; row++) {
    const int16_t *weight = weights;
    do *out++ = (int16_t)satu_saturate16(*in++ * *weight++ >> p.shift);
    while (weight != weights + p.length);
  }
  return SATU_OK;
}

const satu_op_methods satu_signal_window = {.options = &taper_layout, .infer = taper_infer, .prepare = taper_prepare};

// ---- FftAutoScale: shifts a frame left as far as its peak allows, and gives the shift ----

static satu_status auto_scale_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_shape_vector(&op->out[0], SATU_INT16, op->in, satu_last_dim(op->in), err));
  return satu_shape_scalar(&op->out[1], SATU_INT32, err);
}

// The peak is an int16, which a sample of -32768 wraps. Later samples then replace it.
static int32_t auto_scale_wrapped_peak(const int16_t *in, size_t length) {
  int16_t peak = 0;
  for (size_t i = 0; i < length; i++)
    if (in[i] > peak)
      peak = in[i];
    else if (-in[i] > peak)
      peak = (int16_t)-in[i];
  return peak;
}

satu_status satu_fft_auto_scale_run(const void *params, const satu_buffers *io, satu_error *err) {
  const size_t length = ((const frame_params *)params)->length;
  const int16_t *in = io->in[0], *end = in + length;
  int16_t *out = io->out[0];
  int32_t peak = 0; // Only its highest bit matters.
  for (const int16_t *x = in; x != end; x++) peak |= __builtin_abs(*x);
  if (peak > INT16_MAX) peak = auto_scale_wrapped_peak(in, length);
  const int shift = peak > 0 ? 15 - satu_bit_length((uint32_t)peak) : 0;
  while (in != end) *out++ = (int16_t)((uint32_t)*in++ << shift);
  *(int32_t *)io->out[1] = shift;
  return SATU_OK;
}

const satu_op_methods satu_fft_auto_scale = {.infer = auto_scale_infer, .prepare = frame_prepare};

// ---- Energy: the squared magnitudes of some bins ----

static const satu_option energy_fields[] = {
    SATU_KEY(satu_energy_options, end, INT32, "end_index"),
    SATU_KEY(satu_energy_options, start, INT32, "start_index"),
};
static const satu_options_layout energy_layout = SATU_LAYOUT(map, satu_energy_options, energy_fields, NULL);

static satu_status energy_infer(satu_op_view *op, satu_error *err) {
  const satu_energy_options *o = op->options;
  const int32_t bins = (int32_t)satu_last_dim(op->in) / 2;
  SATU_TRY(satu_expect_option(o->end, "end_index", 0, bins, err));
  SATU_TRY(satu_expect_option(o->start, "start_index", 0, o->end, err));
  return satu_shape_vector(&op->out[0], SATU_UINT32, op->in, bins, err);
}

static satu_status energy_prepare(satu_op_view *op, satu_error *err) {
  const satu_energy_options *o = op->options;
  SATU_TRY(frame_prepare(op, err));
  frame_params *p = op->params;
  p->start = (size_t)o->start;
  p->end = (size_t)o->end;
  return SATU_OK;
}

satu_status satu_energy_run(const void *params, const satu_buffers *io, satu_error *err) {
  const frame_params p = *(const frame_params *)params;
  const int16_t *bin = (const int16_t *)io->in[0] + 2 * p.start;
  uint32_t *out = io->out[0];
  memset(out, 0, p.start * sizeof *out);
  memset(out + p.end, 0, (p.length - p.end) * sizeof *out);
  for (uint32_t *y = out + p.start; y != out + p.end; bin += 2)
    *y++ = (uint32_t)(bin[0] * bin[0]) + (uint32_t)(bin[1] * bin[1]);
  return SATU_OK;
}

const satu_op_methods satu_energy = {.options = &energy_layout, .infer = energy_infer, .prepare = energy_prepare};
