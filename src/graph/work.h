// How long an operator can take. Most take time in proportion to their tensors, which a memory limit bounds. The
// others have an estimate among their methods.
#ifndef SATU_GRAPH_WORK_H
#define SATU_GRAPH_WORK_H

#include "graph/graph.h"

// Of `infer`, which may go through the elements of inputs. The view need not be valid.
double satu_inference_work(const satu_graph *graph, const satu_node *node, const satu_op_view *view);

// Of `prepare` and `run` together, for an inferred view. 0 if the time follows the sizes of the tensors.
double satu_run_work(const satu_op_view *view);

// Counts work that opening a model could leave to a session. False, counting nothing, if the module cannot afford it.
bool satu_module_afford(satu_module *module, double work);

// The same for `infer` on constants.
bool satu_module_afford_inference(satu_module *module, const satu_graph *graph, const satu_node *node,
                                  const satu_op_view *view);

#endif
