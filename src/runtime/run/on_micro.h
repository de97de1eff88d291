// The micro backend: a session hands the whole file to the microcontroller interpreter, with the arena that it asks
// for.
#ifndef SATU_RUNTIME_RUN_ON_MICRO_H
#define SATU_RUNTIME_RUN_ON_MICRO_H

#include "runtime/model/model.h"

typedef struct satu_micro_runner satu_micro_runner;

// Sets `model->micro` if the list of backends is "micro" or "micro:BYTES", with the least capacity of a tensor.
satu_status satu_choose_micro(satu_model *model, const char *backends, satu_error *err);

// The model's one file, aligned as the interpreter needs. `copy` holds it if it had to move.
satu_status satu_model_micro_file(const satu_model *model, satu_block *copy, satu_vector *file, satu_error *err);

// Runs the session's selected graph. The runner is made on first use.
satu_status satu_run_on_micro(satu_session *session, satu_error *err);
void satu_micro_runner_reset(satu_micro_runner *runner); // NULL is ignored by both.
void satu_micro_runner_destroy(satu_micro_runner *runner);

#endif
