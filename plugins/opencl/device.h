// The OpenCL device of one model, with the compiled kernels and the constants that its sessions share.
#ifndef SATU_OPENCL_DEVICE_H
#define SATU_OPENCL_DEVICE_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <satu/backend.h>

#include "kernels/arguments.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define TRY(call)                       \
  do {                                  \
    const satu_status tried = (call);   \
    if (tried != SATU_OK) return tried; \
  } while (0)

#define MOST_ELEMENTS (1 << 30) // Kernels count in ints.
#define SLACK_ELEMENTS 64       // Kernels may read this far past a tensor.
#define MOST_BUFFERS 7

typedef struct opencl_constant opencl_constant;

typedef struct {
  cl_device_id id;
  cl_context context;
  cl_program program;
  char name[256], description[320];
  cl_ulong largest_buffer;
  int busy_items;   // About as many work-items as keep it busy.
  int width, group; // These five are as common.cl describes them.
  bool gpu, half_store, half_math;

  pthread_mutex_t lock; // For these two.
  cl_command_queue queue;
  opencl_constant *constants;
} opencl_device;

// One use of a kernel. It takes the buffers, output first, then the arguments, then the count of items.
typedef struct {
  const char *name;
  size_t items;
  int buffer_count;
  union {
    map_arguments map;
    conv_arguments conv;
    pack_arguments pack;
    window_arguments window;
    resize_arguments resize;
    row_arguments row;
    norm_arguments norm;
    attention_arguments attention;
    gather_arguments gather;
  } arguments;
  size_t argument_bytes;
} opencl_call;

static inline int ceil_div(int a, int b) { return (a + b - 1) / b; }
static inline size_t opencl_element_bytes(const opencl_device *device) { return device->half_store ? 2 : 4; }

static inline bool opencl_can_hold(const satu_part_tensor *tensor) {
  const bool whole = tensor->type == SATU_BOOL || tensor->type == SATU_INT32 || tensor->type == SATU_INT64;
  return tensor->elements > 0 && (tensor->type == SATU_FLOAT32 || (whole && tensor->scale_count == 0));
}

__attribute__((format(printf, 3, 4))) satu_status opencl_fail(satu_error *error, satu_status status, const char *format,
                                                              ...);

// Turns an OpenCL result into a status. `action` completes "cannot ...".
satu_status opencl_check(cl_int code, const char *action, satu_error *error);

// Drivers keep threads and device state that a fork leaves behind, so a child would wait for them for ever.
// These tell whether this process was forked from one that had called the driver; the second as a failure.
bool opencl_forked(void);
satu_status opencl_check_process(satu_error *error);

satu_status opencl_open(void *user, const satu_plugin_options *options, void **context, satu_error *error);
void opencl_close(void *context);

// Halves device->group until it is at most `largest`. False if it was so already.
bool opencl_shrink_group(opencl_device *device, size_t largest);

// Sets device->program, from the cache on disk if it can. Lowers device->group until every kernel can run with it.
satu_status opencl_build_program(opencl_device *device, satu_error *error);

satu_status opencl_create_buffer(const opencl_device *device, size_t elements, cl_mem *buffer, satu_error *error);
satu_status opencl_create_kernel(const opencl_device *device, const opencl_call *call, const cl_mem *buffers,
                                 cl_kernel *kernel, satu_error *error);
cl_int opencl_enqueue(const opencl_device *device, cl_command_queue queue, cl_kernel kernel, size_t items,
                      cl_event *event);

// Waits for the queue, and gives the first failure among its commands: clFinish may succeed although the driver has
// terminated one. Releases the events and sets them to NULL, which is also the entry for a command that was not queued.
cl_int opencl_finish(cl_command_queue queue, cl_event *events, size_t count);

// The call that packs a filter, and the elements that it writes.
static inline opencl_call opencl_pack_call(const char *name, const pack_arguments *layout) {
  const size_t panels = (size_t)layout->groups * (size_t)ceil_div(layout->cols, layout->panel_cols);
  const size_t rows = (size_t)layout->height * (size_t)layout->width * (size_t)layout->depth;
  return (opencl_call){name, panels * rows, 2, {.pack = *layout}, sizeof *layout};
}

static inline size_t opencl_packed_elements(const opencl_call *call) {
  return call->items * (size_t)call->arguments.pack.panel_cols;
}

// A constant in this layout. The first request uploads it, and the buffer belongs to the device.
satu_status opencl_get_constant(opencl_device *device, const satu_part_tensor *tensor, const pack_arguments *layout,
                                cl_mem *buffer, satu_error *error);
void opencl_release_constants(opencl_device *device);

#endif
