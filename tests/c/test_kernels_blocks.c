// The kernels of language models against plain C, on every instruction set.
#include <math.h>

#include "backends/cpu/lower/language/layers_product.h"
#include "kernel_sets.h"

enum { MOST_BLOCKS = 48 }; // More than are unpacked at once.

static float *blocks_floats(size_t count, float reach) {
  float *x = test_guarded(count * sizeof *x);
  for (size_t i = 0; i < count; i++) x[i] = (float)test_extreme(-4096, 4096) * reach / 4096;
  return x;
}

static void blocks_check_row(const satu_input_row *row, const float *x, size_t depth, satu_block_scaling scaling) {
  const bool by_block = scaling == SATU_SCALED_BLOCKS;
  int8_t want[MOST_BLOCKS * SATU_BLOCK];
  satu_row_quant quant = satu_quantize_row(x, depth, true, want);
  int32_t total = 0;
  for (size_t first = 0; first < depth; first += SATU_BLOCK) {
    float reach = 0;
    for (size_t i = first; i < first + SATU_BLOCK; i++) reach = fabsf(x[i]) > reach ? fabsf(x[i]) : reach;
    if (by_block) quant = satu_block_quant_for(reach);
    int32_t sum = 0;
    for (size_t i = first; i < first + SATU_BLOCK; i++) sum += want[i] = satu_quantize_in_row(x[i], quant);
    const satu_input_block *block = &row->blocks[first / SATU_BLOCK];
    test_expect_bytes(block->integers, want + first, SATU_BLOCK);
    assert_true(block->scale == quant.scale && (!by_block || block->total == quant.scale * (float)sum));
    total += sum;
  }
  assert_true(by_block || (row->scale == quant.scale && row->zero == quant.zero && row->sum == total));
}

// Stages a row as a step does, and leaves in `x` the values that the product then sees.
static void blocks_stage(satu_block_scaling scaling, float *x, size_t depth, satu_input_row *row) {
  const satu_language_kernels *kernels = &test_kernels()->language;
  if (scaling == SATU_UNSCALED) {
    memset(row->blocks, 0, satu_round_up(depth, SATU_BLOCK) * sizeof *x);
    memcpy(row->blocks, x, depth * sizeof *x);
    return;
  }
  if (scaling == SATU_SCALED_BLOCKS)
    kernels->quantize_blocks(x, depth / SATU_BLOCK, row->blocks);
  else
    kernels->quantize_row(x, depth / SATU_BLOCK, scaling == SATU_SCALED_WHOLE, row);
  blocks_check_row(row, x, depth, scaling);
  for (size_t k = 0; k < depth; k++) {
    const satu_input_block *block = &row->blocks[k / SATU_BLOCK];
    x[k] = block->scale * (float)(block->integers[k % SATU_BLOCK] - (scaling == SATU_SCALED_BLOCKS ? 0 : row->zero));
  }
}

static void blocks_real_row(const satu_block_weights *w, size_t row, float *out) {
  const satu_block_matrix *m = &w->matrix;
  const satu_operand *x = &w->value->operand;
  if (w->scaling == SATU_SCALED_BLOCKS || w->scaling == SATU_UNSCALED) {
    satu_read_real_weights(m->type, x->data, row * m->depth, m->depth, out);
    return;
  }
  for (size_t k = 0, at = row * m->depth; k < m->depth; k++, at++)
    out[k] = (float)satu_read_integer(m->type, x->data, at) *
             (w->scaling == SATU_SCALED_WHOLE ? satu_scale(x, row)
                                              : satu_f16_to_float(satu_read_u16(w->scales, at / m->block)));
}

static uint16_t blocks_half(void) { return satu_float_to_f16((float)test_int(-1000, 1000) / 1000); }

// Random bytes, or all of them `fill`, under finite scales.
static uint8_t *blocks_stored(const satu_operand *x, int fill) {
  const satu_block_format f = satu_block_format_of(x->type);
  uint8_t *data = test_guarded_bytes(satu_bytes(x));
  if (fill >= 0) memset(data, fill, satu_bytes(x));
  for (size_t i = 0; satu_type_bits(x->type) == 16 && i < satu_elements(x); i++) {
    const uint16_t half = x->type == SATU_FLOAT16 ? blocks_half() : satu_float_to_bf16((float)test_int(-99, 99) / 99);
    memcpy(data + 2 * i, &half, sizeof half);
  }
  for (size_t at = 0; satu_is_ggml(x->type) && at < satu_bytes(x); at += satu_ggml_block_bytes(x->type)) {
    const uint16_t halves[2] = {blocks_half(), blocks_half()};
    if (x->type == SATU_GGML_MXFP4)
      data[at] = (uint8_t)(at % 5 == 1 ? test_int(0, 2) : test_int(125, 129));
    else
      memcpy(data + at + f.fields_at, halves, (x->type == SATU_GGML_IQ4_XS ? 1 : (size_t)f.fields) * sizeof *halves);
  }
  return data;
}

