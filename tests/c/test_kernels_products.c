// The matrix and depthwise kernels against plain C, and Winograd's transforms against the portable ones.
#include "kernel_sets.h"

enum { PRODUCT_REACH = 1 << 23 }; // No sum here is larger.

// What a kernel's columns hold, in plain form.
typedef struct {
  satu_output_stage output_stage;
  const uint32_t *columns;
  size_t element; // Of the output.
  int32_t input_offset;
  int32_t bias[SATU_MAX_PANEL], weight_sum[SATU_MAX_PANEL];
  satu_multiplier multiplier[SATU_MAX_PANEL];
  float scale[SATU_MAX_PANEL];
} product_output;

static void product_fill_rescaling(product_output *f, size_t col, uint32_t *columns, size_t lanes) {
  if (satu_requantizes_in_floats(f->output_stage.kind)) {
    satu_set_float_rescaling(columns, lanes, col % lanes, f->multiplier[col] = test_multiplier(-12, -7));
    columns[SATU_COLUMN_START * lanes + col % lanes] = (uint32_t)f->bias[col];
    return;
  }
  const int32_t choice = test_int(0, 9);
  f->multiplier[col] = choice == 0 ? test_multiplier(-2, f->output_stage.kind == SATU_OUTPUT_STAGE_RELU ? 0 : 3)
                                   : test_multiplier(-12, -7);
  if (choice == 1) { // A dead channel.
    f->multiplier[col] = test_multiplier(-31, -23);
    f->bias[col] = test_extreme(INT32_MIN + PRODUCT_REACH, INT32_MAX - PRODUCT_REACH);
  }
  f->output_stage.shifts_left |= f->multiplier[col].shift > 0;
  assert_true(satu_can_rescale(f->multiplier[col], PRODUCT_REACH));
  satu_rescaling rescaling = satu_rescaling_of(f->multiplier[col], f->bias[col], PRODUCT_REACH);
  rescaling.start += (uint32_t)f->bias[col];
  satu_set_rescaling(columns, lanes, col % lanes, &rescaling);
}

static product_output product_random_output(const satu_kernels *kernels, satu_output_kind kind, size_t cols) {
  const bool bytes = kind == SATU_OUTPUT_STAGE_RELU || kind == SATU_OUTPUT_STAGE_BYTES;
  const size_t lanes = kernels->lanes, words = kind == SATU_OUTPUT_STAGE_FLOAT ? 1 : SATU_COLUMN_VECTORS;
  const size_t size = satu_round_up(cols, lanes) * words * SATU_WORD;
  uint32_t *columns = memset(test_guarded(size), 0, size);
  product_output f = {{kind, .bytes = test_byte_range()}, columns, bytes ? 1 : SATU_WORD, kernels->input_offset};
  test_float_bounds(&f.output_stage.low, &f.output_stage.high);
  if (bytes && kernels->rescales_in_floats && test_int(0, 1))
    f.output_stage.kind =
        kind == SATU_OUTPUT_STAGE_RELU ? SATU_OUTPUT_STAGE_RELU_IN_FLOATS : SATU_OUTPUT_STAGE_BYTES_IN_FLOATS;
  if (kind == SATU_OUTPUT_STAGE_RELU) f.output_stage.bytes = (satu_byte_range){0, 0, 255, f.output_stage.bytes.flip};
  for (size_t col = 0; col < cols; col++) {
    uint32_t *vectors = columns + col / lanes * lanes * words, *lane = vectors + col % lanes;
    f.bias[col] = bytes ? test_int(-20000, 20000) : test_int(-9, 9);
    if (bytes) {
      product_fill_rescaling(&f, col, vectors, lanes);
    } else if (kind == SATU_OUTPUT_STAGE_DYNAMIC) {
      f.weight_sum[col] = test_int(-500, 500);
      f.scale[col] = (float)test_int(1, 1000) * 1e-5F;
      lane[SATU_COLUMN_WEIGHT_SUM * lanes] = (uint32_t)f.weight_sum[col];
      lane[SATU_COLUMN_SCALE * lanes] = satu_float_bits(f.scale[col]);
      lane[SATU_COLUMN_BIAS * lanes] = satu_float_bits((float)f.bias[col]);
    } else {
      *lane = kind == SATU_OUTPUT_STAGE_SUMS ? (uint32_t)f.bias[col] : satu_float_bits((float)f.bias[col]);
    }
  }
  return f;
}

