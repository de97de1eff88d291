#include "graph/samples.h"

#include "graph/view.h"
#include "ops/layout/concatenation.h"
#include "ops/layout/gather.h"
#include "ops/layout/split.h"
#include "ops/layout/strided.h"
#include "ops/nn/batch_matmul.h"

typedef struct {
  const satu_node *node;
  const satu_op_view *view; // Prepared.
  const size_t *strides;
  size_t batch;
  const satu_operand *out; // The output in question.
} samples_query;

int satu_sample_axis(const satu_operand *x, size_t stride, size_t batch) {
  const size_t round = stride * batch;
  for (int axis = 0; axis < x->rank && satu_samples_apart(stride) && round > 0; axis++) {
    const size_t inner = satu_dims_product(x, axis + 1, x->rank), whole = inner * (size_t)x->dim[axis];
    if (inner > 0 && whole > 0 && stride % inner == 0 && whole % round == 0) return axis;
  }
  return SATU_NONE;
}

static size_t samples_stride_of(const samples_query *q, int input) {
  return q->node->in[input] == SATU_NONE ? SATU_SAMPLES_SHARED : q->strides[q->node->in[input]];
}

static int samples_axis_of(const samples_query *q, int input) {
  return satu_sample_axis(&q->view->in[input], samples_stride_of(q, input), q->batch);
}

// Whether this input has samples and no other does.
static bool samples_only_in(const samples_query *q, int input) {
  for (int i = 0; i < q->node->in_count; i++)
    if ((samples_stride_of(q, i) != SATU_SAMPLES_SHARED) != (i == input)) return false;
  return true;
}

// The input's sample axis becomes this axis of the output, position by position.
static size_t samples_carry(const samples_query *q, int input, int out_axis) {
  const satu_operand *x = &q->view->in[input];
  const int axis = samples_axis_of(q, input);
  if (axis == SATU_NONE || out_axis < 0 || out_axis >= q->out->rank || q->out->dim[out_axis] != x->dim[axis])
    return SATU_SAMPLES_MIXED;
  return samples_stride_of(q, input) / satu_dims_product(x, axis + 1, x->rank) *
         satu_dims_product(q->out, out_axis + 1, q->out->rank);
}

// For an operator that works within the axes from `first_worked` on, and treats the positions before those alike.
static size_t samples_before(const samples_query *q, int input, int first_worked) {
  const int axis = samples_axis_of(q, input);
  return samples_only_in(q, input) && axis < first_worked ? samples_carry(q, input, axis) : SATU_SAMPLES_MIXED;
}

// Inputs line up at their last axes. All with samples must agree, and the others must be broadcast along that axis.
// Only the first `axes` of the output count.
static size_t samples_broadcast(const samples_query *q, int axes) {
  size_t stride = SATU_SAMPLES_SHARED;
  for (int i = 0; i < q->node->in_count; i++) {
    if (samples_stride_of(q, i) == SATU_SAMPLES_SHARED) continue;
    const size_t own = samples_carry(q, i, samples_axis_of(q, i) + q->out->rank - q->view->in[i].rank);
    if (stride != SATU_SAMPLES_SHARED && own != stride) return SATU_SAMPLES_MIXED;
    stride = own;
  }
  const int out_axis = satu_sample_axis(q->out, stride, q->batch);
  for (int i = 0; i < q->node->in_count; i++) {
    const int axis = out_axis - (q->out->rank - q->view->in[i].rank);
    if (samples_stride_of(q, i) == SATU_SAMPLES_SHARED && axis >= 0 && q->view->in[i].dim[axis] != 1)
      return SATU_SAMPLES_MIXED;
  }
  return out_axis < axes ? stride : SATU_SAMPLES_MIXED;
}

static size_t samples_matmul(const samples_query *q) {
  const satu_batch_matmul_options *o = SATU_OPTIONS(q->view, satu_batch_matmul_options);
  const int rows = q->out->rank - 2;
  if (samples_only_in(q, 0) && samples_axis_of(q, 0) == q->view->in[0].rank - (o->adj_x ? 1 : 2))
    return samples_carry(q, 0, rows);
  if (samples_only_in(q, 1) && samples_axis_of(q, 1) == q->view->in[1].rank - (o->adj_y ? 2 : 1))
    return samples_carry(q, 1, rows + 1);
  return samples_broadcast(q, rows);
}

