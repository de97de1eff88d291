#include "text/chat_settings.h"

#ifndef SATU_CORE_ONLY

#include "files/companions.h"
#include "files/gguf/header.h"
#include "files/litertlm/litertlm.h"
#include "files/locate.h"
#include "files/safetensors/checkpoint.h"
#include "os/path.h"
#include "text/tokenizer/bytes.h"
#include "text/tokenizer/guard.h"

typedef struct {
  const satu_tokenizer *tokenizer;
  satu_chat_settings *settings;
  satu_companions files;
  satu_region region;
  satu_error *err;
} chat_settings_reader;

// A later text replaces an earlier one. NULL changes nothing.
static satu_status chat_settings_set(const chat_settings_reader *r, const char *key, const char *text) {
  if (!text) return SATU_OK;
  cJSON_DeleteItemFromObjectCaseSensitive(r->settings->texts, key);
  return cJSON_AddStringToObject(r->settings->texts, key, text) ? SATU_OK : satu_no_memory(r->err);
}

static satu_status chat_settings_set_template(chat_settings_reader *r, satu_string text) {
  static const char mark[] = "\xef\xbb\xbf"; // Which an editor may have put first.
  const size_t skipped = text.size >= 3 && memcmp(text.data, mark, 3) == 0 ? 3 : 0;
  const char *copy = satu_region_text(&r->region, text.data + skipped, text.size - skipped);
  return copy ? chat_settings_set(r, SATU_TEMPLATE_KEY, copy) : satu_no_memory(r->err);
}

static satu_status chat_settings_add_stop_token(const chat_settings_reader *r, int32_t token) {
  satu_chat_settings *s = r->settings;
  if (token < 0) return SATU_OK;
  s->stop_tokens = satu_region_grow(&s->region, s->stop_tokens, s->stop_token_count, sizeof token);
  if (!s->stop_tokens) return satu_no_memory(r->err);
  s->stop_tokens[s->stop_token_count++] = token;
  return SATU_OK;
}

// ---- Google's containers ----

static satu_status chat_settings_spell(chat_settings_reader *r, satu_decoder *decoder, satu_token_sequence tokens,
                                       satu_byte_list *text) {
  for (size_t i = 0; i <= tokens.count; i++) {
    satu_string piece;
    SATU_TRY(satu_decoder_add(decoder, i < tokens.count ? tokens.ids[i] : -1, &piece.data, &piece.size, r->err));
    satu_byte_list_add(text, piece.data, piece.size);
  }
  return text->failed ? satu_no_memory(r->err) : SATU_OK;
}

static satu_status chat_settings_add_stop_text(const chat_settings_reader *r, satu_string text) {
  satu_chat_settings *s = r->settings;
  if (text.size == 0 || text.data[0] == '\0') return SATU_OK;
  const char *copy = satu_region_text(&s->region, text.data, text.size);
  s->stop_texts =
      copy ? (const char **)satu_region_grow(&s->region, (void *)s->stop_texts, s->stop_text_count, sizeof copy) : NULL;
  if (!s->stop_texts) return satu_no_memory(r->err);
  s->stop_texts[s->stop_text_count++] = copy;
  return SATU_OK;
}

// A special token has no text by which a reply could be stopped, so it stands for any sequence that it is in.
static satu_status chat_settings_add_stop(chat_settings_reader *r, satu_token_sequence tokens, const char *text) {
  for (size_t i = 0; i < tokens.count; i++)
    if (satu_tokenizer_is_special(r->tokenizer, tokens.ids[i]) || (tokens.count == 1 && !text))
      return chat_settings_add_stop_token(r, tokens.ids[i]);
  if (text) return chat_settings_add_stop_text(r, satu_string_of(text));
  satu_decoder *decoder;
  satu_byte_list spelled = {0};
  SATU_TRY(satu_decoder_create(r->tokenizer, true, &decoder, r->err));
  satu_status status = chat_settings_spell(r, decoder, tokens, &spelled);
  if (status == SATU_OK) status = chat_settings_add_stop_text(r, satu_byte_list_text(&spelled));
  satu_decoder_destroy(decoder);
  satu_byte_list_free(&spelled);
  return status;
}

