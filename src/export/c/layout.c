#include "export/c/layout.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const satu_c_target layout_targets[] = {
    {"cortex-m0", 4, true},  {"cortex-m0plus", 4, true}, {"cortex-m3", 4, true},         {"cortex-m4", 4, true},
    {"cortex-m7", 4, true},  {"cortex-m23", 4, true},    {"cortex-m33", 4, true},        {"cortex-m55", 4, true},
    {"cortex-m85", 4, true}, {"rv32", 4, false},         {"host", sizeof(void *), false}};

satu_status satu_c_find_target(const char *name, const satu_c_target **target, satu_error *err) {
  for (*target = layout_targets; *target < layout_targets + SATU_COUNT(layout_targets); ++*target)
    if (strcmp(name, (*target)->name) == 0) return SATU_OK;
  satu_error_set(err, "unknown target \"%.100s\": the choices are", name);
  for (size_t i = 0; i < SATU_COUNT(layout_targets); i++)
    satu_error_append(err, "%s %s", i > 0 ? "," : "", layout_targets[i].name);
  return SATU_INVALID_ARGUMENT;
}

enum { LAYOUT_HOST, LAYOUT_TARGET, LAYOUT_SIDES };
typedef enum {
  LAYOUT_SIGNED,
  LAYOUT_UNSIGNED,
  LAYOUT_SIZE,
  LAYOUT_REAL,
  LAYOUT_POINTER,
  LAYOUT_ARRAY,
  LAYOUT_STRUCT,
  LAYOUT_UNION
} layout_kind;

typedef struct satu_c_type layout_type;
typedef struct layout_field layout_field;

struct layout_field {
  layout_field *next;
  satu_string name; // Empty for an anonymous struct or union.
  const layout_type *type;
  size_t offset; // On the host.
};

struct satu_c_type {
  layout_kind kind;
  size_t size[LAYOUT_SIDES], alignment[LAYOUT_SIDES];
  const layout_type *element; // Of an array, or of the flexible array that ends a struct.
  size_t count;               // 0 for a flexible array.
  layout_field *fields;
  satu_string name; // These two, in the list of known types.
  layout_type *next;
};

// The parsers yield NULL or false for what they cannot read.

static layout_type *layout_new(satu_c_layouts *l, layout_kind kind, size_t host, size_t target) {
  layout_type *type = SATU_TAKE(&l->index->region, layout_type, 1);
  if (type)
    *type = (layout_type){
        .kind = kind, .size = {host, target}, .alignment = {satu_max_size(host, 1), satu_max_size(target, 1)}};
  return type;
}

static layout_type *layout_word(satu_c_layouts *l, layout_kind kind) {
  return layout_new(l, kind, sizeof(void *), l->target->word);
}

static bool layout_evaluate(const satu_c_layouts *l, satu_string *text, int precedence, int64_t *value);

// Finds one constant in the body of an enum or, with an empty name, the one of largest magnitude.
static bool layout_enumerate(const satu_c_layouts *l, satu_string body, satu_string name, int64_t *value) {
  *value = 0;
  for (int64_t next = 0; satu_c_peek(body).size > 0; next++, satu_c_next(&body)) {
    const satu_string constant = satu_c_next(&body);
    if (!satu_c_is_name(constant) || (satu_c_accept(&body, "=") && !layout_evaluate(l, &body, 0, &next))) return false;
    const bool found = satu_string_equal(constant, name);
    *value = found ? next : satu_max(*value, next < 0 ? -2 * next - 1 : next);
    if (found) return true;
  }
  return name.size == 0;
}

static bool layout_evaluate_term(const satu_c_layouts *l, satu_string *text, int64_t *value) {
  const satu_string token = satu_c_next(text);
  if (satu_c_is(token, "(")) return layout_evaluate(l, text, 0, value) && satu_c_accept(text, ")");
  if (satu_c_is(token, "-")) {
    const bool read = layout_evaluate_term(l, text, value);
    *value = -*value;
    return read;
  }
  char *end;
  *value = strtoll(token.data, &end, 0);
  if (token.size == 0 || !satu_c_is_name(token)) return token.size > 0 && end > token.data;
  const satu_c_item *macro = satu_c_find_kind(l->index, token, SATU_C_MACRO);
  const satu_c_item *item = macro ? macro : satu_c_find_kind(l->index, token, SATU_C_TYPE);
  satu_string body = item ? item->text : (satu_string){"", 0};
  for (int i = 0; macro && i < 3; i++) satu_c_next(&body);
  if (macro) return layout_evaluate(l, &body, 0, value) && satu_c_peek(body).size == 0;
  satu_c_until(&body, "{");
  return satu_c_accept(&body, "{") && layout_enumerate(l, satu_c_until(&body, "}"), token, value);
}

