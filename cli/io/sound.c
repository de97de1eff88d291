#include "io/sound.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sndfile.h>
#include <soxr.h>
#include <stdlib.h>
#include <unistd.h>

#include "satu/audio.h"
#include "support/paths.h"

enum { SOUND_BLOCK_FRAMES = 1024 }; // Few enough for a live stream to be answered promptly.

bool cli_named_as_sound(const char *path) {
  static const char *const extensions[] = {".wav",  ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif",
                                           ".aiff", ".caf",  ".m4a", ".aac", ".wma",  NULL};
  return cli_has_extension(path, extensions);
}

// A question mark stands for any byte.
static bool sound_starts_like(cli_string head, const char *pattern) {
  size_t i = 0;
  while (pattern[i] && i < head.size && (pattern[i] == '?' || pattern[i] == head.data[i])) i++;
  return !pattern[i];
}

bool cli_is_sound(const char *path, cli_string head) {
  static const char *const signs[] = {"RIFF????WAVE", "RIFX????WAVE", "RF64????WAVE", "riff\x2e\x91\xcf\x11",
                                      "FORM????AIF",  "fLaC",         "OggS",         "caff",
                                      ".snd",         "ID3\2",        "ID3\3",        "ID3\4",
                                      "????ftypM4A"};
  for (size_t i = 0; i < CLI_LENGTH(signs); i++)
    if (sound_starts_like(head, signs[i])) return true;
  return cli_named_as_sound(path) && !sound_starts_like(head, "\x93NUMPY");
}

// The sync word and layer III, with a version, a bit rate and a sample rate that exist.
bool cli_starts_as_mp3(cli_string head) {
  const uint8_t *bytes = (const uint8_t *)head.data;
  return head.size >= 3 && bytes[0] == 0xff && (bytes[1] & 0xe6) == 0xe2 && (bytes[1] & 0x18) != 0x08 &&
         (bytes[2] & 0xf0) != 0xf0 && (bytes[2] & 0x0c) != 0x0c;
}

static satu_status sound_describe_raw(const cli_raw_sound *raw, SF_INFO *info, satu_error *err) {
  static const struct {
    const char *name;
    int format;
  } types[] = {{"int16", SF_FORMAT_PCM_16}, {"int24", SF_FORMAT_PCM_24}, {"int32", SF_FORMAT_PCM_32},
               {"int8", SF_FORMAT_PCM_S8},  {"uint8", SF_FORMAT_PCM_U8}, {"float32", SF_FORMAT_FLOAT}};
  for (size_t i = 0; i < CLI_LENGTH(types); i++) {
    if (raw->type && strcmp(raw->type, types[i].name) != 0) continue;
    *info = (SF_INFO){.samplerate = (int)raw->rate,
                      .channels = (int)cli_max_size(raw->channels, 1),
                      .format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | types[i].format};
    return SATU_OK;
  }
  return cli_fail(err, SATU_INVALID_ARGUMENT,
                  "--sample-type takes int16, int24, int32, int8, uint8 or float32, not \"%.100s\"", raw->type);
}

static satu_status sound_make_room(cli_sound *sound, uint32_t rate, satu_error *err) {
  sound->stored = calloc(SOUND_BLOCK_FRAMES, sound->channels * sizeof(float));
  if (!sound->stored) return cli_no_memory(err);
  if (rate == sound->rate) return SATU_OK;
  // Any input that the resampler has not answered stays in it, so there must be room for more than a block's worth.
  sound->resampled_room = 2 * (size_t)ceil((double)SOUND_BLOCK_FRAMES * rate / sound->rate);
  sound->resampled = calloc(sound->resampled_room, sound->channels * sizeof(float));
  sound->resampler = soxr_create(sound->rate, rate, sound->channels, NULL, NULL, NULL, NULL);
  return sound->resampled && sound->resampler ? SATU_OK : cli_no_memory(err);
}

satu_status cli_sound_open(const char *path, const cli_raw_sound *raw, uint32_t rate, cli_sound *sound,
                           satu_error *err) {
  SF_INFO info = {0};
  if (raw) CLI_TRY(sound_describe_raw(raw, &info, err));
  if (access(path, R_OK) != 0) return cli_fail(err, SATU_IO_ERROR, "%s", strerror(errno));
  sound->file = sf_open(path, SFM_READ, &info);
  if (!sound->file)
    return cli_fail(err, SATU_BAD_DATA, "it is no whole " CLI_SOUND_FORMATS " file: %s", sf_strerror(NULL));
  if (info.samplerate < SATU_AUDIO_LEAST_RATE || info.samplerate > SATU_AUDIO_MOST_RATE ||
      info.channels > SATU_AUDIO_MOST_CHANNELS)
    return cli_fail(err, SATU_BAD_DATA, "it has %d channels at %d Hz, past the limits of %d channels and %d to %d Hz",
                    info.channels, info.samplerate, SATU_AUDIO_MOST_CHANNELS, SATU_AUDIO_LEAST_RATE,
                    SATU_AUDIO_MOST_RATE);
  sound->rate = (uint32_t)info.samplerate;
  sound->channels = (uint32_t)info.channels;
  sound->frames = info.seekable && info.frames > 0 && info.frames != SF_COUNT_MAX ? (uint64_t)info.frames : 0;
  sound->counted = (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC;
  return sound_make_room(sound, rate, err);
}

void cli_sound_close(cli_sound *sound) {
  if (sound->file) sf_close(sound->file);
  if (sound->resampler) soxr_delete(sound->resampler);
  free(sound->stored);
  free(sound->resampled);
  *sound = (cli_sound){0};
}

satu_status cli_sound_seek(cli_sound *sound, uint64_t frame, satu_error *err) {
  sound->position = frame;
  if (frame == 0 || sf_seek(sound->file, (sf_count_t)frame, SEEK_SET) >= 0) return SATU_OK;
  return cli_fail(err, SATU_BAD_DATA, "it is cut or corrupt before %.2f s", (double)frame / sound->rate);
}

static satu_status sound_read_stored(cli_sound *sound, size_t *frames, satu_error *err) {
  *frames = (size_t)sf_readf_float(sound->file, sound->stored, SOUND_BLOCK_FRAMES);
  for (size_t i = 0; i < *frames * sound->channels; i++)
    if (!isfinite(sound->stored[i]))
      return cli_fail(err, SATU_BAD_DATA, "its frame %llu is not a finite number",
                      (unsigned long long)(sound->position + i / sound->channels));
  sound->position += *frames;
  if (sf_error(sound->file) != SF_ERR_NO_ERROR || (*frames == 0 && sound->counted && sound->position < sound->frames))
    return cli_fail(err, SATU_BAD_DATA, "it is cut or corrupt at %.2f s", (double)sound->position / sound->rate);
  if (sound->position > 0) return SATU_OK;
  return cli_fail(err, SATU_BAD_DATA, "it has no samples: it is empty or cut, or its writer left its header's sizes 0");
}

satu_status cli_sound_read(cli_sound *sound, const float **samples, size_t *frames, satu_error *err) {
  *samples = sound->resampler ? sound->resampled : sound->stored;
  if (!sound->resampler) return sound_read_stored(sound, frames, err);
  size_t stored;
  do { // No input tells the resampler to give what it still holds.
    CLI_TRY(sound_read_stored(sound, &stored, err));
    if (soxr_process(sound->resampler, stored > 0 ? sound->stored : NULL, stored, NULL, sound->resampled,
                     sound->resampled_room, frames))
      return cli_no_memory(err);
  } while (*frames == 0 && stored > 0);
  return SATU_OK;
}
