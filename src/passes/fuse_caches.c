// As a file spells it, attention over a cache reads two variables, calls a composite that gives new caches, and assigns
// those: three copies of the whole cache for each token. Where the variables start as zeros and serve nothing else,
// they become state tensors, and the five nodes one that updates them in place.
#include "ops/check.h"
#include "ops/control/control.h"
#include "ops/sequence/cached_attention.h"
#include "passes/passes.h"
#include "wire/flexbuffer.h"

// Per slot.
typedef struct {
  int unexplained;        // Uses of its handle.
  satu_node *initializer; // The assignment of zeros,
  satu_operand zeros;     // and their type and shape.
  const satu_graph *last_graph;
  const satu_node *last_assignment; // Of those checked so far.
} cache_facts;

static int caches_slot(const satu_module *module, const satu_value *handle) {
  const satu_operand *x = &handle->operand;
  if (x->type != SATU_RESOURCE || !x->data || satu_elements(x) != 1) return SATU_NONE;
  const int32_t slot = satu_read_i32(x->data, 0);
  return slot >= 0 && slot < module->slot_count && module->slots[slot].kind == SATU_SLOT_VARIABLE ? slot : SATU_NONE;
}

static bool caches_node_is(const satu_node *node, satu_op_id id) {
  return node->op && node->op->id == id && !node->problem;
}

static int caches_accessed(const satu_module *module, const satu_graph *graph, const satu_node *node, satu_op_id id) {
  return caches_node_is(node, id) ? caches_slot(module, &graph->values[node->in[0]]) : SATU_NONE;
}

// The five nodes. Of each pair, the first is for the keys and the second for the values.
typedef struct {
  satu_node *reads[2], *assignments[2];
  int slots[2];
  satu_cached_attention_options options;
} cache_match;

// Whether the node is the composite, with caches that come from variables and go back to them, and nowhere else.
static bool caches_match(const satu_module *module, const satu_graph *graph, const satu_node *node,
                         cache_match *match) {
  if (!caches_node_is(node, SATU_OP_STABLEHLO_COMPOSITE)) return false;
  const satu_call_options *call = SATU_NODE_OPTIONS(node, satu_call_options);
  satu_flex_map attributes;
  if (!satu_string_equal(call->composite_name, satu_string_of(SATU_CACHED_ATTENTION_NAME)) ||
      node->in_count != SATU_CACHED_INPUTS || node->out_count != 3 ||
      satu_flex_open(call->composite_attributes, &attributes, NULL) != SATU_OK)
    return false;
  for (int i = 0; i < 2; i++) {
    const int before = node->in[SATU_CACHED_KEY_CACHE + i], after = node->out[1 + i];
    satu_node *read = match->reads[i] = satu_graph_producer(graph, before, SATU_OP_READ_VARIABLE);
    satu_node *assignment = match->assignments[i] = satu_graph_sole_reader(graph, after, SATU_OP_ASSIGN_VARIABLE);
    if (!read || !assignment || assignment->in[1] != after || graph->values[before].readers != 1) return false;
    match->slots[i] = caches_accessed(module, graph, read, SATU_OP_READ_VARIABLE);
    if (match->slots[i] == SATU_NONE ||
        match->slots[i] != caches_accessed(module, graph, assignment, SATU_OP_ASSIGN_VARIABLE))
      return false;
  }
  const double given = satu_flex_number(&attributes, "scale", 0);
  match->options = (satu_cached_attention_options){.scale = given > 0 && given < 1e30 ? (float)given : 0,
                                                   .window = satu_flex_int(&attributes, "window", 0)};
  return match->slots[0] != match->slots[1] && match->options.scale > 0 && match->options.window >= 0;
}

static bool caches_are_zeros(const satu_graph *graph, int value, satu_operand *zeros) {
  const satu_node *fill = satu_graph_producer(graph, value, SATU_OP_FILL);
  if (!fill || fill->problem) return false;
  const satu_operand *sizes = &graph->values[fill->in[0]].operand, *filler = &graph->values[fill->in[1]].operand;
  *zeros = (satu_operand){.type = filler->type};
  return sizes->data && filler->data && (filler->type == SATU_FLOAT16 || filler->type == SATU_FLOAT32) &&
         satu_elements(filler) == 1 && memcmp(filler->data, &(float){0}, satu_bytes(filler)) == 0 &&
         satu_shape_from_values(sizes, zeros, NULL) == SATU_OK;
}

