// A custom operator's options as a FlexBuffer map, in which every size, offset and number takes four bytes.
#include "files/tflite/write.h"

enum { MAP_WIDTH = 4, MAP_WIDTH_CODE = 2, MAP_INTEGER = 1, MAP_MAP = 9, MAP_BOOL = 26 };

static size_t map_put(uint8_t *bytes, size_t at, size_t word) {
  memcpy(bytes + at, &(uint32_t){(uint32_t)word}, MAP_WIDTH);
  return at + MAP_WIDTH;
}

// The keys come first, then the vector of their offsets, the map with its values and their types, and the root. Each
// offset counts backwards from its own place.
satu_status satu_store_map_options(satu_region *region, satu_node *node, satu_error *err) {
  const satu_options_layout *layout = node->op->methods->options;
  const size_t count = layout->count;
  size_t text_bytes = 0;
  for (size_t i = 0; i < count; i++) text_bytes += strlen(layout->fields[i].name) + 1;
  uint8_t *bytes = SATU_TAKE(region, uint8_t, text_bytes + (2 * MAP_WIDTH + 1) * count + (size_t)8 * MAP_WIDTH);
  if (!bytes) return satu_no_memory(err);

  const size_t keys = map_put(bytes, satu_round_up(text_bytes, MAP_WIDTH), count);
  size_t at = keys;
  for (size_t i = 0, text = 0; i < count; text += strlen(layout->fields[i++].name) + 1) {
    memcpy(bytes + text, layout->fields[i].name, strlen(layout->fields[i].name) + 1);
    at = map_put(bytes, at, at - text);
  }
  at = map_put(bytes, at, at - keys);
  at = map_put(bytes, at, MAP_WIDTH);
  const size_t values = at = map_put(bytes, at, count);
  for (size_t i = 0; i < count; i++)
    at = map_put(bytes, at, (size_t)satu_option_integer(&layout->fields[i], &node->options));
  for (size_t i = 0; i < count; i++)
    bytes[at++] = (layout->fields[i].kind == SATU_OPTION_BOOL ? MAP_BOOL : MAP_INTEGER) << 2 | MAP_WIDTH_CODE;
  at = satu_round_up(at, MAP_WIDTH);
  at = map_put(bytes, at, at - values);
  bytes[at++] = MAP_MAP << 2 | MAP_WIDTH_CODE;
  bytes[at++] = MAP_WIDTH;
  node->stored.custom_options = (satu_vector){.data = bytes, .count = at};
  return SATU_OK;
}
