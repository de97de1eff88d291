// AVERAGE_POOL_2D and MAX_POOL_2D, a whole pixel of channels at a time.
#include "micro/kernels/loops.h"

// Scratch holds an average's sums.
SATU_SPECIALISED void mcu_pool(const satu_micro_pool *p, const satu_micro_band *band, bool average) {
  const satu_micro_window *w = &p->window;
  const size_t channels = (size_t)w->in_pixel;
  int32_t *sums = band->scratch;
  int8_t *out = band->out;
  for (int32_t y = band->first; y < band->first + band->count; y++)
    for (int32_t x = 0; x < w->x.out; x++, out += channels) {
      int32_t top, left;
      const int32_t rows = satu_micro_clip(&w->y, y, &top), columns = satu_micro_clip(&w->x, x, &left);
      top += y * w->y.stride - w->y.pad;
      left += x * w->x.stride - w->x.pad;
      if (average)
        satu_micro_fill(band->scratch, 0, channels * sizeof *sums);
      else
        satu_micro_fill(out, INT8_MIN, channels);
      for (int32_t row = 0; row < rows; row++) {
        const int8_t *in = band->in + (size_t)((top + row - band->in_first) * w->x.in + left) * channels;
        for (int32_t column = 0; column < columns; column++, in += channels)
          if (average)
            satu_micro_accumulate(sums, in, channels);
          else
            satu_micro_keep_larger(out, in, channels);
      }
      const int32_t count = rows * columns;
      for (size_t c = 0; average && c < channels; c++)
        out[c] = (int8_t)((sums[c] > 0 ? sums[c] + count / 2 : sums[c] - count / 2) / count);
    }
  satu_micro_clamp(band->out, (size_t)(out - band->out), p->low, p->high);
}

void satu_micro_average_pool_band(const void *params, const satu_micro_band *band) { mcu_pool(params, band, true); }
void satu_micro_max_pool_band(const void *params, const satu_micro_band *band) { mcu_pool(params, band, false); }

satu_status satu_micro_average_pool_run(const void *params, const satu_buffers *io, satu_error *err) {
  satu_micro_band band;
  return satu_micro_window_run(params, io, &band, satu_micro_average_pool_band);
}

satu_status satu_micro_max_pool_run(const void *params, const satu_buffers *io, satu_error *err) {
  satu_micro_band band;
  return satu_micro_window_run(params, io, &band, satu_micro_max_pool_band);
}
