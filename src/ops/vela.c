#include "ops/vela.h"

#include "ops/check.h"
#include "ops/custom.h"

#define VELA_METADATA "OfflineMemoryAllocation"

size_t satu_vela_plan_bytes(const satu_schema_operator *source) {
  if (source->code != SATU_CODE_CUSTOM || source->inputs.count < SATU_VELA_SCRATCH + SATU_VELA_SCRATCH_COUNT ||
      !satu_string_equal(source->custom_name, satu_string_of(SATU_VELA_NAME)))
    return 0;
  return sizeof(satu_vela_plan) + (source->inputs.count + source->outputs.count) * sizeof(int32_t);
}

// The metadata is int32: a version, a count of subgraphs, one of offsets, and an offset or -1 for each tensor of each
// subgraph. This gives those of one subgraph.
static satu_status vela_find_offsets(const satu_schema *schema, const satu_schema_subgraph *subgraph,
                                     const uint8_t **offsets, satu_error *err) {
  satu_vector bytes;
  SATU_TRY(satu_schema_find_metadata((satu_schema *)schema, VELA_METADATA, &bytes, err));
  SATU_REQUIRE(bytes.data, err, "the model lacks the " VELA_METADATA " that says where its tensors must lie");
  uint64_t first = 3;
  for (size_t i = 0; i < schema->subgraphs.offsets.count; i++) {
    satu_schema_subgraph earlier;
    SATU_TRY(satu_schema_read_subgraph(schema, i, &earlier, err));
    if (earlier.tensors.offsets.data == subgraph->tensors.offsets.data) break;
    first += earlier.tensors.offsets.count;
  }
  SATU_REQUIRE(first + subgraph->tensors.offsets.count <= bytes.count / sizeof(int32_t), err,
               "the model's " VELA_METADATA " is too short for its tensors");
  if (satu_read_i32(bytes.data, 0) != 0)
    return satu_fail(err, SATU_UNSUPPORTED, "the model's " VELA_METADATA " has a later version");
  *offsets = bytes.data + (size_t)first * sizeof(int32_t);
  return SATU_OK;
}

static int32_t vela_tensor_at(const satu_schema_operator *source, size_t port) {
  const size_t inputs = source->inputs.count;
  return port < inputs ? satu_read_i32(source->inputs.data, port) : satu_read_i32(source->outputs.data, port - inputs);
}

static satu_status vela_place_scratch(const satu_schema_subgraph *subgraph, const satu_schema_operator *source,
                                      const uint8_t *offsets, size_t which, satu_vela_plan *plan, satu_error *err) {
  const int32_t index = vela_tensor_at(source, SATU_VELA_SCRATCH + which);
  SATU_REQUIRE(index >= 0, err, "its scratch tensor is missing");
  satu_schema_tensor tensor;
  SATU_TRY(satu_schema_read_tensor(source->schema, subgraph, (size_t)index, &tensor, err));
  const size_t bytes = satu_bytes(&tensor.operand);
  // The fast scratch is the first one under another name, unless the NPU has memory of its own and it has another size.
  const bool apart = which > 0 && bytes != plan->scratch_bytes[0];
  const int32_t offset = apart || bytes == 0 ? (int32_t)plan->block_bytes : satu_read_i32(offsets, (size_t)index);
  SATU_REQUIRE(!tensor.constant && offset >= 0 && offset % 16 == 0, err,
               "tensor %d is no scratch with a place in the " VELA_METADATA, index);
  if (bytes >= SATU_CUSTOM_MAX_BYTES || (size_t)offset >= SATU_CUSTOM_MAX_BYTES - bytes)
    return satu_fail(err, SATU_UNSUPPORTED, "its scratch passes the limit of 1 GiB");
  plan->offsets[SATU_VELA_SCRATCH + which] = offset;
  plan->scratch_bytes[which] = (uint32_t)bytes;
  plan->block_bytes = (uint32_t)satu_max_size(plan->block_bytes, satu_round_up((size_t)offset + bytes, 16));
  return SATU_OK;
}

// The second format may address inputs and outputs apart from the scratch, and only its commands tell.
static satu_status vela_check_format(const satu_schema_subgraph *subgraph, const satu_schema_operator *source,
                                     satu_error *err) {
  satu_schema_tensor commands;
  SATU_REQUIRE(vela_tensor_at(source, 0) >= 0, err, "its command stream is missing");
  SATU_TRY(satu_schema_read_tensor(source->schema, subgraph, (size_t)vela_tensor_at(source, 0), &commands, err));
  if (commands.stored.count < 4 || memcmp(commands.stored.data, "COP2", 4) != 0) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "its command stream has the format COP2: compile the model for COP1");
}

static bool vela_is_scratch(size_t port) { return port - SATU_VELA_SCRATCH < SATU_VELA_SCRATCH_COUNT; }

satu_status satu_vela_read_plan(const satu_schema_subgraph *subgraph, const satu_schema_operator *source,
                                satu_vela_plan *plan, satu_error *err) {
  const uint8_t *offsets;
  SATU_TRY(vela_check_format(subgraph, source, err));
  SATU_TRY(vela_find_offsets(source->schema, subgraph, &offsets, err));
  plan->block_bytes = 0;
  for (size_t i = 0; i < SATU_VELA_SCRATCH_COUNT; i++)
    SATU_TRY(vela_place_scratch(subgraph, source, offsets, i, plan, err));
  const int32_t start = plan->offsets[SATU_VELA_SCRATCH], end = start + (int32_t)plan->scratch_bytes[0];
  for (size_t port = 0; port < source->inputs.count + source->outputs.count; port++) {
    if (vela_is_scratch(port)) continue;
    const int32_t index = vela_tensor_at(source, port);
    const int32_t offset = index < 0 ? -1 : satu_read_i32(offsets, (size_t)index);
    plan->offsets[port] = offset >= start && offset < end ? offset : -1;
    if (plan->offsets[port] < 0) continue;
    satu_schema_tensor tensor;
    SATU_TRY(satu_schema_read_tensor(source->schema, subgraph, (size_t)index, &tensor, err));
    if (tensor.variable)
      return satu_fail(err, SATU_UNSUPPORTED, "it keeps the variable tensor %d in its scratch", index);
    SATU_REQUIRE((size_t)offset % satu_max_size(satu_type_size(tensor.operand.type), 1) == 0, err,
                 "tensor %d is not aligned in its scratch", index);
  }
  return SATU_OK;
}

satu_operand satu_vela_operand(const satu_vela_plan *plan, const satu_op_view *view, int port) {
  if (plan && vela_is_scratch((size_t)port))
    return (satu_operand){.type = SATU_UINT8, .rank = 1, .dim = {plan->scratch_bytes[port - SATU_VELA_SCRATCH]}};
  return port < view->in_count ? view->in[port] : view->out[port - view->in_count];
}

satu_status satu_vela_check_sizes(const satu_vela_plan *plan, const satu_op_view *view, satu_error *err) {
  for (int port = 0; plan && port < view->in_count + view->out_count; port++) {
    const satu_operand x = satu_vela_operand(plan, view, port);
    SATU_REQUIRE(plan->offsets[port] < 0 || satu_bytes(&x) <= plan->block_bytes - (size_t)plan->offsets[port], err,
                 "a tensor of shape %s does not fit in its place in the scratch", satu_shape_text(&x).text);
  }
  return SATU_OK;
}
