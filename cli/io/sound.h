// Sound files and pipes, decoded and resampled a block at a time.
#ifndef SATU_CLI_IO_SOUND_H
#define SATU_CLI_IO_SOUND_H

#include "support/bytes.h"
#include "support/error.h"

#define CLI_SOUND_FORMATS "WAV, FLAC, Ogg or MP3"

// By the first 12 bytes or more, or where those cannot tell by the name. This includes formats that cannot be read.
bool cli_is_sound(const char *path, cli_string head);

// An MP3 without a tag has only this weak sign, which samples without a header may show by chance.
bool cli_starts_as_mp3(cli_string head);
bool cli_named_as_sound(const char *path);

// Samples without a header, little-endian.
typedef struct {
  uint32_t rate, channels;
  const char *type; // As --sample-type spells it. NULL for int16.
} cli_raw_sound;

// Starts as all zero, and may be closed after any failure. Messages give the cause but not the path.
typedef struct {
  uint32_t rate, channels; // As stored.
  uint64_t frames;         // Likewise. 0 if unknown, as for a pipe.

  struct sf_private_tag *file;
  struct soxr *resampler; // NULL if the rates agree.
  float *stored, *resampled;
  size_t resampled_room;
  uint64_t position;
  bool counted; // `frames` is exact.
} cli_sound;

// Blocks will come at `rate`. `raw` is NULL for a file with a header.
satu_status cli_sound_open(const char *path, const cli_raw_sound *raw, uint32_t rate, cli_sound *sound,
                           satu_error *err);
void cli_sound_close(cli_sound *sound);

// Before the first block.
satu_status cli_sound_seek(cli_sound *sound, uint64_t frame, satu_error *err);

// The next interleaved frames, from -1 to 1, which hold until the next call. There are none only at the end.
satu_status cli_sound_read(cli_sound *sound, const float **samples, size_t *frames, satu_error *err);

#endif
