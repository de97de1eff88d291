// WHERE, UNIQUE and TOPK_V2: elements chosen by their values.
#include "ops/layout/elements.h"
#include "ops/work.h"

#define SEARCH_NAN INT64_MAX

// An integer that orders elements as their values do. Both zeros give 0, and NaN is above all else.
static inline int64_t search_key(satu_type type, const void *data, size_t index) {
  if (type != SATU_FLOAT32 && type != SATU_FLOAT16 && type != SATU_BFLOAT16)
    return satu_read_integer(type, data, index);
  const float value = type == SATU_FLOAT32   ? satu_read_f32(data, index)
                      : type == SATU_FLOAT16 ? satu_f16_to_float(satu_read_u16(data, index))
                                             : satu_bf16_to_float(satu_read_u16(data, index));
  const int64_t magnitude = satu_float_bits(value) & INT32_MAX;
  return __builtin_isnan(value) ? SEARCH_NAN : value < 0 ? -magnitude : magnitude;
}

static void search_store_index(void *indices, size_t size, size_t at, uint64_t index) {
  memcpy((uint8_t *)indices + at * size, &index, size);
}

static satu_status search_check_input(const satu_op_view *op, satu_error *err) {
  const satu_type type = op->in[0].type;
  const uint32_t numbers =
      SATU_F32 | SATU_F16 | SATU_BF16 | SATU_I8 | SATU_I16 | SATU_I32 | SATU_I64 | SATU_U8 | SATU_U16 | SATU_U32;
  if (SATU_SET(type) & (numbers | SATU_B8)) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "not implemented for %s", satu_type_name(type));
}

static satu_status search_check_indices(const satu_operand *indices, int64_t size, satu_error *err) {
  SATU_TRY(satu_expect_types(indices, "the index output", SATU_I16 | SATU_I32 | SATU_I64, err));
  SATU_REQUIRE(size - 1 <= satu_type_max(indices->type), err, "%s cannot index an axis of size %lld",
               satu_type_name(indices->type), (long long)size);
  return SATU_OK;
}

typedef struct {
  satu_type type;
  int rank;
  size_t elements, index_size, dim[SATU_MAX_RANK];
} where_params;
SATU_RECORD(where_params, SATU_OF(satu_type, type), SATU_OF(int, rank), SATU_OF(size_t, elements, index_size, dim));

static satu_status where_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(search_check_input(op, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_I32 | SATU_I64, err));
  int64_t count = 0;
  for (size_t i = 0, elements = satu_elements(x); i < elements; i++) count += search_key(x->type, x->data, i) != 0;
  return satu_set_shape(&op->out[0], 2, (int64_t[]){count, x->rank}, err);
}

static satu_status where_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_NEW_PARAMS(where_params, p, op, 0, err);
  *p = (where_params){.type = x->type,
                      .rank = x->rank,
                      .elements = satu_elements(x),
                      .index_size = satu_type_size(op->out[0].type),
                      .dim = {0}};
  for (int i = 0; i < x->rank; i++) p->dim[i] = (size_t)x->dim[i];
  return SATU_OK;
}

satu_status satu_where_run(const void *params, const satu_buffers *io, satu_error *err) {
  const where_params *p = params;
  for (size_t i = 0, row = 0; i < p->elements; i++) {
    if (search_key(p->type, io->in[0], i) == 0) continue;
    size_t rest = i;
    for (int axis = p->rank - 1; axis >= 0; rest /= p->dim[axis--])
      search_store_index(io->out[0], p->index_size, row + (size_t)axis, rest % p->dim[axis]);
    row += (size_t)p->rank;
  }
  return SATU_OK;
}

// `infer` has no scratch to hold a set of all values. So the input is taken a block at a time: the block goes into a
// hash table on the stack, and the elements before it are looked up there.
enum { UNIQUE_SLOT_BITS = 10, UNIQUE_SLOTS = 1 << UNIQUE_SLOT_BITS, UNIQUE_BLOCK = UNIQUE_SLOTS / 2 };

