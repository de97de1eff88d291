// TensorFlow's convolutions, which are the builtin ones with the axes of the filter in another order:
//
//   Conv2D                 [height, width, in, out]
//   Conv2DBackpropInput    [height, width, out, in]
//   DepthwiseConv2dNative  [height, width, in, multiplier], which is the builtin's order in memory
//
// A host transposes the filter in the graph. On a board each run does so in scratch.
#include "ops/check.h"
#include "ops/nn/conv.h"
#include "ops/work.h"

// Calls a method of the builtin, on the view that it would have.
static satu_status filter_order_call(satu_op_view *op, satu_status (*method)(satu_op_view *, satu_error *),
                                     satu_error *err) {
  const satu_op_view own = *op;
  const satu_operand *filter = &op->in[1];
  SATU_TRY(satu_expect_rank(filter, "the filter", 4, 4, err));
  SATU_TRY(satu_expect_types(filter, "the filter", SATU_F32, err));
  satu_op builtin = *op->op;
  builtin.id = satu_builtin_conv(own.op->id);
  satu_operand in[4] = {op->in[0], *filter};
  if (op->in_count > 2) in[2] = op->in[2];
  const int64_t *dim = filter->dim;
  const bool transposed = builtin.id == SATU_OP_TRANSPOSE_CONV;
  int64_t dims[] = {dim[transposed ? 2 : 3], dim[0], dim[1], dim[transposed ? 3 : 2]};
  if (builtin.id == SATU_OP_DEPTHWISE_CONV_2D) dims[0] = 1, dims[3] = dim[2] * dim[3];
  SATU_TRY(satu_set_shape(&in[1], 4, dims, err));
  op->op = &builtin;
  op->in = in;
  const satu_status status = method(op, err);
  op->op = own.op;
  op->in = own.in;
  return status;
}

static satu_status filter_order_infer(satu_op_view *op, satu_error *err) {
  return filter_order_call(op, satu_conv_infer, err);
}

static satu_status filter_order_prepare(satu_op_view *op, satu_error *err) {
  if (op->op->id != SATU_OP_DEPTHWISE_CONV_2D_HWCM) op->scratch_bytes = satu_bytes(&op->in[1]);
  return filter_order_call(op, satu_conv_prepare, err);
}

satu_status satu_filter_order_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_conv_params *p = params;
  const size_t outputs = (size_t)p->out_channels, depth = (size_t)(p->in_channels / p->groups);
  const size_t taps = (size_t)p->y.kernel * (size_t)p->x.kernel;
  const float *filter = io->in[1];
  float *ordered = io->scratch;
  for (size_t o = 0; o < outputs; o++)
    for (size_t tap = 0; tap < taps; tap++)
      for (size_t i = 0; i < depth; i++)
        *ordered++ = filter[tap * depth * outputs + (p->transposed ? o * depth + i : i * outputs + o)];
  const void *const in[] = {io->in[0], io->scratch, io->in[p->input_index]};
  return satu_conv_run_f32(p, &(satu_buffers){.in = in, .out = io->out}, err);
}

#if SATU_ON_HOST
static double filter_order_work(const satu_op_view *op) {
  const double positions = satu_amount(&op->out[0]) / (double)satu_max(satu_last_dim(&op->out[0]), 1);
  return positions * satu_amount(&op->in[1]);
}
#endif

const satu_op_methods satu_filter_order = {.options = &satu_conv_layout,
                                           .infer = filter_order_infer,
                                           .prepare = filter_order_prepare,
                                           SATU_ON_HOSTS(.work = filter_order_work)};
