#include "image/usual.h"

#include <math.h>

#include "base/operand.h"
#include "image/image.h"

typedef struct {
  const char *meaning;
  float mean[3], std[3];
  bool bgr;
} usual_choice;

static const usual_choice usual_choices[] = {
    {"0 to 1", {0, 0, 0}, {255, 255, 255}},
    {"-1 to 1", {127.5F, 127.5F, 127.5F}, {127.5F, 127.5F, 127.5F}},
    {"0 to 255", {0, 0, 0}, {1, 1, 1}},
    {"-128 to 127", {128, 128, 128}, {1, 1, 1}},
    {"-0.5 to 0.5", {127.5F, 127.5F, 127.5F}, {255, 255, 255}},
    {"ImageNet, as in PyTorch", {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}},
    {"ImageNet, as in Caffe", {103.939F, 116.779F, 123.68F}, {1, 1, 1}, .bgr = true},
};

typedef struct {
  float low, high;
} usual_range;

static bool usual_is_uniform(const float values[3]) { return values[0] == values[1] && values[1] == values[2]; }

// False unless the input has 8 bits and one scale. A 16-bit range is symmetric, so 0 to 1 looks like -1 to 1.
static bool usual_stored_range(const satu_tensor *input, usual_range *range) {
  const satu_type type = satu_tensor_type(input);
  if ((type != SATU_INT8 && type != SATU_UINT8) || satu_tensor_scale_count(input) != 1) return false;
  const float lowest = (float)(satu_type_min(type) - satu_tensor_zero_point(input, 0));
  *range = (usual_range){lowest * satu_tensor_scale(input, 0), (lowest + 255) * satu_tensor_scale(input, 0)};
  return true;
}

// How far the ends of the range are from where the choice takes black and white, in quantization steps.
static float usual_distance(const usual_choice *choice, usual_range range) {
  float low = INFINITY, high = -INFINITY;
  for (int c = 0; c < 3; c++) {
    low = fminf(low, (0 - choice->mean[c]) / choice->std[c]);
    high = fmaxf(high, (255 - choice->mean[c]) / choice->std[c]);
  }
  return fmaxf(fabsf(low - range.low), fabsf(high - range.high)) * 255 / (range.high - range.low);
}

static void usual_set_uniform(satu_image_options *options, float mean, float std) {
  for (int c = 0; c < 3; c++) {
    options->mean[c] = mean;
    options->std[c] = std;
  }
}

// Calibration sets a quantized range to the extremes of the normalised pictures, so a range that matches one of the
// usual choices shows it. Rounding moves the ends by up to a step, and pictures without black or white by a few more.
bool satu_image_infer_normalisation(const satu_tensor *input, size_t channels, satu_image_options *options) {
  const float rounding_steps = 1.01F, most_steps = 5;
  if (satu_image_is_plain(input)) {
    usual_set_uniform(options, satu_tensor_type(input) == SATU_INT8 ? 128 : 0, 1);
    return true;
  }
  usual_range range;
  if (!usual_stored_range(input, &range)) return false;
  for (const usual_choice *choice = usual_choices; choice < usual_choices + SATU_COUNT(usual_choices); choice++) {
    const float steps = usual_distance(choice, range);
    const bool uniform = usual_is_uniform(choice->mean);
    // A range cannot show the order of channels, so a choice that differs by channel needs the caller to agree on it.
    if (!(steps <= most_steps) || (!uniform && (channels != 3 || choice->bgr != options->bgr))) continue;
    memcpy(options->mean, choice->mean, sizeof options->mean);
    memcpy(options->std, choice->std, sizeof options->std);
    if (uniform && steps <= rounding_steps) // Each pixel value is one stored value, as the model's makers feed it.
      usual_set_uniform(options, (float)(satu_tensor_zero_point(input, 0) - satu_type_min(satu_tensor_type(input))),
                        1 / satu_tensor_scale(input, 0));
    return true;
  }
  return false;
}

static void usual_append_values(const char *name, const float values[3], satu_error *err) {
  satu_error_append(err, ".%s = {%g, %g, %g}", name, (double)values[0], (double)values[1], (double)values[2]);
}

satu_status satu_image_ask_normalisation(const satu_tensor *input, size_t channels, satu_error *err) {
  satu_error_set(err, "the model does not state how its pixels are normalised");
  usual_range range;
  if (usual_stored_range(input, &range))
    satu_error_append(err, ", and its range of %.3g to %.3g does not show it", (double)range.low, (double)range.high);
  satu_error_append(err, ". Give what it was trained with, which is usually one of:");
  for (const usual_choice *choice = usual_choices; choice < usual_choices + SATU_COUNT(usual_choices); choice++) {
    if (channels != 3 && !usual_is_uniform(choice->mean)) continue;
    satu_error_append(err, "\n  %-24s ", choice->meaning);
    usual_append_values("mean", choice->mean, err);
    satu_error_append(err, ", ");
    usual_append_values("std", choice->std, err);
    if (choice->bgr) satu_error_append(err, ", .bgr = true");
  }
  return SATU_INVALID_ARGUMENT;
}
