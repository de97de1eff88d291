#include "backends/cpu/lower/attention/floats.h"

#include "ops/binary/binary.h"

void satu_begin_attending(const satu_float_attention *f, const satu_buffers *io) {
  if (f->measures) satu_measure_spans(f->spans, io->in[f->mask_arrays[0]]);
}

void satu_turn_to_head(const satu_float_attention *f, const satu_buffers *io, size_t head, satu_attention_job *job,
                       satu_matrix_view operands[3]) {
  const satu_attention_pattern *a = f->attention;
  for (int array = SATU_ARRAY_QUERIES; array <= SATU_ARRAY_VALUES; array++) {
    const satu_nest_loop *rows = array == SATU_ARRAY_QUERIES ? &a->queries : &a->keys;
    const satu_nest_loop *cols = array == SATU_ARRAY_VALUES ? &a->value_depth : &a->depth;
    operands[array] = (satu_matrix_view){.data = satu_head_of(a, io, array, head, SATU_WORD),
                                         .row_stride = rows->step[array] * SATU_WORD,
                                         .col_stride = (cols->count == 1 ? 1 : cols->step[array]) * SATU_WORD};
  }
  for (int i = 0; i < job->mask_count; i++)
    job->masks[i].data =
        satu_head_of(a, io, f->mask_arrays[i], head, job->masks[i].kind == SATU_MASK_ADD ? SATU_WORD : 1);
  if (f->spans) job->spans = f->spans->of_rows + satu_nest_offset(&a->heads, f->mask_arrays[0], head) / a->keys.count;
}

// NaN unless the input is one constant number.
static float floats_constant(const satu_op_view *view, int input) {
  const satu_operand *x = &view->in[input];
  return x->data && satu_elements(x) == 1 ? satu_read_f32(x->data, 0) : __builtin_nanf("");
}

static bool floats_add_mask(satu_float_attention *s, int array, satu_mask_kind kind, float fill) {
  const satu_attention_pattern *a = s->attention;
  if (s->job.mask_count == SATU_MOST_MASKS || a->keys.step[array] != 1 || __builtin_isnan(fill)) return false;
  s->mask_arrays[s->job.mask_count] = array;
  s->job.masks[s->job.mask_count++] = (satu_attention_mask){
      .kind = kind, .fill = fill, .stride = a->queries.step[array] * (kind == SATU_MASK_ADD ? SATU_WORD : 1)};
  return true;
}

static bool floats_is_unbounded(const satu_op_view *view) {
  const satu_bounds bounds = SATU_PARAMS(view, satu_binary_params)->bounds;
  return __builtin_isinf(bounds.low) && __builtin_isinf(bounds.high);
}

// A factor before all masks goes to the queries.
static bool floats_add_factor(satu_float_attention *s, const satu_attention_part *part) {
  const satu_op_view *view = &part->node->view;
  const float factor = floats_constant(view, 1 - part->side);
  s->job.scale *= view->op->id == SATU_OP_MUL ? factor : 1 / factor;
  return floats_is_unbounded(view) && s->job.mask_count == 0 && __builtin_isnormal(s->job.scale);
}

static bool floats_add_stage(satu_float_attention *s, int index) {
  const satu_attention_part *stage = &s->attention->stages[index];
  const satu_op_view *view = &stage->node->view;
  const satu_op_id id = view->op->id;
  const int array = SATU_ARRAY_STAGES + index;
  if (id == SATU_OP_SELECT || id == SATU_OP_SELECT_V2)
    return floats_add_mask(s, array, stage->side == 1 ? SATU_MASK_KEEP : SATU_MASK_DROP,
                           floats_constant(view, 3 - stage->side));
  if (id == SATU_OP_ADD) return floats_is_unbounded(view) && floats_add_mask(s, array, SATU_MASK_ADD, 0);
  return (id == SATU_OP_MUL || (id == SATU_OP_DIV && stage->side == 0)) && floats_add_factor(s, stage);
}

static bool floats_describe(const satu_lowering *l, const satu_attention_pattern *a, satu_float_attention *s) {
  if (a->type != SATU_FLOAT32) return false;
  const size_t lanes = l->cpu->kernels.lanes;
  *s = (satu_float_attention){.attention = a,
                              .job = {.keys = a->keys.count,
                                      .depth = a->depth.count,
                                      .value_depth = a->value_depth.count,
                                      .key_step = satu_round_up(a->depth.count, lanes),
                                      .value_step = satu_round_up(a->value_depth.count, lanes),
                                      .scale = 1,
                                      .beta = SATU_PARAMS(&a->softmax->view, satu_softmax_params)->beta}};
  if (a->key_factor.node && !floats_add_factor(s, &a->key_factor)) return false;
  for (int i = a->stage_count - 1; i >= 0; i--)
    if (!floats_add_stage(s, i)) return false;
  return satu_softmax_takes_beta(s->job.beta);
}

bool satu_attends_in_floats(const satu_lowering *l, const satu_attention_pattern *a) {
  satu_float_attention s;
  return floats_describe(l, a, &s);
}

satu_status satu_lower_float_attention(satu_lowering *l, satu_error *err) {
  const satu_attention_pattern *a = (const satu_attention_pattern *)l->pattern;
  satu_float_attention f = {.attention = a};
  floats_describe(l, a, &f);
  if (f.job.mask_count == 1) SATU_TRY(satu_plan_spans(l, a, &f.job, f.mask_arrays[0], &f.spans, &f.measures, err));
  if (f.spans) f.job.span_step = a->queries.step[f.mask_arrays[0]] / f.job.keys;
  return (a->queries.count < l->cpu->kernels.lanes ? satu_add_few_queries_step : satu_add_tiles_step)(l, &f, err);
}
