// ONNX's types, and the tensors that a file stores.
#include "files/onnx/formula.h"

enum {
  STORED_DIMS = 1,
  STORED_TYPE = 2,
  STORED_FLOATS = 4,
  STORED_INT32S = 5,
  STORED_INT64S = 7,
  STORED_RAW = 9,
  STORED_DOUBLES = 10,
  STORED_UINT64S = 11,
  STORED_EXTERNAL = 13,
  STORED_LOCATION = 14,
};

satu_type satu_onnx_type(onnx_reader *r, int64_t number) {
  static const satu_type types[] = {
      [1] = SATU_FLOAT32, [2] = SATU_UINT8,   [3] = SATU_INT8,      [4] = SATU_UINT16,   [5] = SATU_INT16,
      [6] = SATU_INT32,   [7] = SATU_INT64,   [9] = SATU_BOOL,      [10] = SATU_FLOAT16, [11] = SATU_FLOAT64,
      [12] = SATU_UINT32, [13] = SATU_UINT64, [16] = SATU_BFLOAT16, [21] = SATU_UINT4,   [22] = SATU_INT4};
  if (number > 0 && number < (int64_t)SATU_COUNT(types) && types[number]) return types[number];
  if (number == 8)
    satu_onnx_lack(r, "strings are not implemented");
  else if (number == 14 || number == 15)
    satu_onnx_lack(r, "complex numbers are not implemented");
  else if (number >= 17 && number <= 24)
    satu_onnx_lack(r, "floats of 4 and 8 bits are not implemented");
  else
    satu_onnx_lack(r, "the element type %lld is not implemented", (long long)number);
  return SATU_FLOAT32;
}

// Elements that are listed as numbers. Packed floats are the very bytes, and are used where they lie.
static satu_vector onnx_listed_elements(onnx_reader *r, satu_vector message, satu_type type, satu_pager **pager) {
  const size_t size = satu_type_size(type), width = type == SATU_FLOAT32 || type == SATU_FLOAT64 ? size : 0;
  const uint32_t number = width == 4                                   ? STORED_FLOATS
                          : width == 8                                 ? STORED_DOUBLES
                          : type == SATU_INT64                         ? STORED_INT64S
                          : type == SATU_UINT32 || type == SATU_UINT64 ? STORED_UINT64S
                                                                       : STORED_INT32S;
  const satu_vector packed = satu_onnx_field(r, message, number).bytes;
  if (width > 0 && packed.data && satu_onnx_count_fields(r, message, number) == 1) return packed;
  const onnx_integers list = satu_onnx_numbers(r, message, number, width);
  uint8_t *bytes = satu_build_take(&r->b, (size_t)list.count + 1, size);
  for (size_t i = 0; bytes && i < (size_t)list.count; i++) memcpy(bytes + i * size, &list.at[i], size);
  *pager = NULL;
  return (satu_vector){.data = bytes, .count = (size_t)list.count * size};
}

static uint64_t onnx_decimal(onnx_reader *r, satu_string text) {
  uint64_t number = 0;
  for (size_t i = 0; i < text.size && satu_onnx_ok(r); i++) {
    if (text.data[i] < '0' || text.data[i] > '9' || i > 17)
      satu_onnx_invalid(r, "\"%.*s\" is no offset or length of external data", ONNX_SHOWN(text));
    number = 10 * number + (uint8_t)(text.data[i] - '0');
  }
  return number;
}

// The value of one of the keys that say where a tensor's external data are.
static satu_string onnx_external_entry(onnx_reader *r, satu_vector tensor, const char *key) {
  enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
  satu_proto_field entry;
  for (satu_proto rest = {.rest = tensor}; satu_onnx_next(r, &rest, STORED_EXTERNAL, &entry);)
    if (satu_onnx_is(satu_onnx_text(r, entry.bytes, ENTRY_KEY), key))
      return satu_onnx_text(r, entry.bytes, ENTRY_VALUE);
  return satu_string_of("");
}

// NULL if the tensor has no external data, and after a failure.
static const char *onnx_external_path(onnx_reader *r, satu_vector tensor) {
  enum { LONGEST_PATH = 4096 };
  if (satu_onnx_field(r, tensor, STORED_LOCATION).value != 1) return NULL;
  const satu_string location = onnx_external_entry(r, tensor, "location");
  if (location.size > LONGEST_PATH || memchr(location.data, 0, location.size))
    satu_onnx_invalid(r, "the location of external data is no path");
  char *path = satu_onnx_step(r, SATU_MAX_COMPANIONS / 16) ? satu_onnx_take(r, location.size + 1, 1) : NULL;
  return path ? memcpy(path, location.data, location.size) : NULL;
}

typedef enum { HOLDER_MODEL, HOLDER_FUNCTION, HOLDER_GRAPH, HOLDER_NODE, HOLDER_ATTRIBUTE, HOLDER_TENSOR } onnx_holder;

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it. Reading refuses what lies deeper.
static void onnx_gather_from(onnx_reader *r, satu_vector message, onnx_holder kind, int depth,
                             satu_companions *companions) {
  static const struct {
    onnx_holder from;
    uint32_t number;
    onnx_holder to;
  } ways[] = {{HOLDER_MODEL, 7, HOLDER_GRAPH},      {HOLDER_MODEL, 25, HOLDER_FUNCTION},
              {HOLDER_FUNCTION, 7, HOLDER_NODE},    {HOLDER_GRAPH, 1, HOLDER_NODE},
              {HOLDER_GRAPH, 5, HOLDER_TENSOR},     {HOLDER_NODE, 5, HOLDER_ATTRIBUTE},
              {HOLDER_ATTRIBUTE, 5, HOLDER_TENSOR}, {HOLDER_ATTRIBUTE, 6, HOLDER_GRAPH}};
  const char *path = kind == HOLDER_TENSOR ? onnx_external_path(r, message) : NULL;
  if (path) satu_onnx_check(r, satu_add_companion(companions, path, NULL, NULL, r->b.err));
  satu_proto_field field;
  for (size_t i = 0; i < SATU_COUNT(ways) && depth < 4 * SATU_MAX_NESTING; i++)
    for (satu_proto rest = {.rest = message}; ways[i].from == kind && satu_onnx_next(r, &rest, ways[i].number, &field);)
      onnx_gather_from(r, field.bytes, ways[i].to, depth + 1, companions);
}

