// TensorFlow's Einsum, of one or two float32 operands.
#include "ops/check.h"
#include "ops/nn/loop_nest.h"

#define EINSUM_MAX_LOOPS (2 * SATU_MAX_RANK)
#define EINSUM_OUTPUT 2 // The index of the output's term.

// The labels of one tensor: letters, and at most one '.' for an ellipsis.
typedef struct {
  char label[SATU_MAX_RANK + 1];
  int count;
  bool ellipsis;
} einsum_term;

typedef struct {
  satu_string equation;
  einsum_term term[3]; // From the equation, as is the count.
  int operands;
} einsum_options;

// The output's loops come first, then those that are summed.
typedef struct {
  int operands, kept, count;
  bool nothing_to_sum;
  satu_loop loop[EINSUM_MAX_LOOPS];
} einsum_params;
SATU_RECORD(einsum_params, SATU_OF(int, operands, kept, count), SATU_OF(bool, nothing_to_sum),
            SATU_OF(satu_loop, loop));

// A label's loop. The axes under an ellipsis have the labels 1, 2 and so on, counted from the right.
typedef struct {
  char label[EINSUM_MAX_LOOPS];
  satu_loop loop[EINSUM_MAX_LOOPS];
  int count, ellipsis_rank;
} einsum_labels;

static bool einsum_skip(satu_string *rest, const char *token) {
  const size_t size = satu_string_of(token).size;
  if (rest->size < size || memcmp(rest->data, token, size) != 0) return false;
  *rest = (satu_string){rest->data + size, rest->size - size};
  return true;
}

static void einsum_read_term(satu_string *rest, einsum_term *term) {
  while (rest->size > 0 && term->count < (int)sizeof term->label) {
    const char c = rest->data[0];
    if (!term->ellipsis && einsum_skip(rest, "...")) {
      term->ellipsis = true;
    } else if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == ' ') {
      *rest = (satu_string){rest->data + 1, rest->size - 1};
    } else {
      return;
    }
    if (c != ' ') term->label[term->count++] = c;
  }
}

static satu_status einsum_check(void *options, satu_error *err) {
  einsum_options *o = options;
  satu_string rest = o->equation;
  do einsum_read_term(&rest, &o->term[o->operands++]);
  while (o->operands < 2 && einsum_skip(&rest, ","));
  const bool arrow = einsum_skip(&rest, "->");
  einsum_read_term(&rest, &o->term[EINSUM_OUTPUT]);
  SATU_REQUIRE(arrow && rest.size == 0, err, "the equation is malformed after %zu of its %zu characters",
               o->equation.size - rest.size, o->equation.size);
  return SATU_OK;
}

static const satu_option einsum_fields[] = {SATU_KEY(einsum_options, equation, STRING, "equation")};
static const satu_options_layout einsum_layout = SATU_LAYOUT(map, einsum_options, einsum_fields, einsum_check);

// Lists a label per axis, given how many axes the ellipsis covers. Returns their number.
static int einsum_expand(const einsum_term *term, int ellipsis_rank, char *labels) {
  int count = 0;
  for (int i = 0; i < term->count; i++)
    if (term->label[i] != '.')
      labels[count++] = term->label[i];
    else
      for (int axis = ellipsis_rank; axis > 0; axis--) labels[count++] = (char)axis;
  return count;
}

static int einsum_find(const einsum_labels *all, char label) {
  int index = 0;
  while (index < all->count && all->label[index] != label) index++;
  return index;
}

static satu_status einsum_add_operand(einsum_labels *all, const einsum_term *term, const satu_operand *x, int side,
                                      satu_error *err) {
  const int letters = term->count - term->ellipsis, ellipsis_rank = x->rank - letters;
  SATU_REQUIRE(term->ellipsis ? ellipsis_rank >= 0 : ellipsis_rank == 0, err, "operand %d has shape %s, but %d labels",
               side, satu_shape_text(x).text, letters);
  all->ellipsis_rank = (int)satu_max(all->ellipsis_rank, ellipsis_rank);
  char labels[SATU_MAX_RANK] = {0};
  einsum_expand(term, ellipsis_rank, labels);
  for (int axis = 0; axis < x->rank; axis++) {
    const size_t size = (size_t)x->dim[axis];
    const int index = einsum_find(all, labels[axis]);
    const bool broadcasts = labels[axis] <= SATU_MAX_RANK, is_new = index == all->count;
    satu_loop *loop = &all->loop[index];
    if (is_new) all->label[all->count++] = labels[axis];
    if (is_new || (broadcasts && loop->size == 1)) loop->size = size;
    SATU_REQUIRE(size == loop->size || (broadcasts && size == 1), err,
                 "axis %d of operand %d has size %zu, but its label has size %zu", axis, side, size, loop->size);
    if (size != 1) loop->stride[side] += satu_dims_product(x, axis + 1, x->rank);
  }
  return SATU_OK;
}

