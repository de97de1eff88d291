// From a detector's outputs to boxes, before any are suppressed.
#ifndef SATU_IMAGE_HEADS_H
#define SATU_IMAGE_HEADS_H

#include "base/status.h"
#include "os/memory.h"
#include "satu/image.h"

typedef struct {
  satu_detection *boxes; // In fractions of the input.
  size_t count;
  const satu_head_metadata *head; // NULL if the model has decoded them itself.
} satu_decoded_boxes;

// The boxes of the last run that reach the threshold, each with its best class. They live in the region.
satu_status satu_decode_boxes(satu_session *session, const satu_detection_options *options, satu_region *region,
                              satu_decoded_boxes *decoded, satu_error *err);

#endif
