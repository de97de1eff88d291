// Chooses a token from the logits.
#include <math.h>

#include "base/options.h"
#include "ops/detection/boxes.h"
#include "os/clock.h"
#include "text/generator.h"

#define SAMPLING_REQUIRE(condition, ...)                                         \
  do {                                                                           \
    if (!(condition)) return satu_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__); \
  } while (0)

satu_status satu_take_reply_options(const satu_reply_options *given, satu_reply_options *o, satu_error *err) {
  SATU_TRY(satu_copy_options(o, sizeof *o, given, err));
  o->size = sizeof *o;
  if (o->top_p == 0) o->top_p = 1;
  if (o->repetition_penalty == 0) o->repetition_penalty = 1;
  SAMPLING_REQUIRE(o->temperature >= 0 && isfinite(o->temperature), "the temperature must be 0 or more, not %g",
                   o->temperature);
  SAMPLING_REQUIRE(o->top_k >= 0, "top-k must be 0 or more, not %d", o->top_k);
  SAMPLING_REQUIRE(o->top_p > 0 && o->top_p <= 1, "top-p must be above 0 and at most 1, not %g", o->top_p);
  SAMPLING_REQUIRE(o->min_p >= 0 && o->min_p <= 1, "min-p must be from 0 to 1, not %g", o->min_p);
  SAMPLING_REQUIRE(o->repetition_penalty > 0 && isfinite(o->repetition_penalty),
                   "the repetition penalty must be above 0, not %g", o->repetition_penalty);
  for (const char *const *stop = o->stop; stop && *stop; stop++)
    SAMPLING_REQUIRE(**stop, "a stop text must not be empty");
  return SATU_OK;
}

// From 0 up to 1.
static double sampling_uniform(const satu_reply_options *o, size_t position) {
  uint64_t state = o->seeded ? o->seed : satu_now_ns();
  state = satu_splitmix(&state) + position;
  return (double)(satu_splitmix(&state) >> 11) * 0x1p-53;
}

static satu_status sampling_find_best(const float *logits, size_t vocabulary, int32_t *best, satu_error *err) {
  float most = logits[0];
  *best = 0;
  for (size_t i = 1; i < vocabulary && !isnan(most); i++) {
    if (logits[i] <= most) continue;
    most = logits[i];
    *best = (int32_t)i;
  }
  return isfinite(most) ? SATU_OK : satu_fail(err, SATU_BAD_DATA, "the model gave the logit %g", (double)most);
}

// Tokens with their weights, of which the likeliest has 1.
typedef struct {
  satu_candidate *items;
  size_t count;
  double total;
} sampling_choices;

// Keeps the likeliest, in order: at most `most`, and no more than together reach `enough`. `room` has a place for each.
static void sampling_keep_best(sampling_choices *c, size_t most, double enough, satu_candidate *room) {
  satu_candidates queue = {.items = room};
  for (size_t i = 0; i < c->count; i++) satu_candidates_push(&queue, c->items[i]);
  most = satu_min_size(most, c->count);
  for (c->count = 0, c->total = 0; c->count < most && (c->count == 0 || c->total < enough); c->count++) {
    c->items[c->count] = satu_candidates_pop(&queue);
    c->total += c->items[c->count].score;
  }
}

static void sampling_drop_below(sampling_choices *c, double least) {
  const size_t count = c->count;
  c->count = 0;
  c->total = 0;
  for (size_t i = 0; i < count; i++) {
    if (c->items[i].score < least) continue;
    c->total += c->items[i].score;
    c->items[c->count++] = c->items[i];
  }
}

// `room` has two places for each token.
static int32_t sampling_draw(const satu_reply_options *o, const float *logits, size_t vocabulary, float best,
                             size_t position, satu_candidate *room) {
  const double negligible = -25; // A million tokens below this exponent are together drawn once in 70,000 times.
  sampling_choices c = {.items = room};
  for (size_t i = 0; i < vocabulary; i++) {
    const double lead = (double)logits[i] - best;
    if (lead < negligible * o->temperature) continue;
    c.items[c.count] = (satu_candidate){.score = expf((float)(lead / o->temperature)), .box = (int32_t)i};
    c.total += c.items[c.count++].score;
  }
  if (o->top_k > 0) sampling_keep_best(&c, (size_t)o->top_k, INFINITY, room + vocabulary);
  if (o->top_p < 1) {
    const double enough = o->top_p * c.total;
    sampling_drop_below(&c, fmin((c.total - enough) / (double)c.count, 1)); // Even all of these would not be needed.
    sampling_keep_best(&c, SIZE_MAX, enough, room + vocabulary);
  }
  sampling_drop_below(&c, o->min_p);
  double left = sampling_uniform(o, position) * c.total;
  size_t chosen = 0;
  while (chosen + 1 < c.count && (left -= c.items[chosen].score) >= 0) chosen++;
  return c.items[chosen].box;
}

satu_status satu_sample(const satu_reply_options *options, const float *logits, size_t vocabulary,
                        const int32_t *tokens, size_t count, int32_t *token, satu_error *err) {
  satu_reply_options o;
  SATU_TRY(satu_take_reply_options(options, &o, err));
  SAMPLING_REQUIRE(vocabulary > 0 && vocabulary <= INT32_MAX / 32, "there cannot be %zu logits", vocabulary);
  if (o.temperature == 0 && o.repetition_penalty == 1) return sampling_find_best(logits, vocabulary, token, err);
  satu_candidate *room = satu_allocate(vocabulary * (2 * sizeof *room + sizeof *logits));
  if (!room) return satu_no_memory(err);
  if (o.repetition_penalty != 1) {
    float *lowered = memcpy(room + 2 * vocabulary, logits, vocabulary * sizeof *logits);
    for (const int32_t *seen = tokens; seen < tokens + count; seen++)
      if (*seen >= 0 && (size_t)*seen < vocabulary)
        lowered[*seen] =
            (float)(logits[*seen] < 0 ? logits[*seen] * o.repetition_penalty : logits[*seen] / o.repetition_penalty);
    logits = lowered;
  }
  const satu_status status = sampling_find_best(logits, vocabulary, token, err);
  if (status == SATU_OK && o.temperature > 0)
    *token = sampling_draw(&o, logits, vocabulary, logits[*token], count, room);
  satu_free(room);
  return status;
}
