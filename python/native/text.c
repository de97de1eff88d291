// Generators and chats. Each belongs to a session, and is called as that is: without the GIL, and one call at a time.
#include "native.h"

#include <string.h>

#include "satu/text.h"

#define NATIVE_GENERATOR "satu.generator"
#define NATIVE_CHAT "satu.chat"

// The arguments and results of one call. Arrays come as buffers of the right type.
typedef struct {
  satu_generator *generator;
  satu_chat *chat;
  Py_buffer tokens, logits;
  satu_reply_options reply;
  satu_chat_options opening;
  const char *text;
  size_t size;
  int32_t token;
  bool flag;
} native_text_call;

static size_t native_token_count(const native_text_call *call) { return (size_t)call->tokens.len / sizeof(int32_t); }

// A chat's capsule is owned by its generator's, and that by its session's. Releases the buffers.
static bool native_text_run(PyObject *capsule, native_session_fn *function, native_text_call *call) {
  if (PyCapsule_IsValid(capsule, NATIVE_CHAT)) {
    call->chat = PyCapsule_GetPointer(capsule, NATIVE_CHAT);
    capsule = PyCapsule_GetContext(capsule);
  }
  call->generator = PyCapsule_GetPointer(capsule, NATIVE_GENERATOR);
  PyObject *done = call->generator ? native_call_on_session(PyCapsule_GetContext(capsule), function, call) : NULL;
  if (call->tokens.obj) PyBuffer_Release(&call->tokens);
  if (call->logits.obj) PyBuffer_Release(&call->logits);
  Py_XDECREF(done);
  return done != NULL;
}

static PyObject *native_text_do(PyObject *capsule, native_session_fn *function, native_text_call *call) {
  return native_text_run(capsule, function, call) ? Py_NewRef(Py_None) : NULL;
}

// For "O&", from (repetition_penalty, temperature, top_k, top_p, min_p, seeded, seed, limit).
static int native_reply_options(PyObject *tuple, void *out) {
  satu_reply_options *o = out;
  int seeded;
  unsigned long long seed;
  long long limit;
  if (!PyArg_ParseTuple(tuple, "ddiddpKL", &o->repetition_penalty, &o->temperature, &o->top_k, &o->top_p, &o->min_p,
                        &seeded, &seed, &limit))
    return 0;
  o->size = sizeof *o;
  o->seeded = seeded;
  o->seed = seed;
  o->limit = limit;
  return 1;
}

static PyObject *native_sample(PyObject *module, PyObject *args) {
  native_text_call c = {0};
  if (!PyArg_ParseTuple(args, "O&y*y*:sample", native_reply_options, &c.reply, &c.logits, &c.tokens)) return NULL;
  satu_error error;
  const satu_status status = satu_sample(&c.reply, c.logits.buf, (size_t)c.logits.len / sizeof(float), c.tokens.buf,
                                         native_token_count(&c), &c.token, &error);
  PyBuffer_Release(&c.logits);
  PyBuffer_Release(&c.tokens);
  return status == SATU_OK ? PyLong_FromLong(c.token) : native_raise(status, error.text);
}

// ---- Generators ----

static void native_generator_destroy(PyObject *capsule) {
  satu_generator_destroy(PyCapsule_GetPointer(capsule, NATIVE_GENERATOR));
  native_release_owner(capsule);
}

static satu_status native_do_create(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  return satu_generator_create(session, c->size, &c->generator, error);
}

static PyObject *native_generator_create(PyObject *module, PyObject *args) {
  PyObject *session;
  Py_ssize_t context;
  if (!PyArg_ParseTuple(args, "On:Generator", &session, &context)) return NULL;
  native_text_call c = {.size = (size_t)context};
  PyObject *done = native_call_on_session(session, native_do_create, &c);
  PyObject *capsule = done ? native_capsule(c.generator, NATIVE_GENERATOR, session, native_generator_destroy) : NULL;
  if (!capsule) satu_generator_destroy(c.generator);
  Py_XDECREF(done);
  return capsule;
}

// (context, vocabulary, stop reason, stop tokens, tokens or None)
static PyObject *native_generator_state(PyObject *module, PyObject *args) {
  PyObject *capsule;
  int with_tokens;
  if (!PyArg_ParseTuple(args, "Op:state", &capsule, &with_tokens)) return NULL;
  const satu_generator *generator = PyCapsule_GetPointer(capsule, NATIVE_GENERATOR);
  if (!generator || !native_idle_session(PyCapsule_GetContext(capsule))) return NULL;
  const satu_generator_state *s = satu_generator_get_state(generator);
  return Py_BuildValue("nniNN", (Py_ssize_t)s->context, (Py_ssize_t)s->vocabulary, (int)s->stop_reason,
                       native_list(s->stop_token_count, s->stop_tokens, native_int32_at),
                       native_list(with_tokens ? s->token_count : 0, s->tokens, native_int32_at));
}

