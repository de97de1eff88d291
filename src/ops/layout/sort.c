// STABLEHLO_SORT: orders its inputs along one axis by the first of them. It is stable, and NaN is the highest value.
#include "ops/control/body.h"
#include "ops/layout/elements.h"
#include "ops/work.h"

typedef struct {
  satu_body body;
  int64_t axis;
  bool stable;
} sorting_options;

static const satu_option sorting_fields[] = {
    SATU_FIELD(sorting_options, axis, INT64, 0, "dimension"),
    SATU_FIELD(sorting_options, stable, BOOL, 1, "is_stable"),
    SATU_FIELD(sorting_options, body.graph, SUBGRAPH, 2, "comparator_subgraph_index"),
};
static const satu_options_layout sorting_layout = SATU_LAYOUT(comparator, sorting_options, sorting_fields, NULL);

typedef struct {
  size_t outer, length, inner;
  satu_type key_type;
  bool descending;
  int count;
  uint8_t element_sizes[];
} sorting_params;
SATU_FLEXIBLE_RECORD(sorting_params, SATU_ENDS_IN(uint8_t, element_sizes), SATU_OF(size_t, outer, length, inner),
                     SATU_OF(satu_type, key_type), SATU_OF(bool, descending), SATU_OF(int, count));

typedef struct {
  uint64_t key, position;
} sorting_entry;

static satu_status sorting_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *keys = &op->in[0];
  int axis;
  SATU_REQUIRE(op->in_count == op->out_count, err, "it has %d inputs but %d outputs", op->in_count, op->out_count);
  for (int i = 0; i < op->in_count; i++) {
    SATU_TRY(satu_expect_shape(&op->in[i], "an input", keys->rank, keys->dim, err));
    SATU_TRY(satu_expect_passed_on(&op->in[i], "an input", SATU_PLAIN, &op->out[i], err));
    satu_copy_shape(&op->out[i], keys);
  }
  return satu_resolve_axis(((const sorting_options *)op->options)->axis, keys->rank, &axis, err);
}

static satu_status sorting_prepare(satu_op_view *op, satu_error *err) {
  const sorting_options *o = op->options;
  const satu_operand *keys = &op->in[0];
  int axis;
  SATU_TRY(satu_resolve_axis(o->axis, keys->rank, &axis, err));
  SATU_NEW_PARAMS(sorting_params, p, op, (size_t)op->in_count, err);
  p->outer = satu_dims_product(keys, 0, axis);
  p->length = (size_t)keys->dim[axis];
  p->inner = satu_dims_product(keys, axis + 1, keys->rank);
  p->key_type = keys->type;
  p->descending = o->body.descending;
  p->count = op->in_count;
  for (int i = 0; i < p->count; i++) p->element_sizes[i] = (uint8_t)satu_type_size(op->in[i].type);
  op->scratch_bytes = (size_t)satu_min(2 * (int64_t)sizeof(sorting_entry) * keys->dim[axis], SIZE_MAX / 2);
  return SATU_OK;
}

// An unsigned number that sorts as the element does.
static uint64_t sorting_key(satu_type type, const void *data, size_t i) {
  const uint64_t sign = UINT64_C(1) << 63;
  if (type != SATU_FLOAT32 && type != SATU_FLOAT64) return (uint64_t)satu_load_integer(type, data, i) ^ sign;
  const double x = type == SATU_FLOAT32 ? satu_read_f32(data, i) : satu_read_f64(data, i);
  const uint64_t bits = (uint64_t)satu_read_i64(&x, 0);
  return __builtin_isnan(x) ? UINT64_MAX : x < 0 ? ~bits : bits | sign;
}

// Merges ever longer runs from one list into the other, and gives the one that ends up sorted.
static const sorting_entry *sorting_merge(sorting_entry *from, sorting_entry *to, size_t count) {
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t first = 0; first < count; first += 2 * run) {
      const size_t middle = satu_min_size(first + run, count), end = satu_min_size(middle + run, count);
      for (size_t i = first, left = first, right = middle; i < end; i++)
        to[i] = from[right == end || (left < middle && from[left].key <= from[right].key) ? left++ : right++];
    }
    sorting_entry *const merged = to;
    to = from;
    from = merged;
  }
  return from;
}

satu_status satu_sort_run(const void *params, const satu_buffers *io, satu_error *err) {
  const sorting_params *p = params;
  sorting_entry *entries = io->scratch;
  for (size_t line = 0; line < p->outer * p->inner; line++) {
    const size_t first = line / p->inner * p->length * p->inner + line % p->inner;
    for (size_t i = 0; i < p->length; i++) {
      const uint64_t key = sorting_key(p->key_type, io->in[0], first + i * p->inner);
      entries[i] = (sorting_entry){.key = p->descending ? ~key : key, .position = first + i * p->inner};
    }
    const sorting_entry *sorted = sorting_merge(entries, entries + p->length, p->length);
    for (int n = 0; n < p->count; n++)
      for (size_t i = 0, size = p->element_sizes[n]; i < p->length; i++)
        memcpy((uint8_t *)io->out[n] + (first + i * p->inner) * size,
               (const uint8_t *)io->in[n] + (size_t)sorted[i].position * size, size);
  }
  return SATU_OK;
}

const satu_op_methods satu_sort = {.options = &sorting_layout,
                                   .infer = sorting_infer,
                                   .prepare = sorting_prepare,
                                   SATU_ON_HOSTS(.work = satu_transform_work)};
