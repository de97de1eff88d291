// The module's entry point, and what its parts share.
#include "native.h"

#include <string.h>

PyObject *native_text(const char *text) {
  if (!text) Py_RETURN_NONE;
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *native_list(size_t count, const void *items, native_item_fn *convert) {
  PyObject *tuple = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; tuple && i < count; i++) {
    PyObject *item = convert(items, i);
    if (!item || PyTuple_SetItem(tuple, (Py_ssize_t)i, item) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

PyObject *native_text_at(const void *items, size_t index) { return native_text(((const char *const *)items)[index]); }

PyObject *native_int32_at(const void *items, size_t index) { return PyLong_FromLong(((const int32_t *)items)[index]); }

PyObject *native_int64_at(const void *items, size_t index) {
  return PyLong_FromLongLong(((const int64_t *)items)[index]);
}

PyObject *native_raise(satu_status status, const char *text) {
  PyObject *errors = PyImport_ImportModule("satu._error");
  if (!errors) return NULL;
  PyObject *exception = PyObject_CallMethod(errors, "from_native", "Ni", native_text(text), (int)status);
  if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
  Py_XDECREF(exception);
  Py_DECREF(errors);
  return NULL;
}

PyObject *native_result(satu_status status, const satu_error *error) {
  if (status != SATU_OK) return native_raise(status, error->text);
  Py_RETURN_NONE;
}

PyObject *native_capsule(void *pointer, const char *kind, PyObject *owner, PyCapsule_Destructor destroy) {
  PyObject *capsule = PyCapsule_New(pointer, kind, destroy);
  if (capsule) PyCapsule_SetContext(capsule, Py_XNewRef(owner));
  return capsule;
}

void native_release_owner(PyObject *capsule) { Py_DecRef(PyCapsule_GetContext(capsule)); }

static PyModuleDef native_module = {PyModuleDef_HEAD_INIT, .m_name = "satu._native"};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
  PyObject *module = PyModule_Create(&native_module);
  if (!module) return NULL;
  if (PyModule_AddFunctions(module, native_model_methods) < 0 ||
      PyModule_AddFunctions(module, native_outline_methods) < 0 ||
      PyModule_AddFunctions(module, native_session_methods) < 0 ||
      PyModule_AddFunctions(module, native_text_methods) < 0 ||
      PyModule_AddFunctions(module, native_tensor_methods) < 0 ||
      PyModule_AddFunctions(module, native_image_methods) < 0 ||
      PyModule_AddFunctions(module, native_tokenizer_methods) < 0 ||
      PyModule_AddFunctions(module, native_template_methods) < 0 ||
      PyModule_AddFunctions(module, native_quantize_methods) < 0 ||
      PyModule_AddFunctions(module, native_audio_methods) < 0 ||
      PyModule_AddFunctions(module, native_trainer_methods) < 0 ||
      PyModule_AddFunctions(module, native_inspect_methods) < 0 ||
      PyModule_AddFunctions(module, native_export_methods) < 0 ||
      PyModule_AddStringConstant(module, "version", satu_version()) < 0) {
    Py_DECREF(module);
    return NULL;
  }
  return module;
}
