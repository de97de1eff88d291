#include "files/json.h"

#ifndef SATU_CORE_ONLY

#include <errno.h>

satu_status satu_parse_json_object(satu_piece text, const char *what, cJSON **object, satu_error *err) {
  const char *end = text.data;
  errno = 0;
  *object = cJSON_ParseWithLengthOpts(text.data, text.size, &end, false);
  if (cJSON_IsObject(*object)) return SATU_OK;
  const bool parsed = *object != NULL;
  cJSON_Delete(*object);
  *object = NULL;
  if (parsed) return satu_fail(err, SATU_INVALID_MODEL, "%s does not hold a JSON object", what);
  if (errno == ENOMEM) return satu_no_memory(err);
  return satu_fail(err, SATU_INVALID_MODEL, "%s is not JSON: it goes wrong at byte %zu", what,
                   (size_t)(end - (const char *)text.data));
}

#endif
