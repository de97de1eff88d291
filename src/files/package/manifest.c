#include "files/package/manifest.h"

#ifndef SATU_CORE_ONLY

#include <ctype.h>
#include <stdlib.h>

#include "files/json.h"

static const char *manifest_copy(satu_region *region, const char *text) {
  return satu_region_text(region, text, strlen(text));
}

// An absent list is empty.
static satu_status manifest_list(const cJSON *object, const char *key, const cJSON **list, satu_error *err) {
  *list = cJSON_GetObjectItemCaseSensitive(object, key);
  if (!*list || cJSON_IsArray(*list) || cJSON_IsNull(*list)) return SATU_OK;
  return satu_fail(err, SATU_INVALID_MODEL, "\"%s\" is not a list", key);
}

static satu_status manifest_strings(const cJSON *object, const char *key, const cJSON **list, satu_error *err) {
  SATU_TRY(manifest_list(object, key, list, err));
  for (const cJSON *item = *list ? (*list)->child : NULL; item; item = item->next)
    if (!cJSON_IsString(item)) return satu_fail(err, SATU_INVALID_MODEL, "\"%s\" has an entry that is no string", key);
  return SATU_OK;
}

// Later minor versions only add keys, and unknown keys are ignored.
static satu_status manifest_check_version(const cJSON *root, satu_error *err) {
  const cJSON *item = cJSON_GetObjectItemCaseSensitive(root, "major-version");
  const long major = cJSON_IsString(item) ? strtol(item->valuestring, NULL, 10) : item ? item->valueint : 1;
  if (major <= 1) return SATU_OK;
  return satu_fail(err, SATU_UNSUPPORTED, "the package has major version %ld, but satu reads version 1", major);
}

static satu_status manifest_read_models(satu_region *region, const cJSON *root, satu_manifest *manifest, size_t *count,
                                        satu_error *err) {
  const cJSON *paths, *types;
  SATU_TRY(manifest_strings(root, "models", &paths, err));
  SATU_TRY(manifest_strings(root, "model-types", &types, err));
  *count = (size_t)cJSON_GetArraySize(paths);
  if (*count == 0) return satu_fail(err, SATU_INVALID_MODEL, "\"models\" names no model");
  if (*count > SATU_MAX_PACKAGE_MODELS)
    return satu_fail(err, SATU_UNSUPPORTED, "%zu models are past the limit of %d", *count, SATU_MAX_PACKAGE_MODELS);
  manifest->models = SATU_TAKE(region, satu_package_model, *count);
  manifest->types = SATU_TAKE(region, const char *, *count);
  if (!manifest->models || !manifest->types) return satu_no_memory(err);
  for (int i = 0; i < (int)*count; i++) {
    const cJSON *type = cJSON_GetArrayItem(types, i);
    manifest->models[i].path = manifest_copy(region, cJSON_GetArrayItem(paths, i)->valuestring);
    manifest->types[i] = manifest_copy(region, type ? type->valuestring : "");
    if (!manifest->models[i].path || !manifest->types[i]) return satu_no_memory(err);
  }
  return SATU_OK;
}

static satu_status manifest_read_port(const char *text, size_t model_count, satu_package_port *port, satu_error *err) {
  unsigned long numbers[3];
  const char *at = text;
  for (int i = 0; i < 3; i++) {
    char *end;
    numbers[i] = strtoul(at, &end, 10);
    if (!isdigit((unsigned char)*at) || *end != (i < 2 ? ':' : '\0'))
      return satu_fail(err, SATU_INVALID_MODEL, "\"%s\" does not have the form model:subgraph:position", text);
    at = end + 1;
  }
  if (numbers[0] >= model_count)
    return satu_fail(err, SATU_INVALID_MODEL, "\"%s\" names a model past the %zu listed", text, model_count);
  if (numbers[1] != 0) return satu_fail(err, SATU_UNSUPPORTED, "\"%s\" names a subgraph other than 0", text);
  *port = (satu_package_port){numbers[0], numbers[2]};
  return SATU_OK;
}

static satu_status manifest_read_ports(satu_region *region, const cJSON *object, const char *key, size_t model_count,
                                       const satu_package_port **ports, size_t *count, satu_error *err) {
  const cJSON *list;
  SATU_TRY(manifest_strings(object, key, &list, err));
  *count = (size_t)cJSON_GetArraySize(list);
  satu_package_port *port = SATU_TAKE(region, satu_package_port, *count);
  if (!port) return satu_no_memory(err);
  *ports = port;
  for (const cJSON *item = list ? list->child : NULL; item; item = item->next)
    SATU_TRY(manifest_read_port(item->valuestring, model_count, port++, err));
  return SATU_OK;
}

