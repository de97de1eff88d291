// Causal attention over a cache. Each key and value is read once for all the heads of its group.

// Memory that is fetched for later, a little at a time, since a burst of requests stalls the arithmetic.
typedef struct {
  const uint8_t *at;
  size_t step, bytes;
} for_isa(attention_fetch);

SATU_INLINE void for_isa(attention_advance)(for_isa(attention_fetch) * fetch) {
  for (size_t i = 0; i < fetch->bytes; i += SATU_CACHE_LINE) __builtin_prefetch(fetch->at + i, 0, 2);
  fetch->at += fetch->step;
}

// Copies `count` rows of the cache as floats, and adds rows of zeros up to `padded`.
SATU_INLINE void for_isa(attention_load)(const satu_cached_job *job, const uint8_t *rows, size_t count, size_t padded,
                                         for_isa(attention_fetch) * fetch, float *out) {
  const size_t depth = job->depth, stride = job->cache_stride;
  const bool halves = job->halves;
  for (size_t t = 0; t < count; t++, rows += stride, out += depth) {
    for_isa(attention_advance)(fetch);
    if (halves)
      for (size_t d = 0; d < depth; d += SATU_LANES) v_store(out + d, (vu32)v_from_halves(rows + 2 * d));
    else
      for (size_t d = 0; d < depth; d += SATU_LANES) v_store(out + d, v_load(rows + 4 * d));
  }
  for (size_t i = 0; i < (padded - count) * depth; i += SATU_LANES) v_store(out + i, (vu32){0});
}

// Hides from each query the keys past its limit, and those that have left its window.
SATU_INLINE void for_isa(attention_hide)(for_isa(attention_tile) * t, const uint32_t *limits, size_t window,
                                         size_t first_key, size_t count) {
  SATU_EACH(v, SATU_ATTENTION_VECS) {
    const vu32 limit = v_load(limits + (size_t)v * SATU_LANES);
    t->most[v] = v_splat(-FLT_MAX);
    for (size_t key = 0; key < count; key++) {
      float *at = for_isa(attention_at)(t->weights, key, v);
      const vu32 age = limit - (uint32_t)(first_key + key); // That of a later key wraps around.
      const vf32 score = v_select(age >= (uint32_t)window, v_splat(-__builtin_inff()), v_floats(at));
      t->most[v] = v_max(score, t->most[v]);
      v_store(at, (vu32)score);
    }
  }
}

static void for_isa(attend_tile)(const satu_cached_job *job, size_t first, size_t count, size_t position) {
  enum { KEYS = SATU_ATTENTION_KEYS / 2 }; // So that all of it fits a first-level cache.
  const size_t depth = job->depth;
  for_isa(attention_tile) t = {.queries = job->scratch, .out = job->scratch + depth * SATU_QUERIES, .to_power = 1};
  t.weights = t.out + depth * SATU_QUERIES;
  float *staged = t.weights + KEYS * SATU_QUERIES;
  const for_isa(attention_rows) rows = {.rows = staged, .step = depth, .words = depth};
  size_t offsets[SATU_QUERIES];  // Of each query. Lanes past the last repeat it.
  uint32_t limits[SATU_QUERIES]; // The last key that it sees.
  for (size_t i = 0; i < SATU_QUERIES; i++) {
    const size_t query = first + satu_min_size(i, count - 1), token = query / job->group_heads;
    offsets[i] = token * job->query_step + query % job->group_heads * depth;
    limits[i] = (uint32_t)(position + token);
  }
  for_isa(attention_start)(&t, depth);
  vu32 x[SATU_LANES];
  for (size_t lane = 0; lane < SATU_QUERIES; lane += SATU_LANES)
    for (size_t d = 0; d < depth; d += SATU_LANES) {
      SATU_EACH(i, SATU_LANES) x[i] = (vu32)(v_floats(job->queries + offsets[lane + (size_t)i] + d) * job->scale);
      v_transpose(x, SATU_LANES);
      SATU_EACH(i, SATU_LANES) v_store(t.queries + (d + (size_t)i) * SATU_QUERIES + lane, x[i]);
    }
  const size_t stride = job->cache_stride, row_bytes = depth * (job->halves ? 2 : 4);
  const size_t start = satu_first_seen(limits[0], job->window), ahead = (start + KEYS) * stride;
  for_isa(attention_fetch) next_keys = {.at = job->keys + ahead, .step = stride, .bytes = row_bytes};
  for_isa(attention_fetch) next_values = {.at = job->values + ahead, .step = stride, .bytes = row_bytes};
  const size_t end = (size_t)limits[SATU_QUERIES - 1] + 1;
  for (size_t key = start; key < end; key += KEYS) {
    const size_t keys = satu_min_size(end - key, KEYS), padded = satu_round_up(keys, 4);
    const size_t at = key * stride;
    for_isa(attention_load)(job, job->keys + at, keys, padded, &next_keys, staged);
    for_isa(attention_score)(&t, rows, keys, SATU_ATTENTION_VECS, false);
    if (key + padded - 1 > limits[0] || key + job->window < end)
      for_isa(attention_hide)(&t, limits, job->window, key, keys);
    for_isa(attention_weigh)(&t, keys, SATU_ATTENTION_VECS, false);
    for_isa(attention_load)(job, job->values + at, keys, keys, &next_values, staged);
    for_isa(attention_mix)(&t, rows, keys, SATU_ATTENTION_VECS, false);
  }
  for (size_t lane = 0; lane < count; lane += SATU_LANES) {
    const vf32 inverse = 1 / t.total[lane / SATU_LANES];
    for (size_t d = 0; d < depth; d += SATU_LANES) {
      SATU_EACH(i, SATU_LANES) x[i] = (vu32)(v_floats(t.out + (d + (size_t)i) * SATU_QUERIES + lane) * inverse);
      v_transpose(x, SATU_LANES);
      SATU_EACH(i, SATU_LANES) v_store(job->out + offsets[lane + (size_t)i] + d, x[i]);
    }
  }
}

