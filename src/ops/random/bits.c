// STABLEHLO_RNG_BIT_GENERATOR: random bits from a state of a key and a counter, and the state that follows them.
// The words are those of LiteRT. StableHLO leaves them to each implementation.
#include "ops/check.h"
#include "ops/random/philox.h"

enum { BITS_DEFAULT, BITS_PHILOX, BITS_THREEFRY };

typedef struct {
  int8_t algorithm;
} random_bits_options;

static const satu_option random_bits_fields[] = {SATU_FIELD(random_bits_options, algorithm, INT8, 0, "algorithm")};
static const satu_options_layout random_bits_layout = SATU_LAYOUT(table, random_bits_options, random_bits_fields, NULL);

typedef struct {
  size_t bytes, state_count;
  bool threefry;
} random_bits_params;
SATU_RECORD(random_bits_params, SATU_OF(size_t, bytes, state_count), SATU_OF(bool, threefry));

// The shape of the bits is the one in the file.
static satu_status random_bits_infer(satu_op_view *op, satu_error *err) {
  const int algorithm = ((const random_bits_options *)op->options)->algorithm;
  const satu_operand *state = &op->in[0];
  const size_t count = satu_elements(state);
  SATU_REQUIRE(algorithm >= BITS_DEFAULT && algorithm <= BITS_THREEFRY, err, "%d is not an algorithm", algorithm);
  SATU_REQUIRE(count == 2 || (count == 3 && algorithm != BITS_THREEFRY), err, "a state of shape %s does not suit it",
               satu_shape_text(state).text);
  SATU_TRY(satu_expect_types(&op->out[0], "the new state", SATU_SET(state->type), err));
  satu_copy_shape(&op->out[0], state);
  return satu_expect_types(&op->out[1], "the output", SATU_I32 | SATU_U32 | SATU_I64 | SATU_SET(SATU_UINT64), err);
}

static satu_status random_bits_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(random_bits_params, p, op, 0, err);
  p->bytes = satu_bytes(&op->out[1]);
  p->state_count = satu_elements(&op->in[0]);
  p->threefry = ((const random_bits_options *)op->options)->algorithm == BITS_THREEFRY;
  return SATU_OK;
}

// Threefry 2x32 with 20 rounds (Salmon and others, 2011). It fills two words of the block.
static satu_philox_block random_bits_threefry(uint64_t key, uint64_t counter) {
  static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32), 0x1BD11BDAU ^ (uint32_t)key ^ (uint32_t)(key >> 32)};
  uint32_t a = (uint32_t)counter + keys[0], b = (uint32_t)(counter >> 32) + keys[1];
  for (uint32_t round = 0; round < 20; round++) {
    a += b;
    b = (b << rotations[round % 8] | b >> (32 - rotations[round % 8])) ^ a;
    if (round % 4 != 3) continue;
    const uint32_t injection = round / 4 + 1;
    a += keys[injection % 3];
    b += keys[(injection + 1) % 3] + injection;
  }
  return (satu_philox_block){{a, b}};
}

satu_status satu_random_bits_run(const void *params, const satu_buffers *io, satu_error *err) {
  const random_bits_params *p = params;
  uint64_t state[3] = {0};
  memcpy(state, io->in[0], p->state_count * sizeof *state);
  if (p->state_count == 2) state[2] = state[0];
  const size_t block_bytes = p->threefry ? 8 : 16;
  for (size_t done = 0; done < p->bytes; done += block_bytes) {
    const satu_philox_block block = p->threefry
                                        ? random_bits_threefry(state[0], state[1])
                                        : satu_philox_at((satu_philox){.key = state[0], .stream = state[2]}, state[1]);
    if (p->bytes - done >= sizeof block)
      memcpy((uint8_t *)io->out[1] + done, &block, sizeof block); // A constant size is a single store.
    else
      memcpy((uint8_t *)io->out[1] + done, &block, satu_min_size(p->bytes - done, block_bytes));
    state[2] += ++state[1] == 0;
  }
  memcpy(io->out[0], state, p->state_count * sizeof *state);
  return SATU_OK;
}

const satu_op_methods satu_random_bits = {
    .options = &random_bits_layout, .infer = random_bits_infer, .prepare = random_bits_prepare};
