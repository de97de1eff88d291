#include "io/picture.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>
// After jpeglib.h, whose settings it reads.
#include <jerror.h>
#include <libexif/exif-data.h>
#include <png.h>
#include <stb_image.h>
#include <webp/demux.h>

#include "io/bmp.h"
#include "io/files.h"
#include "satu/image.h"

#define PICTURE_PNG_MAGIC "\x89PNG"
#define PICTURE_JPEG_MAGIC "\xff\xd8\xff"
#define PICTURE_EXIF_MAGIC "Exif\0"

enum { PICTURE_MAX_PIXELS = 1 << 28, PICTURE_MAX_FILE_SIZE = 1 << 30 };

// One decoding. The libraries report failure by a jump to `escape`, which is set where no local variable changes.
typedef struct {
  cli_string rest; // Of the file.
  cli_region *region;
  satu_error *err;
  jmp_buf escape;
  uint8_t *data;
  size_t width, height, channels; // With 2 or 4 channels, the last is alpha.
  int orientation;
} picture_decoder;

static satu_status picture_allocate(picture_decoder *decoder, size_t width, size_t height, size_t channels) {
  if (width == 0 || height == 0) return cli_fail(decoder->err, SATU_INVALID_ARGUMENT, "the picture has no pixels");
  if ((uint64_t)width * height > PICTURE_MAX_PIXELS)
    return cli_fail(decoder->err, SATU_INVALID_ARGUMENT, "the picture is %zux%zu, past the limit of %d pixels", width,
                    height, PICTURE_MAX_PIXELS);
  decoder->data = cli_region_take(decoder->region, width * height, channels);
  decoder->width = width;
  decoder->height = height;
  decoder->channels = channels;
  return decoder->data ? SATU_OK : cli_no_memory(decoder->err);
}

static uint8_t *picture_row(const picture_decoder *decoder, size_t y) {
  return decoder->data + y * decoder->width * decoder->channels;
}

// `block` starts with PICTURE_EXIF_MAGIC if it is EXIF data at all.
static void picture_read_orientation(picture_decoder *decoder, const uint8_t *block, size_t size) {
  ExifData *exif = exif_data_new_from_data(block, (unsigned)size);
  if (!exif) return;
  const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
    decoder->orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif));
  exif_data_unref(exif);
}

// PNG and WebP mostly store the block without its first word.
static satu_status picture_read_bare_orientation(picture_decoder *decoder, const uint8_t *exif, size_t size) {
  const size_t missing =
      cli_starts_with((cli_string){(const char *)exif, size}, "Exif") ? 0 : sizeof PICTURE_EXIF_MAGIC;
  uint8_t *block = cli_region_take(decoder->region, missing + size, 1);
  if (!block) return cli_no_memory(decoder->err);
  memcpy(block, PICTURE_EXIF_MAGIC, missing);
  memcpy(block + missing, exif, size);
  picture_read_orientation(decoder, block, missing + size);
  return SATU_OK;
}

// ---- PNG ----

static void picture_png_fail(png_structp png, const char *message) {
  picture_decoder *decoder = png_get_error_ptr(png);
  cli_error_set(decoder->err, "the PNG cannot be read: %s", message);
  longjmp(decoder->escape, 1);
}

static void picture_png_warn(png_structp png, const char *message) {} // These concern colour profiles and the like.

static void picture_png_feed(png_structp png, png_bytep data, size_t size) {
  cli_string *rest = png_get_io_ptr(png);
  if (size > rest->size) png_error(png, "it is cut short");
  memcpy(data, rest->data, size);
  *rest = (cli_string){rest->data + size, rest->size - size};
}

