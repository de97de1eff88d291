// Models that quantize their activations in each run, and weights in blocks. A DynamicQuantizeLinear, the integer
// product after it and the scaling of its sums together become one of satu's dynamic-range layers.
#include "files/onnx/formula.h"

onnx_value *satu_onnx_read_dynamic_quantize(onnx_reader *r, onnx_node *n) {
  onnx_value *x = n->in[0], *zero = satu_onnx_zero(r, x);
  onnx_value *low = satu_onnx_clamp(r, satu_onnx_reduce(r, SATU_OP_REDUCE_MIN, x, ~0U, false), NULL, zero);
  onnx_value *range =
      satu_onnx_sub(r, satu_onnx_clamp(r, satu_onnx_reduce(r, SATU_OP_REDUCE_MAX, x, ~0U, false), zero, NULL), low);
  n->out[1] = satu_onnx_select(r, satu_onnx_with(r, SATU_OP_EQUAL, range, 0), satu_onnx_number(r, x->type, 1),
                               satu_onnx_with(r, SATU_OP_DIV, range, 255));
  n->out[2] = satu_onnx_quantize(r, satu_onnx_unary(r, SATU_OP_NEG, low), n->out[1], NULL, SATU_UINT8);
  return satu_onnx_quantize(r, x, n->out[1], n->out[2], SATU_UINT8);
}

// ---- Sums of integers, where nothing scales them ----

// The integers less their zero point, as two digits in base 16.
static void onnx_digits(onnx_reader *r, onnx_value *x, onnx_value *zero, int trailing, onnx_value *digits[2]) {
  x = satu_onnx_real(r, x);
  if (zero) x = satu_onnx_sub(r, x, satu_onnx_trail(r, satu_onnx_real(r, zero), zero->rank == 1 ? trailing : 0));
  digits[1] = satu_onnx_unary(r, SATU_OP_ROUND, satu_onnx_times(r, x, 1.0 / 16));
  digits[0] = satu_onnx_sub(r, x, satu_onnx_times(r, digits[1], 16));
}

// The float kernels sum the products of such digits exactly, up to 65,536 of them. The variant says if it convolves.
onnx_value *satu_onnx_read_integer_product(onnx_reader *r, onnx_node *n) {
  const bool convolves = n->op->variant;
  onnx_value *a[2], *b[2], *sum = NULL;
  onnx_digits(r, n->in[0], n->in[2], !convolves && n->in[0]->rank > 1, a);
  onnx_digits(r, n->in[1], n->in[3], convolves ? n->in[1]->rank - 1 : 0, b);
  for (int i = 0; i < 4; i++) {
    onnx_value *part =
        convolves ? satu_onnx_conv(r, n, a[i / 2], b[i % 2], NULL) : satu_onnx_matmul(r, a[i / 2], b[i % 2]);
    part = satu_onnx_times(r, satu_onnx_cast(r, satu_onnx_unary(r, SATU_OP_ROUND, part), SATU_INT32),
                           1 << 4 * (i / 2 + i % 2));
    sum = sum ? satu_onnx_add(r, sum, part) : part;
  }
  return sum;
}

// ---- Dynamic-range layers ----

static bool onnx_is_symmetric(const onnx_value *weights) {
  const satu_operand x = satu_onnx_like(weights);
  return satu_is_symmetric(&x);
}

onnx_value *satu_onnx_dynamic_input(onnx_reader *r, onnx_value *x, onnx_value *scale, onnx_value *zero) {
  const onnx_node *n = satu_onnx_made_by(x, "DynamicQuantizeLinear");
  return n && n->out[0] == x && n->out[1] == scale && n->out[2] == zero ? n->in[0]
                                                                        : satu_onnx_dequantize(r, x, scale, zero, -2);
}

