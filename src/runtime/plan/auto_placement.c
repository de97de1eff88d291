// Automatic placement. Each backend is timed on the whole segment and on each node alone. The difference is what
// borders cost it, in transfers and in lost fusion. A shortest path then proposes a split, which is timed in its turn.
#include <math.h>

#include "graph/view.h"
#include "runtime/run/session.h"

enum {
  TIMING_GROWTH = 4, // A segment is timed again when its work has grown by this factor.
  TIMING_FEWEST_RUNS = 5,
  TIMING_MOST_RUNS = 200,
  TIMING_ENOUGH_NS = 10000000,
  TIMING_SLOW_NS = 250000000, // Past this, two runs will do.
};
#define TIMING_MARGIN 0.97 // What a split must beat, as a share of the best single backend's time.

typedef struct {
  unsigned takers;                 // The backends to choose from, as bits.
  double bytes_in, bytes_out;      // Without constants.
  double alone[SATU_MAX_BACKENDS]; // Nanoseconds, with its borders.
  int came_from[SATU_MAX_BACKENDS];
  int choice, best;
} timing_node;

typedef struct {
  satu_plan *plan;
  const satu_segment_plan *planned;
  timing_node *nodes;
  int count, backend_count;
  double best_ns;
  double per_part[SATU_MAX_BACKENDS], per_byte[SATU_MAX_BACKENDS];
} timing;

// Trials run on whatever the tensors hold. Strings would have to be valid.
static bool timing_may_run(const satu_plan *plan, const satu_bound_node *bound) {
  for (int i = 0; i < bound->view.in_count; i++)
    if (bound->view.in[i].type == SATU_STRING) return false;
  return satu_node_is_free(plan->graph, bound->node);
}

// With `each`, adds the steps' times to their nodes there.
static satu_status timing_run_once(const satu_plan *plan, const satu_segment_plan *trial, const satu_host *host,
                                   double *each, satu_error *err) {
  for (const satu_step *step = trial->steps; step; step = step->next) {
    if (step->checks) SATU_TRY(satu_control_check(host->control, true, err));
    const uint64_t start = each ? satu_now_ns() : 0;
    const satu_status status = step->run(step, host, err);
    if (status != SATU_OK && status != SATU_BAD_DATA) return status;
    if (each) each[step->main - trial->nodes] += (double)(satu_now_ns() - start);
  }
  return SATU_OK;
}

// The least of several runs: of the whole, or with `least_each` of every node.
static satu_status timing_repeat(const satu_plan *plan, satu_segment_plan *trial, const satu_host *host,
                                 double *least_each, double *least, satu_error *err) {
  double *each = least_each ? SATU_TAKE(&trial->region, double, (size_t)trial->node_count) : NULL;
  if (least_each && !each) return satu_no_memory(err);
  uint64_t total = 0;
  for (int runs = 0; runs < 2 || (runs < TIMING_FEWEST_RUNS && total < TIMING_SLOW_NS) ||
                     (runs < TIMING_MOST_RUNS && total < TIMING_ENOUGH_NS);
       runs++) {
    const uint64_t start = satu_now_ns();
    SATU_TRY(timing_run_once(plan, trial, host, each, err));
    const uint64_t elapsed = satu_now_ns() - start;
    total += runs > 0 ? elapsed : 0; // The first run may compile programs.
    *least = fmin(*least, (double)elapsed);
    for (int i = 0; each && i < trial->node_count; i++) {
      least_each[i] = runs == 0 ? each[i] : fmin(least_each[i], each[i]);
      each[i] = 0;
    }
  }
  return SATU_OK;
}

static satu_status timing_try(const timing *t, satu_segment_plan *trial, satu_allocation *memory, double *each,
                              double *ns, satu_error *err) {
  satu_plan *plan = t->plan;
  trial->nodes = satu_region_copy(&trial->region, t->planned->nodes, (size_t)t->count * sizeof *trial->nodes);
  if (!trial->nodes) return satu_no_memory(err);
  trial->node_count = t->count;
  for (int i = 0; i < t->count; i++) trial->nodes[i].backend = t->nodes[i].choice;
  SATU_TRY(satu_lower_segment(plan, trial, each ? SATU_CUT_EVERYWHERE : SATU_CUT_AROUND_EFFECTS, err));
  const size_t arena_bytes = satu_round_up(trial->arena_bytes, SATU_ALIGNMENT);
  SATU_TRY(satu_budget_reserve(plan->session->budget, memory, arena_bytes + satu_plan_scratch_bytes(plan, trial), err));
  memset(memory->data, 0, arena_bytes);
  satu_resolve_segment(plan, trial, memory->data);
  satu_host host = satu_plan_host(plan, trial);
  host.thread_scratch = (uint8_t *)memory->data + arena_bytes;

  satu_step *all = trial->steps, *skipped = NULL; // Set aside, but still to be released.
  satu_step **link = &trial->steps;
  for (satu_step *step = all, *next; step; step = next) {
    next = step->next;
    if (timing_may_run(plan, step->main)) {
      *link = step;
      link = &step->next;
    } else {
      step->next = skipped;
      skipped = step;
    }
  }
  *link = NULL;
  const satu_status status = timing_repeat(plan, trial, &host, each, ns, err);
  *link = skipped;
  return status;
}

