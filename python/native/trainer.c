// Trainers. The Python class checks the arrays and holds a lock; every call that can take long releases the GIL.
#include "native.h"

#include <string.h>
#include <time.h>

#include "satu/train.h"

// Runs a call of train.h without the GIL, and returns from the function. The call may name `error`.
#define NATIVE_RETURN_RELEASED(call)             \
  do {                                           \
    satu_error error;                            \
    PyThreadState *thread = PyEval_SaveThread(); \
    const satu_status status = (call);           \
    PyEval_RestoreThread(thread);                \
    return native_result(status, &error);        \
  } while (0)

// For "O&".
static int native_trainer_of(PyObject *capsule, void *trainer) {
  return (*(void **)trainer = PyCapsule_GetPointer(capsule, NATIVE_TRAINER)) != NULL;
}

static void native_trainer_destroy(PyObject *capsule) {
  satu_trainer_close(PyCapsule_GetPointer(capsule, NATIVE_TRAINER));
  native_release_owner(capsule);
}

static PyObject *native_trainer_open(PyObject *module, PyObject *args) {
  PyObject *source;
  int is_path;
  char *data;
  Py_ssize_t size = 0;
  satu_model_options options = {.size = sizeof options};
  if (!PyArg_ParseTuple(args, "Spzz:Trainer", &source, &is_path, &options.backends, &options.isa) ||
      PyBytes_AsStringAndSize(source, &data, is_path ? NULL : &size) < 0)
    return NULL;
  satu_trainer *trainer;
  satu_error error;
  const satu_status status = is_path ? satu_trainer_open(data, &options, &trainer, &error)
                                     : satu_trainer_open_memory(data, (size_t)size, &options, &trainer, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *capsule = native_capsule(trainer, NATIVE_TRAINER, source, native_trainer_destroy);
  if (!capsule) satu_trainer_close(trainer);
  return capsule;
}

// A NULL-terminated list of the texts in a tuple of bytes, to be freed with PyMem_Free.
static const char **native_trainer_texts(PyObject *tuple) {
  const char **list = (const char **)PyMem_Calloc((size_t)PyTuple_Size(tuple) + 1, sizeof *list);
  if (!list) PyErr_NoMemory();
  for (Py_ssize_t i = 0; list && i < PyTuple_Size(tuple); i++) {
    if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char **)&list[i], NULL) == 0) continue;
    PyMem_Free((void *)list);
    return NULL;
  }
  return list;
}

static PyObject *native_trainer_replace_head(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  PyObject *tuple;
  if (!PyArg_ParseTuple(args, "O&O!", native_trainer_of, &trainer, &PyTuple_Type, &tuple)) return NULL;
  const char **labels = native_trainer_texts(tuple);
  if (!labels) return NULL;
  satu_error error;
  const satu_status status = satu_trainer_replace_head(trainer, labels, (size_t)PyTuple_Size(tuple), &error);
  PyMem_Free((void *)labels);
  return native_result(status, &error);
}

// The shape is the bytes of an array of int64.
static PyObject *native_trainer_shape_input(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  Py_ssize_t index, size;
  const char *bytes;
  int64_t dims[SATU_MAX_RANK] = {0};
  if (!PyArg_ParseTuple(args, "O&ny#", native_trainer_of, &trainer, &index, &bytes, &size)) return NULL;
  if ((size_t)size > sizeof dims) return native_raise(SATU_INVALID_ARGUMENT, "a tensor has at most 8 dimensions");
  memcpy(dims, bytes, (size_t)size);
  NATIVE_RETURN_RELEASED(satu_trainer_shape_input(trainer, (size_t)index, (int)(size / 8), dims, &error));
}