static satu_status native_do_set_stops(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  return satu_generator_set_stop_tokens(c->generator, c->tokens.buf, native_token_count(c), error);
}

static PyObject *native_generator_set_stop_tokens(PyObject *module, PyObject *args) {
  PyObject *capsule;
  native_text_call c = {0};
  return PyArg_ParseTuple(args, "Oy*:stop_tokens", &capsule, &c.tokens)
             ? native_text_do(capsule, native_do_set_stops, &c)
             : NULL;
}

static satu_status native_do_rewind(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  satu_generator_rewind(c->generator, c->size);
  return SATU_OK;
}

static PyObject *native_generator_rewind(PyObject *module, PyObject *args) {
  PyObject *capsule;
  Py_ssize_t count;
  if (!PyArg_ParseTuple(args, "On:rewind", &capsule, &count)) return NULL;
  return native_text_do(capsule, native_do_rewind, &(native_text_call){.size = (size_t)count});
}

// The caller has made room for a row of logits after each token, or after the last.
static satu_status native_do_feed(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  if (c->flag) return satu_generator_score(c->generator, c->tokens.buf, native_token_count(c), c->logits.buf, error);
  const float *last;
  const satu_status status = satu_generator_feed(c->generator, c->tokens.buf, native_token_count(c), &last, error);
  if (status == SATU_OK) memcpy(c->logits.buf, last, (size_t)c->logits.len);
  return status;
}

static PyObject *native_generator_feed(PyObject *module, PyObject *args) {
  PyObject *capsule;
  int each;
  native_text_call c = {0};
  if (!PyArg_ParseTuple(args, "Oy*w*p:feed", &capsule, &c.tokens, &c.logits, &each)) return NULL;
  c.flag = each;
  return native_text_do(capsule, native_do_feed, &c);
}

static satu_status native_do_start(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  return satu_generator_start(c->generator, c->tokens.buf, native_token_count(c), &c->reply, error);
}

static PyObject *native_generator_start(PyObject *module, PyObject *args) {
  PyObject *capsule;
  native_text_call c = {0};
  if (!PyArg_ParseTuple(args, "OO&y*:generate", &capsule, native_reply_options, &c.reply, &c.tokens)) return NULL;
  return native_text_do(capsule, native_do_start, &c);
}

static satu_status native_do_next(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  return satu_generator_next(c->generator, &c->token, error);
}

static PyObject *native_generator_next(PyObject *module, PyObject *capsule) {
  native_text_call c = {0};
  return native_text_run(capsule, native_do_next, &c) ? PyLong_FromLong(c.token) : NULL;
}

static PyObject *native_generator_cancel(PyObject *module, PyObject *capsule) {
  satu_generator *generator = PyCapsule_GetPointer(capsule, NATIVE_GENERATOR);
  if (!generator) return NULL;
  satu_generator_cancel(generator);
  Py_RETURN_NONE;
}

// ---- Chats ----

static void native_chat_destroy(PyObject *capsule) {
  satu_chat_close(PyCapsule_GetPointer(capsule, NATIVE_CHAT));
  native_release_owner(capsule);
}

static satu_status native_do_open(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  c->opening.generator = c->generator;
  return satu_chat_open(c->text, &c->opening, &c->chat, error);
}

static PyObject *native_chat_open(PyObject *module, PyObject *args) {
  PyObject *generator;
  native_text_call c = {.opening.size = sizeof c.opening};
  if (!PyArg_ParseTuple(args, "Oys:Conversation", &generator, &c.text, &c.opening.variables)) return NULL;
  PyObject *capsule = native_text_run(generator, native_do_open, &c)
                          ? native_capsule(c.chat, NATIVE_CHAT, generator, native_chat_destroy)
                          : NULL;
  if (!capsule) satu_chat_close(c.chat);
  return capsule;
}

static satu_status native_do_set_messages(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  return satu_chat_set_messages(c->chat, c->text, error);
}

static PyObject *native_chat_set_messages(PyObject *module, PyObject *args) {
  PyObject *capsule;
  native_text_call c = {0};
  return PyArg_ParseTuple(args, "Os:messages", &capsule, &c.text) ? native_text_do(capsule, native_do_set_messages, &c)
                                                                  : NULL;
}

static satu_status native_do_ask(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  return satu_chat_ask(c->chat, NULL, &c->reply, error);
}

