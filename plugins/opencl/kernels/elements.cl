// What transformers do with token ids and masks: operations on single elements of any kind, and gathers.

#define BYTES const global uchar *restrict

INLINE long load_integer(BYTES data, int kind, int at) {
  if (kind == KIND_BOOL) return data[at];
  return kind == KIND_INT32 ? ((const global int *)data)[at] : ((const global long *)data)[at];
}

INLINE void store_integer(long x, global uchar *data, int kind, int at) {
  if (kind == KIND_BOOL) data[at] = x != 0;
  if (kind == KIND_INT32) ((global int *)data)[at] = (int)x;
  if (kind == KIND_INT64) ((global long *)data)[at] = x;
  if (kind == KIND_REAL) store_one((float)x, (global real *)data + at);
}

INLINE void store_real(float x, global uchar *data, int kind, int at) {
  if (kind == KIND_REAL)
    store_one(x, (global real *)data + at);
  else
    store_integer(kind == KIND_BOOL ? x != 0 : kind == KIND_INT32 ? convert_int_sat(x) : convert_long_sat(x), data,
                  kind, at);
}

// With NaN, all three are false.
INLINE bool compare(int operation, bool less, bool equal, bool greater) {
  switch (operation) {
    case MAP_EQUAL: return equal;
    case MAP_NOT_EQUAL: return !equal;
    case MAP_LESS: return less;
    case MAP_LESS_EQUAL: return less || equal;
    case MAP_GREATER: return greater;
    default: return greater || equal;
  }
}

INLINE long combine_integers(int operation, long a, long b) {
  switch (operation) {
    case MAP_ADD: return (ulong)a + b;
    case MAP_SUB: return (ulong)a - b;
    case MAP_MUL: return (ulong)a * b;
    case MAP_MAX: return max(a, b);
    case MAP_MIN: return min(a, b);
    case MAP_NOT: return !a;
    case MAP_CAST: return a;
    default: return compare(operation, a < b, a == b, a > b);
  }
}

// Both operands are of one kind. MAP_SELECT takes the first where the condition holds, and else the second.
KERNEL elements(global uchar *restrict out, BYTES first, BYTES second, BYTES condition, map_arguments m, int items) {
  int rest = get_global_id(0);
  if (rest >= items) return;
  int4 at = (int4)(m.a_first, 0, m.out_first, 0);
  UNROLL for (int i = 0; i < MOST_LOOPS; i++) if (i < m.rank) {
    at += split_off(&rest, m.count[i]) * (int4)(m.a_step[i], m.b_step[i], m.out_step[i], m.condition_step[i]);
  }
  const bool selects = m.operation == MAP_SELECT, swapped = selects && !condition[at.s3];
  const int operation = selects ? MAP_CAST : m.operation;
  if (m.kind == KIND_REAL) {
    const float a = load_one((const global real *)first + at.s0), b = load_one((const global real *)second + at.s1);
    store_real(operation != MAP_CAST ? compare(operation, a < b, a == b, a > b) : swapped ? b : a, out, m.out_kind,
               at.s2);
  } else {
    const long a = load_integer(first, m.kind, at.s0), b = load_integer(second, m.kind, at.s1);
    store_integer(combine_integers(operation, swapped ? b : a, b), out, m.out_kind, at.s2);
  }
}

// A work-item copies one element. For an index out of range it copies nothing, and leaves the operator's number in
// `fault`.
KERNEL gather(global uchar *restrict out, BYTES table, BYTES indices, global int *fault, gather_arguments a,
              int items) {
  const int to = get_global_id(0);
  if (to >= items) return;
  int block = to, from = split_off(&block, a.slice);
  const int place = split_off(&block, a.places), first = (block / a.outer * a.places + place) * a.depth;
  from += block * a.block;
  UNROLL for (int i = 0; i < MOST_LOOPS; i++) if (i < a.depth) {
    const long index = load_integer(indices, a.index_kind, first + i);
    if (index < 0 || index >= a.size[i]) {
      *fault = a.number;
      return;
    }
    from += (int)index * a.step[i];
  }
  if (a.kind == KIND_REAL)
    store_one(load_one((const global real *)table + from), (global real *)out + to);
  else
    store_integer(load_integer(table, a.kind, from), out, a.kind, to);
}
