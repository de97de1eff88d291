#include "plan.h"

#include <stdlib.h>

bool plan_allocated(opencl_plan *plan, const void *memory) {
  if (!memory) plan->status = opencl_check(CL_OUT_OF_HOST_MEMORY, "plan", plan->error);
  return memory != NULL;
}

// Makes room for one more item, by doubling whenever the count reaches a power of two. NULL after a failure.
static void *plan_grow(opencl_plan *plan, void *items, size_t count, size_t item_bytes) {
  if (plan->status != SATU_OK) return NULL;
  if (count & (count - 1)) return items;
  void *grown = realloc(items, (count > 0 ? 2 * count : 1) * item_bytes);
  plan_allocated(plan, grown);
  return grown;
}

int plan_temporary(opencl_plan *plan, size_t elements) {
  plan_value *values = plan_grow(plan, plan->values, plan->value_count, sizeof *values);
  if (!values) return PLAN_ZEROS;
  plan->values = values;
  values[plan->value_count] = (plan_value){elements, plan->call_count + 1};
  return (int)plan->value_count++;
}

void plan_start(opencl_plan *plan, opencl_device *device, const satu_part *part, satu_error *error) {
  *plan = (opencl_plan){device, part, .value_of_tensor = calloc(part->tensor_count, sizeof(int)), .error = error};
  if (plan_allocated(plan, plan->value_of_tensor)) plan_temporary(plan, 1);
  for (size_t i = 0; i < part->input_count; i++)
    if (opencl_can_hold(part->inputs[i])) plan_write(plan, part->inputs[i]); // The others only decide shapes.
}

int plan_zeros(opencl_plan *plan, size_t elements) {
  if (plan->status == SATU_OK && plan->values[PLAN_ZEROS].elements < elements)
    plan->values[PLAN_ZEROS].elements = elements;
  return PLAN_ZEROS;
}

// It is in use for the whole run.
int plan_fault(opencl_plan *plan) {
  if (plan->fault_value == PLAN_ZEROS) plan->fault_value = plan_temporary(plan, sizeof plan->fault);
  if (plan->status == SATU_OK) plan->values[plan->fault_value].first = 0;
  return plan->fault_value;
}

static size_t plan_bytes(const opencl_plan *plan, const satu_part_tensor *tensor) {
  return tensor->type == SATU_FLOAT32 ? tensor->elements * opencl_element_bytes(plan->device) : tensor->bytes;
}

int plan_write(opencl_plan *plan, const satu_part_tensor *tensor) {
  const size_t element = opencl_element_bytes(plan->device);
  const int value = plan_temporary(plan, (plan_bytes(plan, tensor) + element - 1) / element);
  if (plan->status == SATU_OK) plan->value_of_tensor[tensor->id] = value;
  return value;
}

int plan_pack_value(opencl_plan *plan, int value, const pack_arguments *layout) {
  const opencl_call call = opencl_pack_call("pack", layout);
  const int packed = plan_temporary(plan, opencl_packed_elements(&call));
  plan_add(plan, call, (int[]){packed, value});
  return packed;
}

int plan_packed(opencl_plan *plan, const satu_part_tensor *tensor, const pack_arguments *layout) {
  if (plan->status != SATU_OK) return PLAN_ZEROS;
  if (!tensor->constant) return plan_pack_value(plan, plan->value_of_tensor[tensor->id], layout);
  const int value = plan_temporary(plan, 0);
  if (plan->status == SATU_OK)
    plan->status = opencl_get_constant(plan->device, tensor, layout, &plan->values[value].buffer, plan->error);
  return value;
}

int plan_read(opencl_plan *plan, const satu_part_tensor *tensor) {
  if (plan->status != SATU_OK) return PLAN_ZEROS;
  if (!tensor->constant) return plan->value_of_tensor[tensor->id];
  const pack_arguments dense = {1, (int)tensor->elements, 1, 1, 1, plan->device->width, .col_step = 1};
  return plan_packed(plan, tensor, &dense);
}

void plan_add(opencl_plan *plan, opencl_call call, const int *values) {
  plan_call *calls = plan_grow(plan, plan->calls, plan->call_count, sizeof *calls);
  if (!calls) return;
  plan->calls = calls;
  plan_call *added = &calls[plan->call_count++];
  *added = (plan_call){call};
  for (int i = 0; i < call.buffer_count; i++) {
    added->values[i] = values[i];
    plan->values[values[i]].last = plan->call_count;
  }
}

// The smallest free slot that is large enough, or else the largest, which then grows.
static size_t plan_choose_slot(opencl_plan *plan, const plan_value *value) {
  size_t best = plan->slot_count;
  for (size_t i = 0; i < plan->slot_count; i++) {
    if (plan->slots[i].busy_until >= value->first) continue;
    const size_t size = plan->slots[i].elements, best_size = plan->slots[best].elements;
    if (best_size < value->elements ? size > best_size : size >= value->elements && size < best_size) best = i;
  }
  if (best == plan->slot_count) plan->slot_count++;
  return best;
}

