// Windows of a tensor that start where indices say: STABLEHLO_GATHER reads them, and STABLEHLO_SCATTER and TensorFlow's
// TensorScatter operators fold updates into them.
//
// The windows together are one tensor: a gather's output, or a scatter's updates. Some of its axes run along a window.
// The others count the windows, as do the axes of the indices but for the one that holds a window's coordinates.
#include "ops/control/body.h"
#include "ops/layout/strided.h"
#include "ops/nn/loop_nest.h"
#include "ops/work.h"

typedef struct {
  satu_body body;           // Of a scatter.
  satu_vector window_axes;  // Of the windows' tensor. These lists are of int64.
  satu_vector dropped_axes; // Of the operand: a window is one element long on these, and has no axis for them.
  satu_vector indexed_axes; // The axis of the operand that each coordinate is for.
  satu_vector sizes;        // Of a gather's window, on each axis of the operand.
  int64_t coordinate_axis;  // Of the indices. If it is their rank, there is one coordinate.
  bool sorted, unique;      // Promises about the indices, which nothing here relies on.
} windows_options;

static const satu_option windows_gather_fields[] = {
    SATU_FIELD(windows_options, window_axes, INT64S, 0, "offset_dims"),
    SATU_FIELD(windows_options, dropped_axes, INT64S, 1, "collapsed_slice_dims"),
    SATU_FIELD(windows_options, indexed_axes, INT64S, 2, "start_index_map"),
    SATU_FIELD(windows_options, coordinate_axis, INT64, 3, "index_vector_dim"),
    SATU_FIELD(windows_options, sizes, INT64S, 4, "slice_sizes"),
    SATU_FIELD(windows_options, sorted, BOOL, 5, "indices_are_sorted"),
};
static const satu_options_layout windows_gather_layout =
    SATU_LAYOUT(table, windows_options, windows_gather_fields, NULL);

static const satu_option windows_scatter_fields[] = {
    SATU_FIELD(windows_options, sorted, BOOL, 0, "indices_are_sorted"),
    SATU_FIELD(windows_options, window_axes, INT64S, 1, "update_window_dims"),
    SATU_FIELD(windows_options, dropped_axes, INT64S, 2, "inserted_window_dims"),
    SATU_FIELD(windows_options, indexed_axes, INT64S, 3, "scatter_dims_to_operand_dims"),
    SATU_FIELD(windows_options, coordinate_axis, INT64, 4, "index_vector_dim"),
    SATU_FIELD(windows_options, unique, BOOL, 5, "unique_indices"),
    SATU_FIELD(windows_options, body.graph, SUBGRAPH, 6, "update_computation_subgraph_index"),
};
static const satu_options_layout windows_scatter_layout =
    SATU_LAYOUT(reducer, windows_options, windows_scatter_fields, NULL);

static const satu_option tensor_scatter_fields[] = {SATU_KEY(windows_options, body.combiner, INT32, "combiner")};
static const satu_options_layout tensor_scatter_layout = SATU_LAYOUT(map, windows_options, tensor_scatter_fields, NULL);
_Static_assert(sizeof(windows_options) <= sizeof(satu_op_options), "options have a fixed room");

// The same, checked. Sets of axes are bits.
typedef struct {
  unsigned window_axes, dropped_axes;
  int coordinates, coordinate_axis, indexed_axes[SATU_MAX_RANK];
  int64_t sizes[SATU_MAX_RANK];
} windows_form;

typedef struct {
  satu_type type, index_type;
  satu_combiner combiner;
  bool strict; // A window that does not fit fails a scatter. Otherwise it is left out.
  bool empty;
  int coordinates, batch_rank, window_rank;
  size_t coordinate_step, operand_bytes;
  int64_t last_start[SATU_MAX_RANK]; // Per coordinate, as is the next.
  size_t step[SATU_MAX_RANK];
  satu_loop batch[SATU_MAX_RANK];  // Through the indices and the windows' tensor.
  satu_loop window[SATU_MAX_RANK]; // Through the operand and the windows' tensor. There is at least one.
} windows_params;
SATU_RECORD(windows_params, SATU_OF(satu_type, type, index_type), SATU_OF(satu_combiner, combiner),
            SATU_OF(bool, strict, empty), SATU_OF(int, coordinates, batch_rank, window_rank),
            SATU_OF(size_t, coordinate_step, operand_bytes), SATU_OF(int64_t, last_start), SATU_OF(size_t, step),
            SATU_OF(satu_loop, batch, window));

