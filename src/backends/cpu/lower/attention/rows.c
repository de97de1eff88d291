// Attention by whole rows of scores, a few at a time. Integers need that, since a weight is rounded by its row's
// largest score and sum. It also serves floats with stages other than scales and masks.
#include "backends/cpu/lower/attention/attention.h"
#include "backends/cpu/lower/attention/product.h"
#include "backends/cpu/lower/epilogue.h"
#include "backends/cpu/lower/softmax.h"

typedef struct {
  satu_task_list tasks;
  const satu_attention_pattern *attention;
  satu_attention_tasks shares;
  satu_matrix_product first, second;
  satu_map stages[SATU_MOST_STAGES];
  satu_row_softmax softmax;
  size_t element, block_rows, score_stride;
  size_t values_at, scores_at, work_at; // In the scratch, after the packed keys.
} by_rows_step;

static void by_rows_run_stage(const by_rows_step *s, const satu_task *task, int index, size_t head, size_t first,
                              satu_rows scores) {
  const satu_attention_pattern *a = s->attention;
  const int array = SATU_ARRAY_STAGES + index;
  scores.b_stride = a->queries.step[array] * s->element;
  scores.b_scalar = a->keys.step[array] == 0;
  scores.b = satu_head_of(a, task->io, array, head, s->element);
  if (scores.b) scores.b += first * scores.b_stride;
  s->tasks.kernels->map[s->stages[index].kind](&s->stages[index], &scores);
}

static void by_rows_run_block(const by_rows_step *s, const satu_task *task, size_t head, size_t first, size_t count) {
  const satu_attention_pattern *a = s->attention;
  uint8_t *work = task->scratch + s->work_at, *scores = task->scratch + s->scores_at;
  satu_rows rows = {.rows = count,
                    .a_stride = a->queries.step[SATU_ARRAY_QUERIES] * s->element,
                    .out_stride = a->queries.step[SATU_ARRAY_OUT] * s->element};
  rows.a = satu_head_of(a, task->io, SATU_ARRAY_QUERIES, head, s->element) + first * rows.a_stride;
  rows.out = satu_head_of(a, task->io, SATU_ARRAY_OUT, head, s->element) + first * rows.out_stride;
  if (!a->softmax) {
    satu_multiply_rows(&s->first, task->scratch, &rows, work);
    return;
  }
  const satu_rows in_place = {.rows = count,
                              .cols = a->keys.count,
                              .a = scores,
                              .out = scores,
                              .a_stride = s->score_stride,
                              .out_stride = s->score_stride};
  satu_multiply_rows(
      &s->first, task->scratch,
      &(satu_rows){.rows = count, .a = rows.a, .out = scores, .a_stride = rows.a_stride, .out_stride = s->score_stride},
      work);
  for (int i = a->stage_count - 1; i >= 0; i--) by_rows_run_stage(s, task, i, head, first, in_place);
  satu_run_softmax(&s->softmax, &in_place);
  rows.a = scores;
  rows.a_stride = s->score_stride;
  satu_multiply_rows(&s->second, task->scratch + s->values_at, &rows, work);
}

static void by_rows_task(const satu_task *task, size_t index) {
  const by_rows_step *s = task->params;
  const satu_attention_pattern *a = s->attention;
  const uint8_t *packed[2] = {NULL, NULL};
  for (size_t item = index * s->shares.items_per_task;
       item < satu_min_size((index + 1) * s->shares.items_per_task, s->shares.items); item++) {
    const satu_query_range range = satu_query_range_at(a, &s->shares, item);
    for (int i = 0; i < (a->softmax ? 2 : 1); i++) {
      const satu_matrix_product *product = i == 0 ? &s->first : &s->second;
      const uint8_t *right =
          satu_head_of(a, task->io, SATU_ARRAY_KEYS + i, range.head, satu_type_size(product->right_type));
      if (right != packed[i])
        satu_pack_right(product, right, task->scratch + (i == 0 ? 0 : s->values_at), task->scratch + s->work_at);
      packed[i] = right;
    }
    for (size_t first = range.first; first < range.end; first += s->block_rows)
      by_rows_run_block(s, task, range.head, first, satu_min_size(range.end - first, s->block_rows));
  }
}

