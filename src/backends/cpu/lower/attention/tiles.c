// Tiles of queries pass a head's packed keys.
#include "backends/cpu/lower/attention/floats.h"

typedef struct {
  satu_task_list tasks;
  satu_float_attention floats;
  satu_attention_tasks shares;
  size_t packed_floats;
} tiles_step;

static void tiles_task(const satu_task *task, size_t index) {
  const tiles_step *s = task->params;
  const satu_attention_pattern *a = s->floats.attention;
  const satu_attention_kernels *kernels = &s->tasks.kernels->attention;
  satu_attention_job job = s->floats.job;
  job.packed = (void *)task->scratch;
  job.scratch = job.packed + s->packed_floats;
  satu_matrix_view packed[2] = {0};
  for (size_t item = index * s->shares.items_per_task;
       item < satu_min_size((index + 1) * s->shares.items_per_task, s->shares.items); item++) {
    const satu_query_range range = satu_query_range_at(a, &s->shares, item);
    satu_matrix_view operands[3];
    satu_turn_to_head(&s->floats, task->io, range.head, &job, operands);
    const satu_matrix_view keys = operands[SATU_ARRAY_KEYS], values = operands[SATU_ARRAY_VALUES];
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
    kernels->attend(&job, range.first, range.end, operands[SATU_ARRAY_QUERIES],
                    satu_head_of(a, task->io, SATU_ARRAY_OUT, range.head, SATU_WORD),
                    a->queries.step[SATU_ARRAY_OUT] * SATU_WORD);
  }
}

static satu_status tiles_run(const satu_step *step, const satu_host *host, satu_error *err) {
  satu_begin_attending(&((const tiles_step *)step->params)->floats, &step->io);
  return satu_run_task_list(step, host, err);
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

satu_status satu_add_tiles_step(satu_lowering *l, const satu_float_attention *f, satu_error *err) {
  const satu_attention_pattern *a = f->attention;
  const satu_kernels *kernels = &l->cpu->kernels;
  SATU_NEW(l, tiles_step, s, 1, err);
  s->floats = *f;
  satu_attention_job *job = &s->floats.job;
  job->int16 = kernels->attention.has_int16 && tiles_is_coarse(l, a->values[SATU_ARRAY_QUERIES]) &&
               tiles_is_coarse(l, a->values[SATU_ARRAY_VALUES]);
  s->packed_floats = satu_ceil_div(job->keys, SATU_ATTENTION_KEYS) * satu_packed_chunk(job);
  // Two multiply-adds of vectors in a cycle, and about six cycles for a vector of exponentials.
  const uint64_t cycles = (uint64_t)a->head_count * (satu_ceil_div(a->queries.count, kernels->lanes) + 1) * job->keys *
                          ((job->depth + job->value_depth) / 2 + 6);
  s->shares = satu_share_heads(l, a, cycles, kernels->attention.tile_queries);
  s->tasks = (satu_task_list){
      .kernels = kernels, .function = tiles_task, .count = s->shares.count, .spread = satu_threads_for(l, cycles) > 1};
  satu_step *step;
  SATU_TRY(satu_add_attention_step(l, a, &step, err));
  step->run = tiles_run;
  step->params = s;
  step->thread_scratch_bytes =
      (s->packed_floats + satu_attention_scratch(job, kernels->attention.tile_queries)) * SATU_WORD;
  return SATU_OK;
}
