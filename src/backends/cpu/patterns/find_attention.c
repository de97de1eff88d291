// Finds attention from its softmax, however an exporter has spelled it.
//
// Exporters differ in where they reshape and transpose, in which way round they multiply, and in how they repeat the
// keys of grouped heads. None of that changes the loops: over heads, queries, keys and the two depths. So the search
// keeps a nest of those, follows it along the edges from the softmax to both products and on past the transposes around
// them, and ends with the steps by which each loop walks the tensors that are really in memory.
#include "backends/cpu/lower/attention/attention.h"
#include "backends/cpu/lower/epilogue.h"
#include "ops/binary/binary.h"
#include "ops/binary/select.h"
#include "ops/nn/batch_matmul.h"

enum { ROLE_ROWS, ROLE_KEYS, ROLE_DEPTH, ROLE_VALUE_DEPTH, ROLE_COUNT };
enum { FIND_MOST_MOVES = 8, FIND_MOST_BETWEEN = 16 }; // For each of four arrays, and from product to product.

// The search so far. It is copied wherever a way may lead nowhere.
typedef struct {
  const satu_lowering *l;
  satu_attention_pattern a;
  satu_nest nest;
  bool takes_factor; // Of the keys.
} attention_search;

static void find_note(attention_search *s, const satu_bound_node *node) {
  s->a.pattern.nodes[s->a.pattern.count++] = node;
}

static bool find_is_product(const satu_bound_node *node) {
  const satu_op_id id = node->view.op->id;
  return (id == SATU_OP_BATCH_MATMUL || id == SATU_OP_BATCH_MATMUL_V2) &&
         node->view.in[0].type == node->view.out[0].type && node->view.family != SATU_DYNAMIC_RANGE &&
         satu_elements(&node->view.in[0]) > 0;
}

// The steps of one operand of a product, or of its result as side 2.
typedef struct {
  size_t row, depth, column;
} find_steps;

static find_steps find_steps_of(const satu_batch_matmul_params *p, int side) {
  if (side == 2) return (find_steps){.row = p->columns, .column = 1};
  if (side == 0)
    return p->options.adj_x ? (find_steps){.row = 1, .depth = p->rows} : (find_steps){.row = p->depth, .depth = 1};
  return p->options.adj_y ? (find_steps){.depth = 1, .column = p->depth}
                          : (find_steps){.depth = p->columns, .column = 1};
}

// From one side of a product, which is not broadcast, to another. An axis that the second lacks has the step 0.
static satu_layout find_across(const satu_batch_matmul_params *p, int from, int to) {
  const find_steps own = find_steps_of(p, from), steps = find_steps_of(p, to);
  satu_layout layout = {.rank = 0};
  for (int outer = 0; outer < 2; outer++) {
    if (own.row && (own.row > 1) == outer) satu_layout_add(&layout, p->rows, steps.row);
    if (own.depth && (own.depth > 1) == outer) satu_layout_add(&layout, p->depth, steps.depth);
    if (own.column && (own.column > 1) == outer) satu_layout_add(&layout, p->columns, steps.column);
  }
  const size_t matrix = (to == 1 ? p->depth : p->rows) * (to == 0 ? p->depth : p->columns);
  for (size_t axis = (size_t)p->batch_rank, dense = 1; axis-- > 0; dense *= p->batch_dim[axis])
    satu_layout_add(&layout, p->batch_dim[axis],
                    matrix * (to == 2   ? dense
                              : to == 0 ? p->left_step[axis]
                                        : p->right_step[axis]));
  return layout;
}

// NULL unless the role has exactly one loop.
static const satu_nest_loop *find_loop(const satu_nest *nest, int role) {
  const satu_nest_loop *found = NULL;
  for (const satu_nest_loop *loop = nest->loops; loop < nest->loops + nest->rank; loop++) {
    if (loop->role != role) continue;
    if (found) return NULL;
    found = loop;
  }
  return found;
}

static satu_nest_loop *find_add_loop(attention_search *s, int role, size_t count) {
  if (s->nest.rank == SATU_NEST_LOOPS) return NULL;
  s->nest.loops[s->nest.rank] = (satu_nest_loop){.count = count, .role = role};
  return &s->nest.loops[s->nest.rank++];
}

