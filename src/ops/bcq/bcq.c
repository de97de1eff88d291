// BCQ_FULLY_CONNECTED and BCQ_GATHER, on a binary-coded matrix: each row is a sum of planes, and a plane is a scale
// times a sign for each column. Consecutive rows form clusters, each with its own number of planes.
//
// No public kernel or packer fixes the layout. It is read as: rows in order, each with all its planes; column k of a
// plane in bit k % 32 of word k / 32; a set bit for +1.
#include "ops/activation.h"
#include "ops/check.h"
#include "ops/work.h"

typedef struct {
  satu_activation activation;
  int32_t columns, axis;
} bcq_options;

typedef struct {
  int32_t planes, rows;
} bcq_cluster;

typedef struct {
  size_t rows, columns, words;
  size_t count; // Of input vectors, or of indices.
  int axis;
  satu_bounds bounds;
} bcq_params;
SATU_RECORD(bcq_params, SATU_OF(size_t, rows, columns, words, count), SATU_OF(int, axis), SATU_OF(satu_bounds, bounds));

// Where the matrix is among the inputs. The signs follow the scales.
typedef struct {
  int scales, clusters;
} bcq_places;

static const bcq_places bcq_product_places = {1, 4}, bcq_gather_places = {0, 3};
enum { BCQ_X = 0, BCQ_BIAS = 3, BCQ_INDICES = 2 };

typedef struct {
  const float *scales;
  const uint32_t *signs;
  size_t planes;
} bcq_row;

static size_t bcq_words(const bcq_options *o) { return satu_ceil_div((size_t)o->columns, 32); }

