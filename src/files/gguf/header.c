#include "files/gguf/header.h"

#include <math.h>

#include "base/operand.h"

// A read past the end gives zeros and sets `cut`, so that a whole record is checked once.
typedef struct {
  satu_vector bytes;
  size_t at;
  bool cut;
  double needed; // Once it is cut, the header has at least this many bytes.
} gguf_cursor;

static const uint8_t *gguf_take(gguf_cursor *c, uint64_t count, size_t size) {
  static const uint8_t zeros[8];
  if (!c->cut) c->needed = (double)c->at + (double)count * (double)size;
  c->cut |= count > (c->bytes.count - c->at) / size;
  if (c->cut) return zeros;
  c->at += (size_t)count * size;
  return c->bytes.data + c->at - count * size;
}

static uint32_t gguf_u32(gguf_cursor *c) { return satu_read_u32(gguf_take(c, 1, 4), 0); }
static uint64_t gguf_u64(gguf_cursor *c) { return (uint64_t)satu_read_i64(gguf_take(c, 1, 8), 0); }

static satu_string gguf_string(gguf_cursor *c) {
  const uint64_t size = gguf_u64(c);
  const uint8_t *text = gguf_take(c, size, 1);
  return (satu_string){(const char *)text, c->cut ? 0 : (size_t)size};
}

static satu_status gguf_read_pair(gguf_cursor *c, satu_gguf_pair *pair, satu_error *err) {
  static const uint8_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  pair->key = gguf_string(c);
  uint32_t kind = gguf_u32(c);
  pair->array = kind == SATU_GGUF_ARRAY;
  if (pair->array) kind = gguf_u32(c);
  const uint64_t count = pair->array ? gguf_u64(c) : 1;
  if (kind >= SATU_COUNT(sizes) || kind == SATU_GGUF_ARRAY)
    return satu_fail(err, SATU_INVALID_MODEL, "the key \"%.*s\" has values of the unknown type %u",
                     (int)satu_min_size(pair->key.size, 200), pair->key.data, kind);
  pair->kind = (satu_gguf_kind)kind;
  pair->count = (size_t)count;
  pair->items = c->bytes.data + c->at;
  if (kind != SATU_GGUF_STRING) gguf_take(c, count, sizes[kind]);
  for (uint64_t i = 0; kind == SATU_GGUF_STRING && i < count && !c->cut; i++) gguf_string(c);
  return SATU_OK;
}

static satu_status gguf_read_tensor(gguf_cursor *c, satu_gguf_tensor *tensor, satu_error *err) {
  tensor->name = gguf_string(c);
  const uint32_t rank = gguf_u32(c);
  if (rank > SATU_COUNT(tensor->dim))
    return satu_fail(err, SATU_INVALID_MODEL, "the tensor \"%.*s\" has %u axes, but GGUF allows 4",
                     (int)satu_min_size(tensor->name.size, 200), tensor->name.data, rank);
  tensor->rank = (int)rank;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) tensor->dim[axis] = (int64_t)gguf_u64(c);
  tensor->code = gguf_u32(c);
  tensor->offset = gguf_u64(c);
  return SATU_OK;
}

static satu_status gguf_read_counts(gguf_cursor *c, satu_gguf *gguf, satu_error *err) {
  if (!satu_is_gguf(gguf_take(c, 1, 4), 4)) return satu_fail(err, SATU_INVALID_MODEL, "not a GGUF file");
  const uint32_t version = gguf_u32(c);
  const uint64_t tensors = gguf_u64(c), pairs = gguf_u64(c);
  if (c->cut) return SATU_OK;
  if (version != 0 && version % 65536 == 0) return satu_fail(err, SATU_UNSUPPORTED, "it is a big-endian GGUF file");
  if (version != 2 && version != 3)
    return satu_fail(err, SATU_UNSUPPORTED, "it is GGUF of version %u, and satu reads 2 and 3", version);
  if (tensors > SATU_GGUF_MAX_TENSORS || pairs > SATU_GGUF_MAX_KEYS)
    return satu_fail(err, SATU_UNSUPPORTED, "it lists %llu tensors and %llu keys, and the limits are %d and %d",
                     (unsigned long long)tensors, (unsigned long long)pairs, SATU_GGUF_MAX_TENSORS, SATU_GGUF_MAX_KEYS);
  gguf->tensor_count = (size_t)tensors;
  gguf->pair_count = (size_t)pairs;
  return SATU_OK;
}

