// Causal attention with grouped heads over a key-value cache. docs/formats.md has the composite it stands for.
#ifndef SATU_OPS_SEQUENCE_CACHED_ATTENTION_H
#define SATU_OPS_SEQUENCE_CACHED_ATTENTION_H

#include "ops/op.h"

#define SATU_CACHED_ATTENTION_NAME "satu.cached_attention"

enum {
  SATU_CACHED_QUERIES,     // [tokens, heads, depth], as is the output.
  SATU_CACHED_KEYS,        // [tokens, groups, depth]
  SATU_CACHED_VALUES,      // Likewise.
  SATU_CACHED_KEY_CACHE,   // [context, groups, depth], float16 or float32.
  SATU_CACHED_VALUE_CACHE, // Likewise.
  SATU_CACHED_POSITION,    // Of the first token.
  SATU_CACHED_INPUTS
};

typedef struct {
  float scale;    // Of the products of queries and keys.
  int32_t window; // A token sees so many, its own included. 0 for all.
} satu_cached_attention_options;

typedef struct {
  size_t tokens, heads, groups, depth, context;
  size_t window; // Never 0.
  float scale;
  bool halves; // The caches are float16.
} satu_cached_attention_params;
SATU_RECORD(satu_cached_attention_params, SATU_OF(size_t, tokens, heads, groups, depth, context, window),
            SATU_OF(float, scale), SATU_OF(bool, halves));

// The first row of the cache that the token at `position` sees.
static inline size_t satu_first_seen(size_t position, size_t window) {
  return position < window ? 0 : position + 1 - window;
}

satu_status satu_refuse_full_context(size_t context, int64_t needed, satu_error *err);

// Fails unless all the tokens fit in the context.
satu_status satu_cached_position(const satu_cached_attention_params *p, const satu_buffers *io, size_t *position,
                                 satu_error *err);

#endif