// The keys are the product's columns, or else its rows.
static bool find_first_product(attention_search *s, const satu_bound_node *node) {
  const satu_batch_matmul_params *p = SATU_PARAMS(&node->view, satu_batch_matmul_params);
  const satu_nest_loop *keys = find_loop(&s->nest, ROLE_KEYS);
  if (!keys) return false;
  const int side = keys->step[SATU_ARRAY_SCORES] == 1 && keys->count == p->columns ? 0 : 1;
  if (side == 1 && (keys->step[SATU_ARRAY_SCORES] != p->columns || keys->count != p->rows)) return false;
  for (int array = SATU_ARRAY_QUERIES; array <= SATU_ARRAY_KEYS; array++) {
    const satu_layout layout = find_across(p, 2, side ^ array);
    if (!satu_nest_follow(&s->nest, SATU_ARRAY_SCORES, &layout, array)) return false;
    s->a.values[array] = node->node->in[side ^ array];
  }
  satu_nest_loop *depth = find_add_loop(s, ROLE_DEPTH, p->depth);
  if (!depth) return false;
  depth->step[SATU_ARRAY_QUERIES] = find_steps_of(p, side).depth;
  depth->step[SATU_ARRAY_KEYS] = find_steps_of(p, 1 - side).depth;
  s->a.first = (satu_attention_part){.node = node, .side = side};
  return true;
}

// An element-wise node or a SELECT whose input `side` is the scores. A SELECT's condition is its other operand.
static bool find_stage(attention_search *s, const satu_bound_node *node, int side) {
  const satu_op_view *view = &node->view;
  const bool selects = view->op->id == SATU_OP_SELECT || view->op->id == SATU_OP_SELECT_V2;
  if (s->a.stage_count == SATU_MOST_STAGES || view->in[side].type != view->out[0].type ||
      satu_elements(&view->in[side]) != satu_elements(&view->out[0]) ||
      (selects ? side == 0 : !satu_map_families(view->op->id)))
    return false;
  const int array = SATU_ARRAY_STAGES + s->a.stage_count, other = selects ? 0 : 1 - side;
  s->a.stages[s->a.stage_count++] = (satu_attention_part){.node = node, .side = side};
  if (view->in_count == 1) return true;
  const satu_broadcast *plan =
      selects ? &SATU_PARAMS(view, satu_select_params)->plan : &SATU_PARAMS(view, satu_binary_params)->plan;
  const satu_layout layout = satu_layout_of_broadcast(plan, other);
  s->a.values[array] = node->node->in[other];
  return satu_nest_follow(&s->nest, SATU_ARRAY_SCORES, &layout, array);
}

// Goes back from the scores to the product that makes them.
static bool find_scores(attention_search *s, int value) { // NOLINT(misc-no-recursion): once for each stage.
  const satu_bound_node *node;
  satu_layout layout;
  for (;; value = node->node->in[0]) {
    node = satu_free_maker(s->l, value);
    if (!node || s->a.pattern.count == FIND_MOST_BETWEEN) return false;
    find_note(s, node);
    if (find_is_product(node)) return find_first_product(s, node);
    if (!satu_layout_ahead(node, &layout)) break;
    if (!satu_layout_behind(node, &layout) ||
        !satu_nest_follow(&s->nest, SATU_ARRAY_SCORES, &layout, SATU_ARRAY_SCORES))
      return false;
  }
  for (int side = 0; side < node->view.in_count && side < 3; side++) {
    attention_search longer = *s;
    if (!find_stage(&longer, node, side) || !find_scores(&longer, node->node->in[side])) continue;
    *s = longer;
    return true;
  }
  return false;
}

static bool find_second_product(attention_search *s, const satu_bound_node *node, int side) {
  const satu_batch_matmul_params *p = SATU_PARAMS(&node->view, satu_batch_matmul_params);
  const satu_nest_loop *keys = find_loop(&s->nest, ROLE_KEYS);
  const satu_layout to_values = find_across(p, side, 1 - side), to_out = find_across(p, side, 2);
  if (!keys || keys->count != p->depth || keys->step[SATU_ARRAY_OUT] != find_steps_of(p, side).depth ||
      satu_elements(&node->view.in[side]) != p->batch * p->depth * (side == 0 ? p->rows : p->columns) ||
      !satu_nest_follow(&s->nest, SATU_ARRAY_OUT, &to_values, SATU_ARRAY_VALUES) ||
      !satu_nest_follow(&s->nest, SATU_ARRAY_OUT, &to_out, SATU_ARRAY_OUT))
    return false;
  satu_nest_loop *depth = find_add_loop(s, ROLE_VALUE_DEPTH, side == 0 ? p->columns : p->rows);
  if (!depth) return false;
  depth->step[SATU_ARRAY_VALUES] = side == 0 ? find_steps_of(p, 1).column : find_steps_of(p, 0).row;
  depth->step[SATU_ARRAY_OUT] = side == 0 ? 1 : p->columns;
  s->a.values[SATU_ARRAY_VALUES] = node->node->in[1 - side];
  s->a.values[SATU_ARRAY_OUT] = node->node->out[0];
  s->a.second = (satu_attention_part){.node = node, .side = side};
  return true;
}

