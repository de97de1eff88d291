// Parses an .npy or .npz file and reads every element.
#include "../../cli/io/npy.h"
#include "../../cli/io/npz.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const cli_string file = {(const char *)data, size};
  cli_region region = {0};
  satu_error error = {""};
  cli_array array;
  const cli_npz_choice choice = {{"x", "arr_0"}, true};
  if (cli_is_npy(file)
          ? fuzz_ok(cli_npy_parse(file, &region, &array, &error), &error)
          : cli_is_npz(file) && fuzz_ok(cli_npz_parse(file, choice, 1 << 20, &region, &array, &error), &error)) {
    fuzz_read(array.data, cli_elements(&array) * cli_element_size(array.type));
    const cli_string *strings = array.data;
    for (size_t i = 0; array.type == SATU_STRING && i < cli_elements(&array); i++)
      fuzz_read(strings[i].data, strings[i].size);
  }
  cli_region_free(&region);
  return 0;
}
