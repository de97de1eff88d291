// Changes a model's structure and keeps it readable, so that inputs get past the reader and into the operators.
// Offsets in a FlatBuffer point forwards, so a vector changes length by moving to the end of the file.
#include <math.h>
#include <string.h>

#include "fuzz.h"
#include "wire/schema.h"

enum { SLOT_DESCRIPTION = 3, SLOT_GRAPH_INPUTS = 1, SLOT_GRAPH_OUTPUTS = 2, SLOT_BUFFER_DATA = 0 };
enum { SLOT_SHAPE, SLOT_TYPE, SLOT_BUFFER, SLOT_QUANT = 4, SLOT_VARIABLE };
enum { SLOT_SCALES = 2, SLOT_ZERO_POINTS, SLOT_AXIS = 6 };
enum { SLOT_CODE_INDEX, SLOT_INPUTS, SLOT_OUTPUTS, SLOT_CUSTOM_OPTIONS = 5 };
enum { SLOT_CODE_BYTE, SLOT_CODE_WORD = 3 };

typedef struct {
  uint8_t *data;
  size_t capacity;
  uint64_t seed;
  satu_schema schema; // Its reader has the current size.
  size_t graph_index;
  satu_schema_subgraph graph;
} mutation;

static size_t below(mutation *m, size_t count) { return count ? fuzz_random(&m->seed) % count : 0; }
#define PICK(m, choices) ((choices)[below(m, SATU_COUNT(choices))])

static satu_table any_of(mutation *m, satu_tables tables) {
  return satu_tables_at(tables, below(m, tables.offsets.count));
}

// NULL if the table does not store it.
static uint8_t *field(mutation *m, satu_table table, int slot, size_t bytes) {
  const size_t offset = slot < table.slots ? satu_read_u16(m->data + table.vtable, (size_t)slot + 2) : 0;
  return offset && table.start + offset + bytes <= m->schema.reader.size ? m->data + table.start + offset : NULL;
}

static void set_field(mutation *m, satu_table table, int slot, int32_t value, size_t bytes) {
  uint8_t *at = field(m, table, slot, bytes);
  if (at) memcpy(at, &value, bytes);
}

static void set_item(satu_vector vector, size_t index, const void *value, size_t bytes) {
  if (index < vector.count) memcpy((uint8_t *)vector.data + index * bytes, value, bytes);
}

// Repeats the items as needed. Without room the vector stays as it is.
static satu_vector set_length(mutation *m, satu_table table, int slot, size_t item_bytes, size_t count) {
  const satu_vector old = satu_field_vector(table, slot, item_bytes);
  const size_t start = satu_round_up(m->schema.reader.size + 4, 16);
  uint8_t *pointer = field(m, table, slot, 4), *items = (uint8_t *)old.data;
  if (!pointer || !items) return old;
  if (count > old.count) {
    if (start > m->capacity || count > (m->capacity - start) / item_bytes) return old;
    items = m->data + start;
    for (size_t i = 0; i < count * item_bytes; i++) items[i] = old.count ? old.data[i % (old.count * item_bytes)] : 0;
    m->schema.reader.size = start + count * item_bytes;
    memcpy(pointer, &(uint32_t){(uint32_t)(items - 4 - pointer)}, 4);
  }
  memcpy(items - 4, &(uint32_t){(uint32_t)count}, 4);
  return (satu_vector){items, count};
}

static satu_table buffer_of(mutation *m, satu_table tensor) {
  return satu_tables_at(m->schema.buffers, (uint32_t)satu_field_i32(tensor, SLOT_BUFFER, 0));
}

// Gives constants as many bytes, and channels as many scales, as their shapes and types now need.
static void mend_tensors(mutation *m) {
  for (size_t i = 0; i < m->graph.tensors.offsets.count; i++) {
    const satu_table table = satu_tables_at(m->graph.tensors, i), quant = satu_field_table(table, SLOT_QUANT);
    const satu_vector shape = satu_field_vector(table, SLOT_SHAPE, 4);
    const size_t axis = (uint32_t)satu_field_i32(quant, SLOT_AXIS, 0);
    if (satu_field_vector(quant, SLOT_SCALES, 4).count > 1 && axis < shape.count) {
      set_length(m, quant, SLOT_SCALES, 4, satu_read_u32(shape.data, axis));
      set_length(m, quant, SLOT_ZERO_POINTS, 8, satu_read_u32(shape.data, axis));
    }
    satu_schema_tensor tensor;
    m->schema.reader.broken = false;
    if (satu_schema_read_tensor(&m->schema, &m->graph, i, &tensor, NULL) != SATU_OK && tensor.stored.count > 0)
      set_length(m, buffer_of(m, table), SLOT_BUFFER_DATA, 1, satu_bytes(&tensor.operand));
  }
}

