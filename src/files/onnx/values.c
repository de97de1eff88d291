// The values of a formula, and the nodes that make them. A node whose inputs are small constants is folded at once, so
// that the operators after it see a constant.
#include "files/onnx/formula.h"
#include "graph/view.h"
#include "graph/work.h"
#include "ops/elements.h"

enum { ONNX_LONGEST_PARTIAL = 64, ONNX_MOST_FOLDED_PORTS = 64 };

satu_operand satu_onnx_like(const onnx_value *x) {
  satu_operand like = {.type = x->type, .rank = x->rank, .quant = x->quant};
  memcpy(like.dim, x->dim, sizeof like.dim);
  return like;
}

satu_operand satu_onnx_open_like(const onnx_value *x) {
  satu_operand like = satu_onnx_like(x);
  for (int i = 0; i < like.rank; i++) like.dim[i] = ONNX_OPEN;
  return like;
}

// As a graph has it, with 1 for each open size.
static satu_operand onnx_placeholder(const onnx_value *x) {
  satu_operand operand = satu_onnx_like(x);
  for (int i = 0; i < x->rank; i++)
    if (x->dim[i] == ONNX_OPEN) operand.dim[i] = !x->guessed;
  operand.data = x->data;
  return operand;
}

onnx_value *satu_onnx_value(onnx_reader *r, satu_operand like) {
  if (like.rank > SATU_MAX_RANK)
    return satu_onnx_lack(r, "a rank of %d passes the limit of %d", like.rank, SATU_MAX_RANK);
  onnx_value *x = satu_onnx_take(r, 1, sizeof *x);
  if (!x) return &r->nothing;
  *x = (onnx_value){.type = like.type, .rank = like.rank, .quant = like.quant, .data = like.data, .fixed = like.data};
  for (int i = 0; i < like.rank; i++) x->dim[i] = like.dim[i];
  satu_operand checked = onnx_placeholder(x);
  r->b.status = satu_set_shape(&checked, checked.rank, checked.dim, r->b.err);
  return satu_onnx_ok(r) ? x : &r->nothing;
}

onnx_value *satu_onnx_alias(onnx_reader *r, const onnx_value *constant, satu_operand like) {
  const satu_operand from = satu_onnx_like(constant);
  ONNX_REQUIRE(r, like.rank <= SATU_MAX_RANK && satu_bytes(&like) == satu_bytes(&from),
               "a constant does not fill its new shape");
  like.data = constant->data;
  onnx_value *x = satu_onnx_value(r, like);
  if (satu_onnx_ok(r)) x->pager = constant->pager;
  return x;
}

int64_t satu_onnx_elements(const onnx_value *x) {
  int64_t count = 1;
  for (int i = 0; i < x->rank; i++) {
    if (x->dim[i] == ONNX_OPEN) return ONNX_OPEN;
    count *= x->dim[i];
  }
  return count;
}

static bool onnx_is_small(const onnx_value *x) {
  const satu_operand operand = satu_onnx_like(x);
  return satu_onnx_elements(x) != ONNX_OPEN && satu_bytes(&operand) <= ONNX_SMALL_BYTES;
}

int satu_onnx_length(onnx_reader *r, const onnx_value *list) {
  const int64_t length = satu_onnx_elements(list);
  if (length == ONNX_OPEN) satu_onnx_need(r, "the length of a list of axes or sizes");
  if (length > SATU_MAX_RANK)
    satu_onnx_lack(r, "a rank of %lld passes the limit of %d", (long long)length, SATU_MAX_RANK);
  return satu_onnx_ok(r) ? (int)length : 0;
}

int64_t satu_onnx_known(const onnx_value *list, int64_t index) {
  const void *elements = list->data ? list->data : list->partial;
  if (!elements || satu_onnx_is_float(list) || index >= satu_onnx_elements(list) || !onnx_is_small(list))
    return ONNX_UNKNOWN;
  return satu_load_integer(list->type, elements, (size_t)index);
}

bool satu_onnx_scalar(const onnx_value *x, float *number) {
  if (!x || !x->data || x->type != SATU_FLOAT32 || satu_onnx_elements(x) != 1) return false;
  *number = satu_read_f32(x->data, 0);
  return true;
}

int satu_onnx_axis(onnx_reader *r, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) satu_onnx_invalid(r, "axis %lld is outside a rank of %d", (long long)axis, rank);
  return satu_onnx_ok(r) ? (int)(axis < 0 ? axis + rank : axis) : 0;
}

onnx_value *satu_onnx_number(onnx_reader *r, satu_type type, double number) {
  void *data = satu_build_take(&r->b, 1, sizeof number);
  if (!data) return &r->nothing;
  if (type == SATU_FLOAT64)
    memcpy(data, &number, sizeof number);
  else if (type == SATU_FLOAT32)
    satu_store_float(type, data, 0, (float)number);
  else // An infinity stands for the end of the type.
    satu_store_integer(type, data, 0,
                       number > -0x1p62 && number < 0x1p62 ? (int64_t)number
                       : satu_type_size(type) == 8         ? (number < 0 ? INT64_MIN : INT64_MAX)
                       : number < 0                        ? satu_type_min(type)
                                                           : satu_type_max(type));
  return satu_onnx_value(r, (satu_operand){.type = type, .data = data});
}

