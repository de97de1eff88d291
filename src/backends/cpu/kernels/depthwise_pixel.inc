// The depthwise kernel for one output pixel. It has no neighbours to share loads with, so nothing is interleaved.

SATU_INLINE void for_isa(pixel_panel)(const satu_gemm *g, satu_unit unit, int vecs) {
  const size_t column_words = (unit == SATU_UNIT_INT8 ? SATU_COLUMN_VECTORS : 1) * (size_t)SATU_LANES;
  for_isa(gemm_sums) sums;
  SATU_EACH(v, vecs) sums[0][v] = v_load(g->columns + (size_t)v * column_words);
  const uint32_t *w = g->weights;
  for (size_t tap = 0; tap < g->tap_count; tap++, w += (size_t)vecs * SATU_LANES)
    SATU_EACH(v, vecs) {
      const uint8_t *in = g->a + tap * g->a_stride;
      const vu32 weights = v_load(w + (size_t)v * SATU_LANES);
      sums[0][v] = unit == SATU_UNIT_INT8 ? sums[0][v] + v_widen(in + (size_t)v * SATU_LANES, false) * weights
                                          : v_fma_words(sums[0][v], v_load(in + (size_t)v * SATU_VECTOR), weights);
    }
  if (unit == SATU_UNIT_INT8)
    for_isa(gemm_output_integers)(g, 0, &g->out, sums, 1, vecs);
  else
    for_isa(gemm_output_floats)(g, 0, &g->out, sums, 1, vecs);
}

SATU_INLINE void for_isa(depthwise_pixel)(const satu_gemm *g, satu_unit unit) {
  SATU_EACH(last, SATU_TILE_VECS)
    if ((g->cols - 1) / SATU_LANES == (size_t)last) for_isa(pixel_panel)(g, unit, last + 1);
}

static void for_isa(pixel_floats)(const satu_gemm *g) { for_isa(depthwise_pixel)(g, SATU_UNIT_FLOAT32); }
static void for_isa(pixel_integers)(const satu_gemm *g) { for_isa(depthwise_pixel)(g, SATU_UNIT_INT8); }