static void product_output_plainly(const product_output *f, size_t col, int32_t sum, const satu_row_quant *row,
                                   float residual, uint8_t *out_row) {
  const satu_output_stage *output_stage = &f->output_stage;
  if (f->element == 1) {
    out_row[col] = test_saturate_byte(satu_rescale(sum + f->bias[col], f->multiplier[col]), &output_stage->bytes);
  } else if (output_stage->kind == SATU_OUTPUT_STAGE_SUMS) {
    ((int32_t *)(void *)out_row)[col] = sum + f->bias[col];
  } else {
    float real = (float)sum;
    if (output_stage->kind == SATU_OUTPUT_STAGE_DYNAMIC)
      real = (float)(sum - f->weight_sum[col] * (row->zero + f->input_offset)) * (row->scale * f->scale[col]);
    ((float *)(void *)out_row)[col] =
        test_clamp_float(real + (float)f->bias[col] + residual, output_stage->low, output_stage->high);
  }
}

static void product_expect(const product_output *f, const uint8_t *got, const uint8_t *want, size_t bytes) {
  if (f->output_stage.kind == SATU_OUTPUT_STAGE_FLOAT || f->output_stage.kind == SATU_OUTPUT_STAGE_DYNAMIC)
    test_expect_floats(got, want, bytes / SATU_WORD);
  else
    test_expect_bytes(got, want, bytes);
}

static satu_row_quant *product_random_row_quant(size_t rows) {
  satu_row_quant *quant = test_guarded(rows * sizeof *quant);
  for (size_t i = 0; i < rows; i++) {
    quant[i].scale = (float)test_int(1, 1000) * 1e-4F;
    quant[i].zero = test_extreme(-128, 127);
  }
  return quant;
}

// Integer inputs are bytes. Weights are signed bytes, or differences of two bytes where they have 16 bits.
static uint32_t *product_random_words(const satu_kernels *kernels, satu_unit unit, size_t count, bool weights) {
  if (unit == SATU_UNIT_FLOAT32) return (void *)test_guarded_whole_floats(count);
  if (unit == SATU_UNIT_INT8 && kernels->word_integers == 4) return (void *)test_guarded_bytes(count * SATU_WORD);
  uint16_t *halves = test_guarded(count * SATU_WORD);
  for (size_t i = 0; i < 2 * count; i++)
    halves[i] = unit == SATU_UNIT_BF16 ? (uint16_t)(satu_float_bits((float)test_int(-8, 8)) >> 16)
                                       : (uint16_t)test_extreme(weights ? -255 : 0, 255);
  return (void *)halves;
}

static int32_t product_whole(uint32_t float_bits) { return (int32_t)satu_read_f32(&float_bits, 0); }

static int32_t product_of_words(const satu_kernels *kernels, satu_unit unit, uint32_t a, uint32_t w) {
  if (unit == SATU_UNIT_FLOAT32) return product_whole(a) * product_whole(w);
  if (unit == SATU_UNIT_BF16)
    return product_whole(a << 16) * product_whole(w << 16) +
           product_whole(a & 0xffff0000) * product_whole(w & 0xffff0000);
  if (kernels->word_integers == 2) return (int16_t)a * (int16_t)w + (int16_t)(a >> 16) * (int16_t)(w >> 16);
  int32_t sum = 0;
  for (int shift = 0; shift < 32; shift += 8)
    sum += (kernels->input_offset ? (uint8_t)(a >> shift) : (int8_t)(a >> shift)) * (int8_t)(w >> shift);
  return sum;
}

// ---- Matrix products ----

static size_t gemm_row_offset(const satu_gemm *g, size_t row, size_t stride, ptrdiff_t skip) {
  return row * stride + (g->line > 0 ? (g->position + row) / g->line * (size_t)skip : 0);
}

