// An index of the freestanding sources, which the command carries as text. Exported code is made of the declarations
// that its kernels reach, and the structs in it tell how a board lays out parameters.
//
// It reads the subset of C that those sources keep to: top-level conditionals whose branches are whole declarations,
// macros that expand to whole declarations, and file-scope names that are unique.
#ifndef SATU_EXPORT_C_INDEX_H
#define SATU_EXPORT_C_INDEX_H

#include <stdio.h>

#include "export/c/tokens.h"
#include "graph/graph.h"

typedef struct {
  const char *path; // As #include spells it. NULL ends a list.
  const char *text;
} satu_c_source;

typedef enum {
  SATU_C_TYPE,       // A typedef, a struct or an enum.
  SATU_C_PROTOTYPE,  // Of functions or objects.
  SATU_C_DEFINITION, // Of a function or an object.
  SATU_C_MACRO,
  SATU_C_CONDITION, // From #if to #endif.
  SATU_C_DIRECTIVE, // Another one, which goes wherever its file does.
  SATU_C_INCLUDE,   // Of another source.
} satu_c_item_kind;

typedef struct {
  satu_c_item_kind kind;
  satu_string comment, text;
  int file;
  int condition; // The #if that it lies in or, for the other lines of a conditional, belongs to. May be SATU_NONE.
  int included;  // A file.
  bool used;
} satu_c_item;

typedef struct satu_c_name satu_c_name;
struct satu_c_name {
  satu_c_name *next; // In its bucket. A name has an entry for each item that declares it.
  satu_string name;
  int item;
};

typedef struct {
  satu_region region;
  const satu_c_source *sources;
  struct {
    bool read, reached;
  } * files;
  satu_c_item *items; // In an order in which they compile.
  int item_count, header_item_count;
  satu_c_name *buckets[4096];
  bool out_of_memory;
} satu_c_index;

// Free `index->region` even on failure.
satu_status satu_c_index_read(satu_c_index *index, const satu_c_source *sources, satu_error *err);

// The first entry for the name after `after`, which may be NULL.
const satu_c_name *satu_c_find(const satu_c_index *index, satu_string name, const satu_c_name *after);
const satu_c_item *satu_c_find_kind(const satu_c_index *index, satu_string name, satu_c_item_kind kind);

// extract.c

// Marks what declares the name, and all that it refers to.
void satu_c_use(satu_c_index *index, satu_string name);

// Prints what is marked, with every function and object made static.
void satu_c_print_used(const satu_c_index *index, FILE *out);

#endif
