// The inner loops in C, for cores with neither Helium nor the DSP extension: Cortex-M0 and M3, RISC-V, and the host.
#include "micro/kernels/loops.h"

#ifndef SATU_MICRO_HELIUM
void satu_micro_accumulate(int32_t *sums, const int8_t *in, size_t count) {
  for (const int8_t *end = in + count; in != end; in++, sums++) *sums += *in;
}

void satu_micro_copy_block(int8_t *to, const int8_t *from, const satu_micro_block *block) {
  const satu_micro_block b = *block;
  for (int32_t rows = b.rows;; to += b.to_step, from += b.from_step) {
    satu_micro_copy(to, from, (size_t)b.bytes);
    if (--rows == 0) return;
  }
}
#endif

#ifdef SATU_MICRO_PLAIN

void satu_micro_dot(const satu_micro_filter *f, const int8_t *in, int8_t *out) {
  const int32_t depth = f->depth, zero = f->input_zero;
  for (int32_t c = 0; c < (f->channels & ~3); c += 2) {
    const int8_t *first = f->weights + (ptrdiff_t)c * depth, *second = first + depth;
    uint32_t a = (uint32_t)f->bias[c], b = (uint32_t)f->bias[c + 1];
    for (int32_t k = 0; k < depth; k++) {
      const int32_t x = in[k] - zero;
      a += (uint32_t)(x * first[k]);
      b += (uint32_t)(x * second[k]);
    }
    out[c] = satu_micro_finish(f, a, c);
    out[c + 1] = satu_micro_finish(f, b, c + 1);
  }
}

void satu_micro_sum_taps(const satu_micro_filter *f, const satu_micro_taps *taps) {
  const int32_t channels = f->channels, zero = f->input_zero;
  for (int32_t pixel = 0; pixel < taps->pixels; pixel++)
    for (int32_t c = 0; c + SATU_MICRO_LANES <= channels; c += SATU_MICRO_LANES) {
      const int32_t *bias = f->bias + c;
      uint32_t sums[SATU_MICRO_LANES] = {(uint32_t)bias[0], (uint32_t)bias[1], (uint32_t)bias[2], (uint32_t)bias[3]};
      for (int32_t row = 0; row < taps->rows; row++) {
        int32_t i = pixel * taps->in_pixel_step + row * taps->in_row_step + c, k = row * taps->weights_row_step + c;
        for (int32_t n = taps->columns; n > 0; n--, i += taps->in_column_step, k += channels) {
          const int8_t *in = taps->in + i, *weights = taps->weights + k;
          sums[0] += (uint32_t)((in[0] - zero) * weights[0]);
          sums[1] += (uint32_t)((in[1] - zero) * weights[1]);
          sums[2] += (uint32_t)((in[2] - zero) * weights[2]);
          sums[3] += (uint32_t)((in[3] - zero) * weights[3]);
        }
      }
      int8_t *out = taps->out + (ptrdiff_t)pixel * channels + c;
      out[0] = satu_micro_finish(f, sums[0], c);
      out[1] = satu_micro_finish(f, sums[1], c + 1);
      out[2] = satu_micro_finish(f, sums[2], c + 2);
      out[3] = satu_micro_finish(f, sums[3], c + 3);
    }
}

void satu_micro_fold(const satu_micro_filter *f, int32_t *bias) {
  const int8_t *weights = f->weights;
  for (int32_t c = 0; c < f->channels; c++) {
    uint32_t sum = 0;
    for (const int8_t *end = weights + f->depth; weights != end; weights++) sum += (uint32_t)*weights;
    bias[c] = (int32_t)((uint32_t)f->bias[c] - sum * (uint32_t)f->input_zero);
  }
}

void satu_micro_multiply(const satu_micro_filter *f, const int8_t *const in[SATU_MICRO_TILE], int8_t *out) {
  const int32_t depth = f->depth, channels = f->channels;
  const int8_t *weights = f->weights;
  for (int32_t c = 0; c < channels; c++, weights += depth) {
    const int8_t *x0 = in[0], *x1 = in[1], *x2 = in[2], *x3 = in[3];
    uint32_t s0 = (uint32_t)f->bias[c], s1 = s0, s2 = s0, s3 = s0;
    for (int32_t k = 0; k < depth; k++) {
      s0 += (uint32_t)(x0[k] * weights[k]);
      s1 += (uint32_t)(x1[k] * weights[k]);
      s2 += (uint32_t)(x2[k] * weights[k]);
      s3 += (uint32_t)(x3[k] * weights[k]);
    }
    out[c] = satu_micro_finish(f, s0, c);
    out[c + channels] = satu_micro_finish(f, s1, c);
    out[c + 2 * channels] = satu_micro_finish(f, s2, c);
    out[c + 3 * channels] = satu_micro_finish(f, s3, c);
  }
}

void satu_micro_add_values(const satu_micro_add *p, const int8_t *a, const int8_t *b, int8_t *out, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const int32_t finer = satu_micro_rescale_down((b[i] - p->b_zero) * (1 << p->b_left_shift), p->b_multiplier);
    const int32_t y = p->output_zero + satu_micro_rescale_down((a[i] - p->a_zero) * (1 << 19) + finer, p->multiplier);
    out[i] = (int8_t)(y < p->low ? p->low : y > p->high ? p->high : y);
  }
}

void satu_micro_keep_larger(int8_t *largest, const int8_t *in, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (in[i] > largest[i]) largest[i] = in[i];
}

int8_t *satu_micro_copy(int8_t *to, const int8_t *from, size_t count) {
  return (int8_t *)memmove(to, from, count) + count;
}

int8_t *satu_micro_fill(int8_t *to, int32_t value, size_t count) { return (int8_t *)memset(to, value, count) + count; }

#endif
