// Export to C, and what the interpreter needs on a board.
#include "satu/export.h"

#include "native.h"

// From a tuple of (name, kept bytes, scratch bytes), to be freed with PyMem_Free.
static satu_board_custom_op *native_board_custom_ops(PyObject *tuple, size_t *count) {
  *count = (size_t)PyTuple_Size(tuple);
  satu_board_custom_op *ops = PyMem_Calloc(*count + 1, sizeof *ops);
  if (!ops) PyErr_NoMemory();
  for (size_t i = 0; ops && i < *count; i++) {
    if (PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "snn:custom_ops", &ops[i].name, &ops[i].kept_bytes,
                         &ops[i].scratch_bytes))
      continue;
    PyMem_Free(ops);
    return NULL;
  }
  return ops;
}

static PyObject *native_open_size_at(const void *sizes, size_t index) {
  const satu_open_size *open = (const satu_open_size *)sizes + index;
  return Py_BuildValue("iin", open->subgraph, open->node, (Py_ssize_t)open->capacity);
}

// The source is an outline or a trainer.
static PyObject *native_export_c(PyObject *module, PyObject *args) {
  PyObject *source, *custom;
  const char *folder;
  satu_export_options options = {.size = sizeof options};
  if (!PyArg_ParseTuple(args, "OyszO!:export_c", &source, &folder, &options.name, &options.signature, &PyTuple_Type,
                        &custom))
    return NULL;
  const bool trains = PyCapsule_IsValid(source, NATIVE_TRAINER);
  void *pointer = PyCapsule_GetPointer(source, trains ? NATIVE_TRAINER : NATIVE_OUTLINE);
  if (!pointer) return NULL;
  options.custom_ops = native_board_custom_ops(custom, &options.custom_op_count);
  if (!options.custom_ops) return NULL;
  satu_export_sizes sizes;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = trains ? satu_trainer_export_c(pointer, folder, &options, &sizes, &error)
                                    : satu_export_c(pointer, folder, &options, &sizes, &error);
  PyEval_RestoreThread(thread);
  PyMem_Free((void *)options.custom_ops);
  if (status != SATU_OK) return native_raise(status, error.text);
  return Py_BuildValue("nn", (Py_ssize_t)sizes.arena_bytes, (Py_ssize_t)sizes.state_bytes);
}

static PyObject *native_import_state(PyObject *module, PyObject *args) {
  PyObject *capsule;
  const char *data;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(args, "Oy#:import_state", &capsule, &data, &size)) return NULL;
  satu_trainer *trainer = PyCapsule_GetPointer(capsule, NATIVE_TRAINER);
  if (!trainer) return NULL;
  int version;
  satu_error error;
  const satu_status status = satu_trainer_import_state(trainer, data, (size_t)size, &version, &error);
  return status == SATU_OK ? PyLong_FromLong(version) : native_raise(status, error.text);
}

static PyObject *native_board_plan(PyObject *module, PyObject *args) {
  PyObject *capsule, *custom;
  satu_board_options options = {.size = sizeof options};
  if (!PyArg_ParseTuple(args, "OsznnO!:plan_board", &capsule, &options.target, &options.signature, &options.arena_limit,
                        &options.least_capacity, &PyTuple_Type, &custom))
    return NULL;
  const satu_outline *outline = PyCapsule_GetPointer(capsule, NATIVE_OUTLINE);
  if (!outline) return NULL;
  options.custom_ops = native_board_custom_ops(custom, &options.custom_op_count);
  if (!options.custom_ops) return NULL;
  const satu_board_needs *needs;
  satu_error error;
  const satu_status status = satu_board_plan(outline, &options, &needs, &error);
  PyMem_Free((void *)options.custom_ops);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *result = Py_BuildValue("nnnNNN", (Py_ssize_t)needs->arena_bytes, (Py_ssize_t)needs->slow_arena_bytes,
                                   (Py_ssize_t)needs->subgraph,
                                   native_list(needs->row_count, (const void *)needs->rows, native_text_at),
                                   native_list(needs->custom_op_count, (const void *)needs->custom_ops, native_text_at),
                                   native_list(needs->open_size_count, needs->open_sizes, native_open_size_at));
  satu_board_needs_destroy(needs);
  return result;
}

PyMethodDef native_export_methods[] = {
    {"export_c", native_export_c, METH_VARARGS},
    {"import_state", native_import_state, METH_VARARGS},
    {"board_plan", native_board_plan, METH_VARARGS},
    {NULL},
};
