#include "text/litert_driver.h"

#include "os/memory.h"
#include "runtime/run/session.h"
#include "text/driver.h"
#include "text/litert_masks.h"
#include "text/litert_signatures.h"

struct satu_litert_driver {
  satu_session *session;
  satu_region region;
  satu_text_signatures signatures;
  void **caches;
  satu_tensor ***bound; // Per signature, once it has been used: the input and the output of each cache.
  int32_t *tokens;      // One for each position.
  size_t known;         // Those that the caller has given.
  size_t cached;        // Those that the caches hold. SIZE_MAX if caches that are not positional hold half a run.
};

bool satu_litert_driver_suits(const satu_model *model) { return satu_has_text_signatures(model); }

static size_t driver_cache_bytes(const satu_litert_driver *d, size_t cache) {
  const satu_text_signature *decode = d->signatures.list;
  return satu_bytes(&decode->shapes[decode->cache_inputs[cache]]);
}

// The caches are bound first, so that resizing them takes no memory of the session's.
static satu_status driver_bind(satu_litert_driver *d, const satu_text_signature *s, satu_tensor **bound,
                               satu_error *err) {
  for (size_t i = 0; i < 2 * d->signatures.cache_count; i++) {
    const size_t cache = i / 2;
    bound[i] = i % 2 == 0 ? satu_session_input(d->session, (size_t)s->cache_inputs[cache])
                          : satu_session_output(d->session, (size_t)s->cache_outputs[cache]);
    SATU_TRY(satu_tensor_bind(bound[i], d->caches[cache], driver_cache_bytes(d, cache), err));
  }
  for (int i = 0; i < s->input_count; i++)
    SATU_TRY(satu_tensor_resize(satu_session_input(d->session, (size_t)i), s->shapes[i].rank, s->shapes[i].dim, err));
  return SATU_OK;
}

static void driver_unbind(const satu_litert_driver *d, satu_tensor **bound) {
  for (size_t i = 0; bound && i < 2 * d->signatures.cache_count && bound[i]; i++)
    (void)satu_tensor_bind(bound[i], NULL, 0, NULL);
}

// A signature is planned when it is first needed, since a file may have many.
static satu_status driver_select(satu_litert_driver *d, const satu_text_signature *s, satu_error *err) {
  satu_tensor ***bound = &d->bound[s - d->signatures.list];
  SATU_TRY(satu_session_select(d->session, s->name, err));
  if (*bound) return SATU_OK;
  satu_tensor **tensors = SATU_TAKE(&d->region, satu_tensor *, 2 * d->signatures.cache_count);
  const satu_status status = tensors ? driver_bind(d, s, tensors, err) : satu_no_memory(err);
  if (status == SATU_OK)
    *bound = tensors;
  else
    driver_unbind(d, tensors);
  return status;
}

static satu_status driver_set_up(satu_litert_driver *d, const satu_model *model, satu_error *err) {
  const satu_text_signatures *all = &d->signatures;
  SATU_TRY(satu_find_text_signatures(model, &d->region, &d->signatures, err));
  d->caches = SATU_TAKE(&d->region, void *, all->cache_count);
  d->bound = SATU_TAKE(&d->region, satu_tensor **, all->count);
  d->tokens = satu_allocate(all->context * sizeof *d->tokens);
  if (!d->caches || !d->bound || !d->tokens) return satu_no_memory(err);
  const uint64_t limit = d->session->budget->limit;
  uint64_t total = 0;
  for (size_t i = 0; i < all->cache_count; i++) {
    total += driver_cache_bytes(d, i);
    if (limit > 0 && total > limit)
      return satu_fail(err, SATU_NO_MEMORY, "a cache of %zu tokens is past the session's memory limit of %llu",
                       all->context, (unsigned long long)limit);
    d->caches[i] = satu_allocate_sparse(driver_cache_bytes(d, i));
    if (!d->caches[i]) return satu_fail(err, SATU_NO_MEMORY, "out of memory for a cache of %zu tokens", all->context);
  }
  return driver_select(d, all->list, err);
}

