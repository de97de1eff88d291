// What the header of an export gains when the program is a training step.
#include "export/c/print.h"

// The forward pass comes first and the losses next, so the start of a step predicts, and a little more evaluates.
void satu_c_print_training(const satu_c_printer *p) {
  const satu_c_program *program = p->program;
  int steps = 0, forward = 0, measured = 0, targets = 0;
  for (const satu_c_call *call = program->calls; call; call = call->next) {
    steps += call->kind != SATU_C_LABEL;
    if (call->kind != SATU_C_RUN || call->node->op->id != SATU_OP_LOSS) continue;
    if (targets++ == 0) forward = steps - 1;
    measured = steps;
  }
  if (targets == 0) return;
  const int samples = program->input_count - 2;
  satu_c_say(
      p,
      "\n// ---- Training ----\n"
      "// The state holds the weights that learn and the optimizer's moments. Store it to keep what was learnt.\n"
      "// The model's inputs are followed by a target for each of its outputs, and those outputs by the\n"
      "// [loss, accuracy] of each. The functions below fill the last two inputs, and return as $_run does.\n"
      "#define @_BATCH_SIZE %lld\n"
      "#define @_FIRST_TARGET %d\n"
      "#define @_FIRST_LOSS %d\n\n",
      (long long)program->inputs[0].operand.dim[0], samples - targets, targets);
  satu_c_say(p,
             "static inline int $_run_until(void *arena, void *state, int end) {\n"
             "  int position = 0, status;\n"
             "  *$_input_%d(arena) = @_BATCH_SIZE;\n"
             "  do status = $_step(arena, state, &position);\n"
             "  while (position != 0 && position < end);\n"
             "  return status;\n}\n\n"
             "// Gives the model's outputs. It needs no targets, and leaves the weights alone.\n"
             "static inline int $_predict(void *arena, void *state) { return $_run_until(arena, state, %d); }\n\n"
             "// Also gives the losses.\n"
             "static inline int $_evaluate(void *arena, void *state) { return $_run_until(arena, state, %d); }\n\n"
             "// Also updates the weights, unless a loss is not finite or a class is out of range.\n"
             "static inline int $_train(void *arena, void *state, float learning_rate) {\n"
             "  *$_input_%d(arena) = learning_rate;\n"
             "  return $_run_until(arena, state, %d);\n}\n",
             samples, forward, measured, samples + 1, steps);
}
