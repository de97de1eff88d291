#include "os/pages.h"

#include "os/windows/win32.h"

#ifdef SATU_ON_WINDOWS
#include <malloc.h>

void *satu_system_allocate(size_t bytes) { return _aligned_malloc(bytes, SATU_ALIGNMENT); }
void satu_system_free(void *memory) { _aligned_free(memory); }
size_t satu_page_bytes(void) { return 4096; }

// The first call lets Windows drop the contents. The second, on pages that are not locked, takes them out of the
// working set.
bool satu_pages_discard(void *pages, size_t bytes) {
  if (VirtualAlloc(pages, bytes, MEM_RESET, PAGE_READWRITE)) VirtualUnlock(pages, bytes);
  return false;
}

void satu_pages_keep_small(void *pages, size_t bytes) {}
#endif
