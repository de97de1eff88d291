// Files of class names: one to a line, lines that start with their class numbers, or a label map (.pbtxt).
#ifndef SATU_RUNTIME_METADATA_LABELS_H
#define SATU_RUNTIME_METADATA_LABELS_H

#include "base/status.h"
#include "base/string_tensor.h"
#include "os/memory.h"

enum { SATU_MAX_LABEL_BYTES = 16 << 20, SATU_MAX_LABELS = 1 << 20 };

// The name of each class. That of a class without one is empty.
typedef struct {
  const char *const *names;
  size_t count;
} satu_labels;

// The ways to read a file. A name may itself begin with a number, so which is right depends on the model.
typedef struct {
  satu_labels lines;    // Whole lines. Empty for a label map.
  satu_labels numbered; // Indexed by the numbers that the file gives. Empty if it gives none.
  size_t first;         // The lowest of those.
  bool sorted_as_text;  // They are in the order 1, 10, 2, as `ls` lists folders.
} satu_label_file;

// Takes any line ending and a byte order mark, and trims blanks. Blank lines at the end are dropped; one before that is
// a class without a name. Fails with SATU_INVALID_ARGUMENT.
satu_status satu_parse_labels(satu_string text, satu_region *region, satu_label_file *file, satu_error *err);

// The labels for an output that has `classes` (0 if unknown). A detector's classes leave out the background. Fails if
// the file has numbers that could mean more than one thing there. Plain lines are given whatever their count.
satu_status satu_choose_labels(const satu_label_file *file, size_t classes, bool detector, satu_labels *labels,
                               satu_error *err);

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
