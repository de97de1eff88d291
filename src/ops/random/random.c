// RANDOM_UNIFORM, RANDOM_STANDARD_NORMAL, MULTINOMIAL and StatelessRandomUniform.
// The state of the first three is their position in the stream, so a reset starts the same numbers again.
#include <float.h>
#include <math.h>

#include "base/real.h"
#include "ops/check.h"
#include "ops/random/philox.h"

typedef struct {
  satu_philox generator;
  size_t count;
  satu_type seed_type; // Of the stateless form.
} random_params;
SATU_RECORD(random_params, SATU_OF(satu_philox, generator), SATU_OF(size_t, count), SATU_OF(satu_type, seed_type));

typedef struct {
  satu_philox generator;
  size_t rows, classes, samples;
  bool wide; // The output is int64.
} multinomial_params;
SATU_RECORD(multinomial_params, SATU_OF(satu_philox, generator), SATU_OF(size_t, rows, classes, samples),
            SATU_OF(bool, wide));

typedef struct {
  int64_t seed, seed2;
  uint32_t output;
} random_options;

static const satu_option random_fields[] = {
    SATU_FIELD(random_options, seed, INT64, 0, "seed"),
    SATU_FIELD(random_options, seed2, INT64, 1, "seed2"),
    SATU_FIXED(random_options, output, OUTPUT_TENSOR, 0),
};
static const satu_options_layout random_layout = SATU_LAYOUT(table, random_options, random_fields, NULL);

static satu_philox random_generator(const random_options *o) {
  // LiteRT keeps 32 bits of each seed.
  const satu_philox seeded = {.key = (uint64_t)(int32_t)o->seed, .stream = (uint64_t)(int32_t)o->seed2};
  // There is no entropy to draw on, but two unseeded operators must not yield the same numbers.
  return seeded.key == 0 && seeded.stream == 0 ? (satu_philox){.key = UINT64_MAX / 3, .stream = o->output} : seeded;
}

static satu_status random_infer(satu_op_view *op, satu_error *err) {
  op->family = (satu_family)op->out[0].type;
  return satu_shape_from_values(&op->in[0], &op->out[0], err);
}

static satu_status random_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(random_params, p, op, 0, err);
  p->generator = random_generator(op->options);
  p->count = satu_elements(&op->out[0]);
  op->state_bytes = sizeof(uint64_t);
  return SATU_OK;
}

static void random_fill_uniform(satu_philox generator, uint64_t *position, float *out, size_t count) {
  satu_philox_block block = {{0}};
  for (size_t i = 0; i < count; i++) {
    if (i % 4 == 0) block = satu_philox_at(generator, (*position)++);
    out[i] = satu_unit_float(block.word[i % 4]);
  }
}

satu_status satu_random_uniform_run(const void *params, const satu_buffers *io, satu_error *err) {
  const random_params *p = params;
  random_fill_uniform(p->generator, io->state, io->out[0], p->count);
  return SATU_OK;
}

// The Box-Muller transform turns each pair of words into two values.
satu_status satu_random_normal_run(const void *params, const satu_buffers *io, satu_error *err) {
  const random_params *p = params;
  uint64_t *position = io->state;
  float *out = io->out[0];
  satu_philox_block block = {{0}};
  for (size_t i = 0; i < p->count; i += 2) {
    if (i % 4 == 0) block = satu_philox_at(p->generator, (*position)++);
    const float unit = satu_unit_float(block.word[i % 4]);
    const float radius = sqrtf(-2 * logf(unit > 0 ? unit : 1e-7F));
    const float angle = 6.2831853F * satu_unit_float(block.word[i % 4 + 1]);
    out[i] = radius * sinf(angle);
    if (i + 1 < p->count) out[i + 1] = radius * cosf(angle);
  }
  return SATU_OK;
}

const satu_op_methods satu_random = {.options = &random_layout, .infer = random_infer, .prepare = random_prepare};

static satu_status stateless_infer(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_expect_types(&op->in[1], "the seed", SATU_I32 | SATU_I64, err));
  SATU_TRY(satu_expect_elements(&op->in[1], "the seed", 2, err));
  return random_infer(op, err);
}