static satu_status picture_png_read(picture_decoder *decoder, png_structp png, png_infop info) {
  png_set_error_fn(png, decoder, picture_png_fail, picture_png_warn);
  png_set_read_fn(png, &decoder->rest, picture_png_feed);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_scale_16(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  CLI_TRY(picture_allocate(decoder, png_get_image_width(png, info), png_get_image_height(png, info),
                           png_get_channels(png, info)));
  for (int pass = 0; pass < passes; pass++)
    for (size_t y = 0; y < decoder->height; y++) png_read_row(png, picture_row(decoder, y), NULL);
  png_read_end(png, info);
  png_uint_32 size;
  png_bytep exif;
  return png_get_eXIf_1(png, info, &size, &exif) ? picture_read_bare_orientation(decoder, exif, size) : SATU_OK;
}

static satu_status picture_png_try(picture_decoder *decoder, png_structp png, png_infop info) {
  if (setjmp(decoder->escape)) return SATU_INVALID_ARGUMENT;
  return picture_png_read(decoder, png, info);
}

static satu_status picture_decode_png(picture_decoder *decoder) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
  png_infop info = png_create_info_struct(png);
  const satu_status status = info ? picture_png_try(decoder, png, info) : cli_no_memory(decoder->err);
  png_destroy_read_struct(&png, &info, NULL);
  return status;
}

// ---- JPEG ----

static void picture_jpeg_fail(j_common_ptr jpeg) {
  picture_decoder *decoder = jpeg->client_data;
  char message[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, message);
  cli_error_set(decoder->err, "the JPEG cannot be read: %s",
                jpeg->err->msg_code == JWRN_JPEG_EOF ? "it is cut short" : message);
  longjmp(decoder->escape, 1);
}

// libjpeg only warns of lost data and fills in grey. The warnings let through are quirks of ordinary cameras, such as
// spare bytes before a marker.
static void picture_jpeg_warn(j_common_ptr jpeg, int level) {
  const int code = jpeg->err->msg_code;
  const bool quirk = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                     code == JWRN_NOT_SEQUENTIAL;
  if (level < 0 && !quirk) picture_jpeg_fail(jpeg);
}

// JPEG files store the inks inverted, as Adobe's programs began to.
static void picture_cmyk_to_rgb(picture_decoder *decoder) {
  for (size_t i = 0; i < decoder->width * decoder->height; i++) {
    const uint8_t *inks = decoder->data + 4 * i, black = inks[3];
    for (size_t c = 0; c < 3; c++) decoder->data[3 * i + c] = (uint8_t)((inks[c] * black + 127) / 255);
  }
  decoder->channels = 3;
}

static satu_status picture_jpeg_read(picture_decoder *decoder, j_decompress_ptr jpeg) {
  jpeg_create_decompress(jpeg);
  jpeg_mem_src(jpeg, (const uint8_t *)decoder->rest.data, decoder->rest.size);
  jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(jpeg, TRUE);
  if (jpeg->out_color_space == JCS_UNKNOWN)
    return cli_fail(decoder->err, SATU_INVALID_ARGUMENT, "the JPEG is not grey, RGB or CMYK");
  for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
    picture_read_orientation(decoder, marker->data, marker->data_length);
  CLI_TRY(picture_allocate(decoder, jpeg->image_width, jpeg->image_height, (size_t)jpeg->num_components));

  jpeg_start_decompress(jpeg);
  while (jpeg->output_scanline < jpeg->output_height) {
    JSAMPROW row = picture_row(decoder, jpeg->output_scanline);
    jpeg_read_scanlines(jpeg, &row, 1);
  }
  jpeg_finish_decompress(jpeg);
  if (decoder->channels == 4) picture_cmyk_to_rgb(decoder);
  return SATU_OK;
}

static satu_status picture_jpeg_try(picture_decoder *decoder, j_decompress_ptr jpeg) {
  if (setjmp(decoder->escape)) return SATU_INVALID_ARGUMENT;
  return picture_jpeg_read(decoder, jpeg);
}

static satu_status picture_decode_jpeg(picture_decoder *decoder) {
  struct jpeg_error_mgr handlers;
  struct jpeg_decompress_struct jpeg = {.err = jpeg_std_error(&handlers), .client_data = decoder};
  handlers.error_exit = picture_jpeg_fail;
  handlers.emit_message = picture_jpeg_warn;
  const satu_status status = picture_jpeg_try(decoder, &jpeg);
  jpeg_destroy_decompress(&jpeg);
  return status;
}

// ---- WebP ----

