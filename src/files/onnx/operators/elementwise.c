// Functions, activations, arithmetic, comparisons and casts. Where they can, they use only operators that LiteRT has,
// so that a converted model runs there too.
#include <math.h>

#include "files/onnx/formula.h"
#include "ops/binary/function.h"
#include "ops/unary/function.h"

onnx_value *satu_onnx_read_unary(onnx_reader *r, onnx_node *n) {
  return satu_onnx_unary(r, (satu_op_id)n->op->variant, n->in[0]);
}

onnx_value *satu_onnx_read_relu(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  return satu_onnx_is_float(x) || x->quant.count > 0 ? satu_onnx_unary(r, SATU_OP_RELU, x)
                                                     : satu_onnx_with(r, SATU_OP_MAXIMUM, x, 0);
}

// ---- Functions that are made of others ----

static onnx_value *onnx_square(onnx_reader *r, onnx_value *x) { return satu_onnx_mul(r, x, x); }
static onnx_value *onnx_root(onnx_reader *r, onnx_value *x) { return satu_onnx_unary(r, SATU_OP_SQRT, x); }
static onnx_value *onnx_log1p(onnx_reader *r, onnx_value *x) {
  return satu_onnx_function(r, SATU_UNARY_LOG1P, x, NULL);
}
static onnx_value *onnx_cosine_of(onnx_reader *r, onnx_value *sine) {
  return onnx_root(r, satu_onnx_mul(r, satu_onnx_minus(r, 1, sine), satu_onnx_plus(r, sine, 1)));
}

onnx_value *satu_onnx_read_function(onnx_reader *r, onnx_node *n) {
  return satu_onnx_function(r, n->op->variant, n->in[0], NULL);
}
onnx_value *satu_onnx_read_tan(onnx_reader *r, onnx_node *n) {
  return satu_onnx_div(r, satu_onnx_unary(r, SATU_OP_SIN, n->in[0]), satu_onnx_unary(r, SATU_OP_COS, n->in[0]));
}
onnx_value *satu_onnx_read_asin(onnx_reader *r, onnx_node *n) {
  return satu_onnx_binary(r, SATU_OP_ATAN2, n->in[0], onnx_cosine_of(r, n->in[0]));
}
onnx_value *satu_onnx_read_acos(onnx_reader *r, onnx_node *n) {
  return satu_onnx_binary(r, SATU_OP_ATAN2, onnx_cosine_of(r, n->in[0]), n->in[0]);
}

// log(a + sqrt(a * a + 1)), in a form that neither cancels near 0 nor overflows.
onnx_value *satu_onnx_read_asinh(onnx_reader *r, onnx_node *n) {
  onnx_value *a = satu_onnx_unary(r, SATU_OP_ABS, n->in[0]),
             *inverse = satu_onnx_div(r, satu_onnx_number(r, a->type, 1), a);
  onnx_value *divisor = satu_onnx_add(r, inverse, onnx_root(r, satu_onnx_plus(r, onnx_square(r, inverse), 1)));
  onnx_value *size = onnx_log1p(r, satu_onnx_add(r, a, satu_onnx_div(r, a, divisor)));
  return satu_onnx_mul(r, size, satu_onnx_unary(r, SATU_OP_SIGN, n->in[0]));
}

onnx_value *satu_onnx_read_acosh(onnx_reader *r, onnx_node *n) {
  onnx_value *over = satu_onnx_plus(r, n->in[0], -1), *root = onnx_root(r, over);
  return onnx_log1p(r, satu_onnx_add(r, over, satu_onnx_mul(r, root, onnx_root(r, satu_onnx_plus(r, n->in[0], 1)))));
}

onnx_value *satu_onnx_read_atanh(onnx_reader *r, onnx_node *n) {
  onnx_value *plus = onnx_log1p(r, n->in[0]);
  return satu_onnx_times(r, satu_onnx_sub(r, plus, onnx_log1p(r, satu_onnx_unary(r, SATU_OP_NEG, n->in[0]))), 0.5);
}

