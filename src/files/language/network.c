// A decoder as three signatures, which share the weights and the caches.
#include "files/language/network.h"

#include <math.h>
#include <stdio.h>

#include "ops/nn/norm.h"
#include "ops/unary/unary.h"

typedef struct {
  const char *name;
  int64_t tokens;
  bool last_only; // It gives the logits after the last token alone.
} network_signature;

static const network_signature network_signatures[] = {{.name = "prefill", .tokens = SATU_OPEN_SIZE, .last_only = true},
                                                       {.name = "decode", .tokens = 1},
                                                       {.name = "score", .tokens = SATU_OPEN_SIZE}};

typedef struct {
  satu_builder b;
  const satu_architecture *a;
  satu_network_caches caches;
  int position;
  satu_network_angles angles[2]; // The second are those of sliding layers.
} network_builder;

static int network_weight(satu_builder *b, const satu_named_tensor *tensor) {
  if (!satu_present(&tensor->operand)) return SATU_NONE;
  const int value = satu_build_name(b, satu_build_value(b, tensor->operand), tensor->name);
  if (b->status == SATU_OK) b->graph->values[value].pager = tensor->pager;
  return value;
}

// A norm that the model lacks changes nothing.
static int network_norm(network_builder *n, int x, const satu_named_tensor *gains) {
  if (!satu_present(&gains->operand)) return x;
  const satu_row_norm_options options = {.epsilon = (float)n->a->epsilon};
  return SATU_EMIT_WITH(&n->b, RMS_NORM, &options, satu_network_like(&n->b, x), x, network_weight(&n->b, gains));
}

static int network_product(satu_builder *b, int x, int matrix, int bias) {
  const satu_operand out =
      SATU_SHAPED(SATU_FLOAT32, satu_network_like(b, x).dim[0], satu_network_like(b, matrix).dim[0]);
  return SATU_EMIT(b, FULLY_CONNECTED, out, x, matrix, bias);
}

static int network_linear(satu_builder *b, int x, const satu_layer_weights *w, satu_weight_role role) {
  const int matrix = network_weight(b, &w->weights[role]);
  return network_product(b, x, matrix, network_weight(b, &w->biases[role]));
}

static int network_scale(satu_builder *b, int x, double factor) {
  return SATU_EMIT(b, MUL, satu_network_like(b, x), x, satu_build_number(b, (float)factor));
}

static int network_attention(network_builder *n, int x, int64_t layer, const satu_layer_weights *w) {
  satu_builder *b = &n->b;
  const satu_architecture *a = n->a;
  const int64_t tokens = satu_network_like(b, x).dim[0];
  int heads[3];
  for (int i = 0; i < 3; i++) heads[i] = network_linear(b, x, w, SATU_WEIGHT_QUERY + i);
  for (int i = 0; i < 3; i++)
    heads[i] =
        satu_network_reshape(b, heads[i], SATU_SHAPED(SATU_FLOAT32, tokens, i == 0 ? a->heads : a->groups, a->depth));
  for (int i = 0; i < 2; i++)
    heads[i] = satu_network_rotate(b, a, network_norm(n, heads[i], &w->weights[SATU_WEIGHT_QUERY_NORM + i]),
                                   n->angles[a->sliding[layer]]);
  const int attended = satu_network_attend(b, &n->caches, layer, heads, n->position);
  return satu_network_reshape(b, attended, SATU_SHAPED(SATU_FLOAT32, tokens, a->heads * a->depth));
}

static int network_feed_forward(network_builder *n, int x, const satu_layer_weights *w) {
  satu_builder *b = &n->b;
  const int gate = network_linear(b, x, w, SATU_WEIGHT_GATE);
  const satu_operand hidden = satu_network_like(b, gate);
  const int opened = n->a->family == SATU_FAMILY_GEMMA3
                         ? SATU_EMIT_WITH(b, GELU, &(satu_unary_options){.approximate = true}, hidden, gate)
                         : SATU_EMIT(b, MUL, hidden, gate, SATU_EMIT(b, LOGISTIC, hidden, gate));
  return network_linear(b, SATU_EMIT(b, MUL, hidden, opened, network_linear(b, x, w, SATU_WEIGHT_UP)), w,
                        SATU_WEIGHT_DOWN);
}

static int network_last_row(satu_builder *b, int x) {
  const int begin = SATU_INT32_LIST(b, -1, 0), end = SATU_INT32_LIST(b, INT32_MAX, INT32_MAX),
            steps = SATU_INT32_LIST(b, 1, 1);
  return SATU_EMIT(b, STRIDED_SLICE, SATU_SHAPED(SATU_FLOAT32, 1, satu_network_like(b, x).dim[1]), x, begin, end,
                   steps);
}

// With `last_only`, the other tokens end in the caches.
static int network_layer(network_builder *n, int x, int64_t layer, const satu_layer_weights *w, bool last_only) {
  satu_builder *b = &n->b;
  int attended = network_attention(n, network_norm(n, x, &w->weights[SATU_WEIGHT_ATTENTION_NORM]), layer, w);
  if (last_only) {
    x = network_last_row(b, x);
    attended = network_last_row(b, attended);
  }
  const satu_operand rows = satu_network_like(b, x);
  const int mixed = network_linear(b, attended, w, SATU_WEIGHT_OUTPUT);
  x = SATU_EMIT(b, ADD, rows, x, network_norm(n, mixed, &w->weights[SATU_WEIGHT_OUTPUT_NORM]));
  const int fed = network_feed_forward(n, network_norm(n, x, &w->weights[SATU_WEIGHT_FEED_NORM]), w);
  return SATU_EMIT(b, ADD, rows, x, network_norm(n, fed, &w->weights[SATU_WEIGHT_DOWN_NORM]));
}

