// Python's spelling of a dictionary, as repr() writes it.
#ifndef SATU_RUNTIME_METADATA_LITERAL_H
#define SATU_RUNTIME_METADATA_LITERAL_H

#include "os/memory.h"

// Respells it as JSON, and checks nothing: the JSON parser does. NULL when out of memory.
char *satu_literal_as_json(const char *literal, satu_region *region);

#endif
