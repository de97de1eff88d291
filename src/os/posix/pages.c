#include "os/pages.h"

#include "os/platform.h"

#ifdef SATU_ON_POSIX
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *satu_system_allocate(size_t bytes) {
  void *memory = NULL;
  const bool huge = bytes >= SATU_HUGE_PAGE_BYTES;
  if (posix_memalign(&memory, huge ? SATU_HUGE_PAGE_BYTES : SATU_ALIGNMENT, bytes) != 0) return NULL;
#ifdef MADV_HUGEPAGE
  // Streaming weights and activations through small pages costs a page fault, and then a TLB miss, every 4 KiB.
  if (huge) (void)madvise(memory, bytes / SATU_HUGE_PAGE_BYTES * SATU_HUGE_PAGE_BYTES, MADV_HUGEPAGE);
#endif
  return memory;
}

void satu_system_free(void *memory) { free(memory); }
size_t satu_page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

bool satu_pages_discard(void *pages, size_t bytes) {
#ifdef __linux__
  return madvise(pages, bytes, MADV_DONTNEED) == 0;
#else // Elsewhere a page that is given back may keep its contents.
  (void)madvise(pages, bytes, MADV_DONTNEED);
  return false;
#endif
}

void satu_pages_keep_small(void *pages, size_t bytes) {
#ifdef MADV_NOHUGEPAGE
  (void)madvise(pages, bytes, MADV_NOHUGEPAGE);
#endif
}
#endif
