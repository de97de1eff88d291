// Finds and opens the device, and wraps the calls that others make on it.
#include "device.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

satu_status opencl_fail(satu_error *error, satu_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(error->text, sizeof error->text, format, arguments);
  va_end(arguments);
  return status;
}

satu_status opencl_check(cl_int code, const char *action, satu_error *error) {
  if (code == CL_SUCCESS) return SATU_OK;
  if (code == CL_OUT_OF_HOST_MEMORY || code == CL_MEM_OBJECT_ALLOCATION_FAILURE)
    return opencl_fail(error, SATU_NO_MEMORY, "cannot %s: out of memory", action);
  return opencl_fail(error, SATU_DEVICE_ERROR, "cannot %s: OpenCL error %d", action, code);
}

static _Atomic pid_t driver_process; // The first to call the driver, or 0.

bool opencl_forked(void) { return driver_process != 0 && driver_process != getpid(); }

satu_status opencl_check_process(satu_error *error) {
  if (!opencl_forked()) return SATU_OK;
  return opencl_fail(error, SATU_DEVICE_ERROR,
                     "OpenCL does not survive a fork: fork before opening any model on it, or spawn the process");
}

// Some loaders and drivers crash when two threads are the first to ask.
static cl_uint list_devices(cl_device_id *devices) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  cl_platform_id platforms[MOST_PLATFORMS];
  cl_uint platform_count = 0, count = 0;
  driver_process = getpid();
  pthread_mutex_lock(&lock);
  if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != CL_SUCCESS) platform_count = 0;
  for (cl_uint i = 0; i < platform_count && i < MOST_PLATFORMS && count < MOST_DEVICES; i++) {
    cl_uint found;
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST_DEVICES - count, devices + count, &found) == CL_SUCCESS)
      count = count + found < MOST_DEVICES ? count + found : MOST_DEVICES;
  }
  pthread_mutex_unlock(&lock);
  return count;
}

// In order of preference. An accelerator is often an FPGA's emulator, or a DSP that compiles no source.
typedef enum { KIND_GPU, KIND_ACCELERATOR, KIND_CPU } device_kind;

static device_kind kind_of(cl_device_id id) {
  cl_device_type type = 0;
  clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
  return type & CL_DEVICE_TYPE_CPU ? KIND_CPU : type & CL_DEVICE_TYPE_GPU ? KIND_GPU : KIND_ACCELERATOR;
}

// The first of the best kind, among those with $SATU_OPENCL_DEVICE in their name.
static satu_status choose_device(opencl_device *device, satu_error *error) {
  const char *wanted = getenv("SATU_OPENCL_DEVICE"); // NOLINT(concurrency-mt-unsafe)
  cl_device_id devices[MOST_DEVICES];
  const cl_uint count = list_devices(devices);
  if (count == 0)
    return opencl_fail(error, SATU_DEVICE_ERROR,
                       "there is no OpenCL device: install the GPU's OpenCL driver, or use the cpu backend");
  char names[1024] = "";
  for (cl_uint i = 0; i < count; i++) {
    char name[sizeof device->name] = "";
    clGetDeviceInfo(devices[i], CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    (void)snprintf(names + strlen(names), sizeof names - strlen(names), "%s\"%s\"", i > 0 ? ", " : "", name);
    if ((wanted && !strstr(name, wanted)) || (device->id && kind_of(devices[i]) >= kind_of(device->id))) continue;
    device->id = devices[i];
    memcpy(device->name, name, sizeof name);
  }
  if (device->id) return SATU_OK;
  return opencl_fail(error, SATU_DEVICE_ERROR,
                     "no OpenCL device has \"%s\" (SATU_OPENCL_DEVICE) in its name: there %s %s", wanted,
                     count > 1 ? "are" : "is", names);
}

static bool has_half_math(cl_device_id id) {
  size_t size = 0;
  clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, 0, NULL, &size);
  char *extensions = calloc(size + 1, 1);
  const bool present = extensions && clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, size, extensions, NULL) == CL_SUCCESS &&
                       strstr(extensions, "cl_khr_fp16");
  free(extensions);
  return present;
}

bool opencl_shrink_group(opencl_device *device, size_t largest) {
  const int before = device->group;
  while (device->group > 1 && (size_t)device->group > largest) device->group /= 2;
  return device->group < before;
}

