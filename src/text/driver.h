// How tokens get into one kind of language model, and logits out of it.
#ifndef SATU_TEXT_DRIVER_H
#define SATU_TEXT_DRIVER_H

#include <stdlib.h>

#include "base/operand.h"
#include "base/status.h"

// Tokens for the cache, from `position` on. They discard what it held from there.
typedef struct {
  const int32_t *tokens;
  size_t count, position;
  size_t length; // Of the whole sequence, if more parts follow.
  float *rows;   // NULL, or room for the logits after each token.
} satu_token_run;

typedef struct {
  size_t context, vocabulary;
  size_t short_context; // The cache is made anew when a sequence passes this length. 0 if it never is.
  void *own;            // The driver's.
} satu_driven_model;

typedef struct {
  bool (*suits)(const satu_model *model);
  satu_status (*open)(satu_session *session, satu_driven_model *model, satu_error *err);
  // *logits are those after the last token, and last until the next run.
  satu_status (*run)(satu_session *session, const satu_driven_model *model, const satu_token_run *run,
                     const float **logits, satu_error *err);
  void (*close)(void *own); // May be NULL.
  bool cache_is_state;      // Saving the session saves it.
} satu_driver;

// A count in the model's settings, or `fallback` if they have none above 0.
static inline size_t satu_size_setting(const satu_model *model, const char *key, size_t fallback) {
  const char *text = satu_model_config(model, key);
  const int64_t value = text ? strtoll(text, NULL, 10) : 0;
  return value > 0 ? (size_t)satu_min(value, INT32_MAX) : fallback;
}

// For the signatures that satu gives a model (prefill, decode and score), and for those of litert-torch's exports.
extern const satu_driver satu_own_driver, satu_driver_for_litert;

#endif