// Where the angles depend on the length of the sequence, a caller who feeds it in parts states that length.
static void network_find_angles(network_builder *n, int tokens) {
  satu_builder *b = &n->b;
  const satu_architecture *a = n->a;
  const satu_operand integer = SATU_SCALAR(SATU_INT32);
  int length = SATU_NONE;
  if (satu_rotation_follows_length(&a->rotation) || satu_rotation_follows_length(&a->sliding_rotation)) {
    const int stated = satu_network_input(b, "length", integer);
    length =
        SATU_EMIT(b, MAXIMUM, integer, stated, SATU_EMIT(b, ADD, integer, n->position, satu_network_count(b, tokens)));
  }
  const int positions = satu_network_positions(b, tokens, n->position);
  n->angles[0] = n->angles[1] = satu_network_turn(b, a, &a->rotation, positions, length);
  if (a->family == SATU_FAMILY_GEMMA3) n->angles[1] = satu_network_turn(b, a, &a->sliding_rotation, positions, length);
}

static void network_add_entry(satu_builder *b, const char *name, int graph) {
  static const char *inputs[] = {"tokens", "position", "length"}, *outputs[] = {"logits"};
  satu_entry *entry = b->status == SATU_OK ? SATU_APPEND(b->module, b->module->entries, b->module->entry_count) : NULL;
  if (entry) *entry = (satu_entry){.name = name, .graph = graph, .input_aliases = inputs, .output_aliases = outputs};
  if (!entry && b->status == SATU_OK) b->status = satu_no_memory(b->err);
}

static void network_add_signature(network_builder *n, const satu_language_model *model, const network_signature *s) {
  satu_builder *b = &n->b;
  const satu_architecture *a = n->a;
  const int graph = satu_network_start_graph(b, s->name);
  const int tokens = satu_network_input(b, "tokens", SATU_SHAPED(SATU_INT32, s->tokens));
  n->position = satu_network_input(b, "position", SATU_SCALAR(SATU_INT32));
  satu_network_start_caches(b, &n->caches);
  network_find_angles(n, tokens);
  const int table = network_weight(b, &model->embedding);
  int x = SATU_EMIT(b, GATHER, SATU_SHAPED(SATU_FLOAT32, s->tokens, a->width), table, tokens);
  if (a->family == SATU_FAMILY_GEMMA3) x = network_scale(b, x, sqrt((double)a->width));
  for (int64_t layer = 0; layer < a->layers; layer++)
    x = network_layer(n, x, layer, &model->layers[layer], s->last_only && layer == a->layers - 1);
  const int head = model->head.operand.data == model->embedding.operand.data ? table : network_weight(b, &model->head);
  x = network_product(b, network_norm(n, x, &model->final_norm), head, SATU_NONE);
  if (a->logit_cap > 0)
    x = network_scale(b, SATU_EMIT(b, TANH, satu_network_like(b, x), network_scale(b, x, 1 / a->logit_cap)),
                      a->logit_cap);
  satu_network_output(b, "logits", x);
  network_add_entry(b, s->name, graph);
}

// Halves lose nothing that weights in blocks have not lost already.
static satu_type network_cache_type(const satu_language_model *model) {
  return model->will_be_blocks || satu_is_ggml(model->layers[0].weights[SATU_WEIGHT_KEY].operand.type) ? SATU_FLOAT16
                                                                                                       : SATU_FLOAT32;
}

static satu_status network_add_settings(satu_module *module, const satu_architecture *a, satu_error *err) {
  satu_error text;
  satu_error_set(&text, "%lld", (long long)a->context);
  SATU_TRY(satu_module_add_setting(module, "CONTEXT", text.text, err));
  satu_error_set(&text, "%s", "");
  for (size_t i = 0; i < a->stop_token_count; i++)
    satu_error_append(&text, "%s%d", i > 0 ? "," : "", a->stop_tokens[i]);
  SATU_TRY(satu_module_add_setting(module, "STOP_TOKENS", text.text, err));
  if (a->rotation.scaling != SATU_SCALING_LONG) return SATU_OK;
  satu_error_set(&text, "%.0f", a->rotation.trained_context);
  return satu_module_add_setting(module, "SHORT_CONTEXT", text.text, err);
}

satu_status satu_build_language_model(satu_module *module, const satu_language_model *model, satu_error *err) {
  const satu_architecture *a = &model->architecture;
  const int first_graph = module->graph_count;
  satu_graph none = {0};
  network_builder n = {
      .b = {.module = module, .graph = &none, .err = err},
      .a = a,
      .caches = {.a = a, .shape = SATU_SHAPED(network_cache_type(model), a->context, a->groups, a->depth)}};
  SATU_TRY(satu_set_shape(&n.caches.shape, 3, n.caches.shape.dim, err));
  // The signatures' graphs come first, and those that they call follow in the order in which they are defined.
  n.caches.initializer = first_graph + (int)SATU_COUNT(network_signatures);
  for (int i = 0; i < 2; i++) n.caches.definitions[i] = n.caches.initializer + 1 + i;
  for (size_t i = 0; i < SATU_COUNT(network_signatures); i++) network_add_signature(&n, model, &network_signatures[i]);
  satu_network_define_caches(&n.b, &n.caches);
  satu_region_free(&n.b.work);
  SATU_TRY(n.b.status);
  for (satu_graph *graph = module->graphs + first_graph; graph < module->graphs + module->graph_count; graph++) {
    for (int i = 0; i < graph->value_count; i++) graph->values[i].source_index = i;
    SATU_TRY(satu_graph_sort(module, graph, err));
  }
  return network_add_settings(module, a, err);
}