static void caches_gather_facts(const satu_module *module, cache_facts *facts) {
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++) {
    for (const satu_value *value = graph->values; value < graph->values + graph->value_count; value++)
      if (caches_slot(module, value) != SATU_NONE) facts[caches_slot(module, value)].unexplained += value->readers;
    cache_match match;
    for (int n = 0; n < graph->node_count; n++)
      if (caches_match(module, graph, &graph->nodes[n], &match))
        for (int i = 0; i < 2; i++) facts[match.slots[i]].unexplained -= 2;
  }
  // Only the first initializer is sure to come before every use.
  const satu_graph *graph = &module->graphs[module->initializers[0]];
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count && !graph->entry; node++) {
    const int slot = caches_accessed(module, graph, node, SATU_OP_ASSIGN_VARIABLE);
    if (slot == SATU_NONE || facts[slot].initializer || !caches_are_zeros(graph, node->in[1], &facts[slot].zeros))
      continue;
    facts[slot].initializer = node;
    facts[slot].unexplained--;
  }
}

// Nothing that could see a cache may come between its read and its assignment: neither another attention's read, nor,
// if called graphs use caches too, anything else.
static bool caches_can_fuse(const satu_module *module, const satu_graph *graph, bool calls_may_see,
                            cache_facts *facts) {
  cache_match match;
  for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (!caches_match(module, graph, node, &match)) continue;
    for (int i = 0; i < 2; i++) {
      cache_facts *known = &facts[match.slots[i]];
      const satu_value *read = &graph->values[node->in[SATU_CACHED_KEY_CACHE + i]];
      if (known->unexplained != 0 || !known->initializer || read->operand.type != known->zeros.type) return false;
      if (known->last_graph == graph && known->last_assignment > match.reads[i]) return false;
      if (calls_may_see && (match.reads[i] != node - 2 + i || match.assignments[i] != node + 1 + i)) return false;
      known->last_graph = graph;
      known->last_assignment = match.assignments[i];
    }
  }
  return true;
}

// Whether any graph that is called has such an attention itself. `called` has a flag for each graph.
static bool caches_are_in_callees(const satu_module *module, bool *called) {
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
      for (int i = 0, callee; (callee = satu_node_callee(node, i)) != SATU_NONE; i++) called[callee] = true;
  cache_match match;
  for (int g = 0; g < module->graph_count; g++)
    for (int n = 0; called[g] && n < module->graphs[g].node_count; n++)
      if (caches_match(module, &module->graphs[g], &module->graphs[g].nodes[n], &match)) return true;
  return false;
}

static void caches_fuse(const satu_module *module, satu_graph *graph, const cache_facts *facts) {
  cache_match match;
  for (satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
    if (!caches_match(module, graph, node, &match)) continue;
    node->op = satu_op_get(SATU_OP_CACHED_ATTENTION);
    node->name = node->op->name;
    node->out_count = 1;
    *SATU_NODE_OPTIONS(node, satu_cached_attention_options) = match.options;
    for (int i = 0; i < 2; i++) {
      satu_value *cache = &graph->values[node->in[SATU_CACHED_KEY_CACHE + i]];
      cache->operand = facts[match.slots[i]].zeros;
      cache->slot = match.slots[i];
      match.reads[i]->dead = match.assignments[i]->dead = facts[match.slots[i]].initializer->dead = true;
    }
  }
}

satu_status satu_fuse_caches(satu_module *module, satu_error *err) {
  if (module->initializer_count == 0) return SATU_OK;
  bool *called = SATU_TAKE(&module->region, bool, (size_t)module->graph_count);
  cache_facts *facts = called ? satu_allocate_zeroed((size_t)module->slot_count * sizeof *facts) : NULL;
  if (!facts) return satu_no_memory(err);
  caches_gather_facts(module, facts);
  const bool calls_may_see = caches_are_in_callees(module, called);
  bool fits = true; // Signatures share the caches, so it is all or none.
  for (int g = 0; g < module->graph_count; g++)
    fits &= caches_can_fuse(module, &module->graphs[g], calls_may_see, facts);
  for (int g = 0; g < module->graph_count && fits; g++) caches_fuse(module, &module->graphs[g], facts);
  for (int slot = 0; slot < module->slot_count; slot++)
    if (facts[slot].initializer && facts[slot].initializer->dead)
      module->slots[slot] =
          (satu_slot){.kind = SATU_SLOT_TENSOR, .name = module->slots[slot].name, .initial = facts[slot].zeros};
  for (int g = 0; g < module->graph_count; g++) satu_graph_tidy(&module->graphs[g]);
  satu_free(facts);
  return SATU_OK;
}
