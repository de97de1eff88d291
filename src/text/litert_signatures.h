// What the signatures of an exported language model take and give. Converters name the ports alike, but not the
// signatures, so those are known by their ports.
#ifndef SATU_TEXT_LITERT_SIGNATURES_H
#define SATU_TEXT_LITERT_SIGNATURES_H

#include "runtime/model/model.h"

typedef enum {
  SATU_FEED_TOKENS,
  SATU_FEED_POSITIONS,
  SATU_FEED_MASK,
  SATU_FEED_LOCAL_MASK, // For layers with a sliding window.
  SATU_FEED_RANGE,      // The first position and the end, for composites that are meant for a GPU.
  SATU_FEED_EMBEDDINGS, // This and the next come from models of their own.
  SATU_FEED_LAYER_EMBEDDINGS,
  SATU_FEED_COUNT
} satu_feed;

// Its inputs and outputs are given by position, or are SATU_NONE.
typedef struct {
  const char *name;
  size_t tokens;
  int feeds[SATU_FEED_COUNT], logits;
  int *cache_inputs, *cache_outputs; // Per cache.
  int input_count;
  satu_operand *shapes; // Per input, with sizes for the dimensions that the file leaves open.
} satu_text_signature;

typedef struct {
  satu_text_signature *list; // The one that decodes, then those that prefill.
  size_t count, cache_count;
  size_t context, vocabulary;
  size_t window;                          // For the local mask.
  const char *embedders[SATU_FEED_COUNT]; // The signatures that embed one token, for the two feeds that need one.
  // Each token has a place of its own in every cache, so padding does no harm, and masking a token undoes it.
  bool positional;
} satu_text_signatures;

bool satu_has_text_signatures(const satu_model *model);
satu_status satu_find_text_signatures(const satu_model *model, satu_region *region, satu_text_signatures *found,
                                      satu_error *err);

#endif
