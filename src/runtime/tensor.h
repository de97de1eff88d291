// A value of a session, with its current shape and place.
#ifndef SATU_RUNTIME_TENSOR_H
#define SATU_RUNTIME_TENSOR_H

#include "base/operand.h"
#include "os/pager.h"

typedef enum {
  SATU_ROLE_INTERNAL,
  SATU_ROLE_INPUT,
  SATU_ROLE_OUTPUT,
  SATU_ROLE_STATE,
  SATU_ROLE_READ_ONLY, // An input of a custom operator, or state that only the runtime may change.
  SATU_ROLE_SHAPING,   // An output of a custom operator, during `infer`.
} satu_role;

// The memory that a session holds for tensors, scratch and state.
typedef struct {
  uint64_t limit, used; // A limit of 0 is none.
} satu_budget;

// As satu_allocation_reserve and satu_allocation_free. A NULL budget has no limit.
satu_status satu_budget_reserve(satu_budget *budget, satu_allocation *block, size_t bytes, satu_error *err);
void satu_budget_free(satu_budget *budget, satu_allocation *block);

struct satu_tensor {
  satu_operand operand; // Its `data` is unused.
  void *data;
  satu_allocation own;
  size_t bound_capacity;
  bool bound;  // `data` is the caller's buffer.
  bool shaped; // False while the shape is unknown.
  satu_role role;
  const char *name, *alias;
  satu_budget *budget; // For `own`.
  satu_pager *pager;   // For the data of an outline's constant, which a model may have unloaded.
};

// Gives the tensor the shape, and memory for it. Its contents are then undefined, unless the size is as before.
satu_status satu_tensor_reshape(satu_tensor *tensor, const satu_operand *shape, satu_error *err);

// Also copies the elements, which must lie elsewhere.
satu_status satu_tensor_assign(satu_tensor *tensor, const satu_operand *shape, const void *data, satu_error *err);

// Reshapes, and fills with zero bytes or empty strings. State of type int8 gets its zero point.
satu_status satu_tensor_clear(satu_tensor *tensor, const satu_operand *shape, satu_error *err);

// The tensor's shape and elements in `region`, as float32 if it is quantized or float16.
satu_status satu_tensor_copy_reals(const satu_tensor *tensor, satu_region *region, satu_operand *copy, satu_error *err);

// An element of such a copy, unless it holds strings. A complex element counts as two.
double satu_number_at(const satu_operand *x, size_t index);

#endif
