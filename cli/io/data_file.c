#include "io/data_file.h"

#include "io/files.h"
#include "io/npy.h"
#include "support/system.h"

size_t cli_data_file_path_length(const char *word) {
  if (cli_look_at(word).exists) return strlen(word);
  char path[CLI_PATH_BYTES];
  for (const char *colon = strchr(word, ':'); colon; colon = strchr(colon + 1, ':')) {
    const int length = snprintf(path, sizeof path, "%.*s", (int)(colon - word), word);
    if (length < CLI_PATH_BYTES && cli_look_at(path).exists) return (size_t)length;
  }
  return 0;
}

satu_status cli_data_file_read(const char *word, cli_region *region, cli_data_file *file, satu_error *err) {
  const size_t length = cli_data_file_path_length(word);
  *file = (cli_data_file){.array = length > 0 && word[length] ? word + length + 1 : NULL};
  const char *path = file->array ? cli_region_text(region, word, length) : word;
  if (!path) return cli_no_memory(err);
  CLI_TRY(cli_read_file(path, CLI_MAX_INPUT_BYTES, region, &file->contents, err));
  if (!file->array || cli_is_npz(file->contents)) return SATU_OK;
  return cli_fail(err, SATU_INVALID_ARGUMENT, "no such file, and %.500s is no .npz to take an array from", path);
}

bool cli_data_file_has_arrays(const cli_data_file *file) {
  return cli_is_npy(file->contents) || cli_is_npz(file->contents);
}

bool cli_data_file_is_shared(const cli_data_file *file) { return !file->array && cli_is_npz(file->contents); }

satu_status cli_data_file_array(const cli_data_file *file, cli_npz_choice choice, cli_region *region, cli_array *array,
                                satu_error *err) {
  if (cli_is_npy(file->contents)) return cli_npy_parse(file->contents, region, array, err);
  if (!cli_is_npz(file->contents)) return cli_fail(err, SATU_INVALID_ARGUMENT, "it is no .npy or .npz");
  if (file->array) choice = (cli_npz_choice){{file->array}};
  return cli_npz_parse(file->contents, choice, CLI_MAX_INPUT_BYTES, region, array, err);
}

satu_status cli_data_file_input(const cli_data_file *file, const satu_tensor *input, size_t index, bool shared,
                                cli_region *region, cli_array *array, satu_error *err) {
  char unnamed[32];
  (void)snprintf(unnamed, sizeof unnamed, "arr_%zu", index);
  const cli_npz_choice choice = {{satu_tensor_alias(input), satu_tensor_name(input), shared ? unnamed : "x"}, !shared};
  return cli_data_file_array(file, choice, region, array, err);
}