onnx_value *satu_onnx_read_reciprocal(onnx_reader *r, onnx_node *n) {
  const onnx_node *root = satu_onnx_made_by(n->in[0], "Sqrt");
  return root ? satu_onnx_unary(r, SATU_OP_RSQRT, root->in[0])
              : satu_onnx_div(r, satu_onnx_number(r, n->in[0]->type, 1), n->in[0]);
}

onnx_value *satu_onnx_read_is_nan(onnx_reader *r, onnx_node *n) {
  return satu_onnx_binary(r, SATU_OP_NOT_EQUAL, n->in[0], n->in[0]);
}

onnx_value *satu_onnx_read_is_inf(onnx_reader *r, onnx_node *n) {
  const bool negative = satu_onnx_int(r, n, "detect_negative", 1), positive = satu_onnx_int(r, n, "detect_positive", 1);
  onnx_value *x = negative && positive ? satu_onnx_unary(r, SATU_OP_ABS, n->in[0]) : n->in[0];
  return satu_onnx_with(r, SATU_OP_EQUAL, x, positive ? INFINITY : negative ? -INFINITY : NAN);
}

// ---- Activations ----

static onnx_value *onnx_leaky(onnx_reader *r, onnx_value *x, float slope) {
  return satu_onnx_map(r, SATU_OP_LEAKY_RELU, ONNX_SET({"alpha", slope}), x);
}

static onnx_value *onnx_elu(onnx_reader *r, onnx_value *x, float alpha) {
  onnx_value *y = satu_onnx_unary(r, SATU_OP_ELU, x);
  return alpha == 1 ? y : onnx_leaky(r, y, alpha);
}

static onnx_value *onnx_softplus(onnx_reader *r, onnx_value *x) {
  onnx_value *small =
      satu_onnx_unary(r, SATU_OP_EXP, satu_onnx_unary(r, SATU_OP_NEG, satu_onnx_unary(r, SATU_OP_ABS, x)));
  // log(1 + e) loses a small e, of which the series keeps all.
  onnx_value *series = satu_onnx_mul(r, small, satu_onnx_minus(r, 1, satu_onnx_times(r, small, 0.5)));
  onnx_value *logarithm = satu_onnx_unary(r, SATU_OP_LOG, satu_onnx_plus(r, small, 1));
  onnx_value *rest = satu_onnx_select(r, satu_onnx_with(r, SATU_OP_LESS, small, 4e-3), series, logarithm);
  return satu_onnx_add(r, satu_onnx_unary(r, SATU_OP_RELU, x), rest);
}

onnx_value *satu_onnx_read_leaky_relu(onnx_reader *r, onnx_node *n) {
  return onnx_leaky(r, n->in[0], satu_onnx_float(r, n, "alpha", 0.01F));
}
onnx_value *satu_onnx_read_elu(onnx_reader *r, onnx_node *n) {
  return onnx_elu(r, n->in[0], satu_onnx_float(r, n, "alpha", 1));
}
onnx_value *satu_onnx_read_softplus(onnx_reader *r, onnx_node *n) { return onnx_softplus(r, n->in[0]); }
onnx_value *satu_onnx_read_softsign(onnx_reader *r, onnx_node *n) {
  return satu_onnx_div(r, n->in[0], satu_onnx_plus(r, satu_onnx_unary(r, SATU_OP_ABS, n->in[0]), 1));
}
onnx_value *satu_onnx_read_mish(onnx_reader *r, onnx_node *n) {
  return satu_onnx_mul(r, n->in[0], satu_onnx_unary(r, SATU_OP_TANH, onnx_softplus(r, n->in[0])));
}
onnx_value *satu_onnx_read_gelu(onnx_reader *r, onnx_node *n) {
  return satu_onnx_gelu(r, n->in[0], satu_onnx_choice(r, n, "approximate", "none tanh"));
}
onnx_value *satu_onnx_read_biased_gelu(onnx_reader *r, onnx_node *n) {
  return satu_onnx_gelu(r, n->in[1] ? satu_onnx_add(r, n->in[0], n->in[1]) : n->in[0], n->op->variant);
}

