#include "files/language/weights.h"

#include <stdio.h>
#include <stdlib.h>

#include "ops/check.h"

// ---- The list ----

satu_status satu_list_tensor(satu_module *module, satu_tensor_list *list, satu_named_tensor tensor,
                             const satu_package_model *file, uint64_t offset, satu_error *err) {
  if (list->count == SATU_MAX_STORED_TENSORS)
    return satu_fail(err, SATU_UNSUPPORTED, "a model may store at most %d tensors", SATU_MAX_STORED_TENSORS);
  if (!tensor.unknown_type) {
    satu_operand *x = &tensor.operand;
    const satu_status status = satu_set_shape(x, x->rank, x->dim, err);
    if (status != SATU_OK) return satu_wrap(err, status, "%.200s: ", tensor.name);
    SATU_REQUIRE(!satu_is_ggml(x->type) || (size_t)satu_last_dim(x) % satu_ggml_block_weights(x->type) == 0, err,
                 "%.200s has rows of %lld, which are no whole blocks of %s", tensor.name, (long long)satu_last_dim(x),
                 satu_type_name(x->type));
    SATU_REQUIRE(offset <= file->size && satu_bytes(x) <= file->size - offset, err,
                 "the file is cut or corrupt: %.200s goes on past its %zu bytes", tensor.name, file->size);
    x->data = (const uint8_t *)file->data + offset;
    tensor.pager = file->pager;
  }
  satu_named_tensor *added = SATU_APPEND(module, list->tensors, list->count);
  if (!added) return satu_no_memory(err);
  *added = tensor;
  return SATU_OK;
}

static int roles_compare_names(const void *a, const void *b) {
  return strcmp(((const satu_named_tensor *)a)->name, ((const satu_named_tensor *)b)->name);
}

satu_status satu_sort_tensors(const satu_module *module, satu_tensor_list *list, satu_error *err) {
  if (list->count == 0) return SATU_OK;
  qsort(list->tensors, (size_t)list->count, sizeof *list->tensors, roles_compare_names);
  uint64_t bytes = 0;
  for (const satu_named_tensor *tensor = list->tensors; tensor < list->tensors + list->count; tensor++) {
    SATU_REQUIRE(tensor == list->tensors || roles_compare_names(tensor - 1, tensor) != 0, err, "%.200s is stored twice",
                 tensor->name);
    if (tensor->operand.data) bytes += satu_bytes(&tensor->operand);
  }
  SATU_REQUIRE(bytes <= module->source_bytes, err, "its tensors overlap");
  return SATU_OK;
}

satu_named_tensor *satu_find_tensor(const satu_tensor_list *list, const char *name) {
  if (list->count == 0) return NULL;
  return bsearch(&(satu_named_tensor){.name = name}, list->tensors, (size_t)list->count, sizeof *list->tensors,
                 roles_compare_names);
}

static bool roles_holds_floats(satu_type type) {
  return SATU_SET(type) & (SATU_F32 | SATU_F16 | SATU_SET(SATU_BFLOAT16) | SATU_SET(SATU_FLOAT64));
}

static satu_status roles_expect(const satu_named_tensor *tensor, satu_operand shape, satu_error *err) {
  const satu_operand *x = &tensor->operand;
  if (tensor->unknown_type)
    return satu_fail(err, SATU_UNSUPPORTED, "%.200s is stored as %s, which is not implemented", tensor->name,
                     tensor->unknown_type);
  SATU_REQUIRE(satu_same_shape(x, &shape) && (roles_holds_floats(x->type) || (satu_is_ggml(x->type) && x->rank == 2)),
               err, "%.200s is %s %s, but the model's sizes call for floats %s", tensor->name, satu_type_name(x->type),
               satu_shape_text(x).text, satu_shape_text(&shape).text);
  return SATU_OK;
}

