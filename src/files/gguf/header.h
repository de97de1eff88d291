// The header of a GGUF file: its keys and the records of its tensors, checked and left where they lie.
#ifndef SATU_FILES_GGUF_HEADER_H
#define SATU_FILES_GGUF_HEADER_H

#include "os/file.h"
#include "wire/flatbuffer.h"

enum { SATU_GGUF_MAX_KEYS = 1 << 12, SATU_GGUF_MAX_TENSORS = 1 << 16, SATU_GGUF_MAX_HEADER = 1 << 28 };

typedef enum {
  SATU_GGUF_U8,
  SATU_GGUF_I8,
  SATU_GGUF_U16,
  SATU_GGUF_I16,
  SATU_GGUF_U32,
  SATU_GGUF_I32,
  SATU_GGUF_F32,
  SATU_GGUF_BOOL,
  SATU_GGUF_STRING,
  SATU_GGUF_ARRAY,
  SATU_GGUF_U64,
  SATU_GGUF_I64,
  SATU_GGUF_F64,
} satu_gguf_kind;

// A key and its value, which is an array of `count` items or a single one.
typedef struct {
  satu_string key;
  satu_gguf_kind kind; // Of the items.
  bool array;
  size_t count;
  const uint8_t *items;
} satu_gguf_pair;

typedef struct {
  satu_string name;
  int rank;
  int64_t dim[4];  // Slowest first, unlike in the file.
  uint32_t code;   // GGML's number for the type.
  uint64_t offset; // From the start of the data. It is not checked.
} satu_gguf_tensor;

typedef struct {
  const satu_gguf_pair *pairs;
  const satu_gguf_tensor *tensors;
  size_t pair_count, tensor_count;
  uint64_t data_start;
} satu_gguf;

static inline bool satu_is_gguf(const void *head, size_t size) {
  return size >= 4 && __builtin_memcmp(head, "GGUF", 4) == 0;
}

// The result borrows the bytes, and lives in the region.
satu_status satu_gguf_parse(satu_vector file, satu_region *region, satu_gguf *gguf, satu_error *err);

// The same from an open file, of which it reads little more than the header, into `bytes`.
satu_status satu_gguf_read_header(const satu_file *file, satu_allocation *bytes, satu_region *region, satu_gguf *gguf,
                                  satu_error *err);

const satu_gguf_pair *satu_gguf_find(const satu_gguf *gguf, const char *key); // NULL if it is absent.

// Item `index` of any kind of number. NaN for strings.
double satu_gguf_number_at(const satu_gguf_pair *pair, size_t index);

// The string at *cursor, which starts at the pair's `items` and moves on to the next.
satu_string satu_gguf_next_string(const uint8_t **cursor);

// A single value. A number gives `fallback` if the key is absent and NaN if it is of another kind; a text, no data.
double satu_gguf_number(const satu_gguf *gguf, const char *key, double fallback);
satu_string satu_gguf_text(const satu_gguf *gguf, const char *key);

#endif
