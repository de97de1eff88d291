// The window of a convolution or a pool.
#ifndef SATU_FILES_ONNX_OPERATORS_WINDOW_H
#define SATU_FILES_ONNX_OPERATORS_WINDOW_H

#include "files/onnx/formula.h"

enum { ONNX_MOST_SPATIAL_AXES = 3 };
typedef enum { ONNX_PADS_GIVEN, ONNX_PADS_NONE, ONNX_PADS_UPPER, ONNX_PADS_LOWER } onnx_auto_pad;

typedef struct {
  int64_t kernel, stride, dilation, before, after;
} onnx_window_axis;

typedef struct {
  int count;
  onnx_auto_pad auto_pad;
  onnx_window_axis axis[ONNX_MOST_SPATIAL_AXES];
} onnx_window;

static inline int64_t satu_onnx_span(const onnx_window_axis *a) { return (a->kernel - 1) * a->dilation + 1; }

// From the node's attributes, for an input with channels first. A pool has no `filter`.
onnx_window satu_onnx_window(onnx_reader *r, const onnx_node *n, const onnx_value *x, const onnx_value *filter);

void satu_onnx_lift(onnx_window *w); // Gives one spatial axis a height of 1.

// The rest take pixels and a lifted window.

// Works out automatic pads where the sizes allow. True if they are those of satu's SAME padding.
bool satu_onnx_settle_pads(onnx_reader *r, const onnx_value *x, onnx_window *w);
onnx_value *satu_onnx_pad_window(onnx_reader *r, onnx_value *x, const onnx_window *w, onnx_value *fill);
satu_operand satu_onnx_window_result(onnx_reader *r, const onnx_value *x, const onnx_window *w, bool same);

#endif
