// What the two engines of attention share: the step, and its division among threads.
#include "backends/cpu/lower/attention/attention.h"

// Whole heads where they divide evenly, since each part of one packs it again.
satu_attention_tasks satu_share_heads(const satu_lowering *l, const satu_attention_pattern *a, uint64_t cycles,
                                      size_t tile_queries) {
  enum { MANY_HEADS_EACH = 8 };
  const size_t threads = (size_t)satu_threads_for(l, cycles);
  size_t ranges = satu_long_pieces(cycles / a->head_count);
  while (a->head_count * ranges % threads != 0 && a->head_count * ranges < MANY_HEADS_EACH * threads) ranges++;
  satu_attention_tasks tasks = {.range_queries = satu_round_up(satu_ceil_div(a->queries.count, ranges), tile_queries)};
  tasks.ranges = satu_ceil_div(a->queries.count, tasks.range_queries);
  tasks.items = a->head_count * tasks.ranges;
  tasks.items_per_task = tasks.items <= MANY_HEADS_EACH * threads ? 1 : satu_items_per_task(l, tasks.items, cycles);
  tasks.count = satu_ceil_div(tasks.items, tasks.items_per_task);
  return tasks;
}

satu_query_range satu_query_range_at(const satu_attention_pattern *a, const satu_attention_tasks *tasks, size_t item) {
  const size_t first = item % tasks->ranges * tasks->range_queries;
  return (satu_query_range){.head = item / tasks->ranges,
                            .first = first,
                            .end = satu_min_size(first + tasks->range_queries, a->queries.count)};
}

uint8_t *satu_head_of(const satu_attention_pattern *a, const satu_buffers *io, int array, size_t head, size_t element) {
  uint8_t *data = array == SATU_ARRAY_OUT ? io->out[0] : (void *)io->in[array];
  return data ? data + satu_nest_offset(&a->heads, array, head) * element : NULL;
}

satu_status satu_add_attention_step(satu_lowering *l, const satu_attention_pattern *a, satu_step **step,
                                    satu_error *err) {
  satu_reads reads = {0};
  for (int array = 0; array < SATU_ARRAY_OUT; array++) satu_add_read(&reads, a->values[array]);
  SATU_TRY(satu_cpu_add_step(l, &reads, a->values[SATU_ARRAY_OUT], step, err));
  (*step)->kernel = a->softmax ? "attention" : "batch gemm";
  return SATU_OK;
}
