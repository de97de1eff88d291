// LSH_PROJECTION: locality-sensitive hashing. Each seed gives one bit, the sign of the weighted sum of the fingerprints
// of that seed joined with each item. The sparse form packs each row of seeds into one number.
#include "ops/check.h"
#include "ops/text/fingerprint.h"
#include "ops/work.h"

typedef enum { LSH_SPARSE = 1, LSH_DENSE = 2 } lsh_type;

typedef struct {
  size_t functions, bits, items, item_bytes;
  bool dense;
} lsh_params;
SATU_RECORD(lsh_params, SATU_OF(size_t, functions, bits, items, item_bytes), SATU_OF(bool, dense));

typedef struct {
  lsh_type type;
} lsh_options;

static satu_status lsh_check(void *options, satu_error *err) {
  const lsh_options *o = options;
  SATU_REQUIRE(o->type == LSH_SPARSE || o->type == LSH_DENSE, err, "%d is not a type of projection", (int)o->type);
  return SATU_OK;
}

static const satu_option lsh_fields[] = {SATU_FIELD(lsh_options, type, INT8, 0, "type")};
static const satu_options_layout lsh_layout = SATU_LAYOUT(table, lsh_options, lsh_fields, lsh_check);

static satu_status lsh_infer(satu_op_view *op, satu_error *err) {
  const bool dense = ((const lsh_options *)op->options)->type == LSH_DENSE;
  const satu_operand *seeds = &op->in[0], *items = &op->in[1], *weights = &op->in[2];
  SATU_TRY(satu_expect_rank(seeds, "the seed tensor", 2, 2, err));
  SATU_TRY(satu_expect_types(items, "the input", SATU_PLAIN | SATU_STR, err));
  SATU_TRY(satu_expect_rank(items, "the input", 1, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_I32, err));
  if (satu_present(weights)) {
    SATU_TRY(satu_expect_types(weights, "the weights", SATU_F32, err));
    SATU_TRY(satu_expect_shape(weights, "the weight tensor", 1, items->dim, err));
  }
  const int64_t functions = seeds->dim[0], bits = seeds->dim[1];
  SATU_REQUIRE(dense || (bits <= 32 && functions <= INT64_C(1) << (32 - bits)), err,
               "%lld signatures of %lld bits do not fit in 32 bits", (long long)functions, (long long)bits);
  return satu_set_shape(&op->out[0], 1, (int64_t[]){dense ? functions * bits : functions}, err);
}

static satu_status lsh_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(lsh_params, p, op, 0, err);
  p->functions = (size_t)op->in[0].dim[0];
  p->bits = (size_t)op->in[0].dim[1];
  p->items = (size_t)op->in[1].dim[0];
  p->item_bytes = satu_bytes(&op->in[1]) / satu_max_size(p->items, 1);
  // Empty items take no memory, so there may be billions. They all have one fingerprint, whose sign is that of the sum.
  if (p->item_bytes == 0 && !satu_present(&op->in[2])) p->items = satu_min_size(p->items, 1);
  p->dense = ((const lsh_options *)op->options)->type == LSH_DENSE;
  op->scratch_bytes = sizeof(float) + p->item_bytes;
  return SATU_OK;
}

static bool lsh_bit(const lsh_params *p, const satu_buffers *io, size_t seed) {
  const float *weights = io->in[2];
  uint8_t *key = io->scratch;
  memcpy(key, (const float *)io->in[0] + seed, sizeof(float));
  double sum = 0;
  for (size_t i = 0; i < p->items; i++) {
    memcpy(key + sizeof(float), (const uint8_t *)io->in[1] + i * p->item_bytes, p->item_bytes);
    const double hash = (double)(int64_t)satu_fingerprint(key, sizeof(float) + p->item_bytes);
    sum += weights ? weights[i] * hash : hash;
  }
  return sum > 0;
}

satu_status satu_lsh_projection_run(const void *params, const satu_buffers *io, satu_error *err) {
  const lsh_params *p = params;
  uint32_t *out = io->out[0];
  if (p->dense) {
    for (size_t seed = 0; seed < p->functions * p->bits; seed++) out[seed] = lsh_bit(p, io, seed);
    return SATU_OK;
  }
  for (size_t function = 0; function < p->functions; function++) {
    uint32_t signature = (uint32_t)function; // It ends above the bits, and keeps the functions' values apart.
    for (size_t bit = 0; bit < p->bits; bit++) signature = signature << 1 | lsh_bit(p, io, function * p->bits + bit);
    out[function] = signature;
  }
  return SATU_OK;
}

#if SATU_ON_HOST
static double lsh_work(const satu_op_view *op) {
  const satu_operand *seeds = &op->in[0], *items = &op->in[1];
  return satu_amount(seeds) * ((double)satu_bytes(items) + 8 * (double)items->dim[0]);
}
#endif

const satu_op_methods satu_lsh_projection = {
    .options = &lsh_layout, .infer = lsh_infer, .prepare = lsh_prepare, SATU_ON_HOSTS(.work = lsh_work)};
