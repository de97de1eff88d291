// The kernels of language models against plain C, on every instruction set.
#include <math.h>

#include "backends/cpu/weights/blocks.h"
#include "kernel_sets.h"

enum { MOST_BLOCKS = 5 };

static float *blocks_floats(size_t count, float reach) {
  float *x = test_guarded(count * sizeof *x);
  for (size_t i = 0; i < count; i++) x[i] = (float)test_extreme(-4096, 4096) * reach / 4096;
  return x;
}

static void blocks_check_row(const satu_input_row *row, const float *x, size_t depth, satu_block_scaling scaling,
                             int offset) {
  const bool by_block = scaling == SATU_SCALED_BLOCKS;
  int8_t want[MOST_BLOCKS * SATU_BLOCK];
  satu_row_quant quant = satu_quantize_row(x, depth, true, want);
  int32_t start = 0;
  for (size_t first = 0; first < depth; first += SATU_BLOCK) {
    float reach = 0;
    for (size_t i = first; i < first + SATU_BLOCK; i++) reach = fabsf(x[i]) > reach ? fabsf(x[i]) : reach;
    if (by_block) quant = satu_block_quant_for(reach);
    int32_t sum = 0;
    for (size_t i = first; i < first + SATU_BLOCK; i++) sum += want[i] = satu_quantize_in_row(x[i], quant);
    const satu_input_block *block = &row->blocks[first / SATU_BLOCK];
    test_expect_bytes(block->integers, want + first, SATU_BLOCK);
    assert_true(block->scale == quant.scale && (scaling == SATU_SCALED_WHOLE || block->start == -offset * sum));
    start -= offset * sum;
  }
  assert_true(by_block || (row->scale == quant.scale && row->zero == quant.zero && row->start == start));
}

static double blocks_dot(const satu_block_weights *w, size_t col, const satu_input_row *row) {
  const satu_block_matrix *m = &w->matrix;
  const satu_operand *x = &w->value->operand;
  double sum = 0;
  for (size_t k = 0; k < m->depth; k += SATU_BLOCK) {
    const size_t at = col * m->depth + k;
    const satu_input_block *block = &row->blocks[k / SATU_BLOCK];
    int8_t integers[SATU_BLOCK];
    satu_read_block_integers(m->type, x->data, at, SATU_BLOCK, integers);
    const double scale = w->scaling == SATU_SCALED_WHOLE
                             ? satu_scale(x, col)
                             : satu_f16_to_float(satu_read_block_scale(m->type, x->data, w->scales, at / m->block));
    for (size_t i = 0; i < SATU_BLOCK; i++)
      sum += scale * block->scale * integers[i] * (block->integers[i] - (satu_is_ggml(m->type) ? 0 : row->zero));
  }
  return sum;
}

static void blocks_check_product(satu_type type, satu_block_scaling scaling, size_t rows) {
  const satu_kernels *kernels = test_kernels();
  const size_t cols = test_size(1, 70), blocks = test_size(1, MOST_BLOCKS), depth = blocks * SATU_BLOCK;
  test_start_case("%s, scaling %d, %zux%zux%zu", satu_type_name(type), scaling, rows, cols, depth);
  satu_value value = {{type, 2, {(int64_t)cols, (int64_t)depth}, {blocks_floats(cols, 1), .count = (int32_t)cols}}};
  uint8_t *data = test_guarded_bytes(satu_bytes(&value.operand));
  uint16_t *scales = test_guarded(cols * blocks * sizeof *scales);
  for (size_t i = 0; i < cols * blocks; i++) {
    scales[i] = satu_float_to_f16((float)test_int(-1000, 1000) / 1000);
    if (satu_is_ggml(type)) memcpy(data + i * satu_ggml_block_bytes(type), &scales[i], sizeof *scales);
  }
  value.operand.data = data;
  satu_block_weights w = {&kernels->product, &value, {type, cols, depth, SATU_BLOCK}, scaling, scales};
  satu_cpu cpu = {0};
  satu_weight_cache_init(&cpu.cache);
  satu_partition partition = {.graph = &(satu_graph){.values = &value}, .region = &(satu_region){0}};
  assert_int_equal(satu_pack_block_weights(&(satu_lowering){&cpu, &partition}, &w, NULL), SATU_OK);

  satu_block_product job = satu_block_product_for(&w, 0, cols);
  job.rows = rows;
  job.in_stride = sizeof(satu_input_row) + blocks * sizeof(satu_input_block);
  job.in = test_guarded(rows * job.in_stride);
  job.out_step = satu_round_up(cols, SATU_BLOCK);
  job.out = test_guarded(rows * job.out_step * sizeof(float));
  const int offset = satu_block_weights_offset(&w);
  float *inputs = blocks_floats(rows * depth, 1);
  for (size_t r = 0; r < rows; r++) {
    satu_input_row *row = (void *)(job.in + r * job.in_stride);
    float *x = inputs + r * depth;
    x[0] = (float)test_int(-2, 2);
    if (scaling == SATU_SCALED_BLOCKS)
      kernels->language.quantize_blocks(x, blocks, offset, row->blocks);
    else
      kernels->language.quantize_row(x, blocks, scaling == SATU_SCALED_WHOLE, offset, row);
    blocks_check_row(row, x, depth, scaling, offset);
  }
  kernels->product.multiply(&job);
  for (size_t r = 0; r < rows; r++)
    for (size_t c = 0; c < cols; c++) // Any wrong integer moves a sum by more than this, but for the smallest scales.
      test_expect_near(job.out[r * job.out_step + c], blocks_dot(&w, c, (const void *)(job.in + r * job.in_stride)),
                       job.wide ? 2e-3 : 1e-4, (float)c);
  satu_weight_cache_free(&cpu.cache);
}