// The decoder of animations takes still pictures too, and gives the first frame on its canvas.
static satu_status picture_webp_read(picture_decoder *decoder, WebPAnimDecoder *webp) {
  WebPAnimInfo canvas;
  uint8_t *rgba;
  int timestamp;
  if (!webp || !WebPAnimDecoderGetInfo(webp, &canvas) || canvas.canvas_width != decoder->width ||
      canvas.canvas_height != decoder->height || !WebPAnimDecoderGetNext(webp, &rgba, &timestamp))
    return cli_fail(decoder->err, SATU_INVALID_ARGUMENT, "the WebP cannot be read: it is corrupt");
  memcpy(decoder->data, rgba, decoder->width * decoder->height * 4);
  WebPChunkIterator exif;
  if (!WebPDemuxGetChunk(WebPAnimDecoderGetDemuxer(webp), "EXIF", 1, &exif)) return SATU_OK;
  const satu_status status = picture_read_bare_orientation(decoder, exif.chunk.bytes, exif.chunk.size);
  WebPDemuxReleaseChunkIterator(&exif);
  return status;
}

static satu_status picture_decode_webp(picture_decoder *decoder) {
  const WebPData file = {(const uint8_t *)decoder->rest.data, decoder->rest.size};
  const bool cut = cli_read_u32(file.bytes, 1) > file.size - 8; // The second word counts the bytes after it.
  int width, height;
  if (cut || !WebPGetInfo(file.bytes, file.size, &width, &height))
    return cli_fail(decoder->err, SATU_INVALID_ARGUMENT, "the WebP cannot be read: it is %s",
                    cut ? "cut short" : "corrupt");
  CLI_TRY(picture_allocate(decoder, (size_t)width, (size_t)height, 4));
  WebPAnimDecoder *webp = WebPAnimDecoderNew(&file, NULL);
  const satu_status status = picture_webp_read(decoder, webp);
  WebPAnimDecoderDelete(webp);
  return status;
}

// ---- GIF ----

// stb reads zeros past the end of a file, so it is fed through callbacks that notice.
typedef struct {
  cli_string rest;
  bool overrun;
} picture_gif_stream;

static int picture_gif_feed(void *context, char *data, int size) {
  picture_gif_stream *stream = context;
  const size_t count = cli_min_size((size_t)size, stream->rest.size);
  if (data) memcpy(data, stream->rest.data, count);
  stream->rest = (cli_string){stream->rest.data + count, stream->rest.size - count};
  stream->overrun |= count == 0 && size > 0;
  return (int)count;
}

static void picture_gif_skip(void *context, int count) { picture_gif_feed(context, NULL, count); }
static int picture_gif_ended(void *context) { return ((picture_gif_stream *)context)->rest.size == 0; }

// Of an animation, the first frame.
static satu_status picture_decode_gif(picture_decoder *decoder) {
  static const stbi_io_callbacks callbacks = {
      .read = picture_gif_feed, .skip = picture_gif_skip, .eof = picture_gif_ended};
  const char *sizes = decoder->rest.data + 6;
  CLI_TRY(picture_allocate(decoder, cli_read_u16(sizes, 0), cli_read_u16(sizes, 1), 4));
  picture_gif_stream stream = {decoder->rest};
  int width, height, channels;
  stbi_uc *rgba = stbi_load_from_callbacks(&callbacks, &stream, &width, &height, &channels, 4);
  const bool whole = rgba && !stream.overrun && (size_t)width == decoder->width && (size_t)height == decoder->height;
  if (whole) memcpy(decoder->data, rgba, decoder->width * decoder->height * 4);
  stbi_image_free(rgba);
  return whole ? SATU_OK
               : cli_fail(decoder->err, SATU_INVALID_ARGUMENT, "the GIF cannot be read: it is %s",
                          stream.overrun ? "cut short" : "corrupt");
}

// ---- Any format ----

static satu_status picture_decode_bmp(picture_decoder *decoder) {
  size_t width, height;
  CLI_TRY(cli_bmp_measure(decoder->rest, &width, &height, decoder->err));
  CLI_TRY(picture_allocate(decoder, width, height, 4));
  return cli_bmp_decode(decoder->rest, width, height, decoder->data, decoder->err);
}

static void picture_composite(picture_decoder *decoder) {
  if (decoder->channels % 2 != 0) return;
  const size_t colours = --decoder->channels;
  for (size_t i = 0; i < decoder->width * decoder->height; i++) {
    const uint8_t *pixel = decoder->data + i * (colours + 1), alpha = pixel[colours];
    for (size_t c = 0; c < colours; c++)
      decoder->data[i * colours + c] = (uint8_t)(255 - ((255 - pixel[c]) * alpha + 127) / 255);
  }
}

