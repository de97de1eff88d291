#include "wire/flexbuffer.h"

enum { FLEX_INT = 1, FLEX_UINT, FLEX_FLOAT, FLEX_STRING = 5, FLEX_INDIRECT_INT, FLEX_INDIRECT_UINT };
enum { FLEX_INDIRECT_FLOAT = 8, FLEX_MAP, FLEX_VECTOR, FLEX_INTEGERS, FLEX_REALS = 13, FLEX_PAIR = 16 };
enum { FLEX_BLOB = 25, FLEX_BOOL, FLEX_BOOLS = 36 };

// Positions are unsigned and offsets point backwards, so a bad one wraps to a position that this refuses.
static bool flex_holds(satu_vector bytes, uint64_t at, uint64_t size) {
  return at <= bytes.count && size <= bytes.count - at;
}

static uint64_t flex_unsigned(satu_vector bytes, uint64_t at, size_t width) {
  uint64_t value = 0;
  if (width > sizeof value || !flex_holds(bytes, at, width)) return UINT64_MAX / 2;
  memcpy(&value, bytes.data + at, width);
  return value;
}

static int64_t flex_signed(uint64_t bits, size_t width) {
  const uint64_t sign = UINT64_C(1) << (8 * width - 1);
  return (int64_t)((bits ^ sign) - sign);
}

static uint64_t flex_follow(satu_vector bytes, uint64_t at, size_t width) {
  return at - flex_unsigned(bytes, at, width);
}

static size_t flex_width(uint8_t packed_type) { return (size_t)1 << (packed_type & 3); }

satu_status satu_flex_open(satu_vector bytes, satu_flex_map *map, satu_error *err) {
  *map = (satu_flex_map){.bytes = bytes};
  if (bytes.count == 0) return SATU_OK;
  if (bytes.count >= 3 && bytes.data[bytes.count - 2] >> 2 == FLEX_MAP) {
    const size_t root_width = bytes.data[bytes.count - 1], width = flex_width(bytes.data[bytes.count - 2]);
    const uint64_t values = flex_follow(bytes, (uint64_t)bytes.count - 2 - root_width, root_width);
    const uint64_t count = flex_unsigned(bytes, values - width, width);
    const uint64_t key_width = flex_unsigned(bytes, values - 2 * width, width);
    const uint64_t keys = flex_follow(bytes, values - 3 * width, width);
    if (count <= bytes.count && key_width <= 8 && flex_holds(bytes, values, count * (width + 1)) &&
        flex_holds(bytes, keys, count * key_width)) {
      *map = (satu_flex_map){.bytes = bytes,
                             .values = (size_t)values,
                             .keys = (size_t)keys,
                             .count = (size_t)count,
                             .value_width = width,
                             .key_width = (size_t)key_width};
      return SATU_OK;
    }
  }
  return satu_fail(err, SATU_INVALID_MODEL, "its options are not a valid FlexBuffer map");
}

// Gives where the key's value is stored and its packed type, or false.
static bool flex_find(const satu_flex_map *map, const char *key, uint64_t *at, uint8_t *packed_type) {
  const size_t size = strlen(key) + 1;
  for (size_t i = 0; i < map->count; i++) {
    const uint64_t name = flex_follow(map->bytes, map->keys + i * map->key_width, map->key_width);
    if (!flex_holds(map->bytes, name, size) || memcmp(map->bytes.data + name, key, size) != 0) continue;
    *at = map->values + i * map->value_width;
    *packed_type = map->bytes.data[map->values + map->count * map->value_width + i];
    return true;
  }
  return false;
}

// Leaves *number alone unless the value at `at`, in a list of this width, is one.
static bool flex_read_number(satu_vector bytes, uint64_t at, size_t width, uint8_t packed_type, double *number) {
  int type = packed_type >> 2;
  if (type >= FLEX_INDIRECT_INT && type <= FLEX_INDIRECT_FLOAT) {
    at = flex_follow(bytes, at, width);
    width = flex_width(packed_type);
    type += FLEX_INT - FLEX_INDIRECT_INT;
  }
  if (!flex_holds(bytes, at, width)) return false;
  const uint64_t bits = flex_unsigned(bytes, at, width);
  if (type == FLEX_INT)
    *number = (double)flex_signed(bits, width);
  else if (type == FLEX_UINT || type == FLEX_BOOL)
    *number = (double)bits;
  else if (type == FLEX_FLOAT && width >= 4)
    *number = width == 4 ? satu_read_f32(&bits, 0) : satu_read_f64(&bits, 0);
  else
    return false;
  return true;
}

double satu_flex_number(const satu_flex_map *map, const char *key, double fallback) {
  uint64_t at;
  uint8_t packed_type;
  if (flex_find(map, key, &at, &packed_type))
    flex_read_number(map->bytes, at, map->value_width, packed_type, &fallback);
  return fallback;
}

int32_t satu_flex_int(const satu_flex_map *map, const char *key, int32_t fallback) {
  const double value = satu_flex_number(map, key, fallback);
  return value >= INT32_MAX ? INT32_MAX : value > INT32_MIN ? (int32_t)value : INT32_MIN;
}

