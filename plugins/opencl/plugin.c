// The OpenCL plug-in: which operators it takes, and its entry point.
#include <stdio.h>
#include <stdlib.h>

#include "match.h"

#define SECOND (1U << 1)
#define ALL_BUT_FIRST (~1U)

static const opencl_operator operators[] = {
    {"CONV_2D", lower_conv, CONV_PLAIN},
    {"DEPTHWISE_CONV_2D", lower_conv, CONV_DEPTHWISE},
    {"TRANSPOSE_CONV", lower_conv, CONV_TRANSPOSED_WITH_SHAPE, 1},
    {"Convolution2DTransposeBias", lower_conv, CONV_TRANSPOSED},
    {"FULLY_CONNECTED", lower_fully_connected},
    {"BATCH_MATMUL", lower_batch_matmul},
    {"BatchMatMulV2", lower_batch_matmul},

    {"AVERAGE_POOL_2D", lower_pool, FOLD_MEAN},
    {"MAX_POOL_2D", lower_pool, FOLD_MAX},
    {"MEAN", lower_reduction, FOLD_MEAN, SECOND},
    {"SUM", lower_reduction, FOLD_SUM, SECOND},
    {"REDUCE_MAX", lower_reduction, FOLD_MAX, SECOND},
    {"REDUCE_MIN", lower_reduction, FOLD_MIN, SECOND},
    {"SOFTMAX", lower_softmax},
    {"RESIZE_BILINEAR", lower_resize, RESIZE_BILINEAR, SECOND},
    {"RESIZE_NEAREST_NEIGHBOR", lower_resize, RESIZE_NEAREST, SECOND},

    {"ADD", lower_binary, MAP_ADD, .integers = true},
    {"AddV2", lower_binary, MAP_ADD, .integers = true},
    {"SUB", lower_binary, MAP_SUB, .integers = true},
    {"MUL", lower_binary, MAP_MUL, .integers = true},
    {"DIV", lower_binary, MAP_DIV},
    {"MAXIMUM", lower_binary, MAP_MAX, .integers = true},
    {"MINIMUM", lower_binary, MAP_MIN, .integers = true},
    {"POW", lower_binary, MAP_POW},
    {"SQUARED_DIFFERENCE", lower_binary, MAP_SQUARED_DIFFERENCE},
    {"PRELU", lower_binary, MAP_PRELU},

    {"RELU", lower_unary, MAP_CLAMP, .low = 0, .high = INFINITY},
    {"RELU6", lower_unary, MAP_CLAMP, .low = 0, .high = 6},
    {"RELU_N1_TO_1", lower_unary, MAP_CLAMP, .low = -1, .high = 1},
    {"RELU_0_TO_1", lower_unary, MAP_CLAMP, .low = 0, .high = 1},
    {"LEAKY_RELU", lower_unary, MAP_LEAKY_RELU},
    {"HARD_SWISH", lower_unary, MAP_HARD_SWISH},
    {"SWISH", lower_unary, MAP_SWISH},
    {"LOGISTIC", lower_unary, MAP_LOGISTIC},
    {"TANH", lower_unary, MAP_TANH},
    {"GELU", lower_unary, MAP_GELU},
    {"ELU", lower_unary, MAP_ELU},
    {"EXP", lower_unary, MAP_EXP},
    {"LOG", lower_unary, MAP_LOG},
    {"SQUARE", lower_unary, MAP_SQUARE},
    {"SQRT", lower_unary, MAP_SQRT},
    {"RSQRT", lower_unary, MAP_RSQRT},
    {"ABS", lower_unary, MAP_ABS},
    {"NEG", lower_unary, MAP_NEG},
    {"FLOOR", lower_unary, MAP_FLOOR},
    {"CEIL", lower_unary, MAP_CEIL},
    {"SIN", lower_unary, MAP_SIN},
    {"COS", lower_unary, MAP_COS},

    {"CAST", lower_elements, MAP_CAST, .integers = true},
    {"SELECT", lower_elements, MAP_SELECT, .integers = true},
    {"SELECT_V2", lower_elements, MAP_SELECT, .integers = true},
    {"LOGICAL_AND", lower_elements, MAP_MIN, .integers = true},
    {"LOGICAL_OR", lower_elements, MAP_MAX, .integers = true},
    {"LOGICAL_NOT", lower_elements, MAP_NOT, .integers = true},
    {"EQUAL", lower_elements, MAP_EQUAL, .integers = true},
    {"NOT_EQUAL", lower_elements, MAP_NOT_EQUAL, .integers = true},
    {"LESS", lower_elements, MAP_LESS, .integers = true},
    {"LESS_EQUAL", lower_elements, MAP_LESS_EQUAL, .integers = true},
    {"GREATER", lower_elements, MAP_GREATER, .integers = true},
    {"GREATER_EQUAL", lower_elements, MAP_GREATER_EQUAL, .integers = true},
    {"GATHER", lower_gather, GATHER_AXIS, .integers = true},
    {"GATHER_ND", lower_gather, GATHER_COORDINATES, .integers = true},
    {"EMBEDDING_LOOKUP", lower_gather, GATHER_ROWS, .integers = true},

    {"IDENTITY", lower_rename, .integers = true},
    {"RESHAPE", lower_rename, .shapes = SECOND, .integers = true},
    {"SQUEEZE", lower_rename, .integers = true},
    {"EXPAND_DIMS", lower_rename, .shapes = SECOND, .integers = true},
    {"TRANSPOSE", lower_strided_copy, .shapes = SECOND, .integers = true},
    {"SLICE", lower_strided_copy, .shapes = ALL_BUT_FIRST, .integers = true},
    {"STRIDED_SLICE", lower_strided_copy, .shapes = ALL_BUT_FIRST, .integers = true},
    {"DEPTH_TO_SPACE", lower_strided_copy},
    {"SPACE_TO_DEPTH", lower_strided_copy},
    {"TILE", lower_strided_copy, .shapes = SECOND, .integers = true},
    {"BROADCAST_TO", lower_strided_copy, .shapes = SECOND, .integers = true},
    {"REVERSE_V2", lower_strided_copy, .shapes = SECOND, .integers = true},
    {"CONCATENATION", lower_concatenation, .integers = true},
    {"PACK", lower_concatenation, .integers = true},
    {"SPLIT", lower_split, 1, 1, .integers = true},
    {"SPLIT_V", lower_split, 0, ALL_BUT_FIRST, .integers = true},
    {"UNPACK", lower_split, 0, .integers = true},
    {"PAD", lower_pad, .shapes = SECOND},
    {"PADV2", lower_pad, .shapes = SECOND},
};

