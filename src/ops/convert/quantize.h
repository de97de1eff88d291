// The parameters of DEQUANTIZE, and of QUANTIZE from floats. QUANTIZE from integers has satu_slopes_params.
#ifndef SATU_OPS_CONVERT_QUANTIZE_H
#define SATU_OPS_CONVERT_QUANTIZE_H

#include "base/fixed.h"
#include "satu/satu.h"

// The tensor is [outer, channels, inner]. With one scale, or none, `inner` counts all its elements.
typedef struct {
  size_t outer, channels, inner;
  satu_type type, out_type;
  satu_encoding encodings[]; // One for each channel.
} satu_quantize_params;
SATU_FLEXIBLE_RECORD(satu_quantize_params, SATU_ENDS_IN(satu_encoding, encodings),
                     SATU_OF(size_t, outer, channels, inner), SATU_OF(satu_type, type, out_type));

#endif