static satu_status einsum_plan(const satu_op_view *op, einsum_params *p, satu_error *err) {
  const einsum_options *o = op->options;
  const einsum_term *output = &o->term[EINSUM_OUTPUT];
  einsum_labels all = {0};
  for (int side = 0; side < o->operands; side++)
    SATU_TRY(einsum_add_operand(&all, &o->term[side], &op->in[side], side, err));
  SATU_REQUIRE(output->ellipsis || all.ellipsis_rank == 0, err, "the output needs an ellipsis for %d axes",
               all.ellipsis_rank);
  char labels[2 * SATU_MAX_RANK + 1];
  p->operands = o->operands;
  p->kept = einsum_expand(output, all.ellipsis_rank, labels);
  for (int axis = 0; axis < p->kept; axis++) {
    const int index = einsum_find(&all, labels[axis]);
    SATU_REQUIRE(index < all.count, err, "the output's label %c is repeated or in no operand", labels[axis]);
    p->loop[p->count++] = all.loop[index];
    all.label[index] = 0;
  }
  for (int i = 0; i < all.count; i++) {
    if (all.label[i] == 0) continue;
    p->loop[p->count++] = all.loop[i];
    p->nothing_to_sum |= all.loop[i].size == 0;
  }
  return SATU_OK;
}

static satu_status einsum_infer(satu_op_view *op, satu_error *err) {
  const einsum_options *o = op->options;
  SATU_REQUIRE(o->operands == 1 + satu_present(&op->in[1]), err,
               "the equation has %d operands, but the operator has %d", o->operands, 1 + satu_present(&op->in[1]));
  if (o->operands > 1) SATU_TRY(satu_expect_types(&op->in[1], "operand 1", SATU_F32, err));
  SATU_TRY(satu_expect_types(&op->out[0], "the output", SATU_F32, err));
  einsum_params p = {0};
  SATU_TRY(einsum_plan(op, &p, err));
  int64_t dims[EINSUM_MAX_LOOPS];
  for (int axis = 0; axis < p.kept; axis++) dims[axis] = (int64_t)p.loop[axis].size;
  return satu_set_shape(&op->out[0], p.kept, dims, err);
}

static satu_status einsum_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(einsum_params, p, op, 0, err);
  return einsum_plan(op, p, err);
}

#if SATU_ON_HOST
static double einsum_work(const satu_op_view *op) {
  einsum_params p = {0};
  double products = einsum_plan(op, &p, NULL) == SATU_OK;
  for (int i = 0; i < p.count; i++) products *= (double)p.loop[i].size;
  return products;
}
#endif

satu_status satu_einsum_run(const void *params, const satu_buffers *io, satu_error *err) {
  static const float one = 1;
  const einsum_params *p = params;
  const float *left = io->in[0], *right = p->operands > 1 ? io->in[1] : &one;
  float *out = io->out[0];
  size_t counters[EINSUM_MAX_LOOPS] = {0}, at[2] = {0};
  do {
    double sum = 0;
    for (bool more = !p->nothing_to_sum; more;
         more = satu_loops_advance(p->loop + p->kept, p->count - p->kept, counters + p->kept, at))
      sum += (double)left[at[0]] * right[at[1]];
    *out++ = (float)sum;
  } while (satu_loops_advance(p->loop, p->kept, counters, at));
  return SATU_OK;
}

const satu_op_methods satu_einsum = {
    .options = &einsum_layout, .infer = einsum_infer, .prepare = einsum_prepare, SATU_ON_HOSTS(.work = einsum_work)};
