// `for`, and the variable `loop`.
#include "text/template/syntax.h"

#ifndef SATU_CORE_ONLY

// As in Jinja, a loop's condition is tested on an item only once the loop, or a look ahead such as loop.last, gets
// there. The condition may thus depend on what earlier turns did.
typedef struct jinja_loop {
  const jinja_node *node;
  jinja_scope *scope;
  jinja_value items, untested;
  size_t index;
  int depth;
  jinja_value last_changed;
} jinja_loop;

// Whether the loop has an item at this index.
static bool jinja_loop_reaches(jinja_engine *e, jinja_loop *loop, size_t index) {
  while (index >= loop->items.size && loop->untested.size) {
    const jinja_value item = loop->untested.items[0];
    loop->untested = satu_jinja_part(loop->untested, 1, loop->untested.size);
    jinja_enter(e);
    jinja_scope *scope = satu_jinja_open_scope(e, loop->scope);
    satu_jinja_assign(e, scope, loop->node->target, item);
    if (satu_jinja_truth(satu_jinja_evaluate(e, scope, loop->node->condition)))
      satu_jinja_append(e, &loop->items, item);
    satu_jinja_close_scope(e, scope);
    jinja_leave(e);
  }
  return index < loop->items.size;
}

static jinja_flow jinja_run_loop(jinja_engine *e, jinja_scope *outer, const jinja_node *node, jinja_value iterable,
                                 int depth) {
  jinja_loop *loop = JINJA_NEW(e, jinja_loop);
  *loop = (jinja_loop){.node = node, .items = jinja_empty(JINJA_LIST), .depth = depth};
  if (node->condition || node->recursive) loop->scope = satu_jinja_capture_scope(outer);
  *(node->condition ? &loop->untested : &loop->items) = satu_jinja_list_of(e, iterable);
  bool finished_a_turn = false; // Jinja also runs `else` if every turn ended in `break` or `continue`.
  jinja_flow flow = JINJA_FINISHED;
  for (size_t index = 0; flow != JINJA_BROKE && jinja_loop_reaches(e, loop, index); index++) {
    loop->index = index;
    jinja_charge(e, 1);
    jinja_scope *scope = satu_jinja_open_scope(e, outer);
    satu_jinja_bind(e, scope, jinja_word("loop"), (jinja_value){.kind = JINJA_LOOP, .loop = loop});
    satu_jinja_assign(e, scope, node->target, loop->items.items[index]);
    flow = satu_jinja_execute(e, scope, node->body);
    finished_a_turn |= flow == JINJA_FINISHED;
    satu_jinja_close_scope(e, scope);
  }
  if (finished_a_turn) return JINJA_FINISHED;
  jinja_scope *scope = satu_jinja_open_scope(e, outer);
  flow = satu_jinja_execute(e, scope, node->otherwise);
  satu_jinja_close_scope(e, scope);
  return flow;
}

jinja_flow satu_jinja_execute_for(jinja_engine *e, jinja_scope *scope, const jinja_node *node) {
  return jinja_run_loop(e, scope, node, satu_jinja_evaluate(e, scope, node->subject), 0);
}

jinja_value satu_jinja_call_loop(jinja_engine *e, const jinja_loop *loop, const jinja_arguments *arguments) {
  if (!loop->node->recursive) jinja_raise(e, "only a loop that is marked 'recursive' can be called");
  if (arguments->positional.size != 1 || arguments->keywords.size) jinja_raise(e, "'loop' takes one argument");
  const size_t start = e->written;
  jinja_enter(e);
  jinja_run_loop(e, loop->scope, loop->node, arguments->positional.items[0], loop->depth + 1);
  jinja_leave(e);
  return satu_jinja_cut(e, start);
}

static int64_t jinja_loop_length(jinja_engine *e, jinja_loop *loop) {
  jinja_loop_reaches(e, loop, SIZE_MAX);
  return loop->items.size;
}

jinja_value satu_jinja_loop_attribute(jinja_engine *e, jinja_loop *loop, jinja_value name) {
  const size_t index = loop->index;
  if (jinja_spells(name, "index0")) return jinja_integer((int64_t)index);
  if (jinja_spells(name, "index")) return jinja_integer((int64_t)index + 1);
  if (jinja_spells(name, "first")) return jinja_bool(index == 0);
  if (jinja_spells(name, "last")) return jinja_bool(!jinja_loop_reaches(e, loop, index + 1));
  if (jinja_spells(name, "length")) return jinja_integer(jinja_loop_length(e, loop));
  if (jinja_spells(name, "revindex0")) return jinja_integer(jinja_loop_length(e, loop) - (int64_t)index - 1);
  if (jinja_spells(name, "revindex")) return jinja_integer(jinja_loop_length(e, loop) - (int64_t)index);
  if (jinja_spells(name, "previtem") && index > 0) return loop->items.items[index - 1];
  if (jinja_spells(name, "nextitem") && jinja_loop_reaches(e, loop, index + 1)) return loop->items.items[index + 1];
  if (jinja_spells(name, "depth0")) return jinja_integer(loop->depth);
  if (jinja_spells(name, "depth")) return jinja_integer(loop->depth + 1);
  return jinja_absent();
}

static jinja_value jinja_loop_cycle(jinja_engine *e, const jinja_call *call) {
  const jinja_value choices = call->rest.positional;
  if (!choices.size) jinja_raise(e, "'cycle' needs an argument");
  return choices.items[call->self.loop->index % choices.size];
}

static jinja_value jinja_loop_changed(jinja_engine *e, const jinja_call *call) {
  const jinja_value values = call->rest.positional;
  const bool changed = !satu_jinja_equal(e, call->self.loop->last_changed, values);
  if (changed) call->self.loop->last_changed = satu_jinja_tuple(e, values.items, values.size);
  return jinja_bool(changed);
}

const jinja_builtin satu_jinja_loop_methods[] = {
    {"cycle", jinja_loop_cycle, .variadic = true},
    {"changed", jinja_loop_changed, .variadic = true},
    {NULL},
};

#endif
