#include "backends/cpu/lower/softmax.h"

#include "backends/cpu/weights/rescaling.h"

// The sum is at least one, so an exponential below 2^-10 rounds to no step of 2^-8.
static void softmax_fill_tables(satu_byte_softmax *s) {
  for (size_t distance = 0; distance < 256; distance++) {
    const int32_t power = s->exponentials[distance] = satu_softmax_exp(s->params, -(int32_t)distance);
    const int32_t term = satu_shift_round(power, 12);
    for (int byte = 0; byte < 3; byte++) s->terms[byte][distance] = (uint8_t)(term >> 8 * byte);
    if (term > 0) s->terms_length = distance + 1;
    if (power >= 1 << (31 - 10)) s->outputs_length = distance + 1;
  }
}

bool satu_describe_softmax(const satu_kernels *kernels, const satu_bound_node *node, satu_row_softmax *softmax) {
  enum { LONGEST_BYTES = 1 << 24 }; // The sums of a table's bytes then fit in 32 bits.
  const satu_softmax_params *p = SATU_PARAMS(&node->view, satu_softmax_params);
  const satu_type type = node->view.in[0].type;
  *softmax = (satu_row_softmax){
      .kernels = kernels,
      .params = p,
      .bytes = {.params = p, .in_flip = satu_flip_of(type), .out_flip = satu_flip_of(p->output_type)}};
  if (type == SATU_FLOAT32) return satu_softmax_takes_beta(p->beta);
  if (type == SATU_INT16) return p->depth <= SATU_MAX_INTEGER_ROW && satu_can_rescale(p->multiplier, UINT16_MAX);
  softmax_fill_tables(&softmax->bytes);
  return satu_is_byte(p->output_type) && p->depth <= LONGEST_BYTES;
}

void satu_run_softmax(const satu_row_softmax *softmax, const satu_rows *rows) {
  const satu_softmax_params *p = softmax->params;
  if (p->output_type == SATU_INT16)
    softmax->kernels->softmax_int16(p, rows);
  else if (p->output_type != SATU_FLOAT32)
    softmax->kernels->softmax_bytes(&softmax->bytes, rows);
  else
    for (size_t row = 0; row < rows->rows; row++)
      softmax->kernels->softmax((const void *)(rows->a + row * rows->a_stride), rows->cols, p->beta,
                                (void *)(rows->out + row * rows->out_stride));
}

typedef struct {
  satu_task_list tasks;
  satu_row_softmax softmax;
  size_t rows_per_task;
} softmax_step;

static void softmax_task(const satu_task *task, size_t index) {
  const softmax_step *s = task->params;
  const satu_softmax_params *p = s->softmax.params;
  const size_t first = index * s->rows_per_task, stride = p->depth * satu_type_size(p->output_type);
  satu_run_softmax(&s->softmax, &(satu_rows){.rows = satu_min_size(p->rows - first, s->rows_per_task),
                                             .cols = p->depth,
                                             .a = (const uint8_t *)task->io->in[0] + first * stride,
                                             .out = (uint8_t *)task->io->out[0] + first * stride,
                                             .a_stride = stride,
                                             .out_stride = stride});
}

satu_status satu_lower_softmax(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  SATU_NEW(l, softmax_step, s, 1, err);
  if (!satu_describe_softmax(&l->cpu->kernels, node, &s->softmax)) return SATU_OK;
  const satu_softmax_params *p = s->softmax.params;
  s->rows_per_task =
      satu_items_per_task(l, p->rows, p->rows * ((p->output_type == SATU_FLOAT32 ? 40 : 150) + p->depth));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = softmax_task,
                              .count = satu_ceil_div(p->rows, s->rows_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->overwritable = SATU_IN(0);
  step->kernel = "softmax";
  return SATU_OK;
}
