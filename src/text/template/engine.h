// What one parse or one render of a template works with: its limits, its memory, its output and its way out.
//
// A failure jumps straight back to the public function, as an exception would. Nothing leaks, since all memory belongs
// to a region, so no other code checks for errors.
#ifndef SATU_TEXT_TEMPLATE_ENGINE_H
#define SATU_TEXT_TEMPLATE_ENGINE_H

#include <setjmp.h>
#include <string.h>

#include "base/status.h"
#include "os/memory.h"

// A step is an expression or a statement, an item visited, or some bytes scanned: about 10 ns. Fuzzers allow fewer.
#ifndef JINJA_MOST_STEPS
#define JINJA_MOST_STEPS 80000000
#endif

enum {
  JINJA_MOST_SOURCE = 1 << 20,
  JINJA_MOST_TEXT = 64 << 20, // Of the variables, the output and any one string.
  JINJA_MOST_MEMORY = 256 << 20,
  JINJA_BYTES_PER_STEP = 8,
  JINJA_MOST_DEPTH = 400,
  JINJA_MOST_ARGUMENTS = 2048, // Of all the calls in progress.
};

typedef struct {
  jmp_buf failure;
  satu_status status;
  satu_error *error;
  int line; // Where the template is at work, or 0.
  int depth;
  uint64_t steps, memory;
  satu_region *region;

  // The output so far. Strings are also built at its end, and then cut off with satu_jinja_cut.
  satu_allocation *output;
  size_t written;

  struct jinja_value *arguments; // A stack.
  size_t argument_count;
  struct jinja_scope *spare_scopes;
  struct jinja_binding *spare_bindings;
  const struct jinja_value *naturals; // 0, 1, 2 and so on, of which most ranges are slices.
  size_t natural_count;
  struct cJSON *json; // The variables as parsed, for the public function to delete.
} jinja_engine;

_Noreturn void satu_jinja_stop(jinja_engine *e, satu_status status, const char *format, ...) SATU_PRINTF(3);
#define jinja_raise(e, ...) satu_jinja_stop(e, SATU_BAD_DATA, __VA_ARGS__)
#define jinja_bad_syntax(e, ...) satu_jinja_stop(e, SATU_INVALID_MODEL, __VA_ARGS__)
#define jinja_refuse(e, ...) satu_jinja_stop(e, SATU_UNSUPPORTED, __VA_ARGS__)

static inline void jinja_charge(jinja_engine *e, uint64_t steps) {
  e->steps += steps;
  if (e->steps > JINJA_MOST_STEPS)
    satu_jinja_stop(e, SATU_TIMED_OUT, "the work passes the limit of %d steps", JINJA_MOST_STEPS);
}

static inline void jinja_charge_bytes(jinja_engine *e, size_t bytes) {
  jinja_charge(e, 1 + bytes / JINJA_BYTES_PER_STEP);
}
void satu_jinja_charge_memory(jinja_engine *e, uint64_t bytes);

// These two enclose every recursion.
static inline void jinja_enter(jinja_engine *e) {
  if (++e->depth > JINJA_MOST_DEPTH)
    satu_jinja_stop(e, SATU_NO_MEMORY, "nesting passes the depth limit of %d", JINJA_MOST_DEPTH);
  jinja_charge(e, 1);
}
static inline void jinja_leave(jinja_engine *e) { e->depth--; }

void *satu_jinja_allocate(jinja_engine *e, size_t bytes); // Zeroed.
#define JINJA_NEW(e, type) ((type *)satu_jinja_allocate(e, sizeof(type)))

void satu_jinja_check_text_size(jinja_engine *e, uint64_t size);
void satu_jinja_write(jinja_engine *e, const char *bytes, size_t size);
static inline void jinja_puts(jinja_engine *e, const char *text) { satu_jinja_write(e, text, strlen(text)); }
void satu_jinja_write_repeated(jinja_engine *e, char byte, int64_t count); // Nothing if the count is negative.

#endif
