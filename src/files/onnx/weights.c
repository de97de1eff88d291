// Large constants. They stay in the file's bytes, unless the file does not align them or a layer wants another order of
// axes or the other sign of bytes. Then one copy does all that, the bytes in the file leave memory, and the copy can
// leave too once a backend has packed it.
#include "files/onnx/reader.h"
#include "graph/constants.h"
#include "graph/work.h"
#include "ops/elements.h"

// How to make a constant from another.
typedef struct {
  satu_value source;
  int rank;
  size_t size, dim[SATU_MAX_RANK], step[SATU_MAX_RANK]; // The steps go through the source, in bytes.
  uint8_t flip;                                         // The bits of each byte that change.
} onnx_copy;

enum { ONNX_TILE = 16 };

// A whole tile of a plain transpose goes through a buffer, so that memory is read and written in runs.
SATU_SPECIALISED void onnx_turn_tile(size_t size, const uint8_t *from, size_t from_step, uint8_t *to, size_t to_step) {
  uint8_t tile[ONNX_TILE][ONNX_TILE * sizeof(double)];
  for (size_t x = 0; x < ONNX_TILE; x++) memcpy(tile[x], from + x * from_step, ONNX_TILE * size);
  for (size_t y = 0; y < ONNX_TILE; y++)
#pragma GCC unroll 16
    for (size_t x = 0; x < ONNX_TILE; x++) memcpy(to + y * to_step + x * size, tile[x] + y * size, size);
}

// Interleaving the two halves of a tile four times transposes it, and compilers make vectors of that.
static void onnx_turn_bytes(const uint8_t *from, size_t from_step, uint8_t *to, size_t to_step) {
  enum { HALF = ONNX_TILE * ONNX_TILE / 2 };
  uint8_t tiles[2][2 * HALF];
  for (size_t x = 0; x < ONNX_TILE; x++) memcpy(tiles[0] + x * ONNX_TILE, from + x * from_step, ONNX_TILE);
#pragma GCC unroll 4
  for (int round = 0; round < 4; round++)
    for (size_t i = 0; i < HALF; i++) {
      tiles[1 - round % 2][2 * i] = tiles[round % 2][i];
      tiles[1 - round % 2][2 * i + 1] = tiles[round % 2][HALF + i];
    }
  for (size_t y = 0; y < ONNX_TILE; y++) memcpy(to + y * to_step, tiles[0] + y * ONNX_TILE, ONNX_TILE);
}

SATU_SPECIALISED void onnx_copy_tiles(size_t size, const size_t dim[2], const size_t step[2], size_t row_bytes,
                                      const uint8_t *from, uint8_t *to) {
  const size_t rows = dim[0], columns = dim[1], down = step[0], across = step[1];
  for (size_t top = 0; top < rows; top += ONNX_TILE)
    for (size_t left = 0; left < columns; left += ONNX_TILE) {
      const size_t bottom = satu_min_size(top + ONNX_TILE, rows), right = satu_min_size(left + ONNX_TILE, columns);
      if (down == size && bottom - top == ONNX_TILE && right - left == ONNX_TILE) {
        const uint8_t *source = from + top * size + left * across;
        if (size == 1)
          onnx_turn_bytes(source, across, to + top * row_bytes + left, row_bytes);
        else
          onnx_turn_tile(size, source, across, to + top * row_bytes + left * size, row_bytes);
        continue;
      }
      for (size_t y = top; y < bottom; y++)
        for (size_t x = left; x < right; x++) memcpy(to + y * row_bytes + x * size, from + y * down + x * across, size);
    }
}

SATU_SPECIALISED void onnx_copy_matrix(size_t size, const size_t dim[2], const size_t step[2], size_t row_bytes,
                                       const uint8_t *from, uint8_t *to) {
  if (size == 4)
    onnx_copy_tiles(4, dim, step, row_bytes, from, to);
  else if (size == 1)
    onnx_copy_tiles(1, dim, step, row_bytes, from, to);
  else
    onnx_copy_tiles(size, dim, step, row_bytes, from, to);
}

// The last two axes go in tiles.
static void onnx_copy_axes(const onnx_copy *c, int axis, const uint8_t *from,
                           uint8_t *to) { // NOLINT(misc-no-recursion)
  size_t bytes = c->size;
  for (int i = axis + 1; i < c->rank; i++) bytes *= c->dim[i];
  if (axis + 2 < c->rank)
    for (size_t i = 0; i < c->dim[axis]; i++) onnx_copy_axes(c, axis + 1, from + i * c->step[axis], to + i * bytes);
  else
    onnx_copy_matrix(c->size, &c->dim[axis], &c->step[axis], bytes, from, to);
}

