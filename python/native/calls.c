/* Collectives and messages. */
#include "native.h"

/* ---- What all calls share. ---- */

/* The capsule comes first: once the call is under way, nothing may fail. */
PyObject *make_call(const struct options *options, call_function *function, const void *arguments) {
  struct outcome *outcome;
  PyObject *capsule = outcome_create(&outcome);
  if (!capsule)
    return NULL;
  c10d_group *group = group_enter(options->group);
  if (group) {
    c10d_call call = {options->has_work ? &outcome->work : NULL,
                      (void *)(uintptr_t)options->stream,
                      options->timeout_ms,
                      {0}};
    c10d_status status;
    WITHOUT_GIL(status = function(group, arguments, outcome, &call));
    succeeded(status);
    group_leave(options->group);
  }
  if (PyErr_Occurred())
    Py_CLEAR(capsule);
  return capsule;
}

/* ---- Collectives. ---- */

struct collective {
  int kind, root;
  c10d_tensor out, in;
  c10d_reduce_op op;
  void *counts, *in_counts; /* NULL for the even form, or one a rank */
};

static c10d_status run_uneven(c10d_group *group, const struct collective *self,
                              const c10d_call *call) {
  c10d_tensor out = self->out, in = self->in;
  const size_t *counts = self->counts;
  switch (self->kind) {
  case REDUCE_SCATTER: return c10d_reduce_scatter_uneven(group, out, in, counts, self->op, call);
  case ALLGATHER: return c10d_allgather_uneven(group, out, in, counts, call);
  case GATHER: return c10d_gather_uneven(group, out, in, counts, self->root, call);
  case SCATTER: return c10d_scatter_uneven(group, out, in, counts, self->root, call);
  default: return c10d_alltoall_uneven(group, out, in, counts, self->in_counts, call);
  }
}

static c10d_status run_collective(c10d_group *group, const void *arguments, struct outcome *outcome,
                                  const c10d_call *call) {
  const struct collective *self = arguments;
  c10d_tensor out = self->out, in = self->in;
  (void)outcome;
  if (self->counts)
    return run_uneven(group, self, call);
  switch (self->kind) {
  case ALLREDUCE: return c10d_allreduce(group, out, in, self->op, call);
  case REDUCE: return c10d_reduce(group, out, in, self->op, self->root, call);
  case REDUCE_SCATTER: return c10d_reduce_scatter(group, out, in, self->op, call);
  case BROADCAST: return c10d_broadcast(group, out, self->root, call);
  case ALLGATHER: return c10d_allgather(group, out, in, call);
  case GATHER: return c10d_gather(group, out, in, self->root, call);
  case SCATTER: return c10d_scatter(group, out, in, self->root, call);
  case ALLTOALL: return c10d_alltoall(group, out, in, call);
  case SCAN: return c10d_scan(group, out, in, self->op, call);
  case EXSCAN: return c10d_exscan(group, out, in, self->op, call);
  default: return c10d_barrier(group, call);
  }
}

int convert_count(PyObject *number, void *count) {
  *(size_t *)count = PyLong_AsSize_t(number);
  return !PyErr_Occurred();
}

static PyObject *collective(PyObject *module, PyObject *arguments) {
  struct options options;
  struct collective self = {0};
  PyObject *counts, *in_counts, *work = NULL;
  size_t length;
  (void)module;
  if (PyArg_ParseTuple(arguments, OPTIONS_FORMAT "iO&O&O&iOO", OPTIONS_OF(options), &self.kind,
                       convert_tensor, &self.out, convert_tensor, &self.in, convert_op, &self.op,
                       &self.root, &counts, &in_counts) &&
      convert_all(counts, convert_count, sizeof(size_t), &self.counts, &length) &&
      convert_all(in_counts, convert_count, sizeof(size_t), &self.in_counts, &length))
    work = make_call(&options, run_collective, &self);
  PyMem_Free(self.counts);
  PyMem_Free(self.in_counts);
  return work;
}

/* ---- Calls on two lists. ---- */

struct lists {
  void *first, *second;
  size_t first_count, second_count;
  int kind; /* of a collective: what it does with each pair */
  c10d_reduce_op op;
};

static c10d_status run_many(c10d_group *group, const void *arguments, struct outcome *outcome,
                            const c10d_call *call) {
  const struct lists *self = arguments;
  size_t count = self->first_count < self->second_count ? self->first_count : self->second_count;
  (void)outcome;
  if (self->kind == ALLGATHER)
    return c10d_allgather_many(group, self->first, self->second, count, call);
  return (self->kind == ALLREDUCE ? c10d_allreduce_many : c10d_reduce_scatter_many)(
      group, self->first, self->second, count, self->op, call);
}

