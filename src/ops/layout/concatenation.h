// The parameters of CONCATENATION and PACK. The output is `rows` rows, each made of one row of every input in turn.
#ifndef SATU_OPS_LAYOUT_CONCATENATION_H
#define SATU_OPS_LAYOUT_CONCATENATION_H

#include "ops/activation.h"

typedef struct {
  satu_activation activation;
  int32_t axis; // Negative counts from the end.
} satu_concatenation_options;

typedef struct {
  size_t offset, span; // Its place in an output row, in elements.
  bool rescaled;       // Then a stored value becomes round(value * scale + bias) + zero_point.
  float scale, bias;
} satu_concatenation_part;
SATU_RECORD(satu_concatenation_part, SATU_OF(size_t, offset, span), SATU_OF(bool, rescaled),
            SATU_OF(float, scale, bias));

typedef struct {
  satu_type type;
  size_t rows, span;
  bool copies_only; // No part is rescaled and there is no activation.
  satu_bounds bounds;
  int32_t zero_point;
  int part_count;
  satu_concatenation_part parts[];
} satu_concatenation_params;
SATU_FLEXIBLE_RECORD(satu_concatenation_params, SATU_ENDS_IN(satu_concatenation_part, parts), SATU_OF(satu_type, type),
                     SATU_OF(size_t, rows, span), SATU_OF(bool, copies_only), SATU_OF(satu_bounds, bounds),
                     SATU_OF(int32_t, zero_point), SATU_OF(int, part_count));

#endif
