// Takes a batch apart along its first axis, and stacks the samples' results along it.
#include "base/string_tensor.h"
#include "runtime/run/batch.h"

static satu_status stack_size_strings(satu_tensor *tensor, satu_operand shape, uint64_t text_bytes, satu_error *err) {
  const uint64_t bytes = satu_strings_header_size(satu_elements(&shape)) + text_bytes;
  if (bytes > INT32_MAX) return satu_fail(err, SATU_BAD_DATA, "the strings of the batch would pass the limit of 2 GB");
  shape.string_bytes = (size_t)bytes;
  SATU_TRY(satu_tensor_reshape(tensor, &shape, err));
  satu_strings_begin(tensor->data, satu_elements(&shape));
  return SATU_OK;
}

satu_status satu_lend_sample(satu_tensor *part, const satu_tensor *all, size_t index, satu_error *err) {
  satu_operand shape = all->operand;
  shape.dim[0] = 1;
  if (shape.type != SATU_STRING) {
    part->operand = shape;
    part->data = (uint8_t *)all->data + index * satu_bytes(&shape);
    part->shaped = true;
    return SATU_OK;
  }
  const size_t count = satu_elements(&shape);
  const uint64_t text_bytes = satu_strings_length(all->data, index * count, count);
  SATU_TRY(stack_size_strings(part, shape, text_bytes, err));
  for (size_t i = 0; i < count; i++) satu_strings_append(part->data, i, satu_strings_at(all->data, index * count + i));
  return SATU_OK;
}

static satu_status stack_shape(const satu_operand *part, size_t count, satu_operand *shape, satu_error *err) {
  satu_operand wanted = *part;
  wanted.dim[0] = (int64_t)count;
  *shape = *part;
  if (satu_set_shape(shape, wanted.rank, wanted.dim, err) == SATU_OK) return SATU_OK;
  return satu_wrap(err, SATU_INVALID_ARGUMENT, "an output for %zu samples: ", count);
}

satu_status satu_shape_stack(satu_tensor *all, const satu_operand *part, size_t count, satu_error *err) {
  satu_operand shape;
  SATU_TRY(stack_shape(part, count, &shape, err));
  return satu_tensor_reshape(all, &shape, err);
}

// `held` is a tensor for each sample, and an unshaped one after them.
void satu_free_held(satu_budget *budget, satu_allocation *held) {
  for (satu_tensor *part = held->data; part && part->shaped; part++) satu_budget_free(budget, &part->own);
  satu_budget_free(budget, held);
}

static satu_status stack_join_strings(satu_tensor *all, const satu_tensor *parts, size_t count, satu_error *err) {
  const size_t each = satu_elements(&parts->operand);
  uint64_t text_bytes = 0;
  for (size_t i = 0; i < count * each; i++) text_bytes += satu_strings_at(parts[i / each].data, i % each).size;
  satu_operand shape;
  SATU_TRY(stack_shape(&parts->operand, count, &shape, err));
  SATU_TRY(stack_size_strings(all, shape, text_bytes, err));
  for (size_t i = 0; i < count * each; i++)
    satu_strings_append(all->data, i, satu_strings_at(parts[i / each].data, i % each));
  return SATU_OK;
}

static satu_status stack_hold_strings(satu_tensor *all, const satu_tensor *part, size_t index, size_t count,
                                      satu_allocation *held, satu_error *err) {
  if (index == 0) {
    if (count >= SIZE_MAX / 2 / sizeof *part) return satu_no_memory(err);
    SATU_TRY(satu_budget_reserve(all->budget, held, (count + 1) * sizeof *part, err));
    memset(held->data, 0, (count + 1) * sizeof *part);
    all->shaped = false;
  }
  satu_tensor *parts = held->data;
  parts[index] = (satu_tensor){.operand = {.type = SATU_STRING}, .budget = all->budget};
  SATU_TRY(satu_tensor_assign(&parts[index], &part->operand, part->data, err));
  return index + 1 < count ? SATU_OK : stack_join_strings(all, parts, count, err);
}

satu_status satu_stack_sample(satu_tensor *all, const satu_tensor *part, size_t index, size_t count,
                              satu_allocation *held, satu_error *err) {
  const bool strings = part->operand.type == SATU_STRING;
  satu_operand first = index == 0 ? part->operand : strings ? ((satu_tensor *)held->data)->operand : all->operand;
  first.dim[0] = 1;
  if (part->operand.rank == 0 || !satu_same_shape(&first, &part->operand))
    return satu_fail(err, SATU_BAD_DATA, "output \"%.200s\" has the shape %s, so it cannot be stacked with %s",
                     satu_tensor_name(all), satu_shape_text(&part->operand).text, satu_shape_text(&first).text);
  if (strings) return stack_hold_strings(all, part, index, count, held, err);
  if (index == 0) SATU_TRY(satu_shape_stack(all, &part->operand, count, err));
  const size_t bytes = satu_bytes(&part->operand);
  if (bytes > 0) memcpy((uint8_t *)all->data + index * bytes, part->data, bytes);
  return SATU_OK;
}
