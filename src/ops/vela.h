// The custom operator `ethos-u`, into which Arm's Vela compiles a part of a model. Its inputs are a command stream, the
// weights, two scratch tensors that nothing gives a value, and then the part's own inputs.
//
// The command stream has no address for those inputs or for the outputs. It expects them inside the scratch, at the
// offsets in the file's OfflineMemoryAllocation. So the operator gets one block of scratch that is laid out like that,
// and its tensors are copied in and out around each run.
#ifndef SATU_OPS_VELA_H
#define SATU_OPS_VELA_H

#include "ops/op.h"

#define SATU_VELA_NAME "ethos-u"
enum { SATU_VELA_SCRATCH = 2, SATU_VELA_SCRATCH_COUNT = 2 }; // The first such input, and how many.

// The same bytes on every target.
typedef struct {
  uint32_t block_bytes; // A multiple of 16.
  uint32_t scratch_bytes[SATU_VELA_SCRATCH_COUNT];
  int32_t offsets[]; // In the block, per input and output. -1 for one that lies elsewhere.
} satu_vela_plan;

// The size of the operator's plan, or 0 if it is not Vela's. The caller then treats the scratch inputs as absent.
size_t satu_vela_plan_bytes(const satu_schema_operator *source);

satu_status satu_vela_read_plan(const satu_schema_subgraph *subgraph, const satu_schema_operator *source,
                                satu_vela_plan *plan, satu_error *err);

// What the operator is shown of a view's input or output. The plan may be NULL.
satu_operand satu_vela_operand(const satu_vela_plan *plan, const satu_op_view *view, int port);

// Fails if a tensor of an inferred view has outgrown the block. The plan may be NULL.
satu_status satu_vela_check_sizes(const satu_vela_plan *plan, const satu_op_view *view, satu_error *err);

#endif
