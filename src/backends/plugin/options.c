// An operator's options in the form that plug-ins get.
#include "backends/plugin/part.h"
#include "ops/describe.h"

bool satu_describe_options(const satu_bound_node *bound, satu_region *region, satu_part_operator *op) {
  const satu_op_view *view = &bound->view;
  if (view->op->id == SATU_OP_REGISTERED) {
    const satu_vector bytes = SATU_OPTIONS(view, satu_registered_options)->bytes;
    op->bytes = bytes.data;
    op->byte_count = bytes.count;
    return true;
  }
  satu_description description;
  satu_describe_operator(view, &description);
  const satu_described *items = satu_region_copy(region, description.items, description.count * sizeof *items);
  satu_part_option *options = SATU_TAKE(region, satu_part_option, description.count);
  if (!items || !options) return false;
  for (size_t i = 0; i < description.count; i++)
    options[i] = (satu_part_option){.name = items[i].name, .value = items[i].value};
  op->options = options;
  op->option_count = description.count;
  return true;
}