satu_status satu_litert_driver_create(satu_model *model, satu_session *session, satu_litert_driver **driver,
                                      size_t *context, size_t *vocabulary, satu_error *err) {
  *driver = NULL;
  satu_litert_driver *d = satu_allocate_zeroed(sizeof *d);
  if (!d) return satu_no_memory(err);
  d->session = session;
  const satu_status status = driver_set_up(d, model, err);
  if (status != SATU_OK) {
    satu_litert_driver_destroy(d);
    return status;
  }
  *driver = d;
  *context = d->signatures.context;
  *vocabulary = d->signatures.vocabulary;
  return SATU_OK;
}

void satu_litert_driver_destroy(satu_litert_driver *driver) {
  if (!driver) return;
  for (size_t i = 0; driver->bound && i < driver->signatures.count; i++) driver_unbind(driver, driver->bound[i]);
  for (size_t i = 0; driver->caches && i < driver->signatures.cache_count; i++) satu_free(driver->caches[i]);
  satu_free(driver->tokens);
  satu_region_free(&driver->region);
  satu_free(driver);
}

// NULL if the selected signature lacks it.
static satu_tensor *driver_feed(const satu_litert_driver *d, const satu_text_signature *s, satu_feed feed) {
  return s->feeds[feed] == SATU_NONE ? NULL : satu_session_input(d->session, (size_t)s->feeds[feed]);
}

static satu_status driver_embed(satu_litert_driver *d, const satu_text_signature *s, satu_feed feed, size_t count,
                                satu_error *err) {
  satu_tensor *input = driver_feed(d, s, feed);
  if (!input) return SATU_OK;
  uint8_t *rows = satu_tensor_data(input);
  const size_t row_bytes = satu_tensor_bytes(input) / s->tokens;
  memset(rows + count * row_bytes, 0, (s->tokens - count) * row_bytes);
  SATU_TRY(satu_session_select(d->session, d->signatures.embedders[feed], err));
  for (size_t i = 0; i < count; i++) {
    SATU_TRY(satu_tensor_write(satu_session_input(d->session, 0), &d->tokens[d->cached + i], sizeof *d->tokens, err));
    SATU_TRY(satu_session_run(d->session, err));
    SATU_TRY(satu_tensor_read(satu_session_output(d->session, 0), rows + i * row_bytes, row_bytes, err));
  }
  return satu_session_select(d->session, s->name, err);
}

static void driver_write_feeds(const satu_litert_driver *d, const satu_text_signature *s, size_t count) {
  satu_tensor *tokens = driver_feed(d, s, SATU_FEED_TOKENS), *range = driver_feed(d, s, SATU_FEED_RANGE);
  int32_t *positions = satu_tensor_data(driver_feed(d, s, SATU_FEED_POSITIONS));
  for (size_t i = 0; i < s->tokens; i++) {
    positions[i] = (int32_t)(d->cached + i);
    if (tokens) ((int32_t *)satu_tensor_data(tokens))[i] = i < count ? d->tokens[d->cached + i] : 0;
  }
  const int32_t end = (int32_t)(d->cached + count), bounds[] = {(int32_t)d->cached, end, end};
  if (range) memcpy(satu_tensor_data(range), bounds, sizeof bounds);
  for (satu_feed feed = SATU_FEED_MASK; feed <= SATU_FEED_LOCAL_MASK; feed++) {
    const satu_mask_request request = {.position = d->cached,
                                       .count = count,
                                       .rows = s->tokens,
                                       .context = d->signatures.context,
                                       .window = feed == SATU_FEED_MASK ? SIZE_MAX : d->signatures.window};
    if (driver_feed(d, s, feed)) satu_fill_mask(&request, driver_feed(d, s, feed));
  }
}

// Adds the next `count` tokens to the caches.
static satu_status driver_step(satu_litert_driver *d, const satu_text_signature *s, size_t count, satu_error *err) {
  SATU_TRY(driver_select(d, s, err));
  SATU_TRY(driver_embed(d, s, SATU_FEED_EMBEDDINGS, count, err));
  SATU_TRY(driver_embed(d, s, SATU_FEED_LAYER_EMBEDDINGS, count, err));
  driver_write_feeds(d, s, count);
  const satu_status status = satu_session_run(d->session, err);
  if (status == SATU_OK)
    d->cached += count;
  else if (!d->signatures.positional)
    d->cached = SIZE_MAX;
  return status;
}

