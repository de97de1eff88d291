#include "ops/layout/elements.h"

#include "base/string_tensor.h"

satu_element satu_real_zero(const satu_operand *x) {
  satu_element zero = {{0}};
  if (SATU_SET(x->type) & (SATU_I8 | SATU_U8 | SATU_I16 | SATU_U16 | SATU_I32)) {
    const int32_t zero_point = x->quant.count == 1 ? satu_zero_point(x, 0) : 0;
    memcpy(zero.bytes, &zero_point, satu_type_size(x->type));
  }
  return zero;
}

void satu_fill_elements(void *out, size_t count, const void *element, size_t size) {
  if (count == 0) return;
  const uint8_t *bytes = element;
  const size_t total = count * size;
  if (memcmp(bytes, bytes + 1, size - 1) == 0) {
    memset(out, bytes[0], total);
    return;
  }
  memcpy(out, element, size);
  for (size_t done = size; done < total; done *= 2)
    memcpy((uint8_t *)out + done, out, satu_min_size(done, total - done));
}

satu_status satu_expect_same_type(const satu_operand *x, const char *what, uint32_t types, const satu_operand *out,
                                  satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, types, err));
  SATU_REQUIRE(out->type == x->type, err, "%s is %s, but the output is %s", what, satu_type_name(x->type),
               satu_type_name(out->type));
  return SATU_OK;
}

satu_status satu_expect_passed_on(const satu_operand *x, const char *what, uint32_t types, const satu_operand *out,
                                  satu_error *err) {
  SATU_TRY(satu_expect_same_type(x, what, types, out, err));
  return satu_expect_quantized_alike(x, what, out, err);
}

satu_status satu_expect_list(const satu_operand *x, const char *what, size_t count, satu_error *err) {
  SATU_TRY(satu_expect_types(x, what, SATU_INDICES, err));
  SATU_TRY(satu_expect_rank(x, what, 0, 1, err));
  return satu_expect_elements(x, what, count, err);
}

satu_status satu_read_axis(const satu_operand *x, int rank, int *axis, satu_error *err) {
  SATU_TRY(satu_expect_types(x, "the axis", SATU_INDICES, err));
  SATU_TRY(satu_expect_elements(x, "the axis", 1, err));
  return satu_resolve_axis(satu_integer_at(x, 0), rank, axis, err);
}

satu_appender satu_appender_start(satu_type type, void *out, size_t count) {
  if (type == SATU_STRING) satu_strings_begin(out, count);
  return (satu_appender){.type = type, .data = out, .element_size = satu_is_packed(type) ? 0 : satu_type_size(type)};
}

static void append_packed(satu_appender *to, const void *source, size_t index) {
  const size_t at = to->written++;
  if (to->type == SATU_STRING) {
    satu_strings_append(to->data, at, satu_strings_at(source, index));
    return;
  }
  const int nibble = satu_read_i4(source, index) & 15;
  to->data[at / 2] = (uint8_t)(at % 2 == 0 ? nibble : to->data[at / 2] | nibble << 4);
}

void satu_append(satu_appender *to, const void *source, size_t first, size_t count) {
  const size_t size = to->element_size;
  if (count == 0) return;
  if (!to->data) {
    to->string_bytes += (uint64_t)to->repeats * satu_strings_length(source, first, count);
  } else if (size == 0) {
    for (size_t i = 0; i < count; i++) append_packed(to, source, first + i);
  } else {
    memcpy(to->data + to->written * size, (const uint8_t *)source + first * size, count * size);
    to->written += count;
  }
}

static satu_status measure_check(const satu_appender *measure, const satu_operand *out, satu_error *err) {
  SATU_REQUIRE(measure->string_bytes <= INT32_MAX, err, "strings of shape %s would pass the limit of %d bytes",
               satu_shape_text(out).text, INT32_MAX);
  return SATU_OK;
}

satu_status satu_measure_begin(const satu_operand *out, satu_appender *measure, satu_error *err) {
  *measure =
      (satu_appender){.type = SATU_STRING, .string_bytes = satu_strings_header_size(satu_elements(out)), .repeats = 1};
  return measure_check(measure, out, err);
}

satu_status satu_measure_end(const satu_appender *measure, satu_operand *out, satu_error *err) {
  SATU_TRY(measure_check(measure, out, err));
  out->string_bytes = (size_t)measure->string_bytes;
  return SATU_OK;
}