static satu_status chat_settings_take_facts(chat_settings_reader *r, const satu_litertlm_facts *facts) {
  satu_chat_settings *s = r->settings;
  for (size_t i = 0; i < facts->stop_sequence_count; i++)
    SATU_TRY(chat_settings_add_stop(r, facts->stop_sequences[i], NULL));
  for (size_t i = 0; i < facts->stop_text_count; i++) {
    int32_t *ids;
    size_t count;
    SATU_TRY(satu_encode_guarded(r->tokenizer, satu_string_of(facts->stop_texts[i]), true, &r->region, &ids, &count,
                                 r->err));
    SATU_TRY(chat_settings_add_stop(r, (satu_token_sequence){.ids = ids, .count = count}, facts->stop_texts[i]));
  }
  s->start_token = facts->start_text ? satu_tokenizer_find(r->tokenizer, facts->start_text) : facts->start_id;
  SATU_TRY(chat_settings_set(r, "bos_token", satu_tokenizer_piece(r->tokenizer, s->start_token)));
  if (s->stop_token_count > 0)
    SATU_TRY(chat_settings_set(r, "eos_token", satu_tokenizer_piece(r->tokenizer, s->stop_tokens[0])));
  return chat_settings_set(r, SATU_TEMPLATE_KEY, facts->chat_template);
}

// ---- GGUF ----

static satu_status chat_settings_take_gguf(chat_settings_reader *r, const satu_gguf *gguf) {
  static const char *const tokens[][2] = {{"bos_token", "tokenizer.ggml.bos_token_id"},
                                          {"eos_token", "tokenizer.ggml.eos_token_id"},
                                          {"unk_token", "tokenizer.ggml.unknown_token_id"},
                                          {"pad_token", "tokenizer.ggml.padding_token_id"}};
  for (size_t i = 0; i < SATU_COUNT(tokens); i++) {
    const double token = satu_gguf_number(gguf, tokens[i][1], -1);
    if (token >= 0 && token <= INT32_MAX)
      SATU_TRY(chat_settings_set(r, tokens[i][0], satu_tokenizer_piece(r->tokenizer, (int32_t)token)));
  }
  const satu_string text = satu_gguf_text(gguf, "tokenizer.chat_template");
  return text.size > 0 ? chat_settings_set_template(r, text) : SATU_OK;
}

static satu_status chat_settings_read_gguf(chat_settings_reader *r, const satu_file *file) {
  satu_allocation bytes = {0};
  satu_gguf gguf;
  satu_status status = satu_gguf_read_header(file, &bytes, &r->region, &gguf, r->err);
  if (status == SATU_OK) status = chat_settings_take_gguf(r, &gguf);
  satu_allocation_free(&bytes);
  return status;
}

// ---- Folders ----

// *file is NULL if there is none.
static satu_status chat_settings_find(chat_settings_reader *r, const char *name, const satu_package_model **file) {
  bool found;
  SATU_TRY(satu_add_companion(&r->files, name, satu_check_config, &found, r->err));
  *file = satu_find_companion(&r->files, name);
  return SATU_OK;
}

static satu_status chat_settings_parse(chat_settings_reader *r, const char *name, cJSON **object) {
  const satu_package_model *file;
  *object = NULL;
  SATU_TRY(chat_settings_find(r, name, &file));
  return file ? satu_parse_json_object((satu_piece){file->data, file->size}, name, object, r->err) : SATU_OK;
}

// A token may be an object with its content, and the template a list of named ones.
static const char *chat_settings_text_of(const cJSON *member) {
  for (const cJSON *item = cJSON_IsArray(member) ? member->child : NULL; item; item = item->next) {
    const char *name = satu_json_text(item, "name");
    if (name && strcmp(name, "default") == 0) return satu_json_text(item, "template");
  }
  return cJSON_IsObject(member) ? satu_json_text(member, "content") : cJSON_GetStringValue(member);
}