static bool layout_evaluate(const satu_c_layouts *l, satu_string *text, int precedence, int64_t *value) {
  static const char *const operators[] = {"<", "+-", "*/"};
  if (precedence == SATU_COUNT(operators)) return layout_evaluate_term(l, text, value);
  if (!layout_evaluate(l, text, precedence + 1, value)) return false;
  for (satu_string token; (token = satu_c_peek(*text)).size == 1 && strchr(operators[precedence], token.data[0]);) {
    const char sign = satu_c_next(text).data[0];
    int64_t right;
    if ((sign == '<' && !satu_c_accept(text, "<")) || !layout_evaluate(l, text, precedence + 1, &right)) return false;
    if (sign == '/' && right == 0) return false;
    *value = sign == '<'   ? *value << right
             : sign == '*' ? *value * right
             : sign == '/' ? *value / right
                           : *value + (sign == '+' ? right : -right);
  }
  return true;
}

static const layout_type *layout_parse_dimensions(satu_c_layouts *l, satu_string *text, const layout_type *element) {
  if (!element || !satu_c_accept(text, "[")) return element;
  int64_t count = 0;
  if (!satu_c_accept(text, "]") && !(layout_evaluate(l, text, 0, &count) && satu_c_accept(text, "]"))) return NULL;
  element = layout_parse_dimensions(l, text, element);
  layout_type *array = element ? layout_new(l, LAYOUT_ARRAY, 0, 0) : NULL;
  if (!array) return NULL;
  array->element = element;
  array->count = (size_t)count;
  for (int side = 0; side < LAYOUT_SIDES; side++) {
    array->size[side] = array->count * element->size[side];
    array->alignment[side] = element->alignment[side];
  }
  return array;
}

static const layout_type *layout_named(satu_c_layouts *l, satu_string name);
static const layout_type *layout_parse_record(satu_c_layouts *l, layout_kind kind, satu_string body);

// What comes before the declarators. A named type is looked up only when needed, since a pointer may lead to itself.
typedef struct {
  const layout_type *type;
  satu_string name;
} layout_base;

static layout_base layout_parse_base(satu_c_layouts *l, satu_string *text) {
  satu_c_accept(text, "const");
  satu_string word = satu_c_next(text);
  const bool constants = satu_c_is(word, "enum"), overlaid = satu_c_is(word, "union");
  if (!constants && !overlaid && !satu_c_is(word, "struct")) return (layout_base){NULL, word};
  if (satu_c_is_name(satu_c_peek(*text))) word = satu_c_next(text);
  if (!satu_c_accept(text, "{")) return (layout_base){NULL, word};
  const satu_string body = satu_c_until(text, "}");
  satu_c_next(text);
  if (!constants) return (layout_base){layout_parse_record(l, overlaid ? LAYOUT_UNION : LAYOUT_STRUCT, body)};
  int64_t largest;
  if (!layout_enumerate(l, body, (satu_string){0}, &largest)) return (layout_base){0};
  const size_t least = largest <= UINT8_MAX ? 1 : largest <= UINT16_MAX ? 2 : 4;
  return (layout_base){layout_new(l, LAYOUT_SIGNED, sizeof(layout_kind), l->target->short_enums ? least : 4)};
}

static const layout_type *layout_parse_declarator(satu_c_layouts *l, layout_base base, satu_string text,
                                                  satu_string *name) {
  bool pointer = false;
  while (satu_c_accept(&text, "(") || satu_c_accept(&text, "const") || satu_c_is(satu_c_peek(text), "*"))
    pointer |= satu_c_accept(&text, "*");
  *name = satu_c_next(&text);
  if (pointer && satu_c_accept(&text, ")")) return layout_word(l, LAYOUT_POINTER);
  const layout_type *type = pointer ? layout_word(l, LAYOUT_POINTER) : base.type;
  if (!type && base.name.size > 0) type = layout_named(l, base.name);
  type = layout_parse_dimensions(l, &text, type);
  return satu_c_peek(text).size == 0 ? type : NULL;
}