void satu_widen_floats(const satu_operand *x, size_t first, size_t count, float *floats) {
  for (size_t i = 0; x->type == SATU_BFLOAT16 && i < count; i++)
    floats[i] = satu_bf16_to_float(satu_read_u16(x->data, first + i));
  for (size_t i = 0; x->type == SATU_FLOAT16 && i < count; i++)
    floats[i] = satu_f16_to_float(satu_read_u16(x->data, first + i));
  for (size_t i = 0; x->type == SATU_FLOAT64 && i < count; i++) floats[i] = (float)satu_read_f64(x->data, first + i);
  if (x->type == SATU_FLOAT32)
    memcpy(floats, (const uint8_t *)x->data + first * sizeof *floats, count * sizeof *floats);
}

satu_status satu_read_tensor_floats(const satu_named_tensor *tensor, int64_t count, float *floats, satu_error *err) {
  SATU_TRY(roles_expect(tensor, (satu_operand){.rank = 1, .dim = {count}}, err));
  satu_widen_floats(&tensor->operand, 0, (size_t)count, floats);
  return SATU_OK;
}

// ---- Roles ----

typedef struct {
  satu_module *module;
  const satu_tensor_list *list;
  const satu_weight_naming *naming;
  const satu_architecture *a;
  satu_error *err;
} roles_finder;

typedef struct {
  char text[128];
} roles_name;

// A weight's name in a checkpoint and in GGUF.
typedef struct {
  const char *checkpoint, *gguf;
} roles_stem;

static roles_name roles_name_of(const roles_finder *f, int64_t layer, roles_stem stem, const char *ending) {
  roles_name name;
  const char *own = f->naming->gguf ? stem.gguf : stem.checkpoint, *prefix = f->naming->prefix;
  if (layer < 0)
    (void)snprintf(name.text, sizeof name.text, "%s%s.%s", prefix, own, ending);
  else
    (void)snprintf(name.text, sizeof name.text, "%s%s.%d.%s.%s", prefix, f->naming->gguf ? "blk" : "layers", (int)layer,
                   own, ending);
  return name;
}

// Vectors and doubles become floats, and what is misaligned moves. The rest stays in the file.
static satu_status roles_take(const roles_finder *f, const char *name, satu_operand shape, satu_named_tensor *taken) {
  satu_named_tensor *stored = satu_find_tensor(f->list, name);
  SATU_REQUIRE(stored, f->err, "the weights lack %s", name);
  SATU_TRY(roles_expect(stored, shape, f->err));
  *taken = *stored;
  satu_operand *x = &taken->operand;
  const bool widens = x->rank == 1 || x->type == SATU_FLOAT64;
  stored->used = !widens && (uintptr_t)x->data % (x->type == SATU_FLOAT32 ? 4 : 2) == 0;
  if (stored->used) return SATU_OK;
  if (widens) x->type = SATU_FLOAT32;
  void *copy = satu_region_take(&f->module->region, satu_bytes(x), 1);
  if (!copy) return satu_no_memory(f->err);
  if (widens)
    satu_widen_floats(&stored->operand, 0, satu_elements(x), copy);
  else
    memcpy(copy, x->data, satu_bytes(x));
  x->data = copy;
  taken->pager = NULL;
  return SATU_OK;
}

// Gemma multiplies by one more than the weight, and GGUF stores that sum.
static satu_status roles_take_norm(const roles_finder *f, int64_t layer, roles_stem stem, int64_t size,
                                   satu_named_tensor *norm) {
  SATU_TRY(roles_take(f, roles_name_of(f, layer, stem, "weight").text, (satu_operand){.rank = 1, .dim = {size}}, norm));
  for (int64_t i = 0; i < size && f->a->family == SATU_FAMILY_GEMMA3 && !f->naming->gguf; i++)
    ((float *)norm->operand.data)[i] += 1;
  return SATU_OK;
}

