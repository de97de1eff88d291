// TFLite_Detection_PostProcess: decodes a single-shot detector's boxes against their anchors and keeps the best ones.
// Only the boxes that come up for selection are decoded.
#include "base/real.h"
#include "ops/check.h"
#include "ops/detection/boxes.h"
#include "ops/work.h"

enum { DETECT_IN_BOXES, DETECT_IN_SCORES, DETECT_IN_ANCHORS, DETECT_INPUTS };
enum { DETECT_OUT_BOXES, DETECT_OUT_CLASSES, DETECT_OUT_SCORES, DETECT_OUT_COUNT, DETECT_OUTPUTS };

typedef struct {
  int32_t classes, most, most_per_class, classes_per_box;
  bool regular; // Suppress within each class, rather than once on each box's best score.
  float score_threshold, overlap_threshold;
  float divisors[4]; // Of y, x, height and width.
} detect_options;
SATU_RECORD(detect_options, SATU_OF(int32_t, classes, most, most_per_class, classes_per_box), SATU_OF(bool, regular),
            SATU_OF(float, score_threshold, overlap_threshold, divisors));

// An input, as one row per box.
typedef struct {
  satu_type type;
  int32_t zero_point;
  float scale;
  size_t first, stride;
} detect_table;
SATU_RECORD(detect_table, SATU_OF(satu_type, type), SATU_OF(int32_t, zero_point), SATU_OF(float, scale),
            SATU_OF(size_t, first, stride));

typedef struct {
  detect_options options;
  detect_table tables[DETECT_INPUTS];
  size_t boxes, slots;
} detect_params;
SATU_RECORD(detect_params, SATU_OF(detect_options, options), SATU_OF(detect_table, tables),
            SATU_OF(size_t, boxes, slots));

// One round of suppression.
typedef struct {
  const detect_params *p;
  const satu_buffers *io;
  satu_candidates queue;
  satu_box *kept;
  size_t kept_count;
} detect_round;

static satu_status detect_check(void *options, satu_error *err) {
  const detect_options *o = options;
  SATU_REQUIRE(o->classes > 0, err, "num_classes is %d, but must be positive", o->classes);
  SATU_REQUIRE(o->most >= 0, err, "max_detections is %d, which is negative", o->most);
  SATU_REQUIRE(o->classes_per_box > 0, err, "max_classes_per_detection is %d, but must be positive",
               o->classes_per_box);
  SATU_REQUIRE(o->most_per_class > 0 || !o->regular, err, "detections_per_class is %d, but must be positive",
               o->most_per_class);
  SATU_REQUIRE(o->overlap_threshold > 0 && o->overlap_threshold <= 1, err,
               "nms_iou_threshold is %g, but must be above 0 and at most 1", (double)o->overlap_threshold);
  static const char *const keys[] = {"y_scale", "x_scale", "h_scale", "w_scale"};
  for (int i = 0; i < 4; i++)
    SATU_REQUIRE(o->divisors[i] > 0, err, "%s is %g, but must be positive", keys[i], (double)o->divisors[i]);
  return SATU_OK;
}

static const satu_option detect_fields[] = {
    SATU_KEY(detect_options, classes, INT32, "num_classes"),
    SATU_KEY(detect_options, most, INT32, "max_detections"),
    SATU_KEY_OR(detect_options, most_per_class, INT32, "detections_per_class", 100),
    SATU_KEY(detect_options, classes_per_box, INT32, "max_classes_per_detection"),
    SATU_KEY(detect_options, regular, BOOL, "use_regular_nms"),
    SATU_KEY(detect_options, score_threshold, FLOAT, "nms_score_threshold"),
    SATU_KEY(detect_options, overlap_threshold, FLOAT, "nms_iou_threshold"),
    SATU_KEY(detect_options, divisors[0], FLOAT, "y_scale"),
    SATU_KEY(detect_options, divisors[1], FLOAT, "x_scale"),
    SATU_KEY(detect_options, divisors[2], FLOAT, "h_scale"),
    SATU_KEY(detect_options, divisors[3], FLOAT, "w_scale"),
};
static const satu_options_layout detect_layout = SATU_LAYOUT(map, detect_options, detect_fields, detect_check);

