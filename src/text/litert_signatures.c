#include "text/litert_signatures.h"

#include "graph/survey.h"
#include "text/driver.h"

enum { SIGNATURES_OPEN_TOKENS = 128, SIGNATURES_OPEN_CONTEXT = 4096 }; // Where the file leaves them open.
enum { SIGNATURES_MOST_INPUTS = 1024, SIGNATURES_MOST_PREFILLS = 32, SIGNATURES_MOST_CONTEXT = 1 << 24 };

static const char *const signatures_feed_names[SATU_FEED_COUNT] = {[SATU_FEED_TOKENS] = "tokens",
                                                                   [SATU_FEED_POSITIONS] = "input_pos",
                                                                   [SATU_FEED_MASK] = "mask",
                                                                   [SATU_FEED_LOCAL_MASK] = "local_mask",
                                                                   [SATU_FEED_RANGE] = "param_tensor",
                                                                   [SATU_FEED_EMBEDDINGS] = "embeddings",
                                                                   [SATU_FEED_LAYER_EMBEDDINGS] =
                                                                       "per_layer_embeddings"};

// An entry with its graph.
typedef struct {
  const satu_entry *entry;
  const satu_graph *graph;
} signature_view;

static signature_view signatures_at(const satu_model *model, int index) {
  const satu_entry *entry = &model->module.entries[index];
  return (signature_view){.entry = entry, .graph = &model->module.graphs[entry->graph]};
}

static int signatures_find_port(const char *const *aliases, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (aliases[i] && strcmp(aliases[i], name) == 0) return i;
  return SATU_NONE;
}

static int signatures_input(signature_view s, const char *name) {
  return signatures_find_port(s.entry->input_aliases, s.graph->input_count, name);
}

static int signatures_output(signature_view s, const char *name) {
  return signatures_find_port(s.entry->output_aliases, s.graph->output_count, name);
}

static const satu_value *signatures_value(signature_view s, int input) {
  return &s.graph->values[s.graph->inputs[input].value];
}

static bool signatures_is_cache(const char *alias) { return alias && strncmp(alias, "kv_cache_", 9) == 0; }

// How many it takes at once. 0 if it is no signature of a language model.
static size_t signatures_count_tokens(signature_view s) {
  const int positions = signatures_input(s, signatures_feed_names[SATU_FEED_POSITIONS]);
  bool caches = false;
  for (int i = 0; i < s.graph->input_count; i++) caches |= signatures_is_cache(s.entry->input_aliases[i]);
  if (!s.entry->name || positions == SATU_NONE || !caches) return 0;
  const satu_value *value = signatures_value(s, positions);
  const bool open = value->open_dims && signatures_output(s, "logits") == SATU_NONE;
  return open ? SIGNATURES_OPEN_TOKENS : satu_elements(&value->operand);
}

static bool signatures_decodes(signature_view s) {
  return signatures_count_tokens(s) == 1 && signatures_output(s, "logits") != SATU_NONE;
}

bool satu_has_text_signatures(const satu_model *model) {
  for (int i = 0; i < model->module.entry_count; i++)
    if (signatures_decodes(signatures_at(model, i))) return true;
  return false;
}

// In a bundle, a signature's name starts with its model's.
static bool signatures_share_model(const satu_model *model, signature_view a, signature_view b) {
  const size_t length = strcspn(a.entry->name, ":");
  return model->source->model_count == 1 ||
         (strcspn(b.entry->name, ":") == length && memcmp(a.entry->name, b.entry->name, length) == 0);
}

// How many tokens have a place of their own in a cache that decoding stores one token into. 0 for any other state.
static size_t signatures_count_places(signature_view decode, int input, size_t open_context) {
  const int output = signatures_output(decode, decode.entry->input_aliases[input]);
  const satu_graph *graph = decode.graph;
  const satu_value *cache = signatures_value(decode, input);
  if (cache->open_dims) return open_context;
  const satu_node *store = output == SATU_NONE
                               ? NULL
                               : satu_graph_producer(graph, graph->outputs[output].value, SATU_OP_DYNAMIC_UPDATE_SLICE);
  if (!store || store->in[0] != graph->inputs[input].value) return 0;
  const size_t each = satu_elements(&graph->values[store->in[1]].operand);
  return each > 0 ? satu_elements(&cache->operand) / each : 0;
}