static PyObject *many(PyObject *module, PyObject *arguments) {
  struct options options;
  struct lists self = {0};
  PyObject *outs, *ins, *work = NULL;
  (void)module;
  if (PyArg_ParseTuple(arguments, OPTIONS_FORMAT "iOOO&", OPTIONS_OF(options), &self.kind, &outs,
                       &ins, convert_op, &self.op) &&
      convert_all(outs, convert_tensor, sizeof(c10d_tensor), &self.first, &self.first_count) &&
      convert_all(ins, convert_tensor, sizeof(c10d_tensor), &self.second, &self.second_count))
    work = make_call(&options, run_many, &self);
  PyMem_Free(self.first);
  PyMem_Free(self.second);
  return work;
}

/* No real rank is this far below zero. */
enum { ANY_RANK = INT_MIN };

static int convert_transfer(PyObject *triple, void *out) {
  c10d_transfer *transfer = out;
  PyObject *peer;
  transfer->peer = ANY_RANK;
  return PyArg_ParseTuple(triple, "O&Oi", convert_tensor, &transfer->tensor, &peer,
                          &transfer->tag) &&
         (peer == Py_None || PyArg_Parse(peer, "i", &transfer->peer));
}

/* One message goes through its own function, whose name its errors and its record then have. */
static c10d_status run_exchange(c10d_group *group, const void *arguments, struct outcome *outcome,
                                const c10d_call *call) {
  const struct lists *self = arguments;
  const c10d_transfer *send = self->first, *receive = self->second;
  if (self->first_count + self->second_count != 1)
    return c10d_exchange(group, send, self->first_count, receive, self->second_count, call);
  if (self->first_count == 1)
    return c10d_send(group, send->tensor, send->peer, send->tag, call);
  outcome->source = receive->peer;
  outcome->is_lent = receive->peer == ANY_RANK;
  if (outcome->is_lent)
    return c10d_recv_any(group, receive->tensor, &outcome->source, receive->tag, call);
  return c10d_recv(group, receive->tensor, receive->peer, receive->tag, call);
}

static PyObject *exchange(PyObject *module, PyObject *arguments) {
  struct options options;
  struct lists self = {0};
  PyObject *sends, *receives, *work = NULL;
  size_t size = sizeof(c10d_transfer);
  (void)module;
  if (PyArg_ParseTuple(arguments, OPTIONS_FORMAT "OO", OPTIONS_OF(options), &sends, &receives) &&
      convert_all(sends, convert_transfer, size, &self.first, &self.first_count) &&
      convert_all(receives, convert_transfer, size, &self.second, &self.second_count))
    work = make_call(&options, run_exchange, &self);
  PyMem_Free(self.first);
  PyMem_Free(self.second);
  return work;
}

static c10d_status run_recv_up_to(c10d_group *group, const void *arguments, struct outcome *outcome,
                                  const c10d_call *call) {
  const c10d_transfer *self = arguments;
  outcome->is_lent = true;
  return c10d_recv_up_to(group, self->tensor, self->peer, self->tag, &outcome->got, call);
}

static PyObject *recv_up_to(PyObject *module, PyObject *arguments) {
  struct options options;
  c10d_transfer self;
  (void)module;
  if (!PyArg_ParseTuple(arguments, OPTIONS_FORMAT "O&ii", OPTIONS_OF(options), convert_tensor,
                        &self.tensor, &self.peer, &self.tag))
    return NULL;
  return make_call(&options, run_recv_up_to, &self);
}

static PyObject *probe(PyObject *module, PyObject *arguments) {
  PyObject *capsule;
  int from, tag;
  long long wait_ms;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "OiiL", &capsule, &from, &tag, &wait_ms))
    return NULL;
  c10d_group *group = group_enter(capsule);
  if (!group)
    return NULL;
  c10d_message got;
  c10d_status status;
  bool found;
  WITHOUT_GIL(status = c10d_probe(group, from, tag, wait_ms, &got, &found));
  succeeded(status);
  group_leave(capsule);
  return PyErr_Occurred() ? NULL : found ? message_value(&got) : Py_NewRef(Py_None);
}

PyMethodDef call_functions[] = {
    {"collective", collective, METH_VARARGS, NULL}, {"many", many, METH_VARARGS, NULL},
    {"exchange", exchange, METH_VARARGS, NULL},     {"recv_up_to", recv_up_to, METH_VARARGS, NULL},
    {"probe", probe, METH_VARARGS, NULL},           {0},
};
