#include "backends/cpu/weights/cache.h"

struct satu_weight_entry {
  struct satu_weight_entry *next;
  satu_weight_key key;
  const uint8_t *packed;
};

// Layers lie one after another in the order in which they run, so that a kernel's prefetching reaches the next layer
// and small layers share huge pages.
struct satu_weight_slab {
  struct satu_weight_slab *previous;
  size_t used, capacity;
  _Alignas(SATU_ALIGNMENT) uint8_t data[];
};

void satu_weight_cache_init(satu_weight_cache *cache) { satu_lock_init(&cache->lock); }

void satu_weight_cache_free(satu_weight_cache *cache) {
  for (struct satu_weight_slab *slab = cache->slab, *previous; slab; slab = previous) {
    previous = slab->previous;
    satu_free(slab);
  }
  satu_region_free(&cache->entries);
}

size_t satu_weight_cache_bytes(satu_weight_cache *cache) {
  satu_lock_take(&cache->lock);
  const size_t bytes = cache->bytes;
  satu_lock_drop(&cache->lock);
  return bytes;
}

// The untouched end of a slab costs only address space.
static uint8_t *cache_take(satu_weight_cache *cache, size_t bytes) {
  enum { FIRST_SLAB = 256 << 10, GROWTH = 16, LARGEST_SLAB = 64 << 20 };
  struct satu_weight_slab *slab = cache->slab;
  bytes = satu_round_up(bytes, SATU_ALIGNMENT);
  if (!slab || bytes > slab->capacity - slab->used) {
    const size_t usual = slab ? GROWTH * satu_min_size(slab->capacity, LARGEST_SLAB / GROWTH) : FIRST_SLAB;
    const size_t capacity = satu_max_size(bytes, usual);
    slab = satu_allocate(sizeof *slab + capacity);
    if (!slab) return NULL;
    *slab = (struct satu_weight_slab){.previous = cache->slab, .used = 0, .capacity = capacity};
    cache->slab = slab;
  }
  cache->bytes += bytes;
  slab->used += bytes;
  return slab->data + slab->used - bytes;
}

static struct satu_weight_entry **cache_bucket(const satu_weight_cache *cache, const void *source) {
  const uint64_t hash = (uint64_t)(uintptr_t)source * UINT64_C(0x9e3779b97f4a7c15);
  return &cache->buckets[(hash >> 32) % cache->bucket_count];
}

static bool cache_grow_buckets(satu_weight_cache *cache) {
  enum { FIRST_BUCKETS = 256, GROWTH = 4 };
  const size_t old_count = cache->bucket_count, count = satu_max_size(GROWTH * old_count, FIRST_BUCKETS);
  struct satu_weight_entry **old = cache->buckets,
                           **buckets = SATU_TAKE(&cache->entries, struct satu_weight_entry *, count);
  if (!buckets) return false;
  cache->buckets = buckets;
  cache->bucket_count = count;
  for (size_t i = 0; i < old_count; i++)
    for (struct satu_weight_entry *entry = old[i], *next; entry; entry = next) {
      struct satu_weight_entry **bucket = cache_bucket(cache, entry->key.source);
      next = entry->next;
      entry->next = *bucket;
      *bucket = entry;
    }
  return true;
}

static satu_status cache_pack(satu_weight_cache *cache, const satu_value *source, const satu_weight_request *request,
                              const uint8_t **result, satu_error *err) {
  SATU_TRY(satu_borrow_constant(source, err));
  uint8_t *workspace = satu_allocate(request->work);
  uint8_t *packed = workspace ? cache_take(cache, request->bytes) : NULL;
  if (packed) request->pack(request->context, packed, workspace);
  if (packed && request->used) {
    const size_t spare = satu_round_up(request->bytes, SATU_ALIGNMENT) - satu_round_up(*request->used, SATU_ALIGNMENT);
    cache->bytes -= spare;
    cache->slab->used -= spare;
  }
  satu_free(workspace);
  satu_return_constant(source);
  *result = packed;
  return packed ? SATU_OK : satu_fail(err, SATU_NO_MEMORY, "out of memory for %zu bytes of weights", request->bytes);
}

static satu_status cache_find_or_pack(satu_weight_cache *cache, const satu_value *source,
                                      const satu_weight_request *request, const uint8_t **packed, satu_error *err) {
  if (cache->entry_count == cache->bucket_count && !cache_grow_buckets(cache)) return satu_no_memory(err);
  struct satu_weight_entry **bucket = cache_bucket(cache, request->key.source);
  for (const struct satu_weight_entry *entry = *bucket; entry; entry = entry->next)
    if (entry->key.source == request->key.source &&
        memcmp(entry->key.layout, request->key.layout, sizeof entry->key.layout) == 0) {
      *packed = entry->packed;
      return SATU_OK;
    }
  struct satu_weight_entry *entry = SATU_TAKE(&cache->entries, struct satu_weight_entry, 1);
  if (!entry) return satu_no_memory(err);
  SATU_TRY(cache_pack(cache, source, request, packed, err));
  *entry = (struct satu_weight_entry){.next = *bucket, .key = request->key, .packed = *packed};
  *bucket = entry;
  cache->entry_count++;
  return SATU_OK;
}

satu_status satu_weight_cache_get(satu_weight_cache *cache, const satu_value *source,
                                  const satu_weight_request *request, const uint8_t **packed, satu_error *err) {
  satu_lock_take(&cache->lock);
  const satu_status status = cache_find_or_pack(cache, source, request, packed, err);
  satu_lock_drop(&cache->lock);
  return status;
}
