// GridSample, AffineGrid, RoiAlign and NonMaxSuppression.
#include <float.h>
#include <math.h>

#include "files/onnx/formula.h"

// ---- Grids ----

enum { GRID_ZEROS, GRID_BORDER, GRID_REFLECTION };

typedef struct {
  int taps, padding; // 1, 2 or 4 for nearest, linear and cubic.
  bool corners;
} onnx_grid;

// For coordinates from -1 to 1 of shape [batch, points, 1], the positions and the weights as [batch, points, taps].
static onnx_value *onnx_grid_taps(onnx_reader *r, const onnx_grid *g, onnx_value *coordinates, onnx_value *size,
                                  onnx_value **weights) {
  onnx_value *length = satu_onnx_real(r, size), *last = satu_onnx_plus(r, length, -1), *zero = satu_onnx_zero(r, last),
             *from_edge = satu_onnx_plus(r, coordinates, 1);
  onnx_value *at = g->corners ? satu_onnx_mul(r, satu_onnx_times(r, from_edge, 0.5), last)
                              : satu_onnx_times(r, satu_onnx_plus(r, satu_onnx_mul(r, from_edge, length), -1), 0.5);
  onnx_value *offsets =
      satu_onnx_plus(r, satu_onnx_real(r, satu_onnx_range(r, satu_onnx_index(r, g->taps))), g->taps == 4 ? -1 : 0);
  onnx_value *taps = satu_onnx_add(r, satu_onnx_unary(r, g->taps == 1 ? SATU_OP_ROUND : SATU_OP_FLOOR, at), offsets);
  onnx_value *distance = satu_onnx_unary(r, SATU_OP_ABS, satu_onnx_sub(r, taps, at));
  *weights = g->taps == 4 ? satu_onnx_cubic_weights(r, distance, -0.75F)
                          : satu_onnx_minus(r, 1, satu_onnx_times(r, distance, g->taps - 1));
  if (g->padding == GRID_REFLECTION) {
    onnx_value *period = satu_onnx_with(r, SATU_OP_MAXIMUM, satu_onnx_times(r, g->corners ? last : length, 2), 1);
    taps = satu_onnx_binary(r, SATU_OP_FLOOR_MOD, taps, period);
    taps = satu_onnx_binary(r, SATU_OP_MINIMUM, taps,
                            satu_onnx_sub(r, satu_onnx_plus(r, period, g->corners ? 0 : -1), taps));
  }
  onnx_value *inside = satu_onnx_clamp(r, taps, zero, last);
  if (g->padding == GRID_ZEROS)
    *weights = satu_onnx_select(r, satu_onnx_binary(r, SATU_OP_EQUAL, inside, taps), *weights, zero);
  return satu_onnx_cast(r, inside, SATU_INT32);
}

// Each of the taps so far with each of a further axis.
static onnx_value *onnx_pair_taps(onnx_reader *r, satu_op_id id, onnx_value *a, onnx_value *b) {
  onnx_value *pairs = satu_onnx_binary(r, id, satu_onnx_trail(r, a, 1), satu_onnx_unsqueeze(r, b, 2));
  return satu_onnx_reshape(
      r, pairs, satu_onnx_join(r, ONNX_LIST(satu_onnx_sizes(r, pairs, 0, 2), satu_onnx_product(r, pairs, 2, 4))));
}

