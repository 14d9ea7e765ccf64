/* What a call leaves behind: its work, and what it received. */
#include "native.h"

#define CAPSULE_NAME "c10d.work"

static bool is_running(c10d_work *work) {
  bool done = false;
  return work && c10d_work_test(work, 0, &done) == C10D_OK && !done;
}

static void free_outcome(PyObject *capsule) {
  struct outcome *outcome = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
  bool is_lent = false;
  if (outcome->fork_depth == fork_depth) {
    /* Only if Ctrl-C came between the call's return and the storing of its capsule. */
    is_lent = outcome->is_lent && is_running(outcome->work);
    c10d_work_release(outcome->work);
  }
  if (!is_lent)
    PyMem_Free(outcome);
}

PyObject *outcome_create(struct outcome **out) {
  if (!(*out = PyMem_Calloc(1, sizeof **out)))
    return PyErr_NoMemory();
  **out = (struct outcome){.source = -1, .fork_depth = fork_depth};
  PyObject *capsule = PyCapsule_New(*out, CAPSULE_NAME, free_outcome);
  if (!capsule)
    PyMem_Free(*out);
  return capsule;
}

PyObject *message_value(const c10d_message *message) {
  return Py_BuildValue("iiKs", message->from, message->tag, (unsigned long long)message->count,
                       c10d_dtype_name(message->dtype));
}

static int convert_outcome(PyObject *capsule, void *out) {
  struct outcome *outcome = *(struct outcome **)out = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
  if (outcome && outcome->fork_depth != fork_depth)
    raise_status(C10D_E_ARGUMENT, "a forked child cannot use its parent's work");
  return !PyErr_Occurred();
}

static PyObject *work_test(PyObject *module, PyObject *arguments) {
  long long wait_ms;
  struct outcome *outcome;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "O&L", convert_outcome, &outcome, &wait_ms))
    return NULL;
  bool done = true;
  c10d_status status = C10D_OK;
  if (outcome->work)
    WITHOUT_GIL(status = c10d_work_test(outcome->work, wait_ms, &done));
  return succeeded(status) ? PyBool_FromLong(done) : NULL;
}

static PyObject *work_wait_stream(PyObject *module, PyObject *arguments) {
  unsigned long long stream;
  struct outcome *outcome;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "O&K", convert_outcome, &outcome, &stream))
    return NULL;
  c10d_status status;
  WITHOUT_GIL(status = c10d_work_wait_stream(outcome->work, (void *)(uintptr_t)stream));
  return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *work_source(PyObject *module, PyObject *capsule) {
  struct outcome *outcome;
  (void)module;
  return convert_outcome(capsule, &outcome) ? PyLong_FromLong(outcome->source) : NULL;
}

static PyObject *work_message(PyObject *module, PyObject *capsule) {
  struct outcome *outcome;
  (void)module;
  if (!convert_outcome(capsule, &outcome))
    return NULL;
  return outcome->got.dtype ? message_value(&outcome->got) : Py_NewRef(Py_None);
}

static PyObject *work_cancel(PyObject *module, PyObject *capsule) {
  struct outcome *outcome;
  bool cancelled = false;
  c10d_status status = C10D_OK;
  (void)module;
  if (!convert_outcome(capsule, &outcome))
    return NULL;
  if (outcome->work)
    WITHOUT_GIL(status = c10d_work_cancel(outcome->work, &cancelled));
  return succeeded(status) ? PyBool_FromLong(cancelled) : NULL;
}

static int convert_work(PyObject *capsule, void *out) {
  struct outcome *outcome;
  if (!convert_outcome(capsule, &outcome))
    return false;
  *(c10d_work **)out = outcome->work;
  return true;
}

/* Gives the index of one that has ended, well or not, or else their count. */
static PyObject *work_test_any(PyObject *module, PyObject *arguments) {
  PyObject *capsules;
  long long wait_ms;
  c10d_work **works = NULL;
  size_t count = 0, index = 0;
  (void)module;
  if (PyArg_ParseTuple(arguments, "OL", &capsules, &wait_ms) &&
      convert_all(capsules, convert_work, sizeof(c10d_work *), (void **)&works, &count)) {
    while (index < count && works[index])
      index++; /* a blocking call has ended */
    if (index == count)
      WITHOUT_GIL(c10d_work_test_any(works, count, wait_ms, &index));
  }
  PyMem_Free(works);
  return PyErr_Occurred() ? NULL : PyLong_FromSize_t(index);
}

PyMethodDef work_functions[] = {
    {"work_test", work_test, METH_VARARGS, NULL},
    {"work_test_any", work_test_any, METH_VARARGS, NULL},
    {"work_cancel", work_cancel, METH_O, NULL},
    {"work_wait_stream", work_wait_stream, METH_VARARGS, NULL},
    {"work_source", work_source, METH_O, NULL},
    {"work_message", work_message, METH_O, NULL},
    {0},
};
