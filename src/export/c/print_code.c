// The C file of an export: the kernels, the constants, and the calls.
#include <inttypes.h>

#include "export/c/print.h"
#include "export/c/records.h"

static void code_print_words(const satu_c_printer *p, const char *stem, int number, const uint8_t *data, size_t bytes) {
  satu_c_say(p, "static const _Alignas(8) uint32_t $_%s_%d[] = {", stem, number);
  for (size_t at = 0; at < bytes || at == 0; at += 4) {
    uint32_t word = 0;
    if (at < bytes) memcpy(&word, data + at, satu_min_size(bytes - at, 4));
    (void)fprintf(p->out, "%s0x%08" PRIx32 ",", at % 40 ? "" : "\n    ", word);
  }
  satu_c_say(p, "\n};\n");
}

// The byte that a piece of state starts with throughout, or -1.
static int code_uniform_byte(const satu_c_buffer *buffer) {
  const uint8_t *data = buffer->data;
  if (!data || buffer->bytes == 0) return 0;
  return memcmp(data, data + 1, buffer->bytes - 1) == 0 ? data[0] : -1;
}

static void code_print_constants(const satu_c_printer *p) {
  const satu_c_program *program = p->program;
  for (int i = 0; i < program->buffer_count; i++) {
    const satu_c_buffer *buffer = &program->buffers[i];
    if (buffer->home == SATU_C_STATE ? code_uniform_byte(buffer) < 0 : buffer->home == SATU_C_CONSTANT && buffer->used)
      code_print_words(p, "data", i, buffer->data, buffer->bytes);
  }
  int number = 0;
  for (const satu_c_call *call = program->calls; call; number += call->kind != SATU_C_LABEL, call = call->next) {
    if (call->kind != SATU_C_RUN || !call->params) continue;
    if (!call->params_record) {
      code_print_words(p, "params", number, call->params, call->params_bytes);
      continue;
    }
    satu_c_say(p, "__extension__ static const %s $_params_%d = ", call->params_record->name, number);
    satu_c_print_record(call->params_record, call->params, call->params_bytes, p->out);
    satu_c_say(p, ";\n");
  }
}

static void code_print_place(const satu_c_printer *p, satu_c_place place, const char *after) {
  const satu_c_buffer *buffer = place.buffer == SATU_NONE ? NULL : &p->program->buffers[place.buffer];
  if (!buffer)
    satu_c_say(p, "NULL%s", after);
  else if (buffer->home == SATU_C_CONSTANT)
    satu_c_say(p, "$_data_%d%s", place.buffer, after);
  else
    satu_c_say(p, "%s + %zu%s", buffer->home == SATU_C_ARENA ? "arena" : "state", buffer->offset + place.offset, after);
}

static void code_print_places(const satu_c_printer *p, const char *type, const satu_c_place *places, int count) {
  satu_c_say(p, count > 0 ? "(%s *const[]){" : "NULL, %.0s", type);
  for (int i = 0; i < count; i++) code_print_place(p, places[i], i + 1 < count ? ", " : "}, ");
}

// Labels are not steps: one stands for the step after it.
static int code_position_of(const satu_c_program *program, int label) {
  int position = 0;
  for (const satu_c_call *call = program->calls; call && (call->kind != SATU_C_LABEL || call->label != label);
       call = call->next)
    position += call->kind != SATU_C_LABEL;
  return position;
}

