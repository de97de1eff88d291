// From the messages, through the template, to tokens.
#include "text/chat.h"

#ifndef SATU_CORE_ONLY

#include "text/tokenizer/guard.h"

// A text of the tree, as the template is to get it.
static satu_status prompt_guard(const satu_chat *chat, satu_region *region, const char *text, const char **guarded,
                                satu_error *err) {
  satu_string whole = satu_show_nuls(region, satu_string_of(text));
  if (!whole.data) return satu_no_memory(err);
  SATU_TRY(satu_guard_text(chat->tokenizer, whole, region, &whole, err));
  *guarded = satu_hide_nuls(region, whole);
  return *guarded ? SATU_OK : satu_no_memory(err);
}

// Adds a copy of `item`, in which every name and text is guarded. cJSON has bounded its depth.
static satu_status prompt_add_guarded(const satu_chat *chat, satu_region *region, cJSON *parent, const char *name,
                                      const cJSON *item, satu_error *err) {
  const char *text = NULL;
  if (name) SATU_TRY(prompt_guard(chat, region, name, &name, err));
  if (cJSON_IsString(item)) SATU_TRY(prompt_guard(chat, region, item->valuestring, &text, err));
  cJSON *copy = text ? cJSON_CreateStringReference(text) : cJSON_Duplicate(item, false);
  if (!(name ? cJSON_AddItemToObjectCS(parent, name, copy) : cJSON_AddItemToArray(parent, copy)))
    return satu_no_memory(err);
  for (const cJSON *child = item->child; child; child = child->next)
    SATU_TRY(prompt_add_guarded(chat, region, copy, cJSON_IsObject(item) ? child->string : NULL, child, err));
  return SATU_OK;
}

// As `transformers` does: a null member is left out, and templates find the reasoning under either of two names.
static satu_status prompt_tidy_message(cJSON *message, satu_error *err) {
  static const char *const names[] = {"reasoning_content", "thinking", "reasoning"};
  for (cJSON *member = message->child, *next; member; member = next) {
    next = member->next;
    if (cJSON_IsNull(member)) cJSON_Delete(cJSON_DetachItemViaPointer(message, member));
  }
  const char *reasoning = NULL;
  for (size_t i = 0; i < SATU_COUNT(names) && !reasoning; i++) reasoning = satu_json_text(message, names[i]);
  for (size_t i = 0; i < 2 && reasoning; i++)
    if (!satu_json_member(message, names[i]) && !cJSON_AddStringToObject(message, names[i], reasoning))
      return satu_no_memory(err);
  return SATU_OK;
}

static satu_status prompt_gather_variables(const satu_chat *chat, satu_region *region, cJSON *all, satu_error *err) {
  cJSON_DeleteItemFromObjectCaseSensitive(all, SATU_TEMPLATE_KEY);
  if (!cJSON_AddTrueToObject(all, "add_generation_prompt")) return satu_no_memory(err);
  for (const cJSON *variable = chat->variables ? chat->variables->child : NULL; variable; variable = variable->next) {
    cJSON_DeleteItemFromObjectCaseSensitive(all, variable->string);
    SATU_TRY(prompt_add_guarded(chat, region, all, variable->string, variable, err));
  }
  cJSON_DeleteItemFromObjectCaseSensitive(all, "messages");
  SATU_TRY(prompt_add_guarded(chat, region, all, "messages", chat->messages, err));
  for (cJSON *message = satu_json_member(all, "messages")->child; message; message = message->next)
    SATU_TRY(prompt_tidy_message(message, err));
  return SATU_OK;
}

static satu_status prompt_render(const satu_chat *chat, satu_region *region, satu_string *text, satu_error *err) {
  cJSON *all = cJSON_Duplicate(chat->settings.texts, true);
  satu_status status = all ? prompt_gather_variables(chat, region, all, err) : satu_no_memory(err);
  char *json = status == SATU_OK ? cJSON_PrintUnformatted(all) : NULL;
  cJSON_Delete(all);
  SATU_TRY(status);
  if (!json) return satu_no_memory(err);
  status = satu_template_render(chat->format, json, &text->data, &text->size, err);
  cJSON_free(json);
  return status == SATU_OK ? SATU_OK : satu_wrap(err, status, "the chat template fails: ");
}

// Without a template, the messages are one text.
static satu_status prompt_join(const satu_chat *chat, satu_region *region, satu_string *text, satu_error *err) {
  size_t size = 0;
  for (const cJSON *message = chat->messages->child; message; message = message->next) {
    if (!satu_json_text(message, "content"))
      return satu_fail(err, SATU_INVALID_ARGUMENT,
                       "the model has no chat template, so a message's content must be text");
    size += strlen(satu_json_text(message, "content"));
  }
  char *joined = SATU_TAKE(region, char, size + 1), *end = joined;
  if (!joined) return satu_no_memory(err);
  for (const cJSON *message = chat->messages->child; message; message = message->next)
    end = stpcpy(end, satu_json_text(message, "content"));
  SATU_TRY(prompt_guard(chat, region, joined, &text->data, err));
  text->size = strlen(text->data);
  return SATU_OK;
}

satu_status satu_chat_prompt(const satu_chat *chat, satu_region *region, int32_t **tokens, size_t *count,
                             satu_error *err) {
  satu_string text = {0};
  SATU_TRY((chat->format ? prompt_render : prompt_join)(chat, region, &text, err));
  text = satu_show_nuls(region, text);
  if (!text.data) return satu_no_memory(err);
  return satu_encode_guarded(chat->tokenizer, text, chat->format != NULL, region, tokens, count, err);
}

#endif