static satu_status stateless_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(random_params, p, op, 0, err);
  p->count = satu_elements(&op->out[0]);
  p->seed_type = op->in[1].type == SATU_INT32 ? SATU_UINT32 : SATU_INT64; // onert does not extend the sign.
  return SATU_OK;
}

satu_status satu_stateless_uniform_run(const void *params, const satu_buffers *io, satu_error *err) {
  const random_params *p = params;
  const satu_philox scrambler = {UINT64_C(0x02461e293ec8f720), (uint64_t)satu_read_integer(p->seed_type, io->in[1], 1)};
  const satu_philox_block mixed = satu_philox_at(scrambler, (uint64_t)satu_read_integer(p->seed_type, io->in[1], 0));
  const satu_philox generator = {(uint64_t)satu_read_i64(mixed.word, 0), (uint64_t)satu_read_i64(mixed.word, 1)};
  uint64_t position = 0;
  random_fill_uniform(generator, &position, io->out[0], p->count);
  return SATU_OK;
}

const satu_op_methods satu_stateless_random = {.infer = stateless_infer, .prepare = stateless_prepare};

static satu_status multinomial_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *logits = &op->in[0], *samples = &op->in[1];
  SATU_TRY(satu_expect_rank(logits, "the logit tensor", 2, 2, err));
  SATU_REQUIRE(logits->dim[1] > 0, err, "the logits have shape %s, with no class", satu_shape_text(logits).text);
  SATU_TRY(satu_expect_types(samples, "the number of samples", SATU_I32, err));
  SATU_TRY(satu_expect_elements(samples, "the number of samples", 1, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_I32 | SATU_I64, err));
  return satu_set_shape(&op->out[0], 2, (int64_t[]){logits->dim[0], satu_integer_at(samples, 0)}, err);
}

static satu_status multinomial_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(multinomial_params, p, op, 0, err);
  p->generator = random_generator(op->options);
  p->rows = (size_t)op->in[0].dim[0];
  p->classes = (size_t)op->in[0].dim[1];
  p->samples = (size_t)op->out[0].dim[1];
  p->wide = op->out[0].type == SATU_INT64;
  op->scratch_bytes = p->classes * sizeof(double);
  op->state_bytes = sizeof(uint64_t);
  return SATU_OK;
}

// Running sums of the classes' weights. A logit that is not finite has none.
static void multinomial_accumulate(const float *logits, size_t classes, double *sums) {
  float largest = -FLT_MAX;
  for (size_t i = 0; i < classes; i++)
    if (isfinite(logits[i]) && logits[i] > largest) largest = logits[i];
  double sum = 0;
  for (size_t i = 0; i < classes; i++) {
    if (isfinite(logits[i])) sum += satu_exp((double)logits[i] - largest);
    sums[i] = sum;
  }
}

static size_t multinomial_pick(const double *sums, size_t classes, double unit) {
  const double target = unit * sums[classes - 1];
  size_t low = 0, high = classes - 1;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (sums[middle] > target)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

satu_status satu_multinomial_run(const void *params, const satu_buffers *io, satu_error *err) {
  const multinomial_params *p = params;
  uint64_t *position = io->state;
  double *sums = io->scratch;
  satu_philox_block block = {{0}};
  for (size_t row = 0; row < p->rows; row++) {
    multinomial_accumulate((const float *)io->in[0] + row * p->classes, p->classes, sums);
    if (sums[p->classes - 1] == 0) return satu_fail(err, SATU_BAD_DATA, "row %zu has no finite logit", row);
    for (size_t i = row * p->samples; i < (row + 1) * p->samples; i++) {
      if (i % 2 == 0) block = satu_philox_at(p->generator, *position + i / 2);
      const uint32_t *words = block.word + i % 2 * 2;
      const size_t picked = multinomial_pick(sums, p->classes, satu_unit_double(words[0], words[1]));
      if (p->wide)
        ((int64_t *)io->out[0])[i] = (int64_t)picked;
      else
        ((int32_t *)io->out[0])[i] = (int32_t)picked;
    }
  }
  *position += (uint64_t)p->rows * satu_round_up(p->samples, 4) * 512; // As far as TensorFlow skips.
  return SATU_OK;
}

const satu_op_methods satu_multinomial = {
    .options = &random_layout,
    .infer = multinomial_infer,
    .prepare = multinomial_prepare,
};
