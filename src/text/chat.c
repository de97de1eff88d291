// A chat's messages, and the reply as it comes.
#include "text/chat.h"

#ifdef SATU_CORE_ONLY

#include "text/generator.h"

// Without a chat, no other function can be called.
satu_status satu_chat_open(const char *path, const satu_chat_options *options, satu_chat **chat, satu_error *err) {
  *chat = NULL;
  return satu_fail(err, SATU_UNSUPPORTED, "chat was left out of this build (SATU_CORE_ONLY)");
}

#else

#include <limits.h>

#include "base/options.h"

// ---- Messages ----

// NULL when out of memory.
static cJSON *chat_add_message(satu_chat *chat, const char *role, const char *content) {
  cJSON *message = cJSON_CreateObject();
  if (cJSON_AddStringToObject(message, "role", role) && cJSON_AddStringToObject(message, "content", content) &&
      cJSON_AddItemToArray(chat->messages, message))
    return message;
  cJSON_Delete(message);
  return NULL;
}

static void chat_drop_message(satu_chat *chat, cJSON *message) {
  if (message) cJSON_Delete(cJSON_DetachItemViaPointer(chat->messages, message));
}

satu_status satu_chat_record_reply(satu_chat *chat, satu_error *err) {
  if (!chat->reply.message || chat->reply.given == 0) return SATU_OK;
  satu_region region = {0};
  const char *text = satu_hide_nuls(&region, (satu_string){chat->reply.text, chat->reply.given});
  const bool stored =
      text && cJSON_SetValuestring(cJSON_GetObjectItemCaseSensitive(chat->reply.message, "content"), text);
  satu_region_free(&region);
  return stored ? SATU_OK : satu_no_memory(err);
}

satu_status satu_chat_adopt_messages(satu_chat *chat, cJSON *messages, satu_error *err) {
  SATU_TRY(satu_check_messages(messages, err));
  cJSON_Delete(chat->messages);
  chat->messages = messages;
  chat->reply.message = NULL;
  return SATU_OK;
}

satu_status satu_chat_set_messages(satu_chat *chat, const char *json, satu_error *err) {
  cJSON *messages;
  SATU_TRY(satu_parse_chat_json(satu_string_of(json), "the messages", &messages, err));
  const satu_status status = satu_chat_adopt_messages(chat, messages, err);
  if (status != SATU_OK) cJSON_Delete(messages);
  return status;
}

satu_status satu_chat_get_messages(satu_chat *chat, const char **json, satu_error *err) {
  SATU_TRY(satu_chat_record_reply(chat, err));
  satu_region_free(&chat->printed);
  *json = satu_print_chat_json(&chat->printed, chat->messages);
  return *json ? SATU_OK : satu_no_memory(err);
}

// ---- Opening ----

static satu_status chat_open_model(satu_chat *chat, const char *path, const satu_chat_options *o, satu_error *err) {
  const satu_session_options options = {.size = sizeof options, .threads = o->threads != 0 ? o->threads : INT_MAX};
  satu_model *model;
  SATU_TRY(satu_model_open(path, NULL, &model, err));
  const satu_status status = satu_session_create(model, &options, &chat->session, err);
  satu_model_close(model);
  SATU_TRY(status);
  return satu_generator_create(chat->session, o->context, &chat->generator, err);
}

static satu_status chat_open_text(satu_chat *chat, const char *path, satu_error *err) {
  SATU_TRY(satu_tokenizer_open(path, &chat->tokenizer, err));
  SATU_TRY(satu_read_chat_settings(path, chat->tokenizer, &chat->settings, err));
  if (chat->settings.stop_token >= 0)
    SATU_TRY(satu_generator_add_stop_token(chat->generator, chat->settings.stop_token, err));
  const char *source = satu_json_text(chat->settings.texts, SATU_TEMPLATE_KEY);
  const satu_status status = source ? satu_template_parse(source, strlen(source), &chat->format, err) : SATU_OK;
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "%.500s: its chat template: ", path);
}

static satu_status chat_start(satu_chat *chat, const char *path, const satu_chat_options *given, satu_error *err) {
  satu_chat_options o;
  SATU_TRY(satu_copy_options(&o, sizeof o, given, err));
  if (!path) return satu_fail(err, SATU_INVALID_ARGUMENT, "no path was given");
  if (o.variables) SATU_TRY(satu_parse_chat_json(satu_string_of(o.variables), "the variables", &chat->variables, err));
  if (o.variables && !cJSON_IsObject(chat->variables))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the variables are no JSON object");
  chat->messages = cJSON_CreateArray();
  if (!chat->messages || (o.system && !chat_add_message(chat, "system", o.system))) return satu_no_memory(err);
  chat->generator = o.generator;
  if (!o.generator) SATU_TRY(chat_open_model(chat, path, &o, err));
  return chat_open_text(chat, path, err);
}

satu_status satu_chat_open(const char *path, const satu_chat_options *options, satu_chat **chat, satu_error *err) {
  *chat = satu_allocate_zeroed(sizeof **chat);
  const satu_status status = *chat ? chat_start(*chat, path, options, err) : satu_no_memory(err);
  if (status == SATU_OK) return SATU_OK;
  satu_chat_close(*chat);
  *chat = NULL;
  return status;
}

static void chat_free_reply(satu_chat_reply *reply) {
  satu_decoder_destroy(reply->decoder);
  satu_region_free(&reply->region);
}

