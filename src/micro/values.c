// What configuring knows of tensors: constants, state, and those that the planner will place.
#include "micro/builder.h"
#include "ops/check.h"

const satu_micro_shape satu_micro_handle_shape = {0};

satu_status satu_micro_find_feature(satu_micro_builder *b, int32_t code, const satu_micro_op **row) {
  *row = satu_micro_feature(b->micro, code);
  if (*row) satu_micro_note_row(b, *row, -1);
  if (*row) return SATU_OK;
  return satu_fail(b->err, SATU_UNSUPPORTED, "the table lacks the row %s",
                   code == SATU_MICRO_DYNAMIC_CODE  ? "DYNAMIC_SHAPES"
                   : code == SATU_MICRO_SPARSE_CODE ? "SPARSE_WEIGHTS"
                                                    : "COMPRESSED_WEIGHTS");
}

satu_status satu_micro_charge(satu_micro_builder *b, size_t work) {
  if (work >= b->work_left)
    return satu_fail(b->err, SATU_UNSUPPORTED, "its calls and shared tables expand past the limit for its size");
  b->work_left -= work + 1;
  return SATU_OK;
}

static satu_status values_read(satu_micro_builder *b, int32_t index, satu_schema_tensor *tensor) {
  SATU_TRY(satu_schema_read_tensor(&b->schema, &b->scope->source, (size_t)index, tensor, b->err));
  const satu_operand *x = &tensor->operand;
  if (tensor->unsupported) return satu_fail(b->err, SATU_UNSUPPORTED, "tensor %d has %s", index, tensor->unsupported);
  return satu_micro_charge(b, ((size_t)x->quant.count + x->string_bytes) / 16);
}

satu_status satu_micro_read_stored(satu_micro_builder *b, int32_t index, satu_operand *x) {
  satu_schema_tensor tensor;
  SATU_TRY(values_read(b, index, &tensor));
  *x = tensor.operand;
  return SATU_OK;
}

satu_status satu_micro_add_state(satu_micro_builder *b, satu_micro_state wanted, void **data) {
  satu_micro_state *state = wanted.key ? b->micro->states : NULL;
  while (state && (state->key != wanted.key || state->bytes != wanted.bytes)) state = state->next;
  if (!state) {
    state = SATU_MICRO_KEEP(&b->memory, satu_micro_state, 0);
    if (!wanted.data) wanted.data = satu_micro_take(&b->memory, &b->memory.kept, wanted.bytes, NULL);
    if (!state || !wanted.data) return satu_no_memory(b->err);
    *state = wanted;
    state->next = b->micro->states;
    b->micro->states = state;
  }
  *data = state->data;
  return SATU_OK;
}

// Constants are used where they lie, unless they are sparse, int2 or compressed, or the file does not align them.
static satu_status values_read_constant(satu_micro_builder *b, const satu_schema_tensor *tensor, satu_operand *x) {
  const bool compressed = satu_table_present(tensor->compressed), sparse = compressed || satu_needs_densifying(tensor);
  if (SATU_ON_HOST && compressed && tensor->stored.count >= satu_bytes(x)) // A board would take them for values.
    return satu_fail(b->err, SATU_UNSUPPORTED, "a compressed tensor's indices take no less room than its values");
  x->data = tensor->stored.data;
  if (!sparse && ((uintptr_t)x->data & (satu_min_size(satu_type_size(x->type), 8) - 1)) == 0) return SATU_OK;
  const satu_micro_op *row = NULL;
  if (sparse)
    SATU_TRY(satu_micro_find_feature(b, compressed ? SATU_MICRO_COMPRESSED_CODE : SATU_MICRO_SPARSE_CODE, &row));
  void *copy = satu_micro_take(&b->memory, &b->memory.kept, satu_bytes(x), NULL);
  if (!copy) return satu_no_memory(b->err);
  x->data = copy;
  if (row) return row->densify(tensor, copy, b->err);
  memcpy(copy, tensor->stored.data, satu_bytes(x));
  return SATU_OK;
}

