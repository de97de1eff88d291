// The reader of satu/custom.h.
#include "ops/custom.h"
#include "wire/flexbuffer.h"

#define CUSTOM_OPEN_MAP(map)                                                             \
  satu_flex_map map; /* NOLINT(bugprone-macro-parentheses) */                            \
  SATU_TRY(satu_flex_open((satu_vector){.data = options, .count = size}, &(map), NULL)); \
  if (!satu_flex_has(&(map), key)) return SATU_OK

SATU_OPTION_API satu_status satu_custom_option_number(const void *options, size_t size, const char *key,
                                                      double *value) {
  CUSTOM_OPEN_MAP(map);
  return satu_flex_read_number(&map, key, value) ? SATU_OK : SATU_INVALID_MODEL;
}

SATU_OPTION_API satu_status satu_custom_option_int(const void *options, size_t size, const char *key, int32_t *value) {
  CUSTOM_OPEN_MAP(map);
  double number;
  if (!satu_flex_read_number(&map, key, &number) || !(number >= INT32_MIN && number <= INT32_MAX) ||
      number != (int32_t)number)
    return SATU_INVALID_MODEL;
  *value = (int32_t)number;
  return SATU_OK;
}

SATU_OPTION_API satu_status satu_custom_option_numbers(const void *options, size_t size, const char *key,
                                                       double *values, size_t capacity, size_t *count) {
  CUSTOM_OPEN_MAP(map);
  return satu_flex_read_numbers(&map, key, values, capacity, count) ? SATU_OK : SATU_INVALID_MODEL;
}

SATU_OPTION_API satu_status satu_custom_option_text(const void *options, size_t size, const char *key,
                                                    const char **text, size_t *length) {
  CUSTOM_OPEN_MAP(map);
  const satu_vector bytes = satu_flex_read_bytes(&map, key);
  if (!bytes.data) return SATU_INVALID_MODEL;
  *text = (const char *)bytes.data;
  *length = bytes.count;
  return SATU_OK;
}
