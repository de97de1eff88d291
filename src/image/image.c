#include "image/image.h"

#include <stdatomic.h>

#include "base/operand.h"
#include "base/options.h"
#include "image/resample.h"
#include "os/cpu.h"
#include "simd/simd.h"

#define image_fail(err, ...) satu_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

// `red` is the place of red in a pixel, or for YUV that of V in a pair.
static const struct {
  uint8_t channels, red;
  bool yuv;
} image_formats[] = {
    [SATU_PIXELS_RGB] = {3, 0},        [SATU_PIXELS_BGR] = {3, 2},  [SATU_PIXELS_RGBA] = {4, 0},
    [SATU_PIXELS_BGRA] = {4, 2},       [SATU_PIXELS_GREY] = {1, 0}, [SATU_PIXELS_NV12] = {1, 1, true},
    [SATU_PIXELS_NV21] = {1, 0, true},
};

// In units of 2^-14.
typedef struct {
  int32_t black, luma, red_v, green_u, green_v, blue_u;
} image_matrix;

static const image_matrix image_matrices[] = {
    [SATU_YUV_BT601] = {16, 19077, 26149, -6419, -13320, 33050},
    [SATU_YUV_BT709] = {16, 19077, 29372, -3494, -8731, 34610},
    [SATU_YUV_JPEG] = {0, 16384, 22970, -5638, -11700, 29032},
};

typedef struct {
  satu_image image;
  satu_image_options options;
  satu_image_shape shape;
  satu_image_table table;
  satu_rectangle from, to; // In the picture, and in the input.
  uint8_t *stored;
  size_t element_size;
  size_t order[3]; // Which byte of a finished pixel each channel of the input takes.
} image_job;

// ---- What was asked ----

static satu_status image_check_stride(const char *name, ptrdiff_t stride, size_t row_bytes, satu_error *err) {
  if (stride >= (ptrdiff_t)row_bytes || stride <= -(ptrdiff_t)row_bytes) return SATU_OK;
  return image_fail(err, "the %s stride is %td, but a row has %zu bytes", name, stride, row_bytes);
}

static satu_status image_complete(satu_image *image, satu_error *err) {
  if ((size_t)image->format >= SATU_COUNT(image_formats))
    return image_fail(err, "unknown pixel format %d", image->format);
  if ((size_t)image->matrix >= SATU_COUNT(image_matrices))
    return image_fail(err, "unknown YUV matrix %d", image->matrix);
  if ((unsigned)image->alpha > SATU_ALPHA_PREMULTIPLIED) return image_fail(err, "unknown alpha %d", image->alpha);
  if (!image->pixels || image->width == 0 || image->height == 0) return image_fail(err, "the picture has no pixels");
  if (image->width > SATU_IMAGE_MAX_SIDE || image->height > SATU_IMAGE_MAX_SIDE)
    return image_fail(err, "the picture is %zux%zu, past the limit of %d a side", image->width, image->height,
                      SATU_IMAGE_MAX_SIDE);
  const size_t row_bytes = image->width * image_formats[image->format].channels;
  const size_t chroma_bytes = image->width + image->width % 2;
  if (image->chroma_stride == 0) image->chroma_stride = image->row_stride ? image->row_stride : (ptrdiff_t)chroma_bytes;
  if (image->row_stride == 0) image->row_stride = (ptrdiff_t)row_bytes;
  SATU_TRY(image_check_stride("row", image->row_stride, row_bytes, err));
  if (!image_formats[image->format].yuv) return SATU_OK;
  if (!image->chroma) image->chroma = (const uint8_t *)image->pixels + (ptrdiff_t)image->height * image->row_stride;
  return image_check_stride("chroma", image->chroma_stride, chroma_bytes, err);
}

