// Files of class names: one to a line, lines that start with their class numbers, or a label map (.pbtxt).
#ifndef SATU_RUNTIME_METADATA_LABELS_H
#define SATU_RUNTIME_METADATA_LABELS_H

#include "base/status.h"
#include "base/string_tensor.h"
#include "os/memory.h"
#include "satu/metadata.h"

// As satu_label_file_parse, into a region. Fails with SATU_INVALID_ARGUMENT.
satu_status satu_parse_labels(satu_string text, satu_region *region, satu_label_file *file, satu_error *err);

// ---- For the two parsers ----

typedef struct {
  size_t number;
  const char *name;
} satu_numbered_label;

// label_map.c: the items of a StringIntLabelMap in protobuf's text form. The names are decoded in place.
bool satu_is_label_map(const char *text);
satu_status satu_parse_label_map(char *text, satu_region *region, satu_numbered_label **items, size_t *count,
                                 satu_error *err);

#endif