static satu_status windows_read_axes(satu_vector list, const char *what, int rank, unsigned *axes, satu_error *err) {
  *axes = 0;
  for (size_t i = 0; i < list.count; i++) {
    const int64_t axis = satu_read_i64(list.data, i);
    SATU_REQUIRE(axis >= 0 && axis < rank && !(*axes >> axis & 1), err, "%s list %lld twice, or outside %d axes", what,
                 (long long)axis, rank);
    *axes |= 1U << axis;
  }
  return SATU_OK;
}

static satu_status windows_read_form(const satu_op_view *op, windows_form *form, satu_error *err) {
  const windows_options *o = op->options;
  const satu_operand *x = &op->in[0], *indices = &op->in[1];
  SATU_REQUIRE(o->coordinate_axis >= 0 && o->coordinate_axis <= indices->rank, err,
               "indices of shape %s have no axis %lld", satu_shape_text(indices).text, (long long)o->coordinate_axis);
  form->coordinate_axis = (int)o->coordinate_axis;
  unsigned indexed;
  SATU_TRY(windows_read_axes(o->window_axes, "the window's axes", SATU_MAX_RANK, &form->window_axes, err));
  SATU_TRY(windows_read_axes(o->dropped_axes, "the dropped axes", x->rank, &form->dropped_axes, err));
  SATU_TRY(windows_read_axes(o->indexed_axes, "the indexed axes", x->rank, &indexed, err));
  form->coordinates = (int)o->indexed_axes.count;
  for (int i = 0; i < form->coordinates; i++)
    form->indexed_axes[i] = (int)satu_read_i64(o->indexed_axes.data, (size_t)i);
  SATU_REQUIRE(o->window_axes.count + o->dropped_axes.count == (size_t)x->rank, err,
               "%zu axes of a window and %zu dropped ones do not make up %s", o->window_axes.count,
               o->dropped_axes.count, satu_shape_text(x).text);
  return SATU_OK;
}

// TensorFlow's coordinates are on the last axis of the indices, and name a slice by the operand's first axes.
static satu_status windows_slices_form(const satu_op_view *op, windows_form *form, satu_error *err) {
  const satu_operand *x = &op->in[0], *indices = &op->in[1];
  const int64_t coordinates = indices->rank > 1 ? satu_last_dim(indices) : 1;
  SATU_REQUIRE(coordinates <= x->rank, err, "tuples of %lld indices are too long for shape %s", (long long)coordinates,
               satu_shape_text(x).text);
  form->coordinates = (int)coordinates;
  form->coordinate_axis = indices->rank > 1 ? indices->rank - 1 : indices->rank;
  form->dropped_axes = (1U << coordinates) - 1;
  form->window_axes = ((1U << (x->rank - coordinates)) - 1) << form->coordinate_axis;
  for (int i = 0; i < form->coordinates; i++) form->indexed_axes[i] = i;
  return SATU_OK;
}

// A gather states the window's sizes, and a scatter's are those of its updates.
static satu_status windows_find_sizes(const satu_op_view *op, windows_form *form, satu_error *err) {
  const satu_vector stated = ((const windows_options *)op->options)->sizes;
  const satu_operand *x = &op->in[0];
  const bool gathers = op->op->id == SATU_OP_STABLEHLO_GATHER;
  SATU_REQUIRE(!gathers || stated.count == (size_t)x->rank, err, "%zu slice sizes do not suit %s", stated.count,
               satu_shape_text(x).text);
  unsigned axes = form->window_axes;
  for (int axis = 0; axis < x->rank; axis++) {
    const bool dropped = form->dropped_axes >> axis & 1;
    int64_t size = gathers ? satu_read_i64(stated.data, (size_t)axis) : 1;
    if (!dropped && !gathers) size = __builtin_ctz(axes) < op->in[2].rank ? op->in[2].dim[__builtin_ctz(axes)] : 0;
    if (!dropped) axes &= axes - 1;
    SATU_REQUIRE(size >= 0 && (size <= x->dim[axis] || (dropped && !gathers)) && (!dropped || size == 1), err,
                 "a window of size %lld does not suit axis %d of %s", (long long)size, axis, satu_shape_text(x).text);
    form->sizes[axis] = size;
  }
  return SATU_OK;
}

