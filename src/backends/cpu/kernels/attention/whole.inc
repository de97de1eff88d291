// Attention in which every query meets every key, unless a mask says otherwise. A head's keys and values are packed
// once.
//
// With int16, two sums must fit in 32 bits. By the Cauchy-Schwarz inequality they do if the norms of their two sides
// multiply to less than 2^31:
//   a score   has a query and a key, each with a norm of at most SATU_INT16_NORM;
//   an output has 64 weights of at most 2^13, whose norm is 2^16, and 64 values of at most SATU_INT16_NORM / 8.
#define SATU_INT16_NORM 32000.0F

// Copies `count` rows into a chunk. Its other columns are zeros, and its other rows up to a multiple of four repeat the
// last.
SATU_INLINE void for_isa(attention_stage)(satu_matrix_view from, size_t first, size_t count, size_t depth, size_t step,
                                          float *out) {
  const uint8_t *start = from.data + first * from.row_stride;
  const satu_rows rows = {.rows = count,
                          .cols = depth,
                          .a = start,
                          .out = (uint8_t *)out,
                          .a_stride = from.row_stride,
                          .out_stride = step * SATU_WORD};
  if (step > depth) memset(out, 0, count * step * sizeof *out);
  if (from.col_stride == SATU_WORD)
    for_isa(stage_floats)(&rows, 0);
  else
    for_isa(transpose)(&(satu_rows){.rows = depth,
                                    .cols = count,
                                    .a = start,
                                    .out = rows.out,
                                    .a_stride = from.col_stride,
                                    .out_stride = rows.out_stride});
  for (size_t row = count; row % 4 != 0; row++) memcpy(out + row * step, out + (count - 1) * step, step * sizeof *out);
}

// Adding this leaves a small float's nearest integer in its low bits.
SATU_INLINE vu32 for_isa(attention_round)(vf32 x, vf32 factor) { return (vu32)v_fma(x, factor, v_splat(0x1.8p23F)); }

SATU_INLINE vu32 for_isa(attention_pair)(const float *first, const float *second, vf32 factor) {
  return (for_isa(attention_round)(v_floats(first), factor) & 0xffff) |
         for_isa(attention_round)(v_floats(second), factor) << 16;
}

// At least the norm of each row, without a sum across lanes for each. This and the next pass on NaN and infinity, since
// the bits of floats of one sign are in the order of their magnitudes.
SATU_INLINE float for_isa(attention_largest_norm)(const float *x, size_t rows, size_t step) {
  vi32 most = (vi32)v_splat(1e-30F);
  for (size_t row = 0; row < rows; row++) {
    vf32 squares = {0};
    for (const float *end = x + step; x < end; x += SATU_LANES) squares = v_fma(v_floats(x), v_floats(x), squares);
    most = v_larger(most, (vi32)v_abs(squares));
  }
  return __builtin_sqrtf(for_isa(row_fold)((vf32)most, false));
}

SATU_INLINE float for_isa(attention_largest)(const float *x, size_t count) {
  vi32 most = (vi32)v_splat(1e-30F);
  for (size_t i = 0; i < count; i += SATU_LANES) most = v_larger(most, (vi32)v_abs(v_floats(x + i)));
  return satu_bits_float((uint32_t)v_largest_lane(most));
}

SATU_INLINE void for_isa(attention_narrow)(const satu_attention_job *job, const float *keys, const float *values,
                                           size_t count, float *chunk) {
  const size_t key_floats = satu_round_up(count, 4) * job->key_step, step = job->value_step;
  float *pairs = chunk + SATU_ATTENTION_KEYS / 2 * job->key_step, *units = pairs + SATU_ATTENTION_KEYS / 2 * step;
  units[0] = for_isa(attention_largest_norm)(keys, count, job->key_step) / SATU_INT16_NORM;
  units[1] = for_isa(attention_largest)(values, count * step) / (SATU_INT16_NORM / 8);
  const vf32 key_factor = v_splat(1 / units[0]), value_factor = v_splat(1 / units[1]);
  for (size_t i = 0; i < key_floats; i += SATU_LANES)
    v_store_int16(chunk + i / 2, (vu32)((vi32)(for_isa(attention_round)(v_floats(keys + i), key_factor) << 16) >> 16));
  for (size_t key = 0; key < count; key += 2)
    for (size_t d = 0; d < step; d += SATU_LANES)
      v_store(pairs + key / 2 * step + d,
              for_isa(attention_pair)(values + key * step + d, values + (key + 1) * step + d, value_factor));
}

