#include "train/backward.h"

#include "ops/train/backward.h"

int satu_build_backward(satu_builder *b, const satu_backward_node *backward) {
  void *params = satu_build_take(b, backward->params_bytes, 1);
  if (!params) return 0;
  satu_backward_options options = {.params = memcpy(params, backward->params, backward->params_bytes)};
  for (int i = 0; i < backward->in_count; i++)
    options.input_bytes[i] = satu_bytes(&b->graph->values[backward->in[i]].operand);
  satu_operand out[2] = {{.type = backward->out[0].type}, {.type = backward->out[1].type}};
  for (int i = 0; i < 2; i++) satu_copy_shape(&out[i], &backward->out[i]);
  return satu_build_node(b, &(satu_new_node){.id = backward->id,
                                             .options = &options,
                                             .options_bytes = sizeof options,
                                             .in = backward->in,
                                             .in_count = backward->in_count,
                                             .out = out,
                                             .out_count = 1 + satu_present(&out[1]),
                                             .shaped = true});
}