onnx_value *satu_onnx_vector(onnx_reader *r, satu_type type, const int64_t *list, int count) {
  void *data = satu_build_take(&r->b, (size_t)count + 1, sizeof *list);
  for (int i = 0; data && i < count; i++)
    satu_store_integer(type, data, (size_t)i, type == SATU_INT32 ? satu_saturate32(list[i]) : list[i]);
  return satu_onnx_value(r, (satu_operand){.type = type, .rank = 1, .dim = {count}, .data = data});
}

// ---- Nodes ----

int satu_onnx_place(onnx_reader *r, const onnx_value *x) {
  if (!satu_onnx_ok(r)) return 0;
  satu_graph *graph = &r->b.module->graphs[r->frame->graph];
  satu_operand operand = onnx_placeholder(x);
  if (x->guessed) operand.data = r->nothing.data; // It has one element or none, and its model never runs.
  int index = 0;
  satu_onnx_check(r, satu_graph_add_value(r->b.module, graph, &operand, &index, r->b.err));
  if (!satu_onnx_ok(r)) return 0;
  graph->values[index].source_index = index;
  graph->values[index].pager = x->pager;
  for (int i = 0; i < x->rank; i++) graph->values[index].open_dims |= (unsigned)(x->dim[i] == ONNX_OPEN) << i;
  return index;
}

int satu_onnx_local(onnx_reader *r, onnx_value *x) {
  if (x->home == r->frame) return x->index;
  if (x->seen_in == r->frame) return x->seen_as;
  // Weights are packed once only where they are constants, and not inputs.
  const int index = x->data || x->guessed ? satu_onnx_place(r, x)
                    : x->narrow           ? satu_onnx_local(r, satu_onnx_real(r, x->narrow))
                                          : satu_onnx_capture(r, x);
  if (!satu_onnx_ok(r)) return 0;
  x->seen_in = r->frame;
  return x->seen_as = index;
}

static void onnx_set_options(onnx_reader *r, const satu_options_layout *layout, const onnx_setting *settings,
                             void *options) {
  for (size_t i = 0; layout && i < layout->count && satu_onnx_ok(r); i++) {
    const satu_option *field = &layout->fields[i];
    const onnx_setting *setting = settings;
    while (setting && setting->name && strcmp(setting->name, field->name) != 0) setting++;
    const bool given = setting && setting->name;
    const double value = given ? setting->value : field->fallback;
    if (field->size == 0 || (!given && value == 0)) continue;
    if (field->kind == SATU_OPTION_INT32S) // A list of one.
      *(satu_vector *)((uint8_t *)options + field->offset) = (satu_vector){satu_onnx_index(r, (int64_t)value)->data, 1};
    else
      r->b.status = satu_set_option(
          field, field->kind == SATU_OPTION_FLOAT ? satu_float_bits((float)value) : (int64_t)value, options, r->b.err);
  }
}

// Whether the node only copies the elements of this input, so that unknown ones can pass through it.
static bool onnx_passes_on(const satu_node *node, int input, satu_type from, satu_type to) {
  if (!satu_type_in(from, SATU_I32 | SATU_I64) || !satu_type_in(to, SATU_I32 | SATU_I64)) return false;
  return node->op->id == SATU_OP_CONCATENATION || node->op->id == SATU_OP_CAST ||
         (input == 0 && node->op->moved_inputs == SATU_IN(0));
}

static const void *onnx_all_unknown(onnx_reader *r, const onnx_value *x) {
  void *data = satu_onnx_take(r, ONNX_LONGEST_PARTIAL, satu_type_size(x->type));
  for (size_t i = 0; data && i < ONNX_LONGEST_PARTIAL; i++) satu_store_integer(x->type, data, i, ONNX_UNKNOWN);
  return data;
}

static const satu_operand *onnx_listed_operand(const void *list, int index) {
  return (const satu_operand *)list + index;
}

