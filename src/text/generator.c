#include "text/generator.h"

#include <stdlib.h>

#include "os/clock.h"
#include "runtime/run/session.h"
#include "text/driver.h"

enum { GENERATOR_TOKENS_AT_ONCE = 512 }; // More would only take more memory.

struct satu_generator {
  satu_generator_state state;
  satu_session *session;
  const satu_driver *driver;
  satu_driven_model model;
  satu_allocation tokens; // Those of the cache, and then up to `wanted` those that are yet to run.
  size_t wanted;
  bool long_angles; // The cache is that of a sequence past the model's short context.
  satu_region region;
  satu_reply_options options;
  int64_t made; // Tokens of the generation in progress. Negative if there is none.
  atomic_bool cancelled;
};

static const satu_driver *generator_find_driver(const satu_model *model) {
  static const satu_driver *const drivers[] = {&satu_own_driver};
  for (size_t i = 0; i < SATU_COUNT(drivers); i++)
    if (drivers[i]->suits(model)) return drivers[i];
  return NULL;
}

bool satu_is_language_model(const satu_model *model) { return generator_find_driver(model) != NULL; }

// ---- Creating ----

static bool generator_stops_at(const satu_generator *g, int32_t token) {
  for (size_t i = 0; i < g->state.stop_token_count; i++)
    if (g->state.stop_tokens[i] == token) return true;
  return false;
}

satu_status satu_generator_add_stop_token(satu_generator *g, int32_t token, satu_error *err) {
  if (generator_stops_at(g, token)) return SATU_OK;
  int32_t *list = satu_region_grow(&g->region, (void *)g->state.stop_tokens, g->state.stop_token_count, sizeof *list);
  if (!list) return satu_no_memory(err);
  list[g->state.stop_token_count++] = token;
  g->state.stop_tokens = list;
  return SATU_OK;
}

satu_status satu_generator_set_stop_tokens(satu_generator *g, const int32_t *tokens, size_t count, satu_error *err) {
  satu_region earlier = g->region; // `tokens` may lie in it.
  g->region = (satu_region){0};
  g->state.stop_tokens = NULL;
  g->state.stop_token_count = 0;
  satu_status status = SATU_OK;
  for (size_t i = 0; i < count && status == SATU_OK; i++) status = satu_generator_add_stop_token(g, tokens[i], err);
  satu_region_free(&earlier);
  return status;
}

static satu_status generator_read_stop_tokens(satu_generator *g, satu_error *err) {
  const char *text = satu_model_config(g->session->model, "STOP_TOKENS");
  for (char *end; text && *text; text = end + (*end == ',')) {
    const long token = strtol(text, &end, 10);
    if (end == text) return satu_fail(err, SATU_INVALID_MODEL, "STOP_TOKENS is no list of numbers");
    SATU_TRY(satu_generator_add_stop_token(g, (int32_t)satu_clamp(token, -1, INT32_MAX), err));
  }
  return SATU_OK;
}

static satu_status generator_open(satu_generator *g, size_t context, satu_error *err) {
  if (!g->driver)
    return satu_fail(err, SATU_INVALID_MODEL, "it is no language model: it lacks the signatures prefill and decode");
  SATU_TRY(g->driver->open(g->session, &g->model, err));
  if (context > g->model.context)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the context must be from 1 to this model's %zu tokens, not %zu",
                     g->model.context, context);
  g->state.context = context > 0 ? context : g->model.context;
  g->state.vocabulary = g->model.vocabulary;
  return generator_read_stop_tokens(g, err);
}

satu_status satu_generator_create(satu_session *session, size_t context, satu_generator **generator, satu_error *err) {
  satu_generator *g = *generator = satu_allocate_zeroed(sizeof *g);
  if (!g) return satu_no_memory(err);
  g->session = session;
  g->driver = generator_find_driver(session->model);
  g->made = -1;
  const satu_status status = generator_open(g, context, err);
  if (status == SATU_OK) return SATU_OK;
  satu_generator_destroy(g);
  *generator = NULL;
  return status;
}

void satu_generator_destroy(satu_generator *g) {
  if (!g) return;
  if (g->model.own) g->driver->close(g->model.own);
  satu_allocation_free(&g->tokens);
  satu_region_free(&g->region);
  satu_free(g);
}

const satu_generator_state *satu_generator_get_state(const satu_generator *g) { return &g->state; }

