// The module's side of satu.mjs: the calls that take or give a struct. Structs go out as JSON, so that JavaScript need
// know no layout. The rest of satu.h is exported as it is; exports.txt lists it.
#include <cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "satu/image.h"
#include "satu/inspect.h"

#define BRIDGE(type, name, ...)                                        \
  __attribute__((export_name(#name))) type bridge_##name(__VA_ARGS__); \
  type bridge_##name(__VA_ARGS__)

#define BRIDGE_TRY(call)                    \
  do {                                      \
    const satu_status status_ = (call);     \
    if (status_ != SATU_OK) return status_; \
  } while (0)

// What the last call has left for JavaScript to read.
static satu_error bridge_failure;
static char *bridge_document;
static void *bridge_object;

BRIDGE(satu_error *, error, void) { return &bridge_failure; }
BRIDGE(const char *, json, void) { return bridge_document; }
BRIDGE(void *, created, void) { return bridge_object; }

static satu_status bridge_fail(satu_status status, const char *text) {
  strcpy(bridge_failure.text, text);
  return status;
}

static satu_status bridge_give(cJSON *document) {
  cJSON_free(bridge_document);
  bridge_document = cJSON_PrintUnformatted(document);
  cJSON_Delete(document);
  return bridge_document ? SATU_OK : bridge_fail(SATU_NO_MEMORY, "out of memory");
}

static cJSON *bridge_append(cJSON *array) {
  cJSON *object = cJSON_CreateObject();
  cJSON_AddItemToArray(array, object);
  return object;
}

static void bridge_add_shape(cJSON *object, int rank, const int64_t *dims) {
  cJSON *shape = rank >= 0 ? cJSON_AddArrayToObject(object, "shape") : NULL;
  for (int i = 0; i < rank; i++) cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)dims[i]));
}

// ---- Models and sessions ----

BRIDGE(satu_status, open, const char *path) {
  return satu_model_open(path, NULL, (satu_model **)&bridge_object, &bridge_failure);
}

BRIDGE(satu_status, create_pool, int threads) {
  const satu_pool_options options = {.size = sizeof options, .threads = threads};
  return satu_pool_create(&options, (satu_pool **)&bridge_object, &bridge_failure);
}

BRIDGE(satu_status, create_session, satu_model *model, satu_pool *pool, double memory_limit, double timeout) {
  const satu_session_options options = {
      .size = sizeof options, .pool = pool, .memory_limit = (uint64_t)memory_limit, .timeout = timeout};
  return satu_session_create(model, &options, (satu_session **)&bridge_object, &bridge_failure);
}

BRIDGE(satu_status, read_metadata, const satu_model *model, const char *signature) {
  return satu_metadata_read(model, signature, (const satu_metadata **)&bridge_object, &bridge_failure);
}

BRIDGE(satu_status, describe_port, const satu_metadata *metadata, bool output, size_t index) {
  const satu_port_metadata *port = (output ? metadata->outputs : metadata->inputs)[index];
  cJSON *document = cJSON_CreateObject();
  cJSON_AddStringToObject(document, "role", satu_port_role_name(port->role));
  if (port->label_count > 0)
    cJSON_AddItemToObject(document, "labels", cJSON_CreateStringArray(port->labels, (int)port->label_count));
  return bridge_give(document);
}

BRIDGE(satu_status, describe_profile, const satu_session *session) {
  cJSON *document = cJSON_CreateArray();
  const satu_step_profile *step;
  for (size_t i = 0; (step = satu_session_get_step(session, i)); i++) {
    cJSON *item = bridge_append(document);
    cJSON_AddStringToObject(item, "operators", step->operators);
    cJSON_AddStringToObject(item, "kernel", step->kernel);
    cJSON_AddBoolToObject(item, "tuned", step->tuned);
    bridge_add_shape(item, step->rank, step->dims);
    cJSON_AddNumberToObject(item, "multiplyAdds", (double)step->multiply_adds);
    cJSON_AddNumberToObject(item, "calls", (double)step->calls);
    cJSON_AddNumberToObject(item, "milliseconds", (double)step->total_ns / 1e6);
  }
  return bridge_give(document);
}

BRIDGE(satu_status, choose_labels, const char *text, size_t size, size_t classes, bool detector) {
  const satu_label_file *file;
  satu_labels labels;
  BRIDGE_TRY(satu_label_file_parse(text, size, &file, &bridge_failure));
  satu_status status = satu_choose_labels(file, classes, detector, &labels, &bridge_failure);
  if (status == SATU_OK) status = bridge_give(cJSON_CreateStringArray(labels.names, (int)labels.count));
  satu_label_file_destroy(file);
  return status;
}

// ---- Pictures ----

// `numbers` are three means and three deviations. `fit` is -1 for the model's own. *transform receives where the input
// lies in the picture.
BRIDGE(satu_status, write_picture, satu_session *session, const satu_metadata *metadata, size_t index,
       const void *pixels, size_t width, size_t height, const float *numbers, int fit,
       satu_image_transform *transform) {
  const satu_image image = {.size = sizeof image,
                            .format = SATU_PIXELS_RGBA,
                            .pixels = pixels,
                            .width = width,
                            .height = height,
                            .alpha = SATU_ALPHA_STRAIGHT};
  satu_image_options options = {.size = sizeof options,
                                .fit = fit < 0 ? SATU_FIT_STRETCH : (satu_fit)fit,
                                .metadata = metadata->inputs[index],
                                .given = fit < 0 ? 0 : SATU_GIVEN_FIT};
  memcpy(options.mean, numbers, sizeof options.mean);
  memcpy(options.std, numbers + 3, sizeof options.std);
  return satu_image_write(satu_session_input(session, index), &image, &options, transform, &bridge_failure);
}

BRIDGE(satu_status, detect, satu_session *session, const satu_metadata *metadata, double threshold,
       const satu_image_transform *transform, size_t width, size_t height) {
  enum { MOST_BOXES = 1000 };
  static satu_detection boxes[MOST_BOXES];
  const satu_detection_options options = {.size = sizeof options,
                                          .metadata = metadata,
                                          .threshold = threshold,
                                          .transform = transform,
                                          .width = width,
                                          .height = height};
  size_t count;
  BRIDGE_TRY(satu_read_detections(session, &options, boxes, MOST_BOXES, &count, &bridge_failure));
  cJSON *document = cJSON_CreateArray();
  for (const satu_detection *box = boxes; box < boxes + (count < MOST_BOXES ? count : MOST_BOXES); box++) {
    cJSON *item = bridge_append(document);
    cJSON_AddNumberToObject(item, "index", (double)box->class_index);
    cJSON_AddNumberToObject(item, "score", box->score);
    cJSON_AddItemToObject(item, "box",
                          cJSON_CreateDoubleArray((double[]){box->left, box->top, box->right, box->bottom}, 4));
  }
  return bridge_give(document);
}
