// The transforms of lower/layers/winograd_bytes.c, each along one axis and then along the other.

SATU_INLINE void for_isa(exact_evaluate)(vi16 *x, int step) {
  const vi16 d[4] = {x[0], x[step], x[2 * step], x[3 * step]};
  x[0] = d[0] - d[2];
  x[step] = d[1] + d[2];
  x[2 * step] = d[2] - d[1];
  x[3 * step] = d[1] - d[3];
}

// The zero point cancels from every point but the one that adds the four pixels in the middle.
static void for_isa(exact_input)(const satu_exact_tile *tile) {
  const satu_exact_tile t = *tile;
  for (size_t col = 0; col < t.cols; col += SATU_VECTOR / 2) {
    vi16 x[16];
    SATU_EACH(i, 16) x[i] = (vi16)v_widen_pairs(t.in[i] + col) ^ (int16_t)t.flip;
    SATU_EACH(i, 4) for_isa(exact_evaluate)(x + 4 * (size_t)i, 1);
    SATU_EACH(i, 4) for_isa(exact_evaluate)(x + i, 4);
    x[5] -= (int16_t)(4 * t.zero);
    SATU_EACH(i, 16) v_store(t.points + (size_t)i * t.point_stride + 2 * col, (vu32)x[i]);
  }
}

static void for_isa(exact_output)(const satu_exact_tile *tile) {
  const v_byte_range range = v_splat_range(&tile->output_stage->bytes);
  const size_t stride = tile->point_stride;
  for (size_t col = 0; col < tile->cols; col += SATU_LANES) {
    const uint32_t *columns = tile->columns + col * SATU_COLUMN_VECTORS;
    const v_rescaling rescaling = v_load_rescaling(columns);
    vu32 lines[4][2], steps[4];
    uint8_t *out[4];
    SATU_EACH(y, 4) {
      vu32 m[4];
      SATU_EACH(x, 4) m[x] = v_load(tile->points + (size_t)(4 * y + x) * stride + col * SATU_WORD);
      lines[y][0] = m[0] + m[1] + m[2];
      lines[y][1] = m[1] - m[2] - m[3];
    }
    SATU_EACH(i, 4) {
      const int x = i % 2;
      const vu32 fourfold = i < 2 ? lines[0][x] + lines[1][x] + lines[2][x] : lines[1][x] - lines[2][x] - lines[3][x];
      steps[i] = v_rescale(((vu32)((vi32)fourfold >> 2) + v_load(columns)) << rescaling.left, &rescaling, true);
      out[i] = tile->out[i] + col;
    }
    if (tile->cols - col >= SATU_LANES)
      v_store_byte_rows(steps, 4, 1, out, 4, SATU_LANES, &range, true);
    else
      v_store_byte_rows(steps, 4, 1, out, 4, tile->cols - col, &range, true);
  }
}
