// Places very many buffers in n log n time: each takes the place of one of its size class that has ended, or else new
// memory.
#include "memory/planner.h"

enum { SIZE_CLASSES = 4 * 8 * sizeof(size_t) };

// Sizes are rounded up to three significant bits, which keeps any power of two that divides them.
static size_t size_class_of(size_t bytes, size_t *rounded) {
  size_t shift = 0, top = bytes - (bytes > 0);
  for (; top > 7; top >>= 1) shift++;
  *rounded = bytes == 0 ? 0 : (top + 1) << shift;
  return bytes == 0 ? 0 : 4 * shift + top + 1;
}

// Joins two skew heaps of placed buffers, which have the one that ends first on top. `over` holds the children.
static satu_buffer *size_class_meld(satu_buffer *a, satu_buffer *b) {
  satu_buffer *top = NULL, **link = &top;
  while (a && b) {
    satu_buffer *earlier = a->last <= b->last ? a : b;
    b = earlier == a ? b : a;
    a = earlier->over[0];
    earlier->over[0] = earlier->over[1];
    *link = earlier;
    link = &earlier->over[1];
  }
  *link = a ? a : b;
  return top;
}

size_t satu_place_many_buffers(satu_buffer *list, size_t capacity) {
  satu_buffer *heaps[SIZE_CLASSES] = {0};
  size_t used = 0;
  for (satu_buffer *buffer = list; buffer; buffer = buffer->next) {
    size_t bytes;
    satu_buffer **heap = &heaps[size_class_of(satu_round_up(buffer->bytes, 16), &bytes)];
    if (*heap && (*heap)->last < buffer->first) {
      buffer->offset = (*heap)->offset;
      *heap = size_class_meld((*heap)->over[0], (*heap)->over[1]);
    } else {
      if (bytes > capacity - used) return SIZE_MAX;
      buffer->offset = used;
      used += bytes;
    }
    buffer->over[0] = buffer->over[1] = NULL;
    *heap = size_class_meld(*heap, buffer);
  }
  return used;
}