static satu_status detect_check_input(const satu_operand *x, const char *what, int rank, satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, SATU_F32 | SATU_U8 | SATU_I8, err));
  SATU_TRY(satu_expect_rank(x, what, rank, rank, err));
  return x->type == SATU_FLOAT32 ? SATU_OK : satu_expect_quantized(x, what, err);
}

static satu_status detect_infer(satu_op_view *op, satu_error *err) {
  const detect_options *o = op->options;
  const satu_operand *boxes = &op->in[DETECT_IN_BOXES], *scores = &op->in[DETECT_IN_SCORES];
  SATU_TRY(detect_check_input(boxes, "the box tensor", 3, err));
  SATU_TRY(detect_check_input(scores, "the score tensor", 3, err));
  SATU_TRY(detect_check_input(&op->in[DETECT_IN_ANCHORS], "the anchor tensor", 2, err));
  if (boxes->dim[0] != 1)
    return satu_fail(err, SATU_UNSUPPORTED, "the batch is %lld, but only 1 is implemented", (long long)boxes->dim[0]);
  SATU_REQUIRE(boxes->dim[2] >= 4, err, "the box tensor has shape %s, but a box needs 4 values",
               satu_shape_text(boxes).text);
  const int64_t count = boxes->dim[1], background = scores->dim[2] > o->classes;
  SATU_TRY(satu_expect_shape(scores, "the score tensor", 3, (int64_t[]){1, count, o->classes + background}, err));
  SATU_TRY(satu_expect_shape(&op->in[DETECT_IN_ANCHORS], "the anchor tensor", 2, (int64_t[]){count, 4}, err));

  for (int i = 0; i < DETECT_OUTPUTS; i++) SATU_TRY(satu_expect_types(&op->out[i], "an output", SATU_F32, err));
  const int64_t dims[] = {1, (int64_t)o->most * o->classes_per_box, 4};
  SATU_TRY(satu_set_shape(&op->out[DETECT_OUT_BOXES], 3, dims, err));
  SATU_TRY(satu_set_shape(&op->out[DETECT_OUT_CLASSES], 2, dims, err));
  SATU_TRY(satu_set_shape(&op->out[DETECT_OUT_SCORES], 2, dims, err));
  return satu_set_shape(&op->out[DETECT_OUT_COUNT], 1, dims, err);
}

static satu_status detect_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(detect_params, p, op, 0, err);
  p->options = *(const detect_options *)op->options;
  for (int i = 0; i < DETECT_INPUTS; i++) {
    const satu_operand *x = &op->in[i];
    p->tables[i] = (detect_table){.type = x->type,
                                  .zero_point = satu_zero_point(x, 0),
                                  .scale = satu_scale(x, 0),
                                  .first = 0,
                                  .stride = (size_t)satu_last_dim(x)};
  }
  p->tables[DETECT_IN_SCORES].first = p->tables[DETECT_IN_SCORES].stride - (size_t)p->options.classes;
  p->boxes = (size_t)op->in[DETECT_IN_BOXES].dim[1];
  p->slots = satu_elements(&op->out[DETECT_OUT_SCORES]);
  const size_t queued = p->boxes + (size_t)p->options.classes;
  op->scratch_bytes = (size_t)p->options.most * sizeof(satu_box) + queued * sizeof(satu_candidate);
  return SATU_OK;
}

static inline float detect_element(const detect_table *table, const void *data, size_t at) {
  if (table->type == SATU_FLOAT32) return ((const float *)data)[at];
  const int stored = table->type == SATU_UINT8 ? ((const uint8_t *)data)[at] : ((const int8_t *)data)[at];
  return (float)(stored - table->zero_point) * table->scale;
}

static float detect_value(const detect_round *round, int input, size_t box, size_t column) {
  const detect_table *table = &round->p->tables[input];
  return detect_element(table, round->io->in[input], box * table->stride + table->first + column);
}

// The two ends of a box along y (axis 0) or x (axis 1).
static void detect_decode_axis(const detect_round *round, size_t box, size_t axis, float *begin, float *end) {
  const float *divisors = round->p->options.divisors;
  const double anchor_centre = detect_value(round, DETECT_IN_ANCHORS, box, axis);
  const double anchor_size = detect_value(round, DETECT_IN_ANCHORS, box, axis + 2);
  const double offset = (double)detect_value(round, DETECT_IN_BOXES, box, axis) / divisors[axis];
  const double growth = (double)detect_value(round, DETECT_IN_BOXES, box, axis + 2) / divisors[axis + 2];
  const float centre = (float)(offset * anchor_size + anchor_centre);
  const float half = (float)(0.5 * satu_exp(growth) * anchor_size);
  *begin = centre - half;
  *end = centre + half;
}

