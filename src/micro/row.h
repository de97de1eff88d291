// The rows of the interpreter's table.
#ifndef SATU_MICRO_ROW_H
#define SATU_MICRO_ROW_H

#include "micro/kernels/kernels.h"
#include "satu/micro.h"

typedef struct satu_micro_builder satu_micro_builder;
typedef struct satu_micro_node satu_micro_node;
typedef satu_status satu_micro_build_fn(satu_micro_builder *b, satu_micro_node *node);

// Rows for what a model may need besides operators have these in place of a builtin code.
enum {
  SATU_MICRO_DYNAMIC_CODE = SATU_NO_CODE + 1,
  SATU_MICRO_CUSTOM_CODE,
  SATU_MICRO_UNSORTED_CODE,
  SATU_MICRO_ALIAS_CODE,
  SATU_MICRO_HALF_CODE,
  SATU_MICRO_COMPRESSED_CODE,
  SATU_MICRO_SPARSE_CODE
};

struct satu_micro_op {
  const satu_op *op;            // Its own `runs` are empty, so that it links none.
  satu_op_run run;              // For one family,
  const satu_op_run *runs;      // or for all, up to an entry without families.
  satu_micro_prepare_fn *tuned; // Stands in for the operator's `prepare`.
  satu_micro_build_fn *build;   // For what the interpreter carries out itself.
  union {
    satu_status (*densify)(const satu_schema_tensor *tensor, void *dense, satu_error *err);
    // The row through which a caller's operator runs, with its options set. NULL if the second table lacks the name.
    const satu_micro_op *(*find_custom)(const satu_micro_node *node, void *options);
    // Sets the node's row and its options, if the file names the operator by an alias and the table has that.
    satu_status (*open_alias)(satu_micro_node *node, satu_error *err);
  };
};

#define SATU_ROW(id, ...) extern const satu_op satu_micro_about_##id;
#include "ops/rows.inc"

satu_micro_build_fn satu_micro_build_call, satu_micro_build_variable, satu_micro_build_dynamic, satu_micro_build_order;
satu_micro_build_fn satu_micro_prepare_halves; // In place of satu_micro_prepare_node.
satu_status satu_micro_open_alias(satu_micro_node *node, satu_error *err);
const satu_micro_op *satu_micro_find_custom(const satu_micro_node *node, void *options);

// Fills `values` with what an input would hold that dictates the stored shape of output 0. False if it does not.
bool satu_micro_guess_sizes(const satu_op_view *view, int input, int64_t values[SATU_MAX_RANK]);

#endif
