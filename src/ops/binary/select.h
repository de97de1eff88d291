// The parameters of SELECT and SELECT_V2. The arrays of the plan are the three inputs.
#ifndef SATU_OPS_BINARY_SELECT_H
#define SATU_OPS_BINARY_SELECT_H

#include "ops/binary/broadcast.h"

typedef struct {
  satu_broadcast plan;
  size_t element_size;
} satu_select_params;
SATU_RECORD(satu_select_params, SATU_OF(satu_broadcast, plan), SATU_OF(size_t, element_size));

#endif
