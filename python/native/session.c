// Sessions. Every call that can take long, or reach a custom operator, releases the GIL.
#include "native.h"

#include <time.h>

typedef struct {
  satu_session *session;
  PyThreadState *caller; // Whose GIL was released.
  bool busy;             // A call is inside the library. Touched only under the GIL.
  bool started;          // A run in the background has yet to be waited for.
  bool interrupted;      // A signal handler has raised.
  double signals_due;    // When to look for signals next, or 0 at the start of a call.
} native_session;

static native_session *native_session_of(PyObject *capsule) {
  native_session *self = PyCapsule_GetPointer(capsule, NATIVE_SESSION);
  if (!self || !(self->busy || self->started)) return self;
  native_raise(SATU_INVALID_ARGUMENT, self->started ? "the session has a started run: wait for that first"
                                                    : "a session cannot be used from inside its own custom operator");
  return NULL;
}

satu_session *native_idle_session(PyObject *capsule) {
  const native_session *self = native_session_of(capsule);
  return self ? self->session : NULL;
}

static void native_session_enter(native_session *self) {
  self->busy = true;
  self->interrupted = false;
  self->signals_due = 0;
  self->caller = PyEval_SaveThread();
}

static PyObject *native_session_leave(native_session *self, satu_status status, const satu_error *error) {
  PyEval_RestoreThread(self->caller);
  self->busy = false;
  return self->interrupted ? NULL : native_result(status, error);
}

PyObject *native_call_on_session(PyObject *capsule, native_session_fn *function, void *context) {
  native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  satu_error error;
  native_session_enter(self);
  return native_session_leave(self, function(self->session, context, &error), &error);
}

PyObject *native_call_on_pair(PyObject *first, PyObject *second, native_pair_fn *function, void *context) {
  native_session *a = native_session_of(first), *b = a ? native_session_of(second) : NULL;
  if (!b) return NULL;
  b->busy = true;
  b->interrupted = false;
  b->signals_due = 0;
  b->caller = PyThreadState_Get();
  satu_error error;
  native_session_enter(a);
  const satu_status status = function(a->session, b->session, context, &error);
  a->interrupted |= b->interrupted;
  PyObject *result = native_session_leave(a, status, &error);
  b->busy = false;
  return result;
}

// Lets Python's signal handlers run during a long call, so that Ctrl-C ends it.
static bool native_session_should_stop(void *context) {
  native_session *self = context;
  if (self->started || self->interrupted) return self->interrupted;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const double now = (double)time.tv_sec + (double)time.tv_nsec * 1e-9, due = self->signals_due;
  if (now < due) return false;
  self->signals_due = now + 0.1;
  if (due == 0) return false;
  PyEval_RestoreThread(self->caller);
  self->interrupted = PyErr_CheckSignals() < 0;
  self->caller = PyEval_SaveThread();
  return self->interrupted;
}

static void native_session_destroy(PyObject *capsule) {
  native_session *self = PyCapsule_GetPointer(capsule, NATIVE_SESSION);
  satu_session_destroy(self->session);
  PyMem_Free(self);
  native_release_owner(capsule);
}

static PyObject *native_session_create(PyObject *module, PyObject *args) {
  PyObject *model_capsule, *pool_capsule;
  satu_session_options options = {.size = sizeof options};
  unsigned long long memory_limit;
  if (!PyArg_ParseTuple(args, "OiOzKd:session", &model_capsule, &options.threads, &pool_capsule, &options.executor,
                        &memory_limit, &options.timeout))
    return NULL;
  options.memory_limit = memory_limit;
  satu_model *model = PyCapsule_GetPointer(model_capsule, NATIVE_MODEL);
  if (model && pool_capsule != Py_None) options.pool = PyCapsule_GetPointer(pool_capsule, NATIVE_POOL);
  if (PyErr_Occurred()) return NULL;

  native_session *self = PyMem_Calloc(1, sizeof *self);
  if (!self) return PyErr_NoMemory();
  PyObject *capsule = native_capsule(self, NATIVE_SESSION, model_capsule, native_session_destroy);
  if (!capsule) {
    PyMem_Free(self);
    return NULL;
  }
  options.should_stop = native_session_should_stop;
  options.context = self;
  satu_error error;
  native_session_enter(self);
  PyObject *done = native_session_leave(self, satu_session_create(model, &options, &self->session, &error), &error);
  if (!done) Py_CLEAR(capsule);
  Py_XDECREF(done);
  return capsule;
}

