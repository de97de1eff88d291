// Moving elements without looking at them: of whole bytes, of four bits, or strings.
#ifndef SATU_OPS_LAYOUT_ELEMENTS_H
#define SATU_OPS_LAYOUT_ELEMENTS_H

#include "ops/check.h"

#define SATU_INDICES (SATU_I8 | SATU_I16 | SATU_I32 | SATU_I64)

static inline bool satu_is_packed(satu_type type) { return (SATU_PACKED & SATU_SET(type)) != 0; }

// The bytes of one element of a plain type.
typedef struct {
  uint8_t bytes[16];
} satu_element;
SATU_RECORD(satu_element, SATU_OF(uint8_t, bytes));

satu_element satu_real_zero(const satu_operand *x); // The zero point, if it is quantized.
void satu_fill_elements(void *out, size_t count, const void *element, size_t size);

// `x` has a type in the set, and `out` has the same one.
satu_status satu_expect_same_type(const satu_operand *x, const char *what, uint32_t types, const satu_operand *out,
                                  satu_error *err);

// The same for an input whose stored values are copied, so that the two must also be quantized alike.
satu_status satu_expect_passed_on(const satu_operand *x, const char *what, uint32_t types, const satu_operand *out,
                                  satu_error *err);

// A vector of `count` integers.
satu_status satu_expect_list(const satu_operand *x, const char *what, size_t count, satu_error *err);

// Reads an axis from a tensor of one integer.
satu_status satu_read_axis(const satu_operand *x, int rank, int *axis, satu_error *err);

// Writes a tensor of any movable type from its first element to its last.
typedef struct {
  satu_type type;
  uint8_t *data;       // NULL while measuring strings.
  size_t element_size; // 0 for the packed types.
  size_t written;
  uint64_t string_bytes;
  size_t repeats; // While measuring, each string counts so often. It starts as 1.
} satu_appender;

satu_appender satu_appender_start(satu_type type, void *out, size_t count);
void satu_append(satu_appender *to, const void *source, size_t first, size_t count);

// `infer` sizes a string output by appending its elements between these two calls. No memory limit has been
// checked by then, so that must take time in proportion to the inputs, or have an estimate in graph/work.c.
satu_status satu_measure_begin(const satu_operand *out, satu_appender *measure, satu_error *err);
satu_status satu_measure_end(const satu_appender *measure, satu_operand *out, satu_error *err);

#endif
