// BINARY_FUNCTION: the functions of two inputs that LiteRT has no operator for.
#ifndef SATU_OPS_BINARY_FUNCTION_H
#define SATU_OPS_BINARY_FUNCTION_H

typedef enum {
  SATU_BINARY_DIV_NO_NAN, // 0 where b is 0, as is the next.
  SATU_BINARY_MUL_NO_NAN,
  SATU_BINARY_XDIVY, // 0 where a is 0, as is the next.
  SATU_BINARY_XLOGY,
  SATU_BINARY_REMAINDER, // With the sign of a. It takes integers too, and those below take nothing else.
  SATU_BINARY_AND,
  SATU_BINARY_OR,
  SATU_BINARY_SHIFT_LEFT, // TensorFlow's: the count stops at the ends of the type.
  SATU_BINARY_SHIFT_OUT,  // StableHLO's: a count beyond them gives 0.
} satu_binary_function;

#endif