static PyObject *native_session_call(PyObject *capsule, satu_status (*function)(satu_session *, satu_error *)) {
  native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  satu_error error;
  native_session_enter(self);
  return native_session_leave(self, function(self->session, &error), &error);
}

static PyObject *native_session_run(PyObject *module, PyObject *capsule) {
  return native_session_call(capsule, satu_session_run);
}

static PyObject *native_session_prepare(PyObject *module, PyObject *capsule) {
  return native_session_call(capsule, satu_session_prepare);
}

static PyObject *native_session_start(PyObject *module, PyObject *capsule) {
  native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  satu_error error;
  self->started = true;
  self->interrupted = false;
  const satu_status status = satu_session_start(self->session, &error);
  if (status != SATU_OK) self->started = false;
  return native_result(status, &error);
}

// Returns whether the run has ended.
static PyObject *native_session_wait(PyObject *module, PyObject *args) {
  PyObject *capsule;
  double seconds;
  if (!PyArg_ParseTuple(args, "Od:wait", &capsule, &seconds)) return NULL;
  native_session *self = PyCapsule_GetPointer(capsule, NATIVE_SESSION);
  if (!self) return NULL;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = satu_session_wait(self->session, seconds, &error);
  PyEval_RestoreThread(thread);
  if (status == SATU_RUNNING) Py_RETURN_FALSE;
  self->started = false;
  if (status == SATU_OK) Py_RETURN_TRUE;
  return native_raise(status, error.text);
}

static PyObject *native_session_cancel(PyObject *module, PyObject *capsule) {
  const native_session *self = PyCapsule_GetPointer(capsule, NATIVE_SESSION);
  if (!self) return NULL;
  satu_session_cancel(self->session);
  Py_RETURN_NONE;
}

static PyObject *native_session_set_timeout(PyObject *module, PyObject *args) {
  PyObject *capsule;
  double seconds;
  if (!PyArg_ParseTuple(args, "Od:timeout", &capsule, &seconds)) return NULL;
  const native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  satu_session_set_timeout(self->session, seconds);
  Py_RETURN_NONE;
}

static PyObject *native_session_trace(PyObject *module, PyObject *args) {
  PyObject *capsule;
  int on;
  if (!PyArg_ParseTuple(args, "Op:trace", &capsule, &on)) return NULL;
  const native_session *self = native_session_of(capsule);
  satu_error error;
  return self ? native_result(satu_session_trace(self->session, on, &error), &error) : NULL;
}

static PyObject *native_session_dump(PyObject *module, PyObject *args) {
  PyObject *capsule;
  int what;
  if (!PyArg_ParseTuple(args, "Oi:dump", &capsule, &what)) return NULL;
  const native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  const char *text;
  satu_error error;
  const satu_status status = satu_session_dump(self->session, (satu_dump)what, &text, &error);
  return status == SATU_OK ? native_text(text) : native_raise(status, error.text);
}

static PyObject *native_session_spread_state(PyObject *module, PyObject *args) {
  PyObject *capsule;
  Py_ssize_t index;
  if (!PyArg_ParseTuple(args, "On:spread_state", &capsule, &index)) return NULL;
  satu_session *session = native_idle_session(capsule);
  satu_error error;
  return session ? native_result(satu_session_spread_state(session, (size_t)index, &error), &error) : NULL;
}

static PyObject *native_session_reset(PyObject *module, PyObject *capsule) {
  return native_session_call(capsule, satu_session_reset);
}

