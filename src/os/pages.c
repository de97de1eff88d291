#include "os/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "os/memory.h"

enum { PAGES_FEWEST_BYTES = 256 << 10 }; // Less is not worth a system call.

#ifdef __linux__
// Gives the advice for the whole pages of a range, and yields them. They are none if it is refused.
static size_t pages_advise(void *data, size_t bytes, int advice, size_t *first) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  *first = 0;
  if (bytes < satu_max_size(PAGES_FEWEST_BYTES, 2 * page)) return 0;
  *first = (page - (uintptr_t)data % page) % page;
  const size_t size = (bytes - *first) / page * page;
  return madvise((uint8_t *)data + *first, size, advice) == 0 ? size : 0;
}
#endif

void satu_zero_lazily(void *data, size_t bytes) {
  size_t first = 0, size = 0;
#ifdef __linux__ // Elsewhere a page that is given back may keep its contents.
  size = pages_advise(data, bytes, MADV_DONTNEED, &first);
#endif
  memset(data, 0, first);
  memset((uint8_t *)data + first + size, 0, bytes - first - size);
}

void *satu_allocate_sparse(size_t bytes) {
  void *data = satu_allocate(bytes);
  if (!data) return NULL;
#ifdef __linux__
  (void)pages_advise(data, bytes, MADV_NOHUGEPAGE, &(size_t){0});
#endif
  satu_zero_lazily(data, bytes);
  return data;
}
