#include "text/template/engine.h"

#ifndef SATU_CORE_ONLY

#include <stdarg.h>
#include <stdio.h>

void satu_jinja_stop(jinja_engine *e, satu_status status, const char *format, ...) {
  if (e->error) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(e->error->text, sizeof e->error->text, format, arguments);
    va_end(arguments);
  }
  e->status = e->line ? satu_wrap(e->error, status, "template line %d: ", e->line) : status;
  longjmp(e->failure, 1);
}

void satu_jinja_charge_memory(jinja_engine *e, uint64_t bytes) {
  e->memory += bytes;
  if (e->memory > JINJA_MOST_MEMORY)
    satu_jinja_stop(e, SATU_NO_MEMORY, "the template's values pass the memory limit of %d MiB",
                    JINJA_MOST_MEMORY >> 20);
}

void *satu_jinja_allocate(jinja_engine *e, size_t bytes) {
  satu_jinja_charge_memory(e, (uint64_t)bytes + (bytes < SATU_ALIGNMENT ? 16 : SATU_ALIGNMENT)); // With its padding.
  void *memory = satu_region_take(e->region, bytes ? bytes : 1, 1);
  if (!memory) satu_jinja_stop(e, SATU_NO_MEMORY, "out of memory");
  return memory;
}

void satu_jinja_check_text_size(jinja_engine *e, uint64_t size) {
  if (size > JINJA_MOST_TEXT)
    satu_jinja_stop(e, SATU_NO_MEMORY, "a text passes the size limit of %d MiB", JINJA_MOST_TEXT >> 20);
}

// Lengthens the output, and returns the new part.
static char *jinja_extend_output(jinja_engine *e, uint64_t size) {
  satu_jinja_check_text_size(e, e->written + size);
  jinja_charge_bytes(e, size / 4);
  const size_t needed = e->written + size;
  if (!e->output->data || needed > e->output->capacity) {
    satu_allocation larger = {0};
    if (!satu_allocation_reserve(&larger, 2 * needed + 1024)) satu_jinja_stop(e, SATU_NO_MEMORY, "out of memory");
    if (e->output->data) memcpy(larger.data, e->output->data, e->written);
    satu_allocation_free(e->output);
    *e->output = larger;
  }
  e->written = needed;
  return (char *)e->output->data + (needed - size);
}

void satu_jinja_write(jinja_engine *e, const char *bytes, size_t size) {
  memcpy(jinja_extend_output(e, size), bytes, size);
}

void satu_jinja_write_repeated(jinja_engine *e, char byte, int64_t count) {
  if (count > 0) memset(jinja_extend_output(e, (uint64_t)count), byte, (size_t)count);
}

#endif