static satu_status chat_settings_read_json(chat_settings_reader *r, const char *name) {
  enum { MOST_TEXTS = 256 };
  cJSON *object;
  satu_status status = chat_settings_parse(r, name, &object);
  for (const cJSON *member = object ? object->child : NULL; member && status == SATU_OK; member = member->next) {
    if (!satu_name_ends_in(member->string, "_token") && strcmp(member->string, SATU_TEMPLATE_KEY) != 0) continue;
    status = chat_settings_set(r, member->string, chat_settings_text_of(member));
    if (cJSON_GetArraySize(r->settings->texts) > MOST_TEXTS)
      status = satu_fail(r->err, SATU_UNSUPPORTED, "%s names more than %d special tokens", name, MOST_TEXTS);
  }
  cJSON_Delete(object);
  return status;
}

// The tokenizer's end of text also stops a reply, unless generation_config.json decides that.
static satu_status chat_settings_find_stop_token(chat_settings_reader *r) {
  cJSON *generation;
  SATU_TRY(chat_settings_parse(r, SATU_GENERATION_CONFIG, &generation));
  const char *end = satu_json_text(r->settings->texts, "eos_token");
  const bool decided = satu_json_member(generation, "eos_token_id");
  cJSON_Delete(generation);
  return decided ? SATU_OK : chat_settings_add_stop_token(r, satu_tokenizer_find(r->tokenizer, end));
}

static satu_status chat_settings_read_folder(chat_settings_reader *r) {
  static const char *const weakest_first[] = {"chat_template.json", "special_tokens_map.json", "tokenizer_config.json"};
  const satu_package_model *file;
  SATU_TRY(chat_settings_find(r, SATU_PACKAGE_CHAT_FILE, &file));
  if (file) return chat_settings_read_json(r, SATU_PACKAGE_CHAT_FILE);
  for (size_t i = 0; i < SATU_COUNT(weakest_first); i++) SATU_TRY(chat_settings_read_json(r, weakest_first[i]));
  SATU_TRY(chat_settings_find(r, "chat_template.jinja", &file));
  if (file) SATU_TRY(chat_settings_set_template(r, (satu_string){file->data, file->size}));
  return chat_settings_find_stop_token(r);
}

static satu_status chat_settings_read(chat_settings_reader *r, const char *path, satu_file *file) {
  satu_model_location location;
  SATU_TRY(satu_locate_model(&r->region, path, &location, r->err));
  r->files.folder = location.folder;
  if (location.file) SATU_TRY(satu_file_open(location.file, file, r->err));
  if (satu_is_gguf(file->head, sizeof file->head)) return chat_settings_read_gguf(r, file);
  satu_litertlm_facts facts;
  SATU_TRY(satu_describe_if_language_file(file, &r->region, &facts, r->err));
  return facts.tokenizer.count > 0 ? chat_settings_take_facts(r, &facts) : chat_settings_read_folder(r);
}

satu_status satu_read_chat_settings(const char *path, const satu_tokenizer *tokenizer, satu_chat_settings *settings,
                                    satu_error *err) {
  *settings = (satu_chat_settings){.texts = cJSON_CreateObject(), .start_token = -1};
  if (!settings->texts) return satu_no_memory(err);
  chat_settings_reader r = {.tokenizer = tokenizer, .settings = settings, .err = err};
  satu_file file = {0};
  const satu_status status = chat_settings_read(&r, path, &file);
  satu_file_close(&file);
  satu_close_companions(&r.files);
  satu_region_free(&r.region);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%.500s: ", path);
}

void satu_free_chat_settings(satu_chat_settings *settings) {
  cJSON_Delete(settings->texts);
  satu_region_free(&settings->region);
  *settings = (satu_chat_settings){0};
}

#endif
