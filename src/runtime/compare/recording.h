// The tensors that one run makes, and which of them stand for each other in two runs.
#ifndef SATU_RUNTIME_COMPARE_RECORDING_H
#define SATU_RUNTIME_COMPARE_RECORDING_H

#include "runtime/tensor.h"

typedef struct satu_recorded {
  const char *name, *operator_name;
  int subgraph, index, operator_index;
  float scale;         // 0 unless it has exactly one.
  satu_operand values; // Quantized and float16 ones as float32.
  const struct satu_recorded *partner;
  bool by_order; // Only its place among like operators found the partner.
} satu_recorded;

// All zero is empty.
typedef struct {
  satu_region region;
  satu_recorded *list;
  size_t count, bytes;
  bool full; // Later tensors were left out.
} satu_recording;

void satu_recording_clear(satu_recording *recording);

// Copies the tensor into `region`.
satu_status satu_record_tensor(const satu_tensor *tensor, satu_region *region, satu_recorded *recorded,
                               satu_error *err);

satu_watch_fn satu_recording_add; // Its context is a satu_recording.

// Sets `partner` on both sides: by the file's numbering for one model, and for two by name, operator and shape.
void satu_recordings_pair(satu_recording *first, satu_recording *second, bool one_model);

#endif
