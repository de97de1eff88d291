// Puts trained weights into an edit of the model's file.
#ifndef SATU_EXPORT_TRAINED_STORE_WEIGHTS_H
#define SATU_EXPORT_TRAINED_STORE_WEIGHTS_H

#include "files/tflite/patch.h"
#include "satu/train.h"

// Each overwrites its old bytes or, where that would change anything else, becomes a new tensor. The edit borrows the
// trainer's tensors.
satu_status satu_store_weights(satu_trainer *trainer, satu_model_edit *edit);

#endif
