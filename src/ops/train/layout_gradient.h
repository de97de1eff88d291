#ifndef SATU_OPS_TRAIN_LAYOUT_GRADIENT_H
#define SATU_OPS_TRAIN_LAYOUT_GRADIENT_H

#include "ops/layout/strided.h"

typedef struct {
  satu_strided forward;
  size_t input_bytes;
} satu_strided_gradient_params;
SATU_RECORD(satu_strided_gradient_params, SATU_OF(satu_strided, forward), SATU_OF(size_t, input_bytes));

#endif
