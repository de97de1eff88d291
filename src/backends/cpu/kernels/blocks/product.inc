// The product of quantized rows and packed panels. Lanes are columns, so there are no sums across lanes.
//
// The set has defined v_block_sums(sums, weights, blocks, rows, wide), which adds one block's products, and the
// SATU_WIDE_OFFSET that this wants on 8-bit weights: itself, or through a sums_*.inc. Where sums[r][v] is not simply
// row r and half v, it has also defined SATU_PAIRED_ROWS and the next three functions.

#ifndef SATU_PAIRED_ROWS
#define SATU_ROW_SLOTS(rows) (rows)
#define SATU_RUN_OF_WEIGHTS 4
// Of a word for each row, or for each column of a half, these give each lane of sums[r] its own.
SATU_INLINE vu32 v_of_rows(const uint32_t *words, int r) { return v_splat_int(words[r]); }
SATU_INLINE vu32 v_of_columns(vu32 words, int r) { return words; }
SATU_INLINE vu32 v_row_half(vu32 sums[][2], int r, int v) { return sums[r][v]; }
#else
#define SATU_ROW_SLOTS(rows) (((rows) + 1) / 2 * 2)
#define SATU_RUN_OF_WEIGHTS 8
#endif

// The word at `offset` in each row.
SATU_INLINE vu32 for_isa(product_words)(const uint8_t *const *rows, int slots, size_t offset, int r) {
  uint32_t words[SATU_PRODUCT_ROWS];
  SATU_EACH(i, slots) words[i] = satu_read_u32(rows[i] + offset, 0);
  return v_of_rows(words, r);
}
#define SATU_ROW_WORD(rows, type, field) for_isa(product_words)(rows, slots, offsetof(type, field), r)

SATU_INLINE void for_isa(product_finish)(const satu_block_product *p, const uint8_t *panel, const uint8_t *const *in,
                                         vu32 totals[][2], float *out, const int rows, const bool whole) {
  const int slots = SATU_ROW_SLOTS(rows);
  if (whole || p->scaling == SATU_SCALED_WEIGHTS) {
    SATU_EACH(r, slots)
      SATU_EACH(v, 2) {
        const vu32 zero = SATU_ROW_WORD(in, satu_input_row, zero);
        const vf32 scale = (vf32)SATU_ROW_WORD(in, satu_input_row, scale);
        const vf32 scales = (vf32)v_of_columns(v_load(panel + (size_t)v * SATU_VECTOR), r);
        const vu32 sums = v_of_columns(v_load(panel + (size_t)(2 + v) * SATU_VECTOR), r);
        totals[r][v] = (vu32)(whole ? v_to_float(totals[r][v] - zero * sums) * (scale * scales)
                                    : (vf32)totals[r][v] - v_to_float(zero) * scale * (vf32)sums);
      }
  }
  SATU_EACH(r, rows)
    SATU_EACH(v, 2) v_store(out + (size_t)r * p->out_step + (size_t)v * SATU_LANES, v_row_half(totals, r, v));
}

