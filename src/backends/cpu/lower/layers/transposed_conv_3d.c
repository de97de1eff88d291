// CONV_3D_TRANSPOSE, a line of the output at a time. Each line of the input that reaches it is multiplied by one line
// of the filter, which gives what every input voxel adds to the outputs under its window. No product is with a zero.
#include "backends/cpu/lower/layers/layer.h"
#include "ops/nn/conv_3d.h"

typedef struct {
  satu_task_list tasks;
  const satu_conv_3d_params *params;
  satu_packing packing; // A group for each line of the filter.
  const uint8_t *packed;
  const float *bias; // NULL for zeros.
  satu_epilogue epilogue;
  size_t lines, lines_per_task;
  size_t voxel_bytes, sum_voxels; // The sums of a line include the voxels that the padding cuts off.
  size_t stretch;                 // Input voxels in one product.
} upsized_step;

static void upsized_add_line(const upsized_step *s, const uint8_t *in, size_t group, uint8_t *sums, uint8_t *products) {
  static const satu_map add = {.kind = SATU_MAP_ADD, .low = -__builtin_inff(), .high = __builtin_inff()};
  const satu_kernels *kernels = s->tasks.kernels;
  const satu_window_axis *x = &s->params->axis[2];
  const size_t runs = x->dilation == 1 ? 1 : (size_t)x->kernel, step = (size_t)x->stride * s->voxel_bytes;
  for (size_t first = 0; first < (size_t)x->in; first += s->stretch) {
    satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_FLOAT, satu_min_size((size_t)x->in - first, s->stretch),
                                    s->params->in_channels);
    job.a = job.prefetch = in + first * job.a_stride;
    job.out_stride = s->packing.padded_cols * SATU_WORD;
    for (size_t i = 0; i < s->packing.group_panels; i++) {
      const satu_panel panel = satu_panel_at(&s->packing, group * s->packing.group_panels + i);
      job.cols = satu_round_up(panel.cols, kernels->lanes);
      job.weights = (const void *)(s->packed + panel.padded_col * satu_column_bytes(&s->packing));
      job.out = products + i * kernels->panel_cols * SATU_WORD;
      kernels->gemm[SATU_UNIT_FLOAT32](&job);
    }
    for (size_t run = 0; run < runs; run++) {
      uint8_t *to = sums + first * step + run * (size_t)x->dilation * s->voxel_bytes;
      kernels->map[SATU_MAP_ADD](&add, &(satu_rows){.rows = job.rows,
                                                    .cols = s->packing.group_cols / runs,
                                                    .a = to,
                                                    .b = products + run * s->voxel_bytes,
                                                    .out = to,
                                                    .a_stride = step,
                                                    .b_stride = job.out_stride,
                                                    .out_stride = step});
    }
  }
}

static void upsized_sum_line(const upsized_step *s, const satu_task *task, size_t line) {
  const satu_window_axis *z = &s->params->axis[0], *y = &s->params->axis[1], *x = &s->params->axis[2];
  const size_t plane = line / (size_t)y->out, in_line = (size_t)x->in * s->params->in_channels * SATU_WORD;
  const size_t sum_bytes = s->sum_voxels * s->voxel_bytes;
  if (s->bias)
    satu_repeat((const uint8_t *)s->bias, s->voxel_bytes, s->sum_voxels, task->scratch);
  else
    memset(task->scratch, 0, sum_bytes);
  for (int32_t kz = 0; kz < z->kernel; kz++) {
    const int32_t in_z = satu_window_source(z, true, (int32_t)(plane % (size_t)z->out), kz);
    for (int32_t ky = 0; in_z >= 0 && ky < y->kernel; ky++) {
      const int32_t in_y = satu_window_source(y, true, (int32_t)(line % (size_t)y->out), ky);
      if (in_y < 0) continue;
      const size_t source = (plane / (size_t)z->out * (size_t)z->in + (size_t)in_z) * (size_t)y->in + (size_t)in_y;
      upsized_add_line(s, (const uint8_t *)task->io->in[0] + source * in_line,
                       (size_t)kz * (size_t)y->kernel + (size_t)ky, task->scratch,
                       task->scratch + satu_round_up(sum_bytes, SATU_ALIGNMENT));
    }
  }
}

