// The variables. cJSON parses them, but forgets how a number was spelled (1.0 or 1, and digits beyond a double's) and
// the length of a string that holds a NUL. So a cursor follows the walk of its tree through the text, to recover those.
#include "text/template/print.h"

#ifndef SATU_CORE_ONLY

#include <cJSON.h>
#include <errno.h>

enum { JINJA_MOST_JSON_DEPTH = 128 };

// Moves the cursor from a string's opening quote to past its end, and returns how many NULs it holds.
static size_t jinja_skip_json_string(const char **cursor) {
  size_t nuls = 0;
  const char *at = *cursor + 1;
  for (at += strcspn(at, "\"\\"); at[0] == '\\' && at[1]; at += 2 + strcspn(at + 2, "\"\\"))
    nuls += strncmp(at, "\\u0000", 6) == 0;
  *cursor = at + (*at != 0);
  return nuls;
}

// Bounds the stack and the memory that cJSON will take.
static void jinja_survey_json(jinja_engine *e, const char *text) {
  const size_t size = strlen(text);
  if (size > JINJA_MOST_TEXT)
    satu_jinja_stop(e, SATU_NO_MEMORY, "the variables pass the size limit of %d MiB", JINJA_MOST_TEXT >> 20);
  satu_jinja_charge_memory(e, size);
  int depth = 0;
  for (const char *at = text; *(at += strcspn(at, "\"[]{},"));) {
    if (*at == '"') {
      jinja_skip_json_string(&at);
      continue;
    }
    depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
    if (depth > JINJA_MOST_JSON_DEPTH)
      satu_jinja_stop(e, SATU_NO_MEMORY, "the variables pass the depth limit of %d", JINJA_MOST_JSON_DEPTH);
    satu_jinja_charge_memory(e, 2 * sizeof(cJSON));
    at++;
  }
}

static jinja_value jinja_json_string(const char *text, const char **cursor) {
  *cursor += strcspn(*cursor, "\"");
  size_t size = strlen(text);
  for (size_t nuls = jinja_skip_json_string(cursor); nuls > 0; nuls--) size += 1 + strlen(text + size + 1);
  return jinja_string(text, size);
}

static jinja_value jinja_json_number(jinja_engine *e, double number, const char **cursor) {
  *cursor += strcspn(*cursor, "-0123456789");
  const jinja_value spelling = jinja_string(*cursor, strspn(*cursor, "-+.eE0123456789"));
  *cursor += spelling.size;
  return jinja_or(satu_jinja_parse_integer(e, spelling, 10), jinja_float(number));
}

static jinja_value jinja_json_value(jinja_engine *e, const cJSON *json, const char **cursor) {
  if (cJSON_IsString(json)) return jinja_json_string(json->valuestring, cursor);
  if (cJSON_IsNumber(json)) return jinja_json_number(e, json->valuedouble, cursor);
  if (cJSON_IsBool(json)) return jinja_bool(cJSON_IsTrue(json));
  if (cJSON_IsNull(json)) return jinja_none();
  jinja_value all = jinja_empty(cJSON_IsObject(json) ? JINJA_DICT : JINJA_LIST);
  for (const cJSON *item = json->child; item; item = item->next) {
    if (all.kind == JINJA_DICT) {
      const jinja_value key = jinja_json_string(item->string, cursor);
      satu_jinja_dict_set(e, &all, key, jinja_json_value(e, item, cursor));
    } else {
      satu_jinja_append(e, &all, jinja_json_value(e, item, cursor));
    }
  }
  return all;
}

jinja_value satu_jinja_read_json(jinja_engine *e, const char *text) {
  jinja_survey_json(e, text);
  const char *end = text;
  errno = 0;
  e->json = cJSON_ParseWithOpts(text, &end, true);
  if (!e->json && errno == ENOMEM) satu_jinja_stop(e, SATU_NO_MEMORY, "out of memory");
  if (!e->json) satu_jinja_stop(e, SATU_INVALID_ARGUMENT, "the variables are not valid JSON, at byte %td", end - text);
  if (!cJSON_IsObject(e->json)) satu_jinja_stop(e, SATU_INVALID_ARGUMENT, "the variables must be a JSON object");
  return jinja_json_value(e, e->json, &text);
}

void satu_jinja_release_json(jinja_engine *e) { cJSON_Delete(e->json); }

#endif
