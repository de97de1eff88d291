// Operators on bits and on truth values.
#include "ops/binary/binary.h"
#include "ops/unary/unary.h"

static inline int64_t logic_and(const satu_binary_params *p, int64_t a, int64_t b) { return a & b; }
static inline int64_t logic_or(const satu_binary_params *p, int64_t a, int64_t b) { return a | b; }
static int64_t logic_xor(const satu_binary_params *p, int64_t a, int64_t b) { return a ^ b; }
static int64_t logic_not(int64_t x) { return !x; }

// As in TensorFlow, the count stops at the ends of the type.
static int64_t logic_right_shift(const satu_binary_params *p, int64_t a, int64_t count) {
  return a >> satu_clamp(count, 0, (int64_t)satu_type_bits(p->a_type) - 1);
}

const satu_op_methods satu_logic_op = {.infer = satu_binary_infer, .prepare = satu_binary_prepare};
SATU_BINARY_TYPED_RUN(satu_logical_and_run, SATU_BOOL, logic_and)
SATU_BINARY_TYPED_RUN(satu_logical_or_run, SATU_BOOL, logic_or)
SATU_BINARY_RUN(satu_bitwise_xor_run, satu_binary_integers, logic_xor)
SATU_BINARY_RUN(satu_right_shift_run, satu_binary_integers, logic_right_shift)
SATU_UNARY_RUN(satu_logical_not_run, satu_unary_integers, logic_not)
