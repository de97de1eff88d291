// A library for LD_PRELOAD that makes the real OpenCL driver act as others do. Its settings are in the environment:
//
//   MOCK_CL_TERMINATE  The number, from 1, of a command that is accepted and then terminated. clFinish succeeds.
//   MOCK_CL_DEVICES    A letter for each device in turn: a(ccelerator), c(pu) or g(pu). Opening one prints its index.
//   MOCK_CL_GROUP      The largest work-group of the kernel "softmax".
//   MOCK_CL_DIVISION   1 if correctly rounded division is offered, or 0. A build then prints its options and fails.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static long setting(const char *name) {
  const char *text = getenv(name);
  return text ? strtol(text, NULL, 10) : -1;
}

static bool terminated(cl_command_queue queue, cl_event *event) {
  static long commands;
  if (++commands != setting("MOCK_CL_TERMINATE")) return false;
  if (!event) return true;
  cl_context context;
  clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), (void *)&context, NULL);
  *event = clCreateUserEvent(context, NULL);
  clSetUserEventStatus(*event, CL_OUT_OF_RESOURCES);
  return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                           size_t offset, size_t size, cl_uint waits, const cl_event *list, cl_event *event) {
  if (terminated(queue, event)) return CL_SUCCESS;
  return REAL(clEnqueueFillBuffer)(queue, buffer, pattern, pattern_size, offset, size, waits, list, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                            const void *data, cl_uint waits, const cl_event *list, cl_event *event) {
  if (terminated(queue, event)) return CL_SUCCESS;
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, size, data, waits, list, event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           void *data, cl_uint waits, const cl_event *list, cl_event *event) {
  if (terminated(queue, event)) return CL_SUCCESS;
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocking, offset, size, data, waits, list, event);
}

static bool is_limited(cl_kernel kernel) {
  char name[64] = "";
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  return setting("MOCK_CL_GROUP") > 0 && strcmp(name, "softmax") == 0;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *items, const size_t *group, cl_uint waits, const cl_event *list,
                              cl_event *event) {
  if (is_limited(kernel) && group[0] > (size_t)setting("MOCK_CL_GROUP")) return CL_INVALID_WORK_GROUP_SIZE;
  if (terminated(queue, event)) return CL_SUCCESS;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, waits, list, event);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t size,
                                void *value, size_t *needed) {
  const cl_int code = REAL(clGetKernelWorkGroupInfo)(kernel, device, what, size, value, needed);
  if (value && what == CL_KERNEL_WORK_GROUP_SIZE && is_limited(kernel))
    *(size_t *)value = (size_t)setting("MOCK_CL_GROUP");
  return code;
}

// Every device is the driver's first. The handles that stand for them point into the setting's letters.
static cl_device_id real_device;

static const char *letter_of(cl_device_id device) {
  const char *letters = getenv("MOCK_CL_DEVICES");
  for (const char *letter = letters; letter && *letter; letter++)
    if ((const void *)letter == device) return letter;
  return NULL;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                      cl_uint *count) {
  char *letters = getenv("MOCK_CL_DEVICES");
  if (!letters) return REAL(clGetDeviceIDs)(platform, type, room, devices, count);
  for (*count = 0; letters[*count] && *count < room; ++*count) devices[*count] = (cl_device_id)&letters[*count];
  return REAL(clGetDeviceIDs)(platform, type, 1, &real_device, NULL);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *needed) {
  const char *letter = letter_of(device);
  const cl_int code = REAL(clGetDeviceInfo)(letter ? real_device : device, what, size, value, needed);
  if (letter && what == CL_DEVICE_TYPE)
    *(cl_device_type *)value = *letter == 'g'   ? CL_DEVICE_TYPE_GPU
                               : *letter == 'c' ? CL_DEVICE_TYPE_CPU
                                                : CL_DEVICE_TYPE_ACCELERATOR;
  if (what == CL_DEVICE_SINGLE_FP_CONFIG && setting("MOCK_CL_DIVISION") >= 0)
    *(cl_device_fp_config *)value = setting("MOCK_CL_DIVISION") ? CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT : 0;
  return code;
}

// A listed device goes no further than this, which tells the choice.
cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *user, cl_int *code) {
  if (!letter_of(devices[0])) return REAL(clCreateContext)(properties, count, devices, notify, user, code);
  (void)fprintf(stderr, "chosen: %td\n", letter_of(devices[0]) - getenv("MOCK_CL_DEVICES"));
  *code = CL_DEVICE_NOT_AVAILABLE;
  return NULL;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *user) {
  if (setting("MOCK_CL_DIVISION") < 0) return REAL(clBuildProgram)(program, count, devices, options, notify, user);
  (void)fprintf(stderr, "options: %s\n", options);
  return CL_BUILD_PROGRAM_FAILURE;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
