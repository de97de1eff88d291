// An embedding table that is also the last layer's weights is read from its packed form, so that only one copy of it is
// ever in memory.
#include "backends/cpu/weights/blocks.h"
#include "ops/layout/indices.h"

typedef struct {
  const satu_block_lookup_params *params;
  satu_block_weights table;
} lookup_step;

static satu_status lookup_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const lookup_step *s = step->params;
  const satu_block_lookup_params *p = s->params;
  for (size_t pick = 0, row; pick < p->picks; pick++) {
    SATU_TRY(satu_read_index(p->index_type, step->io.in[0], pick, p->table.rows, &row, err));
    satu_unpack_block_row(&s->table, row, (float *)step->io.out[0] + pick * p->table.depth);
  }
  return SATU_OK;
}

satu_status satu_lower_block_lookup(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_value *table = &l->partition->graph->values[node->node->in[0]];
  if (!table->operand.data || satu_has_one_reader(l, node->node->in[0])) return SATU_OK;
  SATU_NEW(l, lookup_step, s, 1, err);
  s->params = SATU_PARAMS(&node->view, satu_block_lookup_params);
  s->table = satu_block_weights_of(&l->cpu->kernels, table, s->params->table);
  SATU_TRY(satu_pack_block_weights(l, &s->table, err));
  satu_step *step;
  SATU_TRY(satu_add_lone_step(l, &(satu_reads){{node->node->in[1]}, 1}, node->node->out[0], &step, err));
  step->run = lookup_run;
  step->params = s;
  step->kernel = "block rows";
  return SATU_OK;
}
