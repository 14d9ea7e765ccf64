/* Indexed reductions, pieces, and users' ops. */
#include <stdlib.h>

#include "native.h"

struct indexed {
  c10d_tensor out, out_index, in, in_index;
  c10d_reduce_op op;
};

static c10d_status run_indexed(c10d_group *group, const void *arguments, struct outcome *outcome,
                               const c10d_call *call) {
  const struct indexed *self = arguments;
  (void)outcome;
  return c10d_allreduce_indexed(group, self->out, self->out_index, self->in, self->in_index,
                                self->op, call);
}

static PyObject *indexed(PyObject *module, PyObject *arguments) {
  struct options options;
  struct indexed self;
  (void)module;
  if (!PyArg_ParseTuple(arguments, OPTIONS_FORMAT "O&O&O&O&O&", OPTIONS_OF(options), convert_tensor,
                        &self.out, convert_tensor, &self.out_index, convert_tensor, &self.in,
                        convert_tensor, &self.in_index, convert_op, &self.op))
    return NULL;
  return make_call(&options, run_indexed, &self);
}

/* ---- Pieces. The lists have the lengths that the counts say. ---- */

#define ACCUMULATOR_NAME "c10d.accumulator"

struct pieces {
  int kind;
  c10d_tensor out;
  void *pieces, *counts;
  c10d_reduce_op op;
  c10d_accumulator *accumulator;
};

static c10d_status run_pieces(c10d_group *group, const void *arguments, struct outcome *outcome,
                              const c10d_call *call) {
  const struct pieces *self = arguments;
  (void)outcome;
  if (self->accumulator)
    return (self->kind == ALLREDUCE ? c10d_allreduce_accumulated : c10d_reduce_scatter_accumulated)(
        group, self->out, self->accumulator, call);
  return (self->kind == ALLREDUCE ? c10d_allreduce_pieces : c10d_reduce_scatter_pieces)(
      group, self->out, self->pieces, self->counts, self->op, call);
}

static PyObject *pieces(PyObject *module, PyObject *arguments) {
  struct options options;
  struct pieces self = {0};
  PyObject *list, *counts, *work = NULL;
  size_t length;
  (void)module;
  if (!PyArg_ParseTuple(arguments, OPTIONS_FORMAT "iO&OOO&", OPTIONS_OF(options), &self.kind,
                        convert_tensor, &self.out, &list, &counts, convert_op, &self.op))
    return NULL;
  if (PyCapsule_IsValid(list, ACCUMULATOR_NAME))
    self.accumulator = PyCapsule_GetPointer(list, ACCUMULATOR_NAME);
  if (self.accumulator ||
      (convert_all(list, convert_tensor, sizeof(c10d_tensor), &self.pieces, &length) &&
       convert_all(counts, convert_count, sizeof(size_t), &self.counts, &length)))
    work = make_call(&options, run_pieces, &self);
  PyMem_Free(self.pieces);
  PyMem_Free(self.counts);
  return work;
}

static void free_accumulator(PyObject *capsule) {
  c10d_accumulator_destroy(PyCapsule_GetPointer(capsule, ACCUMULATOR_NAME));
}

static PyObject *accumulator_create(PyObject *module, PyObject *arguments) {
  PyObject *handle, *list, *capsule = NULL;
  struct pieces self = {0};
  size_t length;
  c10d_group *group;
  (void)module;
  if (PyArg_ParseTuple(arguments, "OO&OO&", &handle, convert_tensor, &self.out, &list, convert_op,
                       &self.op) &&
      convert_all(list, convert_count, sizeof(size_t), &self.counts, &length) &&
      (group = group_enter(handle))) {
    c10d_status status;
    WITHOUT_GIL(
        status = c10d_accumulator_create(group, self.out, self.counts, self.op, &self.accumulator));
    if (succeeded(status) &&
        !(capsule = PyCapsule_New(self.accumulator, ACCUMULATOR_NAME, free_accumulator)))
      c10d_accumulator_destroy(self.accumulator);
    group_leave(handle);
  }
  PyMem_Free(self.counts);
  return capsule;
}

static PyObject *accumulator_add(PyObject *module, PyObject *arguments) {
  PyObject *capsule;
  c10d_accumulator *accumulator;
  c10d_tensor piece;
  unsigned long long stream;
  c10d_status status;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "OO&K", &capsule, convert_tensor, &piece, &stream) ||
      !(accumulator = PyCapsule_GetPointer(capsule, ACCUMULATOR_NAME)))
    return NULL;
  WITHOUT_GIL(status = c10d_accumulator_add(accumulator, piece, (void *)(uintptr_t)stream));
  return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}

/* ---- Users' ops. ---- */

/* It lives as long as the process, as the library's definition does. */
struct python_op {
  PyObject *function;
  size_t record_size;
};

/* NumPy's functions give their `out` back. Any other value is a result that was not stored. */
static bool check_returned(PyObject *result, const void *out) {
  Py_buffer view = {0};
  if (result == Py_None)
    return true;
  bool is_out = PyObject_GetBuffer(result, &view, PyBUF_STRIDES) == 0 && view.buf == out;
  PyBuffer_Release(&view);
  if (!is_out)
    PyErr_SetString(PyExc_TypeError, "an op must write its result to `out`, and not return it");
  return is_out;
}

/* The thread may be the library's, so an exception can only be printed. */
static c10d_status call_python(void *out, const void *left, const void *right, size_t count,
                               void *context) {
  const struct python_op *op = context;
  Py_ssize_t bytes = (Py_ssize_t)(count * op->record_size);
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *result =
      PyObject_CallFunction(op->function, "NNN", PyMemoryView_FromMemory(out, bytes, PyBUF_WRITE),
                            PyMemoryView_FromMemory((char *)left, bytes, PyBUF_READ),
                            PyMemoryView_FromMemory((char *)right, bytes, PyBUF_READ));
  bool is_done = result && check_returned(result, out);
  if (!is_done)
    PyErr_WriteUnraisable(op->function);
  Py_XDECREF(result);
  PyGILState_Release(state);
  return is_done ? C10D_OK : C10D_E_ARGUMENT;
}

static PyObject *op_define(PyObject *module, PyObject *arguments) {
  c10d_user_op definition = {.function = call_python};
  PyObject *function;
  Py_ssize_t record_size;
  int dtype;
  c10d_reduce_op op;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "sOin", &definition.name, &function, &dtype, &record_size))
    return NULL;
  struct python_op *context = definition.context = malloc(sizeof *context);
  if (!context)
    return PyErr_NoMemory();
  definition.dtype = (c10d_dtype)dtype;
  definition.record_size = record_size ? (size_t)record_size : c10d_dtype_size(definition.dtype);
  *context = (struct python_op){function, definition.record_size};
  if (!succeeded(c10d_reduce_op_define(&definition, &op))) {
    free(context);
    return NULL;
  }
  Py_INCREF(function);
  return PyBytes_FromStringAndSize((const char *)&op, sizeof op);
}

PyMethodDef reduction_functions[] = {
    {"indexed", indexed, METH_VARARGS, NULL},
    {"pieces", pieces, METH_VARARGS, NULL},
    {"accumulator_create", accumulator_create, METH_VARARGS, NULL},
    {"accumulator_add", accumulator_add, METH_VARARGS, NULL},
    {"op_define", op_define, METH_VARARGS, NULL},
    {0},
};
