// CIRCULAR_BUFFER: [1, 1, width, depth] to the latest inputs [1, slots, width, depth], the oldest first. Except on
// every `cycles`-th call it ends the run with SATU_NOT_READY or, if it has a second output, sets that to false.
#include "ops/sound/sound.h"

typedef struct {
  size_t slot_bytes, bytes;
  uint32_t cycles, warm_up;
  uint8_t fill; // What each byte of a slot starts as.
  bool has_flag;
} circular_params;
SATU_RECORD(circular_params, SATU_OF(size_t, slot_bytes, bytes), SATU_OF(uint32_t, cycles, warm_up),
            SATU_OF(uint8_t, fill), SATU_OF(bool, has_flag));

typedef struct {
  uint32_t calls; // 0 before the first. Each cycle returns it to `warm_up`.
  uint32_t started;
  uint8_t slots[];
} circular_state;

static satu_status circular_check(void *options, satu_error *err) {
  const satu_circular_buffer_options *o = options;
  SATU_TRY(satu_expect_option(o->cycles, "cycles_max", INT32_MIN, SATU_SOUND_MAX_LENGTH, err));
  return satu_expect_option(o->warm_up, "warm_up", 0, SATU_SOUND_MAX_LENGTH, err);
}

static const satu_option circular_fields[] = {
    SATU_KEY(satu_circular_buffer_options, cycles, INT32, "cycles_max"),
    SATU_KEY(satu_circular_buffer_options, warm_up, INT32, "warm_up"),
};
static const satu_options_layout circular_layout =
    SATU_LAYOUT(map, satu_circular_buffer_options, circular_fields, circular_check);

// Without the option, TFLite Micro goes by the number of slots.
static uint32_t circular_cycles(const satu_op_view *op) {
  const int32_t stated = ((const satu_circular_buffer_options *)op->options)->cycles;
  const int64_t slots = op->out[0].dim[1];
  return stated > 0 ? (uint32_t)stated : slots == 5 || slots == 13 || slots == 25 ? 1 : 2;
}

static satu_status circular_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  satu_operand *out = &op->out[0];
  SATU_TRY(satu_expect_rank(out, "the output", 4, 4, err));
  SATU_REQUIRE(satu_elements(out) > 0 && out->dim[0] == 1, err, "the output has shape %s, which is no list of slots",
               satu_shape_text(out).text);
  SATU_TRY(satu_expect_shape(x, "the input", 4, (int64_t[]){1, 1, out->dim[2], out->dim[3]}, err));
  SATU_TRY(satu_expect_types(out, "the output", SATU_SET(x->type), err));
  // For this one shape it also goes by how many such nodes the program has prepared before, in any model.
  if (((const satu_circular_buffer_options *)op->options)->cycles <= 0 && circular_cycles(op) == 2 &&
      out->dim[2] == 2 && out->dim[3] == 96)
    return satu_fail(err, SATU_UNSUPPORTED, "slots of 2 by 96 need the option cycles_max, since they have no default");
  if (op->out_count == 1) return SATU_OK;
  SATU_TRY(satu_expect_types(&op->out[1], "the second output", SATU_B8, err));
  return satu_expect_elements(&op->out[1], "the second output", 1, err);
}

static satu_status circular_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(circular_params, p, op, 0, err);
  *p = (circular_params){.slot_bytes = satu_bytes(op->in),
                         .bytes = satu_bytes(op->out),
                         .cycles = circular_cycles(op),
                         .warm_up = (uint32_t)((const satu_circular_buffer_options *)op->options)->warm_up,
                         .fill = op->out->type == SATU_INT8 ? (uint8_t)satu_zero_point(op->out, 0) : 0,
                         .has_flag = op->out_count == 2};
  op->state_bytes = sizeof(circular_state) + p->bytes;
  return SATU_OK;
}

satu_status satu_circular_buffer_run(const void *params, const satu_buffers *io, satu_error *err) {
  const circular_params *p = params;
  circular_state *state = io->state;
  const size_t kept = p->bytes - p->slot_bytes;
  if (!state->started) memset(state->slots, p->fill, p->bytes);
  state->started = 1;
  memmove(state->slots, state->slots + p->slot_bytes, kept);
  memcpy(state->slots + kept, io->in[0], p->slot_bytes);
  const bool ready = ++state->calls >= p->warm_up + p->cycles;
  if (ready) state->calls = p->warm_up;
  if (!ready && !p->has_flag) return satu_fail(err, SATU_NOT_READY, "it needs more runs before the model has outputs");
  memcpy(io->out[0], state->slots, p->bytes);
  if (p->has_flag) *(uint8_t *)io->out[1] = ready;
  return SATU_OK;
}

const satu_op_methods satu_circular_buffer = {
    .options = &circular_layout, .infer = circular_infer, .prepare = circular_prepare};