typedef struct {
  satu_type type;
  size_t count, index_size;
} unique_params;
SATU_RECORD(unique_params, SATU_OF(satu_type, type), SATU_OF(size_t, count, index_size));

typedef struct {
  satu_type type;
  const void *data;
  uint32_t slots[UNIQUE_SLOTS]; // One more than the first position of a value, or 0.
} unique_table;

// The slot that holds the element's value, or the free one where it belongs. NULL for NaN, which equals nothing.
static uint32_t *unique_slot(unique_table *table, size_t position) {
  const int64_t key = search_key(table->type, table->data, position);
  if (key == SEARCH_NAN && table->type != SATU_INT64) return NULL;
  size_t at = (size_t)((uint64_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - UNIQUE_SLOT_BITS));
  while (table->slots[at] != 0 && search_key(table->type, table->data, table->slots[at] - 1) != key)
    at = (at + 1) % UNIQUE_SLOTS;
  return &table->slots[at];
}

static void unique_load_block(unique_table *table, size_t begin, size_t end) {
  memset(table->slots, 0, sizeof table->slots);
  size_t unseen = 0;
  for (size_t i = begin; i < end; i++) {
    uint32_t *slot = unique_slot(table, i);
    if (!slot || *slot != 0) continue;
    *slot = (uint32_t)i + 1;
    unseen++;
  }
  for (size_t i = 0; i < begin && unseen > 0; i++) {
    uint32_t *slot = unique_slot(table, i);
    if (!slot || *slot <= begin) continue;
    *slot = (uint32_t)i + 1;
    unseen--;
  }
}

// Returns the number of different values. With outputs, it also lists them and each element's place among them.
static size_t unique_scan(const unique_params *p, const void *data, void *const *out) {
  const size_t size = satu_type_size(p->type);
  unique_table table = {.type = p->type, .data = data};
  size_t found = 0;
  for (size_t i = 0; i < p->count; i++) {
    if (i % UNIQUE_BLOCK == 0) unique_load_block(&table, i, satu_min_size(i + UNIQUE_BLOCK, p->count));
    const uint32_t *slot = unique_slot(&table, i);
    const size_t first = slot ? *slot - 1 : i;
    if (out && first == i) {
      memcpy((uint8_t *)out[0] + found * size, (const uint8_t *)data + i * size, size);
      search_store_index(out[1], p->index_size, i, found);
    } else if (out) {
      memcpy((uint8_t *)out[1] + i * p->index_size, (uint8_t *)out[1] + first * p->index_size, p->index_size);
    }
    found += first == i;
  }
  return found;
}

static unique_params unique_params_of(const satu_op_view *op) {
  return (unique_params){
      .type = op->in[0].type, .count = satu_elements(&op->in[0]), .index_size = satu_type_size(op->out[1].type)};
}

static satu_status unique_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(search_check_input(op, err));
  SATU_TRY(satu_expect_passed_on(x, "the input", SATU_PLAIN, &op->out[0], err));
  SATU_TRY(satu_expect_rank(x, "the input", 1, 1, err));
  SATU_TRY(search_check_indices(&op->out[1], x->dim[0], err));
  satu_copy_shape(&op->out[1], x);
  const unique_params p = unique_params_of(op);
  return satu_set_shape(&op->out[0], 1, (int64_t[]){(int64_t)unique_scan(&p, x->data, NULL)}, err);
}

static satu_status unique_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(unique_params, p, op, 0, err);
  *p = unique_params_of(op);
  return SATU_OK;
}

satu_status satu_unique_run(const void *params, const satu_buffers *io, satu_error *err) {
  unique_scan(params, io->in[0], io->out);
  return SATU_OK;
}

typedef struct {
  satu_type type;
  size_t rows, columns, k, index_size;
} top_k_params;
SATU_RECORD(top_k_params, SATU_OF(satu_type, type), SATU_OF(size_t, rows, columns, k, index_size));

typedef struct {
  int64_t key;
  size_t column;
} top_k_entry;

