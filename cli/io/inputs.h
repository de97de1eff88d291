// From the INPUT words of the command line to the session's input tensors.
#ifndef SATU_CLI_IO_INPUTS_H
#define SATU_CLI_IO_INPUTS_H

#include "io/data_file.h"
#include "job.h"
#include "satu/image.h"

typedef struct {
  satu_tensor *tensor;
  const char *path;
  cli_array array;    // Has no type for a picture, which goes straight into the tensor.
  satu_image picture; // Has no pixels for any other file.
  satu_image_transform transform;
  bool planar; // The tensor holds the picture with its channels first.
} cli_input;

typedef struct {
  cli_input *list; // In graph order.
  size_t count, step_count;
  cli_data_file shared; // An .npz that fills all the inputs, or all zero.
} cli_inputs;

// Reads a file for every input. Without --steps there is one step.
satu_status cli_inputs_load(cli_job *job, cli_inputs *inputs, satu_error *err);

// How pictures become input `index`, which is `tensor`: by the flags, else by the model's metadata, else by what the
// input's type shows, which a note about `path` announces. The options come back settled.
satu_status cli_picture_options(cli_job *job, size_t index, const satu_tensor *tensor, const char *path,
                                satu_image_options *options, satu_error *err);

// Fills the tensors and plans the session for their shapes.
satu_status cli_inputs_write(cli_job *job, const cli_inputs *inputs, size_t step, satu_error *err);

// For measuring: the given files, or with none, seeded noise in every float or quantized input.
satu_status cli_inputs_fill(cli_job *job, satu_error *err);

#endif
