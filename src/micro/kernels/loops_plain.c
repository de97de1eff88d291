// The loops of sums, pools and copies in C, for cores with neither Helium nor the DSP extension: Cortex-M0 and M3,
// RISC-V, and the host.
#include "micro/kernels/loops.h"

#ifdef SATU_MICRO_PLAIN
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

typedef uint32_t __attribute__((may_alias)) plain_word;

int8_t *satu_micro_copy(int8_t *to, const int8_t *from, size_t count) {
  if (SATU_ON_HOST) return (int8_t *)memmove(to, from, count) + count;
  const int8_t *end = from + count;
  if (count >= 16 && ((uintptr_t)to | (uintptr_t)from) % 4 == 0) {
    const int8_t *last = end - 16;
    do {
      SATU_MICRO_UNROLL
      for (int i = 0; i < 4; i++) ((plain_word *)to)[i] = ((const plain_word *)from)[i];
      to += 16;
      from += 16;
    } while (from <= last);
  }
  while (from != end) *to++ = *from++;
  return to;
}

int8_t *satu_micro_fill(int8_t *to, int32_t value, size_t count) {
  if (SATU_ON_HOST) return (int8_t *)memset(to, value, count) + count;
  const int8_t *end = to + count;
  const uint32_t word = (uint8_t)value * UINT32_C(0x01010101);
  for (const int8_t *words_end = to + ((uintptr_t)to % 4 ? 0 : count & ~3U); to != words_end; to += 4)
    *(plain_word *)to = word;
  while (to != end) *to++ = (int8_t)value;
  return to;
}

#endif
