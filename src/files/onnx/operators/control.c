// If, Loop and Scan.
#include "files/onnx/formula.h"

enum { VALUE_GRAPH = 6 };

onnx_value *satu_onnx_store(onnx_reader *r, onnx_value *list, onnx_value *index, onnx_value *item) {
  onnx_value *start = satu_onnx_join(
      r,
      ONNX_LIST(index, satu_onnx_fill(r, satu_onnx_flatten(r, satu_onnx_index(r, item->rank)), satu_onnx_index(r, 0))));
  return satu_onnx_emit(r, SATU_OP_DYNAMIC_UPDATE_SLICE, NULL, satu_onnx_like(list),
                        ONNX_LIST(list, satu_onnx_unsqueeze(r, item, 0), start));
}

static onnx_value **onnx_read_body(onnx_reader *r, const onnx_node *n, const char *name, onnx_value *const *in,
                                   int in_count, int out_count) {
  int count = 0;
  onnx_value **out = satu_onnx_subgraph(r, satu_onnx_message(r, n, name, VALUE_GRAPH), in, in_count, &count);
  if (count < out_count) satu_onnx_invalid(r, "its %s has %d outputs, but needs %d", name, count, out_count);
  return satu_onnx_ok(r) ? out : NULL;
}

// ---- If ----

static const char *const onnx_branch_names[] = {"then_branch", "else_branch"};

// A value has one rank, so of two branches that differ in theirs only one can be kept. Exporters write a squeeze so,
// for an axis whose size they do not know, and the rest of the model suits the first branch. The run fails if the
// condition asks for the other.
static onnx_value *onnx_first_branch_only(onnx_reader *r, onnx_node *n, onnx_value *condition) {
  onnx_value **out = onnx_read_body(r, n, onnx_branch_names[0], NULL, 0, n->out_count);
  onnx_value *chosen = satu_onnx_minus(r, 1, satu_onnx_cast(r, condition, SATU_INT32));
  for (int i = 0; out && i < n->out_count; i++) {
    n->out[i] = satu_onnx_gather(r, satu_onnx_unsqueeze(r, out[i], 0), chosen, 0, 0);
    const satu_graph *graph = &r->b.module->graphs[r->frame->graph];
    if (satu_onnx_ok(r) && !n->out[i]->data)
      graph->nodes[graph->node_count - 1].name = "If, whose else branch has another rank and is not implemented";
  }
  return n->out[0];
}

onnx_value *satu_onnx_read_if(onnx_reader *r, onnx_node *n) {
  onnx_value *condition = satu_onnx_single(r, n->in[0]), **out[2];
  const int count = n->out_count;
  ONNX_REQUIRE(r, satu_onnx_has(r, n, onnx_branch_names[0]) && satu_onnx_has(r, n, onnx_branch_names[1]),
               "a branch is missing");
  if (condition->data) {
    out[0] = onnx_read_body(r, n, onnx_branch_names[satu_onnx_known(condition, 0) == 0], NULL, 0, count);
    for (int i = 0; out[0] && i < count; i++) n->out[i] = out[0][i];
    return n->out[0];
  }
  onnx_frame *frames[2];
  for (int side = 0; side < 2; side++) {
    frames[side] = satu_onnx_enter(r);
    out[side] = onnx_read_body(r, n, onnx_branch_names[side], NULL, 0, count);
    for (int i = 0; out[side] && i < count; i++) satu_onnx_add_output(r, out[side][i]);
    satu_onnx_leave(r, frames[side]);
  }
  satu_operand *like = satu_onnx_take(r, (size_t)count + 1, sizeof *like);
  if (!like || !out[0] || !out[1]) return NULL;
  for (int i = 0; i < count; i++) {
    const onnx_value *a = out[0][i], *b = out[1][i];
    ONNX_REQUIRE(r, a->type == b->type, "its branches give output %d different types", i);
    if (a->rank != b->rank) return onnx_first_branch_only(r, n, condition);
    like[i] = satu_onnx_like(a);
    for (int k = 0; k < a->rank; k++)
      if (a->dim[k] != b->dim[k]) like[i].dim[k] = ONNX_OPEN;
  }
  satu_onnx_branch(r, condition, frames, like, n->out, count);
  for (int i = 0; i < count && satu_onnx_ok(r); i++) n->out[i]->half = out[0][i]->half;
  return n->out[0];
}

// ---- Loop and Scan ----

// The list that gathers one output of the body is a variable, whose type and rank only the body tells. So it joins the
// loop after the body has been read. With a number of turns it has its length from the start, and otherwise it grows.
static void onnx_gather_turns(onnx_reader *r, onnx_loop *loop, onnx_value *item, onnx_value *turns) {
  onnx_frame *body = r->frame;
  int64_t sizes[SATU_MAX_RANK] = {0};
  for (int i = 0; i < item->rank; i++) sizes[i] = satu_max(item->dim[i], 0);
  satu_onnx_leave(r, body);
  onnx_value *shape = satu_onnx_join(
      r, ONNX_LIST(turns ? turns : satu_onnx_index(r, 0), satu_onnx_vector(r, SATU_INT32, sizes, item->rank)));
  onnx_value *empty = satu_onnx_fill(r, shape, satu_onnx_zero(r, item));
  r->frame = body;
  satu_operand like = satu_onnx_like(empty);
  if (!turns) like.dim[0] = ONNX_OPEN;
  for (int i = 0; i + 1 < like.rank; i++) like.dim[1 + i] = item->dim[i];
  onnx_value *list = satu_onnx_add_variable(r, loop, empty, like), *next;
  if (turns && satu_onnx_elements(item) != ONNX_OPEN)
    next = satu_onnx_store(r, list, loop->turn, item);
  else if (turns)
    next = satu_onnx_emit(r, SATU_OP_LIST_SET, NULL, like, ONNX_LIST(list, loop->turn, item));
  else
    next = satu_onnx_emit(r, SATU_OP_LIST_PUSH, NULL, like, ONNX_LIST(list, item));
  if (satu_onnx_ok(r)) loop->variables[loop->count - 1] = next;
}