// Adds a loop inside the others, or merges it with the innermost.
static void windows_add_loop(satu_loop *loops, int *count, satu_loop loop) {
  if (loop.size == 1) return;
  satu_loop *outer = &loops[*count > 0 ? *count - 1 : 0];
  if (*count > 0 && outer->stride[0] == loop.size * loop.stride[0] && outer->stride[1] == loop.size * loop.stride[1])
    *outer = (satu_loop){outer->size * loop.size, {loop.stride[0], loop.stride[1]}};
  else
    loops[(*count)++] = loop;
}

// Shapes the windows' tensor, and notes which axis of the operand or of the indices each of its axes goes with.
static satu_status windows_shape(const satu_op_view *op, const windows_form *form, satu_operand *windows, int *partners,
                                 satu_error *err) {
  const satu_operand *indices = &op->in[1];
  const bool listed = form->coordinate_axis < indices->rank;
  const int rank = indices->rank - listed + __builtin_popcount(form->window_axes);
  SATU_REQUIRE((listed ? indices->dim[form->coordinate_axis] : 1) == form->coordinates &&
                   form->window_axes >> rank == 0,
               err, "indices of shape %s do not suit its lists of axes", satu_shape_text(indices).text);
  int64_t dims[2 * SATU_MAX_RANK] = {0};
  for (int axis = 0, of_operand = 0, of_indices = 0; axis < rank; axis++) {
    const bool along_window = form->window_axes >> axis & 1;
    while (form->dropped_axes >> of_operand & 1) of_operand++;
    if (of_indices == form->coordinate_axis) of_indices++;
    partners[axis] = along_window ? of_operand++ : of_indices++;
    dims[axis] = (along_window ? form->sizes : indices->dim)[partners[axis]];
  }
  return satu_set_shape(windows, rank, dims, err);
}

static satu_status windows_plan(const satu_op_view *op, satu_operand *windows, windows_params *p, satu_error *err) {
  const satu_operand *x = &op->in[0], *indices = &op->in[1];
  windows_form form = {0};
  int partners[2 * SATU_MAX_RANK] = {0};
  SATU_TRY(satu_expect_types(indices, "the indices", SATU_INTEGERS & ~SATU_SET(SATU_UINT64), err));
  SATU_TRY((op->op->id == SATU_OP_TENSOR_SCATTER ? windows_slices_form : windows_read_form)(op, &form, err));
  SATU_TRY(windows_find_sizes(op, &form, err));
  SATU_TRY(windows_shape(op, &form, windows, partners, err));
  *p = (windows_params){.type = x->type,
                        .index_type = indices->type,
                        .combiner = ((const windows_options *)op->options)->body.combiner,
                        .strict = op->op->id == SATU_OP_TENSOR_SCATTER,
                        .empty = satu_elements(windows) == 0,
                        .coordinates = form.coordinates,
                        .coordinate_step = (size_t)satu_axis_step(indices, form.coordinate_axis),
                        .operand_bytes = satu_bytes(x)};
  for (int i = 0; i < form.coordinates; i++) {
    const int axis = form.indexed_axes[i];
    p->last_start[i] = x->dim[axis] - form.sizes[axis];
    p->step[i] = (size_t)satu_axis_step(x, axis);
  }
  for (int axis = 0; axis < windows->rank; axis++) {
    const bool along_window = form.window_axes >> axis & 1;
    const ptrdiff_t partner_step = satu_axis_step(along_window ? x : indices, partners[axis]);
    windows_add_loop(
        along_window ? p->window : p->batch, along_window ? &p->window_rank : &p->batch_rank,
        (satu_loop){(size_t)windows->dim[axis], {(size_t)partner_step, (size_t)satu_axis_step(windows, axis)}});
  }
  if (p->window_rank == 0) p->window[p->window_rank++] = (satu_loop){.size = 1};
  return SATU_OK;
}