static void for_isa(attention_pack)(const satu_attention_job *job, satu_matrix_view keys, satu_matrix_view values) {
  float *chunk = job->packed;
  for (size_t key = job->first_key; key < job->keys; key += SATU_ATTENTION_KEYS, chunk += satu_packed_chunk(job)) {
    const size_t count = satu_min_size(job->keys - key, SATU_ATTENTION_KEYS);
    float *key_rows = job->int16 ? job->scratch : chunk, *value_rows = key_rows + SATU_ATTENTION_KEYS * job->key_step;
    for_isa(attention_stage)(keys, key, count, job->depth, job->key_step, key_rows);
    for_isa(attention_stage)(values, key, count, job->value_depth, job->value_step, value_rows);
    if (SATU_ATTENDS_INT16 && job->int16) for_isa(attention_narrow)(job, key_rows, value_rows, count, chunk);
  }
}

SATU_INLINE void for_isa(attention_take_queries)(const satu_attention_job *job, for_isa(attention_tile) * t,
                                                 const uint8_t *queries, size_t stride, size_t count, int vecs) {
  if (count % SATU_LANES != 0 || job->depth % 2 != 0)
    memset(t->queries, 0, job->key_step * SATU_QUERIES * sizeof(float));
  for_isa(transpose)(&(satu_rows){.rows = count,
                                  .cols = job->depth,
                                  .a = queries,
                                  .out = (uint8_t *)t->queries,
                                  .a_stride = stride,
                                  .out_stride = SATU_QUERIES * SATU_WORD});
  for (int v = 0; v < vecs; v++) {
    vf32 squares = v_splat(1e-30F);
    for (size_t d = 0; d < job->depth; d++) {
      float *at = for_isa(attention_at)(t->queries, d, v);
      const vf32 x = v_floats(at) * job->scale;
      squares = v_fma(x, x, squares);
      v_store(at, (vu32)x);
    }
    if (!SATU_ATTENDS_INT16 || !job->int16) continue;
    t->query_unit[v] = v_sqrt(squares) / SATU_INT16_NORM;
    const vf32 factor = 1 / t->query_unit[v];
    for (size_t d = 0; d < job->depth; d += 2) {
      const float *at = for_isa(attention_at)(t->queries, d, v);
      v_store(for_isa(attention_at)(t->queries, d / 2, v), for_isa(attention_pair)(at, at + SATU_QUERIES, factor));
    }
  }
}

// A mask's part for a tile, as a word for each score and in the order of the scores.
SATU_INLINE void for_isa(attention_turn_mask)(const satu_attention_mask *mask, satu_rows part, float *turned) {
  uint32_t *widened = (uint32_t *)turned + SATU_ATTENTION_KEYS * SATU_QUERIES;
  if (part.rows % SATU_LANES != 0) memset(turned, 0, part.cols * SATU_QUERIES * sizeof *turned);
  if (mask->kind != SATU_MASK_ADD) {
    for (size_t row = 0; row < part.rows; row++)
      for (size_t key = 0; key < part.cols; key += SATU_LANES)
        v_store(widened + row * SATU_ATTENTION_KEYS + key,
                v_load_integers(part.a + row * part.a_stride + key, part.cols - key, SATU_UINT8));
    part.a = (const uint8_t *)widened;
    part.a_stride = (size_t)SATU_ATTENTION_KEYS * SATU_WORD;
  }
  part.out = (uint8_t *)turned;
  part.out_stride = SATU_QUERIES * SATU_WORD;
  for_isa(transpose)(&part);
}

// Whether any row differs from the bytes at `first`. A padding mask has equal rows, and most of a causal one is zeros.
SATU_INLINE bool for_isa(attention_differs)(const satu_rows *part, size_t bytes, const uint8_t *first) {
  vu32 differences = {0};
  for (size_t i = 0; i < bytes; i += SATU_VECTOR) {
    const vu32 x = v_load_some(first + i, bytes - i);
    for (size_t row = 0; row < part->rows; row++)
      differences |= x ^ v_load_some(part->a + row * part->a_stride + i, bytes - i);
    if (v_any_below((vu32){0}, differences)) return true;
  }
  return false;
}

// `part` has a row for each query of the tile, and a column for each key of the chunk.
SATU_APART void for_isa(attention_mask)(for_isa(attention_tile) * t, const satu_attention_mask *mask, satu_rows part,
                                        int vecs) {
  float *const weights = t->weights, *const turned = weights + SATU_ATTENTION_KEYS * SATU_QUERIES;
  const bool adds = mask->kind == SATU_MASK_ADD;
  const size_t bytes = part.cols * (adds ? SATU_WORD : 1);
  const bool shared = part.a_stride == 0 || !for_isa(attention_differs)(&part, bytes, part.a);
  static const uint8_t zeros[SATU_ATTENTION_KEYS * SATU_WORD];
  if (shared && mask->kind != SATU_MASK_KEEP && memcmp(part.a, zeros, bytes) == 0) return;
  const vi32 flip = (vi32)v_splat_int(mask->kind == SATU_MASK_DROP ? UINT32_MAX : 0);
  const vf32 fill = v_splat(mask->fill);
  if (!shared) for_isa(attention_turn_mask)(mask, part, turned);
  for (int v = 0; v < vecs; v++) {
    vf32 most = v_splat(-FLT_MAX);
    vi32 not_numbers = {0};
    for (size_t key = 0; key < part.cols; key++) {
      float *at = for_isa(attention_at)(weights, key, v);
      const vu32 x = shared ? v_splat_int(adds ? satu_read_u32(part.a, key) : part.a[key])
                            : v_load(for_isa(attention_at)(turned, key, v));
      const vf32 score = adds ? v_floats(at) + (vf32)x : v_select((x != 0) ^ flip, v_floats(at), fill);
      most = v_max(score, most);
      not_numbers |= v_is_nan(score);
      v_store(at, (vu32)score);
    }
    t->most[v] = (vf32)((vi32)most | not_numbers);
  }
}