static int32_t telling_integer(mutation *m, int32_t old) {
  static const int32_t telling[] = {15,  16,  17,    31,      32,        33,        63,       64,
                                    65,  127, 128,   255,     256,       -128,      -129,     32767,
                                    300, -64, 65536, 1 << 30, INT32_MAX, INT32_MIN, -1 - 4096};
  switch (below(m, 5)) {
    case 0: return PICK(m, telling);
    case 1: return (int32_t)((uint32_t)old + (uint32_t)below(m, 5) - 2);
    case 2: return (int32_t)((uint32_t)old * (uint32_t)below(m, 5));
    default: return (int32_t)below(m, 12) - 2;
  }
}

static float telling_real(mutation *m) {
  static const float telling[] = {0, -1, 1, 1.0F / 128, 1.0F / 256, 1.0F / 32768, 1e-45F, 3e38F, INFINITY, NAN};
  return below(m, 2) ? PICK(m, telling) : ldexpf(1 + (float)below(m, 4) / 4, (int)below(m, 90) - 50);
}

static void change_word(mutation *m, satu_vector bytes) {
  const satu_vector words = {bytes.data, bytes.count / 4};
  if (words.count == 0) return;
  const size_t index = below(m, words.count);
  const int32_t integer = telling_integer(m, satu_read_i32(words.data, index));
  set_item(words, index, below(m, 4) ? (const void *)&integer : &(float){telling_real(m)}, 4);
  if (index % 2 == 0 && below(m, 3) == 0) set_item(words, index + 1, &(int32_t){integer < 0 ? -1 : 0}, 4);
}

static void replace_words(satu_vector words, int32_t old, int32_t next) {
  for (size_t i = 0; i < words.count; i++)
    if (satu_read_i32(words.data, i) == old) set_item(words, i, &next, 4);
}

// Sizes that were equal stay so, which keeps most models valid.
static void change_size_everywhere(mutation *m) {
  const satu_vector shape = satu_field_vector(any_of(m, m->graph.tensors), SLOT_SHAPE, 4);
  if (shape.count == 0) return;
  const int32_t old = satu_read_i32(shape.data, below(m, shape.count)), next = telling_integer(m, old);
  const bool in_constants = below(m, 2);
  for (size_t i = 0; i < m->graph.tensors.offsets.count; i++) {
    const satu_table tensor = satu_tables_at(m->graph.tensors, i);
    const satu_vector data = satu_field_vector(buffer_of(m, tensor), SLOT_BUFFER_DATA, 1);
    replace_words(satu_field_vector(tensor, SLOT_SHAPE, 4), old, next);
    if (in_constants) replace_words((satu_vector){data.data, data.count / 4}, old, next);
  }
}

static void change_size(mutation *m) {
  const satu_vector shape = satu_field_vector(any_of(m, m->graph.tensors), SLOT_SHAPE, 4);
  change_word(m, (satu_vector){shape.data, shape.count * 4});
}

static void change_rank(mutation *m) { set_length(m, any_of(m, m->graph.tensors), SLOT_SHAPE, 4, below(m, 10)); }

static void change_type(mutation *m) {
  const satu_table chosen = any_of(m, m->graph.tensors);
  const int old = satu_field_i8(chosen, SLOT_TYPE, 0), next = (int)below(m, 26) - 5;
  const bool everywhere = below(m, 2);
  set_field(m, chosen, SLOT_TYPE, next, 1);
  for (size_t i = 0; everywhere && i < m->graph.tensors.offsets.count; i++) {
    const satu_table tensor = satu_tables_at(m->graph.tensors, i);
    if (satu_field_i8(tensor, SLOT_TYPE, 0) == old) set_field(m, tensor, SLOT_TYPE, next, 1);
  }
}

