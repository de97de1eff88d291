// The kernels of attention on floats. They fold the scores of a chunk of keys at a time into a running maximum and sum,
// so the matrix of all scores never exists.
#ifndef SATU_BACKENDS_CPU_KERNELS_ATTENTION_KERNELS_H
#define SATU_BACKENDS_CPU_KERNELS_ATTENTION_KERNELS_H

#include "ops/sequence/cached_attention.h"

enum { SATU_ATTENTION_KEYS = 64 }; // In a chunk.
enum { SATU_MOST_MASKS = 2 };

// A matrix in memory. One of its strides, in bytes, is the size of an element.
typedef struct {
  const uint8_t *data;
  size_t row_stride, col_stride;
} satu_matrix_view;

typedef enum {
  SATU_MASK_ADD,  // Floats, which are added to the scores.
  SATU_MASK_KEEP, // Bools. Where one is false, the score becomes `fill`.
  SATU_MASK_DROP, // Where one is true.
} satu_mask_kind;

// It has a row for each query, whose elements are neighbours.
typedef struct {
  satu_mask_kind kind;
  float fill;
  const uint8_t *data;
  size_t stride;
} satu_attention_mask;

typedef struct {
  size_t first, end;
} satu_key_span;

// One head: softmax(beta * masks(scale * queries * keys^T)) * values.
typedef struct {
  size_t keys, depth, value_depth;
  size_t key_step, value_step; // The depths, rounded up to whole vectors.
  bool int16;                  // Operands are rounded to 13 to 15 bits, which multiply twice as fast.
  float scale, beta;
  satu_attention_mask masks[SATU_MOST_MASKS];
  int mask_count;
  // For each query, `span_step` apart, the keys outside of which the masks leave it no weight. NULL stands for all.
  const satu_key_span *spans;
  size_t span_step;
  size_t first_key; // Packing starts at this multiple of a chunk, and ends at `keys`.
  float *packed;    // satu_packed_chunk floats for each chunk.
  float *scratch;   // satu_attention_scratch floats.
} satu_attention_job;

// The keys that any of the queries from `first` up to `end` needs.
static inline satu_key_span satu_keys_seen(const satu_attention_job *job, size_t first, size_t end) {
  if (!job->spans) return (satu_key_span){.first = 0, .end = job->keys};
  satu_key_span all = job->spans[first * job->span_step];
  for (size_t query = first + 1; query < end; query++) {
    all.first = satu_min_size(all.first, job->spans[query * job->span_step].first);
    all.end = satu_max_size(all.end, job->spans[query * job->span_step].end);
  }
  return all;
}

// One of up to SATU_FEW_HEADS heads that have only a few queries, and the same strides.
enum { SATU_FEW_HEADS = 8 };
typedef struct {
  satu_matrix_view operands[3]; // The queries, the keys and the values.
  satu_attention_mask masks[SATU_MOST_MASKS];
  // They start as zeros. Each query has its weighted values, then in a vector of their own the score that the weights
  // refer to, and their total.
  float *sums;
} satu_few_head;

// A chunk is its keys, its values and a line with their two scales.
static inline size_t satu_packed_chunk(const satu_attention_job *job) {
  return SATU_ATTENTION_KEYS * (job->key_step + job->value_step) / (job->int16 ? 2 : 1) +
         SATU_ALIGNMENT / sizeof(float);
}

static inline size_t satu_attention_scratch(const satu_attention_job *job, size_t tile_queries) {
  const size_t depths = job->key_step + job->value_step;
  return satu_max_size((depths + (size_t)3 * SATU_ATTENTION_KEYS) * tile_queries, depths * SATU_ATTENTION_KEYS);
}

// Some queries of one group, over a cache. They are numbered by token, then by head within the group.
typedef struct {
  const float *queries; // These four point at the group's first element.
  float *out;
  const uint8_t *keys, *values;
  bool halves;
  size_t depth, group_heads, window;
  size_t query_step, cache_stride; // From token to token, in elements and in bytes.
  float scale;                     // With the factor from e to 2.
  float *scratch;                  // satu_cached_scratch floats.
  // From `keys` and `values` to the bytes that `attend_keys` fetches for a later call: as many as it reads.
  size_t ahead;
} satu_cached_job;

static inline size_t satu_cached_scratch(size_t depth, size_t tile_queries) {
  return (2 * depth + SATU_ATTENTION_KEYS) * tile_queries + SATU_ATTENTION_KEYS * depth;
}

typedef struct {
  size_t tile_queries;
  bool has_int16;
  void (*pack)(const satu_attention_job *job, satu_matrix_view keys, satu_matrix_view values); // A row for each key.
  // The queries from `first` up to `end`. Their elements are neighbours, as are those of the output.
  void (*attend)(const satu_attention_job *job, size_t first, size_t end, satu_matrix_view queries, uint8_t *out,
                 size_t out_stride);
  // Adds some keys to the running sums of each head's `count` queries, fewer than a vector's lanes, and packs nothing.
  // For each query of each head, the scratch has the two rounded depths and a score for each key, in whole vectors.
  void (*attend_few)(const satu_attention_job *job, size_t count, const satu_few_head *heads, size_t head_count,
                     satu_key_span keys);
  // One head's result, from `parts` of its sums that are `step` floats apart. It spoils them.
  void (*merge_few)(const satu_attention_job *job, size_t count, float *sums, size_t parts, size_t step, uint8_t *out,
                    size_t out_stride);

  // A head's rotation, by tables that have an entry for each element: of its halves, which are whole vectors, and of
  // neighbours, of which it has whole vectors.
  void (*rotate[2])(const float *x, const float *sines, const float *cosines, size_t depth, float *out);

  // Over a cache, whose depth is whole vectors.
  // Up to `tile_queries` queries from `first` on, whose token 0 is at `position`.
  void (*attend_tile)(const satu_cached_job *job, size_t first, size_t count, size_t position);
  // One token's heads over the first `count` keys. For each head `out` receives the weighted sum of the values, then
  // in a vector of their own the largest score and the sum of the weights.
  void (*attend_keys)(const satu_cached_job *job, size_t count);
  // One head's result from `count` of those, `step` elements apart.
  void (*attend_merge)(const float *parts, size_t count, size_t step, size_t depth, float *out);
} satu_attention_kernels;

#endif
