#include "files/language/architecture.h"

#include <math.h>

#include "ops/check.h"

typedef struct {
  const char *name;
  int value;
} architecture_word;

static bool architecture_look_up(const architecture_word *words, size_t count, satu_string name, int *value) {
  for (size_t i = 0; i < count; i++) {
    *value = words[i].value;
    if (satu_string_equal(name, satu_string_of(words[i].name))) return true;
  }
  return false;
}

satu_status satu_find_model_family(satu_string name, satu_model_family *family, satu_error *err) {
  static const architecture_word families[] = {{"llama", SATU_FAMILY_LLAMA},        {"mistral", SATU_FAMILY_MISTRAL},
                                               {"qwen2", SATU_FAMILY_QWEN2},        {"qwen3", SATU_FAMILY_QWEN3},
                                               {"gemma3_text", SATU_FAMILY_GEMMA3}, {"gemma3", SATU_FAMILY_GEMMA3},
                                               {"phi3", SATU_FAMILY_PHI3}};
  int found;
  if (!architecture_look_up(families, SATU_COUNT(families), name, &found))
    return satu_fail(err, SATU_UNSUPPORTED,
                     "the model type is '%.*s', and satu builds llama, mistral, qwen2, qwen3, gemma3 and phi3",
                     (int)satu_min_size(name.size, 100), name.data);
  *family = (satu_model_family)found;
  return SATU_OK;
}

satu_status satu_find_rotary_scaling(satu_string name, satu_rotary_scaling *scaling, satu_error *err) {
  static const architecture_word scalings[] = {{"default", SATU_SCALING_NONE},  {"none", SATU_SCALING_NONE},
                                               {"linear", SATU_SCALING_LINEAR}, {"llama3", SATU_SCALING_LLAMA3},
                                               {"yarn", SATU_SCALING_YARN},     {"dynamic", SATU_SCALING_DYNAMIC},
                                               {"longrope", SATU_SCALING_LONG}, {"su", SATU_SCALING_LONG}};
  int found = SATU_SCALING_NONE;
  if (name.size > 0 && !architecture_look_up(scalings, SATU_COUNT(scalings), name, &found))
    return satu_fail(err, SATU_UNSUPPORTED, "the rotary scaling '%.*s' is not implemented",
                     (int)satu_min_size(name.size, 100), name.data);
  *scaling = (satu_rotary_scaling)found;
  return SATU_OK;
}

satu_status satu_take_size(double number, const char *key, int64_t most, int64_t *size, satu_error *err) {
  SATU_REQUIRE(number >= 1 && number == floor(number), err, "it needs a positive whole %s", key);
  if (number > (double)most)
    return satu_fail(err, SATU_UNSUPPORTED, "%s is %.0f, past the limit of %lld", key, number, (long long)most);
  *size = (int64_t)number;
  return SATU_OK;
}

satu_status satu_add_stop_token(satu_architecture *a, double token, satu_error *err) {
  SATU_REQUIRE(token == floor(token) && token <= INT32_MAX, err, "an eos_token_id is no whole number");
  if (token < 0) return SATU_OK; // Some files say "none" so.
  for (size_t i = 0; i < a->stop_token_count; i++)
    if (a->stop_tokens[i] == (int32_t)token) return SATU_OK;
  if (a->stop_token_count == SATU_MAX_STOP_TOKENS)
    return satu_fail(err, SATU_UNSUPPORTED, "a model may have at most %d stop tokens", SATU_MAX_STOP_TOKENS);
  a->stop_tokens[a->stop_token_count++] = (int32_t)token;
  return SATU_OK;
}

double satu_yarn_amplitude(double factor, double strength) {
  return factor <= 1 ? 1 : 0.1 * strength * log(factor) + 1;
}

// How much of a frequency stays unscaled, from 0 to 1.
static double architecture_kept_share(const satu_rotation *r, int64_t rotated, int64_t pair, double frequency) {
  const double turn = 2 * M_PI;
  if (r->scaling == SATU_SCALING_LINEAR) return 0;
  if (r->scaling == SATU_SCALING_LLAMA3)
    return fmin(fmax((r->trained_context * frequency / turn - r->slow_turns) / (r->fast_turns - r->slow_turns), 0), 1);
  if (r->scaling != SATU_SCALING_YARN) return 1;
  const double pairs_per_log = (double)rotated / (2 * log(r->base));
  double first = pairs_per_log * log(r->trained_context / (r->fast_turns * turn));
  double last = pairs_per_log * log(r->trained_context / (r->slow_turns * turn));
  first = fmax(r->whole_pairs ? floor(first) : first, 0);
  last = fmin(r->whole_pairs ? ceil(last) : last, (double)rotated - 1);
  return 1 - fmin(fmax(((double)pair - first) / (last == first ? 0.001 : last - first), 0), 1);
}

// In float, as the models were trained: far into a context, the last bit of a frequency shows in the angle.
float satu_rotary_frequency(const satu_rotation *r, int64_t rotated, int64_t pair, bool long_sequence) {
  const float divisor = r->divisors[long_sequence][pair] != 0 ? r->divisors[long_sequence][pair] : 1;
  const float plain = 1 / (divisor * powf((float)r->base, (float)(2 * pair) / (float)rotated));
  const double kept = architecture_kept_share(r, rotated, pair, plain);
  return kept == 1 ? plain : (float)((1 - kept) * plain / r->factor + kept * plain);
}

static satu_status architecture_check_rotation(const satu_rotation *r, int64_t rotated, satu_error *err) {
  bool usable = r->base > 0 && r->factor > 0 && isfinite(r->factor) && isfinite(r->amplitude) &&
                r->trained_context >= 1 && r->trained_context <= SATU_MAX_CONTEXT && isfinite(r->slow_turns) &&
                isfinite(r->fast_turns) && (r->scaling != SATU_SCALING_DYNAMIC || rotated > 2);
  for (int64_t i = 0; i < rotated && usable; i++) usable = isfinite(satu_rotary_frequency(r, rotated, i / 2, i % 2));
  SATU_REQUIRE(usable, err, "the rotation with the base %g, the factor %g and a trained context of %g gives no numbers",
               r->base, r->factor, r->trained_context);
  return SATU_OK;
}

satu_status satu_check_architecture(const satu_architecture *a, satu_error *err) {
  SATU_REQUIRE(a->heads % a->groups == 0 && a->heads * a->depth < INT32_MAX / 4, err,
               "it asks for %lld heads of depth %lld in %lld groups, which cannot be", (long long)a->heads,
               (long long)a->depth, (long long)a->groups);
  SATU_REQUIRE(a->rotated % 2 == 0 && a->rotated <= a->depth, err,
               "it asks to rotate %lld elements of a head of %lld in pairs, which cannot be", (long long)a->rotated,
               (long long)a->depth);
  SATU_REQUIRE(a->epsilon >= 0 && a->epsilon < 1e30, err, "the epsilon of its norms is no usable number");
  SATU_REQUIRE(a->attention_scale > 1e-30 && a->attention_scale < 1e30 && a->logit_cap >= 0 && a->logit_cap < 1e30, err,
               "the scale of its attention or the cap on its logits is no usable number");
  SATU_TRY(architecture_check_rotation(&a->rotation, a->rotated, err));
  return a->family == SATU_FAMILY_GEMMA3 ? architecture_check_rotation(&a->sliding_rotation, a->rotated, err) : SATU_OK;
}
