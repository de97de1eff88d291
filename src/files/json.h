// JSON files, through cJSON. A build with SATU_CORE_ONLY has none of this.
#ifndef SATU_FILES_JSON_H
#define SATU_FILES_JSON_H
#ifndef SATU_CORE_ONLY

#include <cJSON.h>

#include "os/file.h"

// The caller deletes *object, which is NULL on failure. `what` names the text in messages.
satu_status satu_parse_json_object(satu_piece text, const char *what, cJSON **object, satu_error *err);

// NULL for a member that is absent or null, and for any of a NULL object.
static inline const cJSON *satu_json_member(const cJSON *object, const char *key) {
  const cJSON *member = cJSON_GetObjectItemCaseSensitive(object, key);
  return cJSON_IsNull(member) ? NULL : member;
}

static inline const char *satu_json_text(const cJSON *object, const char *key) {
  return cJSON_GetStringValue(satu_json_member(object, key));
}

#endif
#endif
