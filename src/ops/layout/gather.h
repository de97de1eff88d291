// The options and parameters of GATHER, GATHER_ND and EMBEDDING_LOOKUP.
#ifndef SATU_OPS_LAYOUT_GATHER_H
#define SATU_OPS_LAYOUT_GATHER_H

#include "ops/layout/indices.h"

typedef struct {
  int32_t axis, batch_dims;
} satu_gather_options;

// The input is [batches, outer, size, span], the indices [batches, picks], the output [batches, outer, picks, span].
typedef struct {
  satu_type type, index_type;
  int source; // Which input holds the elements. The other holds the indices.
  size_t batches, outer, size, picks, span;
} satu_gather_params;
SATU_RECORD(satu_gather_params, SATU_OF(satu_type, type, index_type), SATU_OF(int, source),
            SATU_OF(size_t, batches, outer, size, picks, span));

typedef struct {
  satu_type type;
  satu_tuples tuples;
} satu_gather_nd_params;
SATU_RECORD(satu_gather_nd_params, SATU_OF(satu_type, type), SATU_OF(satu_tuples, tuples));

#endif
