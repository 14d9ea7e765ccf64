#include "native.h"

bool succeeded(c10d_status status) {
  if (PyErr_Occurred())
    return false;
  if (status == C10D_OK)
    return true;
  const char *text = c10d_last_error();
  PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
  PyObject *errors = message ? PyImport_ImportModule("c10d._errors") : NULL;
  PyObject *class = errors ? PyObject_CallMethod(errors, "class_of", "i", status) : NULL;
  if (class)
    PyErr_SetObject(class, message);
  Py_XDECREF(class);
  Py_XDECREF(errors);
  Py_XDECREF(message);
  return false;
}

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "c10d._native",
                                        .m_size = -1};

PyMODINIT_FUNC PyInit__native(void) {
  PyObject *module = PyModule_Create(&definition);
  if (module && (PyModule_AddFunctions(module, value_functions) < 0 ||
                 PyModule_AddFunctions(module, group_functions) < 0 ||
                 PyModule_AddFunctions(module, call_functions) < 0 ||
                 PyModule_AddStringConstant(module, "version", c10d_version()) < 0))
    Py_CLEAR(module);
  return module;
}
