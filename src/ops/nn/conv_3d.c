// CONV_3D and CONV_3D_TRANSPOSE, on NDHWC tensors.
#include "ops/nn/conv_3d.h"

#include "ops/check.h"
#include "ops/work.h"

typedef struct {
  satu_activation activation;
  satu_padding padding;
  satu_window_axis_options axis[3];
} conv_3d_options;

static const satu_option conv_3d_fields[] = {
    SATU_FIELD(conv_3d_options, padding, PADDING, 0, "padding"),
    SATU_FIELD(conv_3d_options, axis[0].stride, INT32, 1, "stride_d"),
    SATU_FIELD(conv_3d_options, axis[2].stride, INT32, 2, "stride_w"),
    SATU_FIELD(conv_3d_options, axis[1].stride, INT32, 3, "stride_h"),
    SATU_CLAMP_FIELD(conv_3d_options, 4),
    SATU_FIELD_OR(conv_3d_options, axis[0].dilation, INT32, 5, "dilation_d_factor", 1),
    SATU_FIELD_OR(conv_3d_options, axis[2].dilation, INT32, 6, "dilation_w_factor", 1),
    SATU_FIELD_OR(conv_3d_options, axis[1].dilation, INT32, 7, "dilation_h_factor", 1),
};
static const satu_options_layout conv_3d_layout = SATU_LAYOUT(table, conv_3d_options, conv_3d_fields, NULL);

static satu_status conv_3d_geometry(const satu_op_view *op, satu_conv_3d_params *p, satu_error *err) {
  const conv_3d_options *o = op->options;
  p->transposed = op->op->id == SATU_OP_CONV_3D_TRANSPOSE;
  const satu_operand *in = &op->in[p->transposed ? 2 : 0], *filter = &op->in[1];
  SATU_TRY(satu_expect_rank(in, "the input", 5, 5, err));
  SATU_TRY(satu_expect_rank(filter, "the filter", 5, 5, err));
  SATU_REQUIRE(in->dim[4] > 0 && in->dim[4] == filter->dim[p->transposed ? 4 : 3], err,
               "a filter of shape %s does not suit an input of %lld channels", satu_shape_text(filter).text,
               (long long)in->dim[4]);
  p->batch = (size_t)in->dim[0];
  p->in_channels = (size_t)in->dim[4];
  p->out_channels = (size_t)filter->dim[p->transposed ? 3 : 4];
  if (!p->transposed) {
    for (int i = 0; i < 3; i++)
      SATU_TRY(satu_window_over(&o->axis[i], o->padding, in->dim[i + 1], filter->dim[i], &p->axis[i], err));
    return SATU_OK;
  }
  satu_operand out = {0};
  SATU_TRY(satu_shape_from_values(&op->in[0], &out, err));
  const int64_t wanted[5] = {in->dim[0], out.dim[1], out.dim[2], out.dim[3], filter->dim[3]};
  SATU_TRY(satu_expect_shape(&out, "the output", 5, wanted, err));
  for (int i = 0; i < 3; i++)
    SATU_TRY(
        satu_window_onto(&o->axis[i], o->padding, in->dim[i + 1], filter->dim[i], out.dim[i + 1], &p->axis[i], err));
  return SATU_OK;
}