// ---- Running ----

void satu_generator_end(satu_generator *g, satu_stop_reason reason) {
  g->state.stop_reason = reason;
  g->made = -1;
}

void satu_generator_rewind(satu_generator *g, size_t count) {
  g->state.token_count = satu_min_size(g->state.token_count, count);
  if (g->made >= 0) satu_generator_end(g, SATU_STOP_CANCELLED);
}

void satu_generator_cancel(satu_generator *g) {
  atomic_store(&g->cancelled, true);
  satu_session_cancel(g->session);
}

// Makes `tokens`, which may be the generator's own, those from `first` on. The cache keeps what lies before them.
static satu_status generator_put(satu_generator *g, size_t first, const int32_t *tokens, size_t count,
                                 satu_error *err) {
  satu_allocation list = g->tokens;
  if ((first + count) * sizeof *tokens > list.capacity) {
    list = (satu_allocation){0};
    if (!satu_allocation_reserve(&list, 2 * (first + count) * sizeof *tokens)) return satu_no_memory(err);
    if (first > 0) memcpy(list.data, g->tokens.data, first * sizeof *tokens);
  }
  if (count > 0) memmove((int32_t *)list.data + first, tokens, count * sizeof *tokens);
  if (list.data != g->tokens.data) satu_allocation_free(&g->tokens);
  g->tokens = list;
  g->state.tokens = list.data;
  g->state.token_count = satu_min_size(g->state.token_count, first);
  g->wanted = first + count;
  return SATU_OK;
}

// Checks a caller's tokens, which are to follow `used` others, and ends what was in progress.
static satu_status generator_admit(satu_generator *g, const int32_t *tokens, size_t count, size_t used,
                                   satu_error *err) {
  satu_generator_end(g, SATU_STOP_NONE);
  atomic_store(&g->cancelled, false);
  if (count == 0) return satu_fail(err, SATU_INVALID_ARGUMENT, "there are no tokens");
  if (count > g->state.context - used) {
    satu_generator_end(g, SATU_STOP_CONTEXT);
    return satu_fail(err, SATU_BAD_DATA, "the context is full: it holds %zu tokens, and %zu are needed",
                     g->state.context, used + count);
  }
  for (size_t i = 0; i < count; i++)
    if (tokens[i] < 0 || (size_t)tokens[i] >= g->state.vocabulary)
      return satu_fail(err, SATU_BAD_DATA, "the token %d is not among the model's %zu", tokens[i], g->state.vocabulary);
  return SATU_OK;
}

static bool generator_is_long(const satu_generator *g, size_t length) {
  return g->model.short_context > 0 && length > g->model.short_context;
}

// Runs the tokens up to `end`. A run that fails has written only past the cache's tokens, where that counts for
// nothing.
static satu_status generator_run(satu_generator *g, size_t end, float *rows, const float **logits, satu_error *err) {
  size_t *done = &g->state.token_count;
  if (g->long_angles != generator_is_long(g, g->wanted)) *done = 0;
  g->long_angles = generator_is_long(g, g->wanted);
  while (*done < end) {
    if (atomic_load(&g->cancelled)) return satu_fail(err, SATU_CANCELLED, "the run was cancelled");
    const satu_token_run run = {.tokens = g->state.tokens + *done,
                                .count = satu_min_size(end - *done, GENERATOR_TOKENS_AT_ONCE),
                                .position = *done,
                                .length = g->wanted,
                                .rows = rows};
    SATU_TRY(g->driver->run(g->session, &g->model, &run, logits, err));
    *done += run.count;
    if (rows) rows += run.count * g->state.vocabulary;
  }
  return SATU_OK;
}

satu_status satu_generator_feed(satu_generator *g, const int32_t *tokens, size_t count, const float **logits,
                                satu_error *err) {
  SATU_TRY(generator_admit(g, tokens, count, g->state.token_count, err));
  SATU_TRY(generator_put(g, g->state.token_count, tokens, count, err));
  return generator_run(g, g->wanted, NULL, logits, err);
}

satu_status satu_generator_score(satu_generator *g, const int32_t *tokens, size_t count, float *logits,
                                 satu_error *err) {
  const size_t earlier = g->state.token_count;
  const float *last;
  SATU_TRY(generator_admit(g, tokens, count, earlier, err));
  SATU_TRY(generator_put(g, earlier, tokens, count, err));
  SATU_TRY(generator_run(g, earlier, NULL, &last, err)); // Nothing, unless the cache is made anew.
  return generator_run(g, g->wanted, logits, &last, err);
}

