// BATCH_MATMUL on floats. A task packs one panel of one right matrix at a time, and multiplies a block of rows by it.
#include "ops/nn/batch_matmul.h"

#include "backends/cpu/lower/layers/layer.h"

typedef struct {
  satu_task_list tasks;
  const satu_batch_matmul_params *params;
  satu_packing packing;
  const uint8_t *packed; // When there is one right matrix, and it is constant.
  satu_epilogue epilogue;
  size_t blocks, block_rows, matrices_per_task;
  size_t left_at; // In the scratch, after a panel and the room to pack it.
} matmul_step;

typedef struct {
  size_t matrix, row, rows;
} matmul_block;

static void matmul_multiply(const matmul_step *s, const satu_task *task, matmul_block block, const uint8_t *left,
                            uint8_t *out) {
  const satu_batch_matmul_params *p = s->params;
  const satu_packing *packing = &s->packing;
  const float *right =
      (const float *)task->io->in[1] + satu_batch_matmul_source(p, p->right_step, block.matrix) * p->depth * p->columns;
  satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_FLOAT, block.rows, p->depth);
  job.a = left;
  job.out_stride = p->columns * SATU_WORD;
  for (size_t i = 0; i < satu_panel_count(packing); i++) {
    const satu_panel panel = satu_panel_at(packing, i);
    const uint8_t *weights = s->packed ? s->packed + panel.col * satu_column_bytes(packing) : task->scratch;
    if (!s->packed)
      satu_pack_panel(packing, right, panel, task->scratch, NULL, task->scratch + satu_packing_work(packing));
    job.cols = panel.cols;
    job.weights = (const void *)weights;
    job.prefetch = weights;
    job.out = out + panel.col * SATU_WORD;
    packing->kernels->gemm[SATU_UNIT_FLOAT32](&job);
    const satu_output_tile done = {.row = block.matrix * p->rows + block.row,
                                   .col = panel.col,
                                   .rows = block.rows,
                                   .cols = panel.cols,
                                   .data = job.out,
                                   .stride = job.out_stride};
    satu_run_epilogue(&s->epilogue, 0, task->io, &done);
  }
}

static const uint8_t *matmul_left_rows(const matmul_step *s, const satu_task *task, matmul_block block) {
  const satu_batch_matmul_params *p = s->params;
  const float *left =
      (const float *)task->io->in[0] + satu_batch_matmul_source(p, p->left_step, block.matrix) * p->rows * p->depth;
  if (!p->options.adj_x) return (const uint8_t *)(left + block.row * p->depth);
  uint8_t *upright = task->scratch + s->left_at;
  s->tasks.kernels->transpose(&(satu_rows){.rows = p->depth,
                                           .cols = block.rows,
                                           .a = (const uint8_t *)(left + block.row),
                                           .out = upright,
                                           .a_stride = p->rows * SATU_WORD,
                                           .out_stride = p->depth * SATU_WORD});
  return upright;
}

static void matmul_task(const satu_task *task, size_t index) {
  const matmul_step *s = task->params;
  const satu_batch_matmul_params *p = s->params;
  const size_t row = index % s->blocks * s->block_rows, first = index / s->blocks * s->matrices_per_task;
  for (size_t matrix = first; matrix < satu_min_size(first + s->matrices_per_task, p->batch); matrix++) {
    const matmul_block block = {.matrix = matrix, .row = row, .rows = satu_min_size(p->rows - row, s->block_rows)};
    uint8_t *out = (uint8_t *)task->io->out[0] + (matrix * p->rows + row) * p->columns * SATU_WORD;
    matmul_multiply(s, task, block, matmul_left_rows(s, task, block), out);
  }
}

satu_status satu_lower_batch_matmul(satu_lowering *l, satu_error *err) {
  enum { MOST_BLOCK_ROWS = 192 };
  const satu_bound_node *node = l->node;
  SATU_NEW(l, matmul_step, s, 1, err);
  const satu_batch_matmul_params *p = s->params = SATU_PARAMS(&node->view, satu_batch_matmul_params);
  const int value = node->node->in[1];
  const satu_filter right = {.type = SATU_FLOAT32,
                             .zero = 0,
                             .height = 1,
                             .width = 1,
                             .channels = p->depth,
                             .column_step = p->options.adj_y ? (ptrdiff_t)p->depth : 1,
                             .channel_step = p->options.adj_y ? 1 : (ptrdiff_t)p->columns};
  s->packing = satu_plan_packing(&l->cpu->kernels, &right, SATU_UNIT_FLOAT32, 1, p->columns, true);
  if (satu_value_constant(&l->partition->graph->values[value]) &&
      satu_elements(&node->view.in[1]) == p->depth * p->columns)
    SATU_TRY(satu_get_panels(l, value, &s->packing, &s->packed, err));
  satu_reads reads = {{node->node->in[0], value}, 2};
  satu_take(l, node);
  satu_start_epilogue(&s->epilogue, node);
  SATU_TRY(satu_extend_epilogue(l, &s->epilogue, true, &reads, err));

  const uint64_t cycles =
      (uint64_t)p->batch * (p->rows + 4) * (p->depth + 2) * satu_ceil_div(p->columns, l->cpu->kernels.lanes);
  const size_t threads = (size_t)satu_threads_for(l, cycles), blocks = satu_ceil_div(p->rows, MOST_BLOCK_ROWS);
  s->block_rows = satu_ceil_div(p->rows, satu_round_up(blocks, satu_ceil_div(threads, p->batch)));
  s->blocks = satu_ceil_div(p->rows, s->block_rows);
  s->matrices_per_task = satu_items_per_task(l, p->batch, cycles);
  s->left_at = 2 * satu_packing_work(&s->packing);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = matmul_task,
                              .count = s->blocks * satu_ceil_div(p->batch, s->matrices_per_task),
                              .spread = threads > 1};
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, s->epilogue.value, &step, err));
  step->params = s;
  step->thread_scratch_bytes = s->left_at + (p->options.adj_x ? s->block_rows * p->depth * SATU_WORD : 0);
  step->kernel = "batch gemm";
  return SATU_OK;
}
