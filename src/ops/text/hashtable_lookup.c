// HASHTABLE_LOOKUP: for each query, the row of values whose key it equals, or zeros, and whether there was one.
// The keys are sorted.
#include "ops/check.h"

enum { KEYED_QUERIES, KEYED_KEYS, KEYED_VALUES };

typedef struct {
  size_t queries, keys, row_bytes;
} keyed_lookup_params;
SATU_RECORD(keyed_lookup_params, SATU_OF(size_t, queries, keys, row_bytes));

// The row, or `count` if there is none.
static size_t keyed_lookup_find(const int32_t *keys, size_t count, int32_t query) {
  size_t low = 0, high = count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (keys[middle] == query) return middle;
    if (keys[middle] > query)
      high = middle;
    else
      low = middle + 1;
  }
  return count;
}

static satu_status keyed_lookup_size_strings(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_rank(&op->in[KEYED_VALUES], "a table of strings", 1, 1, err));
  const int32_t *queries = op->in[KEYED_QUERIES].data;
  const size_t count = satu_elements(&op->in[KEYED_QUERIES]), keys = satu_elements(&op->in[KEYED_KEYS]);
  uint64_t bytes = satu_strings_header_size(count);
  for (size_t i = 0; i < count; i++) {
    const size_t row = keyed_lookup_find(op->in[KEYED_KEYS].data, keys, queries[i]);
    if (row < keys) bytes += satu_strings_at(op->in[KEYED_VALUES].data, row).size;
  }
  SATU_REQUIRE(bytes <= INT32_MAX, err, "the strings found take %llu bytes, past the limit of %d",
               (unsigned long long)bytes, INT32_MAX);
  op->out[0].string_bytes = (size_t)bytes;
  return SATU_OK;
}

static satu_status keyed_lookup_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *queries = &op->in[KEYED_QUERIES], *keys = &op->in[KEYED_KEYS], *values = &op->in[KEYED_VALUES];
  SATU_TRY(satu_expect_types(queries, "the queries", SATU_I32, err));
  SATU_TRY(satu_expect_types(keys, "the keys", SATU_I32, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_SET(values->type), err));
  SATU_TRY(satu_expect_types(&op->out[1], "the hits", SATU_U8, err));
  SATU_TRY(satu_expect_rank(queries, "the query tensor", 1, 1, err));
  SATU_TRY(satu_expect_rank(values, "the value tensor", 1, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_shape(keys, "the key tensor", 1, values->dim, err));
  op->family = (satu_family)values->type;
  satu_operand shape = *values;
  shape.dim[0] = queries->dim[0];
  SATU_TRY(satu_set_shape(&op->out[0], shape.rank, shape.dim, err));
  SATU_TRY(satu_set_shape(&op->out[1], 1, shape.dim, err));
  return values->type == SATU_STRING ? keyed_lookup_size_strings(op, err) : SATU_OK;
}

static satu_status keyed_lookup_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *values = &op->in[KEYED_VALUES];
  SATU_NEW_PARAMS(keyed_lookup_params, p, op, 0, err);
  p->queries = satu_elements(&op->in[KEYED_QUERIES]);
  p->keys = satu_elements(&op->in[KEYED_KEYS]);
  p->row_bytes = satu_dims_product(values, 1, values->rank) * satu_type_size(values->type);
  return SATU_OK;
}

satu_status satu_hashtable_lookup_run(const void *params, const satu_buffers *io, satu_error *err) {
  const keyed_lookup_params *p = params;
  const int32_t *queries = io->in[KEYED_QUERIES];
  uint8_t *out = io->out[0], *hits = io->out[1];
  for (size_t i = 0; i < p->queries; i++, out += p->row_bytes) {
    const size_t row = keyed_lookup_find(io->in[KEYED_KEYS], p->keys, queries[i]);
    hits[i] = row < p->keys;
    if (hits[i])
      memcpy(out, (const uint8_t *)io->in[KEYED_VALUES] + row * p->row_bytes, p->row_bytes);
    else
      memset(out, 0, p->row_bytes);
  }
  return SATU_OK;
}

satu_status satu_hashtable_lookup_strings_run(const void *params, const satu_buffers *io, satu_error *err) {
  const keyed_lookup_params *p = params;
  const int32_t *queries = io->in[KEYED_QUERIES];
  uint8_t *hits = io->out[1];
  satu_strings_begin(io->out[0], p->queries);
  for (size_t i = 0; i < p->queries; i++) {
    const size_t row = keyed_lookup_find(io->in[KEYED_KEYS], p->keys, queries[i]);
    hits[i] = row < p->keys;
    satu_strings_append(io->out[0], i, hits[i] ? satu_strings_at(io->in[KEYED_VALUES], row) : (satu_string){0});
  }
  return SATU_OK;
}

const satu_op_methods satu_hashtable_lookup = {.infer = keyed_lookup_infer, .prepare = keyed_lookup_prepare};