// The stop texts are a tuple.
static PyObject *native_chat_ask(PyObject *module, PyObject *args) {
  PyObject *capsule, *texts;
  native_text_call c = {0};
  if (!PyArg_ParseTuple(args, "OO&O!:reply", &capsule, native_reply_options, &c.reply, &PyTuple_Type, &texts))
    return NULL;
  const char **stops = (const char **)PyMem_Calloc((size_t)PyTuple_Size(texts) + 1, sizeof *stops);
  if (!stops) return PyErr_NoMemory();
  bool read = true;
  for (Py_ssize_t i = 0; i < PyTuple_Size(texts) && read; i++)
    read = PyArg_Parse(PyTuple_GetItem(texts, i), "s", &stops[i]);
  c.reply.stop = stops;
  PyObject *done = read ? native_text_do(capsule, native_do_ask, &c) : NULL;
  PyMem_Free((void *)stops);
  return done;
}

static satu_status native_do_piece(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  return satu_chat_next(c->chat, &c->text, &c->size, error);
}

static PyObject *native_chat_next(PyObject *module, PyObject *capsule) {
  native_text_call c = {0};
  return native_text_run(capsule, native_do_piece, &c) ? Py_BuildValue("s#", c.text, (Py_ssize_t)c.size) : NULL;
}

static satu_status native_do_save(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  return satu_chat_save(c->chat, c->text, error);
}

static PyObject *native_chat_save(PyObject *module, PyObject *args) {
  PyObject *capsule;
  native_text_call c = {0};
  return PyArg_ParseTuple(args, "Oy:save", &capsule, &c.text) ? native_text_do(capsule, native_do_save, &c) : NULL;
}

static satu_status native_do_restore(satu_session *session, void *context, satu_error *error) {
  native_text_call *c = context;
  const satu_status status = satu_chat_restore(c->chat, c->text, &c->flag, error);
  return status == SATU_OK ? satu_chat_get_messages(c->chat, &c->text, error) : status;
}

// (the messages as JSON, whether the cache was taken)
static PyObject *native_chat_restore(PyObject *module, PyObject *args) {
  PyObject *capsule;
  int cache;
  native_text_call c = {0};
  if (!PyArg_ParseTuple(args, "Oyp:restore", &capsule, &c.text, &cache)) return NULL;
  c.flag = cache;
  return native_text_run(capsule, native_do_restore, &c) ? Py_BuildValue("yN", c.text, PyBool_FromLong(c.flag)) : NULL;
}

// ---- Packages ----

// Lets Ctrl-C end an export. The context is the caller's saved thread.
static bool native_export_interrupted(void *context) {
  PyEval_RestoreThread(context);
  const bool interrupted = PyErr_CheckSignals() < 0;
  (void)PyEval_SaveThread();
  return interrupted;
}

static PyObject *native_export_language_model(PyObject *module, PyObject *args) {
  const char *checkpoint, *package;
  Py_ssize_t context;
  satu_language_export_options options = {.size = sizeof options, .should_stop = native_export_interrupted};
  if (!PyArg_ParseTuple(args, "yysn:export", &checkpoint, &package, &options.weights, &context)) return NULL;
  options.context = (size_t)context;
  satu_error error;
  options.stop_context = PyEval_SaveThread();
  const satu_status status = satu_export_language_model(checkpoint, package, &options, &error);
  PyEval_RestoreThread(options.stop_context);
  return PyErr_Occurred() ? NULL : native_result(status, &error);
}

PyMethodDef native_text_methods[] = {
    {"sample", native_sample, METH_VARARGS},
    {"generator_create", native_generator_create, METH_VARARGS},
    {"generator_state", native_generator_state, METH_VARARGS},
    {"generator_set_stop_tokens", native_generator_set_stop_tokens, METH_VARARGS},
    {"generator_rewind", native_generator_rewind, METH_VARARGS},
    {"generator_feed", native_generator_feed, METH_VARARGS},
    {"generator_start", native_generator_start, METH_VARARGS},
    {"generator_next", native_generator_next, METH_O},
    {"generator_cancel", native_generator_cancel, METH_O},
    {"chat_open", native_chat_open, METH_VARARGS},
    {"chat_set_messages", native_chat_set_messages, METH_VARARGS},
    {"chat_ask", native_chat_ask, METH_VARARGS},
    {"chat_next", native_chat_next, METH_O},
    {"chat_save", native_chat_save, METH_VARARGS},
    {"chat_restore", native_chat_restore, METH_VARARGS},
    {"export_language_model", native_export_language_model, METH_VARARGS},
    {NULL},
};