// With a `fill`, weights and inputs are the extremes that would overflow a sum of 16 bits.
static void blocks_check_product(satu_type type, satu_block_scaling scaling, size_t rows, int fill) {
  const satu_kernels *kernels = test_kernels();
  const size_t unit = scaling == SATU_UNSCALED ? 1 : (size_t)satu_block_format_of(type).blocks * SATU_BLOCK;
  const size_t cols = test_size(1, rows % 4 ? 70 : 9);
  const size_t depth = unit * (rows % 4 ? test_size(1, 256 / unit + 1) : MOST_BLOCKS * SATU_BLOCK / unit);
  const size_t blocks = satu_ceil_div(depth, SATU_BLOCK);
  test_start_case("%s, scaling %d, %zux%zux%zu, fill %d", satu_type_name(type), scaling, rows, cols, depth, fill);
  satu_value value = {{type, 2, {(int64_t)cols, (int64_t)depth}, {blocks_floats(cols, 1), .count = (int32_t)cols}}};
  value.operand.data = blocks_stored(&value.operand, fill);
  uint16_t *scales = test_guarded(cols * blocks * sizeof *scales);
  for (size_t i = 0; i < cols * blocks; i++) scales[i] = blocks_half();
  satu_block_weights w = {scaling == SATU_UNSCALED ? &kernels->half_product : &kernels->product,
                          &value,
                          {type, cols, depth, SATU_BLOCK},
                          scaling,
                          scales};
  satu_cpu cpu = {0};
  satu_weight_cache_init(&cpu.cache);
  satu_partition partition = {.graph = &(satu_graph){.values = &value}, .region = &(satu_region){0}};
  assert_int_equal(satu_pack_block_weights(&(satu_lowering){&cpu, &partition}, &w, NULL), SATU_OK);

  satu_block_product job = {.cols = satu_round_up(cols, SATU_BLOCK),
                            .rows = rows,
                            .in_stride = sizeof(satu_input_row) + blocks * satu_input_block_bytes(scaling),
                            .unpacked = test_guarded(SATU_UNPACKED_BYTES)};
  job.in = test_guarded(rows * job.in_stride);
  job.out = test_guarded(rows * job.cols * sizeof(float));
  float *inputs = blocks_floats(rows * depth, 1);
  for (size_t r = 0; r < rows; r++) {
    float *x = inputs + r * depth;
    x[0] = (float)test_int(-2, 2);
    for (size_t k = 0; fill >= 0 && k < depth; k++) x[k] = r % 2 ? 1 : -1;
    blocks_stage(scaling, x, depth, (void *)(job.in + r * job.in_stride));
  }
  satu_multiply_blocks(&w, &job);
  // Equal terms may all round the same way, twice for each block.
  const double tolerance = fill >= 0 ? (double)(blocks + 4) * FLT_EPSILON : scaling == SATU_UNSCALED ? 2e-6 : 5e-7;
  float real[MOST_BLOCKS * SATU_BLOCK], again[MOST_BLOCKS * SATU_BLOCK];
  for (size_t c = 0; c < cols; c++) {
    blocks_real_row(&w, c, real);
    if (scaling == SATU_SCALED_BLOCKS || scaling == SATU_UNSCALED) {
      satu_unpack_block_row(&w, c, again);
      test_expect_bytes(again, real, depth * sizeof *real);
    }
    for (size_t r = 0; r < rows; r++) {
      double sum = 0, size = 1;
      for (size_t k = 0; k < depth; k++) {
        sum += (double)real[k] * inputs[r * depth + k];
        size += fabs((double)real[k] * inputs[r * depth + k]);
      }
      test_expect_near(job.out[r * job.cols + c], sum, tolerance * size, (float)c);
    }
  }
  satu_weight_cache_free(&cpu.cache);
}

static void blocks_check_types(size_t rows, int fill) {
  for (satu_type type = SATU_GGML_Q4_0; satu_is_ggml(type); type++)
    blocks_check_product(type, SATU_SCALED_BLOCKS, rows, fill);
  for (int wide = 0; wide < 2; wide++) {
    blocks_check_product(wide ? SATU_INT8 : SATU_INT4, SATU_SCALED_WEIGHTS, rows, fill);
    blocks_check_product(wide ? SATU_INT8 : SATU_INT4, SATU_SCALED_WHOLE, rows, fill);
    if (fill < 0) blocks_check_product(wide ? SATU_BFLOAT16 : SATU_FLOAT16, SATU_UNSCALED, rows, fill);
  }
}

static void products(void **state) {
  for (size_t rows = 1; rows <= 13; rows++) blocks_check_types(rows, -1);
}

static void extreme_products(void **state) {
  static const uint8_t fills[] = {0x00, 0x77, 0x7f, 0x80, 0xff};
  for (size_t i = 0; i < SATU_COUNT(fills); i++) blocks_check_types(2, fills[i]), blocks_check_types(7, fills[i]);
}

static void gates_and_halves(void **state) {
  enum { COUNT = 8 * SATU_BLOCK };
  const satu_language_kernels *kernels = &test_kernels()->language;
  test_start_case("gates");
  float *gates = blocks_floats(COUNT, 10), *values = test_guarded(COUNT * sizeof(float));
  for (size_t i = 0; i < COUNT; i += 2) gates[i] *= 30;
  for (int gelu = 0; gelu < 2; gelu++) {
    for (size_t i = 0; i < COUNT; i++) values[i] = 2;
    kernels->gate(gates, values, COUNT, gelu);
    for (size_t i = 0; i < COUNT; i++) {
      const double x = gates[i];
      const double want = gelu ? x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) : 2 * x / (1 + exp(-x));
      test_expect_near(values[i], want, 1e-6 * (1 + fabs(want)), gates[i]);
    }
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
  const struct CMUnitTest tests[] = {cmocka_unit_test(products), cmocka_unit_test(extreme_products),
                                     cmocka_unit_test(gates_and_halves), cmocka_unit_test(attention)};
  return test_each_kernel_set(tests, SATU_COUNT(tests));
}
