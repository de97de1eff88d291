// BATCH_MATMUL on floats. A task packs one panel of one right matrix at a time, and multiplies a block of rows by it.
//
// In attention the product goes through a softmax and into a second product. A task then does all three for its block,
// and the scores exist only in its scratch.
#include "ops/nn/batch_matmul.h"

#include "backends/cpu/lower/layers/layer.h"
#include "ops/nn/softmax.h"

typedef struct {
  const satu_batch_matmul_params *params;
  int right; // The read.
  satu_packing packing;
  const uint8_t *packed; // When there is one right matrix, and it is constant.
  satu_epilogue epilogue;
} matmul_product;

typedef struct {
  satu_task_list tasks;
  matmul_product first, second;
  const satu_softmax_params *softmax; // NULL unless there is a second product.
  size_t blocks, block_rows, matrices_per_task;
  size_t left_at, scores_at; // In the scratch, after a panel and the room to pack it.
} matmul_step;

typedef struct {
  size_t matrix, row, rows;
} matmul_block;

static void matmul_multiply(const matmul_product *product, const satu_task *task, matmul_block block,
                            const uint8_t *left, uint8_t *out) {
  const satu_batch_matmul_params *p = product->params;
  const satu_packing *packing = &product->packing;
  const float *right = (const float *)task->io->in[product->right] +
                       satu_batch_matmul_source(p, p->right_step, block.matrix) * p->depth * p->columns;
  satu_gemm job = satu_plain_gemm(SATU_FINISH_FLOAT, block.rows, p->depth);
  job.a = left;
  job.out_stride = p->columns * SATU_WORD;
  for (size_t i = 0; i < satu_panel_count(packing); i++) {
    const satu_panel panel = satu_panel_at(packing, i);
    const uint8_t *weights = product->packed ? product->packed + panel.col * satu_column_bytes(packing) : task->scratch;
    if (!product->packed)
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
    satu_run_epilogue(&product->epilogue, 0, task->io, &done);
  }
}

