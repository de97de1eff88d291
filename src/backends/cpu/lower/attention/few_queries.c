// A few queries for each head, as when a token is decoded. Threads share the heads or, if those are few too, the keys.
#include "backends/cpu/lower/attention/floats.h"

enum { FEW_KEYS_AT_ONCE = 2048 };

typedef struct {
  const satu_attention_kernels *kernels;
  satu_float_attention floats;
  size_t heads_per_task, parts; // With several parts of the keys, each task has one part of all heads.
  size_t heads_at_once;
  size_t head_floats; // The step's scratch has running sums for each part and head.
  bool spread;
} few_step;

// For one run.
typedef struct {
  const few_step *step;
  satu_key_span keys;
} few_call;

static float *few_sums(const few_step *s, const satu_buffers *io, size_t part, size_t head) {
  return (float *)io->scratch + (part * s->floats.attention->head_count + head) * s->head_floats;
}

static void few_merge_parts(const few_step *s, const satu_buffers *io, size_t first_head, size_t end) {
  const satu_attention_pattern *a = s->floats.attention;
  for (size_t head = first_head; head < end; head++)
    s->kernels->merge_few(&s->floats.job, a->queries.count, few_sums(s, io, 0, head), s->parts,
                          a->head_count * s->head_floats, satu_head_of(a, io, SATU_ARRAY_OUT, head, SATU_WORD),
                          a->queries.step[SATU_ARRAY_OUT] * SATU_WORD);
}

// Takes `count` heads through those of the task's keys that any of them sees.
static void few_attend(const few_step *s, const satu_task *task, size_t part, size_t first_head, size_t count,
                       satu_key_span share) {
  const size_t queries = s->floats.attention->queries.count;
  satu_attention_job job = s->floats.job;
  job.scratch = (void *)task->scratch;
  satu_few_head heads[SATU_FEW_HEADS];
  satu_key_span seen = {.first = SIZE_MAX, .end = 0};
  for (size_t i = 0; i < count; i++) {
    satu_turn_to_head(&s->floats, task->io, first_head + i, &job, heads[i].operands);
    memcpy(heads[i].masks, job.masks, sizeof job.masks);
    heads[i].sums = memset(few_sums(s, task->io, part, first_head + i), 0, s->head_floats * sizeof(float));
    const satu_key_span own = satu_keys_seen(&job, 0, queries);
    seen = (satu_key_span){.first = satu_min_size(seen.first, own.first), .end = satu_max_size(seen.end, own.end)};
  }
  const size_t end = satu_min_size(seen.end, share.end);
  for (size_t key = satu_max_size(seen.first, share.first); key < end; key += FEW_KEYS_AT_ONCE)
    s->kernels->attend_few(&job, queries, heads, count,
                           (satu_key_span){.first = key, .end = satu_min_size(key + FEW_KEYS_AT_ONCE, end)});
}

static void few_task(const satu_task *task, size_t index) {
  const few_call *call = task->params;
  const few_step *s = call->step;
  const size_t part = index % s->parts, first_head = index / s->parts * s->heads_per_task;
  const size_t end_head = satu_min_size(first_head + s->heads_per_task, s->floats.attention->head_count);
  const size_t keys = satu_ceil_div(call->keys.end - call->keys.first, s->parts);
  const satu_key_span share = {.first = call->keys.first + part * keys, .end = call->keys.first + (part + 1) * keys};
  for (size_t head = first_head; head < end_head; head += s->heads_at_once)
    few_attend(s, task, part, head, satu_min_size(end_head - head, s->heads_at_once), share);
  if (s->parts == 1) few_merge_parts(s, task->io, first_head, end_head);
}

static satu_status few_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const few_step *s = step->params;
  const satu_float_attention *f = &s->floats;
  satu_begin_attending(f, &step->io);
  const satu_attention_job all_rows = {
      .keys = f->job.keys, .spans = f->spans ? f->spans->of_rows : NULL, .span_step = 1};
  const few_call call = {.step = s, .keys = satu_keys_seen(&all_rows, 0, f->spans ? f->spans->rows : 1)};
  const size_t heads = f->attention->head_count, tasks = satu_ceil_div(heads, s->heads_per_task) * s->parts;
  if (satu_run_tasks(step, host, &call, few_task, tasks, s->spread) && s->parts > 1)
    few_merge_parts(s, &step->io, 0, heads);
  return SATU_OK;
}

satu_status satu_add_few_queries_step(satu_lowering *l, const satu_float_attention *f, satu_error *err) {
  enum { MANY_HEADS_EACH = 8 };
  const satu_attention_pattern *a = f->attention;
  const satu_attention_job *job = &f->job;
  SATU_NEW(l, few_step, s, 1, err);
  // About two floats come from memory in a cycle.
  const uint64_t cycles = (uint64_t)a->head_count * job->keys * (job->depth + job->value_depth) / 2;
  const size_t threads = (size_t)satu_threads_for(l, cycles);
  const bool shares_keys = threads > 1 && a->head_count < MANY_HEADS_EACH * threads && cycles < SATU_LONG_CYCLES;
  // Where the heads of one key lie side by side, taking them together keeps the reads in the order of memory.
  const bool side_by_side = a->keys.step[SATU_ARRAY_KEYS] > job->depth;
  *s = (few_step){.kernels = &l->cpu->kernels.attention,
                  .floats = *f,
                  .heads_per_task = shares_keys ? a->head_count : satu_items_per_task(l, a->head_count, cycles),
                  .parts = shares_keys ? threads : 1,
                  .heads_at_once = side_by_side ? satu_min_size(a->head_count, SATU_FEW_HEADS) : 1,
                  .head_floats = a->queries.count * (job->value_step + l->cpu->kernels.lanes),
                  .spread = threads > 1};
  satu_step *step;
  SATU_TRY(satu_add_attention_step(l, a, &step, err));
  step->run = few_run;
  step->params = s;
  step->scratch_bytes = s->parts * a->head_count * s->head_floats * SATU_WORD;
  const size_t scores = satu_round_up(satu_min_size(job->keys, FEW_KEYS_AT_ONCE), l->cpu->kernels.lanes);
  step->thread_scratch_bytes =
      s->heads_at_once * a->queries.count * (job->key_step + job->value_step + scores) * SATU_WORD;
  return SATU_OK;
}
