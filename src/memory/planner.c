#include "memory/planner.h"

static size_t planner_padded(size_t bytes) { return (bytes + 15) & ~(size_t)15; }

// Links each buffer to the one that overwrites it. Such a chain is placed as a whole.
static void planner_make_chains(satu_buffer *list) {
  for (satu_buffer *buffer = list; buffer; buffer = buffer->next) {
    satu_buffer *input = NULL;
    for (int i = 1; i >= 0; i--)
      if (buffer->over[i] && buffer->over[i]->last == buffer->first) input = buffer->over[i];
    buffer->overwriter = NULL;
    if (!input) continue;
    satu_buffer *larger = input->bytes > buffer->bytes ? input : buffer;
    if (buffer->in_place_bytes > larger->bytes) larger->bytes = buffer->in_place_bytes;
    input->overwriter = buffer;
    buffer->settled = true;
  }
}

static bool planner_coexist(const satu_buffer *a, const satu_buffer *b, const satu_step_order *order) {
  if (!SATU_ON_HOST || !order) return a->first <= b->last && b->first <= a->last;
  return !order->precedes(order->context, a->last, b->first) && !order->precedes(order->context, b->last, a->first);
}

// The lowest offset at which a chain meets nothing of the `placed` list, which is ordered by offset. A move for one
// link may bring a larger link onto a buffer that was passed, so a chain of several looks again.
static size_t planner_find_gap(const satu_buffer *chain, const satu_buffer *placed, const satu_step_order *order) {
  size_t offset = 0, before;
  do {
    before = offset;
    for (const satu_buffer *other = placed; other; other = other->higher) {
      if (SATU_ON_HOST && !chain->overwriter && other->offset >= offset + chain->bytes) break; // Only saves time.
      const size_t end = planner_padded(other->offset + other->bytes);
      for (const satu_buffer *own = chain; own && offset < end; own = own->overwriter)
        if (planner_coexist(own, other, order) && other->offset < offset + own->bytes) offset = end;
    }
  } while (offset != before && (!SATU_ON_HOST || chain->overwriter));
  return offset;
}

static int planner_priority(const satu_buffer *chain) {
#if SATU_ON_HOST
  return chain->priority;
#else
  return 0;
#endif
}

static size_t planner_chain_bytes(const satu_buffer *chain) {
  size_t bytes = 0;
  for (; chain; chain = chain->overwriter) bytes = satu_max_size(bytes, chain->bytes);
  return bytes;
}

// By priority, and then by size.
static bool planner_goes_before(const satu_buffer *a, const satu_buffer *b) {
  if (planner_priority(a) != planner_priority(b)) return planner_priority(a) > planner_priority(b);
  return planner_chain_bytes(a) > planner_chain_bytes(b);
}

// The chain to place after `previous`, and of equals the earliest. Layers repeat, so there is mostly an equal one soon
// after it, which saves a search of the whole list.
static satu_buffer *planner_next_chain(satu_buffer *list, satu_buffer *previous) {
  for (satu_buffer *chain = previous; SATU_ON_HOST && chain; chain = chain->next)
    if (!chain->settled && !planner_goes_before(previous, chain)) return chain;
  satu_buffer *best = NULL;
  for (; list; list = list->next)
    if (!list->settled && (!best || planner_goes_before(list, best))) best = list;
  return best;
}

void satu_place_buffers(satu_buffer *list, size_t capacity, const satu_step_order *order, size_t used[2]) {
  planner_make_chains(list);
  satu_buffer *placed[2] = {NULL, NULL};
  used[0] = used[1] = 0;
  for (satu_buffer *chain = NULL; (chain = planner_next_chain(list, chain));) {
    const size_t bytes = planner_chain_bytes(chain);
    size_t offset = planner_find_gap(chain, placed[0], order);
    const bool slow = offset + bytes > capacity;
    if (slow) offset = planner_find_gap(chain, placed[1], order);
    used[slow] = satu_max_size(used[slow], offset + bytes);
    satu_buffer **link = &placed[slow];
    while (*link && (*link)->offset < offset) link = &(*link)->higher;
    for (satu_buffer *buffer = chain; buffer; buffer = buffer->overwriter) {
      buffer->offset = offset;
      buffer->slow = slow;
      buffer->settled = true;
      buffer->higher = *link;
      *link = buffer;
    }
  }
}

void satu_buffers_span_loop(satu_buffer *list, satu_step_time start, satu_step_time end) {
  for (; list; list = list->next)
    if (list->first < start && list->last >= start && list->last < end) list->last = end;
}
