// The TFLite and Circle schemas, as records read on demand. Every index in a record has been checked against its list,
// and every pointer refers to bytes inside the file.
#ifndef SATU_WIRE_SCHEMA_H
#define SATU_WIRE_SCHEMA_H

#include "base/operand.h"
#include "wire/flatbuffer.h"

typedef enum {
#define SATU_CODE(name, code, tag) SATU_CODE_##name = (code),
#include "wire/codes.def"
#undef SATU_CODE
} satu_code;

// Must not move once open: its tables point at `reader`.
typedef struct {
  satu_reader reader;
  bool circle;
  satu_string description;
  satu_tables codes, subgraphs, buffers, signatures;
#if SATU_ON_HOST
  // Whoever has the bytes into which the model's external buffers point sets these two, after opening.
  satu_vector external;
  satu_tables external_buffers;
  satu_vector compression; // The metadata that lists compressed tensors.
#endif
} satu_schema;

typedef struct {
  satu_string name;
  satu_tables tensors, operators;
  satu_vector inputs, outputs; // int32 tensor indices
} satu_schema_subgraph;

typedef struct {
  satu_string name;
  satu_operand operand;  // Its `data` is NULL.
  satu_vector stored;    // A constant's bytes, at any alignment. Complete unless it needs densifying.
  size_t buffer;         // Which holds them. Tensors may share one. External ones follow the others.
  satu_table sparsity;   // For satu_densify.
  satu_table blockwise;  // LiteRT's BlockwiseQuantization, which also sets `unsupported`.
  satu_table compressed; // The tensor's own table, if `stored` holds indices for satu_decompress.
  unsigned open_dims;    // Bit i: dimension i is only a placeholder. Bit 0 is also set when the rank is unknown.
  bool constant, variable;
  bool list; // A variant that holds a tensor list. The operand has the type of its items: see ops/layout/list.c.
  bool int2; // A constant of 2-bit integers. The operand is int4, into which satu_densify expands it.
  const char *unsupported; // A feature of this tensor that satu lacks, or NULL.
} satu_schema_tensor;

// Whether the stored bytes are not simply the operand's.
static inline bool satu_needs_densifying(const satu_schema_tensor *tensor) {
  return satu_table_present(tensor->sparsity) || tensor->int2;
}

typedef struct {
  const satu_schema *schema;
  int32_t code;                               // A satu_code, or one from a later schema.
  int32_t version;                            // Only hosts read it.
  satu_string custom_name;                    // When the code is CUSTOM.
  satu_vector inputs, outputs, intermediates; // int32 tensor indices; an input may be -1.
  satu_table options;
  satu_vector custom_options;
} satu_schema_operator;

typedef struct {
  satu_string name;
  size_t subgraph;
  satu_tables inputs, outputs; // For satu_schema_read_alias.
} satu_schema_signature;

bool satu_schema_recognises(const void *data, size_t size);
satu_status satu_schema_open(satu_schema *schema, const void *data, size_t size, satu_error *err);
satu_status satu_schema_read_subgraph(const satu_schema *schema, size_t index, satu_schema_subgraph *subgraph,
                                      satu_error *err);
satu_status satu_schema_read_tensor(const satu_schema *schema, const satu_schema_subgraph *subgraph, size_t index,
                                    satu_schema_tensor *tensor, satu_error *err);
satu_status satu_schema_read_operator(const satu_schema *schema, const satu_schema_subgraph *subgraph, size_t index,
                                      satu_schema_operator *op, satu_error *err);
satu_status satu_schema_read_signature(const satu_schema *schema, size_t index, satu_schema_signature *signature,
                                       satu_error *err);
// The tensor index is not checked.
satu_status satu_schema_read_alias(const satu_schema *schema, satu_tables aliases, size_t index, satu_string *name,
                                   int32_t *tensor, satu_error *err);

satu_tables satu_schema_metadata(satu_schema *schema);
satu_status satu_schema_read_metadata(const satu_schema *schema, satu_table entry, satu_vector *bytes, satu_error *err);

// The bytes of the first metadata entry with this name. `data` is NULL if there is none.
satu_status satu_schema_find_metadata(satu_schema *schema, const char *name, satu_vector *bytes, satu_error *err);

// Fails if any read so far has left the file.
satu_status satu_schema_check(const satu_schema *schema, satu_error *err);

// NULL for an unknown code.
const char *satu_code_name(int32_t code);

// SATU_TYPE_NONE for a type that satu lacks. Options that name a type use the same numbers.
satu_type satu_type_from_file(int number);
bool satu_type_to_file(bool circle, satu_type type, int *number); // False if the format lacks it.

// Which table holds an operator's options, as in codes.def.
int satu_options_tag(int32_t code);

// Expands a sparse or int2 constant into `dense`, which has room for satu_bytes of its operand.
satu_status satu_densify(const satu_schema_tensor *tensor, void *dense, satu_error *err);

#endif
