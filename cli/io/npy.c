#include "io/npy.h"

#include <ctype.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "io/files.h"

#define NPY_MAGIC "\x93NUMPY"
#define npy_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

static const char *const npy_codes[] = {
    [SATU_FLOAT16] = "f2",   [SATU_FLOAT32] = "f4",     [SATU_FLOAT64] = "f8", [SATU_INT8] = "i1",
    [SATU_INT16] = "i2",     [SATU_INT32] = "i4",       [SATU_INT64] = "i8",   [SATU_UINT8] = "u1",
    [SATU_UINT16] = "u2",    [SATU_UINT32] = "u4",      [SATU_UINT64] = "u8",  [SATU_BOOL] = "b1",
    [SATU_COMPLEX64] = "c8", [SATU_COMPLEX128] = "c16",
};

typedef struct {
  cli_array operand;
  size_t item_size; // In the file.
  size_t word_size; // What the byte order applies to.
  bool big_endian, column_major;
} npy_header;

bool cli_is_npy(cli_string file) { return cli_starts_with(file, NPY_MAGIC); }

// The header is a Python dictionary. These functions take a piece off the front of `*text`, if it is there.

static bool npy_take(const char **text, const char *token) {
  while (isspace((unsigned char)**text)) (*text)++;
  if (strncmp(*text, token, strlen(token)) != 0) return false;
  *text += strlen(token);
  return true;
}

static bool npy_take_string(const char **text, cli_string *string) {
  if (!npy_take(text, "'") && !npy_take(text, "\"")) return false;
  const char *end = strchr(*text, (*text)[-1]);
  if (!end) return false;
  *string = (cli_string){*text, (size_t)(end - *text)};
  *text = end + 1;
  return true;
}

static satu_status npy_take_type(const char **text, npy_header *header, satu_error *err) {
  cli_string code;
  if (!npy_take_string(text, &code)) return npy_fail(err, "the .npy holds records, not a plain array");
  header->big_endian = cli_starts_with(code, ">");
  if (code.size > 0 && strchr("<>|=", code.data[0])) code = (cli_string){code.data + 1, code.size - 1};

  if (cli_starts_with(code, "S") || cli_starts_with(code, "U")) {
    char *end;
    const unsigned long length = strtoul(code.data + 1, &end, 10);
    header->operand.type = SATU_STRING;
    header->word_size = code.data[0] == 'U' ? 4 : 1;
    header->item_size = length * header->word_size;
    if (end == code.data + code.size && length > 0 && length <= INT32_MAX / 4) return SATU_OK;
  }
  for (satu_type type = 0; type < CLI_LENGTH(npy_codes); type++) {
    if (!npy_codes[type] || !cli_string_equal(code, cli_string_of(npy_codes[type]))) continue;
    header->operand.type = type;
    header->item_size = cli_element_size(type);
    header->word_size = code.data[0] == 'c' ? header->item_size / 2 : header->item_size;
    return SATU_OK;
  }
  if (cli_starts_with(code, "O")) return npy_fail(err, "the .npy holds pickled objects; save strings as dtype S or U");
  return npy_fail(err, "the .npy has the unsupported type \"%.*s\"", (int)cli_min_size(code.size, 20), code.data);
}

static satu_status npy_take_shape(const char **text, npy_header *header, satu_error *err) {
  int64_t dims[SATU_MAX_RANK] = {0};
  int rank = 0;
  if (!npy_take(text, "(")) return npy_fail(err, "the .npy has a corrupt shape");
  for (bool more = true; !npy_take(text, ")"); more = npy_take(text, ",")) {
    if (!more || !isdigit((unsigned char)**text)) return npy_fail(err, "the .npy has a corrupt shape");
    if (rank == SATU_MAX_RANK) return npy_fail(err, "the .npy has more than %d dimensions", SATU_MAX_RANK);
    char *end;
    dims[rank++] = strtoll(*text, &end, 10);
    *text = end + (*end == 'L'); // Python 2 marked long integers so.
  }
  return cli_set_shape(&header->operand, rank, dims, err);
}

static satu_status npy_parse_header(const char *text, npy_header *header, satu_error *err) {
  bool has_type = false, has_shape = false, has_order = false;
  cli_string key;
  for (bool more = npy_take(&text, "{"); more && npy_take_string(&text, &key); more = npy_take(&text, ",")) {
    if (!npy_take(&text, ":")) return npy_fail(err, "the .npy has a corrupt header");
    if (cli_string_equal(key, cli_string_of("descr"))) {
      CLI_TRY(npy_take_type(&text, header, err));
      has_type = true;
    } else if (cli_string_equal(key, cli_string_of("shape"))) {
      CLI_TRY(npy_take_shape(&text, header, err));
      has_shape = true;
    } else if (cli_string_equal(key, cli_string_of("fortran_order"))) {
      header->column_major = npy_take(&text, "True");
      has_order = header->column_major || npy_take(&text, "False");
    }
  }
  const bool whole = has_type && has_shape && has_order && npy_take(&text, "}");
  return whole ? SATU_OK : npy_fail(err, "the .npy has a corrupt header");
}

static size_t npy_column_major_index(const cli_array *shape, size_t row_major_index) {
  size_t index = 0;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    const size_t size = (size_t)shape->dim[axis];
    index = index * size + row_major_index % size;
    row_major_index /= size;
  }
  return index;
}