static void products(void **state) {
  for (size_t rows = 1; rows <= 13; rows++)
    for (int wide = 0; wide < 2; wide++) {
      blocks_check_product(wide ? SATU_GGML_Q8_0 : SATU_GGML_Q4_0, SATU_SCALED_BLOCKS, rows);
      blocks_check_product(wide ? SATU_INT8 : SATU_INT4, SATU_SCALED_WEIGHTS, rows);
      blocks_check_product(wide ? SATU_INT8 : SATU_INT4, SATU_SCALED_WHOLE, rows);
    }
}

static void gates_and_halves(void **state) {
  enum { COUNT = 8 * SATU_BLOCK };
  const satu_language_kernels *kernels = &test_kernels()->language;
  test_start_case("gates");
  float *gates = blocks_floats(COUNT, 10), *values = test_guarded(COUNT * sizeof(float));
  for (size_t i = 0; i < COUNT; i++) values[i] = 2, gates[i] *= i % 2 ? 1 : 30;
  kernels->gate(gates, values, COUNT);
  for (size_t i = 0; i < COUNT; i++) {
    const double want = 2 * gates[i] / (1 + exp(-(double)gates[i]));
    test_expect_near(values[i], want, 1e-6 * (1 + fabs(want)), gates[i]);
  }
  const float *wild = test_guarded_wild_floats(COUNT);
  uint16_t *halves = test_guarded(COUNT * sizeof *halves);
  kernels->to_halves(wild, COUNT, halves);
  for (size_t i = 0; i < COUNT; i++) assert_true(isnan(wild[i]) || halves[i] == satu_float_to_f16(wild[i]));
}

static double blocks_cached(const satu_cached_job *job, const uint8_t *cache, size_t key, size_t d) {
  const uint8_t *row = cache + key * job->cache_stride;
  return job->halves ? satu_f16_to_float(satu_read_u16(row, d)) : satu_read_f32(row, d);
}

static void blocks_check_head(const satu_cached_job *job, const float *query, size_t keys, const float *got) {
  double total = 0, sums[128] = {0};
  for (size_t key = 0; key < keys; key++) {
    double score = 0;
    for (size_t d = 0; d < job->depth; d++) score += query[d] * blocks_cached(job, job->keys, key, d);
    const double weight = exp2(score * job->scale);
    total += weight;
    for (size_t d = 0; d < job->depth; d++) sums[d] += weight * blocks_cached(job, job->values, key, d);
  }
  for (size_t d = 0; d < job->depth; d++) test_expect_near(got[d], sums[d] / total, 1e-5, (float)d);
}

static const uint8_t *blocks_cache(const satu_language_kernels *kernels, size_t count, bool halves) {
  const float *x = blocks_floats(count, 1);
  if (!halves) return (const uint8_t *)x;
  uint16_t *narrow = test_guarded(count * sizeof *narrow);
  kernels->to_halves(x, count, narrow);
  return (const uint8_t *)narrow;
}

static void attention(void **state) {
  const satu_language_kernels *language = &test_kernels()->language;
  const satu_attention_kernels *kernels = &test_kernels()->attention;
  for (size_t heads = 1; heads <= 7; heads++) {
    const size_t depth = 16 * test_size(1, 5), width = heads * depth, part = depth + language->lanes;
    const size_t queries = test_size(1, kernels->tile_queries), tokens = satu_ceil_div(queries, heads);
    const size_t position = test_size(SATU_ATTENTION_KEYS, 2 * (size_t)SATU_ATTENTION_KEYS - 1);
    const bool halves = heads % 2;
    test_start_case("%zu queries in %zu heads of %zu at %zu", queries, heads, depth, position);
    satu_cached_job job = {.queries = blocks_floats(tokens * width, 2),
                           .out = test_guarded(tokens * width * sizeof(float)),
                           .keys = blocks_cache(language, (position + tokens) * depth, halves),
                           .values = blocks_cache(language, (position + tokens) * depth, halves),
                           .halves = halves,
                           .depth = depth,
                           .group_heads = heads,
                           .window = INT32_MAX,
                           .query_step = width,
                           .cache_stride = depth * (halves ? 2 : 4),
                           .scale = 0.3F,
                           .scratch = test_guarded(satu_cached_scratch(depth, kernels->tile_queries) * sizeof(float))};
    kernels->attend_tile(&job, 0, queries, position);
    for (size_t q = 0; q < queries; q++)
      blocks_check_head(&job, job.queries + q * depth, position + q / heads + 1, job.out + q * depth);

    float *parts = test_guarded(2 * heads * part * sizeof(float));
    for (size_t i = 0; i < 2; i++) {
      satu_cached_job some = job;
      some.keys += i * SATU_ATTENTION_KEYS * job.cache_stride;
      some.values += i * SATU_ATTENTION_KEYS * job.cache_stride;
      some.out = parts + i * heads * part;
      kernels->attend_keys(&some, i == 0 ? SATU_ATTENTION_KEYS : position + 1 - SATU_ATTENTION_KEYS);
    }
    for (size_t head = 0; head < heads; head++) {
      kernels->attend_merge(parts + head * part, 2, heads * part, depth, job.out);
      blocks_check_head(&job, job.queries + head * depth, position + 1, job.out);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(products), cmocka_unit_test(gates_and_halves),
                                     cmocka_unit_test(attention)};
  return test_each_kernel_set(tests, SATU_COUNT(tests));
}
