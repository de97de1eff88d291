#include "wire/schema.h"

#include "wire/compression.h"
#include "wire/slots.h"

#if SATU_ON_HOST
const char *satu_code_name(int32_t code) {
  switch (code) {
#define SATU_CODE(name, code, tag) \
  case code:                       \
    return #name;
#include "wire/codes.def"
#undef SATU_CODE
    default: return NULL;
  }
}
#endif

int satu_options_tag(int32_t code) {
  enum { FIRST = SATU_CODE_ATTENTION };
  static const uint16_t tags[] = {
#define SATU_CODE(name, code, tag) [(code)-FIRST] = (tag),
#include "wire/codes.def"
#undef SATU_CODE
  };
  return code >= FIRST && code < FIRST + (int32_t)SATU_COUNT(tags) ? tags[code - FIRST] : 0;
}

satu_type satu_type_from_file(int number) {
  static const uint8_t types[] = {SATU_FLOAT32, SATU_FLOAT16,    SATU_INT32,  SATU_UINT8,     SATU_INT64,
                                  SATU_STRING,  SATU_BOOL,       SATU_INT16,  SATU_COMPLEX64, SATU_INT8,
                                  SATU_FLOAT64, SATU_COMPLEX128, SATU_UINT64, SATU_RESOURCE,  SATU_TYPE_NONE,
                                  SATU_UINT32,  SATU_UINT16,     SATU_INT4,   SATU_BFLOAT16};
  return number >= 0 && (size_t)number < SATU_COUNT(types) ? (satu_type)types[number] : SATU_TYPE_NONE;
}

static satu_type schema_tensor_type(bool circle, int number) {
  if (number == (circle ? -1 : 20)) return SATU_UINT4;
  if (circle && number <= -2 && number >= -4)
    return number == -2 ? SATU_GGML_Q4_0 : number == -3 ? SATU_GGML_Q4_1 : SATU_GGML_Q8_0;
  return satu_type_from_file(number);
}

#if SATU_ON_HOST
bool satu_type_to_file(bool circle, satu_type type, int *number) {
  for (*number = INT8_MIN; *number <= INT8_MAX; ++*number)
    if (type != SATU_TYPE_NONE && schema_tensor_type(circle, *number) == type) return true;
  *number = 0;
  return false;
}
#endif

static const char *schema_missing_type(bool circle, int number) {
  if (!SATU_ON_HOST) return ""; // Firmware has no message text.
  if (number == SATU_FILE_VARIANT) return "the variant type, with something other than a list of plain tensors";
  if (circle && number == -5) return "the GGML type Q8_1";
  if (circle && (number == -6 || number == -7)) return "an MX type";
  if (!circle && (number == 21 || number == 22)) return "a float8 type";
  return "an unknown type";
}

satu_status satu_schema_check(const satu_schema *schema, satu_error *err) {
  if (!schema->reader.broken) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "the file is cut or corrupt: an offset points outside its %zu bytes",
                   schema->reader.size);
}

static bool schema_identifier_is(const void *data, size_t size, const char *identifier) {
  return size >= 8 && satu_read_u32(data, 1) == satu_read_u32(identifier, 0);
}

bool satu_schema_recognises(const void *data, size_t size) {
  return schema_identifier_is(data, size, "TFL3") || schema_identifier_is(data, size, "CIR0");
}

satu_status satu_schema_open(satu_schema *schema, const void *data, size_t size, satu_error *err) {
  if (size < 8) return satu_fail(err, SATU_INVALID_MODEL, "not a model: it has only %zu bytes", size);
  if (!satu_schema_recognises(data, size))
    return satu_fail(err, SATU_INVALID_MODEL, "not a .tflite or .circle model: it lacks the identifier TFL3 or CIR0");
  *schema = (satu_schema){.reader = {.data = data, .size = size, .broken = false},
                          .circle = schema_identifier_is(data, size, "CIR0")};
  const satu_table model = satu_root_table(&schema->reader);
  schema->description = satu_field_string(model, MODEL_DESCRIPTION);
  schema->codes = satu_field_tables(model, MODEL_CODES);
  schema->subgraphs = satu_field_tables(model, MODEL_SUBGRAPHS);
  schema->buffers = satu_field_tables(model, MODEL_BUFFERS);
  schema->signatures = satu_field_tables(model, MODEL_SIGNATURES);
  SATU_TRY(satu_schema_check(schema, err));
  if (schema->subgraphs.offsets.count == 0) return satu_fail(err, SATU_INVALID_MODEL, "the model has no graph");
#if SATU_ON_HOST
  satu_schema trial = *schema; // Running needs no other metadata, so corrupt entries must not count against the file.
  trial.buffers.reader = &trial.reader;
  if (satu_schema_find_metadata(&trial, SATU_COMPRESSION_ENTRY, &schema->compression, NULL) != SATU_OK)
    schema->compression.count = 0;
#endif
  return SATU_OK;
}

