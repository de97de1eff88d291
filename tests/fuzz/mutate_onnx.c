// Changes one field somewhere in an ONNX model and mends the lengths around it, so that the file stays readable: a
// number, an operator, an edge, or the presence of a node, an input, an attribute or an axis.
#include "files/onnx/reader.h"
#include "fuzz.h"

typedef enum { LEAF, MODEL, GRAPH, FUNCTION, NODE, ATTRIBUTE, TENSOR, INFO, TYPE, TENSOR_TYPE, SHAPE, FLAT } kind;

enum { ROOM = 1 << 15, NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_TYPE = 4, NODE_DOMAIN = 7, MOST_DEPTH = 24 };

typedef struct {
  uint8_t bytes[ROOM];
  size_t size;
} buffer;

static uint64_t state;
static satu_vector names[64]; // Of values that were passed on the way down.
static size_t name_count;

static size_t pick(size_t count) { return fuzz_random(&state) % count; }

static kind kind_of(kind parent, uint32_t number) {
  static const uint8_t table[][3] = {{MODEL, 7, GRAPH},       {MODEL, 8, FLAT},          {MODEL, 25, FUNCTION},
                                     {FUNCTION, 7, NODE},     {FUNCTION, 11, ATTRIBUTE}, {GRAPH, 1, NODE},
                                     {GRAPH, 5, TENSOR},      {GRAPH, 11, INFO},         {GRAPH, 12, INFO},
                                     {NODE, 5, ATTRIBUTE},    {ATTRIBUTE, 5, TENSOR},    {ATTRIBUTE, 6, GRAPH},
                                     {TENSOR, 13, FLAT},      {INFO, 2, TYPE},           {TYPE, 1, TENSOR_TYPE},
                                     {TENSOR_TYPE, 2, SHAPE}, {SHAPE, 1, FLAT}};
  for (size_t i = 0; i < SATU_COUNT(table); i++)
    if (table[i][0] == parent && table[i][1] == number) return (kind)table[i][2];
  return LEAF;
}

static void put(buffer *to, const void *data, size_t size) {
  if (size > 0 && size <= ROOM - to->size) memcpy(to->bytes + (to->size += size) - size, data, size);
}

static void put_varint(buffer *to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) put(to, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
  put(to, &(uint8_t){(uint8_t)value}, 1);
}

static void put_bytes(buffer *to, uint32_t number, const void *data, size_t size) {
  put_varint(to, (uint64_t)number << 3 | 2);
  put_varint(to, size);
  put(to, data, size);
}

static int64_t some_number(int64_t old) {
  static const int64_t edges[] = {INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 1 << 24, 1 << 16, 255, ONNX_UNKNOWN};
  return pick(6) == 0 ? edges[pick(SATU_COUNT(edges))]
         : pick(2)    ? (int64_t)pick(12) - 3
                      : (int64_t)((uint64_t)old + pick(3) - 1);
}

static void note_names(satu_vector message, kind of) {
  satu_proto_field field;
  for (satu_proto rest = {.rest = message}; satu_proto_next(&rest, &field);)
    if (field.bytes.data && (of == NODE ? field.number <= NODE_OUTPUT : of == INFO && field.number == 1))
      names[name_count++ % SATU_COUNT(names)] = field.bytes;
}

static void change_leaf(buffer *to, kind parent, satu_proto_field field) {
  const onnx_operator *op = &satu_onnx_operators[pick(satu_onnx_operator_count)];
  if (!field.bytes.data) {
    put_varint(to, (uint64_t)field.number << 3);
    put_varint(to, (uint64_t)some_number((int64_t)field.value));
  } else if (parent == NODE && (field.number == NODE_TYPE || field.number == NODE_DOMAIN)) {
    put_bytes(to, NODE_TYPE, op->name, strlen(op->name));
    put_bytes(to, NODE_DOMAIN, op->domain, strlen(op->domain));
  } else if (parent == NODE && name_count > 0) {
    const satu_vector name = names[pick(satu_min_size(name_count, SATU_COUNT(names)))];
    put_bytes(to, field.number, name.data, pick(8) ? name.count : 0);
  } else {
    put_bytes(to, field.number, field.bytes.data, field.bytes.count);
    if (field.bytes.count == 0 || to->size < field.bytes.count) return;
    uint8_t *copy = to->bytes + to->size - field.bytes.count;
    const int64_t number = some_number(0);
    if (parent == TENSOR && field.bytes.count % 8 == 0 && pick(4))
      memcpy(copy + pick(field.bytes.count / 8) * 8, &number, 8);
    else
      LLVMFuzzerMutate(copy, field.bytes.count, field.bytes.count);
  }
}

static void mutate(buffer *to, satu_vector message, kind of, int depth) { // NOLINT(misc-no-recursion)
  static buffer inner[MOST_DEPTH];
  satu_proto_field field;
  size_t weights = 0, chosen = 0, index = 0;
  for (satu_proto rest = {.rest = message}; satu_proto_next(&rest, &field); index++) {
    const kind child = kind_of(of, field.number);
    const size_t weight = child == GRAPH ? 40 : child == LEAF ? 1 : 3;
    if (pick(weights += weight) < weight) chosen = index;
    note_names(field.bytes, child);
  }
  index = 0;
  for (satu_proto rest = {.rest = message}, before = rest; satu_proto_next(&rest, &field); before = rest) {
    const kind child = field.bytes.data && depth < MOST_DEPTH ? kind_of(of, field.number) : LEAF;
    const size_t choice = index++ == chosen ? pick(child == GRAPH ? 200 : of == SHAPE ? 5 : 12) : SIZE_MAX;
    for (size_t copies = choice == SIZE_MAX ? 1 : choice == 1 ? 2 : 0; copies > 0; copies--)
      put(to, before.rest.data, before.rest.count - rest.rest.count);
    if (choice == SIZE_MAX || choice < 2) continue;
    if (child == LEAF) {
      change_leaf(to, of, field);
      continue;
    }
    inner[depth].size = 0;
    mutate(&inner[depth], field.bytes, child, depth + 1);
    put_bytes(to, field.number, inner[depth].bytes, inner[depth].size);
  }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  static buffer result;
  state = seed;
  name_count = result.size = 0;
  if (pick(16) > 0) mutate(&result, (satu_vector){data, size}, MODEL, 0);
  if (result.size == 0 || result.size > capacity) return LLVMFuzzerMutate(data, size, capacity);
  memcpy(data, result.bytes, result.size);
  return result.size;
}