// The mask has a column for each token of the context. Without one, the largest cache tells.
static void signatures_measure(const satu_model *model, signature_view decode, satu_text_signatures *all) {
  const size_t open_context = satu_size_setting(model, "MAX_TOKENS", SIGNATURES_OPEN_CONTEXT);
  size_t fewest = SIZE_MAX;
  for (int i = 0; i < decode.graph->input_count; i++) {
    if (!signatures_is_cache(decode.entry->input_aliases[i])) continue;
    const size_t places = signatures_count_places(decode, i, open_context);
    fewest = satu_min_size(fewest, places);
    all->context = satu_max_size(all->context, places);
    all->cache_count++;
  }
  const int mask = signatures_input(decode, signatures_feed_names[SATU_FEED_MASK]);
  const satu_value *value = mask == SATU_NONE ? NULL : signatures_value(decode, mask);
  if (value) all->context = value->open_dims ? open_context : satu_elements(&value->operand);
  all->positional = fewest >= all->context;
  all->window = satu_size_setting(model, "SLIDING_WINDOW", 0);
}

// The last axis of a mask and any open one of a cache run over the context. Other open axes run over the tokens.
static satu_status signatures_close_shape(const satu_value *value, bool is_cache, bool is_mask, size_t tokens,
                                          size_t context, satu_operand *shape, satu_error *err) {
  *shape = value->operand;
  int64_t dims[SATU_MAX_RANK];
  for (int axis = 0; axis < shape->rank; axis++) {
    const bool of_context = is_cache || (is_mask && axis == shape->rank - 1);
    const bool open = (value->open_dims >> axis & 1) && (axis > 0 || shape->rank == 1); // The batch stays at one.
    dims[axis] = open ? (int64_t)(of_context ? context : tokens) : shape->dim[axis];
  }
  return satu_set_shape(shape, shape->rank, dims, err);
}

static bool signatures_feed_fits(satu_feed feed, const satu_operand *x, size_t tokens, size_t context) {
  const size_t count = satu_elements(x), width = count / tokens;
  const bool rows = count % tokens == 0 && width > 0, masks = rows && (x->type == SATU_FLOAT32 || x->type == SATU_BOOL);
  switch (feed) {
    case SATU_FEED_TOKENS:
    case SATU_FEED_POSITIONS: return x->type == SATU_INT32 && count == tokens;
    case SATU_FEED_RANGE: return x->type == SATU_INT32 && count >= 3;
    case SATU_FEED_MASK: return masks && width == context;
    case SATU_FEED_LOCAL_MASK: return masks && (width == context || width > tokens);
    default: return x->type == SATU_FLOAT32 && rows;
  }
}

// Without its composites for GPUs, litert-torch adds a bool mask to the scores as ones and zeros, which hides nothing.
static bool signatures_adds_bools(const satu_graph *graph, int mask) {
  enum { FURTHEST = 4 };
  for (int n = 0; n < FURTHEST && graph->values[mask].last_reader != SATU_NONE; n++) {
    const satu_node *node = &graph->nodes[graph->values[mask].last_reader];
    const satu_op_id id = node->op ? node->op->id : SATU_OP_REGISTERED;
    if (id == SATU_OP_ADD)
      return satu_graph_producer(graph, mask, SATU_OP_CAST) &&
             satu_graph_sole_reader(graph, node->out[0], SATU_OP_SOFTMAX);
    if (id != SATU_OP_CONCATENATION && id != SATU_OP_RESHAPE && id != SATU_OP_CAST) break;
    mask = node->out[0];
  }
  return false;
}

static satu_status signatures_read_feed(signature_view s, int input, size_t context, satu_text_signature *read,
                                        satu_error *err) {
  const char *alias = s.entry->input_aliases[input];
  const int feed = alias ? signatures_find_port(signatures_feed_names, SATU_FEED_COUNT, alias) : SATU_NONE;
  if (feed == SATU_NONE || read->feeds[feed] != SATU_NONE)
    return satu_fail(err, SATU_UNSUPPORTED, "satu does not know what to give its input \"%.200s\"",
                     alias ? alias : s.graph->inputs[input].name);
  satu_operand *x = &read->shapes[input];
  SATU_TRY(signatures_close_shape(signatures_value(s, input), false,
                                  feed == SATU_FEED_MASK || feed == SATU_FEED_LOCAL_MASK, read->tokens, context, x,
                                  err));
  if (!signatures_feed_fits((satu_feed)feed, x, read->tokens, context))
    return satu_fail(err, SATU_UNSUPPORTED, "its input \"%s\" is %s %s, which does not suit %zu of %zu tokens", alias,
                     satu_type_name(x->type), satu_shape_text(x).text, read->tokens, context);
  if (x->type == SATU_BOOL && signatures_adds_bools(s.graph, s.graph->inputs[input].value))
    return satu_fail(err, SATU_UNSUPPORTED,
                     "it adds its bool mask to the scores, which hides nothing; export it without use_bool_mask");
  read->feeds[feed] = input;
  return SATU_OK;
}

