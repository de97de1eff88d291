#include "image/heads.h"

#include <math.h>

#include "base/real.h"
#include "runtime/tensor.h"

enum { HEADS_ROLES = SATU_PORT_RAW_SCORES + 1, HEADS_SHOWN_OUTPUTS = 8 };

typedef struct {
  satu_session *session;
  double threshold;
  // By role, the first output that has it. `values` is absent if none does.
  const satu_port_metadata *ports[HEADS_ROLES];
  size_t positions[HEADS_ROLES];
  satu_operand values[HEADS_ROLES];
  const satu_head_metadata *head;
  size_t count, classes;
  int box_order[4];
  double width, height; // Of the input, in the units of an end-to-end head.
} heads_reader;

// Gives a box its score and, if that reaches the threshold, the rest.
typedef satu_status heads_decoder(const heads_reader *r, size_t index, satu_detection *box, satu_error *err);

static satu_status heads_read_outputs(heads_reader *r, const satu_metadata *metadata, satu_region *region,
                                      satu_error *err) {
  for (size_t i = 0; i < metadata->output_count && i < satu_session_output_count(r->session); i++) {
    const satu_tensor *tensor = satu_session_output(r->session, i);
    const satu_port_role role = metadata->outputs[i]->role;
    const bool wanted = (role >= SATU_PORT_BOXES && role <= SATU_PORT_BOX_COUNT) || role == SATU_PORT_RAW_BOXES ||
                        role == SATU_PORT_RAW_SCORES;
    if (!wanted || r->ports[role] || satu_tensor_type(tensor) == SATU_STRING) continue;
    r->ports[role] = metadata->outputs[i];
    r->positions[role] = i;
    SATU_TRY(satu_tensor_copy_reals(tensor, region, &r->values[role], err));
  }
  return SATU_OK;
}

static satu_status heads_take_class(const heads_reader *r, satu_port_role role, size_t index, satu_detection *box,
                                    satu_error *err) {
  const double value = satu_number_at(&r->values[role], index);
  if (!(value >= 0 && value < SATU_MAX_LABELS))
    return satu_fail(err, SATU_BAD_DATA, "output %zu should hold classes, but has the value %g", r->positions[role],
                     value);
  box->class_index = (size_t)lround(value);
  return SATU_OK;
}

// The scores of one box start at `first`, and lie `stride` apart.
static void heads_take_best(const satu_operand *scores, size_t first, size_t stride, size_t classes,
                            satu_detection *box) {
  box->score = -INFINITY;
  for (size_t c = 0; c < classes; c++) {
    const size_t index = first + c * stride;
    const double score =
        scores->type == SATU_FLOAT32 ? ((const float *)scores->data)[index] : satu_number_at(scores, index);
    if (score > box->score) *box = (satu_detection){.class_index = c, .score = score};
  }
}

static void heads_set_edges(satu_detection *box, double x, double y, double width, double height) {
  box->left = x - width / 2;
  box->top = y - height / 2;
  box->right = x + width / 2;
  box->bottom = y + height / 2;
}

// ---- One decoder for each form ----

static satu_status heads_decode_finished(const heads_reader *r, size_t index, satu_detection *box, satu_error *err) {
  box->score = satu_number_at(&r->values[SATU_PORT_BOX_SCORES], index);
  if (!(box->score >= r->threshold)) return SATU_OK;
  double *edges[] = {&box->left, &box->top, &box->right, &box->bottom};
  for (int edge = 0; edge < 4; edge++)
    *edges[edge] = satu_number_at(&r->values[SATU_PORT_BOXES], 4 * index + (r->box_order[edge] & 3));
  return heads_take_class(r, SATU_PORT_BOX_CLASSES, index, box, err);
}

static satu_status heads_decode_yolo(const heads_reader *r, size_t index, satu_detection *box, satu_error *err) {
  const satu_operand *raw = &r->values[SATU_PORT_RAW_BOXES];
  const size_t row = r->count;
  heads_take_best(raw, 4 * row + index, row, r->classes, box);
  if (box->score >= r->threshold)
    heads_set_edges(box, satu_number_at(raw, index) / r->width, satu_number_at(raw, row + index) / r->height,
                    satu_number_at(raw, 2 * row + index) / r->width, satu_number_at(raw, 3 * row + index) / r->height);
  return SATU_OK;
}