static void gemm_plainly(const satu_kernels *kernels, satu_unit unit, const satu_gemm *g, const product_output *f,
                         uint8_t *out) {
  const size_t padded = satu_round_up(g->cols, kernels->lanes);
  for (size_t row = 0; row < g->rows; row++)
    for (size_t col = 0; col < g->cols; col++) {
      const uint8_t *a = g->a + gemm_row_offset(g, row, g->a_stride, g->a_skip);
      int32_t sum = g->row_terms ? -g->row_terms[row * kernels->lanes + col % kernels->lanes] : 0;
      for (size_t k = 0; k < g->tap_count * g->words; k++)
        sum += product_of_words(kernels, unit, satu_read_u32(a + g->taps[k / g->words], k % g->words),
                                g->weights[k * padded + col]);
      const float residual = g->residual ? satu_read_f32(g->residual + row * g->residual_stride, col) : 0;
      product_output_plainly(f, col, sum, g->row_quant + row * g->row_quant_step, residual,
                             out + gemm_row_offset(g, row, g->out_stride, g->out_skip));
    }
}

static void gemm_random_operands(const satu_kernels *kernels, satu_unit unit, satu_gemm *g) {
  g->tap_count = test_size(0, 4);
  g->words = test_size(1, 9);
  g->line = test_size(0, 9);
  g->position = g->line > 0 ? test_size(0, g->line - 1) : 0;
  g->a_stride = test_size(1, 9) * SATU_WORD;
  g->a_skip = (ptrdiff_t)test_int(0, 5) * SATU_WORD;
  size_t *taps = test_guarded(g->tap_count * sizeof *taps), farthest = 0;
  for (size_t i = 0; i < g->tap_count; i++) farthest = taps[i] = farthest + test_size(0, 9) * SATU_WORD;
  g->taps = taps;
  const size_t last = gemm_row_offset(g, g->rows - 1, g->a_stride, g->a_skip) + farthest;
  g->a = (const void *)product_random_words(kernels, unit, last / SATU_WORD + g->words, false);
  g->weights =
      product_random_words(kernels, unit, g->tap_count * g->words * satu_round_up(g->cols, kernels->lanes), true);
  g->prefetch = g->a;
  g->prefetch_step = test_size(0, 64);
}

static void gemm_random_extras(const satu_kernels *kernels, satu_gemm *g) {
  const satu_output_kind kind = g->output_stage->kind;
  g->row_quant_step = test_size(0, 1);
  g->row_quant = product_random_row_quant(g->row_quant_step ? g->rows : 1);
  if ((kind == SATU_OUTPUT_STAGE_FLOAT || kind == SATU_OUTPUT_STAGE_DYNAMIC) && test_int(0, 1)) {
    const size_t stride = g->cols + test_size(0, 3);
    g->residual = (const void *)test_guarded_wild_floats(test_span(g->rows, stride, g->cols));
    g->residual_stride = stride * SATU_WORD;
  }
  if (kind != SATU_OUTPUT_STAGE_FLOAT && kernels->word_integers == 4 && test_int(0, 1)) {
    int32_t *terms = test_guarded(g->rows * kernels->lanes * sizeof *terms);
    for (size_t i = 0; i < g->rows * kernels->lanes; i++)
      terms[i] = i % kernels->lanes ? terms[i - 1] : test_int(-9999, 9999);
    g->row_terms = terms;
  }
}

static void check_gemm(satu_unit unit, satu_output_kind kind) {
  const satu_kernels *kernels = test_kernels();
  if (!kernels->gemm[unit]) skip();
  for (size_t rows = 1; rows <= 3 * kernels->tile_rows + 2; rows++)
    for (size_t cols = 1; cols <= kernels->panel_cols; cols++) {
      test_start_case("%zu rows by %zu columns, output_stage %d", rows, cols, kind);
      const product_output f = product_random_output(kernels, kind, cols);
      satu_gemm g = {.rows = rows, .cols = cols, .columns = f.columns, .output_stage = &f.output_stage};
      gemm_random_operands(kernels, unit, &g);
      gemm_random_extras(kernels, &g);
      g.out_stride = (cols + test_size(0, 3)) * f.element;
      g.out_skip = (ptrdiff_t)(test_size(0, 3) * f.element);
      const size_t bytes = gemm_row_offset(&g, rows - 1, g.out_stride, g.out_skip) + cols * f.element;
      uint8_t *want = test_guarded(bytes);
      g.out = test_guarded(bytes);
      gemm_plainly(kernels, unit, &g, &f, want);
      if (unit == SATU_UNIT_INT8 && kernels->arrange)
        kernels->arrange((uint32_t *)g.weights, g.tap_count, g.words, satu_round_up(cols, kernels->lanes));
      kernels->gemm[unit](&g);
      product_expect(&f, g.out, want, bytes);
    }
}

