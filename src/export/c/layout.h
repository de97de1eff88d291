// How the host and a board lay out the structs in the sources, so that sizes and values can pass from one to the other.
#ifndef SATU_EXPORT_C_LAYOUT_H
#define SATU_EXPORT_C_LAYOUT_H

#include "export/c/index.h"

typedef struct {
  const char *name;
  size_t word;      // The bytes of a pointer.
  bool short_enums; // As GCC has them on Arm without an operating system.
} satu_c_target;

satu_status satu_c_find_target(const char *name, const satu_c_target **target, satu_error *err);

typedef struct {
  satu_c_index *index;
  const satu_c_target *target;
  struct satu_c_type *known;
} satu_c_layouts;

// The size on the target of what takes `bytes` on the host: an array of the named type, or one with its
// flexible array.
satu_status satu_c_target_bytes(satu_c_layouts *layouts, const char *name, size_t bytes, size_t *result,
                                satu_error *err);

// Prints an initializer that gives a struct the same values on any target.
satu_status satu_c_print_struct(satu_c_layouts *layouts, const char *name, const void *data, size_t bytes, FILE *out,
                                satu_error *err);

#endif