onnx_value *satu_onnx_read_selu(onnx_reader *r, onnx_node *n) {
  onnx_value *y = onnx_elu(r, n->in[0], satu_onnx_float(r, n, "alpha", 1.67326319F));
  return satu_onnx_times(r, y, satu_onnx_float(r, n, "gamma", 1.05070102F));
}

onnx_value *satu_onnx_read_celu(onnx_reader *r, onnx_node *n) {
  const float alpha = satu_onnx_float(r, n, "alpha", 1);
  if (!(alpha > 0)) return satu_onnx_lack(r, "an alpha that is not positive is not implemented");
  return satu_onnx_times(r, onnx_elu(r, satu_onnx_times(r, n->in[0], 1 / alpha), 1), alpha);
}

onnx_value *satu_onnx_read_swish(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  return satu_onnx_mul(
      r, x,
      satu_onnx_unary(r, SATU_OP_LOGISTIC,
                      satu_onnx_times(r, x, satu_onnx_float(r, n, "alpha", n->op->variant ? 1.702F : 1))));
}

onnx_value *satu_onnx_read_hard_sigmoid(onnx_reader *r, onnx_node *n) {
  onnx_value *line = satu_onnx_times(r, n->in[0], satu_onnx_float(r, n, "alpha", 0.2F));
  return satu_onnx_unary(r, SATU_OP_RELU_0_TO_1, satu_onnx_plus(r, line, satu_onnx_float(r, n, "beta", 0.5F)));
}

onnx_value *satu_onnx_read_thresholded_relu(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0];
  return satu_onnx_select(r, satu_onnx_with(r, SATU_OP_GREATER, x, satu_onnx_float(r, n, "alpha", 1)), x,
                          satu_onnx_zero(r, x));
}

onnx_value *satu_onnx_read_shrink(onnx_reader *r, onnx_node *n) {
  onnx_value *x = satu_onnx_real(r, n->in[0]);
  const float bias = satu_onnx_float(r, n, "bias", 0), limit = satu_onnx_float(r, n, "lambd", 0.5F);
  onnx_value *upper = satu_onnx_select(r, satu_onnx_with(r, SATU_OP_GREATER, x, limit), satu_onnx_plus(r, x, -bias),
                                       satu_onnx_zero(r, x));
  if (n->in[0]->type != SATU_FLOAT32) return satu_onnx_lack(r, "it is implemented only for float32");
  return satu_onnx_select(r, satu_onnx_with(r, SATU_OP_LESS, x, -limit), satu_onnx_plus(r, x, bias), upper);
}

onnx_value *satu_onnx_read_clip(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *low = n->in[1], *high = n->in[2];
  if (satu_onnx_has(r, n, "min")) low = satu_onnx_number(r, x->type, satu_onnx_float(r, n, "min", 0));
  if (satu_onnx_has(r, n, "max")) high = satu_onnx_number(r, x->type, satu_onnx_float(r, n, "max", 0));
  float from = NAN, to = high ? NAN : INFINITY;
  satu_onnx_scalar(low, &from);
  satu_onnx_scalar(high, &to);
  if (from == 0 && (to == 6 || to == 1)) return satu_onnx_unary(r, to == 6 ? SATU_OP_RELU6 : SATU_OP_RELU_0_TO_1, x);
  if (from == -1 && to == 1) return satu_onnx_unary(r, SATU_OP_RELU_N1_TO_1, x);
  if (from == 0 && to == INFINITY) return satu_onnx_unary(r, SATU_OP_RELU, x);
  return x->quant.count > 0 ? satu_onnx_lack(r, "it has no integer kernel") : satu_onnx_clamp(r, x, low, high);
}

