// Bounds-checked look-ups in a FlexBuffer, the usual form of a custom operator's options.
#ifndef SATU_WIRE_FLEXBUFFER_H
#define SATU_WIRE_FLEXBUFFER_H

#include "base/status.h"
#include "wire/flatbuffer.h"

typedef struct {
  satu_vector bytes;
  size_t values, keys, count, value_width, key_width;
} satu_flex_map;

// No bytes make an empty map.
satu_status satu_flex_open(satu_vector bytes, satu_flex_map *map, satu_error *err);

// A missing key, or a value of another kind, gives the fallback. Integers, floats and bools are all numbers.
double satu_flex_number(const satu_flex_map *map, const char *key, double fallback);
int32_t satu_flex_int(const satu_flex_map *map, const char *key, int32_t fallback); // Saturated.
satu_string satu_flex_string(const satu_flex_map *map, const char *key);            // Empty as the fallback.

// A typed vector of integers. It is empty for a missing key, or a value of another kind.
typedef struct {
  satu_vector items;
  size_t width;
} satu_flex_list;
satu_flex_list satu_flex_integers(const satu_flex_map *map, const char *key);
int64_t satu_flex_item(satu_flex_list list, size_t index);

// For a reader that tells a missing value from a wrong one. Either gives false, or bytes whose `data` is NULL.
bool satu_flex_has(const satu_flex_map *map, const char *key);
bool satu_flex_read_number(const satu_flex_map *map, const char *key, double *number);
bool satu_flex_read_numbers(const satu_flex_map *map, const char *key, double *numbers, size_t capacity, size_t *count);
satu_vector satu_flex_read_bytes(const satu_flex_map *map, const char *key); // A string or a blob.

// A string or a blob in a buffer whose root is a vector. `data` is NULL if there is none.
satu_vector satu_flex_root_bytes(satu_vector bytes, size_t index);

#endif