static void detect_offer(detect_round *round, size_t box, float score) {
  if (score >= round->p->options.score_threshold)
    satu_candidates_push(&round->queue, (satu_candidate){.score = score, .box = (int32_t)box, .tag = 0});
}

// Takes the best remaining box that overlaps none of those kept, and keeps it. NULL when there is no more.
static const satu_box *detect_next(detect_round *round, satu_candidate *candidate) {
  satu_box *box = &round->kept[round->kept_count];
  while (round->queue.count > 0) {
    *candidate = satu_candidates_pop(&round->queue);
    detect_decode_axis(round, (size_t)candidate->box, 0, &box->top, &box->bottom);
    detect_decode_axis(round, (size_t)candidate->box, 1, &box->left, &box->right);
    const satu_box *other = round->kept;
    while (other < box && !(satu_box_overlap(*other, *box) > round->p->options.overlap_threshold)) other++;
    if (other == box) return &round->kept[round->kept_count++];
  }
  return NULL;
}

static void detect_store(const satu_buffers *io, size_t slot, satu_box box, float label, float score) {
  ((satu_box *)io->out[DETECT_OUT_BOXES])[slot] = box;
  ((float *)io->out[DETECT_OUT_CLASSES])[slot] = label;
  ((float *)io->out[DETECT_OUT_SCORES])[slot] = score;
}

// Blocks of fixed length become vector instructions. The last one overlaps the one before.
static uint8_t detect_largest_byte(const uint8_t *bytes, size_t count, uint8_t flip) {
  enum { BLOCK = 16 };
  uint8_t lanes[BLOCK] = {0}, best = 0;
  for (size_t at = 0; at < count && count >= BLOCK; at += BLOCK) {
    const uint8_t *block = bytes + satu_min_size(at, count - BLOCK);
    for (size_t i = 0; i < BLOCK; i++) lanes[i] = (uint8_t)(block[i] ^ flip) > lanes[i] ? block[i] ^ flip : lanes[i];
  }
  for (size_t i = 0; i < BLOCK; i++) best = lanes[i] > best ? lanes[i] : best;
  for (size_t i = 0; i < count && count < BLOCK; i++) best = (uint8_t)(bytes[i] ^ flip) > best ? bytes[i] ^ flip : best;
  return best;
}

// Several running maxima, so that none waits for the one before. NaN does not count.
static float detect_largest_float(const float *x, size_t count) {
  enum { LANES = 4 };
  float lanes[LANES] = {-__builtin_inff(), -__builtin_inff(), -__builtin_inff(), -__builtin_inff()};
  size_t at = 0;
  for (; at + LANES <= count; at += LANES)
    for (size_t i = 0; i < LANES; i++) lanes[i] = x[at + i] > lanes[i] ? x[at + i] : lanes[i];
  float best = lanes[0];
  for (size_t i = 1; i < LANES; i++) best = lanes[i] > best ? lanes[i] : best;
  for (; at < count; at++) best = x[at] > best ? x[at] : best;
  return best;
}

// Nearly all of the operator's time goes here, so stored scores are compared as they are.
static float detect_best_score(const detect_round *round, size_t box) {
  const detect_table *table = &round->p->tables[DETECT_IN_SCORES];
  const size_t begin = box * table->stride + table->first, end = (box + 1) * table->stride;
  if (table->type == SATU_FLOAT32)
    return detect_largest_float((const float *)round->io->in[DETECT_IN_SCORES] + begin, end - begin);
  const uint8_t *scores = round->io->in[DETECT_IN_SCORES];
  const uint8_t to_unsigned = table->type == SATU_INT8 ? 128 : 0;
  const uint8_t best = detect_largest_byte(scores + begin, end - begin, to_unsigned);
  return (float)(best - to_unsigned - table->zero_point) * table->scale;
}