// Caches are numbered in the order of the decoding signature's inputs.
static satu_status signatures_read_caches(signature_view s, signature_view decode, size_t context,
                                          satu_text_signature *read, satu_error *err) {
  for (int i = 0, cache = 0; i < decode.graph->input_count; i++) {
    const char *alias = decode.entry->input_aliases[i];
    if (!signatures_is_cache(alias)) continue;
    const int input = read->cache_inputs[cache] = signatures_input(s, alias);
    const int output = read->cache_outputs[cache++] = signatures_output(s, alias);
    if (input == SATU_NONE || output == SATU_NONE || satu_present(&read->shapes[input]))
      return satu_fail(err, SATU_UNSUPPORTED, "\"%.200s\" is not one of its inputs and one of its outputs", alias);
    satu_operand wanted, *x = &read->shapes[input];
    SATU_TRY(signatures_close_shape(signatures_value(decode, i), true, false, 1, context, &wanted, err));
    SATU_TRY(signatures_close_shape(signatures_value(s, input), true, false, 1, context, x, err));
    const satu_operand *after = &s.graph->values[s.graph->outputs[output].value].operand;
    if (!satu_same_shape(x, &wanted) || x->type != wanted.type || x->type != after->type ||
        !(SATU_SET(x->type) & SATU_PLAIN))
      return satu_fail(err, SATU_UNSUPPORTED, "its cache \"%.200s\" is not the same in and out, or in each signature",
                       alias);
  }
  return SATU_OK;
}

static satu_status signatures_read(signature_view s, signature_view decode, const satu_text_signatures *all,
                                   satu_region *region, satu_text_signature *read, satu_error *err) {
  SATU_TRY(satu_refuse_entry(s.entry, err));
  if (s.graph->input_count > SIGNATURES_MOST_INPUTS || s.graph->output_count > SIGNATURES_MOST_INPUTS)
    return satu_fail(err, SATU_UNSUPPORTED, "it is past the limit of %d inputs and outputs each",
                     SIGNATURES_MOST_INPUTS);
  if (all->context == 0 || all->context > SIGNATURES_MOST_CONTEXT)
    return satu_fail(err, SATU_UNSUPPORTED, "neither a mask nor a cache shows a context of 1 to %d tokens",
                     SIGNATURES_MOST_CONTEXT);
  *read = (satu_text_signature){.name = s.entry->name,
                                .tokens = satu_min_size(signatures_count_tokens(s), all->context),
                                .logits = signatures_output(s, "logits"),
                                .cache_inputs = SATU_TAKE(region, int, all->cache_count),
                                .cache_outputs = SATU_TAKE(region, int, all->cache_count),
                                .input_count = s.graph->input_count,
                                .shapes = SATU_TAKE(region, satu_operand, (size_t)s.graph->input_count)};
  if (!read->cache_inputs || !read->cache_outputs || !read->shapes) return satu_no_memory(err);
  for (int feed = 0; feed < SATU_FEED_COUNT; feed++) read->feeds[feed] = SATU_NONE;
  SATU_TRY(signatures_read_caches(s, decode, all->context, read, err));
  for (int i = 0; i < read->input_count; i++)
    if (!satu_present(&read->shapes[i])) SATU_TRY(signatures_read_feed(s, i, all->context, read, err));
  if (read->feeds[SATU_FEED_TOKENS] == SATU_NONE && read->feeds[SATU_FEED_EMBEDDINGS] == SATU_NONE)
    return satu_fail(err, SATU_UNSUPPORTED, "it takes neither \"tokens\" nor \"embeddings\"");
  if (read->feeds[SATU_FEED_LOCAL_MASK] != SATU_NONE && all->window == 0)
    return satu_fail(err, SATU_UNSUPPORTED,
                     "it takes a \"local_mask\", but the file does not state the sliding window");
  return SATU_OK;
}

