// The int16 LOGISTIC and TANH of one value, which the 16x8 LSTM shares.
#ifndef SATU_OPS_UNARY_SIGMOID_H
#define SATU_OPS_UNARY_SIGMOID_H

#include "base/arith.h"

// The input counts in steps of 1 / (3 * 4096), and the output in steps of 1 / 32768.
int16_t satu_logistic16(int64_t input);
int16_t satu_tanh16(int64_t input);

#endif
