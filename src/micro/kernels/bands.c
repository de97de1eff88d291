#include "micro/kernels/bands.h"
#include "micro/kernels/loops.h"

// A sum's second input comes in place of the weights, from the same row on as the first.
typedef void mcu_stage_fn(const satu_micro_stage *stage, const void *params, const satu_micro_band *band);

static satu_status mcu_run_bands(const satu_micro_bands *p, const satu_buffers *io, mcu_stage_fn *run) {
  const satu_micro_turn *turn = (const satu_micro_turn *)(p->stages + p->stage_count), *end = turn + p->turn_count;
  satu_micro_held *held = io->scratch;
  int8_t *scratch = io->scratch;
  const int8_t *in = io->in[0];
  if (in == io->out[0] && p->lead > 0) in = satu_micro_move_up(io->out[0], p->in_bytes, p->lead);
  satu_micro_fill(scratch, 0, sizeof *held * ((size_t)p->stage_count + 1));
  for (; turn != end; turn++) {
    const satu_micro_stage *stage = &p->stages[turn->stage];
    satu_micro_held *made = &held[turn->stage + 1];
    int8_t *plane = turn->stage + 1 == p->stage_count ? io->out[0] : scratch + stage->home;
    made->first += turn->dropped;
    const size_t kept = (size_t)(made->end - made->first) * (size_t)stage->row_bytes;
    if (turn->dropped > 0) satu_micro_copy(plane, plane + turn->dropped * stage->row_bytes, kept);

    const int8_t *sources[2];
    for (int i = 0; i < 2; i++) {
      const int source = stage->reads[i];
      sources[i] = source == 0 ? in : scratch + p->stages[source - 1].home;
      if (stage->kind == SATU_MICRO_STAGE_ADD) sources[i] += (made->end - held[source].first) * stage->row_bytes;
    }
    const satu_micro_band band = {.in = sources[0],
                                  .out = plane + kept,
                                  .weights = sources[1],
                                  .bias = NULL,
                                  .scratch = scratch + p->kernel_scratch,
                                  .in_first = held[stage->reads[0]].first,
                                  .first = made->end,
                                  .count = turn->rows};
    run(stage, (const uint8_t *)p + stage->params, &band);
    made->end += turn->rows;
  }
  return SATU_OK;
}

static void mcu_separable_stage(const satu_micro_stage *stage, const void *params, const satu_micro_band *band) {
  if (stage->kind == SATU_MICRO_STAGE_CONV)
    satu_micro_conv_band(params, band);
  else
    satu_micro_depthwise_band(params, band);
}

static void mcu_residual_stage(const satu_micro_stage *stage, const void *params, const satu_micro_band *band) {
  if (stage->kind == SATU_MICRO_STAGE_CONV)
    satu_micro_conv_band(params, band);
  else
    satu_micro_add_span(params, band->in, band->weights, band->out, (size_t)band->count * (size_t)stage->row_bytes);
}

static void mcu_any_stage(const satu_micro_stage *stage, const void *params, const satu_micro_band *band) {
  if (stage->kind == SATU_MICRO_STAGE_MAX_POOL)
    satu_micro_max_pool_band(params, band);
  else if (stage->kind == SATU_MICRO_STAGE_AVERAGE_POOL)
    satu_micro_average_pool_band(params, band);
  else if (stage->kind == SATU_MICRO_STAGE_DEPTHWISE)
    satu_micro_depthwise_band(params, band);
  else
    mcu_residual_stage(stage, params, band);
}

satu_status satu_micro_bands_run(const void *params, const satu_buffers *io, satu_error *err) {
  return mcu_run_bands(params, io, mcu_any_stage);
}

satu_status satu_micro_separable_bands_run(const void *params, const satu_buffers *io, satu_error *err) {
  return mcu_run_bands(params, io, mcu_separable_stage);
}

satu_status satu_micro_residual_bands_run(const void *params, const satu_buffers *io, satu_error *err) {
  return mcu_run_bands(params, io, mcu_residual_stage);
}
