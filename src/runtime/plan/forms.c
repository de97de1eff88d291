// Conversions at the borders of plug-ins' parts. A value in another form is a value of its own, which is made at most
// once, and only if some step reads it.
#include "base/quant.h"
#include "ops/layout/strided.h"
#include "runtime/run/session.h"

typedef struct {
  const satu_operand *plain;
  satu_type from, to;
  bool into_form, transposes;
  satu_strided transposition;
} convert_params;

static bool forms_holds_reals(const satu_operand *x) {
  if (x->type == SATU_FLOAT32 || x->type == SATU_FLOAT16) return true;
  const bool fits = x->quant.count == 1 || (x->quant.axis < x->rank && x->dim[x->quant.axis] == x->quant.count);
  return x->quant.count > 0 && fits &&
         (x->type == SATU_INT8 || x->type == SATU_UINT8 || x->type == SATU_INT16 || x->type == SATU_INT32);
}

static satu_type forms_type(const satu_operand *x, unsigned form) {
  return form & SATU_FORM_FLOAT16 ? SATU_FLOAT16 : form & SATU_FORM_FLOAT32 ? SATU_FLOAT32 : x->type;
}

// Drops the flags that would change no byte.
static unsigned forms_simplify(const satu_operand *x, unsigned form) {
  const satu_type type = forms_type(x, form);
  unsigned kept = 0;
  if (satu_elements(x) == 0) return 0;
  if (type != x->type && forms_holds_reals(x)) kept = type == SATU_FLOAT16 ? SATU_FORM_FLOAT16 : SATU_FORM_FLOAT32;
  if (x->rank == 4 && x->dim[3] > 1 && x->dim[1] * x->dim[2] > 1 && !satu_is_packed(x->type))
    kept |= form & SATU_FORM_CHANNELS_FIRST;
  return kept;
}

static float forms_load(satu_type type, const void *data, size_t i, double scale, int32_t zero_point) {
  if (type == SATU_FLOAT32) return ((const float *)data)[i];
  if (type == SATU_FLOAT16) return satu_f16_to_float(((const uint16_t *)data)[i]);
  return (float)(scale * (double)(satu_read_integer(type, data, i) - zero_point));
}

static void forms_elements(const convert_params *p, const void *from, void *to) {
  const satu_operand *x = p->plain;
  const size_t count = satu_elements(x), size = satu_type_size(p->to);
  const size_t run = x->quant.count > 1 ? satu_dims_product(x, x->quant.axis + 1, x->rank) : count;
  const bool quantizes = p->to != SATU_FLOAT32 && p->to != SATU_FLOAT16;
  const int64_t low = quantizes ? satu_type_min(p->to) : 0, high = quantizes ? satu_type_max(p->to) : 0;
  for (size_t start = 0; start < count; start += run) {
    const size_t channel = start / run % (size_t)satu_max(x->quant.count, 1);
    const float scale = satu_scale(x, channel);
    const int32_t zero_point = satu_zero_point(x, channel);
    for (size_t i = start; i < start + run; i++) {
      const float real = forms_load(p->from, from, i, scale, zero_point);
      if (quantizes)
        memcpy((uint8_t *)to + i * size, &(int32_t){satu_quantize(real, scale, zero_point, low, high)}, size);
      else if (p->to == SATU_FLOAT16)
        ((uint16_t *)to)[i] = satu_float_to_f16(real);
      else
        ((float *)to)[i] = real;
    }
  }
}

// Types change in the plain layout, to which the scales' axis refers.
static satu_status forms_run(const satu_step *step, const satu_host *host, satu_error *err) {
  const convert_params *p = step->params;
  const void *from = step->io.in[0];
  void *to = step->io.out[0], *between = step->io.scratch;
  if (!p->transposes) {
    forms_elements(p, from, to);
  } else if (p->from == p->to) {
    satu_strided_copy(&p->transposition, from, to);
  } else if (p->into_form) {
    forms_elements(p, from, between);
    satu_strided_copy(&p->transposition, between, to);
  } else {
    satu_strided_copy(&p->transposition, from, between);
    forms_elements(p, between, to);
  }
  return SATU_OK;
}

static satu_strided forms_transposition(const satu_operand *x, bool into_form) {
  const size_t pixels = satu_dims_product(x, 1, 3), channels = (size_t)x->dim[3];
  const size_t rows = into_form ? pixels : channels, columns = into_form ? channels : pixels;
  satu_strided plan = satu_strided_start(x->type);
  satu_strided_add_dense(&plan, rows, (ptrdiff_t)columns);
  satu_strided_add_dense(&plan, columns, 1);
  satu_strided_add_dense(&plan, (size_t)x->dim[0], (ptrdiff_t)(rows * columns));
  return plan;
}

// plan->marks holds, for each value, the last of its forms.
typedef struct {
  satu_plan *plan;
  satu_segment_plan *planned;
  satu_step **link; // Where the next conversion goes.
} converter;