// Goes on from the weights, which the output's array walks for now, to the product that reads them.
static bool find_weights(attention_search *s, int value) {
  for (const satu_bound_node *node; (node = satu_free_reader(s->l, value)) && s->a.pattern.count < FIND_MOST_BETWEEN;
       value = node->node->out[0]) {
    find_note(s, node);
    if (find_is_product(node)) return find_second_product(s, node, node->node->in[1] == value);
    satu_layout layout;
    if (node->node->in[0] != value || !satu_layout_ahead(node, &layout) ||
        !satu_nest_follow(&s->nest, SATU_ARRAY_OUT, &layout, SATU_ARRAY_OUT))
      return false;
  }
  return false;
}

static bool find_is_dense(const satu_nest_loop *loop, int array) { return loop->count == 1 || loop->step[array] == 1; }

// Whether the kernels can walk an array by its present steps.
static bool find_can_walk(const attention_search *s, int array) {
  const satu_nest_loop *keys = find_loop(&s->nest, ROLE_KEYS), *depth = find_loop(&s->nest, ROLE_DEPTH);
  const satu_nest_loop *last = s->a.softmax ? find_loop(&s->nest, ROLE_VALUE_DEPTH) : keys;
  if (!keys || !depth || !last) return false;
  switch (array) {
    case SATU_ARRAY_QUERIES: return find_is_dense(depth, array);
    case SATU_ARRAY_KEYS: return find_is_dense(depth, array) || find_is_dense(keys, array);
    case SATU_ARRAY_VALUES: return find_is_dense(last, array) || find_is_dense(keys, array);
    case SATU_ARRAY_OUT: return find_is_dense(last, array);
    default: return keys->step[array] <= 1;
  }
}

// PyTorch scales the keys as well as the queries, and so a whole cache. Gives the keys from before that, or SATU_NONE.
static int find_key_factor(attention_search *s, const satu_bound_node *node) {
  if (!s->takes_factor || s->a.key_factor.node || node->view.op->id != SATU_OP_MUL || node->view.family != SATU_FLOAT32)
    return SATU_NONE;
  const int side = node->view.in[0].data ? 1 : 0;
  if (!node->view.in[1 - side].data || satu_elements(&node->view.in[1 - side]) != 1) return SATU_NONE;
  s->a.key_factor = (satu_attention_part){.node = node, .side = side};
  return node->node->in[side];
}

// Takes in as many as it can of the nodes that only move an input, or the output. It leaves out a reshape at the far
// end.
static bool find_moves(attention_search *s, int array) {
  const bool ahead = array == SATU_ARRAY_OUT;
  bool found = find_can_walk(s, array);
  attention_search longer = *s;
  for (int n = 0; n < FIND_MOST_MOVES && longer.a.pattern.count < SATU_MOST_PATTERN_NODES; n++) {
    const int value = longer.a.values[array];
    const satu_bound_node *node = ahead ? satu_free_reader(s->l, value) : satu_free_maker(s->l, value);
    const int unscaled = node && array == SATU_ARRAY_KEYS ? find_key_factor(&longer, node) : SATU_NONE;
    if (unscaled != SATU_NONE) {
      find_note(&longer, node);
      longer.a.values[array] = unscaled;
      found |= find_can_walk(&longer, array);
      if (find_can_walk(&longer, array)) *s = longer;
      continue;
    }
    satu_layout layout;
    if (!node ||
        !(ahead ? node->node->in[0] == value && satu_layout_ahead(node, &layout) : satu_layout_behind(node, &layout)) ||
        !satu_nest_follow(&longer.nest, array, &layout, array))
      break;
    find_note(&longer, node);
    longer.a.values[array] = ahead ? node->node->out[0] : node->node->in[0];
    if (!satu_is_reshape(node) && find_can_walk(&longer, array)) {
      *s = longer;
      found = true;
    }
    if (!satu_reads_whole_input(node)) break;
  }
  return found;
}

