// DEPTHWISE_CONV_2D: taps outside the input are skipped, so nothing is staged.
#include "micro/kernels/loops.h"

void satu_micro_depthwise_rows(const satu_micro_conv *p, const satu_micro_band *band, satu_type type,
                               satu_micro_taps_fn *sum_taps) {
  const satu_micro_window *w = &p->window;
  satu_micro_filter f;
  satu_micro_find_filter(&p->layer, type, band->weights, band->bias, &f);
  const int32_t row_bytes = w->x.in * w->in_pixel, tap_bytes = f.channels * satu_micro_weight_size(type);
  // The last output position whose window ends inside the input.
  const int32_t last_whole = (w->x.in + w->x.pad - 1 - (w->x.kernel - 1) * w->x.dilation) / w->x.stride;
  const int32_t whole_end = last_whole < w->x.out ? last_whole + 1 : w->x.out;
  satu_micro_taps t;
  t.in_column_step = (w->x.kernel > 1 ? w->x.dilation : 1) * w->in_pixel;
  t.in_row_step = w->y.dilation * row_bytes;
  t.weights_row_step = w->x.kernel * tap_bytes;
  t.in_pixel_step = w->x.stride * w->in_pixel;
  t.out = band->out;
  t.multiplier = w->out_pixel / w->in_pixel;
  for (int32_t y = band->first; y < band->first + band->count; y++) {
    int32_t ky, kx;
    const int32_t rows = satu_micro_clip(&w->y, y, &ky);
    const int32_t top = (y * w->y.stride - w->y.pad + ky * w->y.dilation - band->in_first) * row_bytes;
    for (int32_t x = 0; x < w->x.out; x += t.pixels, t.out += (ptrdiff_t)t.pixels * w->out_pixel) {
      t.rows = rows;
      t.columns = satu_micro_clip(&w->x, x, &kx);
      t.pixels = t.columns < w->x.kernel ? 1 : whole_end - x;
      t.in = band->in;
      t.weights = f.weights;
      if (rows > 0 && t.columns > 0) {
        t.in += top + (x * w->x.stride - w->x.pad + kx * w->x.dilation) * w->in_pixel;
        t.weights += ky * t.weights_row_step + kx * tap_bytes;
      } else {
        t.rows = t.columns = 0;
      }
      sum_taps(&f, &t);
    }
  }
}

void satu_micro_transpose(const satu_micro_layer *layer, satu_type type, const int8_t *weights, int8_t *to) {
  const int32_t channels = layer->channels, depth = layer->depth;
  for (int32_t c = 0; c < channels; c++)
    if (type == SATU_FLOAT32)
      for (int32_t k = 0; k < depth; k++) ((float *)to)[c * depth + k] = ((const float *)weights)[k * channels + c];
    else
      for (int32_t k = 0; k < depth; k++) *to++ = weights[k * channels + c];
}

// Unless they are packed, the transposed weights go first in scratch.
void satu_micro_spread_rows(const satu_micro_conv *p, const satu_micro_band *band, satu_type type,
                            satu_micro_band_fn *conv) {
  satu_micro_band rest = *band;
  if (!(p->layer.flags & SATU_MICRO_OWN_WEIGHTS)) {
    satu_micro_transpose(&p->layer, type, band->weights, band->scratch);
    rest.weights = band->scratch;
    rest.scratch = (uint32_t *)band->scratch + satu_micro_weight_words(&p->layer, type);
  }
  conv(p, &rest);
}
