// Pixels into a tensor, boxes out of a session, and a model's metadata.
#include "native.h"

#include "satu/image.h"

#define NATIVE_METADATA "satu.metadata"

// ---- Metadata ----

static PyObject *native_float_at(const void *items, size_t index) {
  return PyFloat_FromDouble(((const float *)items)[index]);
}

static PyObject *native_picture(const satu_picture_metadata *picture) {
  if (!picture) return Py_NewRef(Py_None);
  const uint8_t *bars = picture->bars;
  return Py_BuildValue("iii(iii)(nn)", picture->fit, picture->layout, picture->bgr, bars[0], bars[1], bars[2],
                       (Py_ssize_t)picture->width, (Py_ssize_t)picture->height);
}

static PyObject *native_sound(const satu_sound_metadata *sound) {
  if (!sound) return Py_NewRef(Py_None);
  return Py_BuildValue("IIIIf", sound->rate, sound->channels, sound->context, sound->average, sound->threshold);
}

static PyObject *native_port_at(const void *items, size_t index) {
  const satu_port_metadata *port = ((const satu_port_metadata *const *)items)[index];
  const int *order = port->box_order;
  return Py_BuildValue(
      "NNzNNNNn(iiii)NN", native_text(port->name), native_text(port->description), satu_port_role_name(port->role),
      native_list(port->normalisation_count, port->mean, native_float_at),
      native_list(port->normalisation_count, port->std, native_float_at), native_text(port->label_file),
      native_list(port->label_count, (const void *)port->labels, native_text_at), (Py_ssize_t)port->class_count,
      order[0], order[1], order[2], order[3], native_picture(port->picture), native_sound(port->sound));
}

static PyObject *native_file_at(const void *items, size_t index) {
  const satu_attached_file *file = ((const satu_attached_file *const *)items)[index];
  return Py_BuildValue("NN", native_text(file->name),
                       file->data ? PyBytes_FromStringAndSize(file->data, (Py_ssize_t)file->size) : Py_NewRef(Py_None));
}

static void native_metadata_destroy(PyObject *capsule) {
  satu_metadata_destroy(PyCapsule_GetPointer(capsule, NATIVE_METADATA));
}

