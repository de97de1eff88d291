// A value as a Tensor table.
#include "files/tflite/writer.h"

satu_piece satu_value_contents(const satu_value *value) {
  if (satu_value_constant(value)) return (satu_piece){.data = value->operand.data, .size = satu_bytes(&value->operand)};
  if (!value->stored || value->input || !value->stored->tensor.constant) return (satu_piece){0};
  return (satu_piece){.data = value->stored->tensor.stored.data, .size = value->stored->tensor.stored.count};
}

static satu_ref written_list(satu_flat_writer *flat, satu_vector list, size_t size) {
  return list.data ? satu_write_vector(flat, list.data, list.count, size, size) : 0;
}

static satu_ref written_field_list(satu_flat_writer *flat, satu_table table, int slot, size_t size) {
  return written_list(flat, satu_field_vector(table, slot, size), size);
}

// A level's segments or indices: a union of tables that hold int32, uint16 or uint8.
static satu_ref written_sparse_list(satu_flat_writer *flat, satu_table level, int tag_slot) {
  const int tag = satu_field_u8(level, tag_slot, 0);
  const satu_table list = satu_field_table(level, tag_slot + 1);
  if (!satu_table_present(list)) return 0;
  return SATU_WRITE_TABLE(flat, "o", SATU_NO_TABLE,
                          {0, written_field_list(flat, list, 0,
                                                 tag == 1   ? 4
                                                 : tag == 2 ? 2
                                                            : 1)});
}

static satu_ref written_sparsity(satu_flat_writer *flat, satu_table sparsity) {
  if (!satu_table_present(sparsity)) return 0;
  const satu_tables old = satu_field_tables(sparsity, SPARSITY_LEVELS);
  satu_ref levels[2 * SATU_MAX_RANK];
  const size_t count = satu_min_size(old.offsets.count, SATU_COUNT(levels));
  for (size_t i = 0; i < count; i++) {
    const satu_table level = satu_tables_at(old, i);
    const satu_ref segments = written_sparse_list(flat, level, LEVEL_SEGMENTS);
    const satu_ref indices = written_sparse_list(flat, level, LEVEL_INDICES);
    levels[i] =
        SATU_WRITE_TABLE(flat, SATU_LEVEL_LAYOUT, level, {LEVEL_SEGMENTS + 1, segments}, {LEVEL_INDICES + 1, indices});
  }
  const satu_ref list = satu_write_refs(flat, levels, count),
                 order = written_field_list(flat, sparsity, SPARSITY_ORDER, 4);
  const satu_ref block_map = written_field_list(flat, sparsity, SPARSITY_BLOCK_MAP, 4);
  return SATU_WRITE_TABLE(flat, SATU_SPARSITY_LAYOUT, SATU_NO_TABLE, {SPARSITY_ORDER, order},
                          {SPARSITY_BLOCK_MAP, block_map}, {SPARSITY_LEVELS, list});
}

static satu_ref written_blockwise(satu_flat_writer *flat, const satu_stored_tensor *stored) {
  const satu_table blockwise = stored->tensor.blockwise;
  if (stored->block_size > 0)
    return SATU_WRITE_TABLE(flat, SATU_BLOCKWISE_LAYOUT, SATU_NO_TABLE, {BLOCKWISE_SCALES, stored->block_scales},
                            {BLOCKWISE_ZERO_POINTS, SATU_NONE}, {BLOCKWISE_SIZE, stored->block_size});
  if (!satu_table_present(blockwise)) return 0;
  return SATU_WRITE_TABLE(flat, SATU_BLOCKWISE_LAYOUT, blockwise,
                          {BLOCKWISE_SHAPE, written_field_list(flat, blockwise, BLOCKWISE_SHAPE, 4)});
}

// LiteRT wants a zero point for each scale.
static satu_ref written_zero_points(satu_model_writer *w, const satu_operand *x) {
  int64_t *list = x->quant.count > 0 ? satu_writer_take(w, (size_t)x->quant.count, sizeof *list) : NULL;
  for (int32_t i = 0; list && i < x->quant.count; i++) list[i] = satu_zero_point(x, (size_t)i);
  return list ? satu_write_vector(w->flat, list, (size_t)x->quant.count, sizeof *list, sizeof *list) : 0;
}

