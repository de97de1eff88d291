// TensorFlow's CTCGreedyDecoder: the best class at each step of [steps, batch, classes], without blanks and repeats.
// The labels come as a sparse tensor: (sequence, position) for each, the labels, and the dense shape.
#include "ops/check.h"

enum { CTC_POSITIONS, CTC_LABELS, CTC_SHAPE, CTC_COSTS };

typedef struct {
  bool merges;
  int32_t blank; // Counted from the end if negative.
} ctc_options;

static const satu_option ctc_fields[] = {SATU_KEY(ctc_options, merges, BOOL, "merge_repeated"),
                                         SATU_KEY_OR(ctc_options, blank, INT32, "blank_index", -1)};
static const satu_options_layout ctc_layout = SATU_LAYOUT(map, ctc_options, ctc_fields, NULL);

typedef struct {
  size_t batch, classes, blank;
  bool merges;
} ctc_params;
SATU_RECORD(ctc_params, SATU_OF(size_t, batch, classes, blank), SATU_OF(bool, merges));

// Gives the number of labels. Without outputs it only counts them.
static size_t ctc_decode(const ctc_params *p, const float *logits, const int32_t *lengths, void *const *out) {
  size_t total = 0, longest = 0;
  for (size_t n = 0; n < p->batch; n++) {
    size_t count = 0, previous = p->blank;
    float cost = 0;
    for (size_t step = 0; step < (size_t)lengths[n]; step++) {
      const float *row = logits + (step * p->batch + n) * p->classes;
      size_t best = 0;
      for (size_t c = 1; c < p->classes; c++) best = row[c] > row[best] ? c : best;
      cost -= row[best];
      const bool skipped = best == p->blank || (p->merges && best == previous);
      previous = best;
      if (skipped) continue;
      if (out) {
        memcpy((int64_t *)out[CTC_POSITIONS] + 2 * total, (int64_t[]){(int64_t)n, (int64_t)count}, 2 * sizeof(int64_t));
        ((int64_t *)out[CTC_LABELS])[total] = (int64_t)best;
      }
      total++;
      longest = satu_max_size(longest, ++count);
    }
    if (out) ((float *)out[CTC_COSTS])[n] = cost;
  }
  if (out) memcpy(out[CTC_SHAPE], (int64_t[]){(int64_t)p->batch, (int64_t)longest}, 2 * sizeof(int64_t));
  return total;
}

static ctc_params ctc_describe(const satu_op_view *op) {
  const ctc_options *o = op->options;
  const int64_t classes = op->in[0].dim[2];
  return (ctc_params){.batch = (size_t)op->in[0].dim[1],
                      .classes = (size_t)classes,
                      .blank = (size_t)(o->blank < 0 ? o->blank + classes : o->blank),
                      .merges = o->merges};
}

static satu_status ctc_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *logits = &op->in[0], *lengths = &op->in[1];
  SATU_TRY(satu_expect_types(logits, "the input", SATU_F32, err));
  SATU_TRY(satu_expect_rank(logits, "the input", 3, 3, err));
  const ctc_params p = ctc_describe(op);
  SATU_REQUIRE(p.blank < p.classes, err, "the blank is not among the %zu classes", p.classes);
  SATU_TRY(satu_expect_types(lengths, "the lengths", SATU_I32, err));
  SATU_TRY(satu_expect_elements(lengths, "the list of lengths", p.batch, err));
  for (size_t n = 0; n < p.batch; n++)
    if (satu_integer_at(lengths, n) < 0 || satu_integer_at(lengths, n) > logits->dim[0])
      return satu_fail(err, SATU_BAD_DATA, "sequence %zu has the length %lld, but there are %lld steps", n,
                       (long long)satu_integer_at(lengths, n), (long long)logits->dim[0]);
  const int64_t labels = (int64_t)ctc_decode(&p, logits->data, lengths->data, NULL);
  const int64_t dims[][2] = {{labels, 2}, {labels}, {2}, {logits->dim[1], 1}};
  for (int i = 0; i <= CTC_COSTS; i++) {
    SATU_TRY(satu_expect_types(&op->out[i], "an output", i == CTC_COSTS ? SATU_F32 : SATU_I64, err));
    SATU_TRY(satu_set_shape(&op->out[i], dims[i][1] > 0 ? 2 : 1, dims[i], err));
  }
  return SATU_OK;
}

static satu_status ctc_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(ctc_params, p, op, 0, err);
  *p = ctc_describe(op);
  return SATU_OK;
}

satu_status satu_ctc_greedy_run(const void *params, const satu_buffers *io, satu_error *err) {
  ctc_decode(params, io->in[0], io->in[1], io->out);
  return SATU_OK;
}

const satu_op_methods satu_ctc_greedy = {.options = &ctc_layout, .infer = ctc_infer, .prepare = ctc_prepare};