static satu_status schema_check_index(const char *what, int64_t index, size_t count, satu_error *err) {
  if (index >= 0 && (uint64_t)index < count) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "it refers to %s %lld, but there are only %zu", what, (long long)index,
                   count);
}

static satu_status schema_check_tensors(const satu_schema_subgraph *subgraph, satu_vector indices, bool optional,
                                        satu_error *err) {
  for (size_t i = 0; i < indices.count; i++) {
    const int32_t index = satu_read_i32(indices.data, i);
    if (index != -1 || !optional) SATU_TRY(schema_check_index("tensor", index, subgraph->tensors.offsets.count, err));
  }
  return SATU_OK;
}

satu_status satu_schema_read_subgraph(const satu_schema *schema, size_t index, satu_schema_subgraph *subgraph,
                                      satu_error *err) {
  const satu_table table = satu_tables_at(schema->subgraphs, index);
  *subgraph = (satu_schema_subgraph){
      .name = satu_field_string(table, SUBGRAPH_NAME),
      .tensors = satu_field_tables(table, SUBGRAPH_TENSORS),
      .operators = satu_field_tables(table, SUBGRAPH_OPERATORS),
      .inputs = satu_field_vector(table, SUBGRAPH_INPUTS, 4),
      .outputs = satu_field_vector(table, SUBGRAPH_OUTPUTS, 4),
  };
  SATU_TRY(satu_schema_check(schema, err));
  SATU_TRY(schema_check_tensors(subgraph, subgraph->inputs, false, err));
  return schema_check_tensors(subgraph, subgraph->outputs, false, err);
}

// Bytes stored inline, or after the FlatBuffer by an offset and, in the next slot, a size.
static satu_status schema_read_bytes(const satu_schema *schema, satu_table table, int inline_slot, int offset_slot,
                                     satu_vector *bytes, satu_error *err) {
  const uint64_t offset = (uint64_t)satu_field_i64(table, offset_slot, 0);
  const uint64_t size = (uint64_t)satu_field_i64(table, offset_slot + 1, 0);
  *bytes = satu_field_vector(table, inline_slot, 1);
  if (offset > 1) {
    if (offset > schema->reader.size || size > schema->reader.size - offset)
      return satu_fail(err, SATU_INVALID_MODEL, "the file is cut or corrupt: %llu bytes at %llu lie outside its %zu",
                       (unsigned long long)size, (unsigned long long)offset, schema->reader.size);
    *bytes = (satu_vector){schema->reader.data + offset, (size_t)size};
  }
  return satu_schema_check(schema, err);
}

satu_tables satu_schema_metadata(satu_schema *schema) {
  return satu_field_tables(satu_root_table(&schema->reader), MODEL_METADATA);
}

satu_status satu_schema_read_metadata(const satu_schema *schema, satu_table entry, satu_vector *bytes,
                                      satu_error *err) {
  const uint32_t buffer = (uint32_t)satu_field_i32(entry, METADATA_BUFFER, 0);
  SATU_TRY(schema_check_index("buffer", buffer, schema->buffers.offsets.count, err));
  return schema_read_bytes(schema, satu_tables_at(schema->buffers, buffer), BUFFER_DATA, BUFFER_OFFSET, bytes, err);
}

satu_status satu_schema_find_metadata(satu_schema *schema, const char *name, satu_vector *bytes, satu_error *err) {
  const satu_tables entries = satu_schema_metadata(schema);
  *bytes = (satu_vector){0};
  for (size_t i = 0; i < entries.offsets.count; i++) {
    const satu_table entry = satu_tables_at(entries, i);
    if (satu_string_equal(satu_field_string(entry, METADATA_NAME), satu_string_of(name)))
      return satu_schema_read_metadata(schema, entry, bytes, err);
  }
  return satu_schema_check(schema, err);
}