static satu_status manifest_read_connection(satu_region *region, const cJSON *connection, satu_package *package,
                                            satu_error *err) {
  const char *source = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(connection, "from"));
  if (!source) return satu_fail(err, SATU_INVALID_MODEL, "an entry of \"model-connect\" lacks the string \"from\"");
  satu_package_port from;
  const satu_package_port *to;
  size_t count;
  SATU_TRY(manifest_read_port(source, package->model_count, &from, err));
  SATU_TRY(manifest_read_ports(region, connection, "to", package->model_count, &to, &count, err));
  for (size_t i = 0; i < count; i++) {
    if (to[i].model <= from.model)
      return satu_fail(err, SATU_INVALID_MODEL, "an edge goes from model %zu to model %zu, but must go to a later one",
                       from.model, to[i].model);
    satu_package_edge *edges = satu_region_grow(region, (void *)package->edges, package->edge_count, sizeof *edges);
    if (!edges) return satu_no_memory(err);
    edges[package->edge_count++] = (satu_package_edge){from, to[i]};
    package->edges = edges;
  }
  return SATU_OK;
}

static satu_status manifest_read_wiring(satu_region *region, const cJSON *root, satu_package *package,
                                        satu_error *err) {
  const size_t models = package->model_count;
  const cJSON *connections;
  SATU_TRY(manifest_read_ports(region, root, "pkg-inputs", models, &package->inputs, &package->input_count, err));
  SATU_TRY(manifest_read_ports(region, root, "pkg-outputs", models, &package->outputs, &package->output_count, err));
  if (package->output_count == 0)
    return satu_fail(err, SATU_INVALID_MODEL, "a package of %zu models needs \"pkg-outputs\"", models);
  SATU_TRY(manifest_list(root, "model-connect", &connections, err));
  for (const cJSON *item = connections ? connections->child : NULL; item; item = item->next)
    SATU_TRY(manifest_read_connection(region, item, package, err));
  return SATU_OK;
}

static satu_status manifest_read(satu_region *region, const cJSON *root, satu_manifest *manifest, satu_package *package,
                                 satu_error *err) {
  const cJSON *configs;

  SATU_TRY(manifest_check_version(root, err));
  SATU_TRY(manifest_read_models(region, root, manifest, &package->model_count, err));
  SATU_TRY(manifest_strings(root, "configs", &configs, err));
  const char *config = cJSON_GetStringValue(cJSON_GetArrayItem(configs, 0));
  if (config && config[0]) {
    manifest->config = manifest_copy(region, config);
    if (!manifest->config) return satu_no_memory(err);
  }
  return package->model_count > 1 ? manifest_read_wiring(region, root, package, err) : SATU_OK;
}

// The length of the comment that `text` starts with. 0 if there is none, or it does not end.
static size_t manifest_comment_length(const char *text) {
  if (text[0] != '/') return 0;
  if (text[1] == '/') return strcspn(text, "\r\n");
  const char *end = text[1] == '*' ? strstr(text + 2, "*/") : NULL;
  return end ? (size_t)(end + 2 - text) : 0;
}

// onert's JSON reader allows comments, and a comma after the last item. Both become spaces, which keeps the positions
// in messages true. It stops at a stray slash, for the parser to refuse.
static void manifest_blank_extensions(char *text) {
  for (char *comma = NULL; *text; text++) {
    if (*text == '/') {
      const size_t length = manifest_comment_length(text);
      if (length == 0) return;
      memset(text, ' ', length);
    }
    if (isspace((unsigned char)*text)) continue;
    if (comma && (*text == ']' || *text == '}')) *comma = ' ';
    comma = *text == ',' ? text : NULL;
    if (*text != '"') continue;
    for (text++; *text != '"'; text += text[0] == '\\' && text[1] ? 2 : 1)
      if (!*text) return;
  }
}

satu_status satu_parse_manifest(satu_region *region, satu_piece text, satu_manifest *manifest, satu_package *package,
                                satu_error *err) {
  char *begin = satu_region_text(region, text.data, text.size);
  if (!begin) return satu_no_memory(err);
  manifest_blank_extensions(begin);
  cJSON *root;
  SATU_TRY(satu_parse_json_object((satu_piece){begin, text.size}, "it", &root, err));
  const satu_status status = manifest_read(region, root, manifest, package, err);
  cJSON_Delete(root);
  return status;
}

static char *config_trim(char *text) {
  text += strspn(text, " \t");
  size_t length = strlen(text);
  while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t')) length--;
  text[length] = '\0';
  return text;
}

satu_status satu_parse_package_config(satu_region *region, satu_piece text, satu_package *package, satu_error *err) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  char *copy = satu_region_text(region, text.data, text.size), *rest;
  if (!copy) return satu_no_memory(err);
  if (strncmp(copy, byte_order_mark, strlen(byte_order_mark)) == 0) copy += strlen(byte_order_mark);
  satu_package_setting *settings = NULL;
  size_t count = 0;
  for (char *line = strtok_r(copy, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
    line[strcspn(line, "#")] = '\0';
    char *equals = strchr(line, '=');
    if (!equals) continue;
    *equals = '\0';
    const satu_package_setting setting = {config_trim(line), config_trim(equals + 1)};
    size_t at = 0;
    while (at < count && strcmp(settings[at].key, setting.key) != 0) at++;
    if (at == count) settings = satu_region_grow(region, settings, count++, sizeof setting);
    if (!settings) return satu_no_memory(err);
    settings[at] = setting;
  }
  package->settings = settings;
  package->setting_count = count;
  return SATU_OK;
}

#endif
