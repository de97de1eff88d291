// The product of quantized rows and a panel of integer weights. Lanes are columns, so there are no sums across lanes.
//
// The set has included unpack.inc and defined v_block_sums(sums, block, inputs, rows, first, count), which adds the
// products of `count` words of a block: itself, or through a sums_*.inc. Where sums[r][v] is not simply row r and half
// v, it has also defined SATU_PAIRED_ROWS and the next three functions, and leaves single rows to the set that it
// extends.

#ifndef SATU_PAIRED_ROWS
// Of a word for each row, or for each column of a half, these give each lane of sums[r] its own.
SATU_INLINE vu32 v_of_rows(const uint32_t *words, int r) { return v_splat_int(words[r]); }
SATU_INLINE vu32 v_of_columns(vu32 words, int r) { return words; }
SATU_INLINE vu32 v_row_half(vu32 sums[][2], int r, int v) { return sums[r][v]; } // It is its own inverse.
#endif

// The word at `offset` in each row's block.
SATU_INLINE vu32 for_isa(product_words)(const uint8_t *const *a, int rows, size_t offset, int r) {
  uint32_t words[SATU_PRODUCT_ROWS];
  SATU_EACH(i, rows) words[i] = satu_read_u32(a[i] + offset, 0);
  return v_of_rows(words, r);
}
#define SATU_INPUT_WORD(field) for_isa(product_words)(a, rows, offsetof(satu_input_block, field), r)

SATU_INLINE vu32 for_isa(product_start)(satu_type form, int part, const uint8_t *const *a, int rows, int r) {
  switch (form) {
    case SATU_GGML_Q4_0: return SATU_INPUT_WORD(start_4);
    case SATU_GGML_Q5_0: return SATU_INPUT_WORD(start_5);
    case SATU_GGML_Q6_K: return part == 0 ? SATU_INPUT_WORD(starts_6[0]) : SATU_INPUT_WORD(starts_6[1]);
    case SATU_GGML_Q8_0: return SATU_BYTE_OFFSET ? SATU_INPUT_WORD(start_8) : (vu32){0};
    default: return (vu32){0};
  }
}

// Adds one block's products to the totals, which are integers if the weights have no factors.
SATU_INLINE void for_isa(product_block)(vu32 totals[][2], v_block b, const vf32 *factors, const uint8_t *const *a,
                                        const int rows) {
  const satu_type form = satu_block_format_of(b.type).unpacks_as;
  const int factor_count = for_isa(factor_count)(form), parts = form == SATU_GGML_Q6_K ? 2 : 1;
  const int words = SATU_BLOCK / 4 / parts;
  if (factor_count == 0) {
    v_block_sums(totals, b, a, rows, 0, words);
    return;
  }
  SATU_EACH(part, parts) {
    vu32 sums[SATU_PRODUCT_ROWS][2];
#ifdef SATU_NARROW_SUMS // The totals wait in memory, or GCC would rather keep them in registers than the sums.
    if (rows > 1 && satu_unpacked_bits(form) > 5) __asm__ volatile("" : : "r"(totals) : "memory");
#endif
    SATU_EACH(r, rows) sums[r][0] = sums[r][1] = for_isa(product_start)(form, part, a, rows, r);
    v_block_sums(sums, b, a, rows, part * words, words);
    SATU_EACH(r, rows)
      SATU_EACH(v, 2) {
        const vf32 scale = (vf32)v_of_columns((vu32)factors[2 * part + v], r) * (vf32)SATU_INPUT_WORD(scale);
        totals[r][v] = v_fma_in_order(totals[r][v], (vu32)v_to_float(sums[r][v]), (vu32)scale);
        if (factor_count > parts)
          totals[r][v] = v_fma_in_order(totals[r][v], v_of_columns((vu32)factors[2 + v], r), SATU_INPUT_WORD(total));
      }
  }
}

