// The curves of a training.
#ifndef SATU_CLI_PRINT_TRAIN_PLOT_H
#define SATU_CLI_PRINT_TRAIN_PLOT_H

#include "satu/train.h"
#include "support/error.h"

// Writes an SVG of the loss, and if asked of the accuracy, for each epoch that is done. There must be one.
satu_status cli_train_plot(const char *path, const satu_trainer *trainer, bool with_accuracy, satu_error *err);

#endif
