#include "export/c/records.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
  size_t bytes, alignment;
} record_extent;

// A board's compiler aligns each scalar to its size, and a struct to its strictest member.
static record_extent record_on_board(const satu_micro_board *board, const satu_record *type) {
  if (type->kind == SATU_RECORD_ENUM && board->short_enums) return (record_extent){1, 1};
  if (type->kind != SATU_RECORD_STRUCT) return (record_extent){type->board_bytes, type->board_bytes};
  record_extent whole = {.alignment =
                             type->flexible.type ? record_on_board(board, type->flexible.type()).alignment : 1};
  for (const satu_member *member = type->members; member < type->members + type->member_count; member++) {
    const record_extent one = record_on_board(board, member->type());
    whole.bytes = satu_round_up(whole.bytes, one.alignment) + member->bytes / member->type()->bytes * one.bytes;
    whole.alignment = satu_max_size(whole.alignment, one.alignment);
  }
  whole.bytes = satu_round_up(whole.bytes, whole.alignment);
  return whole;
}

// Operators allocate a flexible array after the whole struct, padding included.
static size_t record_flexible_count(const satu_record *type, size_t bytes) {
  return type->flexible.type ? (bytes - type->bytes) / type->flexible.type()->bytes : 0;
}

size_t satu_c_board_bytes(const satu_micro_board *board, const satu_record *type, size_t bytes) {
  const size_t one = record_on_board(board, type).bytes;
  if (!type->flexible.type) return bytes / type->bytes * one;
  return one + record_flexible_count(type, bytes) * record_on_board(board, type->flexible.type()).bytes;
}

static void record_print_real(double real, bool single, FILE *out) {
  if (isfinite(real))
    (void)fprintf(out, "%a%s", real, single ? "F" : "");
  else
    (void)fputs(isnan(real) ? "__builtin_nanf(\"\")" : real < 0 ? "-__builtin_inff()" : "__builtin_inff()", out);
}

static void record_print_scalar(const satu_record *type, const uint8_t *data, FILE *out) {
  uint64_t bits = 0;
  memcpy(&bits, data, type->bytes);
  const size_t spare = (64 - 8 * type->bytes) % 64;
  const int64_t number = (int64_t)(bits << spare) >> spare;
  const bool single = type->bytes == sizeof(float);
  if (type->kind == SATU_RECORD_REAL)
    record_print_real(single ? satu_read_f32(data, 0) : satu_read_f64(data, 0), single, out);
  else if (type->kind == SATU_RECORD_UNSIGNED)
    (void)fprintf(out, "%" PRIu64 "%s", bits, bits > INT32_MAX ? "U" : "");
  else if (number == INT64_MIN)
    (void)fputs("INT64_MIN", out);
  else // A size that has wrapped must wrap on the board too.
    (void)fprintf(out, "%s%" PRId64, type->kind == SATU_RECORD_SIZE && number < 0 ? "(size_t)" : "", number);
}

static bool record_is_zero(const uint8_t *data, size_t bytes) {
  return bytes == 0 || (data[0] == 0 && memcmp(data, data + 1, bytes - 1) == 0);
}

// An array of several dimensions is printed flat, which C allows.
static void record_print_array(const satu_record *element, const uint8_t *data, size_t count, FILE *out) {
  const size_t per_line = element->kind == SATU_RECORD_STRUCT ? 2 : 12;
  for (size_t i = 0; i < count; i++) {
    (void)fputs(i == 0 ? "{" : i % per_line ? ", " : ",\n    ", out);
    satu_c_print_record(element, data + i * element->bytes, element->bytes, out);
  }
  (void)fputc('}', out);
}

static void record_print_name(const satu_member *member, int *printed, FILE *out) {
  (void)fprintf(out, "%s.%s = ", *printed == 0 ? "" : *printed % 4 ? ", " : ",\n    ", member->name);
  ++*printed;
}

void satu_c_print_record(const satu_record *type, const void *data, size_t bytes, FILE *out) {
  if (type->kind != SATU_RECORD_STRUCT) {
    record_print_scalar(type, data, out);
    return;
  }
  int printed = 0;
  (void)fputc('{', out);
  for (const satu_member *member = type->members; member < type->members + type->member_count; member++) {
    const uint8_t *value = (const uint8_t *)data + member->offset;
    const satu_record *element = member->type();
    if (record_is_zero(value, member->bytes)) continue;
    record_print_name(member, &printed, out);
    if (member->bytes == element->bytes)
      satu_c_print_record(element, value, element->bytes, out);
    else
      record_print_array(element, value, member->bytes / element->bytes, out);
  }
  const size_t count = record_flexible_count(type, bytes);
  if (count > 0) {
    record_print_name(&type->flexible, &printed, out);
    record_print_array(type->flexible.type(), (const uint8_t *)data + type->flexible.offset, count, out);
  }
  (void)fputs(printed > 0 ? "}" : "0}", out);
}
