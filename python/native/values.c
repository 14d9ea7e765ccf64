/* Tensors and ops. */
#include "native.h"

#include "tensor/dlpack_abi.h"

/* Stands in for DLPack's header. */
#define DLPACK_DLPACK_H_
typedef struct dl_tensor DLTensor;
#include <c10d/dlpack.h>

/* ---- Converters. ---- */

int convert_tensor(PyObject *view, void *tensor) {
  unsigned long long address = 0, count = 0;
  int dtype = 0, gpu = -1;
  PyObject *owner;
  if (view != Py_None && !PyArg_ParseTuple(view, "KKiiO", &address, &count, &dtype, &gpu, &owner))
    return false;
  *(c10d_tensor *)tensor = c10d_tensor_wrap((void *)(uintptr_t)address, count, (c10d_dtype)dtype,
                                            gpu < 0 ? C10D_CPU : C10D_CUDA(gpu));
  return true;
}

int convert_op(PyObject *bytes, void *op) {
  if (!PyBytes_Check(bytes) || PyBytes_Size(bytes) != sizeof(c10d_reduce_op)) {
    PyErr_SetString(PyExc_TypeError, "not the bytes of a c10d_reduce_op");
    return false;
  }
  memcpy(op, PyBytes_AsString(bytes), sizeof(c10d_reduce_op));
  return true;
}

bool convert_all(PyObject *tuple, int (*convert)(PyObject *, void *), size_t item_size, void **out,
                 size_t *count) {
  Py_ssize_t length = tuple == Py_None ? 0 : PyTuple_Size(tuple);
  *out = NULL;
  *count = 0;
  if (tuple == Py_None || length < 0)
    return length == 0;
  if (!(*out = PyMem_Calloc((size_t)length + 1, item_size))) {
    PyErr_NoMemory();
    return false;
  }
  for (; *count < (size_t)length; ++*count)
    if (!convert(PyTuple_GetItem(tuple, (Py_ssize_t)*count), (char *)*out + *count * item_size))
      return false;
  return true;
}

/* ---- Where a tensor's memory is. ---- */

static PyObject *buffer_address(PyObject *module, PyObject *memory) {
  Py_buffer buffer;
  (void)module;
  if (PyObject_GetBuffer(memory, &buffer, PyBUF_STRIDED_RO) < 0)
    return NULL;
  PyObject *address = PyLong_FromVoidPtr(buffer.buf);
  PyBuffer_Release(&buffer);
  return address;
}

static PyObject *buffer_fill(PyObject *module, PyObject *arguments) {
  PyObject *memory;
  Py_buffer to, from;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "Oy*", &memory, &from))
    return NULL;
  if (PyObject_GetBuffer(memory, &to, PyBUF_STRIDED) == 0) {
    PyBuffer_FromContiguous(&to, from.buf, from.len, 'C');
    PyBuffer_Release(&to);
  }
  PyBuffer_Release(&from);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* DLManagedTensorVersioned. The older DLManagedTensor starts with its DLTensor. */
struct versioned_tensor {
  uint32_t major, minor;
  void *context, *deleter;
  uint64_t flags;
  DLTensor tensor;
};
enum { FLAG_READ_ONLY = 1, FLAG_IS_A_COPY = 2 };

/* The capsule is left unconsumed, so it holds the memory for as long as it lives. */
static PyObject *read_dlpack(PyObject *module, PyObject *capsule) {
  const DLTensor *from;
  bool read_only = false;
  (void)module;
  if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    const struct versioned_tensor *managed = PyCapsule_GetPointer(capsule, "dltensor_versioned");
    if (managed->major != 1)
      return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", managed->major);
    read_only = managed->flags & (FLAG_READ_ONLY | FLAG_IS_A_COPY);
    from = &managed->tensor;
  } else if (!(from = PyCapsule_GetPointer(capsule, "dltensor"))) {
    return NULL;
  }
  c10d_tensor tensor;
  if (!succeeded(c10d_tensor_from_dlpack(from, &tensor)))
    return NULL;
  return Py_BuildValue("KKiiN", (unsigned long long)(uintptr_t)tensor.data,
                       (unsigned long long)tensor.count, tensor.dtype,
                       tensor.device.type == C10D_DEVICE_CUDA ? tensor.device.index : -1,
                       PyBool_FromLong(read_only));
}

