// The options of a Flex operator: a FlexBuffer vector of its name in TensorFlow and a NodeDef, which is in protobuf.
#ifndef SATU_WIRE_NODE_DEF_H
#define SATU_WIRE_NODE_DEF_H

#include "base/status.h"
#include "wire/flatbuffer.h"

enum { SATU_ATTRIBUTE_ITEMS = 5 }; // Enough for a window over five axes.

typedef struct {
  enum { SATU_ATTRIBUTE_ABSENT, SATU_ATTRIBUTE_INTEGERS, SATU_ATTRIBUTE_REAL, SATU_ATTRIBUTE_TEXT } kind;
  int64_t items[SATU_ATTRIBUTE_ITEMS]; // One integer or bool, or the start of a list.
  size_t count;                        // Of the whole list.
  float real;
  satu_string text;
} satu_attribute_value;

// An attribute of any other kind counts as absent. Fails if the options are not a NodeDef.
satu_status satu_find_attribute(satu_vector options, const char *name, satu_attribute_value *value, satu_error *err);

#endif
