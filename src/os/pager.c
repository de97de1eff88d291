#include "os/pager.h"

#include "os/lock.h"

enum { PAGE_LOADED, PAGE_KEPT, PAGE_UNLOADED };

// Only the pages that lie wholly inside the bytes take part.
struct satu_pager {
  satu_lock lock;
  uint8_t *data, *first_page;
  size_t page_bytes, page_count;
  uint8_t *states;
  uint64_t *checksums; // Of unloaded pages.
  size_t borrowers;
  satu_refill_fn *refill;
  void *context;
};

satu_pager *satu_pager_create(satu_region *region, void *data, size_t size, satu_refill_fn *refill, void *context) {
  const bool unloads = satu_page_bytes() > 0;
  const size_t page = unloads ? satu_page_bytes() : 1, skipped = satu_min_size(-(uintptr_t)data % page, size);
  satu_pager *pager = SATU_TAKE(region, satu_pager, 1);
  if (!pager) return NULL;
  const size_t count = unloads ? (size - skipped) / page : 0;
  *pager = (satu_pager){.data = data,
                        .first_page = (uint8_t *)data + skipped,
                        .page_bytes = page,
                        .page_count = count,
                        .states = SATU_TAKE(region, uint8_t, count),
                        .checksums = SATU_TAKE(region, uint64_t, count),
                        .refill = refill,
                        .context = context};
  satu_lock_init(&pager->lock);
  if (size >= SATU_HUGE_PAGE_BYTES) satu_pages_keep_small(pager->first_page, count * page);
  return pager->states && pager->checksums ? pager : NULL;
}

// Each step is a bijection of the running value, so a change to one word always shows, and others but for a chance of
// 2^-64. Independent lanes hide the latency of the multiplication.
static uint64_t pager_checksum(const satu_pager *pager, size_t page) {
  enum { LANES = 8 };
  const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
  const uint8_t *bytes = pager->first_page + page * pager->page_bytes;
  uint64_t lanes[LANES] = {0}, sum = 0;
  for (size_t word = 0; word < pager->page_bytes / sizeof(uint64_t); word += LANES)
#pragma GCC unroll 8
    for (size_t i = 0; i < LANES; i++)
      lanes[i] = __builtin_bswap64((lanes[i] ^ (uint64_t)satu_read_i64(bytes, word + i)) * odd);
  for (size_t i = 0; i < LANES; i++) sum = __builtin_bswap64((sum ^ lanes[i]) * odd);
  return sum;
}

typedef struct {
  size_t first, end;
} pager_span;

// The pages that the range touches or, with `whole`, covers.
static pager_span pager_span_of(const satu_pager *pager, const void *data, size_t size, bool whole) {
  const int64_t page = (int64_t)pager->page_bytes, all = page * (int64_t)pager->page_count;
  const int64_t start = (const uint8_t *)data - pager->first_page;
  const int64_t first = satu_clamp(start, 0, all), end = satu_clamp(start + (int64_t)size, 0, all);
  return (pager_span){(size_t)((first + (whole ? page - 1 : 0)) / page),
                      (size_t)((end + (whole ? 0 : page - 1)) / page)};
}

// The next run of pages in `state` inside `rest`, which then starts after it. The run is empty if there is none.
static pager_span pager_next_run(const satu_pager *pager, pager_span *rest, uint8_t state) {
  while (rest->first < rest->end && pager->states[rest->first] != state) rest->first++;
  const size_t first = rest->first;
  while (rest->first < rest->end && pager->states[rest->first] == state) rest->first++;
  return (pager_span){first, rest->first};
}

static satu_status pager_load(satu_pager *pager, pager_span span, satu_error *err) {
  for (pager_span run; run = pager_next_run(pager, &span, PAGE_UNLOADED), run.first < run.end;) {
    uint8_t *to = pager->first_page + run.first * pager->page_bytes;
    SATU_TRY(
        pager->refill(pager->context, (size_t)(to - pager->data), (run.end - run.first) * pager->page_bytes, to, err));
    for (size_t page = run.first; page < run.end; page++) {
      if (pager_checksum(pager, page) != pager->checksums[page])
        return satu_fail(err, SATU_IO_ERROR, SATU_FILE_HAS_CHANGED);
      pager->states[page] = PAGE_LOADED;
    }
  }
  return SATU_OK;
}

satu_status satu_pager_keep(satu_pager *pager, const void *data, size_t size, satu_error *err) {
  if (!pager) return SATU_OK;
  const pager_span span = pager_span_of(pager, data, size, false);
  satu_lock_take(&pager->lock);
  const satu_status status = pager_load(pager, span, err);
  if (status == SATU_OK) memset(pager->states + span.first, PAGE_KEPT, span.end - span.first);
  satu_lock_drop(&pager->lock);
  return status;
}

satu_status satu_pager_borrow(satu_pager *pager, const void *data, size_t size, satu_error *err) {
  if (!pager) return SATU_OK;
  satu_lock_take(&pager->lock);
  const satu_status status = pager_load(pager, pager_span_of(pager, data, size, false), err);
  pager->borrowers += status == SATU_OK;
  satu_lock_drop(&pager->lock);
  return status;
}

void satu_pager_return(satu_pager *pager) {
  if (!pager) return;
  satu_lock_take(&pager->lock);
  pager->borrowers--;
  satu_lock_drop(&pager->lock);
}

void satu_pager_unload(satu_pager *pager, const void *data, size_t size) {
  if (!pager) return;
  pager_span span = pager_span_of(pager, data, size, true);
  satu_lock_take(&pager->lock);
  if (pager->borrowers > 1) span.end = span.first;
  for (pager_span run; run = pager_next_run(pager, &span, PAGE_LOADED), run.first < run.end;) {
    for (size_t page = run.first; page < run.end; page++) {
      pager->checksums[page] = pager_checksum(pager, page);
      pager->states[page] = PAGE_UNLOADED;
    }
    (void)satu_pages_discard(pager->first_page + run.first * pager->page_bytes,
                             (run.end - run.first) * pager->page_bytes);
  }
  satu_lock_drop(&pager->lock);
}
