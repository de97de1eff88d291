// Constants are uploaded once per model and layout. The device itself packs them, and rounds them to float16.
#include <stdlib.h>

#include "device.h"

struct opencl_constant {
  opencl_constant *next;
  const void *data;
  satu_type type;
  pack_arguments layout;
  cl_mem buffer;
};

static satu_status upload(const opencl_device *device, const satu_part_tensor *tensor, opencl_constant *constant,
                          satu_error *error) {
  const opencl_call call = opencl_pack_call("pack_floats", &constant->layout);
  if (tensor->type == SATU_FLOAT32)
    TRY(opencl_create_buffer(device, opencl_packed_elements(&call), &constant->buffer, error));
  cl_int code;
  cl_mem source = clCreateBuffer(device->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, tensor->bytes,
                                 (void *)tensor->data, &code);
  TRY(opencl_check(code, "upload a constant", error));
  if (tensor->type != SATU_FLOAT32) { // Integers are read one by one, as they are.
    constant->buffer = source;
    return SATU_OK;
  }
  cl_kernel kernel = NULL;
  cl_event packed = NULL;
  const satu_status status = opencl_create_kernel(device, &call, (cl_mem[]){constant->buffer, source}, &kernel, error);
  if (status == SATU_OK) code = opencl_enqueue(device, device->queue, kernel, call.items, &packed);
  if (code == CL_SUCCESS) code = opencl_finish(device->queue, &packed, 1);
  if (kernel) clReleaseKernel(kernel);
  clReleaseMemObject(source);
  return status != SATU_OK ? status : opencl_check(code, "pack a constant", error);
}

static void release_constant(opencl_constant *constant) {
  if (constant->buffer) clReleaseMemObject(constant->buffer);
  free(constant);
}

static satu_status find_or_upload(opencl_device *device, const satu_part_tensor *tensor, const pack_arguments *layout,
                                  cl_mem *buffer, satu_error *error) {
  opencl_constant *constant = device->constants;
  while (constant && (constant->data != tensor->data || constant->type != tensor->type ||
                      memcmp(&constant->layout, layout, sizeof *layout) != 0))
    constant = constant->next;
  if (!constant) {
    constant = malloc(sizeof *constant);
    if (!constant) return opencl_check(CL_OUT_OF_HOST_MEMORY, "upload a constant", error);
    *constant =
        (opencl_constant){.next = device->constants, .data = tensor->data, .type = tensor->type, .layout = *layout};
    const satu_status status = upload(device, tensor, constant, error);
    if (status != SATU_OK) {
      release_constant(constant);
      return status;
    }
    device->constants = constant;
  }
  *buffer = constant->buffer;
  return SATU_OK;
}

satu_status opencl_get_constant(opencl_device *device, const satu_part_tensor *tensor, const pack_arguments *layout,
                                cl_mem *buffer, satu_error *error) {
  pthread_mutex_lock(&device->lock);
  const satu_status status = find_or_upload(device, tensor, layout, buffer, error);
  pthread_mutex_unlock(&device->lock);
  return status;
}

void opencl_release_constants(opencl_device *device) {
  for (opencl_constant *next; device->constants; device->constants = next) {
    next = device->constants->next;
    release_constant(device->constants);
  }
}
