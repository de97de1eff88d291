#include "export/c/sources.h"

#include <ctype.h>

#ifdef SATU_CORE_ONLY
const satu_c_source satu_c_sources[1];
#endif

#define SOURCE_INCLUDE "#include \""

satu_c_source_state *satu_c_no_sources(satu_region *region) {
  size_t count = 0;
  while (satu_c_sources[count].path) count++;
  return SATU_TAKE(region, satu_c_source_state, count);
}

static bool source_is_name_part(char c) { return isalnum((unsigned char)c) || c == '_'; }

bool satu_c_has_word(satu_string text, satu_string word) {
  const char *end = text.data + text.size;
  for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), word.data, word.size)); at++)
    if ((at == text.data || !source_is_name_part(at[-1])) &&
        (at + word.size == end || !source_is_name_part(at[word.size])))
      return true;
  return false;
}

static bool source_starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }
static bool source_ends_in(const char *path, const char *ending) { return strcmp(strrchr(path, '.'), ending) == 0; }

static bool source_want_word(satu_c_source_state *states, satu_string word) {
  bool found = false;
  for (size_t i = 0; satu_c_sources[i].path; i++)
    if (source_ends_in(satu_c_sources[i].path, ".c") && satu_c_has_word(satu_string_of(satu_c_sources[i].text), word))
      found = states[i].wanted = true;
  return found;
}

// A macro may define a function for each type, and is then given the name without that ending.
bool satu_c_want_function(satu_c_source_state *states, const char *name) {
  return source_want_word(states, satu_string_of(name)) ||
         source_want_word(states, (satu_string){name, (size_t)(strrchr(name, '_') - name)});
}

static void source_want_companions(satu_c_source_state *states, const char *header) {
  const size_t stem = strlen(header) - strlen(".h");
  for (size_t i = 0; satu_c_sources[i].path; i++) {
    const char *path = satu_c_sources[i].path;
    if (strncmp(path, header, stem) == 0 && strchr("._", path[stem]) && source_ends_in(path, ".c"))
      states[i].wanted = true;
  }
}

static const char *source_next_line(const char *line) { return strchr(line, '\n') + 1; }

// The source that the line includes, or NULL.
static const satu_c_source *source_included_by(const char *line) {
  if (!source_starts_with(line, SOURCE_INCLUDE)) return NULL;
  const char *path = line + strlen(SOURCE_INCLUDE);
  for (const satu_c_source *source = satu_c_sources; source->path; source++)
    if (source_starts_with(path, source->path) && path[strlen(source->path)] == '"') return source;
  return NULL;
}

static bool source_line_declares(const char *line) {
  static const char *const others[] = {"static ", "typedef ", "struct ", "enum ", "extern \""};
  for (size_t i = 0; i < SATU_COUNT(others); i++)
    if (source_starts_with(line, others[i])) return false;
  return *line >= 'a' && *line <= 'z';
}

// Headers have been printed before. A table, which has no guard, is printed wherever it is included.
static void source_print_lines(const char *text, FILE *out) {
  for (const char *line = text; *line; line = source_next_line(line)) {
    const satu_c_source *included = source_included_by(line);
    if (included) {
      if (!source_ends_in(included->path, ".h")) source_print_lines(included->text, out);
      continue;
    }
    if (source_starts_with(line, "const ") || source_starts_with(line, "static const "))
      (void)fputs("SATU_DROPPABLE ", out);
    if (source_line_declares(line)) {
      (void)fputs("static ", out);
      if (source_starts_with(line, "extern ")) line += strlen("extern ");
    }
    (void)fwrite(line, 1, (size_t)(source_next_line(line) - line), out);
  }
}

static void source_print(satu_c_source_state *states, const satu_c_source *source, FILE *out) {
  if (states[source - satu_c_sources].printed) return;
  states[source - satu_c_sources].printed = true;
  for (const char *line = source->text; *line; line = source_next_line(line)) {
    const satu_c_source *included = source_included_by(line);
    if (included && source_ends_in(included->path, ".h")) source_print(states, included, out);
  }
  if (source_ends_in(source->path, ".h")) source_want_companions(states, source->path);
  (void)fprintf(out, "\n// ==== %s ====\n\n", source->path);
  source_print_lines(source->text, out);
}

void satu_c_print_header_text(const char *path, FILE *out) {
  for (const satu_c_source *source = satu_c_sources; source->path; source++)
    for (const char *line = source->text; *line && strcmp(source->path, path) == 0; line = source_next_line(line))
      if (!source_included_by(line)) (void)fwrite(line, 1, (size_t)(source_next_line(line) - line), out);
}

void satu_c_print_sources(satu_c_source_state *states, FILE *out) {
  (void)fputs("#define SATU_ON_HOST 0\n#define SATU_API static\n", out);
  // The firmware's custom operators call these, and every export that has some brings them.
  (void)fputs("#define SATU_OPTION_API __attribute__((weak))\n", out);
  for (const satu_c_source *source = satu_c_sources; source->path; source++) // It says what a kernel is.
    if (strcmp(source->path, "ops/op.h") == 0) source_print(states, source, out);
  for (size_t i = 0; satu_c_sources[i].path;) {
    const bool due = states[i].wanted && !states[i].printed;
    if (due) source_print(states, &satu_c_sources[i], out);
    i = due ? 0 : i + 1; // It may have brought an earlier one.
  }
}
