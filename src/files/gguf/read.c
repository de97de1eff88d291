// A GGUF file as a language model: its keys give the architecture, and its tensors the weights.
#include <math.h>
#include <stdio.h>

#include "files/companions.h"
#include "files/gguf/header.h"
#include "files/language/weights.h"
#include "files/read.h"
#include "ops/check.h"
#include "os/path.h"

// ---- Keys ----

// Most keys start with the architecture's name.
typedef struct {
  const satu_gguf *gguf;
  satu_string architecture;
  char key[96];
} gguf_keys;

static const char *gguf_own_key(gguf_keys *k, const char *key) {
  (void)snprintf(k->key, sizeof k->key, "%.*s.%s", (int)k->architecture.size, k->architecture.data, key);
  return k->key;
}

static double gguf_own_number(gguf_keys *k, const char *key, double fallback) {
  return satu_gguf_number(k->gguf, gguf_own_key(k, key), fallback);
}

static satu_status gguf_own_size(gguf_keys *k, const char *key, int64_t fallback, int64_t most, int64_t *size,
                                 satu_error *err) {
  const double number = gguf_own_number(k, key, (double)fallback);
  return satu_take_size(number, k->key, most, size, err);
}

static satu_status gguf_find_family(gguf_keys *k, satu_model_family *family, satu_error *err) {
  const double part = satu_gguf_number(k->gguf, "split.no", 0);
  if (part != 0)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "it is part %.0f of a split model: open the first", part + 1);
  k->architecture = satu_gguf_text(k->gguf, "general.architecture");
  SATU_REQUIRE(k->architecture.data, err, "it does not state general.architecture");
  SATU_TRY(satu_find_model_family(k->architecture, family, err));
  if (gguf_own_number(k, "expert_count", 0) != 0)
    return satu_fail(err, SATU_UNSUPPORTED, "a mixture of experts is not implemented");
  if (satu_string_equal(satu_gguf_text(k->gguf, "general.type"), satu_string_of("adapter")))
    return satu_fail(err, SATU_UNSUPPORTED, "it is an adapter, and no whole model");
  return SATU_OK;
}

static satu_status gguf_read_sizes(gguf_keys *k, satu_architecture *a, satu_error *err) {
  SATU_TRY(gguf_own_size(k, "block_count", 0, SATU_MAX_LAYERS, &a->layers, err));
  SATU_TRY(gguf_own_size(k, "context_length", 0, SATU_MAX_CONTEXT, &a->context, err));
  SATU_TRY(gguf_own_size(k, "embedding_length", 0, INT32_MAX, &a->width, err));
  SATU_TRY(gguf_own_size(k, "feed_forward_length", 0, INT32_MAX / 2, &a->hidden, err));
  SATU_TRY(gguf_own_size(k, "attention.head_count", 0, INT32_MAX, &a->heads, err));
  SATU_TRY(gguf_own_size(k, "attention.head_count_kv", a->heads, INT32_MAX, &a->groups, err));
  SATU_TRY(gguf_own_size(k, "attention.key_length", a->width / a->heads, SATU_MAX_HEAD_DEPTH, &a->depth, err));
  return gguf_own_size(k, "rope.dimension_count", a->depth, SATU_MAX_HEAD_DEPTH, &a->rotated, err);
}

// In Gemma's pattern, the last of every so many layers sees all tokens.
static satu_status gguf_read_window(gguf_keys *k, satu_architecture *a, satu_error *err) {
  if (gguf_own_number(k, "attention.sliding_window", 0) == 0) return SATU_OK;
  SATU_TRY(gguf_own_size(k, "attention.sliding_window", 0, INT32_MAX, &a->window, err));
  const satu_gguf_pair *pattern = satu_gguf_find(k->gguf, gguf_own_key(k, "attention.sliding_window_pattern"));
  const bool listed = pattern && pattern->array;
  SATU_REQUIRE(!listed || pattern->count == (size_t)a->layers, err, "%s does not have an entry for each layer", k->key);
  const double period = listed ? 0 : satu_gguf_number(k->gguf, k->key, a->family == SATU_FAMILY_GEMMA3 ? 6 : 0);
  for (int64_t i = 0; i < a->layers; i++)
    a->sliding[i] =
        listed ? satu_gguf_number_at(pattern, (size_t)i) != 0 : period == 0 || fmod((double)i + 1, period) != 0;
  return SATU_OK;
}

