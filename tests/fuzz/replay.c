// Stands in for libFuzzer: gives a target each file that is named on the command line.
#include <string.h>

#include "fuzz.h"
#include "os/file.h"

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    satu_file file;
    puts(argv[i]);
    FUZZ_EXPECT(fflush(stdout) == 0 && satu_read_file(argv[i], &file, NULL) == SATU_OK);
    uint8_t *copy = malloc(file.size); // Of the exact size, so that AddressSanitizer sees any read past the end.
    FUZZ_EXPECT(copy);
    LLVMFuzzerTestOneInput(memcpy(copy, file.data, file.size), file.size);
    free(copy);
    satu_file_close(&file);
  }
  return 0;
}