static satu_status windows_infer(satu_op_view *op, satu_error *err) {
  const satu_operand *x = &op->in[0];
  satu_operand *out = &op->out[0], windows = {0};
  windows_params p;
  SATU_TRY(windows_plan(op, &windows, &p, err));
  const bool gathers = op->op->id == SATU_OP_STABLEHLO_GATHER, moves = gathers || p.combiner == SATU_COMBINE_REPLACE;
  SATU_TRY(satu_expect_passed_on(x, "the input", moves ? SATU_PLAIN : SATU_COMBINABLE, out, err));
  satu_copy_shape(out, gathers ? &windows : x);
  if (gathers) return SATU_OK;
  SATU_TRY(satu_expect_combinable(p.combiner, x, err));
  SATU_TRY(satu_expect_passed_on(&op->in[2], "the update", SATU_PLAIN, out, err));
  return satu_expect_shape(&op->in[2], "the update", windows.rank, windows.dim, err);
}

static satu_status windows_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(windows_params, p, op, 0, err);
  return windows_plan(op, &(satu_operand){0}, p, err);
}

// Moves one window, whose first element is at[0] in the operand and at[1] among the windows.
static void windows_move(const windows_params *p, bool scatters, size_t at[2], const uint8_t *from, uint8_t *to) {
  const satu_loop *line = &p->window[p->window_rank - 1];
  const satu_combine_block block = {
      .rows = 1, .columns = line->size, .from_step = line->stride[scatters], .to_step = line->stride[!scatters]};
  const size_t size = satu_type_size(p->type);
  size_t counters[SATU_MAX_RANK] = {0};
  do {
    satu_combine(scatters ? p->combiner : SATU_COMBINE_REPLACE, p->type, &block, from + at[scatters] * size,
                 to + at[!scatters] * size);
  } while (satu_loops_advance(p->window, p->window_rank - 1, counters, at));
}

// A gather moves a window that does not fit until it does.
static satu_status windows_run(const windows_params *p, bool scatters, const satu_buffers *io, satu_error *err) {
  size_t counters[SATU_MAX_RANK] = {0}, at[2] = {0};
  do {
    size_t start = 0;
    bool fits = true;
    for (int i = 0; i < p->coordinates; i++) {
      const int64_t index = satu_load_integer(p->index_type, io->in[1], at[0] + (size_t)i * p->coordinate_step);
      const int64_t inside = satu_clamp(index, 0, p->last_start[i]);
      fits &= inside == index && inside >= 0;
      if (!fits && p->strict)
        return satu_fail(err, SATU_BAD_DATA, "index %lld is out of range for an axis of size %lld", (long long)index,
                         (long long)p->last_start[i] + 1);
      start += (size_t)inside * p->step[i];
    }
    if (fits || !scatters) windows_move(p, scatters, (size_t[]){start, at[1]}, io->in[scatters ? 2 : 0], io->out[0]);
  } while (satu_loops_advance(p->batch, p->batch_rank, counters, at));
  return SATU_OK;
}

satu_status satu_gather_windows_run(const void *params, const satu_buffers *io, satu_error *err) {
  return windows_run(params, false, io, err);
}

satu_status satu_scatter_windows_run(const void *params, const satu_buffers *io, satu_error *err) {
  const windows_params *p = params;
  memcpy(io->out[0], io->in[0], p->operand_bytes);
  return p->empty ? SATU_OK : windows_run(p, true, io, err);
}

const satu_op_methods satu_gather_windows = {
    .options = &windows_gather_layout, .infer = windows_infer, .prepare = windows_prepare};
const satu_op_methods satu_scatter_windows = {
    .options = &windows_scatter_layout, .infer = windows_infer, .prepare = windows_prepare};
const satu_op_methods satu_tensor_scatter = {
    .options = &tensor_scatter_layout, .infer = windows_infer, .prepare = windows_prepare};
