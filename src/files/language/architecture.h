// The shape of a decoder-only language model, whichever file states it.
#ifndef SATU_FILES_LANGUAGE_ARCHITECTURE_H
#define SATU_FILES_LANGUAGE_ARCHITECTURE_H

#include "base/operand.h"
#include "base/string_tensor.h"

enum { SATU_MAX_LAYERS = 256, SATU_MAX_HEAD_DEPTH = 1024, SATU_MAX_CONTEXT = 1 << 24, SATU_MAX_STOP_TOKENS = 64 };

typedef enum {
  SATU_FAMILY_LLAMA,
  SATU_FAMILY_MISTRAL,
  SATU_FAMILY_QWEN2,
  SATU_FAMILY_QWEN3,
  SATU_FAMILY_GEMMA3,
  SATU_FAMILY_PHI3,
} satu_model_family;

typedef enum {
  SATU_SCALING_NONE,
  SATU_SCALING_LINEAR,
  SATU_SCALING_LLAMA3,
  SATU_SCALING_YARN,
  SATU_SCALING_DYNAMIC, // The base grows with a sequence that is longer than `trained_context`.
  SATU_SCALING_LONG,    // Such a sequence has other divisors.
} satu_rotary_scaling;

// The angles of the rotary position embedding.
typedef struct {
  satu_rotary_scaling scaling;
  double base, factor, trained_context;
  double amplitude; // Of the sines and cosines.
  // LLAMA3 and YARN stretch the waves that turn fewer than `slow_turns` times in `trained_context`, keep those that
  // turn more than `fast_turns` times, and blend the rest.
  double slow_turns, fast_turns;
  bool whole_pairs;                           // YARN rounds those two bounds outwards, to whole pairs of elements.
  float divisors[2][SATU_MAX_HEAD_DEPTH / 2]; // Of each frequency, for short and for long sequences. 0 stands for 1.
} satu_rotation;

typedef struct {
  satu_model_family family;
  int64_t vocabulary, width, hidden, layers, context;
  int64_t heads, groups, depth; // Of the queries, and of the keys and values; and the size of one.
  int64_t rotated;              // The first elements of a head, which turn.
  bool rotates_neighbours;      // And not the two halves.
  double epsilon, attention_scale;
  double logit_cap; // 0 for none.
  int64_t window;   // The tokens that a sliding layer sees, its own included.
  bool sliding[SATU_MAX_LAYERS];
  satu_rotation rotation, sliding_rotation; // Only Gemma's sliding layers have their own.
  int32_t stop_tokens[SATU_MAX_STOP_TOKENS];
  size_t stop_token_count;
} satu_architecture;

// By a checkpoint's `model_type` or a GGUF file's architecture. Another is refused by name.
satu_status satu_find_model_family(satu_string name, satu_model_family *family, satu_error *err);
satu_status satu_find_rotary_scaling(satu_string name, satu_rotary_scaling *scaling, satu_error *err);

// Takes a number from a file, where `key` names it.
satu_status satu_take_size(double number, const char *key, int64_t most, int64_t *size, satu_error *err);
satu_status satu_add_stop_token(satu_architecture *a, double token, satu_error *err);

// Fails unless the sizes suit one another, and the rotations give numbers.
satu_status satu_check_architecture(const satu_architecture *a, satu_error *err);

// The angle by which a pair of the `rotated` elements turns from one token to the next.
float satu_rotary_frequency(const satu_rotation *r, int64_t rotated, int64_t pair, bool long_sequence);

// YaRN's amplitude for a factor.
double satu_yarn_amplitude(double factor, double strength);

static inline bool satu_rotation_follows_length(const satu_rotation *r) {
  return r->scaling == SATU_SCALING_DYNAMIC || r->scaling == SATU_SCALING_LONG;
}

#endif