static satu_status gguf_read_rotation(gguf_keys *k, satu_architecture *a, satu_error *err) {
  satu_rotation *r = &a->rotation;
  const double factor = gguf_own_number(k, "rope.scaling.factor", gguf_own_number(k, "rope.scale_linear", 0));
  const satu_string kind = satu_gguf_text(k->gguf, gguf_own_key(k, "rope.scaling.type"));
  SATU_TRY(satu_find_rotary_scaling(kind.data || factor == 0 ? kind : satu_string_of("linear"), &r->scaling, err));
  r->base = gguf_own_number(k, "rope.freq_base", 10000);
  r->factor = factor == 0 ? 1 : factor;
  r->trained_context = gguf_own_number(k, "rope.scaling.original_context_length", (double)a->context);
  r->amplitude = gguf_own_number(k, "rope.scaling.attn_factor", 1);
  r->fast_turns = gguf_own_number(k, "rope.scaling.yarn_beta_fast", 32);
  r->slow_turns = gguf_own_number(k, "rope.scaling.yarn_beta_slow", 1);
  r->whole_pairs = true;
  if (r->scaling == SATU_SCALING_YARN)
    r->amplitude *= gguf_own_number(k, "rope.scaling.yarn_attn_factor", satu_yarn_amplitude(r->factor, 1));
  a->sliding_rotation = (satu_rotation){
      .base = gguf_own_number(k, "rope.freq_base_swa", 10000), .factor = 1, .trained_context = 1, .amplitude = 1};
  a->rotates_neighbours = a->family == SATU_FAMILY_LLAMA; // Its converter reorders the rows of the queries and keys.
  return SATU_OK;
}

// Converters state only one stop token, so those with which chat models end a turn are also known by their text.
static satu_status gguf_read_stop_tokens(const satu_gguf *gguf, satu_architecture *a, satu_error *err) {
  static const char *const keys[] = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                     "tokenizer.ggml.eom_token_id"};
  static const char *const endings[] = {"<|eot_id|>", "<|eom_id|>",    "<|end_of_text|>", "<|im_end|>",
                                        "<|end|>",    "<|endoftext|>", "<end_of_turn>"};
  for (size_t i = 0; i < SATU_COUNT(keys); i++)
    SATU_TRY(satu_add_stop_token(a, satu_gguf_number(gguf, keys[i], -1), err));
  const satu_gguf_pair *tokens = satu_gguf_find(gguf, "tokenizer.ggml.tokens");
  if (!tokens || tokens->kind != SATU_GGUF_STRING) return SATU_OK;
  const uint8_t *cursor = tokens->items;
  for (size_t token = 0; token < tokens->count; token++) {
    const satu_string text = satu_gguf_next_string(&cursor);
    for (size_t i = 0; text.size > 0 && text.data[0] == '<' && i < SATU_COUNT(endings); i++)
      if (satu_string_equal(text, satu_string_of(endings[i]))) SATU_TRY(satu_add_stop_token(a, (double)token, err));
  }
  return SATU_OK;
}

static satu_status gguf_read_architecture(const satu_gguf *gguf, satu_architecture *a, satu_error *err) {
  enum { LAYERS_OF_GEMMA_27B = 62 }; // No key says that its queries are scaled by the width for each head.
  gguf_keys k = {.gguf = gguf};
  SATU_TRY(gguf_find_family(&k, &a->family, err));
  SATU_TRY(gguf_read_sizes(&k, a, err));
  SATU_TRY(gguf_read_window(&k, a, err));
  SATU_TRY(gguf_read_rotation(&k, a, err));
  a->epsilon = gguf_own_number(&k, "attention.layer_norm_rms_epsilon", NAN);
  a->logit_cap = gguf_own_number(&k, "final_logit_softcapping", 0);
  const bool by_width = a->family == SATU_FAMILY_GEMMA3 && a->layers == LAYERS_OF_GEMMA_27B;
  a->attention_scale = 1 / sqrt(by_width ? (double)a->width / (double)a->heads : (double)a->depth);
  return gguf_read_stop_tokens(gguf, a, err);
}