onnx_value *satu_onnx_read_grid_sample(onnx_reader *r, onnx_node *n) {
  static const int taps[] = {2, 2, 1, 4, 4};
  onnx_value *x = n->in[0], *grid = n->in[1], *indices = NULL, *weights = NULL;
  const onnx_grid g = {.taps = taps[satu_onnx_choice(r, n, "mode", "linear bilinear nearest cubic bicubic")],
                       .padding = satu_onnx_choice(r, n, "padding_mode", "zeros border reflection"),
                       .corners = satu_onnx_int(r, n, "align_corners", 0)};
  const int rank = x->rank;
  ONNX_REQUIRE(r, rank > 2 && grid->rank == rank, "the grid does not suit the input");
  if (x->type != SATU_FLOAT32) return satu_onnx_lack(r, "it samples only floats");
  onnx_value *points =
      satu_onnx_reshape(r, grid,
                        satu_onnx_join(r, ONNX_LIST(satu_onnx_size(r, grid, 0), satu_onnx_product(r, grid, 1, rank - 1),
                                                    satu_onnx_index(r, rank - 2))));
  for (int axis = 2; axis < rank; axis++) { // The grid lists the last axis first.
    onnx_value *size = satu_onnx_size(r, x, axis), *own_weights;
    onnx_value *own =
        onnx_grid_taps(r, &g, satu_onnx_slice(r, points, 2, rank - 1 - axis, rank - axis, 1), size, &own_weights);
    indices = indices ? onnx_pair_taps(r, SATU_OP_ADD, satu_onnx_mul(r, indices, size), own) : own;
    weights = weights ? onnx_pair_taps(r, SATU_OP_MUL, weights, own_weights) : own_weights;
  }
  // With channels last, each tap is a run of memory.
  onnx_value *batch = satu_onnx_size(r, x, 0), *channels = satu_onnx_size(r, x, 1);
  onnx_value *pixels = satu_onnx_reshape(
      r, satu_onnx_move(r, x, 1, -1), satu_onnx_join(r, ONNX_LIST(batch, satu_onnx_product(r, x, 2, rank), channels)));
  onnx_value *y = satu_onnx_reduce(
      r, SATU_OP_SUM, satu_onnx_mul(r, satu_onnx_gather(r, pixels, indices, 1, 1), satu_onnx_trail(r, weights, 1)),
      1U << 2, false);
  return satu_onnx_move(
      r, satu_onnx_reshape(r, y, satu_onnx_join(r, ONNX_LIST(batch, satu_onnx_sizes(r, grid, 1, rank - 1), channels))),
      -1, 1);
}

onnx_value *satu_onnx_read_affine_grid(onnx_reader *r, onnx_node *n) {
  onnx_value *theta = n->in[0], *sizes = satu_onnx_narrow(r, n->in[1]);
  const int count = satu_onnx_length(r, sizes) - 2;
  const bool corners = satu_onnx_int(r, n, "align_corners", 0);
  ONNX_REQUIRE(r, (count == 2 || count == 3) && theta->rank == 3, "it needs 2 or 3 spatial axes");
  for (int i = 0; i < count; i++) theta = satu_onnx_unsqueeze(r, theta, 1);
  onnx_value *grid = satu_onnx_gather(r, theta, satu_onnx_index(r, count), -1, 0);
  for (int i = 0; i < count; i++) {
    onnx_value *size = satu_onnx_item(r, sizes, 2 + i),
               *at = satu_onnx_times(r, satu_onnx_real(r, satu_onnx_range(r, size)), 2),
               *length = satu_onnx_real(r, size);
    at = corners ? satu_onnx_div(r, at, satu_onnx_with(r, SATU_OP_MAXIMUM, satu_onnx_plus(r, length, -1), 1))
                 : satu_onnx_div(r, satu_onnx_plus(r, at, 1), length);
    grid = satu_onnx_add(r, grid,
                         satu_onnx_mul(r, satu_onnx_gather(r, theta, satu_onnx_index(r, count - 1 - i), -1, 0),
                                       satu_onnx_trail(r, satu_onnx_plus(r, at, -1), count - i)));
  }
  return grid;
}

// ---- RoiAlign ----

typedef struct {
  int64_t samples; // In a bin, along each axis. With 0, about one for each pixel.
  bool half_pixel, maximum;
} onnx_bins;

