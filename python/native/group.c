/* Making, asking and ending groups. */
#include "native.h"

#include <sys/syscall.h>
#include <unistd.h>

#define CAPSULE_NAME "c10d.group"

/* Under the GIL. */
struct handle {
  c10d_group *group;
  unsigned fork_depth;
  int callers;
  bool closed;
};

static struct handle *handle_of(PyObject *capsule) {
  return PyCapsule_GetPointer(capsule, CAPSULE_NAME);
}

static bool is_inherited(const struct handle *handle) {
  return handle->fork_depth != fork_depth;
}

static bool is_open(const struct handle *handle) {
  return handle && !handle->closed && !is_inherited(handle);
}

static void destroy(struct handle *handle) {
  c10d_group *group = handle->group;
  handle->group = NULL;
  if (!is_inherited(handle))
    WITHOUT_GIL(c10d_group_destroy(group));
}

static void free_handle(PyObject *capsule) {
  struct handle *handle = handle_of(capsule);
  destroy(handle);
  PyMem_Free(handle);
}

/* Takes over the group, which may be NULL. */
static PyObject *wrap(c10d_status status, c10d_group *group) {
  if (succeeded(status) && !group)
    Py_RETURN_NONE;
  struct handle *handle = PyErr_Occurred() ? NULL : PyMem_Calloc(1, sizeof *handle);
  PyObject *capsule = handle ? PyCapsule_New(handle, CAPSULE_NAME, free_handle) : NULL;
  if (capsule) {
    *handle = (struct handle){.group = group, .fork_depth = fork_depth};
    return capsule;
  }
  PyMem_Free(handle);
  WITHOUT_GIL(c10d_group_destroy(group));
  return PyErr_Occurred() ? NULL : PyErr_NoMemory();
}

c10d_group *group_enter(PyObject *capsule) {
  struct handle *handle = handle_of(capsule);
  if (is_open(handle)) {
    handle->callers++;
    return handle->group;
  }
  if (handle)
    raise_status(C10D_E_ARGUMENT, is_inherited(handle)
                                      ? "a forked child cannot use its parent's group"
                                      : "the group is closed");
  return NULL;
}

void group_leave(PyObject *capsule) {
  struct handle *handle = handle_of(capsule);
  if (--handle->callers == 0 && handle->closed)
    destroy(handle);
}

/* ---- Callbacks. An exception stays set, for the caller of the library to find. ---- */

/* Only the main thread handles signals. Another must not ask for the GIL while Python exits. */
static bool is_interrupted(void *context) {
  (void)context;
  if (syscall(SYS_gettid) != getpid())
    return false;
  PyGILState_STATE state = PyGILState_Ensure();
  bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
  PyGILState_Release(state);
  return raised;
}

struct carrier {
  PyObject *allgather;
  int size;
};

static c10d_status carry_cards(void *all, const void *own, size_t size, void *context) {
  const struct carrier *carrier = context;
  PyGILState_STATE state = PyGILState_Ensure();
  PyObject *bytes = PyObject_CallFunction(carrier->allgather, "y#", own, (Py_ssize_t)size);
  size_t total = size * (size_t)carrier->size;
  bool whole = bytes && PyBytes_Check(bytes) && (size_t)PyBytes_Size(bytes) == total;
  if (whole)
    memcpy(all, PyBytes_AsString(bytes), total);
  else if (bytes)
    PyErr_Format(PyExc_ValueError, "`allgather` must give %zu bytes for each rank", size);
  Py_XDECREF(bytes);
  PyGILState_Release(state);
  return whole ? C10D_OK : C10D_E_RENDEZVOUS;
}

/* ---- Functions. ---- */

static PyObject *group_create(PyObject *module, PyObject *arguments) {
  c10d_group_options options = {.interrupt = is_interrupted};
  struct carrier carrier;
  long long timeout_ms;
  int joins;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "piizLpzzO", &joins, &options.rank, &options.size, &options.url,
                        &timeout_ms, &options.reproducible, &options.interface, &options.secret,
                        &carrier.allgather))
    return NULL;
  options.timeout_ms = timeout_ms;
  carrier.size = options.size;
  if (carrier.allgather != Py_None) {
    options.allgather = carry_cards;
    options.allgather_context = &carrier;
  }
  c10d_group *group;
  c10d_status status;
  WITHOUT_GIL(status = (joins ? c10d_group_join : c10d_group_create)(&options, &group));
  return wrap(status, group);
}

/* Runs `statement`, which sets `status`, within the capsule's group. */
#define IN_GROUP(capsule, statement)                                                               \
  c10d_status status = C10D_OK;                                                                    \
  c10d_group *group = group_enter(capsule);                                                        \
  (void)module;                                                                                    \
  if (group) {                                                                                     \
    WITHOUT_GIL(statement);                                                                        \
    succeeded(status);                                                                             \
    group_leave(capsule);                                                                          \
  }

static PyObject *group_split(PyObject *module, PyObject *arguments) {
  PyObject *capsule;
  int color, key;
  c10d_group *made = NULL;
  if (!PyArg_ParseTuple(arguments, "Oii", &capsule, &color, &key))
    return NULL;
  IN_GROUP(capsule, status = c10d_group_split(group, color, key, &made))
  return wrap(status, made);
}

static PyObject *group_split_by_host(PyObject *module, PyObject *capsule) {
  c10d_group *within = NULL, *across = NULL;
  IN_GROUP(capsule, status = c10d_group_split_by_host(group, &within, &across))
  PyObject *first = wrap(C10D_OK, within);
  return Py_BuildValue("NN", first, wrap(C10D_OK, across));
}

