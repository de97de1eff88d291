// Static shape inference, which finds everything that keeps a model or one of its entries from running.
#ifndef SATU_GRAPH_SURVEY_H
#define SATU_GRAPH_SURVEY_H

#include "graph/graph.h"

// Infers the given graphs, which are listed callees first, for the input shapes in the file, and leaves the results as
// the values' hints. What is certainly invalid fails. What satu lacks is added to the blockers of each entry that needs
// it, with like causes joined. If that leaves no entry, the module gets all the blockers. Otherwise the graph of a
// blocked entry becomes a stub, with ports and no nodes.
satu_status satu_survey(satu_module *module, const int *graphs, int count, satu_error *err);

// Both fail with SATU_UNSUPPORTED and the list: if the module or any entry has blockers, and if this entry has.
satu_status satu_refuse_blockers(const satu_module *module, satu_error *err);
satu_status satu_refuse_entry(const satu_entry *entry, satu_error *err);

#endif
