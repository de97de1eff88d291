// Chat templates: the Jinja that turns a conversation into a prompt, rendered as transformers' apply_chat_template
// does.
//
// A template is untrusted. It reaches nothing but its variables and the date, and has limits on time, depth and size.
// An error gives the template's line and the cause, and its status is
//   SATU_INVALID_MODEL     for a mistake in the template's syntax,
//   SATU_INVALID_ARGUMENT  for variables that are no JSON object,
//   SATU_BAD_DATA          if rendering fails as it would in Jinja, as by raise_exception,
//   SATU_UNSUPPORTED       for a part of Jinja or Python that satu lacks,
//   SATU_TIMED_OUT         past the limit on steps, and SATU_NO_MEMORY past one on depth or size.
// Text is UTF-8. A byte that is not counts as one character and passes through unchanged.
// Threads: a template belongs to one thread at a time, and needs at most 256 KB of its stack.
#ifndef SATU_TEMPLATE_H
#define SATU_TEMPLATE_H

#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct satu_template satu_template;

// Copies the source. On failure *parsed is NULL.
SATU_API satu_status satu_template_parse(const char *source, size_t size, satu_template **parsed, satu_error *error);

// `variables` is a JSON object, such as {"messages": [...], "add_generation_prompt": true}. `tools` and `documents` are
// none unless it has them. *text ends with a NUL, which *size does not count, and belongs to the template until its
// next render. `size` may be NULL. A template stays usable after a failure.
SATU_API satu_status satu_template_render(satu_template *parsed, const char *variables, const char **text, size_t *size,
                                          satu_error *error);

SATU_API void satu_template_destroy(satu_template *parsed); // NULL is ignored.

#ifdef __cplusplus
}
#endif
#endif
