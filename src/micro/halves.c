// An operator that has no code for float16 or bfloat16 runs in float32, on copies of its tensors in scratch.
#include "micro/builder.h"

enum { HALVES_MOST_PORTS = 12 };

typedef struct {
  uint32_t count, offset; // Of the copy, in scratch after the operator's own.
  int32_t type;           // SATU_TYPE_NONE for a tensor that needs none.
} micro_half_port;

typedef struct {
  satu_run_fn *run;
  const void *params;
  size_t copies_at;
  int in_count, count;
  micro_half_port ports[HALVES_MOST_PORTS];
} micro_halves_params;
SATU_OPAQUE_RECORD(micro_halves_params, 164);

static satu_status halves_run(const void *params, const satu_buffers *io, satu_error *err) {
  const micro_halves_params *p = params;
  void *ports[HALVES_MOST_PORTS] = {0};
  for (int i = 0; i < p->count; i++) {
    const micro_half_port *port = &p->ports[i];
    float *copy = (float *)((uint8_t *)io->scratch + p->copies_at + port->offset);
    ports[i] = port->type != SATU_TYPE_NONE ? copy : i < p->in_count ? (void *)io->in[i] : io->out[i - p->in_count];
    for (size_t k = 0; k < port->count && i < p->in_count; k++)
      copy[k] = (port->type == SATU_FLOAT16 ? satu_f16_to_float : satu_bf16_to_float)(satu_read_u16(io->in[i], k));
  }
  const satu_buffers inner = {
      .in = (const void *const *)ports, .out = ports + p->in_count, .scratch = io->scratch, .state = io->state};
  SATU_TRY(p->run(p->params, &inner, err));
  for (int i = p->in_count; i < p->count; i++)
    for (size_t k = 0; k < p->ports[i].count; k++)
      ((uint16_t *)io->out[i - p->in_count])[k] =
          (p->ports[i].type == SATU_FLOAT16 ? satu_float_to_f16 : satu_float_to_bf16)(((const float *)ports[i])[k]);
  return SATU_OK;
}

static bool halves_is_half(const satu_operand *x) { return x->type == SATU_FLOAT16 || x->type == SATU_BFLOAT16; }

static bool halves_suit(const satu_op_view *view) {
  bool any = false;
  for (int i = 0; i < view->in_count; i++) any |= halves_is_half(&view->in[i]);
  const satu_op *op = view->op;
  return any && view->in_count + view->out_count <= HALVES_MOST_PORTS && op->id != SATU_OP_REGISTERED &&
         op->id != SATU_OP_BITCAST && !op->updated_inputs;
}

satu_status satu_micro_prepare_halves(satu_micro_builder *b, satu_micro_node *node) {
  satu_op_view *view = &node->view;
  if (!halves_suit(view)) return SATU_UNSUPPORTED; // The first refusal stands.
  micro_halves_params *p = SATU_MICRO_KEEP(&b->memory, micro_halves_params, 0);
  if (!p) return satu_no_memory(b->err);
  *p = (micro_halves_params){.in_count = view->in_count, .count = view->in_count + view->out_count};
  const void *constants[HALVES_MOST_PORTS] = {0};
  for (int i = 0; i < p->count; i++) {
    satu_operand *x = &node->operands[i];
    constants[i] = x->data;
    if (!halves_is_half(x)) continue;
    p->ports[i].type = (int32_t)x->type;
    x->type = SATU_FLOAT32;
    x->data = NULL;
    if (i < p->in_count && (view->op->shape_inputs & SATU_IN(i))) return SATU_UNSUPPORTED;
  }
  SATU_TRY(satu_micro_prepare_node(node, b->err));
  uint64_t bytes = 0;
  for (int i = 0; i < p->count; i++) {
    satu_operand *x = &node->operands[i];
    if (p->ports[i].type == SATU_TYPE_NONE) continue;
    p->ports[i].count = (uint32_t)satu_elements(x);
    p->ports[i].offset = (uint32_t)bytes;
    bytes += satu_bytes(x);
    x->type = (satu_type)p->ports[i].type;
    x->data = constants[i];
  }
  if (!node->run) return SATU_OK;
  p->run = node->run;
  p->params = view->params;
  p->copies_at = satu_round_up(satu_min_size(view->scratch_bytes, SATU_MICRO_MAX_BYTES), sizeof(float));
  node->run = halves_run;
  node->in_place_bytes = 0; // That was of the copies.
  view->params = p;
  view->view_of = -1;
  view->scratch_bytes = p->copies_at + (size_t)satu_min((int64_t)bytes + 1, SATU_MICRO_MAX_BYTES);
  satu_micro_note_row(b, satu_micro_feature(b->micro, SATU_MICRO_HALF_CODE), -1);
  return SATU_OK;
}
