// Rewrites of a graph. Each takes and leaves it sorted and tidy, and uses only facts that hold for every input shape.
#ifndef SATU_PASSES_PASSES_H
#define SATU_PASSES_PASSES_H

#include "graph/graph.h"

typedef satu_status satu_pass(satu_module *module, satu_graph *graph, satu_error *err);

// These two turn a graph as it was read into one that can be verified and run, and lose what a writer needs.
satu_pass satu_expand_constants;
typedef struct {
  struct satu_known_resource *known;
  int count;
} satu_resource_names; // Those that a file's graphs have used so far.
satu_status satu_resolve_state(satu_module *module, satu_graph *graph, satu_resource_names *names, satu_error *err);

// Runs both on the graphs of one file, which are the module's last, and verifies them. It is for satu_import_hooks.
satu_status satu_resolve_file(satu_module *module, int first_graph, satu_error *err);

// For a module as it was read: spells out, in operators that the format has, those that it lacks.
satu_status satu_standardize(satu_module *module, bool circle, satu_error *err);

// Graphs that nothing calls any more keep their numbers, and lose all else.
satu_status satu_empty_unreached_graphs(satu_module *module, satu_error *err);

// Attention composites with their caches, in all graphs at once and before anything is inlined.
satu_status satu_fuse_caches(satu_module *module, satu_error *err);

// These are safe on a graph whose operators have not been checked.
satu_pass satu_inline_calls;      // CALL and STABLEHLO_COMPOSITE become the nodes of their graphs.
satu_pass satu_widen_halves;      // Layers on float16 and bfloat16 compute in float32.
satu_pass satu_normalize_filters; // TensorFlow's orders of axes, and int16 weights for floats.
satu_pass satu_remove_identities; // Copies that change nothing.
satu_pass satu_requantize_moves;  // Layout operators whose output is quantized unlike their input.
satu_pass
    satu_keep_small_weights; // Layers read integer weights in place of their DEQUANTIZE, if the module wants that.
satu_pass satu_fold_constants;
satu_pass satu_remove_dead_code;

satu_pass satu_sink_reshapes;     // Past operators of one element.
satu_pass satu_cancel_transposes; // Moves transposes down past element-wise operators and the like until they meet.
satu_pass satu_fold_pads;         // Into convolutions and max pools.
satu_pass satu_fold_activations;  // Into the operator before.
satu_pass satu_find_swishes;      // Float swish and hard-swish, spelled out as several operators.
satu_pass satu_find_list_stores;  // Two slices of a list and a row between them.
satu_pass satu_fold_softmax_scales;
satu_pass satu_order_nodes;     // An order that follows from the edges.
satu_pass satu_isolate_outputs; // Each output of an entry gets a buffer that only a node of its own writes.

// Runs all passes on the graphs that the entries reach, and surveys them. Stops early, with SATU_OK, if that finds
// blockers.
satu_status satu_optimize(satu_module *module, satu_error *err);

// The same without the passes that rewrite operators, so that each of the file's live tensors keeps its value.
satu_status satu_simplify(satu_module *module, satu_error *err);

// The same with only the passes whose results a file can hold.
satu_status satu_streamline(satu_module *module, satu_error *err);

#endif
