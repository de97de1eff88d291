#include <math.h>

#include "base/operand.h"
#include "base/quant.h"
#include "image/image.h"

static bool encoding_is_channel_count(int64_t size) { return size == 1 || size == 3; }

satu_status satu_image_shape_of(const satu_tensor *input, satu_image_layout layout, satu_image_shape *shape,
                                satu_error *err) {
  const int rank = satu_tensor_rank(input);
  const int64_t *dim = satu_tensor_dims(input);
  const bool has_channels = (rank == 3 || rank == 4) && satu_tensor_elements(input) > 0;
  if (has_channels && layout != SATU_LAYOUT_CHANNELS_FIRST && encoding_is_channel_count(dim[rank - 1]))
    *shape = (satu_image_shape){.channels = (size_t)dim[rank - 1], .height_axis = rank - 3};
  else if (has_channels && layout != SATU_LAYOUT_CHANNELS_LAST && encoding_is_channel_count(dim[rank - 3]))
    *shape = (satu_image_shape){.channels = (size_t)dim[rank - 3], .height_axis = rank - 2, .planar = true};
  else if (rank == 2 && dim[0] > 1 && dim[1] > 1)
    *shape = (satu_image_shape){.channels = 1};
  else
    return satu_fail(err, SATU_INVALID_ARGUMENT, "a picture needs the shape %s, with C 1 or 3",
                     layout == SATU_LAYOUT_CHANNELS_LAST    ? "[N,H,W,C]"
                     : layout == SATU_LAYOUT_CHANNELS_FIRST ? "[N,C,H,W]"
                                                            : "[N,H,W,C] or [N,C,H,W]");
  shape->batch = rank == 4 ? (size_t)dim[0] : 1;
  shape->height = (size_t)dim[shape->height_axis];
  shape->width = (size_t)dim[shape->height_axis + 1];
  if (shape->width <= SATU_IMAGE_MAX_SIDE && shape->height <= SATU_IMAGE_MAX_SIDE) return SATU_OK;
  return satu_fail(err, SATU_INVALID_ARGUMENT, "the input is %zux%zu, past the limit of %d a side", shape->width,
                   shape->height, SATU_IMAGE_MAX_SIDE);
}

static bool encoding_is_integer(satu_type type) {
  return type == SATU_INT8 || type == SATU_UINT8 || type == SATU_INT16 || type == SATU_INT32;
}

bool satu_image_is_plain(const satu_tensor *input) {
  return encoding_is_integer(satu_tensor_type(input)) && satu_tensor_scale(input, 0) == 0;
}

satu_status satu_image_check_type(const satu_tensor *input, const satu_image_shape *shape, satu_error *err) {
  const satu_type type = satu_tensor_type(input);
  if (type == SATU_FLOAT32 || type == SATU_FLOAT16 || satu_image_is_plain(input)) return SATU_OK;
  if (!encoding_is_integer(type))
    return satu_fail(err, SATU_INVALID_ARGUMENT, "the input is %s, which is neither float nor quantized",
                     satu_type_name(type));
  const size_t count = satu_tensor_scale_count(input);
  const int channel_axis = shape->height_axis + (shape->planar ? -1 : 2);
  if (count > 1 && (count != shape->channels || satu_tensor_scale_axis(input) != channel_axis))
    return satu_fail(err, SATU_UNSUPPORTED, "the input has scales along another axis than its channels");
  for (size_t i = 0; i < count; i++)
    if (!(satu_tensor_scale(input, i) > 0) || !isfinite(satu_tensor_scale(input, i)))
      return satu_fail(err, SATU_INVALID_MODEL, "the input's scale is %g", (double)satu_tensor_scale(input, i));
  return SATU_OK;
}

void satu_image_fill_table(const satu_tensor *input, const satu_image_shape *shape, const satu_image_options *options,
                           satu_image_table *table) {
  const satu_type type = satu_tensor_type(input);
  const bool plain = satu_image_is_plain(input);
  const int64_t low = encoding_is_integer(type) ? satu_type_min(type) : 0,
                high = encoding_is_integer(type) ? satu_type_max(type) : 0;
  for (size_t c = 0; c < shape->channels; c++) {
    const float mean = options->mean[c], std = options->std[c];
    const size_t pair = satu_tensor_scale_count(input) > 1 ? c : 0;
    const float scale = plain ? 1 : satu_tensor_scale(input, pair);
    const int32_t zero_point = plain ? 0 : (int32_t)satu_tensor_zero_point(input, pair);
    for (int pixel = 0; pixel < 256; pixel++) {
      const float real = ((float)pixel - mean) / std;
      table->stored[c][pixel] = type == SATU_FLOAT32   ? satu_float_bits(real)
                                : type == SATU_FLOAT16 ? satu_float_to_f16(real)
                                                       : (uint32_t)satu_quantize(real, scale, zero_point, low, high);
    }
  }
}
