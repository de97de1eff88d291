#include "runtime/tensor.h"

#include <math.h>

#include "base/quant.h"
#include "base/string_tensor.h"

static satu_status tensor_fail(const satu_tensor *tensor, satu_error *err) {
  return satu_wrap(err, SATU_INVALID_ARGUMENT, "tensor \"%.200s\" (%s %s): ", satu_tensor_name(tensor),
                   satu_type_name(tensor->operand.type),
                   tensor->shaped ? satu_shape_text(&tensor->operand).text : "of unknown shape");
}

#define TENSOR_REQUIRE(condition, tensor, err, ...)                                      \
  do {                                                                                   \
    if (!(condition)) return satu_error_set(err, __VA_ARGS__), tensor_fail(tensor, err); \
  } while (0)

satu_status satu_budget_reserve(satu_budget *budget, satu_allocation *block, size_t bytes, satu_error *err) {
  if (block->data && bytes <= block->capacity) return SATU_OK;
  const bool limited = budget && budget->limit > 0;
  const uint64_t others = budget ? budget->used - block->capacity : 0;
  if (limited && others + bytes > budget->limit)
    return satu_fail(err, SATU_NO_MEMORY, "the session needs at least %llu bytes, past its memory limit of %llu",
                     (unsigned long long)(others + bytes), (unsigned long long)budget->limit);
  satu_allocation grown = *block;
  if (limited) grown.capacity = 0; // Then it gets no headroom.
  if (!satu_allocation_reserve(&grown, bytes))
    return satu_fail(err, SATU_NO_MEMORY, "out of memory for %zu bytes of tensors", bytes);
  *block = grown;
  if (budget) budget->used = others + block->capacity;
  return SATU_OK;
}

void satu_budget_free(satu_budget *budget, satu_allocation *block) {
  if (budget) budget->used -= block->capacity;
  satu_allocation_free(block);
}

satu_status satu_tensor_reshape(satu_tensor *tensor, const satu_operand *shape, satu_error *err) {
  satu_operand next = tensor->operand;
  satu_copy_shape(&next, shape);
  const size_t bytes = satu_bytes(&next);
  if (tensor->bound) {
    TENSOR_REQUIRE(bytes <= tensor->bound_capacity, tensor, err,
                   "shape %s needs %zu bytes, but the bound buffer has %zu", satu_shape_text(shape).text, bytes,
                   tensor->bound_capacity);
  } else {
    SATU_TRY(satu_budget_reserve(tensor->budget, &tensor->own, bytes, err));
    tensor->data = tensor->own.data;
  }
  tensor->operand = next;
  tensor->shaped = true;
  return SATU_OK;
}

satu_status satu_tensor_assign(satu_tensor *tensor, const satu_operand *shape, const void *data, satu_error *err) {
  size_t bytes = satu_bytes(&tensor->operand);
  const bool ready = tensor->shaped && tensor->data && tensor->data == tensor->own.data &&
                     bytes <= tensor->own.capacity && tensor->operand.type != SATU_STRING &&
                     satu_same_shape(&tensor->operand, shape);
  if (!ready) {
    SATU_TRY(satu_tensor_reshape(tensor, shape, err));
    bytes = satu_bytes(&tensor->operand);
  }
  if (bytes > 0) memmove(tensor->data, data, bytes); // NOLINT(clang-analyzer-core.NonNullParamChecker): just sized.
  return SATU_OK;
}

satu_status satu_tensor_clear(satu_tensor *tensor, const satu_operand *shape, satu_error *err) {
  satu_operand empty = *shape;
  const size_t count = satu_elements(shape);
  const bool strings = tensor->operand.type == SATU_STRING;
  empty.string_bytes = strings ? satu_strings_header_size(count) : 0;
  TENSOR_REQUIRE(empty.string_bytes <= INT32_MAX, tensor, err, "%zu strings are too many", count);
  SATU_TRY(satu_tensor_reshape(tensor, &empty, err));
  const bool quantized_cell = tensor->role == SATU_ROLE_STATE && tensor->operand.type == SATU_INT8;
  memset(tensor->data, quantized_cell ? satu_zero_point(&tensor->operand, 0) : 0, satu_bytes(&tensor->operand));
  if (strings) satu_strings_begin(tensor->data, count);
  for (size_t i = 0; strings && i < count; i++) satu_strings_append(tensor->data, i, (satu_string){"", 0});
  return SATU_OK;
}