const opencl_operator *opencl_find_operator(const satu_part_operator *op) {
  for (size_t i = 0; i < COUNT(operators); i++)
    if (strcmp(operators[i].name, op->name) == 0) return &operators[i];
  return NULL;
}

static const char *refuses_tensor(const opencl_device *device, const opencl_operator *kind,
                                  const satu_part_tensor *tensor) {
  if (tensor->elements == 0) return "the OpenCL kernels take no empty tensor";
  if (tensor->type != SATU_FLOAT32 && !kind->integers) return "its OpenCL kernel takes only float32 tensors";
  if (!opencl_can_hold(tensor))
    return "its OpenCL kernel takes only float32 tensors, booleans and plain int32 and int64";
  if (tensor->elements > MOST_ELEMENTS / (tensor->type == SATU_FLOAT32 ? 1 : 4) ||
      tensor->bytes + SLACK_ELEMENTS * sizeof(float) > device->largest_buffer)
    return "a tensor is too large for the OpenCL device";
  return NULL;
}

// The elements of a batch product's larger operand, once it has a matrix for each of the output's.
static double largest_spread(const satu_part_operator *op) {
  const satu_part_tensor *out = op->outputs[0];
  const double depth = size_from_end(op->inputs[0], option(op, "adj_x") ? 1 : 0);
  return (double)out->elements * depth / fmin(size_from_end(out, 0), size_from_end(out, 1));
}

