#include "print/draw.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb_easy_font.h>
#pragma GCC diagnostic pop

#include "io/save.h"

enum { DRAW_MAX_NAME = 32, DRAW_TAG_HEIGHT = 12, DRAW_TAG_MARGIN = 2, DRAW_LEGEND_ROWS = 10, DRAW_MAX_TAGS = 100 };

typedef struct {
  uint8_t rgb[3];
} draw_colour;

typedef struct {
  draw_colour *pixels;
  int64_t width, height;
  int64_t unit; // The thickness of a stroke.
} draw_canvas;

// All are light enough for black text.
static draw_colour draw_colour_of(size_t index) {
  static const draw_colour palette[] = {
      {{255, 214, 0}},   {{0, 200, 255}},   {{255, 110, 110}}, {{60, 230, 120}}, {{220, 140, 255}}, {{255, 160, 40}},
      {{120, 160, 255}}, {{255, 130, 200}}, {{180, 235, 50}},  {{60, 230, 215}}, {{230, 190, 150}},
  };
  return palette[index % CLI_LENGTH(palette)];
}

static void draw_fill(const draw_canvas *canvas, int64_t left, int64_t top, int64_t right, int64_t bottom,
                      draw_colour colour) {
  for (int64_t y = cli_max(top, 0); y < cli_min(bottom, canvas->height); y++)
    for (int64_t x = cli_max(left, 0); x < cli_min(right, canvas->width); x++)
      canvas->pixels[y * canvas->width + x] = colour;
}

// The tags so far. All have one height.
typedef struct {
  struct {
    int64_t left, top, right;
  } list[DRAW_MAX_TAGS];
  size_t count;
} draw_tags;

static bool draw_covers_tag(const draw_tags *tags, int64_t left, int64_t top, int64_t right, int64_t height) {
  for (size_t i = 0; i < tags->count; i++)
    if (left < tags->list[i].right && right > tags->list[i].left && llabs(top - tags->list[i].top) < height)
      return true;
  return false;
}

// "cup: 67%" on the class's colour, moved inside the picture and below other tags. The font has only ASCII.
static void draw_tag(const draw_canvas *canvas, draw_tags *tags, const cli_findings *findings, size_t index,
                     double share, int64_t left, int64_t top) {
  cli_text room;
  char text[DRAW_MAX_NAME + 16];
  size_t length = 0;
  for (const char *name = cli_findings_name(findings, index, &room); *name && length < DRAW_MAX_NAME; name++)
    if ((*name & 0xc0) != 0x80) text[length++] = (char)(*name >= ' ' && *name <= '~' ? *name : '?');
  (void)snprintf(text + length, sizeof text - length, ": %.0f%%", 100 * share);

  const int64_t unit = canvas->unit, width = (stb_easy_font_width(text) + 2 * DRAW_TAG_MARGIN) * unit,
                height = DRAW_TAG_HEIGHT * unit;
  left = cli_max(cli_min(left, canvas->width - width), 0);
  top = cli_max(cli_min(top, canvas->height - height), 0);
  while (draw_covers_tag(tags, left, top, left + width, height)) top++;
  tags->list[tags->count].left = left;
  tags->list[tags->count].top = top;
  tags->list[tags->count++].right = left + width;
  draw_fill(canvas, left, top, left + width, top + height, draw_colour_of(index));
  float strokes[sizeof text * 16][4][4]; // The x, y, z and colour of each corner.
  const int count = stb_easy_font_print(DRAW_TAG_MARGIN, DRAW_TAG_MARGIN, text, NULL, strokes, sizeof strokes);
  for (int i = 0; i < count; i++)
    draw_fill(canvas, left + (int64_t)strokes[i][0][0] * unit, top + (int64_t)strokes[i][0][1] * unit,
              left + (int64_t)strokes[i][2][0] * unit, top + (int64_t)strokes[i][2][1] * unit, (draw_colour){0});
}

