#include "backends/cpu/lower/language/layers_product.h"

// `job` is for all the blocks of a panel. While the tiles multiply some, they fetch as many bytes again.
static void product_in_tiles(const satu_block_weights *w, const satu_panel_layout *p, satu_panel_product job,
                             uint8_t *unpacked) {
  const uint8_t *packed = job.weights;
  job.weights = unpacked;
  for (size_t left = p->blocks; left > 0; left -= job.blocks, job.continues = true) {
    job.blocks = w->kernels->unpack(job.type, packed, left, unpacked);
    job.ahead = packed += job.blocks * p->block_bytes;
    w->kernels->tiles(&job);
    job.in += job.blocks * satu_input_block_bytes(w->scaling);
  }
}

void satu_multiply_blocks(const satu_block_weights *w, const satu_block_product *product) {
  const satu_panel_layout p = satu_panel_layout_of(w);
  const size_t tile_rows = w->kernels->tile_rows, over = product->rows % tile_rows;
  // The last rows go one by one, unless they fill more than half a tile.
  const size_t tiled = product->rows - (2 * over <= tile_rows ? over : 0);
  satu_panel_product job = {.type = p.type,
                            .blocks = p.blocks,
                            .in_stride = product->in_stride,
                            .out_step = product->cols,
                            .ahead_step = tiled ? satu_ceil_div(p.block_bytes, satu_ceil_div(tiled, tile_rows)) : 0};
  const uint8_t *panel = w->packed + product->col / p.cols * p.bytes;
  for (size_t col = 0; col < product->cols; col += p.cols, panel += p.bytes) {
    job.weights = panel + p.header_bytes;
    for (size_t row = 0; row < product->rows; row += job.rows) {
      job.rows = row < tiled ? tiled : 1;
      job.in = product->in + row * job.in_stride + offsetof(satu_input_row, blocks);
      job.out = product->out + row * job.out_step + col;
      if (row < tiled)
        product_in_tiles(w, &p, job, product->unpacked);
      else
        w->kernels->row(&job);
    }
    if (p.header_bytes == 0) continue;
    job.weights = panel;
    job.rows = product->rows;
    job.in = product->in;
    job.out = product->out + col;
    w->kernels->rescale(&job);
  }
}