// The model of a container or a bundle whose name says that it embeds, and its signature for one token.
static satu_status signatures_find_embedder(const satu_model *model, satu_feed feed, satu_text_signatures *all,
                                            satu_error *err) {
  static const char *const names[2][2] = {{"embedder", "TF_LITE_EMBEDDER"},
                                          {"per_layer_embedder", "TF_LITE_PER_LAYER_EMBEDDER"}};
  const char *const *wanted = names[feed - SATU_FEED_EMBEDDINGS];
  if (all->list->feeds[feed] == SATU_NONE) return SATU_OK;
  for (int i = 0; i < model->module.entry_count; i++) {
    const signature_view s = signatures_at(model, i);
    if (!s.entry->name || s.graph->input_count != 1 || s.graph->output_count != 1) continue;
    const satu_string owner = {.data = s.entry->name, .size = strcspn(s.entry->name, ":")};
    const satu_operand *token = &signatures_value(s, 0)->operand;
    if ((!satu_string_equal(owner, satu_string_of(wanted[0])) &&
         !satu_string_equal(owner, satu_string_of(wanted[1]))) ||
        token->type != SATU_INT32 || satu_elements(token) != 1 ||
        s.graph->values[s.graph->outputs[0].value].operand.type != SATU_FLOAT32)
      continue;
    all->embedders[feed] = s.entry->name;
    return satu_refuse_entry(s.entry, err);
  }
  return satu_fail(err, SATU_UNSUPPORTED, "it takes \"%s\", but the file has no %s that gives them for one token",
                   signatures_feed_names[feed], wanted[0]);
}

static satu_status signatures_read_decode(const satu_model *model, signature_view decode, satu_region *region,
                                          satu_text_signatures *all, satu_error *err) {
  *all =
      (satu_text_signatures){.list = SATU_TAKE(region, satu_text_signature, 1 + SIGNATURES_MOST_PREFILLS), .count = 1};
  if (!all->list) return satu_no_memory(err);
  if (decode.graph->input_count <= SIGNATURES_MOST_INPUTS) signatures_measure(model, decode, all);
  SATU_TRY(signatures_read(decode, decode, all, region, all->list, err));
  const satu_operand *logits = &decode.graph->values[decode.graph->outputs[all->list->logits].value].operand;
  all->vocabulary = satu_elements(logits);
  if (logits->type != SATU_FLOAT32 || all->vocabulary == 0 || all->vocabulary > INT32_MAX)
    return satu_fail(err, SATU_UNSUPPORTED, "its logits are %s %s", satu_type_name(logits->type),
                     satu_shape_text(logits).text);
  SATU_TRY(signatures_find_embedder(model, SATU_FEED_EMBEDDINGS, all, err));
  return signatures_find_embedder(model, SATU_FEED_LAYER_EMBEDDINGS, all, err);
}

// Of the first model that decodes, the usable signature with the largest context. Without any, the first one's fault.
static satu_status signatures_choose_decode(const satu_model *model, satu_region *region, satu_text_signatures *best,
                                            signature_view *decode, satu_error *err) {
  satu_error cause = {"the model has no signature that takes \"input_pos\" and caches, and gives \"logits\""};
  signature_view first = {0};
  *best = (satu_text_signatures){0};
  for (int i = 0, tried = 0; i < model->module.entry_count && tried < SIGNATURES_MOST_PREFILLS; i++) {
    const signature_view s = signatures_at(model, i);
    if (!signatures_decodes(s) || (first.entry && !signatures_share_model(model, first, s))) continue;
    satu_error *why = tried++ == 0 ? &cause : NULL;
    if (why) first = s;
    satu_text_signatures found;
    const satu_status status = signatures_read_decode(model, s, region, &found, why);
    if (status == SATU_NO_MEMORY) return satu_no_memory(err);
    if (status != SATU_OK) satu_error_prefix(why, "signature \"%.200s\": ", s.entry->name);
    if (status != SATU_OK || found.context <= best->context) continue;
    *best = found;
    *decode = s;
  }
  return best->list ? SATU_OK : satu_fail(err, SATU_UNSUPPORTED, "%s", cause.text);
}

// One that needs more than text does, such as pixels, or that has other caches, is passed over.
satu_status satu_find_text_signatures(const satu_model *model, satu_region *region, satu_text_signatures *found,
                                      satu_error *err) {
  signature_view decode;
  SATU_TRY(signatures_choose_decode(model, region, found, &decode, err));
  for (int i = 0; i < model->module.entry_count && found->count <= SIGNATURES_MOST_PREFILLS; i++) {
    const signature_view s = signatures_at(model, i);
    if (signatures_count_tokens(s) <= 1 || !signatures_share_model(model, decode, s)) continue;
    satu_text_signature *read = &found->list[found->count];
    const satu_status status = signatures_read(s, decode, found, region, read, NULL);
    if (status == SATU_NO_MEMORY) return satu_no_memory(err);
    bool usable = status == SATU_OK;
    for (int feed = SATU_FEED_EMBEDDINGS; feed < SATU_FEED_COUNT && usable; feed++)
      usable = read->feeds[feed] == SATU_NONE || found->embedders[feed];
    found->count += usable;
  }
  return SATU_OK;
}
