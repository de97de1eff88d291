// From a segment's bound nodes to its steps: each node gets a backend, and each backend lowers its runs of nodes.
#include <stdlib.h>

#include "graph/constants.h"
#include "runtime/run/session.h"

static satu_partition partition_start(const satu_plan *plan, satu_region *region) {
  const satu_session *session = plan->session;
  return (satu_partition){.graph = plan->graph,
                          .readers = plan->schedule->readers,
                          .threads = satu_pool_threads(session->pool),
                          .pool = session->pool,
                          .region = region,
                          .linear = session->executor == SATU_EXECUTOR_LINEAR,
                          .shares_weights = session->model->module.entry_count > 1,
                          .custom_ops = session->model->custom_op_list,
                          .marks = plan->marks};
}

const char *satu_backend_refusal(const satu_plan *plan, int index, const satu_bound_node *bound) {
  const satu_model_backend *chosen = &plan->session->model->backends[index];
  if (bound->node->op == &satu_claimed_op &&
      !(chosen->plugin && satu_plugin_claim(chosen->plugin, satu_string_of(bound->node->name))))
    return "only the plug-in that claims it can run it";
  if (!chosen->backend->refuses) return NULL;
  satu_region work = {0};
  satu_partition one = partition_start(plan, &work);
  one.nodes = bound;
  one.count = 1;
  const char *reason = chosen->backend->refuses(chosen->context, &one);
  satu_region_free(&work);
  return reason;
}

// The choices for a node, best first: its rule's backend, the fastest one, and then the order of preference.
enum { PARTITION_BY_RULE = -2, PARTITION_BY_TIMING = -1 };

static int partition_choice(const satu_plan *plan, const satu_node *node, int rank) {
  if (rank == PARTITION_BY_TIMING) return plan->fastest ? plan->fastest[node - plan->graph->nodes] : SATU_NONE;
  if (rank != PARTITION_BY_RULE) return rank;
  const satu_placement_rule *rule = satu_placement_find(&plan->session->model->placement, node);
  return rule ? rule->backend : SATU_NONE;
}

// Appends each refusal to `why`, unless that is NULL. *rank is the count of preferred backends if none takes the node.
static satu_status partition_search(const satu_plan *plan, const satu_bound_node *bound, int *rank, satu_error *why) {
  const satu_model *model = plan->session->model;
  unsigned asked = 0;
  for (*rank = PARTITION_BY_RULE; *rank < model->preferred_count; ++*rank) {
    const int backend = partition_choice(plan, bound->node, *rank);
    if (backend == SATU_NONE || (asked >> backend & 1)) continue;
    const char *reason = satu_backend_refusal(plan, backend, bound);
    if (!reason) break;
    if (reason == satu_refused_for_memory) return SATU_NO_MEMORY;
    satu_error_append(why, "%s%s refuses it (%.200s)", asked ? ", " : "", model->backends[backend].name, reason);
    asked |= 1U << backend;
  }
  return SATU_OK;
}

void satu_explain_backend(const satu_plan *plan, const satu_bound_node *bound, satu_error *why) {
  int rank;
  why->text[0] = 0;
  if (partition_search(plan, bound, &rank, why) != SATU_OK || why->text[0]) return;
  if (rank == PARTITION_BY_RULE) {
    const satu_placement_rule *rule = satu_placement_find(&plan->session->model->placement, bound->node);
    satu_error_set(why, "the rule for its %s", rule->name[0] ? "name" : "index");
  } else {
    satu_error_set(why, "%s", rank == PARTITION_BY_TIMING ? "measured times" : "first choice");
  }
}

satu_status satu_choose_backends(const satu_plan *plan, satu_segment_plan *planned, satu_error *err) {
  for (satu_bound_node *bound = planned->nodes; bound < planned->nodes + planned->node_count; bound++) {
    int rank;
    if (partition_search(plan, bound, &rank, NULL) != SATU_OK) return satu_no_memory(err);
    if (rank == plan->session->model->preferred_count) {
      satu_error_set(err, "no chosen backend takes it: ");
      (void)partition_search(plan, bound, &rank, err);
      return satu_node_wrap(bound->node, SATU_UNSUPPORTED, err);
    }
    bound->backend = partition_choice(plan, bound->node, rank);
  }
  return SATU_OK;
}