static satu_status conv_3d_infer(satu_op_view *op, satu_error *err) {
  satu_conv_3d_params p;
  SATU_TRY(conv_3d_geometry(op, &p, err));
  const satu_operand *bias = &op->in[p.transposed ? 3 : 2];
  SATU_TRY(satu_expect_types(&op->in[p.transposed ? 2 : 0], "the input", SATU_F32, err));
  SATU_TRY(satu_expect_types(&op->in[1], "the filter", SATU_F32, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  if (satu_present(bias)) {
    SATU_TRY(satu_expect_types(bias, "the bias", SATU_F32, err));
    SATU_TRY(satu_expect_elements(bias, "the bias", p.out_channels, err));
  }
  op->family = SATU_FLOAT32;
  const int64_t dims[5] = {(int64_t)p.batch, p.axis[0].out, p.axis[1].out, p.axis[2].out, (int64_t)p.out_channels};
  return satu_set_shape(&op->out[0], 5, dims, err);
}

static satu_status conv_3d_prepare(satu_op_view *op, satu_error *err) {
  const conv_3d_options *o = op->options;
  SATU_NEW_PARAMS(satu_conv_3d_params, p, op, 0, err);
  p->bounds = satu_activation_bounds(o->activation, &op->out[0]);
  return conv_3d_geometry(op, p, err);
}

static void conv_3d_add_tap(const satu_conv_3d_params *p, const float *voxel, const float *weights,
                            float *restrict sums) {
  if (p->transposed) {
    for (size_t c = 0; c < p->out_channels; c++)
      for (size_t i = 0; i < p->in_channels; i++) sums[c] += voxel[i] * weights[c * p->in_channels + i];
    return;
  }
  for (size_t i = 0; i < p->in_channels; i++)
    for (size_t c = 0; c < p->out_channels; c++) sums[c] += voxel[i] * weights[i * p->out_channels + c];
}

static void conv_3d_sum(const satu_conv_3d_params *p, const float *volume, const float *filter, const int32_t at[3],
                        float *sums) {
  const satu_window_axis *depth = &p->axis[0], *height = &p->axis[1], *width = &p->axis[2];
  memset(sums, 0, p->out_channels * sizeof(float));
  for (int32_t kz = 0; kz < depth->kernel; kz++)
    for (int32_t ky = 0; ky < height->kernel; ky++)
      for (int32_t kx = 0; kx < width->kernel; kx++, filter += p->in_channels * p->out_channels) {
        const int32_t z = satu_window_source(depth, p->transposed, at[0], kz);
        const int32_t y = satu_window_source(height, p->transposed, at[1], ky);
        const int32_t x = satu_window_source(width, p->transposed, at[2], kx);
        if (z < 0 || y < 0 || x < 0) continue;
        const size_t voxel = ((size_t)z * (size_t)height->in + (size_t)y) * (size_t)width->in + (size_t)x;
        conv_3d_add_tap(p, volume + voxel * p->in_channels, filter, sums);
      }
}

satu_status satu_conv_3d_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_conv_3d_params *p = params;
  const float *in = io->in[p->transposed ? 2 : 0], *bias = io->in[p->transposed ? 3 : 2];
  const size_t volume = (size_t)p->axis[0].in * (size_t)p->axis[1].in * (size_t)p->axis[2].in * p->in_channels;
  float *out = io->out[0];
  for (size_t n = 0; n < p->batch; n++)
    for (int32_t z = 0; z < p->axis[0].out; z++)
      for (int32_t y = 0; y < p->axis[1].out; y++)
        for (int32_t x = 0; x < p->axis[2].out; x++, out += p->out_channels) {
          conv_3d_sum(p, in + n * volume, io->in[1], (int32_t[]){z, y, x}, out);
          for (size_t c = 0; c < p->out_channels; c++)
            out[c] = satu_bound_float(out[c] + (bias ? bias[c] : 0), &p->bounds);
        }
  return SATU_OK;
}

#if SATU_ON_HOST
static double conv_3d_transpose_work(const satu_op_view *op) {
  return satu_transposed_work(&op->in[2], &op->in[1], op->out);
}
#endif

const satu_op_methods satu_conv_3d = {.options = &conv_3d_layout,
                                      .infer = conv_3d_infer,
                                      .prepare = conv_3d_prepare,
                                      SATU_ON_HOSTS(.multiply_adds = satu_layer_multiply_adds)};
const satu_op_methods satu_conv_3d_transpose = {.options = &conv_3d_layout,
                                                .infer = conv_3d_infer,
                                                .prepare = conv_3d_prepare,
                                                SATU_ON_HOSTS(.work = conv_3d_transpose_work)};
