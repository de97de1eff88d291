// softmax(q k^T * scale + mask) v on a GPU, with a running maximum and sum, so that no score leaves the work-group.
// That has QUERIES of one head, in the lanes of its vectors, and takes a key for each of its items at a time. Then the
// items turn to the values, where each has one element of the depth and a share of those keys.
#if GPU

typedef JOIN(float, QUERIES) queries;

INLINE int matrix_start(const matrix_view *view, int matrix) {
  const int inner = split_off(&matrix, view->inner_count);
  return matrix * view->outer_step + inner * view->inner_step;
}

// Spare lanes repeat the last query.
INLINE queries load_queries(const global real *from, int step, int count) {
  float lanes[QUERIES];
  UNROLL for (int i = 0; i < QUERIES; i++) lanes[i] = load_one(from + min(i, count - 1) * step);
  return JOIN(vload, QUERIES)(0, lanes);
}

INLINE queries score(const local queries *q, const global real *key, int step, int depth) {
  queries sum = 0.0f;
#pragma unroll 4
  for (int d = 0; d < depth; d += 4, key += 4 * step) {
    const float4 x = step == 1 ? load_aligned(key)
                               : (float4)(load_one(key), load_one(key + step), load_one(key + 2 * step),
                                          load_one(key + 3 * step));
    sum = sum + q[d] * x.s0 + q[d + 1] * x.s1 + q[d + 2] * x.s2 + q[d + 3] * x.s3;
  }
  return sum;
}

// Over the work-group, in two rounds. `shares` is free again on return.
INLINE queries largest_of_all(queries x, local queries *shares) {
  const int item = get_local_id(0), firsts = min(16, GROUP);
  shares[item] = x;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item < firsts) {
    for (int i = item + firsts; i < GROUP; i += firsts) x = fmax(x, shares[i]);
    shares[item] = x;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = 0; i < firsts; i++) x = fmax(x, shares[i]);
  barrier(CLK_LOCAL_MEM_FENCE);
  return x;
}

KERNEL attention(OUT out, IN query, IN key, IN value, IN mask, attention_arguments a, int items) {
  local queries q[GROUP], shares[GROUP];
  const int item = get_local_id(0), team = GROUP / a.depth;
  int matrix = get_group_id(0), member = item;
  const int first = split_off(&matrix, ceil_div(a.queries, QUERIES)) * QUERIES, count = a.queries - first;
  const int d = split_off(&member, a.depth);
  query += matrix_start(&a.q, matrix) + first * a.q.row_step + d * a.q.column_step;
  mask += matrix_start(&a.mask, matrix) + first * a.mask.row_step;
  out += matrix_start(&a.out, matrix) + first * a.out.row_step + d * a.out.column_step;
  key += matrix_start(&a.k, matrix);
  value += matrix_start(&a.v, matrix) + d * a.v.column_step;
  if (member == 0) q[d] = load_queries(query, a.q.row_step, count) * a.scale;
  barrier(CLK_LOCAL_MEM_FENCE);

  queries largest = -FLT_MAX, total = 0.0f, sum = 0.0f;
  for (int start = 0; start < a.keys; start += GROUP) {
    const int row = start + item, rows = member < team ? min(a.keys - start, GROUP) : 0;
    queries scores = -INFINITY;
    if (row < a.keys) {
      scores = load_queries(mask + row * a.mask.column_step, a.mask.row_step, count) +
               score(q, key + row * a.k.row_step, a.k.column_step, a.depth);
    }
    const queries before = largest;
    largest = largest_of_all(fmax(largest, scores), shares);
    shares[item] = exp(scores - largest);
    barrier(CLK_LOCAL_MEM_FENCE);
    const queries kept = exp(before - largest);
    total *= kept;
    sum *= kept;
#pragma unroll 8
    for (int j = member; j < rows; j += team) {
      total += shares[j];
      sum += shares[j] * load_one(value + (start + j) * a.v.row_step);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  q[item] = total;
  shares[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = member; member < team && i < min(count, QUERIES); i += team) {
    float all_totals = 0, all_sums = 0;
    for (int j = d; j < team * a.depth; j += a.depth) {
      all_totals += ((const local float *)(q + j))[i];
      all_sums += ((const local float *)(shares + j))[i];
    }
    store_one(all_sums / all_totals, out + i * a.out.row_step);
  }
}

#endif
