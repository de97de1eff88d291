// Memory as the system gives it. memory.h is the heap built on this.
#ifndef SATU_OS_PAGES_H
#define SATU_OS_PAGES_H

#include <stdbool.h>
#include <stddef.h>

#define SATU_ALIGNMENT 64
#define SATU_HUGE_PAGE_BYTES ((size_t)2 << 20) // Allocations of this size and more ask for huge pages.

// At least one byte, aligned to SATU_ALIGNMENT. NULL when out of memory.
void *satu_system_allocate(size_t bytes);
void satu_system_free(void *memory);

// 0 on a system that takes no pages back.
size_t satu_page_bytes(void);

// These two are for whole pages of an allocation. Pages that are discarded stay writable and lose their contents. The
// result says whether they now read as zeros.
bool satu_pages_discard(void *pages, size_t bytes);
void satu_pages_keep_small(void *pages, size_t bytes); // No huge pages, which would fill the gaps again.

#endif
