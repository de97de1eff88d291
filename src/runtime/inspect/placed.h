// Which backend each operator went to, and why.
#ifndef SATU_RUNTIME_INSPECT_PLACED_H
#define SATU_RUNTIME_INSPECT_PLACED_H

#include "satu/inspect.h"

// Visits the operators that are left after the passes, in every graph that the session has planned so far.
typedef satu_status satu_placement_fn(void *context, const satu_placed_operator *placed, satu_error *err);
satu_status satu_session_list_placement(const satu_session *session, satu_placement_fn *visit, void *context,
                                        satu_error *err);

#endif
