// NON_MAX_SUPPRESSION_V4 picks the best boxes that overlap no better one. V5 can lower a score for an overlap instead.
#include "base/real.h"
#include "ops/check.h"
#include "ops/detection/boxes.h"
#include "ops/work.h"

enum { NMS_BOXES, NMS_SCORES, NMS_MOST, NMS_OVERLAP_THRESHOLD, NMS_SCORE_THRESHOLD, NMS_SIGMA };

typedef struct {
  size_t boxes, most;
  bool soft; // V5, which has a sigma and also yields the scores.
} nms_params;
SATU_RECORD(nms_params, SATU_OF(size_t, boxes, most), SATU_OF(bool, soft));

typedef struct {
  float overlap_threshold, score_threshold;
  float decay; // A score is multiplied by exp(decay * overlap^2).
} nms_rule;

static satu_status nms_expect_scalar(const satu_operand *x, const char *what, uint32_t types, satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, types, err));
  return satu_expect_elements(x, what, 1, err);
}

static satu_status nms_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *boxes = &op->in[NMS_BOXES], *scores = &op->in[NMS_SCORES];
  SATU_TRY(satu_expect_types(boxes, "the boxes", SATU_F32, err));
  SATU_TRY(satu_expect_types(scores, "the scores", SATU_F32, err));
  SATU_TRY(satu_expect_rank(scores, "the score tensor", 1, 1, err));
  SATU_TRY(satu_expect_shape(boxes, "the box tensor", 2, (int64_t[]){scores->dim[0], 4}, err));
  SATU_TRY(nms_expect_scalar(&op->in[NMS_MOST], "the output size", SATU_I32, err));
  SATU_TRY(nms_expect_scalar(&op->in[NMS_OVERLAP_THRESHOLD], "the overlap threshold", SATU_F32, err));
  SATU_TRY(nms_expect_scalar(&op->in[NMS_SCORE_THRESHOLD], "the score threshold", SATU_F32, err));

  const int64_t most = satu_integer_at(&op->in[NMS_MOST], 0);
  SATU_REQUIRE(most >= 0, err, "the output size %lld is negative", (long long)most);
  SATU_TRY(satu_expect_types(&op->out[0], "the selected indices", SATU_I32, err));
  SATU_TRY(satu_set_shape(&op->out[0], 1, &most, err));
  if (op->in_count > NMS_SIGMA) {
    SATU_TRY(nms_expect_scalar(&op->in[NMS_SIGMA], "sigma", SATU_F32, err));
    SATU_TRY(satu_expect_types(&op->out[1], "the selected scores", SATU_F32, err));
    satu_copy_shape(&op->out[1], &op->out[0]);
  }
  satu_operand *count = &op->out[op->out_count - 1];
  SATU_TRY(satu_expect_types(count, "the count", SATU_I32, err));
  return satu_set_shape(count, 0, NULL, err);
}

static satu_status nms_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(nms_params, p, op, 0, err);
  p->boxes = satu_elements(&op->in[NMS_SCORES]);
  p->most = satu_elements(&op->out[0]);
  p->soft = op->in_count > NMS_SIGMA;
  op->scratch_bytes = p->boxes * sizeof(satu_candidate);
  return SATU_OK;
}

static satu_status nms_read_rule(const nms_params *p, const satu_buffers *io, nms_rule *rule, satu_error *err) {
  const float overlap = satu_read_f32(io->in[NMS_OVERLAP_THRESHOLD], 0);
  const float sigma = p->soft ? satu_read_f32(io->in[NMS_SIGMA], 0) : 0;
  if (!(overlap >= 0 && overlap <= 1))
    return satu_fail(err, SATU_BAD_DATA, "the overlap threshold %g is outside 0 to 1", (double)overlap);
  if (!(sigma >= 0)) return satu_fail(err, SATU_BAD_DATA, "sigma is %g, but must be 0 or more", (double)sigma);
  *rule = (nms_rule){.overlap_threshold = overlap,
                     .score_threshold = satu_read_f32(io->in[NMS_SCORE_THRESHOLD], 0),
                     .decay = sigma > 0 ? -0.5F / sigma : 0};
  return SATU_OK;
}

static satu_box nms_box(const float *boxes, int32_t index) { return satu_box_between(boxes + 4 * (size_t)index); }

// Compares a candidate with the boxes selected since its last turn, whose number is its tag. False if it drops out.
static bool nms_survives(const nms_rule *rule, const float *boxes, const int32_t *selected, int32_t count,
                         satu_candidate *candidate) {
  const satu_box box = nms_box(boxes, candidate->box);
  for (int32_t i = count - 1; i >= candidate->tag; i--) {
    const float overlap = satu_box_overlap(box, nms_box(boxes, selected[i]));
    if (overlap >= rule->overlap_threshold) return false;
    if (rule->decay < 0) candidate->score *= (float)satu_exp(rule->decay * overlap * overlap);
    if (!(candidate->score > rule->score_threshold)) return false;
  }
  candidate->tag = count;
  return true;
}

satu_status satu_non_max_suppression_run(const void *params, const satu_buffers *io, satu_error *err) {
  const nms_params *p = params;
  nms_rule rule;
  SATU_TRY(nms_read_rule(p, io, &rule, err));
  const float *scores = io->in[NMS_SCORES];
  satu_candidates queue = {io->scratch, 0};
  for (size_t i = 0; i < p->boxes; i++)
    if (scores[i] > rule.score_threshold)
      satu_candidates_push(&queue, (satu_candidate){.score = scores[i], .box = (int32_t)i, .tag = 0});

  int32_t *selected = io->out[0], count = 0;
  float *selected_scores = p->soft ? io->out[1] : NULL;
  while ((size_t)count < p->most && queue.count > 0) {
    satu_candidate candidate = satu_candidates_pop(&queue);
    const float queued_score = candidate.score;
    if (!nms_survives(&rule, io->in[NMS_BOXES], selected, count, &candidate)) continue;
    if (candidate.score != queued_score) {
      satu_candidates_push(&queue, candidate);
      continue;
    }
    if (selected_scores) selected_scores[count] = candidate.score;
    selected[count++] = candidate.box;
  }
  for (size_t i = (size_t)count; i < p->most; i++) {
    selected[i] = 0;
    if (selected_scores) selected_scores[i] = 0;
  }
  *(int32_t *)io->out[p->soft ? 2 : 1] = count;
  return SATU_OK;
}

#if SATU_ON_HOST
static double nms_work(const satu_op_view *op) {
  return satu_suppression_work(satu_amount(&op->in[1]), satu_amount(op->out));
}
#endif

const satu_op_methods satu_non_max_suppression = {
    .infer = nms_infer, .prepare = nms_prepare, SATU_ON_HOSTS(.work = nms_work)};
