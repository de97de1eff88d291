// CEIL, FLOOR, and ROUND, whose ties go to the even neighbour.
#include <math.h>

#include "ops/unary/unary.h"

static inline float ceil_float(const satu_unary_params *p, float x) { return ceilf(x); }
static inline float floor_float(const satu_unary_params *p, float x) { return floorf(x); }
static inline float round_float(const satu_unary_params *p, float x) { return rintf(x); }

SATU_UNARY_FLOAT_RUNS(satu_ceil, ceil_float)
SATU_UNARY_FLOAT_RUNS(satu_floor, floor_float)
SATU_UNARY_FLOAT_RUNS(satu_round, round_float)
