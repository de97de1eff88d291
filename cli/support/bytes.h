// Sizes, runs of bytes, and little-endian numbers at any alignment.
#ifndef SATU_CLI_SUPPORT_BYTES_H
#define SATU_CLI_SUPPORT_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define CLI_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t cli_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cli_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline size_t cli_min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t cli_max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t cli_ceil_div(size_t a, size_t b) { return (a + b - 1) / b; }
static inline size_t cli_round_up(size_t a, size_t b) { return cli_ceil_div(a, b) * b; }

typedef struct {
  const char *data; // Not NUL-terminated.
  size_t size;
} cli_string;

static inline cli_string cli_string_of(const char *text) { return (cli_string){text, strlen(text)}; }

static inline bool cli_string_equal(cli_string a, cli_string b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

// A short text that a function can return.
typedef struct {
  char text[112];
} cli_text;

#define CLI_DEFINE_READ(name, type)                                             \
  static inline type cli_read_##name(const void *base, size_t index) {          \
    type value;                                                                 \
    memcpy(&value, (const uint8_t *)base + index * sizeof value, sizeof value); \
    return value;                                                               \
  }
CLI_DEFINE_READ(u16, uint16_t)
CLI_DEFINE_READ(i32, int32_t)
CLI_DEFINE_READ(u32, uint32_t)
CLI_DEFINE_READ(i64, int64_t)
CLI_DEFINE_READ(f32, float)
CLI_DEFINE_READ(f64, double)

#endif
