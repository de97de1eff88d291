#include "graph/work.h"

#include "graph/view.h"
#include "ops/layout/gather.h"
#include "ops/nn/einsum.h"
#include "ops/nn/norm.h"
#include "ops/nn/pool.h"
#include "ops/sequence/cached_attention.h"

static double work_elements(const satu_operand *x) { return (double)satu_elements(x); }
static double work_least(double a, double b) { return a < b ? a : b; }

// Each block of the input that may hold a new value is compared with all that precedes it.
static double work_of_unique(const satu_operand *x) {
  const double values = (double)(UINT64_C(1) << satu_min_size(satu_type_bits(x->type), 32));
  return 8 * work_elements(x) * work_least(work_elements(x) / 512, values);
}

double satu_inference_work(const satu_graph *graph, const satu_node *node, const satu_op_view *view) {
  enum { WORK_PER_RUN = 32 };
  double work = view->op->id == SATU_OP_UNIQUE ? work_of_unique(&view->in[0]) : 0;
  if (view->op->id == SATU_OP_GATHER && view->in[0].type == SATU_STRING) work = WORK_PER_RUN * satu_gather_runs(view);
  for (int i = 0; i < view->in_count; i++)
    if (satu_node_needs_value(graph, node, i)) work += work_elements(&view->in[i]);
  return work;
}

static double work_of_pool(const satu_op_view *view) {
  const satu_window_options *o = view->options;
  const satu_operand *x = &view->in[0];
  return work_elements(&view->out[0]) * (double)(satu_min(o->y.kernel, x->dim[1]) * satu_min(o->x.kernel, x->dim[2]));
}

// Every output position also tries each tap that no input position reaches.
static double work_of_transposed(const satu_operand *x, const satu_operand *filter, const satu_operand *out) {
  const double channels = (double)satu_max(satu_last_dim(x), 1), outputs = (double)satu_max(satu_last_dim(out), 1);
  return work_elements(filter) / channels * (work_elements(x) + work_elements(out) / outputs / work_least(outputs, 16));
}

static double work_of_reduce_window(const satu_op_view *view) {
  double work = work_elements(&view->out[0]);
  for (size_t axis = 0; axis < satu_elements(&view->in[2]); axis++) work *= (double)satu_integer_at(&view->in[2], axis);
  return work;
}

// A row is found by walking the clusters, each of which is a number of planes and a number of rows.
static double work_of_binary_codes(const satu_op_view *view, const satu_operand *clusters, double weights_per_output) {
  int64_t planes = 0;
  for (size_t i = 0; i < satu_elements(clusters); i += 2) planes = satu_max(planes, satu_integer_at(clusters, i));
  return work_elements(&view->out[0]) * (weights_per_output * (double)planes + work_elements(clusters));
}

// Each box that is taken up is compared with those kept so far.
static double work_of_suppression(double boxes, double most_kept) { return boxes * work_least(boxes, most_kept); }

static double work_of_operator(const satu_op_view *view) {
  enum { FFT_LEVELS = 16, MOST_MEL_FILTERS = 1024, FRAMES_PER_TABLE = 32 };
  const satu_operand *in = view->in, *out = view->out;
  const double outputs = work_elements(out);
  switch (view->op->id) {
    case SATU_OP_AVERAGE_POOL_2D:
    case SATU_OP_MAX_POOL_2D:
    case SATU_OP_L2_POOL_2D:
    case SATU_OP_MAX_POOLING_WITH_ARGMAX_2D: return work_of_pool(view);
    case SATU_OP_REDUCE_WINDOW: return work_of_reduce_window(view);
    case SATU_OP_LOCAL_RESPONSE_NORMALIZATION: {
      const double radius = (double)((const satu_local_norm_params *)view->options)->radius;
      return outputs * work_least(2 * radius + 1, (double)satu_last_dim(out));
    }
    case SATU_OP_TRANSPOSE_CONV:
    case SATU_OP_CONV_3D_TRANSPOSE: return work_of_transposed(&in[2], &in[1], out);
    case SATU_OP_CONVOLUTION_2D_TRANSPOSE_BIAS: return work_of_transposed(&in[0], &in[1], out);
    case SATU_OP_BATCH_MATMUL_V2:
      return outputs / (double)satu_last_dim(out) * (double)satu_dims_product(&in[1], in[1].rank - 2, in[1].rank);
    case SATU_OP_EINSUM: return satu_einsum_products(view);
    case SATU_OP_CACHED_ATTENTION: return 2 * outputs * (double)in[SATU_CACHED_KEY_CACHE].dim[0];
    case SATU_OP_BCQ_FULLY_CONNECTED: return work_of_binary_codes(view, &in[4], (double)in[0].dim[0]);
    case SATU_OP_BCQ_GATHER: return work_of_binary_codes(view, &in[3], 1);
    case SATU_OP_NON_MAX_SUPPRESSION_V4:
    case SATU_OP_NON_MAX_SUPPRESSION_V5: return work_of_suppression(work_elements(&in[1]), outputs);
    case SATU_OP_DETECTION_POSTPROCESS:
      return (double)in[1].dim[2] * work_of_suppression((double)in[1].dim[1], outputs / 4);
    case SATU_OP_RFFT2D:
    case SATU_OP_AUDIO_SPECTROGRAM: return outputs * FFT_LEVELS;
    case SATU_OP_MFCC: return (outputs + FRAMES_PER_TABLE * (double)satu_last_dim(out)) * MOST_MEL_FILTERS;
    case SATU_OP_EMBEDDING_LOOKUP_SPARSE:
      return work_elements(&in[0]) * (double)satu_dims_product(&in[4], 1, in[4].rank);
    case SATU_OP_LSH_PROJECTION: return work_elements(&in[0]) * ((double)satu_bytes(&in[1]) + 8 * (double)in[1].dim[0]);
    case SATU_OP_UNIQUE: return work_of_unique(&in[0]);
    case SATU_OP_ADD_N: return outputs * view->in_count;
    default: return (double)satu_view_multiply_adds(view);
  }
}

// An empty tensor takes no memory, but loops may still go over its other axes.
static double work_of_empty_tensors(const satu_operand *tensors, int count) {
  double work = 0;
  for (int i = 0; i < count; i++) {
    double positions = satu_elements(&tensors[i]) == 0;
    for (int axis = 0; axis < tensors[i].rank; axis++) positions *= (double)satu_max(tensors[i].dim[axis], 1);
    work += positions;
  }
  return work;
}

double satu_run_work(const satu_op_view *view) {
  if (view->out_count == 0 || satu_view_is_idle(view)) return 0;
  return work_of_operator(view) + work_of_empty_tensors(view->in, view->in_count) +
         work_of_empty_tensors(view->out, view->out_count);
}

bool satu_module_afford(satu_module *module, double work) {
  enum { WORK_PER_BYTE = 32, ALWAYS_WORK = 64 << 20 };
  const uint64_t allowed = WORK_PER_BYTE * module->source_bytes + 8 * module->sparse_bytes + ALWAYS_WORK;
  if (work > (double)(allowed - module->folding_work)) return false;
  module->folding_work += (uint64_t)work;
  return true;
}

bool satu_module_afford_inference(satu_module *module, const satu_graph *graph, const satu_node *node,
                                  const satu_op_view *view) {
  enum { ALWAYS_WORK = 64 };                           // Shapes, axes and paddings.
  if (view->op->id == SATU_OP_SKIP_GRAM) return false; // A short sentence can have millions of them.
  const double work = satu_inference_work(graph, node, view);
  return work <= ALWAYS_WORK || satu_module_afford(module, work);
}
