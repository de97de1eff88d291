// The XNNPACK delegate, which only carries a thread count to satu's own kernels.
#define SATU_XNNPACK_COMMON_FIELDS_ONLY
#include "lite.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

// Every delegate starts with a pointer to its maker's data. That of ours is the address of the mark.
struct TfLiteDelegate {
  const void *data;
  TfLiteXNNPackDelegateOptions options;
  const void *later_options[16]; // Zeros, for a caller whose struct is longer.
};
static const char xnnpack_mark;

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void) { return (TfLiteXNNPackDelegateOptions){0}; }

TfLiteDelegate *TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions *options) {
  TfLiteDelegate *delegate = malloc(sizeof *delegate);
  if (!delegate) return NULL;
  *delegate = (TfLiteDelegate){.data = &xnnpack_mark};
  if (options) delegate->options = *options;
  return delegate;
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate *delegate) { free(delegate); }

const TfLiteXNNPackDelegateOptions *TfLiteXNNPackDelegateGetOptions(TfLiteDelegate *delegate) {
  return delegate ? &delegate->options : NULL;
}

int TfLiteXNNPackDelegateGetFlags(TfLiteDelegate *delegate) { return delegate ? (int)delegate->options.flags : 0; }
void *TfLiteXNNPackDelegateGetThreadPool(TfLiteDelegate *delegate) { return NULL; }

int lite_delegate_threads(const TfLiteDelegate *delegate) {
  if (!delegate || delegate->data != &xnnpack_mark) return 0;
  return delegate->options.num_threads > 1 ? delegate->options.num_threads : 1;
}

// It is empty, so one serves all callers.
static struct TfLiteXNNPackDelegateWeightsCache { char unused; } xnnpack_cache;

struct TfLiteXNNPackDelegateWeightsCache *TfLiteXNNPackDelegateWeightsCacheCreate(void) {
  return &xnnpack_cache;
}
struct TfLiteXNNPackDelegateWeightsCache *TfLiteXNNPackDelegateWeightsCacheCreateWithSize(size_t size) {
  return &xnnpack_cache;
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeSoft(struct TfLiteXNNPackDelegateWeightsCache *cache) {
  return cache != NULL;
}
bool TfLiteXNNPackDelegateWeightsCacheFinalizeHard(struct TfLiteXNNPackDelegateWeightsCache *cache) {
  return cache != NULL;
}

void TfLiteXNNPackDelegateWeightsCacheDelete(struct TfLiteXNNPackDelegateWeightsCache *cache) {}
bool TfLiteXNNPackDelegateCanUseInMemoryWeightCacheProvider(void) { return true; }
const char *TfLiteXNNPackDelegateInMemoryFilePath(void) { return ":memory"; }
