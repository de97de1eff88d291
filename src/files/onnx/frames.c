// The graphs of branches and loops. In ONNX they may read any value around them; here each such value is an input.
#include "files/onnx/formula.h"

enum { LOOP_TURN, LOOP_LIMIT, LOOP_GOES_ON, LOOP_OWN_VARIABLES };

onnx_frame *satu_onnx_enter(onnx_reader *r) {
  satu_module *module = r->b.module;
  onnx_frame *frame = satu_onnx_take(r, 1, sizeof *frame);
  if (!frame) return NULL;
  if (module->graph_count >= SATU_MAX_PORTS)
    satu_onnx_check(r, satu_fail(r->b.err, SATU_UNSUPPORTED, "a model may have at most %d subgraphs", SATU_MAX_PORTS));
  else if (!SATU_APPEND(module, module->graphs, module->graph_count))
    satu_onnx_check(r, satu_no_memory(r->b.err));
  if (!satu_onnx_ok(r)) return NULL;
  *frame = (onnx_frame){.outer = r->frame, .graph = module->graph_count - 1};
  module->graphs[frame->graph].name = satu_string_of("");
  return r->frame = frame;
}

void satu_onnx_leave(onnx_reader *r, const onnx_frame *frame) {
  if (frame) r->frame = frame->outer;
}

static void onnx_add_port(onnx_reader *r, bool output, int value) {
  if (!satu_onnx_ok(r)) return;
  satu_module *module = r->b.module;
  satu_graph *graph = &module->graphs[r->frame->graph];
  if ((output ? graph->output_count : graph->input_count) == SATU_MAX_PORTS) {
    satu_onnx_check(r, satu_fail(r->b.err, SATU_UNSUPPORTED, "a graph may have at most %d inputs and outputs each",
                                 SATU_MAX_PORTS));
    return;
  }
  satu_port *port = output ? SATU_APPEND(module, graph->outputs, graph->output_count)
                           : SATU_APPEND(module, graph->inputs, graph->input_count);
  if (port)
    *port = (satu_port){.value = value, .name = ""};
  else
    satu_onnx_check(r, satu_no_memory(r->b.err));
}

onnx_value *satu_onnx_add_input(onnx_reader *r, satu_operand like) {
  onnx_value *x = satu_onnx_value(r, like);
  const int index = satu_onnx_place(r, x);
  onnx_add_port(r, false, index);
  if (!satu_onnx_ok(r)) return &r->nothing;
  x->home = r->frame;
  x->index = index;
  return x;
}

void satu_onnx_add_output(onnx_reader *r, onnx_value *x) { onnx_add_port(r, true, satu_onnx_local(r, x)); }

int satu_onnx_capture(onnx_reader *r, onnx_value *x) {
  onnx_frame *frame = r->frame;
  if (!frame->outer) satu_onnx_invalid(r, "it reads a value of another graph");
  const int index = satu_onnx_add_input(r, satu_onnx_like(x))->index;
  if (!satu_onnx_ok(r)) return 0;
  onnx_value **list =
      (onnx_value **)satu_region_grow(&r->work, (void *)frame->captured, (size_t)frame->captured_count, sizeof(void *));
  if (!list) satu_onnx_check(r, satu_no_memory(r->b.err));
  if (!list) return 0;
  frame->captured = list;
  list[frame->captured_count++] = x;
  return index;
}

void satu_onnx_branch(onnx_reader *r, onnx_value *condition, onnx_frame *const frames[2], const satu_operand *like,
                      onnx_value **out, int count) {
  if (!satu_onnx_ok(r)) return;
  // Both take what either uses: first that of the one, and then that of the other.
  onnx_frame *outer = r->frame, *first = frames[0], *second = frames[1];
  const int first_count = first->captured_count, second_count = second->captured_count;
  r->frame = first;
  for (int i = 0; i < second_count; i++) satu_onnx_capture(r, second->captured[i]);
  r->frame = second;
  for (int i = 0; i < first_count; i++) satu_onnx_capture(r, first->captured[i]);
  r->frame = outer;
  const int in_count = first_count + second_count;
  onnx_value **in = satu_onnx_take_list(r, (size_t)in_count + 1);
  satu_port *ports = satu_build_take(&r->b, (size_t)in_count + 1, sizeof *ports);
  if (!satu_onnx_ok(r)) return;
  satu_graph *other = &r->b.module->graphs[second->graph];
  in[0] = condition;
  for (int i = 0; i < in_count; i++) {
    in[1 + i] = first->captured[i];
    ports[i] = other->inputs[(i + second_count) % in_count];
  }
  if (in_count > 0) memcpy(other->inputs, ports, (size_t)in_count * sizeof *ports);
  satu_onnx_emit_many(r, SATU_OP_IF,
                      ONNX_SET({"then_subgraph_index", first->graph}, {"else_subgraph_index", second->graph}), like,
                      out, count, in, in_count + 1);
}