// Values come in the order of their first use. Constants have their buffers already.
static satu_status plan_make_buffers(opencl_plan *plan) {
  plan->slots = calloc(plan->value_count + 1, sizeof *plan->slots);
  if (!plan_allocated(plan, plan->slots)) return plan->status;
  plan->values[PLAN_ZEROS].last = plan->values[plan->fault_value].last = SIZE_MAX;
  for (size_t i = 0; i < plan->part->output_count; i++)
    plan->values[plan->value_of_tensor[plan->part->outputs[i]->id]].last = SIZE_MAX;
  for (plan_value *value = plan->values; value < plan->values + plan->value_count; value++) {
    if (value->buffer) continue;
    plan_slot *slot = &plan->slots[value->slot = plan_choose_slot(plan, value)];
    if (slot->elements < value->elements) slot->elements = value->elements;
    slot->busy_until = value->last > value->first ? value->last : value->first;
  }
  for (size_t i = 0; i < plan->slot_count; i++)
    TRY(opencl_create_buffer(plan->device, plan->slots[i].elements, &plan->slots[i].buffer, plan->error));
  for (plan_value *value = plan->values; value < plan->values + plan->value_count; value++)
    if (!value->buffer) value->buffer = plan->slots[value->slot].buffer;
  return SATU_OK;
}

static size_t plan_command_count(const opencl_plan *plan) {
  return plan->part->input_count + plan->call_count + plan->part->output_count + 2;
}

satu_status plan_finish(opencl_plan *plan) {
  TRY(plan->status);
  plan->events = (cl_event *)calloc(plan_command_count(plan) + 1, sizeof(cl_event));
  if (!plan_allocated(plan, (void *)plan->events)) return plan->status;
  TRY(plan_make_buffers(plan));
  for (plan_call *call = plan->calls; call < plan->calls + plan->call_count; call++) {
    cl_mem buffers[MOST_BUFFERS];
    for (int i = 0; i < call->call.buffer_count; i++) buffers[i] = plan->values[call->values[i]].buffer;
    TRY(opencl_create_kernel(plan->device, &call->call, buffers, &call->kernel, plan->error));
  }
  cl_int code;
  plan->queue = clCreateCommandQueue(plan->device->context, plan->device->id, 0, &code);
  const plan_value *zeros = &plan->values[PLAN_ZEROS];
  const size_t bytes = (zeros->elements + SLACK_ELEMENTS) * opencl_element_bytes(plan->device);
  cl_event filled = NULL;
  if (code == CL_SUCCESS) code = clEnqueueFillBuffer(plan->queue, zeros->buffer, "", 1, 0, bytes, 0, NULL, &filled);
  if (code == CL_SUCCESS) code = opencl_finish(plan->queue, &filled, 1);
  return opencl_check(code, "set up a queue", plan->error);
}

void plan_release(opencl_plan *plan) {
  for (size_t i = 0; i < plan->call_count; i++)
    if (plan->calls[i].kernel) clReleaseKernel(plan->calls[i].kernel);
  for (size_t i = 0; i < plan->slot_count; i++)
    if (plan->slots[i].buffer) clReleaseMemObject(plan->slots[i].buffer);
  if (plan->queue) clReleaseCommandQueue(plan->queue);
  free(plan->value_of_tensor);
  free(plan->values);
  free(plan->calls);
  free(plan->slots);
  free((void *)plan->events);
}

// Queues the whole part, with its transfers, and returns.
satu_status plan_run(void *bound, const satu_part_run *run, satu_error *error) {
  TRY(opencl_check_process(error));
  opencl_plan *plan = bound;
  const satu_part *part = plan->part;
  cl_mem fault = plan->fault_value != PLAN_ZEROS ? plan->values[plan->fault_value].buffer : NULL;
  cl_event *event = plan->events;
  cl_int code =
      fault ? clEnqueueFillBuffer(plan->queue, fault, "", 1, 0, sizeof plan->fault, 0, NULL, event++) : CL_SUCCESS;
  for (size_t i = 0; i < part->input_count && code == CL_SUCCESS; i++) {
    const int value = plan->value_of_tensor[part->inputs[i]->id];
    if (value == PLAN_ZEROS) continue;
    code = clEnqueueWriteBuffer(plan->queue, plan->values[value].buffer, CL_FALSE, 0, plan_bytes(plan, part->inputs[i]),
                                run->inputs[i], 0, NULL, event++);
  }
  for (size_t i = 0; i < plan->call_count && code == CL_SUCCESS; i++)
    code = opencl_enqueue(plan->device, plan->queue, plan->calls[i].kernel, plan->calls[i].call.items, event++);
  for (size_t i = 0; i < part->output_count && code == CL_SUCCESS; i++) {
    code = clEnqueueReadBuffer(plan->queue, plan->values[plan->value_of_tensor[part->outputs[i]->id]].buffer, CL_FALSE,
                               0, plan_bytes(plan, part->outputs[i]), run->outputs[i], 0, NULL, event++);
  }
  if (code == CL_SUCCESS && fault)
    code = clEnqueueReadBuffer(plan->queue, fault, CL_FALSE, 0, sizeof plan->fault, &plan->fault, 0, NULL, event);
  if (code == CL_SUCCESS) code = clFlush(plan->queue);
  // What is queued still uses the caller's buffers.
  if (code != CL_SUCCESS) opencl_finish(plan->queue, plan->events, plan_command_count(plan));
  return opencl_check(code, "start the kernels", error);
}

satu_status plan_wait(void *bound, const satu_part_run *run, satu_error *error) {
  const opencl_plan *plan = bound;
  TRY(opencl_check(opencl_finish(plan->queue, plan->events, plan_command_count(plan)), "finish the kernels", error));
  if (plan->fault > 0) {
    const satu_part_operator *op = plan->part->operators[plan->fault - 1];
    return opencl_fail(error, SATU_BAD_DATA, "an index of %s (operator %d) is out of range", op->name, op->index);
  }
  return run->stopped(run) ? opencl_fail(error, SATU_CANCELLED, "the run was stopped") : SATU_OK;
}
