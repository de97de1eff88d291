#include "passes/passes.h"

satu_status satu_remove_dead_code(satu_module *module, satu_graph *graph, satu_error *err) {
  satu_graph_drop_unread(graph);
  return SATU_OK;
}