// Copies the items in row-major order and little-endian.
static void npy_reorder(const npy_header *header, const char *stored, char *items) {
  const size_t count = cli_elements(&header->operand), flip = header->big_endian ? header->word_size - 1 : 0;
  for (size_t i = 0; i < count; i++, items += header->item_size) {
    const size_t source = header->column_major ? npy_column_major_index(&header->operand, i) : i;
    for (size_t byte = 0; byte < header->item_size; byte++)
      items[byte] = stored[source * header->item_size + (byte ^ flip)];
  }
}

// Rewrites UTF-32 in place as UTF-8, which is never longer, and pads it with zeros.
static bool npy_encode_utf8(char *item, size_t size) {
  size_t used = 0;
  for (size_t i = 0; i < size / 4; i++) {
    const uint32_t character = cli_read_u32(item, i);
    if (!utf8proc_codepoint_valid((int32_t)character)) return false;
    used += (size_t)utf8proc_encode_char((int32_t)character, (uint8_t *)item + used);
  }
  memset(item + used, 0, size - used);
  return true;
}

static satu_status npy_list_strings(const npy_header *header, char *items, cli_region *region, cli_array *array,
                                    satu_error *err) {
  cli_string *strings = CLI_TAKE(region, cli_string, cli_elements(array));
  if (!strings) return cli_no_memory(err);
  for (size_t i = 0; i < cli_elements(array); i++, items += header->item_size) {
    if (header->word_size == 4 && !npy_encode_utf8(items, header->item_size))
      return npy_fail(err, "string %zu of the .npy is not Unicode", i);
    strings[i] = (cli_string){items, header->item_size};
    while (strings[i].size > 0 && items[strings[i].size - 1] == 0) strings[i].size--;
  }
  array->data = strings;
  return SATU_OK;
}

// Leaves `*file` at the data.
static satu_status npy_read_header(cli_string *file, cli_region *region, npy_header *header, satu_error *err) {
  if (file->size < 12) return npy_fail(err, "the .npy is cut short in its header");
  const int version = (unsigned char)file->data[6];
  if (version < 1 || version > 3) return npy_fail(err, "the .npy has the unknown version %d", version);
  const size_t start = version == 1 ? 10 : 12;
  const size_t length = version == 1 ? cli_read_u16(file->data + 8, 0) : cli_read_u32(file->data + 8, 0);
  if (length > file->size - start) return npy_fail(err, "the .npy is cut short in its header");
  const char *text = cli_region_text(region, file->data + start, length);
  if (!text) return cli_no_memory(err);
  *file = (cli_string){file->data + start + length, file->size - start - length};
  return npy_parse_header(text, header, err);
}

satu_status cli_npy_parse(cli_string file, cli_region *region, cli_array *array, satu_error *err) {
  npy_header header = {0};
  CLI_TRY(npy_read_header(&file, region, &header, err));
  *array = header.operand;
  uint64_t needed;
  if (__builtin_mul_overflow(cli_elements(array), header.item_size, &needed)) needed = UINT64_MAX;
  if (needed != file.size)
    return npy_fail(err, "the .npy is %s: %s %s needs %llu bytes of data, and it has %zu",
                    needed > file.size ? "cut short" : "too long", satu_type_name(array->type),
                    cli_shape_text(array).text, (unsigned long long)needed, file.size);
  array->data = file.data;
  if (!header.big_endian && !header.column_major && array->type != SATU_STRING) return SATU_OK;

  char *items = cli_region_take(region, file.size, 1);
  if (!items) return cli_no_memory(err);
  npy_reorder(&header, file.data, items);
  array->data = items;
  return array->type == SATU_STRING ? npy_list_strings(&header, items, region, array, err) : SATU_OK;
}

static void npy_write_header(FILE *stream, const char *code, const cli_array *array) {
  char text[256]; // Eight dimensions of ten digits leave room.
  int length = snprintf(text, sizeof text, "{'descr': '%s', 'fortran_order': False, 'shape': (", code);
  for (int i = 0; i < array->rank; i++)
    length += snprintf(text + length, sizeof text - (size_t)length, i > 0 ? ", %d" : "%d", (int)array->dim[i]);
  length += snprintf(text + length, sizeof text - (size_t)length, "%s), }", array->rank == 1 ? "," : "");

  const size_t prefix = 10, padded = cli_round_up(prefix + (size_t)length + 1, 64) - prefix;
  (void)fprintf(stream, NPY_MAGIC "%c%c%c%c%-*s\n", 1, 0, (int)(padded & 255), (int)(padded >> 8), (int)padded - 1,
                text);
}

static void npy_write_strings(FILE *stream, const cli_array *array) {
  const cli_string *strings = array->data;
  size_t width = 1;
  for (size_t i = 0; i < cli_elements(array); i++) width = cli_max_size(width, strings[i].size);
  char code[24];
  (void)snprintf(code, sizeof code, "|S%zu", width);
  npy_write_header(stream, code, array);
  for (size_t i = 0; i < cli_elements(array); i++)
    for (size_t byte = 0; byte < width; byte++) (void)fputc(byte < strings[i].size ? strings[i].data[byte] : 0, stream);
}

void cli_npy_write(FILE *stream, const cli_array *array) {
  const satu_type type = cli_array_type(array->type);
  if (type == SATU_STRING) {
    npy_write_strings(stream, array);
    return;
  }
  char code[8];
  (void)snprintf(code, sizeof code, "%c%s", cli_element_size(type) == 1 ? '|' : '<', npy_codes[type]);
  npy_write_header(stream, code, array);
  (void)fwrite(array->data, cli_element_size(type), cli_elements(array), stream);
}
