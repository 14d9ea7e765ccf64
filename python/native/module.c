#include "native.h"

#include <pthread.h>

unsigned fork_depth;

static void count_fork(void) {
  fork_depth++;
}

void raise_status(c10d_status status, const char *text) {
  PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
  PyObject *errors = message ? PyImport_ImportModule("c10d._errors") : NULL;
  PyObject *class = errors ? PyObject_CallMethod(errors, "class_of", "i", status) : NULL;
  if (class)
    PyErr_SetObject(class, message);
  Py_XDECREF(class);
  Py_XDECREF(errors);
  Py_XDECREF(message);
}

bool succeeded(c10d_status status) {
  if (PyErr_Occurred())
    return false;
  if (status != C10D_OK)
    raise_status(status, c10d_last_error());
  return status == C10D_OK;
}

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "c10d._native",
                                        .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) {
  if (pthread_atfork(NULL, NULL, count_fork) != 0)
    return PyErr_NoMemory();
  PyObject *module = PyModule_Create(&definition);
  if (module && (PyModule_AddFunctions(module, value_functions) < 0 ||
                 PyModule_AddFunctions(module, group_functions) < 0 ||
                 PyModule_AddFunctions(module, call_functions) < 0 ||
                 PyModule_AddFunctions(module, reduction_functions) < 0 ||
                 PyModule_AddFunctions(module, work_functions) < 0 ||
                 PyModule_AddStringConstant(module, "version", c10d_version()) < 0))
    Py_CLEAR(module);
  return module;
}
