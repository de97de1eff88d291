// Saved conversations. docs/formats.md describes the format, which every later release must read.
#include "text/chat.h"

#ifndef SATU_CORE_ONLY

#include "files/package/members.h"
#include "files/package/package.h"
#include "files/package/zip_writer.h"
#include "os/path.h"

#define CONVERSATION_RECORD "conversation.json"
#define CONVERSATION_STATE "state"
enum { CONVERSATION_VERSION = 1, CONVERSATION_MOST_RECORD_BYTES = 1 << 28 };

// All zero may be closed.
typedef struct {
  satu_file file;
  satu_package_files members;
  const satu_package_file *record;
} conversation_archive;

static satu_status conversation_open(const char *path, conversation_archive *a, satu_error *err) {
  SATU_TRY(satu_file_open(path, &a->file, err));
  if (!satu_is_zip(a->file.head, sizeof a->file.head))
    return satu_fail(err, SATU_INVALID_MODEL, "it is no zip archive");
  SATU_TRY(satu_file_read(&a->file, err));
  SATU_TRY(satu_package_files_open_zip(&a->members, a->file.data, a->file.size, err));
  SATU_TRY(
      satu_package_files_read(&a->members, "", CONVERSATION_RECORD, CONVERSATION_MOST_RECORD_BYTES, &a->record, err));
  return a->record ? SATU_OK : satu_fail(err, SATU_INVALID_MODEL, "it has no " CONVERSATION_RECORD);
}

static void conversation_close(conversation_archive *a) {
  satu_package_files_close(&a->members);
  satu_file_close(&a->file);
}

// ---- Saving ----

static satu_status conversation_check_replaceable(const char *path, satu_error *err) {
  if (!path || !*path) return satu_fail(err, SATU_INVALID_ARGUMENT, "no path was given");
  if (satu_look_at_path(path).bytes == 0) return SATU_OK;
  conversation_archive earlier = {0};
  const satu_status status = conversation_open(path, &earlier, NULL);
  conversation_close(&earlier);
  if (status == SATU_NO_MEMORY) return satu_no_memory(err);
  return status == SATU_OK
             ? SATU_OK
             : satu_fail(err, SATU_INVALID_ARGUMENT, "%.1000s exists, and is not a saved conversation", path);
}

static const char *conversation_print_record(const satu_chat *chat, size_t token_count, satu_region *region) {
  cJSON *record = cJSON_CreateObject(), *tokens = NULL;
  bool whole = cJSON_AddNumberToObject(record, "version", CONVERSATION_VERSION) &&
               cJSON_AddItemToObjectCS(record, "messages", cJSON_CreateArrayReference(chat->messages->child)) &&
               (tokens = cJSON_AddArrayToObject(record, "tokens"));
  for (size_t i = 0; i < token_count && whole; i++)
    whole = cJSON_AddItemToArray(tokens, cJSON_CreateNumber(satu_generator_get_state(chat->generator)->tokens[i]));
  const char *json = whole ? satu_print_chat_json(region, record) : NULL;
  cJSON_Delete(record);
  return json;
}

static satu_status conversation_write(satu_chat *chat, const char *path, satu_region *region, satu_error *err) {
  satu_piece state;
  size_t token_count;
  SATU_TRY(satu_generator_save(chat->generator, region, &state, &token_count, err));
  const char *record = conversation_print_record(chat, token_count, region);
  if (!record) return satu_no_memory(err);
  const satu_new_file files[] = {{.path = CONVERSATION_RECORD, .data = record, .size = strlen(record)},
                                 {.path = CONVERSATION_STATE, .data = state.data, .size = state.size}};
  return satu_save_zip(path, &(satu_new_zip){.files = files, .count = SATU_COUNT(files), .stored = true}, err);
}

satu_status satu_chat_save(satu_chat *chat, const char *path, satu_error *err) {
  SATU_TRY(conversation_check_replaceable(path, err));
  SATU_TRY(satu_chat_record_reply(chat, err));
  satu_region region = {0};
  const satu_status status = conversation_write(chat, path, &region, err);
  satu_region_free(&region);
  return status;
}

// ---- Restoring ----

static satu_status conversation_read_tokens(const cJSON *list, satu_region *region, int32_t **tokens, size_t *count,
                                            satu_error *err) {
  if (!cJSON_IsArray(list)) return satu_fail(err, SATU_INVALID_MODEL, "it has no list of tokens");
  *tokens = SATU_TAKE(region, int32_t, (size_t)cJSON_GetArraySize(list));
  if (!*tokens) return satu_no_memory(err);
  for (const cJSON *item = list->child; item; item = item->next) {
    if (!cJSON_IsNumber(item)) return satu_fail(err, SATU_INVALID_MODEL, "one of its tokens is no number");
    (*tokens)[(*count)++] = item->valueint;
  }
  return SATU_OK;
}

// A cache that is of no use, be it too large to unpack, only costs the time to make it again.
static satu_status conversation_take_cache(satu_chat *chat, conversation_archive *a, const cJSON *record, bool *taken,
                                           satu_error *err) {
  int32_t *tokens;
  size_t count = 0;
  const satu_package_file *state;
  SATU_TRY(conversation_read_tokens(satu_json_member(record, "tokens"), &a->members.region, &tokens, &count, err));
  satu_error cause;
  const satu_status status = satu_package_files_read(&a->members, "", CONVERSATION_STATE, UINT64_MAX, &state, &cause);
  if (status == SATU_INVALID_MODEL) return satu_fail(err, status, "%s", cause.text);
  *taken = state && satu_generator_restore(chat->generator, tokens, count, state->bytes, NULL) == SATU_OK;
  return SATU_OK;
}

static satu_status conversation_take(satu_chat *chat, conversation_archive *a, cJSON *record, bool *cache,
                                     satu_error *err) {
  const double version = cJSON_GetNumberValue(satu_json_member(record, "version"));
  if (version > CONVERSATION_VERSION)
    return satu_fail(err, SATU_UNSUPPORTED, "it has version %g, from a later release", version);
  if (version != CONVERSATION_VERSION) return satu_fail(err, SATU_INVALID_MODEL, "it has no version");
  SATU_TRY(satu_check_messages(satu_json_member(record, "messages"), err));
  if (*cache) SATU_TRY(conversation_take_cache(chat, a, record, cache, err));
  satu_generator_end(chat->generator, SATU_STOP_NONE);
  return satu_chat_adopt_messages(chat, cJSON_DetachItemFromObjectCaseSensitive(record, "messages"), err);
}

satu_status satu_chat_restore(satu_chat *chat, const char *path, bool *cache, satu_error *err) {
  if (!path) return satu_fail(err, SATU_INVALID_ARGUMENT, "no path was given");
  conversation_archive archive = {0};
  cJSON *record = NULL;
  satu_status status = conversation_open(path, &archive, err);
  if (status == SATU_OK)
    status = satu_parse_chat_json((satu_string){archive.record->bytes.data, archive.record->bytes.size}, "its messages",
                                  &record, err);
  if (status == SATU_OK) status = conversation_take(chat, &archive, record, cache ? cache : &(bool){true}, err);
  cJSON_Delete(record);
  conversation_close(&archive);
  if (status == SATU_INVALID_MODEL || status == SATU_INVALID_ARGUMENT)
    return satu_wrap(err, SATU_INVALID_ARGUMENT, "%.500s is not a saved conversation: ", path);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%.500s: ", path);
}

#endif
