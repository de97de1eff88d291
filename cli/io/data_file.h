// A file of data that the command line names: FILE, or FILE:ARRAY for one array of an .npz.
#ifndef SATU_CLI_IO_DATA_FILE_H
#define SATU_CLI_IO_DATA_FILE_H

#include "io/npz.h"

#define CLI_MAX_INPUT_BYTES (SIZE_MAX > UINT32_MAX ? (size_t)(UINT64_C(1) << 34) : (size_t)1 << 29)

typedef struct {
  cli_string contents;
  const char *array; // NULL unless the word names one.
} cli_data_file;

// The length of the FILE in `word`, or 0 if there is no such file. Paths and names of arrays may both hold ":".
size_t cli_data_file_path_length(const char *word);

satu_status cli_data_file_read(const char *word, cli_region *region, cli_data_file *file, satu_error *err);

bool cli_data_file_has_arrays(const cli_data_file *file); // It is an .npy or an .npz.

// An .npz that is given once for several inputs, with an array for each.
bool cli_data_file_is_shared(const cli_data_file *file);

// `choice` applies to an .npz, unless the word named an array.
satu_status cli_data_file_array(const cli_data_file *file, cli_npz_choice choice, cli_region *region, cli_array *array,
                                satu_error *err);

// The array for input `index`, by the signature's name or the tensor's. A shared file may instead hold unnamed arrays
// in graph order, and any other an array "x" or just one.
satu_status cli_data_file_input(const cli_data_file *file, const satu_tensor *input, size_t index, bool shared,
                                cli_region *region, cli_array *array, satu_error *err);

#endif
