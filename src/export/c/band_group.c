#include "export/c/band_group.h"

static const char *const band_functions[] = {[SATU_MICRO_STAGE_CONV] = "satu_micro_conv_run",
                                             [SATU_MICRO_STAGE_DEPTHWISE] = "satu_micro_depthwise_run",
                                             [SATU_MICRO_STAGE_ADD] = "satu_micro_add_run",
                                             [SATU_MICRO_STAGE_MAX_POOL] = "satu_micro_max_pool_run",
                                             [SATU_MICRO_STAGE_AVERAGE_POOL] = "satu_micro_average_pool_run"};

// A convolution is quickest on whole tiles of pixels, which matters when rows are short.
static int32_t band_rows_per_turn(const satu_micro_window *w) {
  int32_t rows = 1;
  while (w->x.out < 4 * SATU_MICRO_TILE && rows * w->x.out % SATU_MICRO_TILE != 0) rows *= 2;
  return rows;
}

static bool band_describe(const satu_c_call *call, satu_band_stage *stage) {
  if (call->kind != SATU_C_RUN || !call->view) return false;
  size_t kind = 0;
  while (kind < SATU_COUNT(band_functions) && strcmp(call->function, band_functions[kind]) != 0) kind++;
  const satu_operand *out = call->view->out;
  if (kind == SATU_COUNT(band_functions) || out->rank != 4 || out->dim[0] != 1 || out->dim[1] > UINT16_MAX)
    return false;
  *stage = (satu_band_stage){
      .call = call, .kind = (satu_micro_stage_kind)kind, .row_bytes = satu_dims_product(out, 2, 4), .rows_per_turn = 1};
  if (kind == SATU_MICRO_STAGE_ADD) {
    stage->y = (satu_window_axis){
        .in = (int32_t)out->dim[1], .out = (int32_t)out->dim[1], .kernel = 1, .stride = 1, .dilation = 1, .pad = 0};
    stage->in_row_bytes = stage->row_bytes;
    return true;
  }
  const satu_micro_window *w = call->params;
  stage->y = w->y;
  stage->in_row_bytes = (size_t)w->x.in * (size_t)w->in_pixel;
  if (kind == SATU_MICRO_STAGE_CONV) stage->rows_per_turn = band_rows_per_turn(w);
  if (kind != SATU_MICRO_STAGE_CONV && kind != SATU_MICRO_STAGE_DEPTHWISE) return true;
  return ((const satu_micro_conv *)call->params)->layer.flags & SATU_MICRO_OWN_WEIGHTS;
}

// -1 if there is none. A reshape in between may have given the same bytes other rows.
static int band_plane_at(const satu_band_group *group, satu_c_place place, const satu_band_stage *reader) {
  for (int s = group->count - 1; s >= 0; s--) {
    const satu_band_stage *maker = &group->stages[s];
    if (maker->call->out[0].buffer != place.buffer) continue;
    return place.offset == 0 && maker->y.out == reader->y.in && maker->row_bytes == reader->in_row_bytes ? s + 1 : -1;
  }
  const satu_band_stage *first = group->count > 0 ? &group->stages[0] : reader;
  return place.buffer == group->input.buffer && place.offset == group->input.offset && first->y.in == reader->y.in &&
                 first->in_row_bytes == reader->in_row_bytes
             ? 0
             : -1;
}

bool satu_band_group_add(satu_band_group *group, const satu_c_program *program, const satu_c_call *call) {
  satu_band_stage stage;
  if (group->count == SATU_MOST_STAGES || !band_describe(call, &stage)) return false;
  if (group->count == 0) {
    group->input = call->in[0];
    group->in_bytes = (size_t)stage.y.in * stage.in_row_bytes;
  }
  for (int i = 0; i < 2; i++) {
    stage.reads[i] = band_plane_at(group, call->in[stage.kind == SATU_MICRO_STAGE_ADD ? i : 0], &stage);
    if (stage.reads[i] < 0) return false;
  }
  const satu_c_buffer *out = &program->buffers[call->out[0].buffer];
  const size_t out_bytes = (size_t)stage.y.out * stage.row_bytes;
  if (out->home != SATU_C_ARENA || out->bytes != out_bytes || call->out[0].buffer == group->input.buffer) return false;
  group->out_bytes = out_bytes;
  group->stages[group->count++] = stage;
  return true;
}

typedef struct {
  satu_band_group *group;
  satu_micro_held held[SATU_MOST_STAGES + 1];
  satu_micro_turn *turns;
} band_simulation;

// The first row of a plane that some stage has yet to read, or the end of what has been made.
static int32_t band_first_needed(const band_simulation *r, int plane) {
  int64_t first = r->held[plane].end;
  for (int s = plane; s < r->group->count; s++) {
    const satu_band_stage *stage = &r->group->stages[s];
    const int64_t next = r->held[s + 1].end;
    if ((stage->reads[0] == plane || stage->reads[1] == plane) && next < stage->y.out)
      first = satu_min(first, satu_max(next * stage->y.stride - stage->y.pad, 0));
  }
  return (int32_t)first;
}