// The largest rectangle with the proportions of `like` in the middle of `outer`, to the nearest pixel.
static satu_rectangle image_centre(satu_rectangle outer, satu_rectangle like) {
  const uint64_t wide = (uint64_t)like.width * outer.height, tall = (uint64_t)like.height * outer.width;
  const size_t width = wide < tall ? satu_max_size((size_t)((wide + like.height / 2) / like.height), 1) : outer.width;
  const size_t height = tall < wide ? satu_max_size((size_t)((tall + like.width / 2) / like.width), 1) : outer.height;
  return (satu_rectangle){.x = outer.x + (outer.width - width) / 2,
                          .y = outer.y + (outer.height - height) / 2,
                          .width = width,
                          .height = height};
}

static satu_status image_fit(image_job *job, satu_error *err) {
  const satu_image *image = &job->image;
  const satu_image_options *options = &job->options;
  satu_rectangle from = {
      .x = options->region.x, .y = options->region.y, .width = options->region.width, .height = options->region.height};
  if ((from.x | from.y | from.width | from.height) == 0)
    from = (satu_rectangle){.x = 0, .y = 0, .width = image->width, .height = image->height};
  if (from.width == 0 || from.width > image->width || from.x > image->width - from.width || from.height == 0 ||
      from.height > image->height || from.y > image->height - from.height)
    return image_fail(err, "the region of %zux%zu at (%zu, %zu) is no part of the %zux%zu picture", from.width,
                      from.height, from.x, from.y, image->width, image->height);
  const satu_rectangle to = {.x = 0, .y = 0, .width = job->shape.width, .height = job->shape.height};
  job->from = options->fit == SATU_FIT_CROP ? image_centre(from, to) : from;
  job->to = options->fit == SATU_FIT_LETTERBOX ? image_centre(to, from) : to;
  return SATU_OK;
}

static satu_status image_plan(satu_tensor *input, image_job *job, satu_error *err) {
  satu_image_options *options = &job->options;
  const satu_image_shape *shape = &job->shape;
  satu_normalised how;
  SATU_TRY(image_complete(&job->image, err));
  SATU_TRY(satu_image_settle(input, options, &job->shape, &how, err));
  if (options->batch_index >= shape->batch)
    return image_fail(err, "there is no picture %zu in a batch of %zu", options->batch_index, shape->batch);
  satu_image_fill_table(input, shape, options, &job->table);
  if (!satu_tensor_data(input)) return image_fail(err, "the tensor has no memory yet");

  job->element_size = satu_type_size(satu_tensor_type(input));
  job->stored = (uint8_t *)satu_tensor_data(input) + options->batch_index * (satu_tensor_bytes(input) / shape->batch);
  const bool blue_first = !image_formats[job->image.format].yuv && image_formats[job->image.format].red == 2;
  const bool grey = job->image.format == SATU_PIXELS_GREY || shape->channels == 1;
  for (size_t c = 0; c < 3; c++) job->order[c] = grey ? 0 : blue_first != options->bgr ? 2 - c : c;
  return image_fit(job, err);
}

// ---- Transparency ----

static const uint8_t *image_rgba_row(const image_job *job, size_t y) {
  return (const uint8_t *)job->image.pixels + (ptrdiff_t)(job->from.y + y) * job->image.row_stride + job->from.x * 4;
}

static bool image_is_opaque(const image_job *job) {
  if (image_formats[job->image.format].channels != 4 || job->image.alpha == SATU_ALPHA_IGNORED) return true;
  uint32_t common = UINT32_MAX;
  for (size_t y = 0; y < job->from.height; y++) {
    const uint8_t *row = image_rgba_row(job, y);
    for (size_t x = 0; x < job->from.width; x++) common &= satu_read_u32(row, x);
  }
  return common >> 24 == 255;
}

// Points the job at a copy of its part of the picture, on white. That comes before resizing, or the colour of
// transparent pixels would bleed into their neighbours.
static satu_status image_composite(image_job *job, satu_region *scratch, satu_error *err) {
  const size_t width = job->from.width, height = job->from.height;
  const bool straight = job->image.alpha == SATU_ALPHA_STRAIGHT;
  uint8_t *copy = satu_region_take(scratch, height, width * 4), *to = copy;
  if (!copy) return satu_no_memory(err);
  for (size_t y = 0; y < height; y++) {
    const uint8_t *from = image_rgba_row(job, y);
    for (size_t x = 0; x < width; x++, from += 4, to += 4)
      for (int c = 0; c < 3; c++)
        to[c] = straight ? satu_over_white(from[c], from[3]) : (uint8_t)satu_min(from[c] + 255 - from[3], 255);
  }
  job->image.pixels = copy;
  job->image.row_stride = (ptrdiff_t)(width * 4);
  job->from = (satu_rectangle){.x = 0, .y = 0, .width = width, .height = height};
  return SATU_OK;
}

