/* c10d._native: the C API, on plain Python values. python/c10d/_native.pyi lists its functions. The
 * classes that users see are written in Python. */
#pragma once

#define Py_LIMITED_API 0x030b0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <c10d/c10d.h>

#include <string.h>

/* How many forks lie between this process and the one that imported the module. A child has its
 * parent's objects but not the threads and memory behind them, so it must not even free them. */
extern unsigned fork_depth;

void raise_status(c10d_status status, const char *text);

/* Returns whether the status is C10D_OK, and otherwise raises. An exception from a callback or a
 * signal handler, which caused the failure, is kept. */
bool succeeded(c10d_status status);

/* Every call into the library that may wait or take a lock: an interrupt callback may hold that
 * lock while it waits for the GIL. */
#define WITHOUT_GIL(statement)                                                                     \
  do {                                                                                             \
    PyThreadState *thread_ = PyEval_SaveThread();                                                  \
    statement;                                                                                     \
    PyEval_RestoreThread(thread_);                                                                 \
  } while (0)

/* ---- values.c. The converters are for "O&". ---- */

/* A _tensors.View, or None for a tensor that this rank does not use. */
int convert_tensor(PyObject *view, void *tensor);
int convert_op(PyObject *bytes, void *op);

/* A tuple's items, each converted. *out is NULL for None, and is for PyMem_Free even on failure. */
bool convert_all(PyObject *tuple, int (*convert)(PyObject *, void *), size_t item_size, void **out,
                 size_t *count);

extern PyMethodDef value_functions[];

/* ---- group.c ---- */

/* A group outlives the calls that are in it, even if another thread or a signal handler closes it.
 * Enter gives NULL, with an exception, for a closed or inherited one. Both need the GIL. */
c10d_group *group_enter(PyObject *capsule);
void group_leave(PyObject *capsule);

extern PyMethodDef group_functions[];

/* ---- works.c ---- */

struct outcome {
  c10d_work *work;  /* NULL after a blocking call */
  int source;       /* of a receive, and otherwise negative */
  c10d_message got; /* of a c10d_recv_up_to, and otherwise zero */
  bool is_lent;     /* to a receive, which writes one of those two when it ends */
  unsigned fork_depth;
};

/* A capsule that owns *out, or NULL with an exception. */
PyObject *outcome_create(struct outcome **out);

/* The fields of a c10d.Message. */
PyObject *message_value(const c10d_message *message);

extern PyMethodDef work_functions[];

/* ---- calls.c ---- */

struct options {
  PyObject *group;
  int has_work;
  unsigned long long stream;
  long long timeout_ms;
};
#define OPTIONS_FORMAT "OpKL"
#define OPTIONS_OF(options)                                                                        \
  &(options).group, &(options).has_work, &(options).stream, &(options).timeout_ms

typedef c10d_status call_function(c10d_group *group, const void *arguments, struct outcome *outcome,
                                  const c10d_call *call);

/* As _calls.Collective has them. */
enum kind {
  BARRIER,
  ALLREDUCE,
  REDUCE,
  REDUCE_SCATTER,
  BROADCAST,
  ALLGATHER,
  GATHER,
  SCATTER,
  ALLTOALL,
  SCAN,
  EXSCAN
};

PyObject *make_call(const struct options *options, call_function *function, const void *arguments);

int convert_count(PyObject *number, void *count);

extern PyMethodDef call_functions[];

/* ---- reductions.c ---- */

extern PyMethodDef reduction_functions[];