static void test_gemm_of_floats(void **state) { check_gemm(SATU_UNIT_FLOAT32, SATU_OUTPUT_STAGE_FLOAT); }
static void test_gemm_of_bf16(void **state) { check_gemm(SATU_UNIT_BF16, SATU_OUTPUT_STAGE_FLOAT); }

static void test_gemm_of_integers(void **state) {
  static const satu_output_kind kinds[] = {SATU_OUTPUT_STAGE_RELU, SATU_OUTPUT_STAGE_BYTES, SATU_OUTPUT_STAGE_DYNAMIC,
                                           SATU_OUTPUT_STAGE_SUMS};
  for (size_t i = 0; i < SATU_COUNT(kinds); i++) check_gemm(SATU_UNIT_INT8, kinds[i]);
}

// ---- Depthwise ----

static void depthwise_plainly(const satu_kernels *kernels, satu_unit unit, const satu_depthwise *d,
                              const product_output *f, uint8_t *out) {
  const size_t lanes = kernels->lanes, pixel = satu_round_up(d->cols, lanes), taps = d->row_count * d->kernel;
  for (size_t x = 0; x < d->width; x++)
    for (size_t col = 0; col < d->cols; col++) {
      int32_t sum = 0;
      for (size_t tap = 0; tap < taps; tap++) {
        const size_t at = (x * d->stride + tap % d->kernel * d->dilation) * pixel + col;
        sum += product_of_words(kernels, unit, satu_read_u32(d->rows[tap / d->kernel], at),
                                d->weights[(col / lanes * taps + tap) * lanes + col % lanes]);
      }
      product_output_plainly(f, col, sum, d->row_quant, 0, out + x * d->out_stride);
    }
}

static void check_depthwise_line(const satu_kernels *kernels, satu_output_kind kind, satu_depthwise d) {
  enum { MOST_ROWS = 3 };
  const satu_unit unit = kind == SATU_OUTPUT_STAGE_FLOAT ? SATU_UNIT_FLOAT32 : SATU_UNIT_INT8;
  test_start_case("%zu pixels by %zu columns, kernel %zu, stride %zu, dilation %zu, output_stage %d", d.width, d.cols,
                  d.kernel, d.stride, d.dilation, kind);
  const product_output f = product_random_output(kernels, kind, d.cols);
  const size_t pixel = satu_round_up(d.cols, kernels->lanes);
  const size_t pixels = test_span(d.width + SATU_DEPTHWISE_TILE - 1, d.stride, test_span(d.kernel, d.dilation, 1));
  const uint8_t *rows[MOST_ROWS];
  d.rows = rows;
  d.row_count = test_size(1, MOST_ROWS);
  for (size_t i = 0; i < d.row_count; i++)
    rows[i] = (const void *)product_random_words(kernels, unit, pixels * pixel, false);
  d.weights = product_random_words(kernels, unit, pixel * d.row_count * d.kernel, true);
  d.columns = f.columns;
  d.output_stage = &f.output_stage;
  d.row_quant = product_random_row_quant(1);
  d.out_stride = (d.cols + test_size(0, 3)) * f.element;
  const size_t bytes = test_span(d.width, d.out_stride, d.cols * f.element);
  uint8_t *want = test_guarded(bytes);
  d.out = test_guarded(bytes);
  depthwise_plainly(kernels, unit, &d, &f, want);
  for (size_t i = 0; unit == SATU_UNIT_INT8 && i < d.row_count; i++)
    test_arrange_row(kernels, (uint32_t *)rows[i], pixels * pixel);
  (unit == SATU_UNIT_INT8 ? kernels->depthwise_integers : kernels->depthwise_floats)(&d);
  product_expect(&f, d.out, want, bytes);
}

