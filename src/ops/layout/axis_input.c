// TensorFlow's ConcatV2 and GatherV2: CONCATENATION and GATHER, with the axis as a last input and not as an option.
#include "ops/layout/concatenation.h"
#include "ops/layout/elements.h"
#include "ops/layout/gather.h"

typedef satu_status axis_input_method(satu_op_view *op, satu_error *err);

static const satu_option axis_input_fields[] = {SATU_KEY(satu_gather_options, batch_dims, INT32, "batch_dims")};
static const satu_options_layout axis_input_layout = SATU_LAYOUT(map, satu_gather_options, axis_input_fields, NULL);

// Calls a method of the builtin, on the view that it would have.
static satu_status axis_input_call(satu_op_view *op, axis_input_method *method, satu_error *err) {
  const satu_operand *given = &op->in[op->in_count - 1];
  SATU_TRY(satu_expect_types(given, "the axis", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_elements(given, "the axis", 1, err));
  if (!given->data) return satu_fail(err, SATU_UNSUPPORTED, "an axis that is not a constant is not implemented");
  const int32_t axis = (int32_t)satu_clamp(satu_integer_at(given, 0), INT32_MIN, INT32_MAX);
  const void *own = op->options;
  const satu_concatenation_options concatenation = {.axis = axis};
  const satu_gather_options gather = {.axis = axis, .batch_dims = ((const satu_gather_options *)own)->batch_dims};
  op->options = op->op->id == SATU_OP_GATHER_BY_INPUT ? (const void *)&gather : &concatenation;
  op->in_count--;
  const satu_status status = method(op, err);
  op->in_count++;
  op->options = own;
  return status;
}

#define AXIS_INPUT_METHOD(name, method) \
  static satu_status name(satu_op_view *op, satu_error *err) { return axis_input_call(op, method, err); }
AXIS_INPUT_METHOD(axis_input_concatenation_infer, satu_concatenation.infer)
AXIS_INPUT_METHOD(axis_input_concatenation_prepare, satu_concatenation.prepare)
AXIS_INPUT_METHOD(axis_input_gather_infer, satu_gather.infer)
AXIS_INPUT_METHOD(axis_input_gather_prepare, satu_gather.prepare)

const satu_op_methods satu_concatenation_by_input = {.infer = axis_input_concatenation_infer,
                                                     .prepare = axis_input_concatenation_prepare};
const satu_op_methods satu_gather_by_input = {
    .options = &axis_input_layout, .infer = axis_input_gather_infer, .prepare = axis_input_gather_prepare};
