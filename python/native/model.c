// Models and thread pools.
#include "native.h"
#include "satu/convert.h"
#include "satu/outline.h"

static void native_model_destroy(PyObject *capsule) {
  satu_model_close(PyCapsule_GetPointer(capsule, NATIVE_MODEL));
  native_release_owner(capsule);
}

// `source` is an outline, or a bytes object: the model itself, or its path.
static PyObject *native_model_from(PyObject *source, bool is_path, const satu_model_options *options) {
  const satu_outline *outline =
      PyCapsule_IsValid(source, NATIVE_OUTLINE) ? PyCapsule_GetPointer(source, NATIVE_OUTLINE) : NULL;
  char *data = NULL;
  Py_ssize_t size = 0;
  if (!outline && PyBytes_AsStringAndSize(source, &data, is_path ? NULL : &size) < 0) return NULL;

  satu_model *model = NULL;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = outline   ? satu_outline_compile(outline, options, &model, &error)
                             : is_path ? satu_model_open(data, options, &model, &error)
                                       : satu_model_open_memory(data, (size_t)size, options, &model, &error);
  PyEval_RestoreThread(thread);
  if (status != SATU_OK) return native_raise(status, error.text);

  PyObject *capsule = native_capsule(model, NATIVE_MODEL, source, native_model_destroy);
  if (!capsule) satu_model_close(model);
  return capsule;
}

static PyObject *native_model_open(PyObject *module, PyObject *args) {
  PyObject *source, *entries;
  int is_path, allow_native_code;
  satu_model_options options = {.size = sizeof options};
  if (!PyArg_ParseTuple(args, "OpzzzO!pz:load", &source, &is_path, &options.backends, &options.isa, &options.precision,
                        &PyTuple_Type, &entries, &allow_native_code, &options.placement))
    return NULL;

  const Py_ssize_t count = PyTuple_Size(entries);
  satu_custom_op *ops = PyMem_Calloc((size_t)count + 1, sizeof(satu_custom_op));
  const satu_custom_op **list = (const satu_custom_op **)PyMem_Calloc((size_t)count + 1, sizeof(satu_custom_op *));
  bool ready = ops && list;
  if (!ready) PyErr_NoMemory();
  for (Py_ssize_t i = 0; ready && i < count; i++) {
    list[i] = &ops[i];
    ready = native_custom_op(PyTuple_GetItem(entries, i), &ops[i]);
  }
  options.custom_ops = list;
  options.allow_native_code = allow_native_code;
  PyObject *capsule = ready ? native_model_from(source, is_path, &options) : NULL;
  PyMem_Free((void *)list);
  PyMem_Free(ops);
  return capsule;
}

static PyObject *native_convert(PyObject *module, PyObject *args) {
  PyObject *source;
  int is_path, channels_last;
  char *output, *data;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(args, "Spyp:convert", &source, &is_path, &output, &channels_last)) return NULL;
  if (PyBytes_AsStringAndSize(source, &data, is_path ? NULL : &size) < 0) return NULL;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_convert_options options = {.size = sizeof options, .channels_last = channels_last};
  const satu_status status = satu_convert_with(is_path ? data : NULL, data, (size_t)size, output, &options, &error);
  PyEval_RestoreThread(thread);
  return native_result(status, &error);
}

static PyObject *native_model_isa(PyObject *module, PyObject *capsule) {
  const satu_model *model = PyCapsule_GetPointer(capsule, NATIVE_MODEL);
  return model ? native_text(satu_model_isa(model)) : NULL;
}

static PyObject *native_signature_at(const void *model, size_t index) {
  return native_text(satu_model_signature_name(model, index));
}

static PyObject *native_model_signatures(PyObject *module, PyObject *capsule) {
  const satu_model *model = PyCapsule_GetPointer(capsule, NATIVE_MODEL);
  return model ? native_list(satu_model_signature_count(model), model, native_signature_at) : NULL;
}

static PyObject *native_model_config(PyObject *module, PyObject *args) {
  PyObject *capsule;
  const char *key;
  if (!PyArg_ParseTuple(args, "Os:config", &capsule, &key)) return NULL;
  const satu_model *model = PyCapsule_GetPointer(capsule, NATIVE_MODEL);
  return model ? native_text(satu_model_config(model, key)) : NULL;
}

// (path, bytes), or None past the last file.
static PyObject *native_model_file(PyObject *module, PyObject *args) {
  PyObject *capsule;
  Py_ssize_t index;
  if (!PyArg_ParseTuple(args, "On:file", &capsule, &index)) return NULL;
  const satu_model *model = PyCapsule_GetPointer(capsule, NATIVE_MODEL);
  if (!model) return NULL;
  satu_model_file file;
  satu_error error;
  const satu_status status = satu_model_get_file(model, (size_t)index, &file, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  if (!file.path) Py_RETURN_NONE;
  return Py_BuildValue("NN", native_text(file.path), PyBytes_FromStringAndSize(file.data, (Py_ssize_t)file.size));
}

static void native_pool_destroy(PyObject *capsule) { satu_pool_destroy(PyCapsule_GetPointer(capsule, NATIVE_POOL)); }

static PyObject *native_pool_create(PyObject *module, PyObject *args) {
  satu_pool_options options = {.size = sizeof options};
  if (!PyArg_ParseTuple(args, "ii:Pool", &options.threads, &options.spin_microseconds)) return NULL;
  satu_pool *pool = NULL;
  satu_error error;
  const satu_status status = satu_pool_create(&options, &pool, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *capsule = PyCapsule_New(pool, NATIVE_POOL, native_pool_destroy);
  if (!capsule) satu_pool_destroy(pool);
  return capsule;
}

PyMethodDef native_model_methods[] = {
    {"model_open", native_model_open, METH_VARARGS},
    {"convert", native_convert, METH_VARARGS, NULL},
    {"model_isa", native_model_isa, METH_O},
    {"model_signatures", native_model_signatures, METH_O},
    {"model_config", native_model_config, METH_VARARGS},
    {"model_file", native_model_file, METH_VARARGS},
    {"pool_create", native_pool_create, METH_VARARGS},
    {NULL},
};
