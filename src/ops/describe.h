// A prepared operator as named numbers, for plug-ins. docs/backends.md lists the names.
#ifndef SATU_OPS_DESCRIBE_H
#define SATU_OPS_DESCRIBE_H

#include "ops/op.h"

#if SATU_ON_HOST
#define SATU_MAX_DESCRIBED 48

typedef struct {
  char name[32];
  double value;
} satu_described;

struct satu_description {
  satu_described items[SATU_MAX_DESCRIBED];
  size_t count;
};

// What the operator's `describe` adds, the bounds of its activation, and those of its options that are numbers.
void satu_describe_operator(const satu_op_view *op, satu_description *description);

// For `describe` methods. The first value under a name counts.
void satu_describe(satu_description *description, const char *name, double value);
void satu_describe_nth(satu_description *description, const char *name, int index, double value); // As NAME_INDEX.
void satu_describe_activation(const satu_op_view *op, satu_description *description);
#endif

#endif
