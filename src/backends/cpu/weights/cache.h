// A model's packed weights: locked, append-only, and keyed by the source buffer and the layout.
#ifndef SATU_BACKENDS_CPU_WEIGHTS_CACHE_H
#define SATU_BACKENDS_CPU_WEIGHTS_CACHE_H

#include "graph/constants.h"
#include "os/lock.h"
#include "os/memory.h"

// Everything that decides the packed bytes. Unused places are zero.
typedef struct {
  const void *source;
  int64_t layout[16];
} satu_weight_key;

typedef struct {
  satu_lock lock;
  satu_region entries;
  struct satu_weight_entry **buckets;
  size_t bucket_count, entry_count;
  struct satu_weight_slab *slab;
  size_t bytes;
} satu_weight_cache;

void satu_weight_cache_init(satu_weight_cache *cache);
void satu_weight_cache_free(satu_weight_cache *cache);
size_t satu_weight_cache_bytes(satu_weight_cache *cache);

// Fills `packed`, with `work` bytes at `workspace` to use meanwhile.
typedef void satu_pack_fn(const void *context, uint8_t *packed, uint8_t *workspace);

typedef struct {
  satu_weight_key key;
  size_t bytes, work;
  satu_pack_fn *pack;
  const void *context;
  const size_t *used; // NULL, or where `pack` leaves how many of the bytes it has needed.
} satu_weight_request;

// Gives the packed form of the constant `source`. It is made on the first request, after which the source leaves
// memory, and lives as long as the cache.
satu_status satu_weight_cache_get(satu_weight_cache *cache, const satu_value *source,
                                  const satu_weight_request *request, const uint8_t **packed, satu_error *err);

#endif