SATU_INLINE void for_isa(attention_meet_keys)(const satu_attention_job *job, for_isa(attention_tile) * t, size_t first,
                                              size_t queries, int vecs) {
  const bool int16 = SATU_ATTENDS_INT16 && job->int16;
  const size_t per_word = int16 ? 2 : 1;
  const satu_key_span seen = satu_keys_seen(job, first, first + queries);
  const size_t start = seen.first / SATU_ATTENTION_KEYS * SATU_ATTENTION_KEYS;
  const size_t end = satu_min_size(satu_round_up(seen.end, 4), job->keys); // Scores come in fours.
  const float *chunk = job->packed + (start - job->first_key) / SATU_ATTENTION_KEYS * satu_packed_chunk(job);
  for (size_t key = start; key < end; key += SATU_ATTENTION_KEYS, chunk += satu_packed_chunk(job)) {
    const size_t count = satu_min_size(end - key, SATU_ATTENTION_KEYS);
    for_isa(attention_rows)
        keys = {.rows = chunk, .step = job->key_step / per_word, .words = satu_ceil_div(job->depth, per_word)};
    for_isa(attention_rows)
        values = {.rows = chunk + SATU_ATTENTION_KEYS * keys.step, .step = job->value_step, .words = job->value_depth};
    keys.unit = values.unit = 1;
    if (int16) {
      const float *units = values.rows + SATU_ATTENTION_KEYS / per_word * values.step;
      keys.unit = units[0];
      values.unit = units[1];
    }
    for_isa(attention_score)(t, keys, count, vecs, int16);
    for (const satu_attention_mask *mask = job->masks; mask < job->masks + job->mask_count; mask++) {
      const uint8_t *part = mask->data + first * mask->stride + key * (mask->kind == SATU_MASK_ADD ? SATU_WORD : 1);
      for_isa(attention_mask)(t, mask, (satu_rows){.rows = queries, .cols = count, .a = part, .a_stride = mask->stride},
                              vecs);
    }
    for (int v = 0; v < vecs && count % 2 != 0; v++)
      v_store(for_isa(attention_at)(t->weights, count, v), (vu32)v_splat(-__builtin_inff()));
    if (int16)
      for_isa(attention_weigh)(t, count, vecs, true);
    else
      for_isa(attention_weigh)(t, count, vecs, false);
    for_isa(attention_mix)(t, values, satu_ceil_div(count, per_word), vecs, int16);
  }
}

static void for_isa(attend)(const satu_attention_job *job, size_t first, size_t end, satu_matrix_view queries,
                            uint8_t *out, size_t out_stride) {
  for_isa(attention_tile) t = {.queries = job->scratch, .to_power = job->beta * SATU_LOG2_E};
  t.out = t.queries + job->key_step * SATU_QUERIES;
  t.weights = t.out + job->value_step * SATU_QUERIES;
  for (size_t count; first < end; first += count) {
    // The last two tiles share what is left, since a tile of one vector would wait for its own sums.
    const size_t left = satu_ceil_div(end - first, SATU_LANES);
    const int vecs =
        (int)(left == SATU_ATTENTION_VECS + 1 ? SATU_ATTENTION_VECS - 1 : satu_min_size(left, SATU_ATTENTION_VECS));
    count = satu_min_size(end - first, (size_t)vecs * SATU_LANES);
    for_isa(attention_take_queries)(job, &t, queries.data + first * queries.row_stride, queries.row_stride, count,
                                    vecs);
    for_isa(attention_start)(&t, job->value_step);
    for_isa(attention_meet_keys)(job, &t, first, count, vecs);
    for (int v = 0; v < vecs; v++) {
      const vf32 inverse = 1 / t.total[v];
      for (size_t d = 0; d < job->value_depth; d++) {
        float *at = for_isa(attention_at)(t.out, d, v);
        v_store(at, (vu32)(v_floats(at) * inverse));
      }
    }
    for_isa(transpose)(&(satu_rows){.rows = job->value_depth,
                                    .cols = count,
                                    .a = (const uint8_t *)t.out,
                                    .out = out + first * out_stride,
                                    .a_stride = SATU_QUERIES * SATU_WORD,
                                    .out_stride = out_stride});
  }
}
