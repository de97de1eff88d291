// The heap: every allocation that the library itself makes passes through here.
#ifndef SATU_OS_MEMORY_H
#define SATU_OS_MEMORY_H

#include "base/arith.h"
#include "os/pages.h"

// Aligned to a cache line, with undefined contents. NULL when out of memory.
void *satu_allocate(size_t bytes);
void *satu_allocate_zeroed(size_t bytes);
void satu_free(void *memory);

// Zeros that take no memory until they are written, where the system can do that: in bytes from satu_allocate, and in a
// new buffer of which little may be used.
void satu_zero_lazily(void *data, size_t bytes);
void *satu_allocate_sparse(size_t bytes);

// Memory that only ever grows. All zero is empty.
typedef struct {
  void *data;
  size_t capacity;
} satu_allocation;

// Afterwards `data` is not NULL. Growing loses the contents; failing keeps them.
bool satu_allocation_reserve(satu_allocation *block, size_t bytes);
void satu_allocation_free(satu_allocation *block);

// The most bytes that several regions may hold together.
typedef struct {
  uint64_t limit, used;
  bool passed; // An allocation has failed for it.
} satu_allowance;

// Many allocations with one lifetime. All zero is empty.
typedef struct {
  struct satu_region_chunk *chunks, *current;
  satu_allowance *allowance; // NULL for no limit. To be set while the region holds no memory.
} satu_region;

// Zeroed and aligned to 16 bytes, or to a cache line from that size on. NULL when out of memory.
void *satu_region_take(satu_region *region, size_t count, size_t size);
#define SATU_TAKE(region, type, count) ((type *)satu_region_take(region, count, sizeof(type)))
void *satu_region_copy(satu_region *region, const void *data, size_t bytes);
char *satu_region_text(satu_region *region, const char *text, size_t length); // NUL-terminated.

// Returns `items`, or a larger copy, with room for one more than `count`. The array must have come from this function.
void *satu_region_grow(satu_region *region, void *items, size_t count, size_t size);

// Frees every allocation but keeps the memory, so that the same allocations again do not touch the heap.
void satu_region_reset(satu_region *region);
void satu_region_free(satu_region *region);

#endif
