// SVDF on int8, with the features' product on the matrix kernel.
#include "ops/sequence/svdf.h"

#include "backends/cpu/lower/layers/matrix.h"

typedef struct {
  const satu_svdf_params *params;
  satu_matrix features;
  size_t sums_at; // In the scratch, after the staged input.
} svdf_step;

static satu_status svdf_run_step(const satu_step *step, const satu_host *host, satu_error *err) {
  const svdf_step *s = step->params;
  const satu_svdf_params *p = s->params;
  const satu_buffers *io = &step->io;
  void *state = satu_updated(io, SATU_SVDF_STATE), *sums = (uint8_t *)io->scratch + s->sums_at;
  const satu_staged_rows rows = satu_stage_rows(&s->features, io->in[SATU_SVDF_X], p->batch, p->features, io->scratch);
  satu_svdf_age(p, state, p->narrow ? sizeof(int8_t) : sizeof(int16_t));
  satu_multiply(&s->features, &rows, &(satu_product){.out = sums, .stride = p->filters * SATU_WORD});
  satu_svdf_remember_i8(p, state, 0, p->batch * p->filters, sums);
  satu_svdf_weigh_i8(p, io);
  return SATU_OK;
}

satu_status satu_lower_svdf(satu_lowering *l, satu_error *err) {
  const satu_bound_node *node = l->node;
  const satu_svdf_params *p = SATU_PARAMS(&node->view, satu_svdf_params);
  const int weights = node->node->in[SATU_SVDF_FEATURE_WEIGHTS];
  if (!satu_value_constant(&l->partition->graph->values[weights])) return SATU_OK;
  SATU_NEW(l, svdf_step, s, 1, err);
  s->params = p;
  s->features = (satu_matrix){.kind = SATU_MATRIX_SUMS,
                              .value = weights,
                              .cols = p->filters,
                              .depth = p->features,
                              .input_zero = p->input_zero_point};
  SATU_TRY(satu_pack_matrix(l, &s->features, err));
  s->sums_at = satu_staging_bytes(&s->features, p->batch);
  satu_step *step = satu_add_step(l->partition, node);
  if (!step) return satu_no_memory(err);
  step->run = svdf_run_step;
  step->params = s;
  step->scratch_bytes = s->sums_at + p->batch * p->filters * SATU_WORD;
  step->tuned = true;
  step->kernel = "svdf";
  satu_take(l, l->node);
  return SATU_OK;
}