static void upsized_task(const satu_task *task, size_t index) {
  enum { TILE_BYTES = 16 << 10 };
  const upsized_step *s = task->params;
  const satu_conv_3d_params *p = s->params;
  const satu_map clamp = {.kind = SATU_MAP_CLAMP, .low = p->bounds.low, .high = p->bounds.high};
  const size_t width = (size_t)p->axis[2].out, end = satu_min_size((index + 1) * s->lines_per_task, s->lines);
  for (size_t line = index * s->lines_per_task; line < end;) {
    satu_output_tile tile = {.row = line * width, .cols = p->out_channels, .stride = s->voxel_bytes};
    tile.data = (uint8_t *)task->io->out[0] + tile.row * tile.stride;
    for (; line < end && tile.rows * tile.stride < TILE_BYTES; line++, tile.rows += width) {
      upsized_sum_line(s, task, line);
      s->tasks.kernels->map[SATU_MAP_CLAMP](&clamp,
                                            &(satu_rows){.rows = 1,
                                                         .cols = width * p->out_channels,
                                                         .a = task->scratch + (size_t)p->axis[2].pad * s->voxel_bytes,
                                                         .out = tile.data + tile.rows * tile.stride});
    }
    satu_run_epilogue(&s->epilogue, 0, task->io, &tile);
  }
}

// The filter is [depth, height, width, out, in].
static satu_status upsized_pack(satu_lowering *l, upsized_step *s, satu_error *err) {
  const satu_conv_3d_params *p = s->params;
  const size_t groups = (size_t)p->axis[0].kernel * (size_t)p->axis[1].kernel;
  const satu_filter filter = {.type = SATU_FLOAT32,
                              .height = 1,
                              .width = 1,
                              .channels = p->in_channels,
                              .column_step = (ptrdiff_t)p->in_channels,
                              .channel_step = 1};
  s->packing = satu_plan_packing(&l->cpu->kernels, &filter, SATU_UNIT_FLOAT32, groups,
                                 groups * (size_t)p->axis[2].kernel * p->out_channels, false);
  return satu_get_panels(l, l->node->node->in[1], &s->packing, &s->packed, err);
}

satu_status satu_lower_transposed_conv_3d(satu_lowering *l, satu_error *err) {
  enum { MOST_PADDING = 512, STRETCH = 96 };
  const satu_bound_node *node = l->node;
  const satu_conv_3d_params *p = SATU_PARAMS(&node->view, satu_conv_3d_params);
  const satu_window_axis *x = &p->axis[2];
  const int64_t reach = (int64_t)(x->in - 1) * x->stride + satu_window_span(x);
  if (!node->view.in[1].data || (satu_present(&node->view.in[3]) && !node->view.in[3].data) || x->pad < 0 ||
      x->pad > MOST_PADDING || reach > (int64_t)x->out + 2 * (int64_t)MOST_PADDING)
    return SATU_OK;
  SATU_NEW(l, upsized_step, s, 1, err);
  s->params = p;
  s->bias = node->view.in[3].data;
  s->voxel_bytes = p->out_channels * SATU_WORD;
  s->sum_voxels = (size_t)satu_max(reach, (int64_t)x->pad + x->out);
  s->stretch = satu_min_size((size_t)x->in, STRETCH);
  s->lines = p->batch * (size_t)p->axis[0].out * (size_t)p->axis[1].out;
  SATU_TRY(upsized_pack(l, s, err));
  const uint64_t voxels = satu_elements(&node->view.in[2]) / p->in_channels;
  const uint64_t vectors = s->packing.groups * s->packing.padded_cols / l->cpu->kernels.lanes;
  s->lines_per_task = satu_items_per_task(l, s->lines, voxels * vectors * (p->in_channels / 2 + 4));
  s->tasks = (satu_task_list){.kernels = &l->cpu->kernels,
                              .function = upsized_task,
                              .count = satu_ceil_div(s->lines, s->lines_per_task),
                              .spread = true};

  satu_reads reads = {{node->node->in[2]}, 1};
  satu_take(l, node);
  satu_start_epilogue(&s->epilogue, node);
  SATU_TRY(satu_extend_epilogue(l, &s->epilogue, true, &reads, err));
  satu_step *step;
  SATU_TRY(satu_cpu_add_step(l, &reads, s->epilogue.value, &step, err));
  step->params = s;
  step->thread_scratch_bytes =
      satu_round_up(s->sum_voxels * s->voxel_bytes, SATU_ALIGNMENT) + s->stretch * s->packing.padded_cols * SATU_WORD;
  step->kernel = "transposed conv";
  return SATU_OK;
}
