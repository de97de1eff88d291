// Integer inner products, which are most of a layer's time on a microcontroller.
#ifndef SATU_OPS_DOT_H
#define SATU_OPS_DOT_H

#include "base/arith.h"

#if defined(__ARM_FEATURE_DSP) && __ARM_ARCH_PROFILE == 'M'
#define SATU_DOT_DSP 1

// Whether words may be loaded from both addresses.
static inline bool satu_dot_takes_words(const void *a, const void *b) {
#ifdef __ARM_FEATURE_UNALIGNED
  return true;
#else
  return ((uintptr_t)a | (uintptr_t)b) % 4 == 0;
#endif
}
#endif

// It wraps. The zero point is within int8, or its negative is.
static inline uint32_t satu_dot_i8(const int8_t *weights, const int8_t *x, int32_t zero_point, size_t count) {
  uint32_t sum = 0;
#if defined(__ARM_FEATURE_MVE)
  uint32_t weight_sum = 0;
  __asm__("wlstp.8 lr, %[count], 2f\n"
          "1: vldrb.u8 q0, [%[weights]], #16\n"
          "vaddva.s8 %[weight_sum], q0\n"
          "vldrb.u8 q1, [%[x]], #16\n"
          "vmladava.s8 %[sum], q0, q1\n"
          "letp lr, 1b\n"
          "2:"
          : [sum] "+Te"(sum), [weight_sum] "+Te"(weight_sum), [weights] "+r"(weights), [x] "+r"(x)
          : [count] "r"(count)
          : "lr", "q0", "q1", "memory");
  return sum - weight_sum * (uint32_t)zero_point;
#else
#ifdef SATU_DOT_DSP
  if (count >= 4 && satu_dot_takes_words(weights, x)) {
    uint32_t inputs, factors, even_inputs, even_factors;
    __asm__("1: ldr %[inputs], [%[x]], #4\n"
            "ldr %[factors], [%[weights]], #4\n"
            "sxtab16 %[even_inputs], %[offsets], %[inputs]\n"
            "sxtab16 %[inputs], %[offsets], %[inputs], ror #8\n"
            "sxtb16 %[even_factors], %[factors]\n"
            "sxtb16 %[factors], %[factors], ror #8\n"
            "smlad %[sum], %[even_inputs], %[even_factors], %[sum]\n"
            "smlad %[sum], %[inputs], %[factors], %[sum]\n"
            "cmp %[x], %[end]\n"
            "bne 1b"
            : [sum] "+&r"(sum), [weights] "+&r"(weights), [x] "+&r"(x), [inputs] "=&r"(inputs),
              [factors] "=&r"(factors), [even_inputs] "=&r"(even_inputs), [even_factors] "=&r"(even_factors)
            : [offsets] "r"((uint16_t)-zero_point * UINT32_C(0x10001)), [end] "r"(x + count / 4 * 4)
            : "cc", "memory");
    count %= 4;
  }
#endif
  for (size_t i = 0; i < count; i++) sum += (uint32_t)(weights[i] * (x[i] - zero_point));
  return sum;
#endif
}

// The same for two rows of weights, `step` apart, which share the work on the inputs.
static inline void satu_dot_pair_i8(const int8_t *weights, size_t step, const int8_t *x, int32_t zero_point,
                                    size_t count, uint32_t sums[2]) {
#if defined(__ARM_FEATURE_MVE)
  sums[0] = satu_dot_i8(weights, x, zero_point, count);
  sums[1] = satu_dot_i8(weights + step, x, zero_point, count);
#else
  uint32_t first = 0, second = 0;
#ifdef SATU_DOT_DSP
  if (count >= 4 && satu_dot_takes_words(weights, x) && satu_dot_takes_words(weights, weights + step)) {
    uint32_t inputs, factors, even_inputs, even_factors;
    __asm__(
        "1: ldr %[inputs], [%[x]], #4\n"
        "ldr %[factors], [%[weights], %[step]]\n"
        "sxtab16 %[even_inputs], %[offsets], %[inputs]\n"
        "sxtab16 %[inputs], %[offsets], %[inputs], ror #8\n"
        "sxtb16 %[even_factors], %[factors]\n"
        "sxtb16 %[factors], %[factors], ror #8\n"
        "smlad %[second], %[even_inputs], %[even_factors], %[second]\n"
        "smlad %[second], %[inputs], %[factors], %[second]\n"
        "ldr %[factors], [%[weights]], #4\n"
        "sxtb16 %[even_factors], %[factors]\n"
        "sxtb16 %[factors], %[factors], ror #8\n"
        "smlad %[first], %[even_inputs], %[even_factors], %[first]\n"
        "smlad %[first], %[inputs], %[factors], %[first]\n"
        "cmp %[x], %[end]\n"
        "bne 1b"
        : [first] "+&r"(first), [second] "+&r"(second), [weights] "+&r"(weights), [x] "+&r"(x), [inputs] "=&r"(inputs),
          [factors] "=&r"(factors), [even_inputs] "=&r"(even_inputs), [even_factors] "=&r"(even_factors)
        : [offsets] "r"((uint16_t)-zero_point * UINT32_C(0x10001)), [end] "r"(x + count / 4 * 4), [step] "r"(step)
        : "cc", "memory");
    count %= 4;
  }
#endif
  for (size_t i = 0; i < count; i++) {
    first += (uint32_t)(weights[i] * (x[i] - zero_point));
    second += (uint32_t)(weights[step + i] * (x[i] - zero_point));
  }
  sums[0] = first;
  sums[1] = second;
#endif
}

