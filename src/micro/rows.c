// The rows for any type, the tuned ones, and the table of them all. Each is an object of its own for the linker.
#include "micro/row.h"
#include "wire/compression.h"

#define ROWS_UNWRAP(...) __VA_ARGS__
#define SATU_ROW(id, name, code, methods, arity, fields, runs)                     \
  const satu_op satu_micro_about_##id = {SATU_OP_##id, (const char[]){name}, code, \
                                         &(methods),   ROWS_UNWRAP arity,    ROWS_UNWRAP fields};
#include "ops/rows.inc"

#define ROWS_BUILDER(id)                                                                                    \
  ((id) == SATU_OP_IF || (id) == SATU_OP_STABLEHLO_CASE || (id) == SATU_OP_WHILE || (id) == SATU_OP_CALL || \
           (id) == SATU_OP_CALL_ONCE || (id) == SATU_OP_STABLEHLO_COMPOSITE                                 \
       ? satu_micro_build_call                                                                              \
   : (id) == SATU_OP_VAR_HANDLE || (id) == SATU_OP_READ_VARIABLE || (id) == SATU_OP_ASSIGN_VARIABLE         \
       ? satu_micro_build_variable                                                                          \
       : NULL)
#define ROWS_DEFINE(id, form) SATU_MICRO_EXTERN(id, form) const satu_micro_op satu_micro_##id##_##form

#define SATU_RUN(families, function) {families, function},
#define SATU_ROW(id, name, code, methods, arity, fields, ...)                                    \
  ROWS_DEFINE(id, any) = {&satu_micro_about_##id, .runs = (const satu_op_run[]){__VA_ARGS__{0}}, \
                          .build = ROWS_BUILDER(SATU_OP_##id)};
#include "ops/rows.inc"
#undef SATU_RUN

#define ROWS_TUNED(id, form, family, prepare, run) \
  ROWS_DEFINE(id, form) = {&satu_micro_about_##id, {SATU_SET(family), run}, .tuned = (prepare)};
SATU_MICRO_KERNELS(ROWS_TUNED)

#define ROWS_FEATURE(id, code, ...) \
  ROWS_DEFINE(id, any) = {&(const satu_op){SATU_OP_REGISTERED, SATU_ON_HOST ? #id : NULL, code}, __VA_ARGS__}
ROWS_FEATURE(DYNAMIC_SHAPES, SATU_MICRO_DYNAMIC_CODE, .build = satu_micro_build_dynamic);
ROWS_FEATURE(CUSTOM, SATU_MICRO_CUSTOM_CODE, .open_custom = satu_micro_open_custom);
ROWS_FEATURE(UNSORTED_OPERATORS, SATU_MICRO_UNSORTED_CODE, .build = satu_micro_build_order);
ROWS_FEATURE(ALIASES, SATU_MICRO_ALIAS_CODE, .open_alias = satu_micro_open_alias);
ROWS_FEATURE(FLOAT16, SATU_MICRO_HALF_CODE, .build = satu_micro_prepare_halves);
ROWS_FEATURE(SPARSE_WEIGHTS, SATU_MICRO_SPARSE_CODE, .densify = satu_densify);
ROWS_FEATURE(COMPRESSED_WEIGHTS, SATU_MICRO_COMPRESSED_CODE, .densify = satu_decompress);

#define ROWS_LIST_TUNED(id, form, ...) SATU_MICRO_LIST(id, form)
#define SATU_ROW(id, ...) SATU_MICRO_LIST(id, any)
const satu_micro_op *const satu_micro_all_ops[] = {&satu_micro_DYNAMIC_SHAPES_any,
                                                   &satu_micro_CUSTOM_any,
                                                   &satu_micro_UNSORTED_OPERATORS_any,
                                                   &satu_micro_SPARSE_WEIGHTS_any,
                                                   &satu_micro_COMPRESSED_WEIGHTS_any,
                                                   &satu_micro_ALIASES_any,
                                                   &satu_micro_FLOAT16_any,
                                                   SATU_MICRO_KERNELS(ROWS_LIST_TUNED)
#include "ops/rows.inc"
                                                       NULL};
