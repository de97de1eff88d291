// ARG_MAX and ARG_MIN, with one output in each lane.
#include "backends/cpu/lower/arg_max.h"

#include "backends/cpu/weights/rescaling.h"
#include "ops/reduce/along.h"

typedef struct {
  satu_task_list tasks;
  satu_arg_max job;
  size_t outputs, outputs_per_task;
  size_t run; // How many outputs in a row one job can do.
  size_t in_element, in_bytes;
} arg_max_step;

static void arg_max_task(const satu_task *task, size_t index) {
  const arg_max_step *s = task->params;
  const uint8_t *in = task->io->in[0];
  const size_t end = satu_min_size((index + 1) * s->outputs_per_task, s->outputs);
  satu_arg_max job = s->job;
  job.end = in + s->in_bytes;
  for (size_t first = index * s->outputs_per_task; first < end; first += job.count) {
    const size_t within = first % s->run;
    job.count = satu_min_size(s->run - within, end - first);
    job.in = in + (job.along ? first * job.length : (first - within) * job.length + within) * s->in_element;
    job.out = (uint8_t *)task->io->out[0] + first * job.out_element;
    s->tasks.kernels->arg_max(&job);
  }
}

// Makes the wanted value the smallest, as a float or an unsigned byte.
static uint32_t arg_max_flip(satu_type type, bool largest) {
  if (type == SATU_FLOAT32) return largest ? UINT32_C(1) << 31 : 0;
  return (satu_flip_of(type) ^ (largest ? 0xffU : 0)) * 0x01010101U;
}

bool satu_describe_arg_max(const satu_bound_node *node, satu_arg_max *job) {
  if (!satu_routes_to(node, satu_lower_arg_max)) return false;
  const satu_type type = node->view.in[0].type;
  const satu_along *along = &SATU_PARAMS(&node->view, satu_arg_max_params)->along;
  *job = (satu_arg_max){.length = along->length,
                        .floats = type == SATU_FLOAT32,
                        .along = along->inner == 1,
                        .stride = (along->inner == 1 ? along->length : along->inner) * satu_type_size(type),
                        .flip = arg_max_flip(type, node->view.op->id == SATU_OP_ARG_MAX),
                        .out_element = satu_type_size(node->view.out[0].type)};
  return along->length <= SATU_MAX_CANDIDATES;
}

satu_status satu_lower_arg_max(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_operand *x = &node->view.in[0];
  const satu_along *along = &SATU_PARAMS(&node->view, satu_arg_max_params)->along;
  const size_t lanes = l->cpu->kernels.lanes;
  SATU_NEW(l, arg_max_step, s, 1, err);
  if (!satu_describe_arg_max(node, &s->job)) return SATU_OK;
  s->outputs = along->outer * along->inner;
  s->run = s->job.along ? s->outputs : along->inner;
  s->in_element = satu_type_size(x->type);
  s->in_bytes = satu_bytes(x);
  const size_t vectors = satu_ceil_div(s->outputs, lanes);
  s->outputs_per_task = lanes * satu_items_per_task(l, vectors, (uint64_t)vectors * (2 * along->length + 16));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = arg_max_task,
                              .count = satu_ceil_div(s->outputs, s->outputs_per_task),
                              .spread = true};
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[0]}, 1}, node->node->out[0], &step, err));
  step->params = s;
  step->kernel = "arg max";
  return SATU_OK;
}
