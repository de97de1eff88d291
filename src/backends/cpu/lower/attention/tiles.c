// Attention on floats: tiles of queries pass the keys with a running maximum and sum. The stages may scale and mask.
// A few queries would leave most lanes of a tile empty, and have a kernel of their own.
#include "backends/cpu/lower/attention/spans.h"
#include "ops/binary/binary.h"

typedef struct {
  satu_task_list tasks;
  const satu_attention_pattern *attention;
  satu_attention_tasks shares;
  satu_attention_job job; // Without its addresses.
  int mask_arrays[SATU_MOST_MASKS];
  const satu_mask_spans *spans; // Of the one mask, or NULL.
  size_t packed_floats;
} tiles_step;

static satu_matrix_view tiles_view(const satu_task *task, int array, size_t head, const satu_nest_loop *rows,
                                   const satu_nest_loop *cols) {
  return (satu_matrix_view){
      .data = satu_head_of(((const tiles_step *)task->params)->attention, task->io, array, head, SATU_WORD),
      .row_stride = rows->step[array] * SATU_WORD,
      .col_stride = (cols->count == 1 ? 1 : cols->step[array]) * SATU_WORD};
}

static void tiles_turn_to_head(const satu_task *task, size_t head, satu_attention_job *job) {
  const tiles_step *s = task->params;
  const satu_attention_pattern *a = s->attention;
  for (int i = 0; i < job->mask_count; i++)
    job->masks[i].data =
        satu_head_of(a, task->io, s->mask_arrays[i], head, job->masks[i].kind == SATU_MASK_ADD ? SATU_WORD : 1);
  if (s->spans) job->spans = s->spans->of_rows + satu_nest_offset(&a->heads, s->mask_arrays[0], head) / a->keys.count;
}

static void tiles_task(const satu_task *task, size_t index) {
  const tiles_step *s = task->params;
  const satu_attention_pattern *a = s->attention;
  const satu_attention_kernels *kernels = &s->tasks.kernels->attention;
  satu_attention_job job = s->job;
  job.packed = (void *)task->scratch;
  job.scratch = job.packed + s->packed_floats;
  satu_matrix_view packed[2] = {0};
  for (size_t item = index * s->shares.items_per_task;
       item < satu_min_size((index + 1) * s->shares.items_per_task, s->shares.items); item++) {
    const satu_query_range range = satu_query_range_at(a, &s->shares, item);
    const satu_matrix_view keys = tiles_view(task, SATU_ARRAY_KEYS, range.head, &a->keys, &a->depth);
    const satu_matrix_view values = tiles_view(task, SATU_ARRAY_VALUES, range.head, &a->keys, &a->value_depth);
    tiles_turn_to_head(task, range.head, &job);
    // All the head's keys, since their rounding to int16 must not depend on how threads share its queries.
    const satu_key_span seen = satu_keys_seen(&job, 0, a->queries.count);
    const size_t first_key = seen.first / SATU_ATTENTION_KEYS * SATU_ATTENTION_KEYS;
    if (keys.data != packed[0].data || values.data != packed[1].data || first_key != job.first_key ||
        seen.end != job.keys) {
      job.first_key = first_key;
      job.keys = seen.end;
      kernels->pack(&job, keys, values);
    }
    packed[0] = keys;
    packed[1] = values;
    kernels->attend(
        &job, range.first, range.end, tiles_view(task, SATU_ARRAY_QUERIES, range.head, &a->queries, &a->depth),
        satu_head_of(a, task->io, SATU_ARRAY_OUT, range.head, SATU_WORD), a->queries.step[SATU_ARRAY_OUT] * SATU_WORD);
  }
}

// An item is a head.
static void tiles_few_task(const satu_task *task, size_t index) {
  const tiles_step *s = task->params;
  const satu_attention_pattern *a = s->attention;
  satu_attention_job job = s->job;
  job.scratch = (void *)task->scratch;
  for (size_t head = index * s->shares.items_per_task;
       head < satu_min_size((index + 1) * s->shares.items_per_task, s->shares.items); head++) {
    const satu_matrix_view operands[] = {tiles_view(task, SATU_ARRAY_QUERIES, head, &a->queries, &a->depth),
                                         tiles_view(task, SATU_ARRAY_KEYS, head, &a->keys, &a->depth),
                                         tiles_view(task, SATU_ARRAY_VALUES, head, &a->keys, &a->value_depth)};
    tiles_turn_to_head(task, head, &job);
    s->tasks.kernels->attention.attend_few(&job, a->queries.count, operands,
                                           satu_head_of(a, task->io, SATU_ARRAY_OUT, head, SATU_WORD),
                                           a->queries.step[SATU_ARRAY_OUT] * SATU_WORD);
  }
}

static satu_status tiles_measure_and_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const tiles_step *s = step->params;
  satu_measure_spans(s->spans, step->io.in[s->mask_arrays[0]]);
  return satu_run_task_list(step, host, err);
}

// NaN unless the input is one constant number.
static float tiles_constant(const satu_op_view *view, int input) {
  const satu_operand *x = &view->in[input];
  return x->data && satu_elements(x) == 1 ? satu_read_f32(x->data, 0) : __builtin_nanf("");
}

static bool tiles_add_mask(tiles_step *s, int array, satu_mask_kind kind, float fill) {
  const satu_attention_pattern *a = s->attention;
  if (s->job.mask_count == SATU_MOST_MASKS || a->keys.step[array] != 1 || __builtin_isnan(fill)) return false;
  s->mask_arrays[s->job.mask_count] = array;
  s->job.masks[s->job.mask_count++] = (satu_attention_mask){
      .kind = kind, .fill = fill, .stride = a->queries.step[array] * (kind == SATU_MASK_ADD ? SATU_WORD : 1)};
  return true;
}