// ---- From resized pixels to stored values ----

static uint32_t image_clamp(int32_t scaled) {
  return (uint32_t)(scaled < 0 ? 0 : scaled >= 255 << 14 ? 255 : scaled >> 14);
}

// Pixels are taken as words, which the compiler vectorises.
static void image_yuv_to_rgb(const satu_image *image, const satu_resampled *restrict chroma, size_t count,
                             satu_resampled *restrict pixels) {
  const image_matrix m = image_matrices[image->matrix];
  const int v_shift = 8 * image_formats[image->format].red, u_shift = 8 - v_shift;
  for (size_t i = 0; i < count; i++) {
    const uint32_t pair = satu_read_u32(chroma, i);
    const int32_t y = ((int32_t)(satu_read_u32(pixels, i) & 255) - m.black) * m.luma + (1 << 13);
    const int32_t u = (int32_t)(pair >> u_shift & 255) - 128, v = (int32_t)(pair >> v_shift & 255) - 128;
    const uint32_t rgb = image_clamp(y + v * m.red_v) | image_clamp(y + u * m.green_u + v * m.green_v) << 8 |
                         image_clamp(y + u * m.blue_u) << 16;
    memcpy(pixels + i, &rgb, sizeof rgb);
  }
}

static void image_rgb_to_grey(size_t red, size_t count, satu_resampled *pixels) {
  for (size_t i = 0; i < count; i++) {
    uint8_t *rgb = pixels[i].channel;
    rgb[0] = (uint8_t)((19595 * rgb[red] + 38470 * rgb[1] + 7471 * rgb[2 - red] + (1 << 15)) >> 16);
  }
}

// Stores `count` pixels that lie `step` apart, from (x, y) of the input on.
SATU_INLINE void image_store_as(const image_job *job, const size_t order[3], const satu_resampled *pixels, size_t step,
                                size_t x, size_t y, size_t count, size_t size, size_t channels) {
  const satu_image_shape *shape = &job->shape;
  const size_t pixel_stride = shape->planar ? size : channels * size;
  const size_t channel_stride = shape->planar ? shape->width * shape->height * size : size;
  const size_t source[3] = {order[0], order[1], order[2]};
  uint8_t *stored = job->stored + (y * shape->width + x) * pixel_stride;
  for (size_t i = 0; i < count; i++, stored += pixel_stride)
    SATU_EACH(c, (int)channels)
      memcpy(stored + c * channel_stride, &job->table.stored[c][pixels[i * step].channel[source[c]]], size);
}

static void image_store(const image_job *job, const size_t order[3], const satu_resampled *pixels, size_t step,
                        size_t x, size_t y, size_t count) {
  const size_t size = job->element_size, channels = job->shape.channels;
  if (channels == 3 && size == 1)
    image_store_as(job, order, pixels, step, x, y, count, 1, 3);
  else if (channels == 3 && size == 2)
    image_store_as(job, order, pixels, step, x, y, count, 2, 3);
  else if (channels == 3)
    image_store_as(job, order, pixels, step, x, y, count, 4, 3);
  else if (size == 1)
    image_store_as(job, order, pixels, step, x, y, count, 1, 1);
  else if (size == 2)
    image_store_as(job, order, pixels, step, x, y, count, 2, 1);
  else
    image_store_as(job, order, pixels, step, x, y, count, 4, 1);
}

static void image_store_bars(const image_job *job) {
  static const size_t order[3] = {0, 1, 2};
  const satu_resampled colour = {{job->options.bars[0], job->options.bars[1], job->options.bars[2]}};
  const size_t width = job->shape.width, right = job->to.x + job->to.width;
  for (size_t y = 0; y < job->shape.height; y++) {
    const bool beside = y >= job->to.y && y < job->to.y + job->to.height;
    image_store(job, order, &colour, 0, 0, y, beside ? job->to.x : width);
    if (beside) image_store(job, order, &colour, 0, right, y, width - right);
  }
}

