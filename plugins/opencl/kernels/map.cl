// Element-wise operations with broadcasting, and strided copies. A work-item makes one vector of the innermost loop.

INLINE floats load_strided(const global real *from, int step, int count) {
  if (step == 1) return load(from);
  if (step == 0) return load_one(from);
  float lanes[WIDTH];
  for (int i = 0; i < WIDTH; i++) lanes[i] = load_one(from + min(i, count - 1) * step);
  return WIDE(vload)(0, lanes);
}

// This item's position in both operands and the output, and the elements left in its row.
INLINE int4 locate(const map_arguments *m) {
  int rest = get_global_id(0);
  const int first = split_off(&rest, ceil_div(m->count[0], WIDTH)) * WIDTH;
  int4 at = (int4)(m->a_first + first * m->a_step[0], first * m->b_step[0], m->out_first + first, m->count[0] - first);
  UNROLL for (int i = 1; i < MOST_LOOPS; i++) if (i < m->rank) { // A GPU would copy indexed arguments to memory.
    at += split_off(&rest, m->count[i]) * (int4)(m->a_step[i], m->b_step[i], m->out_step[i], 0);
  }
  return at;
}

KERNEL copy(OUT out, IN in, map_arguments m, int items) {
  if (get_global_id(0) >= items) return;
  const int4 at = locate(&m);
  store_some(bounded(load_strided(in + at.s0, m.a_step[0], at.s3), m.low, m.high), out + at.s2, at.s3);
}

INLINE floats combine(int operation, floats a, floats b) {
  switch (operation) {
    case MAP_ADD: return a + b;
    case MAP_SUB: return a - b;
    case MAP_MUL: return a * b;
    case MAP_DIV: return a / b;
    case MAP_MAX: return larger(a, b);
    case MAP_MIN: return smaller(a, b);
    case MAP_POW: return pow(a, b);
    case MAP_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    default: return leaky(a, b);
  }
}

KERNEL binary(OUT out, IN first, IN second, map_arguments m, int items) {
  if (get_global_id(0) >= items) return;
  const int4 at = locate(&m);
  const floats a = m.a_step[0] ? load(first + at.s0) : (floats)load_one(first + at.s0);
  const floats b = m.b_step[0] ? load(second + at.s1) : (floats)load_one(second + at.s1);
  store_some(bounded(combine(m.operation, a, b), m.low, m.high), out + at.s2, at.s3);
}

// Lane by lane, since PoCL's vector functions get a small angle wrong beside a huge one.
INLINE floats wave(int operation, floats x) {
  float lanes[WIDTH];
  WIDE(vstore)(x, 0, lanes);
  for (int i = 0; i < WIDTH; i++) lanes[i] = operation == MAP_SIN ? sin(lanes[i]) : cos(lanes[i]);
  return WIDE(vload)(0, lanes);
}

INLINE floats transform(int operation, floats x, float alpha) {
  switch (operation) {
    case MAP_LEAKY_RELU: return leaky(x, alpha);
    case MAP_HARD_SWISH: return hard_swish(x);
    case MAP_SWISH: return over_logistic(x, x);
    case MAP_LOGISTIC: return over_logistic(1.0f, x);
    case MAP_TANH: return tanh(x);
    case MAP_GELU: return gelu(x);
    case MAP_GELU_TANH: return gelu_tanh(x);
    case MAP_ELU: return x < 0.0f ? expm1(x) : x;
    case MAP_EXP: return exp(x);
    case MAP_LOG: return log(x);
    case MAP_SQUARE: return x * x;
    case MAP_SQRT: return sqrt(x);
    case MAP_RSQRT: return 1.0f / sqrt(x);
    case MAP_ABS: return fabs(x);
    case MAP_NEG: return -x;
    case MAP_FLOOR: return floor(x);
    case MAP_CEIL: return ceil(x);
    case MAP_SIN:
    case MAP_COS: return wave(operation, x);
    default: return x;
  }
}

KERNEL unary(OUT out, IN in, map_arguments m, int items) {
  if (get_global_id(0) >= items) return;
  const int at = get_global_id(0) * WIDTH;
  store_some(bounded(transform(m.operation, load(in + at), m.alpha), m.low, m.high), out + at, m.count[0] - at);
}
