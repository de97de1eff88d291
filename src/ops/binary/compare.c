// The six comparisons, and STABLEHLO_COMPARE, which has the same six as an option. They differ only in which outcomes
// count as true.
#include "ops/binary/binary.h"

static const satu_op_id compare_directions[] = {SATU_OP_EQUAL,   SATU_OP_NOT_EQUAL,  SATU_OP_GREATER_EQUAL,
                                                SATU_OP_GREATER, SATU_OP_LESS_EQUAL, SATU_OP_LESS};

static uint32_t compare_relation(satu_op_id id) {
  switch (id) {
    case SATU_OP_EQUAL: return SATU_COMPARE_EQUAL;
    case SATU_OP_LESS: return SATU_COMPARE_LESS;
    case SATU_OP_LESS_EQUAL: return SATU_COMPARE_LESS | SATU_COMPARE_EQUAL;
    case SATU_OP_GREATER: return SATU_COMPARE_GREATER;
    case SATU_OP_GREATER_EQUAL: return SATU_COMPARE_GREATER | SATU_COMPARE_EQUAL;
    default: return SATU_COMPARE_LESS | SATU_COMPARE_GREATER | SATU_COMPARE_UNORDERED;
  }
}

static satu_status compare_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *a = &op->in[0], *b = &op->in[1];
  SATU_TRY(satu_expect_types(b, "the second input", SATU_SET(a->type), err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_B8, err));
  if (satu_is_scaled(a) || satu_is_scaled(b)) {
    SATU_TRY(satu_expect_quantized(a, "the first input", err));
    SATU_TRY(satu_expect_quantized(b, "the second input", err));
  } else if (satu_type_in(a->type, SATU_SCALABLE)) {
    op->family = SATU_INT32;
  }
  return satu_broadcast_shape(a, b, &op->out[0], err);
}

// Like LiteRT, this compares 8-bit values after rounding them to 1/256; scales above 1, which it lacks, shrink
// together. That would be too coarse for int16, which is rounded to a small part of the larger scale.
static satu_status compare_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(satu_binary_prepare(op, err));
  satu_binary_params *p = op->params;
  p->relation = compare_relation(op->op->id);
  if (!satu_is_scaled(&op->in[0])) return SATU_OK;
  const float a = satu_scale(&op->in[0], 0), b = satu_scale(&op->in[1], 0);
  const double unit = p->a_type == SATU_INT16 ? 2.0 * satu_max_float(a, b) : satu_max_float(satu_max_float(a, b), 1);
  p->left_shift = p->a_type == SATU_INT16 ? 15 : 8;
  p->a_multiplier = satu_multiplier_from(a / unit);
  p->b_multiplier = satu_multiplier_from(b / unit);
  return SATU_OK;
}

static float compare_float(const satu_binary_params *p, float a, float b) {
  const uint32_t outcome = a < b    ? SATU_COMPARE_LESS
                           : a > b  ? SATU_COMPARE_GREATER
                           : a == b ? SATU_COMPARE_EQUAL
                                    : SATU_COMPARE_UNORDERED;
  return (p->relation & outcome) != 0 ? 1 : 0;
}

static int64_t compare_integer(const satu_binary_params *p, int64_t a, int64_t b) {
  return p->relation & (a < b ? SATU_COMPARE_LESS : a > b ? SATU_COMPARE_GREATER : SATU_COMPARE_EQUAL);
}

static int64_t compare_quantized(const satu_binary_params *p, int64_t a, int64_t b) {
  return compare_integer(p, satu_aligned_a(p, a), satu_aligned_b(p, b));
}

const satu_op_methods satu_compare_op = {.infer = compare_infer, .prepare = compare_prepare};

static const satu_option compare_fields[] = {
    SATU_FIELD(satu_binary_options, function, INT32, 0, "comparison_direction"),
    SATU_FIELD(satu_binary_options, ordering, INT32, 1, "compare_type")};
static const satu_options_layout compare_layout = SATU_LAYOUT(table, satu_binary_options, compare_fields, NULL);

static satu_status compare_directed_infer(satu_op_view *op, satu_error *err) {
  enum { TOTAL_ORDER = 2 };
  const satu_binary_options *o = op->options;
  SATU_REQUIRE((size_t)o->function < SATU_COUNT(compare_directions), err, "%d is not a direction", o->function);
  if (o->ordering == TOTAL_ORDER)
    return satu_fail(err, SATU_UNSUPPORTED, "the total order of floats is not implemented");
  return compare_infer(op, err);
}

static satu_status compare_directed_prepare(satu_op_view *op, satu_error *err) {
  SATU_TRY(compare_prepare(op, err));
  ((satu_binary_params *)op->params)->relation =
      compare_relation(compare_directions[((const satu_binary_options *)op->options)->function]);
  return SATU_OK;
}

const satu_op_methods satu_directed_compare_op = {
    .options = &compare_layout, .infer = compare_directed_infer, .prepare = compare_directed_prepare};
SATU_BINARY_RUN(satu_compare_floats, satu_binary_floats, compare_float)
SATU_BINARY_RUN(satu_compare_integers, satu_binary_integers, compare_integer)
SATU_BINARY_RUN(satu_compare_quantized, satu_binary_integers, compare_quantized)

satu_status satu_compare_strings(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_binary_params *p = params;
  const satu_broadcast *plan = &p->plan;
  uint8_t *y = io->out[0];
  for (size_t row = 0; row < plan->rows; row++) {
    const size_t a_start = satu_broadcast_start(plan, 0, row), b_start = satu_broadcast_start(plan, 1, row);
    for (size_t i = 0; i < plan->dim[0]; i++) {
      const satu_string a = satu_strings_at(io->in[0], a_start + i * satu_broadcast_step(plan, 0));
      const satu_string b = satu_strings_at(io->in[1], b_start + i * satu_broadcast_step(plan, 1));
      *y++ = satu_string_equal(a, b) == (p->relation == SATU_COMPARE_EQUAL);
    }
  }
  return SATU_OK;
}
