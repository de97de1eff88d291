// config.json as `transformers` reads it, with that library's defaults for what it leaves out.
#include "files/safetensors/checkpoint.h"

#ifndef SATU_CORE_ONLY

#include <math.h>

#include "ops/check.h"

// 0 is no default: the value follows from others, or must be stated.
typedef struct {
  int64_t vocabulary, width, hidden, layers, heads, groups, depth, context, window;
  double epsilon;
} config_defaults;

static const config_defaults config_families[] = {
    [SATU_FAMILY_LLAMA] = {.context = 2048, .epsilon = 1e-6},
    [SATU_FAMILY_MISTRAL] = {.groups = 8, .context = 131072, .window = 4096, .epsilon = 1e-6},
    [SATU_FAMILY_QWEN2] = {.groups = 32, .context = 32768, .window = 4096, .epsilon = 1e-6},
    [SATU_FAMILY_QWEN3] = {.groups = 32, .depth = 128, .context = 32768, .window = 4096, .epsilon = 1e-6},
    [SATU_FAMILY_GEMMA3] = {.vocabulary = 262208,
                            .width = 2304,
                            .hidden = 9216,
                            .layers = 26,
                            .heads = 8,
                            .groups = 4,
                            .depth = 256,
                            .context = 131072,
                            .window = 4096,
                            .epsilon = 1e-6},
    [SATU_FAMILY_PHI3] = {.context = 4096, .epsilon = 1e-5},
};

// NaN for a member that is no number.
static double config_number(const cJSON *object, const char *key, double fallback) {
  const cJSON *member = satu_json_member(object, key);
  return member ? cJSON_GetNumberValue(member) : fallback;
}

static bool config_flag(const cJSON *object, const char *key, bool fallback) {
  const cJSON *member = satu_json_member(object, key);
  return member ? cJSON_IsTrue(member) : fallback;
}

// A null is not the default: it asks for the value that follows from others.
static double config_stated(const cJSON *config, const char *key, int64_t usual, int64_t derived) {
  const bool null = cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(config, key));
  return config_number(config, key, (double)(null || usual == 0 ? derived : usual));
}

static satu_status config_size(const cJSON *config, const char *key, int64_t usual, int64_t derived, int64_t most,
                               int64_t *size, satu_error *err) {
  return satu_take_size(config_stated(config, key, usual, derived), key, most, size, err);
}

static satu_status config_read_sizes(const cJSON *config, satu_architecture *a, satu_error *err) {
  const config_defaults *usual = &config_families[a->family];
  SATU_TRY(config_size(config, "vocab_size", usual->vocabulary, 0, INT32_MAX, &a->vocabulary, err));
  SATU_TRY(config_size(config, "hidden_size", usual->width, 0, INT32_MAX, &a->width, err));
  SATU_TRY(config_size(config, "intermediate_size", usual->hidden, 0, INT32_MAX / 2, &a->hidden, err));
  SATU_TRY(config_size(config, "num_hidden_layers", usual->layers, 0, SATU_MAX_LAYERS, &a->layers, err));
  SATU_TRY(config_size(config, "num_attention_heads", usual->heads, 0, INT32_MAX, &a->heads, err));
  SATU_TRY(config_size(config, "num_key_value_heads", usual->groups, a->heads, INT32_MAX, &a->groups, err));
  SATU_TRY(config_size(config, "head_dim", usual->depth, a->width / a->heads, SATU_MAX_HEAD_DEPTH, &a->depth, err));
  return config_size(config, "max_position_embeddings", usual->context, 0, SATU_MAX_CONTEXT, &a->context, err);
}

static satu_status config_refuse_others(const cJSON *config, satu_model_family family, satu_error *err) {
  const bool gemma = family == SATU_FAMILY_GEMMA3;
  const char *activation = satu_json_text(config, gemma ? "hidden_activation" : "hidden_act");
  if (activation && (gemma ? strcmp(activation, "gelu_pytorch_tanh") != 0
                           : strcmp(activation, "silu") != 0 && strcmp(activation, "swish") != 0))
    return satu_fail(err, SATU_UNSUPPORTED, "the activation '%.100s' is not implemented", activation);
  const struct {
    bool asked;
    const char *what;
  } others[] = {
      {satu_json_member(config, "quantization_config") || satu_json_member(config, "quantization"),
       "a checkpoint that is quantized already"},
      {config_flag(config, "rope_interleaved", false), "a rotation of neighbouring elements"},
      {config_flag(config, "use_bidirectional_attention", false), "attention in both directions"},
      {satu_json_member(config, "attn_logit_softcapping") != NULL, "a cap on the scores of attention"},
  };
  for (size_t i = 0; i < SATU_COUNT(others); i++)
    if (others[i].asked) return satu_fail(err, SATU_UNSUPPORTED, "%s is not implemented", others[i].what);
  return SATU_OK;
}

