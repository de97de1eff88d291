// Making a float model smaller and faster. The conventions of satu.h hold here. docs/quantizing.md has the forms.
#ifndef SATU_QUANTIZE_H
#define SATU_QUANTIZE_H

#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

// Writes a sample into the inputs, which are the float model's and may be resized. `error` is never NULL.
typedef satu_status satu_quantize_sample_fn(void *context, size_t sample, satu_tensor *const *inputs, size_t count,
                                            satu_error *error);

// `stage` is a static text for the user, such as "calibrating". Returning false cancels the work.
typedef bool satu_quantize_progress_fn(void *context, const char *stage, size_t done, size_t total);

// What an operator's outputs, or an input of a subgraph, have been seen to span.
typedef struct {
  int subgraph, index;
  bool input;
  float low, high;
} satu_recorded_range;

typedef struct {
  size_t size;
  // "int8" (the default) and "16x8" need samples. "dynamic" and "int4" are more accurate with them. "float16" only
  // halves the file. ONE's forms are "uint8" and "int16", whose ports are integers, and "int8_wo" and "int16_wo".
  const char *form;
  int block_size;  // For "int4": how many weights share a scale. 32 (the default), 64, 128, 256, or -1 for a channel.
  bool integer_io; // The float inputs and outputs become integers too.
  // If not 0, the fewest layers stay in a wider type that keep the report's `loss` within this.
  double max_loss;

  const char *signature; // Whose inputs the samples are. Default: the main graph's.
  size_t samples;
  satu_quantize_sample_fn *load;
  const int32_t *classes; // NULL, or the right class of each sample.
  const char *text;       // For a language model, in place of samples.
  size_t text_size;
  const satu_recorded_range *ranges; // For "uint8" and "int16", in place of samples.
  size_t range_count;

  satu_quantize_progress_fn *progress; // May be NULL.
  void *context;                       // Passed to both functions.
  int threads;                         // Default 1.
} satu_quantize_options;

// An operator with weights, a norm or an attention, with the element-wise operators that follow it.
typedef struct {
  const char *operator_name, *name; // Of its first operator, and of that one's output.
  int subgraph, operator_index;     // In the float model's file.
  const char *form;                 // What it became, as in "int8", "16x8", "dynamic" or "float32".
  bool widened;                     // For `max_loss`.
  double noise;                     // An estimate of what rounding adds to its own result, relative to that.
} satu_quantized_layer;

// Later releases may add fields at the end. A figure that does not apply is NaN.
typedef struct {
  uint64_t float_bytes, bytes;
  double float_seconds, seconds; // Of one run.
  size_t calibration_samples, judged_samples;
  bool held_out; // The judged samples are others than those that calibrated. That takes at least five in all.
  // Against the float model, for the output that fares worst. The loss is the root mean square of the differences over
  // that of the float results.
  double loss, cosine;
  double agreement;                          // The share of a classifier's choices that stay the same.
  double divergence;                         // Kullback-Leibler, of a language model's next token, in nats.
  double float_accuracy, accuracy;           // With `classes`.
  const satu_quantized_layer *const *layers; // The noisiest first.
  size_t layer_count;
} satu_quantize_report;

// Quantizes the model at `path` or, if that is NULL, in `data`. `output` ends in .tflite or .circle, or for a language
// model's checkpoint is the folder of its package. It is replaced only by a whole result. One that has collapsed is
// SATU_BAD_DATA. `report` may be NULL, and on failure *report is.
SATU_API satu_status satu_quantize_model(const char *path, const void *data, size_t size, const char *output,
                                         const satu_quantize_options *options, const satu_quantize_report **report,
                                         satu_error *error);
SATU_API void satu_quantize_report_destroy(const satu_quantize_report *report); // NULL is ignored.

#ifdef __cplusplus
}
#endif
#endif
