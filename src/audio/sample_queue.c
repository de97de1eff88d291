#include "audio/sample_queue.h"

float *satu_queue_frames(satu_sample_queue *queue, size_t count) {
  const size_t frame_bytes = queue->channels * sizeof(float), room = queue->block.capacity / frame_bytes;
  if (!queue->block.data || count > room - (size_t)(queue->end - queue->origin)) {
    const uint64_t first = queue->needed_from < queue->end ? queue->needed_from : queue->end;
    const size_t kept = (size_t)(queue->end - first);
    if (count > SIZE_MAX / 4 / frame_bytes - kept) return NULL;
    // With half of the block free afterwards, each frame is moved a bounded number of times.
    satu_allocation block = 2 * (kept + count) <= room ? queue->block : (satu_allocation){0};
    if (!satu_allocation_reserve(&block, 2 * (kept + count) * frame_bytes)) return NULL;
    if (kept > 0) memmove(block.data, satu_queued_frame(queue, first), kept * frame_bytes);
    if (block.data != queue->block.data) satu_allocation_free(&queue->block);
    queue->block = block;
    queue->origin = first;
  }
  queue->end += count;
  return satu_queued_frame(queue, queue->end - count);
}