// The best frames lie on top, and the best tags nearest to their frames.
static void draw_boxes(const draw_canvas *canvas, const cli_findings *findings) {
  for (size_t i = findings->count; i-- > 0;) {
    const satu_detection *box = &findings->detections[i];
    const int64_t left = lround(box->left), top = lround(box->top), right = lround(box->right),
                  bottom = lround(box->bottom), thickness = canvas->unit + 1;
    const draw_colour colour = draw_colour_of(box->class_index);
    draw_fill(canvas, left, top, right, top + thickness, colour);
    draw_fill(canvas, left, bottom - thickness, right, bottom, colour);
    draw_fill(canvas, left, top, left + thickness, bottom, colour);
    draw_fill(canvas, right - thickness, top, right, bottom, colour);
  }
  draw_tags tags = {0};
  for (size_t i = 0; i < findings->count && i < DRAW_MAX_TAGS; i++) {
    const satu_detection *box = &findings->detections[i];
    draw_tag(canvas, &tags, findings, box->class_index, box->score, lround(box->left),
             lround(box->top) - DRAW_TAG_HEIGHT * canvas->unit);
  }
}

// Class 0 is the background, and stays as it is.
static void draw_map(const draw_canvas *canvas, const cli_findings *findings) {
  const satu_image_transform *back = &findings->picture->transform;
  const double width = (double)findings->width, height = (double)findings->height;
  for (int64_t y = 0; y < canvas->height; y++)
    for (int64_t x = 0; x < canvas->width; x++) {
      const double u = ((double)x + 0.5 - back->x) / back->width * width,
                   v = ((double)y + 0.5 - back->y) / back->height * height;
      if (u < 0 || u >= width || v < 0 || v >= height) continue;
      const size_t index = findings->map[(size_t)v * findings->width + (size_t)u];
      uint8_t *pixel = canvas->pixels[y * canvas->width + x].rgb;
      for (int c = 0; index > 0 && c < 3; c++) pixel[c] = (uint8_t)((pixel[c] + draw_colour_of(index).rgb[c]) / 2);
    }
  draw_tags tags = {0};
  for (size_t i = 0; i < findings->count && tags.count < DRAW_LEGEND_ROWS; i++)
    if (findings->segments[i].index > 0 && findings->segments[i].share >= 0.005)
      draw_tag(canvas, &tags, findings, findings->segments[i].index, findings->segments[i].share, 0, 0);
}

static satu_status draw_write_png(FILE *stream, const void *context, satu_error *err) {
  const draw_canvas *canvas = context;
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = (png_uint_32)canvas->width,
                   .height = (png_uint_32)canvas->height,
                   .format = PNG_FORMAT_RGB,
                   .flags = PNG_IMAGE_FLAG_FAST};
  if (png_image_write_to_stdio(&png, stream, 0, canvas->pixels, 0, NULL)) return SATU_OK;
  return cli_fail(err, SATU_IO_ERROR, "%s", png.message);
}

satu_status cli_draw(const char *path, const cli_findings *findings, cli_region *region, satu_error *err) {
  if (!findings->picture) return cli_fail(err, SATU_INVALID_ARGUMENT, "--draw needs a picture among the inputs");
  if (findings->kind == CLI_FOUND_NOTHING)
    return cli_fail(err, SATU_INVALID_ARGUMENT,
                    "--draw needs a model that ends in detections or a segmentation map, and a coarse map needs "
                    "--labels with a name for each channel. As for boxes, %s",
                    findings->why_no_boxes.text);
  const satu_image *picture = &findings->picture->picture;
  const draw_canvas canvas = {.pixels = CLI_TAKE(region, draw_colour, picture->width * picture->height),
                              .width = (int64_t)picture->width,
                              .height = (int64_t)picture->height,
                              .unit = 1 + (int64_t)cli_min_size(picture->width, picture->height) / 400};
  if (!canvas.pixels) return cli_no_memory(err);
  const uint8_t *source = picture->pixels;
  const bool grey = picture->format == SATU_PIXELS_GREY;
  for (size_t i = 0; i < picture->width * picture->height; i++)
    for (size_t c = 0; c < 3; c++) canvas.pixels[i].rgb[c] = source[grey ? i : 3 * i + c];
  (findings->kind == CLI_FOUND_BOXES ? draw_boxes : draw_map)(&canvas, findings);
  return cli_save_file(path, draw_write_png, &canvas, err);
}