// The products of a query with a vector's worth of keys, one in each lane.
SATU_INLINE vf32 for_isa(attention_dots)(const float *query, const float *keys, size_t depth,
                                         for_isa(attention_fetch) * fetch) {
  vu32 sums[SATU_LANES] = {0};
  for (size_t d = 0; d < depth; d += SATU_LANES) {
    for_isa(attention_advance)(fetch);
    SATU_EACH(i, SATU_LANES) sums[i] = v_fma_in_order(sums[i], v_load(query + d), v_load(keys + (size_t)i * depth + d));
  }
  SATU_EACH(round, __builtin_ctz(SATU_LANES))
    SATU_EACH(i, SATU_LANES / 2 >> round) {
      const vu32 other = sums[i + (SATU_LANES / 2 >> round)];
      sums[i] = (vu32)((vf32)v_zip(sums[i], other, false) + (vf32)v_zip(sums[i], other, true));
    }
  return (vf32)sums[0];
}

// Leaves one head's weights in `weights`, and their reference and sum in `facts`.
SATU_INLINE void for_isa(attention_weigh_head)(const satu_cached_job *job, const float *query, const float *keys,
                                               size_t count, float *weights, float *facts,
                                               for_isa(attention_fetch) * fetch) {
  vf32 largest = v_splat(-FLT_MAX), total = {0};
  vu32 lanes;
  SATU_EACH(i, SATU_LANES) lanes[i] = (uint32_t)i;
  for (size_t key = 0; key < count; key += SATU_LANES) {
    const vf32 dots = for_isa(attention_dots)(query, keys + key * job->depth, job->depth, fetch);
    const vf32 scores = v_select(lanes < (uint32_t)(count - key), dots * job->scale, v_splat(-__builtin_inff()));
    largest = v_max(scores, largest);
    v_store(weights + key, (vu32)scores);
  }
  largest = v_splat(for_isa(row_fold)(largest, true));
  for (size_t key = 0; key < count; key += SATU_LANES) {
    const vf32 weight = v_power_of_two(v_floats(weights + key) - largest);
    v_store(weights + key, (vu32)weight);
    total += weight;
  }
  facts[0] = largest[0];
  facts[1] = for_isa(row_fold)(total, false);
}

SATU_INLINE void for_isa(attention_sum)(const float *weights, const float *values, size_t count, size_t depth,
                                        float *out, const int heads, const int vecs) {
  vu32 sums[4][SATU_ATTENTION_VECS] = {0};
  for_isa(attention_multiply)(sums, heads, vecs, false, count, weights, SATU_ATTENTION_KEYS, 1, values, depth);
  SATU_EACH(r, heads)
    SATU_EACH(v, vecs) v_store(out + (size_t)r * (depth + SATU_LANES) + (size_t)v * SATU_LANES, sums[r][v]);
}

static void for_isa(attend_keys)(const satu_cached_job *job, size_t count) {
  const size_t depth = job->depth, out_step = depth + SATU_LANES, row_bytes = depth * (job->halves ? 2 : 4);
  float *rows = job->scratch, *weights = rows + SATU_ATTENTION_KEYS * depth;
  for (size_t head = 0; head < job->group_heads; head += 4) {
    const size_t heads = satu_min_size(job->group_heads - head, 4);
    float *out = job->out + head * out_step;
    const size_t piece = satu_ceil_div(row_bytes * SATU_LANES * SATU_LANES, heads * depth);
    for_isa(attention_fetch) next_keys = {.at = job->keys + job->ahead, .step = piece, .bytes = piece};
    for_isa(attention_fetch)
        next_values = {.at = job->values + job->ahead, .step = row_bytes / 2, .bytes = row_bytes / 2};
    for_isa(attention_load)(job, job->keys, count, satu_round_up(count, SATU_LANES), &next_values, rows);
    for (size_t h = 0; h < heads; h++)
      for_isa(attention_weigh_head)(job, job->queries + (head + h) * depth, rows, count,
                                    weights + h * SATU_ATTENTION_KEYS, out + h * out_step + depth, &next_keys);
    for_isa(attention_load)(job, job->values, count, count, &next_values, rows);
    SATU_EACH(less, 4) {
      if (heads != (size_t)(4 - less)) continue;
      size_t d = 0;
      for (; d + SATU_QUERIES <= depth; d += SATU_QUERIES)
        for_isa(attention_sum)(weights, rows + d, count, depth, out + d, 4 - less, SATU_ATTENTION_VECS);
      for (; d < depth; d += SATU_LANES) for_isa(attention_sum)(weights, rows + d, count, depth, out + d, 4 - less, 1);
    }
  }
}

static void for_isa(attend_merge)(const float *parts, size_t count, size_t step, size_t depth, float *out) {
  float largest = -FLT_MAX;
  for (size_t i = 0; i < count; i++) largest = parts[i * step + depth] > largest ? parts[i * step + depth] : largest;
  vf32 total = {0};
  for (size_t i = 0; i < count; i++, parts += step) {
    const vf32 weight = v_power_of_two(v_splat(parts[depth] - largest));
    total += weight * parts[depth + 1];
    for (size_t d = 0; d < depth; d += SATU_LANES)
      v_store(out + d, (vu32)v_fma(weight, v_floats(parts + d), i > 0 ? v_floats(out + d) : (vf32){0}));
  }
  for (size_t d = 0; d < depth; d += SATU_LANES) v_store(out + d, (vu32)(v_floats(out + d) / total));
}
