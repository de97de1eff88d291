// The matrix kernel: a tile of rows by vectors of columns, summed in registers.

SATU_INLINE vu32 for_isa(multiply_add)(satu_unit unit, vu32 sum, vu32 a, vu32 w) {
#ifdef SATU_HAS_BF16
  if (unit == SATU_UNIT_BF16) return v_dot_bf16(sum, a, w);
#endif
#ifdef SATU_HAS_DOT_INT16
  if (unit == SATU_UNIT_INT16) return v_dot_int16(sum, a, w);
#endif
  return unit == SATU_UNIT_INT8 ? v_dot(sum, a, w) : v_fma_words(sum, a, w);
}

// The first of a tile's rows.
typedef struct {
  size_t row, position;
  const uint8_t *a, *prefetch;
  uint8_t *out;
} for_isa(gemm_cursor);

typedef vu32 for_isa(gemm_sums)[SATU_TILE_ROWS][SATU_TILE_VECS];

#ifdef SATU_GEMM_SUM // The file with a set's own inner loops.
#include SATU_GEMM_SUM
#endif

SATU_INLINE void for_isa(gemm_output_sums)(const satu_gemm *g, uint8_t *const *out, for_isa(gemm_sums) sums, int rows,
                                           int vecs) {
  const size_t last_bytes = g->cols * SATU_WORD - (size_t)(vecs - 1) * SATU_VECTOR;
  SATU_EACH(r, rows)
    SATU_EACH(v, vecs)
      v_store_some(out[r] + (size_t)v * SATU_VECTOR, sums[r][v], v < vecs - 1 ? SATU_VECTOR : last_bytes);
}

SATU_INLINE void for_isa(gemm_output_floats)(const satu_gemm *g, size_t row, uint8_t *const *out,
                                             for_isa(gemm_sums) sums, int rows, int vecs) {
  const size_t last_bytes = g->cols * SATU_WORD - (size_t)(vecs - 1) * SATU_VECTOR;
  if (g->residual) {
    const uint8_t *residual = g->residual + row * g->residual_stride;
    SATU_EACH(r, rows) {
      SATU_EACH(v, vecs) {
        const vu32 x = v_load_some(residual + (size_t)v * SATU_VECTOR, v < vecs - 1 ? SATU_VECTOR : last_bytes);
        sums[r][v] = (vu32)((vf32)sums[r][v] + (vf32)x);
      }
      residual += g->residual_stride;
    }
  }
  const vf32 low = v_splat(g->output_stage->low), high = v_splat(g->output_stage->high);
  SATU_EACH(r, rows)
    SATU_EACH(v, vecs) {
      v_store_some(out[r] + (size_t)v * SATU_VECTOR, (vu32)v_clamp((vf32)sums[r][v], low, high),
                   v < vecs - 1 ? SATU_VECTOR : last_bytes);
    }
}

SATU_INLINE const uint32_t *for_isa(gemm_rescaling)(const satu_gemm *g, int v, int rows) {
  return rows == 1 && g->common ? g->common : g->columns + (size_t)v * SATU_COLUMN_VECTORS * SATU_LANES;
}

SATU_INLINE void for_isa(gemm_output_bytes)(const satu_gemm *g, uint8_t *const *out, for_isa(gemm_sums) sums, int rows,
                                            int vecs, bool in_full, bool in_floats) {
  const int slots = vecs == 3 ? 4 : vecs;
  vu32 steps[SATU_TILE_ROWS * 4] = {0};
  if (in_full && !in_floats && g->output_stage->shifts_left)
    SATU_EACH(v, vecs)
      SATU_EACH(r, rows) sums[r][v] <<= v_load_rescaling(for_isa(gemm_rescaling)(g, v, rows)).left;
  SATU_EACH(v, vecs) {
    const uint32_t *columns = for_isa(gemm_rescaling)(g, v, rows);
    SATU_EACH(r, rows) steps[r * slots + v] = v_rescale_by_columns(sums[r][v], columns, in_full, in_floats);
  }
  const v_byte_range range = v_splat_range(&g->output_stage->bytes);
  if (g->cols == (size_t)slots * SATU_LANES)
    v_store_byte_rows(steps, rows, slots, out, (size_t)rows, (size_t)slots * SATU_LANES, &range, in_full);
  else
    v_store_byte_rows(steps, rows, slots, out, (size_t)rows, g->cols % ((size_t)slots * SATU_LANES), &range, in_full);
}

