#ifndef SATU_EXPORT_TRAINED_TRAINED_H
#define SATU_EXPORT_TRAINED_TRAINED_H

#include "files/tflite/patch.h"

// Who reads the file's constants, to tell whether overwriting one would change anything else.
typedef struct {
  satu_vector *stored;       // Per tensor of the main graph. Empty unless it is a constant.
  bool *floats;              // Likewise: dense float32.
  int *reads;                // Likewise: by operators, and as an output.
  const uint8_t **elsewhere; // The constants of other graphs.
  size_t count, elsewhere_count;
} satu_constant_census;

satu_status satu_take_census(satu_model_edit *edit, satu_constant_census *census);

// Whether the tensor has `reads` readers and bytes of its own. Those of other graphs count only if `everywhere`.
bool satu_constant_is_alone(const satu_constant_census *census, int tensor, int reads, bool everywhere);

#endif
