// Compiles the kernels, and keeps the result on disk. A cache that is absent, damaged or read-only only costs time.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device.h"

static const char program_source[] = {
#include "program_source.inc" // The files of kernels/, from the build.
};

enum { LARGEST_BINARY = 256 << 20, MOST_KERNELS = 64 };

// Drivers trust a binary, so the file starts with a hash of the rest.
typedef struct {
  uint64_t hash, size;
} cache_header;

// FNV-1a.
#define HASH_START UINT64_C(0xcbf29ce484222325)
static uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
  return hash;
}

static uint64_t program_key(const opencl_device *device, const char *options) {
  static const cl_device_info facts[] = {CL_DEVICE_NAME, CL_DEVICE_VENDOR, CL_DEVICE_VERSION, CL_DRIVER_VERSION};
  uint64_t key = hash_bytes(hash_bytes(HASH_START, program_source, sizeof program_source), options, strlen(options));
  for (size_t i = 0; i < COUNT(facts); i++) {
    char text[1024] = "";
    clGetDeviceInfo(device->id, facts[i], sizeof text - 1, text, NULL);
    key = hash_bytes(key, text, strlen(text) + 1);
  }
  return key;
}

// False if there is to be no cache.
static bool cache_path(uint64_t key, char path[PATH_MAX]) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const char *own = getenv("SATU_CACHE_DIR"), *shared = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (shared && !*shared) shared = NULL;
  const char *base = own ? own : shared ? shared : home, *folder = own ? "" : shared ? "/satu" : "/.cache/satu";
  return base && *base &&
         snprintf(path, PATH_MAX, "%s%s/opencl-%016llx.bin", base, folder, (unsigned long long)key) < PATH_MAX;
}

static void load_cached(opencl_device *device, const char *path, const char *options) {
  FILE *file = fopen(path, "rbe");
  if (!file) return;
  cache_header header;
  const bool sane = fread(&header, sizeof header, 1, file) == 1 && header.size > 0 && header.size <= LARGEST_BINARY;
  const size_t size = sane ? (size_t)header.size : 0;
  unsigned char *binary = sane ? malloc(size) : NULL;
  if (binary && fread(binary, size, 1, file) == 1 && hash_bytes(HASH_START, binary, size) == header.hash) {
    cl_program program =
        clCreateProgramWithBinary(device->context, 1, &device->id, &size, (const unsigned char **)&binary, NULL, NULL);
    if (program && clBuildProgram(program, 1, &device->id, options, NULL, NULL) == CL_SUCCESS)
      device->program = program;
    else if (program)
      clReleaseProgram(program);
  }
  free(binary);
  (void)fclose(file);
}

// Opens a new file beside `path`, making its folders.
static FILE *create_beside(const char *path, char temporary[PATH_MAX]) {
  if (snprintf(temporary, PATH_MAX, "%s.XXXXXX", path) >= PATH_MAX) return NULL;
  for (char *slash = strchr(temporary + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = 0;
    mkdir(temporary, S_IRWXU);
    *slash = '/';
  }
  const int descriptor = mkstemp(temporary);
  FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
  if (!file && descriptor >= 0) close(descriptor);
  return file;
}

// Other processes see the whole file or none.
static void store_cached(const opencl_device *device, const char *path) {
  char temporary[PATH_MAX];
  FILE *file = create_beside(path, temporary);
  if (!file) return;
  size_t size = 0;
  clGetProgramInfo(device->program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  unsigned char *binary = size > 0 ? malloc(size) : NULL;
  bool written = binary && clGetProgramInfo(device->program, CL_PROGRAM_BINARIES, sizeof binary, (void *)&binary,
                                            NULL) == CL_SUCCESS;
  if (written) {
    const cache_header header = {hash_bytes(HASH_START, binary, size), size};
    written = fwrite(&header, sizeof header, 1, file) == 1 && fwrite(binary, size, 1, file) == 1;
  }
  if (fclose(file) != 0 || !written || rename(temporary, path) != 0) unlink(temporary);
  free(binary);
}

static satu_status report_build_log(const opencl_device *device, cl_int code, satu_error *error) {
  size_t size = 0;
  clGetProgramBuildInfo(device->program, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (log) clGetProgramBuildInfo(device->program, device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  opencl_fail(error, SATU_DEVICE_ERROR, "%s cannot compile the kernels (OpenCL error %d): %s", device->name, code,
              log ? log : "");
  free(log);
  return SATU_DEVICE_ERROR;
}

// By default a quotient may be 2.5 units off in its last place, so that FLOOR of 6 / 3 can give 1.
static const char *division_option(const opencl_device *device) {
  cl_device_fp_config offered = 0;
  clGetDeviceInfo(device->id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof offered, &offered, NULL);
  return offered & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? " -cl-fp32-correctly-rounded-divide-sqrt" : "";
}

static satu_status build_for_group(opencl_device *device, satu_error *error) {
  char options[160], path[PATH_MAX];
  (void)snprintf(options, sizeof options, "-w -DWIDTH=%d -DGPU=%d -DGROUP=%d -DHALF_STORE=%d -DHALF_MATH=%d%s",
                 device->width, device->gpu, device->group, device->half_store, device->half_math,
                 division_option(device));
  const bool cached = cache_path(program_key(device, options), path);
  if (cached) load_cached(device, path, options);
  if (device->program) return SATU_OK;

  cl_int code;
  device->program = clCreateProgramWithSource(device->context, 1, (const char *[]){program_source},
                                              (size_t[]){sizeof program_source}, &code);
  TRY(opencl_check(code, "create the program", error));
  code = clBuildProgram(device->program, 1, &device->id, options, NULL, NULL);
  if (code != CL_SUCCESS) return report_build_log(device, code, error);
  if (cached) store_cached(device, path);
  return SATU_OK;
}

// The largest work-group that every kernel can run with. One that needs many registers allows less than the device.
static cl_int find_largest_group(const opencl_device *device, size_t *largest) {
  cl_kernel kernels[MOST_KERNELS];
  cl_uint count = 0;
  cl_int code = clCreateKernelsInProgram(device->program, MOST_KERNELS, kernels, &count);
  if (code != CL_SUCCESS) return code;
  *largest = SIZE_MAX;
  for (cl_uint i = 0; i < count; i++) {
    size_t size = SIZE_MAX;
    if (code == CL_SUCCESS)
      code = clGetKernelWorkGroupInfo(kernels[i], device->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof size, &size, NULL);
    if (size < *largest) *largest = size;
    clReleaseKernel(kernels[i]);
  }
  return code;
}

// The group's size is compiled into the kernels, and their limits are known only once they are compiled.
satu_status opencl_build_program(opencl_device *device, satu_error *error) {
  for (;;) {
    TRY(build_for_group(device, error));
    size_t largest = 0;
    TRY(opencl_check(find_largest_group(device, &largest), "query the kernels", error));
    if (!opencl_shrink_group(device, largest)) return SATU_OK;
    clReleaseProgram(device->program);
    device->program = NULL;
  }
}