// Asking the processor traps in a virtual machine and would cost as much as a resize, so the answer is kept.
static satu_status image_choose_kernels(satu_resample_kernels *kernels, satu_error *err) {
  static atomic_uint known; // The features, plus one.
  unsigned features = atomic_load_explicit(&known, memory_order_relaxed);
  if (features == 0) {
    SATU_TRY(satu_cpu_features(NULL, &features, err));
    atomic_store_explicit(&known, ++features, memory_order_relaxed);
  }
  *kernels = satu_resample_kernels_for(features - 1);
  return SATU_OK;
}

static satu_status image_convert(const image_job *job, satu_region *scratch, satu_error *err) {
  const satu_image *image = &job->image;
  const satu_rectangle to = job->to;
  const bool yuv = image_formats[image->format].yuv;
  const satu_plane main_plane = {.top_left = image->pixels,
                                 .stride = image->row_stride,
                                 .channels = image_formats[image->format].channels,
                                 .subsampling = 1},
                   chroma_plane = {
                       .top_left = image->chroma, .stride = image->chroma_stride, .channels = 2, .subsampling = 2};
  satu_resample_kernels kernels;
  satu_resampler resized, chroma;
  SATU_TRY(image_choose_kernels(&kernels, err));
  if (!satu_resampler_start(&resized, kernels, main_plane, job->from, to.width, to.height, scratch) ||
      (yuv && !satu_resampler_start(&chroma, kernels, chroma_plane, job->from, to.width, to.height, scratch)))
    return satu_no_memory(err);

  if (job->options.fit == SATU_FIT_LETTERBOX) image_store_bars(job);
  for (size_t y = 0; y < to.height; y += SATU_RESAMPLE_BAND) {
    satu_resampler_run(&resized, y);
    if (yuv) {
      satu_resampler_run(&chroma, y);
      image_yuv_to_rgb(image, chroma.pixels, to.width * SATU_RESAMPLE_BAND, resized.pixels);
    }
    if (job->shape.channels == 1 && image->format != SATU_PIXELS_GREY)
      image_rgb_to_grey(yuv ? 0 : image_formats[image->format].red, to.width * SATU_RESAMPLE_BAND, resized.pixels);
    for (size_t row = 0; row < SATU_RESAMPLE_BAND && y + row < to.height; row++)
      image_store(job, job->order, resized.pixels + row, SATU_RESAMPLE_BAND, to.x, to.y + y + row, to.width);
  }
  return SATU_OK;
}

static satu_image_transform image_transform_of(const image_job *job) {
  const satu_rectangle from = job->from, to = job->to;
  const double across = (double)from.width / (double)to.width, down = (double)from.height / (double)to.height;
  return (satu_image_transform){.x = (double)from.x - (double)to.x * across,
                                .y = (double)from.y - (double)to.y * down,
                                .width = (double)from.width * (double)job->shape.width / (double)to.width,
                                .height = (double)from.height * (double)job->shape.height / (double)to.height};
}

satu_status satu_image_write(satu_tensor *input, const satu_image *image, const satu_image_options *options,
                             satu_image_transform *transform, satu_error *err) {
  if (!input) return image_fail(err, "no tensor was given");
  image_job job;
  SATU_TRY(satu_copy_options(&job.image, sizeof job.image, image, err));
  SATU_TRY(satu_copy_options(&job.options, sizeof job.options, options, err));
  SATU_TRY(image_plan(input, &job, err));
  satu_region scratch = {0};
  const satu_image_transform back = image_transform_of(&job);
  satu_status status = image_is_opaque(&job) ? SATU_OK : image_composite(&job, &scratch, err);
  if (status == SATU_OK) status = image_convert(&job, &scratch, err);
  satu_region_free(&scratch);
  if (status == SATU_OK && transform) *transform = back;
  return status;
}
