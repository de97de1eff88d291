// The Signal operators that queue samples between runs: Framer, Stacker, Delay and OverlapAdd.
// State can be restored from any bytes, so the counts in it are bounded before use.
#include "ops/sound/sound.h"

// `rows` streams of `frames` frames each. Lengths count elements.
typedef struct {
  size_t rows, frames, size, step;
  size_t lead; // Framer: the zeros that start the queue. Stacker: the extra copies of the first frame.
} queue_params;
SATU_RECORD(queue_params, SATU_OF(size_t, rows, frames, size, step, lead));

static satu_status queue_prepare(satu_op_view *op, queue_params wanted, int64_t state_bytes, satu_error *err) {
  if (state_bytes > 1 << 28) return satu_fail(err, SATU_UNSUPPORTED, "its state would pass the limit of 256 MiB");
  SATU_NEW_PARAMS(queue_params, p, op, 0, err);
  *p = wanted;
  op->state_bytes = (size_t)state_bytes;
  return SATU_OK;
}

// ---- Framer: [.., n * step] to [.., n, size], and whether every frame is whole ----

typedef struct {
  uint32_t queued; // In each row, beyond the lead.
  int16_t samples[];
} framer_state;

static satu_status framer_check(void *options, satu_error *err) {
  const satu_framer_options *o = options;
  SATU_TRY(satu_expect_option(o->size, "frame_size", 1, SATU_SOUND_MAX_LENGTH, err));
  return satu_expect_option(o->step, "frame_step", 1, o->prefill ? o->size : SATU_SOUND_MAX_LENGTH, err);
}

static const satu_option framer_fields[] = {
    SATU_KEY(satu_framer_options, size, INT32, "frame_size"),
    SATU_KEY(satu_framer_options, step, INT32, "frame_step"),
    SATU_KEY(satu_framer_options, prefill, BOOL, "prefill"),
};
static const satu_options_layout framer_layout = SATU_LAYOUT(map, satu_framer_options, framer_fields, framer_check);

static satu_status framer_infer(satu_op_view *op, satu_error *err) {
  const satu_framer_options *o = op->options;
  const satu_operand *x = &op->in[0];
  satu_operand *out = &op->out[0];
  SATU_TRY(satu_expect_rank(x, "the input", 1, SATU_MAX_RANK - 1, err));
  SATU_REQUIRE(satu_elements(x) > 0 && (int32_t)satu_last_dim(x) % o->step == 0, err,
               "the input has shape %s, but needs whole steps of %d samples", satu_shape_text(x).text, o->step);
  SATU_TRY(satu_shape_rows(out, SATU_INT16, x, (int32_t)satu_last_dim(x) / o->step, err));
  out->dim[x->rank] = o->size;
  SATU_TRY(satu_set_shape(out, x->rank + 1, out->dim, err));
  return satu_shape_scalar(&op->out[1], SATU_BOOL, err);
}

static satu_status framer_prepare(satu_op_view *op, satu_error *err) {
  const satu_framer_options *o = op->options;
  const satu_operand *x = &op->in[0];
  const queue_params p = {.rows = satu_dims_product(x, 0, x->rank - 1),
                          .frames = (size_t)op->out[0].dim[x->rank - 1],
                          .size = (size_t)o->size,
                          .step = (size_t)o->step,
                          .lead = o->prefill ? (size_t)(o->size - o->step) : 0};
  const int64_t samples = (int64_t)p.rows * (int64_t)satu_round_up(p.size, p.step);
  return queue_prepare(op, p, (int64_t)sizeof(framer_state) + 2 * samples, err);
}

satu_status satu_framer_run(const void *params, const satu_buffers *io, satu_error *err) {
  const queue_params *p = params;
  framer_state *state = io->state;
  const size_t capacity = satu_round_up(p->size, p->step);
  const size_t at_first = p->lead + satu_min_size(state->queued, capacity - p->step - p->lead);
  const int16_t *in = io->in[0];
  int16_t *out = io->out[0];
  bool whole = true;
  for (size_t row = 0; row < p->rows; row++) {
    int16_t *queue = state->samples + row * capacity;
    size_t queued = at_first;
    for (size_t frame = 0; frame < p->frames; frame++, in += p->step, out += p->size) {
      memcpy(queue + queued, in, p->step * sizeof *in);
      if (queued + p->step >= p->size) {
        memcpy(out, queue, p->size * sizeof *out);
        memmove(queue, queue + p->step, queued * sizeof *queue);
      } else {
        memset(out, 0, p->size * sizeof *out);
        queued = satu_min_size(queued + p->step, capacity - p->step);
        whole = false;
      }
    }
    state->queued = (uint32_t)(queued - p->lead);
  }
  *(uint8_t *)io->out[1] = whole;
  return SATU_OK;
}

