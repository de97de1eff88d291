#include "io/npz.h"

#include <zip.h>

#include "io/files.h"
#include "io/npy.h"

#define NPZ_SUFFIX ".npy"
#define npz_fail(err, ...) cli_fail(err, SATU_INVALID_ARGUMENT, __VA_ARGS__)

// Drops the suffix. False if the name lacks it.
static bool npz_array_name(cli_string *name) {
  const size_t suffix = strlen(NPZ_SUFFIX);
  if (name->size < suffix || memcmp(name->data + name->size - suffix, NPZ_SUFFIX, suffix) != 0) return false;
  name->size -= suffix;
  return true;
}

// It is a zip archive whose first file is an .npy.
bool cli_is_npz(cli_string file) {
  enum { NAME_SIZE_AT = 26, NAME_AT = 30 };
  if (file.size < NAME_AT || !cli_starts_with(file, "PK\3\4")) return false;
  cli_string name = {file.data + NAME_AT, cli_read_u16(file.data + NAME_SIZE_AT, 0)};
  return name.size <= file.size - NAME_AT && npz_array_name(&name);
}

static bool npz_name_at(zip_t *archive, size_t index, cli_string *name) {
  const char *text = zip_get_name(archive, index, 0);
  *name = cli_string_of(text ? text : "");
  return npz_array_name(name);
}

static satu_status npz_find(zip_t *archive, cli_npz_choice choice, size_t *index, satu_error *err) {
  enum { SHOWN = 12 };
  const size_t count = (size_t)zip_get_num_entries(archive, 0);
  const char *wanted = NULL;
  cli_string name;
  for (size_t i = 0; i < CLI_LENGTH(choice.names); i++) {
    if (!wanted) wanted = choice.names[i];
    for (*index = 0; choice.names[i] && *index < count; ++*index)
      if (npz_name_at(archive, *index, &name) && cli_string_equal(name, cli_string_of(choice.names[i]))) return SATU_OK;
  }
  *index = 0;
  if (count == 1 && choice.or_sole) return SATU_OK;
  if (wanted)
    cli_error_set(err, "the .npz has no array \"%.200s\"; choose one as FILE:ARRAY from", wanted);
  else
    cli_error_set(err, "the .npz has several arrays; choose one as FILE:ARRAY from");
  for (size_t i = 0; i < count && i < SHOWN; i++)
    if (npz_name_at(archive, i, &name))
      cli_error_append(err, "%s \"%.*s\"", i > 0 ? "," : "", (int)cli_min_size(name.size, 60), name.data);
  if (count > SHOWN) cli_error_append(err, " and %zu more", count - SHOWN);
  return SATU_INVALID_ARGUMENT;
}

static satu_status npz_unpack(zip_t *archive, size_t index, size_t limit, cli_region *region, cli_string *contents,
                              satu_error *err) {
  zip_stat_t facts;
  if (zip_stat_index(archive, index, 0, &facts) != 0) return npz_fail(err, "the .npz is corrupt");
  if (facts.size > limit) return npz_fail(err, "the array in the .npz is past the limit of %zu MB", limit >> 20);
  char *data = cli_region_take(region, (size_t)facts.size + 1, 1);
  if (!data) return cli_no_memory(err);
  zip_file_t *entry = zip_fopen_index(archive, index, 0);
  if (!entry) return npz_fail(err, "the .npz cannot be unpacked: %s", zip_strerror(archive));
  // Reading past the end is what verifies the checksum.
  const bool whole =
      zip_fread(entry, data, facts.size) == (zip_int64_t)facts.size && zip_fread(entry, data + facts.size, 1) == 0;
  zip_fclose(entry);
  *contents = (cli_string){data, (size_t)facts.size};
  return whole && cli_is_npy(*contents) ? SATU_OK : npz_fail(err, "the .npz is corrupt");
}

satu_status cli_npz_parse(cli_string file, cli_npz_choice choice, size_t limit, cli_region *region, cli_array *array,
                          satu_error *err) {
  zip_source_t *source = zip_source_buffer_create(file.data, file.size, 0, NULL);
  if (!source) return cli_no_memory(err);
  zip_t *archive = zip_open_from_source(source, ZIP_RDONLY, NULL);
  if (!archive) {
    zip_source_free(source);
    return npz_fail(err, "the .npz is cut short or corrupt");
  }
  size_t index;
  cli_string contents;
  satu_status status = npz_find(archive, choice, &index, err);
  if (status == SATU_OK) status = npz_unpack(archive, index, limit, region, &contents, err);
  zip_discard(archive);
  return status == SATU_OK ? cli_npy_parse(contents, region, array, err) : status;
}
