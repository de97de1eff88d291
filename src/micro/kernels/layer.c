// What the microcontroller kernels share at run time, and FULLY_CONNECTED.
#include "micro/kernels/loops.h"

void satu_micro_find_filter(const satu_micro_layer *layer, satu_type type, const void *weights, const void *bias,
                            satu_micro_filter *f) {
  const int32_t *mantissas = (const int32_t *)(layer + 1), *own = mantissas + satu_micro_multiplier_words(layer);
  f->weights = layer->flags & SATU_MICRO_OWN_WEIGHTS ? (const void *)(own + layer->channels) : weights;
  f->bias = layer->flags & SATU_MICRO_OWN_BIAS ? own : bias;
  f->mantissas = mantissas;
  f->shifts = (const int8_t *)(mantissas + satu_micro_multipliers(layer));
  f->output_zero = satu_micro_zero(type, layer->output_zero);
  f->channels = layer->channels;
  f->depth = layer->depth;
  f->input_zero = layer->flags & SATU_MICRO_FOLDED ? 0 : satu_micro_zero(type, layer->input_zero);
  f->low = layer->low;
  f->high = layer->high;
  f->step = !(layer->flags & SATU_MICRO_ONE_SCALE);
  f->filter_zero = layer->filter_zero;
  f->flags = layer->flags;
}

int32_t satu_micro_requantize(const satu_micro_filter *f, uint32_t sum, int32_t channel) {
  const int32_t index = channel * f->step, shift = (int32_t)f->shifts[index];
  sum += (uint32_t)f->bias[channel];
  int32_t scaled = satu_micro_mul_high((int32_t)(shift < 0 ? sum : sum << shift), f->mantissas[index]);
  if (shift < 0) scaled = (((scaled + (scaled >> 31)) >> ~shift) + 1) >> 1;
  if (scaled < f->low - f->output_zero) return f->low;
  return scaled > f->high - f->output_zero ? f->high : scaled + f->output_zero;
}

void satu_micro_clamp(int8_t *values, size_t count, int32_t low, int32_t high) {
  satu_micro_clamp_as(SATU_INT8, values, count, low, high);
}

int32_t satu_micro_clip(const satu_window_axis *axis, int32_t o, int32_t *first) {
  const int32_t dilation = axis->dilation, start = o * axis->stride - axis->pad;
  int32_t begin = start < 0 ? -start : 0, end = axis->in - start;
  if (dilation > 1) {
    begin = (begin + dilation - 1) / dilation;
    end = (end + dilation - 1) / dilation;
  }
  if (end > axis->kernel) end = axis->kernel;
  *first = begin;
  return end > begin ? end - begin : 0;
}

satu_status satu_micro_window_run(const satu_micro_window *window, const satu_buffers *io, satu_micro_band *band,
                                  satu_micro_band_fn *run) {
  const int32_t in_bytes = window->y.in * window->x.in * window->in_pixel;
  const int32_t out_bytes = window->y.out * window->x.out * window->out_pixel;
  band->in = io->in[0];
  band->out = io->out[0];
  band->scratch = io->scratch;
  band->in_first = band->first = 0;
  band->count = window->y.out;
  if (band->in == band->out) band->in = satu_micro_move_up(band->out, in_bytes, window->lead);
  for (int32_t n = 0; n < window->batch; n++, band->in += in_bytes, band->out += out_bytes) run(window, band);
  return SATU_OK;
}

satu_status satu_micro_layer_run(const void *params, const satu_buffers *io, satu_micro_band_fn *run) {
  satu_micro_band band;
  band.weights = io->in[1];
  band.bias = io->in[2];
  return satu_micro_window_run(params, io, &band, run);
}

const int8_t *satu_micro_move_up(int8_t *bytes, int32_t count, int32_t distance) {
  while (count > 0) {
    const int32_t piece = count < distance ? count : distance;
    count -= piece;
    satu_micro_copy(bytes + count + distance, bytes + count, (size_t)piece);
  }
  return bytes + distance;
}

void satu_micro_dense_rows(const satu_micro_dense *p, const satu_buffers *io, satu_type type,
                           satu_micro_pixel_fn *pixel) {
  const int32_t size = satu_micro_value_size(type);
  const int8_t *in = io->in[0];
  int8_t *out = io->out[0];
  satu_micro_filter f;
  satu_micro_find_filter(&p->layer, type, io->in[1], io->in[2], &f);
  for (int32_t n = 0; n < p->batch; n++, in += f.depth * size, out += f.channels * size) pixel(&f, in, out);
}
