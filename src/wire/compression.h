// TFLite Micro's compressed weights: each element is an index of 1 to 7 bits into a table of values.
//
// In the older form a tensor keeps its type and shape, and the model's metadata names its table. The newer form is the
// operator TFLM_DECODE.
#ifndef SATU_WIRE_COMPRESSION_H
#define SATU_WIRE_COMPRESSION_H

#include "wire/schema.h"

#define SATU_COMPRESSION_ENTRY "COMPRESSION_METADATA"

typedef struct {
  satu_vector indices; // Bytes, in which each index has its highest bit first.
  const uint8_t *tables;
  size_t count, element_bytes;
  size_t width, entries; // The bits of an index, and the length of each table.
  size_t channels, run;  // Element i uses table (i / run) % channels.
} satu_lookup;

// Fails if the indices are too few, or one lies past its table.
satu_status satu_look_up_values(const satu_lookup *lookup, void *values, satu_error *err);

// The tables of a tensor in the older form. `listed` tells whether the metadata has it at all.
satu_status satu_find_lookup(const satu_schema *schema, satu_vector metadata, satu_table tensor, bool *listed,
                             satu_vector *tables, size_t *width, satu_error *err);

// Expands such a tensor into `values`, which has room for satu_bytes of its operand.
satu_status satu_decompress(const satu_schema_tensor *tensor, void *values, satu_error *err);

#endif
