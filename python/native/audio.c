// Listeners and front ends.
#include "satu/audio.h"

#include "native.h"

#define NATIVE_LISTENER "satu.listener"

static void native_listener_destroy(PyObject *capsule) {
  satu_listener_destroy(PyCapsule_GetPointer(capsule, NATIVE_LISTENER));
  native_release_owner(capsule);
}

static PyObject *native_listener_create(PyObject *module, PyObject *args) {
  PyObject *owner;
  satu_sound_metadata sound = {0};
  satu_audio_options options = {.size = sizeof options, .metadata = &(satu_port_metadata){.sound = &sound}};
  if (!PyArg_ParseTuple(args, "O(IIIIf)IIIdndn:Listener", &owner, &sound.rate, &sound.channels, &sound.context,
                        &sound.average, &sound.threshold, &options.rate, &options.channels, &options.model_rate,
                        &options.hop, &options.output, &options.threshold, &options.average))
    return NULL;
  satu_session *session = native_idle_session(owner);
  if (!session) return NULL;
  satu_listener *listener;
  satu_error error;
  const satu_status status = satu_listener_create(session, &options, &listener, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *capsule = native_capsule(listener, NATIVE_LISTENER, owner, native_listener_destroy);
  if (!capsule) satu_listener_destroy(listener);
  return capsule;
}

// The samples are float32, whole frames of them. None ends the sound.
static PyObject *native_listener_write(PyObject *module, PyObject *args) {
  PyObject *capsule;
  Py_buffer samples;
  Py_ssize_t frames;
  if (!PyArg_ParseTuple(args, "Oz*n:write", &capsule, &samples, &frames)) return NULL;
  satu_listener *listener = PyCapsule_GetPointer(capsule, NATIVE_LISTENER);
  satu_error error;
  const satu_status status = !listener     ? SATU_OK
                             : samples.obj ? satu_listener_write(listener, samples.buf, (size_t)frames, &error)
                                           : satu_listener_end(listener, &error);
  PyBuffer_Release(&samples);
  return listener ? native_result(status, &error) : NULL;
}

typedef struct {
  satu_listener *listener;
  const satu_heard *heard;
} native_hearing;

static satu_status native_hear(satu_session *session, void *context, satu_error *error) {
  native_hearing *hearing = context;
  return satu_listener_next(hearing->listener, &hearing->heard, error);
}

static PyObject *native_event_at(const void *items, size_t index) {
  const satu_audio_event *event = (const satu_audio_event *)items + index;
  return Py_BuildValue("nddf", (Py_ssize_t)event->class_index, event->start, event->end, event->score);
}

static PyObject *native_listener_next(PyObject *module, PyObject *capsule) {
  native_hearing hearing = {.listener = PyCapsule_GetPointer(capsule, NATIVE_LISTENER)};
  PyObject *done =
      hearing.listener ? native_call_on_session(PyCapsule_GetContext(capsule), native_hear, &hearing) : NULL;
  if (!done || !hearing.heard) return done;
  Py_DECREF(done);
  const satu_heard *heard = hearing.heard;
  return Py_BuildValue("ddy#N", heard->start, heard->end, heard->scores,
                       (Py_ssize_t)(heard->class_count * sizeof(float)),
                       native_list(heard->event_count, heard->events, native_event_at));
}

static PyObject *native_listener_overall(PyObject *module, PyObject *args) {
  PyObject *capsule;
  size_t output, count;
  if (!PyArg_ParseTuple(args, "On:overall", &capsule, &output)) return NULL;
  satu_listener *listener = PyCapsule_GetPointer(capsule, NATIVE_LISTENER);
  if (!listener) return NULL;
  const float *scores = satu_listener_overall(listener, output, &count);
  return Py_BuildValue("y#", scores, (Py_ssize_t)(count * sizeof(float)));
}

static PyObject *native_sound_model(satu_status status, const satu_sound_model *model, const satu_error *error) {
  if (status != SATU_OK || !model) return native_result(status, error);
  PyObject *bytes = PyBytes_FromStringAndSize(model->data, (Py_ssize_t)model->size);
  satu_sound_model_destroy(model);
  return bytes;
}

static PyObject *native_add_front_end(PyObject *module, PyObject *args) {
  const char *source;
  Py_ssize_t size;
  int is_path, kind, power;
  satu_front_end_options o = {.size = sizeof o};
  if (!PyArg_ParseTuple(args, "y#piddIIddnpd:add_front_end", &source, &size, &is_path, &kind, &o.step, &o.length,
                        &o.rate, &o.bands, &o.lowest, &o.highest, &o.stride, &power, &o.offset))
    return NULL;
  o.kind = (satu_front_end_kind)kind;
  o.power = power;
  const satu_sound_model *model;
  satu_error error;
  const satu_status status = satu_add_front_end(is_path ? source : NULL, source, (size_t)size, &o, &model, &error);
  return native_sound_model(status, model, &error);
}

static PyObject *native_read_wake_word(PyObject *module, PyObject *args) {
  const char *path;
  if (!PyArg_ParseTuple(args, "y:read_wake_word", &path)) return NULL;
  const satu_sound_model *model;
  satu_error error;
  const satu_status status = satu_read_wake_word(path, &model, &error);
  return native_sound_model(status, model, &error);
}

PyMethodDef native_audio_methods[] = {
    {"listener_create", native_listener_create, METH_VARARGS},
    {"listener_write", native_listener_write, METH_VARARGS},
    {"listener_next", native_listener_next, METH_O},
    {"listener_overall", native_listener_overall, METH_VARARGS},
    {"add_front_end", native_add_front_end, METH_VARARGS},
    {"read_wake_word", native_read_wake_word, METH_VARARGS},
    {NULL},
};
