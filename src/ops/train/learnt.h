// The state of an exported training step, as firmware stores it. The exported code and the host both judge it here.
// docs/formats.md describes the format, which every later release must read.
#ifndef SATU_OPS_TRAIN_LEARNT_H
#define SATU_OPS_TRAIN_LEARNT_H

#include "ops/op.h"

#define SATU_LEARNT_MAGIC "SATULRNT"
enum { SATU_LEARNT_VERSION = 2, SATU_LEARNT_ALIGNMENT = 16, SATU_ADAM_MOMENTS = 2 };

// It follows the tensors, so that those lie where they do in version 1, which has no footer.
typedef struct {
  char magic[8];
  uint16_t version, moments; // The latter per weight.
  uint32_t bytes;            // Of the whole state.
  uint32_t model, layers;    // Hashes of the model's file, and of the weights' places in it.
  uint32_t weights;
  uint32_t checksum; // Of all before it.
} satu_learnt_footer;

// Each of its moments follows it, aligned as it is.
typedef struct {
  uint32_t offset, bytes;
} satu_learnt_weight;

// The same bytes on every target.
typedef struct {
  satu_learnt_footer footer;
  uint32_t unmarked_bytes; // The size of version 1, which lacks the weights from there on.
  uint32_t corrections;    // The offset of Adam's two float64.
  satu_learnt_weight weights[];
} satu_learnt_layout;

// An exported header has these numbers as PREFIX_STATE_NAME.
#define SATU_LEARNT_VERDICTS(X)                                         \
  X(OK, "It is this code's own.")                                       \
  X(BLANK, "It is empty, or erased flash.")                             \
  X(CUT, "It ends early, or in erased flash.")                          \
  X(CORRUPT, "Its checksum does not match, or it is no such state.")    \
  X(LATER_VERSION, "It is from a later release of satu.")               \
  X(OTHER_MODEL, "It is from another model file, or has other labels.") \
  X(OTHER_OPTIMIZER, "It is from another kind of optimizer.")           \
  X(OTHER_LAYERS, "Other layers learnt in it.")                         \
  X(DIVERGED, "A weight is NaN or infinite.")                           \
  X(UNMARKED, "It has the size of version 1, which does not tell what it belongs to.")

typedef enum {
#define SATU_LEARNT_ENUMERATOR(name, meaning) SATU_LEARNT_##name,
  SATU_LEARNT_VERDICTS(SATU_LEARNT_ENUMERATOR)
} satu_learnt_verdict;

// The bytes may be unaligned, and may go on past the state, as a page of flash does. *found gets their footer, or
// zeros.
satu_learnt_verdict satu_learnt_judge(const satu_learnt_layout *layout, const void *stored, size_t size,
                                      satu_learnt_footer *found);

void satu_learnt_write_footer(const satu_learnt_layout *layout, void *state);

// The same as the last step of a training step. Its parameters are the layout.
satu_status satu_learnt_footer_run(const void *params, const satu_buffers *io, satu_error *err);

static inline size_t satu_learnt_stride(size_t bytes) { return satu_round_up(bytes, SATU_LEARNT_ALIGNMENT); }

#endif
