// A library through which the Python tests reach the internal readers and driver of Google's language models.
#include "files/litertlm/litertlm.h"
#include "text/litert_driver.h"

typedef struct {
  satu_model *model;
  satu_session *session;
  satu_litert_driver *driver;
  size_t context, vocabulary;
  long checks_left; // Until a run is cancelled. Negative for never.
  satu_region region;
  satu_litertlm_facts facts;
  satu_error error;
} probe;

SATU_API satu_status probe_describe(probe *p, const char *path);
SATU_API satu_status probe_open(probe *p, const char *path, const char *backends, int threads, bool *suits);
SATU_API satu_status probe_run(probe *p, const int32_t *tokens, size_t count, size_t position, const float **logits);
SATU_API void probe_close(probe *p);

satu_status probe_describe(probe *p, const char *path) {
  satu_file file;
  satu_status status = satu_file_open(path, &file, &p->error);
  if (status == SATU_OK) status = satu_litertlm_describe(&file, &p->region, &p->facts, &p->error);
  satu_file_close(&file);
  return status;
}

static bool probe_should_stop(void *context) { return ((probe *)context)->checks_left-- == 0; }

satu_status probe_open(probe *p, const char *path, const char *backends, int threads, bool *suits) {
  const satu_model_options model = {.size = sizeof model, .backends = backends};
  const satu_session_options session = {
      .size = sizeof session, .threads = threads, .should_stop = probe_should_stop, .context = p};
  p->checks_left = -1;
  SATU_TRY(satu_model_open(path, &model, &p->model, &p->error));
  *suits = satu_litert_driver_suits(p->model);
  SATU_TRY(satu_session_create(p->model, &session, &p->session, &p->error));
  return satu_litert_driver_create(p->model, p->session, &p->driver, &p->context, &p->vocabulary, &p->error);
}

satu_status probe_run(probe *p, const int32_t *tokens, size_t count, size_t position, const float **logits) {
  return satu_litert_driver_run(p->driver, tokens, count, position, logits, &p->error);
}

void probe_close(probe *p) {
  satu_litert_driver_destroy(p->driver);
  satu_session_destroy(p->session);
  satu_model_close(p->model);
  satu_region_free(&p->region);
}