static void onnx_pass_halves(onnx_value **to, onnx_value *const *from, int count) {
  for (int i = 0; from && i < count; i++) to[i]->half = from[i]->half;
}

static onnx_value *onnx_finish_loop(onnx_reader *r, onnx_node *n, onnx_loop *loop, onnx_value **out,
                                    onnx_value *turns) {
  const int carried = loop->count;
  for (int i = 0; out && i < carried; i++) loop->variables[i] = out[i];
  for (int i = carried; out && i < n->out_count; i++) onnx_gather_turns(r, loop, out[i], turns);
  satu_onnx_end_loop(r, loop);
  for (int i = 0; i < n->out_count && satu_onnx_ok(r); i++) n->out[i] = loop->variables[i];
  if (satu_onnx_ok(r)) onnx_pass_halves(n->out, out, n->out_count);
  return n->out[0];
}

onnx_value *satu_onnx_read_loop(onnx_reader *r, onnx_node *n) {
  const int carried = (int)satu_max(n->in_count - 2, 0);
  for (int i = 0; i < carried; i++) ONNX_REQUIRE(r, n->in[2 + i], "its input %d is missing", 2 + i);
  onnx_value *limit = n->in[0] ? satu_onnx_single(r, satu_onnx_narrow(r, n->in[0])) : satu_onnx_index(r, INT32_MAX);
  onnx_value **in = satu_onnx_take_list(r, (size_t)carried + 2);
  onnx_loop loop;
  if (!satu_onnx_begin_loop(r, &loop, limit, n->in[1] ? satu_onnx_single(r, n->in[1]) : NULL, 0, n->in + 2, carried))
    return NULL;
  in[0] = satu_onnx_cast(r, loop.turn, SATU_INT64);
  in[1] = satu_onnx_number(r, SATU_BOOL, 1); // As it is in every turn.
  for (int i = 0; i < carried; i++) in[2 + i] = loop.variables[i];
  onnx_pass_halves(in + 2, n->in + 2, carried);
  onnx_value **out = onnx_read_body(r, n, "body", in, carried + 2, 1 + (int)satu_max(n->out_count, carried));
  if (out) loop.goes_on = satu_onnx_single(r, out[0]);
  const bool counted =
      n->in[0] && satu_onnx_known(loop.goes_on, 0) == 1 && (!n->in[1] || satu_onnx_known(n->in[1], 0) == 1);
  onnx_frame *body = r->frame;
  satu_onnx_leave(r, body);
  onnx_value *turns = counted ? satu_onnx_clamp(r, limit, satu_onnx_index(r, 0), NULL) : NULL;
  r->frame = body;
  return onnx_finish_loop(r, n, &loop, out ? out + 1 : NULL, turns);
}

static int64_t onnx_scan_setting(onnx_reader *r, const onnx_node *n, const char *name, int index) {
  const onnx_integers list = satu_onnx_ints(r, n, name);
  return index < list.count ? satu_clamp(list.at[index], -INT32_MAX, INT32_MAX) : 0;
}

onnx_value *satu_onnx_read_scan(onnx_reader *r, onnx_node *n) {
  const int64_t scanned = satu_onnx_int(r, n, "num_scan_inputs", 0);
  ONNX_REQUIRE(r, scanned > 0 && scanned <= n->in_count, "it scans %lld of %d inputs", (long long)scanned, n->in_count);
  const int carried = n->in_count - (int)scanned;
  onnx_value *turns = satu_onnx_size(r, n->in[carried], (int)onnx_scan_setting(r, n, "scan_input_axes", 0));
  onnx_value **in = satu_onnx_take_list(r, (size_t)n->in_count);
  onnx_loop loop;
  if (!satu_onnx_begin_loop(r, &loop, turns, NULL, carried, n->in, carried)) return NULL;
  for (int i = 0; i < carried; i++) in[i] = loop.variables[i];
  for (int i = 0; i < scanned; i++) {
    onnx_value *at = onnx_scan_setting(r, n, "scan_input_directions", i)
                         ? satu_onnx_sub(r, satu_onnx_plus(r, turns, -1), loop.turn)
                         : loop.turn;
    in[carried + i] =
        satu_onnx_gather(r, n->in[carried + i], at, (int)onnx_scan_setting(r, n, "scan_input_axes", i), 0);
  }
  onnx_pass_halves(in, n->in, n->in_count);
  onnx_finish_loop(r, n, &loop, onnx_read_body(r, n, "body", in, n->in_count, (int)satu_max(n->out_count, carried)),
                   turns);
  satu_onnx_ignore(r, n, "scan_output_directions");
  satu_onnx_ignore(r, n, "scan_output_axes");
  for (int i = carried; i < n->out_count && satu_onnx_ok(r); i++) {
    if (onnx_scan_setting(r, n, "scan_output_directions", i - carried))
      n->out[i] = satu_onnx_slice(r, n->out[i], 0, -1, -ONNX_END, -1);
    n->out[i] = satu_onnx_move(r, n->out[i], 0, (int)onnx_scan_setting(r, n, "scan_output_axes", i - carried));
  }
  return n->out[0];
}
