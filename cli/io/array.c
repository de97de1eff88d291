#include "io/array.h"

#include <math.h>

size_t cli_element_size(satu_type type) { return type == SATU_STRING ? sizeof(satu_string) : satu_type_size(type); }

satu_type cli_array_type(satu_type tensor_type) {
  switch (tensor_type) {
    case SATU_INT4: return SATU_INT8;
    case SATU_UINT4: return SATU_UINT8;
    case SATU_BFLOAT16: return SATU_UINT16;
    case SATU_RESOURCE: return SATU_INT32;
    default: return tensor_type;
  }
}

bool cli_holds_reals(const satu_tensor *tensor) {
  const satu_type type = satu_tensor_type(tensor);
  const bool integer = type == SATU_INT8 || type == SATU_UINT8 || type == SATU_INT16 || type == SATU_INT32;
  return type == SATU_FLOAT32 || type == SATU_FLOAT16 || (integer && satu_tensor_scale(tensor, 0) > 0);
}

satu_operand cli_tensor_operand(const satu_tensor *tensor) {
  satu_operand operand = {.type = satu_tensor_type(tensor), .rank = (int)satu_max(satu_tensor_rank(tensor), 0)};
  memcpy(operand.dim, satu_tensor_dims(tensor), (size_t)operand.rank * sizeof operand.dim[0]);
  return operand;
}

double cli_array_number(const cli_array *array, size_t index) {
  switch (array->type) {
    case SATU_FLOAT16: return satu_f16_to_float(satu_read_u16(array->data, index));
    case SATU_BFLOAT16: return satu_bf16_to_float(satu_read_u16(array->data, index));
    case SATU_FLOAT32: return satu_read_f32(array->data, index);
    case SATU_FLOAT64: return satu_read_f64(array->data, index);
    case SATU_COMPLEX64: return satu_read_f32(array->data, 2 * index);
    case SATU_COMPLEX128: return satu_read_f64(array->data, 2 * index);
    case SATU_UINT64: return (double)(uint64_t)satu_read_i64(array->data, index);
    default: return (double)satu_read_integer(cli_array_type(array->type), array->data, index);
  }
}

double cli_distance(double a, double b) {
  if (isnan(a) || isnan(b)) return isnan(a) && isnan(b) ? 0 : INFINITY;
  return a == b ? 0 : fabs(a - b);
}

cli_array cli_array_slice(const cli_array *array, size_t index) {
  cli_array slice = {.type = array->type, .rank = array->rank - 1};
  memcpy(slice.dim, array->dim + 1, (size_t)slice.rank * sizeof slice.dim[0]);
  slice.data = (const char *)array->data + index * satu_elements(&slice) * cli_element_size(slice.type);
  return slice;
}

satu_status cli_array_add_axis(cli_array *array, size_t count, satu_error *err) {
  int64_t dims[SATU_MAX_RANK + 1] = {(int64_t)count};
  memcpy(dims + 1, array->dim, sizeof array->dim);
  return satu_set_shape(array, array->rank + 1, dims, err);
}

static satu_status array_write_strings(const cli_array *array, satu_tensor *tensor, satu_region *scratch,
                                       satu_error *err) {
  const satu_string *strings = array->data;
  const size_t count = satu_elements(array);
  size_t bytes = satu_strings_header_size(count);
  for (size_t i = 0; i < count; i++) bytes += strings[i].size;
  if (bytes > INT32_MAX) return satu_fail(err, SATU_INVALID_ARGUMENT, "a string tensor holds at most 2 GB");
  void *packed = satu_region_take(scratch, bytes, 1);
  if (!packed) return satu_no_memory(err);
  satu_strings_begin(packed, count);
  for (size_t i = 0; i < count; i++) satu_strings_append(packed, i, strings[i]);
  return satu_tensor_write(tensor, packed, bytes, err);
}

