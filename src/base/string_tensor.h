// The layout of string tensors: an int32 count n, n + 1 int32 offsets from the start, then the bytes.
#ifndef SATU_BASE_STRING_TENSOR_H
#define SATU_BASE_STRING_TENSOR_H

#include "base/arith.h"

typedef struct {
  const char *data; // Not NUL-terminated.
  size_t size;
} satu_string;

static inline bool satu_string_equal(satu_string a, satu_string b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline satu_string satu_string_of(const char *text) { return (satu_string){text, strlen(text)}; }

// FNV-1a, for tables in memory. `seed` may be the hash of an earlier part of the key.
static inline uint64_t satu_string_hash(uint64_t seed, satu_string text) {
  uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < text.size; i++) hash = (hash ^ (uint8_t)text.data[i]) * UINT64_C(0x100000001b3);
  return hash ^ hash >> 32;
}

static inline size_t satu_strings_header_size(size_t count) { return (count + 2) * sizeof(int32_t); }

// Files and callers' inputs pass this before any operator sees them.
static inline bool satu_strings_valid(const void *tensor, size_t bytes, size_t count) {
  size_t end = satu_strings_header_size(count);
  if (bytes < end || bytes > INT32_MAX || satu_read_u32(tensor, 0) != count) return false;
  for (size_t i = 0; i <= count; i++) {
    const size_t offset = satu_read_u32(tensor, i + 1);
    if (offset < end || offset > bytes) return false;
    end = offset;
  }
  return true;
}

static inline satu_string satu_strings_at(const void *tensor, size_t index) {
  const size_t begin = satu_read_u32(tensor, index + 1);
  return (satu_string){(const char *)tensor + begin, satu_read_u32(tensor, index + 2) - begin};
}

// Of `count` neighbouring strings together.
static inline size_t satu_strings_length(const void *tensor, size_t first, size_t count) {
  return satu_read_u32(tensor, first + count + 1) - satu_read_u32(tensor, first + 1);
}

// Writing: begin, then append each of the `count` strings in order.
static inline void satu_strings_begin(void *tensor, size_t count) {
  const uint32_t start[2] = {(uint32_t)count, (uint32_t)satu_strings_header_size(count)};
  memcpy(tensor, start, sizeof start);
}

static inline void satu_strings_append(void *tensor, size_t index, satu_string string) {
  const uint32_t begin = satu_read_u32(tensor, index + 1), end = begin + (uint32_t)string.size;
  if (string.size > 0) memcpy((uint8_t *)tensor + begin, string.data, string.size);
  memcpy((uint8_t *)tensor + (index + 2) * sizeof end, &end, sizeof end);
}

#endif