static const uint8_t *matmul_left_rows(const matmul_step *s, const satu_task *task, matmul_block block) {
  const satu_batch_matmul_params *p = s->first.params;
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

static void matmul_run_block(const matmul_step *s, const satu_task *task, matmul_block block) {
  const satu_batch_matmul_params *last = s->softmax ? s->second.params : s->first.params;
  uint8_t *out = (uint8_t *)task->io->out[0] + (block.matrix * last->rows + block.row) * last->columns * SATU_WORD;
  uint8_t *scores = task->scratch + s->scores_at;
  matmul_multiply(&s->first, task, block, matmul_left_rows(s, task, block), s->softmax ? scores : out);
  if (!s->softmax) return;
  for (float *row = (void *)scores, *end = row + block.rows * last->depth; row < end; row += last->depth)
    s->tasks.kernels->softmax(row, last->depth, s->softmax->beta, row);
  matmul_multiply(&s->second, task, block, scores, out);
}

static void matmul_task(const satu_task *task, size_t index) {
  const matmul_step *s = task->params;
  const satu_batch_matmul_params *p = s->first.params;
  const size_t row = index % s->blocks * s->block_rows, first = index / s->blocks * s->matrices_per_task;
  for (size_t matrix = first; matrix < satu_min_size(first + s->matrices_per_task, p->batch); matrix++)
    matmul_run_block(s, task,
                     (matmul_block){.matrix = matrix, .row = row, .rows = satu_min_size(p->rows - row, s->block_rows)});
}

static satu_status matmul_take_product(satu_lowering *l, const satu_bound_node *node, matmul_product *product,
                                       satu_reads *reads, satu_error *err) {
  const satu_batch_matmul_params *p = product->params = SATU_PARAMS(&node->view, satu_batch_matmul_params);
  const int value = node->node->in[1];
  const satu_filter right = {.type = SATU_FLOAT32,
                             .zero = 0,
                             .height = 1,
                             .width = 1,
                             .channels = p->depth,
                             .column_step = p->options.adj_y ? (ptrdiff_t)p->depth : 1,
                             .channel_step = p->options.adj_y ? 1 : (ptrdiff_t)p->columns};
  product->right = satu_add_read(reads, value);
  product->packing = satu_plan_packing(&l->cpu->kernels, &right, SATU_UNIT_FLOAT32, 1, p->columns, true);
  if (satu_value_constant(&l->partition->graph->values[value]) &&
      satu_elements(&node->view.in[1]) == p->depth * p->columns)
    SATU_TRY(satu_get_panels(l, value, &product->packing, &product->packed, err));
  satu_take(l, node);
  satu_start_epilogue(&product->epilogue, node);
  return satu_extend_epilogue(l, &product->epilogue, true, reads, err);
}

// The sole reader of `value`, if it has that as its input 0 and goes to this lowering.
static const satu_bound_node *matmul_follow(const satu_lowering *l, int value, satu_lower_fn *lower) {
  const satu_bound_node *node = satu_sole_reader(l, value);
  return satu_routes_to(node, lower) && node->node->in[0] == value ? node : NULL;
}

// Attention goes on with a softmax, and with a second product of that.
static satu_status matmul_take_attention(satu_lowering *l, matmul_step *s, satu_reads *reads, satu_error *err) {
  const satu_bound_node *softmax = matmul_follow(l, s->first.epilogue.value, satu_lower_softmax);
  const satu_bound_node *second = softmax ? matmul_follow(l, softmax->node->out[0], satu_lower_batch_matmul) : NULL;
  if (!second) return SATU_OK;
  const satu_softmax_params *weights = SATU_PARAMS(&softmax->view, satu_softmax_params);
  const satu_batch_matmul_params *p = SATU_PARAMS(&second->view, satu_batch_matmul_params);
  if (!satu_softmax_takes_beta(weights->beta) || p->options.adj_x || p->batch != s->first.params->batch) return SATU_OK;
  s->softmax = weights;
  satu_take(l, softmax);
  return matmul_take_product(l, second, &s->second, reads, err);
}

static uint64_t matmul_cycles(const matmul_product *product) {
  const satu_batch_matmul_params *p = product->params;
  return (uint64_t)p->batch * (p->rows + 4) * (p->depth + 2) *
         satu_ceil_div(p->columns, product->packing.kernels->lanes);
}

satu_status satu_lower_batch_matmul(satu_lowering *l, satu_error *err) {
  enum { MOST_BLOCK_ROWS = 192, MOST_ATTENTION_ROWS = 96 };
  SATU_NEW(l, matmul_step, s, 1, err);
  satu_reads reads = {{l->node->node->in[0]}, 1};
  SATU_TRY(matmul_take_product(l, l->node, &s->first, &reads, err));
  SATU_TRY(matmul_take_attention(l, s, &reads, err));
  const satu_batch_matmul_params *p = s->first.params;
  const matmul_product *last = s->softmax ? &s->second : &s->first;
  const uint64_t cycles = matmul_cycles(&s->first) + (s->softmax ? matmul_cycles(last) : 0);
  const size_t threads = (size_t)satu_threads_for(l, cycles);
  const size_t blocks = satu_ceil_div(p->rows, s->softmax ? MOST_ATTENTION_ROWS : MOST_BLOCK_ROWS);
  s->block_rows = satu_ceil_div(p->rows, satu_round_up(blocks, satu_ceil_div(threads, p->batch)));
  s->blocks = satu_ceil_div(p->rows, s->block_rows);
  s->matrices_per_task = satu_items_per_task(l, p->batch, cycles);
  s->left_at = 2 * satu_max_size(satu_packing_work(&s->first.packing), satu_packing_work(&last->packing));
  s->scores_at =
      satu_round_up(s->left_at + (p->options.adj_x ? s->block_rows * p->depth * SATU_WORD : 0), SATU_ALIGNMENT);
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = matmul_task,
                              .count = s->blocks * satu_ceil_div(p->batch, s->matrices_per_task),
                              .spread = threads > 1};
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, last->epilogue.value, &step, err));
  step->params = s;
  step->thread_scratch_bytes = s->scores_at + (s->softmax ? s->block_rows * p->columns * SATU_WORD : 0);
  step->kernel = s->softmax ? "attention" : "batch gemm";
  return SATU_OK;
}