// Makes the next rows of stage `s`, and before them those that they need.
static void band_take_turn(band_simulation *r, int s) {
  satu_band_group *group = r->group;
  satu_band_stage *stage = &group->stages[s];
  const satu_window_axis *y = &stage->y;
  satu_micro_held *made = &r->held[s + 1];
  const int32_t rows = (int32_t)satu_min(stage->rows_per_turn, y->out - made->end), end = made->end + rows;
  const int64_t needed = satu_min((end - 1) * y->stride - y->pad + (y->kernel - 1) * y->dilation + 1, y->in);
  for (int i = 0; i < 2; i++)
    while (r->held[stage->reads[i]].end < needed) band_take_turn(r, stage->reads[i] - 1);

  int32_t first = 0;
  if (s + 1 < group->count) {
    first = band_first_needed(r, s + 1);
    stage->most_rows = (int32_t)satu_max(stage->most_rows, end - first);
  } else {
    const size_t written = (size_t)end * stage->row_bytes;
    const size_t finished = (size_t)band_first_needed(r, 0) * group->stages[0].in_row_bytes;
    if (written > finished) group->lead = satu_max_size(group->lead, written - finished);
  }
  if (r->turns)
    r->turns[group->turn_count] =
        (satu_micro_turn){.stage = (uint8_t)s, .rows = (uint8_t)rows, .dropped = (uint16_t)(first - made->first)};
  group->turn_count++;
  *made = (satu_micro_held){first, end};
}

// Where the plane of stage `s` starts in scratch. The last stage has none, and the kernels' own scratch comes there.
static size_t band_home(const satu_band_group *group, int s) {
  size_t offset = sizeof(satu_micro_held) * (size_t)(group->count + 1);
  for (int i = 0; i < s; i++)
    offset += satu_round_up((size_t)group->stages[i].most_rows * group->stages[i].row_bytes, 4);
  return offset;
}

void satu_band_group_schedule(satu_band_group *group, const satu_c_program *program, satu_micro_turn *turns) {
  band_simulation simulation = {.group = group, .held = {{0, group->stages[0].y.in}}, .turns = turns};
  const int last = group->count - 1;
  size_t kernel_scratch = 0;
  group->turn_count = group->lead = 0;
  for (int s = 0; s <= last; s++) {
    const int scratch = group->stages[s].call->scratch.buffer;
    if (scratch != SATU_NONE) kernel_scratch = satu_max_size(kernel_scratch, program->buffers[scratch].bytes);
    group->stages[s].most_rows = 0;
  }
  while (simulation.held[last + 1].end < group->stages[last].y.out) band_take_turn(&simulation, last);
  if (group->lead > 0) group->lead = satu_round_up(satu_max_size(group->lead, SATU_MICRO_LEAST_LEAD), 4);
  group->scratch_bytes = band_home(group, last) + kernel_scratch;
  group->in_place_bytes =
      group->lead < group->out_bytes ? satu_max_size(group->lead + group->in_bytes, group->out_bytes) : 0;
}

static const char *band_function_for(const satu_band_group *group) {
  unsigned others = 0;
  for (int s = 0; s < group->count; s++) others |= 1U << group->stages[s].kind;
  others &= ~(1U << SATU_MICRO_STAGE_CONV);
  if ((others & ~(1U << SATU_MICRO_STAGE_ADD)) == 0) return "satu_micro_residual_bands_run";
  return others == 1U << SATU_MICRO_STAGE_DEPTHWISE ? "satu_micro_separable_bands_run" : "satu_micro_bands_run";
}

satu_status satu_band_group_call(satu_band_group *group, satu_c_program *program, satu_c_call *call, satu_error *err) {
  const size_t head = sizeof(satu_micro_bands) + (size_t)group->count * sizeof(satu_micro_stage) +
                      group->turn_count * sizeof(satu_micro_turn);
  size_t bytes = head;
  for (int s = 0; s < group->count; s++) bytes += group->stages[s].call->params_bytes;
  if (bytes > INT32_MAX || group->scratch_bytes > INT32_MAX)
    return satu_fail(err, SATU_UNSUPPORTED, "%d layers in a row take more than 2 GB", group->count);
  satu_region *region = &program->module->region;
  satu_micro_bands *p = satu_region_take(region, bytes, 1);
  satu_c_place *places = SATU_TAKE(region, satu_c_place, 2), scratch;
  if (!p || !places) return satu_no_memory(err);
  satu_band_group_schedule(group, program, (satu_micro_turn *)(p->stages + group->count));
  *p = (satu_micro_bands){.stage_count = group->count,
                          .turn_count = (int32_t)group->turn_count,
                          .in_bytes = (int32_t)group->in_bytes,
                          .lead = (int32_t)group->lead,
                          .kernel_scratch = (int32_t)band_home(group, group->count - 1)};
  size_t offset = head;
  for (int s = 0; s < group->count; s++) {
    const satu_band_stage *stage = &group->stages[s];
    p->stages[s] = (satu_micro_stage){.kind = (uint8_t)stage->kind,
                                      .reads = {(uint8_t)stage->reads[0], (uint8_t)stage->reads[1]},
                                      .params = (int32_t)offset,
                                      .row_bytes = (int32_t)stage->row_bytes,
                                      .home = (int32_t)band_home(group, s)};
    memcpy((uint8_t *)p + offset, stage->call->params, stage->call->params_bytes);
    offset += stage->call->params_bytes;
  }
  SATU_TRY(
      satu_c_add_buffer(program, (satu_c_buffer){.home = SATU_C_ARENA, .bytes = group->scratch_bytes}, &scratch, err));
  const satu_c_call *last = group->stages[group->count - 1].call;
  places[0] = group->input;
  places[1] = last->out[0];
  *call = (satu_c_call){.next = last->next,
                        .kind = SATU_C_RUN,
                        .function = band_function_for(group),
                        .params = p,
                        .params_bytes = bytes,
                        .in = &places[0],
                        .out = &places[1],
                        .scratch = scratch,
                        .state = {.buffer = SATU_NONE},
                        .in_count = 1,
                        .out_count = 1,
                        .in_place_bytes = group->in_place_bytes,
                        .node = group->stages[0].call->node};
  return SATU_OK;
}
