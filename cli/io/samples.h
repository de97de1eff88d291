// A data set: an array for each input, with the samples along its first axis.
#ifndef SATU_CLI_IO_SAMPLES_H
#define SATU_CLI_IO_SAMPLES_H

#include "pair.h"
#include "satu/image.h"

typedef struct {
  const char *path;
  cli_array array;
  cli_array shapes[2]; // That a sample takes on each side.
  bool pictures;
  satu_image_options picture_options[2];
} cli_sample_file;

typedef struct {
  cli_sample_file *files;
  size_t file_count, count;
  size_t steps; // Of each sample. 1 without --steps.
} cli_samples;

// An array with at least one entry along its first axis: an .npy, FILE.npz:ARRAY, or of a bare .npz the array `name` or
// the only one. The message names the path.
satu_status cli_samples_read_named(const char *path, const char *name, cli_region *region, cli_array *array,
                                   satu_error *err);

// For a model with several inputs, `paths` has commas between them, or is one .npz.
satu_status cli_samples_load(const cli_pair *pair, const char *paths, cli_samples *samples, satu_error *err);

satu_status cli_samples_write(const cli_pair *pair, const cli_samples *samples, size_t index, size_t step,
                              satu_error *err);

// Runs one sample on each side, from the state of a new session.
satu_status cli_samples_run(const cli_pair *pair, const cli_samples *samples, size_t index, satu_error *err);

#endif