static satu_status top_k_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_TRY(satu_expect_passed_on(x, "the input", SATU_PLAIN, &op->out[0], err));
  SATU_TRY(satu_expect_rank(x, "the input", 1, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_types(&op->in[1], "k", SATU_INDICES, err));
  SATU_TRY(satu_expect_elements(&op->in[1], "k", 1, err));
  SATU_TRY(search_check_indices(&op->out[1], satu_last_dim(x), err));
  const int64_t k = satu_integer_at(&op->in[1], 0);
  SATU_REQUIRE(k >= 0 && k <= satu_last_dim(x), err, "cannot take the top %lld from the last axis of %s", (long long)k,
               satu_shape_text(x).text);
  for (int i = 0; i < 2; i++) {
    satu_copy_shape(&op->out[i], x);
    op->out[i].dim[x->rank - 1] = k;
  }
  return SATU_OK;
}

static satu_status top_k_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  SATU_NEW_PARAMS(top_k_params, p, op, 0, err);
  *p = (top_k_params){.type = x->type,
                      .rows = satu_dims_product(x, 0, x->rank - 1),
                      .columns = (size_t)satu_last_dim(x),
                      .k = (size_t)satu_last_dim(&op->out[0]),
                      .index_size = satu_type_size(op->out[1].type)};
  op->scratch_bytes = p->k * sizeof(top_k_entry);
  return SATU_OK;
}

// Of two equal values the earlier one ranks higher.
static bool top_k_below(top_k_entry a, top_k_entry b) {
  return a.key < b.key || (a.key == b.key && a.column > b.column);
}

// Puts an entry at or below `at` in a heap whose root ranks lowest.
static void top_k_sink(top_k_entry *heap, size_t count, size_t at, top_k_entry entry) {
  for (size_t child = 2 * at + 1; child < count; child = 2 * at + 1) {
    if (child + 1 < count && top_k_below(heap[child + 1], heap[child])) child++;
    if (!top_k_below(heap[child], entry)) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = entry;
}

satu_status satu_top_k_run(const void *params, const satu_buffers *io, satu_error *err) {
  const top_k_params *p = params;
  const size_t size = satu_type_size(p->type);
  top_k_entry *heap = io->scratch;
  for (size_t row = 0; row < p->rows; row++) {
    const uint8_t *in = (const uint8_t *)io->in[0] + row * p->columns * size;
    for (size_t i = p->k; i-- > 0;) top_k_sink(heap, p->k, i, (top_k_entry){search_key(p->type, in, i), i});
    for (size_t i = p->k; i < p->columns; i++) {
      const int64_t key = search_key(p->type, in, i);
      if (key > heap[0].key) top_k_sink(heap, p->k, 0, (top_k_entry){key, i});
    }
    for (size_t left = p->k; left-- > 0;) {
      memcpy((uint8_t *)io->out[0] + (row * p->k + left) * size, in + heap[0].column * size, size);
      search_store_index(io->out[1], p->index_size, row * p->k + left, heap[0].column);
      top_k_sink(heap, left, 0, heap[left]);
    }
  }
  return SATU_OK;
}

#if SATU_ON_HOST
// Each block of the input that may hold a new value is compared with all that precedes it.
static double unique_work(const satu_op_view *op) {
  const satu_operand *x = &op->in[0];
  const double values = (double)(UINT64_C(1) << satu_min_size(satu_type_bits(x->type), 32));
  return 8 * satu_amount(x) * satu_lesser(satu_amount(x) / UNIQUE_BLOCK, values);
}
#endif

const satu_op_methods satu_where = {.infer = where_infer, .prepare = where_prepare};
static const satu_option unique_fields[] = {SATU_IMPLIED(OUTPUT_TYPE, 0, "idx_out_type")};
static const satu_options_layout unique_layout = SATU_LAYOUT(table, satu_op_options, unique_fields, NULL);

const satu_op_methods satu_unique = {.options = &unique_layout,
                                     .infer = unique_infer,
                                     .prepare = unique_prepare,
                                     SATU_ON_HOSTS(.inference_work = unique_work, .work = unique_work)};
const satu_op_methods satu_top_k = {.infer = top_k_infer, .prepare = top_k_prepare};
