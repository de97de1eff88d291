// Joins: the variables of loops, the results of branches, and resource variables.
#include "micro/builder.h"

typedef struct {
  const satu_micro_shape *from;
  satu_micro_shape *to;
} micro_move_params;
SATU_OPAQUE_RECORD(micro_move_params, 8);

static satu_status moves_run(const void *params, const satu_buffers *io, satu_error *err) {
  const micro_move_params *p = params;
  if (p->from->rank < 0) return satu_fail(err, SATU_BAD_DATA, "the variable is read before it is assigned");
  if (p->from->bytes > p->to->capacity)
    return satu_fail(err, SATU_BAD_DATA, "a value of %u bytes passes its tensor's capacity of %u",
                     (unsigned)p->from->bytes, (unsigned)p->to->capacity);
  memmove(p->to, p->from, offsetof(satu_micro_shape, capacity));
  memmove(io->out[0], io->in[0], p->from->bytes);
  return SATU_OK;
}

satu_status satu_micro_read_value(satu_micro_builder *b, int32_t tensor, satu_type *type, satu_micro_value **value) {
  satu_operand x;
  SATU_TRY(satu_micro_read_input(b, tensor, false, &x, value));
  *type = x.type;
  if (!*value) {
    *value = SATU_MICRO_BORROW(&b->memory, satu_micro_value, 1);
    if (!*value) return satu_no_memory(b->err);
    (*value)->data = (void *)x.data;
    (*value)->known = true;
  }
  return (*value)->shape ? SATU_OK : satu_micro_give_shape(b, *value, &x);
}

satu_status satu_micro_add_join(satu_micro_builder *b, const satu_micro_shape *shape, satu_micro_value **result) {
  satu_micro_value *join = *result = SATU_MICRO_BORROW(&b->memory, satu_micro_value, 1);
  satu_micro_shape *own = SATU_MICRO_KEEP(&b->memory, satu_micro_shape, 0);
  if (!join || !own) return satu_no_memory(b->err);
  *own = *shape;
  join->shape = own;
  join->join = b->join_count;
  join->dynamic = b->dynamic_joins >> join->join & 1;
  b->join_count += b->join_count < 63;
  return SATU_OK;
}

satu_status satu_micro_assign(satu_micro_builder *b, satu_micro_value *from, size_t capacity,
                              satu_micro_value **result) {
  if (satu_micro_is_handle(from)) return satu_fail(b->err, SATU_UNSUPPORTED, "which resource it uses depends on data");
  if (!*result) {
    SATU_TRY(satu_micro_add_join(b, from->shape, result));
    (*result)->dynamic |= from->dynamic;
  }
  satu_micro_value *join = *result;
  satu_micro_shape *shape = join->shape;
  if (!join->dynamic && (from->dynamic || memcmp(shape, from->shape, offsetof(satu_micro_shape, capacity)) != 0)) {
    b->dynamic_joins |= UINT64_C(1) << join->join;
    return SATU_UNSUPPORTED; // No failure: configuring starts again.
  }
  micro_move_params *p = SATU_MICRO_KEEP(&b->memory, micro_move_params, 0);
  if (!p) return satu_no_memory(b->err);
  *p = (micro_move_params){from->shape, shape};
  satu_micro_step_record *step;
  SATU_TRY(satu_micro_add_step(b, moves_run, p, 1, 1, &step));
  if (!join->root) SATU_TRY(satu_micro_plan(b, join, shape->capacity));
  step->ports[0] = satu_micro_use(b, from);
  step->ports[1] = satu_micro_use(b, join);
  capacity = satu_max_size(satu_max_size(capacity, b->least_capacity), from->shape->capacity);
  if (!join->dynamic || capacity <= shape->capacity) return SATU_OK;
  if (capacity - shape->capacity >= SATU_MICRO_MAX_BYTES - b->buffer_bytes)
    return satu_fail(b->err, SATU_UNSUPPORTED, "the tensors pass the limit of 1 GiB in all");
  b->buffer_bytes += capacity - shape->capacity;
  join->buffer.bytes = shape->capacity = (uint32_t)capacity;
  return SATU_OK;
}
