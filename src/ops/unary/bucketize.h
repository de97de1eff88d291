// The parameters of BUCKETIZE.
#ifndef SATU_OPS_UNARY_BUCKETIZE_H
#define SATU_OPS_UNARY_BUCKETIZE_H

#include "ops/elements.h"

typedef struct {
  size_t count, boundary_count;
  satu_type type;
  float boundaries[];
} satu_bucketize_params;
SATU_FLEXIBLE_RECORD(satu_bucketize_params, SATU_ENDS_IN(float, boundaries), SATU_OF(size_t, count, boundary_count),
                     SATU_OF(satu_type, type));

#endif
