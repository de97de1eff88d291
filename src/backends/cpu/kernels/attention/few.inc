// Attention for a few queries, as when a token is decoded. It is bound by memory, so keys and values are read once and
// where they lie, whichever way round that is.

#define SATU_FEW_AT_ONCE 3 // Queries, each with four vectors of sums.

// Each row of `a` times a matrix gives a row of `out`. Both have room for whole vectors, and `a` has zeros there.
typedef struct {
  const float *a;
  float *out;
  size_t count, a_step, out_step;
  const uint8_t *matrix; // Its lines are the runs of neighbours.
  size_t lines, length, line_stride;
} for_isa(few_product);

// From an element to the one that is fetched as that is read. Any further ahead is slower, where lines lie apart.
SATU_INLINE size_t for_isa(few_ahead)(const for_isa(few_product) * p) {
  return (p->length <= 256 ? 12 : 4) * p->line_stride;
}

// The sum of each of four vectors.
SATU_INLINE void for_isa(few_store_sums)(vu32 sums[4], float *out) {
  SATU_EACH(round, 2)
    SATU_EACH(i, 2 >> round) {
      const vu32 other = sums[i + (2 >> round)];
      sums[i] = (vu32)((vf32)v_zip(sums[i], other, false) + (vf32)v_zip(sums[i], other, true));
    }
  typedef float quad __attribute__((vector_size(4 * sizeof(float))));
  quad parts[SATU_LANES / 4];
  memcpy(parts, sums, sizeof parts);
  SATU_EACH(i, SATU_LANES / 4 - 1) parts[0] += parts[i + 1];
  memcpy(out, parts, sizeof *parts);
}

// Sums along four lines, of which those past the matrix repeat its last.
SATU_INLINE void for_isa(few_along)(const for_isa(few_product) * p, size_t line, size_t row, const int rows) {
  const uint8_t *lines[4];
  SATU_EACH(k, 4) lines[k] = p->matrix + satu_min_size(line + (size_t)k, p->lines - 1) * p->line_stride;
  const size_t ahead = for_isa(few_ahead)(p), a_step = p->a_step;
  const size_t whole = p->length / SATU_LANES * SATU_LANES;
  const float *a = p->a + row * a_step;
  vu32 sums[SATU_FEW_AT_ONCE][4] = {0};
  for (size_t i = 0; i < whole; i += SATU_LANES)
    SATU_EACH(k, 4) {
      __builtin_prefetch(lines[k] + i * SATU_WORD + ahead);
      const vu32 x = v_load(lines[k] + i * SATU_WORD);
      SATU_EACH(r, rows) sums[r][k] = v_fma_in_order(sums[r][k], v_load(a + (size_t)r * a_step + i), x);
    }
  if (whole < p->length)
    SATU_EACH(k, 4) {
      const vu32 x = v_load_part(lines[k] + whole * SATU_WORD, (p->length - whole) * SATU_WORD);
      SATU_EACH(r, rows) sums[r][k] = v_fma_in_order(sums[r][k], v_load(a + (size_t)r * a_step + whole), x);
    }
  SATU_EACH(r, rows) for_isa(few_store_sums)(sums[r], p->out + (row + (size_t)r) * p->out_step + line);
}

// Adds the lines from `line` up to `end`, by their weights, to `vecs` vectors of the output from element `at` on.
SATU_INLINE void for_isa(few_across)(const for_isa(few_product) * p, size_t line, size_t end, size_t at, size_t row,
                                     const int rows, const int vecs) {
  const size_t stride = p->line_stride, ahead = for_isa(few_ahead)(p), left = (p->length - at) * SATU_WORD;
  const size_t a_step = p->a_step;
  const float *a = p->a + row * a_step;
  const uint8_t *from = p->matrix + line * stride + at * SATU_WORD;
  vu32 sums[SATU_FEW_AT_ONCE][4] = {0};
  for (size_t i = line; i < end; i++, from += stride)
    SATU_EACH(v, vecs) {
      if ((size_t)v * SATU_VECTOR % SATU_CACHE_LINE == 0) __builtin_prefetch(from + (size_t)v * SATU_VECTOR + ahead);
      const vu32 x = vecs == 1 ? v_load_some(from, left) : v_load(from + (size_t)v * SATU_VECTOR);
      SATU_EACH(r, rows) sums[r][v] = v_fma_in_order(sums[r][v], (vu32)v_splat(a[(size_t)r * a_step + i]), x);
    }
  SATU_EACH(r, rows)
    SATU_EACH(v, vecs) {
      float *out = p->out + (row + (size_t)r) * p->out_step + at + (size_t)v * SATU_LANES;
      v_store(out, (vu32)((vf32)sums[r][v] + (line == 0 ? (vf32){0} : v_floats(out))));
    }
}

