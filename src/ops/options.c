#include "ops/options.h"

#include "ops/activation.h"
#include "ops/check.h"
#include "wire/flexbuffer.h"

static void *option_member(const satu_option *field, void *options) { return (uint8_t *)options + field->offset; }

static satu_status option_check_activation(int number, bool clamps, satu_error *err) {
  SATU_REQUIRE(number >= 0 && number <= SATU_ACTIVATION_SIGN_BIT, err, "%d is not a fused activation", number);
  if (number <= SATU_ACTIVATION_RELU6 || !clamps) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the fused activation %s is not implemented",
                   number == SATU_ACTIVATION_TANH ? "TANH" : "SIGN_BIT");
}

// All targets are little-endian, so a narrower member takes the first bytes.
satu_status satu_set_option(const satu_option *field, int64_t value, void *options, satu_error *err) {
  const int number = (int)value;
  if (field->kind == SATU_OPTION_BOOL) value = number != 0;
  if (field->kind == SATU_OPTION_TYPE) value = satu_type_from_file(number);
  if (field->kind == SATU_OPTION_ACTIVATION || field->kind == SATU_OPTION_CLAMP)
    SATU_TRY(option_check_activation(number, field->kind == SATU_OPTION_CLAMP, err));
  if (field->kind == SATU_OPTION_PADDING)
    SATU_REQUIRE(number == SATU_PADDING_SAME || number == SATU_PADDING_VALID, err, "%d is not a kind of padding",
                 number);
  memcpy(option_member(field, options), &value, field->size);
  return SATU_OK;
}

static void option_read_list(const satu_option *field, satu_table table, void *options) {
  void *member = option_member(field, options);
  if (field->kind == SATU_OPTION_STRING)
    *(satu_string *)member = satu_field_string(table, field->slot);
  else
    *(satu_vector *)member = satu_field_vector(table, field->slot, satu_option_item_size(field));
}

// A float comes as its bits.
static int64_t option_read_number(const satu_option *field, satu_table table) {
  const bool fixed = field->slot == SATU_NO_SLOT, real = field->kind == SATU_OPTION_FLOAT;
  const int32_t fallback = real ? (int32_t)satu_float_bits(field->fallback) : (int32_t)field->fallback;
  if (fixed || !satu_table_present(table)) return fixed ? fallback : 0;
  if (field->kind == SATU_OPTION_INT64) return satu_field_i64(table, field->slot, 0);
  return satu_option_is_word(field) ? satu_field_i32(table, field->slot, fallback)
                                    : satu_field_i8(table, field->slot, fallback);
}

// Converters leave the types that a file repeats unset, so only the counts are checked.
static satu_status option_read_slot(const satu_option *field, const satu_schema_operator *source, void *options,
                                    satu_error *err) {
  if (satu_option_is_list(field)) {
    option_read_list(field, source->options, options);
    return SATU_OK;
  }
  int64_t value = option_read_number(field, source->options);
  if (field->kind == SATU_OPTION_OUTPUT_TENSOR && source->outputs.count > 0)
    value = satu_read_i32(source->outputs.data, 0);
  if (field->kind == SATU_OPTION_SUBGRAPH)
    SATU_REQUIRE(satu_table_present(source->options), err, "it names no subgraph");
  if (field->kind == SATU_OPTION_INPUT_COUNT || field->kind == SATU_OPTION_OUTPUT_COUNT) {
    const bool inputs = field->kind == SATU_OPTION_INPUT_COUNT;
    const size_t count = inputs ? source->inputs.count : source->outputs.count;
    SATU_REQUIRE((size_t)value == count, err, "its options count %d %s, but it has %zu", (int)value,
                 inputs ? "inputs" : "outputs", count);
  }
  return satu_set_option(field, value, options, err);
}

satu_status satu_read_table_options(const satu_options_layout *layout, const satu_schema_operator *source,
                                    void *options, satu_error *err) {
  for (size_t i = 0; i < layout->count; i++) SATU_TRY(option_read_slot(&layout->fields[i], source, options, err));
  return SATU_OK;
}

satu_status satu_read_map_options(const satu_options_layout *layout, const satu_schema_operator *source, void *options,
                                  satu_error *err) {
  satu_flex_map map;
  SATU_TRY(satu_flex_open(source->custom_options, &map, err));
  for (const satu_option *field = layout->fields; field < layout->fields + layout->count; field++) {
    void *member = option_member(field, options);
    if (field->kind == SATU_OPTION_STRING)
      *(satu_string *)member = satu_flex_string(&map, field->name);
    else if (field->kind == SATU_OPTION_FLOAT)
      *(float *)member = (float)satu_flex_number(&map, field->name, (double)field->fallback);
    else
      SATU_TRY(satu_set_option(field, satu_flex_int(&map, field->name, (int32_t)field->fallback), options, err));
  }
  return SATU_OK;
}

satu_status satu_read_struct_options(const satu_options_layout *layout, const satu_schema_operator *source,
                                     void *options, satu_error *err) {
  const satu_vector bytes = source->custom_options;
  size_t needed = 0;
  for (size_t i = 0; i < layout->count; i++) needed += layout->fields[i].slot == SATU_NO_SLOT ? 0 : sizeof(int32_t);
  SATU_REQUIRE(bytes.count >= needed, err, "the options have %zu bytes, but need %zu", bytes.count, needed);
  for (const satu_option *field = layout->fields; field < layout->fields + layout->count; field++) {
    int64_t value =
        field->slot == SATU_NO_SLOT ? (int32_t)field->fallback : satu_read_i32(bytes.data, (size_t)field->slot);
    if (field->kind == SATU_OPTION_PADDING) { // LiteRT's C enum, which begins with "unknown".
      SATU_REQUIRE(value == 1 || value == 2, err, "%d is not a kind of padding", (int)value);
      value--;
    }
    SATU_TRY(satu_set_option(field, value, options, err));
  }
  return SATU_OK;
}

#if SATU_ON_HOST
int64_t satu_option_integer(const satu_option *field, const void *options) {
  const uint8_t *member = (const uint8_t *)options + field->offset;
  if (field->size == sizeof(int8_t)) return (*member ^ 0x80) - 0x80;
  return field->size == sizeof(int32_t) ? satu_read_i32(member, 0) : satu_read_i64(member, 0);
}

double satu_option_number(const satu_option *field, const void *options) {
  if (field->kind == SATU_OPTION_FLOAT) return satu_read_f32((const uint8_t *)options + field->offset, 0);
  return (double)satu_option_integer(field, options);
}

satu_vector satu_option_list(const satu_option *field, const void *options) {
  const void *member = (const uint8_t *)options + field->offset;
  if (field->kind != SATU_OPTION_STRING) return *(const satu_vector *)member;
  const satu_string *text = member;
  return (satu_vector){.data = (const uint8_t *)text->data, .count = text->size};
}
#endif
