// What a model's files say of chatting with it.
#ifndef SATU_TEXT_CHAT_SETTINGS_H
#define SATU_TEXT_CHAT_SETTINGS_H
#ifndef SATU_CORE_ONLY

#include "files/json.h"
#include "satu/tokenizer.h"

#define SATU_PACKAGE_CHAT_FILE "chat.json"
#define SATU_TEMPLATE_KEY "chat_template"

// All zero may be freed.
typedef struct {
  cJSON *texts;       // As in a package's chat.json: the template, and the special tokens that it may name.
  int32_t stop_token; // One that ends a reply beside the model's own, or -1.
} satu_chat_settings;

// From a GGUF file, or from the files of a package, of a checkpoint or beside a model.
satu_status satu_read_chat_settings(const char *path, const satu_tokenizer *tokenizer, satu_chat_settings *settings,
                                    satu_error *err);
void satu_free_chat_settings(satu_chat_settings *settings);

#endif
#endif