static PyObject *group_grow(PyObject *module, PyObject *arguments) {
  PyObject *capsule;
  c10d_grow_options options = {0};
  long long wait_ms;
  c10d_group *made = NULL;
  if (!PyArg_ParseTuple(arguments, "OzLip", &capsule, &options.url, &wait_ms, &options.count,
                        &options.restore_ranks))
    return NULL;
  options.wait_ms = wait_ms;
  IN_GROUP(capsule, status = c10d_group_grow(group, &options, &made))
  return wrap(status, made);
}

static PyObject *group_count_newcomers(PyObject *module, PyObject *arguments) {
  PyObject *capsule;
  const char *url;
  int count = 0;
  if (!PyArg_ParseTuple(arguments, "Oz", &capsule, &url))
    return NULL;
  IN_GROUP(capsule, status = c10d_group_count_newcomers(group, url, &count))
  return PyErr_Occurred() ? NULL : PyLong_FromLong(count);
}

static int convert_rank(PyObject *number, void *rank) {
  return PyArg_Parse(number, "i", rank);
}

static PyObject *group_from_ranks(PyObject *module, PyObject *arguments) {
  PyObject *capsule, *list;
  void *ranks = NULL;
  size_t count;
  c10d_group *made = NULL;
  if (PyArg_ParseTuple(arguments, "OO", &capsule, &list) &&
      convert_all(list, convert_rank, sizeof(int), &ranks, &count)) {
    IN_GROUP(capsule, status = c10d_group_from_ranks(group, ranks, (size_t)count, &made))
  }
  PyMem_Free(ranks);
  return wrap(C10D_OK, made);
}

static PyObject *group_shrink(PyObject *module, PyObject *capsule) {
  c10d_group *made = NULL;
  IN_GROUP(capsule, status = c10d_group_shrink(group, &made))
  return wrap(status, made);
}

static PyObject *none_unless_raised(void) {
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *group_bind(PyObject *module, PyObject *arguments) {
  PyObject *capsule;
  unsigned short gpu;
  c10d_bind_options options = {0};
  if (!PyArg_ParseTuple(arguments, "OHp", &capsule, &gpu, &options.unordered))
    return NULL;
  IN_GROUP(capsule, status = c10d_group_bind_with(group, C10D_CUDA(gpu), &options))
  return none_unless_raised();
}

static PyObject *group_sync(PyObject *module, PyObject *capsule) {
  IN_GROUP(capsule, status = c10d_group_sync(group))
  return none_unless_raised();
}

static PyObject *group_abort(PyObject *module, PyObject *capsule) {
  if (is_open(handle_of(capsule))) {
    IN_GROUP(capsule, c10d_group_abort(group))
  }
  return none_unless_raised();
}

/* A collective that the library refuses takes its place in the order, as this one must. */
static PyObject *group_skip(PyObject *module, PyObject *capsule) {
  IN_GROUP(capsule, c10d_barrier(group, &(c10d_call){.timeout_ms = -1}))
  return none_unless_raised();
}

static PyObject *group_describe(PyObject *module, PyObject *capsule) {
  c10d_group *group = group_enter(capsule);
  (void)module;
  if (!group)
    return NULL;
  PyObject *facts =
      Py_BuildValue("iiiiiz", c10d_group_rank(group), c10d_group_size(group),
                    c10d_group_local_rank(group), c10d_group_local_size(group),
                    c10d_group_job_local_rank(group), c10d_group_backend(group, C10D_CPU));
  group_leave(capsule);
  return facts;
}

static PyObject *group_describe_rank(PyObject *module, PyObject *arguments) {
  PyObject *capsule;
  int rank, parent_rank = -1, job_rank = -1;
  if (!PyArg_ParseTuple(arguments, "Oi", &capsule, &rank))
    return NULL;
  IN_GROUP(capsule, (parent_rank = c10d_group_parent_rank(group, rank),
                     job_rank = c10d_group_job_rank(group, rank)))
  return PyErr_Occurred() ? NULL : Py_BuildValue("ii", parent_rank, job_rank);
}

/* With callers still inside, it aborts the group, and the last of them destroys it. */
static PyObject *group_close(PyObject *module, PyObject *capsule) {
  struct handle *handle = handle_of(capsule);
  (void)module;
  if (!handle)
    return NULL;
  if (is_open(handle)) {
    handle->closed = true;
    bool is_in_use = handle->callers++ > 0;
    if (is_in_use)
      WITHOUT_GIL(c10d_group_abort(handle->group));
    group_leave(capsule);
  }
  return PyErr_Occurred() ? NULL : PyBool_FromLong(!handle->group);
}

PyMethodDef group_functions[] = {
    {"group_create", group_create, METH_VARARGS, NULL},
    {"group_split", group_split, METH_VARARGS, NULL},
    {"group_from_ranks", group_from_ranks, METH_VARARGS, NULL},
    {"group_split_by_host", group_split_by_host, METH_O, NULL},
    {"group_grow", group_grow, METH_VARARGS, NULL},
    {"group_count_newcomers", group_count_newcomers, METH_VARARGS, NULL},
    {"group_describe_rank", group_describe_rank, METH_VARARGS, NULL},
    {"group_shrink", group_shrink, METH_O, NULL},
    {"group_bind", group_bind, METH_VARARGS, NULL},
    {"group_sync", group_sync, METH_O, NULL},
    {"group_abort", group_abort, METH_O, NULL},
    {"group_skip", group_skip, METH_O, NULL},
    {"group_describe", group_describe, METH_O, NULL},
    {"group_close", group_close, METH_O, NULL},
    {0},
};