static satu_status schema_read_shape(satu_table table, satu_schema_tensor *tensor, satu_error *err) {
  const satu_vector shape = satu_field_vector(table, TENSOR_SHAPE, 4);
  const satu_vector signature = satu_field_vector(table, TENSOR_SHAPE_SIGNATURE, 4);
  if (tensor->list || (shape.count == 0 && !satu_field_bool(table, TENSOR_HAS_RANK, false))) tensor->open_dims = 1;
  int64_t dims[SATU_MAX_RANK] = {0};
  for (size_t i = 0; i < shape.count && i < SATU_MAX_RANK; i++) {
    dims[i] = satu_read_i32(shape.data, i);
    if (dims[i] == -1 || (i < signature.count && satu_read_i32(signature.data, i) < 0)) tensor->open_dims |= 1U << i;
    if (dims[i] == -1) dims[i] = 1;
  }
  return satu_set_shape(&tensor->operand, (int)satu_min_size(shape.count, INT32_MAX), dims, err);
}

static satu_status schema_read_blocks(const satu_schema *schema, satu_table quant, satu_schema_tensor *tensor,
                                      satu_error *err) {
  const satu_operand *x = &tensor->operand;
  const bool dense = !satu_table_present(tensor->sparsity);
  if (satu_field_u8(quant, QUANT_DETAILS_TAG, 0) == SATU_BLOCKWISE_TAG(schema->circle) && dense && !tensor->unsupported)
    tensor->blockwise = satu_field_table(quant, QUANT_DETAILS);
  if (!satu_is_ggml(x->type) || (dense && satu_last_dim(x) % SATU_GGML_BLOCK == 0)) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "it is %s %s, but a GGML tensor needs dense rows of whole blocks of 32",
                   satu_type_name(x->type), satu_shape_text(x).text);
}

static satu_status schema_read_quant(satu_table table, satu_schema_tensor *tensor, satu_error *err) {
  satu_operand *x = &tensor->operand;
  const satu_vector scales = satu_field_vector(table, QUANT_SCALES, 4);
  const satu_vector zero_points = satu_field_vector(table, QUANT_ZERO_POINTS, 8);
  if (satu_field_u8(table, QUANT_DETAILS_TAG, 0) != 0) tensor->unsupported = "blockwise or custom quantization";
  // Some converters leave the ranges of a float model in place.
  if (scales.count == 0 || x->type == SATU_FLOAT32 || x->type == SATU_FLOAT16) return SATU_OK;
  if (zero_points.count > 1 && zero_points.count != scales.count)
    return satu_fail(err, SATU_INVALID_MODEL, "it has %zu scales but %zu zero points", scales.count, zero_points.count);
  for (size_t i = 0; i < zero_points.count; i++) {
    const int64_t zero_point = satu_read_i64(zero_points.data, i);
    if (zero_point < INT32_MIN || zero_point > INT32_MAX)
      return satu_fail(err, SATU_INVALID_MODEL, "its zero point %lld is out of range", (long long)zero_point);
  }
  // Older converters give a bias the axis of its filter.
  const int32_t axis = x->rank == 1 || scales.count == 1 ? 0 : satu_field_i32(table, QUANT_AXIS, 0);
  if (scales.count > 1 && (axis < 0 || axis >= x->rank || (uint64_t)x->dim[axis] != scales.count)) {
    // TFLite Micro's compressor turns weights into a row of bytes, and leaves their scales on it.
    if (x->type == SATU_UINT8 && x->rank == 1) return SATU_OK;
    return satu_fail(err, SATU_INVALID_MODEL, "its %zu scales do not match axis %d of its shape %s", scales.count, axis,
                     satu_shape_text(x).text);
  }
  x->quant = (satu_quant){.scales = scales.data,
                          .zero_points = zero_points.data,
                          .count = (int32_t)scales.count,
                          .zero_point_count = (int32_t)zero_points.count,
                          .axis = axis};
  return SATU_OK;
}

