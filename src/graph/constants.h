// Which constants stay in memory.
//
// When a model has been opened, all the constants that its nodes read are in memory, and most are kept there for good.
// The exception is a constant that is only ever one of an operator's `weight_inputs`: a backend that packs it unloads
// it afterwards. So whatever reads weights later, be it a step or more packing, must first keep or borrow them. They
// then come back from the file, or from folding their node again, and that can fail.
#ifndef SATU_GRAPH_CONSTANTS_H
#define SATU_GRAPH_CONSTANTS_H

#include "graph/graph.h"

// These do nothing for a value without a pager.
satu_status satu_keep_constant(const satu_value *value, satu_error *err);
satu_status satu_borrow_constant(const satu_value *value, satu_error *err);
void satu_return_constant(const satu_value *value); // Also unloads it.

// Lets the one output of a node that has just been folded be paged, since it can be computed again. That pays for large
// results such as dequantized weights; others are left as they are.
satu_status satu_page_folded_constant(satu_module *module, satu_graph *graph, const satu_node *node, satu_error *err);

// Loads the constants that have readers, since they may share their bytes with one that has been unloaded.
satu_status satu_load_read_constants(const satu_graph *graph, satu_error *err);

// For the compiled graphs, while their files are borrowed: keeps all constants but weights, and those too with
// `keep_weights`, and unloads the ones that nothing reads any more.
satu_status satu_settle_constants(const satu_module *module, const int *graphs, int count, bool keep_weights,
                                  satu_error *err);

#endif