onnx_value *satu_onnx_dynamic_product(onnx_reader *r, onnx_value *x, onnx_value *weights, onnx_value *scale,
                                      onnx_value *zero) {
  onnx_value *scaled = weights->fixed && weights->rank == 2 ? satu_onnx_scaled(r, weights, scale, zero, 1) : NULL;
  if (!scaled) return satu_onnx_matmul(r, x, satu_onnx_dequantize(r, weights, scale, zero, -1));
  if (onnx_is_symmetric(scaled)) return satu_onnx_matmul(r, x, scaled);
  // The kernels take no zero point, and what it adds is a multiple of each row's sum.
  onnx_value *middle = satu_onnx_number(r, weights->type, weights->type == SATU_UINT8 ? 128 : 0);
  onnx_value *offset = satu_onnx_mul(
      r, zero ? satu_onnx_sub(r, satu_onnx_real(r, middle), satu_onnx_real(r, zero)) : satu_onnx_real(r, middle),
      scale);
  onnx_value *sums = satu_onnx_reduce(r, SATU_OP_SUM, x, 1U << satu_onnx_axis(r, -1, x->rank), true);
  scaled = satu_onnx_scaled(r, weights, scale, middle, 1);
  return scaled ? satu_onnx_add(r, satu_onnx_matmul(r, x, scaled), satu_onnx_mul(r, sums, offset)) : x;
}

static onnx_value *onnx_scaled_sums(onnx_reader *r, const onnx_value *sums, const onnx_node *scales) {
  const onnx_node *conv = satu_onnx_made_by(sums, "ConvInteger"),
                  *layer = conv ? conv : satu_onnx_made_by(sums, "MatMulInteger");
  const onnx_node *source = layer ? satu_onnx_made_by(layer->in[0], "DynamicQuantizeLinear") : NULL;
  if (!source || source->out[0] != layer->in[0] || source->out[2] != layer->in[2] || !layer->in[1]->fixed) return NULL;
  const int side = scales->in[1] == source->out[1];
  onnx_value *x = source->in[0], *weights = layer->in[1], *scale = scales->in[1 - side], *zero = layer->in[3];
  if (scales->in[side] != source->out[1] || !scale->data || scale->rank > 1) return NULL;
  if (!conv) return satu_onnx_dynamic_product(r, x, weights, scale, zero);
  if (satu_onnx_elements(scale) != 1) return NULL;
  // LiteRT's depthwise kernel wants a scale for each channel.
  onnx_value *scales_of_channels = satu_onnx_broadcast(r, scale, satu_onnx_sizes(r, weights, 0, 1));
  onnx_value *scaled = weights->rank <= 4 ? satu_onnx_scaled(r, weights, scales_of_channels, zero, 0) : NULL;
  return satu_onnx_conv(r, conv, x,
                        scaled && onnx_is_symmetric(scaled) ? scaled : satu_onnx_dequantize(r, weights, scale, zero, 0),
                        NULL);
}

// Older quantizers add the bias to the sums, as Reshape(Cast(Floor(Div(bias, scale)))).
static onnx_value *onnx_unrounded_bias(onnx_reader *r, onnx_value *steps, onnx_value *scale) {
  const onnx_node *reshape = satu_onnx_made_by(steps, "Reshape"),
                  *cast = satu_onnx_made_by(reshape ? reshape->in[0] : steps, "Cast");
  const onnx_node *floor = cast ? satu_onnx_made_by(cast->in[0], "Floor") : NULL,
                  *over = floor ? satu_onnx_made_by(floor->in[0], "Div") : NULL;
  const onnx_node *own = over ? satu_onnx_made_by(over->in[1], "Mul") : NULL, *used = scale->origin;
  const bool same = own && own->in[0] == used->in[0] && own->in[1] == used->in[1] && satu_onnx_elements(scale) == 1;
  return same ? satu_onnx_reshape(r, over->in[0], satu_onnx_shape(r, steps))
              : satu_onnx_mul(r, satu_onnx_real(r, steps), scale);
}

onnx_value *satu_onnx_find_dynamic_layer(onnx_reader *r, onnx_value *a, onnx_value *b) {
  const onnx_node *cast = satu_onnx_made_by(a, "Cast"), *scales = satu_onnx_made_by(b, "Mul");
  if (!cast || !scales) return NULL;
  const onnx_node *biased = satu_onnx_made_by(cast->in[0], "Add");
  onnx_value *y = onnx_scaled_sums(r, biased ? biased->in[0] : cast->in[0], scales);
  return y && biased ? satu_onnx_add(r, y, onnx_unrounded_bias(r, biased->in[1], b)) : y;
}

static onnx_value *onnx_biased(onnx_reader *r, onnx_value *y, onnx_value *bias) {
  return bias ? satu_onnx_add(r, y, bias) : y;
}

onnx_value *satu_onnx_read_dynamic_matmul(onnx_reader *r, onnx_node *n) {
  return onnx_biased(r, satu_onnx_dynamic_product(r, n->in[0], n->in[1], n->in[2], n->in[3]), n->in[4]);
}

