// aeq.hadamard_rotation, which ai-edge-quantizer puts before a layer whose weights it has rotated to even out their
// sizes: the orthonormal Walsh-Hadamard transform of each run of consecutive elements.
#include <math.h>

#include "ops/check.h"
#include "ops/work.h"

typedef struct {
  int32_t size;
} hadamard_options;

static const satu_option hadamard_fields[] = {SATU_KEY(hadamard_options, size, INT32, "hadamard_size")};
static const satu_options_layout hadamard_layout = SATU_LAYOUT(map, hadamard_options, hadamard_fields, NULL);

typedef struct {
  size_t count, size;
} hadamard_params;
SATU_RECORD(hadamard_params, SATU_OF(size_t, count, size));

static satu_status hadamard_infer(satu_op_view *op, satu_error *err) {
  const int32_t size = ((const hadamard_options *)op->options)->size;
  SATU_REQUIRE(size > 0 && (size & (size - 1)) == 0 && satu_last_dim(&op->in[0]) % size == 0, err,
               "its size %d is not a power of two that divides the rows of %s", size, satu_shape_text(&op->in[0]).text);
  satu_copy_shape(&op->out[0], &op->in[0]);
  return satu_expect_types(&op->out[0], "the output", SATU_F32, err);
}

static satu_status hadamard_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(hadamard_params, p, op, 0, err);
  p->count = satu_elements(&op->in[0]);
  p->size = (size_t)((const hadamard_options *)op->options)->size;
  return SATU_OK;
}

static void hadamard_butterflies(float *restrict a, float *restrict b, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const float sum = a[i] + b[i];
    b[i] = a[i] - b[i];
    a[i] = sum;
  }
}

satu_status satu_hadamard_run(const void *params, const satu_buffers *io, satu_error *err) {
  const hadamard_params *p = params;
  const float scale = 1 / sqrtf((float)p->size);
  for (size_t first = 0; first < p->count; first += p->size) {
    const float *x = (const float *)io->in[0] + first;
    float *y = (float *)io->out[0] + first;
    for (size_t i = 0; i < p->size; i++) y[i] = x[i] * scale;
    for (size_t i = 0; i + 4 <= p->size; i += 4) { // The two shortest levels, which would not fill a vector.
      const float a = y[i] + y[i + 1], b = y[i] - y[i + 1], c = y[i + 2] + y[i + 3], d = y[i + 2] - y[i + 3];
      memcpy(y + i, (float[]){a + c, b + d, a - c, b - d}, 4 * sizeof *y);
    }
    for (size_t half = p->size < 4 ? 1 : 4; half < p->size; half *= 2)
      for (size_t i = 0; i < p->size; i += 2 * half) hadamard_butterflies(y + i, y + i + half, half);
  }
  return SATU_OK;
}

const satu_op_methods satu_hadamard = {.options = &hadamard_layout,
                                       .infer = hadamard_infer,
                                       .prepare = hadamard_prepare,
                                       SATU_ON_HOSTS(.work = satu_transform_work)};