static const layout_type *layout_parse_record(satu_c_layouts *l, layout_kind kind, satu_string body) {
  layout_type *record = layout_new(l, kind, 0, 0);
  if (!record) return NULL;
  for (layout_field **tail = &record->fields; satu_c_peek(body).size > 0;) {
    const layout_base base = layout_parse_base(l, &body);
    do {
      layout_field *field = *tail = SATU_TAKE(&l->index->region, layout_field, 1);
      if (field) field->type = layout_parse_declarator(l, base, satu_c_until(&body, ",;"), &field->name);
      if (!field || !field->type) return NULL;
      tail = &field->next;
      for (int side = LAYOUT_SIDES - 1; side >= 0; side--) {
        field->offset = kind == LAYOUT_UNION ? 0 : satu_round_up(record->size[side], field->type->alignment[side]);
        record->size[side] = satu_max_size(record->size[side], field->offset + field->type->size[side]);
        record->alignment[side] = satu_max_size(record->alignment[side], field->type->alignment[side]);
      }
      if (field->type->kind == LAYOUT_ARRAY && field->type->count == 0) record->element = field->type->element;
    } while (satu_c_is(satu_c_next(&body), ","));
  }
  for (int side = 0; side < LAYOUT_SIDES; side++)
    record->size[side] = satu_round_up(record->size[side], record->alignment[side]);
  return record;
}

static const layout_type *layout_parse_named(satu_c_layouts *l, satu_string name) {
  static const struct {
    const char *name;
    layout_kind kind;
    size_t size; // 0: that of a pointer.
  } basics[] = {{"bool", LAYOUT_UNSIGNED, 1},     {"char", LAYOUT_UNSIGNED, 1},  {"int8_t", LAYOUT_SIGNED, 1},
                {"uint8_t", LAYOUT_UNSIGNED, 1},  {"int16_t", LAYOUT_SIGNED, 2}, {"uint16_t", LAYOUT_UNSIGNED, 2},
                {"int", LAYOUT_SIGNED, 4},        {"int32_t", LAYOUT_SIGNED, 4}, {"unsigned", LAYOUT_UNSIGNED, 4},
                {"uint32_t", LAYOUT_UNSIGNED, 4}, {"int64_t", LAYOUT_SIGNED, 8}, {"uint64_t", LAYOUT_UNSIGNED, 8},
                {"float", LAYOUT_REAL, 4},        {"double", LAYOUT_REAL, 8},    {"size_t", LAYOUT_SIZE, 0},
                {"ptrdiff_t", LAYOUT_SIGNED, 0}};
  for (size_t i = 0; i < SATU_COUNT(basics); i++)
    if (satu_c_is(name, basics[i].name))
      return basics[i].size ? layout_new(l, basics[i].kind, basics[i].size, basics[i].size)
                            : layout_word(l, basics[i].kind);
  if (name.size > 0 && name.data[name.size - 1] == '*') return layout_word(l, LAYOUT_POINTER);
  for (const satu_c_name *entry = NULL; (entry = satu_c_find(l->index, name, entry));) {
    satu_string text = l->index->items[entry->item].text, declared;
    const bool alias = satu_c_accept(&text, "typedef");
    const layout_base base = layout_parse_base(l, &text);
    if (satu_string_equal(base.name, name)) continue; // It only announces the struct.
    return alias ? layout_parse_declarator(l, base, satu_c_until(&text, ";"), &declared) : base.type;
  }
  return NULL;
}

static const layout_type *layout_named(satu_c_layouts *l, satu_string name) {
  for (const layout_type *type = l->known; type; type = type->next)
    if (satu_string_equal(type->name, name)) return type;
  const layout_type *parsed = layout_parse_named(l, name);
  layout_type *type = parsed ? satu_region_copy(&l->index->region, parsed, sizeof *parsed) : NULL;
  if (!type) return NULL;
  type->name = name;
  type->next = l->known;
  return l->known = type;
}

// Also gives the number of elements: of the flexible array if there is one, or else of the type itself.
static satu_status layout_measure(satu_c_layouts *l, const char *name, size_t bytes, const layout_type **result,
                                  size_t *count, satu_error *err) {
  const layout_type *type = *result = layout_named(l, satu_string_of(name));
  const bool flexible = type && type->kind == LAYOUT_STRUCT && type->element;
  const size_t head = flexible ? type->size[LAYOUT_HOST] : 0;
  const size_t unit = type ? (flexible ? type->element : type)->size[LAYOUT_HOST] : 0;
  if (unit == 0 || bytes < head || (bytes - head) % unit != 0)
    return satu_fail(err, SATU_UNSUPPORTED, "satu cannot lay out %zu bytes of its type %s for another target", bytes,
                     name);
  *count = (bytes - head) / unit;
  return SATU_OK;
}

