// DEPTHWISE_CONV_2D: taps outside the input are skipped, so nothing is staged.
#include "micro/kernels/loops.h"

// The channels from `first` on, where `multiplier` of them share an input channel.
static void mcu_any_taps(const satu_micro_filter *f, const satu_micro_taps *t, int32_t multiplier, int32_t first) {
  for (int32_t pixel = 0; pixel < t->pixels; pixel++)
    for (int32_t c = first; c < f->channels; c++) {
      const int32_t source = pixel * t->in_pixel_step + c / multiplier;
      uint32_t sum = (uint32_t)f->bias[c];
      for (int32_t row = 0; row < t->rows; row++) {
        int32_t i = source + row * t->in_row_step, k = c + row * t->weights_row_step;
        for (int32_t n = t->columns; n > 0; n--, i += t->in_column_step, k += f->channels)
          sum += (uint32_t)((t->in[i] - f->input_zero) * t->weights[k]);
      }
      t->out[pixel * f->channels + c] = satu_micro_finish(f, sum, c);
    }
}

static void mcu_depthwise(const satu_micro_conv *p, const satu_micro_band *band) {
  const satu_micro_window *w = &p->window;
  satu_micro_filter f;
  satu_micro_find_filter(&p->layer, band->weights, band->bias, &f);
  const int32_t multiplier = f.channels / w->in_channels, row_bytes = w->x.in * w->in_channels;
  int32_t tuned = f.left_shifts || multiplier > 1 ? 0 : f.channels & -SATU_MICRO_LANES;
#ifdef SATU_MICRO_DSP
  if (w->x.dilation > 1 && w->x.kernel > 1) tuned = 0;
#endif
  // The last output position whose window ends inside the input.
  const int32_t last_whole = (w->x.in + w->x.pad - 1 - (w->x.kernel - 1) * w->x.dilation) / w->x.stride;
  satu_micro_taps t;
  t.in_column_step = w->x.dilation * w->in_channels;
  t.in_row_step = w->y.dilation * row_bytes;
  t.weights_row_step = w->x.kernel * f.channels;
  t.in_pixel_step = w->x.stride * w->in_channels;
  t.out = band->out;
  for (int32_t y = band->first; y < band->first + band->count; y++) {
    int32_t ky, kx;
    t.rows = satu_micro_clip(&w->y, y, &ky);
    const int32_t top = y * w->y.stride - w->y.pad + ky * w->y.dilation - band->in_first;
    for (int32_t x = 0; x < w->x.out; x += t.pixels, t.out += (ptrdiff_t)t.pixels * f.channels) {
      t.columns = satu_micro_clip(&w->x, x, &kx);
      t.pixels = t.columns < w->x.kernel ? 1 : (last_whole < w->x.out ? last_whole + 1 : w->x.out) - x;
      const bool any = t.rows > 0 && t.columns > 0;
      const int32_t left = x * w->x.stride - w->x.pad + kx * w->x.dilation, done = any ? tuned : 0;
      t.in = band->in + (any ? top * row_bytes + left * w->in_channels : 0);
      t.weights = f.weights + (any ? ky * t.weights_row_step + kx * f.channels : 0);
      if (done > 0) satu_micro_sum_taps(&f, &t);
      if (done < f.channels) mcu_any_taps(&f, &t, multiplier, done);
    }
  }
  satu_micro_bound(band->out, (size_t)(t.out - band->out), f.low, f.high);
}

void satu_micro_transpose(const satu_micro_layer *layer, const int8_t *weights, int8_t *to) {
  for (int32_t c = 0; c < layer->channels; c++)
    for (int32_t k = 0; k < layer->depth; k++) *to++ = weights[k * layer->channels + c];
}

// Unless they are packed, the weights of a layer with one input channel go first in scratch.
void satu_micro_depthwise_band(const void *params, const satu_micro_band *band) {
  const satu_micro_conv *p = params;
  if (!(p->layer.flags & SATU_MICRO_ONE_INPUT)) {
    mcu_depthwise(p, band);
    return;
  }
  satu_micro_band rest = *band;
  if (!(p->layer.flags & SATU_MICRO_OWN_WEIGHTS)) {
    satu_micro_transpose(&p->layer, band->weights, band->scratch);
    rest.weights = band->scratch;
    rest.scratch = (uint32_t *)band->scratch + satu_micro_weight_words(&p->layer);
  }
  satu_micro_conv_band(p, &rest);
}

satu_status satu_micro_depthwise_run(const void *params, const satu_buffers *io, satu_error *err) {
  satu_micro_band band;
  band.weights = io->in[1];
  band.bias = io->in[2];
  return satu_micro_window_run(params, io, &band, satu_micro_depthwise_band);
}
