// TensorFlow's CombinedNonMaxSuppression: the best boxes of each picture, where a box suppresses only its own class.
#include "ops/detection/boxes.h"
#include "ops/elements.h"
#include "ops/work.h"

enum { COMBINED_BOXES, COMBINED_SCORES, COMBINED_PER_CLASS, COMBINED_MOST, COMBINED_OVERLAP, COMBINED_THRESHOLD };
enum { COMBINED_CLASSES = 2, COMBINED_COUNTS }; // The outputs after the boxes and the scores.

typedef struct {
  bool pads_per_class, clips;
} combined_options;

static const satu_option combined_fields[] = {SATU_KEY(combined_options, pads_per_class, BOOL, "pad_per_class"),
                                              SATU_KEY_OR(combined_options, clips, BOOL, "clip_boxes", true)};
static const satu_options_layout combined_layout = SATU_LAYOUT(map, combined_options, combined_fields, NULL);

typedef struct {
  size_t batch, anchors, classes, per_class, most;
  bool shared, clips; // `shared`: an anchor has one box for all classes.
} combined_params;
SATU_RECORD(combined_params, SATU_OF(size_t, batch, anchors, classes, per_class, most), SATU_OF(bool, shared, clips));

static satu_status combined_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *boxes = &op->in[COMBINED_BOXES], *scores = &op->in[COMBINED_SCORES];
  SATU_TRY(satu_expect_types(scores, "the scores", SATU_F32, err));
  SATU_TRY(satu_expect_rank(scores, "the score tensor", 3, 3, err));
  const int64_t batch = scores->dim[0], classes = scores->dim[2];
  SATU_TRY(satu_expect_shape(boxes, "the box tensor", 4,
                             (int64_t[]){batch, scores->dim[1], boxes->dim[2] == 1 ? 1 : classes, 4}, err));
  SATU_REQUIRE(scores->dim[1] * classes <= INT32_MAX, err, "%s are too many scores", satu_shape_text(scores).text);
  for (int i = COMBINED_PER_CLASS; i <= COMBINED_THRESHOLD; i++) {
    SATU_TRY(satu_expect_types(&op->in[i], "a limit", i < COMBINED_OVERLAP ? SATU_I32 : SATU_F32, err));
    SATU_TRY(satu_expect_elements(&op->in[i], "a limit", 1, err));
  }
  const int64_t per_class = satu_integer_at(&op->in[COMBINED_PER_CLASS], 0);
  int64_t most = satu_integer_at(&op->in[COMBINED_MOST], 0);
  SATU_REQUIRE(per_class > 0 && most > 0, err, "the limits of %lld and %lld boxes are not positive",
               (long long)per_class, (long long)most);
  if (((const combined_options *)op->options)->pads_per_class) most = satu_min(most, per_class * classes);
  static const int ranks[] = {3, 2, 2, 1};
  for (int i = 0; i <= COMBINED_COUNTS; i++) {
    SATU_TRY(satu_expect_types(&op->out[i], "an output", i == COMBINED_COUNTS ? SATU_I32 : SATU_F32, err));
    SATU_TRY(satu_set_shape(&op->out[i], ranks[i], (int64_t[]){batch, most, 4}, err));
  }
  return SATU_OK;
}

static satu_status combined_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *scores = &op->in[COMBINED_SCORES];
  SATU_NEW_PARAMS(combined_params, p, op, 0, err);
  *p = (combined_params){.batch = (size_t)scores->dim[0],
                         .anchors = (size_t)scores->dim[1],
                         .classes = (size_t)scores->dim[2],
                         .per_class = (size_t)satu_integer_at(&op->in[COMBINED_PER_CLASS], 0),
                         .most = (size_t)op->out[0].dim[1],
                         .shared = op->in[COMBINED_BOXES].dim[2] == 1,
                         .clips = ((const combined_options *)op->options)->clips};
  op->scratch_bytes = p->anchors * p->classes * sizeof(satu_candidate);
  return SATU_OK;
}

// Whether a box may join those that are kept so far.
static bool combined_admits(const combined_params *p, const float *box, float class_index, const float *kept,
                            const float *kept_classes, size_t count, float most_overlap) {
  size_t alike = 0;
  for (size_t i = 0; i < count; i++)
    if (kept_classes[i] == class_index &&
        (++alike == p->per_class ||
         satu_box_overlap(satu_box_between(box), satu_box_between(kept + 4 * i)) > most_overlap))
      return false;
  return true;
}

static void combined_picture(const combined_params *p, const satu_buffers *io, size_t n) {
  const size_t candidates = p->anchors * p->classes;
  const float *scores = (const float *)io->in[COMBINED_SCORES] + n * candidates;
  const float *boxes = (const float *)io->in[COMBINED_BOXES] + 4 * n * (p->shared ? p->anchors : candidates);
  float *kept = (float *)io->out[COMBINED_BOXES] + 4 * n * p->most;
  float *kept_scores = (float *)io->out[COMBINED_SCORES] + n * p->most;
  float *kept_classes = (float *)io->out[COMBINED_CLASSES] + n * p->most;
  satu_candidates queue = {.items = io->scratch};
  for (size_t i = 0; i < candidates; i++)
    if (scores[i] > *(const float *)io->in[COMBINED_THRESHOLD])
      satu_candidates_push(&queue, (satu_candidate){.score = scores[i], .box = (int32_t)i});
  size_t count = 0;
  while (count < p->most && queue.count > 0) {
    const size_t best = (size_t)satu_candidates_pop(&queue).box;
    const float *box = boxes + 4 * (p->shared ? best / p->classes : best), class_index = (float)(best % p->classes);
    if (!combined_admits(p, box, class_index, kept, kept_classes, count, *(const float *)io->in[COMBINED_OVERLAP]))
      continue;
    memcpy(kept + 4 * count, box, 4 * sizeof *box);
    kept_scores[count] = scores[best];
    kept_classes[count++] = class_index;
  }
  for (size_t i = 0; i < 4 * count && p->clips; i++) kept[i] = satu_max_float(satu_min_float(kept[i], 1), 0);
  ((int32_t *)io->out[COMBINED_COUNTS])[n] = (int32_t)count;
}

satu_status satu_combined_suppression_run(const void *params, const satu_buffers *io, satu_error *err) {
  const combined_params *p = params;
  for (int i = 0; i < COMBINED_COUNTS; i++)
    memset(io->out[i], 0, p->batch * p->most * (i == COMBINED_BOXES ? 4 : 1) * sizeof(float));
  for (size_t n = 0; n < p->batch; n++) combined_picture(p, io, n);
  return SATU_OK;
}

#if SATU_ON_HOST
static double combined_work(const satu_op_view *op) {
  const satu_operand *scores = &op->in[COMBINED_SCORES];
  return (double)scores->dim[0] *
         satu_suppression_work((double)scores->dim[1] * (double)scores->dim[2], (double)op->out[0].dim[1]);
}
#endif

const satu_op_methods satu_combined_suppression = {.options = &combined_layout,
                                                   .infer = combined_infer,
                                                   .prepare = combined_prepare,
                                                   SATU_ON_HOSTS(.work = combined_work)};