void satu_onnx_gather_files(onnx_reader *r, satu_vector model, satu_companions *companions) {
  onnx_gather_from(r, model, HOLDER_MODEL, 0, companions);
}

static satu_vector onnx_external_elements(onnx_reader *r, satu_vector tensor, const char *path, size_t bytes,
                                          satu_pager **pager) {
  const satu_string stated_length = onnx_external_entry(r, tensor, "length"), location = satu_string_of(path);
  const uint64_t offset = onnx_decimal(r, onnx_external_entry(r, tensor, "offset"));
  const uint64_t length = stated_length.size > 0 ? onnx_decimal(r, stated_length) : bytes;
  const satu_package_model *file = satu_find_companion(r->file->companions, path);
  if (!file) satu_onnx_invalid(r, "it needs \"%.*s\" beside it, so open it by its own path", ONNX_SHOWN(location));
  if (!file) return (satu_vector){0};
  if (offset > file->size || length > file->size - offset) {
    satu_onnx_invalid(r, "%llu bytes from offset %llu on do not lie inside \"%.*s\", which has %zu",
                      (unsigned long long)length, (unsigned long long)offset, ONNX_SHOWN(location), file->size);
    return (satu_vector){0};
  }
  *pager = file->pager;
  return (satu_vector){.data = (const uint8_t *)file->data + offset, .count = (size_t)length};
}

onnx_value *satu_onnx_tensor(onnx_reader *r, satu_vector message) {
  const onnx_integers dims = satu_onnx_numbers(r, message, STORED_DIMS, 0);
  satu_operand x = {.type = satu_onnx_type(r, (int64_t)satu_onnx_field(r, message, STORED_TYPE).value)};
  if (satu_onnx_ok(r)) r->b.status = satu_set_shape(&x, dims.count, dims.at, r->b.err);
  if (!satu_onnx_ok(r)) return &r->nothing;
  const size_t bytes = satu_bytes(&x);
  satu_pager *pager = r->file->pager;
  satu_vector elements = satu_onnx_field(r, message, STORED_RAW).bytes;
  const char *path = onnx_external_path(r, message);
  if (path)
    elements = onnx_external_elements(r, message, path, bytes, &pager);
  else if (!elements.data)
    elements = onnx_listed_elements(r, message, x.type, &pager);
  ONNX_REQUIRE(r, elements.data && elements.count == bytes, "a tensor of %s %s needs %zu bytes, but has %zu",
               satu_type_name(x.type), satu_shape_text(&x).text, bytes, elements.count);
  satu_onnx_check(r, satu_module_charge(r->b.module, bytes, r->b.err));
  r->b.module->weight_bytes += bytes;
  x.data = elements.data;
  if (bytes <= ONNX_SMALL_BYTES) {
    void *copy = satu_build_take(&r->b, bytes + 1, 1);
    x.data = copy ? memcpy(copy, elements.data, bytes) : NULL;
  }
  onnx_value *tensor = satu_onnx_value(r, x);
  if (satu_onnx_ok(r) && bytes > ONNX_SMALL_BYTES) tensor->pager = pager;
  return satu_onnx_widen(r, tensor);
}

onnx_value *satu_onnx_widen(onnx_reader *r, onnx_value *x) {
  if (x->type != SATU_FLOAT16 && x->type != SATU_BFLOAT16) return x;
  onnx_value *wide = satu_onnx_real(r, x);
  if (satu_onnx_ok(r)) wide->half = x->type;
  if (satu_onnx_ok(r) && x->data) wide->narrow = x;
  return wide;
}

satu_operand satu_onnx_declared(onnx_reader *r, satu_vector info) {
  enum { INFO_TYPE = 2, TYPE_TENSOR = 1, TYPE_ELEMENT = 1, TYPE_SHAPE = 2, SHAPE_DIM = 1, DIM_VALUE = 1 };
  const satu_vector type = satu_onnx_field(r, info, INFO_TYPE).bytes,
                    tensor = satu_onnx_field(r, type, TYPE_TENSOR).bytes;
  if (!tensor.data) satu_onnx_lack(r, "only tensors are implemented, and not sequences, maps or optional values");
  const satu_vector shape = satu_onnx_field(r, tensor, TYPE_SHAPE).bytes;
  satu_operand x = {.type = satu_onnx_type(r, (int64_t)satu_onnx_field(r, tensor, TYPE_ELEMENT).value),
                    .rank = shape.data ? 0 : -1};
  satu_proto_field dim;
  for (satu_proto rest = {.rest = shape}; satu_onnx_next(r, &rest, SHAPE_DIM, &dim);) {
    const satu_proto_field size = satu_onnx_field(r, dim.bytes, DIM_VALUE);
    if (x.rank < 0 || x.rank == SATU_MAX_RANK)
      satu_onnx_lack(r, "its rank passes the limit of %d", SATU_MAX_RANK);
    else // Some exporters write -1 for a size that is open.
      x.dim[x.rank++] = size.number && (int64_t)size.value >= 0 ? (int64_t)size.value : ONNX_OPEN;
  }
  return x;
}
