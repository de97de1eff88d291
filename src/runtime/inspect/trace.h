// A record of when each step ran, and on which thread.
#ifndef SATU_RUNTIME_INSPECT_TRACE_H
#define SATU_RUNTIME_INSPECT_TRACE_H

#include <stdio.h>

#include "graph/graph.h"

typedef struct satu_trace satu_trace;

typedef struct {
  const char *name, *backend, *kernel; // `backend` must live as long as the model.
  const satu_node *node;               // NULL for the runtime's own work.
  uint64_t start_ns, end_ns;
} satu_trace_span;

bool satu_trace_is_on(const satu_trace *trace); // NULL is off.

// Different threads may add at the same time.
satu_status satu_trace_add(satu_trace *trace, int thread, const satu_trace_span *span, satu_error *err);

void satu_trace_write(const satu_trace *trace, FILE *out); // NULL is empty.
void satu_trace_destroy(satu_trace *trace);

// quote.c: writes text from a model as valid UTF-8 without control codes, escaped for the inside of double quotes.
// That serves JSON and the text dumps. With `entities`, it serves Graphviz.
void satu_write_quoted(FILE *out, satu_string text, bool entities);

#endif
