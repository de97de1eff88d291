// An operator's options and parameters as named numbers. docs/backends.md lists the names.
#include <assert.h>
#include <stdio.h>

#include "backends/plugin/part.h"
#include "ops/layout/concatenation.h"
#include "ops/layout/split.h"
#include "ops/layout/strided.h"
#include "ops/math/unary.h"
#include "ops/nn/batch_matmul.h"
#include "ops/nn/conv.h"
#include "ops/nn/norm.h"
#include "ops/nn/pool.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"

typedef struct {
  satu_part_option items[2 * SATU_STRIDED_RANK + 3];
  size_t count;
} option_list;

// The parameters of one operator can have another struct for each form, so a debug build checks the one that is read.
static const void *option_params(const satu_op_view *view, const char *type) {
  assert(view->params_type && strcmp(view->params_type, type) == 0);
  return view->params;
}
#define OPTION_PARAMS(view, type) ((const type *)option_params(view, #type))

static void option_add(option_list *list, const char *name, double value) {
  list->items[list->count++] = (satu_part_option){name, value};
}

static void option_add_window(option_list *list, const satu_window_axis *y, const satu_window_axis *x) {
  option_add(list, "kernel_y", y->kernel);
  option_add(list, "kernel_x", x->kernel);
  option_add(list, "stride_y", y->stride);
  option_add(list, "stride_x", x->stride);
  option_add(list, "dilation_y", y->dilation);
  option_add(list, "dilation_x", x->dilation);
  option_add(list, "pad_y", y->pad);
  option_add(list, "pad_x", x->pad);
}

static bool option_add_strided(option_list *list, const satu_strided *plan, satu_region *region) {
  typedef char name[24];
  const double unit = satu_is_packed(plan->type) ? 1 : (double)satu_type_size(plan->type);
  name *names = SATU_TAKE(region, name, 2 * (size_t)plan->rank);
  option_add(list, "offset", (double)plan->from / unit);
  option_add(list, "run", (double)plan->run / unit);
  option_add(list, "loops", plan->rank);
  for (int i = 0; names && i < plan->rank; i++, names += 2) {
    (void)snprintf(names[0], sizeof(name), "count_%d", i);
    (void)snprintf(names[1], sizeof(name), "step_%d", i);
    option_add(list, names[0], (double)plan->axes[i].count);
    option_add(list, names[1], (double)plan->axes[i].from / unit);
  }
  return names != NULL;
}

static void option_add_own(option_list *list, const satu_op_view *view) {
  const void *options = view->options;
  switch (view->op->id) {
    case SATU_OP_CONV_2D:
    case SATU_OP_DEPTHWISE_CONV_2D:
    case SATU_OP_TRANSPOSE_CONV:
    case SATU_OP_CONVOLUTION_2D_TRANSPOSE_BIAS: {
      const satu_conv_params *conv = OPTION_PARAMS(view, satu_conv_params);
      option_add_window(list, &conv->y, &conv->x);
      option_add(list, "groups", conv->groups);
      break;
    }
    case SATU_OP_AVERAGE_POOL_2D:
    case SATU_OP_MAX_POOL_2D:
    case SATU_OP_L2_POOL_2D: {
      const satu_pool_params *pool = OPTION_PARAMS(view, satu_pool_params);
      option_add_window(list, &pool->y, &pool->x);
      break;
    }
    case SATU_OP_BATCH_MATMUL:
    case SATU_OP_BATCH_MATMUL_V2:
      option_add(list, "adj_x", OPTION_PARAMS(view, satu_batch_matmul_params)->options.adj_x);
      option_add(list, "adj_y", OPTION_PARAMS(view, satu_batch_matmul_params)->options.adj_y);
      break;
    case SATU_OP_RESIZE_BILINEAR:
    case SATU_OP_RESIZE_NEAREST_NEIGHBOR:
      option_add(list, "align_corners", ((const satu_resize_options *)options)->align_corners);
      option_add(list, "half_pixel_centers", ((const satu_resize_options *)options)->half_pixel_centers);
      break;
    case SATU_OP_SOFTMAX: option_add(list, "beta", OPTION_PARAMS(view, satu_softmax_params)->beta); break;
    case SATU_OP_LEAKY_RELU: option_add(list, "alpha", ((const satu_unary_options *)options)->alpha); break;
    case SATU_OP_GELU: option_add(list, "approximate", ((const satu_unary_options *)options)->approximate); break;
    case SATU_OP_CONCATENATION:
    case SATU_OP_PACK: option_add(list, "outer", (double)OPTION_PARAMS(view, satu_concatenation_params)->rows); break;
    case SATU_OP_SPLIT:
    case SATU_OP_SPLIT_V:
    case SATU_OP_UNPACK: option_add(list, "outer", (double)OPTION_PARAMS(view, satu_split_params)->rows); break;
    case SATU_OP_MIRROR_PAD: option_add(list, "reflect", *(const int *)options); break;
    case SATU_OP_GATHER: {
      const int32_t axis = ((const int32_t *)options)[0], batch_dims = ((const int32_t *)options)[1];
      option_add(list, "axis", axis < 0 ? axis + view->in[0].rank : axis);
      option_add(list, "batch_dims", batch_dims < 0 ? batch_dims + view->in[1].rank : batch_dims);
      break;
    }
    case SATU_OP_L2_NORMALIZATION:
    case SATU_OP_RMS_NORM: option_add(list, "epsilon", OPTION_PARAMS(view, satu_row_norm_params)->epsilon); break;
    case SATU_OP_INSTANCE_NORM:
      option_add(list, "epsilon", OPTION_PARAMS(view, satu_channel_norm_params)->epsilon);
      break;
    default: break;
  }
}

bool satu_describe_options(const satu_bound_node *bound, satu_region *region, satu_part_operator *op) {
  const satu_op_view *view = &bound->view;
  if (view->op->id == SATU_OP_REGISTERED) {
    const satu_registered_options *options = view->options;
    op->bytes = options->bytes.data;
    op->byte_count = options->bytes.count;
    return true;
  }
  option_list list = {.count = 0};
  if ((view->op->flags & SATU_HAS_ACTIVATION) || view->op->id == SATU_OP_CONCATENATION) {
    const satu_bounds bounds = satu_activation_bounds(*(const satu_activation *)view->options, &view->out[0]);
    option_add(&list, "low", bounds.low);
    option_add(&list, "high", bounds.high);
  }
  option_add_own(&list, view);
  if (satu_op_run_for(view->op, SATU_FLOAT32) == satu_strided_run &&
      !option_add_strided(&list, OPTION_PARAMS(view, satu_strided), region))
    return false;
  op->options = satu_region_copy(region, list.items, list.count * sizeof *list.items);
  op->option_count = list.count;
  return op->options != NULL;
}
