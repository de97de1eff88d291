// What TFLite Micro's Signal operators share. Their integers are TFLite Micro's to the bit: shifts floor, and unsigned
// values wrap. Where it leaves part of an output unwritten, they write zeros.
//
// Options are listed in the order of their keys, which is the order in which a file must store them.
#ifndef SATU_OPS_SOUND_SOUND_H
#define SATU_OPS_SOUND_SOUND_H

#include "ops/elements.h"

enum { SATU_SOUND_MAX_LENGTH = 1 << 20 }; // Of a frame, a delay or a transform.

SATU_SPECIALISED int satu_bit_length(uint32_t x) { return x == 0 ? 0 : 32 - __builtin_clz(x); }

SATU_SPECIALISED int32_t satu_saturate16(int32_t x) {
#ifdef __ARM_FEATURE_SAT
  return (int32_t)__builtin_arm_ssat(x, 16);
#else
  return x < INT16_MIN ? INT16_MIN : x > INT16_MAX ? INT16_MAX : x;
#endif
}

static inline satu_status satu_expect_option(int32_t value, const char *key, int32_t least, int32_t most,
                                             satu_error *err) {
  SATU_REQUIRE(value >= least && value <= most, err, "%s is %d, but must be %d to %d", key, value, least, most);
  return SATU_OK;
}

// Checks the output's type, and gives it the shape of `like` with another last axis.
static inline satu_status satu_shape_rows(satu_operand *out, satu_type type, const satu_operand *like, int64_t length,
                                          satu_error *err) {
  SATU_TRY(satu_expect_types(out, "the output", SATU_SET(type), err));
  SATU_TRY(satu_expect_rank(like, "the input", 1, SATU_MAX_RANK, err));
  satu_copy_shape(out, like);
  out->dim[out->rank - 1] = length;
  return satu_set_shape(out, out->rank, out->dim, err);
}

// The same where the input is one vector.
static inline satu_status satu_shape_vector(satu_operand *out, satu_type type, const satu_operand *like, int64_t length,
                                            satu_error *err) {
  SATU_TRY(satu_expect_rank(like, "the input", 1, 1, err));
  return satu_shape_rows(out, type, like, length, err);
}

static inline satu_status satu_shape_scalar(satu_operand *out, satu_type type, satu_error *err) {
  SATU_TRY(satu_expect_types(out, "the second output", SATU_SET(type), err));
  return satu_set_shape(out, 0, out->dim, err);
}

// ---- Options, for the code that builds front ends ----

typedef struct {
  int32_t size, step;
  bool prefill;
} satu_framer_options;

typedef struct {
  int32_t shift;
} satu_shift_options; // Of Window and PCAN.

typedef struct {
  int32_t type; // As a file numbers it. The tensors decide.
  int32_t length;
} satu_real_fft_options;

typedef struct {
  int32_t end, start;
} satu_energy_options;

typedef struct {
  int32_t channels;
} satu_filter_bank_options;

typedef struct {
  int32_t keep[2], take[2]; // The shares of the old estimate and of the input, for even and for odd channels.
  int32_t least;            // The share of the input that always remains.
  int32_t channels, estimate_bits, share_bits;
  bool clamps;
} satu_subtraction_options; // They are its parameters too.
SATU_RECORD(satu_subtraction_options, SATU_OF(int32_t, keep, take, least, channels, estimate_bits, share_bits),
            SATU_OF(bool, clamps));

typedef struct {
  int32_t correction_bits, scale;
} satu_band_log_options;

typedef struct {
  int32_t cycles;
  int32_t warm_up; // satu's own: this many calls pass before the first cycle begins.
} satu_circular_buffer_options;

enum { SATU_PCAN_TABLE_LENGTH = 125 };

#endif
