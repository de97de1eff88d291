// Export to C, and what the interpreter needs on a board.
#include "satu/export.h"

#include "native.h"

// The source is an outline or a trainer.
static PyObject *native_export_c(PyObject *module, PyObject *args) {
  PyObject *source;
  const char *folder;
  satu_export_options options = {.size = sizeof options};
  if (!PyArg_ParseTuple(args, "Oysz:export_c", &source, &folder, &options.name, &options.signature)) return NULL;
  const bool trains = PyCapsule_IsValid(source, NATIVE_TRAINER);
  void *pointer = PyCapsule_GetPointer(source, trains ? NATIVE_TRAINER : NATIVE_OUTLINE);
  if (!pointer) return NULL;
  satu_export_sizes sizes;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = trains ? satu_trainer_export_c(pointer, folder, &options, &sizes, &error)
                                    : satu_export_c(pointer, folder, &options, &sizes, &error);
  PyEval_RestoreThread(thread);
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
  PyObject *capsule;
  satu_board_options options = {.size = sizeof options};
  if (!PyArg_ParseTuple(args, "Osznn:plan_board", &capsule, &options.target, &options.signature, &options.arena_limit,
                        &options.least_capacity))
    return NULL;
  const satu_outline *outline = PyCapsule_GetPointer(capsule, NATIVE_OUTLINE);
  if (!outline) return NULL;
  const satu_board_needs *needs;
  satu_error error;
  const satu_status status = satu_board_plan(outline, &options, &needs, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *result = Py_BuildValue(
      "nnnNN", (Py_ssize_t)needs->arena_bytes, (Py_ssize_t)needs->slow_arena_bytes, (Py_ssize_t)needs->subgraph,
      native_list(needs->row_count, (const void *)needs->rows, native_text_at),
      native_list(needs->custom_op_count, (const void *)needs->custom_ops, native_text_at));
  satu_board_needs_destroy(needs);
  return result;
}

PyMethodDef native_export_methods[] = {
    {"export_c", native_export_c, METH_VARARGS},
    {"import_state", native_import_state, METH_VARARGS},
    {"board_plan", native_board_plan, METH_VARARGS},
    {NULL},
};