// ---- Generating ----

satu_status satu_generator_start(satu_generator *g, const int32_t *prompt, size_t count,
                                 const satu_reply_options *options, satu_error *err) {
  satu_generator_end(g, SATU_STOP_NONE);
  SATU_TRY(satu_take_reply_options(options, &g->options, err));
  g->options.stop = NULL;
  SATU_TRY(generator_admit(g, prompt, count, 0, err));
  size_t known = 0; // The last token always runs, for its logits.
  while (known < satu_min_size(g->state.token_count, count - 1) && g->state.tokens[known] == prompt[known]) known++;
  SATU_TRY(generator_put(g, known, prompt + known, count - known, err));
  g->state.prompt_tokens = g->state.reply_tokens = 0;
  g->state.prompt_seconds = g->state.reply_seconds = 0;
  g->made = 0;
  return SATU_OK;
}

static satu_status generator_choose(satu_generator *g, int32_t *token, satu_error *err) {
  satu_generator_state *s = &g->state;
  const size_t count = g->wanted - s->token_count;
  const uint64_t start = satu_now_ns();
  const float *logits = NULL;
  SATU_TRY(generator_run(g, g->wanted, NULL, &logits, err));
  SATU_TRY(satu_sample(&g->options, logits, s->vocabulary, s->tokens, s->token_count, token, err));
  *(g->made == 0 ? &s->prompt_tokens : &s->reply_tokens) += count;
  *(g->made == 0 ? &s->prompt_seconds : &s->reply_seconds) += (double)(satu_now_ns() - start) * 1e-9;
  return generator_put(g, s->token_count, token, 1, err);
}

satu_status satu_generator_next(satu_generator *g, int32_t *token, satu_error *err) {
  *token = -1;
  if (g->made >= 0 && g->options.limit != 0 && g->made >= g->options.limit) satu_generator_end(g, SATU_STOP_LENGTH);
  if (g->made >= 0 && g->wanted > g->state.context) satu_generator_end(g, SATU_STOP_CONTEXT);
  if (g->made < 0) return SATU_OK;
  int32_t chosen = -1;
  satu_error cause;
  const satu_status status = generator_choose(g, &chosen, &cause);
  if (status != SATU_OK || generator_stops_at(g, chosen)) {
    satu_generator_end(g, status == SATU_OK ? SATU_STOP_END : SATU_STOP_CANCELLED);
    return status == SATU_OK || status == SATU_CANCELLED ? SATU_OK : satu_fail(err, status, "%s", cause.text);
  }
  g->made++;
  *token = chosen;
  return SATU_OK;
}

// ---- Saving ----

// A cache with the angles of a long sequence, which has since been rewound, would pass for a short one.
satu_status satu_generator_save(satu_generator *g, satu_region *region, satu_piece *state, size_t *count,
                                satu_error *err) {
  const bool usable = g->driver->cache_is_state && g->long_angles == generator_is_long(g, g->state.token_count);
  *count = usable ? g->state.token_count : 0;
  const size_t size = usable ? satu_session_saved_size(g->session) : 0;
  void *bytes = satu_region_take(region, size, 1);
  *state = (satu_piece){.data = bytes, .size = size};
  if (!bytes) return satu_no_memory(err);
  return usable ? satu_session_save(g->session, bytes, size, err) : SATU_OK;
}

satu_status satu_generator_restore(satu_generator *g, const int32_t *tokens, size_t count, satu_piece state,
                                   satu_error *err) {
  if (!g->driver->cache_is_state || count > g->state.context)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the saved cache does not suit the model or its context");
  satu_allocation list = {0};
  if (!satu_allocation_reserve(&list, count * sizeof *tokens)) return satu_no_memory(err);
  const satu_status status = satu_session_restore(g->session, state.data, state.size, err);
  satu_allocation_free(status == SATU_OK ? &g->tokens : &list);
  SATU_TRY(status);
  g->tokens = list;
  g->state.tokens = memcpy(list.data, tokens, count * sizeof *tokens);
  g->state.token_count = count;
  g->long_angles = generator_is_long(g, count);
  satu_generator_end(g, SATU_STOP_NONE);
  return SATU_OK;
}
