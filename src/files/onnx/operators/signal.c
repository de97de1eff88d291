// Windows and Fourier transforms. A transform is a product with a table of sines, so it takes any length.
#include "files/onnx/formula.h"

#define ONNX_TURN 6.283185307179586

// The variant is 0, 1 or 2 for Hann, Hamming and Blackman.
onnx_value *satu_onnx_read_cosine_window(onnx_reader *r, onnx_node *n) {
  double terms[][3] = {{0.5, -0.5, 0}, {25.0 / 46, -21.0 / 46, 0}, {0.42, -0.5, 0.08}};
  double *a = terms[n->op->variant];
  if (n->op->variant == 1 && n->opset >= 29) {
    a[0] = satu_onnx_float(r, n, "alpha", 0.54F);
    a[1] = -satu_onnx_float(r, n, "beta", 0.46F);
  }
  onnx_value *size = satu_onnx_single(r, satu_onnx_narrow(r, n->in[0])),
             *period = satu_onnx_plus(r, satu_onnx_real(r, size), satu_onnx_int(r, n, "periodic", 1) ? 0 : -1);
  onnx_value *angles =
      satu_onnx_div(r, satu_onnx_times(r, satu_onnx_real(r, satu_onnx_range(r, size)), ONNX_TURN), period);
  onnx_value *y = satu_onnx_plus(r, satu_onnx_times(r, satu_onnx_unary(r, SATU_OP_COS, angles), a[1]), a[0]);
  y = satu_onnx_add(r, y, satu_onnx_times(r, satu_onnx_unary(r, SATU_OP_COS, satu_onnx_times(r, angles, 2)), a[2]));
  return satu_onnx_widen(r, satu_onnx_cast(r, y, satu_onnx_type(r, satu_onnx_int(r, n, "output_datatype", 1))));
}

typedef struct {
  onnx_value *length; // Of the transform. The signal may be shorter.
  bool inverse, one_sided;
} onnx_fourier;

// From [..., samples, 1 or 2] to [..., frequencies, 2].
static onnx_value *onnx_transform(onnx_reader *r, onnx_fourier f, onnx_value *x) {
  const int64_t parts = satu_onnx_dim(x, -1);
  if (parts == ONNX_OPEN) return satu_onnx_need(r, "whether the signal is complex");
  ONNX_REQUIRE(r, x->rank >= 2 && (parts == 1 || parts == 2), "the signal needs a last axis of 1 or 2");
  onnx_value *count = f.one_sided ? satu_onnx_plus(r, satu_onnx_with(r, SATU_OP_DIV, f.length, 2), 1) : f.length,
             *samples = satu_onnx_size(r, x, -2);
  onnx_value *rows = satu_onnx_cast(r, satu_onnx_range(r, count), SATU_INT64),
             *columns = satu_onnx_cast(r, satu_onnx_range(r, samples), SATU_INT64);
  // Whole turns go in integers, so that the angles stay exact.
  onnx_value *steps = satu_onnx_binary(r, SATU_OP_FLOOR_MOD, satu_onnx_mul(r, satu_onnx_trail(r, rows, 1), columns),
                                       satu_onnx_cast(r, f.length, SATU_INT64));
  onnx_value *angles = satu_onnx_times(r, satu_onnx_div(r, satu_onnx_real(r, steps), satu_onnx_real(r, f.length)),
                                       f.inverse ? ONNX_TURN : -ONNX_TURN);
  onnx_value *cosines = satu_onnx_trail(r, satu_onnx_unary(r, SATU_OP_COS, angles), 1),
             *sines = satu_onnx_trail(r, satu_onnx_unary(r, SATU_OP_SIN, angles), 1);
  onnx_value *real =
      parts == 1 ? cosines : satu_onnx_concat(r, 2, ONNX_LIST(cosines, satu_onnx_unary(r, SATU_OP_NEG, sines)));
  onnx_value *imaginary = parts == 1 ? sines : satu_onnx_concat(r, 2, ONNX_LIST(sines, cosines));
  onnx_value *depth = satu_onnx_times(r, samples, (double)parts), *outer = satu_onnx_sizes(r, x, 0, x->rank - 2);
  onnx_value *table = satu_onnx_reshape(r, satu_onnx_concat(r, 1, ONNX_LIST(real, imaginary)),
                                        satu_onnx_join(r, ONNX_LIST(satu_onnx_times(r, count, 2), depth)));
  onnx_value *y = satu_onnx_dense(r, satu_onnx_reshape(r, x, satu_onnx_join(r, ONNX_LIST(outer, depth))), table, NULL);
  if (f.inverse) y = satu_onnx_div(r, y, satu_onnx_real(r, f.length));
  return satu_onnx_reshape(r, y, satu_onnx_join(r, ONNX_LIST(outer, count, satu_onnx_index(r, 2))));
}

onnx_value *satu_onnx_read_dft(onnx_reader *r, onnx_node *n) {
  if (n->in[2] && !n->in[2]->data) return satu_onnx_need(r, "its axis");
  const int axis = satu_onnx_axis(
      r, n->in[2] ? satu_onnx_known(n->in[2], 0) : satu_onnx_int(r, n, "axis", n->opset < 20 ? 1 : -2), n->in[0]->rank);
  onnx_value *x = satu_onnx_move(r, n->in[0], axis, -2);
  const onnx_fourier f = {.length =
                              n->in[1] ? satu_onnx_single(r, satu_onnx_narrow(r, n->in[1])) : satu_onnx_size(r, x, -2),
                          .inverse = satu_onnx_int(r, n, "inverse", 0),
                          .one_sided = satu_onnx_int(r, n, "onesided", 0)};
  if (f.inverse && f.one_sided) return satu_onnx_lack(r, "the inverse of a one-sided spectrum is not implemented");
  if (n->in[1]) x = satu_onnx_slice_by(r, x, -2, satu_onnx_index(r, 0), f.length);
  return satu_onnx_move(r, onnx_transform(r, f, x), -2, axis);
}

onnx_value *satu_onnx_read_stft(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0]->rank == 2 ? satu_onnx_trail(r, n->in[0], 1) : n->in[0], *window = n->in[2];
  ONNX_REQUIRE(r, x->rank == 3 && (window || n->in[3]), "it needs a signal of rank 3, and a window or a frame length");
  onnx_value *step = satu_onnx_single(r, satu_onnx_narrow(r, n->in[1])),
             *length = window ? satu_onnx_size(r, window, 0) : satu_onnx_single(r, satu_onnx_narrow(r, n->in[3]));
  onnx_value *count = satu_onnx_plus(
      r, satu_onnx_binary(r, SATU_OP_FLOOR_DIV, satu_onnx_sub(r, satu_onnx_size(r, x, 1), length), step), 1);
  onnx_value *frames =
      satu_onnx_gather(r, x,
                       satu_onnx_add(r, satu_onnx_trail(r, satu_onnx_mul(r, satu_onnx_range(r, count), step), 1),
                                     satu_onnx_range(r, length)),
                       1, 0);
  if (window) frames = satu_onnx_mul(r, frames, satu_onnx_trail(r, window, 1));
  return onnx_transform(r, (onnx_fourier){.length = length, .one_sided = satu_onnx_int(r, n, "onesided", 1)}, frames);
}
