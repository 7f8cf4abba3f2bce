/* capture/python.h: the functions of the job's Python that this library calls. They are all in the
 * stable ABI, and are looked up in the process, so the library needs none of Python's headers.
 * Threading: tl_python_bind needs Python's interpreter lock, as do most of the functions. */
#ifndef TL_CAPTURE_PYTHON_H
#define TL_CAPTURE_PYTHON_H
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct tl_py_object tl_py_object;

struct tl_py_method { /* PyMethodDef */
    const char *name;
    tl_py_object *(*call)(tl_py_object *self, tl_py_object *const *args, ssize_t count);
    int flags;
    const char *doc;
};

/* Each function's result, name and parameters. */
#define TL_PYTHON_FUNCTIONS(F) \
    F(tl_py_object *, PyBool_FromLong, long) \
    F(const char *, PyBytes_AsString, tl_py_object *) \
    F(tl_py_object *, PyCFunction_NewEx, const struct tl_py_method *, tl_py_object *, \
      tl_py_object *) \
    F(tl_py_object *, PyDict_GetItemString, tl_py_object *, const char *) \
    F(void, PyErr_Clear, void) \
    F(tl_py_object *, PyErr_Occurred, void) \
    F(tl_py_object *, PyEval_GetFrame, void) \
    F(double, PyFloat_AsDouble, tl_py_object *) \
    F(tl_py_object *, PyFrame_GetCode, tl_py_object *) \
    F(int, PyFrame_GetLineNumber, tl_py_object *) \
    F(int, PyGILState_Ensure, void) \
    F(void *, PyGILState_GetThisThreadState, void) \
    F(void, PyGILState_Release, int) \
    F(int, PyList_Append, tl_py_object *, tl_py_object *) \
    F(tl_py_object *, PyList_New, ssize_t) \
    F(uint64_t, PyLong_AsUnsignedLongLongMask, tl_py_object *) \
    F(tl_py_object *, PyObject_CallFunctionObjArgs, tl_py_object *, ...) \
    F(tl_py_object *, PyObject_GetAttr, tl_py_object *, tl_py_object *) \
    F(tl_py_object *, PyObject_GetItem, tl_py_object *, tl_py_object *) \
    F(int, PyObject_IsTrue, tl_py_object *) \
    F(tl_py_object *, PyObject_Type, tl_py_object *) \
    F(tl_py_object *, PyTuple_GetItem, tl_py_object *, ssize_t) \
    F(void *, PyType_GetSlot, tl_py_object *, int) \
    F(int, PyUnicode_CompareWithASCIIString, tl_py_object *, const char *) \
    F(tl_py_object *, PyUnicode_InternFromString, const char *) \
    F(int, Py_AddPendingCall, int (*)(void *), void *) \
    F(tl_py_object *, Py_BuildValue, const char *, ...) \
    F(void, Py_DecRef, tl_py_object *) \
    F(void, Py_IncRef, tl_py_object *)

struct tl_python {
#define TL_PYTHON_POINTER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT */
    TL_PYTHON_FUNCTIONS(TL_PYTHON_POINTER)
#undef TL_PYTHON_POINTER
};

extern struct tl_python tl_py;

bool tl_python_bind(void); /* Fills in tl_py. False if this Python does not export them all. */

#endif
