// Rewrites docs/operators.md from the operator table, and keeps its last section, "Notes".
// Usage: build/tests/c/operator_table docs/operators.md
#include <stdio.h>
#include <stdlib.h>

#include "backends/cpu/cpu.h"
#include "ops/alias.h"
#include "os/file.h"

static const char table_introduction[] =
    "# Operators\n\n"
    "Everything above [Notes](#notes) is generated: run `build/tests/c/operator_table docs/operators.md`.\n\n"
    "A type is that of the operator's main input. \"Plain\" stands for every type of whole bytes (floats, integers,\n"
    "bool and complex), and \"dynamic-range\" for float activations with int8 or int4 weights. Both backends run "
    "every\n"
    "type listed. The `cpu` backend has tuned kernels for those in the last column, and uses the operator's reference\n"
    "code for the others. `satu profile` shows which kernel each step of a model gets.\n";

typedef enum {
  SECTION_BUILTIN,
  SECTION_CIRCLE,
  SECTION_CUSTOM,
  SECTION_ALIASED,
  SECTION_INTERNAL,
  SECTION_COUNT
} table_section;

static table_section table_section_of(const satu_op *op) {
  for (const satu_alias *alias = satu_aliases; alias->code != 0 && op->code == SATU_NO_CODE; alias++)
    if (alias->id == (int)op->id) return SECTION_ALIASED;
  if (op->code == SATU_NO_CODE) return SECTION_INTERNAL;
  return op->code == SATU_CODE_CUSTOM ? SECTION_CUSTOM : op->code < 0 ? SECTION_CIRCLE : SECTION_BUILTIN;
}

static void table_print_families(FILE *out, uint32_t families) {
  const char *separator = " ";
  if ((families & SATU_PLAIN) == SATU_PLAIN) {
    fputs(" plain", out);
    families &= ~SATU_PLAIN;
    separator = ", ";
  }
  for (int family = SATU_FLOAT32; family <= SATU_DYNAMIC_RANGE; family++) {
    if (!(families & SATU_SET(family))) continue;
    fprintf(out, "%s%s", separator, family == SATU_DYNAMIC_RANGE ? "dynamic-range" : satu_type_name((satu_type)family));
    separator = ", ";
  }
  if (families & SATU_HALVES) fprintf(out, "%s16-bit float weights", separator);
  fputs(" |", out);
}

static void table_print_row(FILE *out, const satu_op *op) {
  uint32_t families = 0;
  for (int i = 0; op->runs[i].run; i++) families |= op->runs[i].families;
  fprintf(out, "| %s", op->name);
  const satu_schema_operator unnumbered = {.code = op->code, .custom_name = satu_string_of(op->name)};
  if (op->code != SATU_NO_CODE && satu_op_find(&unnumbered) != op) fprintf(out, " with %d inputs", op->max_inputs);
  fputs(" |", out);
  if (op->flags & SATU_HOSTED)
    fputs(" control flow or state |", out);
  else
    table_print_families(out, families);
  table_print_families(out, satu_cpu_tuned_families(op->id) & families);
  fputc('\n', out);
}

static int table_compare_rows(const void *left, const void *right) {
  const satu_op *a = satu_op_get(*(const satu_op_id *)left), *b = satu_op_get(*(const satu_op_id *)right);
  const int order = strcmp(a->name, b->name);
  return order != 0 ? order : (int)a->id - (int)b->id;
}

static void table_print_operators(FILE *out) {
  static const char *const titles[SECTION_COUNT] = {"Builtin operators", "Circle operators",
                                                    "Custom operators that are built in", "Reached by aliases alone",
                                                    "Made by passes"};
  satu_op_id sorted[SATU_OP_COUNT];
  for (int id = 0; id < SATU_OP_COUNT; id++) sorted[id] = (satu_op_id)id;
  qsort(sorted, SATU_OP_COUNT, sizeof *sorted, table_compare_rows);
  for (table_section section = 0; section < SECTION_COUNT; section++) {
    fprintf(out, "\n## %s\n\n| Operator | Types | Tuned |\n|---|---|---|\n", titles[section]);
    for (int i = 0; i < SATU_OP_COUNT; i++)
      if (table_section_of(satu_op_get(sorted[i])) == section) table_print_row(out, satu_op_get(sorted[i]));
  }
}

// Adds a word to a list that is wrapped, and gives the column after it.
static int table_print_word(FILE *out, int column, const char *word) {
  const bool wraps = column > 80;
  return fprintf(out, "%s%s", wraps ? ",\n" : column > 0 ? ", " : "", word) + (wraps ? 0 : column);
}

static void table_print_aliases(FILE *out) {
  fputs("\n## Aliases\n\nThese run as one of the operators above, with its types and kernels. A file has TensorFlow's "
        "as\n"
        "Flex operators, with \"Flex\" before the name. `src/ops/aliases.def` says which.\n",
        out);
  for (int flex = 0; flex < 2; flex++) {
    int column = 0;
    fputc('\n', out);
    for (const satu_alias *alias = satu_aliases; alias->code != 0; alias++)
      if (!alias->condition && (alias->name != NULL) == flex)
        column = table_print_word(out, column, flex ? alias->name : satu_code_name(alias->code));
    fputs(".\n", out);
  }
}

static void table_print_refused(FILE *out) {
  static const int32_t codes[] = {
#define SATU_CODE(name, code, tag) code,
#include "wire/codes.def"
#undef SATU_CODE
  };
  fputs(
      "\n## Refused\n\nA model is refused, with these names, if it needs one of these builtin operators, or a Flex or\n"
      "custom operator that is neither built in nor registered.\n\n",
      out);
  int column = 0;
  for (size_t i = 0; i < SATU_COUNT(codes); i++) {
    const satu_schema_operator source = {.code = codes[i]};
    if (codes[i] != SATU_CODE_CUSTOM && !satu_op_find(&source) && !satu_alias_find(&source))
      column = table_print_word(out, column, satu_code_name(codes[i]));
  }
  fputs(".\n", out);
}

int main(int count, char **arguments) {
  static const char heading[] = "\n## Notes\n";
  satu_file old = {0};
  if (count == 2) (void)satu_read_file(arguments[1], &old, NULL);
  const char *found = old.data ? memmem(old.data, old.size, heading, sizeof heading - 1) : NULL;
  char *notes = found ? strndup(found, old.size - (size_t)(found - (const char *)old.data)) : NULL;
  satu_file_close(&old);
  FILE *out = notes ? fopen(arguments[1], "w") : NULL;
  if (out) {
    fputs(table_introduction, out);
    table_print_operators(out);
    table_print_aliases(out);
    table_print_refused(out);
    fputs(notes, out);
  }
  free(notes);
  if (out && fclose(out) == 0) return 0;
  fputs("usage: operator_table FILE, which must be writable and have a section \"## Notes\"\n", stderr);
  return 1;
}
