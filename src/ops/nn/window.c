#include "ops/nn/window.h"

#include "ops/check.h"
#include "ops/describe.h"

// How often a window fits over `size` positions, and the padding that this takes before the first.
static satu_status window_fit(const satu_window_axis_options *options, satu_padding padding, int64_t size,
                              int64_t kernel, int64_t *count, int64_t *pad, satu_error *err) {
  const int64_t stride = options->stride;
  SATU_REQUIRE(stride > 0, err, "stride %d is not positive", options->stride);
  SATU_REQUIRE(options->dilation > 0, err, "dilation %d is not positive", options->dilation);
  SATU_REQUIRE(kernel > 0, err, "filter size %lld is not positive", (long long)kernel);
  const int64_t span = (kernel - 1) * options->dilation + 1;
  SATU_REQUIRE(span <= INT32_MAX && size <= INT32_MAX, err, "a window of %lld over %lld positions is too large",
               (long long)span, (long long)size);
  const int64_t room = size + stride - (padding == SATU_PADDING_SAME ? 1 : span);
  *count = room < 0 ? (int64_t)((int32_t)room / options->stride) : (int64_t)((uint32_t)room / (uint32_t)stride);
  *pad = satu_max((*count - 1) * stride + span - size, 0) / 2;
  return SATU_OK;
}

satu_status satu_window_over(const satu_window_axis_options *options, satu_padding padding, int64_t in, int64_t kernel,
                             satu_window_axis *axis, satu_error *err) {
  const int64_t size = in + options->extra_before + options->extra_after;
  int64_t out, pad;
  SATU_TRY(window_fit(options, padding, size, kernel, &out, &pad, err));
  SATU_REQUIRE(out >= 0, err, "a filter of size %lld and dilation %d does not fit in %lld positions", (long long)kernel,
               options->dilation, (long long)size);
  pad += options->extra_before;
  SATU_REQUIRE(pad <= INT32_MAX, err, "a padding of %lld is too large", (long long)pad);
  *axis = (satu_window_axis){.in = (int32_t)in,
                             .out = (int32_t)out,
                             .kernel = (int32_t)kernel,
                             .stride = options->stride,
                             .dilation = options->dilation,
                             .pad = (int32_t)pad};
  return SATU_OK;
}

satu_status satu_window_onto(const satu_window_axis_options *options, satu_padding padding, int64_t in, int64_t kernel,
                             int64_t out, satu_window_axis *axis, satu_error *err) {
  int64_t count, pad;
  SATU_TRY(window_fit(options, padding, out, kernel, &count, &pad, err));
  pad -= (int64_t)options->extra_before * options->stride;
  SATU_REQUIRE(pad >= -INT32_MAX, err, "a padding of %lld is too large", (long long)-pad);
  *axis = (satu_window_axis){.in = (int32_t)in,
                             .out = (int32_t)out,
                             .kernel = (int32_t)kernel,
                             .stride = options->stride,
                             .dilation = options->dilation,
                             .pad = (int32_t)pad};
  return SATU_OK;
}

#if SATU_ON_HOST
void satu_describe_window(satu_description *description, const satu_window_axis *y, const satu_window_axis *x) {
  satu_describe(description, "kernel_y", y->kernel);
  satu_describe(description, "kernel_x", x->kernel);
  satu_describe(description, "stride_y", y->stride);
  satu_describe(description, "stride_x", x->stride);
  satu_describe(description, "dilation_y", y->dilation);
  satu_describe(description, "dilation_x", x->dilation);
  satu_describe(description, "pad_y", y->pad);
  satu_describe(description, "pad_x", x->pad);
}
#endif