// The next `rows` of a tensor, which then holds the rest.
static satu_named_tensor roles_cut(satu_named_tensor *joined, int64_t rows) {
  satu_named_tensor part = *joined;
  if (!satu_present(&part.operand)) return part;
  part.operand.dim[0] = rows;
  joined->operand.data = (const uint8_t *)part.operand.data + satu_bytes(&part.operand);
  return part;
}

// One stored matrix with its bias, whose rows are those of the roles from `first` on. `rows` ends in a zero.
static satu_status roles_take_product(const roles_finder *f, int64_t layer, roles_stem stem, satu_weight_role first,
                                      const int64_t *rows, int64_t depth, satu_layer_weights *w) {
  int64_t all = 0;
  for (int i = 0; rows[i] > 0; i++) all += rows[i];
  satu_named_tensor matrix, bias = {0};
  SATU_TRY(roles_take(f, roles_name_of(f, layer, stem, "weight").text, (satu_operand){.rank = 2, .dim = {all, depth}},
                      &matrix));
  const roles_name name = roles_name_of(f, layer, stem, "bias");
  if (f->naming->gguf ? satu_find_tensor(f->list, name.text) != NULL : f->naming->biased >> first & 1)
    SATU_TRY(roles_take(f, name.text, (satu_operand){.rank = 1, .dim = {all}}, &bias));
  for (int i = 0; rows[i] > 0; i++) {
    w->weights[first + i] = roles_cut(&matrix, rows[i]);
    w->biases[first + i] = roles_cut(&bias, rows[i]);
  }
  return SATU_OK;
}

static satu_status roles_take_products(const roles_finder *f, int64_t layer, satu_layer_weights *w) {
  const satu_architecture *a = f->a;
  const int64_t queries = a->heads * a->depth, keys = a->groups * a->depth;
  const roles_stem all_three = {"self_attn.qkv_proj", "attn_qkv"};
  const bool joined_attention = satu_find_tensor(f->list, roles_name_of(f, layer, all_three, "weight").text);
  const bool joined_gate = a->family == SATU_FAMILY_PHI3;
  const struct {
    bool stored;
    roles_stem stem;
    satu_weight_role first;
    int64_t rows[4], depth;
  } products[] = {
      {joined_attention, all_three, SATU_WEIGHT_QUERY, {queries, keys, keys}, a->width},
      {!joined_attention, {"self_attn.q_proj", "attn_q"}, SATU_WEIGHT_QUERY, {queries}, a->width},
      {!joined_attention, {"self_attn.k_proj", "attn_k"}, SATU_WEIGHT_KEY, {keys}, a->width},
      {!joined_attention, {"self_attn.v_proj", "attn_v"}, SATU_WEIGHT_VALUE, {keys}, a->width},
      {true, {"self_attn.o_proj", "attn_output"}, SATU_WEIGHT_OUTPUT, {a->width}, queries},
      {joined_gate, {"mlp.gate_up_proj", "ffn_up"}, SATU_WEIGHT_GATE, {a->hidden, a->hidden}, a->width},
      {!joined_gate, {"mlp.gate_proj", "ffn_gate"}, SATU_WEIGHT_GATE, {a->hidden}, a->width},
      {!joined_gate, {"mlp.up_proj", "ffn_up"}, SATU_WEIGHT_UP, {a->hidden}, a->width},
      {true, {"mlp.down_proj", "ffn_down"}, SATU_WEIGHT_DOWN, {a->width}, a->hidden},
  };
  for (size_t i = 0; i < SATU_COUNT(products); i++)
    if (products[i].stored)
      SATU_TRY(
          roles_take_product(f, layer, products[i].stem, products[i].first, products[i].rows, products[i].depth, w));
  return SATU_OK;
}