onnx_value *satu_onnx_read_integer_matmul_to_float(onnx_reader *r, onnx_node *n) {
  onnx_value *x = satu_onnx_dynamic_input(r, n->in[0], n->in[2], n->in[4]);
  return onnx_biased(r, satu_onnx_dynamic_product(r, x, n->in[1], n->in[3], n->in[5]), n->in[6]);
}

// ---- Weights in blocks ----

// Constant bytes as `rows` rows of numbers of 4 or 8 bits.
static onnx_value *onnx_unpacked(onnx_reader *r, onnx_value *bytes, int64_t bits, int64_t rows) {
  if (!bytes->data) return satu_onnx_need(r, "its weights and their zero points");
  ONNX_REQUIRE(r, bytes->type == SATU_UINT8 && satu_onnx_elements(bytes) % rows == 0,
               "its weights do not have %lld rows of bytes", (long long)rows);
  const satu_operand to = {.type = bits == 4 ? SATU_UINT4 : SATU_UINT8,
                           .rank = 2,
                           .dim = {rows, satu_onnx_elements(bytes) / rows * 8 / bits}};
  return satu_onnx_real(r, satu_onnx_alias(r, bytes, to));
}

onnx_value *satu_onnx_read_block_matmul(onnx_reader *r, onnx_node *n) {
  enum { X, WEIGHTS, SCALES, ZEROS, ORDER, BIAS, ROUNDS_TO_INT8 = 4 };
  onnx_value **in = n->in;
  const int64_t depth = satu_onnx_int(r, n, "K", 0), rows = satu_onnx_int(r, n, "N", 0),
                bits = satu_onnx_int(r, n, "bits", 4), block = satu_onnx_int(r, n, "block_size", 0);
  if ((bits != 4 && bits != 8) || in[ORDER])
    return satu_onnx_lack(r, "it is implemented for 4 and 8 bits, without a group index");
  ONNX_REQUIRE(r, depth > 0 && rows > 0 && block > 0 && in[X]->rank > 0, "its sizes are not positive");
  const int64_t blocks = (depth + block - 1) / block;
  onnx_value *shape = satu_onnx_vector(r, SATU_INT32, (int64_t[]){rows, blocks, -1}, 3),
             *scales = satu_onnx_reshape(r, in[SCALES], shape);
  if (satu_onnx_int(r, n, "accuracy_level", 0) == ROUNDS_TO_INT8 && bits == 4 && !in[ZEROS] && depth % block == 0 &&
      in[WEIGHTS]->data && in[WEIGHTS]->type == SATU_UINT8 && 2 * satu_onnx_elements(in[WEIGHTS]) == rows * depth) {
    const satu_operand nibbles = {.type = SATU_INT4, .rank = 2, .dim = {rows, depth}};
    onnx_value *weights = satu_onnx_emit(r, SATU_OP_BITCAST, NULL, nibbles,
                                         ONNX_LIST(satu_onnx_with(r, SATU_OP_BITWISE_XOR, in[WEIGHTS], 0x88)));
    satu_operand to = satu_onnx_like(in[X]);
    to.dim[to.rank - 1] = rows;
    return satu_onnx_emit(
        r, SATU_OP_BLOCKWISE_FULLY_CONNECTED, ONNX_SET({"keep_num_dims", 1}), to,
        ONNX_LIST(in[X], weights, in[BIAS], satu_onnx_cast(r, satu_onnx_squeeze(r, scales, 2), SATU_FLOAT16)));
  }
  onnx_value *zeros = satu_onnx_number(r, SATU_FLOAT32, 1 << (bits - 1));
  if (in[ZEROS])
    zeros = satu_onnx_reshape(r,
                              satu_onnx_is_float(in[ZEROS])
                                  ? in[ZEROS]
                                  : satu_onnx_slice(r, onnx_unpacked(r, in[ZEROS], bits, rows), 1, 0, blocks, 1),
                              shape);
  onnx_value *weights = satu_onnx_mul(
      r, satu_onnx_sub(r, satu_onnx_reshape(r, onnx_unpacked(r, in[WEIGHTS], bits, rows), shape), zeros), scales);
  weights = satu_onnx_reshape(r, weights, satu_onnx_vector(r, SATU_INT32, (int64_t[]){rows, -1}, 2));
  return satu_onnx_dense(r, in[X], satu_onnx_slice(r, weights, 1, 0, depth, 1), in[BIAS]);
}