void satu_chat_close(satu_chat *chat) {
  if (!chat) return;
  chat_free_reply(&chat->reply);
  if (chat->session) satu_generator_destroy(chat->generator);
  satu_session_destroy(chat->session);
  satu_tokenizer_close(chat->tokenizer);
  satu_template_destroy(chat->format);
  satu_free_chat_settings(&chat->settings);
  cJSON_Delete(chat->variables);
  cJSON_Delete(chat->messages);
  satu_region_free(&chat->printed);
  satu_free(chat);
}

satu_generator *satu_chat_generator(satu_chat *chat) { return chat->generator; }

// ---- Replies ----

static satu_status chat_copy_stops(satu_chat_reply *reply, const char *const *stops, satu_error *err) {
  size_t count = 0;
  while (stops && stops[count]) count++;
  reply->stops = SATU_TAKE(&reply->region, const char *, count + 1);
  if (!reply->stops) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    reply->stops[i] = satu_region_text(&reply->region, stops[i], strlen(stops[i]));
    if (!reply->stops[i]) return satu_no_memory(err);
  }
  return SATU_OK;
}

static satu_status chat_begin_reply(satu_chat *chat, const satu_reply_options *o, satu_chat_reply *reply,
                                    satu_region *work, satu_error *err) {
  int32_t *tokens;
  size_t count;
  SATU_TRY(satu_chat_prompt(chat, work, &tokens, &count, err));
  SATU_TRY(chat_copy_stops(reply, o->stop, err));
  SATU_TRY(satu_decoder_create(chat->tokenizer, !chat->format, &reply->decoder, err));
  reply->message = chat_add_message(chat, "assistant", "");
  return reply->message ? satu_generator_start(chat->generator, tokens, count, o, err) : satu_no_memory(err);
}

satu_status satu_chat_ask(satu_chat *chat, const char *text, const satu_reply_options *options, satu_error *err) {
  satu_reply_options o;
  satu_generator_end(chat->generator, SATU_STOP_NONE);
  SATU_TRY(satu_take_reply_options(options, &o, err));
  SATU_TRY(satu_chat_record_reply(chat, err));
  cJSON *question = text ? chat_add_message(chat, "user", text) : NULL;
  if (text && !question) return satu_no_memory(err);
  satu_chat_reply reply = {0};
  satu_region work = {0};
  const satu_status status = chat_begin_reply(chat, &o, &reply, &work, err);
  satu_region_free(&work);
  chat_free_reply(status == SATU_OK ? &chat->reply : &reply);
  if (status == SATU_OK) {
    chat->reply = reply;
    return SATU_OK;
  }
  chat_drop_message(chat, reply.message);
  chat_drop_message(chat, question);
  return status;
}

static void chat_end_reply(satu_chat_reply *reply) {
  satu_decoder_destroy(reply->decoder);
  reply->decoder = NULL;
}

// Adds the text of one more token, and always has room for a NUL after it.
static satu_status chat_extend_reply(satu_chat *chat, satu_error *err) {
  satu_chat_reply *reply = &chat->reply;
  int32_t token;
  satu_string piece;
  SATU_TRY(satu_generator_next(chat->generator, &token, err));
  SATU_TRY(satu_decoder_add(reply->decoder, token, &piece.data, &piece.size, err));
  for (size_t i = 0; i < piece.size; i++) {
    char *text = reply->text ? reply->text : satu_region_grow(&reply->region, NULL, 0, 1);
    if (text) text = satu_region_grow(&reply->region, text, reply->size + 1, 1);
    if (!text) return satu_no_memory(err);
    text[reply->size++] = piece.data[i];
    reply->text = text;
  }
  if (token < 0) chat_end_reply(reply);
  return SATU_OK;
}

// How much of the text can be given: all that lies before a stop text, or before what may yet become one.
static size_t chat_settled_size(satu_chat *chat) {
  satu_chat_reply *reply = &chat->reply;
  size_t settled = reply->size;
  for (size_t at = reply->given; at < reply->size; at++)
    for (const char **stop = reply->stops; *stop; stop++) {
      const size_t whole = strlen(*stop), compared = satu_min_size(whole, reply->size - at);
      if (memcmp(reply->text + at, *stop, compared) != 0) continue;
      if (compared < whole && reply->decoder) settled = satu_min_size(settled, at);
      if (compared < whole) continue;
      satu_generator_end(chat->generator, SATU_STOP_END);
      chat_end_reply(reply);
      return reply->size = at;
    }
  return settled;
}

satu_status satu_chat_next(satu_chat *chat, const char **text, size_t *size, satu_error *err) {
  satu_chat_reply *reply = &chat->reply;
  *text = NULL;
  if (size) *size = 0;
  if (reply->text) reply->text[reply->given] = reply->hidden;
  size_t settled = reply->given;
  while (settled == reply->given && reply->decoder) {
    const satu_status status = chat_extend_reply(chat, err);
    if (status != SATU_OK) chat_end_reply(reply);
    SATU_TRY(status);
    settled = chat_settled_size(chat);
  }
  if (settled == reply->given) return SATU_OK;
  *text = reply->text + reply->given;
  if (size) *size = settled - reply->given;
  reply->given = settled;
  reply->hidden = reply->text[settled];
  reply->text[settled] = '\0';
  return SATU_OK;
}

#endif