static void check_depthwise(satu_output_kind kind) {
  static const size_t windows[][3] = {{3, 1, 1}, {3, 2, 1}, {5, 1, 1}, {5, 2, 1},
                                      {1, 1, 1}, {3, 3, 1}, {3, 1, 2}, {7, 2, 3}};
  const satu_kernels *kernels = test_kernels();
  for (size_t i = 0; i < SATU_COUNT(windows); i++)
    for (size_t width = 1; width <= 2 * SATU_DEPTHWISE_TILE + 1; width++) {
      satu_depthwise d = {.width = width, .kernel = windows[i][0], .stride = windows[i][1], .dilation = windows[i][2]};
      d.cols = (size_t)test_extreme(1, (int64_t)kernels->panel_cols);
      check_depthwise_line(kernels, kind, d);
    }
}

static void test_depthwise_of_floats(void **state) { check_depthwise(SATU_OUTPUT_STAGE_FLOAT); }

static void test_depthwise_of_integers(void **state) {
  check_depthwise(SATU_OUTPUT_STAGE_RELU);
  check_depthwise(SATU_OUTPUT_STAGE_BYTES);
  check_depthwise(SATU_OUTPUT_STAGE_DYNAMIC);
}

static void check_depthwise_pixel(satu_output_kind kind) {
  const satu_kernels *kernels = test_kernels();
  const bool floats = kind == SATU_OUTPUT_STAGE_FLOAT;
  for (size_t cols = 1; cols <= kernels->panel_cols; cols++) {
    test_start_case("%zu columns, output_stage %d", cols, kind);
    const product_output f = product_random_output(kernels, kind, cols);
    const size_t padded = satu_round_up(cols, kernels->lanes), taps = test_size(1, 20), pixel = cols + test_size(0, 3);
    const size_t count = test_span(taps, pixel, padded);
    const uint8_t *in = floats ? (const void *)test_guarded_whole_floats(count) : test_guarded_bytes(count);
    uint32_t *weights = (void *)test_guarded_whole_floats(taps * padded);
    for (size_t i = 0; !floats && i < taps * padded; i++) weights[i] = (uint32_t)test_extreme(-255, 255);
    uint8_t *got = test_guarded(cols * f.element), *want = test_guarded(cols * f.element);
    for (size_t col = 0; col < cols; col++) {
      int32_t sum = 0;
      for (size_t tap = 0; tap < taps; tap++)
        sum += floats ? product_whole(satu_read_u32(in, tap * pixel + col)) * product_whole(weights[tap * padded + col])
                      : in[tap * pixel + col] * (int32_t)weights[tap * padded + col];
      product_output_plainly(&f, col, sum, &(satu_row_quant){0}, 0, want);
    }
    const satu_gemm g = {1,
                         cols,
                         in,
                         got,
                         pixel * f.element,
                         .tap_count = taps,
                         .weights = weights,
                         .columns = f.columns,
                         .output_stage = &f.output_stage};
    kernels->depthwise_pixel[floats ? SATU_UNIT_FLOAT32 : SATU_UNIT_INT8](&g);
    product_expect(&f, got, want, cols * f.element);
  }
}

static void test_depthwise_of_one_pixel(void **state) {
  check_depthwise_pixel(SATU_OUTPUT_STAGE_FLOAT);
  check_depthwise_pixel(SATU_OUTPUT_STAGE_RELU);
  check_depthwise_pixel(SATU_OUTPUT_STAGE_BYTES);
}

// ---- Winograd ----

// The kernels take any coefficients, and small whole ones keep them exact.
static satu_transform tile_random_transform(int size) {
  satu_transform t = {size, size == 1 ? 1 : test_int(2, size - 1)};
  for (int p = 0; p < SATU_MAX_PAIRS; p++) {
    t.point[p] = (float)test_int(-3, 3);
    t.all[p] = (float)test_int(-3, 3);
    for (int j = 0; j < SATU_MAX_PAIRS; j++) t.others[p][j] = (float)test_int(-3, 3);
    for (int i = 0; i < SATU_MAX_POINTS; i++) t.power[i][p] = (float)test_int(-3, 3);
  }
  return t;
}