static satu_status onnx_make_copy(const onnx_copy *c, uint8_t *to, satu_error *err) {
  const size_t bytes = satu_bytes(&c->source.operand);
  SATU_TRY(satu_borrow_constant(&c->source, err));
  if (c->rank < 2)
    memcpy(to, c->source.operand.data, bytes);
  else
    onnx_copy_axes(c, 0, c->source.operand.data, to);
  satu_pager_return(c->source.pager);
  for (size_t i = 0; c->flip && i < bytes; i++) to[i] ^= c->flip;
  return SATU_OK;
}

// A table of words can be most of a model, so its source leaves memory first and comes back a piece at a time.
static satu_status onnx_copy_in_pieces(const onnx_copy *c, uint8_t *to, satu_error *err) {
  enum { PIECE_BYTES = 1 << 20 };
  const size_t bytes = satu_bytes(&c->source.operand), row = c->rank == 2 ? c->step[1] : 1;
  const size_t piece = satu_round_up(satu_ceil_div(PIECE_BYTES, row), ONNX_TILE) * row;
  for (size_t at = 0; at < bytes; at += piece) {
    const uint8_t *from = (const uint8_t *)c->source.operand.data + at;
    const size_t size = satu_min_size(piece, bytes - at);
    SATU_TRY(satu_pager_borrow(c->source.pager, from, size, err));
    if (c->rank == 2)
      onnx_copy_matrix(c->size, (size_t[]){c->dim[0], size / row}, c->step, c->dim[1] * c->size, from,
                       to + at / row * c->size);
    else
      memcpy(to + at, from, size);
    satu_pager_return(c->source.pager);
    satu_pager_unload(c->source.pager, from, size);
  }
  return SATU_OK;
}

// Other threads may be reading other pages, so the copy is not made in place.
static satu_status onnx_refill(void *context, size_t offset, size_t size, void *to, satu_error *err) {
  const onnx_copy *c = context;
  uint8_t *whole = satu_allocate(satu_bytes(&c->source.operand));
  if (!whole) return satu_no_memory(err);
  satu_status status = satu_borrow_constant(&c->source, err);
  if (status == SATU_OK) {
    status = onnx_make_copy(c, whole, err);
    satu_return_constant(&c->source);
  }
  if (status == SATU_OK) memcpy(to, whole + offset, size);
  satu_free(whole);
  return status;
}

static void onnx_give_copy(onnx_reader *r, onnx_copy copy, bool last_use, satu_value *to) {
  const size_t bytes = satu_bytes(&copy.source.operand);
  const bool in_pieces =
      last_use && copy.rank <= 2 && !copy.flip && copy.source.refolds == 0 && bytes > r->b.module->source_bytes / 8;
  if (in_pieces) satu_pager_unload(copy.source.pager, copy.source.operand.data, bytes);
  onnx_copy *kept = satu_build_take(&r->b, 1, sizeof *kept);
  uint8_t *data = satu_build_take(&r->b, bytes, 1);
  if (!satu_onnx_ok(r)) return;
  *kept = copy;
  satu_onnx_check(r, (in_pieces ? onnx_copy_in_pieces : onnx_make_copy)(kept, data, r->b.err));
  if (last_use) satu_pager_unload(copy.source.pager, copy.source.operand.data, bytes);
  to->operand.data = data;
  to->refolds = copy.source.refolds + 1;
  to->pager = satu_pager_create(&r->b.module->region, data, bytes, onnx_refill, kept);
  if (!to->pager && satu_onnx_ok(r)) satu_onnx_check(r, satu_no_memory(r->b.err));
}

// Neighbouring axes that stay neighbours become one.
static void onnx_plan_transpose(onnx_copy *c, const satu_operand *order) {
  const satu_operand *x = &c->source.operand;
  for (int i = 0; i < x->rank; i++) {
    const int axis = (int)satu_integer_at(order, (size_t)i);
    const size_t dim = (size_t)x->dim[axis], step = c->size * satu_dims_product(x, axis + 1, x->rank);
    if (dim == 1) continue;
    const bool joins = c->rank > 0 && c->step[c->rank - 1] == dim * step;
    c->rank += !joins;
    c->dim[c->rank - 1] = joins ? c->dim[c->rank - 1] * dim : dim;
    c->step[c->rank - 1] = step;
  }
}

