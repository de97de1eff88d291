// ADD of two tensors of one shape.
#include "micro/kernels/loops.h"

void satu_micro_add_span(const satu_micro_add *p, const int8_t *left, const int8_t *right, int8_t *out, size_t count) {
  satu_micro_add_values(p, p->a_index ? right : left, p->a_index ? left : right, out, count);
  satu_micro_bound(SATU_INT8, out, count, p->low, p->high);
}

satu_status satu_micro_add_run(const void *params, const satu_buffers *io, satu_error *err) {
  const satu_micro_add *p = params;
  satu_micro_add_span(p, io->in[0], io->in[1], io->out[0], (size_t)p->count);
  return SATU_OK;
}