static satu_status forms_add_form(const converter *c, int value, unsigned flags, int *index, satu_error *err) {
  satu_segment_plan *planned = c->planned;
  satu_form *forms = satu_region_grow(&planned->region, planned->forms, (size_t)planned->form_count, sizeof *forms);
  if (!forms) return satu_no_memory(err);
  planned->forms = forms;
  *index = planned->form_count++;
  satu_form *form = &planned->forms[*index];
  *form = (satu_form){
      .value = value, .flags = flags, .operand = c->plan->tensors[value]->operand, .earlier = c->plan->marks[value]};
  form->operand.type = forms_type(&form->operand, flags);
  c->plan->marks[value] = *index;
  return SATU_OK;
}

static satu_status forms_add_step(converter *c, const satu_bound_node *main, int index, bool into_form,
                                  satu_error *err) {
  const satu_form *form = &c->planned->forms[index];
  satu_step *step = SATU_TAKE(&c->planned->region, satu_step, 1);
  convert_params *p = SATU_TAKE(&c->planned->region, convert_params, 1);
  int *edges = SATU_TAKE(&c->planned->region, int, 2);
  if (!step || !p || !edges) return satu_no_memory(err);
  const satu_operand *plain = &c->plan->tensors[form->value]->operand;
  *p = (convert_params){.plain = plain,
                        .from = into_form ? plain->type : form->operand.type,
                        .to = into_form ? form->operand.type : plain->type,
                        .into_form = into_form,
                        .transposes = form->flags & SATU_FORM_CHANNELS_FIRST};
  if (p->transposes) p->transposition = forms_transposition(&form->operand, into_form);
  edges[into_form] = c->plan->graph->value_count + index;
  edges[!into_form] = form->value;
  *step = (satu_step){.run = forms_run,
                      .params = p,
                      .next = *c->link,
                      .reads = edges,
                      .writes = edges + 1,
                      .read_count = 1,
                      .write_count = 1,
                      .scratch_bytes = p->transposes && p->from != p->to ? satu_bytes(&form->operand) : 0,
                      .main = main,
                      .operators = SATU_CONVERSION,
                      .kernel = !p->transposes     ? "type"
                                : p->from == p->to ? "layout"
                                                   : "type and layout"};
  *c->link = step;
  c->link = &step->next;
  return SATU_OK;
}

static satu_status forms_make_plain(converter *c, int value, satu_error *err) {
  for (int i = c->plan->marks[value]; i != SATU_NONE; i = c->planned->forms[i].earlier) {
    const satu_bound_node *maker = c->planned->forms[i].only_maker;
    c->planned->forms[i].only_maker = NULL;
    if (maker) return forms_add_step(c, maker, i, false, err);
  }
  return SATU_OK;
}

static satu_status forms_read(converter *c, const satu_step *step, int position, satu_error *err) {
  const int value = step->reads[position];
  if (value == SATU_NONE) return SATU_OK;
  const unsigned flags = step->forms ? forms_simplify(&c->plan->tensors[value]->operand, step->forms[position]) : 0;
  int index = satu_value_steady(&c->plan->graph->values[value]) ? c->plan->marks[value] : SATU_NONE;
  while (index != SATU_NONE && c->planned->forms[index].flags != flags) index = c->planned->forms[index].earlier;
  if (index == SATU_NONE) {
    SATU_TRY(forms_make_plain(c, value, err));
    if (flags == 0) return SATU_OK;
    SATU_TRY(forms_add_form(c, value, flags, &index, err));
    SATU_TRY(forms_add_step(c, step->main, index, true, err));
  }
  ((int *)step->reads)[position] = c->plan->graph->value_count + index;
  return SATU_OK;
}

static satu_status forms_write(converter *c, const satu_step *step, int position, satu_error *err) {
  const satu_plan *plan = c->plan;
  const int value = step->writes[position];
  const unsigned flags = forms_simplify(&plan->tensors[value]->operand, step->forms[step->read_count + position]);
  if (flags == 0) return SATU_OK;
  int index;
  SATU_TRY(forms_add_form(c, value, flags, &index, err));
  c->planned->forms[index].only_maker = step->main;
  ((int *)step->writes)[position] = plan->graph->value_count + index;
  const bool needed =
      plan->schedule->lasting[value] || !satu_value_steady(&plan->graph->values[value]) || plan->session->origin;
  return needed ? forms_make_plain(c, value, err) : SATU_OK;
}

static satu_status forms_steps(converter *c, satu_error *err) {
  for (satu_step *step; (step = *c->link);) {
    for (int i = 0; i < step->read_count; i++) SATU_TRY(forms_read(c, step, i, err));
    c->link = &step->next;
    for (int i = 0; step->forms && i < step->write_count; i++) SATU_TRY(forms_write(c, step, i, err));
  }
  return SATU_OK;
}

satu_status satu_convert_borders(satu_plan *plan, satu_segment_plan *planned, satu_error *err) {
  converter c = {.plan = plan, .planned = planned, .link = &planned->steps};
  const satu_status status = forms_steps(&c, err);
  for (int i = 0; i < planned->form_count; i++) plan->marks[planned->forms[i].value] = SATU_NONE;
  return status;
}