// ---- Products that are one operator ----

static bool onnx_is_near(const onnx_value *x, float wanted) {
  float number;
  return x && satu_onnx_scalar(x, &number) && x->rank <= 1 && fabsf(number - wanted) <= 1e-4F * wanted;
}

// The other operand of the `name` that made `x`, if one is that number.
static onnx_value *onnx_beside_number(const onnx_value *x, const char *name, float number) {
  const onnx_node *n = satu_onnx_made_by(x, name);
  if (n && onnx_is_near(n->in[1], number)) return n->in[0];
  return n && strcmp(name, "Div") != 0 && onnx_is_near(n->in[0], number) ? n->in[1] : NULL;
}

static onnx_value *onnx_without_factor(const onnx_value *x, float factor) {
  onnx_value *rest = onnx_beside_number(x, "Mul", factor);
  return rest ? rest : onnx_beside_number(x, "Div", 1 / factor);
}

// Whether `gate` is erf(x / sqrt(2)) + 1.
static bool onnx_is_gelu_gate(const onnx_value *gate, const onnx_value *x) {
  const onnx_node *erf = satu_onnx_made_by(onnx_beside_number(gate, "Add", 1), "Erf");
  return erf && x && x->rank > 0 && onnx_without_factor(erf->in[0], 0.70710678F) == x;
}

// A GELU or a hard swish that the product of `a` and `b` completes, or NULL.
static onnx_value *onnx_find_activation(onnx_reader *r, onnx_value *a, onnx_value *b) {
  if (onnx_is_gelu_gate(b, onnx_without_factor(a, 0.5F))) return satu_onnx_gelu(r, onnx_without_factor(a, 0.5F), false);
  if (onnx_is_gelu_gate(onnx_without_factor(b, 0.5F), a)) return satu_onnx_gelu(r, a, false);
  const onnx_node *product = onnx_is_near(b, 0.5F) ? satu_onnx_made_by(a, "Mul") : NULL,
                  *gate = satu_onnx_made_by(b, "HardSigmoid");
  for (int side = 0; product && side < 2; side++)
    if (onnx_is_gelu_gate(product->in[1 - side], product->in[side])) return satu_onnx_gelu(r, product->in[side], false);
  if (gate && gate->in[0] == a && fabsf(6 * satu_onnx_float(r, gate, "alpha", 0) - 1) <= 1e-6F &&
      satu_onnx_float(r, gate, "beta", 0.5F) == 0.5F)
    return satu_onnx_unary(r, SATU_OP_HARD_SWISH, a);
  return NULL;
}

// ---- Two operands and more ----

onnx_value *satu_onnx_read_binary(onnx_reader *r, onnx_node *n) {
  return satu_onnx_binary(r, (satu_op_id)n->op->variant, n->in[0], n->in[1]);
}
onnx_value *satu_onnx_read_bitwise(onnx_reader *r, onnx_node *n) {
  return satu_onnx_function(r, n->op->variant, n->in[0], n->in[1]);
}

onnx_value *satu_onnx_read_mul(onnx_reader *r, onnx_node *n) {
  for (int side = 0; side < 2 && n->in[0]->type == SATU_FLOAT32; side++) {
    onnx_value *found = onnx_find_activation(r, n->in[side], n->in[1 - side]);
    if (!found) found = satu_onnx_find_dynamic_layer(r, n->in[side], n->in[1 - side]);
    if (found) return found;
  }
  return satu_onnx_mul(r, n->in[0], n->in[1]);
}

onnx_value *satu_onnx_read_variadic(onnx_reader *r, onnx_node *n) {
  onnx_value *y = n->in[0];
  for (int i = 1; i < n->in_count; i++) y = satu_onnx_binary(r, (satu_op_id)n->op->variant, y, n->in[i]);
  return y;
}