SATU_APART void for_isa(few_multiply_along)(const for_isa(few_product) * p) {
  for (size_t line = 0; line < p->lines; line += 4)
    for (size_t row = 0; row < p->count; row += SATU_FEW_AT_ONCE)
      SATU_EACH(less, SATU_FEW_AT_ONCE) {
        if (satu_min_size(p->count - row, SATU_FEW_AT_ONCE) == (size_t)(SATU_FEW_AT_ONCE - less))
          for_isa(few_along)(p, line, row, SATU_FEW_AT_ONCE - less);
      }
}

SATU_APART void for_isa(few_multiply_across)(const for_isa(few_product) * p) {
  enum { LINES = 32 }; // They stay in the first-level cache for all rows.
  for (size_t line = 0; line < p->lines; line += LINES)
    for (size_t row = 0; row < p->count; row += SATU_FEW_AT_ONCE)
      SATU_EACH(less, SATU_FEW_AT_ONCE) {
        if (satu_min_size(p->count - row, SATU_FEW_AT_ONCE) != (size_t)(SATU_FEW_AT_ONCE - less)) continue;
        const size_t end = satu_min_size(line + LINES, p->lines), wide = (size_t)4 * SATU_LANES;
        size_t at = 0;
        for (; at + wide <= p->length; at += wide)
          for_isa(few_across)(p, line, end, at, row, SATU_FEW_AT_ONCE - less, 4);
        for (; at < p->length; at += SATU_LANES) for_isa(few_across)(p, line, end, at, row, SATU_FEW_AT_ONCE - less, 1);
      }
}

// The matrix has `depth` rows and `cols` columns.
SATU_INLINE void for_isa(few_multiply)(for_isa(few_product) p, satu_matrix_view matrix, size_t depth, size_t cols) {
  const bool along = matrix.row_stride == SATU_WORD;
  p.matrix = matrix.data;
  p.lines = along ? cols : depth;
  p.length = along ? depth : cols;
  p.line_stride = along ? matrix.col_stride : matrix.row_stride;
  (along ? for_isa(few_multiply_along) : for_isa(few_multiply_across))(&p);
}

SATU_INLINE void for_isa(few_mask)(const satu_attention_mask *mask, size_t query, satu_key_span keys, float *scores) {
  const uint8_t *row = mask->data + query * mask->stride;
  const size_t count = keys.end - keys.first;
  for (size_t i = 0; i < count && mask->kind == SATU_MASK_ADD; i += SATU_LANES) {
    const vf32 added = (vf32)v_load_some(row + (keys.first + i) * SATU_WORD, (count - i) * SATU_WORD);
    v_store(scores + i, (vu32)(v_floats(scores + i) + added));
  }
  for (size_t i = 0; i < count && mask->kind != SATU_MASK_ADD; i++)
    if ((row[keys.first + i] != 0) == (mask->kind == SATU_MASK_DROP)) scores[i] = mask->fill;
}

// Turns scores into weights. Leaves the largest score in facts[0], and the total of the weights in facts[1].
SATU_INLINE void for_isa(few_weigh)(float *scores, size_t count, float to_power, float *facts) {
  for (size_t i = count; i % SATU_LANES != 0; i++) scores[i] = -__builtin_inff();
  vf32 most = v_splat(-FLT_MAX), total = {0};
  for (size_t i = 0; i < count; i += SATU_LANES) most = v_max(most, v_floats(scores + i));
  const float largest = facts[0] = for_isa(row_fold)(most, true);
  for (size_t i = 0; i < count; i += SATU_LANES) {
    const vf32 weight = for_isa(row_power)((v_floats(scores + i) - largest) * to_power);
    v_store(scores + i, (vu32)weight);
    total += weight;
  }
  facts[1] = for_isa(row_fold)(total, false);
}

