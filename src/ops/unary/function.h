// UNARY_FUNCTION: the functions of one input that LiteRT has no operator for.
#ifndef SATU_OPS_UNARY_FUNCTION_H
#define SATU_OPS_UNARY_FUNCTION_H

typedef enum {
  SATU_UNARY_ATAN,
  SATU_UNARY_CBRT,
  SATU_UNARY_COSH,
  SATU_UNARY_EXPM1,
  SATU_UNARY_LOG1P,
  SATU_UNARY_RECIPROCAL,
  SATU_UNARY_SELU,
  SATU_UNARY_SINH,
  SATU_UNARY_SOFTPLUS,
  SATU_UNARY_SOFTSIGN,
  SATU_UNARY_TAN,
  SATU_UNARY_IS_FINITE, // These three give bools.
  SATU_UNARY_IS_INF,
  SATU_UNARY_IS_NAN,
  SATU_UNARY_INVERT, // The bits of an integer.
} satu_unary_function;

#endif
