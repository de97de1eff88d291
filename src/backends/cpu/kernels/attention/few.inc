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
  // As a block of lines is read, as many bytes are fetched for later: lines from `fetch` on, `fetch_stride` apart.
  const uint8_t *fetch;
  size_t fetch_stride;
} for_isa(few_product);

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
  const uint8_t *lines[4], *fetch = p->fetch;
  SATU_EACH(k, 4) lines[k] = p->matrix + satu_min_size(line + (size_t)k, p->lines - 1) * p->line_stride;
  const size_t a_step = p->a_step, fetch_stride = p->fetch_stride, whole = p->length / SATU_LANES * SATU_LANES;
  const float *a = p->a + row * a_step;
  vu32 sums[SATU_FEW_AT_ONCE][4] = {0};
  for (size_t i = 0; i < whole; i += SATU_LANES)
    SATU_EACH(k, 4) {
      __builtin_prefetch(fetch + (size_t)k * fetch_stride + i * SATU_WORD);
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
  const size_t stride = p->line_stride, fetch_stride = p->fetch_stride, left = (p->length - at) * SATU_WORD;
  const size_t a_step = p->a_step, out_step = p->out_step;
  const float *a = p->a + row * a_step;
  float *out = p->out + row * out_step + at;
  const uint8_t *from = p->matrix + line * stride + at * SATU_WORD, *fetch = p->fetch + at * SATU_WORD;
  vu32 sums[SATU_FEW_AT_ONCE][4] = {0};
  for (size_t i = line; i < end; i++, from += stride, fetch += fetch_stride)
    SATU_EACH(v, vecs) {
      if ((size_t)v * SATU_VECTOR % SATU_CACHE_LINE == 0) __builtin_prefetch(fetch + (size_t)v * SATU_VECTOR);
      const vu32 x = vecs == 1 ? v_load_some(from, left) : v_load(from + (size_t)v * SATU_VECTOR);
      SATU_EACH(r, rows) sums[r][v] = v_fma_in_order(sums[r][v], (vu32)v_splat(a[(size_t)r * a_step + i]), x);
    }
  SATU_EACH(r, rows)
    SATU_EACH(v, vecs) {
      float *sum = out + (size_t)r * out_step + (size_t)v * SATU_LANES;
      v_store(sum, (vu32)((vf32)sums[r][v] + v_floats(sum)));
    }
}

SATU_INLINE void for_isa(few_block)(const for_isa(few_product) * p, size_t line, size_t end, size_t row, const int rows,
                                    const bool along) {
  const size_t wide = (size_t)4 * SATU_LANES;
  size_t at = 0;
  if (along) for_isa(few_along)(p, line, row, rows);
  for (; !along && at + wide <= p->length; at += wide) for_isa(few_across)(p, line, end, at, row, rows, 4);
  for (; !along && at < p->length; at += SATU_LANES) for_isa(few_across)(p, line, end, at, row, rows, 1);
}

// The heads take turns at each block of lines. Where their lines lie side by side and fill the stride, memory is then
// read in order, and is fetched in order too, which is a third faster than fetching each head's own lines.
SATU_INLINE void for_isa(few_blocks)(for_isa(few_product) * products, size_t heads, const bool along) {
  const size_t block = along ? 4 : 8, lines = products->lines, stride = products->line_stride, count = products->count;
  const size_t bytes = products->length * SATU_WORD, ahead = (bytes <= 1024 ? 12 : block) * stride;
  const bool in_order = heads * bytes == stride && products[heads - 1].matrix == products->matrix + stride - bytes;
  for (size_t line = 0; line < lines; line += block)
    for (size_t head = 0; head < heads; head++) {
      for_isa(few_product) *p = &products[head];
      p->fetch = (in_order ? products->matrix + head * block * bytes : p->matrix) + line * stride + ahead;
      p->fetch_stride = in_order ? bytes : stride;
      for (size_t row = 0; row < count; row += SATU_FEW_AT_ONCE)
        SATU_EACH(less, SATU_FEW_AT_ONCE) {
          if (satu_min_size(count - row, SATU_FEW_AT_ONCE) == (size_t)(SATU_FEW_AT_ONCE - less))
            for_isa(few_block)(p, line, satu_min_size(line + block, lines), row, SATU_FEW_AT_ONCE - less, along);
        }
    }
}

