// Circle's ATTENTION: one decoding step of a Llama-style layer, which adds the token's key and value to the caches.
#include <math.h>

#include "ops/check.h"
#include "ops/sequence/rope.h"
#include "ops/sequence/weights.h"

enum {
  ATTENTION_X,
  ATTENTION_QUERY_WEIGHTS,
  ATTENTION_KEY_WEIGHTS,
  ATTENTION_VALUE_WEIGHTS,
  ATTENTION_OUTPUT_WEIGHTS,
  ATTENTION_COSINES,
  ATTENTION_SINES,
  ATTENTION_MASK,
  ATTENTION_KEYS,
  ATTENTION_VALUES,
  ATTENTION_POSITION,
};

typedef struct {
  size_t width, depth, capacity; // Of a token, of a head, and of the caches in tokens.
  satu_type position_type;
} attention_params;
SATU_RECORD(attention_params, SATU_OF(size_t, width, depth, capacity), SATU_OF(satu_type, position_type));

static satu_status attention_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *in = op->in, *keys = &in[ATTENTION_KEYS];
  for (int i = 0; i < ATTENTION_POSITION; i++) SATU_TRY(satu_expect_types(&in[i], "an input", SATU_F32, err));
  SATU_TRY(satu_expect_types(&in[ATTENTION_POSITION], "the position", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  SATU_REQUIRE(keys->rank == 4 && keys->dim[0] == 1 && keys->dim[3] % 2 == 0, err,
               "the key cache has shape %s, but needs [1,positions,heads,an even depth]", satu_shape_text(keys).text);
  const int64_t width = keys->dim[2] * keys->dim[3];
  SATU_TRY(satu_expect_shape(&in[ATTENTION_VALUES], "the value cache", 4, keys->dim, err));
  SATU_TRY(satu_expect_shape(&in[ATTENTION_X], "the token", 3, (int64_t[]){1, 1, width}, err));
  for (int i = ATTENTION_QUERY_WEIGHTS; i <= ATTENTION_OUTPUT_WEIGHTS; i++)
    SATU_TRY(satu_expect_shape(&in[i], "a matrix", 2, (int64_t[]){width, width}, err));
  SATU_TRY(satu_expect_elements(&in[ATTENTION_COSINES], "the cosine table", (size_t)keys->dim[3], err));
  SATU_TRY(satu_expect_elements(&in[ATTENTION_SINES], "the sine table", (size_t)keys->dim[3], err));
  SATU_TRY(satu_expect_elements(&in[ATTENTION_MASK], "the mask", (size_t)keys->dim[1], err));
  SATU_TRY(satu_expect_elements(&in[ATTENTION_POSITION], "the position", 1, err));
  satu_copy_shape(&op->out[0], &in[ATTENTION_X]);
  return SATU_OK;
}

static satu_status attention_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(attention_params, p, op, 0, err);
  p->width = satu_elements(&op->in[ATTENTION_X]);
  p->depth = (size_t)op->in[ATTENTION_KEYS].dim[3];
  p->capacity = (size_t)op->in[ATTENTION_KEYS].dim[1];
  p->position_type = op->in[ATTENTION_POSITION].type;
  op->scratch_bytes = (2 * p->width + p->capacity) * sizeof(float);
  return SATU_OK;
}

static void attention_project(const attention_params *p, const float *matrix, const float *x, float *out) {
  for (size_t i = 0; i < p->width; i++) out[i] = satu_dot_f32(matrix + i * p->width, x, p->width);
}

// `head` is its offset in a token.
static void attention_head(const attention_params *p, const satu_buffers *io, size_t head, size_t length,
                           const float *query, float *weights, float *out) {
  const float *keys = io->in[ATTENTION_KEYS], *values = io->in[ATTENTION_VALUES], *mask = io->in[ATTENTION_MASK];
  const float scale = 1 / sqrtf((float)p->depth);
  float largest = -INFINITY, total = 0;
  for (size_t t = 0; t < length; t++) {
    weights[t] = satu_dot_f32(query, keys + t * p->width + head, p->depth) * scale + mask[t];
    largest = weights[t] > largest ? weights[t] : largest;
  }
  for (size_t t = 0; t < length; t++) {
    weights[t] = expf(weights[t] - largest);
    total += weights[t];
  }
  memset(out, 0, p->depth * sizeof *out);
  for (size_t t = 0; t < length; t++) {
    const float share = weights[t] / total;
    for (size_t i = 0; i < p->depth; i++) out[i] += share * values[t * p->width + head + i];
  }
}

satu_status satu_attention_run(const void *params, const satu_buffers *io, satu_error *err) {
  const attention_params *p = params;
  const int64_t position = satu_read_integer(p->position_type, io->in[ATTENTION_POSITION], 0);
  if (position < 0 || position >= (int64_t)p->capacity)
    return satu_fail(err, SATU_BAD_DATA, "position %lld is outside a cache of %zu", (long long)position, p->capacity);
  float *query = io->scratch, *joined = query + p->width, *weights = joined + p->width;
  float *key = (float *)satu_updated(io, ATTENTION_KEYS) + (size_t)position * p->width;
  float *value = (float *)satu_updated(io, ATTENTION_VALUES) + (size_t)position * p->width;
  attention_project(p, io->in[ATTENTION_QUERY_WEIGHTS], io->in[ATTENTION_X], query);
  attention_project(p, io->in[ATTENTION_KEY_WEIGHTS], io->in[ATTENTION_X], key);
  attention_project(p, io->in[ATTENTION_VALUE_WEIGHTS], io->in[ATTENTION_X], value);

  // As in onert, only the mask hides the few rows past the position.
  const size_t length = satu_min_size(satu_round_up((size_t)position + 2, 32), p->capacity);
  const float *sines = io->in[ATTENTION_SINES], *cosines = io->in[ATTENTION_COSINES];
  for (size_t head = 0; head < p->width; head += p->depth) {
    satu_rope_row(SATU_ROPE_HALVES, query + head, sines, cosines, p->depth, query + head);
    satu_rope_row(SATU_ROPE_HALVES, key + head, sines, cosines, p->depth, key + head);
    attention_head(p, io, head, length, query + head, weights, joined + head);
  }
  attention_project(p, io->in[ATTENTION_OUTPUT_WEIGHTS], joined, io->out[0]);
  return SATU_OK;
}

const satu_op_methods satu_attention = {.infer = attention_infer, .prepare = attention_prepare};