const satu_op_methods satu_framer = {.options = &framer_layout, .infer = framer_infer, .prepare = framer_prepare};

// ---- Stacker: a frame to the frames around it, and whether those are all there ----

typedef struct {
  int32_t channels, left, right, step;
} stacker_options;

typedef struct {
  uint32_t started, queued; // The second counts frames.
  int16_t samples[];
} stacker_state;

static satu_status stacker_check(void *options, satu_error *err) {
  const stacker_options *o = options;
  SATU_TRY(satu_expect_option(o->channels, "num_channels", 1, SATU_SOUND_MAX_LENGTH, err));
  SATU_TRY(satu_expect_option(o->left, "stacker_left_context", 0, SATU_SOUND_MAX_LENGTH, err));
  SATU_TRY(satu_expect_option(o->right, "stacker_right_context", 0, SATU_SOUND_MAX_LENGTH, err));
  return satu_expect_option(o->step, "stacker_step", 1, o->left + 1 + o->right, err);
}

static const satu_option stacker_fields[] = {
    SATU_KEY(stacker_options, channels, INT32, "num_channels"),
    SATU_KEY(stacker_options, left, INT32, "stacker_left_context"),
    SATU_KEY(stacker_options, right, INT32, "stacker_right_context"),
    SATU_KEY(stacker_options, step, INT32, "stacker_step"),
};
static const satu_options_layout stacker_layout = SATU_LAYOUT(map, stacker_options, stacker_fields, stacker_check);

static satu_status stacker_infer(satu_op_view *op, satu_error *err) {
  const stacker_options *o = op->options;
  SATU_TRY(satu_expect_elements(&op->in[0], "the input", (size_t)o->channels, err));
  SATU_TRY(satu_shape_vector(&op->out[0], SATU_INT16, op->in, (int64_t)o->channels * (o->left + 1 + o->right), err));
  return satu_shape_scalar(&op->out[1], SATU_BOOL, err);
}

static satu_status stacker_prepare(satu_op_view *op, satu_error *err) {
  const stacker_options *o = op->options;
  const queue_params p = {.frames = (size_t)o->left + 1 + (size_t)o->right,
                          .size = (size_t)o->channels,
                          .step = (size_t)o->step,
                          .lead = (size_t)o->left};
  return queue_prepare(op, p, (int64_t)(sizeof(stacker_state) + satu_bytes(op->out)), err);
}

satu_status satu_stacker_run(const void *params, const satu_buffers *io, satu_error *err) {
  const queue_params *p = params;
  stacker_state *state = io->state;
  const size_t frame_bytes = p->size * sizeof(int16_t);
  size_t queued = state->started ? satu_min_size(state->queued, p->frames - 1) : 0;
  for (size_t copies = state->started ? 1 : 1 + p->lead; copies > 0; copies--)
    memcpy(state->samples + queued++ * p->size, io->in[0], frame_bytes);
  const bool full = queued == p->frames;
  if (full) {
    memcpy(io->out[0], state->samples, queued * frame_bytes);
    queued -= p->step;
    memmove(state->samples, state->samples + p->step * p->size, queued * frame_bytes);
  } else {
    memset(io->out[0], 0, p->frames * frame_bytes);
  }
  state->started = 1;
  state->queued = (uint32_t)queued;
  *(uint8_t *)io->out[1] = full;
  return SATU_OK;
}

const satu_op_methods satu_stacker = {.options = &stacker_layout, .infer = stacker_infer, .prepare = stacker_prepare};

// ---- Delay ----

typedef struct {
  int32_t length;
} delay_options;

static satu_status delay_check(void *options, satu_error *err) {
  return satu_expect_option(((const delay_options *)options)->length, "delay_length", 0, SATU_SOUND_MAX_LENGTH, err);
}

static const satu_option delay_fields[] = {SATU_KEY(delay_options, length, INT32, "delay_length")};
static const satu_options_layout delay_layout = SATU_LAYOUT(map, delay_options, delay_fields, delay_check);

static satu_status delay_infer(satu_op_view *op, satu_error *err) {
  return satu_shape_rows(&op->out[0], SATU_INT16, op->in, satu_last_dim(op->in), err);
}

