// The parts of a tokenizer.json around its model. Each may be NULL or null.
#ifndef SATU_TEXT_TOKENIZER_JSON_STEPS_H
#define SATU_TEXT_TOKENIZER_JSON_STEPS_H
#ifndef SATU_CORE_ONLY

#include <cJSON.h>

#include "text/tokenizer/build.h"

void satu_read_json_normalizer(satu_pipeline_builder *b, const cJSON *step);
void satu_read_json_pre_tokenizer(satu_pipeline_builder *b, const cJSON *step);
void satu_read_json_post_processor(satu_pipeline_builder *b, const cJSON *step); // After the vocabulary.
void satu_read_json_decoder(satu_pipeline_builder *b, const cJSON *step);

static inline const cJSON *satu_step_member(const cJSON *step, const char *key) {
  const cJSON *member = cJSON_GetObjectItemCaseSensitive(step, key);
  return cJSON_IsNull(member) ? NULL : member;
}

static inline const char *satu_step_text(const cJSON *step, const char *key, const char *fallback) {
  const char *text = cJSON_GetStringValue(satu_step_member(step, key));
  return text ? text : fallback;
}

static inline bool satu_step_flag(const cJSON *step, const char *key, bool fallback) {
  const cJSON *member = satu_step_member(step, key);
  return member ? cJSON_IsTrue(member) : fallback;
}

// -1 for anything but a whole number from 0 up.
static inline int32_t satu_whole_number(const cJSON *number) {
  const double value = cJSON_GetNumberValue(number);
  return value >= 0 && value <= INT32_MAX && value == (int32_t)value ? (int32_t)value : -1;
}

#endif
#endif
