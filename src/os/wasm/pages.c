#include "os/pages.h"

#include "os/lock.h"

#ifdef SATU_ON_WASM
#include <stdlib.h>

static satu_lock pages_heap_lock; // This C library's heap knows nothing of threads.

void *satu_system_allocate(size_t bytes) {
  void *memory = NULL;
  satu_lock_take(&pages_heap_lock);
  const int failure = posix_memalign(&memory, SATU_ALIGNMENT, bytes);
  satu_lock_drop(&pages_heap_lock);
  return failure ? NULL : memory;
}

void satu_system_free(void *memory) {
  satu_lock_take(&pages_heap_lock);
  free(memory);
  satu_lock_drop(&pages_heap_lock);
}

// A module's memory only grows.
size_t satu_page_bytes(void) { return 0; }
bool satu_pages_discard(void *pages, size_t bytes) { return false; }
void satu_pages_keep_small(void *pages, size_t bytes) {}
#endif