static satu_status delay_prepare(satu_op_view *op, satu_error *err) {
  const queue_params p = {.rows = satu_dims_product(op->in, 0, op->in->rank - 1),
                          .size = (size_t)((const delay_options *)op->options)->length,
                          .step = (size_t)satu_last_dim(op->in)};
  return queue_prepare(op, p, 2 * (int64_t)p.rows * (int64_t)p.size, err);
}

// Of the queue followed by the input, the output is the start and the new queue is the rest.
satu_status satu_delay_run(const void *params, const satu_buffers *io, satu_error *err) {
  const queue_params *p = params;
  const size_t swapped = satu_min_size(p->size, p->step), direct = p->step - swapped, waiting = p->size - swapped;
  for (size_t row = 0; row < p->rows; row++) {
    const int16_t *in = (const int16_t *)io->in[0] + row * p->step;
    int16_t *out = (int16_t *)io->out[0] + row * p->step;
    memcpy(out + swapped, in, direct * sizeof *in);
    if (p->size == 0) continue;
    int16_t *queue = (int16_t *)io->state + row * p->size;
    memcpy(out, queue, swapped * sizeof *in);
    memmove(queue, queue + swapped, waiting * sizeof *in);
    memcpy(queue + waiting, in + direct, swapped * sizeof *in);
  }
  return SATU_OK;
}

const satu_op_methods satu_delay = {.options = &delay_layout, .infer = delay_infer, .prepare = delay_prepare};

// ---- OverlapAdd: [.., n, size] to [.., n * step] ----

typedef struct {
  int32_t type, step;
} overlap_options;

static const satu_option overlap_fields[] = {
    SATU_KEY(overlap_options, type, INT32, "T"),
    SATU_KEY(overlap_options, step, INT32, "frame_step"),
};
static const satu_options_layout overlap_layout = SATU_LAYOUT(map, overlap_options, overlap_fields, NULL);

static satu_status overlap_infer(satu_op_view *op, satu_error *err) {
  const int32_t step = ((const overlap_options *)op->options)->step;
  satu_operand frames = op->in[0];
  SATU_TRY(satu_expect_rank(&frames, "the input", 2, SATU_MAX_RANK, err));
  SATU_TRY(satu_expect_option(step, "frame_step", 1, (int32_t)satu_last_dim(&frames), err));
  frames.rank--;
  return satu_shape_rows(&op->out[0], frames.type, &frames, satu_last_dim(&frames) * step, err);
}

static satu_status overlap_prepare(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  const queue_params p = {.rows = satu_dims_product(x, 0, x->rank - 2),
                          .frames = (size_t)x->dim[x->rank - 2],
                          .size = (size_t)satu_last_dim(x),
                          .step = (size_t)((const overlap_options *)op->options)->step};
  return queue_prepare(op, p, (int64_t)(satu_bytes(x) / p.frames), err);
}

SATU_SPECIALISED satu_status overlap_add(const queue_params *p, const satu_buffers *io, satu_type type) {
  const size_t element = type == SATU_INT16 ? sizeof(int16_t) : sizeof(float);
  const size_t frame_bytes = p->size * element, step_bytes = p->step * element;
  for (size_t frame = 0; frame < p->rows * p->frames; frame++) {
    const void *in = (const uint8_t *)io->in[0] + frame * frame_bytes;
    void *sums = (uint8_t *)io->state + frame / p->frames * frame_bytes;
    for (size_t i = 0; i < p->size; i++)
      if (type == SATU_INT16)
        ((int16_t *)sums)[i] = (int16_t)satu_saturate16(((int16_t *)sums)[i] + ((const int16_t *)in)[i]);
      else
        ((float *)sums)[i] += ((const float *)in)[i];
    memcpy((uint8_t *)io->out[0] + frame * step_bytes, sums, step_bytes);
    memmove(sums, (uint8_t *)sums + step_bytes, frame_bytes - step_bytes);
    memset((uint8_t *)sums + frame_bytes - step_bytes, 0, step_bytes);
  }
  return SATU_OK;
}

satu_status satu_overlap_add_i16(const void *params, const satu_buffers *io, satu_error *err) {
  return overlap_add(params, io, SATU_INT16);
}

satu_status satu_overlap_add_f32(const void *params, const satu_buffers *io, satu_error *err) {
  return overlap_add(params, io, SATU_FLOAT32);
}

const satu_op_methods satu_overlap_add = {
    .options = &overlap_layout, .infer = overlap_infer, .prepare = overlap_prepare};