// The operators are None or the bytes of an array of int32.
static PyObject *native_trainer_prepare(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  satu_train_options o = {.size = sizeof o};
  PyObject *tuple;
  Py_ssize_t operator_bytes;
  if (!PyArg_ParseTuple(args, "O&(iiiiifffff)iO!z#", native_trainer_of, &trainer, &o.batch_size, &o.threads, &o.loss,
                        &o.reduction, &o.optimizer, &o.learning_rate, &o.momentum, &o.beta1, &o.beta2, &o.epsilon,
                        &o.last_layers, &PyTuple_Type, &tuple, &o.operators, &operator_bytes))
    return NULL;
  o.operator_count = (size_t)operator_bytes / sizeof(int32_t);
  o.names = native_trainer_texts(tuple);
  if (!o.names) return NULL;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = satu_trainer_prepare(trainer, &o, &error);
  PyEval_RestoreThread(thread);
  PyMem_Free((void *)o.names);
  return native_result(status, &error);
}

static PyObject *native_trainer_options(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  int stored;
  if (!PyArg_ParseTuple(args, "O&p", native_trainer_of, &trainer, &stored)) return NULL;
  const satu_train_options *o = stored ? satu_trainer_stored_options(trainer) : satu_trainer_options(trainer);
  if (!o) Py_RETURN_NONE;
  return Py_BuildValue("(iiiiifffff)y#", o->batch_size, o->threads, o->loss, o->reduction, o->optimizer,
                       (double)o->learning_rate, (double)o->momentum, (double)o->beta1, (double)o->beta2,
                       (double)o->epsilon, o->operators, (Py_ssize_t)(o->operator_count * sizeof(int32_t)));
}

// Lists the inputs, targets, outputs, weights or gradients. The capsules do not keep the trainer alive.
static PyObject *native_trainer_tensors(PyObject *module, PyObject *args) {
  static satu_tensor *(*const getters[])(satu_trainer *, size_t) = {
      satu_trainer_input, satu_trainer_target, satu_trainer_output, satu_trainer_weight, satu_trainer_gradient};
  satu_trainer *trainer;
  unsigned char kind;
  if (!PyArg_ParseTuple(args, "O&b", native_trainer_of, &trainer, &kind)) return NULL;
  PyObject *list = PyList_New(0);
  for (size_t i = 0; list && kind < sizeof getters / sizeof *getters && getters[kind](trainer, i); i++) {
    PyObject *capsule = native_tensor_capsule(getters[kind](trainer, i), NULL);
    if (!capsule || PyList_Append(list, capsule) < 0) Py_CLEAR(list);
    Py_XDECREF(capsule);
  }
  return list;
}

// Gives the summed loss and the mean accuracy.
static PyObject *native_trainer_run(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  Py_ssize_t samples;
  int learns;
  if (!PyArg_ParseTuple(args, "O&np", native_trainer_of, &trainer, &samples, &learns)) return NULL;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = (learns ? satu_trainer_step : satu_trainer_evaluate)(trainer, (size_t)samples, &error);
  PyEval_RestoreThread(thread);
  if (status != SATU_OK) return native_raise(status, error.text);
  const size_t outputs = satu_trainer_output_count(trainer);
  double loss = 0, accuracy = 0;
  for (size_t i = 0; i < outputs; i++) {
    loss += satu_trainer_loss(trainer, i);
    accuracy += satu_trainer_accuracy(trainer, i) / (double)outputs;
  }
  return Py_BuildValue("dd", loss, accuracy);
}

// Gives the count of steps, the memory by use, and the epochs.
static PyObject *native_trainer_status(PyObject *module, PyObject *capsule) {
  satu_trainer *trainer;
  if (!native_trainer_of(capsule, (void *)&trainer)) return NULL;
  const size_t count = satu_trainer_epoch_count(trainer);
  PyObject *epochs = PyList_New(0);
  for (size_t i = 0; epochs && i < count; i++) {
    const satu_epoch *e = satu_trainer_epoch(trainer, i);
    PyObject *figures = Py_BuildValue("dddd", e->loss, e->accuracy, e->validation_loss, e->validation_accuracy);
    if (!figures || PyList_Append(epochs, figures) < 0) Py_CLEAR(epochs);
    Py_XDECREF(figures);
  }
  Py_ssize_t bytes[4];
  for (int use = 0; use < 4; use++) bytes[use] = (Py_ssize_t)satu_trainer_memory(trainer, (satu_memory_use)use);
  return Py_BuildValue("K(nnnn)N", (unsigned long long)satu_trainer_step_count(trainer), bytes[0], bytes[1], bytes[2],
                       bytes[3], epochs);
}