// Adds the weighted values and the facts of some keys to a query's running sums. A total of zero stands for no keys.
SATU_INLINE void for_isa(few_merge)(const satu_attention_job *job, const float *values, const float *facts,
                                    float *sums) {
  float *own = sums + job->value_step;
  if (facts[1] == 0) return;
  if (own[1] == 0) own[0] = facts[0];
  const bool rises = facts[0] > own[0];
  const float below = rises ? own[0] - facts[0] : facts[0] - own[0];
  const vf32 decay = for_isa(row_power)(v_splat(below * job->beta * SATU_LOG2_E)), one = v_splat(1);
  const vf32 kept = rises ? decay : one, added = rises ? one : decay;
  for (size_t d = 0; d < job->value_step; d += SATU_LANES)
    v_store(sums + d, (vu32)v_fma(v_floats(values + d), added, v_floats(sums + d) * kept));
  own[0] = rises ? facts[0] : own[0];
  own[1] = own[1] * kept[0] + facts[1] * added[0];
}

static void for_isa(attend_few)(const satu_attention_job *job, size_t count, const satu_matrix_view operands[3],
                                satu_key_span span, float *sums) {
  const size_t keys = span.end - span.first, score_step = satu_round_up(keys, SATU_LANES);
  float *queries = job->scratch, *mixed = queries + count * job->key_step, *scores = mixed + count * job->value_step;
  satu_matrix_view key_rows = operands[1], value_rows = operands[2];
  value_rows.data += span.first * value_rows.row_stride;
  const satu_matrix_view key_cols = {.data = key_rows.data + span.first * key_rows.row_stride,
                                     .row_stride = key_rows.col_stride,
                                     .col_stride = key_rows.row_stride};
  for (size_t q = 0; q < count; q++) {
    const uint8_t *query = operands[0].data + q * operands[0].row_stride;
    for (size_t d = 0; d < job->depth; d += SATU_LANES)
      v_store(queries + q * job->key_step + d,
              (vu32)((vf32)v_load_some(query + d * SATU_WORD, (job->depth - d) * SATU_WORD) * job->scale));
    v_store(scores + (q + 1) * score_step - SATU_LANES, (vu32){0});
    v_store(mixed + (q + 1) * job->value_step - SATU_LANES, (vu32){0});
  }
  for_isa(few_multiply)(
      (for_isa(few_product)){
          .a = queries, .out = scores, .count = count, .a_step = job->key_step, .out_step = score_step},
      key_cols, job->depth, keys);
  float facts[SATU_LANES][2];
  for (size_t q = 0; q < count; q++) {
    for (int i = 0; i < job->mask_count; i++) for_isa(few_mask)(&job->masks[i], q, span, scores + q * score_step);
    for_isa(few_weigh)(scores + q * score_step, keys, job->beta * SATU_LOG2_E, facts[q]);
  }
  for_isa(few_multiply)(
      (for_isa(few_product)){
          .a = scores, .out = mixed, .count = count, .a_step = score_step, .out_step = job->value_step},
      value_rows, keys, job->value_depth);
  for (size_t q = 0; q < count; q++)
    for_isa(few_merge)(job, mixed + q * job->value_step, facts[q], sums + q * (job->value_step + SATU_LANES));
}

static void for_isa(finish_few)(const satu_attention_job *job, size_t count, float *sums, size_t parts, size_t step,
                                uint8_t *out, size_t out_stride) {
  for (size_t q = 0; q < count; q++, sums += job->value_step + SATU_LANES, out += out_stride) {
    for (size_t part = 1; part < parts; part++)
      for_isa(few_merge)(job, sums + part * step, sums + part * step + job->value_step, sums);
    const float total = sums[job->value_step + 1];
    for (size_t d = 0; d < job->value_depth; d += SATU_LANES)
      v_store_some(out + d * SATU_WORD, (vu32)(v_floats(sums + d) / total), (job->value_depth - d) * SATU_WORD);
  }
}

#undef SATU_FEW_AT_ONCE
