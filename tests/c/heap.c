#include "heap.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

atomic_size_t heap_calls;
size_t heap_most_bytes = SIZE_MAX, heap_failing_call;

static bool heap_grants(size_t bytes) {
  if (++heap_calls != heap_failing_call && bytes <= heap_most_bytes) return true;
  errno = ENOMEM;
  return false;
}

// The linker fixes these names.
#define HEAP_WRAP(type, name, parameters, arguments, refusal) \
  type __real_##name parameters;                              \
  type __wrap_##name parameters;                              \
  type __wrap_##name parameters { return heap_grants(bytes) ? __real_##name arguments : (refusal); }

HEAP_WRAP(void *, malloc, (size_t bytes), (bytes), NULL)
HEAP_WRAP(void *, calloc, (size_t count, size_t bytes), (count, bytes), NULL)
HEAP_WRAP(void *, realloc, (void *old, size_t bytes), (old, bytes), NULL)
HEAP_WRAP(void *, satu_system_allocate, (size_t bytes), (bytes), NULL)
