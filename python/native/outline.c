// Outlines, and the addresses behind the views of satu.lite.
#include "satu/outline.h"

#include "native.h"

static void native_outline_destroy(PyObject *capsule) {
  satu_outline_close(PyCapsule_GetPointer(capsule, NATIVE_OUTLINE));
  native_release_owner(capsule);
}

// `args` is (bytes, whether they are a path).
static PyObject *native_outline_open(PyObject *module, PyObject *args) {
  PyObject *source;
  int is_path;
  char *data = NULL;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(args, "Sp:outline", &source, &is_path)) return NULL;
  if (PyBytes_AsStringAndSize(source, &data, is_path ? NULL : &size) < 0) return NULL;
  satu_outline *outline;
  satu_error error;
  const satu_status status = is_path ? satu_outline_open(data, &outline, &error)
                                     : satu_outline_open_memory(data, (size_t)size, &outline, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *capsule = native_capsule(outline, NATIVE_OUTLINE, source, native_outline_destroy);
  if (!capsule) satu_outline_close(outline);
  return capsule;
}

static PyObject *native_int_at(const void *items, size_t index) { return PyLong_FromLong(((const int *)items)[index]); }
static PyObject *native_outline_indices(satu_outline_list list) {
  return native_list(list.count, list.indices, native_int_at);
}

// The four below take (outline, index) or (outline, graph, index), and give None for an index out of range.
static const satu_outline *native_outline_parse(PyObject *args, size_t indices[2]) {
  PyObject *capsule;
  Py_ssize_t first = 0, second = 0;
  if (!PyArg_ParseTuple(args, "On|n", &capsule, &first, &second)) return NULL;
  indices[0] = (size_t)first;
  indices[1] = (size_t)second;
  return PyCapsule_GetPointer(capsule, NATIVE_OUTLINE);
}

static PyObject *native_outline_entry(PyObject *module, PyObject *args) {
  size_t at[2];
  const satu_outline *outline = native_outline_parse(args, at);
  if (!outline) return NULL;
  const satu_outline_entry *entry = satu_outline_get_entry(outline, at[0]);
  if (!entry) Py_RETURN_NONE;
  const satu_outline_graph *graph = satu_outline_get_graph(outline, entry->graph);
  return Py_BuildValue("NnNN", native_text(entry->signature), (Py_ssize_t)entry->graph,
                       native_list(graph->inputs.count, (const void *)entry->input_aliases, native_text_at),
                       native_list(graph->outputs.count, (const void *)entry->output_aliases, native_text_at));
}

static PyObject *native_outline_graph(PyObject *module, PyObject *args) {
  size_t at[2];
  const satu_outline *outline = native_outline_parse(args, at);
  if (!outline) return NULL;
  const satu_outline_graph *graph = satu_outline_get_graph(outline, at[0]);
  if (!graph) Py_RETURN_NONE;
  return Py_BuildValue("nNN", (Py_ssize_t)graph->tensor_count, native_outline_indices(graph->inputs),
                       native_outline_indices(graph->outputs));
}

// The tensor's handle does not keep the outline alive.
static PyObject *native_outline_tensor(PyObject *module, PyObject *args) {
  size_t at[2];
  const satu_outline *outline = native_outline_parse(args, at);
  if (!outline) return NULL;
  const satu_outline_tensor *tensor = satu_outline_get_tensor(outline, at[0], at[1]);
  if (!tensor) Py_RETURN_NONE;
  return Py_BuildValue("NIiN", native_tensor_capsule(tensor->tensor, NULL), tensor->open_dims, tensor->state,
                       PyBool_FromLong(tensor->constant));
}

static PyObject *native_outline_operator(PyObject *module, PyObject *args) {
  size_t at[2];
  const satu_outline *outline = native_outline_parse(args, at);
  if (!outline) return NULL;
  const satu_outline_operator *op = satu_outline_get_operator(outline, at[0], at[1]);
  if (!op) Py_RETURN_NONE;
  return Py_BuildValue("NiNN", native_text(op->name), op->index, native_outline_indices(op->inputs),
                       native_outline_indices(op->outputs));
}

static PyObject *native_tensor_address(PyObject *module, PyObject *capsule) {
  satu_tensor *tensor = PyCapsule_GetPointer(capsule, NATIVE_TENSOR);
  return tensor ? PyLong_FromVoidPtr(satu_tensor_data(tensor)) : NULL;
}

PyMethodDef native_outline_methods[] = {
    {"outline_open", native_outline_open, METH_VARARGS},
    {"outline_entry", native_outline_entry, METH_VARARGS},
    {"outline_graph", native_outline_graph, METH_VARARGS},
    {"outline_tensor", native_outline_tensor, METH_VARARGS},
    {"outline_operator", native_outline_operator, METH_VARARGS},
    {"tensor_address", native_tensor_address, METH_O},
    {NULL},
};
