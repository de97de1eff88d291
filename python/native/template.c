// Chat templates. The GIL stays held, so one thread at a time renders.
#include "satu/template.h"

#include "native.h"

#define NATIVE_TEMPLATE "satu.template"

static void native_template_destroy(PyObject *capsule) {
  satu_template_destroy(PyCapsule_GetPointer(capsule, NATIVE_TEMPLATE));
}

static PyObject *native_template_parse(PyObject *module, PyObject *args) {
  const char *source;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(args, "y#:template_parse", &source, &size)) return NULL;
  satu_template *parsed;
  satu_error error;
  const satu_status status = satu_template_parse(source, (size_t)size, &parsed, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *capsule = PyCapsule_New(parsed, NATIVE_TEMPLATE, native_template_destroy);
  if (!capsule) satu_template_destroy(parsed);
  return capsule;
}

static PyObject *native_template_render(PyObject *module, PyObject *args) {
  PyObject *capsule;
  const char *variables, *text;
  if (!PyArg_ParseTuple(args, "Oy:template_render", &capsule, &variables)) return NULL;
  satu_template *parsed = PyCapsule_GetPointer(capsule, NATIVE_TEMPLATE);
  if (!parsed) return NULL;
  size_t size;
  satu_error error;
  const satu_status status = satu_template_render(parsed, variables, &text, &size, &error);
  return status == SATU_OK ? PyBytes_FromStringAndSize(text, (Py_ssize_t)size) : native_raise(status, error.text);
}

PyMethodDef native_template_methods[] = {
    {"template_parse", native_template_parse, METH_VARARGS},
    {"template_render", native_template_render, METH_VARARGS},
    {NULL},
};
