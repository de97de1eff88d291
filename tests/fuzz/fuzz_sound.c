// Decodes and resamples a sound file into the windows of a stream, or reads a wake word's manifest.
#include <stdio.h>

#include "../../cli/io/sound.h"
#include "audio/wake_word.h"
#include "fuzz.h"
#include "runtime/tensor.h"

enum { FUZZ_WINDOW = 400, FUZZ_MOST_BLOCKS = 16 }; // Longer sounds only take longer.

static void fuzz_listen(cli_sound *sound, satu_error *error) {
  int16_t pcm[FUZZ_WINDOW];
  satu_tensor input = {.operand = {.type = SATU_INT16, .rank = 1, .dim = {FUZZ_WINDOW}}, .data = pcm, .shaped = true};
  const satu_audio_options options = {
      .size = sizeof options, .rate = 8000, .channels = sound->channels, .model_rate = 6000, .hop = 0.05};
  satu_audio_stream *stream;
  if (!fuzz_ok(satu_audio_stream_create(&input, &options, &stream, error), error)) return;
  const float *samples;
  size_t frames = 1;
  for (int i = 0; i < FUZZ_MOST_BLOCKS && frames > 0 && fuzz_ok(cli_sound_read(sound, &samples, &frames, error), error);
       i++) {
    fuzz_ok(frames > 0 ? satu_audio_stream_write(stream, samples, frames, error) : satu_audio_stream_end(stream, error),
            error);
    const satu_audio_window *window;
    while (fuzz_ok(satu_audio_stream_read(stream, &input, &window, error), error) && window) fuzz_read(pcm, sizeof pcm);
  }
  satu_audio_stream_destroy(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  satu_error error = {""};
  satu_region region = {0};
  satu_wake_word manifest;
  if (fuzz_ok(satu_parse_wake_word((satu_piece){data, size}, &region, &manifest, &error), &error) && manifest.model)
    fuzz_read(manifest.detector.word, strlen(manifest.detector.word));
  satu_region_free(&region);

  FILE *file = cli_is_sound("", (cli_string){(const char *)data, size}) ? tmpfile() : NULL;
  if (!file) return 0;
  char path[32];
  (void)snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
  cli_sound sound = {0};
  if (fwrite(data, 1, size, file) == size && fseek(file, 0, SEEK_SET) == 0 &&
      fuzz_ok(cli_sound_open(path, NULL, 8000, &sound, &error), &error))
    fuzz_listen(&sound, &error);
  cli_sound_close(&sound);
  (void)fclose(file);
  return 0;
}