static satu_ref written_quantization(satu_model_writer *w, const satu_operand *x, const satu_stored_tensor *stored) {
  satu_flat_writer *flat = w->flat;
  const satu_ref blockwise = written_blockwise(flat, stored);
  if (x->quant.count == 0 && !blockwise && stored->minimum.count == 0) return 0;
  const satu_ref minimum = written_list(flat, stored->minimum, 4), maximum = written_list(flat, stored->maximum, 4);
  const satu_ref scales =
      x->quant.count > 0 ? satu_write_vector(flat, x->quant.scales, (size_t)x->quant.count, 4, 4) : 0;
  const satu_ref zero_points = written_zero_points(w, x);
  return SATU_WRITE_TABLE(flat, SATU_QUANT_LAYOUT, SATU_NO_TABLE, {QUANT_MINIMUM, minimum}, {QUANT_MAXIMUM, maximum},
                          {QUANT_SCALES, scales}, {QUANT_ZERO_POINTS, zero_points},
                          {QUANT_DETAILS_TAG, blockwise ? SATU_BLOCKWISE_TAG(w->circle) : 0},
                          {QUANT_DETAILS, blockwise}, {QUANT_AXIS, x->quant.axis});
}

// Each axis in `open_dims` is given as -1.
static satu_ref written_shape(satu_flat_writer *flat, const satu_operand *x, unsigned open_dims) {
  int32_t dims[SATU_MAX_RANK] = {0};
  for (int i = 0; i < x->rank; i++) dims[i] = open_dims >> i & 1 ? -1 : (int32_t)x->dim[i];
  return satu_write_vector(flat, dims, (size_t)x->rank, 4, 4);
}

static satu_status written_check_tensor(const satu_model_writer *w, const satu_value *value, int *type) {
  const bool blockwise = value->stored && satu_table_present(value->stored->tensor.blockwise);
  if (value->unsupported && !blockwise)
    return satu_fail(w->flat->err, SATU_UNSUPPORTED, "tensor %d has %s, which cannot be written", value->source_index,
                     value->unsupported);
  const bool int2 = value->stored && value->stored->tensor.int2;
  *type = SATU_FILE_INT2;
  if (int2 ? !w->circle : satu_type_to_file(w->circle, value->operand.type, type)) return SATU_OK;
  return satu_fail(w->flat->err, SATU_UNSUPPORTED, "tensor %d is %s, which a %s file cannot hold", value->source_index,
                   int2 ? "int2" : satu_type_name(value->operand.type), satu_writer_format(w));
}

satu_ref satu_write_tensor(satu_model_writer *w, const satu_value *value, int32_t buffer) {
  static const satu_stored_tensor nothing_stored;
  satu_flat_writer *flat = w->flat;
  const satu_operand *x = &value->operand;
  const satu_stored_tensor *stored = value->stored ? value->stored : &nothing_stored;
  int type = 0;
  if (flat->status == SATU_OK) flat->status = written_check_tensor(w, value, &type);
  const satu_ref shape = written_shape(flat, x, 0), name = satu_write_string(flat, value->name);
  const satu_ref signature = x->rank > 0 && value->open_dims ? written_shape(flat, x, value->open_dims) : 0;
  const satu_ref quantization = written_quantization(w, x, stored);
  const satu_ref sparsity = value->input ? 0 : written_sparsity(flat, stored->tensor.sparsity);
  satu_ref variants = 0;
  if (value->list) {
    const satu_ref items = SATU_WRITE_TABLE(flat, SATU_VARIANT_LAYOUT, SATU_NO_TABLE, {VARIANT_TYPE, type});
    variants = satu_write_refs(flat, &items, 1);
    type = SATU_FILE_VARIANT;
  }
  return SATU_WRITE_TABLE(flat, SATU_TENSOR_LAYOUT, SATU_NO_TABLE, {TENSOR_SHAPE, shape}, {TENSOR_TYPE, type},
                          {TENSOR_VARIANTS, variants}, {TENSOR_BUFFER, buffer}, {TENSOR_NAME, name},
                          {TENSOR_QUANT, quantization}, {TENSOR_VARIABLE, value->variable}, {TENSOR_SPARSITY, sparsity},
                          {TENSOR_SHAPE_SIGNATURE, signature},
                          {TENSOR_HAS_RANK, x->rank > 0 || !value->open_dims || value->list});
}
