// Values that share a buffer without a copy: a view lies inside its source, and an element-wise output over its input.
#ifndef SATU_MEMORY_SHARING_H
#define SATU_MEMORY_SHARING_H

#include "memory/planner.h"

typedef struct satu_storage satu_storage;
struct satu_storage {
  satu_buffer buffer;   // First, so that a buffer's address is its storage's.
  bool pinned;          // It lives outside the arena and outlasts the steps, so nothing may overwrite it.
  satu_storage *parent; // If set, it lies `buffer.offset` bytes into that one, and needs no place of its own.
};

// The storage that holds this one's bytes, and where in it they start.
satu_storage *satu_storage_root(satu_storage *storage, size_t *offset);

// Makes `view` the bytes of `source` from `offset` on. Returns false if it cannot be.
// Call this and satu_storage_overwrite in the order of the steps.
bool satu_storage_alias(satu_storage *view, satu_storage *source, size_t offset);

// Puts `output` over `input` if nothing needs the input after the step that makes the output.
bool satu_storage_overwrite(satu_storage *output, satu_storage *input);

// Of a list of storages' buffers, keeps those that need a place, and counts them.
satu_buffer *satu_storage_roots(satu_buffer *list, size_t *count);

#endif