const char *satu_tensor_name(const satu_tensor *tensor) { return tensor->name ? tensor->name : ""; }
const char *satu_tensor_alias(const satu_tensor *tensor) { return tensor->alias; }
satu_type satu_tensor_type(const satu_tensor *tensor) { return tensor->operand.type; }
int satu_tensor_rank(const satu_tensor *tensor) { return tensor->shaped ? tensor->operand.rank : -1; }
const int64_t *satu_tensor_dims(const satu_tensor *tensor) { return tensor->operand.dim; }
size_t satu_tensor_bytes(const satu_tensor *tensor) { return tensor->shaped ? satu_bytes(&tensor->operand) : 0; }
size_t satu_tensor_scale_count(const satu_tensor *tensor) { return (size_t)tensor->operand.quant.count; }
int satu_tensor_scale_axis(const satu_tensor *tensor) { return tensor->operand.quant.axis; }

static satu_status tensor_keep(const satu_tensor *tensor, satu_error *err) {
  return tensor->pager ? satu_pager_keep(tensor->pager, tensor->data, satu_tensor_bytes(tensor), err) : SATU_OK;
}

void *satu_tensor_data(satu_tensor *tensor) { return tensor_keep(tensor, NULL) == SATU_OK ? tensor->data : NULL; }

int64_t satu_tensor_elements(const satu_tensor *tensor) {
  return tensor->shaped ? (int64_t)satu_elements(&tensor->operand) : 0;
}

float satu_tensor_scale(const satu_tensor *tensor, size_t index) {
  return index < satu_tensor_scale_count(tensor) ? satu_scale(&tensor->operand, index) : 0;
}

int64_t satu_tensor_zero_point(const satu_tensor *tensor, size_t index) {
  return index < satu_tensor_scale_count(tensor) ? satu_zero_point(&tensor->operand, index) : 0;
}

static satu_status tensor_check_access(const satu_tensor *tensor, bool write, size_t given, size_t needed,
                                       const char *unit, satu_error *err) {
  TENSOR_REQUIRE(tensor->shaped && tensor->data, tensor, err, "it has no value yet");
  TENSOR_REQUIRE(!write || tensor->role != SATU_ROLE_READ_ONLY, tensor, err, "it cannot be written");
  TENSOR_REQUIRE(given == needed, tensor, err, "it has %zu %s, not %zu", needed, unit, given);
  return tensor_keep(tensor, err);
}

static bool tensor_is_resizable(const satu_tensor *tensor) {
  return tensor->role == SATU_ROLE_INPUT || (tensor->role == SATU_ROLE_STATE && satu_present(&tensor->operand));
}

satu_status satu_tensor_write(satu_tensor *tensor, const void *data, size_t bytes, satu_error *err) {
  if (tensor->operand.type == SATU_STRING && tensor_is_resizable(tensor)) {
    satu_operand shape = tensor->operand;
    shape.string_bytes = bytes;
    TENSOR_REQUIRE(satu_strings_valid(data, bytes, satu_elements(&shape)), tensor, err,
                   "the bytes are not a list of %zu strings", satu_elements(&shape));
    return satu_tensor_assign(tensor, &shape, data, err);
  }
  SATU_TRY(tensor_check_access(tensor, true, bytes, satu_tensor_bytes(tensor), "bytes", err));
  if (bytes > 0) memmove(tensor->data, data, bytes);
  return SATU_OK;
}

satu_status satu_tensor_read(const satu_tensor *tensor, void *data, size_t bytes, satu_error *err) {
  SATU_TRY(tensor_check_access(tensor, false, bytes, satu_tensor_bytes(tensor), "bytes", err));
  if (bytes > 0) memmove(data, tensor->data, bytes);
  return SATU_OK;
}