// ---- Tensors ----

static void gguf_name_type(uint32_t code, satu_named_tensor *tensor) {
  static const satu_type types[] = {
      [0] = SATU_FLOAT32,    [1] = SATU_FLOAT16,    [2] = SATU_GGML_Q4_0,    [3] = SATU_GGML_Q4_1,
      [6] = SATU_GGML_Q5_0,  [7] = SATU_GGML_Q5_1,  [8] = SATU_GGML_Q8_0,    [12] = SATU_GGML_Q4_K,
      [13] = SATU_GGML_Q5_K, [14] = SATU_GGML_Q6_K, [20] = SATU_GGML_IQ4_NL, [23] = SATU_GGML_IQ4_XS,
      [28] = SATU_FLOAT64,   [30] = SATU_BFLOAT16,  [39] = SATU_GGML_MXFP4};
  static const char *const others[] = {
      [9] = "Q8_1",    [10] = "Q2_K",    [11] = "Q3_K",  [15] = "Q8_K",  [16] = "IQ2_XXS",
      [17] = "IQ2_XS", [18] = "IQ3_XXS", [19] = "IQ1_S", [21] = "IQ3_S", [22] = "IQ2_S",
      [29] = "IQ1_M",  [34] = "TQ1_0",   [35] = "TQ2_0"};
  tensor->operand.type = code < SATU_COUNT(types) ? types[code] : SATU_TYPE_NONE;
  if (!satu_present(&tensor->operand))
    tensor->unknown_type = code < SATU_COUNT(others) && others[code] ? others[code] : "another of GGML's types";
}

static satu_status gguf_list_tensors(satu_module *module, const satu_package_model *file, satu_gguf *gguf,
                                     satu_tensor_list *list, satu_error *err) {
  module->source_bytes += file->size;
  SATU_TRY(satu_gguf_parse((satu_vector){file->data, file->size}, &module->region, gguf, err));
  for (const satu_gguf_tensor *stored = gguf->tensors; stored < gguf->tensors + gguf->tensor_count; stored++) {
    satu_named_tensor tensor = {.operand.rank = stored->rank};
    memcpy(tensor.operand.dim, stored->dim, sizeof stored->dim);
    gguf_name_type(stored->code, &tensor);
    SATU_TRY(satu_module_name(module, stored->name, &tensor.name, err));
    const uint64_t offset = stored->offset <= file->size ? gguf->data_start + stored->offset : UINT64_MAX;
    SATU_TRY(satu_list_tensor(module, list, tensor, file, offset, err));
  }
  return SATU_OK;
}

// Llama 3's scaling and Phi-3's are stored as what divides each frequency.
static satu_status gguf_read_divisors(const satu_tensor_list *list, satu_architecture *a, satu_error *err) {
  const satu_named_tensor *both = satu_find_tensor(list, "rope_freqs.weight");
  const satu_named_tensor *tensors[] = {satu_find_tensor(list, "rope_factors_short.weight"),
                                        satu_find_tensor(list, "rope_factors_long.weight")};
  if (tensors[0] && tensors[1]) a->rotation.scaling = SATU_SCALING_LONG;
  for (int i = 0; i < 2; i++)
    if (both || tensors[i])
      SATU_TRY(satu_read_tensor_floats(both ? both : tensors[i], a->rotated / 2, a->rotation.divisors[i], err));
  return SATU_OK;
}

static satu_status gguf_list_parts(satu_module *module, const satu_companions *parts, satu_tensor_list *list,
                                   satu_error *err) {
  for (size_t i = 0; parts && i < parts->count; i++) {
    satu_gguf gguf;
    const satu_status status = gguf_list_tensors(module, &parts->files[i], &gguf, list, err);
    if (status != SATU_OK) return satu_wrap(err, status, "%s: ", parts->files[i].path);
  }
  return satu_sort_tensors(module, list, err);
}

