// Reads the nodes of a graph or a function, each through its row of operators.def, and keeps the names of their values.
#include "files/onnx/formula.h"
#include "ops/binary/function.h"
#include "ops/unary/function.h"

enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12, GRAPH_SPARSE = 15 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_TYPE = 4, NODE_ATTRIBUTE = 5, NODE_DOMAIN = 7, NODE_OVERLOAD = 8 };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT = 5, FUNCTION_NODE = 7, FUNCTION_OPSET = 9 };
enum { FUNCTION_DOMAIN = 10, FUNCTION_DEFAULT = 11, FUNCTION_OVERLOAD = 13 };
enum { MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25, OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { OWN_NAME = 1, INITIALIZER_NAME = 8, ATTRIBUTE_REFERENCE = 21 };

const onnx_operator satu_onnx_operators[] = {
#define ONNX_ROW(domain, name, opset, required, most, function, variant, flags) \
  {domain, name, opset, required, most, satu_onnx_read_##function, variant, flags},
#include "files/onnx/operators.def"
#undef ONNX_ROW
};
const size_t satu_onnx_operator_count = SATU_COUNT(satu_onnx_operators);

struct onnx_function {
  satu_string name, domain, overload;
  satu_vector message;
};

typedef struct {
  satu_vector message;
  satu_proto unseen; // The inputs whose producers have yet to be read.
  int waiter;        // The node that needs this one, or SATU_NONE.
  bool begun;
} onnx_pending;

typedef struct {
  satu_string name; // `data` is NULL for a free entry.
  onnx_value *value;
  satu_vector initializer; // It is read when it is first used.
  onnx_pending *producer;
  bool absent;            // An input that the caller of a function leaves out.
  const onnx_node *omits; // The node whose operator gives no such output here.
} onnx_name;

struct onnx_scope {
  onnx_scope *outer; // NULL for the main graph, and for a function.
  onnx_name *names;
  size_t mask;
  int opset;
  const onnx_node *call; // Of the function whose attributes nodes may refer to.
  satu_vector function;
};

// ---- Names ----

static onnx_name *onnx_entry(onnx_reader *r, const onnx_scope *scope, satu_string name) {
  for (size_t hash = (size_t)satu_string_hash(0, name); satu_onnx_step(r, 1 + name.size / 4); hash++) {
    onnx_name *entry = &scope->names[hash & scope->mask];
    if (!entry->name.data || satu_string_equal(entry->name, name)) return entry;
  }
  return NULL;
}

static void onnx_define(onnx_reader *r, onnx_name given) {
  onnx_name *entry = given.name.size > 0 ? onnx_entry(r, r->scope, given.name) : NULL;
  if (entry) *entry = given;
}

static onnx_value *onnx_look_up(onnx_reader *r, satu_string name) {
  for (const onnx_scope *scope = r->scope; scope && satu_onnx_ok(r); scope = scope->outer) {
    onnx_name *entry = onnx_entry(r, scope, name);
    if (!entry || !entry->name.data || entry->producer) continue;
    if (entry->omits)
      return satu_onnx_lack(r, "it reads an output of %s that is not implemented", entry->omits->op->name);
    if (entry->value || entry->absent) return entry->value;
    onnx_value *x = satu_onnx_tensor(r, entry->initializer);
    if (r->b.status == SATU_INVALID_MODEL) satu_error_prefix(r->b.err, "tensor \"%.*s\": ", ONNX_SHOWN(name));
    if (satu_onnx_ok(r) && (x->data || !r->frame->outer)) entry->value = x;
    return x;
  }
  return satu_onnx_invalid(r, "nothing gives \"%.*s\" a value before it is read", ONNX_SHOWN(name));
}

static void onnx_name_value(onnx_reader *r, const onnx_value *x, satu_string name) {
  if (x->home != r->frame) return;
  satu_value *value = &r->b.module->graphs[r->frame->graph].values[x->index];
  if (value->name.size == 0) value->name = name;
}

// ---- Blockers ----

// Turns the failure of one node or port into a blocker, so that reading can go on and find the others. What fails only
// because of an earlier guess is passed over. False if the reading must end.
static bool onnx_block(onnx_reader *r, satu_string what, bool guessed) {
  const bool lacks = r->b.status == SATU_UNSUPPORTED;
  if (r->stopped || !(lacks || (r->b.status == SATU_INVALID_MODEL && r->blocked))) return false;
  const bool listed = lacks && !(guessed && r->needs_facts);
  r->b.status = SATU_OK;
  r->needs_facts = false;
  if (!listed) return true;
  satu_module *module = r->b.module;
  satu_node *node = NULL;
  const char *problem = NULL, *name = NULL;
  satu_onnx_check(r, satu_module_name(module, satu_string_of(r->cause.text), &problem, r->b.err));
  if (satu_onnx_ok(r)) satu_onnx_check(r, satu_module_name(module, what, &name, r->b.err));
  if (satu_onnx_ok(r))
    satu_onnx_check(r,
                    satu_graph_add_node(module, &module->graphs[r->main_graph], &r->b.source, 0, 0, &node, r->b.err));
  if (!satu_onnx_ok(r)) return false;
  node->name = name;
  node->problem = problem;
  return r->blocked = true;
}

static onnx_value *onnx_guess(onnx_reader *r, const onnx_value *like) {
  satu_operand guess = satu_onnx_open_like(like ? like : &r->nothing);
  guess.quant = (satu_quant){0};

  onnx_value *x = satu_onnx_value(r, guess);
  if (satu_onnx_ok(r)) x->guessed = true;
  return x;
}

// ---- Nodes ----

// In a function, an attribute may stand for one of the call's, or else for the function's default.
static satu_vector onnx_resolve_attribute(onnx_reader *r, satu_vector attribute) {
  const satu_string reference = satu_onnx_text(r, attribute, ATTRIBUTE_REFERENCE);
  const onnx_node *call = r->scope->call;
  if (reference.size == 0 || !call) return attribute;
  for (int i = 0; i < call->attribute_count && satu_onnx_step(r, 1 + reference.size); i++)
    if (satu_string_equal(call->attributes[i].name, reference)) return call->attributes[i].message;
  satu_proto_field field;
  for (satu_proto rest = {.rest = r->scope->function}; satu_onnx_next(r, &rest, FUNCTION_DEFAULT, &field);)
    if (satu_onnx_step(r, reference.size) && satu_string_equal(satu_onnx_text(r, field.bytes, OWN_NAME), reference))
      return field.bytes;
  return (satu_vector){0};
}

// All but its inputs. NULL after a failure.
static onnx_node *onnx_parse_node(onnx_reader *r, satu_vector message) {
  const size_t inputs = (size_t)satu_onnx_count_fields(r, message, NODE_INPUT),
               outputs = (size_t)satu_onnx_count_fields(r, message, NODE_OUTPUT);
  onnx_node *n = satu_onnx_take(r, 1, sizeof *n);
  if (!n) return NULL;
  *n = (onnx_node){.opset = r->scope->opset,
                   .in = satu_onnx_take_list(r, satu_max_size(inputs, ONNX_USUAL_PORTS)),
                   .out = satu_onnx_take_list(r, satu_max_size(outputs, ONNX_USUAL_PORTS)),
                   .out_names = satu_onnx_take(r, outputs + 1, sizeof *n->out_names),
                   .attributes = satu_onnx_take(r, (size_t)satu_onnx_count_fields(r, message, NODE_ATTRIBUTE) + 1,
                                                sizeof *n->attributes)};
  satu_proto_field field;
  for (satu_proto rest = {.rest = message}; satu_onnx_next(r, &rest, NODE_OUTPUT, &field);)
    n->out_names[n->out_count++] = satu_proto_text(&field);
  for (satu_proto rest = {.rest = message}; satu_onnx_next(r, &rest, NODE_ATTRIBUTE, &field);) {
    const onnx_attribute attribute = {.name = satu_onnx_text(r, field.bytes, OWN_NAME),
                                      .message = onnx_resolve_attribute(r, field.bytes)};
    if (attribute.message.data) n->attributes[n->attribute_count++] = attribute;
  }
  return satu_onnx_ok(r) ? n : NULL;
}

static void onnx_find_inputs(onnx_reader *r, satu_vector message, onnx_node *n) {
  satu_proto_field field;
  int count = 0;
  for (satu_proto rest = {.rest = message}; satu_onnx_next(r, &rest, NODE_INPUT, &field); count++) {
    n->in[count] = field.bytes.count > 0 ? onnx_look_up(r, satu_proto_text(&field)) : NULL;
    if (n->in[count]) n->in_count = count + 1;
  }
}

static bool onnx_is_standard(satu_string domain) { return domain.size == 0 || satu_onnx_is(domain, "ai.onnx"); }

static void onnx_apply(onnx_reader *r, onnx_node *n) {
  const onnx_operator *op = n->op;
  if (!*op->domain && (n->opset < op->first_opset || n->opset > ONNX_NEWEST_OPSET))
    satu_onnx_lack(r, "it is implemented for opsets %d to %d, and not for %d", op->first_opset, ONNX_NEWEST_OPSET,
                   n->opset);
  if (n->in_count > op->most_inputs) satu_onnx_lack(r, "more than %d inputs are not implemented", op->most_inputs);
  for (int i = 0; i < satu_max(op->flags & ONNX_ALL_INPUTS ? n->in_count : 0, op->required_inputs); i++)
    if (!n->in[i]) satu_onnx_invalid(r, "its input %d is missing", i);
  if (!satu_onnx_ok(r)) return;
  onnx_value *first = n->in[0];
  const bool on_bytes = op->flags & ONNX_MOVES && first && first->scaled && first->scaled->quant.count == 1 &&
                        first->scaled->type == SATU_INT8 && (n->out_count == 1 || op->read == satu_onnx_read_split);
  if (on_bytes) n->in[0] = first->scaled;
  n->out[0] = op->read(r, n);
  n->in[0] = first;
  for (int i = 0; on_bytes && i < n->out_count; i++)
    if (n->out[i]) n->out[i] = satu_onnx_dress(r, n->out[i], first->type);
  for (int i = 0; i < n->attribute_count; i++)
    if (!n->attributes[i].used)
      satu_onnx_lack(r, "the attribute %.*s is not implemented", ONNX_SHOWN(n->attributes[i].name));

  satu_type half = SATU_TYPE_NONE;
  for (int i = n->in_count - 1; i >= 0 && !(op->flags & ONNX_OWN_TYPES); i--)
    if (n->in[i] && n->in[i]->half) half = n->in[i]->half;
  for (int i = 0; i < n->out_count && satu_onnx_ok(r); i++) {
    if (n->out[i] && !n->out[i]->origin && (n->out[i]->data || n->out[i]->home == r->frame)) n->out[i]->origin = n;
    if (n->out[i] && n->out[i]->type == SATU_FLOAT32 && half) n->out[i]->half = half;
  }
}

static void onnx_call(onnx_reader *r, satu_vector function, onnx_node *n);

static void onnx_dispatch(onnx_reader *r, satu_vector message,
                          onnx_node *n) { // NOLINT(misc-no-recursion): r->depth bounds it.
  const satu_string type = satu_onnx_text(r, message, NODE_TYPE), domain = satu_onnx_text(r, message, NODE_DOMAIN);
  const satu_string overload = satu_onnx_text(r, message, NODE_OVERLOAD);
  for (int i = 0; i < r->function_count && satu_onnx_step(r, 1 + (type.size + domain.size + overload.size) / 32); i++) {
    const onnx_function *f = &r->functions[i];
    if (!satu_string_equal(f->name, type) || !satu_string_equal(f->domain, domain) ||
        !satu_string_equal(f->overload, overload))
      continue;
    onnx_call(r, f->message, n);
    return;
  }
  for (const onnx_operator *op = satu_onnx_operators; op < satu_onnx_operators + satu_onnx_operator_count && !n->op;
       op++)
    if (type.size > 0 && op->name[0] == type.data[0] && satu_onnx_is(type, op->name) &&
        (*op->domain ? satu_onnx_is(domain, op->domain) : onnx_is_standard(domain)))
      n->op = op;
  satu_module *module = r->b.module;
  const char **listed =
      satu_onnx_ok(r) ? (const char **)SATU_APPEND(module, module->stored_operators, module->stored_operator_count)
                      : NULL;
  if (listed && n->op) *listed = n->op->name;
  if (listed && !n->op) satu_onnx_check(r, satu_module_name(module, type, listed, r->b.err));
  if (!listed && satu_onnx_ok(r)) satu_onnx_check(r, satu_no_memory(r->b.err));
  if (n->op)
    onnx_apply(r, n);
  else if (onnx_is_standard(domain))
    satu_onnx_lack(r, "not implemented");
  else
    satu_onnx_lack(r, "an operator of the domain %.*s that is not implemented", ONNX_SHOWN(domain));
}

static void onnx_read_node(onnx_reader *r, satu_vector message, int index) { // NOLINT(misc-no-recursion)
  const satu_node outer = r->b.source;
  // The nodes of a function count as its call.
  if (!r->scope->call) r->b.source = (satu_node){.source_graph = r->frame->graph, .source_index = index};
  const satu_string type = satu_onnx_text(r, message, NODE_TYPE);
  onnx_node *n = onnx_parse_node(r, message);
  if (!n) return;
  onnx_find_inputs(r, message, n);
  if (satu_onnx_ok(r)) onnx_dispatch(r, message, n);
  bool guessed = false;
  for (int i = 0; i < n->in_count; i++) guessed |= n->in[i] && n->in[i]->guessed;
  if (!satu_onnx_ok(r) && !onnx_block(r, type, guessed)) {
    satu_error_prefix(r->b.err, "operator %d (%.*s): ", index, ONNX_SHOWN(type));
    return;
  }
  for (int i = 0; i < n->out_count; i++) {
    onnx_value *x = n->out[i];
    // Nothing that follows a blocker is kept, since a guess could make it look invalid.
    if (r->blocked && (guessed || !x || x == &r->nothing)) x = onnx_guess(r, x && x != &r->nothing ? x : n->in[0]);
    onnx_define(r, (onnx_name){.name = n->out_names[i], .value = x, .omits = x || !n->op ? NULL : n, .absent = !x});
    if (x) onnx_name_value(r, x, n->out_names[i]);
  }
  r->b.source = outer;
}

// Some tools leave the nodes out of order, so each waits for those that make its inputs.
static void onnx_read_nodes(onnx_reader *r, onnx_pending *nodes, int count) { // NOLINT(misc-no-recursion)
  for (int next = 0; next < count && satu_onnx_ok(r); next++) {
    if (nodes[next].begun) continue;
    nodes[next].begun = true;
    for (int at = next; at != SATU_NONE && satu_onnx_ok(r);) {
      satu_proto_field input;
      if (!satu_onnx_next(r, &nodes[at].unseen, NODE_INPUT, &input)) {
        onnx_read_node(r, nodes[at].message, at);
        at = nodes[at].waiter;
        continue;
      }
      const onnx_name *entry = onnx_entry(r, r->scope, satu_proto_text(&input));
      if (!entry || !entry->producer || entry->producer->begun) continue;
      entry->producer->begun = true;
      entry->producer->waiter = at;
      at = (int)(entry->producer - nodes);
    }
  }
}

// ---- Graphs and functions ----

// Makes `scope` the present one, with the outputs of the nodes in field `number` and room for `others` names.
static onnx_pending *onnx_open_scope(onnx_reader *r, onnx_scope *scope, satu_vector message, uint32_t number,
                                     size_t others, int *count) {
  if (++r->depth > SATU_MAX_NESTING && satu_onnx_ok(r))
    satu_onnx_check(
        r, satu_fail(r->b.err, SATU_UNSUPPORTED, "graphs and functions nest past the limit of %d", SATU_MAX_NESTING));
  r->scope = scope;
  onnx_pending *nodes = satu_onnx_take(r, (size_t)satu_onnx_count_fields(r, message, number) + 1, sizeof *nodes);
  satu_proto_field field;
  *count = 0;
  for (satu_proto rest = {.rest = message}; satu_onnx_next(r, &rest, number, &field);) {
    nodes[(*count)++] = (onnx_pending){.message = field.bytes, .unseen = {.rest = field.bytes}, .waiter = SATU_NONE};
    others += (size_t)satu_onnx_count_fields(r, field.bytes, NODE_OUTPUT);
  }
  while (scope->mask < others + others / 2 + 1) scope->mask = 2 * scope->mask + 1;
  scope->names = satu_onnx_take(r, scope->mask + 1, sizeof *scope->names);
  for (int i = 0; i < *count; i++)
    for (satu_proto rest = nodes[i].unseen; satu_onnx_next(r, &rest, NODE_OUTPUT, &field);)
      onnx_define(r, (onnx_name){.name = satu_proto_text(&field), .producer = &nodes[i]});
  return nodes;
}

static void onnx_close_scope(onnx_reader *r, onnx_scope *outer) {
  r->scope = outer;
  r->depth--;
}

static int onnx_opset(onnx_reader *r, satu_vector message, uint32_t number, int opset) {
  satu_proto_field field;
  for (satu_proto rest = {.rest = message}; satu_onnx_next(r, &rest, number, &field);)
    if (onnx_is_standard(satu_onnx_text(r, field.bytes, OPSET_DOMAIN)))
      opset = (int)satu_min_size(satu_onnx_field(r, field.bytes, OPSET_VERSION).value, INT16_MAX);
  return opset;
}

static void onnx_call(onnx_reader *r, satu_vector function, onnx_node *n) { // NOLINT(misc-no-recursion)
  onnx_scope *outer = r->scope;
  onnx_scope scope = {.opset = onnx_opset(r, function, FUNCTION_OPSET, outer->opset), .call = n, .function = function};
  int count, i = 0;
  onnx_pending *nodes = onnx_open_scope(r, &scope, function, FUNCTION_NODE,
                                        (size_t)satu_onnx_count_fields(r, function, FUNCTION_INPUT), &count);
  satu_proto_field field;
  for (satu_proto rest = {.rest = function}; satu_onnx_next(r, &rest, FUNCTION_INPUT, &field); i++)
    onnx_define(
        r, (onnx_name){.name = satu_proto_text(&field), .value = i < n->in_count ? n->in[i] : NULL, .absent = true});
  onnx_read_nodes(r, nodes, count);
  i = 0;
  for (satu_proto rest = {.rest = function}; i < n->out_count && satu_onnx_next(r, &rest, FUNCTION_OUTPUT, &field); i++)
    if (satu_onnx_wants(n, i)) n->out[i] = onnx_look_up(r, satu_proto_text(&field));
  onnx_close_scope(r, outer);
}

static onnx_pending *onnx_open_graph(onnx_reader *r, onnx_scope *scope, satu_vector graph, int *count) {
  const size_t others = (size_t)satu_onnx_count_fields(r, graph, GRAPH_INPUT) +
                        (size_t)satu_onnx_count_fields(r, graph, GRAPH_INITIALIZER);
  onnx_pending *nodes = onnx_open_scope(r, scope, graph, GRAPH_NODE, others, count);
  satu_proto_field field;
  for (satu_proto rest = {.rest = graph}; satu_onnx_next(r, &rest, GRAPH_INITIALIZER, &field);)
    onnx_define(r, (onnx_name){.name = satu_onnx_text(r, field.bytes, INITIALIZER_NAME), .initializer = field.bytes});
  if (satu_onnx_count_fields(r, graph, GRAPH_SPARSE) > 0) satu_onnx_lack(r, "sparse initializers are not implemented");
  return nodes;
}

static onnx_value *onnx_find_output(onnx_reader *r, satu_vector info) {
  const satu_string name = satu_onnx_text(r, info, OWN_NAME);
  onnx_value *x = onnx_look_up(r, name);
  return x ? x : satu_onnx_invalid(r, "its output \"%.*s\" is absent", ONNX_SHOWN(name));
}

onnx_value **satu_onnx_subgraph(onnx_reader *r, satu_vector graph, onnx_value *const *in, int in_count,
                                int *out_count) {
  onnx_scope *outer = r->scope;
  onnx_scope scope = {.outer = outer, .opset = outer->opset, .call = outer->call, .function = outer->function};
  int count, i = 0;
  if (satu_onnx_count_fields(r, graph, GRAPH_INPUT) < in_count)
    satu_onnx_invalid(r, "its graph needs %d inputs", in_count);
  onnx_pending *nodes = onnx_open_graph(r, &scope, graph, &count);
  satu_proto_field field;
  for (satu_proto rest = {.rest = graph}; i < in_count && satu_onnx_next(r, &rest, GRAPH_INPUT, &field); i++)
    onnx_define(r, (onnx_name){.name = satu_onnx_text(r, field.bytes, OWN_NAME), .value = in[i]});
  onnx_read_nodes(r, nodes, count);
  onnx_value **out = satu_onnx_take_list(r, (size_t)satu_onnx_count_fields(r, graph, GRAPH_OUTPUT) + 1);
  *out_count = 0;
  for (satu_proto rest = {.rest = graph}; satu_onnx_next(r, &rest, GRAPH_OUTPUT, &field);)
    out[(*out_count)++] = onnx_find_output(r, field.bytes);
  onnx_close_scope(r, outer);
  return out;
}

// ---- The main graph ----

static void onnx_name_port(onnx_reader *r, bool output, satu_string name) {
  if (!satu_onnx_ok(r)) return;
  satu_graph *graph = &r->b.module->graphs[r->main_graph];
  satu_port *port = output ? &graph->outputs[graph->output_count - 1] : &graph->inputs[graph->input_count - 1];
  graph->values[port->value].name = name;
  satu_onnx_check(r, satu_module_name(r->b.module, name, &port->name, r->b.err));
}

static bool onnx_block_port(onnx_reader *r, const char *side, satu_string name) {
  satu_error label;
  satu_error_set(&label, "%s %.*s", side, ONNX_SHOWN(name));
  return onnx_block(r, satu_string_of(label.text), false);
}

static void onnx_main_input(onnx_reader *r, satu_vector info) {
  const satu_string name = satu_onnx_text(r, info, OWN_NAME);
  const onnx_name *entry = onnx_entry(r, r->scope, name);
  if (!entry || entry->initializer.data) return; // Old files list their weights as inputs.
  satu_operand like = satu_onnx_declared(r, info);
  if (like.rank < 0) satu_onnx_need(r, "its rank");
  const bool lacks = !satu_onnx_ok(r);
  if (lacks && !onnx_block_port(r, "input", name)) return;
  if (lacks) like = (satu_operand){.type = SATU_FLOAT32};
  onnx_value *x = satu_onnx_add_input(r, like);
  onnx_name_port(r, false, name);
  onnx_define(r, (onnx_name){.name = name, .value = lacks ? onnx_guess(r, NULL) : satu_onnx_widen(r, x)});
}

static void onnx_main_output(onnx_reader *r, satu_vector info) {
  const satu_string name = satu_onnx_text(r, info, OWN_NAME);
  onnx_value *x = onnx_find_output(r, info);
  if (!satu_onnx_ok(r) && onnx_block_port(r, "output", name)) x = onnx_guess(r, NULL);
  if (x->half) x = satu_onnx_cast(r, x, x->half);
  // A written model names its ports by their values, so each needs a value of its own.
  const satu_value *value = x->home && satu_onnx_ok(r) ? &r->b.module->graphs[r->main_graph].values[x->index] : NULL;
  if (!x->guessed && (!value || (value->name.size > 0 && !satu_string_equal(value->name, name)))) {
    onnx_value *shape = satu_onnx_shape(r, x);
    r->keeps_nodes = true;
    x = satu_onnx_emit(r, SATU_OP_RESHAPE, NULL, satu_onnx_like(x), ONNX_LIST(x, shape));
    r->keeps_nodes = false;
  }
  satu_onnx_add_output(r, x);
  onnx_name_port(r, true, name);
}

void satu_onnx_main_graph(onnx_reader *r, satu_vector model) {
  satu_proto_field field;
  r->functions = satu_onnx_take(r, (size_t)satu_onnx_count_fields(r, model, MODEL_FUNCTION) + 1, sizeof *r->functions);
  for (satu_proto rest = {.rest = model}; satu_onnx_next(r, &rest, MODEL_FUNCTION, &field);)
    r->functions[r->function_count++] = (onnx_function){.name = satu_onnx_text(r, field.bytes, FUNCTION_NAME),
                                                        .domain = satu_onnx_text(r, field.bytes, FUNCTION_DOMAIN),
                                                        .overload = satu_onnx_text(r, field.bytes, FUNCTION_OVERLOAD),
                                                        .message = field.bytes};
  const satu_vector graph = satu_onnx_field(r, model, MODEL_GRAPH).bytes;
  onnx_scope scope = {.opset = onnx_opset(r, model, MODEL_OPSET, 0)};
  if (!graph.data) satu_onnx_invalid(r, "the ONNX file has no graph");
  if (satu_onnx_count_fields(r, model, MODEL_OPSET) == 0)
    satu_onnx_invalid(r, "the ONNX file names no opset: it may be cut short");
  if (!satu_onnx_enter(r)) return;
  int count;
  onnx_pending *nodes = onnx_open_graph(r, &scope, graph, &count);
  for (satu_proto rest = {.rest = graph}; satu_onnx_next(r, &rest, GRAPH_INPUT, &field);)
    onnx_main_input(r, field.bytes);
  onnx_read_nodes(r, nodes, count);
  for (satu_proto rest = {.rest = graph}; satu_onnx_next(r, &rest, GRAPH_OUTPUT, &field);)
    onnx_main_output(r, field.bytes);
  onnx_close_scope(r, NULL);
}