static const char *refuses_options(const satu_part_operator *op, const opencl_operator *kind) {
  enum { LARGEST_WINDOW = 1 << 14, MOST_PHASES = 256 }; // Positions then fit in ints.
  if (kind->lower == lower_conv || kind->lower == lower_pool) {
    static const char *const sizes[] = {"kernel_y",   "kernel_x",   "stride_y", "stride_x",
                                        "dilation_y", "dilation_x", "pad_y",    "pad_x"};
    for (size_t i = 0; i < COUNT(sizes); i++)
      if (fabs(satu_part_option_or(op, sizes[i], 0)) > LARGEST_WINDOW)
        return "the window is too large for the OpenCL kernels";
  }
  if (kind->lower == lower_conv && kind->code >= CONV_TRANSPOSED &&
      option(op, "stride_y") * option(op, "stride_x") > MOST_PHASES)
    return "the strides are too large for the OpenCL kernels";
  if (kind->lower == lower_batch_matmul && op->inputs[1]->rank > 2 && largest_spread(op) > MOST_ELEMENTS)
    return "the broadcast operands are too large for the OpenCL kernels";
  if (kind->integers && op->outputs[0]->type != SATU_FLOAT32 && (low_of(op) > -INFINITY || high_of(op) < INFINITY))
    return "the OpenCL kernels have no activations for integers";
  if (strcmp(op->name, "SELECT") == 0 && op->inputs[0]->rank > 0 && op->inputs[0]->rank < op->outputs[0]->rank)
    return "the OpenCL kernels select no whole rows";
  const double beta = satu_part_option_or(op, "beta", 1);
  if (!(beta > 1e-30 && beta < 1e30)) return "the OpenCL softmax takes only a positive factor";
  if (option(op, "loops") >= MOST_LOOPS) return "the copy has too many axes for the OpenCL kernels";
  return NULL;
}

static const char *opencl_refuses(void *context, const satu_part_operator *op) {
  const opencl_operator *kind = opencl_find_operator(op);
  if (!kind) return "there is no OpenCL kernel for it";
  const char *reason = refuses_options(op, kind);
  for (size_t i = 0; i < op->input_count && !reason; i++) {
    const bool shape = i < 32 && (kind->shapes >> i & 1);
    if (op->inputs[i] && !shape) reason = refuses_tensor(context, kind, op->inputs[i]);
  }
  for (size_t i = 0; i < op->output_count && !reason; i++) reason = refuses_tensor(context, kind, op->outputs[i]);
  return reason;
}

static void opencl_unbind(void *bound) {
  if (opencl_forked()) return;
  plan_release(bound);
  free(bound);
}

static satu_status opencl_bind(void *context, satu_part *part, void **bound, satu_error *error) {
  TRY(opencl_check_process(error));
  opencl_device *device = context;
  opencl_plan *plan = malloc(sizeof *plan);
  if (!plan) return opencl_check(CL_OUT_OF_HOST_MEMORY, "plan", error);
  plan_start(plan, device, part, error);
  lower_part(plan);
  const satu_status status = plan_finish(plan);
  if (status != SATU_OK) {
    opencl_unbind(plan);
    return status;
  }
  for (size_t i = 0; device->half_store && i < part->input_count; i++)
    if (part->inputs[i]->type == SATU_FLOAT32) part->input_forms[i] = SATU_FORM_FLOAT16;
  for (size_t i = 0; device->half_store && i < part->output_count; i++)
    if (part->outputs[i]->type == SATU_FLOAT32) part->output_forms[i] = SATU_FORM_FLOAT16;
  (void)snprintf(plan->summary, sizeof plan->summary, "%zu kernel call%s", plan->call_count,
                 plan->call_count == 1 ? "" : "s");
  part->kernel = plan->summary;
  *bound = plan;
  return SATU_OK;
}

static const char *opencl_describe_device(void *context) { return ((const opencl_device *)context)->description; }

const satu_plugin *satu_plugin_entry(void) {
  static const satu_plugin plugin = {sizeof plugin,
                                     SATU_PLUGIN_VERSION,
                                     "opencl",
                                     .open = opencl_open,
                                     .close = opencl_close,
                                     .device = opencl_describe_device,
                                     .refuses = opencl_refuses,
                                     .bind = opencl_bind,
                                     .unbind = opencl_unbind,
                                     .run = plan_run,
                                     .wait = plan_wait};
  return &plugin;
}
