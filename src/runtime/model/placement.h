// Which backend gets which operator.
#ifndef SATU_RUNTIME_MODEL_PLACEMENT_H
#define SATU_RUNTIME_MODEL_PLACEMENT_H

#include "backends/backend.h"

#define SATU_MAX_BACKENDS 8

typedef struct {
  const char *name; // Of operators; empty in a rule for one index.
  int graph, index;
  int backend, position;
} satu_placement_rule;

typedef struct {
  satu_placement_rule *rules; // Sorted.
  int rule_count;
  bool automatic;
} satu_placement;

// rules.c. Parsing opens the backends that the rules name. Checking needs the imported file.
satu_status satu_placement_parse(satu_model *model, const char *text, satu_error *err);
satu_status satu_placement_check(const satu_model *model, satu_error *err);
const satu_placement_rule *satu_placement_find(const satu_placement *placement, const satu_node *node); // Or NULL.

#endif