// A GPU gets small tiles on many items. A CPU runs each item on whole vector registers.
static satu_status choose_tiles(opencl_device *device, satu_error *error) {
  const char *tiles = getenv("SATU_OPENCL_TILES"); // NOLINT(concurrency-mt-unsafe)
  if (!tiles || !*tiles) tiles = kind_of(device->id) == KIND_CPU ? "cpu" : "gpu";
  const bool cpu = strcmp(tiles, "cpu") == 0;
  if (!cpu && strcmp(tiles, "gpu") != 0)
    return opencl_fail(error, SATU_INVALID_ARGUMENT, "SATU_OPENCL_TILES is \"%s\", not cpu or gpu", tiles);
  cl_uint native = 4, units = 1;
  cl_ulong local_bytes = 0;
  size_t largest_group = 1;
  clGetDeviceInfo(device->id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, sizeof native, &native, NULL);
  clGetDeviceInfo(device->id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
  clGetDeviceInfo(device->id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
  clGetDeviceInfo(device->id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof largest_group, &largest_group, NULL);
  device->width = cpu && (native == 8 || native == 16) ? (int)native : 4;
  device->gpu = !cpu;
  device->group = cpu ? 16 : 256;
  device->busy_items = (int)units * 256;
  opencl_shrink_group(device, largest_group);
  opencl_shrink_group(device, (size_t)(local_bytes / (GPU_PIXELS * sizeof(cl_float4)))); // A convolution's sums.
  return SATU_OK;
}

static satu_status set_up(opencl_device *device, const satu_plugin_options *options, satu_error *error) {
  TRY(choose_device(device, error));
  TRY(choose_tiles(device, error));
  device->half_store = strcmp(options->precision, "f16") == 0;
  device->half_math = device->half_store && has_half_math(device->id);
  (void)snprintf(device->description, sizeof device->description, "%s%s", device->name,
                 device->half_math    ? ", float16 products"
                 : device->half_store ? ", float16 tensors"
                                      : "");
  cl_int code =
      clGetDeviceInfo(device->id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof(cl_ulong), &device->largest_buffer, NULL);
  if (code == CL_SUCCESS) device->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &code);
  if (code == CL_SUCCESS) device->queue = clCreateCommandQueue(device->context, device->id, 0, &code);
  TRY(opencl_check(code, "open the device", error));
  return opencl_build_program(device, error);
}

satu_status opencl_open(void *user, const satu_plugin_options *options, void **context, satu_error *error) {
  TRY(opencl_check_process(error));
  opencl_device *device = calloc(1, sizeof *device);
  if (!device) return opencl_check(CL_OUT_OF_HOST_MEMORY, "open the device", error);
  pthread_mutex_init(&device->lock, NULL);
  const satu_status status = set_up(device, options, error);
  if (status == SATU_OK)
    *context = device;
  else
    opencl_close(device);
  return status;
}

void opencl_close(void *context) {
  opencl_device *device = context;
  if (opencl_forked()) return;
  opencl_release_constants(device);
  if (device->program) clReleaseProgram(device->program);
  if (device->queue) clReleaseCommandQueue(device->queue);
  if (device->context) clReleaseContext(device->context);
  pthread_mutex_destroy(&device->lock);
  free(device);
}

satu_status opencl_create_buffer(const opencl_device *device, size_t elements, cl_mem *buffer, satu_error *error) {
  const cl_ulong bytes = ((cl_ulong)elements + SLACK_ELEMENTS) * opencl_element_bytes(device);
  if (elements > MOST_ELEMENTS || bytes > device->largest_buffer)
    return opencl_fail(error, SATU_NO_MEMORY, "a buffer of %llu bytes is too large for the device",
                       (unsigned long long)bytes);
  cl_int code;
  *buffer = clCreateBuffer(device->context, CL_MEM_READ_WRITE, (size_t)bytes, NULL, &code);
  return opencl_check(code, "allocate a buffer", error);
}

satu_status opencl_create_kernel(const opencl_device *device, const opencl_call *call, const cl_mem *buffers,
                                 cl_kernel *kernel, satu_error *error) {
  const cl_uint count = (cl_uint)call->buffer_count;
  const cl_int items = (cl_int)call->items;
  cl_int code;
  *kernel = clCreateKernel(device->program, call->name, &code);
  for (cl_uint i = 0; i < count && code == CL_SUCCESS; i++)
    code = clSetKernelArg(*kernel, i, sizeof(cl_mem), &buffers[i]);
  if (code == CL_SUCCESS) code = clSetKernelArg(*kernel, count, call->argument_bytes, &call->arguments);
  if (code == CL_SUCCESS) code = clSetKernelArg(*kernel, count + 1, sizeof items, &items);
  return opencl_check(code, "set up a kernel", error);
}

cl_int opencl_enqueue(const opencl_device *device, cl_command_queue queue, cl_kernel kernel, size_t items,
                      cl_event *event) {
  const size_t group = (size_t)device->group, all = (items + group - 1) / group * group;
  return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &all, &group, 0, NULL, event);
}

cl_int opencl_finish(cl_command_queue queue, cl_event *events, size_t count) {
  cl_int code = clFinish(queue);
  for (size_t i = 0; i < count; i++) {
    if (!events[i]) continue;
    cl_int status = CL_COMPLETE; // A terminated command has a negative error code in its place.
    if (code == CL_SUCCESS)
      code = clGetEventInfo(events[i], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (status < 0) code = status;
    clReleaseEvent(events[i]);
    events[i] = NULL;
  }
  return code;
}