static onnx_value *onnx_pool_bins(onnx_reader *r, const onnx_bins *b, onnx_value *x, int axis, onnx_value *from,
                                  onnx_value *to, int64_t count) {
  onnx_value *extent = satu_onnx_sub(r, to, from), *zero = satu_onnx_zero(r, extent),
             *length = satu_onnx_real(r, satu_onnx_size(r, x, axis));
  onnx_value *bin = satu_onnx_with(
      r, SATU_OP_DIV, b->half_pixel ? extent : satu_onnx_with(r, SATU_OP_MAXIMUM, extent, 1), (double)count);
  onnx_value *asked =
      b->samples > 0 ? satu_onnx_number(r, SATU_FLOAT32, (double)b->samples) : satu_onnx_unary(r, SATU_OP_CEIL, bin);
  onnx_value *samples = satu_onnx_with(r, SATU_OP_MAXIMUM, asked, 1);
  onnx_value *starts =
      satu_onnx_add(r, from, satu_onnx_mul(r, satu_onnx_real(r, satu_onnx_range(r, satu_onnx_index(r, count))), bin));
  onnx_value *offsets = satu_onnx_div(
      r,
      satu_onnx_mul(
          r, satu_onnx_plus(r, satu_onnx_real(r, satu_onnx_range(r, satu_onnx_cast(r, samples, SATU_INT32))), 0.5),
          bin),
      samples);
  onnx_value *at = satu_onnx_add(r, satu_onnx_trail(r, starts, 1), offsets);
  onnx_value *counts = satu_onnx_binary(
      r, SATU_OP_LOGICAL_AND, satu_onnx_with(r, SATU_OP_GREATER, asked, 0),
      satu_onnx_binary(r, SATU_OP_EQUAL, at, satu_onnx_clamp(r, at, satu_onnx_number(r, SATU_FLOAT32, -1), length)));
  onnx_value *share = satu_onnx_select(r, counts,
                                       b->maximum ? satu_onnx_number(r, SATU_FLOAT32, 1)
                                                  : satu_onnx_div(r, satu_onnx_number(r, SATU_FLOAT32, 1), samples),
                                       zero);
  onnx_value *last = satu_onnx_plus(r, length, -1);
  at = satu_onnx_clamp(r, at, zero, last);
  onnx_value *low = satu_onnx_unary(r, SATU_OP_FLOOR, at), *part = satu_onnx_sub(r, at, low);
  onnx_value *indices =
      satu_onnx_concat(r, 1, ONNX_LIST(low, satu_onnx_clamp(r, satu_onnx_plus(r, low, 1), NULL, last)));
  onnx_value *weights = satu_onnx_concat(
      r, 1, ONNX_LIST(satu_onnx_mul(r, satu_onnx_minus(r, 1, part), share), satu_onnx_mul(r, part, share)));
  return satu_onnx_sample(r, x, axis, satu_onnx_cast(r, indices, SATU_INT32), weights,
                          b->maximum ? SATU_OP_REDUCE_MAX : SATU_OP_SUM);
}

onnx_value *satu_onnx_read_roi_align(onnx_reader *r, onnx_node *n) {
  static const char *const mapping = "coordinate_transformation_mode";
  onnx_value *x = n->in[0], *boxes = n->in[1];
  const onnx_bins b = {.samples = satu_onnx_int(r, n, "sampling_ratio", 0),
                       .half_pixel = satu_onnx_has(r, n, mapping)
                                         ? satu_onnx_choice(r, n, mapping, "half_pixel output_half_pixel") == 0
                                         : n->opset >= 16,
                       .maximum = satu_onnx_choice(r, n, "mode", "avg max")};
  const int64_t height = satu_onnx_int(r, n, "output_height", 1), width = satu_onnx_int(r, n, "output_width", 1);
  ONNX_REQUIRE(r, x->rank == 4 && boxes->rank == 2 && height > 0 && width > 0, "its shapes do not suit it");
  boxes =
      satu_onnx_plus(r, satu_onnx_times(r, boxes, satu_onnx_float(r, n, "spatial_scale", 1)), b.half_pixel ? -0.5 : 0);
  onnx_value *pictures = satu_onnx_move(r, x, 1, -1), *count = satu_onnx_size(r, boxes, 0);
  onnx_value *all = satu_onnx_fill(r,
                                   satu_onnx_join(r, ONNX_LIST(count, satu_onnx_index(r, height),
                                                               satu_onnx_index(r, width), satu_onnx_size(r, x, 1))),
                                   satu_onnx_zero(r, x));
  if (x->dim[0] == 1) pictures = satu_onnx_squeeze(r, pictures, 0);
  onnx_loop loop;
  if (!satu_onnx_begin_loop(r, &loop, count, NULL, 1, ONNX_LIST(all))) return all;
  onnx_value *box = satu_onnx_gather(r, boxes, loop.turn, 0, 0);
  onnx_value *y =
      x->dim[0] == 1 ? pictures : satu_onnx_gather(r, pictures, satu_onnx_gather(r, n->in[2], loop.turn, 0, 0), 0, 0);
  y = onnx_pool_bins(r, &b, y, 0, satu_onnx_item(r, box, 1), satu_onnx_item(r, box, 3), height);
  y = onnx_pool_bins(r, &b, y, 1, satu_onnx_item(r, box, 0), satu_onnx_item(r, box, 2), width);
  loop.variables[0] = satu_onnx_store(r, loop.variables[0], loop.turn, y);
  satu_onnx_end_loop(r, &loop);
  return satu_onnx_move(r, loop.variables[0], -1, 1);
}