// The signature that takes in the next of `count` tokens at the least cost for each. A run reads all the weights, which
// takes about as long as the arithmetic for eight tokens, padding included.
static const satu_text_signature *driver_choose(const satu_litert_driver *d, size_t count) {
  enum { READING = 8 };
  const satu_text_signatures *all = &d->signatures;
  const satu_text_signature *best = all->list;
  double least = READING + 1;
  for (const satu_text_signature *s = all->list + 1; s < all->list + all->count && count > 0; s++) {
    if (s->tokens > (all->positional ? all->context - d->cached : count)) continue;
    const size_t work = READING + s->tokens + (s->logits == SATU_NONE ? 0 : s->tokens / 2);
    const double cost = (double)work / (double)satu_min_size(count, s->tokens);
    if (cost >= least) continue;
    least = cost;
    best = s;
  }
  return best;
}

static satu_status driver_check(const satu_litert_driver *d, const int32_t *tokens, size_t count, size_t position,
                                satu_error *err) {
  const satu_text_signatures *all = &d->signatures;
  if (count == 0) return satu_fail(err, SATU_INVALID_ARGUMENT, "no token was given");
  if (position > d->known)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "position %zu is past the %zu tokens so far", position, d->known);
  if (count > all->context - position)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "%zu tokens at position %zu do not fit the context of %zu", count,
                     position, all->context);
  for (size_t i = 0; i < count; i++)
    if (tokens[i] < 0 || (size_t)tokens[i] >= all->vocabulary)
      return satu_fail(err, SATU_INVALID_ARGUMENT, "token %d is outside the vocabulary of %zu", (int)tokens[i],
                       all->vocabulary);
  return SATU_OK;
}

satu_status satu_litert_driver_run(satu_litert_driver *driver, const int32_t *tokens, size_t count, size_t position,
                                   const float **logits, satu_error *err) {
  const satu_text_signatures *all = &driver->signatures;
  SATU_TRY(driver_check(driver, tokens, count, position, err));
  memcpy(driver->tokens + position, tokens, count * sizeof *tokens);
  driver->known = position + count;
  if (driver->cached > position) {
    driver->cached = all->positional ? position : 0;
    for (size_t i = 0; i < all->cache_count && !all->positional; i++)
      satu_zero_lazily(driver->caches[i], driver_cache_bytes(driver, i));
  }
  while (driver->cached < driver->known) {
    const size_t before_last = driver->known - 1 - driver->cached;
    const satu_text_signature *s = driver_choose(driver, before_last);
    SATU_TRY(driver_step(driver, s, s == all->list ? 1 : satu_min_size(before_last, s->tokens), err));
  }
  satu_tensor *output = satu_session_output(driver->session, (size_t)all->list->logits);
  if ((size_t)satu_tensor_elements(output) != all->vocabulary)
    return satu_fail(err, SATU_INVALID_MODEL, "it gave %lld logits, but the file says %zu",
                     (long long)satu_tensor_elements(output), all->vocabulary);
  *logits = satu_tensor_data(output);
  return SATU_OK;
}

// ---- For generators ----

static satu_status driver_open(satu_session *session, satu_driven_model *model, satu_error *err) {
  satu_litert_driver *driver;
  SATU_TRY(satu_litert_driver_create(session->model, session, &driver, &model->context, &model->vocabulary, err));
  model->own = driver;
  return SATU_OK;
}

// Only decoding gives logits, so tokens that each want theirs go one by one.
static satu_status driver_run(satu_session *session, const satu_driven_model *model, const satu_token_run *run,
                              const float **logits, satu_error *err) {
  if (!run->rows) return satu_litert_driver_run(model->own, run->tokens, run->count, run->position, logits, err);
  for (size_t i = 0; i < run->count; i++) {
    SATU_TRY(satu_litert_driver_run(model->own, run->tokens + i, 1, run->position + i, logits, err));
    memcpy(run->rows + i * model->vocabulary, *logits, model->vocabulary * sizeof **logits);
  }
  return SATU_OK;
}

static void driver_close(void *own) { satu_litert_driver_destroy(own); }

const satu_driver satu_driver_for_litert = {
    .suits = satu_litert_driver_suits, .open = driver_open, .run = driver_run, .close = driver_close};
