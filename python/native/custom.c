// Custom operators whose callbacks are Python functions of (inputs, outputs, options) that return a failure's text.
#include "native.h"

enum { NATIVE_RUN_SLOT = 1, NATIVE_INFER_SLOT = 2 }; // In an operator's tuple.

PyObject *native_lend_tensors(satu_tensor *const *tensors, size_t count) {
  PyObject *capsules = PyTuple_New((Py_ssize_t)count);
  for (size_t i = 0; capsules && i < count; i++) {
    PyObject *capsule = native_tensor_capsule(tensors[i], NULL);
    if (!capsule || PyTuple_SetItem(capsules, (Py_ssize_t)i, capsule) < 0) Py_CLEAR(capsules);
  }
  return capsules;
}

void native_take_back_tensors(PyObject *capsules) {
  if (!capsules) return;
  for (Py_ssize_t i = 0; i < PyTuple_Size(capsules); i++) native_tensor_expire(PyTuple_GetItem(capsules, i));
  Py_DECREF(capsules);
}

satu_status native_callback_status(PyObject *failure, satu_error *error) {
  const satu_status status = failure == Py_None ? SATU_OK : SATU_BAD_DATA;
  if (status != SATU_OK) {
    const char *text = failure ? PyUnicode_AsUTF8AndSize(failure, NULL) : NULL;
    PyOS_snprintf(error->text, sizeof error->text, "%s", text ? text : "the Python callback was interrupted");
    PyErr_Clear();
  }
  Py_XDECREF(failure);
  return status;
}

static satu_status native_call_back(PyObject *entry, Py_ssize_t slot, const satu_custom_call *call, satu_error *error) {
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *inputs = native_lend_tensors(call->inputs, call->input_count);
  PyObject *outputs = native_lend_tensors(call->outputs, call->output_count);
  PyObject *options = PyBytes_FromStringAndSize(call->options, (Py_ssize_t)call->options_size);
  PyObject *failure = NULL;
  if (inputs && outputs && options)
    failure = PyObject_CallFunctionObjArgs(PyTuple_GetItem(entry, slot), inputs, outputs, options, NULL);

  const satu_status status = native_callback_status(failure, error);
  Py_XDECREF(options);
  native_take_back_tensors(outputs);
  native_take_back_tensors(inputs);
  PyGILState_Release(gil);
  return status;
}

static satu_status native_custom_run(void *entry, const satu_custom_call *call, satu_error *error) {
  return native_call_back(entry, NATIVE_RUN_SLOT, call, error);
}

static satu_status native_custom_infer(void *entry, const satu_custom_call *call, satu_error *error) {
  return native_call_back(entry, NATIVE_INFER_SLOT, call, error);
}

bool native_custom_op(PyObject *entry, satu_custom_op *op) {
  PyObject *run, *infer;
  *op = (satu_custom_op){.size = sizeof *op, .context = entry, .run = native_custom_run};
  if (!PyArg_ParseTuple(entry, "sOO:CustomOp", &op->name, &run, &infer)) return false;
  if (infer != Py_None) op->infer = native_custom_infer;
  return true;
}