static PyObject *native_trainer_set_rate(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  float rate;
  if (!PyArg_ParseTuple(args, "O&f", native_trainer_of, &trainer, &rate)) return NULL;
  NATIVE_RETURN_RELEASED(satu_trainer_set_learning_rate(trainer, rate, &error));
}

static PyObject *native_trainer_checkpoint(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  const char *path;
  int restores;
  if (!PyArg_ParseTuple(args, "O&yp", native_trainer_of, &trainer, &path, &restores)) return NULL;
  NATIVE_RETURN_RELEASED((restores ? satu_trainer_restore : satu_trainer_save)(trainer, path, &error));
}

static PyObject *native_trainer_export(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  const char *path;
  int settings;
  if (!PyArg_ParseTuple(args, "O&yp", native_trainer_of, &trainer, &path, &settings)) return NULL;
  NATIVE_RETURN_RELEASED(satu_trainer_export(trainer, path, settings ? SATU_EXPORT_SETTINGS : 0, &error));
}

static PyObject *native_trainer_describe_input(PyObject *module, PyObject *args) {
  satu_trainer *trainer;
  Py_ssize_t index;
  satu_image_options o = {.size = sizeof o};
  int bgr;
  if (!PyArg_ParseTuple(args, "O&n(fff)(fff)iip(bbb)", native_trainer_of, &trainer, &index, &o.mean[0], &o.mean[1],
                        &o.mean[2], &o.std[0], &o.std[1], &o.std[2], &o.fit, &o.layout, &bgr, &o.bars[0], &o.bars[1],
                        &o.bars[2]))
    return NULL;
  o.bgr = bgr;
  NATIVE_RETURN_RELEASED(satu_trainer_describe_input(trainer, (size_t)index, &o, &error));
}

typedef struct {
  satu_trainer *trainer;
  Py_buffer *arrays; // The inputs and the targets for training, then the same for validation.
  size_t inputs, ports, samples;
  PyObject *callback;
  PyThreadState *thread;
  int64_t checked_ms; // For signals.
} native_fit;

// An array with fewer bytes to a sample than its tensor holds int32 classes, which become rows of zeros with a one.
static satu_status native_fit_load(void *context, size_t sample, void *const *inputs, void *const *targets,
                                   satu_error *error) {
  const native_fit *fit = context;
  const bool validates = sample >= fit->samples;
  for (size_t i = 0; i < fit->ports; i++) {
    const Py_buffer *array = &fit->arrays[validates * fit->ports + i];
    const bool is_input = i < fit->inputs;
    const satu_tensor *tensor =
        is_input ? satu_trainer_input(fit->trainer, i) : satu_trainer_target(fit->trainer, i - fit->inputs);
    const size_t given = (size_t)(array->len / array->shape[0]);
    const size_t bytes = satu_tensor_bytes(tensor) / (size_t)satu_tensor_dims(tensor)[0];
    const void *from = (const char *)array->buf + (sample - validates * fit->samples) * given;
    void *to = is_input ? inputs[i] : targets[i - fit->inputs];
    if (given >= bytes) {
      memcpy(to, from, bytes);
      continue;
    }
    memset(to, 0, bytes);
    for (size_t row = 0, columns = bytes / given; row < given / sizeof(uint32_t); row++)
      if (((const uint32_t *)from)[row] < columns) ((float *)to)[row * columns + ((const uint32_t *)from)[row]] = 1;
  }
  return SATU_OK;
}

