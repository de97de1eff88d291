#include "backends/cpu/lower/layers/wide.h"

satu_wide_sums satu_multiply_wide(const satu_kernels *kernels, const satu_wide_product *p) {
  const size_t padded = (p->cols + kernels->lanes - 1) & -kernels->lanes, stride = padded * SATU_WORD,
               halves = p->split ? 2 : 1;
  satu_wide_sums sums = {.rows = p->rows,
                         .cols = p->cols,
                         .sums = p->sums,
                         .stride = stride,
                         .part_stride = p->rows * stride,
                         .split = p->split};
  satu_gemm job = satu_plain_gemm(SATU_OUTPUT_STAGE_SUMS, halves * p->rows, p->words);
  job.cols = padded;
  job.a_stride = p->a_stride;
  job.out_stride = stride;
  job.prefetch_step = satu_prefetch_step(kernels, job.rows);
  if (p->byte_columns) job.columns = p->byte_columns;
  for (size_t word = 0; word < p->words; word += p->part_words, sums.parts += halves) {
    job.words = satu_min_size(p->words - word, p->part_words);
    job.a = p->a + word * SATU_WORD;
    job.weights = (const void *)(p->weights + word * stride);
    job.prefetch = p->weights + (word + p->words) * stride;
    job.out = p->sums + sums.parts * sums.part_stride;
    (p->byte_columns ? kernels->gemm[SATU_UNIT_INT8] : kernels->gemm_int16)(&job);
  }
  return sums;
}
