#include "layers.h"

// Loops make tensors without end, and pairing can take quadratic time.
enum { LAYERS_MAX_COUNT = 20000, LAYERS_MAX_BYTES = 1 << 30 };

void cli_layers_clear(cli_layers *layers) {
  satu_region_reset(&layers->region);
  *layers = (cli_layers){.region = layers->region};
}

static const char *layers_copy_text(satu_region *region, const char *text) {
  return satu_region_text(region, text, text ? strlen(text) : 0);
}

satu_status cli_layer_read(const satu_tensor *tensor, satu_region *region, cli_layer *layer, satu_error *err) {
  *layer = (cli_layer){.name = layers_copy_text(region, satu_tensor_name(tensor)),
                       .type = satu_tensor_type(tensor),
                       .scale = satu_tensor_scale_count(tensor) == 1 ? satu_tensor_scale(tensor, 0) : 0};
  return layer->name ? cli_array_copy_reals((satu_tensor *)tensor, region, &layer->values, err) : satu_no_memory(err);
}

satu_status cli_layers_record(void *context, const satu_watched *watched, satu_error *err) {
  cli_layers *layers = context;
  layers->full = layers->count == LAYERS_MAX_COUNT || layers->bytes > LAYERS_MAX_BYTES;
  if (layers->full || satu_tensor_type(watched->tensor) == SATU_RESOURCE) return SATU_OK;
  layers->list = satu_region_grow(&layers->region, layers->list, layers->count, sizeof *layers->list);
  if (!layers->list) return satu_no_memory(err);
  cli_layer *layer = &layers->list[layers->count++];
  SATU_TRY(cli_layer_read(watched->tensor, &layers->region, layer, err));
  layer->subgraph = watched->subgraph;
  layer->index = watched->index;
  layer->operator_index = watched->operator_index;
  layer->operator_name = layers_copy_text(&layers->region, watched->operator_name);
  layers->bytes += satu_elements(&layer->values) * cli_element_size(layer->values.type);
  return layer->operator_name ? SATU_OK : satu_no_memory(err);
}

typedef bool layers_likeness(const cli_layer *a, const cli_layer *b);

static bool layers_same_place(const cli_layer *a, const cli_layer *b) {
  return a->index >= 0 && a->index == b->index && a->subgraph == b->subgraph;
}

static bool layers_same_kind(const cli_layer *a, const cli_layer *b) {
  return satu_same_shape(&a->values, &b->values) && strcmp(a->operator_name, b->operator_name) == 0;
}

static bool layers_same_name(const cli_layer *a, const cli_layer *b) {
  return *a->name && layers_same_kind(a, b) && strcmp(a->name, b->name) == 0;
}

// TensorFlow's converter joins the names of fused operations with ";", and the tail varies with the kind of conversion.
static bool layers_same_stem(const cli_layer *a, const cli_layer *b) {
  const size_t length = strcspn(a->name, ";");
  return length > 0 && layers_same_kind(a, b) && strcspn(b->name, ";") == length &&
         strncmp(a->name, b->name, length) == 0;
}

static size_t layers_count_free(const cli_layers *layers, const cli_layer *like, layers_likeness *alike) {
  size_t count = 0;
  for (size_t i = 0; i < layers->count; i++) count += !layers->list[i].partner && alike(like, &layers->list[i]);
  return count;
}

// Like tensors pair up in order, as in the turns of a loop. With `evenly`, only if both sides have as many of them.
static void layers_pair_by(cli_layers *first, cli_layers *second, layers_likeness *alike, bool evenly) {
  for (cli_layer *a = first->list; a < first->list + first->count; a++) {
    if (a->partner || (evenly && layers_count_free(first, a, alike) != layers_count_free(second, a, alike))) continue;
    for (cli_layer *b = second->list; b < second->list + second->count && !a->partner; b++) {
      if (b->partner || !alike(a, b)) continue;
      a->partner = b;
      b->partner = a;
      a->by_order = alike == layers_same_kind;
    }
  }
}

void cli_layers_pair(cli_layers *first, cli_layers *second, bool one_model) {
  layers_pair_by(first, second, one_model ? layers_same_place : layers_same_name, false);
  if (one_model) return;
  layers_pair_by(first, second, layers_same_stem, true);
  layers_pair_by(first, second, layers_same_kind, true);
}
