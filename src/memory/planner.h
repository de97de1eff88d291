// From lifetimes to offsets: buffers that are never needed at the same time share memory. The runtime, the interpreter
// and exported code all plan with it, so it needs no memory beyond the buffers' own records.
#ifndef SATU_MEMORY_PLANNER_H
#define SATU_MEMORY_PLANNER_H

#include "base/arith.h"

#if SATU_ON_HOST
typedef int satu_step_time;
#else
typedef uint16_t satu_step_time;
#endif

typedef struct satu_buffer satu_buffer;
struct satu_buffer {
  satu_buffer *next; // The caller's list, in order of `first`.
  union {
    satu_buffer *over[2];      // Inputs of its first step, at whose offset it may start if they end there.
    struct {                   // While it is placed:
      satu_buffer *overwriter; // The buffer that takes its offset next.
      satu_buffer *higher;     // The next placed one by offset.
    };
  };
  size_t bytes;
  union {
    size_t in_place_bytes; // What the shared place must hold; 0 for an element-wise step, which needs no more.
    size_t offset;         // The result: a multiple of 16, and of any power of two that divides all the sizes.
  };
  satu_step_time first, last; // The steps that touch it.
  bool slow;                  // The result: it lies in the second region.
  bool settled;               // It has a place, or will get that of another.
#if SATU_ON_HOST
  uint8_t priority; // Those with a higher one get their places before the larger ones.
#endif
};

// For steps that do not run in the order of their numbers. Those that touch one buffer must still be ordered among
// themselves as their numbers are; where they are not, its `last` is the step at which they join.
typedef struct {
  bool (*precedes)(const void *context, int a, int b); // Whether step a always ends before step b starts.
  const void *context;
} satu_step_order;

// Gives the largest buffers their places first, each the lowest gap. What would end past `capacity` goes to the second
// region, and `used` receives the size of each. `order` may be NULL. The time grows with the square of the list.
void satu_place_buffers(satu_buffer *list, size_t capacity, const satu_step_order *order, size_t used[2]);

// Keeps what a loop reads from before its start alive through all its turns.
void satu_buffers_span_loop(satu_buffer *list, satu_step_time start, satu_step_time end);

// size_classes.c

#define SATU_MANY_BUFFERS 4096 // Past this, satu_place_buffers takes too long.

// A quicker rule, which may leave larger gaps and ignores `over`. Returns the bytes used, or SIZE_MAX past `capacity`.
size_t satu_place_many_buffers(satu_buffer *list, size_t capacity);

#endif