static satu_status config_read_window(const cJSON *config, satu_architecture *a, satu_error *err) {
  const bool qwen = a->family == SATU_FAMILY_QWEN2 || a->family == SATU_FAMILY_QWEN3;
  const double window = config_stated(config, "sliding_window", config_families[a->family].window, 0);
  if (a->family == SATU_FAMILY_LLAMA || window == 0 || (qwen && !config_flag(config, "use_sliding_window", false)))
    return SATU_OK;
  SATU_TRY(satu_take_size(window, "sliding_window", INT32_MAX, &a->window, err));
  const cJSON *kinds = satu_json_member(config, "layer_types");
  SATU_REQUIRE(!kinds || cJSON_GetArraySize(kinds) == a->layers, err,
               "layer_types does not have an entry for each layer");
  for (int i = 0; i < a->layers; i++) {
    const char *kind = cJSON_GetStringValue(cJSON_GetArrayItem(kinds, i));
    if (kind)
      a->sliding[i] = strcmp(kind, "sliding_attention") == 0;
    else if (a->family == SATU_FAMILY_GEMMA3)
      a->sliding[i] = fmod(i + 1, config_number(config, "sliding_window_pattern", 6)) != 0;
    else
      a->sliding[i] = !qwen || i >= config_number(config, "max_window_layers", 28);
  }
  return SATU_OK;
}

// ---- Rotations ----

static satu_status config_need(const cJSON *scaling, const char *key, double *number, satu_error *err) {
  *number = config_number(scaling, key, NAN);
  SATU_REQUIRE(!isnan(*number), err, "the rotary scaling lacks '%s'", key);
  return SATU_OK;
}

static satu_status config_read_divisors(const cJSON *scaling, const char *key, int64_t pairs, float *divisors,
                                        satu_error *err) {
  const cJSON *list = satu_json_member(scaling, key);
  SATU_REQUIRE(cJSON_IsArray(list) && cJSON_GetArraySize(list) == pairs, err,
               "the rotary scaling needs %lld numbers in '%s'", (long long)pairs, key);
  for (const cJSON *item = list->child; item; item = item->next) *divisors++ = (float)cJSON_GetNumberValue(item);
  return SATU_OK;
}

static void config_read_yarn(const cJSON *scaling, satu_rotation *r) {
  const double strength = config_number(scaling, "mscale", 0), everywhere = config_number(scaling, "mscale_all_dim", 0);
  r->amplitude = strength != 0 && everywhere != 0
                     ? satu_yarn_amplitude(r->factor, strength) / satu_yarn_amplitude(r->factor, everywhere)
                     : satu_yarn_amplitude(r->factor, 1);
  r->fast_turns = config_number(scaling, "beta_fast", 32);
  r->slow_turns = config_number(scaling, "beta_slow", 1);
  r->whole_pairs = config_flag(scaling, "truncate", true);
}

static satu_status config_read_scaling(const cJSON *scaling, const satu_architecture *a, satu_rotation *r,
                                       satu_error *err) {
  if (r->scaling == SATU_SCALING_NONE) return SATU_OK;
  if (r->scaling != SATU_SCALING_YARN && r->scaling != SATU_SCALING_LONG) {
    SATU_TRY(config_need(scaling, "factor", &r->factor, err));
    if (r->scaling == SATU_SCALING_DYNAMIC) r->trained_context = (double)a->context;
    if (r->scaling != SATU_SCALING_LLAMA3) return SATU_OK;
    SATU_TRY(config_need(scaling, "low_freq_factor", &r->slow_turns, err));
    return config_need(scaling, "high_freq_factor", &r->fast_turns, err);
  }
  r->factor = config_number(scaling, "factor", (double)a->context / r->trained_context);
  if (r->scaling == SATU_SCALING_YARN) {
    config_read_yarn(scaling, r);
  } else {
    SATU_TRY(config_read_divisors(scaling, "short_factor", a->rotated / 2, r->divisors[0], err));
    SATU_TRY(config_read_divisors(scaling, "long_factor", a->rotated / 2, r->divisors[1], err));
    if (r->factor > 1) r->amplitude = sqrt(1 + log(r->factor) / log(r->trained_context));
  }
  r->amplitude = config_number(scaling, "attention_factor", r->amplitude);
  return SATU_OK;
}