// Goes through packed blocks, and either unpacks them to `unpacked` or multiplies them by the row `in`.
SATU_INLINE void for_isa(product_walk)(const satu_type type, const bool unpacks, const uint8_t *packed, size_t blocks,
                                       uint8_t *unpacked, const uint8_t *in, vu32 totals[][2]) {
  const satu_block_format f = satu_block_format_of(type);
  const int members = f.blocks > 1 ? 4 : 1;
  const size_t bytes = satu_format_bytes(f) * 2 * SATU_LANES, share = bytes / (size_t)f.blocks;
  for (size_t done = 0; done < blocks; done += (size_t)members) {
    const size_t index = done % (size_t)f.blocks;
    v_block b = {
        .type = type, .packed = true, .at = packed + done / (size_t)f.blocks * bytes, .quartet = (int)index / 4};
    vf32 factors[4][2][2];
    for_isa(unpack_factors)(b, factors);
    SATU_EACH(g, members) {
      if (members > 1) __asm__ volatile("" ::: "memory"); // Or GCC keeps shared words for the next block, on the stack.
      b.member = g;
      const size_t block = done + (size_t)g;
      if (unpacks) {
        for_isa(unpack_block)(b, factors[g], unpacked + block * for_isa(unpacked_bytes)(type));
      } else {
        for_isa(stream_ahead)(packed + block * share, share);
        const uint8_t *a = in + block * sizeof(satu_input_block);
        for_isa(product_block)(totals, b, (const vf32 *)factors[g], &a, 1);
      }
    }
  }
}

SATU_INLINE size_t for_isa(product_unpack_as)(const satu_type type, const uint8_t *packed, size_t blocks,
                                              uint8_t *unpacked) {
  blocks = satu_min_size(blocks, SATU_UNPACKED_BYTES / for_isa(unpacked_bytes)(type) / 8 * 8);
  for_isa(product_walk)(type, true, packed, blocks, unpacked, NULL, NULL);
  return blocks;
}

static size_t for_isa(product_unpack)(satu_type type, const uint8_t *packed, size_t blocks, uint8_t *unpacked) {
#define SATU_CASE(name, ...) \
  case SATU_##name: return for_isa(product_unpack_as)(SATU_##name, packed, blocks, unpacked);
  switch (type) {
    SATU_INTEGER_FORMATS(SATU_CASE)
    default: return blocks;
  }
#undef SATU_CASE
}

// The last tile repeats its last row in place of those that it lacks.
SATU_INLINE void for_isa(product_tiles_as)(const satu_type type, const satu_panel_product *p) {
  enum { ROWS = SATU_PRODUCT_ROWS };
  const uint8_t *ahead = p->ahead;
  const size_t end = p->blocks * sizeof(satu_input_block), ahead_step = p->ahead_step;
  for (size_t row = 0; row < p->rows; row += ROWS) {
    const uint8_t *in[ROWS], *a[ROWS];
    vu32 totals[ROWS][2], earlier[ROWS][2];
    SATU_EACH(r, ROWS) {
      const size_t held = satu_min_size(row + (size_t)r, p->rows - 1);
      in[r] = p->in + held * p->in_stride;
      const float *out = p->out + held * p->out_step;
      SATU_EACH(v, 2) earlier[r][v] = p->continues ? v_load(out + (size_t)v * SATU_LANES) : (vu32){0};
    }
    SATU_EACH(r, ROWS)
      SATU_EACH(v, 2) totals[r][v] = v_row_half(earlier, r, v);
    v_block b = {.type = type, .at = p->weights};
    for (size_t at = 0; at < end; at += sizeof(satu_input_block), b.at += for_isa(unpacked_bytes)(type)) {
      for_isa(fetch_share)(&ahead, ahead_step, (SATU_LANES + 7) / 8 + 1);
      SATU_EACH(r, ROWS) a[r] = in[r] + at;
      for_isa(product_block)(totals, b, (const void *)(b.at + for_isa(unpacked_integer_bytes)(type)), a, ROWS);
    }
    __asm__("" : "+r"(row)); // The rows' addresses are worked out again, or they would hold registers in the loop.
    SATU_EACH(r, ROWS) {
      float *out = p->out + satu_min_size(row + (size_t)r, p->rows - 1) * p->out_step;
      SATU_EACH(v, 2) v_store(out + (size_t)v * SATU_LANES, v_row_half(totals, r, v));
    }
  }
}