// The input and the output are both `rows` rows, of which each output row is made from the same input row.
static size_t samples_by_rows(const samples_query *q, int input, size_t rows) {
  const size_t stride = samples_stride_of(q, input), length = satu_elements(&q->view->in[input]) / rows;
  return length > 0 && stride % length == 0 ? stride / length * (satu_elements(q->out) / rows) : SATU_SAMPLES_MIXED;
}

// The same where rows are joined or cut. A row may then hold the samples itself, in whole rounds of the batch.
static size_t samples_by_parts(const samples_query *q, int input, size_t rows) {
  const size_t stride = samples_stride_of(q, input);
  if (stride == SATU_SAMPLES_SHARED) return SATU_SAMPLES_MIXED;
  bool whole_rounds = true;
  for (int i = 0; i < q->view->out_count; i++)
    whole_rounds &= satu_elements(&q->view->out[i]) / rows % (stride * q->batch) == 0;
  whole_rounds &= satu_elements(&q->view->in[input]) / rows % (stride * q->batch) == 0;
  return whole_rounds ? stride : samples_by_rows(q, input, rows);
}

static size_t samples_concatenation(const samples_query *q) {
  const satu_concatenation_params *p = SATU_PARAMS(q->view, satu_concatenation_params);
  const size_t stride = samples_by_parts(q, 0, p->rows);
  for (int i = 1; i < q->node->in_count; i++)
    if (samples_by_parts(q, i, p->rows) != stride) return SATU_SAMPLES_MIXED;
  return stride;
}

// A copy as nested loops keeps samples apart if one loop passes through all of them in order, from the first, and each
// other loop either moves by whole rounds of the batch or stays inside a sample.
static size_t samples_strided(const samples_query *q) {
  const satu_strided *plan = SATU_PARAMS(q->view, satu_strided);
  if (!samples_only_in(q, 0) || !(SATU_SET(plan->type) & SATU_PLAIN)) return SATU_SAMPLES_MIXED;
  const size_t size = satu_type_size(plan->type);
  const int64_t stride = (int64_t)(samples_stride_of(q, 0) * size), round = stride * (int64_t)q->batch;
  if (round == 0) return SATU_SAMPLES_MIXED;
  int64_t lowest = plan->from % round, highest = lowest; // The bytes that are read of the first sample.
  size_t written = 1, out_stride = SATU_SAMPLES_MIXED;
  for (int i = -1; i < plan->rank; i++) {
    const satu_strided_axis loop = i < 0 ? (satu_strided_axis){.count = plan->run, .from = 1} : plan->axes[i];
    const int64_t step = loop.from, count = (int64_t)loop.count;
    if (step > 0 && stride % step == 0 && count * step % round == 0 && out_stride == SATU_SAMPLES_MIXED) {
      out_stride = written * (size_t)(stride / step) / size;
      highest += stride - step;
    } else if (step % round != 0) {
      *(step < 0 ? &lowest : &highest) += (count - 1) * step;
    }
    written *= loop.count;
  }
  return lowest >= 0 && highest < stride ? out_stride : SATU_SAMPLES_MIXED;
}

static size_t samples_gather(const samples_query *q) {
  // A table of quantized rows has other parameters, and is always a constant that is gathered along its first axis.
  const bool plain = strcmp(q->view->params_record->name, "satu_gather_params") == 0;
  const int indices = q->node->op->code == SATU_CODE_GATHER;
  if (!plain)
    return samples_only_in(q, indices) ? samples_by_rows(q, indices, satu_elements(&q->view->in[indices]))
                                       : SATU_SAMPLES_MIXED;
  const satu_gather_params *p = SATU_PARAMS(q->view, satu_gather_params);
  if (samples_only_in(q, indices) && p->batches == 1) return samples_stride_of(q, indices) * p->span;
  if (!samples_only_in(q, p->source) || p->batches != 1) return SATU_SAMPLES_MIXED;
  const size_t stride = samples_stride_of(q, p->source);
  return p->span % (stride * q->batch) == 0 ? stride : samples_by_rows(q, p->source, p->outer);
}

