// Tensors. Data crosses through the buffer protocol, so the extension does not depend on NumPy's version.
#include "native.h"

PyObject *native_tensor_capsule(satu_tensor *tensor, PyObject *session) {
  if (!tensor) Py_RETURN_NONE;
  return native_capsule(tensor, NATIVE_TENSOR, session, native_release_owner);
}

void native_tensor_expire(PyObject *capsule) {
  if (PyCapsule_CheckExact(capsule)) PyCapsule_SetName(capsule, "satu.expired");
}

satu_tensor *native_tensor_of(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, NATIVE_TENSOR)) {
    native_raise(SATU_INVALID_ARGUMENT, "a custom operator's tensors are valid only during its call");
    return NULL;
  }
  PyObject *session = PyCapsule_GetContext(capsule);
  if (session && !native_idle_session(session)) return NULL;
  return PyCapsule_GetPointer(capsule, NATIVE_TENSOR);
}

static PyObject *native_tensor_describe(PyObject *module, PyObject *capsule) {
  const satu_tensor *tensor = native_tensor_of(capsule);
  if (!tensor) return NULL;
  return Py_BuildValue("NNs", native_text(satu_tensor_name(tensor)), native_text(satu_tensor_alias(tensor)),
                       satu_type_name(satu_tensor_type(tensor)));
}

static PyObject *native_scale_at(const void *tensor, size_t index) {
  return Py_BuildValue("dL", (double)satu_tensor_scale(tensor, index),
                       (long long)satu_tensor_zero_point(tensor, index));
}

// Returns (axis, ((scale, zero point), ...)).
static PyObject *native_tensor_quantization(PyObject *module, PyObject *capsule) {
  const satu_tensor *tensor = native_tensor_of(capsule);
  if (!tensor) return NULL;
  PyObject *pairs = native_list(satu_tensor_scale_count(tensor), tensor, native_scale_at);
  return Py_BuildValue("iN", satu_tensor_scale_axis(tensor), pairs);
}

static PyObject *native_tensor_shape(PyObject *module, PyObject *capsule) {
  const satu_tensor *tensor = native_tensor_of(capsule);
  if (!tensor) return NULL;
  const int rank = satu_tensor_rank(tensor);
  if (rank < 0) Py_RETURN_NONE;
  return native_list((size_t)rank, satu_tensor_dims(tensor), native_int64_at);
}

static PyObject *native_tensor_bytes(PyObject *module, PyObject *capsule) {
  const satu_tensor *tensor = native_tensor_of(capsule);
  return tensor ? PyLong_FromSize_t(satu_tensor_bytes(tensor)) : NULL;
}

static PyObject *native_tensor_resize(PyObject *module, PyObject *args) {
  PyObject *capsule, *shape;
  if (!PyArg_ParseTuple(args, "OO!:resize", &capsule, &PyTuple_Type, &shape)) return NULL;
  const Py_ssize_t rank = PyTuple_Size(shape);
  if (rank > SATU_MAX_RANK) return native_raise(SATU_INVALID_ARGUMENT, "a tensor has at most 8 dimensions");
  int64_t dims[SATU_MAX_RANK] = {0};
  for (Py_ssize_t i = 0; i < rank; i++) {
    dims[i] = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
    if (PyErr_Occurred()) return NULL;
  }
  satu_tensor *tensor = native_tensor_of(capsule);
  if (!tensor) return NULL;
  satu_error error;
  return native_result(satu_tensor_resize(tensor, (int)rank, dims, &error), &error);
}

// `args` is (tensor, contiguous buffer, whether the buffer holds real values as floats).
static PyObject *native_tensor_copy(PyObject *args, bool into_tensor) {
  PyObject *capsule;
  Py_buffer view;
  int floats;
  if (!PyArg_ParseTuple(args, into_tensor ? "Oy*p:write" : "Ow*p:read", &capsule, &view, &floats)) return NULL;
  satu_tensor *tensor = native_tensor_of(capsule);
  const size_t bytes = (size_t)view.len, count = bytes / sizeof(float);
  satu_error error;
  satu_status status = SATU_OK;
  if (tensor && into_tensor)
    status = floats ? satu_tensor_write_floats(tensor, view.buf, count, &error)
                    : satu_tensor_write(tensor, view.buf, bytes, &error);
  else if (tensor)
    status = floats ? satu_tensor_read_floats(tensor, view.buf, count, &error)
                    : satu_tensor_read(tensor, view.buf, bytes, &error);
  PyBuffer_Release(&view);
  return tensor ? native_result(status, &error) : NULL;
}

static PyObject *native_tensor_write(PyObject *module, PyObject *args) { return native_tensor_copy(args, true); }
static PyObject *native_tensor_read(PyObject *module, PyObject *args) { return native_tensor_copy(args, false); }

PyMethodDef native_tensor_methods[] = {
    {"tensor_describe", native_tensor_describe, METH_O},   {"tensor_quantization", native_tensor_quantization, METH_O},
    {"tensor_shape", native_tensor_shape, METH_O},         {"tensor_bytes", native_tensor_bytes, METH_O},
    {"tensor_resize", native_tensor_resize, METH_VARARGS}, {"tensor_write", native_tensor_write, METH_VARARGS},
    {"tensor_read", native_tensor_read, METH_VARARGS},     {NULL},
};
