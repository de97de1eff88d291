// Two models, or one on two backends, that get the same inputs.
#ifndef SATU_CLI_PAIR_H
#define SATU_CLI_PAIR_H

#include "io/array.h"
#include "job.h"

// Inputs and outputs are counted in the order of the first.
typedef struct {
  cli_job *jobs[2];
  size_t count;             // 1 if there is no second.
  size_t *inputs, *outputs; // Their positions in the second.
  cli_job second;
} cli_pair;

// Opens `job` and, unless NULL, a second with those options. Close the pair even on failure.
satu_status cli_pair_open(cli_pair *pair, cli_job *job, const cli_options *second, satu_error *err);
void cli_pair_close(cli_pair *pair);

satu_tensor *cli_pair_input(const cli_pair *pair, size_t side, size_t index);
satu_tensor *cli_pair_output(const cli_pair *pair, size_t side, size_t index);

// The same type and quantization.
bool cli_same_encoding(const satu_tensor *a, const satu_tensor *b);

// Writes an input on each side. The arrays differ at most in shape. A side that cannot take them as they are gets the
// real values that they have for the other.
satu_status cli_pair_write(const cli_pair *pair, size_t index, const cli_array arrays[2], satu_error *err);

// Gives `to` the values of `from` in `shape`, which has as many elements.
satu_status cli_copy_values(satu_tensor *from, satu_tensor *to, const cli_array *shape, satu_error *err);

// Prefixes the message with the side's model, if there are two.
satu_status cli_pair_wrap(const cli_pair *pair, size_t side, satu_status status, satu_error *err);

#endif