static PyObject *native_session_select(PyObject *module, PyObject *args) {
  PyObject *capsule;
  const char *signature;
  if (!PyArg_ParseTuple(args, "Oz:select", &capsule, &signature)) return NULL;
  native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  satu_error error;
  native_session_enter(self);
  return native_session_leave(self, satu_session_select(self->session, signature, &error), &error);
}

// The caller keeps the function alive.
static PyObject *native_session_watch(PyObject *module, PyObject *args) {
  PyObject *capsule, *function;
  int all;
  if (!PyArg_ParseTuple(args, "OOp:watch", &capsule, &function, &all)) return NULL;
  native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  satu_watch_fn *callback = function == Py_None ? NULL : native_watch;
  satu_error error;
  native_session_enter(self);
  return native_session_leave(self, satu_session_watch(self->session, callback, function, all, &error), &error);
}

static PyObject *native_session_save(PyObject *module, PyObject *capsule) {
  const native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  const size_t size = satu_session_saved_size(self->session);
  PyObject *saved = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)size);
  if (!saved) return NULL;
  satu_error error;
  const satu_status status = satu_session_save(self->session, PyBytes_AsString(saved), size, &error);
  if (status == SATU_OK) return saved;
  Py_DECREF(saved);
  return native_raise(status, error.text);
}

static PyObject *native_session_restore(PyObject *module, PyObject *args) {
  PyObject *capsule, *saved;
  if (!PyArg_ParseTuple(args, "OS:restore", &capsule, &saved)) return NULL;
  native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  const char *data = PyBytes_AsString(saved);
  const size_t size = (size_t)PyBytes_Size(saved);
  satu_error error;
  native_session_enter(self);
  return native_session_leave(self, satu_session_restore(self->session, data, size, &error), &error);
}

static PyObject *native_session_tensors(PyObject *capsule, size_t (*count_of)(const satu_session *),
                                        satu_tensor *(*tensor_at)(satu_session *, size_t)) {
  const native_session *self = native_session_of(capsule);
  if (!self) return NULL;
  const size_t count = count_of(self->session);
  PyObject *tensors = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; tensors && i < count; i++) {
    PyObject *tensor = native_tensor_capsule(tensor_at(self->session, i), capsule);
    if (!tensor || PyTuple_SetItem(tensors, (Py_ssize_t)i, tensor) < 0) Py_CLEAR(tensors);
  }
  return tensors;
}

static PyObject *native_session_inputs(PyObject *module, PyObject *capsule) {
  return native_session_tensors(capsule, satu_session_input_count, satu_session_input);
}

static PyObject *native_session_outputs(PyObject *module, PyObject *capsule) {
  return native_session_tensors(capsule, satu_session_output_count, satu_session_output);
}

static PyObject *native_session_state(PyObject *module, PyObject *capsule) {
  return native_session_tensors(capsule, satu_session_state_count, satu_session_state);
}

PyMethodDef native_session_methods[] = {
    {"session_create", native_session_create, METH_VARARGS},
    {"session_run", native_session_run, METH_O},
    {"session_spread_state", native_session_spread_state, METH_VARARGS},
    {"session_reset", native_session_reset, METH_O},
    {"session_select", native_session_select, METH_VARARGS},
    {"session_watch", native_session_watch, METH_VARARGS},
    {"session_save", native_session_save, METH_O},
    {"session_restore", native_session_restore, METH_VARARGS},
    {"session_inputs", native_session_inputs, METH_O},
    {"session_outputs", native_session_outputs, METH_O},
    {"session_state", native_session_state, METH_O},
    {"session_prepare", native_session_prepare, METH_O},
    {"session_start", native_session_start, METH_O},
    {"session_wait", native_session_wait, METH_VARARGS},
    {"session_cancel", native_session_cancel, METH_O},
    {"session_set_timeout", native_session_set_timeout, METH_VARARGS},
    {"session_trace", native_session_trace, METH_VARARGS},
    {"session_dump", native_session_dump, METH_VARARGS},
    {NULL},
};