/* ---- Ops. ---- */

static PyObject *op_as_bytes(const c10d_reduce_op *op) {
  return PyBytes_FromStringAndSize((const char *)op, sizeof *op);
}

static int convert_factor(PyObject *value, void *out) {
  c10d_factor *factor = out;
  c10d_tensor tensor;
  int overflow = 0;
  if (value == Py_None) {
    *factor = C10D_NO_FACTOR;
  } else if (PyFloat_Check(value)) {
    *factor = c10d_factor_real(PyFloat_AsDouble(value));
  } else if (PyLong_Check(value)) {
    *factor = c10d_factor_integer(PyLong_AsLongLongAndOverflow(value, &overflow));
    if (overflow)
      *factor = c10d_factor_unsigned(PyLong_AsUnsignedLongLong(value));
  } else if (convert_tensor(value, &tensor)) {
    *factor = c10d_factor_tensor(tensor);
  }
  return !PyErr_Occurred();
}

static PyObject *op_make(PyObject *module, PyObject *arguments) {
  int kind;
  c10d_factor factor;
  c10d_reduce_op op;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "iO&", &kind, convert_factor, &factor) ||
      !succeeded(c10d_reduce_op_make((c10d_op_kind)kind, factor, &op)))
    return NULL;
  return op_as_bytes(&op);
}

static PyObject *op_equal(PyObject *module, PyObject *arguments) {
  c10d_reduce_op a, b;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "O&O&", convert_op, &a, convert_op, &b))
    return NULL;
  return PyBool_FromLong(c10d_reduce_op_equal(a, b));
}

static PyObject *op_hash(PyObject *module, PyObject *bytes) {
  c10d_reduce_op op;
  (void)module;
  return convert_op(bytes, &op) ? PyLong_FromUnsignedLongLong(c10d_reduce_op_hash(op)) : NULL;
}

static PyObject *op_serialize(PyObject *module, PyObject *bytes) {
  c10d_reduce_op op;
  char stored[C10D_REDUCE_OP_MAX_BYTES];
  size_t size = 0;
  c10d_status status;
  (void)module;
  if (!convert_op(bytes, &op))
    return NULL;
  WITHOUT_GIL(status = c10d_reduce_op_serialize(op, stored, sizeof stored, &size));
  return succeeded(status) ? PyBytes_FromStringAndSize(stored, (Py_ssize_t)size) : NULL;
}

static PyObject *scalar_of(c10d_factor factor) {
  double real;
  int64_t integer;
  uint64_t large;
  if (c10d_factor_get_integer(factor, &integer) == C10D_OK)
    return PyLong_FromLongLong(integer);
  if (c10d_factor_get_unsigned(factor, &large) == C10D_OK)
    return PyLong_FromUnsignedLongLong(large);
  if (c10d_factor_get_real(factor, &real) == C10D_OK)
    return PyFloat_FromDouble(real);
  Py_RETURN_NONE;
}

static PyObject *op_deserialize(PyObject *module, PyObject *arguments) {
  const char *stored;
  Py_ssize_t size;
  c10d_reduce_op op;
  c10d_op_kind kind;
  c10d_factor factor;
  (void)module;
  if (!PyArg_ParseTuple(arguments, "y#", &stored, &size) ||
      !succeeded(c10d_reduce_op_deserialize(stored, (size_t)size, NULL, &op)) ||
      !succeeded(c10d_reduce_op_get_kind(op, &kind)) ||
      !succeeded(c10d_reduce_op_get_factor(op, &factor)))
    return NULL;
  return Py_BuildValue("iNN", kind, scalar_of(factor), op_as_bytes(&op));
}

PyMethodDef value_functions[] = {
    {"buffer_address", buffer_address, METH_O, NULL},
    {"buffer_fill", buffer_fill, METH_VARARGS, NULL},
    {"read_dlpack", read_dlpack, METH_O, NULL},
    {"op_make", op_make, METH_VARARGS, NULL},
    {"op_equal", op_equal, METH_VARARGS, NULL},
    {"op_hash", op_hash, METH_O, NULL},
    {"op_serialize", op_serialize, METH_O, NULL},
    {"op_deserialize", op_deserialize, METH_VARARGS, NULL},
    {0},
};
