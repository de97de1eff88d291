#include "backends/cpu/weights/blocks.h"

#include "backends/cpu/weights/pack.h"

// The sizes in a panel, which kernels.h describes.
typedef struct {
  size_t lanes, run, blocks, header, integers, block, panel;
  bool wide;
} panel_layout;

static panel_layout weights_layout(const satu_block_weights *w) {
  panel_layout p = {.lanes = w->kernels->lanes,
                    .run = w->kernels->run,
                    .blocks = w->matrix.depth / SATU_BLOCK,
                    .wide = satu_block_weights_wide(w)};
  p.header = w->scaling == SATU_SCALED_BLOCKS ? 0 : 4 * p.lanes * sizeof(float);
  p.integers = p.lanes * SATU_BLOCK * (p.wide ? 2 : 1);
  p.block = p.integers + (w->scaling == SATU_SCALED_WHOLE ? 0 : 2 * p.lanes * sizeof(uint16_t));
  p.panel = p.header + p.blocks * p.block;
  return p;
}

// Where each word of a column's integers lies in a block.
static void weights_places(const panel_layout *p, size_t col, size_t places[SATU_BLOCK / 4]) {
  const size_t first = col % p->lanes * p->run + (p->wide ? col / p->lanes * p->lanes * SATU_BLOCK : 0);
  for (size_t k = 0; k < SATU_BLOCK; k += 4) places[k / 4] = first + k / p->run * p->lanes * p->run + k % p->run;
}

static void weights_pack_column(const satu_block_weights *w, const panel_layout *p, size_t row, uint8_t *panel) {
  const satu_block_matrix *m = &w->matrix;
  const void *data = w->value->operand.data;
  const size_t col = row % (2 * p->lanes), shift = !p->wide && col >= p->lanes ? 4 : 0;
  const uint8_t offset = (uint8_t)satu_block_weights_offset(w);
  size_t places[SATU_BLOCK / 4];
  weights_places(p, col, places);
  int32_t whole_sum = 0;
  double real_sum = 0;
  for (size_t b = 0, at = row * m->depth; b < p->blocks; b++, at += SATU_BLOCK) {
    uint8_t *block = panel + p->header + b * p->block, stored[SATU_BLOCK];
    int8_t integers[SATU_BLOCK];
    satu_read_block_integers(m->type, data, at, SATU_BLOCK, integers);
    for (size_t k = 0; k < SATU_BLOCK; k++) stored[k] = (uint8_t)(integers[k] + offset);
    for (size_t k = 0; k < SATU_BLOCK / 4; k++)
      *(uint32_t *)(void *)(block + places[k]) |= satu_read_u32(stored, k) << shift;
    int32_t sum = 0;
    for (size_t k = 0; k < SATU_BLOCK && p->header > 0; k++) sum += integers[k];
    whole_sum += sum;
    if (w->scaling == SATU_SCALED_WHOLE) continue;
    const uint16_t scale = satu_read_block_scale(m->type, data, w->scales, w->scales ? at / m->block : at / SATU_BLOCK);
    memcpy(block + p->integers + col * sizeof scale, &scale, sizeof scale);
    if (p->header > 0) real_sum += (double)satu_f16_to_float(scale) * sum;
  }
  if (p->header == 0) return;
  const bool whole = w->scaling == SATU_SCALED_WHOLE;
  uint32_t *header = (void *)panel;
  header[col] = satu_float_bits(whole ? satu_scale(&w->value->operand, row) : 1);
  header[2 * p->lanes + col] = whole ? (uint32_t)whole_sum : satu_float_bits((float)real_sum);
}

// The file's pages go as the packed ones come, so the largest matrix is never in memory twice.
static void weights_pack(const void *context, uint8_t *packed, uint8_t *workspace) {
  enum { RELEASED_AT_ONCE = 1 << 20 };
  const satu_block_weights *w = context;
  const satu_operand *x = &w->value->operand;
  const panel_layout p = weights_layout(w);
  const size_t rows = w->matrix.rows, cols = 2 * p.lanes, row_bytes = satu_bytes(x) / rows;
  for (size_t first = 0, released = 0; first < satu_round_up(rows, SATU_BLOCK); first += cols, packed += p.panel) {
    memset(packed, 0, p.panel);
    const size_t end = satu_min_size(first + cols, rows);
    for (size_t row = first; row < end; row++) weights_pack_column(w, &p, row, packed);
    if (end * row_bytes - released < RELEASED_AT_ONCE) continue;
    released = end * row_bytes;
    satu_pager_unload(w->value->pager, x->data, released);
  }
}

satu_status satu_pack_block_weights(satu_lowering *l, satu_block_weights *w, satu_error *err) {
  enum { LAYOUT = -1 }; // Apart from the kinds in pack.h.
  const satu_block_matrix *m = &w->matrix;
  const satu_quant *quant = &w->value->operand.quant;
  const void *scales = w->scaling == SATU_SCALED_WHOLE ? quant->scales : w->scales;
  const satu_weight_request request = {.key = {w->value->operand.data,
                                               {LAYOUT, m->type, (int64_t)m->rows, (int64_t)m->depth, (int64_t)m->block,
                                                (int64_t)(uintptr_t)scales, quant->count}},
                                       .bytes = satu_round_up(m->rows, SATU_BLOCK) / (2 * w->kernels->lanes) *
                                                weights_layout(w).panel,
                                       .pack = weights_pack,
                                       .context = w};
  return satu_get_packed(l, (int)(w->value - l->partition->graph->values), &request, &w->packed, err);
}

satu_block_product satu_block_product_for(const satu_block_weights *w, size_t col, size_t cols) {
  const panel_layout p = weights_layout(w);
  return (satu_block_product){.scaling = w->scaling,
                              .wide = p.wide,
                              .blocks = p.blocks,
                              .panels = satu_round_up(cols, SATU_BLOCK) / (2 * p.lanes),
                              .panel_bytes = p.panel,
                              .weights = w->packed + col / (2 * p.lanes) * p.panel};
}

void satu_unpack_block_row(const satu_block_weights *w, size_t row, float *out) {
  const panel_layout p = weights_layout(w);
  const size_t col = row % (2 * p.lanes), shift = !p.wide && col >= p.lanes ? 4 : 0;
  const int offset = satu_block_weights_offset(w), mask = p.wide ? 255 : 15;
  size_t places[SATU_BLOCK / 4];
  weights_places(&p, col, places);
  const uint8_t *block = w->packed + row / (2 * p.lanes) * p.panel;
  for (size_t b = 0; b < p.blocks; b++, block += p.block) {
    const float scale = satu_f16_to_float(satu_read_u16(block + p.integers, col));
    for (size_t k = 0; k < SATU_BLOCK; k++)
      *out++ = (float)(int8_t)((block[places[k / 4] + k % 4] >> shift & mask) - offset) * scale;
  }
}
