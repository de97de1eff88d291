// softmax(q k^T * scale + mask) v, with a running maximum and sum, so that no score is stored.
// A work-item has QUERIES of one head, in the lanes of its vectors, and takes KEYS at a time. Neighbouring items read
// the same keys and values.

#define KEYS 8

// A GPU's items are its lanes already, and it keeps an array in registers only if the loops over it are unrolled.
#if WIDTH == 4
#define QUERIES 1
typedef float queries;
#define load_queries(from, step, count) load_one(from)
#define EACH_FOUR(d, depth, most) UNROLL for (int d = 0; d < most; d += 4) if (d < depth)
#else
#define QUERIES WIDTH
typedef floats queries;
#define load_queries load_strided
#define EACH_FOUR(d, depth, most) for (int d = 0; d < depth; d += 4)
#endif

INLINE int matrix_start(const matrix_view *view, int matrix) {
  const int inner = split_off(&matrix, view->inner_count);
  return matrix * view->outer_step + inner * view->inner_step;
}

INLINE float4 load_four_strided(const global real *from, int step) {
  if (step == 1 && (WIDTH == 4 || HALF_STORE)) return load_four(from);
  return (float4)(load_one(from), load_one(from + step), load_one(from + 2 * step), load_one(from + 3 * step));
}

INLINE void store_queries(queries x, global real *to, int step, int count) {
  const float *lanes = (const float *)&x;
  for (int i = 0; i < min(count, QUERIES); i++) store_one(lanes[i], to + i * step);
}

// `q` and `sums` have room for `most` elements, which is a constant.
INLINE void attend(global real *out, const global real *query, const global real *key, const global real *value,
                   const global real *mask, const attention_arguments *a, queries *q, queries *sums, int most) {
  int matrix = get_global_id(0);
  const int first = split_off(&matrix, ceil_div(a->queries, QUERIES)) * QUERIES, count = a->queries - first;
  query += matrix_start(&a->q, matrix) + first * a->q.row_step;
  mask += matrix_start(&a->mask, matrix) + first * a->mask.row_step;
  out += matrix_start(&a->out, matrix) + first * a->out.row_step;
  key += matrix_start(&a->k, matrix);
  value += matrix_start(&a->v, matrix);
  EACH_FOUR(d, a->depth, most) UNROLL for (int i = d; i < d + 4; i++) {
    q[i] = load_queries(query + i * a->q.column_step, a->q.row_step, count) * a->scale;
    sums[i] = 0.0f;
  }

  queries largest = -FLT_MAX, total = 0.0f;
  for (int start = 0; start < a->keys; start += KEYS) {
    int row[KEYS]; // The last block repeats the last key, with no weight.
    queries scores[KEYS];
    UNROLL for (int j = 0; j < KEYS; j++) {
      row[j] = min(start + j, a->keys - 1);
      scores[j] = 0.0f;
    }
    EACH_FOUR(d, a->depth, most) UNROLL for (int j = 0; j < KEYS; j++) {
      const float4 x = load_four_strided(key + row[j] * a->k.row_step + d * a->k.column_step, a->k.column_step);
      scores[j] = scores[j] + q[d] * x.s0 + q[d + 1] * x.s1 + q[d + 2] * x.s2 + q[d + 3] * x.s3;
    }
    const queries before = largest;
    UNROLL for (int j = 0; j < KEYS; j++) {
      scores[j] += load_queries(mask + row[j] * a->mask.column_step, a->mask.row_step, count);
      largest = fmax(largest, scores[j]);
    }
    const queries kept = exp(before - largest);
    total *= kept;
    UNROLL for (int j = 0; j < KEYS; j++) total += scores[j] = start + j < a->keys ? exp(scores[j] - largest) : 0.0f;
    EACH_FOUR(d, a->depth, most) {
      UNROLL for (int i = d; i < d + 4; i++) sums[i] *= kept;
      UNROLL for (int j = 0; j < KEYS; j++) if (start + j < a->keys) {
        const float4 x = load_four_strided(value + row[j] * a->v.row_step + d * a->v.column_step, a->v.column_step);
        sums[d] += scores[j] * x.s0;
        sums[d + 1] += scores[j] * x.s1;
        sums[d + 2] += scores[j] * x.s2;
        sums[d + 3] += scores[j] * x.s3;
      }
    }
  }
  EACH_FOUR(d, a->depth, most) UNROLL for (int i = d; i < d + 4; i++) {
    store_queries(sums[i] / total, out + i * a->out.column_step, a->out.row_step, count);
  }
}

KERNEL attention(OUT out, IN query, IN key, IN value, IN mask, attention_arguments a, int items) {
  queries q[MOST_HEAD_DEPTH], sums[MOST_HEAD_DEPTH];
  if (get_global_id(0) < items) attend(out, query, key, value, mask, &a, q, sums, MOST_HEAD_DEPTH);
}