typedef struct {
  int turn;
  const satu_bound_node *bound;
} partition_turn;

static int partition_compare_turns(const void *left, const void *right) {
  const partition_turn *a = left, *b = right;
  return a->turn != b->turn ? a->turn - b->turn : (a->bound > b->bound) - (a->bound < b->bound);
}

// The backends take turns, and each node joins the first turn of its backend in which its inputs exist. Branches that
// alternate in the file so become a few long runs.
static satu_status partition_gather(const satu_plan *plan, satu_segment_plan *planned, satu_error *err) {
  const size_t count = (size_t)planned->node_count;
  bool mixed = false;
  for (size_t i = 1; i < count; i++) mixed |= planned->nodes[i].backend != planned->nodes[0].backend;
  if (!mixed) return SATU_OK;
  partition_turn *turns = SATU_TAKE(&planned->region, partition_turn, count);
  satu_bound_node *sorted = SATU_TAKE(&planned->region, satu_bound_node, count);
  if (!turns || !sorted) return satu_no_memory(err);
  const int backends = plan->session->model->backend_count;
  int last_effect = 0;
  for (size_t n = 0; n < count; n++) {
    const satu_node *node = planned->nodes[n].node;
    const bool movable = satu_node_is_free(plan->graph, node);
    int turn = movable ? 0 : last_effect;
    for (int i = 0; i < node->in_count; i++)
      if (node->in[i] != SATU_NONE) turn = (int)satu_max(turn, plan->marks[node->in[i]]);
    turn += (planned->nodes[n].backend - turn % backends + backends) % backends;
    for (int i = 0; i < node->out_count; i++) plan->marks[node->out[i]] = turn;
    if (!movable) last_effect = turn;
    turns[n] = (partition_turn){turn, &planned->nodes[n]};
  }
  qsort(turns, count, sizeof *turns, partition_compare_turns);
  for (size_t n = 0; n < count; n++) {
    sorted[n] = *turns[n].bound;
    for (int i = 0; i < sorted[n].node->out_count; i++) plan->marks[sorted[n].node->out[i]] = SATU_NONE;
  }
  planned->nodes = sorted;
  return SATU_OK;
}

static bool partition_continues(const satu_graph *graph, const satu_bound_node *next, satu_cut cut) {
  if (cut == SATU_CUT_EVERYWHERE || next[-1].backend != next->backend) return false;
  return cut == SATU_CUT_BETWEEN_BACKENDS ||
         (satu_node_is_free(graph, next[-1].node) && satu_node_is_free(graph, next->node));
}

// Weights that a step reads as they are stored, rather than packed, must stay in memory.
static satu_status partition_keep_reads(const satu_graph *graph, const satu_step *steps, satu_error *err) {
  for (const satu_step *step = steps; step; step = step->next)
    for (int i = 0; i < step->read_count; i++)
      if (step->reads[i] != SATU_NONE) SATU_TRY(satu_keep_constant(&graph->values[step->reads[i]], err));
  return SATU_OK;
}

satu_status satu_lower_segment(satu_plan *plan, satu_segment_plan *planned, satu_cut cut, satu_error *err) {
  if (cut != SATU_CUT_EVERYWHERE) SATU_TRY(partition_gather(plan, planned, err));
  satu_partition partition = partition_start(plan, &planned->region);
  partition.tail = &planned->steps;
  for (int first = 0, end = 1; first < planned->node_count; first = end++) {
    while (end < planned->node_count && partition_continues(plan->graph, &planned->nodes[end], cut)) end++;
    partition.nodes = &planned->nodes[first];
    partition.count = end - first;
    const satu_model_backend *chosen = &plan->session->model->backends[partition.nodes->backend];
    SATU_TRY(chosen->backend->bind(chosen->context, &partition, err));
  }
  SATU_TRY(partition_keep_reads(plan->graph, planned->steps, err));
  SATU_TRY(satu_convert_borders(plan, planned, err));
  return satu_lay_out_arena(plan, planned, err);
}
