// A detector's outputs as boxes in the picture.
#include <math.h>
#include <stdlib.h>

#include "base/options.h"
#include "runtime/tensor.h"
#include "satu/image.h"

enum { DETECTED_BOXES, DETECTED_CLASSES, DETECTED_SCORES, DETECTED_COUNT, DETECTED_ROLES };

typedef struct {
  satu_detection_options options;
  satu_region region;
  size_t outputs[DETECTED_ROLES];
  satu_operand values[DETECTED_ROLES]; // Absent if no output has the role.
} detection_reader;

static satu_status detections_read_outputs(detection_reader *r, satu_session *session, satu_error *err) {
  static const satu_port_role roles[] = {SATU_PORT_BOXES, SATU_PORT_BOX_CLASSES, SATU_PORT_BOX_SCORES,
                                         SATU_PORT_BOX_COUNT};
  const satu_metadata *metadata = r->options.metadata;
  for (size_t i = 0; i < metadata->output_count && i < satu_session_output_count(session); i++)
    for (int role = 0; role < DETECTED_ROLES; role++) {
      const satu_tensor *tensor = satu_session_output(session, i);
      if (metadata->outputs[i]->role != roles[role] || satu_present(&r->values[role]) ||
          satu_tensor_type(tensor) == SATU_STRING)
        continue;
      r->outputs[role] = i;
      SATU_TRY(satu_tensor_copy_reals(tensor, &r->region, &r->values[role], err));
    }
  const satu_operand *x = r->values;
  const size_t count = satu_elements(&x[DETECTED_SCORES]);
  if (satu_present(&x[DETECTED_BOXES]) && satu_present(&x[DETECTED_CLASSES]) && satu_present(&x[DETECTED_SCORES]) &&
      satu_elements(&x[DETECTED_BOXES]) == 4 * count && satu_elements(&x[DETECTED_CLASSES]) == count &&
      satu_elements(&x[DETECTED_COUNT]) == 1)
    return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the outputs are not the boxes, classes and scores of a detector");
}

// Edges alternate between x and y.
static double detections_place_edge(const satu_detection_options *o, int edge, double fraction) {
  const satu_image_transform *back = o->transform;
  if (!back) return fraction;
  const double place = edge % 2 ? back->y + fraction * back->height : back->x + fraction * back->width;
  const size_t side = edge % 2 ? o->height : o->width;
  return side > 0 ? fmin(fmax(place, 0), (double)side) : place;
}

static satu_status detections_decode(const detection_reader *r, size_t index, satu_detection *box, satu_error *err) {
  const int *order = r->options.metadata->outputs[r->outputs[DETECTED_BOXES]]->box_order;
  double edges[4];
  for (int edge = 0; edge < 4; edge++)
    edges[edge] = detections_place_edge(&r->options, edge,
                                        satu_number_at(&r->values[DETECTED_BOXES], 4 * index + (order[edge] & 3)));
  const double class_index = satu_number_at(&r->values[DETECTED_CLASSES], index);
  if (!(class_index >= 0 && class_index < SATU_MAX_LABELS))
    return satu_fail(err, SATU_BAD_DATA, "output %zu should hold classes, but has the value %g",
                     r->outputs[DETECTED_CLASSES], class_index);
  *box = (satu_detection){.class_index = (size_t)lround(class_index),
                          .score = satu_number_at(&r->values[DETECTED_SCORES], index),
                          .left = edges[0],
                          .top = edges[1],
                          .right = edges[2],
                          .bottom = edges[3]};
  return SATU_OK;
}

static int detections_compare(const void *a, const void *b) {
  const satu_detection *left = a, *right = b;
  if (left->score != right->score) return left->score < right->score ? 1 : -1;
  if (left->class_index != right->class_index) return left->class_index > right->class_index ? 1 : -1;
  return (left->left > right->left) - (left->left < right->left);
}

static satu_status detections_list(detection_reader *r, satu_detection *detections, size_t capacity, size_t *count,
                                   satu_error *err) {
  size_t used = satu_elements(&r->values[DETECTED_SCORES]), found = 0;
  if (satu_present(&r->values[DETECTED_COUNT]))
    used = (size_t)fmin(fmax(satu_number_at(&r->values[DETECTED_COUNT], 0), 0), (double)used);
  satu_detection *all = SATU_TAKE(&r->region, satu_detection, used);
  if (!all) return satu_no_memory(err);
  for (size_t i = 0; i < used; i++)
    if (satu_number_at(&r->values[DETECTED_SCORES], i) >= r->options.threshold)
      SATU_TRY(detections_decode(r, i, &all[found++], err));
  qsort(all, found, sizeof *all, detections_compare);
  if (capacity > 0) memcpy(detections, all, satu_min_size(found, capacity) * sizeof *all);
  *count = found;
  return SATU_OK;
}

satu_status satu_read_detections(satu_session *session, const satu_detection_options *options,
                                 satu_detection *detections, size_t capacity, size_t *count, satu_error *err) {
  detection_reader r = {0};
  *count = 0;
  SATU_TRY(satu_copy_options(&r.options, sizeof r.options, options, err));
  if (!r.options.metadata)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "`metadata` is needed to tell the outputs apart");
  satu_status status = detections_read_outputs(&r, session, err);
  if (status == SATU_OK) status = detections_list(&r, detections, capacity, count, err);
  satu_region_free(&r.region);
  return status;
}