static bool by_rows_describe_product(const satu_lowering *l, const satu_attention_pattern *a, int array,
                                     satu_matrix_product *product) {
  const bool first = array == SATU_ARRAY_KEYS;
  const satu_attention_part *part = first ? &a->first : &a->second;
  const satu_nest_loop *depth = first ? &a->depth : &a->keys, *cols = first ? &a->keys : &a->value_depth;
  *product = (satu_matrix_product){.kernels = &l->cpu->kernels,
                                   .depth = depth->count,
                                   .cols = cols->count,
                                   .depth_step = depth->count == 1 ? 1 : depth->step[array],
                                   .col_step = cols->count == 1 ? 1 : cols->step[array],
                                   .left_is_softmax = !first};
  return part->node->view.in[part->side].type == a->type && satu_plan_product(product, &part->node->view, part->side);
}

static bool by_rows_describe(const satu_lowering *l, const satu_attention_pattern *a, by_rows_step *s) {
  s->attention = a;
  if (a->key_factor.node || !by_rows_describe_product(l, a, SATU_ARRAY_KEYS, &s->first)) return false;
  for (int i = 0; i < a->stage_count; i++)
    if (!satu_describe_map(a->stages[i].node, a->stages[i].side, &s->stages[i])) return false;
  return !a->softmax || (satu_describe_softmax(&l->cpu->kernels, a->softmax, &s->softmax) &&
                         by_rows_describe_product(l, a, SATU_ARRAY_VALUES, &s->second));
}

bool satu_attends_by_rows(const satu_lowering *l, const satu_attention_pattern *a) {
  by_rows_step s;
  return by_rows_describe(l, a, &s);
}

satu_status satu_lower_attention_rows(satu_lowering *l, satu_error *err) {
  enum { FEWEST_TILES = 4, MOST_TILES = 16 };
  const satu_attention_pattern *a = (const satu_attention_pattern *)l->pattern;
  const satu_kernels *kernels = &l->cpu->kernels;
  SATU_NEW(l, by_rows_step, s, 1, err);
  by_rows_describe(l, a, s);
  s->element = satu_type_size(a->type);
  // An odd number of cache lines keeps the rows of a panel out of one another's sets.
  s->score_stride = (satu_ceil_div(a->keys.count * s->element, SATU_ALIGNMENT) | 1) * SATU_ALIGNMENT;
  // The scores take an eighth of the second-level cache, which they share with their staged copy, the keys and the
  // values.
  const size_t tiles = (size_t)satu_clamp((int64_t)(l->cpu->l2_bytes / 8 / s->score_stride / kernels->tile_rows),
                                          FEWEST_TILES, MOST_TILES);
  const size_t blocks = satu_ceil_div(a->queries.count, tiles * kernels->tile_rows);
  s->block_rows =
      satu_min_size(satu_round_up(satu_ceil_div(a->queries.count, blocks), kernels->tile_rows), a->queries.count);
  s->values_at = satu_packed_right_bytes(&s->first);
  s->scores_at = s->values_at + (a->softmax ? satu_packed_right_bytes(&s->second) : 0);
  s->work_at = s->scores_at + (a->softmax ? s->block_rows * s->score_stride : 0);
  const size_t work = satu_max_size(satu_product_work_bytes(&s->first, s->block_rows),
                                    a->softmax ? satu_product_work_bytes(&s->second, s->block_rows) : 0);
  const uint64_t cycles = (uint64_t)a->head_count * (a->queries.count + 8) *
                          satu_ceil_div(a->keys.count, kernels->lanes) *
                          ((a->depth.count + a->value_depth.count) / 4 + 12);
  s->shares = satu_share_heads(l, a, cycles, kernels->tile_rows);
  s->tasks = (satu_task_list){.kernels = kernels,
                              .function = by_rows_task,
                              .count = s->shares.count,
                              .spread = satu_threads_for(l, cycles) > 1};
  satu_step *step;
  SATU_TRY(satu_add_attention_step(l, a, &step, err));
  step->params = s;
  step->thread_scratch_bytes = s->work_at + work;
  return SATU_OK;
}
