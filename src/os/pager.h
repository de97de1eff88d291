// Read-only bytes that can leave memory and come back, the same or not at all.
//
// Weights are needed until a backend has packed them, and seldom afterwards. A file mapping would let them go too, but
// it shows whatever is later written to the file, and kills the process if the file shrinks. Here the bytes are the
// process's own. A page that is unloaded leaves a checksum, and must match it when it is loaded again.
//
// Any number of threads may use a pager. A NULL pager stands for bytes that are always there.
#ifndef SATU_OS_PAGER_H
#define SATU_OS_PAGER_H

#include "base/status.h"
#include "os/memory.h"

#define SATU_FILE_HAS_CHANGED \
  "the model's file was overwritten after it was opened, and weights are needed from it: open the model again"

typedef struct satu_pager satu_pager;

// Writes the pager's bytes from `offset` on to `to`, which is where they belong.
typedef satu_status satu_refill_fn(void *context, size_t offset, size_t size, void *to, satu_error *err);

// For bytes on the heap that are all filled in. It lives in `region`. NULL when out of memory.
satu_pager *satu_pager_create(satu_region *region, void *data, size_t size, satu_refill_fn *refill, void *context);

// Loads a range, which then stays for good.
satu_status satu_pager_keep(satu_pager *pager, const void *data, size_t size, satu_error *err);

// Loads a range, which then stays until satu_pager_return. A failure needs no return.
satu_status satu_pager_borrow(satu_pager *pager, const void *data, size_t size, satu_error *err);
void satu_pager_return(satu_pager *pager);

// For a borrower that is done with a range: frees its whole pages, unless they are kept or there is another borrower.
void satu_pager_unload(satu_pager *pager, const void *data, size_t size);

#endif
