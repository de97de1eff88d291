// Decodes a picture file and reads every pixel.
#include "../../cli/io/picture.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const cli_string file = {(const char *)data, size};
  cli_region region = {.limit = 1 << 20}; // Larger pictures only take longer.
  satu_error error = {""};
  satu_image image;
  cli_other_picture_format(file);
  if (cli_is_picture(file) && fuzz_ok(cli_picture_decode(file, &region, &image, &error), &error))
    fuzz_read(image.pixels, image.width * image.height * (image.format == SATU_PIXELS_GREY ? 1 : 3));
  cli_region_free(&region);
  return 0;
}