// Input 1 lists the axes that the operator works along. The output may have lost them.
static size_t samples_reduction(const samples_query *q) {
  const satu_operand *x = &q->view->in[0], *axes = &q->view->in[1];
  const int axis = samples_axis_of(q, 0);
  if (!samples_only_in(q, 0) || !axes->data || axis == SATU_NONE) return SATU_SAMPLES_MIXED;
  unsigned worked = 0;
  for (size_t i = 0; i < satu_elements(axes); i++) worked |= 1U << (satu_integer_at(axes, i) + x->rank) % x->rank;
  const int lost = q->out->rank < x->rank ? __builtin_popcount(worked & ((1U << axis) - 1)) : 0;
  return worked >> axis & 1 ? SATU_SAMPLES_MIXED : samples_carry(q, 0, axis - lost);
}

// The cells have a row for each sample, and the operator has checked that it finds as many samples in its input.
static size_t samples_recurrent(const samples_query *q) {
  const satu_operand *x = &q->view->in[0];
  const int axis = samples_axis_of(q, 0);
  for (int i = 1; i < q->node->in_count; i++) {
    const bool cell = q->node->op->updated_inputs & SATU_IN(i);
    if (cell ? samples_axis_of(q, i) != 0 : samples_stride_of(q, i) != SATU_SAMPLES_SHARED) return SATU_SAMPLES_MIXED;
  }
  if (axis == SATU_NONE || axis == x->rank - 1 || (size_t)x->dim[axis] != q->batch) return SATU_SAMPLES_MIXED;
  return samples_carry(q, 0, axis);
}

// These move blocks of each picture to the front of the first axis, or back from there.
static size_t samples_space_and_batch(const samples_query *q) {
  const satu_operand *x = &q->view->in[0];
  const bool innermost = samples_only_in(q, 0) && samples_stride_of(q, 0) == satu_dims_product(x, 1, x->rank);
  return innermost ? satu_dims_product(q->out, 1, q->out->rank) : SATU_SAMPLES_MIXED;
}

