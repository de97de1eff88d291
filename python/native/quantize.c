// Quantizing. The two callbacks are Python functions that return None or a failure's text.
#include "satu/quantize.h"

#include "native.h"

typedef struct {
  PyObject *load, *progress;
} native_quantize_calls;

static satu_status native_load_sample(void *context, size_t sample, satu_tensor *const *inputs, size_t count,
                                      satu_error *error) {
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *load = ((native_quantize_calls *)context)->load, *tensors = native_lend_tensors(inputs, count);
  const satu_status status =
      native_callback_status(tensors ? PyObject_CallFunction(load, "nO", (Py_ssize_t)sample, tensors) : NULL, error);
  native_take_back_tensors(tensors);
  PyGILState_Release(gil);
  return status;
}

static bool native_show_progress(void *context, const char *stage, size_t done, size_t total) {
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *progress = ((native_quantize_calls *)context)->progress;
  satu_error ignored;
  const satu_status status = native_callback_status(
      PyObject_CallFunction(progress, "snn", stage, (Py_ssize_t)done, (Py_ssize_t)total), &ignored);
  PyGILState_Release(gil);
  return status == SATU_OK;
}

static PyObject *native_layer_at(const void *layers, size_t index) {
  const satu_quantized_layer *layer = ((const satu_quantized_layer *const *)layers)[index];
  return Py_BuildValue("NNiisNd", native_text(layer->name), native_text(layer->operator_name), layer->subgraph,
                       layer->operator_index, layer->form, PyBool_FromLong(layer->widened), layer->noise);
}

static PyObject *native_quantize(PyObject *module, PyObject *args) {
  PyObject *source;
  native_quantize_calls calls;
  satu_quantize_options options = {
      .size = sizeof options, .load = native_load_sample, .progress = native_show_progress, .context = &calls};
  int is_path, integer_io;
  char *output, *data;
  Py_ssize_t size = 0, samples, class_bytes, text_size;
  if (!PyArg_ParseTuple(args, "SpysipdznOz#z#Oi:quantize", &source, &is_path, &output, &options.form,
                        &options.block_size, &integer_io, &options.max_loss, &options.signature, &samples, &calls.load,
                        &options.classes, &class_bytes, &options.text, &text_size, &calls.progress, &options.threads))
    return NULL;
  if (PyBytes_AsStringAndSize(source, &data, is_path ? NULL : &size) < 0) return NULL;
  if (options.classes && class_bytes != samples * (Py_ssize_t)sizeof(int32_t))
    return native_raise(SATU_INVALID_ARGUMENT, "`y` must have one class for each sample");
  options.integer_io = integer_io;
  options.samples = (size_t)samples;
  options.text_size = (size_t)text_size;
  const satu_quantize_report *r;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status =
      satu_quantize_model(is_path ? data : NULL, data, (size_t)size, output, &options, &r, &error);
  PyEval_RestoreThread(thread);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *result =
      Py_BuildValue("(KKnnN)(dddddddd)N", (unsigned long long)r->float_bytes, (unsigned long long)r->bytes,
                    (Py_ssize_t)r->calibration_samples, (Py_ssize_t)r->judged_samples, PyBool_FromLong(r->held_out),
                    r->float_seconds, r->seconds, r->loss, r->cosine, r->agreement, r->divergence, r->float_accuracy,
                    r->accuracy, native_list(r->layer_count, (const void *)r->layers, native_layer_at));
  satu_quantize_report_destroy(r);
  return result;
}

PyMethodDef native_quantize_methods[] = {
    {"quantize", native_quantize, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