// Carries out a node that only rearranges a constant.
static void onnx_fold_weights(onnx_reader *r, satu_graph *graph, satu_node *node) {
  enum { MOST_COPIES = 3 };
  if (!node->op || node->in_count == 0 || node->out_count != 1 || node->in[0] == SATU_NONE) return;
  satu_value *from = &graph->values[node->in[0]], *to = &graph->values[node->out[0]];
  const size_t bytes = satu_bytes(&from->operand);
  if (!from->operand.data || to->open_dims || bytes == 0 || bytes != satu_bytes(&to->operand)) return;
  const satu_op_id id = node->op->id;
  if (id == SATU_OP_RESHAPE || id == SATU_OP_BITCAST) {
    to->operand.data = from->operand.data;
    to->pager = from->pager;
    to->refolds = from->refolds;
  } else if (id == SATU_OP_TRANSPOSE || id == SATU_OP_BITWISE_XOR) {
    const satu_operand *second = &graph->values[node->in[1]].operand;
    onnx_copy copy = {.source = *from, .size = satu_type_size(from->operand.type)};
    if (!second->data || from->refolds >= MOST_COPIES || satu_type_bits(from->operand.type) < 8) return;
    if (id == SATU_OP_BITWISE_XOR && (copy.size > 1 || second->rank > 0)) return;
    if (!satu_module_afford(r->b.module, 2 * (double)bytes)) return;
    if (id == SATU_OP_TRANSPOSE)
      onnx_plan_transpose(&copy, second);
    else
      copy.flip = *(const uint8_t *)second->data;
    onnx_give_copy(r, copy, from->readers == 1, to);
  } else {
    return;
  }
  from->readers--;
  node->dead = true;
}

// Exporters add the bias of a MatMul, and of any quantized layer, with a node of its own.
static void onnx_fold_bias(satu_graph *graph, satu_node *sum) {
  if (!sum->op || sum->op->id != SATU_OP_ADD) return;
  const int side = satu_value_constant(&graph->values[sum->in[0]]);
  const satu_value *product = &graph->values[sum->in[side]];
  satu_operand *bias = &graph->values[sum->in[1 - side]].operand;
  satu_node *layer = product->readers == 1 && product->producer != SATU_NONE ? &graph->nodes[product->producer] : NULL;
  const satu_op_id id = layer ? layer->op->id : SATU_OP_ADD;
  if ((id != SATU_OP_FULLY_CONNECTED && id != SATU_OP_CONV_2D && id != SATU_OP_DEPTHWISE_CONV_2D) ||
      layer->out[0] != sum->in[side])
    return;
  const int64_t width = satu_last_dim(&product->operand);
  if (!bias->data || bias->type != SATU_FLOAT32 || satu_last_dim(bias) != width ||
      (int64_t)satu_elements(bias) != width || bias->rank > product->operand.rank ||
      (bias->rank != 1 && graph->values[sum->in[1 - side]].readers > 1) ||
      product->open_dims >> (product->operand.rank - 1))
    return;
  const satu_operand *old = layer->in[2] == SATU_NONE ? NULL : &graph->values[layer->in[2]].operand;
  if (old && (!old->data || old->type != SATU_FLOAT32 || satu_bytes(old) > ONNX_SMALL_BYTES)) return;
  for (size_t i = 0; old && i < satu_elements(old); i++)
    if (satu_read_f32(old->data, i) != 0) return;
  bias->rank = 1;
  bias->dim[0] = width;
  layer->in[2] = sum->in[1 - side];
  layer->out[0] = sum->out[0];
  sum->dead = true;
}

void satu_onnx_settle_graph(onnx_reader *r, satu_graph *graph) {
  satu_graph_tidy(graph);
  satu_graph_drop_unread(graph);
  for (int i = 0; i < graph->node_count && satu_onnx_ok(r); i++) onnx_fold_weights(r, graph, &graph->nodes[i]);
  for (int i = 0; i < graph->node_count && satu_onnx_ok(r); i++) onnx_fold_bias(graph, &graph->nodes[i]);
  satu_graph_tidy(graph);
  satu_graph_drop_unread(graph);
  for (satu_value *value = graph->values; value < graph->values + graph->value_count && satu_onnx_ok(r); value++) {
    if (value->readers == 0 || (uintptr_t)value->operand.data % satu_type_size(value->operand.type) == 0) continue;
    if (satu_module_afford(r->b.module, (double)satu_bytes(&value->operand)))
      onnx_give_copy(r, (onnx_copy){.source = *value}, true, value);
    else
      satu_onnx_check(
          r, satu_fail(r->b.err, SATU_UNSUPPORTED, "its graphs repeat weights past the limit of 32 times its size"));
  }
}
