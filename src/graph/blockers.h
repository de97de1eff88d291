// From what the survey finds in each graph to the blockers of entries and of the module.
#ifndef SATU_GRAPH_BLOCKERS_H
#define SATU_GRAPH_BLOCKERS_H

#include "graph/graph.h"

// Something that satu lacks.
typedef struct satu_lack {
  const satu_node *node; // NULL for a port.
  const char *name, *reason;
  struct satu_lack *next;
} satu_lack;

// The second half of satu_survey. `lacks` has a list for each graph of the module.
satu_status satu_list_blockers(satu_module *module, const int *graphs, int count, satu_lack *const *lacks,
                               satu_error *err);

#endif
