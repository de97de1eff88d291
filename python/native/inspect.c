// Reports, profiles and comparisons, as tuples in the order of the Python classes' fields.
#include "satu/inspect.h"

#include "native.h"
#include "satu/compare.h"

static PyObject *native_operator_count_at(const void *items, size_t index) {
  const satu_operator_count *item = (const satu_operator_count *)items + index;
  return Py_BuildValue("Nn", native_text(item->name), (Py_ssize_t)item->count);
}

static PyObject *native_placed_at(const void *items, size_t index) {
  const satu_placed_operator *op = (const satu_placed_operator *)items + index;
  return Py_BuildValue("iiNNN", op->subgraph, op->index, native_text(op->name), native_text(op->backend),
                       native_text(op->why));
}

static PyObject *native_blocked_at(const void *items, size_t index) {
  const satu_blocked_signature *item = (const satu_blocked_signature *)items + index;
  return Py_BuildValue("NN", native_text(item->signature),
                       native_list(item->blocker_count, (const void *)item->blockers, native_text_at));
}

static PyObject *native_report(PyObject *module, PyObject *args) {
  PyObject *capsule;
  int threads;
  satu_model_options options = {.size = sizeof options};
  if (!PyArg_ParseTuple(args, "Oizzzz:inspect", &capsule, &threads, &options.backends, &options.placement, &options.isa,
                        &options.precision))
    return NULL;
  const satu_outline *outline = PyCapsule_GetPointer(capsule, NATIVE_OUTLINE);
  if (!outline) return NULL;
  const satu_report *r;
  satu_error error;
  PyThreadState *thread = PyEval_SaveThread();
  const satu_status status = satu_report_create(outline, &options, threads, &r, &error);
  PyEval_RestoreThread(thread);
  if (status != SATU_OK) return native_raise(status, error.text);
  PyObject *result =
      Py_BuildValue("NNN(NNnnNNnnK)", native_list(r->operator_count, r->operators, native_operator_count_at),
                    native_list(r->placed_count, r->placed, native_placed_at),
                    native_list(r->blocked_count, r->blocked, native_blocked_at), native_text(r->format),
                    native_text(r->description), (Py_ssize_t)r->file_bytes, (Py_ssize_t)r->weight_bytes,
                    native_list(r->blocker_count, (const void *)r->blockers, native_text_at), native_text(r->isa),
                    (Py_ssize_t)r->arena_bytes, (Py_ssize_t)r->packed_bytes, (unsigned long long)r->multiply_adds);
  satu_report_destroy(r);
  return result;
}

static PyObject *native_session_arena_bytes(PyObject *module, PyObject *capsule) {
  const satu_session *session = native_idle_session(capsule);
  return session ? PyLong_FromSize_t(satu_session_arena_bytes(session)) : NULL;
}

static PyObject *native_step_at(const void *session, size_t index) {
  const satu_step_profile *s = satu_session_get_step(session, index);
  return Py_BuildValue("iiNNNNNnKKdd", s->subgraph, s->operator_index, native_text(s->operators),
                       native_text(s->kernel), native_text(s->backend), PyBool_FromLong(s->tuned),
                       native_list((size_t)s->rank, s->dims, native_int64_at), (Py_ssize_t)s->live_bytes,
                       (unsigned long long)s->multiply_adds, (unsigned long long)s->calls, (double)s->total_ns * 1e-9,
                       (double)s->best_ns * 1e-9);
}

// Returns the steps of the profile that it discards.
static PyObject *native_session_profile(PyObject *module, PyObject *args) {
  PyObject *capsule;
  int on;
  if (!PyArg_ParseTuple(args, "Op:profile", &capsule, &on)) return NULL;
  satu_session *session = native_idle_session(capsule);
  if (!session) return NULL;
  size_t count = 0;
  while (satu_session_get_step(session, count)) count++;
  PyObject *steps = native_list(count, session, native_step_at);
  satu_error error;
  const satu_status status = satu_session_profile(session, on, &error);
  if (status == SATU_OK || !steps) return steps;
  Py_DECREF(steps);
  return native_raise(status, error.text);
}

static PyObject *native_difference_at(const void *items, size_t index) {
  const satu_difference *row = ((const satu_difference *const *)items)[index];
  return Py_BuildValue("NNNiiiiNNndddN", native_text(row->first.name), native_text(row->second.name),
                       native_list((size_t)row->first.rank, row->first.dims, native_int64_at), row->output,
                       row->subgraph, row->index, row->operator_index, native_text(row->operator_name),
                       PyBool_FromLong(row->paired_by_order), (Py_ssize_t)row->differing, row->largest, row->relative,
                       row->noise, PyBool_FromLong(row->parts));
}

typedef struct {
  satu_comparison_options options;
  satu_comparison *comparison;
  const satu_differences *found;
} native_comparing;

static satu_status native_run_comparison(satu_session *first, satu_session *second, void *context, satu_error *error) {
  native_comparing *c = context;
  const satu_status status = satu_comparison_create(first, second, &c->options, &c->comparison, error);
  return status == SATU_OK ? satu_comparison_run(c->comparison, &c->found, error) : status;
}

// A row's position, or -1 for NULL.
static Py_ssize_t native_row_of(const satu_differences *found, const satu_difference *row) {
  Py_ssize_t position = (Py_ssize_t)found->row_count - 1;
  while (position >= 0 && found->rows[position] != row) position--;
  return position;
}

static PyObject *native_compare(PyObject *module, PyObject *args) {
  PyObject *first, *second, *limit;
  int two_models, all;
  if (!PyArg_ParseTuple(args, "OOppO:compare", &first, &second, &two_models, &all, &limit)) return NULL;
  const double tolerance = limit == Py_None ? 0 : PyFloat_AsDouble(limit);
  if (PyErr_Occurred()) return NULL;
  native_comparing c = {.options = {.size = sizeof c.options,
                                    .two_models = two_models,
                                    .all = all,
                                    .tolerance = limit == Py_None ? NULL : &tolerance,
                                    .names = {"the first session", "the second session"}}};
  PyObject *result = native_call_on_pair(first, second, native_run_comparison, &c);
  if (result) {
    Py_DECREF(result);
    const satu_differences *found = c.found;
    result = Py_BuildValue("N(nnn)NN", native_list(found->row_count, (const void *)found->rows, native_difference_at),
                           native_row_of(found, found->first_difference), native_row_of(found, found->first_parting),
                           native_row_of(found, found->largest_growth), PyBool_FromLong(found->outputs_only),
                           PyBool_FromLong(found->truncated));
  }
  satu_comparison_destroy(c.comparison);
  return result;
}

PyMethodDef native_inspect_methods[] = {
    {"report", native_report, METH_VARARGS},
    {"session_arena_bytes", native_session_arena_bytes, METH_O},
    {"session_profile", native_session_profile, METH_VARARGS},
    {"compare", native_compare, METH_VARARGS},
    {NULL},
};