// Sets the strides, and returns the floats of the image that the tile covers.
static size_t tile_lay_out(satu_winograd_tile *tile) {
  const size_t pixel = tile->cols + test_size(0, 3), width = (size_t)(tile->right - tile->left);
  const size_t line = (width + test_size(0, 2)) * pixel;
  tile->pixel_stride = pixel * SATU_WORD;
  tile->line_stride = line * SATU_WORD;
  tile->point_stride = satu_round_up(tile->cols, SATU_MAX_LANES) * SATU_WORD;
  if (tile->bottom == tile->top || width == 0) return 0;
  return test_span((size_t)(tile->bottom - tile->top), line, test_span(width, pixel, tile->cols));
}

static size_t tile_point_floats(const satu_kernels *kernels, const satu_winograd_tile *tile) {
  return test_span((size_t)tile->y->size * (size_t)tile->x->size, tile->point_stride / SATU_WORD,
                   satu_round_up(tile->cols, kernels->lanes));
}

static void check_tile_input(const satu_kernels *kernels, const satu_kernels *portable, satu_winograd_tile tile) {
  const bool inside = test_int(0, 2) == 0;
  tile.top = inside ? 0 : test_int(0, tile.y->size / 2);
  tile.bottom = inside ? tile.y->size : test_int(tile.top, tile.y->size);
  tile.left = inside ? 0 : test_int(0, tile.x->size / 2);
  tile.right = inside ? tile.x->size : test_int(tile.left, tile.x->size);
  tile.image = (uint8_t *)test_guarded_whole_floats(tile_lay_out(&tile));
  const uint8_t *want = tile.points = test_guarded(tile_point_floats(portable, &tile) * SATU_WORD);
  portable->winograd_input(&tile);
  tile.points = test_guarded(tile_point_floats(kernels, &tile) * SATU_WORD);
  kernels->winograd_input(&tile);
  for (size_t i = 0; i < (size_t)tile.y->size * (size_t)tile.x->size; i++)
    test_expect_floats(tile.points + i * tile.point_stride, want + i * tile.point_stride, tile.cols);
}

static void check_tile_output(const satu_kernels *kernels, const satu_kernels *portable, satu_winograd_tile tile) {
  satu_output_stage output_stage = {SATU_OUTPUT_STAGE_FLOAT};
  test_float_bounds(&output_stage.low, &output_stage.high);
  tile.output_stage = &output_stage;
  tile.bottom = test_extreme(1, tile.y->outputs);
  tile.right = test_extreme(1, tile.x->outputs);
  const size_t floats = tile_lay_out(&tile);
  tile.points = (uint8_t *)test_guarded_whole_floats(tile_point_floats(kernels, &tile));
  tile.columns = (const void *)test_guarded_whole_floats(satu_round_up(tile.cols, kernels->lanes));
  const uint8_t *want = tile.image = test_guarded(floats * SATU_WORD);
  portable->winograd_output(&tile);
  tile.image = test_guarded(floats * SATU_WORD);
  kernels->winograd_output(&tile);
  test_expect_floats(tile.image, want, floats);
}

static void test_winograd_transforms(void **state) {
  static const int sizes[] = {1, 4, 6, 8, 10};
  const satu_kernels *kernels = test_kernels();
  satu_kernels portable;
  satu_kernels_portable(&portable);
  for (size_t i = 0; i < SATU_COUNT(sizes) * SATU_COUNT(sizes) * 20; i++) {
    const satu_transform y = tile_random_transform(sizes[i % SATU_COUNT(sizes)]);
    const satu_transform x = tile_random_transform(sizes[i / SATU_COUNT(sizes) % SATU_COUNT(sizes)]);
    if (y.size * x.size > SATU_MAX_TILE_POINTS) continue;
    const satu_winograd_tile tile = {&y, &x, test_int(0, 2) ? test_size(1, 150) : test_size(1, 9) * kernels->lanes};
    test_start_case("%dx%d points of %zu columns", y.size, x.size, tile.cols);
    check_tile_input(kernels, &portable, tile);
    check_tile_output(kernels, &portable, tile);
  }
}

