// Tokenizers, their decoders, and texts into a session.
#include "native.h"

#include <string.h>

#include "satu/tokenizer.h"

#define NATIVE_DECODER "satu.decoder"

static int native_tokenizer_of(PyObject *capsule, void *result) {
  *(satu_tokenizer **)result = PyCapsule_GetPointer(capsule, NATIVE_TOKENIZER);
  return *(satu_tokenizer **)result != NULL;
}

static void native_tokenizer_destroy(PyObject *capsule) {
  satu_tokenizer_close(PyCapsule_GetPointer(capsule, NATIVE_TOKENIZER));
}

static PyObject *native_tokenizer_open(PyObject *module, PyObject *args) {
  const char *source;
  Py_ssize_t size;
  int is_path;
  if (!PyArg_ParseTuple(args, "y#p:tokenizer_open", &source, &size, &is_path)) return NULL;
  if (is_path && strlen(source) != (size_t)size) return native_raise(SATU_INVALID_ARGUMENT, "the path has a NUL byte");
  satu_tokenizer *tokenizer;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = is_path ? satu_tokenizer_open(source, &tokenizer, &error)
                                     : satu_tokenizer_open_memory(source, (size_t)size, &tokenizer, &error);
  PyEval_RestoreThread(thread);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *capsule = PyCapsule_New(tokenizer, NATIVE_TOKENIZER, native_tokenizer_destroy);
  if (!capsule) satu_tokenizer_close(tokenizer);
  return capsule ? Py_BuildValue("Nn", capsule, (Py_ssize_t)satu_tokenizer_size(tokenizer)) : NULL;
}

// A text seldom has more tokens than bytes, so it is mostly encoded once.
static PyObject *native_tokenizer_encode(PyObject *module, PyObject *args) {
  satu_tokenizer *tokenizer;
  const char *text;
  Py_ssize_t size;
  int bare, plain;
  if (!PyArg_ParseTuple(args, "O&y#pp:tokenizer_encode", native_tokenizer_of, &tokenizer, &text, &size, &bare, &plain))
    return NULL;
  const satu_encode_options options = {.size = sizeof options, .bare = bare, .plain = plain};
  satu_error error;
  for (size_t capacity = (size_t)size + 8, count;; capacity = count) {
    int32_t *tokens = PyMem_Calloc(capacity, sizeof *tokens);
    if (!tokens) return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    const satu_status status =
        satu_tokenizer_encode(tokenizer, text, (size_t)size, &options, tokens, capacity, &count, &error);
    PyEval_RestoreThread(thread);
    PyObject *result = status == SATU_OK && count <= capacity ? native_list(count, tokens, native_int32_at) : NULL;
    PyMem_Free(tokens);
    if (count <= capacity) return status == SATU_OK ? result : native_raise(status, error.text);
  }
}

static PyObject *native_tokenizer_find(PyObject *module, PyObject *args) {
  satu_tokenizer *tokenizer;
  const char *piece;
  if (!PyArg_ParseTuple(args, "O&s:tokenizer_find", native_tokenizer_of, &tokenizer, &piece)) return NULL;
  return PyLong_FromLong(satu_tokenizer_find(tokenizer, piece));
}

static PyObject *native_tokenizer_piece(PyObject *module, PyObject *args) {
  satu_tokenizer *tokenizer;
  int token;
  if (!PyArg_ParseTuple(args, "O&i:tokenizer_piece", native_tokenizer_of, &tokenizer, &token)) return NULL;
  return Py_BuildValue("NN", native_text(satu_tokenizer_piece(tokenizer, token)),
                       PyBool_FromLong(satu_tokenizer_is_special(tokenizer, token)));
}

static void native_decoder_destroy(PyObject *capsule) {
  satu_decoder_destroy(PyCapsule_GetPointer(capsule, NATIVE_DECODER));
  native_release_owner(capsule);
}

static PyObject *native_decoder_create(PyObject *module, PyObject *args) {
  PyObject *owner;
  satu_tokenizer *tokenizer;
  int continues;
  if (!PyArg_ParseTuple(args, "Op:decoder_create", &owner, &continues) || !native_tokenizer_of(owner, &tokenizer))
    return NULL;
  satu_decoder *decoder;
  satu_error error;
  const satu_status status = satu_decoder_create(tokenizer, continues, &decoder, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *capsule = native_capsule(decoder, NATIVE_DECODER, owner, native_decoder_destroy);
  if (!capsule) satu_decoder_destroy(decoder);
  return capsule;
}

static PyObject *native_decoder_add(PyObject *module, PyObject *args) {
  PyObject *capsule;
  int token;
  if (!PyArg_ParseTuple(args, "Oi:decoder_add", &capsule, &token)) return NULL;
  satu_decoder *decoder = PyCapsule_GetPointer(capsule, NATIVE_DECODER);
  if (!decoder) return NULL;
  const char *text;
  size_t size;
  satu_error error;
  const satu_status status = satu_decoder_add(decoder, token, &text, &size, &error);
  return status == SATU_OK ? PyUnicode_FromStringAndSize(text, (Py_ssize_t)size) : native_raise(status, error.text);
}

static PyObject *native_session_write_text(PyObject *module, PyObject *args) {
  PyObject *capsule;
  satu_tokenizer *tokenizer;
  const char *text;
  Py_ssize_t size;
  if (!PyArg_ParseTuple(args, "OO&y#:session_write_text", &capsule, native_tokenizer_of, &tokenizer, &text, &size))
    return NULL;
  satu_session *session = native_idle_session(capsule);
  if (!session) return NULL;
  size_t count;
  satu_error error;
  const satu_status status = satu_session_write_text(session, tokenizer, text, (size_t)size, &count, &error);
  return status == SATU_OK ? PyLong_FromSize_t(count) : native_raise(status, error.text);
}

// Gives the floats as a bytearray.
static PyObject *native_session_read_embedding(PyObject *module, PyObject *args) {
  PyObject *capsule;
  Py_ssize_t count;
  if (!PyArg_ParseTuple(args, "On:session_read_embedding", &capsule, &count)) return NULL;
  satu_session *session = native_idle_session(capsule);
  if (!session) return NULL;
  size_t width;
  satu_error error;
  satu_status status = satu_session_read_embedding(session, (size_t)count, NULL, 0, &width, &error);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *values = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(width * sizeof(float)));
  if (!values) return NULL;
  status =
      satu_session_read_embedding(session, (size_t)count, (float *)PyByteArray_AsString(values), width, &width, &error);
  if (status == SATU_OK) return values;
  Py_DECREF(values);
  return native_raise(status, error.text);
}

PyMethodDef native_tokenizer_methods[] = {
    {"tokenizer_open", native_tokenizer_open, METH_VARARGS},
    {"tokenizer_encode", native_tokenizer_encode, METH_VARARGS},
    {"tokenizer_find", native_tokenizer_find, METH_VARARGS},
    {"tokenizer_piece", native_tokenizer_piece, METH_VARARGS},
    {"decoder_create", native_decoder_create, METH_VARARGS},
    {"decoder_add", native_decoder_add, METH_VARARGS},
    {"session_write_text", native_session_write_text, METH_VARARGS},
    {"session_read_embedding", native_session_read_embedding, METH_VARARGS},
    {NULL},
};