// Turns and mirrors the pixels as the EXIF orientations 2 to 8 ask.
static satu_status picture_set_upright(picture_decoder *decoder) {
  const picture_decoder stored = *decoder;
  const int orientation = decoder->orientation;
  if (orientation < 2 || orientation > 8) return SATU_OK;
  const bool swapped = orientation >= 5, mirrored = orientation % 4 >= 2, flipped = (orientation - 1) % 4 >= 2;
  CLI_TRY(picture_allocate(decoder, swapped ? stored.height : stored.width, swapped ? stored.width : stored.height,
                           stored.channels));
  uint8_t *next = decoder->data;
  for (size_t y = 0; y < decoder->height; y++)
    for (size_t x = 0; x < decoder->width; x++) {
      const size_t across = mirrored ? decoder->width - 1 - x : x, down = flipped ? decoder->height - 1 - y : y;
      const uint8_t *pixel =
          picture_row(&stored, swapped ? across : down) + (swapped ? down : across) * stored.channels;
      for (size_t c = 0; c < stored.channels; c++) *next++ = pixel[c];
    }
  return SATU_OK;
}

typedef satu_status picture_decode_fn(picture_decoder *decoder);

static picture_decode_fn *picture_decoder_for(cli_string file) {
  if (cli_starts_with(file, PICTURE_PNG_MAGIC)) return picture_decode_png;
  if (cli_starts_with(file, PICTURE_JPEG_MAGIC)) return picture_decode_jpeg;
  if (file.size >= 12 && cli_starts_with(file, "RIFF") && memcmp(file.data + 8, "WEBP", 4) == 0)
    return picture_decode_webp;
  if (file.size >= 10 && (cli_starts_with(file, "GIF87a") || cli_starts_with(file, "GIF89a")))
    return picture_decode_gif;
  return cli_is_bmp(file) ? picture_decode_bmp : NULL;
}

bool cli_is_picture(cli_string file) { return picture_decoder_for(file) != NULL; }

const char *cli_other_picture_format(cli_string file) {
  static const struct {
    const char *name;
    size_t at;
    cli_string magic;
  } formats[] = {{"TIFF", 0, {"II*\0", 4}},
                 {"TIFF", 0, {"MM\0*", 4}},
                 {"HEIC", 4, {"ftyphei", 7}},
                 {"HEIC", 4, {"ftypmif1", 8}},
                 {"AVIF", 4, {"ftypavi", 7}}};
  for (size_t i = 0; i < CLI_LENGTH(formats); i++)
    if (file.size >= formats[i].at + formats[i].magic.size &&
        memcmp(file.data + formats[i].at, formats[i].magic.data, formats[i].magic.size) == 0)
      return formats[i].name;
  return NULL;
}

satu_status cli_picture_decode(cli_string file, cli_region *region, satu_image *image, satu_error *err) {
  picture_decoder decoder = {.rest = file, .region = region, .err = err};
  picture_decode_fn *decode = picture_decoder_for(file);
  if (!decode && cli_other_picture_format(file))
    return cli_fail(err, SATU_INVALID_ARGUMENT, "%s pictures cannot be read; save it as PNG or JPEG",
                    cli_other_picture_format(file));
  if (!decode) return cli_fail(err, SATU_INVALID_ARGUMENT, "it is no " CLI_PICTURE_FORMATS);
  CLI_TRY(decode(&decoder));
  picture_composite(&decoder);
  CLI_TRY(picture_set_upright(&decoder));
  *image = (satu_image){.size = sizeof *image,
                        .format = decoder.channels == 1 ? SATU_PIXELS_GREY : SATU_PIXELS_RGB,
                        .pixels = decoder.data,
                        .width = decoder.width,
                        .height = decoder.height};
  return SATU_OK;
}

satu_status cli_picture_read(const char *path, cli_region *region, satu_image *image, satu_error *err) {
  cli_string file;
  satu_status status = cli_read_file(path, PICTURE_MAX_FILE_SIZE, region, &file, err);
  if (status == SATU_OK) status = cli_picture_decode(file, region, image, err);
  return status == SATU_OK ? SATU_OK : cli_wrap(err, status, "%.500s: ", path);
}
