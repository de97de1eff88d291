// Runs a language model that litert-torch has exported: a .tflite, .litertlm or .task with signatures that prefill and
// decode. Their caches are inputs and outputs, which the driver owns and binds to both.
#ifndef SATU_TEXT_LITERT_DRIVER_H
#define SATU_TEXT_LITERT_DRIVER_H

#include "satu/satu.h"

typedef struct satu_litert_driver satu_litert_driver;

// Whether the model has a signature that decodes a token in that manner. Creating a driver may still refuse it.
bool satu_litert_driver_suits(const satu_model *model);

// The session is of that model, must outlive the driver, and is the driver's to select in and run until then. *context
// is the most tokens that the caches hold. On failure *driver is NULL.
satu_status satu_litert_driver_create(satu_model *model, satu_session *session, satu_litert_driver **driver,
                                      size_t *context, size_t *vocabulary, satu_error *err);

// Puts one or more tokens at `position`, and forgets any that were there or later. The position is at most the end of
// the last call's tokens, even if a run of that call was cancelled or failed. *logits, which follow the last token,
// hold until the next call. A model with recurrent state or rings for caches goes back by running the earlier tokens
// again.
satu_status satu_litert_driver_run(satu_litert_driver *driver, const int32_t *tokens, size_t count, size_t position,
                                   const float **logits, satu_error *err);

void satu_litert_driver_destroy(satu_litert_driver *driver); // NULL is ignored.

#endif