static void code_print_call(const satu_c_printer *p, const satu_c_call *call, int number) {
  satu_c_say(p, "    case %d: // %s\n      ", number, satu_c_harmless(call->node ? call->node->name : "").text);
  if (call->kind == SATU_C_RUN) {
    satu_c_say(p, "return %s(", call->function);
    satu_c_say(p, call->params ? "&$_params_%d" : "NULL /* %d */", number);
    satu_c_say(p, ",\n          &(satu_buffers){");
    code_print_places(p, "const void", call->in, call->in_count);
    code_print_places(p, "void", call->out, call->out_count);
    code_print_place(p, call->scratch, ", ");
    code_print_place(p, call->state, "}, NULL);\n");
    return;
  }
  if (call->kind == SATU_C_COPY) {
    satu_c_say(p, "memcpy(");
    code_print_place(p, call->out[0], ", ");
    code_print_place(p, call->in[0], ", ");
    satu_c_say(p, "%zu);\n", call->copy_bytes);
  } else if (call->kind == SATU_C_EXPECT) {
    satu_c_say(p, "if (memcmp(");
    code_print_place(p, call->in[0], ", ");
    code_print_place(p, call->in[1], ", ");
    satu_c_say(p, "%zu) != 0) return SATU_BAD_DATA;\n", call->copy_bytes);
  } else {
    if (call->kind == SATU_C_JUMP_UNLESS) satu_c_say(p, "if (*(const uint8_t *)(");
    if (call->kind == SATU_C_JUMP_UNLESS) code_print_place(p, call->in[0], ") == 0) ");
    if (call->kind == SATU_C_JUMP_UNLESS_CASE) {
      satu_c_say(p, "if (%d != *(const int32_t *)(", call->case_index);
      code_print_place(p, call->in[0], ")) ");
    }
    satu_c_say(p, "*position = %d;\n", code_position_of(p->program, call->label));
  }
  satu_c_say(p, "      return SATU_OK;\n");
}

static void code_print_steps(const satu_c_printer *p) {
  satu_c_say(
      p, "\nstatic satu_status $_call(uint8_t *arena, uint8_t *state, int *position) {\n  switch ((*position)++) {\n");
  int count = 0;
  for (const satu_c_call *call = p->program->calls; call; call = call->next)
    if (call->kind != SATU_C_LABEL) code_print_call(p, call, count++);
  satu_c_say(p,
             "    default: return SATU_OK;\n  }\n}\n\n"
             "int $_step(void *arena, void *state, int *position) {\n"
             "  __asm__ volatile(\"\" ::: \"memory\"); // Steps see the arena as different types.\n"
             "  const satu_status status = $_call(arena, state, position);\n"
             "  __asm__ volatile(\"\" ::: \"memory\");\n"
             "  if (status != SATU_OK || *position >= %d) *position = 0;\n"
             "  return (int)status;\n}\n\n"
             "int $_run(void *arena, void *state) {\n"
             "  int position = 0, status;\n"
             "  do status = $_step(arena, state, &position);\n"
             "  while (position != 0);\n"
             "  return status;\n}\n",
             count);
}

void satu_c_print_first_values(const satu_c_printer *p, size_t from) {
  for (int i = 0; i < p->program->buffer_count; i++) {
    const satu_c_buffer *buffer = &p->program->buffers[i];
    if (buffer->home != SATU_C_STATE || buffer->bytes == 0 || buffer->offset < from) continue;
    const int byte = code_uniform_byte(buffer);
    satu_c_say(p,
               byte < 0 ? "  memcpy((uint8_t *)state + %zu, $_data_%d, %zu);\n"
                        : "  memset((uint8_t *)state + %zu, %d, %zu);\n",
               buffer->offset, byte < 0 ? i : byte, buffer->bytes);
  }
}

static void code_print_reset(const satu_c_printer *p) {
  satu_c_say(p, "\nvoid $_reset(void *state) {\n");
  satu_c_print_first_values(p, 0);
  satu_c_say(p, "}\n");
}

static void code_print_ports(const satu_c_printer *p, const char *kind, const char *constness, const satu_c_port *ports,
                             int count) {
  satu_c_say(p, "\n%svoid *$_%s(%svoid *base, size_t index) {\n  %suint8_t *arena = base;\n", constness, kind,
             constness, constness);
  for (int i = 0; i < count; i++) {
    satu_c_say(p, "  if (index == %d) return ", i);
    code_print_place(p, ports[i].place, ";\n");
  }
  satu_c_say(p, "  (void)arena;\n  return NULL;\n}\n\nsize_t $_%s_bytes(size_t index) {\n", kind);
  for (int i = 0; i < count; i++) satu_c_say(p, "  if (index == %d) return %zu;\n", i, satu_bytes(&ports[i].operand));
  satu_c_say(p, "  return 0;\n}\n");
}

// The endings of the functions that an export defines. The kernels' files may have such a name for something else.
static const char *const code_own_endings[] = {"run",      "step",        "call",         "reset",     "input",
                                               "output",   "input_bytes", "output_bytes", "run_until", "predict",
                                               "evaluate", "train",       "seal",         "restore",   "migrate"};

