#include "wire/compression.h"

#include "wire/slots.h"

enum { COMPRESSION_VERSION, COMPRESSION_SUBGRAPHS };
enum { COMPRESSION_TENSORS };
enum { COMPRESSION_TENSOR, COMPRESSION_BUFFER, COMPRESSION_WIDTH };
enum { COMPRESSION_MAX_ENTRIES = 1024 }; // Each constant is looked for among them.

satu_status satu_look_up_values(const satu_lookup *lookup, void *values, satu_error *err) {
  const satu_lookup l = *lookup;
  if (l.width < 1 || l.width > 7 || ((uint64_t)l.count * l.width + 7) / 8 > l.indices.count)
    return satu_fail(err, SATU_INVALID_MODEL, "%zu bytes are not %zu indices of %zu bits, which must be 1 to 7",
                     l.indices.count, l.count, l.width);
  const uint8_t *next = l.indices.data;
  uint8_t *out = values;
  uint32_t bits = 0;
  for (size_t i = 0, held = 0, channel = 0, left = l.run; i < l.count; i++) {
    if (held < l.width) {
      bits = bits << 8 | *next++;
      held += 8;
    }
    held -= l.width;
    const size_t index = bits >> held & ((1U << l.width) - 1);
    if (index >= l.entries)
      return satu_fail(err, SATU_INVALID_MODEL, "element %zu is entry %zu of a table of %zu", i, index, l.entries);
    const uint8_t *value = l.tables + (channel * l.entries + index) * l.element_bytes;
    for (size_t k = 0; k < l.element_bytes; k++) *out++ = value[k];
    if (--left > 0) continue;
    left = l.run;
    if (++channel == l.channels) channel = 0;
  }
  return SATU_OK;
}

satu_status satu_find_lookup(const satu_schema *schema, satu_vector metadata, satu_table tensor, bool *listed,
                             satu_vector *tables, size_t *width, satu_error *err) {
  *listed = false;
  if (metadata.count == 0) return SATU_OK;
  satu_reader reader = {.data = metadata.data, .size = metadata.count};
  const satu_table root = satu_root_table(&reader);
  if ((uint32_t)satu_field_i32(root, COMPRESSION_VERSION, 1) > 1)
    return satu_fail(err, SATU_UNSUPPORTED, SATU_COMPRESSION_ENTRY " has a version later than 1");
  const satu_tables graphs = satu_field_tables(root, COMPRESSION_SUBGRAPHS);
  for (size_t g = 0, seen = 0; g < graphs.offsets.count && g < schema->subgraphs.offsets.count; g++) {
    const satu_tables entries = satu_field_tables(satu_tables_at(graphs, g), COMPRESSION_TENSORS);
    const satu_tables tensors = satu_field_tables(satu_tables_at(schema->subgraphs, g), SUBGRAPH_TENSORS);
    seen += 1 + entries.offsets.count;
    if (seen > COMPRESSION_MAX_ENTRIES)
      return satu_fail(err, SATU_UNSUPPORTED, SATU_COMPRESSION_ENTRY " passes the limit of %d subgraphs and tensors",
                       COMPRESSION_MAX_ENTRIES);
    for (size_t i = 0; i < entries.offsets.count; i++) {
      const satu_table entry = satu_tables_at(entries, i);
      const size_t index = (uint32_t)satu_field_i32(entry, COMPRESSION_TENSOR, 0);
      const size_t buffer = (uint32_t)satu_field_i32(entry, COMPRESSION_BUFFER, 0);
      reader.broken |= index >= tensors.offsets.count || buffer >= schema->buffers.offsets.count;
      if (reader.broken || satu_tables_at(tensors, index).start != tensor.start) continue;
      *listed = true;
      *tables = satu_field_vector(satu_tables_at(schema->buffers, buffer), BUFFER_DATA, 1);
      *width = (size_t)satu_field_u8(entry, COMPRESSION_WIDTH, 0);
    }
  }
  return reader.broken ? satu_fail(err, SATU_INVALID_MODEL, SATU_COMPRESSION_ENTRY " is cut or corrupt") : SATU_OK;
}

satu_status satu_decompress(const satu_schema_tensor *tensor, void *values, satu_error *err) {
  const satu_operand *x = &tensor->operand;
  satu_lookup lookup = {.indices = tensor->stored,
                        .count = satu_elements(x),
                        .element_bytes = satu_type_size(x->type),
                        .channels = x->quant.count > 1 ? (size_t)x->quant.count : 1,
                        .run = satu_dims_product(x, x->quant.axis + 1, x->rank)};
  satu_schema schema;
  satu_vector metadata, tables = {0};
  bool listed;
  SATU_TRY(satu_schema_open(&schema, tensor->compressed.reader->data, tensor->compressed.reader->size, err));
  SATU_TRY(satu_schema_find_metadata(&schema, SATU_COMPRESSION_ENTRY, &metadata, err));
  SATU_TRY(satu_find_lookup(&schema, metadata, tensor->compressed, &listed, &tables, &lookup.width, err));
  if (!listed || x->type >= SATU_STRING)
    return satu_fail(err, SATU_INVALID_MODEL, "a compressed tensor cannot be %s", satu_type_name(x->type));
  lookup.tables = tables.data;
  lookup.entries = tables.count / lookup.element_bytes / lookup.channels;
  return satu_look_up_values(&lookup, values, err);
}
