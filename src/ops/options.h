// An operator's options are a struct, and a layout beside it lists the fields: for each its name in the schema, its
// kind, its slot in the file and its default. Reading, writing, dumps and plug-ins all go by that list.
#ifndef SATU_OPS_OPTIONS_H
#define SATU_OPS_OPTIONS_H

#include "wire/schema.h"

typedef union {
  uint8_t bytes[104]; // Strings and lists point into the file.
  int64_t aligned;
} satu_op_options;

typedef enum { SATU_PADDING_SAME, SATU_PADDING_VALID } satu_padding;

// How a field is stored in the file, and which values it may have.
typedef enum {
  // In one byte:
  SATU_OPTION_BOOL,
  SATU_OPTION_INT8,        // An enum of the schema's.
  SATU_OPTION_PADDING,     // satu_padding
  SATU_OPTION_ACTIVATION,  // satu_activation
  SATU_OPTION_CLAMP,       // A satu_activation that only clamps.
  SATU_OPTION_TYPE,        // satu_type
  SATU_OPTION_INPUT_TYPE,  // Of the first input. This and the next three repeat what the tensors say, and have no
                           // member.
  SATU_OPTION_OUTPUT_TYPE, // Of the last output.
  // In four:
  SATU_OPTION_INPUT_COUNT,
  SATU_OPTION_OUTPUT_COUNT,
  SATU_OPTION_INT32,
  SATU_OPTION_FLOAT,
  SATU_OPTION_SUBGRAPH, // An index, which has no default.
  // Otherwise:
  SATU_OPTION_INT64,
  SATU_OPTION_OUTPUT_TENSOR, // Not in the options at all: the index of output 0 in the file.
  SATU_OPTION_SUBGRAPHS,     // A list of indices, which its operator reads into satu_call_options.
  SATU_OPTION_STRING,        // satu_string
  SATU_OPTION_BYTES,         // A satu_vector, as are the rest.
  SATU_OPTION_INT32S,
  SATU_OPTION_FLOATS,
  SATU_OPTION_INT64S,
} satu_option_kind;

typedef struct {
  const char *name;
  uint8_t kind;
  int8_t slot;          // SATU_NO_SLOT for a member that always has its default.
  uint8_t offset, size; // Of the member. An enum's size depends on the target.
  float fallback;
} satu_option;
#define SATU_NO_SLOT (-1)

typedef struct satu_options_layout satu_options_layout;
typedef satu_status satu_options_reader(const satu_options_layout *layout, const satu_schema_operator *source,
                                        void *options, satu_error *err);

struct satu_options_layout {
  satu_options_reader *read; // Named here so that firmware links only the readers that it needs.
  const satu_option *fields;
  size_t count;
  satu_status (*check)(void *options, satu_error *err); // May be NULL. It may derive further members.
#if SATU_ON_HOST
  const char *type; // The struct's name.
#endif
};

// A builtin operator's FlatBuffers table. If the file has none, all fields are zero, as in LiteRT.
satu_options_reader satu_read_table_options;
// A custom operator's FlexBuffer map, in which a field's name is its key.
satu_options_reader satu_read_map_options;
// MediaPipe's operators store a C struct of int32, in which a field's slot is its position.
satu_options_reader satu_read_struct_options;

// Checks a number as the field's kind demands, and stores it. A float comes as its bits.
satu_status satu_set_option(const satu_option *field, int64_t value, void *options, satu_error *err);

// Fills zeroed options. `layout` is NULL for an operator that has none.
static inline satu_status satu_read_options(const satu_options_layout *layout, const satu_schema_operator *source,
                                            void *options, satu_error *err) {
  if (!layout) return SATU_OK;
  SATU_TRY(layout->read(layout, source, options, err));
  return layout->check ? layout->check(options, err) : SATU_OK;
}

#if SATU_ON_HOST
// Leaves out of firmware what only a host needs. It ends an initializer, with no comma after it.
#define SATU_ON_HOSTS(...) __VA_ARGS__
#else
#define SATU_ON_HOSTS(...)
#endif

#define SATU_MEMBER(type, member) .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)

// A field of a table or a struct, with a default of zero or with another.
#define SATU_FIELD(type, member, of_kind, at, label) SATU_FIELD_OR(type, member, of_kind, at, label, 0)
#define SATU_FIELD_OR(type, member, of_kind, at, label, otherwise)                                   \
  {                                                                                                  \
    .kind = SATU_OPTION_##of_kind, .slot = (at), SATU_MEMBER(type, member), .fallback = (otherwise), \
    SATU_ON_HOSTS(.name = (label))                                                                   \
  }
// The same for a map.
#define SATU_KEY(type, member, of_kind, key) SATU_KEY_OR(type, member, of_kind, key, 0)
#define SATU_KEY_OR(type, member, of_kind, key, otherwise) \
  { .name = (key), .kind = SATU_OPTION_##of_kind, SATU_MEMBER(type, member), .fallback = (otherwise) }
// One axis of a list that a Flex operator has for its window.
#define SATU_KEY_ITEM(type, member, key, axis) \
  { .name = (key), .kind = SATU_OPTION_INT32, .slot = (axis), SATU_MEMBER(type, member) }
// A member that no file sets.
#define SATU_FIXED(type, member, of_kind, value) SATU_FIELD_OR(type, member, of_kind, SATU_NO_SLOT, #member, value)
// A field without a member.
#define SATU_IMPLIED(of_kind, at, label) \
  { .kind = SATU_OPTION_##of_kind, .slot = (at), SATU_ON_HOSTS(.name = (label)) }

// A layout, stored as a `table`, a `map` or a `struct`.
#define SATU_LAYOUT(stored, of_type, list, checker)                                                        \
  {                                                                                                        \
    .read = satu_read_##stored##_options, .fields = (list), .count = SATU_COUNT(list), .check = (checker), \
    SATU_ON_HOSTS(.type = #of_type)                                                                        \
  }
// That of options which only satu sets.
#define SATU_OWN_LAYOUT(of_type) \
  { .read = satu_read_table_options, SATU_ON_HOSTS(.type = #of_type) }

static inline bool satu_option_is_list(const satu_option *field) { return field->kind >= SATU_OPTION_STRING; }

static inline size_t satu_option_item_size(const satu_option *field) {
  return field->kind == SATU_OPTION_BYTES ? 1 : field->kind == SATU_OPTION_INT64S ? 8 : 4;
}

static inline bool satu_option_is_word(const satu_option *field) {
  return field->kind >= SATU_OPTION_INPUT_COUNT && field->kind <= SATU_OPTION_SUBGRAPH;
}

#if SATU_ON_HOST
// Whether the field is both in the file and in the struct.
static inline bool satu_option_is_stated(const satu_option *field) {
  return field->slot != SATU_NO_SLOT && field->size > 0;
}

// A member's value, by its kind. A string comes as a list of bytes.
int64_t satu_option_integer(const satu_option *field, const void *options);
double satu_option_number(const satu_option *field, const void *options);
satu_vector satu_option_list(const satu_option *field, const void *options);
#endif

#endif