#define SATU_UNPACKED_FORMS(X) \
  X(INT4) X(INT8) X(GGML_Q4_0) X(GGML_Q4_1) X(GGML_Q5_0) X(GGML_Q5_1) X(GGML_Q6_K) X(GGML_Q8_0)
#define SATU_TILES(name) \
  SATU_APART void for_isa(tiles_##name)(const satu_panel_product *p) { for_isa(product_tiles_as)(SATU_##name, p); }
SATU_UNPACKED_FORMS(SATU_TILES)

static void for_isa(product_tiles)(const satu_panel_product *p) {
#define SATU_CASE(name) \
  case SATU_##name: for_isa(tiles_##name)(p); break;
  switch (satu_block_format_of(p->type).unpacks_as) {
    SATU_UNPACKED_FORMS(SATU_CASE)
    default: break;
  }
#undef SATU_CASE
}

#ifndef SATU_PAIRED_ROWS
#define SATU_ROW(name, ...)                                                                \
  SATU_APART void for_isa(row_##name)(const satu_panel_product *p) {                       \
    vu32 totals[1][2] = {0};                                                               \
    for_isa(product_walk)(SATU_##name, false, p->weights, p->blocks, NULL, p->in, totals); \
    SATU_EACH(v, 2) v_store(p->out + (size_t)v * SATU_LANES, totals[0][v]);                \
  }
SATU_INTEGER_FORMATS(SATU_ROW)

static void for_isa(product_row)(const satu_panel_product *p) {
#define SATU_CASE(name, ...) \
  case SATU_##name: for_isa(row_##name)(p); break;
  switch (p->type) {
    SATU_INTEGER_FORMATS(SATU_CASE)
    default: break;
  }
#undef SATU_CASE
}
#endif

static void for_isa(product_rescale)(const satu_panel_product *p) {
  const bool whole = !satu_is_ggml(p->type);
  const uint32_t offset = p->type == SATU_INT8 ? SATU_BYTE_OFFSET : 8;
  for (size_t r = 0; r < p->rows; r++) {
    const satu_input_row row = *(const satu_input_row *)(const void *)(p->in + r * p->in_stride);
    SATU_EACH(v, 2) {
      float *out = p->out + r * p->out_step + (size_t)v * SATU_LANES;
      const vf32 scales = (vf32)v_load(p->weights + (size_t)v * SATU_VECTOR);
      const vu32 sums = v_load(p->weights + (size_t)(2 + v) * SATU_VECTOR), totals = v_load(out);
      if (whole)
        v_store(out, (vu32)(v_to_float(totals - offset * (uint32_t)row.sum - (uint32_t)row.zero * sums) *
                            (row.scale * scales)));
      else
        v_store(out, (vu32)((vf32)totals - (float)row.zero * row.scale * (vf32)sums));
    }
  }
}

static const satu_product_kernels for_isa(products) = {.lanes = SATU_LANES,
                                                       .tile_rows = SATU_PRODUCT_ROWS,
                                                       .byte_offset = SATU_BYTE_OFFSET,
#ifndef SATU_PAIRED_ROWS
                                                       .row = for_isa(product_row),
#endif
                                                       .unpack = for_isa(product_unpack),
                                                       .tiles = for_isa(product_tiles),
                                                       .rescale = for_isa(product_rescale)};

#undef SATU_BYTE_OFFSET
#undef SATU_UNPACKED_FORMS
#undef SATU_TILES
#undef SATU_ROW
#undef SATU_INPUT_WORD
#undef SATU_PAIRED_ROWS
