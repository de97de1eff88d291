// What the non-maximum suppressions share: the overlap of two boxes, and a queue that yields the best box first.
#ifndef SATU_OPS_DETECTION_BOXES_H
#define SATU_OPS_DETECTION_BOXES_H

#include "base/arith.h"

typedef struct {
  float top, left, bottom, right;
} satu_box;

// From any two opposite corners, each as y and x.
static inline satu_box satu_box_between(const float *corners) {
  const int top = corners[0] < corners[2] ? 0 : 2, left = corners[1] < corners[3] ? 1 : 3;
  return (satu_box){.top = corners[top], .left = corners[left], .bottom = corners[2 - top], .right = corners[4 - left]};
}

// Intersection over union. It is 0 if either box has no area.
float satu_box_overlap(satu_box a, satu_box b);

typedef struct {
  float score; // Never NaN.
  int32_t box;
  int32_t tag; // For the caller.
} satu_candidate;

// A binary heap in the caller's memory. Of equal scores, the lower box index comes first.
typedef struct {
  satu_candidate *items;
  size_t count;
} satu_candidates;

void satu_candidates_push(satu_candidates *queue, satu_candidate candidate);
satu_candidate satu_candidates_pop(satu_candidates *queue); // It must not be empty.

#endif
