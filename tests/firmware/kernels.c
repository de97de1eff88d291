// Firmware that compares each microcontroller kernel with its operator's definition on seeded random nodes: apart, in
// place, packed, and a band at a time. Every buffer ends at a page that is forbidden, where the core can do that.
#include "board.h"
#include "micro/kernels/layer.h"
#include "ops/binary/binary.h"
#include "ops/dot.h"
#include "ops/nn/conv.h"

#ifndef CASES
#define CASES 1000 // Per kernel.
#endif
#define PAGE 4096
#define MOST_BYTES (12 * PAGE)
#define MOST_CHANNELS 64

enum { INPUT, SECOND, BIAS, OUTPUT, SCRATCH, PARAMS, BUFFERS };
static _Alignas(PAGE) int8_t buffers[BUFFERS][MOST_BYTES + PAGE];
static _Alignas(4) int8_t expected[MOST_BYTES];
static uint64_t heap[MOST_BYTES / 8];
static size_t heap_used;

typedef struct {
  satu_op row;
  satu_type type;
  satu_micro_prepare_fn *prepare;
  satu_run_fn *run;
  satu_micro_band_fn *band;
} kernel;

#define KERNEL(name, definition, plain, type, prepare, run, band)                              \
  {                                                                                            \
    {.id = SATU_OP_##name, .methods = &(definition), .runs = {{SATU_SET(type), plain}}}, type, \
        satu_micro_##prepare##_prepare, satu_micro_##run##_run, band                           \
  }
#define LAYERS(type, plain, prepare, run, conv_band, depthwise_band)                                     \
  KERNEL(CONV_2D, satu_conv_2d, plain, type, conv##prepare, conv##run, conv_band),                       \
      KERNEL(DEPTHWISE_CONV_2D, satu_depthwise_conv_2d, plain, type, depthwise##prepare, depthwise##run, \
             depthwise_band),                                                                            \
      KERNEL(FULLY_CONNECTED, satu_fully_connected, plain, type, dense##prepare, dense##run, NULL)
static const kernel kernels[] = {
    LAYERS(SATU_INT8, satu_conv_run_i8, , , satu_micro_conv_band, satu_micro_depthwise_band),
    LAYERS(SATU_UINT8, satu_conv_run_u8, , _u8, NULL, NULL),
    LAYERS(SATU_INT16, satu_conv_run_i16, _i16, _i16, NULL, NULL),
    LAYERS(SATU_FLOAT32, satu_conv_run_f32, , _f32, NULL, NULL),
    KERNEL(ADD, satu_add_op, satu_add_i8, SATU_INT8, add, add, NULL),
    KERNEL(AVERAGE_POOL_2D, satu_pool_2d, satu_average_pool_run_i8, SATU_INT8, average_pool, average_pool,
           satu_micro_average_pool_band),
    KERNEL(MAX_POOL_2D, satu_pool_2d, satu_max_pool_run_i8, SATU_INT8, max_pool, max_pool, satu_micro_max_pool_band),
};

typedef struct {
  satu_operand in[3], out;
  union {
    satu_window_options window;
    satu_fully_connected_options dense;
    satu_binary_options add;
  } options;
  float scales[3][MOST_CHANNELS];
  int64_t zero_points[3];
} node;

static void forbid_last_pages(void) {
#if defined(__riscv) // Locked regions without permissions, which bind machine mode too.
  uint32_t pages[BUFFERS];
  for (uint32_t i = 0; i < BUFFERS; i++) pages[i] = ((uintptr_t)(buffers[i] + MOST_BYTES) + PAGE / 2 - 1) >> 2;
  __asm__ volatile(".option push\n.option arch, +zicsr\n"
                   "csrw pmpaddr0, %0\ncsrw pmpaddr1, %1\ncsrw pmpaddr2, %2\ncsrw pmpaddr3, %3\n"
                   "csrw pmpaddr4, %4\ncsrw pmpaddr5, %5\ncsrw pmpcfg0, %6\ncsrw pmpcfg1, %7\n"
                   "sfence.vma\n.option pop"
                   :
                   : "r"(pages[0]), "r"(pages[1]), "r"(pages[2]), "r"(pages[3]), "r"(pages[4]), "r"(pages[5]),
                     "r"(0x98989898), "r"(0x9898)
                   : "memory");
#elif __ARM_ARCH >= 7
  volatile uint32_t *control = (uint32_t *)0xE000ED94, *region = control + 1, *base = control + 2, *limit = control + 3;
  for (uint32_t i = 0; i < BUFFERS; i++) {
    const uint32_t page = (uintptr_t)(buffers[i] + MOST_BYTES);
#if __ARM_ARCH >= 8 // It has no permission that forbids reading, but an address in two regions faults.
    for (uint32_t twin = 0; twin < 2; twin++) {
      *region = 2 * i + twin;
      *base = page;
      *limit = (page + PAGE - 32) | 1;
    }
#else
    *region = i;
    *base = page;
    *limit = 11 << 1 | 1;
#endif
  }
  *control = 5; // On, with the default map elsewhere.
  __asm__ volatile("dsb\nisb" ::: "memory");
#endif
}

static int8_t *guarded(int buffer, size_t bytes) {
  if (bytes > MOST_BYTES) board_exit(2);
  return buffers[buffer] + MOST_BYTES - bytes;
}

static uint32_t seed;
static uint32_t draw(void) {
  seed = seed * 747796405U + 2891336453U;
  const uint32_t word = (seed >> ((seed >> 28) + 4) ^ seed) * 277803737U;
  return word >> 22 ^ word;
}
static int32_t between(int32_t low, int32_t high) { return low + (int32_t)(draw() % (uint32_t)(high - low + 1)); }
static bool one_in(uint32_t n) { return draw() % n == 0; }
static int32_t any_byte(void) { return one_in(3) ? (one_in(2) ? INT8_MIN : INT8_MAX) : between(INT8_MIN, INT8_MAX); }

// Exact powers of two make ties in both roundings.
static float scale_near(int exponent, bool exact) {
  return satu_bits_float((uint32_t)(127 + exponent) << 23 | (exact ? 0 : draw() >> 9));
}

static void *random_bytes(int buffer, size_t count) {
  int8_t *bytes = guarded(buffer, count);
  const int32_t same = any_byte(), spread = one_in(8) ? 0 : 1;
  for (size_t i = 0; i < count; i++) bytes[i] = (int8_t)(spread ? any_byte() : same);
  return bytes;
}

// Floats are small integers, so that their sums are exact in any order. A few tensors have one NaN or infinity.
static void *random_values(int buffer, satu_type type, size_t count) {
  if (type != SATU_FLOAT32) return random_bytes(buffer, count * satu_type_size(type));
  float *values = (float *)guarded(buffer, count * sizeof(float));
  for (size_t i = 0; i < count; i++) values[i] = (float)((int32_t)(draw() & 7) - 3);
  if (buffer == INPUT && one_in(6)) values[draw() % count] = one_in(2) ? __builtin_nanf("") : __builtin_inff();
  return values;
}

static int32_t any_zero_point(satu_type type) {
  if (type == SATU_INT16 || type == SATU_FLOAT32) return 0;
  return (one_in(6) ? 0 : any_byte()) + (type == SATU_UINT8 ? 128 : 0);
}

static void *allocate(void *last_size, size_t bytes) {
  uint64_t *memory = heap + heap_used;
  heap_used += (bytes + 7) / 8;
  if (heap_used > SATU_COUNT(heap)) board_exit(2);
  *(size_t *)last_size = bytes;
  return memset(memory, 0, bytes);
}

static satu_operand operand(node *n, satu_type type, int slot, int rank, int32_t a, int32_t b, int32_t c, int32_t d) {
  satu_operand x = {.type = slot == 1 && type == SATU_INT16 ? SATU_INT8 : type, .rank = rank, .dim = {a, b, c, d}};
  if (type != SATU_FLOAT32) x.quant = (satu_quant){n->scales[slot], &n->zero_points[slot], 1, 1, 0};
  return x;
}

static satu_window_axis_options random_axis(bool dilates) {
  return (satu_window_axis_options){.stride = one_in(2) ? 1 : between(1, 3),
                                    .dilation = dilates && one_in(5) ? between(2, 3) : 1,
                                    .kernel = one_in(3) ? 3 : between(1, 5),
                                    .extra_before = dilates && one_in(8) ? between(1, 4) : 0,
                                    .extra_after = dilates && one_in(8) ? between(1, 4) : 0};
}

static void random_filter(node *n, int32_t channels, int axis, bool exact) {
  satu_operand *filter = &n->in[1];
  const satu_type type = n->in[0].type;
  filter->data = random_values(SECOND, filter->type, satu_elements(filter));
  if (type == SATU_FLOAT32) {
    const void *bias = random_values(BIAS, type, (size_t)channels);
    if (!one_in(5)) n->in[2] = (satu_operand){.type = type, .rank = 1, .dim = {channels}, .data = bias};
    return;
  }
  const bool extreme = one_in(4), large = one_in(8), wide = type == SATU_INT16 && !one_in(3), vast = one_in(2);
  if (type != SATU_UINT8) n->zero_points[1] = 0;
  filter->quant.count = one_in(3) ? 1 : channels;
  filter->quant.axis = axis;
  void *bias = guarded(BIAS, (wide ? 8 : 4) * (size_t)channels);
  for (int32_t c = 0; c < channels; c++) {
    n->scales[1][c] = scale_near(large ? between(-9, 9) : extreme ? between(-36, -3) : between(-12, -6), exact);
    const int32_t value =
        extreme ? (int32_t)(one_in(2) ? draw() : 0x80000000U + (uint32_t)between(-9, 9)) : between(-9000, 9000);
    if (wide)
      ((int64_t *)bias)[c] = !extreme ? value * 256 : vast ? value * (INT64_C(1) << between(0, 31)) : value / 4;
    else
      ((int32_t *)bias)[c] = value;
  }
  if (!one_in(5))
    n->in[2] = (satu_operand){.type = wide ? SATU_INT64 : SATU_INT32, .rank = 1, .dim = {channels}, .data = bias};
}

static void random_node(satu_op_id id, satu_type type, node *n) {
  const bool exact = one_in(3), layer = id == SATU_OP_CONV_2D || id == SATU_OP_DEPTHWISE_CONV_2D;
  const int32_t batch = one_in(6) ? 2 : 1, height = between(1, 11), width = between(1, 11);
  const int32_t depth = one_in(3) ? 8 * between(1, 4) : between(1, 21),
                channels = between(1, type == SATU_FLOAT32 ? 13 : 21);
  *n = (node){.in = {{.type = SATU_TYPE_NONE}, {.type = SATU_TYPE_NONE}, {.type = SATU_TYPE_NONE}}};
  for (int slot = 0; slot < 3; slot++) {
    n->scales[slot][0] = scale_near(-4, exact);
    n->zero_points[slot] = any_zero_point(type);
  }
  satu_window_options *o = &n->options.window;
  *o = (satu_window_options){.padding = (satu_padding)between(0, 1), .y = random_axis(layer), .x = random_axis(layer)};
  if (layer && one_in(2)) o->bias_type = SATU_INT32;
  if (id == SATU_OP_CONV_2D && one_in(3)) o->y.kernel = o->x.kernel = 1;
  n->in[0] = operand(n, type, 0, 4, batch, height, width, depth);
  n->out = operand(n, type, 2, 0, 0, 0, 0, 0);
  if (id == SATU_OP_CONV_2D) {
    n->in[1] = operand(n, type, 1, 4, channels, o->y.kernel, o->x.kernel, depth);
    random_filter(n, channels, 0, exact);
  } else if (id == SATU_OP_DEPTHWISE_CONV_2D) {
    if (one_in(6)) n->in[0].dim[3] = 1;
    const int32_t spread = n->in[0].dim[3] == 1 ? channels : one_in(6) ? 2 * depth : depth;
    n->in[1] = operand(n, type, 1, 4, 1, o->y.kernel, o->x.kernel, spread);
    random_filter(n, spread, 3, exact);
  } else if (id == SATU_OP_FULLY_CONNECTED) {
    n->options.dense = (satu_fully_connected_options){.bias_type = one_in(2) ? SATU_INT32 : SATU_FLOAT32};
    n->in[0] =
        operand(n, type, 0, 2, between(1, 6), one_in(2) ? depth : between(1, type == SATU_INT16 ? 900 : 300), 0, 0);
    n->in[1] = operand(n, type, 1, 2, channels, (int32_t)n->in[0].dim[1], 0, 0);
    random_filter(n, channels, 0, exact);
  } else if (id == SATU_OP_ADD) {
    n->options.add = (satu_binary_options){0};
    n->in[1] = operand(n, type, 1, 4, batch, height, width, depth);
    n->in[1].data = random_bytes(SECOND, satu_elements(&n->in[1]));
    n->scales[1][0] = one_in(4) ? n->scales[0][0] : scale_near(one_in(4) ? between(-30, 20) : between(-6, -2), exact);
    n->scales[2][0] = scale_near(one_in(4) ? between(-20, 6) : between(-5, -2), exact);
  } else {
    n->out.quant = n->in[0].quant;
  }
  n->in[0].data = random_values(INPUT, type, satu_elements(&n->in[0]));
  o->activation = (satu_activation)(one_in(2) ? 0 : between(1, 3)); // It comes first in all three kinds of options.
}

// Each band sees only the input rows that it needs.
static void run_by_bands(const kernel *k, const satu_micro_window *w, const satu_buffers *io) {
  const int32_t in_row = w->x.in * w->in_pixel, out_row = w->x.out * w->out_pixel;
  satu_micro_band band = {.weights = io->in[1], .bias = io->in[2], .scratch = io->scratch};
  for (; band.first < w->y.out; band.first += band.count) {
    band.count = between(1, (int32_t)satu_min(w->y.out - band.first, 3));
    band.in_first = (int32_t)satu_clamp(band.first * w->y.stride - w->y.pad, 0, w->y.in);
    band.in = (const int8_t *)io->in[0] + band.in_first * in_row;
    band.out = (int8_t *)io->out[0] + band.first * out_row;
    k->band(w, &band);
  }
}

typedef enum { APART, IN_PLACE, IN_BANDS } form;

static bool is_expected(const satu_operand *out, const void *got) {
  if (out->type != SATU_FLOAT32) return memcmp(got, expected, satu_bytes(out)) == 0;
  for (size_t i = 0; i < satu_elements(out); i++) {
    const float a = ((const float *)got)[i], b = satu_read_f32(expected, i);
    if (a != b && !(a != a && b != b)) return false;
  }
  return true;
}

static bool matches(const kernel *k, const satu_op_view *op, size_t params_bytes, size_t in_place_bytes, form how) {
  const size_t room = how == IN_PLACE ? in_place_bytes : satu_bytes(op->out);
  const void *params = memcpy(guarded(PARAMS, params_bytes), op->params, params_bytes);
  int8_t *out = guarded(OUTPUT, room + 1) + 1, *scratch = guarded(SCRATCH, op->scratch_bytes);
  memset(out - 1, 0x55, room + 1);
  memset(scratch, 0x55, op->scratch_bytes);
  const void *in[] = {op->in[0].data, op->in[1].data, op->in[2].data};
  if (how == IN_PLACE) in[0] = memcpy(out, in[0], satu_bytes(op->in));
  const satu_buffers io = {in, (void *[]){out}, scratch, NULL};
  if (how == IN_BANDS)
    run_by_bands(k, params, &io);
  else if (k->run(params, &io, NULL) != SATU_OK)
    return false;
  if (out[-1] == 0x55 && is_expected(op->out, out)) return true;
  board_print_number("differs in form", how);
  return false;
}

static struct { uint32_t compared, in_place; } counts;

static bool check(const kernel *k) {
  static node n;
  random_node(k->row.id, k->type, &n);
  size_t params_bytes, in_place_bytes = 0;
  heap_used = 0;
  satu_op_view op = {.op = &k->row,
                     .options = &n.options,
                     .in = n.in,
                     .out = &n.out,
                     .in_count = k->row.id == SATU_OP_ADD ? 2 : 3,
                     .out_count = 1,
                     .family = (satu_family)k->type,
                     .allocate = allocate,
                     .allocator = &params_bytes};
  if (k->row.methods->infer(&op, NULL) != SATU_OK || satu_bytes(&n.out) - 1 >= MOST_BYTES / 2) return true;
  if (k->row.methods->prepare(&op, NULL) != SATU_OK) return false;
  const satu_buffers io = {(const void *[]){n.in[0].data, n.in[1].data, n.in[2].data}, (void *[]){expected}};
  if (k->row.runs[0].run(op.params, &io, NULL) != SATU_OK) return false;

  const satu_status status = k->prepare(&op, &in_place_bytes, NULL);
  const bool deep = k->type == SATU_INT16 && satu_elements(&n.in[1]) / (size_t)satu_last_dim(&n.out) >= 512;
  if (status != SATU_OK) return status == SATU_UNSUPPORTED && (deep || k->row.id == SATU_OP_ADD); // Or extreme scales.
  if (k->row.id == SATU_OP_ADD) in_place_bytes = satu_elements(&n.out);
  counts.compared++;
  counts.in_place += in_place_bytes > 0;
  for (bool packed = false;;) {
    if (!matches(k, &op, params_bytes, in_place_bytes, APART) ||
        (in_place_bytes > 0 && !matches(k, &op, params_bytes, in_place_bytes, IN_PLACE)) ||
        (k->band && n.out.dim[0] == 1 && !matches(k, &op, params_bytes, in_place_bytes, IN_BANDS)))
      return false;
    if (packed) return true;
    if (satu_micro_pack(&op, &packed, NULL) != SATU_OK) return false;
    if (!packed) return true;
    n.in[1].data = n.in[2].data = NULL;
  }
}

static bool check_dots(void) {
  for (size_t count = 0; count < 1500; count += 1 + count / 40) {
    const int8_t *weights = random_bytes(SECOND, count), *x = random_bytes(INPUT, count);
    const int16_t *words = random_bytes(OUTPUT, 2 * count), *other_words = random_bytes(SCRATCH, 2 * count);
    const int32_t zero_point = one_in(8) ? 128 : any_byte();
    uint32_t of_bytes = 0, of_words = 0;
    int64_t mixed = 0;
    for (size_t i = 0; i < count; i++) {
      of_bytes += (uint32_t)(weights[i] * (x[i] - zero_point));
      of_words += (uint32_t)(words[i] * other_words[i]);
      mixed += weights[i] * words[i];
    }
    uint32_t pair[2];
    const size_t half = count / 2;
    satu_dot_pair_i8(weights, count - half, x, zero_point, half, pair);
    if (pair[0] == satu_dot_i8(weights, x, zero_point, half) &&
        pair[1] == satu_dot_i8(weights + count - half, x, zero_point, half) &&
        satu_dot_i8(weights, x, zero_point, count) == of_bytes && satu_dot_i16(words, other_words, count) == of_words &&
        satu_dot_i8_i16(weights, words, count) == (uint64_t)mixed)
      continue;
    board_print_number("an inner product differs at length", count);
    return false;
  }
  return true;
}

int main(void) {
  forbid_last_pages();
  int failures = !check_dots();
  for (uint32_t i = 0; i < SATU_COUNT(kernels); i++)
    for (uint32_t number = 0; number < CASES / (kernels[i].row.methods == &satu_pool_2d ? 4 : 1); number++) {
      seed = number * 2654435761U + i;
      if (check(&kernels[i])) continue;
      board_print_number("kernel", i);
      board_print_number("case", number);
      failures++;
      break;
    }
  board_print_number("compared", counts.compared);
  board_print_number("in_place", counts.in_place);
  return failures > 0;
}
