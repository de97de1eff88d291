// What the freestanding sources are built for: a host, the interpreter's firmware, or exported code.
#ifndef SATU_BASE_TARGET_H
#define SATU_BASE_TARGET_H

// Only a host has message text and what its tools need. The generated files set this to 0, whatever the compiler
// assumes.
#ifndef SATU_ON_HOST
#define SATU_ON_HOST __STDC_HOSTED__
#endif

// For a macro that declares or defines what other files use. Exported code makes that static: see export/c/sources.h.
#ifdef SATU_EXPORTED
#define SATU_DECLARED static
#define SATU_DEFINED SATU_DROPPABLE static
#else
#define SATU_DECLARED extern
#define SATU_DEFINED
#endif

#endif