satu_status satu_c_target_bytes(satu_c_layouts *layouts, const char *name, size_t bytes, size_t *result,
                                satu_error *err) {
  const layout_type *type;
  size_t count;
  SATU_TRY(layout_measure(layouts, name, bytes, &type, &count, err));
  const size_t size = type->size[LAYOUT_TARGET];
  *result =
      type->kind == LAYOUT_STRUCT && type->element ? size + count * type->element->size[LAYOUT_TARGET] : count * size;
  return SATU_OK;
}

static void layout_print_scalar(const layout_type *type, const uint8_t *data, FILE *out) {
  const size_t size = type->size[LAYOUT_HOST];
  uint64_t bits = 0;
  memcpy(&bits, data, size);
  const size_t spare = (64 - 8 * size) % 64;
  const int64_t number = (int64_t)(bits << spare) >> spare;
  if (type->kind == LAYOUT_REAL) {
    const double real = size == sizeof(float) ? satu_read_f32(data, 0) : satu_read_f64(data, 0);
    if (isfinite(real))
      (void)fprintf(out, "%a%s", real, size == sizeof(float) ? "F" : "");
    else
      (void)fputs(isnan(real) ? "__builtin_nanf(\"\")" : real < 0 ? "-__builtin_inff()" : "__builtin_inff()", out);
  } else if (type->kind == LAYOUT_UNSIGNED) {
    (void)fprintf(out, "%" PRIu64 "%s", bits, bits > INT32_MAX ? "U" : "");
  } else if (number == INT64_MIN) {
    (void)fputs("INT64_MIN", out);
  } else {
    (void)fprintf(out, "%s%" PRId64, type->kind == LAYOUT_SIZE && number < 0 ? "(size_t)" : "", number);
  }
}

static bool layout_is_zero(const uint8_t *data, size_t bytes) {
  return bytes == 0 || (data[0] == 0 && memcmp(data, data + 1, bytes - 1) == 0);
}

static bool layout_print(const layout_type *type, const uint8_t *data, size_t flexible, FILE *out);

// Fields that are zero are left out. A union is printed as its largest member.
static bool layout_print_fields(const layout_type *type, const uint8_t *data, size_t flexible, int *printed,
                                FILE *out) {
  for (const layout_field *field = type->fields; field; field = field->next) {
    const size_t bytes = field->type->size[LAYOUT_HOST];
    if (type->kind == LAYOUT_UNION && bytes < type->size[LAYOUT_HOST]) continue;
    if (bytes > 0 ? layout_is_zero(data + field->offset, bytes) : flexible == 0) continue;
    if (field->name.size > 0)
      (void)fprintf(out, "%s.%.*s = ",
                    *printed == 0  ? ""
                    : *printed % 4 ? ", "
                                   : ",\n    ",
                    (int)field->name.size, field->name.data);
    *printed += field->name.size > 0;
    if (field->name.size > 0 ? !layout_print(field->type, data + field->offset, flexible, out)
                             : !layout_print_fields(field->type, data + field->offset, 0, printed, out))
      return false;
    if (type->kind == LAYOUT_UNION) break;
  }
  return true;
}

static bool layout_print(const layout_type *type, const uint8_t *data, size_t flexible, FILE *out) {
  if (type->kind == LAYOUT_POINTER) return false;
  if (type->kind < LAYOUT_POINTER) {
    layout_print_scalar(type, data, out);
    return true;
  }
  (void)fputc('{', out);
  int printed = 0;
  if (type->kind == LAYOUT_ARRAY && type->element) {
    const size_t step = type->element->size[LAYOUT_HOST], line = type->element->kind < LAYOUT_POINTER ? 12 : 1;
    size_t count = type->count ? type->count : flexible;
    while (type->count && count > 1 && layout_is_zero(data + (count - 1) * step, step)) count--;
    for (size_t i = 0; i < count; i++, printed++) {
      (void)fputs(i == 0 ? "" : i % line ? ", " : ",\n    ", out);
      if (!layout_print(type->element, data + i * step, 0, out)) return false;
    }
  } else if (!layout_print_fields(type, data, flexible, &printed, out)) {
    return false;
  }
  (void)fputs(printed ? "}" : "0}", out);
  return true;
}

satu_status satu_c_print_struct(satu_c_layouts *layouts, const char *name, const void *data, size_t bytes, FILE *out,
                                satu_error *err) {
  const layout_type *type;
  size_t count;
  SATU_TRY(layout_measure(layouts, name, bytes, &type, &count, err));
  if ((type->element || count == 1) && layout_print(type, data, count, out)) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "its parameters, of type %s, cannot be printed", name);
}