static satu_status heads_decode_end_to_end(const heads_reader *r, size_t index, satu_detection *box, satu_error *err) {
  const satu_operand *raw = &r->values[SATU_PORT_RAW_BOXES];
  const size_t first = index * (size_t)raw->dim[2];
  *box = (satu_detection){.left = satu_number_at(raw, first) / r->width,
                          .top = satu_number_at(raw, first + 1) / r->height,
                          .right = satu_number_at(raw, first + 2) / r->width,
                          .bottom = satu_number_at(raw, first + 3) / r->height,
                          .score = satu_number_at(raw, first + 4)};
  if (box->score == 0) box->score = NAN; // Rows of zeros fill the output, and reach no threshold.
  return box->score >= r->threshold ? heads_take_class(r, SATU_PORT_RAW_BOXES, first + 5, box, err) : SATU_OK;
}

static satu_status heads_decode_anchored(const heads_reader *r, size_t index, satu_detection *box, satu_error *err) {
  const satu_head_metadata *head = r->head;
  heads_take_best(&r->values[SATU_PORT_RAW_SCORES], index * r->classes, 1, r->classes, box);
  if (head->logits) box->score = 1 / (1 + satu_exp(-box->score));
  if (!(box->score >= r->threshold)) return SATU_OK;
  const satu_operand *raw = &r->values[SATU_PORT_RAW_BOXES];
  const satu_anchor anchor = head->anchors[index], scales = head->scales;
  const size_t first = index * (size_t)raw->dim[2];
  const double y = satu_number_at(raw, first) / scales.y, x = satu_number_at(raw, first + 1) / scales.x;
  const double height = satu_number_at(raw, first + 2) / scales.height,
               width = satu_number_at(raw, first + 3) / scales.width;
  heads_set_edges(box, anchor.x + x * anchor.width, anchor.y + y * anchor.height,
                  anchor.width * (head->logarithmic ? satu_exp(width) : width),
                  anchor.height * (head->logarithmic ? satu_exp(height) : height));
  return SATU_OK;
}

// ---- Matching the outputs to a form ----

static satu_status heads_refuse_undescribed(const heads_reader *r, satu_error *err) {
  satu_error_set(err, "the outputs are not the boxes, classes and scores of a detector:");
  const size_t count = satu_session_output_count(r->session);
  for (size_t i = 0; i < count && i < HEADS_SHOWN_OUTPUTS; i++)
    satu_error_append(err, " %s", satu_shape_text(&satu_session_output(r->session, i)->operand).text);
  satu_error_append(err,
                    "%s. If they are a raw head, the file lacks what is needed to decode it: the metadata.json of an "
                    "Ultralytics export, or the anchors in MediaPipe's DETECTOR_METADATA",
                    count > HEADS_SHOWN_OUTPUTS ? " ..." : "");
  return SATU_UNSUPPORTED;
}

static satu_status heads_match_finished(heads_reader *r, satu_error *err) {
  const satu_operand *x = r->values;
  r->count = satu_elements(&x[SATU_PORT_BOX_SCORES]);
  if (!r->ports[SATU_PORT_BOXES] || !r->ports[SATU_PORT_BOX_CLASSES] || !r->ports[SATU_PORT_BOX_SCORES] ||
      satu_elements(&x[SATU_PORT_BOXES]) != 4 * r->count || satu_elements(&x[SATU_PORT_BOX_CLASSES]) != r->count ||
      satu_elements(&x[SATU_PORT_BOX_COUNT]) != 1)
    return heads_refuse_undescribed(r, err);
  memcpy(r->box_order, r->ports[SATU_PORT_BOXES]->box_order, sizeof r->box_order);
  if (r->ports[SATU_PORT_BOX_COUNT])
    r->count = (size_t)fmin(fmax(satu_number_at(&x[SATU_PORT_BOX_COUNT], 0), 0), (double)r->count);
  return SATU_OK;
}

static satu_status heads_refuse_shape(const heads_reader *r, satu_port_role role, const char *needed, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "output %zu has the shape %s, but its boxes are decoded from %s",
                   r->positions[role], satu_shape_text(&r->values[role]).text, needed);
}

