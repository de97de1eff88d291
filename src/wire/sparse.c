// Sparse constants. The tensor, with some axes cut into blocks, is stored as a tree with one level per axis and per
// block axis. A level is dense, or lists for each node of the level above which of its children exist.
#include "wire/schema.h"
#include "wire/slots.h"

typedef struct {
  satu_type type;
  satu_vector values;
} sparse_list;

typedef struct {
  bool compressed;
  size_t size, stride;
  sparse_list segments, indices;
} sparse_level;

typedef struct {
  sparse_level levels[2 * SATU_MAX_RANK];
  size_t level_count, bits;
  satu_vector stored;
  uint8_t *dense;
} sparse_tree;

static sparse_list sparse_read_list(satu_table level, int tag_slot) {
  const int tag = satu_field_u8(level, tag_slot, 0);
  const satu_type type = tag == 1 ? SATU_UINT32 : tag == 2 ? SATU_UINT16 : SATU_UINT8;
  return (sparse_list){type, satu_field_vector(satu_field_table(level, tag_slot + 1), 0, satu_type_size(type))};
}

static size_t sparse_list_at(const sparse_list *list, size_t index) {
  return (size_t)satu_read_integer(list->type, list->values.data, index);
}

static bool sparse_read_levels(const satu_schema_tensor *tensor, sparse_tree *tree) {
  const satu_operand *x = &tensor->operand;
  const satu_vector order = satu_field_vector(tensor->sparsity, SPARSITY_ORDER, 4);
  const satu_vector block_map = satu_field_vector(tensor->sparsity, SPARSITY_BLOCK_MAP, 4);
  const satu_tables levels = satu_field_tables(tensor->sparsity, SPARSITY_LEVELS);
  const size_t rank = (size_t)x->rank;
  tree->level_count = rank + block_map.count;
  if (block_map.count > rank || order.count != tree->level_count || levels.offsets.count != order.count) return false;

  size_t block[SATU_MAX_RANK] = {0};
  unsigned seen = 0;
  for (size_t i = order.count; i-- > 0;) { // The block levels come last, and decide the sizes of the others.
    const size_t position = satu_read_u32(order.data, i);
    if (position >= order.count || (position >= rank) != (i >= rank) || (seen >> position & 1)) return false;
    seen |= 1U << position;
    const size_t axis = position < rank ? position : satu_read_u32(block_map.data, position - rank);
    if (axis >= rank) return false;
    const satu_table table = satu_tables_at(levels, i);
    sparse_level *level = &tree->levels[i];
    *level = (sparse_level){.compressed = satu_field_i8(table, LEVEL_COMPRESSED, 0) != 0,
                            .size = (uint32_t)satu_field_i32(table, LEVEL_SIZE, 0),
                            .stride = satu_dims_product(x, (int)axis + 1, x->rank),
                            .segments = sparse_read_list(table, LEVEL_SEGMENTS),
                            .indices = sparse_read_list(table, LEVEL_INDICES)};
    if (position >= rank) {
      if (level->size == 0 || block[axis] != 0 || (size_t)x->dim[axis] % level->size != 0) return false;
      block[axis] = level->size;
    } else {
      level->size = (size_t)x->dim[axis] / satu_max_size(block[axis], 1);
      level->stride *= satu_max_size(block[axis], 1);
    }
  }
  return true;
}

static bool sparse_place_value(const sparse_tree *tree, size_t from, size_t to) {
  if (from >= (uint64_t)tree->stored.count * 8 / tree->bits) return false;
  const size_t size = tree->bits / 8;
  if (size > 0)
    memcpy(tree->dense + to * size, tree->stored.data + from * size, size);
  else
    tree->dense[to / 2] |= (uint8_t)((satu_read_i4(tree->stored.data, from) & 15) << (to % 2 * 4));
  return true;
}

// Recurses once per level, so at most 16 deep.
static bool sparse_expand(const sparse_tree *tree, size_t depth, size_t node, size_t offset) {
  if (depth == tree->level_count) return sparse_place_value(tree, node, offset);
  const sparse_level *level = &tree->levels[depth];
  size_t begin = node * level->size, end = begin + level->size;
  if (level->compressed) {
    if (node + 1 >= level->segments.values.count) return false;
    begin = sparse_list_at(&level->segments, node);
    end = sparse_list_at(&level->segments, node + 1);
    if (begin > end || end > level->indices.values.count || end - begin > level->size) return false;
  }
  for (size_t child = begin; child < end; child++) {
    const size_t index = level->compressed ? sparse_list_at(&level->indices, child) : child - begin;
    if (index >= level->size || !sparse_expand(tree, depth + 1, child, offset + index * level->stride)) return false;
  }
  return true;
}

// Four to a byte, with the first in the lowest bits.
static satu_status sparse_widen_int2(const satu_schema_tensor *tensor, uint8_t *nibbles, satu_error *err) {
  const size_t count = satu_elements(&tensor->operand);
  if (satu_table_present(tensor->sparsity)) return satu_fail(err, SATU_UNSUPPORTED, "sparse int2 is not implemented");
  if (tensor->stored.count < satu_ceil_div(count, 4))
    return satu_fail(err, SATU_INVALID_MODEL, "it has %zu bytes of data, but int2 %s needs %zu", tensor->stored.count,
                     satu_shape_text(&tensor->operand).text, satu_ceil_div(count, 4));
  for (size_t i = 0; i < satu_ceil_div(count, 2); i++) {
    const unsigned pair = (unsigned)tensor->stored.data[i / 2] >> i % 2 * 4, spread = (pair & 3) | (pair & 12) << 2;
    nibbles[i] = (uint8_t)(spread | (spread & 0x22) * 6); // Each sign bit fills the two above it.
  }
  return SATU_OK;
}

satu_status satu_densify(const satu_schema_tensor *tensor, void *dense, satu_error *err) {
  if (tensor->int2) return sparse_widen_int2(tensor, dense, err);
  sparse_tree tree = {.bits = satu_type_bits(tensor->operand.type), .stored = tensor->stored, .dense = dense};
  memset(dense, 0, satu_bytes(&tensor->operand));
  if (tensor->operand.type == SATU_STRING || !sparse_read_levels(tensor, &tree))
    return satu_fail(err, SATU_INVALID_MODEL, "its sparse layout does not fit %s %s",
                     satu_type_name(tensor->operand.type), satu_shape_text(&tensor->operand).text);
  if (satu_elements(&tensor->operand) > 0 && !sparse_expand(&tree, 0, 0, 0))
    return satu_fail(err, SATU_INVALID_MODEL, "its sparse indices point outside its shape or its data");
  return SATU_OK;
}