static void test_combine(void **state) {
  const satu_kernels *kernels = test_kernels();
  for (size_t count = 1; count <= SATU_MAX_POINTS; count++) {
    const size_t length = test_size(1, 9) * kernels->lanes, stride = length + test_size(0, 5);
    test_start_case("%zu rows of %zu", count, length);
    const float *factors = test_guarded_whole_floats(count),
                *in = test_guarded_whole_floats(test_span(count, stride, length));
    float *got = test_guarded(length * SATU_WORD), *want = test_guarded(length * SATU_WORD);
    for (size_t at = 0; at < length; at++) {
      want[at] = 0;
      for (size_t i = 0; i < count; i++) want[at] += factors[i] * in[i * stride + at];
    }
    kernels->combine(factors, count, (const uint8_t *)in, stride * SATU_WORD, length, got);
    test_expect_floats(got, want, length);
  }
}

// The least sum that rescales to `step` or more.
static int32_t sum_at_step(satu_multiplier m, int32_t step) {
  int32_t below = -(1 << 30), above = 1 << 30;
  while (below + 1 < above) {
    const int32_t middle = (int32_t)(((int64_t)below + above) / 2);
    *(satu_rescale(middle, m) < step ? &below : &above) = middle;
  }
  return above;
}

// Rescaling never decreases, so agreeing on both sides of every step, and at the ends, is agreeing everywhere.
static void test_rescaling_in_floats_has_the_same_steps(void **state) {
  const satu_kernels *kernels = test_kernels();
  for (int round = 0; kernels->rescales_in_floats && round < 600; round++) {
    const satu_multiplier m = test_multiplier(-14, 0);
    const bool relu = round % 3 == 0;
    const satu_output_stage output_stage = {relu ? SATU_OUTPUT_STAGE_RELU_IN_FLOATS : SATU_OUTPUT_STAGE_BYTES_IN_FLOATS,
                                            .bytes = {relu ? 0 : test_extreme(0, 255), 0, 255}};
    uint32_t columns[SATU_COLUMN_VECTORS * SATU_MAX_LANES] = {0};
    uint8_t got[4];
    const satu_gemm job = {1, sizeof got, got, got, .columns = columns, .output_stage = &output_stage};
    assert_true(satu_can_rescale_in_floats(m));
    for (size_t lane = 0; lane < sizeof got; lane++) satu_set_float_rescaling(columns, kernels->lanes, lane, m);
    for (int32_t step = -output_stage.bytes.zero; step <= 256 - output_stage.bytes.zero; step++) {
      const int32_t at = sum_at_step(m, step), sums[] = {at - 1, at, INT32_MIN, INT32_MAX};
      memcpy(columns, sums, sizeof sums);
      kernels->gemm[SATU_UNIT_INT8](&job);
      for (size_t i = 0; i < sizeof got; i++)
        assert_int_equal(got[i], test_saturate_byte(satu_rescale(sums[i], m), &output_stage.bytes));
    }
  }
}

static void test_each_unit_counts_its_multiply_adds(void **state) {
  const satu_kernels *kernels = test_kernels();
  const uint64_t floats = kernels->peak_loop[SATU_UNIT_FLOAT32](10);
  assert_true(floats > 0 && floats % (10 * kernels->lanes) == 0);
  const uint64_t words = strcmp(kernels->name, "i8mm") == 0 ? 2 : 1;
  assert_int_equal(kernels->peak_loop[SATU_UNIT_INT8](10), floats * kernels->word_integers * words);
  if (kernels->gemm[SATU_UNIT_BF16]) assert_int_equal(kernels->peak_loop[SATU_UNIT_BF16](10), floats * 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_gemm_of_floats),
      cmocka_unit_test(test_gemm_of_integers),
      cmocka_unit_test(test_rescaling_in_floats_has_the_same_steps),
      cmocka_unit_test(test_gemm_of_bf16),
      cmocka_unit_test(test_depthwise_of_floats),
      cmocka_unit_test(test_depthwise_of_integers),
      cmocka_unit_test(test_depthwise_of_one_pixel),
      cmocka_unit_test(test_winograd_transforms),
      cmocka_unit_test(test_combine),
      cmocka_unit_test(test_each_unit_counts_its_multiply_adds),
  };
  return test_each_kernel_set(tests, SATU_COUNT(tests));
}