static bool tiles_is_unbounded(const satu_op_view *view) {
  const satu_bounds bounds = SATU_PARAMS(view, satu_binary_params)->bounds;
  return __builtin_isinf(bounds.low) && __builtin_isinf(bounds.high);
}

// A factor before all masks goes to the queries.
static bool tiles_add_factor(tiles_step *s, const satu_attention_part *part) {
  const satu_op_view *view = &part->node->view;
  const float factor = tiles_constant(view, 1 - part->side);
  s->job.scale *= view->op->id == SATU_OP_MUL ? factor : 1 / factor;
  return tiles_is_unbounded(view) && s->job.mask_count == 0 && __builtin_isnormal(s->job.scale);
}

static bool tiles_add_stage(tiles_step *s, int index) {
  const satu_attention_part *stage = &s->attention->stages[index];
  const satu_op_view *view = &stage->node->view;
  const satu_op_id id = view->op->id;
  const int array = SATU_ARRAY_STAGES + index;
  if (id == SATU_OP_SELECT || id == SATU_OP_SELECT_V2)
    return tiles_add_mask(s, array, stage->side == 1 ? SATU_MASK_KEEP : SATU_MASK_DROP,
                          tiles_constant(view, 3 - stage->side));
  if (id == SATU_OP_ADD) return tiles_is_unbounded(view) && tiles_add_mask(s, array, SATU_MASK_ADD, 0);
  return (id == SATU_OP_MUL || (id == SATU_OP_DIV && stage->side == 0)) && tiles_add_factor(s, stage);
}

static bool tiles_describe(const satu_lowering *l, const satu_attention_pattern *a, tiles_step *s) {
  if (a->type != SATU_FLOAT32) return false;
  const size_t lanes = l->cpu->kernels.lanes;
  *s = (tiles_step){.attention = a,
                    .job = {.keys = a->keys.count,
                            .depth = a->depth.count,
                            .value_depth = a->value_depth.count,
                            .key_step = satu_round_up(a->depth.count, lanes),
                            .value_step = satu_round_up(a->value_depth.count, lanes),
                            .scale = 1,
                            .beta = SATU_PARAMS(&a->softmax->view, satu_softmax_params)->beta}};
  if (a->key_factor.node && !tiles_add_factor(s, &a->key_factor)) return false;
  for (int i = a->stage_count - 1; i >= 0; i--)
    if (!tiles_add_stage(s, i)) return false;
  return satu_softmax_takes_beta(s->job.beta);
}

bool satu_attends_in_tiles(const satu_lowering *l, const satu_attention_pattern *a) {
  tiles_step s;
  return tiles_describe(l, a, &s);
}

// Whether a value is the work of a layer that rounds its own input to 8 bits, and perhaps of a few moves and maps.
static bool tiles_is_coarse(const satu_lowering *l, int value) {
  enum { FURTHEST = 12 };
  const satu_bound_node *node = satu_maker(l, value);
  for (int n = 0; node && n < FURTHEST; n++, node = satu_maker(l, node->node->in[0])) {
    const satu_op *op = node->view.op;
    if (op->code == SATU_CODE_FULLY_CONNECTED || op->id == SATU_OP_BATCH_MATMUL)
      return node->view.family != SATU_FLOAT32;
    if (!(op->flags & SATU_ELEMENTWISE) && !(op->moved_inputs & SATU_IN(0))) break;
  }
  return false;
}

satu_status satu_lower_attention_tiles(satu_lowering *l, satu_error *err) {
  const satu_attention_pattern *a = (const satu_attention_pattern *)l->pattern;
  const satu_kernels *kernels = &l->cpu->kernels;
  SATU_NEW(l, tiles_step, s, 1, err);
  tiles_describe(l, a, s);
  satu_attention_job *job = &s->job;
  bool measures = false;
  if (job->mask_count == 1) SATU_TRY(satu_plan_spans(l, a, job, s->mask_arrays[0], &s->spans, &measures, err));
  if (s->spans) job->span_step = a->queries.step[s->mask_arrays[0]] / job->keys;
  const bool few = a->queries.count < kernels->lanes;
  job->int16 = !few && kernels->attention.has_int16 && tiles_is_coarse(l, a->values[SATU_ARRAY_QUERIES]) &&
               tiles_is_coarse(l, a->values[SATU_ARRAY_VALUES]);
  s->packed_floats = few ? 0 : satu_ceil_div(job->keys, SATU_ATTENTION_KEYS) * satu_packed_chunk(job);
  // Two multiply-adds of vectors in a cycle, and about six cycles for a vector of exponentials. Packing, or reading the
  // keys for a few queries, costs as much as one more vector of them.
  const size_t vectors = few ? 1 : satu_ceil_div(a->queries.count, kernels->lanes) + 1;
  const uint64_t cycles = (uint64_t)a->head_count * vectors * job->keys * ((job->depth + job->value_depth) / 2 + 6);
  s->shares = satu_share_heads(l, a, cycles, kernels->attention.tile_queries);
  s->tasks = (satu_task_list){.kernels = kernels,
                              .function = few ? tiles_few_task : tiles_task,
                              .count = s->shares.count,
                              .spread = satu_threads_for(l, cycles) > 1};
  satu_step *step;
  SATU_TRY(satu_add_attention_step(l, a, &step, err));
  step->params = s;
  if (measures) step->run = tiles_measure_and_run;
  const size_t each_query = job->key_step + job->value_step + satu_round_up(job->keys, kernels->lanes);
  const size_t floats = few ? a->queries.count * each_query
                            : s->packed_floats + satu_attention_scratch(job, kernels->attention.tile_queries);
  step->thread_scratch_bytes = floats * SATU_WORD;
  return SATU_OK;
}