static satu_status bcq_count_rows(const satu_op_view *op, bcq_places at, int64_t *rows, satu_error *err) {
  const bcq_options *o = op->options;
  const satu_operand *scales = &op->in[at.scales], *signs = scales + 1, *clusters = &op->in[at.clusters];
  SATU_REQUIRE(o->columns > 0, err, "the hidden size is %d, but must be positive", o->columns);
  SATU_TRY(satu_expect_types(scales, "the scales", SATU_F32, err));
  SATU_TRY(satu_expect_types(signs, "the binary codes", SATU_I32, err));
  SATU_TRY(satu_expect_types(clusters, "the clusters", SATU_I32, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  SATU_TRY(satu_expect_shape(clusters, "the cluster tensor", 2, (int64_t[]){clusters->dim[0], 2}, err));
  int64_t planes = 0;
  *rows = 0;
  for (size_t i = 0; i < (size_t)clusters->dim[0]; i++) {
    const bcq_cluster cluster = ((const bcq_cluster *)clusters->data)[i];
    SATU_REQUIRE(cluster.planes > 0 && cluster.rows >= 0, err, "cluster %zu has %d bits and %d rows", i, cluster.planes,
                 cluster.rows);
    planes = satu_add_saturated(planes, (int64_t)cluster.planes * cluster.rows);
    *rows += cluster.rows;
  }
  const int64_t words = satu_mul_saturated(planes, (int64_t)bcq_words(o));
  SATU_REQUIRE((int64_t)satu_elements(scales) == planes && (int64_t)satu_elements(signs) == words, err,
               "the clusters need %lld scales and %lld words of codes, but there are %zu and %zu", (long long)planes,
               (long long)words, satu_elements(scales), satu_elements(signs));
  return SATU_OK;
}

static satu_status bcq_prepare(satu_op_view *op, bcq_places at, size_t count, satu_error *err) {
  const bcq_options *o = op->options;
  int64_t rows;
  SATU_TRY(bcq_count_rows(op, at, &rows, err));
  SATU_NEW_PARAMS(bcq_params, p, op, 0, err);
  *p = (bcq_params){.rows = (size_t)rows,
                    .columns = (size_t)o->columns,
                    .words = bcq_words(o),
                    .count = count,
                    .axis = o->axis,
                    .bounds = satu_activation_bounds(o->activation, &op->out[0])};
  return SATU_OK;
}

static bcq_row bcq_find_row(const bcq_params *p, const satu_buffers *io, bcq_places at, size_t row) {
  const bcq_cluster *cluster = io->in[at.clusters];
  size_t plane = 0;
  for (; row >= (size_t)cluster->rows; cluster++) {
    plane += (size_t)cluster->rows * (size_t)cluster->planes;
    row -= (size_t)cluster->rows;
  }
  plane += row * (size_t)cluster->planes;
  return (bcq_row){.scales = (const float *)io->in[at.scales] + plane,
                   .signs = (const uint32_t *)io->in[at.scales + 1] + plane * p->words,
                   .planes = (size_t)cluster->planes};
}

static float bcq_weight(const bcq_params *p, bcq_row row, size_t column) {
  float weight = 0;
  for (size_t plane = 0; plane < row.planes; plane++)
    weight += row.signs[plane * p->words + column / 32] >> column % 32 & 1 ? row.scales[plane] : -row.scales[plane];
  return weight;
}

static const satu_option bcq_product_fields[] = {
    SATU_FIELD(bcq_options, columns, INT32, 0, "weights_hidden_size"),
    SATU_CLAMP_FIELD(bcq_options, 1),
};
static const satu_options_layout bcq_product_layout = SATU_LAYOUT(table, bcq_options, bcq_product_fields, NULL);

static satu_status bcq_product_infer(satu_op_view *op, satu_error *err) {
  const bcq_options *o = op->options;
  const satu_operand *x = &op->in[BCQ_X], *bias = &op->in[BCQ_BIAS];
  int64_t rows;
  SATU_TRY(bcq_count_rows(op, bcq_product_places, &rows, err));
  SATU_TRY(satu_expect_types(x, "the input", SATU_F32, err));
  SATU_TRY(satu_expect_shape(x, "the input", 2, (int64_t[]){o->columns, satu_last_dim(x)}, err));
  if (satu_present(bias)) {
    SATU_TRY(satu_expect_types(bias, "the bias", SATU_F32, err));
    SATU_TRY(satu_expect_elements(bias, "the bias", (size_t)rows, err));
  }
  return satu_set_shape(&op->out[0], 2, (int64_t[]){rows, x->dim[1]}, err);
}

static satu_status bcq_product_prepare(satu_op_view *op, satu_error *err) {
  return bcq_prepare(op, bcq_product_places, (size_t)op->in[BCQ_X].dim[1], err);
}

satu_status satu_bcq_fully_connected_run(const void *params, const satu_buffers *io, satu_error *err) {
  const bcq_params *p = params;
  const float *x = io->in[BCQ_X], *bias = io->in[BCQ_BIAS];
  float *out = io->out[0];
  for (size_t r = 0; r < p->rows; r++, out += p->count) {
    const bcq_row row = bcq_find_row(p, io, bcq_product_places, r);
    for (size_t i = 0; i < p->count; i++) out[i] = bias ? bias[r] : 0;
    for (size_t column = 0; column < p->columns; column++) {
      const float weight = bcq_weight(p, row, column);
      for (size_t i = 0; i < p->count; i++) out[i] += weight * x[column * p->count + i];
    }
    for (size_t i = 0; i < p->count; i++) out[i] = satu_bound_float(out[i], &p->bounds);
  }
  return SATU_OK;
}

#if SATU_ON_HOST
// A row is found by walking the clusters, each of which is a number of planes and a number of rows.
static double bcq_work(const satu_op_view *op, const satu_operand *clusters, double weights_per_output) {
  int64_t planes = 0;
  for (size_t i = 0; i < satu_elements(clusters); i += 2) planes = satu_max(planes, satu_integer_at(clusters, i));
  return satu_amount(&op->out[0]) * (weights_per_output * (double)planes + satu_amount(clusters));
}

static double bcq_product_work(const satu_op_view *op) { return bcq_work(op, &op->in[4], (double)op->in[0].dim[0]); }

static double bcq_gather_work(const satu_op_view *op) { return bcq_work(op, &op->in[3], 1); }
#endif

const satu_op_methods satu_bcq_fully_connected = {.options = &bcq_product_layout,
                                                  .infer = bcq_product_infer,
                                                  .prepare = bcq_product_prepare,
                                                  SATU_ON_HOSTS(.work = bcq_product_work)};

static satu_status bcq_gather_check(void *options, satu_error *err) {
  bcq_options *o = options;
  int axis;
  SATU_TRY(satu_resolve_axis(o->axis, 2, &axis, err));
  o->axis = axis;
  return SATU_OK;
}

static const satu_option bcq_gather_fields[] = {
    SATU_FIELD(bcq_options, columns, INT32, 0, "input_hidden_size"),
    SATU_FIELD(bcq_options, axis, INT32, 1, "axis"),
};
static const satu_options_layout bcq_gather_layout =
    SATU_LAYOUT(table, bcq_options, bcq_gather_fields, bcq_gather_check);

static satu_status bcq_gather_infer(satu_op_view *op, satu_error *err) {
  const bcq_options *o = op->options;
  const satu_operand *indices = &op->in[BCQ_INDICES];
  int64_t rows;
  SATU_TRY(bcq_count_rows(op, bcq_gather_places, &rows, err));
  SATU_TRY(satu_expect_types(indices, "the indices", SATU_I32, err));
  int64_t dims[SATU_MAX_RANK + 1] = {rows};
  for (int i = 0; i < indices->rank; i++) dims[o->axis + i] = indices->dim[i];
  if (o->axis == 0) dims[indices->rank] = o->columns;
  return satu_set_shape(&op->out[0], indices->rank + 1, dims, err);
}

static satu_status bcq_gather_prepare(satu_op_view *op, satu_error *err) {
  return bcq_prepare(op, bcq_gather_places, satu_elements(&op->in[BCQ_INDICES]), err);
}

satu_status satu_bcq_gather_run(const void *params, const satu_buffers *io, satu_error *err) {
  const bcq_params *p = params;
  const int32_t *indices = io->in[BCQ_INDICES];
  const bool by_row = p->axis == 0;
  const size_t size = by_row ? p->rows : p->columns;
  for (size_t i = 0; i < p->count; i++)
    if (indices[i] < 0 || (size_t)indices[i] >= size)
      return satu_fail(err, SATU_BAD_DATA, "index %d is out of range for axis %d of size %zu", indices[i], p->axis,
                       size);
  float *out = io->out[0];
  for (size_t r = 0; r < (by_row ? p->count : p->rows); r++) {
    const bcq_row row = bcq_find_row(p, io, bcq_gather_places, by_row ? (size_t)indices[r] : r);
    for (size_t c = 0; c < (by_row ? p->columns : p->count); c++)
      *out++ = bcq_weight(p, row, by_row ? c : (size_t)indices[c]);
  }
  return SATU_OK;
}

const satu_op_methods satu_bcq_gather = {.options = &bcq_gather_layout,
                                         .infer = bcq_gather_infer,
                                         .prepare = bcq_gather_prepare,
                                         SATU_ON_HOSTS(.work = bcq_gather_work)};
