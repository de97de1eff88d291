// A part as a list of kernel calls. Lowerings add calls on numbered values, which then get buffers by lifetime.
// The first failure sticks in the plan and turns later requests into nothing, so lowerings need not check.
#ifndef SATU_OPENCL_PLAN_H
#define SATU_OPENCL_PLAN_H

#include <math.h>

#include "device.h"

enum { PLAN_ZEROS = 0 }; // The value that holds nothing but zeros. No tensor is it.

typedef struct {
  size_t elements;    // Integers count as the floats that take as much room.
  size_t first, last; // The calls that use it, counted from 1.
  size_t slot;
  cl_mem buffer;
} plan_value;

typedef struct {
  opencl_call call;
  int values[MOST_BUFFERS];
  cl_kernel kernel;
} plan_call;

// A buffer that values take in turn.
typedef struct {
  size_t elements, busy_until;
  cl_mem buffer;
} plan_slot;

typedef struct {
  opencl_device *device;
  const satu_part *part;
  size_t next;                                // The first operator that no lowering has taken.
  const satu_part_operator *const *unmatched; // While lowering, by first output: the operators that are in no pattern.
  int *value_of_tensor;
  plan_value *values;
  plan_call *calls;
  plan_slot *slots;
  size_t value_count, call_count, slot_count;
  cl_command_queue queue;
  cl_event *events; // Of the run in progress: one for each input, call and output, and two for the fault.
  int fault_value;  // Where gathers report a bad index, or PLAN_ZEROS if there is no gather.
  cl_int fault;     // That operator's position in the part, counted from 1.
  char summary[40]; // For profiles.
  satu_status status;
  satu_error *error;
} opencl_plan;

bool plan_allocated(opencl_plan *plan, const void *memory); // Fails the plan if that is NULL.
void plan_start(opencl_plan *plan, opencl_device *device, const satu_part *part, satu_error *error);

int plan_temporary(opencl_plan *plan, size_t elements);
int plan_zeros(opencl_plan *plan, size_t elements);
int plan_fault(opencl_plan *plan);
int plan_read(opencl_plan *plan, const satu_part_tensor *tensor);
int plan_write(opencl_plan *plan, const satu_part_tensor *tensor);

// A constant is packed once, and any other tensor in every run.
int plan_packed(opencl_plan *plan, const satu_part_tensor *tensor, const pack_arguments *layout);
int plan_pack_value(opencl_plan *plan, int value, const pack_arguments *layout);

// `values` are the kernel's buffers.
void plan_add(opencl_plan *plan, opencl_call call, const int *values);

// Makes the buffers and kernels.
satu_status plan_finish(opencl_plan *plan);
void plan_release(opencl_plan *plan);

satu_status plan_run(void *bound, const satu_part_run *run, satu_error *error);
satu_status plan_wait(void *bound, const satu_part_run *run, satu_error *error);

#endif
