#include "ops/op.h"

// Firmware has a table of its own, with only what it uses.
#if SATU_ON_HOST
#include <assert.h>

#define SATU_RUN(families, function) {families, function},
#define SATU_ROW(row_id, row_name, row_code, row_methods, arity, fields, ...)                          \
  {SATU_OP_##row_id,        row_name, row_code, &(row_methods), SATU_UNPACK arity, SATU_UNPACK fields, \
   .runs = {__VA_ARGS__{0}}},
static const satu_op op_table[] = {
#include "ops/rows.inc"
};
#undef SATU_RUN

const satu_op *satu_op_get(satu_op_id id) { return &op_table[id]; }

const satu_op *satu_op_find(const satu_schema_operator *source) {
  const satu_op *found = NULL;
  for (const satu_op *op = op_table; op < op_table + SATU_OP_COUNT; op++) {
    if (op->code != source->code || op->code == SATU_NO_CODE) continue;
    if (op->code == SATU_CODE_CUSTOM && !satu_string_equal(source->custom_name, satu_string_of(op->name))) continue;
    if (source->inputs.count >= (size_t)op->min_inputs && source->inputs.count <= (size_t)op->max_inputs) return op;
    if (!found) found = op;
  }
  return found;
}

satu_run_fn *satu_op_run_for(const satu_op *op, satu_family family) {
  for (int i = 0; op->runs[i].run; i++)
    if (op->runs[i].families & SATU_SET(family)) return op->runs[i].run;
  return NULL;
}

const void *satu_checked_options(const satu_op *op, const void *options, const char *type) {
  assert(!op->methods->options || __builtin_strcmp(op->methods->options->type, type) == 0);
  return options;
}

const void *satu_checked_params(const satu_op_view *op, const char *type) {
  assert(op->params_record && __builtin_strcmp(op->params_record->name, type) == 0);
  return op->params;
}

satu_status satu_op_infer(satu_op_view *op, satu_error *err) {
  op->family = op->in_count > 0 ? (satu_family)op->in[0].type : op->out_count > 0 ? (satu_family)op->out[0].type : 0;
  op->view_of = -1;
  SATU_TRY(op->op->methods->infer(op, err));
  if (satu_op_run_for(op->op, op->family)) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "not implemented for %s",
                   op->family == SATU_DYNAMIC_RANGE ? "quantized weights with float activations"
                                                    : satu_type_name((satu_type)op->family));
}
#endif