// Gives a tensor the bytes of the external buffer with this id. It stays unsupported if they are not at hand.
static satu_status schema_read_external(const satu_schema *schema, uint32_t id, satu_schema_tensor *tensor,
                                        satu_error *err) {
#if SATU_ON_HOST
  const satu_tables buffers = schema->external_buffers;
  const satu_vector all = schema->external;
  for (size_t i = 0; i < buffers.offsets.count && all.data; i++) {
    const satu_table buffer = satu_tables_at(buffers, i);
    if ((uint32_t)satu_field_i32(buffer, EXTERNAL_ID, 0) != id) continue;
    const uint64_t offset = (uint64_t)satu_field_i64(buffer, EXTERNAL_OFFSET, 0);
    const uint64_t size = (uint64_t)satu_field_i64(buffer, EXTERNAL_SIZE, 0);
    if (offset > all.count || size > all.count - offset)
      return satu_fail(err, SATU_INVALID_MODEL, "its %llu bytes at %llu lie outside the %zu of the separate weights",
                       (unsigned long long)size, (unsigned long long)offset, all.count);
    tensor->stored = (satu_vector){all.data + offset, (size_t)size};
    tensor->buffer = schema->buffers.offsets.count + i;
    const satu_string packing = satu_field_string(buffer, EXTERNAL_PACKING);
    if (packing.size > 0 && !satu_string_equal(packing, satu_string_of("unpacked")))
      tensor->unsupported = "separate weights that are packed for a device";
    return SATU_OK;
  }
#endif
  tensor->unsupported = "data in another file";
  return SATU_OK;
}

static satu_status schema_read_value(const satu_schema *schema, satu_table table, satu_schema_tensor *tensor,
                                     satu_error *err) {
  satu_operand *x = &tensor->operand;
  const int32_t buffer = satu_field_i32(table, TENSOR_BUFFER, 0);
  if (buffer != 0 && !tensor->stored.data) {
    SATU_TRY(schema_check_index("buffer", buffer, schema->buffers.offsets.count, err));
    tensor->buffer = (size_t)buffer;
    const satu_table entry = satu_tables_at(schema->buffers, tensor->buffer);
    SATU_TRY(schema_read_bytes(schema, entry, BUFFER_DATA, BUFFER_OFFSET, &tensor->stored, err));
  }
  tensor->constant = tensor->stored.count > 0 || satu_table_present(tensor->sparsity);
  const satu_vector shape = satu_field_vector(table, TENSOR_SHAPE, 4);
  for (size_t i = 0; tensor->constant && i < shape.count; i++)
    if (satu_read_i32(shape.data, i) < 0)
      return satu_fail(err, SATU_INVALID_MODEL, "it is a constant, but its axis %zu has a negative size", i);
  if (tensor->constant ? tensor->list : tensor->int2)
    tensor->unsupported = "a constant list, or int2 that is no constant";
  if (!tensor->constant || tensor->unsupported || satu_needs_densifying(tensor)) return SATU_OK;
  if (x->type == SATU_STRING) {
    x->string_bytes = tensor->stored.count;
    if (!satu_strings_valid(tensor->stored.data, x->string_bytes, satu_elements(x)))
      return satu_fail(err, SATU_INVALID_MODEL, "its data is not a list of %zu strings", satu_elements(x));
  }
  // So that only firmware which decompresses carries the search, a board tries that on any tensor that is too short.
  bool compressed = tensor->stored.count < satu_bytes(x);
#if SATU_ON_HOST
  SATU_TRY(satu_find_lookup(schema, schema->compression, table, &compressed, &(satu_vector){0}, &(size_t){0}, err));
  if (!compressed && tensor->stored.count < satu_bytes(x))
    return satu_fail(err, SATU_INVALID_MODEL, "it has %zu bytes of data, but %s %s needs %zu", tensor->stored.count,
                     satu_type_name(x->type), satu_shape_text(x).text, satu_bytes(x));
#endif
  if (compressed) tensor->compressed = table;
  return SATU_OK;
}

// Old converters do not state it, and the default is float32.
static satu_type schema_item_type(satu_table tensor) {
  const satu_tables variants = satu_field_tables(tensor, TENSOR_VARIANTS);
  const satu_type type =
      satu_type_from_file(variants.offsets.count > 0 ? satu_field_i8(satu_tables_at(variants, 0), VARIANT_TYPE, 0) : 0);
  return type < SATU_STRING ? type : SATU_TYPE_NONE;
}

