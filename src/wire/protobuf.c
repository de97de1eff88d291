#include "wire/protobuf.h"

enum { PROTO_VARINT, PROTO_FIXED64, PROTO_BYTES, PROTO_FIXED32 = 5, PROTO_LONGEST_VARINT = 10 };

static bool proto_break(satu_proto *message) {
  *message = (satu_proto){.broken = true};
  return false;
}

static bool proto_take(satu_proto *message, uint64_t count, satu_vector *bytes) {
  if (count > message->rest.count) return proto_break(message);
  *bytes = (satu_vector){.data = message->rest.data, .count = (size_t)count};
  message->rest = (satu_vector){.data = bytes->data + count, .count = message->rest.count - bytes->count};
  return true;
}

bool satu_proto_varint(satu_proto *list, uint64_t *value) {
  if (list->rest.count == 0) return false;
  *value = 0;
  satu_vector byte;
  for (int i = 0; i < PROTO_LONGEST_VARINT && proto_take(list, 1, &byte); i++) {
    *value |= (uint64_t)(*byte.data & 0x7f) << 7 * i;
    if (*byte.data < 0x80) return true;
  }
  return proto_break(list);
}

bool satu_proto_next(satu_proto *message, satu_proto_field *field) {
  uint64_t key;
  if (!satu_proto_varint(message, &key)) return false;
  if (key > UINT32_MAX) return proto_break(message);
  *field = (satu_proto_field){.number = (uint32_t)(key >> 3)};
  const uint64_t encoding = key & 7;
  if (encoding == PROTO_VARINT || encoding == PROTO_BYTES) {
    if (!satu_proto_varint(message, &field->value)) return proto_break(message);
    return encoding == PROTO_VARINT || proto_take(message, field->value, &field->bytes);
  }
  satu_vector bits;
  if ((encoding != PROTO_FIXED32 && encoding != PROTO_FIXED64) ||
      !proto_take(message, encoding == PROTO_FIXED32 ? 4 : 8, &bits))
    return proto_break(message);
  memcpy(&field->value, bits.data, bits.count);
  return true;
}
