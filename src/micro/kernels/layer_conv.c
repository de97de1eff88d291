// CONV_2D: the patches of a tile of output pixels are multiplied by the weights together.
#include "micro/kernels/loops.h"

// Scratch holds a staged tile and one patch, or else the folded bias and the patches of a tile.
typedef struct {
  const satu_micro_conv *p;
  const satu_micro_filter *f;
  const satu_micro_conv_loops *loops;
  void *tile;
  const int8_t *pointers[SATU_MICRO_TILE]; // The tile, if it is not staged.
  int8_t *patches;                         // NULL if the input serves as it lies.
  int32_t patch_bytes, patch_step;
  int8_t *out;
  int32_t done, tiled; // Pixels. Those past `tiled` go one at a time.

  // What the windows of one output row share.
  satu_micro_block block; // Of a window that the sides do not clip.
  const int8_t *in;       // The first of the input rows under them.
  int32_t skipped;        // In a patch, the bytes before that row.
} mcu_conv;

// Copies the inputs under the window at `x`, with the zero point for those outside.
SATU_MICRO_OWN_FRAME static void mcu_gather(const mcu_conv *c, int32_t x, int8_t *to) {
  const satu_micro_window *w = &c->p->window;
  satu_micro_fill(to, c->p->layer.input_zero, (size_t)c->patch_bytes);
  int32_t k;
  const int32_t columns = satu_micro_clip(&w->x, x, &k), end = k + columns, run = w->x.dilation == 1 ? columns : 1;
  satu_micro_block block = c->block;
  block.bytes = run * w->in_pixel;
  for (; k < end && block.rows > 0; k += run)
    satu_micro_copy_block(to + c->skipped + k * w->in_pixel,
                          c->in + (x * w->x.stride - w->x.pad + k * w->x.dilation) * w->in_pixel, &block);
}

// Takes the patch of output pixel `i`.
SATU_SPECIALISED void mcu_conv_pixel(mcu_conv *c, int32_t i, const int8_t *patch) {
  const int32_t index = i & (SATU_MICRO_TILE - 1);
  if (i >= c->tiled) {
    c->loops->pixel(c->f, patch, c->out + i * c->p->window.out_pixel);
    return;
  }
  if (c->loops->stage)
    c->loops->stage(c->f, patch, index, c->tile);
  else
    c->pointers[index] = patch;
  if (index == SATU_MICRO_TILE - 1) c->loops->multiply(c->f, c->tile, c->out + (i - index) * c->p->window.out_pixel);
}

SATU_MICRO_OWN_FRAME static void mcu_conv_row(mcu_conv *c) {
  const satu_micro_window *w = &c->p->window;
  const bool any_whole = c->block.rows == w->y.kernel && w->x.dilation == 1 && w->x.in >= w->x.kernel;
  const uint32_t whole = any_whole ? (uint32_t)((w->x.in - w->x.kernel) * w->in_pixel + 1) : 0;
  const int32_t step = w->x.stride * w->in_pixel;
  int32_t i = c->done, offset = -w->x.pad * w->in_pixel;
  for (const int32_t end = i + w->x.out; i < end; i++, offset += step) {
    int8_t *patch = c->patches;
    if (patch) {
      patch += (i & (SATU_MICRO_TILE - 1)) * c->patch_step;
      if ((uint32_t)offset < whole)
        satu_micro_copy_block(patch, c->in + offset, &c->block);
      else
        mcu_gather(c, i - c->done, patch);
    } else {
      patch = (int8_t *)c->in + offset;
    }
    mcu_conv_pixel(c, i, patch);
  }
  c->done = i;
}

// A pointwise layer without strides, whose patches follow each other in the input.
SATU_MICRO_OWN_FRAME static void mcu_conv_span(mcu_conv *c, const int8_t *in, int32_t pixels) {
  const satu_micro_conv_loops *loops = c->loops;
  const int32_t in_pixel = c->p->window.in_pixel, out_pixel = c->p->window.out_pixel;
  int8_t *out = c->out;
  for (int32_t left = c->tiled; left > 0; left -= SATU_MICRO_TILE, out += SATU_MICRO_TILE * out_pixel) {
    if (loops->stage)
      for (int i = 0; i < SATU_MICRO_TILE; i++, in += in_pixel) loops->stage(c->f, in, i, c->tile);
    else
      for (int i = 0; i < SATU_MICRO_TILE; i++, in += in_pixel) c->pointers[i] = in;
    loops->multiply(c->f, c->tile, out);
  }
  for (int32_t i = c->tiled; i < pixels; i++, in += in_pixel, out += out_pixel) loops->pixel(c->f, in, out);
}

void satu_micro_conv_rows(const satu_micro_conv *p, const satu_micro_band *band, satu_micro_filter *f,
                          const satu_micro_conv_loops *loops) {
  const satu_micro_window *w = &p->window;
  const int32_t row_bytes = w->x.in * w->in_pixel, span = w->x.kernel * w->in_pixel;
  mcu_conv c;
  c.p = p;
  c.f = f;
  c.loops = loops;
  c.tile = c.pointers;
  c.patches = band->scratch;
  c.patch_bytes = w->y.kernel * span;
  c.patch_step = 0;
  c.out = band->out;
  c.done = 0;
  c.tiled = f->flags & SATU_MICRO_LEFT_SHIFTS || f->depth < 4 ? 0 : (band->count * w->x.out) & -SATU_MICRO_TILE;
  if (c.tiled > 0 && loops->stage) {
    c.tile = band->scratch;
    c.patches += satu_micro_words((size_t)f->depth) * 8 * SATU_MICRO_TILE;
  } else if (c.tiled > 0) {
    c.patch_step = c.patch_bytes;
    if (f->input_zero != 0) {
      loops->fold(f, band->scratch);
      f->bias = band->scratch;
      f->input_zero = 0;
      c.patches += sizeof(int32_t) * (size_t)f->channels;
    }
  }
  if (satu_micro_is_pointwise(w)) c.patches = NULL;
  if (!c.patches && w->y.stride == 1 && w->x.out == w->x.in) {
    mcu_conv_span(&c, band->in + (band->first - band->in_first) * row_bytes, band->count * w->x.out);
    return;
  }
  c.block = (satu_micro_block){.rows = 0, .bytes = span, .from_step = w->y.dilation * row_bytes, .to_step = span};
  for (int32_t y = band->first; y < band->first + band->count; y++) {
    int32_t k;
    c.block.rows = satu_micro_clip(&w->y, y, &k);
    c.skipped = k * span;
    c.in = band->in;
    if (c.block.rows > 0) c.in += (y * w->y.stride - w->y.pad + k * w->y.dilation - band->in_first) * row_bytes;
    mcu_conv_row(&c);
  }
}
