// Attention over a cache. Many tokens are cut into tiles of queries. For a few, the keys are cut instead, always at the
// same places, so that the result does not depend on the number of threads.
#include "backends/cpu/cpu.h"
#include "ops/sequence/cached_attention.h"

typedef struct {
  const satu_cached_attention_params *params;
  const satu_kernels *kernels;
  size_t tiles;           // Of each group, or 0 to go token by token.
  size_t position, token; // Set in a run's own copy.
} cached_step;

static size_t cached_part_floats(const cached_step *s) { return s->params->depth + s->kernels->lanes; }

static satu_cached_job cached_job(const satu_task *task, size_t group, size_t key) {
  const satu_cached_attention_params *p = ((const cached_step *)task->params)->params;
  const size_t heads = p->heads / p->groups, row = p->depth * (p->halves ? sizeof(uint16_t) : sizeof(float));
  const size_t cached = (key * p->groups + group) * row;
  return (satu_cached_job){.queries = (const float *)task->io->in[SATU_CACHED_QUERIES] + group * heads * p->depth,
                           .out = (float *)task->io->out[0] + group * heads * p->depth,
                           .keys = (const uint8_t *)task->io->in[SATU_CACHED_KEY_CACHE] + cached,
                           .values = (const uint8_t *)task->io->in[SATU_CACHED_VALUE_CACHE] + cached,
                           .halves = p->halves,
                           .depth = p->depth,
                           .group_heads = heads,
                           .window = p->window,
                           .query_step = p->heads * p->depth,
                           .cache_stride = p->groups * row,
                           .scale = p->scale * 1.44269504F,
                           .scratch = (void *)task->scratch};
}

static void cached_tile_task(const satu_task *task, size_t index) {
  const cached_step *s = task->params;
  const satu_cached_job job = cached_job(task, index / s->tiles, 0);
  const size_t size = s->kernels->attention.tile_queries,
               first = (s->tiles - 1 - index % s->tiles) * size; // The longest first.
  s->kernels->attention.attend_tile(&job, first, satu_min_size(s->params->tokens * job.group_heads - first, size),
                                    s->position);
}

static void cached_keys_task(const satu_task *task, size_t index) {
  const cached_step *s = task->params;
  const satu_cached_attention_params *p = s->params;
  const size_t key = satu_first_seen(s->position + s->token, p->window) + index * SATU_ATTENTION_KEYS;
  for (size_t group = 0; group < p->groups; group++) {
    satu_cached_job job = cached_job(task, group, key);
    // The groups take turns to fetch the next task's keys and values, in the order in which those lie in memory.
    job.ahead =
        SATU_ATTENTION_KEYS * job.cache_stride + (SATU_ATTENTION_KEYS - 1) * group * job.cache_stride / p->groups;
    for (size_t at = 0; index == 0 && group == 0 && at < SATU_ATTENTION_KEYS * job.cache_stride;
         at += SATU_CACHE_LINE) {
      __builtin_prefetch(job.keys + at, 0, 2);
      __builtin_prefetch(job.values + at, 0, 2);
    }
    job.queries += s->token * job.query_step;
    job.out = (float *)task->io->scratch + (index * p->heads + group * job.group_heads) * cached_part_floats(s);
    s->kernels->attention.attend_keys(&job, satu_min_size(s->position + s->token + 1 - key, SATU_ATTENTION_KEYS));
  }
}

static satu_status cached_run(const satu_step *step, const satu_host *host, satu_error *err) {
  cached_step s = *(const cached_step *)step->params;
  const satu_cached_attention_params *p = s.params;
  const satu_buffers *io = &step->io;
  SATU_TRY(satu_cached_position(p, io, &s.position, err));
  const size_t width = p->groups * p->depth, part = cached_part_floats(&s);
  for (int i = 0; i < 2; i++) {
    void *cache = satu_updated(io, SATU_CACHED_KEY_CACHE + i);
    if (p->halves)
      s.kernels->language.to_halves(io->in[SATU_CACHED_KEYS + i], p->tokens * width,
                                    (uint16_t *)cache + s.position * width);
    else
      memcpy((float *)cache + s.position * width, io->in[SATU_CACHED_KEYS + i], p->tokens * width * sizeof(float));
  }
  if (s.tiles > 0) satu_run_tasks(step, host, &s, cached_tile_task, s.tiles * p->groups, true);
  for (; s.tiles == 0 && s.token < p->tokens; s.token++) {
    const size_t parts = satu_ceil_div(satu_min_size(s.position + s.token + 1, p->window), SATU_ATTENTION_KEYS);
    satu_run_tasks(step, host, &s, cached_keys_task, parts, true);
    for (size_t head = 0; head < p->heads; head++)
      s.kernels->attention.attend_merge((const float *)io->scratch + head * part, parts, p->heads * part, p->depth,
                                        (float *)io->out[0] + (s.token * p->heads + head) * p->depth);
  }
  return SATU_OK;
}

satu_status satu_lower_cached_attention(satu_lowering *l, satu_error *err) {
  const satu_node *node = l->node->node;
  const satu_cached_attention_params *p = SATU_PARAMS(&l->node->view, satu_cached_attention_params);
  const satu_kernels *kernels = &l->cpu->kernels;
  if (p->depth % kernels->lanes != 0) return SATU_OK;
  SATU_NEW(l, cached_step, s, 1, err);
  const size_t queries = p->tokens * p->heads / p->groups;
  const bool tiled = p->tokens > 1 && 3 * queries >= kernels->attention.tile_queries;
  *s = (cached_step){
      .params = p, .kernels = kernels, .tiles = tiled ? satu_ceil_div(queries, kernels->attention.tile_queries) : 0};
  satu_reads reads = {0};
  for (int i = 0; i < SATU_CACHED_INPUTS; i++) satu_add_read(&reads, node->in[i]);
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &reads, node->out[0], &step, err));
  step->run = cached_run;
  step->params = s;
  if (!tiled)
    step->scratch_bytes =
        satu_ceil_div(p->context, SATU_ATTENTION_KEYS) * p->heads * cached_part_floats(s) * sizeof(float);
  step->thread_scratch_bytes = satu_cached_scratch(p->depth, kernels->attention.tile_queries) * sizeof(float);
  step->kernel = "cached attention";
  return SATU_OK;
}
