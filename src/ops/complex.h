// Complex numbers, and access to the elements of the wide types: float64, complex64 and complex128.
#ifndef SATU_OPS_COMPLEX_H
#define SATU_OPS_COMPLEX_H

#include "ops/elements.h"

typedef struct {
  double real, imaginary;
} satu_complex;
SATU_RECORD(satu_complex, SATU_OF(double, real, imaginary));

static inline satu_complex satu_complex_add(satu_complex a, satu_complex b) {
  return (satu_complex){a.real + b.real, a.imaginary + b.imaginary};
}

static inline satu_complex satu_complex_sub(satu_complex a, satu_complex b) {
  return (satu_complex){a.real - b.real, a.imaginary - b.imaginary};
}

static inline satu_complex satu_complex_mul(satu_complex a, satu_complex b) {
  return (satu_complex){a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

static inline satu_complex satu_complex_scale(satu_complex a, double factor) {
  return (satu_complex){a.real * factor, a.imaginary * factor};
}

static inline satu_complex satu_conjugate(satu_complex a) { return (satu_complex){a.real, -a.imaginary}; }

// These take float32 too. A real type drops the imaginary part.
SATU_SPECIALISED satu_complex satu_load_complex(satu_type type, const void *x, size_t i) {
  switch (type) {
    case SATU_FLOAT32: return (satu_complex){satu_read_f32(x, i), 0};
    case SATU_FLOAT64: return (satu_complex){satu_read_f64(x, i), 0};
    case SATU_COMPLEX64: return (satu_complex){satu_read_f32(x, 2 * i), satu_read_f32(x, 2 * i + 1)};
    default: return (satu_complex){satu_read_f64(x, 2 * i), satu_read_f64(x, 2 * i + 1)};
  }
}

SATU_SPECIALISED void satu_store_complex(satu_type type, void *y, size_t i, satu_complex x) {
  switch (type) {
    case SATU_FLOAT32: ((float *)y)[i] = (float)x.real; break;
    case SATU_FLOAT64: ((double *)y)[i] = x.real; break;
    case SATU_COMPLEX64:
      ((float *)y)[2 * i] = (float)x.real;
      ((float *)y)[2 * i + 1] = (float)x.imaginary;
      break;
    default: ((satu_complex *)y)[i] = x; break;
  }
}

// The type of a complex type's parts, and the other way round.
static inline satu_type satu_part_type(satu_type type) { return type == SATU_COMPLEX64 ? SATU_FLOAT32 : SATU_FLOAT64; }
static inline satu_type satu_complex_type(satu_type part) {
  return part == SATU_FLOAT32 ? SATU_COMPLEX64 : SATU_COMPLEX128;
}

#endif
