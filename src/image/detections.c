// A detector's boxes, suppressed, placed in the picture and sorted.
#include <math.h>
#include <stdlib.h>

#include "base/options.h"
#include "image/heads.h"
#include "ops/detection/boxes.h"

enum { DETECTIONS_MAX_CANDIDATES = 30000 }; // Suppression takes quadratic time.

static satu_box detections_box(const satu_detection *box) {
  return (satu_box){
      .top = (float)box->top, .left = (float)box->left, .bottom = (float)box->bottom, .right = (float)box->right};
}

static bool detections_hidden(const satu_detection *box, const satu_decoded_boxes *kept, float overlap) {
  const bool across_classes = kept->head && kept->head->across_classes;
  for (const satu_detection *better = kept->boxes; better < kept->boxes + kept->count; better++)
    if ((across_classes || better->class_index == box->class_index) &&
        satu_box_overlap(detections_box(better), detections_box(box)) > overlap)
      return true;
  return false;
}

// Greedy non-maximum suppression.
static satu_status detections_suppress(satu_decoded_boxes *found, float overlap, satu_region *region, satu_error *err) {
  const size_t most = satu_min_size(found->count, DETECTIONS_MAX_CANDIDATES);
  satu_candidates queue = {.items = SATU_TAKE(region, satu_candidate, found->count)};
  satu_decoded_boxes kept = {.boxes = SATU_TAKE(region, satu_detection, most), .head = found->head};
  if (!queue.items || !kept.boxes) return satu_no_memory(err);
  for (size_t i = 0; i < found->count && i < INT32_MAX; i++)
    satu_candidates_push(&queue, (satu_candidate){.score = (float)found->boxes[i].score, .box = (int32_t)i});
  for (size_t i = 0; i < most; i++) {
    const satu_detection *box = &found->boxes[satu_candidates_pop(&queue).box];
    if (!detections_hidden(box, &kept, overlap)) kept.boxes[kept.count++] = *box;
  }
  *found = kept;
  return SATU_OK;
}

// Along one axis, on which the input covers `length` from `start`, and the picture has `side` pixels.
static double detections_place_edge(double fraction, double start, double length, size_t side) {
  const double place = start + fraction * length;
  return side > 0 ? fmin(fmax(place, 0), (double)side) : place;
}

static void detections_place(const satu_detection_options *o, satu_detection *box) {
  const satu_image_transform *back = o->transform;
  box->left = detections_place_edge(box->left, back->x, back->width, o->width);
  box->top = detections_place_edge(box->top, back->y, back->height, o->height);
  box->right = detections_place_edge(box->right, back->x, back->width, o->width);
  box->bottom = detections_place_edge(box->bottom, back->y, back->height, o->height);
}

static int detections_compare(const void *a, const void *b) {
  const satu_detection *left = a, *right = b;
  if (left->score != right->score) return left->score < right->score ? 1 : -1;
  if (left->class_index != right->class_index) return left->class_index > right->class_index ? 1 : -1;
  return (left->left > right->left) - (left->left < right->left);
}

static satu_status detections_list(satu_session *session, const satu_detection_options *o, satu_region *region,
                                   satu_decoded_boxes *found, satu_error *err) {
  SATU_TRY(satu_decode_boxes(session, o, region, found, err));
  if (found->count == 0) return SATU_OK;
  const double overlap = o->overlap == 0 && found->head ? found->head->overlap : o->overlap;
  if (overlap > 0 && overlap < 1) SATU_TRY(detections_suppress(found, (float)overlap, region, err));
  for (size_t i = 0; o->transform && i < found->count; i++) detections_place(o, &found->boxes[i]);
  qsort(found->boxes, found->count, sizeof *found->boxes, detections_compare);
  return SATU_OK;
}

satu_status satu_read_detections(satu_session *session, const satu_detection_options *options,
                                 satu_detection *detections, size_t capacity, size_t *count, satu_error *err) {
  satu_detection_options o;
  *count = 0;
  SATU_TRY(satu_copy_options(&o, sizeof o, options, err));
  if (!o.metadata) return satu_fail(err, SATU_INVALID_ARGUMENT, "`metadata` is needed to tell the outputs apart");
  if (!(o.overlap >= 0 && o.overlap <= 1))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the overlap is %g, but can only be from 0 to 1", o.overlap);
  satu_region region = {0};
  satu_decoded_boxes found;
  const satu_status status = detections_list(session, &o, &region, &found, err);
  if (status == SATU_OK) *count = found.count;
  if (*count > 0 && capacity > 0) memcpy(detections, found.boxes, satu_min_size(*count, capacity) * sizeof *detections);
  satu_region_free(&region);
  return status;
}
