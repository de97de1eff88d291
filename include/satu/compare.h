// Two sessions side by side, tensor by tensor: one model on two backends, or a float model and its quantized twin.
// The conventions of satu.h hold here. docs/compare.md explains the measures.
#ifndef SATU_COMPARE_H
#define SATU_COMPARE_H

#include "satu.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct satu_comparison satu_comparison;

// Converters shuffle inputs and outputs. For each of the first session's, this gives its position in the second: by
// name where all names agree, and else the same. Either array may be NULL. Fails if the counts differ.
SATU_API satu_status satu_match_tensors(satu_session *first, satu_session *second, size_t *inputs, size_t *outputs,
                                        satu_error *error);

typedef struct {
  size_t size;
  bool two_models; // Pair tensors by name, operator and shape, and not by the file's numbering. It implies `all`.
  bool all;        // As for satu_session_watch.
  // The sides part where `relative` passes this, or for two models `noise`. Default: 0.1 for two models, and otherwise
  // 1e-4 for floats and 0 for the rest.
  const double *tolerance;
  const char *names[2]; // If set, they start the messages of each side's failures. They are borrowed.
} satu_comparison_options;

// One side's tensor.
typedef struct {
  const char *name;
  int rank;
  int64_t dims[SATU_MAX_RANK];
  float scale; // 0 unless it has exactly one.
} satu_compared_tensor;

// Quantized tensors count as real values. Later releases may add fields to the end of the next two structs.
typedef struct {
  satu_compared_tensor first, second;
  int output; // Its position among the first's outputs. For another tensor it is -1, and the next four are as in
              // satu_watched.
  int subgraph, index, operator_index;
  const char *operator_name;
  bool paired_by_order; // Only its place among like operators found the partner.
  size_t differing;     // Elements.
  double largest;       // Of the absolute differences. Infinite for other shapes or strings.
  double relative;      // That over the first's largest magnitude.
  double noise;         // The root mean square of the differences over that of the first.
  bool parts;           // It passes the tolerance.
} satu_difference;

typedef struct {
  const satu_difference *const *rows; // The tensors that have partners, in the first's order, and then the outputs.
  size_t row_count;
  size_t tensor_counts[2]; // How many each side showed.
  // Each may be NULL. The last is where the noise passes all before it by the most.
  const satu_difference *first_difference, *first_parting, *largest_growth;
  bool outputs_only; // A backend cannot be watched.
  bool truncated;    // The run made too many tensors to keep, so the later ones are left out.
} satu_differences;

// Takes over the watch of both sessions, which must outlive it. On failure *comparison is NULL.
SATU_API satu_status satu_comparison_create(satu_session *first, satu_session *second,
                                            const satu_comparison_options *options, satu_comparison **comparison,
                                            satu_error *error);
SATU_API void satu_comparison_destroy(satu_comparison *comparison); // NULL is ignored.

// Runs each session once, on the inputs that it holds. The result belongs to the comparison, until its next run.
SATU_API satu_status satu_comparison_run(satu_comparison *comparison, const satu_differences **differences,
                                         satu_error *error);

#ifdef __cplusplus
}
#endif
#endif
