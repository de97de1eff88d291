// Messages as JSON, with any character in them.
#include "text/chat.h"

#ifndef SATU_CORE_ONLY

#include <errno.h>
#include <stdlib.h>

static const satu_string messages_nul = {"\0", 1}, messages_hidden_nul = {"\xc0\x80", 2},
                         messages_escaped_nul = {"\\u0000", 6};

static bool messages_has_at(satu_string text, size_t at, satu_string part) {
  return part.size <= text.size - at && memcmp(text.data + at, part.data, part.size) == 0;
}

static satu_string messages_replace(satu_region *region, satu_string text, satu_string old, satu_string new) {
  size_t found = 0, size = 0;
  for (size_t at = 0; at < text.size; at++) found += text.data[at] == old.data[0];
  char *out = SATU_TAKE(region, char, text.size + found * new.size + 1);
  for (size_t at = 0; out && at < text.size;) {
    const bool matches = text.data[at] == old.data[0] && messages_has_at(text, at, old);
    memcpy(out + size, matches ? new.data : text.data + at, matches ? new.size : 1);
    size += matches ? new.size : 1;
    at += matches ? old.size : 1;
  }
  return (satu_string){out, size};
}

const char *satu_hide_nuls(satu_region *region, satu_string text) {
  return messages_replace(region, text, messages_nul, messages_hidden_nul).data;
}

satu_string satu_show_nuls(satu_region *region, satu_string text) {
  return messages_replace(region, text, messages_hidden_nul, messages_nul);
}

// The code unit of the escape \uXXXX at `at`, or -1.
static long messages_code_unit(satu_string json, size_t at) {
  char digits[5] = "", *end;
  if (json.size - at < 6 || json.data[at] != '\\' || json.data[at + 1] != 'u') return -1;
  const long unit = strtol(memcpy(digits, json.data + at + 2, 4), &end, 16);
  return *end ? -1 : unit;
}

// Rewrites the escapes that cJSON cannot take: a NUL, and half a surrogate pair, as Python writes a stray byte.
static size_t messages_mend_escapes(satu_string json, char *out) {
  size_t size = 0;
  for (size_t at = 0; at < json.size;) {
    const long unit = messages_code_unit(json, at);
    const bool pair = (unit & ~0x3ff) == 0xd800 && (messages_code_unit(json, at + 6) & ~0x3ff) == 0xdc00;
    satu_string taken = {json.data + at, pair                                          ? 12
                                         : unit >= 0                                   ? 6
                                         : json.data[at] == '\\' && at + 1 < json.size ? 2
                                                                                       : 1};
    at += taken.size;
    if (unit == 0) taken = messages_hidden_nul;
    if (!pair && (unit & ~0x7ff) == 0xd800) taken = satu_string_of("\\ufffd");
    memcpy(out + size, taken.data, taken.size);
    size += taken.size;
  }
  return size;
}

satu_status satu_parse_chat_json(satu_string json, const char *what, cJSON **tree, satu_error *err) {
  char *mended = satu_allocate(json.size + 1);
  if (!mended) return satu_no_memory(err);
  mended[messages_mend_escapes(json, mended)] = '\0';
  errno = 0;
  *tree = cJSON_ParseWithOpts(mended, NULL, true);
  const bool exhausted = errno == ENOMEM;
  satu_free(mended);
  if (*tree) return SATU_OK;
  return exhausted ? satu_no_memory(err) : satu_fail(err, SATU_INVALID_ARGUMENT, "%s are not JSON", what);
}

const char *satu_print_chat_json(satu_region *region, const cJSON *tree) {
  char *printed = cJSON_PrintUnformatted(tree);
  const char *json =
      printed ? messages_replace(region, satu_string_of(printed), messages_hidden_nul, messages_escaped_nul).data
              : NULL;
  cJSON_free(printed);
  return json;
}

satu_status satu_check_messages(const cJSON *messages, satu_error *err) {
  if (!cJSON_IsArray(messages)) return satu_fail(err, SATU_INVALID_ARGUMENT, "the messages are no list");
  size_t index = 0;
  for (const cJSON *message = messages->child; message; message = message->next, index++)
    if (!cJSON_IsObject(message) || !satu_json_text(message, "role"))
      return satu_fail(err, SATU_INVALID_ARGUMENT, "message %zu has no role", index);
  return SATU_OK;
}

#endif
