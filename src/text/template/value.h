// The values of a template, which behave as Python's do. Most are immutable, so slices share their memory.
#ifndef SATU_TEXT_TEMPLATE_VALUE_H
#define SATU_TEXT_TEMPLATE_VALUE_H

#include "text/template/engine.h"

typedef enum {
  JINJA_ABSENT,    // No value at all: an argument that was left out, or a search that found nothing.
  JINJA_UNDEFINED, // `text` is the name that was missing.
  JINJA_NONE,
  JINJA_BOOL, // In `integer`.
  JINJA_INTEGER,
  JINJA_FLOAT,
  JINJA_LONG_INTEGER, // Beyond 64 bits. `text` has its digits, and it can only be printed and tested for equality.
  JINJA_STRING,
  JINJA_LIST, // These four have `items`.
  JINJA_TUPLE,
  JINJA_RANGE,
  JINJA_VIEW,      // Of a dict's keys, values or items.
  JINJA_DICT,      // `items` has `size` pairs of a key and a value, in the order of insertion.
  JINJA_GENERATOR, // What `map` and `select` give. `cell` is the list of items that nobody has taken yet.
  JINJA_NAMESPACE, // `cell` is a dict.
  JINJA_LOOP,
  JINJA_MACRO,
  JINJA_FUNCTION, // A builtin, with the value whose method it is.
} jinja_kind;

typedef struct jinja_value {
  uint8_t kind;
  bool safe;     // A string that has passed the `safe` filter. Jinja escapes HTML in any other that is added to it.
  bool growable; // It starts a block of memory that may have room after it: see satu_jinja_extend.
  uint32_t size;
  union {
    int64_t integer;
    double real;
    const char *text;
    const struct jinja_value *items;
    struct jinja_value *cell;
    struct jinja_loop *loop;
    const struct jinja_macro *macro;
    const struct jinja_function *function;
  };
} jinja_value;

// The arguments of "%.*s" for a string in a message.
#define JINJA_SHOWN(string) (int)((string).size < 1500 ? (string).size : 1500), (string).text

static inline jinja_value jinja_absent(void) { return (jinja_value){.kind = JINJA_ABSENT}; }
static inline jinja_value jinja_none(void) { return (jinja_value){.kind = JINJA_NONE}; }
static inline jinja_value jinja_bool(bool truth) { return (jinja_value){.kind = JINJA_BOOL, .integer = truth}; }
static inline jinja_value jinja_integer(int64_t number) {
  return (jinja_value){.kind = JINJA_INTEGER, .integer = number};
}
static inline jinja_value jinja_float(double number) { return (jinja_value){.kind = JINJA_FLOAT, .real = number}; }
static inline jinja_value jinja_string(const char *text, size_t size) {
  return (jinja_value){.kind = JINJA_STRING, .size = (uint32_t)size, .text = text};
}
static inline jinja_value jinja_word(const char *text) { return jinja_string(text, strlen(text)); }
static inline jinja_value jinja_undefined(jinja_value name) {
  if (name.kind != JINJA_STRING) name = jinja_word("the item");
  return (jinja_value){.kind = JINJA_UNDEFINED, .size = name.size, .text = name.text};
}
static inline jinja_value jinja_empty(jinja_kind kind) {
  static const jinja_value nothing[1];
  return (jinja_value){.kind = kind, .items = nothing};
}

static inline bool jinja_is_whole(jinja_value v) { return v.kind == JINJA_BOOL || v.kind == JINJA_INTEGER; }
static inline bool jinja_is_number(jinja_value v) { return jinja_is_whole(v) || v.kind == JINJA_FLOAT; }
static inline bool jinja_is_indexed(jinja_value v) { return v.kind >= JINJA_STRING && v.kind <= JINJA_RANGE; }
static inline bool jinja_has_items(jinja_value v) { return v.kind >= JINJA_LIST && v.kind <= JINJA_VIEW; }
static inline bool jinja_is_given(jinja_value v) { return v.kind != JINJA_ABSENT && v.kind != JINJA_NONE; }
static inline jinja_value jinja_or(jinja_value v, jinja_value fallback) {
  return v.kind == JINJA_ABSENT ? fallback : v;
}
static inline double jinja_real(jinja_value number) {
  return number.kind == JINJA_FLOAT ? number.real : (double)number.integer;
}

static inline bool jinja_spells(jinja_value string, const char *word) {
  uint32_t i = 0;
  while (i < string.size && word[i] && string.text[i] == word[i]) i++;
  return i == string.size && !word[i];
}

// Bytes of a string, or items of a sequence.
jinja_value satu_jinja_part(jinja_value whole, size_t start, size_t end);

// Takes what was written since `start` out of the output, as a string.
jinja_value satu_jinja_cut(jinja_engine *e, size_t start);

// A string or a sequence followed by another. Adding to one again and again takes linear time and memory.
jinja_value satu_jinja_extend(jinja_engine *e, jinja_value left, jinja_value right);
void satu_jinja_append(jinja_engine *e, jinja_value *list, jinja_value item);
jinja_value satu_jinja_tuple(jinja_engine *e, const jinja_value *items, size_t count);
jinja_value satu_jinja_boxed(jinja_engine *e, jinja_kind kind, jinja_value content); // A generator or a namespace.

jinja_value satu_jinja_dict_get(jinja_engine *e, jinja_value dict, jinja_value key); // Absent if it has no such key.
void satu_jinja_dict_set(jinja_engine *e, jinja_value *dict, jinja_value key,
                         jinja_value value); // Only for a dict that nothing else refers to.
typedef enum { JINJA_KEYS, JINJA_VALUES, JINJA_PAIRS } jinja_view;
jinja_value satu_jinja_dict_list(jinja_engine *e, jinja_value dict, jinja_view view);

const char *satu_jinja_type_name(jinja_value v);
_Noreturn void satu_jinja_wrong_type(jinja_engine *e, jinja_value v, const char *expected);
void satu_jinja_check_defined(jinja_engine *e, jinja_value v);
int64_t satu_jinja_need_integer(jinja_engine *e, jinja_value v);
jinja_value satu_jinja_need_string(jinja_engine *e, jinja_value v);

bool satu_jinja_truth(jinja_value v);
size_t satu_jinja_length(jinja_engine *e, jinja_value v);
jinja_value satu_jinja_list_of(jinja_engine *e, jinja_value iterable); // Uses a generator up.
bool satu_jinja_equal(jinja_engine *e, jinja_value a, jinja_value b);
enum { JINJA_UNORDERED = 2 };
int satu_jinja_order(jinja_engine *e, jinja_value a, jinja_value b); // -1, 0, 1, or JINJA_UNORDERED for a NaN.

// A stable sort. `keys` has a key for each item.
jinja_value satu_jinja_sorted(jinja_engine *e, jinja_value items, jinja_value keys, bool reverse);

#endif
