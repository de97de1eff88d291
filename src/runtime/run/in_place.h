// Inputs whose memory is also an output's, as when a language model's cache is bound to both. Where the graph only
// stores a part into such an input, the run does that in place. Otherwise it reads a copy of the input.
#ifndef SATU_RUNTIME_RUN_IN_PLACE_H
#define SATU_RUNTIME_RUN_IN_PLACE_H

#include "runtime/plan/plan.h"

// Points the inputs that need it at copies. If that sets *displaced, return them after the run.
satu_status satu_displace_inputs(satu_plan *plan, bool is_batch, bool *displaced, satu_error *err);
void satu_return_inputs(const satu_plan *plan, bool with_contents);

#endif
