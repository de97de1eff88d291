// TOPK_V2 on floats. A value and its column make one number, so that a comparison needs no branch.
#include "backends/cpu/cpu.h"

typedef struct {
  satu_task_list tasks;
  size_t rows, cols, k, index_size, rows_per_task;
} ranking_step;

// The operator's order: NaN is above all else, the zeros are equal, and of equal values the earlier ranks higher.
static inline uint64_t ranking_key(const uint32_t *row, size_t col) {
  const uint32_t middle = 0x80000000, magnitude = row[col] & ~middle;
  const uint32_t value = row[col] & middle ? middle - magnitude : middle + magnitude;
  return (uint64_t)(magnitude > satu_float_bits(__builtin_inff()) ? UINT32_MAX : value) << 32 | (uint32_t)~col;
}

// Puts a key at or below `at` in a heap whose root is the lowest. The place after the heap holds a key too.
static inline void ranking_sink(uint64_t *heap, size_t count, size_t at, uint64_t key) {
  for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
    child += (size_t)((child + 1 < count) & (heap[child + 1] < heap[child]));
    if (heap[child] > key) break;
    heap[at] = heap[child];
  }
  heap[at] = key;
}

static void ranking_task(const satu_task *task, size_t index) {
  const ranking_step *s = task->params;
  const size_t k = s->k, cols = s->cols;
  uint64_t *heap = (void *)task->scratch;
  heap[k] = 0;
  for (size_t row = index * s->rows_per_task; row < satu_min_size((index + 1) * s->rows_per_task, s->rows); row++) {
    const uint32_t *in = (const uint32_t *)task->io->in[0] + row * cols;
    for (size_t col = k; col-- > 0;) ranking_sink(heap, k, col, ranking_key(in, col));
    for (size_t col = k; col < cols; col++) {
      const uint64_t key = ranking_key(in, col);
      if (key > heap[0]) ranking_sink(heap, k, 0, key);
    }
    for (size_t left = k; left-- > 0;) {
      const uint32_t col = ~(uint32_t)heap[0];
      ((uint32_t *)task->io->out[0])[row * k + left] = in[col];
      if (s->index_size == sizeof(int32_t))
        ((uint32_t *)task->io->out[1])[row * k + left] = col;
      else
        ((uint64_t *)task->io->out[1])[row * k + left] = col;
      ranking_sink(heap, left, 0, heap[left]);
    }
  }
}

satu_status satu_lower_top_k(satu_lowering *l, satu_error *err) {
  enum { CYCLES_PER_COLUMN = 4, CYCLES_PER_RESULT = 60 };
  const satu_bound_node *node = l->node;
  const satu_operand *x = &node->view.in[0], *indices = &node->view.out[1];
  if (indices->type == SATU_INT16 || satu_last_dim(x) > INT32_MAX) return SATU_OK;
  SATU_NEW(l, ranking_step, s, 1, err);
  s->cols = (size_t)satu_last_dim(x);
  s->rows = satu_elements(x) / s->cols;
  s->k = (size_t)satu_last_dim(indices);
  s->index_size = satu_type_size(indices->type);
  s->rows_per_task = satu_items_per_task(
      l, s->rows, s->rows * ((uint64_t)s->cols * CYCLES_PER_COLUMN + (uint64_t)s->k * CYCLES_PER_RESULT));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = ranking_task,
                              .count = satu_ceil_div(s->rows, s->rows_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->writes = node->node->out;
  step->write_count = 2;
  step->thread_scratch_bytes = (s->k + 1) * sizeof(uint64_t);
  step->kernel = "top k";
  return SATU_OK;
}
