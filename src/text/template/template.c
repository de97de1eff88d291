// Chat templates. The source goes through lexer.c and the two parsers into a tree, which execute.c, loop.c and
// evaluate.c walk. engine.h has the limits, and builtins.h what a template may call.
#include "satu/template.h"

#include "base/status.h"

#ifdef SATU_CORE_ONLY

static satu_status jinja_left_out(satu_error *error) {
  return satu_fail(error, SATU_UNSUPPORTED, "chat templates were left out of this build (SATU_CORE_ONLY)");
}

satu_status satu_template_parse(const char *source, size_t size, satu_template **parsed, satu_error *error) {
  *parsed = NULL;
  return jinja_left_out(error);
}

satu_status satu_template_render(satu_template *parsed, const char *variables, const char **text, size_t *size,
                                 satu_error *error) {
  return jinja_left_out(error);
}

void satu_template_destroy(satu_template *parsed) {}

#else

#include "text/template/print.h"
#include "text/template/syntax.h"

struct satu_template {
  satu_region tree;
  const jinja_node *body;
  satu_allocation output;
};

// Failures jump back to these two. Their callers own the engine, since a jump may lose changes to local variables.
static __attribute__((noinline)) satu_status jinja_try_to_parse(jinja_engine *e, const char *source, size_t size,
                                                                const jinja_node **body) {
  if (setjmp(e->failure)) return e->status;
  *body = satu_jinja_parse(e, source, size);
  return SATU_OK;
}

static jinja_scope *jinja_global_scope(jinja_engine *e, jinja_value variables) {
  jinja_scope *scope = satu_jinja_open_scope(e, NULL);
  for (const jinja_builtin *function = satu_jinja_functions; function->name; function++)
    satu_jinja_bind(e, scope, jinja_word(function->name), satu_jinja_function_value(e, function, jinja_none()));
  satu_jinja_bind(e, scope, jinja_word("tools"), jinja_none());
  satu_jinja_bind(e, scope, jinja_word("documents"), jinja_none());
  for (size_t i = 0; i < variables.size; i++)
    satu_jinja_bind(e, scope, variables.items[2 * i], variables.items[2 * i + 1]);
  return scope;
}

static __attribute__((noinline)) satu_status jinja_try_to_render(jinja_engine *e, const jinja_node *body,
                                                                 const char *variables) {
  if (setjmp(e->failure)) return e->status;
  e->arguments = satu_jinja_allocate(e, JINJA_MOST_ARGUMENTS * sizeof *e->arguments);
  satu_jinja_execute(e, jinja_global_scope(e, satu_jinja_read_json(e, variables)), body);
  satu_jinja_write(e, "", 1);
  return SATU_OK;
}

satu_status satu_template_parse(const char *source, size_t size, satu_template **parsed, satu_error *error) {
  *parsed = NULL;
  if (!source && size) return satu_fail(error, SATU_INVALID_ARGUMENT, "the template's source is NULL");
  satu_template *made = satu_allocate_zeroed(sizeof *made);
  if (!made) return satu_no_memory(error);
  jinja_engine e = {.error = error, .region = &made->tree, .output = &made->output};
  const satu_status status = jinja_try_to_parse(&e, source, size, &made->body);
  if (status == SATU_OK)
    *parsed = made;
  else
    satu_template_destroy(made);
  return status;
}

satu_status satu_template_render(satu_template *parsed, const char *variables, const char **text, size_t *size,
                                 satu_error *error) {
  satu_region values = {0};
  jinja_engine e = {.error = error, .region = &values, .output = &parsed->output};
  const satu_status status = jinja_try_to_render(&e, parsed->body, variables ? variables : "{}");
  satu_jinja_release_json(&e);
  satu_region_free(&values);
  *text = status == SATU_OK ? parsed->output.data : NULL;
  if (size) *size = status == SATU_OK ? e.written - 1 : 0;
  return status;
}

void satu_template_destroy(satu_template *parsed) {
  if (!parsed) return;
  satu_region_free(&parsed->tree);
  satu_allocation_free(&parsed->output);
  satu_free(parsed);
}

#endif
