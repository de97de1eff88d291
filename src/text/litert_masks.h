// The masks with which an exported language model's tokens attend to those before them.
#ifndef SATU_TEXT_LITERT_MASKS_H
#define SATU_TEXT_LITERT_MASKS_H

#include "satu/satu.h"

typedef struct {
  size_t position, count; // Of the real tokens.
  size_t rows;            // Those past the real tokens are padding.
  size_t context;
  size_t window; // How many tokens a token sees, with itself.
} satu_mask_request;

// The tensor is float32 or bool. One that is not as wide as the context is for caches that are rings.
void satu_fill_mask(const satu_mask_request *request, satu_tensor *mask);

#endif
