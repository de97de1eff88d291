#include "ops/alias.h"

#include "ops/binary/function.h"
#include "ops/check.h"
#include "ops/reduce/combine.h"
#include "ops/unary/function.h"
#include "wire/node_def.h"

#define ALIAS_ROW(row_name, row_code, row_id, when, ...)                    \
  {.name = (row_name),                                                      \
   .code = (row_code),                                                      \
   .id = (row_id),                                                          \
   .attribute_count = SATU_COUNT(((satu_attribute[]){__VA_ARGS__{0}})) - 1, \
   .attributes = (const satu_attribute[]){__VA_ARGS__{0}},                  \
   .condition = (when)},
#define SATU_FLEX(name, id, attributes) ALIAS_ROW(#name, SATU_CODE_CUSTOM, SATU_OP_##id, NULL, attributes)
#define SATU_FLEX_IF(name, condition, id) ALIAS_ROW(#name, SATU_CODE_CUSTOM, SATU_OP_##id, #condition, )
#define SATU_STABLEHLO(code, id, attributes) ALIAS_ROW(NULL, SATU_CODE_STABLEHLO_##code, SATU_OP_##id, NULL, attributes)
#define SATU_FROM(attribute) {.name = #attribute},
#define SATU_FROM_OR(attribute, otherwise) {.name = #attribute, .fallback = (otherwise)},
#define SATU_FROM_AXIS(attribute, axis) {.name = #attribute, .item = (axis)},
#define SATU_ALWAYS(value) {.fallback = (value)},
#define SATU_UNSET {.name = NULL},
const satu_alias satu_aliases[] = {
#include "ops/aliases.def"
    {.code = 0}};

static bool alias_applies(const satu_alias *alias, const satu_schema_operator *source) {
  static const satu_string prefix = {.data = "Flex", .size = 4};
  const satu_string name = source->custom_name;
  if (alias->code != source->code || !alias->name) return alias->code == source->code;
  if (name.size < prefix.size || memcmp(name.data, prefix.data, prefix.size) != 0 ||
      !satu_string_equal((satu_string){name.data + prefix.size, name.size - prefix.size}, satu_string_of(alias->name)))
    return false;
  satu_attribute_value value;
  return !alias->condition ||
         (satu_find_attribute(source->custom_options, alias->condition, &value, NULL) == SATU_OK && value.items[0]);
}

const satu_alias *satu_alias_find(const satu_schema_operator *source) {
  for (const satu_alias *alias = satu_aliases; alias->code != 0; alias++)
    if (alias_applies(alias, source)) return alias;
  return NULL;
}

// TensorFlow spells out what the operators' options number.
static satu_status alias_number_word(const char *name, satu_string word, int64_t *number, satu_error *err) {
  static const struct {
    const char *word;
    int number;
  } words[] = {{"SAME", SATU_PADDING_SAME},
               {"VALID", SATU_PADDING_VALID},
               {"REFLECT", 0},
               {"SYMMETRIC", 1},
               {"bilinear", 0},
               {"nearest", 1},
               {"NHWC", 0},
               {"NDHWC", 0}};
  for (size_t i = 0; i < SATU_COUNT(words); i++) {
    *number = words[i].number;
    if (satu_string_equal(word, satu_string_of(words[i].word))) return SATU_OK;
  }
  return satu_fail(err, SATU_UNSUPPORTED, "the %s \"%.*s\" is not implemented", name, (int)satu_min_size(word.size, 40),
                   word.data);
}

static satu_status alias_pick_item(const satu_attribute *attribute, const satu_attribute_value *value, int64_t *number,
                                   satu_error *err) {
  const size_t item = (size_t)attribute->item;
  if (item > 0) {
    SATU_REQUIRE(value->count > item + 1 && value->count <= SATU_ATTRIBUTE_ITEMS, err, "its %s has %zu items",
                 attribute->name, value->count);
    if (value->items[0] != 1 || value->items[value->count - 1] != 1)
      return satu_fail(err, SATU_UNSUPPORTED, "%s along the batch or the channels is not implemented", attribute->name);
  }
  *number = value->items[item];
  return SATU_OK;
}

static satu_status alias_read_field(const satu_attribute *attribute, const satu_option *field, satu_vector stored,
                                    void *options, satu_error *err) {
  satu_attribute_value value = {0};
  if (attribute->name) SATU_TRY(satu_find_attribute(stored, attribute->name, &value, err));
  if (field->kind == SATU_OPTION_STRING) memcpy((uint8_t *)options + field->offset, &value.text, sizeof value.text);
  if (satu_option_is_list(field)) return SATU_OK;
  const float fallback = attribute->fallback != 0 ? attribute->fallback : field->fallback;
  if (field->kind == SATU_OPTION_FLOAT)
    return satu_set_option(field, satu_float_bits(value.kind == SATU_ATTRIBUTE_REAL ? value.real : fallback), options,
                           err);
  int64_t number = (int32_t)fallback;
  if (value.kind == SATU_ATTRIBUTE_TEXT) SATU_TRY(alias_number_word(attribute->name, value.text, &number, err));
  if (value.kind == SATU_ATTRIBUTE_INTEGERS) SATU_TRY(alias_pick_item(attribute, &value, &number, err));
  SATU_REQUIRE(field->kind == SATU_OPTION_INT64 || (number >= INT32_MIN && number <= INT32_MAX), err,
               "its %s is %lld, which is out of range", attribute->name, (long long)number);
  return satu_set_option(field, number, options, err);
}

// The operators all have their channels last.
static satu_status alias_check_format(satu_vector stored, satu_error *err) {
  satu_attribute_value format;
  int64_t number;
  SATU_TRY(satu_find_attribute(stored, "data_format", &format, err));
  return format.kind == SATU_ATTRIBUTE_TEXT ? alias_number_word("data_format", format.text, &number, err) : SATU_OK;
}

satu_status satu_read_alias_options(const satu_alias *alias, const satu_options_layout *layout,
                                    const satu_schema_operator *source, void *options, satu_error *err) {
  if (alias->name) SATU_TRY(alias_check_format(source->custom_options, err));
  if (!layout) return SATU_OK;
  const bool keyed = layout->read == satu_read_map_options;
  for (size_t i = 0; i < layout->count; i++) {
    const satu_option *field = &layout->fields[i];
    const size_t position = keyed ? i : (size_t)field->slot;
    satu_attribute attribute = {.name = keyed ? field->name : NULL, .item = (int8_t)(keyed ? field->slot : 0)};
    if (position < alias->attribute_count) attribute = alias->attributes[position];
    if (field->size > 0) SATU_TRY(alias_read_field(&attribute, field, source->custom_options, options, err));
  }
  return layout->check ? layout->check(options, err) : SATU_OK;
}
