#include "text/litert_masks.h"

#include <float.h>

#include "base/operand.h"

// Finite, so that a graph may multiply it by zero, and with room for a score to be added.
#define MASKS_HIDDEN (-0.7F * FLT_MAX)

static void masks_set(satu_tensor *mask, size_t first, size_t count, bool shown) {
  void *data = satu_tensor_data(mask);
  if (satu_tensor_type(mask) == SATU_BOOL)
    memset((uint8_t *)data + first, shown, count);
  else
    for (float *at = (float *)data + first, *end = at + count; at < end; at++) *at = shown ? 0 : MASKS_HIDDEN;
}

// A ring has token t in column t modulo its size. Decoding stores its token there first. Prefilling attends to the ring
// as it was, and has columns for its own tokens after that.
void satu_fill_mask(const satu_mask_request *request, satu_tensor *mask) {
  const size_t rows = request->rows, width = (size_t)satu_tensor_elements(mask) / rows;
  const size_t ring = rows == 1 ? width : width - rows;
  masks_set(mask, 0, rows * width, false);
  for (size_t row = 0; row < rows; row++) {
    const size_t end = request->position + satu_min_size(row + 1, request->count);
    const size_t first = end - satu_min_size(end, request->window);
    if (width == request->context) masks_set(mask, row * width + first, end - first, true);
    for (size_t token = first; token < end && width != request->context; token++) {
      const bool in_ring = rows == 1 || token < request->position;
      masks_set(mask, row * width + (in_ring ? token % ring : ring + token - request->position), 1, true);
    }
  }
}