satu_status satu_schema_read_tensor(const satu_schema *schema, const satu_schema_subgraph *subgraph, size_t index,
                                    satu_schema_tensor *tensor, satu_error *err) {
  const satu_table table = satu_tables_at(subgraph->tensors, index);
  const int type = satu_field_i8(table, TENSOR_TYPE, 0);
  *tensor = (satu_schema_tensor){
      .name = satu_field_string(table, TENSOR_NAME),
      .operand.type = schema_tensor_type(schema->circle, type),
      .sparsity = satu_field_table(table, TENSOR_SPARSITY),
      .variable = satu_field_bool(table, TENSOR_VARIABLE, false),
  };
  tensor->list = type == SATU_FILE_VARIANT;
  tensor->int2 = type == SATU_FILE_INT2 && !schema->circle;
  if (tensor->int2) tensor->operand.type = SATU_INT4;
  if (tensor->list) tensor->operand.type = schema_item_type(table);
  if (!satu_present(&tensor->operand)) tensor->unsupported = schema_missing_type(schema->circle, type);
  if (schema->circle && satu_field_i8(table, TENSOR_STORAGE, 0) != 0) tensor->unsupported = "compressed data";
  const uint32_t external = schema->circle ? 0 : (uint32_t)satu_field_i32(table, TENSOR_STORAGE, 0);
  if (external != 0) SATU_TRY(schema_read_external(schema, external, tensor, err));
  SATU_TRY(schema_read_shape(table, tensor, err));
  SATU_TRY(schema_read_blocks(schema, satu_field_table(table, TENSOR_QUANT), tensor, err));
  SATU_TRY(schema_read_quant(satu_field_table(table, TENSOR_QUANT), tensor, err));
  SATU_TRY(schema_read_value(schema, table, tensor, err));
  return satu_schema_check(schema, err);
}

satu_status satu_schema_read_operator(const satu_schema *schema, const satu_schema_subgraph *subgraph, size_t index,
                                      satu_schema_operator *op, satu_error *err) {
  const satu_table table = satu_tables_at(subgraph->operators, index);
  const int32_t code_index = satu_field_i32(table, OPERATOR_CODE, 0);
  SATU_TRY(satu_schema_check(schema, err));
  SATU_TRY(schema_check_index("operator code", code_index, schema->codes.offsets.count, err));
  const satu_table code = satu_tables_at(schema->codes, (size_t)code_index);
  const int32_t word = satu_field_i32(code, OPCODE_WORD, 0);
  *op = (satu_schema_operator){
      .schema = schema,
      .code = word != 0 ? word : satu_field_i8(code, OPCODE_BYTE, 0),
      .version = SATU_ON_HOST ? satu_field_i32(code, OPCODE_VERSION, 1) : 0,
      .custom_name = satu_field_string(code, OPCODE_CUSTOM_NAME),
      .inputs = satu_field_vector(table, OPERATOR_INPUTS, 4),
      .outputs = satu_field_vector(table, OPERATOR_OUTPUTS, 4),
      .intermediates = satu_field_vector(table, OPERATOR_INTERMEDIATES, 4),
  };
  if (op->code < 0 && !schema->circle)
    return satu_fail(err, SATU_INVALID_MODEL, "its code %d exists only in Circle files", op->code);
  // Options of another operator's kind count as absent.
  const int tag = satu_options_tag(op->code);
  if (tag == satu_field_u8(table, OPERATOR_TAG, 0)) op->options = satu_field_table(table, OPERATOR_OPTIONS);
  if (tag == 256 + satu_field_u8(table, OPERATOR_TAG_2, 0)) op->options = satu_field_table(table, OPERATOR_OPTIONS_2);
  SATU_TRY(schema_read_bytes(schema, table, OPERATOR_CUSTOM, OPERATOR_CUSTOM_OFFSET, &op->custom_options, err));
  SATU_TRY(schema_check_tensors(subgraph, op->inputs, true, err));
  SATU_TRY(schema_check_tensors(subgraph, op->intermediates, false, err));
  return schema_check_tensors(subgraph, op->outputs, false, err);
}

satu_status satu_schema_read_signature(const satu_schema *schema, size_t index, satu_schema_signature *signature,
                                       satu_error *err) {
  const satu_table table = satu_tables_at(schema->signatures, index);
  const int32_t subgraph = satu_field_i32(table, SIGNATURE_SUBGRAPH, 0);
  *signature = (satu_schema_signature){
      .name = satu_field_string(table, SIGNATURE_NAME),
      .subgraph = (size_t)subgraph,
      .inputs = satu_field_tables(table, SIGNATURE_INPUTS),
      .outputs = satu_field_tables(table, SIGNATURE_OUTPUTS),
  };
  SATU_TRY(satu_schema_check(schema, err));
  return schema_check_index("subgraph", subgraph, schema->subgraphs.offsets.count, err);
}

satu_status satu_schema_read_alias(const satu_schema *schema, satu_tables aliases, size_t index, satu_string *name,
                                   int32_t *tensor, satu_error *err) {
  const satu_table table = satu_tables_at(aliases, index);
  *name = satu_field_string(table, ALIAS_NAME);
  *tensor = satu_field_i32(table, ALIAS_TENSOR, 0);
  return satu_schema_check(schema, err);
}
