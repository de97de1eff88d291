// CONV_2D: the patches of four output pixels are multiplied by one channel's weights at a time.
#include "micro/kernels/loops.h"

// What the windows of one output row share.
typedef struct {
  satu_micro_block block; // Of a window that the sides do not clip.
  const int8_t *in;       // The first of the input rows under them.
  int32_t skipped;        // In a patch, the bytes before that row.
} mcu_row;

// Copies the inputs under the window at `x`, with the zero point for those outside.
SATU_MICRO_OWN_FRAME static void mcu_gather(const satu_micro_conv *p, const mcu_row *row, int32_t x, int8_t *to) {
  const satu_micro_window *w = &p->window;
  satu_micro_fill(to, (int32_t)p->layer.input_zero, (size_t)p->layer.depth);
  int32_t k;
  const int32_t columns = satu_micro_clip(&w->x, x, &k), end = k + columns, run = w->x.dilation == 1 ? columns : 1;
  satu_micro_block block = row->block;
  block.bytes = run * w->in_channels;
  for (; k < end && block.rows > 0; k += run)
    satu_micro_copy_block(to + row->skipped + k * w->in_channels,
                          row->in + (x * w->x.stride - w->x.pad + k * w->x.dilation) * w->in_channels, &block);
}

// Scratch holds a tile of widened patches and one of bytes on DSP, and otherwise the folded bias and four patches.
typedef struct {
  satu_micro_filter f;
  mcu_row row;
#ifdef SATU_MICRO_DSP
  uint32_t *tile;
#else
  const int8_t *tile[SATU_MICRO_TILE];
  int32_t patch_step;
#endif
  int8_t *patches; // NULL if the input serves as it lies.
  int8_t *out;
  int32_t done, tiled; // Pixels. Those past `tiled` go one at a time.
} mcu_conv;

SATU_MICRO_OWN_FRAME static void mcu_conv_row(const satu_micro_conv *p, mcu_conv *c) {
  const satu_micro_window *w = &p->window;
  const bool any_whole = c->row.block.rows == w->y.kernel && w->x.dilation == 1 && w->x.in >= w->x.kernel;
  const uint32_t whole = any_whole ? (uint32_t)((w->x.in - w->x.kernel) * w->in_channels + 1) : 0;
  const int32_t step = w->x.stride * w->in_channels;
  int32_t i = c->done, offset = -w->x.pad * w->in_channels;
  for (const int32_t end = i + w->x.out; i < end; i++, offset += step) {
    const int32_t index = i & (SATU_MICRO_TILE - 1);
    int8_t *patch = c->patches;
    if (patch) {
#ifndef SATU_MICRO_DSP
      patch += index * c->patch_step;
#endif
      if ((uint32_t)offset < whole)
        satu_micro_copy_block(patch, c->row.in + offset, &c->row.block);
      else
        mcu_gather(p, &c->row, i - c->done, patch);
    } else {
      patch = (int8_t *)c->row.in + offset;
    }
    if (i >= c->tiled) {
      satu_micro_pixel(&c->f, patch, c->out + i * c->f.channels);
      continue;
    }
#ifdef SATU_MICRO_DSP
    satu_micro_widen(&c->f, patch, index, c->tile);
#else
    c->tile[index] = patch;
#endif
    if (index == SATU_MICRO_TILE - 1) satu_micro_multiply(&c->f, c->tile, c->out + (i - index) * c->f.channels);
  }
  c->done = i;
}

void satu_micro_conv_band(const void *params, const satu_micro_band *band) {
  const satu_micro_conv *p = params;
  const satu_micro_window *w = &p->window;
  mcu_conv c;
  satu_micro_filter *f = &c.f;
  satu_micro_find_filter(&p->layer, band->weights, band->bias, f);
  const int32_t row_bytes = w->x.in * w->in_channels, span = w->x.kernel * w->in_channels;
  c.out = band->out;
  c.done = 0;
  c.tiled = f->left_shifts || f->depth < 4 ? 0 : (band->count * w->x.out) & -SATU_MICRO_TILE;
  c.patches = band->scratch;
#ifdef SATU_MICRO_DSP
  c.tile = band->scratch;
  if (c.tiled > 0) c.patches += satu_micro_words((size_t)f->depth) * 8 * SATU_MICRO_TILE;
#else
  c.patch_step = c.tiled > 0 ? f->depth : 0;
  if (f->input_zero != 0 && c.tiled > 0) {
    satu_micro_fold(f, band->scratch);
    f->bias = band->scratch;
    f->input_zero = 0;
    c.patches += sizeof(int32_t) * (size_t)f->channels;
  }
#endif
  if (satu_micro_is_pointwise(w)) c.patches = NULL;
  c.row.block = (satu_micro_block){.rows = 0, .bytes = span, .from_step = w->y.dilation * row_bytes, .to_step = span};
  for (int32_t y = band->first; y < band->first + band->count; y++) {
    int32_t k;
    c.row.block.rows = satu_micro_clip(&w->y, y, &k);
    c.row.skipped = k * span;
    c.row.in = band->in;
    if (c.row.block.rows > 0) c.row.in += (y * w->y.stride - w->y.pad + k * w->y.dilation - band->in_first) * row_bytes;
    mcu_conv_row(p, &c);
  }
  satu_micro_bound(band->out, (size_t)c.done * (size_t)f->channels, f->low, f->high);
}

satu_status satu_micro_conv_run(const void *params, const satu_buffers *io, satu_error *err) {
  satu_micro_band band;
  band.weights = io->in[1];
  band.bias = io->in[2];
  return satu_micro_window_run(params, io, &band, satu_micro_conv_band);
}