// Times the nodes' choices. *ns is infinite if they cannot be planned or run, which rules out only them.
static satu_status timing_measure(const timing *t, double *each, double *ns, satu_error *err) {
  satu_segment_plan trial = {0};
  satu_allocation memory = {0};
  satu_error cause;
  *ns = INFINITY;
  const satu_status status = timing_try(t, &trial, &memory, each, ns, &cause);
  satu_segment_plan_clear(&trial);
  satu_region_free(&trial.region);
  satu_budget_free(t->plan->session->budget, &memory);
  if (status != SATU_OK) *ns = INFINITY;
  return status == SATU_CANCELLED || status == SATU_TIMED_OUT ? satu_fail(err, status, "%s", cause.text) : SATU_OK;
}

static void timing_consider(timing *t, double ns, double margin) {
  if (!(ns < margin * t->best_ns)) return;
  t->best_ns = ns;
  for (int i = 0; i < t->count; i++) t->nodes[i].best = t->nodes[i].choice;
}

// Shares out the time that running the nodes alone adds, over the borders that it adds.
static void timing_fit_borders(timing *t, int backend, double added_ns) {
  double borders = 0, bytes = 0, quickest = INFINITY;
  for (int i = 0; i < t->count; i++) {
    const timing_node *node = &t->nodes[i];
    if (node->choice != backend) continue;
    if (node->alone[backend] > 0) quickest = fmin(quickest, node->alone[backend]);
    if (i == 0 || node[-1].choice != backend) continue;
    borders++;
    bytes += node[-1].bytes_out + node->bytes_in;
  }
  if (borders == 0 || added_ns <= 0) return;
  t->per_part[backend] = fmin(quickest, added_ns / borders);
  t->per_byte[backend] = (added_ns - t->per_part[backend] * borders) / fmax(bytes, 1);
}

static satu_status timing_try_backend(timing *t, int backend, double *each, satu_error *err) {
  bool used = false;
  for (int i = 0; i < t->count; i++) {
    const bool takes = t->nodes[i].takers >> backend & 1;
    t->nodes[i].choice = takes ? backend : t->planned->nodes[i].backend;
    used |= takes;
  }
  if (!used) return SATU_OK;
  double whole, apart = INFINITY, sum = 0;
  SATU_TRY(timing_measure(t, NULL, &whole, err));
  timing_consider(t, whole, 1);
  if (isfinite(whole)) SATU_TRY(timing_measure(t, each, &apart, err));
  for (int i = 0; i < t->count; i++) {
    t->nodes[i].alone[backend] = isfinite(apart) ? each[i] : INFINITY;
    sum += each[i];
  }
  if (isfinite(apart)) timing_fit_borders(t, backend, sum - whole);
  return SATU_OK;
}

static double timing_entry_cost(const timing *t, int backend, const timing_node *node) {
  return t->per_part[backend] + t->per_byte[backend] * node->bytes_in;
}

static double timing_exit_cost(const timing *t, int backend, const timing_node *node) {
  return t->per_byte[backend] * node->bytes_out;
}

// `cost` holds, per backend, the least time for the nodes so far if the last of them runs there.
static void timing_extend_paths(timing *t, int index, double cost[SATU_MAX_BACKENDS]) {
  timing_node *node = &t->nodes[index];
  double next[SATU_MAX_BACKENDS];
  for (int to = 0; to < t->backend_count; to++) {
    next[to] = INFINITY;
    node->came_from[to] = to;
    if (!(node->takers >> to & 1)) continue;
    const double entry = timing_entry_cost(t, to, node);
    const double inside = fmax(node->alone[to] - entry - timing_exit_cost(t, to, node), 0);
    for (int from = 0; from < t->backend_count; from++) {
      const double border = index == 0 ? entry : from == to ? 0 : entry + timing_exit_cost(t, from, node - 1);
      if (cost[from] + border + inside >= next[to]) continue;
      next[to] = cost[from] + border + inside;
      node->came_from[to] = from;
    }
  }
  memcpy(cost, next, (size_t)t->backend_count * sizeof *cost);
}

