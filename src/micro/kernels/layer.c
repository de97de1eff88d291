// What the microcontroller kernels share at run time, and FULLY_CONNECTED.
#include "micro/kernels/loops.h"

void satu_micro_find_filter(const satu_micro_layer *layer, const void *weights, const void *bias,
                            satu_micro_filter *f) {
  const int32_t *mantissas = (const int32_t *)(layer + 1), *own = mantissas + satu_micro_multiplier_words(layer);
  f->weights = layer->flags & SATU_MICRO_OWN_WEIGHTS ? (const void *)(own + layer->channels) : weights;
  f->bias = layer->flags & SATU_MICRO_OWN_BIAS ? own : bias;
  f->mantissas = mantissas;
  f->shifts = (const int8_t *)(mantissas + satu_micro_multipliers(layer));
  f->output_zero = (int32_t)layer->output_zero;
  f->channels = layer->channels;
  f->depth = layer->depth;
  f->input_zero = layer->flags & SATU_MICRO_FOLDED ? 0 : layer->input_zero;
  f->low = (int32_t)layer->low;
  f->high = (int32_t)layer->high;
  f->step = !(layer->flags & SATU_MICRO_ONE_SCALE);
  f->left_shifts = layer->flags & SATU_MICRO_LEFT_SHIFTS;
}

int8_t satu_micro_finish(const satu_micro_filter *f, uint32_t sum, int32_t channel) {
  const int32_t index = channel * f->step, mantissa = f->mantissas[index], shift = (int32_t)f->shifts[index];
  const int32_t scaled = shift < 0 ? satu_micro_rescale_down((int32_t)sum, (satu_multiplier){mantissa, shift})
                                   : (int32_t)(((int64_t)(int32_t)(sum << shift) * mantissa + (1 << 30)) >> 31);
  if (scaled < f->low - f->output_zero) return (int8_t)f->low;
  return (int8_t)(scaled > f->high - f->output_zero ? f->high : scaled + f->output_zero);
}

void satu_micro_pixel(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  const int32_t tuned = f->left_shifts ? 0 : f->channels & ~3;
  if (tuned > 0) satu_micro_dot(f, in, out);
  for (int32_t c = tuned; c < f->channels; c++) {
    const int8_t *weights = f->weights + (ptrdiff_t)c * f->depth;
    uint32_t sum = (uint32_t)f->bias[c];
    for (int32_t k = 0; k < f->depth; k++) sum += (uint32_t)((in[k] - f->input_zero) * weights[k]);
    out[c] = satu_micro_finish(f, sum, c);
  }
}

void satu_micro_clamp(int8_t *values, size_t count, int32_t low, int32_t high) {
  if (low == INT8_MIN && high == INT8_MAX) return;
  for (size_t i = 0; i < count; i++) values[i] = (int8_t)(values[i] < low ? low : values[i] > high ? high : values[i]);
}

int32_t satu_micro_clip(const satu_window_axis *axis, int32_t o, int32_t *first) {
  const int32_t dilation = axis->dilation, start = o * axis->stride - axis->pad;
  const int32_t begin = start < 0 ? (dilation - 1 - start) / dilation : 0;
  const int32_t inside = (axis->in - start + dilation - 1) / dilation;
  const int32_t end = inside < axis->kernel ? inside : axis->kernel;
  *first = begin;
  return end > begin ? end - begin : 0;
}

satu_status satu_micro_window_run(const satu_micro_window *window, const satu_buffers *io, satu_micro_band *band,
                                  satu_micro_band_fn *run) {
  const int32_t in_bytes = window->y.in * window->x.in * window->in_channels;
  const int32_t out_bytes = window->y.out * window->x.out * window->out_channels;
  band->in = io->in[0];
  band->out = io->out[0];
  band->scratch = io->scratch;
  band->in_first = band->first = 0;
  band->count = window->y.out;
  if (band->in == band->out) band->in = satu_micro_move_up(band->out, in_bytes, window->lead);
  for (int32_t n = 0; n < window->batch; n++, band->in += in_bytes, band->out += out_bytes) run(window, band);
  return SATU_OK;
}

const int8_t *satu_micro_move_up(int8_t *bytes, int32_t count, int32_t distance) {
  while (count > 0) {
    const int32_t piece = count < distance ? count : distance;
    count -= piece;
    satu_micro_copy(bytes + count + distance, bytes + count, (size_t)piece);
  }
  return bytes + distance;
}

satu_status satu_micro_dense_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_micro_dense *p = params;
  const int8_t *in = io->in[0];
  int8_t *out = io->out[0];
  satu_micro_filter f;
  satu_micro_find_filter(&p->layer, io->in[1], io->in[2], &f);
  for (int32_t n = 0; n < p->batch; n++, in += f.depth, out += f.channels) {
    satu_micro_pixel(&f, in, out);
    satu_micro_bound(out, (size_t)f.channels, f.low, f.high);
  }
  return SATU_OK;
}
