#include "ops/options.h"

#include "ops/check.h"
#include "ops/nn/window.h"
#include "wire/flexbuffer.h"

static void *option_member(const satu_option *field, void *options) { return (uint8_t *)options + field->offset; }

static satu_status option_check_activation(int number, bool clamps, satu_error *err) {
  SATU_REQUIRE(number >= 0 && number <= SATU_ACTIVATION_SIGN_BIT, err, "%d is not a fused activation", number);
  if (number <= SATU_ACTIVATION_RELU6 || !clamps) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the fused activation %s is not implemented",
                   number == SATU_ACTIVATION_TANH ? "TANH" : "SIGN_BIT");
}

// All targets are little-endian, so a narrower member takes the first bytes.
static satu_status option_set_integer(const satu_option *field, int64_t value, void *options, satu_error *err) {
  if (field->kind == SATU_OPTION_BOOL) value = value != 0;
  if (field->kind == SATU_OPTION_TYPE) value = satu_type_from_file((int)value);
  if (field->kind == SATU_OPTION_ACTIVATION || field->kind == SATU_OPTION_CLAMP)
    SATU_TRY(option_check_activation((int)value, field->kind == SATU_OPTION_CLAMP, err));
  if (field->kind == SATU_OPTION_PADDING)
    SATU_REQUIRE(value == SATU_PADDING_SAME || value == SATU_PADDING_VALID, err, "%d is not a kind of padding",
                 (int)value);
  memcpy(option_member(field, options), &value, field->size);
  return SATU_OK;
}

static satu_status option_check_count(int32_t stated, satu_vector tensors, const char *what, satu_error *err) {
  SATU_REQUIRE((size_t)stated == tensors.count, err, "its options count %d %s, but it has %zu", stated, what,
               tensors.count);
  return SATU_OK;
}

static satu_status option_read_slot(const satu_option *field, const satu_schema_operator *source, void *options,
                                    satu_error *err) {
  const bool fixed = field->slot == SATU_NO_SLOT, present = satu_table_present(source->options);
  const satu_table table = fixed ? (satu_table){0} : source->options;
  const int slot = fixed ? 0 : field->slot;
  const float fallback = fixed || present ? field->fallback : 0;
  void *member = option_member(field, options);
  int64_t value = 0;
  switch ((satu_option_kind)field->kind) {
    case SATU_OPTION_FLOAT: *(float *)member = satu_field_f32(table, slot, fallback); return SATU_OK;
    case SATU_OPTION_STRING: *(satu_string *)member = satu_field_string(table, slot); return SATU_OK;
    case SATU_OPTION_BYTES:
    case SATU_OPTION_INT32S:
    case SATU_OPTION_FLOATS:
      *(satu_vector *)member = satu_field_vector(table, slot, field->kind == SATU_OPTION_BYTES ? 1 : 4);
      return SATU_OK;
    case SATU_OPTION_INPUT_COUNT:
      return option_check_count(satu_field_i32(table, slot, 0), source->inputs, "inputs", err);
    case SATU_OPTION_OUTPUT_COUNT:
      return option_check_count(satu_field_i32(table, slot, 0), source->outputs, "outputs", err);
    case SATU_OPTION_INPUT_TYPE:
    case SATU_OPTION_OUTPUT_TYPE: return SATU_OK; // Converters leave these unset, so the tensors count.
    case SATU_OPTION_OUTPUT_TENSOR: value = source->outputs.count ? satu_read_i32(source->outputs.data, 0) : 0; break;
    case SATU_OPTION_SUBGRAPH:
      SATU_REQUIRE(present, err, "it names no subgraph");
      value = satu_field_i32(table, slot, 0);
      break;
    case SATU_OPTION_INT32: value = satu_field_i32(table, slot, (int32_t)fallback); break;
    case SATU_OPTION_INT64: value = satu_field_i64(table, slot, 0); break;
    default: value = satu_field_i8(table, slot, (int)fallback); break;
  }
  return option_set_integer(field, value, options, err);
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
      SATU_TRY(option_set_integer(field, satu_flex_int(&map, field->name, (int32_t)field->fallback), options, err));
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
    SATU_TRY(option_set_integer(field, value, options, err));
  }
  return SATU_OK;
}

satu_status satu_read_options(const satu_options_layout *layout, const satu_schema_operator *source, void *options,
                              satu_error *err) {
  if (!layout) return SATU_OK;
  SATU_TRY(layout->read(layout, source, options, err));
  return layout->check ? layout->check(options, err) : SATU_OK;
}

#if __STDC_HOSTED__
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
