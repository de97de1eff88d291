// The metadata of an ONNX model: pairs of texts. Ultralytics writes its description there, one key at a time.
#include <string.h>

#include "runtime/metadata/parts.h"

static satu_string properties_find(const satu_module *module, const char *key) {
  for (const satu_metadata_entry *entry = module->metadata; entry && entry < module->metadata + module->metadata_count;
       entry++)
    if (satu_string_equal(entry->name, satu_string_of(key)))
      return (satu_string){(const char *)entry->bytes.data, entry->bytes.count};
  return satu_string_of("");
}

static size_t properties_put(char *to, size_t at, satu_string text) {
  if (to) memcpy(to + at, text.data, text.size);
  return at + text.size;
}

// The keys that matter as one Python dictionary, as the older of its other exports have it. NULL only measures.
static size_t properties_as_literal(const satu_module *module, char *to) {
  static const struct {
    const char *key, *quote;
  } keys[] = {{"task", "'"},    {"head", "'"},   {"names", ""}, {"imgsz", ""},
              {"channels", ""}, {"end2end", ""}, {"args", ""}};
  size_t at = 0;
  for (size_t i = 0; i < SATU_COUNT(keys); i++) {
    const satu_string value = properties_find(module, keys[i].key), quote = satu_string_of(keys[i].quote);
    const satu_string parts[] = {
        satu_string_of(at ? ", '" : "{'"), satu_string_of(keys[i].key), satu_string_of("': "), quote, value, quote};
    for (size_t k = 0; k < SATU_COUNT(parts) && value.size > 0; k++) at = properties_put(to, at, parts[k]);
  }
  return properties_put(to, at, satu_string_of("}"));
}

// The 1 that stands for an open width would pass for one channel.
static void properties_mark_planes(const satu_graph *graph, satu_port_metadata *ports) {
  static const satu_picture_metadata planes = {.layout = SATU_LAYOUT_CHANNELS_FIRST};
  for (int i = 0; i < graph->input_count; i++) {
    const satu_value *input = &graph->values[graph->inputs[i].value];
    const int64_t channels = input->operand.dim[1];
    const bool open_channels = input->open_dims >> 1 & 1, open_width = input->open_dims >> 3 & 1;
    if (!ports[i].picture && input->operand.rank == 4 && open_width && !open_channels &&
        (channels == 1 || channels == 3))
      ports[i].picture = &planes;
  }
}

satu_status satu_read_properties(const satu_module *module, satu_file_metadata *metadata, satu_error *err) {
  const satu_graph *graph = metadata->graph = module->graphs;
  const size_t size = properties_as_literal(module, NULL), count = (size_t)module->metadata_count;
  char *literal = SATU_TAKE(metadata->region, char, size);
  metadata->inputs = SATU_TAKE(metadata->region, satu_port_metadata, (size_t)graph->input_count);
  metadata->outputs = SATU_TAKE(metadata->region, satu_port_metadata, (size_t)graph->output_count);
  metadata->attachments = SATU_TAKE(metadata->region, satu_attachment, count + 1);
  if (!literal || !metadata->inputs || !metadata->outputs || !metadata->attachments) return satu_no_memory(err);
  properties_as_literal(module, literal);
  metadata->about = (satu_metadata){
      .input_count = (size_t)graph->input_count, .output_count = (size_t)graph->output_count, .file_count = 1};
  metadata->attachments->file = (satu_attached_file){.name = "names", .data = literal, .size = size};
  SATU_TRY(satu_read_ultralytics(NULL, NULL, metadata, err));
  properties_mark_planes(graph, metadata->inputs);
  for (size_t i = 0; i < count; i++) {
    const satu_metadata_entry *entry = &module->metadata[i];
    satu_attached_file *file = &metadata->attachments[i].file;
    *file = (satu_attached_file){
        .name = satu_region_text(metadata->region, entry->name.data, entry->name.size),
        .data = satu_region_text(metadata->region, (const char *)entry->bytes.data, entry->bytes.count),
        .size = entry->bytes.count};
    if (!file->name || !file->data) return satu_no_memory(err);
  }
  metadata->about.file_count = count;
  return SATU_OK;
}
