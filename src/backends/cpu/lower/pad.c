// PAD, PADV2 and STABLEHLO_PAD, by blocks of the output that stay in cache between being filled and being copied into.
#include "ops/layout/pad.h"

#include "backends/cpu/cpu.h"

// The operator's outermost loop walks slabs. A block reaches from its first slab to the next block's.
typedef struct {
  satu_task_list tasks;
  const satu_pad_params *params;
  size_t blocks, block_slabs, blocks_per_task;
} pad_step;

static void pad_block(const pad_step *s, const satu_buffers *io, size_t block) {
  const satu_pad_params *p = s->params;
  satu_strided plan = p->interior;
  satu_strided_axis *outer = &plan.axes[plan.rank - 1];
  const size_t first = block * s->block_slabs;
  outer->count = satu_min_size(outer->count - first, s->block_slabs);
  plan.from += (ptrdiff_t)first * outer->from;
  plan.to += (ptrdiff_t)first * outer->to;
  const size_t begin = block == 0 ? 0 : (size_t)plan.to;
  const size_t end =
      block + 1 == s->blocks ? p->elements * p->element_size : (size_t)plan.to + outer->count * (size_t)outer->to;
  satu_fill_elements((uint8_t *)io->out[0] + begin, (end - begin) / p->element_size, p->value.bytes, p->element_size);
  if (plan.rank > 1) {
    satu_strided_copy(&plan, io->in[0], io->out[0]);
    return;
  }
  s->tasks.kernels->copy_bytes(&(satu_rows){.rows = outer->count,
                                            .cols = plan.run,
                                            .a = (const uint8_t *)io->in[0] + plan.from,
                                            .out = (uint8_t *)io->out[0] + plan.to,
                                            .a_stride = (size_t)outer->from,
                                            .out_stride = (size_t)outer->to},
                               0);
}

static void pad_task(const satu_task *task, size_t index) {
  const pad_step *s = task->params;
  for (size_t i = index * s->blocks_per_task; i < satu_min_size((index + 1) * s->blocks_per_task, s->blocks); i++)
    pad_block(s, task->io, i);
}

satu_status satu_lower_pad(satu_lowering *l, satu_error *err) {
  enum { BLOCK_BYTES = 8192, BYTES_PER_CYCLE = 16 };
  const satu_bound_node *node = l->node;
  const satu_pad_params *p = SATU_PARAMS(&node->view, satu_pad_params);
  if (p->value_input || p->interior.run == 0 || p->interior.rank == 0) return SATU_OK;
  const satu_strided_axis *outer = &p->interior.axes[p->interior.rank - 1];
  SATU_NEW(l, pad_step, s, 1, err);
  s->params = p;
  s->block_slabs = satu_ceil_div(BLOCK_BYTES, (size_t)outer->to);
  s->blocks = satu_ceil_div(outer->count, s->block_slabs);
  s->blocks_per_task = satu_items_per_task(l, s->blocks, p->elements * p->element_size / BYTES_PER_CYCLE);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = pad_task,
                              .count = satu_ceil_div(s->blocks, s->blocks_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = "pad";
  return SATU_OK;
}
