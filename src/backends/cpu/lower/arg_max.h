// ARG_MAX and ARG_MIN as a kernel's job, for steps that end in one.
#ifndef SATU_BACKENDS_CPU_LOWER_ARG_MAX_H
#define SATU_BACKENDS_CPU_LOWER_ARG_MAX_H

#include "backends/cpu/cpu.h"

// Sets all of the job but its count and addresses. False unless the node, which may be NULL, suits the kernel.
bool satu_describe_arg_max(const satu_bound_node *node, satu_arg_max *job);

#endif
