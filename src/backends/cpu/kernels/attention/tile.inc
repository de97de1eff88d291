// A tile of queries, which meets the keys a chunk at a time. The queries are in the lanes, so a softmax needs no sums
// across lanes, and keys and values are read as they lie, an element at a time.

#define SATU_QUERIES ((size_t)SATU_ATTENTION_VECS * SATU_LANES)
#ifdef SATU_HAS_FAST_INT16
#define SATU_ATTENDS_INT16 true
#else
#define SATU_ATTENDS_INT16 false
#endif

typedef struct {
  float *queries, *out, *weights;                                // [word], [depth] and [key], each by SATU_QUERIES.
  float to_power;                                                // From a difference of scores to a power of two.
  vf32 largest[SATU_ATTENTION_VECS], total[SATU_ATTENTION_VECS]; // So far.
  // Of the chunk: its largest score, and the factor on what came before it.
  vf32 most[SATU_ATTENTION_VECS], decay[SATU_ATTENTION_VECS];
  // With int16: what a step of the queries stands for, and a step of the chunk's weights.
  vf32 query_unit[SATU_ATTENTION_VECS], weight_unit[SATU_ATTENTION_VECS];
} for_isa(attention_tile);

// Rows of words, each a float or two int16. Those of keys hold neighbours in depth, and those of values two keys.
typedef struct {
  const float *rows;
  size_t step, words;
  float unit; // With int16.
} for_isa(attention_rows);

SATU_INLINE float *for_isa(attention_at)(float *matrix, size_t row, int v) {
  return matrix + row * SATU_QUERIES + (size_t)v * SATU_LANES;
}

SATU_INLINE void for_isa(attention_start)(for_isa(attention_tile) * t, size_t value_depth) {
  SATU_EACH(v, SATU_ATTENTION_VECS) {
    t->largest[v] = v_splat(-FLT_MAX);
    t->total[v] = (vf32){0};
  }
  memset(t->out, 0, value_depth * SATU_QUERIES * sizeof(float));
}

SATU_INLINE vu32 for_isa(attention_add)(vu32 sum, vu32 a, vu32 w, bool int16) {
#ifdef SATU_HAS_FAST_INT16
  if (int16) return v_dot_int16(sum, a, w);
#endif
  return v_fma_in_order(sum, a, w);
}

// sums[r] += the sum over k of a[r * a_row + k * a_step] * b[k * b_step ...]
SATU_INLINE void for_isa(attention_multiply)(vu32 sums[][SATU_ATTENTION_VECS], const int rows, const int vecs,
                                             const bool int16, size_t count, const float *a, size_t a_row,
                                             size_t a_step, const float *b, size_t b_step) {
  for (const float *end = b + count * b_step; b != end; a += a_step, b += b_step) {
    vu32 w[SATU_ATTENTION_VECS];
    SATU_EACH(v, vecs) w[v] = v_load(b + (size_t)v * SATU_LANES);
    SATU_EACH(r, rows) {
      const vu32 x = v_splat_int(satu_read_u32(a, (size_t)r * a_row));
      SATU_EACH(v, vecs) sums[r][v] = for_isa(attention_add)(sums[r][v], x, w[v], int16);
    }
  }
}

// Takes the keys in fours, so there must be rows up to a multiple of that.
SATU_INLINE void for_isa(attention_score_body)(for_isa(attention_tile) * t, for_isa(attention_rows) keys, size_t count,
                                               const int vecs, const bool int16) {
  float *const queries = t->queries, *const weights = t->weights;
  SATU_EACH(v, vecs) t->most[v] = v_splat(-FLT_MAX);
  for (size_t key = 0; key < count; key += 4) {
    vu32 sums[4][SATU_ATTENTION_VECS] = {0};
    for_isa(attention_multiply)(sums, 4, vecs, int16, keys.words, keys.rows + key * keys.step, keys.step, 1, queries,
                                SATU_QUERIES);
    SATU_EACH(v, vecs) {
      vf32 most = t->most[v];
      SATU_EACH(r, 4) {
        const vf32 score = int16 ? v_to_float(sums[r][v]) * (t->query_unit[v] * keys.unit) : (vf32)sums[r][v];
        most = v_max(most, score);
        v_store(for_isa(attention_at)(weights, key + (size_t)r, v), (vu32)score);
      }
      t->most[v] = most;
    }
  }
}

