// The parameters of GRU.
#ifndef SATU_OPS_SEQUENCE_GRU_H
#define SATU_OPS_SEQUENCE_GRU_H

#include "ops/sequence/recurrent.h"

typedef struct {
  satu_layer_pass pass;
  int state; // The input that it starts from.
  bool every_step;
  satu_weights input, bias, recurrent, recurrent_bias;
} satu_gru_params;
SATU_RECORD(satu_gru_params, SATU_OF(satu_layer_pass, pass), SATU_OF(int, state), SATU_OF(bool, every_step),
            SATU_OF(satu_weights, input, bias, recurrent, recurrent_bias));

#endif
