#include "io/array.h"

#include <math.h>
#include <stdio.h>

size_t cli_element_size(satu_type type) {
  switch (cli_array_type(type)) {
    case SATU_STRING: return sizeof(cli_string);
    case SATU_COMPLEX128: return 16;
    case SATU_FLOAT64:
    case SATU_INT64:
    case SATU_UINT64:
    case SATU_COMPLEX64: return 8;
    case SATU_FLOAT32:
    case SATU_INT32:
    case SATU_UINT32: return 4;
    case SATU_FLOAT16:
    case SATU_INT16:
    case SATU_UINT16: return 2;
    default: return 1;
  }
}

size_t cli_elements(const cli_array *array) {
  size_t count = 1;
  for (int i = 0; i < array->rank; i++) count *= (size_t)array->dim[i];
  return count;
}

size_t cli_array_bytes(const cli_array *array) { return cli_elements(array) * cli_element_size(array->type); }

bool cli_same_shape(const cli_array *a, const cli_array *b) {
  return a->rank == b->rank && memcmp(a->dim, b->dim, (size_t)a->rank * sizeof *a->dim) == 0;
}

cli_text cli_shape_text(const cli_array *array) {
  cli_text result = {"["};
  size_t length = 1;
  for (int i = 0; i < array->rank; i++)
    length +=
        (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%d", i ? "," : "", (int)array->dim[i]);
  result.text[length] = ']';
  return result;
}

cli_array cli_shape(satu_type type, int rank, const int64_t *dims) {
  cli_array array = {.type = type, .rank = rank > 0 ? rank : 0};
  memcpy(array.dim, dims, (size_t)array.rank * sizeof *dims);
  return array;
}

satu_status cli_set_shape(cli_array *array, int rank, const int64_t *dims, satu_error *err) {
  const double most = SIZE_MAX > UINT32_MAX ? 0x1p36 : 0x1p27;
  if (rank > SATU_MAX_RANK)
    return cli_fail(err, SATU_UNSUPPORTED, "rank %d is outside the limit of %d", rank, SATU_MAX_RANK);
  double count = 1;
  for (int i = 0; i < rank; i++) {
    if (dims[i] < 0 || dims[i] > INT32_MAX)
      return cli_fail(err, SATU_INVALID_MODEL, "dimension %d has size %lld, past the limit of %d", i,
                      (long long)dims[i], INT32_MAX);
    count *= (double)cli_max(dims[i], 1);
  }
  if (count > most) return cli_fail(err, SATU_INVALID_MODEL, "a tensor would pass the limit of %.0f elements", most);
  array->rank = rank;
  for (int i = 0; i < SATU_MAX_RANK; i++) array->dim[i] = i < rank ? dims[i] : 0;
  return SATU_OK;
}

satu_type cli_array_type(satu_type tensor_type) {
  switch (tensor_type) {
    case SATU_INT4: return SATU_INT8;
    case SATU_UINT4: return SATU_UINT8;
    case SATU_BFLOAT16: return SATU_UINT16;
    case SATU_RESOURCE: return SATU_INT32;
    default: return tensor_type;
  }
}

cli_array cli_shape_of(const satu_tensor *tensor) {
  return cli_shape(satu_tensor_type(tensor), satu_tensor_rank(tensor), satu_tensor_dims(tensor));
}

int64_t cli_integer_at(const cli_array *array, size_t index) {
  switch (cli_array_type(array->type)) {
    case SATU_INT8: return ((const int8_t *)array->data)[index];
    case SATU_INT16: return (int16_t)cli_read_u16(array->data, index);
    case SATU_UINT16: return cli_read_u16(array->data, index);
    case SATU_INT32: return cli_read_i32(array->data, index);
    case SATU_UINT32: return cli_read_u32(array->data, index);
    case SATU_INT64:
    case SATU_UINT64: return cli_read_i64(array->data, index);
    default: return ((const uint8_t *)array->data)[index];
  }
}

// A float16 has a sign, 5 bits of exponent and 10 of fraction.
static double array_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                           : exponent == 0 ? ldexp(fraction, -24)
                                           : ldexp(1024 + fraction, exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
}

double cli_array_number(const cli_array *array, size_t index) {
  switch (array->type) {
    case SATU_FLOAT16: return array_half(cli_read_u16(array->data, index));
    case SATU_BFLOAT16: return cli_read_f32(&(uint32_t){(uint32_t)cli_read_u16(array->data, index) << 16}, 0);
    case SATU_FLOAT32: return cli_read_f32(array->data, index);
    case SATU_FLOAT64: return cli_read_f64(array->data, index);
    case SATU_COMPLEX64: return cli_read_f32(array->data, 2 * index);
    case SATU_COMPLEX128: return cli_read_f64(array->data, 2 * index);
    case SATU_UINT64: return (double)(uint64_t)cli_read_i64(array->data, index);
    default: return (double)cli_integer_at(array, index);
  }
}

double cli_distance(double a, double b) {
  if (isnan(a) || isnan(b)) return isnan(a) && isnan(b) ? 0 : INFINITY;
  return a == b ? 0 : fabs(a - b);
}

bool cli_holds_pixels(const cli_array *array) {
  const bool colours = array->rank == 3 && (array->dim[2] == 1 || array->dim[2] == 3);
  return array->type == SATU_UINT8 && (array->rank == 2 || colours);
}

satu_image cli_pixels_as_image(const cli_array *array) {
  return (satu_image){.size = sizeof(satu_image),
                      .format = array->rank == 3 && array->dim[2] == 3 ? SATU_PIXELS_RGB : SATU_PIXELS_GREY,
                      .pixels = array->data,
                      .width = (size_t)array->dim[1],
                      .height = (size_t)array->dim[0]};
}

cli_array cli_array_slice(const cli_array *array, size_t index) {
  cli_array slice = {.type = array->type, .rank = array->rank - 1};
  memcpy(slice.dim, array->dim + 1, (size_t)slice.rank * sizeof slice.dim[0]);
  slice.data = (const char *)array->data + index * cli_elements(&slice) * cli_element_size(slice.type);
  return slice;
}

satu_status cli_array_add_axis(cli_array *array, size_t count, satu_error *err) {
  int64_t dims[SATU_MAX_RANK + 1] = {(int64_t)count};
  memcpy(dims + 1, array->dim, sizeof array->dim);
  return cli_set_shape(array, array->rank + 1, dims, err);
}

static satu_status array_write_strings(const cli_array *array, satu_tensor *tensor, cli_region *scratch,
                                       satu_error *err) {
  const cli_string *strings = array->data;
  const size_t count = cli_elements(array);
  const size_t start = (count + 2) * sizeof(int32_t); // satu_type describes the layout.
  size_t bytes = start;
  for (size_t i = 0; i < count; i++) bytes += strings[i].size;
  if (bytes > INT32_MAX) return cli_fail(err, SATU_INVALID_ARGUMENT, "a string tensor holds at most 2 GB");
  int32_t *packed = cli_region_take(scratch, bytes, 1);
  if (!packed) return cli_no_memory(err);
  packed[0] = (int32_t)count;
  packed[1] = (int32_t)start;
  for (size_t i = 0; i < count; i++) {
    if (strings[i].size > 0) memcpy((char *)packed + packed[i + 1], strings[i].data, strings[i].size);
    packed[i + 2] = packed[i + 1] + (int32_t)strings[i].size;
  }
  return satu_tensor_write(tensor, packed, bytes, err);
}

static satu_status array_write_nibbles(const cli_array *array, satu_tensor *tensor, satu_error *err) {
  const int lowest = satu_tensor_type(tensor) == SATU_INT4 ? -8 : 0;
  uint8_t *packed = satu_tensor_data(tensor);
  for (size_t i = 0; i < cli_elements(array); i++) {
    const int64_t value = cli_integer_at(array, i);
    if (value < lowest || value > lowest + 15)
      return cli_fail(err, SATU_INVALID_ARGUMENT, "element %zu is %d, which does not fit 4 bits", i, (int)value);
    packed[i / 2] = (uint8_t)(i % 2 ? packed[i / 2] | (value & 15) << 4 : value & 15);
  }
  return SATU_OK;
}

static satu_status array_write_reals(const cli_array *array, satu_tensor *tensor, cli_region *scratch,
                                     satu_error *err) {
  const size_t count = cli_elements(array);
  float *values = CLI_TAKE(scratch, float, count);
  if (!values) return cli_no_memory(err);
  for (size_t i = 0; i < count; i++) values[i] = (float)cli_array_number(array, i);
  return satu_tensor_write_floats(tensor, values, count, err);
}

static satu_status array_write_elements(const cli_array *array, satu_tensor *tensor, cli_region *scratch,
                                        satu_error *err) {
  const satu_type type = satu_tensor_type(tensor);
  if (array->type != cli_array_type(type)) return array_write_reals(array, tensor, scratch, err);
  if (type == SATU_STRING) return array_write_strings(array, tensor, scratch, err);
  if (type == SATU_INT4 || type == SATU_UINT4) return array_write_nibbles(array, tensor, err);
  CLI_TRY(satu_tensor_write(tensor, array->data, cli_array_bytes(array), err));
  uint8_t *stored = satu_tensor_data(tensor);
  for (size_t i = 0; type == SATU_BOOL && i < cli_array_bytes(array); i++) stored[i] = stored[i] != 0;
  return SATU_OK;
}

satu_status cli_array_write(const cli_array *array, satu_tensor *tensor, bool floats, satu_error *err) {
  const bool convertible = cli_is_float(array->type) && satu_tensor_holds_reals(tensor);
  if (array->type != cli_array_type(satu_tensor_type(tensor)) && !(convertible && floats))
    return cli_fail(err, SATU_INVALID_ARGUMENT, "the file holds %s, not %s%s", satu_type_name(array->type),
                    satu_type_name(satu_tensor_type(tensor)), convertible ? "; --float-io converts it" : "");
  CLI_TRY(satu_tensor_resize(tensor, array->rank, array->dim, err));
  cli_region scratch = {0};
  const satu_status status = array_write_elements(array, tensor, &scratch, err);
  cli_region_free(&scratch);
  return status;
}

satu_status cli_array_read(satu_tensor *tensor, bool floats, cli_region *region, void *elements, satu_error *err) {
  const satu_type type = satu_tensor_type(tensor);
  const size_t count = (size_t)satu_tensor_elements(tensor), bytes = satu_tensor_bytes(tensor);
  if (floats) return satu_tensor_read_floats(tensor, elements, count, err);
  if (type == SATU_STRING && count > 0) {
    const int32_t *packed = cli_region_copy(region, satu_tensor_data(tensor), bytes);
    if (!packed) return cli_no_memory(err);
    for (size_t i = 0; i < count; i++)
      ((cli_string *)elements)[i] =
          (cli_string){(const char *)packed + packed[i + 1], (size_t)(packed[i + 2] - packed[i + 1])};
  } else if (type == SATU_INT4 || type == SATU_UINT4) {
    const uint8_t *pairs = satu_tensor_data(tensor);
    const int sign = type == SATU_INT4 ? 8 : 0;
    for (size_t i = 0; i < count; i++)
      ((int8_t *)elements)[i] = (int8_t)(((pairs[i / 2] >> i % 2 * 4 & 15) ^ sign) - sign);
  } else if (count > 0) {
    return satu_tensor_read(tensor, elements, bytes, err);
  }
  return SATU_OK;
}

satu_status cli_array_copy_reals(satu_tensor *tensor, cli_region *region, cli_array *array, satu_error *err) {
  const bool floats = satu_tensor_holds_reals(tensor);
  *array = cli_shape_of(tensor);
  if (floats) array->type = SATU_FLOAT32;
  void *elements = cli_region_take(region, cli_elements(array), cli_element_size(array->type));
  array->data = elements;
  return elements ? cli_array_read(tensor, floats, region, elements, err) : cli_no_memory(err);
}
