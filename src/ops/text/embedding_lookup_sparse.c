// EMBEDDING_LOOKUP_SPARSE: each row of a sparse tensor of ids is a bag, whose embeddings are weighted and combined.
#include <math.h>

#include "ops/check.h"
#include "ops/work.h"

enum { BAG_IDS, BAG_POSITIONS, BAG_SHAPE, BAG_WEIGHTS, BAG_TABLE };
typedef enum { BAG_SUM, BAG_MEAN, BAG_ROOT_OF_SQUARES } bag_combiner;
SATU_ENUM_RECORD(bag_combiner);

typedef struct {
  bag_combiner combiner;
  size_t ids, bags, rank, table_rows, width;
} bag_params;
SATU_RECORD(bag_params, SATU_OF(bag_combiner, combiner), SATU_OF(size_t, ids, bags, rank, table_rows, width));

typedef struct {
  float weight; // The sum of the weights, or of their squares.
  bool used;
} bag_total;

typedef struct {
  bag_combiner combiner;
} bag_options;

static satu_status bag_check(void *options, satu_error *err) {
  const bag_options *o = options;
  SATU_REQUIRE((unsigned)o->combiner <= BAG_ROOT_OF_SQUARES, err, "%d is not a combiner", (int)o->combiner);
  return SATU_OK;
}

static const satu_option bag_fields[] = {SATU_FIELD(bag_options, combiner, INT8, 0, "combiner")};
static const satu_options_layout bag_layout = SATU_LAYOUT(table, bag_options, bag_fields, bag_check);

static satu_status bag_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *ids = &op->in[BAG_IDS], *shape = &op->in[BAG_SHAPE], *table = &op->in[BAG_TABLE];
  SATU_TRY(satu_expect_types(ids, "the ids", SATU_I32, err));
  SATU_TRY(satu_expect_types(&op->in[BAG_POSITIONS], "the indices", SATU_I32, err));
  SATU_TRY(satu_expect_types(shape, "the dense shape", SATU_I32, err));
  SATU_TRY(satu_expect_types(&op->in[BAG_WEIGHTS], "the weights", SATU_F32, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  SATU_TRY(satu_expect_rank(ids, "the id tensor", 1, 1, err));
  SATU_TRY(satu_expect_rank(shape, "the dense shape", 1, 1, err));
  SATU_TRY(satu_expect_rank(table, "the table", 2, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_shape(&op->in[BAG_WEIGHTS], "the weight tensor", 1, ids->dim, err));
  SATU_TRY(
      satu_expect_shape(&op->in[BAG_POSITIONS], "the index tensor", 2, (int64_t[]){ids->dim[0], shape->dim[0]}, err));
  SATU_REQUIRE(shape->dim[0] >= 1 && shape->dim[0] <= SATU_MAX_RANK, err,
               "the dense shape has %lld sizes, but needs 1 to %d", (long long)shape->dim[0], SATU_MAX_RANK);
  op->family = (satu_family)table->type;

  int64_t dims[2 * SATU_MAX_RANK];
  int rank = 0;
  for (; rank < shape->dim[0] - 1; rank++) dims[rank] = satu_integer_at(shape, (size_t)rank);
  for (int i = 1; i < table->rank; i++) dims[rank++] = table->dim[i];
  return satu_set_shape(&op->out[0], rank, dims, err);
}

static satu_status bag_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *table = &op->in[BAG_TABLE];
  SATU_NEW_PARAMS(bag_params, p, op, 0, err);
  p->combiner = ((const bag_options *)op->options)->combiner;
  p->ids = satu_elements(&op->in[BAG_IDS]);
  p->rank = satu_elements(&op->in[BAG_SHAPE]);
  p->bags = satu_dims_product(&op->out[0], 0, (int)p->rank - 1);
  p->table_rows = (size_t)table->dim[0];
  p->width = satu_dims_product(table, 1, table->rank);
  op->scratch_bytes = p->bags * sizeof(bag_total);
  return SATU_OK;
}

static satu_status bag_of_id(const bag_params *p, const satu_buffers *io, size_t id, size_t *bag, satu_error *err) {
  const int32_t *position = (const int32_t *)io->in[BAG_POSITIONS] + id * p->rank, *shape = io->in[BAG_SHAPE];
  *bag = 0;
  for (size_t axis = 0; axis + 1 < p->rank; axis++) {
    if (position[axis] < 0 || position[axis] >= shape[axis])
      return satu_fail(err, SATU_BAD_DATA, "index %d is out of range for axis %zu of size %d", position[axis], axis,
                       shape[axis]);
    *bag = *bag * (size_t)shape[axis] + (size_t)position[axis];
  }
  return SATU_OK;
}

satu_status satu_embedding_lookup_sparse_run(const void *params, const satu_buffers *io, satu_error *err) {
  const bag_params *p = params;
  const int32_t *ids = io->in[BAG_IDS];
  const float *weights = io->in[BAG_WEIGHTS], *table = io->in[BAG_TABLE];
  float *out = io->out[0];
  bag_total *totals = io->scratch;
  memset(out, 0, p->bags * p->width * sizeof *out);
  memset(totals, 0, p->bags * sizeof *totals);
  for (size_t i = 0; i < p->ids; i++) {
    if (ids[i] < 0 || (size_t)ids[i] >= p->table_rows)
      return satu_fail(err, SATU_BAD_DATA, "id %d is out of range for a table of %zu rows", ids[i], p->table_rows);
    size_t bag;
    SATU_TRY(bag_of_id(p, io, i, &bag, err));
    totals[bag] = (bag_total){totals[bag].weight + (p->combiner == BAG_MEAN ? 1 : weights[i]) * weights[i], true};
    for (size_t k = 0; k < p->width; k++) out[bag * p->width + k] += table[(size_t)ids[i] * p->width + k] * weights[i];
  }
  for (size_t bag = 0; bag < p->bags && p->combiner != BAG_SUM; bag++) {
    if (!totals[bag].used) continue;
    const float divisor = p->combiner == BAG_MEAN ? totals[bag].weight : sqrtf(totals[bag].weight);
    for (size_t k = 0; k < p->width; k++) out[bag * p->width + k] /= divisor;
  }
  return SATU_OK;
}

#if SATU_ON_HOST
static double bag_work(const satu_op_view *op) {
  const satu_operand *table = &op->in[BAG_TABLE];
  return satu_amount(&op->in[BAG_IDS]) * (double)satu_dims_product(table, 1, table->rank);
}
#endif

const satu_op_methods satu_embedding_lookup_sparse = {
    .options = &bag_layout, .infer = bag_infer, .prepare = bag_prepare, SATU_ON_HOSTS(.work = bag_work)};
