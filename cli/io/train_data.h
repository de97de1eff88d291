// Samples for `satu train`: an array for each input and each target, or a folder of pictures or sounds for each class.
#ifndef SATU_CLI_IO_TRAIN_DATA_H
#define SATU_CLI_IO_TRAIN_DATA_H

#include "io/array.h"
#include "io/labels.h"
#include "io/sound_input.h"
#include "job.h"
#include "satu/image.h"
#include "satu/train.h"

// The samples of one input or target.
typedef struct {
  const char *path;
  cli_array array;
  const char **files; // The picture or sound of each sample, in place of the array.
  bool pictures;      // In those, or as an array of pixels.
  bool classes;       // A target that has a class number for each row of the output.
  satu_image_options picture_options;
  cli_clip *clips; // Where each sample lies in its sound. NULL for all else.
  satu_audio_options sound_options;
} cli_train_source;

typedef struct {
  cli_train_source *inputs, *targets;
  size_t input_count, target_count, count;
  satu_labels folders; // The classes, if they came from folders.
} cli_train_data;

// If the model has several inputs or outputs, each has commas between its files, or is one .npz with an array for each.
typedef struct {
  const char *x, *y;
} cli_train_paths;

// For validation data, `training` has the paths of the other data. Otherwise it is NULL.
satu_status cli_train_read_arrays(cli_job *job, cli_train_paths paths, const cli_train_paths *training,
                                  cli_train_data *data, satu_error *err);

// Lists the pictures, also those in a class's subfolders. Classes and files are in the order of their names.
// For a model that takes sound it lists sounds instead, and each window of one is a sample.
satu_status cli_train_read_folders(cli_job *job, const char *path, cli_train_data *data, satu_error *err);

// The same for any folder, without classes or targets.
satu_status cli_train_read_files(cli_job *job, const char *path, cli_train_data *data, satu_error *err);

// Decodes every listed picture. Prints why each that fails does, and then fails.
satu_status cli_train_check_pictures(const cli_train_data *data, satu_error *err);

// The classes for a new head: from --labels, the folders, or else the numbers that the targets hold.
satu_status cli_train_choose_labels(cli_job *job, const cli_train_data *data, satu_labels *labels, satu_error *err);

// Numbers the folders by their places among `labels`, or without any by their own order.
satu_status cli_train_match_folders(cli_train_data *data, satu_labels labels, size_t classes, satu_error *err);

// Before preparing: gives the inputs the sizes that the model leaves open.
satu_status cli_train_shape_inputs(const cli_train_data *data, satu_trainer *trainer, satu_error *err);

// After preparing: checks every shape, type and class number. `like` is NULL, or lends its options for pictures.
satu_status cli_train_check_data(cli_job *job, cli_train_data *data, const cli_train_data *like, satu_trainer *trainer,
                                 satu_error *err);

// The same for one input, whose sample is `row`.
satu_status cli_train_check_input(cli_job *job, const cli_train_data *data, const cli_train_data *like, size_t index,
                                  const satu_tensor *row, satu_error *err);

// Puts one sample in a tensor with a batch of one. A source of pictures needs its options first.
satu_status cli_train_load_input(const cli_train_source *source, size_t sample, satu_tensor *row, satu_error *err);

// For a satu_sample_fn.
satu_status cli_train_load(const cli_train_data *data, satu_trainer *trainer, size_t sample, satu_error *err);

#endif