// The matrices are each head's operand, with `depth` rows and `cols` columns. The products come with their other parts.
SATU_APART void for_isa(few_multiply)(for_isa(few_product) * products, const satu_matrix_view *matrices, size_t heads,
                                      size_t depth, size_t cols) {
  const bool along = matrices->row_stride == SATU_WORD;
  for (size_t head = 0; head < heads; head++) {
    for_isa(few_product) *p = &products[head];
    p->matrix = matrices[head].data;
    p->lines = along ? cols : depth;
    p->length = along ? depth : cols;
    p->line_stride = along ? matrices->col_stride : matrices->row_stride;
    memset(p->out, 0, p->count * p->out_step * sizeof *p->out);
  }
  if (along)
    for_isa(few_blocks)(products, heads, true);
  else
    for_isa(few_blocks)(products, heads, false);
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

static void for_isa(attend_few)(const satu_attention_job *job, size_t count, const satu_few_head *heads,
                                size_t head_count, satu_key_span span) {
  const size_t keys = span.end - span.first, score_step = satu_round_up(keys, SATU_LANES);
  for_isa(few_product) scoring[SATU_FEW_HEADS], mixing[SATU_FEW_HEADS];
  satu_matrix_view key_cols[SATU_FEW_HEADS] = {0}, value_rows[SATU_FEW_HEADS] = {0};
  float facts[SATU_FEW_HEADS][SATU_LANES][2];
  for (size_t h = 0; h < head_count; h++) {
    const satu_matrix_view *operands = heads[h].operands;
    float *queries = job->scratch + h * count * (job->key_step + job->value_step + score_step);
    float *mixed = queries + count * job->key_step, *scores = mixed + count * job->value_step;
    for (size_t q = 0; q < count; q++)
      for (size_t d = 0; d < job->depth; d += SATU_LANES) {
        const uint8_t *query = operands[0].data + q * operands[0].row_stride + d * SATU_WORD;
        v_store(queries + q * job->key_step + d,
                (vu32)((vf32)v_load_some(query, (job->depth - d) * SATU_WORD) * job->scale));
      }
    scoring[h] = (for_isa(few_product)){
        .a = queries, .out = scores, .count = count, .a_step = job->key_step, .out_step = score_step};
    mixing[h] = (for_isa(few_product)){
        .a = scores, .out = mixed, .count = count, .a_step = score_step, .out_step = job->value_step};
    key_cols[h] = (satu_matrix_view){.data = operands[1].data + span.first * operands[1].row_stride,
                                     .row_stride = operands[1].col_stride,
                                     .col_stride = operands[1].row_stride};
    value_rows[h] = operands[2];
    value_rows[h].data += span.first * operands[2].row_stride;
  }
  for_isa(few_multiply)(scoring, key_cols, head_count, job->depth, keys);
  for (size_t h = 0; h < head_count; h++)
    for (size_t q = 0; q < count; q++) {
      float *scores = scoring[h].out + q * score_step;
      for (int i = 0; i < job->mask_count; i++) for_isa(few_mask)(&heads[h].masks[i], q, span, scores);
      for_isa(few_weigh)(scores, keys, job->beta * SATU_LOG2_E, facts[h][q]);
    }
  for_isa(few_multiply)(mixing, value_rows, head_count, keys, job->value_depth);
  for (size_t h = 0; h < head_count; h++)
    for (size_t q = 0; q < count; q++)
      for_isa(few_merge)(job, mixing[h].out + q * job->value_step, facts[h][q],
                         heads[h].sums + q * (job->value_step + SATU_LANES));
}

static void for_isa(merge_few)(const satu_attention_job *job, size_t count, float *sums, size_t parts, size_t step,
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