static PyObject *native_metadata_read(PyObject *module, PyObject *args) {
  PyObject *capsule;
  const char *signature;
  if (!PyArg_ParseTuple(args, "Oz:metadata", &capsule, &signature)) return NULL;
  const satu_model *model = PyCapsule_GetPointer(capsule, NATIVE_MODEL);
  if (!model) return NULL;
  const satu_metadata *metadata;
  satu_error error;
  const satu_status status = satu_metadata_read(model, signature, &metadata, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *result = PyCapsule_New((void *)metadata, NATIVE_METADATA, native_metadata_destroy);
  if (!result) satu_metadata_destroy(metadata);
  return result;
}

static PyObject *native_metadata_fields(PyObject *module, PyObject *capsule) {
  const satu_metadata *metadata = PyCapsule_GetPointer(capsule, NATIVE_METADATA);
  if (!metadata) return NULL;
  const char *const texts[] = {metadata->name, metadata->description, metadata->version, metadata->author,
                               metadata->license};
  return Py_BuildValue("NNNN", native_list(sizeof texts / sizeof *texts, (const void *)texts, native_text_at),
                       native_list(metadata->input_count, (const void *)metadata->inputs, native_port_at),
                       native_list(metadata->output_count, (const void *)metadata->outputs, native_port_at),
                       native_list(metadata->file_count, (const void *)metadata->files, native_file_at));
}

// ---- Pixels ----

static int native_read_floats(PyObject *tuple, void *result) {
  float *values = result;
  return PyArg_ParseTuple(tuple, "fff", &values[0], &values[1], &values[2]);
}

static PyObject *native_write_planes(satu_tensor *tensor, const Py_buffer *pixels, const Py_buffer *chroma,
                                     satu_image *image, const satu_image_options *options) {
  image->pixels = pixels->buf;
  image->height = (size_t)pixels->shape[0];
  image->width = (size_t)pixels->shape[1];
  image->row_stride = pixels->shape[0] > 1 ? pixels->strides[0] : 0;
  image->chroma = chroma->buf;
  image->chroma_stride = chroma->shape[0] > 1 ? chroma->strides[0] : chroma->len;
  satu_image_transform back;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = satu_image_write(tensor, image, options, &back, &error);
  PyEval_RestoreThread(thread);
  if (status != SATU_OK) return native_raise(status, error.text);
  return Py_BuildValue("dddd", back.x, back.y, back.width, back.height);
}

// satu.write_image has checked that the planes are bytes, with dense rows and the shapes that the format needs.
static PyObject *native_tensor_write_image(PyObject *module, PyObject *args) {
  PyObject *capsule, *planes[2];
  satu_image image = {.size = sizeof image};
  satu_image_options options = {.size = sizeof options};
  float stated_mean[3], stated_std[3];
  satu_port_metadata stated = {.mean = stated_mean, .std = stated_std};
  int format, matrix, fit, layout, alpha, bgr;
  if (!PyArg_ParseTuple(args, "OOO(iiiii)(O&O&)(O&O&n)p(bbb)n(nnnn):write_image", &capsule, &planes[0], &planes[1],
                        &format, &matrix, &fit, &layout, &alpha, native_read_floats, options.mean, native_read_floats,
                        options.std, native_read_floats, stated_mean, native_read_floats, stated_std,
                        &stated.normalisation_count, &bgr, &options.bars[0], &options.bars[1], &options.bars[2],
                        &options.batch_index, &options.region.x, &options.region.y, &options.region.width,
                        &options.region.height))
    return NULL;
  image.format = (satu_pixel_format)format;
  image.matrix = (satu_yuv_matrix)matrix;
  image.alpha = (satu_alpha)alpha;
  options.fit = (satu_fit)fit;
  options.layout = (satu_image_layout)layout;
  options.bgr = bgr;
  options.metadata = &stated;

  satu_tensor *tensor = native_tensor_of(capsule);
  Py_buffer pixels, chroma;
  if (!tensor || PyObject_GetBuffer(planes[0], &pixels, PyBUF_STRIDES) < 0) return NULL;
  PyObject *result = NULL;
  if (PyObject_GetBuffer(planes[1], &chroma, PyBUF_STRIDES) == 0) {
    result = native_write_planes(tensor, &pixels, &chroma, &image, &options);
    PyBuffer_Release(&chroma);
  }
  PyBuffer_Release(&pixels);
  return result;
}

// ---- Detections ----

static PyObject *native_detection_at(const void *items, size_t index) {
  const satu_detection *box = (const satu_detection *)items + index;
  return Py_BuildValue("nd(dddd)", (Py_ssize_t)box->class_index, box->score, box->left, box->top, box->right,
                       box->bottom);
}

// The first guess at their number mostly spares decoding them twice.
static PyObject *native_list_detections(satu_session *session, const satu_detection_options *options) {
  satu_error error;
  for (size_t capacity = 512, count;; capacity = count) {
    satu_detection *boxes = PyMem_Calloc(capacity, sizeof *boxes);
    if (!boxes) return PyErr_NoMemory();
    const satu_status status = satu_read_detections(session, options, boxes, capacity, &count, &error);
    PyObject *result = status == SATU_OK && count <= capacity ? native_list(count, boxes, native_detection_at) : NULL;
    PyMem_Free(boxes);
    if (count <= capacity) return status == SATU_OK ? result : native_raise(status, error.text);
  }
}

static PyObject *native_read_detections(PyObject *module, PyObject *args) {
  PyObject *capsule, *metadata;
  satu_image_transform back;
  satu_detection_options options = {.size = sizeof options, .transform = &back};
  if (!PyArg_ParseTuple(args, "OOdd(dddd)(nn):read_detections", &capsule, &metadata, &options.threshold,
                        &options.overlap, &back.x, &back.y, &back.width, &back.height, &options.width, &options.height))
    return NULL;
  options.metadata = PyCapsule_GetPointer(metadata, NATIVE_METADATA);
  satu_session *session = options.metadata ? native_idle_session(capsule) : NULL;
  return session ? native_list_detections(session, &options) : NULL;
}

PyMethodDef native_image_methods[] = {
    {"read_detections", native_read_detections, METH_VARARGS},
    {"metadata_read", native_metadata_read, METH_VARARGS},
    {"metadata_fields", native_metadata_fields, METH_O},
    {"tensor_write_image", native_tensor_write_image, METH_VARARGS},
    {NULL},
};