SATU_INLINE void for_isa(gemm_output_integers)(const satu_gemm *g, size_t row, uint8_t *const *out,
                                               for_isa(gemm_sums) sums, int rows, int vecs) {
  if (SATU_WORD_INTEGERS == 4 && g->row_terms)
    SATU_EACH(r, rows) {
      const vu32 term = v_load(g->row_terms + (row + (size_t)r) * SATU_LANES);
      SATU_EACH(v, vecs) sums[r][v] -= g->term_factors ? term * v_load(g->term_factors + (size_t)v * SATU_LANES) : term;
    }
  const satu_output_kind kind = g->output_stage->kind;
  if (SATU_IN_FLOATS && kind == SATU_OUTPUT_STAGE_RELU_IN_FLOATS) {
    for_isa(gemm_output_bytes)(g, out, sums, rows, vecs, false, true);
  } else if (SATU_IN_FLOATS && kind == SATU_OUTPUT_STAGE_BYTES_IN_FLOATS) {
    for_isa(gemm_output_bytes)(g, out, sums, rows, vecs, true, true);
  } else if (kind == SATU_OUTPUT_STAGE_RELU) {
    for_isa(gemm_output_bytes)(g, out, sums, rows, vecs, false, false);
  } else if (kind == SATU_OUTPUT_STAGE_BYTES) {
    for_isa(gemm_output_bytes)(g, out, sums, rows, vecs, true, false);
  } else if (kind == SATU_OUTPUT_STAGE_SUMS) {
    for_isa(gemm_output_sums)(g, out, sums, rows, vecs);
  } else {
    SATU_EACH(r, rows)
      SATU_EACH(v, vecs) {
        sums[r][v] = (vu32)v_dynamic(sums[r][v], g->columns + (size_t)v * SATU_COLUMN_VECTORS * SATU_LANES,
                                     g->row_quant + (row + (size_t)r) * g->row_quant_step);
      }
    for_isa(gemm_output_floats)(g, row, out, sums, rows, vecs);
  }
}

// Does `count` tiles. `unit`, `rows` and `vecs` are constants.
SATU_INLINE void for_isa(gemm_tiles)(const satu_gemm *g, for_isa(gemm_cursor) * at, size_t count, satu_unit unit,
                                     int rows, int vecs) {
  const bool only_starts = unit != SATU_UNIT_INT8 || (rows == 1 && g->common);
  const size_t column_words = (only_starts ? 1 : SATU_COLUMN_VECTORS) * (size_t)SATU_LANES;
  for (; count > 0; count--, at->row += (size_t)rows) {
    const uint8_t *a[SATU_TILE_ROWS];
    uint8_t *out[SATU_TILE_ROWS];
    for_isa(gemm_cursor) next = *at;
    SATU_EACH(r, rows) {
      a[r] = next.a;
      out[r] = next.out;
      next.a += g->a_stride;
      next.out += g->out_stride;
      if (++next.position != g->line) continue;
      next.position = 0;
      next.a += g->a_skip;
      next.out += g->out_skip;
    }
    *at = next;

    for_isa(gemm_sums) sums;
    SATU_EACH(v, vecs)
      SATU_EACH(r, rows) sums[r][v] = v_load(g->columns + (size_t)v * column_words);
#ifdef SATU_GEMM_SUM
    at->prefetch = for_isa(gemm_sum)(g, a, next.prefetch, sums, unit, rows, vecs);
#else
    const uint32_t *w = g->weights;
    const uint8_t *prefetch = next.prefetch;
    const size_t prefetch_step = g->prefetch_step;
    for (const size_t *tap = g->taps; tap < g->taps + g->tap_count; tap++) {
      size_t k = *tap;
      const size_t end = k + g->words * SATU_WORD;
      do {
        vu32 weights[SATU_TILE_VECS];
        SATU_EACH(v, vecs) weights[v] = v_load(w + (size_t)v * SATU_LANES);
        w += (size_t)vecs * SATU_LANES;
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += prefetch_step;
        SATU_EACH(r, rows) {
          const vu32 x = v_splat_int(satu_read_u32(a[r] + k, 0));
          SATU_EACH(v, vecs) sums[r][v] = for_isa(multiply_add)(unit, sums[r][v], x, weights[v]);
        }
        k += SATU_WORD;
      } while (k != end);
    }
    at->prefetch = prefetch;
#endif

    if (unit == SATU_UNIT_INT8)
      for_isa(gemm_output_integers)(g, at->row, out, sums, rows, vecs);
    else if (unit == SATU_UNIT_INT16)
      for_isa(gemm_output_sums)(g, out, sums, rows, vecs);
    else
      for_isa(gemm_output_floats)(g, at->row, out, sums, rows, vecs);
  }
}

