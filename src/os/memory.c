#include "os/memory.h"

// AddressSanitizer sees a region as a few large blocks, unless it is told which parts are in use.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define REGION_GUARD_BYTES 16
#define REGION_FORBID ASAN_POISON_MEMORY_REGION
#define REGION_ALLOW ASAN_UNPOISON_MEMORY_REGION
#else
#define REGION_GUARD_BYTES 0
#define REGION_FORBID(data, bytes) ((void)0)
#define REGION_ALLOW(data, bytes) ((void)0)
#endif

enum { MEMORY_FEWEST_LAZY_BYTES = 256 << 10, REGION_CHUNK_BYTES = 16 << 10 };

void *satu_allocate(size_t bytes) { return bytes <= SIZE_MAX / 2 ? satu_system_allocate(bytes + !bytes) : NULL; }

void *satu_allocate_zeroed(size_t bytes) {
  void *memory = satu_allocate(bytes);
  return memory ? memset(memory, 0, bytes) : NULL;
}

void satu_free(void *memory) { satu_system_free(memory); }

// The whole pages of a range, as an offset and a size. They are none if too few to be worth a system call.
static size_t memory_whole_pages(const void *data, size_t bytes, size_t *first) {
  const size_t page = satu_page_bytes();
  *first = 0;
  if (page == 0 || bytes < satu_max_size(MEMORY_FEWEST_LAZY_BYTES, 2 * page)) return 0;
  *first = (page - (uintptr_t)data % page) % page;
  return (bytes - *first) / page * page;
}

void satu_zero_lazily(void *data, size_t bytes) {
  size_t first, size = memory_whole_pages(data, bytes, &first);
  if (size > 0 && !satu_pages_discard((uint8_t *)data + first, size)) size = 0;
  memset(data, 0, first);
  memset((uint8_t *)data + first + size, 0, bytes - first - size);
}

void *satu_allocate_sparse(size_t bytes) {
  uint8_t *data = satu_allocate(bytes);
  if (!data) return NULL;
  size_t first;
  const size_t size = memory_whole_pages(data, bytes, &first);
  if (size > 0) satu_pages_keep_small(data + first, size);
  satu_zero_lazily(data, bytes);
  return data;
}

bool satu_allocation_reserve(satu_allocation *block, size_t bytes) {
  if (block->data && bytes <= block->capacity) return true;
  // Headroom keeps a tensor that grows in a loop from being allocated on every turn.
  const size_t capacity = satu_max_size(bytes, block->capacity + block->capacity / 2);
  void *data = satu_allocate(capacity);
  if (!data) return false;
  satu_free(block->data);
  *block = (satu_allocation){data, capacity};
  return true;
}

void satu_allocation_free(satu_allocation *block) {
  satu_free(block->data);
  *block = (satu_allocation){0};
}

struct satu_region_chunk {
  struct satu_region_chunk *next;
  size_t used, capacity;
  size_t small_chunks; // In the region, up to and with this one.
  _Alignas(SATU_ALIGNMENT) uint8_t data[];
};

static struct satu_region_chunk *region_new_chunk(satu_allowance *allowance, size_t capacity) {
  if (allowance && capacity > allowance->limit - allowance->used) {
    allowance->passed = true;
    return NULL;
  }
  struct satu_region_chunk *chunk = satu_allocate(sizeof *chunk + capacity);
  if (chunk) chunk->capacity = capacity;
  if (chunk && allowance) allowance->used += capacity;
  return chunk;
}

static void region_free_chunk(satu_allowance *allowance, struct satu_region_chunk *chunk) {
  if (allowance) allowance->used -= chunk->capacity;
  satu_free(chunk);
}

// A region that has filled a huge page's worth of small chunks is a large graph's, and spends its time in page faults.
static size_t region_usual_capacity(size_t small_chunks) {
  return small_chunks < SATU_HUGE_PAGE_BYTES / REGION_CHUNK_BYTES
             ? REGION_CHUNK_BYTES
             : SATU_HUGE_PAGE_BYTES - sizeof(struct satu_region_chunk);
}

// A chunk with `bytes` free at an aligned offset: the current one, one kept by a reset, or a new one.
static struct satu_region_chunk *region_find_room(satu_region *region, size_t bytes, size_t alignment) {
  struct satu_region_chunk *chunk = region->current, **link = chunk ? &chunk->next : &region->chunks;
  if (chunk && satu_round_up(chunk->used, alignment) + bytes <= chunk->capacity) return chunk;
  if (*link && (*link)->capacity < bytes) {
    chunk = *link;
    *link = chunk->next;
    region_free_chunk(region->allowance, chunk);
  }
  if (!*link || (*link)->capacity < bytes) {
    const size_t small_chunks = region->current ? region->current->small_chunks : 0;
    chunk = region_new_chunk(region->allowance, satu_max_size(bytes, region_usual_capacity(small_chunks)));
    if (!chunk) return NULL;
    chunk->small_chunks = small_chunks + (chunk->capacity == REGION_CHUNK_BYTES);
    chunk->next = *link;
    *link = chunk;
  }
  region->current = *link;
  region->current->used = 0;
  REGION_FORBID(region->current->data, region->current->capacity);
  return region->current;
}

void *satu_region_take(satu_region *region, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
  const size_t alignment = bytes >= SATU_ALIGNMENT ? SATU_ALIGNMENT : 16;
  struct satu_region_chunk *chunk = region_find_room(region, bytes + REGION_GUARD_BYTES, alignment);
  if (!chunk) return NULL;
  const size_t start = satu_round_up(chunk->used, alignment);
  chunk->used = start + bytes + REGION_GUARD_BYTES;
  REGION_ALLOW(chunk->data + start, bytes);
  return memset(chunk->data + start, 0, bytes);
}

void *satu_region_copy(satu_region *region, const void *data, size_t bytes) {
  void *copy = satu_region_take(region, bytes, 1);
  if (copy && bytes > 0) memcpy(copy, data, bytes);
  return copy;
}

char *satu_region_text(satu_region *region, const char *text, size_t length) {
  char *copy = satu_region_take(region, length + 1, 1);
  if (copy && length > 0) memcpy(copy, text, length);
  return copy;
}

void *satu_region_grow(satu_region *region, void *items, size_t count, size_t size) {
  enum { FIRST_CAPACITY = 4 }; // Capacities are powers of two, so the count tells when the array is full.
  if (count > 0 && (count < FIRST_CAPACITY || (count & (count - 1)) != 0)) return items;
  void *larger = satu_region_take(region, satu_max_size(2 * count, FIRST_CAPACITY), size);
  if (larger && count > 0) memcpy(larger, items, count * size);
  return larger;
}

void satu_region_reset(satu_region *region) { region->current = NULL; }

void satu_region_free(satu_region *region) {
  for (struct satu_region_chunk *chunk = region->chunks, *next; chunk; chunk = next) {
    next = chunk->next;
    region_free_chunk(region->allowance, chunk);
  }
  *region = (satu_region){0};
}