onnx_value *satu_onnx_read_mean(onnx_reader *r, onnx_node *n) {
  return satu_onnx_with(r, SATU_OP_DIV, satu_onnx_read_variadic(r, n), n->in_count);
}

onnx_value *satu_onnx_read_pow(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *power = n->in[1];
  float number;
  if (satu_onnx_scalar(satu_onnx_real(r, power), &number) && power->rank <= x->rank && (number == 2 || number == 3))
    return number == 2 ? onnx_square(r, x) : satu_onnx_mul(r, onnx_square(r, x), x);
  if (satu_onnx_is_float(x) || !satu_onnx_is_float(power))
    return satu_onnx_binary(r, SATU_OP_POW, x, satu_onnx_cast(r, power, x->type));
  return satu_onnx_lack(r, "an integer with a float exponent is not implemented");
}

onnx_value *satu_onnx_read_mod(onnx_reader *r, onnx_node *n) {
  if (satu_onnx_int(r, n, "fmod", 0)) return satu_onnx_function(r, SATU_BINARY_REMAINDER, n->in[0], n->in[1]);
  return satu_onnx_binary(r, SATU_OP_FLOOR_MOD, n->in[0], n->in[1]);
}

onnx_value *satu_onnx_read_bit_shift(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *count = n->in[1];
  if (satu_onnx_choice(r, n, "direction", "LEFT RIGHT") == 0)
    return satu_onnx_function(r, SATU_BINARY_SHIFT_OUT, x, count);
  return satu_onnx_binary(
      r, SATU_OP_RIGHT_SHIFT, x,
      satu_onnx_select(r, satu_onnx_with(r, SATU_OP_LESS, count, 0), satu_onnx_number(r, count->type, 64), count));
}

onnx_value *satu_onnx_read_where(onnx_reader *r, onnx_node *n) {
  onnx_value *unguarded = satu_onnx_drop_softmax_guard(r, n);
  return unguarded ? unguarded : satu_onnx_select(r, n->in[0], n->in[1], n->in[2]);
}

// ---- Casts ----

static onnx_value *onnx_convert(onnx_reader *r, const onnx_node *n, satu_type type) {
  satu_onnx_ignore(r, n, "saturate"); // These concern only floats of 8 bits.
  satu_onnx_ignore(r, n, "round_mode");
  onnx_value *x = n->in[0];
  if (x->half == type) return x;
  if (!x->half || type != SATU_FLOAT32) return satu_onnx_widen(r, satu_onnx_cast(r, x, type));
  onnx_value *full = satu_onnx_take(r, 1, sizeof *full);
  if (!full) return x;
  *full = *x;
  full->half = SATU_TYPE_NONE;
  return full;
}

onnx_value *satu_onnx_read_cast(onnx_reader *r, onnx_node *n) {
  return onnx_convert(r, n, satu_onnx_type(r, satu_onnx_int(r, n, "to", 0)));
}
onnx_value *satu_onnx_read_cast_like(onnx_reader *r, onnx_node *n) {
  return onnx_convert(r, n, n->in[1]->half ? n->in[1]->half : n->in[1]->type);
}
onnx_value *satu_onnx_read_identity(onnx_reader *r, onnx_node *n) { return n->in[0]; }

onnx_value *satu_onnx_read_dropout(onnx_reader *r, onnx_node *n) {
  satu_onnx_ignore(r, n, "seed");
  satu_onnx_ignore(r, n, "ratio");
  float ratio = 1;
  satu_onnx_scalar(n->in[1], &ratio);
  if (n->in[2] && satu_onnx_known(n->in[2], 0) != 0 && ratio != 0)
    return satu_onnx_lack(r, "training mode is not implemented");
  if (satu_onnx_wants(n, 1) && n->opset >= 12)
    n->out[1] = satu_onnx_fill(r, satu_onnx_shape(r, n->in[0]), satu_onnx_number(r, SATU_BOOL, 1));
  return n->in[0];
}
