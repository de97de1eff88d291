// Who makes and who reads each value of a partition, and which nodes steps have taken.
#include "backends/cpu/cpu.h"

typedef struct {
  int maker; // Or SATU_NONE, for a value from outside.
  int first_read, last_read;
} edges_value;

typedef struct {
  int node, next;
} edges_read;

struct satu_edges {
  edges_value *values;           // By their marks.
  edges_read *reads;             // A list for each value, in the order of the nodes.
  bool *done;                    // Per node.
  const satu_pattern **patterns; // Per node: the pattern that ends in it, or NULL. Its other nodes count as done.
  int next;                      // The first node that is not done.
};

static edges_value *edges_add_value(const satu_lowering *l, int value, int *count) {
  int *mark = &l->partition->marks[value];
  if (*mark == SATU_NONE) {
    *mark = (*count)++;
    l->edges->values[*mark] = (edges_value){.maker = SATU_NONE, .first_read = SATU_NONE, .last_read = SATU_NONE};
  }
  return &l->edges->values[*mark];
}

static void edges_add_read(struct satu_edges *edges, edges_value *value, int node, int *count) {
  if (value->last_read != SATU_NONE && edges->reads[value->last_read].node == node) return;
  edges->reads[*count] = (edges_read){.node = node, .next = SATU_NONE};
  *(value->last_read == SATU_NONE ? &value->first_read : &edges->reads[value->last_read].next) = *count;
  value->last_read = (*count)++;
}

satu_status satu_index_edges(satu_lowering *l, satu_region *work, satu_error *err) {
  const satu_partition *partition = l->partition;
  size_t most = 0;
  for (int n = 0; n < partition->count; n++)
    most += (size_t)partition->nodes[n].node->in_count + (size_t)partition->nodes[n].node->out_count;
  const struct satu_edges edges = {.values = SATU_TAKE(work, edges_value, most),
                                   .reads = SATU_TAKE(work, edges_read, most),
                                   .done = SATU_TAKE(work, bool, (size_t)partition->count),
                                   .patterns = SATU_TAKE(work, const satu_pattern *, (size_t)partition->count)};
  l->edges = satu_region_copy(work, &edges, sizeof edges);
  l->taken = SATU_TAKE(work, int, (size_t)partition->count);
  if (!edges.values || !edges.reads || !edges.done || !edges.patterns || !l->edges || !l->taken)
    return satu_no_memory(err);
  for (int n = 0, values = 0, reads = 0; n < partition->count; n++) {
    const satu_node *node = partition->nodes[n].node;
    for (int i = 0; i < node->in_count; i++)
      if (node->in[i] != SATU_NONE) edges_add_read(l->edges, edges_add_value(l, node->in[i], &values), n, &reads);
    for (int i = 0; i < node->out_count; i++) edges_add_value(l, node->out[i], &values)->maker = n;
  }
  return SATU_OK;
}

void satu_drop_edges(satu_lowering *l) {
  for (int n = 0; n < l->partition->count; n++) {
    const satu_node *node = l->partition->nodes[n].node;
    for (int i = 0; i < node->in_count; i++)
      if (node->in[i] != SATU_NONE) l->partition->marks[node->in[i]] = SATU_NONE;
    for (int i = 0; i < node->out_count; i++) l->partition->marks[node->out[i]] = SATU_NONE;
  }
}

bool satu_begin_step(satu_lowering *l) {
  const int next = l->edges->next;
  if (next == l->partition->count) return false;
  l->taken_count = 0;
  l->pattern = l->edges->patterns[next];
  l->node = l->pattern ? l->pattern->nodes[0] : &l->partition->nodes[next];
  for (int i = 0; l->pattern && i < l->pattern->count; i++) satu_take(l, l->pattern->nodes[i]);
  return true;
}

void satu_take(satu_lowering *l, const satu_bound_node *node) {
  struct satu_edges *edges = l->edges;
  const int index = (int)(node - l->partition->nodes);
  l->taken[l->taken_count++] = index;
  edges->done[index] = true;
  while (edges->next < l->partition->count && edges->done[edges->next]) edges->next++;
}

void satu_give_back(satu_lowering *l, int kept) {
  while (l->taken_count > kept) {
    const int index = l->taken[--l->taken_count];
    l->edges->done[index] = false;
    l->edges->next = (int)satu_min(l->edges->next, index);
  }
}

static const edges_value *edges_of(const satu_lowering *l, int value) {
  return &l->edges->values[l->partition->marks[value]];
}

// A node that has effects or reads state keeps its turn. It may follow the maker of `value` if that has the turn.
static bool edges_may_join(const satu_lowering *l, int index, int value) {
  enum { MOST_INPUTS = 8 }; // Of any node that joins another's step.
  const struct satu_edges *edges = l->edges;
  const satu_node *node = l->partition->nodes[index].node;
  if (edges->done[index] || edges->patterns[index] || node->in_count > MOST_INPUTS) return false;
  const bool has_turn = index == edges->next || (index == edges->next + 1 && edges_of(l, value)->maker == edges->next);
  if (!has_turn && !satu_node_is_free(l->partition->graph, node)) return false;
  for (int i = 0; i < node->in_count; i++) {
    const int maker = node->in[i] == SATU_NONE || node->in[i] == value ? SATU_NONE : edges_of(l, node->in[i])->maker;
    if (maker != SATU_NONE && !edges->done[maker]) return false;
  }
  return true;
}

satu_readers satu_ready_readers(const satu_lowering *l, int value) {
  satu_readers readers = {.count = 0};
  int read = edges_of(l, value)->first_read;
  for (int seen = 0; read != SATU_NONE && seen < SATU_MOST_READERS; seen++, read = l->edges->reads[read].next) {
    const int node = l->edges->reads[read].node;
    if (edges_may_join(l, node, value)) readers.nodes[readers.count++] = &l->partition->nodes[node];
  }
  return readers;
}

const satu_bound_node *satu_sole_reader(const satu_lowering *l, int value) {
  return satu_has_one_reader(l, value) ? satu_ready_readers(l, value).nodes[0] : NULL;
}

void satu_reserve_pattern(satu_lowering *l, const satu_pattern *pattern) {
  const satu_bound_node *last = pattern->nodes[0];
  for (int i = 1; i < pattern->count; i++) last = pattern->nodes[i] > last ? pattern->nodes[i] : last;
  for (int i = 0; i < pattern->count; i++)
    if (pattern->nodes[i] != last) satu_take(l, pattern->nodes[i]);
  l->taken_count = 0;
  l->edges->patterns[last - l->partition->nodes] = pattern;
}

const satu_bound_node *satu_if_free(const satu_lowering *l, const satu_bound_node *node) {
  if (!node) return NULL;
  const ptrdiff_t index = node - l->partition->nodes;
  const bool reserved = l->edges->done[index] || l->edges->patterns[index];
  return !reserved && satu_node_is_free(l->partition->graph, node->node) ? node : NULL;
}

const satu_bound_node *satu_maker(const satu_lowering *l, int value) {
  const int maker = edges_of(l, value)->maker;
  return maker == SATU_NONE ? NULL : &l->partition->nodes[maker];
}

const satu_bound_node *satu_free_maker(const satu_lowering *l, int value) {
  return satu_has_one_reader(l, value) ? satu_if_free(l, satu_maker(l, value)) : NULL;
}

const satu_bound_node *satu_free_reader(const satu_lowering *l, int value) {
  const int read = edges_of(l, value)->first_read;
  if (read == SATU_NONE || !satu_has_one_reader(l, value)) return NULL;
  return satu_if_free(l, &l->partition->nodes[l->edges->reads[read].node]);
}
