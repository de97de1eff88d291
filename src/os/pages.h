// Zeros that take no memory until they are written, where the system can do that.
#ifndef SATU_OS_PAGES_H
#define SATU_OS_PAGES_H

#include <stddef.h>

// For bytes from satu_allocate.
void satu_zero_lazily(void *data, size_t bytes);

// Zeros in small pages, for a buffer of which little may be used. satu_free frees them. NULL when out of memory.
void *satu_allocate_sparse(size_t bytes);

#endif