// Taking the GIL can wait on other threads, so without a callback it is taken only now and then.
static bool native_fit_progress(void *context, satu_phase phase, size_t done, size_t total) {
  native_fit *fit = context;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
  if (fit->callback == Py_None && ms - fit->checked_ms < 50) return true;
  fit->checked_ms = ms;
  PyEval_RestoreThread(fit->thread);
  bool goes_on = PyErr_CheckSignals() == 0;
  if (goes_on && fit->callback != Py_None) {
    PyObject *result = PyObject_CallFunction(fit->callback, "inn", (int)phase, (Py_ssize_t)done, (Py_ssize_t)total);
    goes_on = result && result != Py_False;
    Py_XDECREF(result);
  }
  fit->thread = PyEval_SaveThread();
  return goes_on;
}

static PyObject *native_fit_run(native_fit *fit, satu_fit_options *o, bool validates) {
  o->samples = fit->samples = (size_t)fit->arrays[0].shape[0];
  o->validation_samples = validates ? (size_t)fit->arrays[fit->ports].shape[0] : 0;
  satu_error error;
  fit->thread = PyEval_SaveThread();
  const satu_status status = satu_trainer_fit(fit->trainer, o, &error);
  PyEval_RestoreThread(fit->thread);
  if (status != SATU_OK) PyErr_Clear(); // That the checkpoint was not saved matters more than what stopped the run.
  return PyErr_Occurred() ? NULL : native_result(status, &error);
}

static PyObject *native_trainer_fit(PyObject *module, PyObject *args) {
  native_fit fit = {0};
  satu_fit_options o = {sizeof o, .load = native_fit_load, .progress = native_fit_progress, .context = &fit};
  PyObject *tuple;
  unsigned long long seed;
  unsigned long long cache_bytes;
  int in_order, cache_features, restart;
  Py_ssize_t path_length;
  if (!PyArg_ParseTuple(args, "O&O!OiKppz#dKp", native_trainer_of, &fit.trainer, &PyTuple_Type, &tuple, &fit.callback,
                        &o.epochs, &seed, &in_order, &cache_features, &o.checkpoint, &path_length,
                        &o.checkpoint_seconds, &cache_bytes, &restart))
    return NULL;
  o.seed = seed;
  o.cache_bytes = cache_bytes;
  o.restart = restart;
  o.in_order = in_order;
  o.cache_features = cache_features;
  fit.inputs = satu_trainer_input_count(fit.trainer);
  fit.ports = fit.inputs + satu_trainer_output_count(fit.trainer);
  const size_t count = (size_t)PyTuple_Size(tuple);
  fit.arrays = PyMem_Calloc(count + 1, sizeof *fit.arrays);
  if (!fit.arrays) return PyErr_NoMemory();
  size_t held = 0;
  while (held < count && PyObject_GetBuffer(PyTuple_GetItem(tuple, (Py_ssize_t)held), &fit.arrays[held], PyBUF_ND) == 0)
    held++;
  PyObject *result = held == count ? native_fit_run(&fit, &o, count > fit.ports) : NULL;
  while (held > 0) PyBuffer_Release(&fit.arrays[--held]);
  PyMem_Free(fit.arrays);
  return result;
}

PyMethodDef native_trainer_methods[] = {
    {"trainer_open", native_trainer_open, METH_VARARGS},
    {"trainer_replace_head", native_trainer_replace_head, METH_VARARGS},
    {"trainer_shape_input", native_trainer_shape_input, METH_VARARGS},
    {"trainer_prepare", native_trainer_prepare, METH_VARARGS},
    {"trainer_options", native_trainer_options, METH_VARARGS},
    {"trainer_tensors", native_trainer_tensors, METH_VARARGS},
    {"trainer_run", native_trainer_run, METH_VARARGS},
    {"trainer_status", native_trainer_status, METH_O},
    {"trainer_set_rate", native_trainer_set_rate, METH_VARARGS},
    {"trainer_checkpoint", native_trainer_checkpoint, METH_VARARGS},
    {"trainer_export", native_trainer_export, METH_VARARGS},
    {"trainer_describe_input", native_trainer_describe_input, METH_VARARGS},
    {"trainer_fit", native_trainer_fit, METH_VARARGS},
    {NULL},
};
