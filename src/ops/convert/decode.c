// TFLM_DECODE expands compressed weights. Each output has two inputs: its indices, and a header followed by its tables.
#include "ops/check.h"
#include "wire/compression.h"

// Places in the header. The low 3 bits of DECODE_FORM are the width of an index, and its high 4 the axis of channels.
enum { DECODE_KIND, DECODE_VERSION, DECODE_TABLE_VERSION = 4, DECODE_FORM, DECODE_ENTRIES, DECODE_HEADER_BYTES = 16 };
enum { DECODE_NO_AXIS = 15 };

typedef struct {
  size_t index_bytes, count, element_bytes, width, entries, channels, run; // As in satu_lookup.
} decode_part;
SATU_RECORD(decode_part, SATU_OF(size_t, index_bytes, count, element_bytes, width, entries, channels, run));

typedef struct {
  size_t count;
  decode_part parts[];
} decode_params;
SATU_FLEXIBLE_RECORD(decode_params, SATU_ENDS_IN(decode_part, parts), SATU_OF(size_t, count));

// Early writers leave the axis 0 and mean that of the output's scales. The number of tables tells them apart.
static int decode_axis(int stated, size_t tables, const satu_operand *out) {
  if (stated != 0) return stated;
  if (tables == 1) return DECODE_NO_AXIS;
  return tables == (size_t)out->quant.count ? out->quant.axis : 0;
}

static satu_status decode_read_part(const satu_op_view *op, int index, decode_part *part, satu_error *err) {
  const satu_operand *indices = &op->in[2 * (size_t)index], *ancillary = indices + 1, *out = &op->out[index];
  const uint8_t *header = ancillary->data;
  SATU_TRY(satu_expect_types(out, "an output", SATU_PLAIN, err));
  SATU_TRY(satu_expect_types(ancillary, "a table", SATU_PLAIN, err));
  if (!header) return satu_fail(err, SATU_UNSUPPORTED, "its tables are not constants");
  SATU_REQUIRE(satu_bytes(ancillary) >= DECODE_HEADER_BYTES, err, "input %d is too short for a header", 2 * index + 1);
  if (header[DECODE_KIND] != 0 || header[DECODE_VERSION] != 1 || header[DECODE_TABLE_VERSION] != 1)
    return satu_fail(err, SATU_UNSUPPORTED, "only version 1 of look-up tables is implemented, not %s",
                     header[DECODE_KIND] == 1   ? "Huffman coding"
                     : header[DECODE_KIND] == 2 ? "pruning"
                                                : "this kind or version");
  *part = (decode_part){.index_bytes = satu_bytes(indices),
                        .count = satu_elements(out),
                        .element_bytes = satu_type_size(out->type),
                        .width = header[DECODE_FORM] & 7,
                        .entries = header[DECODE_ENTRIES],
                        .channels = 1,
                        .run = 1};
  SATU_REQUIRE(part->entries > 0, err, "its tables have no entries");
  const size_t tables = (satu_bytes(ancillary) - DECODE_HEADER_BYTES) / (part->entries * part->element_bytes);
  const int axis = decode_axis(header[DECODE_FORM] >> 4, tables, out);
  if (axis != DECODE_NO_AXIS) {
    SATU_REQUIRE(axis < out->rank, err, "its tables are for axis %d of %s", axis, satu_shape_text(out).text);
    part->channels = (size_t)out->dim[axis];
    part->run = satu_dims_product(out, axis + 1, out->rank);
  }
  SATU_REQUIRE(tables >= part->channels, err, "it has %zu tables for %zu channels", tables, part->channels);
  return SATU_OK;
}

static satu_status decode_infer(satu_op_view *op, satu_error *err) {
  SATU_REQUIRE(op->in_count == 2 * op->out_count, err, "it has %d inputs, but needs two for each of its %d outputs",
               op->in_count, op->out_count);
  op->family = SATU_UINT8;
  decode_part part;
  for (int i = 0; i < op->out_count; i++) SATU_TRY(decode_read_part(op, i, &part, err));
  return SATU_OK;
}

static satu_status decode_prepare(satu_op_view *op, satu_error *err) {
  SATU_NEW_PARAMS(decode_params, p, op, (size_t)op->out_count * sizeof(decode_part), err);
  p->count = (size_t)op->out_count;
  for (int i = 0; i < op->out_count; i++) SATU_TRY(decode_read_part(op, i, &p->parts[i], err));
  return SATU_OK;
}

satu_status satu_decode_run(const void *params, const satu_buffers *io, satu_error *err) {
  const decode_params *p = params;
  for (size_t i = 0; i < p->count; i++) {
    const decode_part *part = &p->parts[i];
    const satu_lookup lookup = {.indices = {.data = io->in[2 * i], .count = part->index_bytes},
                                .tables = (const uint8_t *)io->in[2 * i + 1] + DECODE_HEADER_BYTES,
                                .count = part->count,
                                .element_bytes = part->element_bytes,
                                .width = part->width,
                                .entries = part->entries,
                                .channels = part->channels,
                                .run = part->run};
    if (satu_look_up_values(&lookup, io->out[i], err) != SATU_OK) return SATU_BAD_DATA;
  }
  return SATU_OK;
}

const satu_op_methods satu_decode = {.infer = decode_infer, .prepare = decode_prepare};