static satu_status heads_measure_input(heads_reader *r, satu_error *err) {
  const satu_tensor *input = satu_session_input(r->session, 0);
  satu_image_shape shape = {.width = 1, .height = 1};
  if (r->head->in_pixels && (!input || satu_image_shape_of(input, SATU_LAYOUT_FROM_SHAPE, &shape, NULL) != SATU_OK))
    return satu_fail(err, SATU_UNSUPPORTED,
                     "the boxes are in pixels, but the input is not a picture of 1 or 3 channels");
  r->width = (double)shape.width;
  r->height = (double)shape.height;
  return SATU_OK;
}

static satu_status heads_match_anchors(heads_reader *r, satu_error *err) {
  const satu_operand *raw = &r->values[SATU_PORT_RAW_BOXES], *scores = &r->values[SATU_PORT_RAW_SCORES];
  if (raw->dim[2] < 4) return heads_refuse_shape(r, SATU_PORT_RAW_BOXES, "[1, anchors, 4]", err);
  if (r->count != r->head->anchor_count)
    return satu_fail(err, SATU_UNSUPPORTED, "the metadata has %zu anchors, but output %zu has %zu boxes",
                     r->head->anchor_count, r->positions[SATU_PORT_RAW_BOXES], r->count);
  if (!r->ports[SATU_PORT_RAW_SCORES]) return satu_fail(err, SATU_UNSUPPORTED, "no output holds the boxes' scores");
  if (scores->rank != 3 || scores->dim[0] != 1 || scores->dim[1] != raw->dim[1] || scores->dim[2] < 1)
    return heads_refuse_shape(r, SATU_PORT_RAW_SCORES, "scores of [1, anchors, classes]", err);
  r->classes = (size_t)scores->dim[2];
  return SATU_OK;
}

static satu_status heads_match_raw(heads_reader *r, heads_decoder **decoder, satu_error *err) {
  const satu_operand *raw = &r->values[SATU_PORT_RAW_BOXES];
  if (r->head->form == SATU_HEAD_OTHER)
    return satu_fail(err, SATU_UNSUPPORTED, "%s", r->head->missing ? r->head->missing : "the head is of no known form");
  if (raw->rank != 3 || raw->dim[0] != 1)
    return heads_refuse_shape(r, SATU_PORT_RAW_BOXES, "three axes, for a batch of one picture", err);
  r->count = (size_t)raw->dim[r->head->form == SATU_HEAD_YOLO ? 2 : 1];
  switch (r->head->form) {
    case SATU_HEAD_YOLO:
      *decoder = heads_decode_yolo;
      r->classes = r->ports[SATU_PORT_RAW_BOXES]->class_count;
      if ((size_t)raw->dim[1] >= 4 + r->classes) return heads_measure_input(r, err);
      return heads_refuse_shape(r, SATU_PORT_RAW_BOXES, "[1, 4 + classes, anchors]", err);
    case SATU_HEAD_END_TO_END:
      *decoder = heads_decode_end_to_end;
      if (raw->dim[2] < 6) return heads_refuse_shape(r, SATU_PORT_RAW_BOXES, "[1, boxes, 6]", err);
      return heads_measure_input(r, err);
    default: *decoder = heads_decode_anchored; return heads_match_anchors(r, err);
  }
}

satu_status satu_decode_boxes(satu_session *session, const satu_detection_options *options, satu_region *region,
                              satu_decoded_boxes *decoded, satu_error *err) {
  heads_reader r = {.session = session, .threshold = options->threshold};
  SATU_TRY(heads_read_outputs(&r, options->metadata, region, err));
  r.head = r.ports[SATU_PORT_RAW_BOXES] ? r.ports[SATU_PORT_RAW_BOXES]->head : NULL;
  heads_decoder *decoder = heads_decode_finished;
  SATU_TRY(r.head ? heads_match_raw(&r, &decoder, err) : heads_match_finished(&r, err));
  *decoded = (satu_decoded_boxes){.head = r.head};
  for (size_t i = 0; i < r.count; i++) {
    satu_detection box = {0};
    SATU_TRY(decoder(&r, i, &box, err));
    if (!(box.score >= r.threshold) || (r.head && !isfinite(box.score + box.left + box.top + box.right + box.bottom)))
      continue;
    decoded->boxes = satu_region_grow(region, decoded->boxes, decoded->count, sizeof box);
    if (!decoded->boxes) return satu_no_memory(err);
    decoded->boxes[decoded->count++] = box;
  }
  return SATU_OK;
}
