// TensorFlow's tensor lists, in which loops gather their results.
//
// A list is one tensor whose first axis counts the items, so they all have one shape. An item that was never set is
// zeros. Until the first is set, sizes that the file leaves open are 0, and the list holds no elements.
#include "ops/layout/indices.h"

typedef struct {
  satu_type index_type;
  size_t length, item_bytes; // Of the list that is read, or else of the one that is made.
  size_t kept_bytes;         // What the output takes over from input 0. The rest starts as zeros.
  size_t picks;
} list_params;
SATU_RECORD(list_params, SATU_OF(satu_type, index_type), SATU_OF(size_t, length, item_bytes, kept_bytes, picks));

static satu_status list_expect(const satu_operand *list, const satu_operand *item, satu_error *err) {
  SATU_TRY(satu_expect_same_type(list, "the list", SATU_PLAIN, item, err));
  return satu_expect_rank(list, "the list", 1, SATU_MAX_RANK, err);
}

static satu_status list_expect_number(const satu_operand *x, const char *what, satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, SATU_I32 | SATU_I64, err));
  return satu_expect_elements(x, what, 1, err);
}

// Shapes `out` as `count` items of the given rank and sizes.
static satu_status list_shape(satu_operand *out, int64_t count, int rank, const int64_t *sizes, satu_error *err) {
  int64_t dims[SATU_MAX_RANK + 1] = {count};
  memcpy(dims + 1, sizes, (size_t)rank * sizeof *dims);
  return satu_set_shape(out, rank + 1, dims, err);
}

// The same from an element_shape: a vector in which -1 is open, or the scalar -1 if the rank is open too.
static satu_status list_shape_as_stated(satu_operand *out, int64_t count, const satu_operand *stated, satu_error *err) {
  int64_t sizes[SATU_MAX_RANK] = {0};
  SATU_TRY(satu_expect_types(stated, "the items' shape", SATU_I32 | SATU_I64, err));
  SATU_REQUIRE(stated->rank <= 1 && satu_elements(stated) < SATU_MAX_RANK, err, "items cannot have a shape of shape %s",
               satu_shape_text(stated).text);
  for (size_t i = 0; i < satu_elements(stated); i++) sizes[i] = satu_max(satu_integer_at(stated, i), 0);
  return list_shape(out, count, (int)satu_elements(stated), sizes, err);
}

// The list as it is read: one without elements takes the shape that the reader states, if that is whole.
static satu_status list_as_read(const satu_op_view *op, const satu_operand *stated, satu_operand *list,
                                satu_error *err) {
  *list = op->in[0];
  SATU_TRY(list_expect(list, &op->out[0], err));
  if (satu_dims_product(list, 1, list->rank) > 0) return SATU_OK;
  satu_operand shaped = *list;
  SATU_TRY(list_shape_as_stated(&shaped, list->dim[0], stated, err));
  if (satu_dims_product(&shaped, 1, shaped.rank) > 0) *list = shaped;
  return SATU_OK;
}

static satu_status list_infer_with_item(satu_op_view *op, const satu_operand *item, int64_t count, satu_error *err) {
  const satu_operand *list = &op->in[0];
  SATU_TRY(satu_expect_same_type(item, "the item", SATU_PLAIN, &op->out[0], err));
  SATU_TRY(list_shape(&op->out[0], count, item->rank, item->dim, err));
  satu_operand before = op->out[0];
  before.dim[0] = list->dim[0];
  SATU_REQUIRE(satu_elements(list) == 0 || satu_same_shape(list, &before), err,
               "an item of shape %s does not join the list %s: all must have one shape", satu_shape_text(item).text,
               satu_shape_text(list).text);
  return SATU_OK;
}

static satu_status list_new_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(list_expect_number(&op->in[1], "the length", err));
  op->family = (satu_family)op->out[0].type;
  const int64_t count = op->op->id == SATU_OP_LIST_RESERVE ? satu_integer_at(&op->in[1], 0) : 0;
  return list_shape_as_stated(&op->out[0], count, &op->in[0], err);
}

// For the operators that make one list from another.
static satu_status list_change_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *list = &op->in[0];
  const satu_op_id id = op->op->id;
  SATU_TRY(list_expect(list, &op->out[0], err));
  if (id == SATU_OP_LIST_FROM_TENSOR) return satu_set_shape(&op->out[0], list->rank, list->dim, err);
  if (id == SATU_OP_LIST_PUSH) return list_infer_with_item(op, &op->in[1], list->dim[0] + 1, err);
  SATU_TRY(list_expect_number(&op->in[1], id == SATU_OP_LIST_RESIZE ? "the length" : "the index", err));
  if (id == SATU_OP_LIST_SET) return list_infer_with_item(op, &op->in[2], list->dim[0], err);
  const int64_t number = satu_integer_at(&op->in[1], 0);
  if (id == SATU_OP_LIST_RESIZE) return list_shape(&op->out[0], number, list->rank - 1, list->dim + 1, err);
  return list_infer_with_item(op, &op->in[2], satu_max(list->dim[0], satu_add_saturated(number, 1)), err);
}