// ---- NonMaxSuppression ----

onnx_value *satu_onnx_read_non_max_suppression(onnx_reader *r, onnx_node *n) {
  onnx_value *boxes = n->in[0], *scores = n->in[1];
  ONNX_REQUIRE(r, boxes->rank == 3 && scores->rank == 3, "its boxes and scores need a rank of 3");
  if (satu_onnx_int(r, n, "center_point_box", 0)) {
    onnx_value *centres = satu_onnx_slice(r, boxes, 2, 0, 2, 1),
               *halves = satu_onnx_times(r, satu_onnx_slice(r, boxes, 2, 2, 4, 1), 0.5);
    boxes = satu_onnx_concat(r, 2, ONNX_LIST(satu_onnx_sub(r, centres, halves), satu_onnx_add(r, centres, halves)));
  }
  onnx_value *classes = satu_onnx_size(r, scores, 1), *zero = satu_onnx_index(r, 0);
  onnx_value *most = n->in[2] ? satu_onnx_clamp(r, satu_onnx_single(r, satu_onnx_narrow(r, n->in[2])), zero,
                                                satu_onnx_size(r, scores, 2))
                              : zero;
  onnx_value *lowest = n->in[4] ? satu_onnx_single(r, n->in[4]) : satu_onnx_number(r, SATU_FLOAT32, -INFINITY);
  // satu's operator also drops a box that just reaches the threshold, so it gets the next float.
  onnx_value *overlap = n->in[3] ? satu_onnx_single(r, n->in[3]) : satu_onnx_zero(r, lowest);
  onnx_value *keeps_all = satu_onnx_with(r, SATU_OP_GREATER_EQUAL, overlap, 1);
  overlap =
      satu_onnx_with(r, SATU_OP_MINIMUM, satu_onnx_plus(r, satu_onnx_times(r, overlap, 1 + FLT_EPSILON), FLT_MIN), 1);
  boxes = satu_onnx_select(r, keeps_all, satu_onnx_zero(r, boxes),
                           boxes); // No overlap passes 1, and empty boxes have none.
  onnx_value *none = satu_onnx_fill(r, satu_onnx_vector(r, SATU_INT32, (int64_t[]){0, 3}, 2), zero);
  onnx_loop loop;
  if (!satu_onnx_begin_loop(r, &loop, satu_onnx_product(r, scores, 0, 2), NULL, 0, ONNX_LIST(none))) return none;
  onnx_value *picture = satu_onnx_div(r, loop.turn, classes),
             *kind = satu_onnx_binary(r, SATU_OP_FLOOR_MOD, loop.turn, classes), *found[2];
  onnx_value *row = satu_onnx_gather(
      r,
      satu_onnx_reshape(r, scores, satu_onnx_join(r, ONNX_LIST(satu_onnx_index(r, -1), satu_onnx_size(r, scores, 2)))),
      loop.turn, 0, 0);
  const satu_operand like[2] = {{.type = SATU_INT32, .rank = 1, .dim = {ONNX_OPEN}}, {.type = SATU_INT32}};
  satu_onnx_emit_many(r, SATU_OP_NON_MAX_SUPPRESSION_V4, NULL, like, found, 2,
                      ONNX_LIST(satu_onnx_gather(r, boxes, picture, 0, 0), row, most, overlap, lowest));
  onnx_value *kept = satu_onnx_trail(r, satu_onnx_slice_by(r, found[0], 0, zero, found[1]), 1);
  onnx_value *source =
      satu_onnx_broadcast(r, satu_onnx_join(r, ONNX_LIST(picture, kind)),
                          satu_onnx_join(r, ONNX_LIST(satu_onnx_size(r, kept, 0), satu_onnx_index(r, 2))));
  loop.variables[0] =
      satu_onnx_concat(r, 0, ONNX_LIST(loop.variables[0], satu_onnx_concat(r, 1, ONNX_LIST(source, kept))));
  satu_onnx_end_loop(r, &loop);
  return satu_onnx_cast(
      r, satu_onnx_reshape(r, loop.variables[0], satu_onnx_vector(r, SATU_INT32, (int64_t[]){-1, 3}, 2)), SATU_INT64);
}
