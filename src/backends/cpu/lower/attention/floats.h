// Attention on floats whose stages only scale and mask, with a running maximum and sum. Many queries go in tiles. A few
// would leave most lanes of a tile empty, and have a step of their own.
#ifndef SATU_BACKENDS_CPU_LOWER_ATTENTION_FLOATS_H
#define SATU_BACKENDS_CPU_LOWER_ATTENTION_FLOATS_H

#include "backends/cpu/lower/attention/spans.h"

typedef struct {
  const satu_attention_pattern *attention;
  satu_attention_job job; // Without its addresses.
  int mask_arrays[SATU_MOST_MASKS];
  const satu_mask_spans *spans; // Of the one mask, or NULL.
  bool measures;                // This step is the first to use them.
} satu_float_attention;

// A step calls this before its tasks.
void satu_begin_attending(const satu_float_attention *f, const satu_buffers *io);

// Points the job at the head's masks, and gives its queries, keys and values.
void satu_turn_to_head(const satu_float_attention *f, const satu_buffers *io, size_t head, satu_attention_job *job,
                       satu_matrix_view operands[3]);

satu_status satu_add_tiles_step(satu_lowering *l, const satu_float_attention *f, satu_error *err);
satu_status satu_add_few_queries_step(satu_lowering *l, const satu_float_attention *f, satu_error *err);

#endif
