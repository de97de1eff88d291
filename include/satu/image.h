// Pixels into an input tensor in one call: resized with antialiasing, normalised and quantized. And boxes back out.
//
// The result is the same bytes on every processor. The conventions of satu.h hold here.
#ifndef SATU_IMAGE_H
#define SATU_IMAGE_H

#include "metadata.h"
#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

// Channels have 8 bits, and are named in memory order.
typedef enum {
  SATU_PIXELS_RGB = 0,
  SATU_PIXELS_BGR = 1,
  SATU_PIXELS_RGBA = 2,
  SATU_PIXELS_BGRA = 3,
  SATU_PIXELS_GREY = 4,
  SATU_PIXELS_NV12 = 5, // A plane of Y, and one of U, V pairs at half the width and height, rounded up.
  SATU_PIXELS_NV21 = 6, // The same with V first.
} satu_pixel_format;

typedef enum {
  SATU_YUV_BT601 = 0, // Y from 16 to 235, as in most webcams and standard-definition video.
  SATU_YUV_BT709 = 1, // Likewise, for high-definition video.
  SATU_YUV_JPEG = 2,  // BT.601 with Y from 0 to 255, as from Android's cameras.
} satu_yuv_matrix;

// What the fourth byte of RGBA and BGRA holds. Where it is alpha, the picture is composited on white.
typedef enum {
  SATU_ALPHA_IGNORED = 0,       // Nothing: cameras and screens leave zero or junk there.
  SATU_ALPHA_STRAIGHT = 1,      // Opacity, as picture decoders give it.
  SATU_ALPHA_PREMULTIPLIED = 2, // Opacity that the colours are already scaled by, as in Android's and Cairo's bitmaps.
} satu_alpha;

// Borrowed during the call. No byte outside the rows' pixels is read.
typedef struct {
  size_t size;
  satu_pixel_format format;
  const void *pixels;   // The top row.
  size_t width, height; // From 1 to 2^20.
  ptrdiff_t row_stride; // In bytes; negative for rows stored bottom up. Default: no gap between rows.
  // For NV12 and NV21:
  satu_yuv_matrix matrix;
  const void *chroma;      // Default: `height` rows after `pixels`.
  ptrdiff_t chroma_stride; // Default: `row_stride`, or if that is zero, no gap between rows.
  satu_alpha alpha;        // For RGBA and BGRA.
} satu_image;

// For `given` below.
enum { SATU_GIVEN_FIT = 1 << 0, SATU_GIVEN_BGR = 1 << 1, SATU_GIVEN_BARS = 1 << 2 };

// A field that is left at zero takes what `metadata` states, if anything.
typedef struct {
  size_t size;
  satu_fit fit;
  satu_image_layout layout;
  // The model sees (pixel - mean) / std, with pixels from 0 to 255. If all six are zero, those in `metadata` are used.
  // Failing that, plain integers take the pixels as they are (less 128 for int8), and an 8-bit quantized input takes
  // the usual normalisation that its range matches. For any other input the call fails, and lists the usual choices.
  float mean[3], std[3];
  const satu_port_metadata *metadata;
  bool bgr;           // The model takes blue first. `mean`, `std` and `bars` are always in the model's order.
  uint8_t bars[3];    // The colour of a letterbox's bars, as pixels.
  size_t batch_index; // Which of the input's N pictures to fill. The others are left alone.
  struct {
    size_t x, y, width, height;
  } region; // The part of the picture to use. Default: all of it.
  // Fields whose zero is meant, and overrules `metadata`: stretch, red first, black bars.
  unsigned given;
} satu_image_options;

// The rectangle that the whole input covers, in the picture's pixels. With a letterbox it reaches past the picture.
// A point at the fractions (u, v) of the input lies at (x + u * width, y + v * height).
typedef struct {
  double x, y, width, height;
} satu_image_transform;

// Fills a float, quantized or integer input that has 1 or 3 channels or the shape [H,W]. Colour becomes grey by the
// BT.601 weights. `transform` may be NULL. A failure leaves the input as it was. The call allocates a few rows of
// scratch, and a copy of a picture that has transparent pixels.
SATU_API satu_status satu_image_write(satu_tensor *input, const satu_image *image, const satu_image_options *options,
                                      satu_image_transform *transform, satu_error *error);

// How an input holds pictures.
typedef struct {
  size_t batch, width, height, channels;
  int height_axis; // The width is the next axis.
  bool planar;     // Channels come first.
} satu_image_shape;

// Fails if its shape is not that of pictures.
SATU_API satu_status satu_image_shape_of(const satu_tensor *input, satu_image_layout layout, satu_image_shape *shape,
                                         satu_error *error);

typedef enum {
  SATU_NORMALISED_AS_GIVEN = 0,
  SATU_NORMALISED_AS_STATED = 1, // By the metadata.
  SATU_NORMALISED_BY_TYPE = 2,   // By the input's type or quantized range.
} satu_normalised;

// Fills in what satu_image_write would choose for the fields that are left at zero, and tells where `mean` and `std`
// came from. It fails where that call would for want of them.
SATU_API satu_status satu_image_settle_options(const satu_tensor *input, satu_image_options *options,
                                               satu_normalised *how, satu_error *error);

// ---- Detections ----

typedef struct {
  size_t class_index;
  double score;
  double left, top, right, bottom;
} satu_detection;

typedef struct {
  size_t size;
  const satu_metadata *metadata; // Of the session's signature. It tells which output has which role.
  double threshold;              // The lowest score.
  // From satu_image_write, for edges in the picture's pixels. Default: fractions of the input.
  const satu_image_transform *transform;
  size_t width, height; // Of the picture. Unless 0, the edges are kept inside it.
  // A box is dropped if its intersection over union with a better one exceeds this, so 1 keeps all. Default: what suits
  // a raw head, and no suppression where the model has done it.
  double overlap;
} satu_detection_options;

// Reads the boxes of the last run, the best first. *count is how many reach the threshold, and `detections` receives
// at most `capacity` of them. Fails with SATU_UNSUPPORTED, and says what is missing, unless the outputs are boxes,
// classes and scores, or a raw head that the metadata describes. Suppression looks at the best 30,000 boxes.
SATU_API satu_status satu_read_detections(satu_session *session, const satu_detection_options *options,
                                          satu_detection *detections, size_t capacity, size_t *count,
                                          satu_error *error);

#ifdef __cplusplus
}
#endif
#endif
