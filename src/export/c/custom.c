#include "export/c/custom.h"

#include "ops/custom.h"

satu_status satu_c_check_custom_ops(const satu_module *module, const satu_board_custom_op *ops, size_t count,
                                    satu_error *err) {
  for (size_t i = 0; i < count; i++) {
    if (!ops || !ops[i].name) return satu_fail(err, SATU_INVALID_ARGUMENT, "a custom operator needs a name");
    bool used = false;
    for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
      for (int n = 0; n < graph->node_count; n++)
        used |= graph->nodes[n].stored.code == SATU_CODE_CUSTOM && strcmp(graph->nodes[n].name, ops[i].name) == 0;
    if (!used) return satu_fail(err, SATU_INVALID_ARGUMENT, "the model has no custom operator \"%.200s\"", ops[i].name);
    if (satu_custom_check_needs(0, ops[i].kept_bytes, ops[i].scratch_bytes, err) != SATU_OK)
      return satu_wrap(err, SATU_INVALID_ARGUMENT, "%.200s: ", ops[i].name);
  }
  return SATU_OK;
}

static satu_status stand_in_infer(void *stated, const satu_custom_call *call, satu_error *err) {
  const satu_board_custom_op *op = stated;
  *call->needs = (satu_custom_needs){.state_bytes = op->kept_bytes, .scratch_bytes = op->scratch_bytes};
  return SATU_OK;
}

static satu_status stand_in_run(void *stated, const satu_custom_call *call, satu_error *err) {
  return satu_fail(err, SATU_UNSUPPORTED, "a custom operator in an initializer cannot be exported");
}

satu_status satu_c_stand_in_for(const satu_board_custom_op *ops, size_t count, satu_region *region,
                                const satu_custom_op *const **list, satu_error *err) {
  satu_custom_op *stand_ins = SATU_TAKE(region, satu_custom_op, count);
  const satu_custom_op **pointers = SATU_TAKE(region, const satu_custom_op *, count + 1);
  if (!stand_ins || !pointers) return satu_no_memory(err);
  for (size_t i = 0; i < count; i++) {
    stand_ins[i] = (satu_custom_op){.size = sizeof(satu_custom_op),
                                    .name = ops[i].name,
                                    .context = (void *)&ops[i],
                                    .infer = stand_in_infer,
                                    .run = stand_in_run,
                                    .reset = stand_in_run}; // So that each use has a slot.
    pointers[i] = &stand_ins[i];
  }
  *list = pointers;
  return SATU_OK;
}

satu_status satu_c_place_custom_states(satu_c_program *program, satu_error *err) {
  const satu_module *module = program->module;
  for (const satu_graph *graph = module->graphs; graph < module->graphs + module->graph_count; graph++)
    for (const satu_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
      if (node->slot == SATU_NONE || module->slots[node->slot].kind != SATU_SLOT_CUSTOM) continue;
      const satu_board_custom_op *stated = SATU_NODE_OPTIONS(node, satu_registered_options)->op->context;
      const satu_c_buffer buffer = {.home = SATU_C_STATE, .bytes = sizeof(satu_exported_header) + stated->kept_bytes};
      satu_c_port *state = &program->states[node->slot];
      state->operand = (satu_operand){0}; // It is the operator's alone, so the header does not list it.
      if (state->place.buffer == SATU_NONE) SATU_TRY(satu_c_add_buffer(program, buffer, &state->place, err));
    }
  return SATU_OK;
}

static satu_exported_port stand_in_port(const satu_op_view *view, const satu_vela_plan *vela, int index) {
  const satu_operand x = satu_vela_operand(vela, view, index);
  satu_exported_port port = {.bytes = (uint32_t)satu_bytes(&x),
                             .type = (int32_t)x.type,
                             .rank = x.rank,
                             .scale = satu_scale(&x, 0),
                             .zero_point = satu_zero_point(&x, 0),
                             .offset = vela ? vela->offsets[index] : -1,
                             .constant = index < view->in_count && x.data};
  for (int axis = 0; axis < x.rank; axis++) port.dims[axis] = (int32_t)x.dim[axis];
  return port;
}

satu_status satu_c_prepare_custom(satu_op_view *view, satu_error *err) {
  const satu_registered_options *options = SATU_OPTIONS(view, satu_registered_options);
  if (!options->op || options->op->infer != stand_in_infer)
    return satu_fail(err, SATU_UNSUPPORTED, "a custom operator of the host's cannot be exported");
  const satu_board_custom_op *stated = options->op->context;
  const size_t count = (size_t)view->in_count + (size_t)view->out_count, name_bytes = strlen(stated->name) + 1;
  const size_t name_at = sizeof(satu_exported_custom) + count * sizeof(satu_exported_port);
  const size_t options_at = satu_round_up(name_at + name_bytes, 8);
  const size_t scratch_at = options->vela ? options->vela->block_bytes : 0;
  const size_t tensors_at = scratch_at + satu_round_up(stated->scratch_bytes, 8);
  if (options->bytes.count >= SATU_CUSTOM_MAX_BYTES)
    return satu_fail(err, SATU_UNSUPPORTED, "its options pass the limit of 1 GiB");
  satu_exported_custom *p = satu_op_params(view, options_at + options->bytes.count);
  if (!p) return satu_no_memory(err);
  *p = (satu_exported_custom){.input_count = (uint32_t)view->in_count,
                              .output_count = (uint32_t)view->out_count,
                              .name_at = (uint32_t)name_at,
                              .options_at = (uint32_t)options_at,
                              .options_size = (uint32_t)options->bytes.count,
                              .kept_bytes = (uint32_t)stated->kept_bytes,
                              .scratch_bytes = (uint32_t)stated->scratch_bytes,
                              .scratch_at = (uint32_t)scratch_at,
                              .tensors_at = (uint32_t)tensors_at};
  for (size_t i = 0; i < count; i++) p->ports[i] = stand_in_port(view, options->vela, (int)i);
  memcpy((char *)p + name_at, stated->name, name_bytes);
  if (p->options_size > 0) memcpy((char *)p + options_at, options->bytes.data, p->options_size);
  view->state_bytes = sizeof(satu_exported_header) + stated->kept_bytes;
  view->scratch_bytes = satu_max_size(tensors_at + count * SATU_EXPORTED_TENSOR_BYTES, 1);
  return SATU_OK;
}

satu_status satu_c_print_custom_header(satu_c_printer *p, satu_error *err) {
  satu_c_say(p,
             "// " SATU_C_MARK " " SATU_VERSION ". Of these two headers of satu, exported code has the types and the\n"
             "// reader of options.\n");
  satu_c_print_header_text("satu/satu.h", p->out);
  satu_c_print_header_text("satu/custom.h", p->out);
  return SATU_OK;
}
