// What an export gains when the program is a training step.
#include "export/c/print.h"
#include "ops/train/learnt.h"

static void training_declare_restoring(const satu_c_printer *p) {
  static const struct {
    const char *name, *meaning;
  } verdicts[] = {
#define TRAINING_VERDICT(name, meaning) {#name, meaning},
      SATU_LEARNT_VERDICTS(TRAINING_VERDICT)};
  satu_c_say(p,
             "\n// ---- Stored state ----\n"
             "// It ends in a version, its model's hash and a checksum. `satu train --state` turns it into a model.\n");
  for (size_t i = 0; i < SATU_COUNT(verdicts); i++)
    satu_c_say(p, "#define @_STATE_%s %zu // %s\n", verdicts[i].name, i, verdicts[i].meaning);
  satu_c_say(p,
             "\n// Copies stored state if it is this code's own. Otherwise it returns the cause, and changes nothing.\n"
             "// `stored` may be `state`, or lie in flash at any alignment, and `size` may be more than it needs.\n"
             "int $_restore(void *state, const void *stored, size_t size);\n\n"
             "// The same, but it also takes @_STATE_UNMARKED as this code's own.\n"
             "int $_migrate(void *state, const void *stored, size_t size);\n\n"
             "// Renews the checksum. Only firmware that writes to the state itself needs it.\n"
             "void $_seal(void *state);\n");
}

// The forward pass comes first and the losses next, so the start of a step predicts, and a little more evaluates.
void satu_c_print_training_header(const satu_c_printer *p) {
  const satu_c_program *program = p->program;
  int steps = 0, forward = 0, measured = 0, targets = 0;
  for (const satu_c_call *call = program->calls; call; call = call->next) {
    steps += call->kind != SATU_C_LABEL;
    if (call->kind != SATU_C_RUN || !call->node || call->node->op->id != SATU_OP_LOSS) continue;
    if (targets++ == 0) forward = steps - 1;
    measured = steps;
  }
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
  training_declare_restoring(p);
}

void satu_c_print_training_code(const satu_c_printer *p) {
  const satu_learnt_layout *layout = p->program->footer_call->params;
  int last_step = -1;
  for (const satu_c_call *call = p->program->calls; call; call = call->next) last_step += call->kind != SATU_C_LABEL;
  satu_c_say(p,
             "\n#define @_LAYOUT ((const satu_learnt_layout *)(const void *)$_params_%d)\n\n"
             "void $_seal(void *state) { satu_learnt_write_footer(@_LAYOUT, state); }\n\n"
             "void $_reset(void *state) {\n"
             "  memset(state, 0, @_STATE_SIZE);\n",
             last_step);
  satu_c_print_first_values(p, 0);
  satu_c_say(p,
             "  $_seal(state);\n}\n\n"
             "int $_restore(void *state, const void *stored, size_t size) {\n"
             "  satu_learnt_footer found;\n"
             "  const int verdict = (int)satu_learnt_judge(@_LAYOUT, stored, size, &found);\n"
             "  if (verdict == @_STATE_OK) memmove(state, stored, @_STATE_SIZE);\n"
             "  return verdict;\n}\n\n"
             "int $_migrate(void *state, const void *stored, size_t size) {\n"
             "  const int verdict = $_restore(state, stored, size);\n"
             "  if (verdict != @_STATE_UNMARKED) return verdict;\n"
             "  memmove(state, stored, %u);\n",
             (unsigned)layout->unmarked_bytes);
  satu_c_print_first_values(p, layout->unmarked_bytes);
  satu_c_say(p, "  $_seal(state);\n  return @_STATE_OK;\n}\n");
}
