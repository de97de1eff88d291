#include "ops/sequence/cached_attention.h"

#include <math.h>

#include "ops/check.h"
#include "ops/work.h"

static satu_status cached_attention_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *queries = &op->in[SATU_CACHED_QUERIES], *cache = &op->in[SATU_CACHED_KEY_CACHE];
  SATU_TRY(satu_expect_rank(queries, "the queries", 3, 3, err));
  SATU_TRY(satu_expect_rank(cache, "the key cache", 3, 3, err));
  SATU_TRY(satu_expect_types(cache, "the key cache", SATU_F16 | SATU_F32, err));
  SATU_TRY(satu_expect_types(&op->in[SATU_CACHED_VALUE_CACHE], "the value cache", SATU_SET(cache->type), err));
  SATU_TRY(satu_expect_shape(&op->in[SATU_CACHED_VALUE_CACHE], "the value cache", 3, cache->dim, err));
  SATU_REQUIRE(cache->dim[1] > 0 && queries->dim[1] % cache->dim[1] == 0 && queries->dim[2] == cache->dim[2], err,
               "queries of shape %s do not suit a cache of shape %s", satu_shape_text(queries).text,
               satu_shape_text(cache).text);
  for (int i = SATU_CACHED_KEYS; i <= SATU_CACHED_VALUES; i++) {
    const char *what = i == SATU_CACHED_KEYS ? "the keys" : "the values";
    SATU_TRY(satu_expect_types(&op->in[i], what, SATU_F32, err));
    SATU_TRY(satu_expect_shape(&op->in[i], what, 3, (int64_t[]){queries->dim[0], cache->dim[1], cache->dim[2]}, err));
  }
  SATU_TRY(satu_expect_types(&op->in[SATU_CACHED_POSITION], "the position", SATU_I32, err));
  SATU_TRY(satu_expect_elements(&op->in[SATU_CACHED_POSITION], "the position", 1, err));
  satu_copy_shape(&op->out[0], queries);
  return satu_expect_types(&op->out[0], "the output", SATU_F32, err);
}

static satu_status cached_attention_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *queries = &op->in[SATU_CACHED_QUERIES], *cache = &op->in[SATU_CACHED_KEY_CACHE];
  const satu_cached_attention_options *o = op->options;
  SATU_NEW_PARAMS(satu_cached_attention_params, p, op, 0, err);
  *p = (satu_cached_attention_params){.tokens = (size_t)queries->dim[0],
                                      .heads = (size_t)queries->dim[1],
                                      .groups = (size_t)cache->dim[1],
                                      .depth = (size_t)cache->dim[2],
                                      .context = (size_t)cache->dim[0],
                                      .window = (size_t)(o->window > 0 ? o->window : INT32_MAX),
                                      .scale = o->scale,
                                      .halves = cache->type == SATU_FLOAT16};
  op->scratch_bytes = p->context * sizeof(float);
  return SATU_OK;
}

satu_status satu_refuse_full_context(size_t context, int64_t needed, satu_error *err) {
  return satu_fail(err, SATU_BAD_DATA, "the context is full: it holds %zu tokens, and %lld are needed", context,
                   (long long)needed);
}

satu_status satu_cached_position(const satu_cached_attention_params *p, const satu_buffers *io, size_t *position,
                                 satu_error *err) {
  const int32_t given = satu_read_i32(io->in[SATU_CACHED_POSITION], 0);
  if (given < 0) return satu_fail(err, SATU_BAD_DATA, "the position %d is negative", given);
  *position = (size_t)given;
  if (*position + p->tokens <= p->context) return SATU_OK;
  return satu_refuse_full_context(p->context, (int64_t)(*position + p->tokens), err);
}

static float cached_read(const satu_cached_attention_params *p, const void *cache, size_t index) {
  return p->halves ? satu_f16_to_float(satu_read_u16(cache, index)) : satu_read_f32(cache, index);
}

static void cached_append(const satu_cached_attention_params *p, const float *fresh, size_t position, void *cache) {
  const size_t width = p->groups * p->depth;
  if (!p->halves) memcpy((float *)cache + position * width, fresh, p->tokens * width * sizeof *fresh);
  for (size_t i = 0; p->halves && i < p->tokens * width; i++)
    ((uint16_t *)cache)[position * width + i] = satu_float_to_f16(fresh[i]);
}

// One head of one token, which is the last of `seen`.
static void cached_attend(const satu_cached_attention_params *p, const satu_buffers *io, size_t row, size_t seen) {
  const float *query = (const float *)io->in[SATU_CACHED_QUERIES] + row * p->depth;
  const size_t width = p->groups * p->depth, first = row % p->heads / (p->heads / p->groups) * p->depth;
  float *scores = io->scratch, *out = (float *)io->out[0] + row * p->depth, largest = -__builtin_inff(), total = 0;
  for (size_t t = satu_first_seen(seen - 1, p->window); t < seen; t++) {
    float sum = 0;
    for (size_t d = 0; d < p->depth; d++)
      sum += query[d] * cached_read(p, io->in[SATU_CACHED_KEY_CACHE], t * width + first + d);
    scores[t] = sum * p->scale;
    if (scores[t] > largest) largest = scores[t];
  }
  memset(out, 0, p->depth * sizeof *out);
  for (size_t t = satu_first_seen(seen - 1, p->window); t < seen; t++) {
    const float weight = expf(scores[t] - largest);
    total += weight;
    for (size_t d = 0; d < p->depth; d++)
      out[d] += weight * cached_read(p, io->in[SATU_CACHED_VALUE_CACHE], t * width + first + d);
  }
  for (size_t d = 0; d < p->depth; d++) out[d] /= total;
}

satu_status satu_cached_attention_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_cached_attention_params *p = params;
  size_t position;
  SATU_TRY(satu_cached_position(p, io, &position, err));
  cached_append(p, io->in[SATU_CACHED_KEYS], position, satu_updated(io, SATU_CACHED_KEY_CACHE));
  cached_append(p, io->in[SATU_CACHED_VALUES], position, satu_updated(io, SATU_CACHED_VALUE_CACHE));
  for (size_t row = 0; row < p->tokens * p->heads; row++) cached_attend(p, io, row, position + row / p->heads + 1);
  return SATU_OK;
}

static const satu_options_layout cached_attention_layout = SATU_OWN_LAYOUT(satu_cached_attention_options);

#if SATU_ON_HOST
static double cached_attention_work(const satu_op_view *op) {
  return 2 * satu_amount(op->out) * (double)op->in[SATU_CACHED_KEY_CACHE].dim[0];
}
#endif

const satu_op_methods satu_cached_attention = {.options = &cached_attention_layout,
                                               .infer = cached_attention_infer,
                                               .prepare = cached_attention_prepare,
                                               SATU_ON_HOSTS(.work = cached_attention_work)};
