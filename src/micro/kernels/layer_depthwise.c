// DEPTHWISE_CONV_2D: taps outside the input are skipped, so nothing is staged.
#include "micro/kernels/loops.h"

// Neighbouring output positions whose windows the sides clip alike.
typedef struct {
  int32_t pixels, columns;
  int32_t in_offset, first_column; // Of the first tap that lies inside the input.
} mcu_run;

enum { MCU_KEPT_RUNS = 3 }; // All rows have the same runs, and those of a 3x3 window are worked out once.

SATU_MICRO_OWN_FRAME static void mcu_find_run(const satu_micro_window *w, int32_t x, mcu_run *run) {
  run->columns = satu_micro_clip(&w->x, x, &run->first_column);
  run->in_offset = (x * w->x.stride - w->x.pad + run->first_column * w->x.dilation) * w->in_pixel;
  run->pixels = 1;
  if (run->columns < w->x.kernel) return;
  // The last output position whose window ends inside the input.
  const int32_t last_whole = (w->x.in + w->x.pad - 1 - (w->x.kernel - 1) * w->x.dilation) / w->x.stride;
  run->pixels = (last_whole < w->x.out ? last_whole + 1 : w->x.out) - x;
}

void satu_micro_depthwise_rows(const satu_micro_conv *p, const satu_micro_band *band, const satu_micro_filter *f,
                               const satu_micro_depthwise_loops *loops) {
  const satu_micro_window *w = &p->window;
  const int32_t row_bytes = w->x.in * w->in_pixel, tap_bytes = f->channels * loops->weight_size;
  const int32_t grouped = loops->groups ? f->channels & -loops->lanes : 0;
  mcu_run runs[MCU_KEPT_RUNS + 1], *known = runs;
  satu_micro_taps t;
  t.in_column_step = w->x.dilation * w->in_pixel;
  t.in_row_step = w->y.dilation * row_bytes;
  t.weights_row_step = w->x.kernel * tap_bytes;
  t.in_pixel_step = w->x.stride * w->in_pixel;
  t.out = band->out;
  t.multiplier = w->out_pixel / w->in_pixel;
  for (int32_t y = band->first; y < band->first + band->count; y++) {
    int32_t ky;
    const int32_t rows = satu_micro_clip(&w->y, y, &ky);
    const int32_t top = (y * w->y.stride - w->y.pad + ky * w->y.dilation - band->in_first) * row_bytes;
    mcu_run *run = runs;
    for (int32_t x = 0; x < w->x.out; x += t.pixels, t.out += (ptrdiff_t)t.pixels * w->out_pixel) {
      if (run == known) {
        mcu_find_run(w, x, run);
        if (known < runs + MCU_KEPT_RUNS) known++;
      }
      t.pixels = run->pixels;
      if (rows > 0 && run->columns > 0) {
        t.rows = rows;
        t.columns = run->columns;
        t.in = band->in + top + run->in_offset;
        t.weights = f->weights + ky * t.weights_row_step + run->first_column * tap_bytes;
        if (grouped > 0) loops->groups(f, &t);
        if (grouped < f->channels) loops->any(f, &t, grouped);
      } else {
        t.rows = t.columns = 0;
        t.in = band->in;
        t.weights = f->weights;
        loops->any(f, &t, 0);
      }
      if (run < known) run++;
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
