// A bounds-checked walk over the fields of a protobuf message, with no copies.
//
// Bytes that are no valid field end the walk and mark it, so that callers read a whole message and check once.
#ifndef SATU_WIRE_PROTOBUF_H
#define SATU_WIRE_PROTOBUF_H

#include "wire/flatbuffer.h"

typedef struct {
  satu_vector rest;
  bool broken;
} satu_proto;

typedef struct {
  uint32_t number;
  uint64_t value;    // A varint, or the bits of a fixed-size number.
  satu_vector bytes; // A string, a message or a packed list. `data` is NULL for a number.
} satu_proto_field;

// Both are false at the end. The second reads a packed list.
bool satu_proto_next(satu_proto *message, satu_proto_field *field);
bool satu_proto_varint(satu_proto *list, uint64_t *value);

static inline satu_string satu_proto_text(const satu_proto_field *field) {
  return (satu_string){.data = field->bytes.data ? (const char *)field->bytes.data : "", .size = field->bytes.count};
}

#endif
