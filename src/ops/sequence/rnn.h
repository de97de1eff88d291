// The parameters of RNN, UNIDIRECTIONAL_SEQUENCE_RNN and BIDIRECTIONAL_SEQUENCE_RNN.
#ifndef SATU_OPS_SEQUENCE_RNN_H
#define SATU_OPS_SEQUENCE_RNN_H

#include "ops/sequence/recurrent.h"

typedef struct {
  satu_layer_pass pass;
  int state;
  satu_weights input, aux, recurrent, bias;
} satu_rnn_layer;
SATU_RECORD(satu_rnn_layer, SATU_OF(satu_layer_pass, pass), SATU_OF(int, state),
            SATU_OF(satu_weights, input, aux, recurrent, bias));

typedef struct {
  satu_activation activation;
  bool asymmetric;
  int count;
  satu_rnn_layer layers[];
} satu_rnn_params;
SATU_FLEXIBLE_RECORD(satu_rnn_params, SATU_ENDS_IN(satu_rnn_layer, layers), SATU_OF(satu_activation, activation),
                     SATU_OF(bool, asymmetric), SATU_OF(int, count));

#endif