static satu_status roles_take_norms(const roles_finder *f, int64_t layer, satu_layer_weights *w) {
  const satu_architecture *a = f->a;
  const bool gemma = a->family == SATU_FAMILY_GEMMA3, per_head = gemma || a->family == SATU_FAMILY_QWEN3;
  const struct {
    bool stored;
    roles_stem stem;
    satu_weight_role role;
    int64_t size;
  } norms[] = {
      {true, {"input_layernorm", "attn_norm"}, SATU_WEIGHT_ATTENTION_NORM, a->width},
      {per_head, {"self_attn.q_norm", "attn_q_norm"}, SATU_WEIGHT_QUERY_NORM, a->depth},
      {per_head, {"self_attn.k_norm", "attn_k_norm"}, SATU_WEIGHT_KEY_NORM, a->depth},
      {!gemma, {"post_attention_layernorm", "ffn_norm"}, SATU_WEIGHT_FEED_NORM, a->width},
      {gemma, {"post_attention_layernorm", "post_attention_norm"}, SATU_WEIGHT_OUTPUT_NORM, a->width},
      {gemma, {"pre_feedforward_layernorm", "ffn_norm"}, SATU_WEIGHT_FEED_NORM, a->width},
      {gemma, {"post_feedforward_layernorm", "post_ffw_norm"}, SATU_WEIGHT_DOWN_NORM, a->width},
  };
  for (size_t i = 0; i < SATU_COUNT(norms); i++)
    if (norms[i].stored) SATU_TRY(roles_take_norm(f, layer, norms[i].stem, norms[i].size, &w->weights[norms[i].role]));
  return SATU_OK;
}

static bool roles_are_copies(const satu_named_tensor *a, const satu_named_tensor *b) {
  const satu_operand *x = &a->operand, *y = &b->operand;
  return x->data && x->type == y->type && satu_same_shape(x, y) && memcmp(x->data, y->data, satu_bytes(x)) == 0;
}

// A stored head counts even where the model is said to be tied, and a tied matrix may have either name.
static satu_status roles_take_ends(const roles_finder *f, satu_language_model *model) {
  const roles_name own = roles_name_of(f, -1, (roles_stem){"embed_tokens", "token_embd"}, "weight");
  const char *embedding = own.text, *head = f->naming->gguf ? "output.weight" : "lm_head.weight";
  if (satu_find_tensor(f->list, "language_model.lm_head.weight")) head = "language_model.lm_head.weight";
  const satu_named_tensor *first = satu_find_tensor(f->list, embedding), *last = satu_find_tensor(f->list, head);
  if (f->naming->tied && !first && last) embedding = head;
  if ((f->naming->tied && !last) || (first && last && roles_are_copies(first, last))) head = embedding;
  const satu_operand shape = {.rank = 2, .dim = {f->a->vocabulary, f->a->width}};
  SATU_TRY(roles_take(f, embedding, shape, &model->embedding));
  model->head = model->embedding;
  return head == embedding ? SATU_OK : roles_take(f, head, shape, &model->head);
}

satu_status satu_gather_weights(satu_module *module, const satu_tensor_list *list, const satu_weight_naming *naming,
                                satu_language_model *model, satu_error *err) {
  const roles_finder f = {.module = module, .list = list, .naming = naming, .a = &model->architecture, .err = err};
  model->layers = SATU_TAKE(&module->region, satu_layer_weights, (size_t)f.a->layers);
  if (!model->layers) return satu_no_memory(err);
  SATU_TRY(roles_take_ends(&f, model));
  for (int64_t layer = 0; layer < f.a->layers; layer++) {
    SATU_TRY(roles_take_norms(&f, layer, &model->layers[layer]));
    SATU_TRY(roles_take_products(&f, layer, &model->layers[layer]));
  }
  SATU_TRY(roles_take_norm(&f, -1, (roles_stem){"norm", "output_norm"}, f.a->width, &model->final_norm));
  for (const satu_named_tensor *tensor = list->tensors; tensor < list->tensors + list->count; tensor++)
    if (!tensor->used && tensor->operand.data)
      satu_pager_unload(tensor->pager, tensor->operand.data, satu_bytes(&tensor->operand));
  return SATU_OK;
}
