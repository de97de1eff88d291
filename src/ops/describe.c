#include "ops/describe.h"

#include "ops/activation.h"

#if SATU_ON_HOST
#include <assert.h>
#include <stdio.h>

void satu_describe(satu_description *description, const char *name, double value) {
  for (size_t i = 0; i < description->count; i++)
    if (__builtin_strcmp(description->items[i].name, name) == 0) return;
  assert(description->count < SATU_MAX_DESCRIBED);
  satu_described *item = &description->items[description->count++];
  (void)snprintf(item->name, sizeof item->name, "%s", name);
  item->value = value;
}

void satu_describe_nth(satu_description *description, const char *name, int index, double value) {
  satu_described numbered;
  (void)snprintf(numbered.name, sizeof numbered.name, "%s_%d", name, index);
  satu_describe(description, numbered.name, value);
}

// Padding and activations are described by their effect instead: `pad_y` and `pad_x`, `low` and `high`.
static void describe_option(const satu_op_view *op, const satu_option *field, satu_description *description) {
  if (!satu_option_is_stated(field) || satu_option_is_list(field)) return;
  if (field->kind == SATU_OPTION_PADDING || field->kind == SATU_OPTION_CLAMP) return;
  satu_describe(description, field->name, satu_option_number(field, op->options));
}

void satu_describe_operator(const satu_op_view *op, satu_description *description) {
  const satu_op_methods *methods = op->op->methods;
  description->count = 0;
  if (op->op->flags & SATU_HAS_ACTIVATION) satu_describe_activation(op, description);
  if (methods->describe) methods->describe(op, description);
  for (size_t i = 0; methods->options && i < methods->options->count; i++)
    describe_option(op, &methods->options->fields[i], description);
}

void satu_describe_activation(const satu_op_view *op, satu_description *description) {
  const satu_bounds bounds = satu_activation_bounds(satu_fused_activation(op->options), &op->out[0]);
  satu_describe(description, "low", bounds.low);
  satu_describe(description, "high", bounds.high);
}
#endif