// Follows the offset at `at` to something whose length lies before it. `data` is NULL if that leaves the buffer.
static satu_vector flex_sized(satu_vector bytes, uint64_t at, size_t offset_width, uint8_t packed_type,
                              size_t item_size) {
  const uint64_t start = flex_follow(bytes, at, offset_width);
  const uint64_t count = flex_unsigned(bytes, start - flex_width(packed_type), flex_width(packed_type));
  if (count > bytes.count || !flex_holds(bytes, start, count * item_size)) return (satu_vector){0};
  return (satu_vector){.data = bytes.data + start, .count = (size_t)count};
}

satu_string satu_flex_string(const satu_flex_map *map, const char *key) {
  uint64_t at;
  uint8_t packed_type;
  satu_vector text = {0};
  if (flex_find(map, key, &at, &packed_type) && packed_type >> 2 == FLEX_STRING)
    text = flex_sized(map->bytes, at, map->value_width, packed_type, 1);
  return (satu_string){text.data ? (const char *)text.data : "", text.count};
}

satu_flex_list satu_flex_integers(const satu_flex_map *map, const char *key) {
  uint64_t at;
  uint8_t packed_type;
  if (!flex_find(map, key, &at, &packed_type) || packed_type >> 2 != FLEX_INTEGERS) return (satu_flex_list){.width = 1};
  const size_t width = flex_width(packed_type);
  return (satu_flex_list){.items = flex_sized(map->bytes, at, map->value_width, packed_type, width), .width = width};
}

int64_t satu_flex_item(satu_flex_list list, size_t index) {
  return flex_signed(
      flex_unsigned((satu_vector){list.items.data, list.items.count * list.width}, index * list.width, list.width),
      list.width);
}

satu_vector satu_flex_root_bytes(satu_vector bytes, size_t index) {
  if (bytes.count < 3 || bytes.data[bytes.count - 2] >> 2 != FLEX_VECTOR) return (satu_vector){0};
  const uint8_t root_type = bytes.data[bytes.count - 2], root_width = bytes.data[bytes.count - 1];
  const size_t width = flex_width(root_type);
  const satu_vector root = flex_sized(bytes, (uint64_t)bytes.count - 2 - root_width, root_width, root_type, width + 1);
  if (index >= root.count) return (satu_vector){0};
  const uint8_t packed_type = root.data[root.count * width + index]; // The items' types follow them.
  if (packed_type >> 2 != FLEX_STRING && packed_type >> 2 != FLEX_BLOB) return (satu_vector){0};
  return flex_sized(bytes, (size_t)(root.data - bytes.data) + index * width, width, packed_type, 1);
}

bool satu_flex_has(const satu_flex_map *map, const char *key) {
  uint64_t at;
  uint8_t packed_type;
  return flex_find(map, key, &at, &packed_type);
}

bool satu_flex_read_number(const satu_flex_map *map, const char *key, double *number) {
  uint64_t at;
  uint8_t packed_type;
  return flex_find(map, key, &at, &packed_type) &&
         flex_read_number(map->bytes, at, map->value_width, packed_type, number);
}

// A vector has a type for each item after them all, or one for all. Of the latter, those of 2 to 4 have no length.
bool satu_flex_read_numbers(const satu_flex_map *map, const char *key, double *numbers, size_t capacity,
                            size_t *count) {
  uint64_t at;
  uint8_t packed_type;
  if (!flex_find(map, key, &at, &packed_type)) return false;
  const int type = packed_type >> 2;
  const bool mixed = type == FLEX_VECTOR, fixed = type >= FLEX_PAIR && type < FLEX_BLOB;
  if (!mixed && !fixed && type != FLEX_BOOLS && (type < FLEX_INTEGERS || type > FLEX_REALS)) return false;
  const int common = type == FLEX_BOOLS ? FLEX_BOOL : FLEX_INT + (type - (fixed ? FLEX_PAIR : FLEX_INTEGERS)) % 3;
  const size_t width = flex_width(packed_type);
  const uint64_t start = flex_follow(map->bytes, at, map->value_width);
  const uint64_t length =
      fixed ? 2 + (uint64_t)(type - FLEX_PAIR) / 3 : flex_unsigned(map->bytes, start - width, width);
  if (length > capacity || length > map->bytes.count || !flex_holds(map->bytes, start, length * (width + mixed)))
    return false;
  for (size_t i = 0; i < length; i++) {
    const uint8_t item_type = mixed ? map->bytes.data[start + length * width + i] : (uint8_t)(common << 2);
    if (!flex_read_number(map->bytes, start + i * width, width, item_type, &numbers[i])) return false;
  }
  *count = (size_t)length;
  return true;
}

satu_vector satu_flex_read_bytes(const satu_flex_map *map, const char *key) {
  uint64_t at;
  uint8_t packed_type;
  if (!flex_find(map, key, &at, &packed_type) || (packed_type >> 2 != FLEX_STRING && packed_type >> 2 != FLEX_BLOB))
    return (satu_vector){0};
  return flex_sized(map->bytes, at, map->value_width, packed_type, 1);
}