satu_status satu_micro_read_input(satu_micro_builder *b, int32_t index, bool updated, satu_operand *x,
                                  satu_micro_value **result) {
  static const int64_t nothing = INT64_C(8) << 32; // As strings: a count of 0, and one offset.
  satu_schema_tensor tensor;
  SATU_TRY(values_read(b, index, &tensor));
  *x = tensor.operand;
  satu_micro_value *value = *result = b->scope->values[index];
  if (!value) {
    const bool state = tensor.variable || updated;
    if (tensor.constant) {
      SATU_TRY(values_read_constant(b, &tensor, x));
      if (!state && x->data == tensor.stored.data) return SATU_OK;
    } else if (!state) {
      SATU_REQUIRE(satu_elements(x) == 0, b->err, "tensor %d is read, but nothing has given it a value", index);
      x->data = &nothing;
      x->string_bytes = sizeof nothing;
      return SATU_OK;
    }
    value = *result = b->scope->values[index] = SATU_MICRO_BORROW(&b->memory, satu_micro_value, 1);
    if (!value) return satu_no_memory(b->err);
    value->data = (void *)x->data;
    value->known = !state;
    if (state) {
      SATU_TRY(satu_expect_types(x, "a variable tensor", SATU_PLAIN, b->err));
      const satu_micro_state wanted = {.bytes = satu_bytes(x),
                                       .initial = x->data,
                                       .key = b->scope->source.tensors.offsets.data + 4 * (size_t)index,
                                       .fill = x->type == SATU_INT8 ? (uint8_t)satu_zero_point(x, 0) : 0};
      SATU_TRY(satu_micro_add_state(b, wanted, &value->data));
    }
  }
  SATU_REQUIRE(value->root || value->data, b->err, "it reads its own output, tensor %d", index);
  if (updated && (value->known || value->shared))
    return satu_fail(b->err, SATU_UNSUPPORTED, "it updates tensor %d, whose bytes are shared", index);
  if (updated && value->buffer.first == 0) value->buffer.last = SATU_MICRO_END; // The caller reads the input back.
  satu_micro_load_shape(x, value->shape);
  x->data = value->known ? value->data : NULL;
  return SATU_OK;
}

satu_status satu_micro_define(satu_micro_builder *b, int32_t tensor, satu_micro_value *value) {
  if (!value) return satu_no_memory(b->err);
  SATU_REQUIRE(!b->scope->values[tensor], b->err, "tensor %d gets a value twice", tensor);
  b->scope->values[tensor] = value;
  return SATU_OK;
}

satu_status satu_micro_give_shape(satu_micro_builder *b, satu_micro_value *value, const satu_operand *x) {
  value->shape = SATU_MICRO_KEEP(&b->memory, satu_micro_shape, 0);
  if (!value->shape) return satu_no_memory(b->err);
  satu_micro_store_shape(value->shape, x);
  value->shape->capacity = (uint32_t)satu_min_size(satu_bytes(x), SATU_MICRO_MAX_BYTES);
  return SATU_OK;
}

satu_status satu_micro_note_shape(satu_micro_builder *b, int32_t index, const satu_operand *x) {
  satu_schema_tensor tensor;
  SATU_TRY(values_read(b, index, &tensor));
  if (satu_same_shape(x, &tensor.operand) && x->type != SATU_STRING) return SATU_OK;
  return satu_micro_give_shape(b, b->scope->values[index], x);
}

satu_status satu_micro_plan(satu_micro_builder *b, satu_micro_value *value, size_t bytes) {
  if (!value) return satu_no_memory(b->err);
  if (b->buffer_count++ == SATU_MICRO_MAX_BUFFERS || bytes >= SATU_MICRO_MAX_BYTES - b->buffer_bytes)
    return satu_fail(b->err, SATU_UNSUPPORTED, "the tensors pass the limit of %d, or of 1 GiB in all",
                     SATU_MICRO_MAX_BUFFERS);
  b->buffer_bytes += bytes;
  value->root = value;
  value->buffer.bytes = bytes;
  value->buffer.first = value->buffer.last = b->time;
  *b->buffers_tail = &value->buffer;
  b->buffers_tail = &value->buffer.next;
  return SATU_OK;
}

void *satu_micro_use(const satu_micro_builder *b, satu_micro_value *value) {
  if (!value->root) return value->data;
  if (value->root->buffer.last < b->time) value->root->buffer.last = b->time;
  return value;
}
