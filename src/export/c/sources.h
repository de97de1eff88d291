// The freestanding sources, which the library carries as text. Exported code is made of whole files of them.
//
// A file brings the headers that it includes, and a header NAME.h brings NAME.c and every NAME_*.c.
// All that they define becomes static, so that several exports can be linked together and the compiler drops what a
// model does not use. For that, a line counts as a declaration if it starts with a small letter and is neither a
// type's nor static already. Macros say SATU_DECLARED and SATU_DEFINED. A constant also gets SATU_DROPPABLE, which
// print_code.c defines so that GCC drops an unused one at -O0 too.
#ifndef SATU_EXPORT_C_SOURCES_H
#define SATU_EXPORT_C_SOURCES_H

#include <stdio.h>

#include "base/status.h"
#include "base/string_tensor.h"
#include "os/memory.h"

typedef struct {
  const char *path; // As #include spells it. NULL ends the list.
  const char *text;
} satu_c_source;

extern const satu_c_source satu_c_sources[]; // The build makes it. It is empty with SATU_CORE_ONLY.

typedef struct {
  bool wanted, printed;
} satu_c_source_state;

// One state for each source. NULL when out of memory.
satu_c_source_state *satu_c_no_sources(satu_region *region);

// Asks for the C files that name a `run` function. False if there is none.
bool satu_c_want_function(satu_c_source_state *states, const char *name);

// Prints the wanted files and all that they bring, in an order in which they compile.
void satu_c_print_sources(satu_c_source_state *states, FILE *out);

// Prints a header as it is, without its includes of other sources.
void satu_c_print_header_text(const char *path, FILE *out);

// Whether the text has the word, with no letter, digit or underscore next to it.
bool satu_c_has_word(satu_string text, satu_string word);

#endif