// Succeeds with c->cut set if the bytes end too soon.
static satu_status gguf_read_records(gguf_cursor *c, satu_region *region, satu_gguf *gguf, satu_error *err) {
  *gguf = (satu_gguf){0};
  SATU_TRY(gguf_read_counts(c, gguf, err));
  satu_gguf_pair *pairs = SATU_TAKE(region, satu_gguf_pair, gguf->pair_count);
  satu_gguf_tensor *tensors = SATU_TAKE(region, satu_gguf_tensor, gguf->tensor_count);
  if (!pairs || !tensors) return satu_no_memory(err);
  for (size_t i = 0; i < gguf->pair_count && !c->cut; i++) SATU_TRY(gguf_read_pair(c, &pairs[i], err));
  for (size_t i = 0; i < gguf->tensor_count && !c->cut; i++) SATU_TRY(gguf_read_tensor(c, &tensors[i], err));
  if (c->cut) return SATU_OK;
  gguf->pairs = pairs;
  gguf->tensors = tensors;
  const double alignment = satu_gguf_number(gguf, "general.alignment", 32);
  if (!(alignment >= 1 && alignment <= 1 << 20))
    return satu_fail(err, SATU_INVALID_MODEL, "general.alignment is %g", alignment);
  gguf->data_start = satu_round_up(c->at, (size_t)alignment);
  return SATU_OK;
}

static satu_status gguf_refuse_cut(uint64_t length, satu_error *err) {
  if (length > SATU_GGUF_MAX_HEADER)
    return satu_fail(err, SATU_INVALID_MODEL, "the GGUF header is corrupt, or passes the limit of %d MiB",
                     SATU_GGUF_MAX_HEADER >> 20);
  return satu_fail(err, SATU_INVALID_MODEL, "the file is cut or corrupt: its GGUF header goes on past its %llu bytes",
                   (unsigned long long)length);
}

satu_status satu_gguf_parse(satu_vector file, satu_region *region, satu_gguf *gguf, satu_error *err) {
  gguf_cursor c = {.bytes = {file.data, satu_min_size(file.count, SATU_GGUF_MAX_HEADER)}};
  SATU_TRY(gguf_read_records(&c, region, gguf, err));
  return c.cut ? gguf_refuse_cut(file.count, err) : SATU_OK;
}

// Nothing says how long the header is, so ever more of the file is tried.
satu_status satu_gguf_read_header(const satu_file *file, satu_allocation *bytes, satu_region *region, satu_gguf *gguf,
                                  satu_error *err) {
  for (size_t wanted = SATU_GGUF_MAX_HEADER >> 6;; wanted *= 4) {
    const size_t size = (size_t)satu_min((int64_t)wanted, (int64_t)file->length);
    if (!satu_allocation_reserve(bytes, size)) return satu_no_memory(err);
    SATU_TRY(satu_file_read_part(file, 0, size, bytes->data, err));
    gguf_cursor c = {.bytes = {bytes->data, size}};
    SATU_TRY(gguf_read_records(&c, region, gguf, err));
    if (!c.cut) return SATU_OK;
    if (c.needed > (double)satu_min((int64_t)file->length, SATU_GGUF_MAX_HEADER))
      return gguf_refuse_cut(file->length, err);
  }
}

const satu_gguf_pair *satu_gguf_find(const satu_gguf *gguf, const char *key) {
  for (const satu_gguf_pair *pair = gguf->pairs; pair < gguf->pairs + gguf->pair_count; pair++)
    if (satu_string_equal(pair->key, satu_string_of(key))) return pair;
  return NULL;
}

double satu_gguf_number_at(const satu_gguf_pair *pair, size_t index) {
  static const satu_type integers[SATU_GGUF_F64 + 1] = {
      [SATU_GGUF_U8] = SATU_UINT8,   [SATU_GGUF_I8] = SATU_INT8,    [SATU_GGUF_U16] = SATU_UINT16,
      [SATU_GGUF_I16] = SATU_INT16,  [SATU_GGUF_U32] = SATU_UINT32, [SATU_GGUF_I32] = SATU_INT32,
      [SATU_GGUF_BOOL] = SATU_UINT8, [SATU_GGUF_U64] = SATU_UINT64, [SATU_GGUF_I64] = SATU_INT64};
  union {
    uint8_t bytes[8];
    double wide;
  } aligned;
  if (pair->kind == SATU_GGUF_STRING) return NAN;
  if (pair->kind == SATU_GGUF_F32) return satu_read_f32(pair->items, index);
  const size_t size = pair->kind == SATU_GGUF_F64 ? sizeof(double) : satu_type_size(integers[pair->kind]);
  memcpy(aligned.bytes, pair->items + index * size, size);
  return pair->kind == SATU_GGUF_F64 ? aligned.wide : (double)satu_read_integer(integers[pair->kind], &aligned, 0);
}

satu_string satu_gguf_next_string(const uint8_t **cursor) {
  const satu_string text = {(const char *)*cursor + 8, (size_t)satu_read_i64(*cursor, 0)};
  *cursor += 8 + text.size;
  return text;
}

double satu_gguf_number(const satu_gguf *gguf, const char *key, double fallback) {
  const satu_gguf_pair *pair = satu_gguf_find(gguf, key);
  return !pair ? fallback : pair->array ? NAN : satu_gguf_number_at(pair, 0);
}

satu_string satu_gguf_text(const satu_gguf *gguf, const char *key) {
  const satu_gguf_pair *pair = satu_gguf_find(gguf, key);
  if (!pair || pair->array || pair->kind != SATU_GGUF_STRING) return (satu_string){0};
  return satu_gguf_next_string(&(const uint8_t *){pair->items});
}