bool satu_tensor_holds_reals(const satu_tensor *tensor) {
  const satu_type type = satu_tensor_type(tensor);
  const bool integer = type == SATU_INT8 || type == SATU_UINT8 || type == SATU_INT16 || type == SATU_INT32;
  return type == SATU_FLOAT32 || type == SATU_FLOAT16 || (integer && satu_tensor_scale(tensor, 0) > 0);
}

static satu_status tensor_check_real(const satu_tensor *tensor, bool write, size_t count, satu_error *err) {
  const satu_operand *x = &tensor->operand;
  SATU_TRY(tensor_check_access(tensor, write, count, (size_t)satu_tensor_elements(tensor), "elements", err));
  if (x->type == SATU_FLOAT32 || x->type == SATU_FLOAT16) return SATU_OK;
  TENSOR_REQUIRE(x->quant.count > 0 &&
                     (x->type == SATU_INT8 || x->type == SATU_UINT8 || x->type == SATU_INT16 || x->type == SATU_INT32),
                 tensor, err, "it is neither float nor quantized");
  TENSOR_REQUIRE(x->quant.count == 1 || (x->quant.axis < x->rank && x->dim[x->quant.axis] == x->quant.count), tensor,
                 err, "its shape no longer matches its %d scales", x->quant.count);
  for (size_t i = 0; i < (size_t)x->quant.count; i++)
    TENSOR_REQUIRE(satu_scale(x, i) > 0 && isfinite(satu_scale(x, i)), tensor, err, "its scale is %g",
                   (double)satu_scale(x, i));
  return SATU_OK;
}

// How many consecutive elements share a scale.
static size_t tensor_scale_run(const satu_operand *x) {
  return x->quant.count > 1 ? satu_dims_product(x, x->quant.axis + 1, x->rank) : satu_elements(x);
}

static void tensor_quantize(const satu_operand *x, const float *values, size_t count, uint8_t *stored) {
  const size_t run = tensor_scale_run(x), size = satu_type_size(x->type);
  const int64_t low = satu_type_min(x->type), high = satu_type_max(x->type);
  for (size_t start = 0; start < count; start += run) {
    const size_t channel = start / run % (size_t)x->quant.count;
    const float scale = satu_scale(x, channel);
    const int32_t zero_point = satu_zero_point(x, channel);
    for (size_t i = start; i < start + run; i++) {
      const int32_t step = satu_quantize(values[i], scale, zero_point, low, high);
      if (size == 1)
        stored[i] = (uint8_t)step;
      else
        memcpy(stored + i * size, &step, size);
    }
  }
}

satu_status satu_tensor_write_floats(satu_tensor *tensor, const float *values, size_t count, satu_error *err) {
  SATU_TRY(tensor_check_real(tensor, true, count, err));
  const satu_operand *x = &tensor->operand;
  if (x->type == SATU_FLOAT32) return satu_tensor_write(tensor, values, count * sizeof(float), err);
  if (x->type == SATU_FLOAT16) {
    for (size_t i = 0; i < count; i++) ((uint16_t *)tensor->data)[i] = satu_float_to_f16(values[i]);
    return SATU_OK;
  }
  for (size_t i = 0; i < count; i++) TENSOR_REQUIRE(!isnan(values[i]), tensor, err, "element %zu is NaN", i);
  tensor_quantize(x, values, count, tensor->data);
  return SATU_OK;
}

satu_status satu_tensor_read_floats(const satu_tensor *tensor, float *values, size_t count, satu_error *err) {
  SATU_TRY(tensor_check_real(tensor, false, count, err));
  const satu_operand *x = &tensor->operand;
  if (x->type == SATU_FLOAT32) return satu_tensor_read(tensor, values, count * sizeof(float), err);
  if (x->type == SATU_FLOAT16) {
    for (size_t i = 0; i < count; i++) values[i] = satu_f16_to_float(satu_read_u16(tensor->data, i));
    return SATU_OK;
  }
  const size_t run = tensor_scale_run(x);
  for (size_t start = 0; start < count; start += run) {
    const size_t channel = start / run % (size_t)x->quant.count;
    const double scale = satu_scale(x, channel);
    const int32_t zero_point = satu_zero_point(x, channel);
    for (size_t i = start; i < start + run; i++)
      values[i] = (float)(scale * (double)(satu_read_integer(x->type, tensor->data, i) - zero_point));
  }
  return SATU_OK;
}