// A weight as an integer, of which 2^13 stands for the chunk's largest. A cubic gives 2^x to 1e-4, and adding
// 2^23 leaves the rounded integer in a float's low bits.
SATU_INLINE vu32 for_isa(attention_weight)(vf32 below, float to_power) {
  static const float fit[] = {0.99992807F, 0.69326099F, 0.24261112F, 0.05517167F};
  const float rounder = 0x1.8p23F + 127 + 13;
  const vf32 x = v_max(v_splat(-16), below * to_power), shifted = x + rounder;
  return (vu32)v_fma(v_polynomial(x - (shifted - rounder), fit, 4), (vf32)((vu32)shifted << 23), v_splat(0x1p23F));
}

// Turns the scores into weights. With int16 there must be a row of scores after an odd count, of minus infinity.
SATU_INLINE void for_isa(attention_weigh)(for_isa(attention_tile) * t, size_t count, const int vecs, const bool int16) {
  float *const weights = t->weights;
  const float to_power = t->to_power;
  for (int v = 0; v < vecs; v++) {
    const vf32 most = t->most[v], largest = v_max(t->largest[v], most);
    t->decay[v] = v_power_of_two((t->largest[v] - largest) * to_power);
    t->largest[v] = largest;
    vu32 sum = {0};
    for (size_t key = 0; key < count && !int16; key++) {
      float *at = for_isa(attention_at)(weights, key, v);
      const vf32 weight = v_power_of_two((v_floats(at) - largest) * to_power);
      v_store(at, (vu32)weight);
      sum = (vu32)((vf32)sum + weight);
    }
    for (size_t key = 0; key < count && int16; key += 2) {
      const vu32 first = for_isa(attention_weight)(v_floats(for_isa(attention_at)(weights, key, v)) - most, to_power);
      const vu32 second =
          for_isa(attention_weight)(v_floats(for_isa(attention_at)(weights, key + 1, v)) - most, to_power);
      v_store(for_isa(attention_at)(weights, key / 2, v), (first & 0xffff) | second << 16);
      sum += first + second;
    }
    if (int16) t->weight_unit[v] = v_power_of_two((most - largest) * to_power);
    t->total[v] = v_fma(t->total[v], t->decay[v], int16 ? v_to_float(sum & 0x7fffff) * t->weight_unit[v] : (vf32)sum);
  }
}

// Adds `count` rows of values, by their weights, to the output. It takes their words in fours too.
SATU_INLINE void for_isa(attention_mix_body)(for_isa(attention_tile) * t, for_isa(attention_rows) values, size_t count,
                                             const int vecs, const bool int16) {
  float *const out = t->out, *const weights = t->weights;
  for (size_t d = 0; d < values.words; d += 4) {
    vu32 sums[4][SATU_ATTENTION_VECS] = {0};
    for_isa(attention_multiply)(sums, 4, vecs, int16, count, values.rows + d, 1, values.step, weights, SATU_QUERIES);
    SATU_EACH(v, vecs) {
      const vf32 decay = t->decay[v];
      SATU_EACH(r, 4) {
        float *at = for_isa(attention_at)(out, d + (size_t)r, v);
        const vf32 added = int16 ? v_to_float(sums[r][v]) * (t->weight_unit[v] * values.unit) : (vf32)sums[r][v];
        v_store(at, (vu32)v_fma(v_floats(at), decay, added));
      }
    }
  }
}

// The two products are functions of their own, which leaves all registers to their sums.
#define SATU_ATTENTION_PRODUCT(name, body)                                                                         \
  SATU_APART void for_isa(name)(for_isa(attention_tile) * t, for_isa(attention_rows) rows, size_t count, int vecs, \
                                bool int16) {                                                                      \
    SATU_EACH(v, SATU_ATTENTION_VECS) {                                                                            \
      if (vecs == v + 1 && SATU_ATTENDS_INT16 && int16)                                                            \
        for_isa(body)(t, rows, count, v + 1, true);                                                                \
      else if (vecs == v + 1)                                                                                      \
        for_isa(body)(t, rows, count, v + 1, false);                                                               \
    }                                                                                                              \
  }
SATU_ATTENTION_PRODUCT(attention_score, attention_score_body)
SATU_ATTENTION_PRODUCT(attention_mix, attention_mix_body)
#undef SATU_ATTENTION_PRODUCT
