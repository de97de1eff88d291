// NumPy's .npz files: zip archives of .npy files, one for each named array.
#ifndef SATU_CLI_IO_NPZ_H
#define SATU_CLI_IO_NPZ_H

#include "io/array.h"

bool cli_is_npz(cli_string file);

// Which array to take.
typedef struct {
  const char *names[3]; // The first that the archive has. Any may be NULL.
  bool or_sole;         // Failing those, the archive's only array.
} cli_npz_choice;

// If there is no such array, the message lists those that there are. An array may have at most `limit` bytes.
satu_status cli_npz_parse(cli_string file, cli_npz_choice choice, size_t limit, cli_region *region, cli_array *array,
                          satu_error *err);

#endif