// The queries are the longest of the loops over rows along which the keys and values stay the same.
static void find_name_loops(attention_search *s) {
  satu_attention_pattern *a = &s->a;
  satu_nest_loop *const named[ROLE_COUNT] = {&a->queries, &a->keys, &a->depth, &a->value_depth};
  const satu_nest_loop *queries = NULL, *end = s->nest.loops + s->nest.rank;
  for (const satu_nest_loop *loop = s->nest.loops; loop < end; loop++)
    if (loop->role == ROLE_ROWS && loop->step[SATU_ARRAY_KEYS] == 0 && loop->step[SATU_ARRAY_VALUES] == 0 &&
        (!queries || loop->count > queries->count))
      queries = loop;
  a->queries.count = a->head_count = 1;
  memcpy(a->heads.start, s->nest.start, sizeof a->heads.start);
  for (const satu_nest_loop *loop = s->nest.loops; loop < end; loop++) {
    const bool of_heads = loop->role == ROLE_ROWS && loop != queries;
    *(of_heads ? &a->heads.loops[a->heads.rank++] : named[loop->role]) = *loop;
    if (of_heads) a->head_count *= loop->count;
  }
}

// In the order of the graph, but for the moves, which come last.
static void find_order_nodes(satu_attention_pattern *a) {
  satu_pattern ordered = {.count = 0};
  ordered.nodes[ordered.count++] = a->first.node;
  for (int i = a->stage_count - 1; i >= 0; i--) ordered.nodes[ordered.count++] = a->stages[i].node;
  if (a->softmax) ordered.nodes[ordered.count++] = a->softmax;
  if (a->softmax) ordered.nodes[ordered.count++] = a->second.node;
  if (a->key_factor.node) ordered.nodes[ordered.count++] = a->key_factor.node;
  satu_layout layout;
  for (int i = 0; i < a->pattern.count; i++)
    if (satu_layout_behind(a->pattern.nodes[i], &layout)) ordered.nodes[ordered.count++] = a->pattern.nodes[i];
  a->pattern = ordered;
}

// `anchor` is a softmax or a lone product.
static bool find_from(const satu_lowering *l, const satu_bound_node *anchor, bool takes_factor, attention_search *s) {
  const satu_operand *out = &anchor->view.out[0];
  const size_t keys = (size_t)satu_last_dim(out);
  *s = (attention_search){.l = l,
                          .takes_factor = takes_factor,
                          .a = {.type = out->type, .softmax = find_is_product(anchor) ? NULL : anchor}};
  s->nest =
      (satu_nest){.loops = {{.count = keys, .role = ROLE_KEYS, .step = {[SATU_ARRAY_OUT] = 1, [SATU_ARRAY_SCORES] = 1}},
                            {.count = satu_elements(out) / keys,
                             .role = ROLE_ROWS,
                             .step = {[SATU_ARRAY_OUT] = keys, [SATU_ARRAY_SCORES] = keys}}},
                  .rank = 2};
  for (int array = 0; array <= SATU_ARRAY_OUT; array++)
    s->a.values[array] = array == SATU_ARRAY_OUT ? anchor->node->out[0] : SATU_NONE;
  find_note(s, anchor);
  if (s->a.softmax ? keys == 1 || !find_scores(s, anchor->node->in[0]) || !find_weights(s, anchor->node->out[0])
                   : !find_first_product(s, anchor))
    return false;
  for (int array = 0; array <= SATU_ARRAY_OUT; array++) {
    const bool of_stage = array >= SATU_ARRAY_STAGES && array < SATU_ARRAY_OUT;
    if (s->a.values[array] != SATU_NONE && !(of_stage ? find_can_walk(s, array) : find_moves(s, array))) return false;
  }
  find_name_loops(s);
  find_order_nodes(&s->a);
  s->a.pattern.lower = satu_attends_in_floats(l, &s->a) ? satu_lower_float_attention
                       : satu_attends_by_rows(l, &s->a) ? satu_lower_attention_rows
                                                        : NULL;
  return s->a.pattern.lower != NULL;
}

// Floats and constant int8 weights have lowerings that take an epilogue, or pack the weights once.
static bool find_is_lone_product(const satu_bound_node *node) {
  return find_is_product(node) &&
         (node->view.family == SATU_INT16 || (node->view.family == SATU_INT8 && !node->view.in[1].data));
}

satu_status satu_find_attention(satu_lowering *l, satu_error *err) {
  for (int lone = 0; lone < 2; lone++)
    for (const satu_bound_node *node = l->partition->nodes; node < l->partition->nodes + l->partition->count; node++) {
      attention_search search;
      if (!(lone ? find_is_lone_product(node) : node->view.op->id == SATU_OP_SOFTMAX) || !satu_if_free(l, node))
        continue;
      // Only one of the engines can apply a factor of the keys.
      if (!find_from(l, node, true, &search) && !(search.a.key_factor.node && find_from(l, node, false, &search)))
        continue;
      SATU_NEW(l, satu_attention_pattern, found, 1, err);
      *found = search.a;
      satu_reserve_pattern(l, &found->pattern);
    }
  return SATU_OK;
}