satu_status satu_tensor_resize(satu_tensor *tensor, int rank, const int64_t *dims, satu_error *err) {
  TENSOR_REQUIRE(tensor_is_resizable(tensor) || tensor->role == SATU_ROLE_SHAPING, tensor, err, "it cannot be resized");
  satu_operand shape = tensor->operand;
  if (satu_set_shape(&shape, rank, dims, err) != SATU_OK) return tensor_fail(tensor, err);
  if (tensor->role == SATU_ROLE_SHAPING) {
    tensor->operand = shape;
    return SATU_OK;
  }
  const bool same_size = tensor->shaped && satu_elements(&shape) == satu_elements(&tensor->operand);
  return same_size || tensor->bound ? satu_tensor_reshape(tensor, &shape, err) : satu_tensor_clear(tensor, &shape, err);
}

satu_status satu_tensor_bind(satu_tensor *tensor, void *buffer, size_t capacity, satu_error *err) {
  const satu_operand *x = &tensor->operand;
  TENSOR_REQUIRE(tensor->role == SATU_ROLE_INPUT || tensor->role == SATU_ROLE_OUTPUT, tensor, err,
                 "it cannot be bound");
  if (!buffer) {
    if (!tensor->bound) return SATU_OK;
    const bool grows = !tensor->own.data || satu_bytes(x) > tensor->own.capacity;
    SATU_TRY(satu_budget_reserve(tensor->budget, &tensor->own, satu_bytes(x), err));
    if (grows) memset(tensor->own.data, 0, satu_bytes(x));
    tensor->bound = false;
    tensor->data = tensor->own.data;
    return SATU_OK;
  }
  const size_t alignment = satu_min_size(satu_type_size(x->type), 8);
  TENSOR_REQUIRE((uintptr_t)buffer % alignment == 0, tensor, err, "the buffer is not aligned to %zu bytes", alignment);
  TENSOR_REQUIRE(capacity >= satu_tensor_bytes(tensor), tensor, err, "it needs %zu bytes, but the buffer has %zu",
                 satu_tensor_bytes(tensor), capacity);
  tensor->bound = true;
  tensor->bound_capacity = capacity;
  tensor->data = buffer;
  return SATU_OK;
}

double satu_number_at(const satu_operand *x, size_t index) {
  switch (x->type) {
    case SATU_BFLOAT16: return satu_bf16_to_float(satu_read_u16(x->data, index));
    case SATU_FLOAT32:
    case SATU_COMPLEX64: return satu_read_f32(x->data, index);
    case SATU_FLOAT64:
    case SATU_COMPLEX128: return satu_read_f64(x->data, index);
    case SATU_RESOURCE: return satu_read_i32(x->data, index);
    case SATU_UINT64: return (double)(uint64_t)satu_read_i64(x->data, index);
    default: return (double)satu_integer_at(x, index);
  }
}

satu_status satu_tensor_copy_reals(const satu_tensor *tensor, satu_region *region, satu_operand *copy,
                                   satu_error *err) {
  const bool reals = satu_tensor_holds_reals(tensor);
  *copy = tensor->operand;
  if (reals) copy->type = SATU_FLOAT32;
  void *data = satu_region_take(region, satu_bytes(copy), 1);
  copy->data = data;
  if (!data) return satu_no_memory(err);
  if (tensor->shaped && satu_elements(copy) == 0) return SATU_OK;
  return reals ? satu_tensor_read_floats(tensor, data, satu_elements(copy), err)
               : satu_tensor_read(tensor, data, satu_bytes(copy), err);
}
