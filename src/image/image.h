// How a tensor holds pictures, and which numbers its pixels become.
#ifndef SATU_IMAGE_IMAGE_H
#define SATU_IMAGE_IMAGE_H

#include "base/status.h"
#include "image/usual.h"
#include "satu/image.h"

enum { SATU_IMAGE_MAX_SIDE = 1 << 20 };

bool satu_image_is_plain(const satu_tensor *input); // Integers without a scale.
satu_status satu_image_check_type(const satu_tensor *input, const satu_image_shape *shape, satu_error *err);

// As satu_image_settle_options, for options of this release. `metadata` then has no more to say.
satu_status satu_image_settle(const satu_tensor *input, satu_image_options *options, satu_image_shape *shape,
                              satu_normalised *how, satu_error *err);

satu_status satu_image_check_options(const satu_image_options *options, size_t channels, satu_error *err); // Settled.

// A colour of straight alpha, composited on white.
static inline uint8_t satu_over_white(uint8_t value, uint8_t alpha) {
  return (uint8_t)(255 - ((255 - value) * alpha + 127) / 255);
}

// What the tensor stores for each value of each channel, in the low bytes.
typedef struct {
  uint32_t stored[3][256];
} satu_image_table;

void satu_image_fill_table(const satu_tensor *input, const satu_image_shape *shape, const satu_image_options *options,
                           satu_image_table *table);

#endif