// A full tile has time to fetch its share of the next panel, from `ahead` on. A shorter one is bound by memory, and
// fetches the weights just in front of it.
SATU_INLINE void for_isa(product_tile)(const satu_block_product *p, const uint8_t *panel, size_t row,
                                       const uint8_t *ahead, size_t ahead_step, float *out, const int rows,
                                       const bool wide, const bool whole) {
  enum { STREAM_AHEAD = 8192, SHARE_LINES = (SATU_LANES + 7) / 8 + 1 };
  const int slots = SATU_ROW_SLOTS(rows);
  const size_t integer_bytes = (wide ? 16 : 8) * SATU_VECTOR, block_bytes = integer_bytes + (whole ? 0 : SATU_VECTOR);
  const uint8_t *w = panel + (p->scaling == SATU_SCALED_BLOCKS ? 0 : 4 * SATU_VECTOR), *in[SATU_PRODUCT_ROWS];
  vu32 totals[SATU_PRODUCT_ROWS][2], sums[SATU_PRODUCT_ROWS][2];
  SATU_EACH(r, slots) in[r] = p->in + (row + (size_t)(r < rows ? r : rows - 1)) * p->in_stride;
  SATU_EACH(r, slots) totals[r][0] = totals[r][1] = whole ? SATU_ROW_WORD(in, satu_input_row, start) : (vu32){0};
  const size_t end = sizeof(satu_input_row) + p->blocks * sizeof(satu_input_block);
  for (size_t at = sizeof(satu_input_row); at < end; at += sizeof(satu_input_block), w += block_bytes) {
    if (rows == SATU_PRODUCT_ROWS) {
      SATU_EACH(i, SHARE_LINES) __builtin_prefetch(ahead + (size_t)i * SATU_CACHE_LINE, 0, 2);
      ahead += ahead_step;
    } else {
      SATU_EACH(i, (int)((block_bytes + SATU_CACHE_LINE - 1) / SATU_CACHE_LINE))
        __builtin_prefetch(w + STREAM_AHEAD + (size_t)i * SATU_CACHE_LINE, 0, 3);
    }
    const uint8_t *a[SATU_PRODUCT_ROWS];
    SATU_EACH(r, slots) a[r] = in[r] + at;
    if (whole) {
      v_block_sums(totals, w, a, slots, wide);
      continue;
    }
    SATU_EACH(r, slots) sums[r][0] = sums[r][1] = SATU_ROW_WORD(a, satu_input_block, start);
    v_block_sums(sums, w, a, slots, wide);
    const vf32 scales[2] = {v_from_halves(w + integer_bytes), v_from_halves(w + integer_bytes + SATU_VECTOR / 2)};
    SATU_EACH(r, slots)
      SATU_EACH(v, 2) {
        const vf32 scale = (vf32)v_of_columns((vu32)scales[v], r) * (vf32)SATU_ROW_WORD(a, satu_input_block, scale);
        totals[r][v] = v_fma_in_order(totals[r][v], (vu32)v_to_float(sums[r][v]), (vu32)scale);
      }
  }
  for_isa(product_finish)(p, panel, in, totals, out + row * p->out_step, rows, whole);
}

SATU_INLINE void for_isa(product_panels)(const satu_block_product *p, const bool wide, const bool whole) {
  const size_t tiles = p->rows / SATU_PRODUCT_ROWS;
  const size_t ahead_step = tiles > 0 ? p->panel_bytes / (tiles * p->blocks) + 1 : 0;
  for (size_t i = 0; i < p->panels; i++) {
    const uint8_t *panel = p->weights + i * p->panel_bytes, *ahead = panel + p->panel_bytes;
    float *out = p->out + i * 2 * SATU_LANES;
    size_t row = 0;
    for (; row + SATU_PRODUCT_ROWS <= p->rows; row += SATU_PRODUCT_ROWS, ahead += ahead_step * p->blocks)
      for_isa(product_tile)(p, panel, row, ahead, ahead_step, out, SATU_PRODUCT_ROWS, wide, whole);
    for (; row + 2 <= p->rows; row += 2) for_isa(product_tile)(p, panel, row, ahead, ahead_step, out, 2, wide, whole);
    if (row < p->rows) for_isa(product_tile)(p, panel, row, ahead, ahead_step, out, 1, wide, whole);
  }
}

#define SATU_PRODUCT(name, wide, whole) \
  SATU_APART void for_isa(name)(const satu_block_product *p) { for_isa(product_panels)(p, wide, whole); }
SATU_PRODUCT(product_4, false, false)
SATU_PRODUCT(product_8, true, false)
SATU_PRODUCT(product_whole_4, false, true)
SATU_PRODUCT(product_whole_8, true, true)

static void for_isa(product)(const satu_block_product *p) {
  if (p->scaling == SATU_SCALED_WHOLE)
    (p->wide ? for_isa(product_whole_8) : for_isa(product_whole_4))(p);
  else
    (p->wide ? for_isa(product_8) : for_isa(product_4))(p);
}

static const satu_product_kernels for_isa(products) = {.lanes = SATU_LANES,
                                                       .run = SATU_RUN_OF_WEIGHTS,
                                                       .tile_rows = SATU_PRODUCT_ROWS,
                                                       .offsets = {8, SATU_WIDE_OFFSET},
                                                       .multiply = for_isa(product)};

#undef SATU_RUN_OF_WEIGHTS
#undef SATU_WIDE_OFFSET
#undef SATU_PRODUCT
#undef SATU_ROW_WORD
#undef SATU_ROW_SLOTS
#undef SATU_PAIRED_ROWS
