// Other names for operators: TensorFlow's, which a file calls FlexNAME, and StableHLO's element-wise ones.
// aliases.def lists them. A node under an alias is a node of that operator, so it gets the same passes and kernels.
#ifndef SATU_OPS_ALIAS_H
#define SATU_OPS_ALIAS_H

#include "ops/op.h"

// Where one field of the options comes from.
typedef struct {
  const char *name; // Of an attribute in the NodeDef, or NULL for none.
  int8_t item;      // If that is a window's list, with an item for each axis.
  float fallback;   // If not 0, it replaces the field's own default.
} satu_attribute;

// Attributes are in the order of the slots of a builtin's fields. The fields of a map are in their own order, and each
// past the end of the list reads the attribute of its own name.
typedef struct {
  const char *name; // After "Flex", or NULL.
  int16_t code, id;
  uint8_t attribute_count;
  const satu_attribute *attributes;
  const char *condition; // NULL, or an attribute that must be true for this row to apply.
} satu_alias;

extern const satu_alias satu_aliases[]; // It ends with code 0.

const satu_alias *satu_alias_find(const satu_schema_operator *source); // NULL if there is none.

// As satu_read_options, with the layout of the alias's operator.
satu_status satu_read_alias_options(const satu_alias *alias, const satu_options_layout *layout,
                                    const satu_schema_operator *source, void *options, satu_error *err);

#endif