static void change_quantization(mutation *m) {
  const satu_table quant = satu_field_table(any_of(m, m->graph.tensors), SLOT_QUANT);
  const satu_vector scales = satu_field_vector(quant, SLOT_SCALES, 4);
  const size_t channel = below(m, scales.count), count = below(m, 4);
  switch (below(m, 8)) {
    case 0: set_field(m, quant, SLOT_AXIS, (int32_t)below(m, 6) - 1, 4); break;
    case 1:
      set_length(m, quant, SLOT_SCALES, 4, count);
      set_length(m, quant, SLOT_ZERO_POINTS, 8, count);
      break;
    case 2:
    case 3:
      set_item(satu_field_vector(quant, SLOT_ZERO_POINTS, 8), channel, &(int64_t){telling_integer(m, 0)}, 8);
      break;
    default: set_item(scales, channel, &(float){telling_real(m)}, 4);
  }
}

static void change_storage(mutation *m) {
  const satu_table tensor = any_of(m, m->graph.tensors);
  if (below(m, 4))
    set_field(m, tensor, SLOT_BUFFER, (int32_t)below(m, m->schema.buffers.offsets.count), 4);
  else
    set_field(m, tensor, SLOT_VARIABLE, !satu_field_bool(tensor, SLOT_VARIABLE, false), 1);
}

static void change_constant(mutation *m) {
  change_word(m, satu_field_vector(any_of(m, m->schema.buffers), SLOT_BUFFER_DATA, 1));
}

static void change_input_values(mutation *m) {
  change_word(m, satu_field_vector(satu_root_table(&m->schema.reader), SLOT_DESCRIPTION, 1));
}

// An option's width is not known here, so a change of a word may also reach its neighbours.
static void change_option(mutation *m) {
  satu_schema_operator op;
  const size_t index = below(m, m->graph.operators.offsets.count);
  if (satu_schema_read_operator(&m->schema, &m->graph, index, &op, NULL) != SATU_OK) return;
  const size_t bytes = op.custom_options.count;
  if (bytes > 0) LLVMFuzzerMutate((uint8_t *)op.custom_options.data, bytes, bytes);
  uint8_t *at = field(m, op.options, (int)below(m, (size_t)op.options.slots), 4);
  if (at && (at - m->data) % 4 == 0 && below(m, 4))
    change_word(m, (satu_vector){at, 4});
  else if (at)
    *at = (uint8_t)below(m, 7);
}

static void change_operator(mutation *m) {
  const satu_table code = any_of(m, m->schema.codes);
  const int32_t number = (int32_t)below(m, 220) - 10;
  set_field(m, code, SLOT_CODE_BYTE, (int32_t)satu_min(number, 127), 1);
  set_field(m, code, SLOT_CODE_WORD, number, 4);
}

static void change_edge(mutation *m) {
  const bool of_graph = below(m, 4) == 0;
  const satu_table table =
      of_graph ? satu_tables_at(m->schema.subgraphs, m->graph_index) : any_of(m, m->graph.operators);
  const int slot = of_graph ? SLOT_GRAPH_INPUTS + (int)below(m, 2) : below(m, 4) ? SLOT_INPUTS : SLOT_OUTPUTS;
  const size_t count = satu_field_vector(table, slot, 4).count, change = below(m, 4);
  const satu_vector list = set_length(m, table, slot, 4, change == 0 ? count + 1 : count - (change == 1 && count));
  const int32_t tensor = (int32_t)below(m, m->graph.tensors.offsets.count + 1) - 1;
  if (change != 1) set_item(list, change == 0 ? count : below(m, count), &tensor, 4);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  static void (*const changes[])(mutation *) = {change_size_everywhere,
                                                change_size_everywhere,
                                                change_size,
                                                change_size,
                                                change_rank,
                                                change_type,
                                                change_quantization,
                                                change_storage,
                                                change_constant,
                                                change_constant,
                                                change_input_values,
                                                change_option,
                                                change_option,
                                                change_operator,
                                                change_edge,
                                                change_quantization};
  mutation m = {data, capacity, seed};
  if (below(&m, 8) == 0 || satu_schema_open(&m.schema, data, size, NULL) != SATU_OK)
    return LLVMFuzzerMutate(data, size, capacity);
  m.graph_index = below(&m, m.schema.subgraphs.offsets.count);
  if (satu_schema_read_subgraph(&m.schema, m.graph_index, &m.graph, NULL) != SATU_OK)
    return LLVMFuzzerMutate(data, size, capacity);
  PICK(&m, changes)(&m);
  mend_tensors(&m);
  return m.schema.reader.size;
}
