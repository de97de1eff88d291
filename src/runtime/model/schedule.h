// When each shape of a graph becomes known. This depends only on the graph, so a model works it out once.
//
// The nodes are cut into segments. All shapes inside a segment follow from what enters it, so it is planned as a whole,
// and again only when that changes. A graph with static shapes is one segment. A node whose output shapes depend on
// data, and one that the runtime carries out itself, is a segment of its own.
#ifndef SATU_RUNTIME_MODEL_SCHEDULE_H
#define SATU_RUNTIME_MODEL_SCHEDULE_H

#include "graph/graph.h"

typedef struct {
  int value;
  bool enters;      // Made outside the segment: its shape is part of what the plan depends on.
  bool by_contents; // So are its elements.
} satu_border;

typedef struct {
  int first, end; // Nodes.
  bool hosted, data_dependent;
  satu_border *borders; // The values that it touches, other than constants, which lie outside the arena.
  int border_count;
} satu_segment;

typedef struct {
  satu_segment *segments;
  int segment_count;
  // Per value:
  bool *derived; // Computed from shapes alone and needed for other shapes, so it is evaluated while planning.
  bool *lasting; // Has memory of its own: an input, an output, state, a derived value, or one that crosses segments.
  int *readers;  // Of its elements.
} satu_schedule;

satu_status satu_schedule_graph(satu_module *module, const satu_graph *graph, satu_schedule *schedule, satu_error *err);

static inline bool satu_node_is_derived(const satu_schedule *schedule, const satu_node *node) {
  return node->out_count > 0 && schedule->derived[node->out[0]];
}

#endif