// Runs a node with one output, if its inputs are known well enough. The result has no `data` otherwise.
static satu_operand onnx_evaluate(onnx_reader *r, satu_node node, satu_operand out, onnx_value *const *in, int count,
                                  bool *partial) {
  satu_operand operands[ONNX_MOST_FOLDED_PORTS + 1];
  int edges[ONNX_MOST_FOLDED_PORTS + 1];
  for (int i = 0; i < node.in_count; i++) {
    const onnx_value *x = i < count ? in[i] : NULL;
    edges[i] = x ? i : SATU_NONE;
    if (!x) continue;
    if (!onnx_is_small(x)) return out;
    operands[i] = onnx_placeholder(x);
    if (x->data) continue;
    if (!onnx_passes_on(&node, i, x->type, out.type) || satu_onnx_elements(x) > ONNX_LONGEST_PARTIAL) return out;
    if (!x->partial && node.op->id != SATU_OP_CONCATENATION) return out;
    operands[i].data = x->partial ? x->partial : onnx_all_unknown(r, x);
    *partial = true;
  }
  edges[node.in_count] = node.in_count;
  operands[node.in_count] = out;
  node.in = edges;
  node.out = &edges[node.in_count];

  satu_op_view view;
  satu_region_reset(&r->b.work);
  if (satu_onnx_ok(r))
    satu_onnx_check(r, satu_node_view(&node, onnx_listed_operand, operands, &r->b.work, &view, r->b.err));
  if (!satu_onnx_ok(r) || satu_op_infer(&view, NULL) != SATU_OK || satu_bytes(view.out) > ONNX_SMALL_BYTES) return out;
  double work = (double)satu_bytes(view.out) + satu_run_work(&view);
  for (int i = 0; i < node.in_count; i++) work += (double)satu_bytes(&view.in[i]);
  void *data = satu_module_afford(r->b.module, work) ? satu_build_take(&r->b, satu_bytes(view.out) + 1, 1) : NULL;
  if (!data || satu_view_evaluate(&view, &data, NULL) != SATU_OK) return out;
  view.out->data = data;
  return *view.out;
}

static void onnx_add_node(onnx_reader *r, const satu_node *like, onnx_value **out, onnx_value *const *in,
                          int in_count) {
  int *edges = satu_onnx_take(r, (size_t)in_count + 1, sizeof *edges);
  bool fixed = satu_node_is_pure(like);
  for (int i = 0; edges && i < in_count; i++) {
    edges[i] = in[i] ? satu_onnx_local(r, in[i]) : SATU_NONE;
    fixed &= !in[i] || in[i]->fixed;
  }
  satu_node *node = NULL;
  if (satu_onnx_ok(r))
    satu_onnx_check(r, satu_graph_add_node(r->b.module, &r->b.module->graphs[r->frame->graph], &r->b.source,
                                           like->in_count, like->out_count, &node, r->b.err));
  if (!edges || !satu_onnx_ok(r)) return;
  node->op = like->op;
  node->name = like->op->name;
  node->options = like->options;
  memcpy(node->in, edges, (size_t)in_count * sizeof *edges);
  for (int i = 0; i < like->out_count; i++) {
    node->out[i] = out[i]->index = satu_onnx_place(r, out[i]);
    out[i]->home = r->frame;
    out[i]->fixed = fixed;
  }
}

void satu_onnx_emit_many(onnx_reader *r, satu_op_id id, const onnx_setting *settings, const satu_operand *like,
                         onnx_value **out, int out_count, onnx_value *const *in, int in_count) {
  const satu_op *op = satu_op_get(id);
  satu_node node = {
      .op = op, .in_count = op->max_inputs == SATU_MANY ? in_count : op->max_inputs, .out_count = out_count};
  const satu_type type = in_count > 0 ? in[0]->type : SATU_FLOAT32;
  if ((type == SATU_FLOAT64 || type == SATU_UINT64) && !(op->flags & SATU_SHAPE_ONLY) &&
      !satu_op_run_for(op, (satu_family)type))
    satu_onnx_lack(r, "not implemented for %s", satu_type_name(type));
  onnx_set_options(r, op->methods->options, settings, &node.options);
  const bool folds = satu_onnx_ok(r) && !r->keeps_nodes && out_count == 1 && node.in_count <= ONNX_MOST_FOLDED_PORTS &&
                     satu_node_is_pure(&node);
  bool partial = false;
  satu_operand folded = folds ? onnx_evaluate(r, node, *like, in, in_count, &partial) : (satu_operand){0};
  const void *elements = folded.data;
  for (size_t i = 0; elements && partial && i < satu_elements(&folded); i++)
    if (satu_load_integer(folded.type, elements, i) == ONNX_UNKNOWN) folded.data = NULL;

  for (int i = 0; i < out_count; i++) out[i] = satu_onnx_value(r, elements ? folded : like[i]);
  if (satu_onnx_ok(r) && !folded.data) onnx_add_node(r, &node, out, in, in_count);
  if (satu_onnx_ok(r) && elements && !folded.data) out[0]->partial = elements;
  for (int i = 0; i < out_count && !satu_onnx_ok(r); i++) out[i] = &r->nothing;
}

onnx_value *satu_onnx_emit(onnx_reader *r, satu_op_id id, const onnx_setting *settings, satu_operand like,
                           onnx_value *const *in, int in_count) {
  onnx_value *out;
  satu_onnx_emit_many(r, id, settings, &like, &out, 1, in, in_count);
  return out;
}