static satu_status gguf_read_model(satu_module *module, const satu_package_model *file, const satu_import_hooks *hooks,
                                   satu_error *err) {
  satu_language_model *model = SATU_TAKE(&module->region, satu_language_model, 1);
  if (!model) return satu_no_memory(err);
  satu_architecture *a = &model->architecture;
  satu_gguf gguf;
  satu_tensor_list list = {0};
  SATU_TRY(gguf_list_tensors(module, file, &gguf, &list, err));
  SATU_TRY(gguf_read_architecture(&gguf, a, err));
  SATU_TRY(gguf_list_parts(module, file->companions, &list, err));
  SATU_TRY(gguf_read_divisors(&list, a, err));
  SATU_TRY(satu_check_architecture(a, err));
  const satu_named_tensor *embedding = satu_find_tensor(&list, "token_embd.weight");
  SATU_REQUIRE(embedding, err, "the weights lack token_embd.weight");
  SATU_TRY(satu_take_size((double)embedding->operand.dim[0], "number of tokens", INT32_MAX, &a->vocabulary, err));
  SATU_TRY(
      satu_gather_weights(module, &list, &(satu_weight_naming){.gguf = true, .prefix = "", .tied = true}, model, err));
  module->format = "gguf";
  SATU_TRY(satu_module_name(module, satu_gguf_text(&gguf, "general.name"), &module->description, err));
  satu_pager_unload(file->pager, file->data, satu_min_size((size_t)gguf.data_start, file->size));
  return satu_build_language_model(module, model, err);
}

// ---- Before the weights are read ----

static satu_status gguf_check_contents(const satu_gguf *gguf, satu_error *err) {
  satu_model_family family;
  SATU_TRY(gguf_find_family(&(gguf_keys){.gguf = gguf}, &family, err));
  for (const satu_gguf_tensor *stored = gguf->tensors; stored < gguf->tensors + gguf->tensor_count; stored++) {
    satu_named_tensor tensor = {0};
    gguf_name_type(stored->code, &tensor);
    if (tensor.unknown_type)
      return satu_fail(err, SATU_UNSUPPORTED,
                       "%.*s is stored as %s, which is not implemented. Take a file of 4 bits or more, such as Q4_K_M",
                       (int)satu_min_size(stored->name.size, 200), stored->name.data, tensor.unknown_type);
  }
  return SATU_OK;
}

static satu_status gguf_check_header(const satu_file *file, satu_error *err) {
  satu_allocation bytes = {0};
  satu_region region = {0};
  satu_gguf gguf;
  satu_status status = satu_gguf_read_header(file, &bytes, &region, &gguf, err);
  if (status == SATU_OK) status = gguf_check_contents(&gguf, err);
  satu_allocation_free(&bytes);
  satu_region_free(&region);
  return status;
}

// The parts of a split model are NAME-00001-of-00003.gguf and so on.
static satu_status gguf_gather_parts(const satu_package_model *file, satu_companions *companions, satu_error *err) {
  satu_gguf gguf;
  SATU_TRY(satu_gguf_parse((satu_vector){file->data, file->size}, &companions->region, &gguf, err));
  const double count = satu_gguf_number(&gguf, "split.count", 1);
  if (!(count > 1) || satu_gguf_number(&gguf, "split.no", 0) != 0) return SATU_OK;
  const int parts = (int)fmin(count, 99999);
  satu_error name;
  satu_error_set(&name, "-00001-of-%05d.gguf", parts);
  const char *own = satu_last_name(file->path);
  if (!satu_name_ends_in(own, name.text))
    return satu_fail(err, SATU_INVALID_ARGUMENT,
                     "it is the first of %d parts, and to find the others it needs a path that ends in %s", parts,
                     name.text);
  const int stem = (int)(strlen(own) - strlen(name.text));
  for (int part = 2; part <= parts; part++) {
    satu_error_set(&name, "%.*s-%05d-of-%05d.gguf", stem, own, part, parts);
    SATU_TRY(satu_add_companion(companions, name.text, NULL, NULL, err));
  }
  return SATU_OK;
}

const satu_file_format satu_gguf_format = {
    .recognises = satu_is_gguf, .check = gguf_check_header, .gather = gguf_gather_parts, .read = gguf_read_model};