static satu_status timing_try_split(timing *t, satu_error *err) {
  double cost[SATU_MAX_BACKENDS] = {0}, ns;
  for (int i = 0; i < t->count; i++) timing_extend_paths(t, i, cost);
  int backend = 0;
  for (int i = 0; i < t->backend_count; i++) {
    cost[i] += timing_exit_cost(t, i, &t->nodes[t->count - 1]);
    if (cost[i] < cost[backend]) backend = i;
  }
  if (!isfinite(cost[backend])) return SATU_OK;
  bool differs = false;
  for (int i = t->count - 1; i >= 0; backend = t->nodes[i--].came_from[backend]) {
    t->nodes[i].choice = backend;
    differs |= backend != t->nodes[i].best;
  }
  if (!differs) return SATU_OK;
  SATU_TRY(timing_measure(t, NULL, &ns, err));
  timing_consider(t, ns, TIMING_MARGIN);
  return SATU_OK;
}

// Returns whether there is anything to choose.
static bool timing_describe_node(const timing *t, const satu_bound_node *bound, timing_node *node) {
  const satu_model *model = t->plan->session->model;
  const satu_placement_rule *rule = satu_placement_find(&model->placement, bound->node);
  const bool open = timing_may_run(t->plan, bound) && !(rule && rule->backend == bound->backend);
  node->takers = 1U << bound->backend;
  node->best = bound->backend;
  for (int i = 0; open && i < model->preferred_count; i++)
    if (!satu_backend_refusal(t->plan, i, bound)) node->takers |= 1U << i;
  for (int i = 0; i < bound->view.in_count; i++)
    if (satu_present(&bound->view.in[i]) && !bound->view.in[i].data)
      node->bytes_in += (double)satu_bytes(&bound->view.in[i]);
  for (int i = 0; i < bound->view.out_count; i++) node->bytes_out += (double)satu_bytes(&bound->view.out[i]);
  return node->takers != 1U << bound->backend;
}

static satu_status timing_choose(timing *t, double *each, satu_error *err) {
  bool open = false;
  for (int i = 0; i < t->count; i++) open |= timing_describe_node(t, &t->planned->nodes[i], &t->nodes[i]);
  if (!open) return SATU_OK;
  for (int backend = 0; backend < t->backend_count; backend++) SATU_TRY(timing_try_backend(t, backend, each, err));
  SATU_TRY(timing_try_split(t, err));
  for (int i = 0; i < t->count; i++) {
    const timing_node *node = &t->nodes[i];
    if (node->takers != 1U << node->best)
      t->plan->fastest[t->planned->nodes[i].node - t->plan->graph->nodes] = (int8_t)node->best;
  }
  return SATU_OK;
}

satu_status satu_time_backends(satu_plan *plan, satu_segment_plan *planned, satu_error *err) {
  uint64_t work = 0;
  for (const satu_bound_node *bound = planned->nodes; bound < planned->nodes + planned->node_count; bound++)
    work += satu_view_multiply_adds(&bound->view) + (bound->view.out_count > 0 ? satu_bytes(bound->view.out) : 0);
  if (work <= TIMING_GROWTH * planned->timed_work) return SATU_OK;
  satu_region region = {0};
  const size_t count = (size_t)planned->node_count;
  for (size_t i = 0; i < count; i++) plan->fastest[planned->nodes[i].node - plan->graph->nodes] = SATU_NONE;
  timing t = {.plan = plan,
              .planned = planned,
              .nodes = SATU_TAKE(&region, timing_node, count),
              .count = planned->node_count,
              .backend_count = plan->session->model->backend_count,
              .best_ns = INFINITY};
  double *each = SATU_TAKE(&region, double, count);
  satu_status status = t.nodes && each ? satu_choose_backends(plan, planned, err) : satu_no_memory(err);
  if (status == SATU_OK) status = timing_choose(&t, each, err);
  if (status == SATU_OK) planned->timed_work = work;
  satu_region_free(&region);
  satu_pool_rest(plan->session->pool);
  return status;
}
