// What runs a whole model. Usually that is the session's own steps, which its backends have made. The micro backend
// instead hands the file to the microcontroller interpreter.
#ifndef SATU_RUNTIME_MODEL_RUNNER_H
#define SATU_RUNTIME_MODEL_RUNNER_H

#include "base/status.h"

typedef struct {
  const char *name; // NULL for the steps, whose backends have names of their own.
  bool reads_file;  // It works from the file's bytes, and keeps the state where the session cannot reach it.
  // The selected graph. `context` is the runner's own for that session, and starts as NULL.
  satu_status (*run)(satu_session *session, void **context, satu_error *err);
  // Only called with a context.
  void (*reset)(void *context);
  void (*destroy)(void *context);
} satu_runner;

// WebAssembly leaves the interpreter out, which would be a twelfth of its download.
#ifdef __wasm__
#define SATU_HAS_MICRO_BACKEND false
#else
#define SATU_HAS_MICRO_BACKEND true
#endif

extern const satu_runner satu_step_runner, satu_micro_runner;

#endif
