// Older files have no chat template, but texts to put before and after each role's messages.
#ifndef SATU_FILES_LITERTLM_AFFIXES_H
#define SATU_FILES_LITERTLM_AFFIXES_H

#include "base/status.h"
#include "base/string_tensor.h"
#include "os/memory.h"

enum { SATU_AFFIXES_USER, SATU_AFFIXES_MODEL, SATU_AFFIXES_SYSTEM, SATU_AFFIXES_ROLES };

// None has a NUL.
typedef struct {
  satu_string opening; // Of the whole conversation.
  satu_string prefixes[SATU_AFFIXES_ROLES], suffixes[SATU_AFFIXES_ROLES];
} satu_affixes;

// The Jinja that does the same, or NULL if all are empty. Without affixes of their own, system messages get the user's.
satu_status satu_template_of_affixes(const satu_affixes *affixes, satu_region *region, const char **text,
                                     satu_error *err);

#endif