static satu_status list_stack_infer(satu_op_view *op, satu_error *err) {
  satu_operand list;
  SATU_TRY(list_as_read(op, &op->in[1], &list, err));
  satu_copy_shape(&op->out[0], &list);
  return SATU_OK;
}

static satu_status list_make_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *out = &op->out[0];
  SATU_NEW_PARAMS(list_params, p, op, 0, err);
  p->index_type = op->in[1].type;
  p->length = (size_t)out->dim[0];
  p->item_bytes = satu_bytes(out) / p->length;
  if (op->op->id != SATU_OP_LIST_RESERVE) p->kept_bytes = satu_min_size(satu_bytes(&op->in[0]), satu_bytes(out));
  if (op->in_count == 2 && op->op->id != SATU_OP_LIST_PUSH && p->kept_bytes == satu_bytes(out)) op->view_of = 0;
  return SATU_OK;
}

satu_status satu_list_make_run(const void *params, const satu_buffers *io, satu_error *err) {
  const list_params *p = params;
  if (p->kept_bytes > 0 && io->out[0] != io->in[0]) memcpy(io->out[0], io->in[0], p->kept_bytes);
  memset((uint8_t *)io->out[0] + p->kept_bytes, 0, p->length * p->item_bytes - p->kept_bytes);
  return SATU_OK;
}

static satu_status list_put(const list_params *p, const satu_buffers *io, const void *item, size_t index) {
  SATU_TRY(satu_list_make_run(p, io, NULL));
  memcpy((uint8_t *)io->out[0] + index * p->item_bytes, item, p->item_bytes);
  return SATU_OK;
}

satu_status satu_list_push_run(const void *params, const satu_buffers *io, satu_error *err) {
  return list_put(params, io, io->in[1], ((const list_params *)params)->length - 1);
}

satu_status satu_list_set_run(const void *params, const satu_buffers *io, satu_error *err) {
  const list_params *p = params;
  size_t index;
  SATU_TRY(satu_read_index(p->index_type, io->in[1], 0, p->length, &index, err));
  return list_put(p, io, io->in[2], index);
}

// One index gives an item, and a vector of them gives a stack.
static satu_status list_get_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *indices = &op->in[1];
  satu_operand list;
  SATU_TRY(satu_expect_types(indices, "the index", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_rank(indices, "the index", 0, 1, err));
  SATU_TRY(list_as_read(op, &op->in[2], &list, err));
  if (indices->rank == 0) return satu_set_shape(&op->out[0], list.rank - 1, list.dim + 1, err);
  return list_shape(&op->out[0], indices->dim[0], list.rank - 1, list.dim + 1, err);
}

static satu_status list_read_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(list_params, p, op, 0, err);
  p->length = (size_t)op->in[0].dim[0];
  if (op->op->id == SATU_OP_LIST_LENGTH) return SATU_OK;
  p->index_type = op->in[1].type;
  p->picks = satu_elements(&op->in[1]);
  p->item_bytes = satu_bytes(&op->out[0]) / p->picks;
  p->kept_bytes = satu_bytes(&op->in[0]);
  return SATU_OK;
}

satu_status satu_list_get_run(const void *params, const satu_buffers *io, satu_error *err) {
  const list_params *p = params;
  if (p->kept_bytes == 0) memset(io->out[0], 0, p->picks * p->item_bytes);
  for (size_t i = 0, index; i < p->picks; i++) {
    SATU_TRY(satu_read_index(p->index_type, io->in[1], i, p->length, &index, err));
    if (p->kept_bytes > 0)
      memcpy((uint8_t *)io->out[0] + i * p->item_bytes, (const uint8_t *)io->in[0] + index * p->item_bytes,
             p->item_bytes);
  }
  return SATU_OK;
}

static satu_status list_length_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_rank(&op->in[0], "the list", 1, SATU_MAX_RANK, err));
  op->family = (satu_family)op->out[0].type;
  return satu_set_shape(&op->out[0], 0, op->in[0].dim, err);
}

satu_status satu_list_length_run(const void *params, const satu_buffers *io, satu_error *err) {
  *(int32_t *)io->out[0] = (int32_t)((const list_params *)params)->length;
  return SATU_OK;
}

const satu_op_methods satu_list_new = {.infer = list_new_infer, .prepare = list_make_prepare};
const satu_op_methods satu_list_change = {.infer = list_change_infer, .prepare = list_make_prepare};
const satu_op_methods satu_list_stack = {.infer = list_stack_infer, .prepare = list_make_prepare};
const satu_op_methods satu_list_get = {.infer = list_get_infer, .prepare = list_read_prepare};
const satu_op_methods satu_list_length = {.infer = list_length_infer, .prepare = list_read_prepare};
