// Decides how pixels become an input's values: by the caller's options, else by the model's metadata, else by what the
// input's type shows. Nothing is guessed.
#include <math.h>
#include <string.h>

#include "base/options.h"
#include "image/image.h"

static void settle_placement(satu_image_options *options) {
  const satu_picture_metadata *stated = options->metadata ? options->metadata->picture : NULL;
  const unsigned given = options->given;
  options->given = SATU_GIVEN_FIT | SATU_GIVEN_BGR | SATU_GIVEN_BARS;
  if (!stated) return;
  if (options->fit == SATU_FIT_STRETCH && !(given & SATU_GIVEN_FIT)) options->fit = stated->fit;
  if (options->layout == SATU_LAYOUT_FROM_SHAPE) options->layout = stated->layout;
  if (!options->bgr && !(given & SATU_GIVEN_BGR)) options->bgr = stated->bgr;
  if ((options->bars[0] | options->bars[1] | options->bars[2]) == 0 && !(given & SATU_GIVEN_BARS))
    memcpy(options->bars, stated->bars, sizeof options->bars);
}

static satu_status settle_normalisation(const satu_tensor *input, size_t channels, satu_image_options *options,
                                        satu_normalised *how, satu_error *err) {
  *how = SATU_NORMALISED_AS_GIVEN;
  for (int c = 0; c < 3; c++)
    if (options->mean[c] != 0 || options->std[c] != 0) return SATU_OK;
  // A model that takes plain integers normalises inside, whatever its converter stated. What training recorded holds.
  const satu_port_metadata *port = options->metadata;
  const size_t stated = port && (port->picture || !satu_image_is_plain(input)) ? port->normalisation_count : 0;
  *how = stated > 0 ? SATU_NORMALISED_AS_STATED : SATU_NORMALISED_BY_TYPE;
  if (stated == 0 && !satu_image_infer_normalisation(input, channels, options)) {
    const satu_status status = satu_image_ask_normalisation(input, channels, err);
    return port ? status : satu_wrap(err, status, "`metadata` is NULL, so as far as this call knows, ");
  }
  if (stated > 1 && stated != channels)
    return satu_fail(err, SATU_INVALID_MODEL, "the metadata normalises %zu channels, but the input has %zu", stated,
                     channels);
  for (size_t c = 0; stated > 0 && c < 3; c++) {
    options->mean[c] = port->mean[c % stated];
    options->std[c] = port->std[c % stated];
  }
  return SATU_OK;
}

satu_status satu_image_check_options(const satu_image_options *options, size_t channels, satu_error *err) {
  if ((unsigned)options->fit > SATU_FIT_LETTERBOX)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "unknown fit %d", options->fit);
  if ((unsigned)options->layout > SATU_LAYOUT_CHANNELS_FIRST)
    return satu_fail(err, SATU_INVALID_ARGUMENT, "unknown layout %d", options->layout);
  for (size_t c = 0; c < channels; c++)
    if (!isfinite(options->mean[c]) || !isfinite(options->std[c]) || options->std[c] == 0)
      return satu_fail(err, SATU_INVALID_ARGUMENT, "channel %zu cannot be normalised with mean %g and std %g", c,
                       (double)options->mean[c], (double)options->std[c]);
  return SATU_OK;
}

satu_status satu_image_settle(const satu_tensor *input, satu_image_options *options, satu_image_shape *shape,
                              satu_normalised *how, satu_error *err) {
  settle_placement(options);
  SATU_TRY(satu_image_shape_of(input, options->layout, shape, err));
  SATU_TRY(satu_image_check_type(input, shape, err));
  SATU_TRY(settle_normalisation(input, shape->channels, options, how, err));
  return satu_image_check_options(options, shape->channels, err);
}

satu_status satu_image_settle_options(const satu_tensor *input, satu_image_options *options, satu_normalised *how,
                                      satu_error *err) {
  satu_image_options settled;
  satu_image_shape shape;
  SATU_TRY(satu_copy_options(&settled, sizeof settled, options, err));
  SATU_TRY(satu_image_settle(input, &settled, &shape, how, err));
  memcpy(options, &settled, satu_min_size(options->size, sizeof settled));
  return SATU_OK;
}
