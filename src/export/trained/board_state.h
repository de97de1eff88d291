// A trainer's weights and moments, as an exported training step keeps them.
#ifndef SATU_EXPORT_TRAINED_BOARD_STATE_H
#define SATU_EXPORT_TRAINED_BOARD_STATE_H

#include "ops/train/learnt.h"
#include "train/trainer.h"

typedef struct {
  satu_learnt_layout *layout;
  size_t layout_bytes;
  size_t *offsets; // Per slot of the trainer's module.
} satu_board_state;

// Fails for a trainer whose step cannot be exported.
satu_status satu_lay_out_board_state(satu_trainer *trainer, satu_region *region, satu_board_state *state,
                                     satu_error *err);

#endif
