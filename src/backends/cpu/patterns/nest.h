// A nest of loops that walks several arrays at once, each by steps of its own. Following an array back through a
// transpose, a broadcast or a slice changes only its steps, so a kernel that takes steps needs none of those copies.
#ifndef SATU_BACKENDS_CPU_PATTERNS_NEST_H
#define SATU_BACKENDS_CPU_PATTERNS_NEST_H

#include "backends/cpu/cpu.h"
#include "ops/binary/broadcast.h"

enum { SATU_NEST_ARRAYS = 9, SATU_NEST_LOOPS = 16 };

typedef struct {
  size_t count;
  int role;                      // The caller's. Both halves of a loop that is split keep it.
  size_t step[SATU_NEST_ARRAYS]; // In elements.
} satu_nest_loop;

typedef struct {
  satu_nest_loop loops[SATU_NEST_LOOPS];
  int rank;
  size_t start[SATU_NEST_ARRAYS];
} satu_nest;

// Where the elements of one tensor, taken in their order, lie in another. The innermost axis is first.
typedef struct {
  struct {
    size_t count, step;
  } axes[SATU_NEST_LOOPS];
  int rank;
  size_t start;
} satu_layout;

static inline void satu_layout_add(satu_layout *layout, size_t count, size_t step) {
  layout->axes[layout->rank].count = count;
  layout->axes[layout->rank++].step = step;
}

// From the output of a reshape, transpose, slice, tile or broadcast to its input 0. False for any other node.
bool satu_layout_behind(const satu_bound_node *node, satu_layout *layout);

// From the input of a reshape or a transpose to its output. Likewise.
bool satu_layout_ahead(const satu_bound_node *node, satu_layout *layout);

// From the full shape of a broadcast to one of its arrays.
satu_layout satu_layout_of_broadcast(const satu_broadcast *plan, int array);

// Whether a nest that visits every element of the node's output also visits every element of its input 0.
bool satu_reads_whole_input(const satu_bound_node *node);

// Array `from` visits every element of a tensor. Makes array `to` visit the same elements where the layout has them,
// splitting loops as needed. False if no nest can, and the nest is then spoilt.
bool satu_nest_follow(satu_nest *nest, int from, const satu_layout *layout, int to);

// The element of an array at one turn of all the loops, counted with the first loop innermost.
size_t satu_nest_offset(const satu_nest *nest, int array, size_t turn);

#endif