static satu_status code_want_kernels(const satu_c_printer *p, satu_c_source_state *sources, satu_error *err) {
  satu_text own;
  (void)snprintf(own.text, sizeof own.text, "%s_run", p->name);
  for (const satu_c_call *call = p->program->calls; call; call = call->next) {
    if (call->kind != SATU_C_RUN) continue;
    const satu_c_call *first = p->program->calls;
    while (first->function != call->function) first = first->next;
    if (first != call) continue;
    if (strcmp(call->function, own.text) == 0)
      return satu_fail(err, SATU_INVALID_ARGUMENT, "a kernel has the name %s already: choose another prefix", own.text);
    if (!satu_c_want_function(sources, call->function))
      return satu_fail(err, SATU_UNSUPPORTED, "the kernel %s is not among those that can be exported", call->function);
  }
  return SATU_OK;
}

static void code_print_kernels(const satu_c_printer *p, satu_c_source_state *sources) {
  satu_c_say(p, "\n// The kernels' own names stay out of the model's way.\n");
  for (size_t i = 0; i < SATU_COUNT(code_own_endings); i++)
    satu_c_say(p, "#define $_%s satu_own_$_%s\n", code_own_endings[i], code_own_endings[i]);
  satu_c_print_sources(sources, p->out);
  satu_c_say(p, "\n// ==== The model ====\n\n");
  for (size_t i = 0; i < SATU_COUNT(code_own_endings); i++) satu_c_say(p, "#undef $_%s\n", code_own_endings[i]);
}

satu_status satu_c_print_code(satu_c_printer *p, satu_error *err) {
  const satu_c_program *program = p->program;
  satu_c_source_state *sources = satu_c_no_sources(&program->module->region);
  if (!sources) return satu_no_memory(err);
  SATU_TRY(code_want_kernels(p, sources, err));
  satu_c_say(
      p, "// " SATU_C_MARK " " SATU_VERSION ". The kernels are copied from satu, under the Apache License 2.0.\n"
         "#include \"$.h\"\n\n"
         "#if __SIZEOF_INT__ < 4\n"
         "#error \"this code needs a 32-bit or 64-bit processor\"\n"
         "#endif\n\n"
         "// Fused or reordered arithmetic would change integer results that pass through floats.\n"
         "#if defined(__clang__) && defined(__FAST_MATH__)\n"
         "#error \"build this file without -ffast-math\"\n"
         "#elif defined(__clang__)\n"
         "#pragma STDC FP_CONTRACT OFF\n"
         "#elif defined(__FAST_MATH__)\n"
         "#pragma GCC optimize(\"no-fast-math\", \"fp-contract=off\")\n"
         "#else\n"
         "#pragma GCC optimize(\"fp-contract=off\")\n"
         "#endif\n"
         "#if !defined(__clang__) && !defined(__OPTIMIZE__) // Otherwise GCC keeps all that the model does not use.\n"
         "#pragma GCC optimize(\"Og\", \"toplevel-reorder\")\n"
         "// GCC forgets the second option after every function, so each constant repeats it.\n"
         "#define SATU_DROPPABLE _Pragma(\"GCC optimize(\\\"toplevel-reorder\\\")\")\n"
         "#else\n"
         "#define SATU_DROPPABLE\n"
         "#endif\n"
         "#pragma GCC diagnostic ignored \"-Wunused-function\"\n"
         "#pragma GCC diagnostic ignored \"-Wunused-const-variable\"\n"
         "#pragma GCC diagnostic ignored \"-Wmissing-braces\"\n"
         "#pragma GCC diagnostic ignored \"-Wunused-parameter\"\n"
         "#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"\n");
  code_print_kernels(p, sources);
  satu_c_say(p, "\n");
  code_print_constants(p);
  code_print_steps(p);
  (program->footer_call ? satu_c_print_training_code : code_print_reset)(p);
  code_print_ports(p, "input", "", program->inputs, program->input_count);
  code_print_ports(p, "output", "const ", program->outputs, program->output_count);
  return SATU_OK;
}
