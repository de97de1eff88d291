// The extension satu._native: satu.h over capsules. The Python package adds arrays, names and locking.
#ifndef SATU_PYTHON_NATIVE_H
#define SATU_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "satu/satu.h"

#define NATIVE_MODEL "satu.model"
#define NATIVE_OUTLINE "satu.outline"
#define NATIVE_POOL "satu.pool"
#define NATIVE_SESSION "satu.session"
#define NATIVE_TENSOR "satu.tensor"
#define NATIVE_TOKENIZER "satu.tokenizer"
#define NATIVE_TRAINER "satu.trainer"

extern PyMethodDef native_text_methods[];
extern PyMethodDef native_model_methods[], native_session_methods[], native_tensor_methods[], native_image_methods[],
    native_tokenizer_methods[], native_outline_methods[], native_trainer_methods[], native_inspect_methods[],
    native_export_methods[];
extern PyMethodDef native_template_methods[], native_quantize_methods[], native_audio_methods[];

// Raises satu.Error and returns NULL.
PyObject *native_raise(satu_status status, const char *text);

// Returns None, or raises satu.Error.
PyObject *native_result(satu_status status, const satu_error *error);

// Text from a model need not be UTF-8. NULL gives None.
PyObject *native_text(const char *text);

// A tuple of what `convert` makes of each item of a C array, and some converters.
typedef PyObject *native_item_fn(const void *items, size_t index);
PyObject *native_list(size_t count, const void *items, native_item_fn *convert);
native_item_fn native_text_at, native_int32_at, native_int64_at;

// A capsule that keeps `owner` (which may be NULL) alive until `destroy` calls native_release_owner.
PyObject *native_capsule(void *pointer, const char *kind, PyObject *owner, PyCapsule_Destructor destroy);
void native_release_owner(PyObject *capsule);

// Raises and returns NULL if the session is inside a call, as it is when one of its custom operators reaches back to
// it.
satu_session *native_idle_session(PyObject *capsule);

// Call `function` on one session or two, without the GIL. They return None, or raise.
typedef satu_status native_session_fn(satu_session *session, void *context, satu_error *error);
PyObject *native_call_on_session(PyObject *capsule, native_session_fn *function, void *context);
typedef satu_status native_pair_fn(satu_session *first, satu_session *second, void *context, satu_error *error);
PyObject *native_call_on_pair(PyObject *first, PyObject *second, native_pair_fn *function, void *context);

// A tensor of `session`, or of a custom operator's call if that is NULL. A NULL tensor gives None.
PyObject *native_tensor_capsule(satu_tensor *tensor, PyObject *session);
void native_tensor_expire(PyObject *capsule);
satu_tensor *native_tensor_of(PyObject *capsule); // Raises and returns NULL if it cannot be used now.

// A tuple for a callback. That may keep a tensor, which must not reach the library once it is taken back.
PyObject *native_lend_tensors(satu_tensor *const *tensors, size_t count);
void native_take_back_tensors(PyObject *capsules);

// Fills `op` from a tuple (name, run, infer or None, reset or None), which must outlive every use of the model.
bool native_custom_op(PyObject *entry, satu_custom_op *op);

// Takes over what a Python callback returned: None, a failure's text, or NULL if it raised.
satu_status native_callback_status(PyObject *failure, satu_error *error);

// Its context is a Python function.
satu_watch_fn native_watch;

#endif
