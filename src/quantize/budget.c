// All layers climb to the last rung that is not enough. Each is then tried alone among floats, and a binary search
// finds how many of the most harmful must take one more step.
#include <math.h>
#include <stdlib.h>

#include "quantize/quantizer.h"

// A few samples tell which layers matter. Cheap models get more.
enum { BUDGET_MOST_SAMPLES = 64 };
#define BUDGET_MULTIPLY_ADDS 4e9

typedef struct {
  int layer;
  double loss;
} budget_rank;

static int budget_compare(const void *left, const void *right) {
  const budget_rank *a = left, *b = right;
  return a->loss != b->loss ? (a->loss < b->loss ? 1 : -1) : a->layer - b->layer;
}

// Those that the last rewrite did not leave in floats, the most harmful on `rung` first.
static satu_status budget_rank_layers(satu_quantizer *q, int rung, budget_rank *ranks, int *count) {
  *count = 0;
  for (int i = 0; i < q->layer_count; i++)
    if (q->layers[i].became != q->ladder[SATU_FLOAT_RUNG].name) ranks[(*count)++].layer = i;
  const size_t affordable = (size_t)fmin(ceil(BUDGET_MULTIPLY_ADDS / (q->multiply_adds + 1)), BUDGET_MOST_SAMPLES);
  for (int i = 0; i < *count; i++) {
    SATU_TRY(satu_quantizer_progress(q, "trying layers", (size_t)i, (size_t)*count));
    for (int k = 0; k < q->layer_count; k++) q->layers[k].rung = k == ranks[i].layer ? rung : SATU_FLOAT_RUNG;
    satu_verdict alone;
    SATU_TRY(satu_judge(q, satu_min_size(affordable, q->sample_count), NULL, &alone));
    ranks[i].loss = alone.total;
  }
  qsort(ranks, (size_t)*count, sizeof *ranks, budget_compare);
  return SATU_OK;
}

static void budget_place(satu_quantizer *q, int rung, const budget_rank *ranks, int moved) {
  for (int i = 0; i < q->layer_count; i++) q->layers[i].rung = rung;
  for (int i = 0; i < moved; i++) q->layers[ranks[i].layer].rung = rung + 1;
}

// The last rewrite had all layers on `rung`, which is not enough. `verdict` is that of all on the next, which is.
static satu_status budget_search(satu_quantizer *q, int rung, budget_rank *ranks, satu_verdict *verdict) {
  int too_few = 0, enough;
  SATU_TRY(budget_rank_layers(q, rung, ranks, &enough));
  while (enough - too_few > 1) {
    const int moved = (too_few + enough) / 2;
    satu_verdict tried;
    budget_place(q, rung, ranks, moved);
    SATU_TRY(satu_judge(q, q->sample_count, "meeting the budget", &tried));
    *(tried.loss <= q->options.max_loss ? &enough : &too_few) = moved;
    if (enough == moved) *verdict = tried;
  }
  budget_place(q, rung, ranks, enough);
  return SATU_OK;
}

satu_status satu_meet_budget(satu_quantizer *q, satu_verdict *verdict) {
  budget_rank *ranks = SATU_TAKE(&q->region, budget_rank, (size_t)q->layer_count + 1);
  if (!ranks) return satu_no_memory(q->err);
  int rung = 0;
  while (!(verdict->loss <= q->options.max_loss)) {
    if (rung == SATU_FLOAT_RUNG)
      return satu_fail(q->err, SATU_BAD_DATA, "the integer inputs and outputs alone lose %.3g, which is past the limit",
                       verdict->loss);
    budget_place(q, ++rung, ranks, 0);
    SATU_TRY(satu_judge(q, q->sample_count, "meeting the budget", verdict));
  }
  if (rung == 0) return SATU_OK;
  budget_place(q, --rung, ranks, 0);
  satu_rewritten lower;
  const satu_status status = satu_rewrite(q, SATU_FOR_JUDGING, &lower);
  satu_rewritten_free(&lower);
  SATU_TRY(status);
  return budget_search(q, rung, ranks, verdict);
}