// It wraps.
static inline uint32_t satu_dot_i16(const int16_t *a, const int16_t *b, size_t count) {
  uint32_t sum = 0;
#if defined(__ARM_FEATURE_MVE)
  __asm__("wlstp.16 lr, %[count], 2f\n"
          "1: vldrh.u16 q0, [%[a]], #16\n"
          "vldrh.u16 q1, [%[b]], #16\n"
          "vmladava.s16 %[sum], q0, q1\n"
          "letp lr, 1b\n"
          "2:"
          : [sum] "+Te"(sum), [a] "+r"(a), [b] "+r"(b)
          : [count] "r"(count)
          : "lr", "q0", "q1", "memory");
#else
#if defined(SATU_DOT_DSP) && defined(__ARM_FEATURE_UNALIGNED)
  for (; count >= 2; count -= 2, a += 2, b += 2)
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(satu_read_u32(a, 0)), "r"(satu_read_u32(b, 0)));
#else
  enum { BLOCK = 8 }; // The vectors are short, and a block of fixed length needs no set-up.
  for (; count >= BLOCK; count -= BLOCK, a += BLOCK, b += BLOCK)
    for (size_t i = 0; i < BLOCK; i++) sum += (uint32_t)(a[i] * b[i]);
#endif
  for (size_t i = 0; i < count; i++) sum += (uint32_t)(a[i] * b[i]);
#endif
  return sum;
}

// It wraps at 64 bits.
static inline uint64_t satu_dot_i8_i16(const int8_t *weights, const int16_t *x, size_t count) {
#if defined(__ARM_FEATURE_MVE)
  register uint32_t low __asm__("r2") = 0, high __asm__("r3") = 0; // The instruction needs an even and an odd one.
  __asm__("wlstp.16 lr, %[count], 2f\n"
          "1: vldrb.s16 q0, [%[weights]], #8\n"
          "vldrh.u16 q1, [%[x]], #16\n"
          "vmlaldava.s16 %[low], %[high], q0, q1\n"
          "letp lr, 1b\n"
          "2:"
          : [low] "+r"(low), [high] "+r"(high), [weights] "+l"(weights), [x] "+r"(x)
          : [count] "r"(count)
          : "lr", "q0", "q1", "memory");
  return (uint64_t)high << 32 | low;
#else
  uint64_t sum = 0;
#ifdef SATU_DOT_DSP
  if (count >= 4 && satu_dot_takes_words(weights, x)) {
    uint32_t factors, even_factors, first, second, even_inputs;
    __asm__("1: ldr %[factors], [%[weights]], #4\n"
            "ldr %[first], [%[x]], #4\n"
            "ldr %[second], [%[x]], #4\n"
            "sxtb16 %[even_factors], %[factors]\n"
            "sxtb16 %[factors], %[factors], ror #8\n"
            "pkhbt %[even_inputs], %[first], %[second], lsl #16\n"
            "pkhtb %[second], %[second], %[first], asr #16\n"
            "smlald %Q[sum], %R[sum], %[even_inputs], %[even_factors]\n"
            "smlald %Q[sum], %R[sum], %[second], %[factors]\n"
            "cmp %[x], %[end]\n"
            "bne 1b"
            : [sum] "+&r"(sum), [weights] "+&r"(weights), [x] "+&r"(x), [factors] "=&r"(factors),
              [even_factors] "=&r"(even_factors), [first] "=&r"(first), [second] "=&r"(second),
              [even_inputs] "=&r"(even_inputs)
            : [end] "r"(x + count / 4 * 4)
            : "cc", "memory");
    count %= 4;
  }
#endif
  for (size_t i = 0; i < count; i++) sum += (uint64_t)(int64_t)(weights[i] * x[i]);
  return sum;
#endif
}

#endif
