// The rotary position embedding, in a graph.
#include "files/language/network.h"
#include "ops/layout/concatenation.h"
#include "ops/sequence/rope.h"

static int64_t turning_pair_of(const satu_architecture *a, int64_t element) {
  return a->rotates_neighbours ? element / 2 : element % (a->rotated / 2);
}

// A constant with a number for each element that turns, to be filled in.
static float *turning_list(satu_builder *b, const satu_architecture *a, int *value) {
  float *numbers = satu_build_take(b, (size_t)a->rotated, sizeof *numbers);
  *value = satu_build_value(b, (satu_operand){.type = SATU_FLOAT32, .rank = 1, .dim = {a->rotated}, .data = numbers});
  return numbers;
}

static int turning_frequencies(satu_builder *b, const satu_architecture *a, const satu_rotation *r,
                               bool long_sequence) {
  int value;
  float *numbers = turning_list(b, a, &value);
  for (int64_t i = 0; numbers && i < a->rotated; i++)
    numbers[i] = satu_rotary_frequency(r, a->rotated, turning_pair_of(a, i), long_sequence);
  return value;
}

// The base is multiplied by g^(rotated / (rotated - 2)), where g is 1 up to the trained context and then grows.
static int turning_stretched(satu_builder *b, const satu_architecture *a, const satu_rotation *r, int plain,
                             int length) {
  const satu_operand number = SATU_SCALAR(SATU_FLOAT32), list = satu_network_like(b, plain);
  int exponents;
  float *numbers = turning_list(b, a, &exponents);
  for (int64_t i = 0; numbers && i < a->rotated; i++)
    numbers[i] = (float)(-2.0 * (double)turning_pair_of(a, i) / (double)(a->rotated - 2));
  const int slope = satu_build_number(b, (float)(r->factor / r->trained_context));
  const int offset = satu_build_number(b, (float)(1 - r->factor)), one = satu_build_number(b, 1);
  const int line =
      SATU_EMIT(b, ADD, number, SATU_EMIT(b, MUL, number, SATU_EMIT(b, CAST, number, length), slope), offset);
  const int growth = SATU_EMIT(b, MAXIMUM, number, line, one);
  return SATU_EMIT(b, MUL, list, plain, SATU_EMIT(b, POW, list, growth, exponents));
}

static int turning_speeds(satu_builder *b, const satu_architecture *a, const satu_rotation *r, int length) {
  const int plain = turning_frequencies(b, a, r, false);
  if (r->scaling == SATU_SCALING_DYNAMIC) return turning_stretched(b, a, r, plain, length);
  if (r->scaling != SATU_SCALING_LONG) return plain;
  const int slower = turning_frequencies(b, a, r, true), trained = satu_network_integer(b, (int64_t)r->trained_context);
  const int passed = SATU_EMIT(b, GREATER, SATU_SCALAR(SATU_BOOL), length, trained);
  return SATU_EMIT(b, SELECT_V2, satu_network_like(b, plain), passed, slower, plain);
}

satu_network_angles satu_network_turn(satu_builder *b, const satu_architecture *a, const satu_rotation *rotation,
                                      int positions, int length) {
  const int64_t tokens = satu_network_like(b, positions).dim[0];
  const satu_operand table = SATU_SHAPED(SATU_FLOAT32, tokens, 1, a->rotated);
  const int reals = SATU_EMIT(b, CAST, SATU_SHAPED(SATU_FLOAT32, tokens), positions);
  const int column = satu_network_reshape(b, reals, SATU_SHAPED(SATU_FLOAT32, tokens, 1, 1));
  const int angles = SATU_EMIT(b, MUL, table, column, turning_speeds(b, a, rotation, length));
  const int sines = SATU_EMIT(b, SIN, table, angles), cosines = SATU_EMIT(b, COS, table, angles);
  if (rotation->amplitude == 1) return (satu_network_angles){.sines = sines, .cosines = cosines};
  const int amplitude = satu_build_number(b, (float)rotation->amplitude);
  const int larger = SATU_EMIT(b, MUL, table, sines, amplitude);
  return (satu_network_angles){.sines = larger, .cosines = SATU_EMIT(b, MUL, table, cosines, amplitude)};
}

static int turning_part(satu_builder *b, int x, int64_t first, int64_t count) {
  satu_operand part = satu_network_like(b, x);
  part.dim[2] = count;
  const int begin = SATU_INT32_LIST(b, 0, 0, first), sizes = SATU_INT32_LIST(b, -1, -1, count);
  return SATU_EMIT(b, SLICE, part, x, begin, sizes);
}

int satu_network_rotate(satu_builder *b, const satu_architecture *a, int x, satu_network_angles angles) {
  const satu_rope_options options = {.mode = a->rotates_neighbours ? SATU_ROPE_NEIGHBOURS : SATU_ROPE_HALVES};
  const int front = a->rotated == a->depth ? x : turning_part(b, x, 0, a->rotated);
  const int turned =
      SATU_EMIT_WITH(b, ROPE, &options, satu_network_like(b, front), front, angles.sines, angles.cosines);
  if (a->rotated == a->depth) return turned;
  const int rest = turning_part(b, x, a->rotated, a->depth - a->rotated);
  return SATU_EMIT_WITH(b, CONCATENATION, &(satu_concatenation_options){.axis = 2}, satu_network_like(b, x), turned,
                        rest);
}