static size_t samples_apply_rule(const samples_query *q) {
  const satu_op_view *view = q->view;
  if (view->op->flags & SATU_ELEMENTWISE) return samples_broadcast(q, q->out->rank);
  if (satu_op_run_for(view->op, view->family) == satu_strided_run) return samples_strided(q);
  switch (view->op->id) {
    case SATU_OP_IDENTITY:
    case SATU_OP_RESHAPE:
    case SATU_OP_SQUEEZE:
    case SATU_OP_EXPAND_DIMS: return samples_only_in(q, 0) ? samples_stride_of(q, 0) : SATU_SAMPLES_MIXED;
    case SATU_OP_CONV_2D:
    case SATU_OP_DEPTHWISE_CONV_2D:
    case SATU_OP_CONVOLUTION_2D_TRANSPOSE_BIAS:
    case SATU_OP_CONV_3D:
    case SATU_OP_AVERAGE_POOL_2D:
    case SATU_OP_MAX_POOL_2D:
    case SATU_OP_L2_POOL_2D:
    case SATU_OP_RESIZE_BILINEAR:
    case SATU_OP_RESIZE_NEAREST_NEIGHBOR:
    case SATU_OP_FUSED_BATCH_NORM_V3: // If it takes moments over the batch, that is its meaning.
    case SATU_OP_INSTANCE_NORM: return samples_before(q, 0, 1);
    case SATU_OP_TRANSPOSE_CONV: return samples_before(q, 2, 1);
    case SATU_OP_SOFTMAX:
    case SATU_OP_LOG_SOFTMAX:
    case SATU_OP_L2_NORMALIZATION:
    case SATU_OP_RMS_NORM:
    case SATU_OP_LOCAL_RESPONSE_NORMALIZATION: return samples_before(q, 0, view->in[0].rank - 1);
    case SATU_OP_PAD:
    case SATU_OP_PADV2:
    case SATU_OP_MIRROR_PAD:
      return samples_before(q, 0, view->in[0].rank); // An axis that keeps its size has no margin.
    case SATU_OP_FULLY_CONNECTED:
    case SATU_OP_BLOCKWISE_FULLY_CONNECTED:
      return samples_only_in(q, 0) ? samples_by_rows(q, 0, satu_dims_product(q->out, 0, q->out->rank - 1))
                                   : SATU_SAMPLES_MIXED;
    case SATU_OP_BATCH_MATMUL:
    case SATU_OP_BATCH_MATMUL_V2: return samples_matmul(q);
    case SATU_OP_CONCATENATION:
    case SATU_OP_PACK: return samples_concatenation(q);
    case SATU_OP_SPLIT:
    case SATU_OP_SPLIT_V:
    case SATU_OP_UNPACK: {
      const satu_split_params *p = SATU_PARAMS(view, satu_split_params);
      return samples_only_in(q, p->source) ? samples_by_parts(q, p->source, p->rows) : SATU_SAMPLES_MIXED;
    }
    case SATU_OP_GATHER:
    case SATU_OP_EMBEDDING_LOOKUP:
    case SATU_OP_BLOCKWISE_EMBEDDING_LOOKUP: return samples_gather(q);
    case SATU_OP_MEAN:
    case SATU_OP_SUM:
    case SATU_OP_REDUCE_PROD:
    case SATU_OP_REDUCE_MAX:
    case SATU_OP_REDUCE_MIN:
    case SATU_OP_REDUCE_ANY:
    case SATU_OP_REDUCE_ALL:
    case SATU_OP_ARG_MAX:
    case SATU_OP_ARG_MIN:
    case SATU_OP_CUMSUM: return samples_reduction(q);
    case SATU_OP_LSTM:
    case SATU_OP_RNN:
    case SATU_OP_SVDF:
    case SATU_OP_UNIDIRECTIONAL_SEQUENCE_LSTM:
    case SATU_OP_UNIDIRECTIONAL_SEQUENCE_RNN:
    case SATU_OP_BIDIRECTIONAL_SEQUENCE_LSTM:
    case SATU_OP_BIDIRECTIONAL_SEQUENCE_RNN: return samples_recurrent(q);
    case SATU_OP_SPACE_TO_BATCH_ND:
    case SATU_OP_BATCH_TO_SPACE_ND: return samples_space_and_batch(q);
    default: return SATU_SAMPLES_MIXED;
  }
}

satu_status satu_trace_samples(const satu_node *node, satu_op_view *view, size_t batch, size_t *strides,
                               satu_error *err) {
  samples_query q = {.node = node, .view = view, .strides = strides, .batch = batch};
  // Random numbers are never shared: each sample is owed its own.
  bool shared = satu_node_is_pure(node), mixed = satu_view_is_idle(view);
  for (int i = 0; i < node->in_count && !(node->op->flags & SATU_SHAPE_ONLY); i++) {
    shared &= samples_stride_of(&q, i) == SATU_SAMPLES_SHARED;
    mixed |= samples_stride_of(&q, i) == SATU_SAMPLES_MIXED;
  }
  if (!shared && !mixed && !(node->op->flags & SATU_ELEMENTWISE)) SATU_TRY(node->op->methods->prepare(view, err));
  for (int i = 0; i < node->out_count; i++) {
    q.out = &view->out[i];
    const size_t stride = shared || mixed || satu_elements(q.out) == 0 ? SATU_SAMPLES_MIXED : samples_apply_rule(&q);
    const bool on_one_axis = satu_sample_axis(q.out, stride, batch) != SATU_NONE;
    strides[node->out[i]] = shared ? SATU_SAMPLES_SHARED : on_one_axis ? stride : SATU_SAMPLES_MIXED;
  }
  return SATU_OK;
}