bool satu_onnx_begin_loop(onnx_reader *r, onnx_loop *loop, onnx_value *limit, onnx_value *goes_on, int first_open,
                          onnx_value *const *initial, int count) {
  const int all = LOOP_OWN_VARIABLES + count;
  *loop = (onnx_loop){
      .count = count, .initial = satu_onnx_take_list(r, (size_t)all), .variables = satu_onnx_take_list(r, (size_t)all)};
  if (!satu_onnx_ok(r)) return false;
  loop->initial[LOOP_TURN] = satu_onnx_index(r, 0);
  loop->initial[LOOP_LIMIT] = limit;
  loop->initial[LOOP_GOES_ON] = goes_on ? goes_on : satu_onnx_number(r, SATU_BOOL, 1);
  for (int i = 0; i < count; i++) loop->initial[LOOP_OWN_VARIABLES + i] = initial[i];
  loop->frame = satu_onnx_enter(r);
  if (!loop->frame) return false;
  for (int i = 0; i < all; i++) {
    const bool open = i - LOOP_OWN_VARIABLES >= first_open;
    loop->variables[i] =
        satu_onnx_add_input(r, open ? satu_onnx_open_like(loop->initial[i]) : satu_onnx_like(loop->initial[i]));
  }
  loop->turn = loop->variables[LOOP_TURN];
  loop->goes_on = loop->variables[LOOP_GOES_ON];
  loop->variables += LOOP_OWN_VARIABLES;
  return true;
}

onnx_value *satu_onnx_add_variable(onnx_reader *r, onnx_loop *loop, onnx_value *initial, satu_operand like) {
  const size_t count = LOOP_OWN_VARIABLES + (size_t)loop->count;
  onnx_value **lists = satu_onnx_take_list(r, 2 * (count + 1)), *x = satu_onnx_add_input(r, like);
  if (!satu_onnx_ok(r)) return x;
  // Its input goes before those of captured values.
  const satu_graph *body = &r->b.module->graphs[loop->frame->graph];
  const satu_port port = body->inputs[body->input_count - 1];
  memmove(body->inputs + count + 1, body->inputs + count, (size_t)loop->frame->captured_count * sizeof port);
  body->inputs[count] = port;
  loop->initial = (onnx_value **)memcpy((void *)lists, (void *)loop->initial, count * sizeof(void *));
  loop->initial[count] = initial;
  lists = (onnx_value **)memcpy((void *)(lists + count + 1), (void *)(loop->variables - LOOP_OWN_VARIABLES),
                                count * sizeof(void *));
  loop->variables = lists + LOOP_OWN_VARIABLES;
  return loop->variables[loop->count++] = x;
}

static int onnx_loop_condition(onnx_reader *r, const satu_operand *like, int count) {
  const onnx_frame *frame = satu_onnx_enter(r);
  onnx_value *own[LOOP_OWN_VARIABLES];
  for (int i = 0; i < LOOP_OWN_VARIABLES; i++) own[i] = satu_onnx_add_input(r, like[i]);
  for (int i = LOOP_OWN_VARIABLES; i < count; i++) satu_onnx_add_input(r, like[i]);
  onnx_value *more = satu_onnx_binary(r, SATU_OP_LESS, own[LOOP_TURN], own[LOOP_LIMIT]);
  satu_onnx_add_output(r, satu_onnx_binary(r, SATU_OP_LOGICAL_AND, more, own[LOOP_GOES_ON]));
  satu_onnx_leave(r, frame);
  return frame ? frame->graph : 0;
}

void satu_onnx_end_loop(onnx_reader *r, onnx_loop *loop) {
  const onnx_frame *body = loop->frame;
  const int given = LOOP_OWN_VARIABLES + loop->count;
  onnx_value **next = loop->variables - LOOP_OWN_VARIABLES;
  next[LOOP_TURN] = satu_onnx_plus(r, loop->turn, 1);
  next[LOOP_GOES_ON] = loop->goes_on;
  for (int i = 0; i < given; i++) satu_onnx_add_output(r, next[i]);
  const int count = given + body->captured_count;
  for (int i = given; i < count && satu_onnx_ok(r); i++)
    onnx_add_port(r, true, r->b.module->graphs[body->graph].inputs[i].value);
  satu_onnx_leave(r, body);

  satu_operand *like = satu_onnx_take(r, (size_t)count, sizeof *like);
  onnx_value **in = satu_onnx_take_list(r, (size_t)count), **out = satu_onnx_take_list(r, (size_t)count);
  for (int i = 0; i < count && satu_onnx_ok(r); i++) {
    in[i] = i < given ? loop->initial[i] : body->captured[i - given];
    like[i] = satu_onnx_like(in[i]);
    if (i < given && (next[i]->rank != in[i]->rank || next[i]->type != in[i]->type))
      satu_onnx_need(r, "the rank and the type of a loop's variable, which change from turn to turn,");
    for (int k = 0; i < given && k < like[i].rank; k++)
      if (next[i]->dim[k] != like[i].dim[k]) like[i].dim[k] = ONNX_OPEN;
  }
  if (satu_onnx_ok(r)) {
    const int condition = onnx_loop_condition(r, like, count);
    satu_onnx_emit_many(r, SATU_OP_WHILE,
                        ONNX_SET({"cond_subgraph_index", condition}, {"body_subgraph_index", body->graph}), like, out,
                        count, in, count);
  }
  for (int i = 0; i < given; i++) next[i] = satu_onnx_ok(r) ? out[i] : &r->nothing;
}