typedef void for_isa(gemm_tiles_fn)(const satu_gemm *g, for_isa(gemm_cursor) * at, size_t count);
typedef for_isa(gemm_tiles_fn) * for_isa(gemm_tile_table)[SATU_TILE_VECS][SATU_TILE_ROWS];

// Rows are shared out evenly, since a last tile of one or two rows would wait on its loads.
SATU_INLINE void for_isa(gemm)(const satu_gemm *g, const for_isa(gemm_tile_table) table) {
  for_isa(gemm_cursor) at = {.row = 0, .position = g->position, .a = g->a, .prefetch = g->prefetch, .out = g->out};
  for_isa(gemm_tiles_fn) *const *by_rows = table[(g->cols - 1) / SATU_LANES];
  size_t tiles = satu_ceil_div(g->rows, SATU_TILE_ROWS), rows = satu_min_size(g->rows, SATU_TILE_ROWS);
  while (tiles * (rows - 1) >= g->rows) rows--;
  const size_t shorter = tiles * rows - g->rows;
  by_rows[rows - 1](g, &at, tiles - shorter);
  if (shorter > 0) by_rows[rows - 2](g, &at, shorter);
}

#undef SATU_GEMM_ROWS
#undef SATU_GEMM_SHAPES
#if SATU_TILE_ROWS == 4
#define SATU_GEMM_ROWS(X, name, unit, vecs) \
  X(name, unit, 1, vecs) X(name, unit, 2, vecs) X(name, unit, 3, vecs) X(name, unit, 4, vecs)
#else
#define SATU_GEMM_ROWS(X, name, unit, vecs) \
  X(name, unit, 1, vecs)                    \
  X(name, unit, 2, vecs) X(name, unit, 3, vecs) X(name, unit, 4, vecs) X(name, unit, 5, vecs) X(name, unit, 6, vecs)
#endif
#if SATU_TILE_VECS == 2
#define SATU_GEMM_SHAPES(X, name, unit) SATU_GEMM_ROWS(X, name, unit, 1) SATU_GEMM_ROWS(X, name, unit, 2)
#else
#define SATU_GEMM_SHAPES(X, name, unit) \
  SATU_GEMM_ROWS(X, name, unit, 1)      \
  SATU_GEMM_ROWS(X, name, unit, 2) SATU_GEMM_ROWS(X, name, unit, 3) SATU_GEMM_ROWS(X, name, unit, 4)
#endif

#define SATU_GEMM_TILES(name, unit, rows, vecs)                                                              \
  static void for_isa(name##_##rows##x##vecs)(const satu_gemm *g, for_isa(gemm_cursor) * at, size_t count) { \
    for_isa(gemm_tiles)(g, at, count, unit, rows, vecs);                                                     \
  }
#define SATU_GEMM_ENTRY(name, unit, rows, vecs) [(vecs)-1][(rows)-1] = for_isa(name##_##rows##x##vecs),

#define SATU_GEMM_KERNEL(name, unit)                                                                      \
  SATU_GEMM_SHAPES(SATU_GEMM_TILES, gemm_##name, unit)                                                    \
  static void for_isa(gemm_##name)(const satu_gemm *g) {                                                  \
    static const for_isa(gemm_tile_table) table = {SATU_GEMM_SHAPES(SATU_GEMM_ENTRY, gemm_##name, unit)}; \
    for_isa(gemm)(g, table);                                                                              \
  }

// The kernel for one unit, and the loop that measures that unit's peak.
#define SATU_GEMM(name, unit, per_word) \
  SATU_GEMM_KERNEL(name, unit)          \
  static uint64_t for_isa(peak_loop_##name)(size_t rounds) { return for_isa(peak_loop)(rounds, unit) * (per_word); }

SATU_INLINE uint64_t for_isa(peak_loop)(size_t rounds, satu_unit unit) {
  enum { SUMS = 12 };
  static const volatile uint32_t opaque = 0; // Keeps the compiler from seeing through the loop.
  vu32 sums[SUMS], total = {0};
  const vu32 w = v_splat_int(opaque);
  SATU_EACH(i, SUMS) sums[i] = v_splat_int(opaque);
  for (size_t round = 0; round < rounds; round++)
    SATU_EACH(i, SUMS) sums[i] = for_isa(multiply_add)(unit, sums[i], sums[i], w);
  SATU_EACH(i, SUMS) total |= sums[i];
  return (uint64_t)rounds * SUMS * SATU_LANES + v_any_below(w, total);
}