// Each box competes with its best score, and each box kept is listed with its best classes.
static size_t detect_fast(detect_round *round) {
  const detect_options *o = &round->p->options;
  for (size_t box = 0; box < round->p->boxes; box++) detect_offer(round, box, detect_best_score(round, box));
  while (round->kept_count < (size_t)o->most) {
    const size_t first_slot = round->kept_count * (size_t)o->classes_per_box;
    satu_candidate found;
    const satu_box *box = detect_next(round, &found);
    if (!box) break;
    satu_candidates labels = {round->queue.items + round->p->boxes, 0};
    for (int32_t label = 0; label < o->classes; label++) {
      const float score = detect_value(round, DETECT_IN_SCORES, (size_t)found.box, (size_t)label);
      if (!__builtin_isnan(score))
        satu_candidates_push(&labels, (satu_candidate){.score = score, .box = label, .tag = 0});
    }
    for (size_t i = 0; i < (size_t)o->classes_per_box && labels.count > 0; i++) {
      const satu_candidate label = satu_candidates_pop(&labels);
      detect_store(round->io, first_slot + i, *box, (float)label.box, label.score);
    }
  }
  return round->kept_count;
}

// Adds a detection to the `count` in the outputs, which are sorted by score and hold at most `most`.
static size_t detect_insert(const satu_buffers *io, size_t count, size_t most, satu_box box, float label, float score) {
  const satu_box *boxes = io->out[DETECT_OUT_BOXES];
  const float *labels = io->out[DETECT_OUT_CLASSES], *scores = io->out[DETECT_OUT_SCORES];
  size_t slot = count;
  for (; slot > 0 && scores[slot - 1] < score; slot--)
    if (slot < most) detect_store(io, slot, boxes[slot - 1], labels[slot - 1], scores[slot - 1]);
  if (slot < most) detect_store(io, slot, box, label, score);
  return satu_min_size(count + 1, most);
}

static size_t detect_regular(detect_round *round) {
  const detect_options *o = &round->p->options;
  const float *listed_scores = round->io->out[DETECT_OUT_SCORES];
  const size_t most = (size_t)o->most, most_per_class = satu_min_size((size_t)o->most_per_class, most);
  const detect_table table = round->p->tables[DETECT_IN_SCORES];
  const void *scores = round->io->in[DETECT_IN_SCORES];
  const size_t boxes = round->p->boxes;
  size_t count = 0;
  for (size_t label = 0; label < (size_t)o->classes && most > 0; label++) {
    round->queue.count = round->kept_count = 0;
    const float last_listed = count < most ? -__builtin_inff() : listed_scores[most - 1];
    const float least = last_listed > o->score_threshold ? last_listed : o->score_threshold;
    for (size_t box = 0, at = table.first + label; box < boxes; box++, at += table.stride) {
      const float score = detect_element(&table, scores, at);
      if (score >= least && (count < most || score > last_listed)) detect_offer(round, box, score);
    }
    while (round->kept_count < most_per_class) {
      satu_candidate found;
      const satu_box *box = detect_next(round, &found);
      if (!box) break;
      count = detect_insert(round->io, count, most, *box, (float)label, found.score);
    }
  }
  return count;
}

satu_status satu_detection_postprocess_run(const void *params, const satu_buffers *io, satu_error *err) {
  const detect_params *p = params;
  for (size_t slot = 0; slot < p->slots; slot++) detect_store(io, slot, (satu_box){0}, 0, 0);
  satu_box *kept = io->scratch;
  detect_round round = {
      .p = p, .io = io, .queue = {(satu_candidate *)(kept + p->options.most), 0}, .kept = kept, .kept_count = 0};
  *(float *)io->out[DETECT_OUT_COUNT] = (float)(p->options.regular ? detect_regular(&round) : detect_fast(&round));
  return SATU_OK;
}

#if SATU_ON_HOST
static double detect_work(const satu_op_view *op) {
  const satu_operand *scores = &op->in[DETECT_IN_SCORES];
  return (double)scores->dim[2] * satu_suppression_work((double)scores->dim[1], satu_amount(op->out) / 4);
}
#endif

const satu_op_methods satu_detection_postprocess = {
    .options = &detect_layout, .infer = detect_infer, .prepare = detect_prepare, SATU_ON_HOSTS(.work = detect_work)};
