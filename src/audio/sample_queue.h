// A stretch of a recording, whose frames are known by their places in the whole.
#ifndef SATU_AUDIO_SAMPLE_QUEUE_H
#define SATU_AUDIO_SAMPLE_QUEUE_H

#include "os/memory.h"

// All zero but `channels` is empty.
typedef struct {
  size_t channels;
  uint64_t origin, end;  // The frame at the start of the block, and the one after the last.
  uint64_t needed_from;  // The owner raises it. Earlier frames go when room is short.
  satu_allocation block; // The owner frees it.
} satu_sample_queue;

static inline float *satu_queued_frame(const satu_sample_queue *queue, uint64_t frame) {
  return (float *)queue->block.data + (size_t)(frame - queue->origin) * queue->channels;
}

// Appends frames for the caller to fill. NULL when out of memory.
float *satu_queue_frames(satu_sample_queue *queue, size_t count);

#endif
