// microWakeWord's manifests: JSON that names a model, and says how to feed it and how to judge its scores.
#ifndef SATU_AUDIO_WAKE_WORD_H
#define SATU_AUDIO_WAKE_WORD_H

#include "audio/front_end.h"
#include "os/file.h"

enum { SATU_MAX_WAKE_WORD_BYTES = 1 << 16 };

typedef struct {
  const char *model; // As the manifest spells its path. NULL if the text is no such manifest.
  double step;
  satu_detector detector;
} satu_wake_word;

// The texts are copied into the region.
satu_status satu_parse_wake_word(satu_piece text, satu_region *region, satu_wake_word *manifest, satu_error *err);

#endif
