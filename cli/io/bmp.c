// stb decodes the plain forms. It lacks the run-length ones, which are expanded here.
#include "io/bmp.h"

#include <stb_image.h>
#include <stdlib.h>

#include "io/files.h"

#define bmp_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, "the BMP cannot be read: " __VA_ARGS__)

// Where the header keeps its fields. The oldest form has a 12-byte description with 16-bit sizes.
enum { BMP_DATA_AT = 10, BMP_FORM_AT = 14, BMP_SIZES_AT = 18, BMP_COMPRESSION_AT = 30, BMP_MIN_SIZE = 30 };
enum { BMP_OLDEST_FORM = 12, BMP_RUNS_OF_BYTES = 1, BMP_RUNS_OF_NIBBLES = 2 };
enum { BMP_END_OF_ROW, BMP_END_OF_PICTURE, BMP_MOVE }; // After a count of 0. A higher code counts literal pixels.

static uint32_t bmp_field(cli_string file, size_t at) { return cli_read_u32(file.data + at, 0); }

// Two letters are too weak a sign, so the size of the description must be a known one too.
bool cli_is_bmp(cli_string file) {
  if (file.size < BMP_MIN_SIZE || !cli_starts_with(file, "BM")) return false;
  const uint32_t form = bmp_field(file, BMP_FORM_AT);
  return form == 12 || form == 40 || form == 52 || form == 56 || form == 64 || form == 108 || form == 124;
}

static unsigned bmp_bits(cli_string file) {
  return cli_read_u16(file.data + BMP_SIZES_AT, bmp_field(file, BMP_FORM_AT) == BMP_OLDEST_FORM ? 3 : 5);
}

static bool bmp_has_runs(cli_string file) {
  if (bmp_field(file, BMP_FORM_AT) == BMP_OLDEST_FORM || file.size < BMP_COMPRESSION_AT + sizeof(uint32_t))
    return false;
  const uint32_t compression = bmp_field(file, BMP_COMPRESSION_AT);
  return (compression == BMP_RUNS_OF_BYTES && bmp_bits(file) == 8) ||
         (compression == BMP_RUNS_OF_NIBBLES && bmp_bits(file) == 4);
}

satu_status cli_bmp_measure(cli_string file, size_t *width, size_t *height, satu_error *err) {
  int across = cli_read_i32(file.data + BMP_SIZES_AT, 0), down = cli_read_i32(file.data + BMP_SIZES_AT, 1), channels;
  const int size = (int)cli_min_size(file.size, INT32_MAX);
  if (!bmp_has_runs(file) && !stbi_info_from_memory((const stbi_uc *)file.data, size, &across, &down, &channels))
    return bmp_fail(err, "it is corrupt, or in an unknown form");
  *width = (uint32_t)across;
  *height = (size_t)llabs(down);
  return SATU_OK;
}

typedef struct {
  const uint8_t *palette; // Blue, green, red and a spare byte.
  size_t colours, width, height, x, y;
  bool nibbles, top_down;
  uint8_t *rgba;
} bmp_painter;

static void bmp_set_pixel(const bmp_painter *painter, size_t pixel, size_t index) {
  const uint8_t *colour = painter->palette + 4 * index;
  memcpy(painter->rgba + 4 * pixel, (uint8_t[]){colour[2], colour[1], colour[0], 255}, 4);
}

// Pixel `position` of a run comes from `byte`. Writers pad rows, so pixels past the end of one are dropped.
static satu_status bmp_paint(bmp_painter *painter, uint8_t byte, size_t position, satu_error *err) {
  const size_t index = !painter->nibbles ? byte : position % 2 ? byte & 15 : byte >> 4, x = painter->x++;
  if (painter->y >= painter->height) return bmp_fail(err, "it has more rows than its header says");
  if (x >= painter->width) return SATU_OK;
  if (index >= painter->colours)
    return bmp_fail(err, "it uses colour %zu of a palette of %zu", index, painter->colours);
  const size_t y = painter->top_down ? painter->y : painter->height - 1 - painter->y;
  bmp_set_pixel(painter, y * painter->width + x, index);
  return SATU_OK;
}

static satu_status bmp_expand_runs(bmp_painter *painter, const uint8_t *next, const uint8_t *end, satu_error *err) {
  while (end - next >= 2) {
    const uint8_t count = *next++, code = *next++;
    for (size_t i = 0; i < count; i++) CLI_TRY(bmp_paint(painter, code, i, err));
    if (count > 0) continue;
    if (code == BMP_END_OF_PICTURE) return SATU_OK;
    const size_t per_byte = painter->nibbles ? 2 : 1;
    const size_t operands = code == BMP_MOVE ? 2 : cli_round_up(cli_ceil_div(code, per_byte), 2);
    if ((size_t)(end - next) < operands) break;
    if (code == BMP_END_OF_ROW) {
      painter->x = 0;
      painter->y++;
    } else if (code == BMP_MOVE) {
      painter->x += next[0];
      painter->y += next[1];
    } else {
      for (size_t i = 0; i < code; i++) CLI_TRY(bmp_paint(painter, next[i / per_byte], i, err));
    }
    next += operands;
  }
  const bool complete = painter->y + (painter->x >= painter->width) >= painter->height;
  return complete ? SATU_OK : bmp_fail(err, "it is cut short");
}

static satu_status bmp_decode_runs(cli_string file, size_t width, size_t height, uint8_t *rgba, satu_error *err) {
  const uint8_t *bytes = (const uint8_t *)file.data;
  const size_t palette_at = BMP_FORM_AT + bmp_field(file, BMP_FORM_AT), data_at = bmp_field(file, BMP_DATA_AT);
  if (data_at > file.size) return bmp_fail(err, "it is cut short");
  if (data_at < palette_at + 4) return bmp_fail(err, "it has no palette");
  bmp_painter painter = {.palette = bytes + palette_at,
                         .colours = (data_at - palette_at) / 4,
                         .width = width,
                         .height = height,
                         .nibbles = bmp_bits(file) == 4,
                         .top_down = cli_read_i32(file.data + BMP_SIZES_AT, 1) < 0,
                         .rgba = rgba};
  // Pixels that the runs skip have the first colour.
  for (size_t i = 0; i < width * height; i++) bmp_set_pixel(&painter, i, 0);
  return bmp_expand_runs(&painter, bytes + data_at, bytes + file.size, err);
}

satu_status cli_bmp_decode(cli_string file, size_t width, size_t height, uint8_t *rgba, satu_error *err) {
  if (bmp_has_runs(file)) return bmp_decode_runs(file, width, height, rgba, err);
  // stb reads zeros past the end of a file, so the length is checked here.
  const uint64_t row_bits = (uint64_t)width * bmp_bits(file);
  if (bmp_field(file, BMP_DATA_AT) + (row_bits + 31) / 32 * 4 * (height - 1) + (row_bits + 7) / 8 > file.size)
    return bmp_fail(err, "it is cut short");
  int across, down, channels;
  stbi_uc *data = stbi_load_from_memory((const stbi_uc *)file.data, (int)cli_min_size(file.size, INT32_MAX), &across,
                                        &down, &channels, 4);
  if (!data) return bmp_fail(err, "%s", stbi_failure_reason());
  memcpy(rgba, data, width * height * 4);
  stbi_image_free(data);
  // Many writers leave the fourth byte at zero throughout, and mean an opaque picture.
  uint8_t alphas = 0;
  for (size_t i = 0; i < width * height; i++) alphas |= rgba[4 * i + 3];
  for (size_t i = 0; alphas == 0 && i < width * height; i++) rgba[4 * i + 3] = 255;
  return SATU_OK;
}
