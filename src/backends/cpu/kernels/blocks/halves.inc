// The product of rows of floats and a panel of float16 or bfloat16 weights, in the manner of product.inc.

// Weight k of each column of half `v`.
SATU_INLINE vu32 for_isa(half_weights)(const satu_type type, const uint8_t *packed, int k, int v) {
  if (type == SATU_FLOAT16) return (vu32)v_from_halves(packed + (size_t)(2 * k + v) * SATU_VECTOR / 2);
  const vu32 pairs = v_load(packed + (size_t)(k / 2 * 2 + v) * SATU_VECTOR);
  return k % 2 ? pairs & 0xffff0000 : pairs << 16;
}

SATU_INLINE void for_isa(half_row_as)(const satu_type type, const satu_panel_product *p) {
  enum { CHAINS = 4 }; // Of sums, which hide the latency of an addition.
  vu32 sums[CHAINS][2] = {0};
  const uint8_t *w = p->weights;
  for (size_t k = 0; k < p->blocks * SATU_BLOCK; k += CHAINS, w += CHAINS * SATU_VECTOR) {
    for_isa(stream_ahead)(w, CHAINS * SATU_VECTOR);
    SATU_EACH(i, CHAINS) {
      const vu32 x = (vu32)v_splat(satu_read_f32(p->in, k + (size_t)i));
      SATU_EACH(v, 2) sums[i][v] = v_fma_words(sums[i][v], x, for_isa(half_weights)(type, w, i, v));
    }
  }
  SATU_EACH(v, 2)
    v_store(p->out + (size_t)v * SATU_LANES,
            (vu32)(((vf32)sums[0][v] + (vf32)sums[1][v]) + ((vf32)sums[2][v] + (vf32)sums[3][v])));
}

static void for_isa(half_row)(const satu_panel_product *p) {
  if (p->type == SATU_FLOAT16)
    for_isa(half_row_as)(SATU_FLOAT16, p);
  else
    for_isa(half_row_as)(SATU_BFLOAT16, p);
}

static size_t for_isa(half_unpack)(satu_type type, const uint8_t *packed, size_t blocks, uint8_t *unpacked) {
  blocks = satu_min_size(blocks, (16 << 10) / (2 * SATU_VECTOR * SATU_BLOCK));
  for (size_t k = 0; k < blocks * SATU_BLOCK; k += 2, packed += 2 * SATU_VECTOR, unpacked += 4 * SATU_VECTOR)
    SATU_EACH(i, 4) v_store(unpacked + (size_t)i * SATU_VECTOR, for_isa(half_weights)(type, packed, i / 2, i % 2));
  return blocks;
}

// The last tile repeats its last row in place of those that it lacks.
static void for_isa(half_tiles)(const satu_panel_product *p) {
  enum { ROWS = SATU_TILE_ROWS, UNROLLED = 8 };
  const uint8_t *ahead = p->ahead;
  const size_t depth = p->blocks * SATU_BLOCK, ahead_step = satu_ceil_div(p->ahead_step, SATU_BLOCK / UNROLLED);
  for (size_t row = 0; row < p->rows; row += ROWS) {
    const uint8_t *in[ROWS], *w = p->weights;
    float *out[ROWS];
    vu32 sums[ROWS][2];
    SATU_EACH(r, ROWS) {
      const size_t held = satu_min_size(row + (size_t)r, p->rows - 1);
      in[r] = p->in + held * p->in_stride;
      out[r] = p->out + held * p->out_step;
      SATU_EACH(v, 2) sums[r][v] = p->continues ? v_load(out[r] + (size_t)v * SATU_LANES) : (vu32){0};
    }
    for (size_t k = 0; k < depth; k += UNROLLED) {
      for_isa(fetch_share)(&ahead, ahead_step, (SATU_LANES + 7) / 8);
      SATU_EACH(i, UNROLLED) {
        const vu32 halves[2] = {v_load(w), v_load(w + SATU_VECTOR)};
        w += 2 * SATU_VECTOR;
        SATU_EACH(r, ROWS) {
          const vu32 x = (vu32)v_splat(satu_read_f32(in[r], k + (size_t)i));
          SATU_EACH(v, 2) sums[r][v] = v_fma_in_order(sums[r][v], x, halves[v]);
        }
      }
    }
    SATU_EACH(r, ROWS)
      SATU_EACH(v, 2) v_store(out[r] + (size_t)v * SATU_LANES, sums[r][v]);
  }
}

static const satu_product_kernels for_isa(half_products) = {.lanes = SATU_LANES,
                                                            .tile_rows = SATU_TILE_ROWS,
                                                            .row = for_isa(half_row),
                                                            .unpack = for_isa(half_unpack),
                                                            .tiles = for_isa(half_tiles)};