static satu_status array_write_nibbles(const cli_array *array, satu_tensor *tensor, satu_error *err) {
  const satu_type type = satu_tensor_type(tensor);
  uint8_t *packed = satu_tensor_data(tensor);
  for (size_t i = 0; i < satu_elements(array); i++) {
    const int64_t value = satu_integer_at(array, i);
    if (value < satu_type_min(type) || value > satu_type_max(type))
      return satu_fail(err, SATU_INVALID_ARGUMENT, "element %zu is %d, which does not fit 4 bits", i, (int)value);
    packed[i / 2] = (uint8_t)(i % 2 ? packed[i / 2] | (value & 15) << 4 : value & 15);
  }
  return SATU_OK;
}

static satu_status array_write_reals(const cli_array *array, satu_tensor *tensor, satu_region *scratch,
                                     satu_error *err) {
  const size_t count = satu_elements(array);
  float *values = SATU_TAKE(scratch, float, count);
  if (!values) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) values[i] = (float)cli_array_number(array, i);
  return satu_tensor_write_floats(tensor, values, count, err);
}

static satu_status array_write_elements(const cli_array *array, satu_tensor *tensor, satu_region *scratch,
                                        satu_error *err) {
  const satu_type type = satu_tensor_type(tensor);
  if (array->type != cli_array_type(type)) return array_write_reals(array, tensor, scratch, err);
  if (type == SATU_STRING) return array_write_strings(array, tensor, scratch, err);
  if (satu_type_bits(type) == 4) return array_write_nibbles(array, tensor, err);
  SATU_TRY(satu_tensor_write(tensor, array->data, satu_bytes(array), err));
  uint8_t *stored = satu_tensor_data(tensor);
  for (size_t i = 0; type == SATU_BOOL && i < satu_bytes(array); i++) stored[i] = stored[i] != 0;
  return SATU_OK;
}

satu_status cli_array_write(const cli_array *array, satu_tensor *tensor, bool floats, satu_error *err) {
  const bool is_float = array->type == SATU_FLOAT16 || array->type == SATU_FLOAT32 || array->type == SATU_FLOAT64;
  const bool convertible = is_float && cli_holds_reals(tensor);
  if (array->type != cli_array_type(satu_tensor_type(tensor)) && !(convertible && floats))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the file holds %s, not %s%s", satu_type_name(array->type),
                     satu_type_name(satu_tensor_type(tensor)), convertible ? "; --float-io converts it" : "");
  SATU_TRY(satu_tensor_resize(tensor, array->rank, array->dim, err));
  satu_region scratch = {0};
  const satu_status status = array_write_elements(array, tensor, &scratch, err);
  satu_region_free(&scratch);
  return status;
}

satu_status cli_array_read(satu_tensor *tensor, bool floats, satu_region *region, void *elements, satu_error *err) {
  const satu_type type = satu_tensor_type(tensor);
  const size_t count = (size_t)satu_tensor_elements(tensor), bytes = satu_tensor_bytes(tensor);
  if (floats) return satu_tensor_read_floats(tensor, elements, count, err);
  if (type == SATU_STRING && count > 0) {
    const void *packed = satu_region_copy(region, satu_tensor_data(tensor), bytes);
    if (!packed) return satu_no_memory(err);
    for (size_t i = 0; i < count; i++) ((satu_string *)elements)[i] = satu_strings_at(packed, i);
  } else if (satu_type_bits(type) == 4) {
    const int mask = type == SATU_UINT4 ? 15 : -1;
    for (size_t i = 0; i < count; i++)
      ((int8_t *)elements)[i] = (int8_t)(satu_read_i4(satu_tensor_data(tensor), i) & mask);
  } else if (count > 0) {
    return satu_tensor_read(tensor, elements, bytes, err);
  }
  return SATU_OK;
}

satu_status cli_array_copy_reals(satu_tensor *tensor, satu_region *region, cli_array *array, satu_error *err) {
  const bool floats = cli_holds_reals(tensor);
  *array = cli_tensor_operand(tensor);
  if (floats) array->type = SATU_FLOAT32;
  void *elements = satu_region_take(region, satu_elements(array), cli_element_size(array->type));
  array->data = elements;
  return elements ? cli_array_read(tensor, floats, region, elements, err) : satu_no_memory(err);
}