// `scaling` may be NULL, and `base` counts unless it has one.
static satu_status config_read_rotation(const cJSON *config, const cJSON *scaling, double base, satu_architecture *a,
                                        satu_rotation *r, satu_error *err) {
  static const char trained[] = "original_max_position_embeddings", part[] = "partial_rotary_factor";
  const bool phi = a->family == SATU_FAMILY_PHI3;
  SATU_REQUIRE(!scaling || cJSON_IsObject(scaling), err, "the rotary scaling is no JSON object");
  const char *kind = satu_json_text(scaling, satu_json_member(scaling, "rope_type") ? "rope_type" : "type");
  SATU_TRY(satu_find_rotary_scaling(satu_string_of(kind ? kind : ""), &r->scaling, err));
  if (phi && r->scaling == SATU_SCALING_YARN) r->scaling = SATU_SCALING_LONG; // Its first name for that.
  const double share = config_number(scaling, part, config_number(config, part, 1));
  SATU_TRY(satu_take_size(floor((double)a->depth * share), "share of each head to rotate", a->depth, &a->rotated, err));
  r->base = config_number(scaling, "rope_theta", base);
  r->trained_context = config_number(config, trained, phi ? 4096 : config_number(scaling, trained, (double)a->context));
  r->factor = r->amplitude = 1;
  return config_read_scaling(scaling, a, r, err);
}

// Files from before and after version 5 of `transformers` say the same in other words.
static satu_status config_read_rotations(const cJSON *config, satu_architecture *a, satu_error *err) {
  const bool gemma = a->family == SATU_FAMILY_GEMMA3;
  const cJSON *all = satu_json_member(config, "rope_parameters"), *scaling = satu_json_member(config, "rope_scaling");
  const cJSON *stated = gemma ? satu_json_member(all, "full_attention") : all;
  const double base = config_number(stated, "rope_theta", config_number(config, "rope_theta", gemma ? 1e6 : 1e4));
  SATU_TRY(config_read_rotation(config, scaling ? scaling : stated, base, a, &a->rotation, err));
  if (gemma)
    SATU_TRY(config_read_rotation(config, satu_json_member(all, "sliding_attention"),
                                  config_number(config, "rope_local_base_freq", 1e4), a, &a->sliding_rotation, err));
  // These two are switched on by adding them to a config, whose limit stays that of the unscaled model.
  const satu_rotation *r = &a->rotation;
  if (r->scaling == SATU_SCALING_DYNAMIC || r->scaling == SATU_SCALING_YARN)
    a->context = (int64_t)fmin(fmax((double)a->context, r->trained_context * r->factor), SATU_MAX_CONTEXT);
  return SATU_OK;
}

// ---- The whole ----

static satu_status config_read_stop_tokens(const cJSON *stated, satu_architecture *a, satu_error *err) {
  if (!cJSON_IsArray(stated)) return stated ? satu_add_stop_token(a, cJSON_GetNumberValue(stated), err) : SATU_OK;
  for (const cJSON *item = stated->child; item; item = item->next)
    SATU_TRY(satu_add_stop_token(a, cJSON_GetNumberValue(item), err));
  return SATU_OK;
}

static unsigned config_biased_roles(const cJSON *config, satu_model_family family) {
  const unsigned inputs = 1U << SATU_WEIGHT_QUERY | 1U << SATU_WEIGHT_KEY | 1U << SATU_WEIGHT_VALUE;
  if (family == SATU_FAMILY_QWEN2) return inputs;
  return (config_flag(config, "attention_bias", false) ? inputs | 1U << SATU_WEIGHT_OUTPUT : 0) |
         (config_flag(config, "mlp_bias", false)
              ? 1U << SATU_WEIGHT_GATE | 1U << SATU_WEIGHT_UP | 1U << SATU_WEIGHT_DOWN
              : 0);
}

satu_status satu_read_model_config(const cJSON *config, const cJSON *generation, satu_architecture *a,
                                   satu_weight_naming *naming, satu_error *err) {
  const char *type = satu_json_text(config, "model_type");
  SATU_REQUIRE(type, err, "it does not state a model_type");
  SATU_TRY(satu_find_model_family(satu_string_of(type), &a->family, err));
  const bool gemma = a->family == SATU_FAMILY_GEMMA3;
  // A Gemma that also sees pictures describes its language model apart.
  const cJSON *text =
      gemma && satu_json_member(config, "text_config") ? satu_json_member(config, "text_config") : config;
  SATU_TRY(config_refuse_others(config, a->family, err));
  SATU_TRY(config_refuse_others(text, a->family, err));
  SATU_TRY(config_read_sizes(text, a, err));
  SATU_TRY(config_read_window(text, a, err));
  SATU_TRY(config_read_rotations(text, a, err));
  a->epsilon = config_number(text, "rms_norm_eps", config_families[a->family].epsilon);
  a->attention_scale = 1 / sqrt(gemma ? config_number(text, "query_pre_attn_scalar", 256) : (double)a->depth);
  a->logit_cap = gemma ? config_number(text, "final_logit_softcapping", 0) : 0;
  *naming = (satu_weight_naming){.tied = config_flag(text, "tie_word_embeddings", gemma),
                                 .biased = config_biased_roles(text, a->family)};
  const cJSON *stops = satu_json_member(generation, "eos_token_id");
  if (!stops) stops = satu_json_member(config, "eos_token_id");
  SATU_TRY(config_read_stop_tokens(stops ? stops : satu_json_member(text, "eos_token_id"), a, err));
  return satu_check_architecture(a, err);
}

#endif
