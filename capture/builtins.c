/* The functions that the Python hooks call in every step, offered as Python built-ins. Code that
 * runs once a step finds the CPU's caches cold, and calling through ctypes then took 1 % of a 13 ms
 * step.
 * Threading: the caller holds Python's interpreter lock. */
#include <string.h>

#include "capture/controller.h"
#include "capture/host/python_counters.h"
#include "capture/host/sampler.h"
#include "capture/ipc/wire.h"
#include "capture/operators/torch_ranges.h"
#include "capture/process.h"
#include "capture/python.h"
#include "capture/scopes.h"
#include "capture/steps.h"
#include "capture/torch_steps.h"

enum { METH_FASTCALL = 0x80 };

typedef tl_py_object object;

/* push(owner, name: bytes[, flops, flop_bits, bytes]) enters a scope. `owner` is any object, and is
 * identified by its address. */
static object *push(object *self, object *const *args, ssize_t count)
{
    (void)self;
    uint64_t work[3] = {0};
    for (ssize_t i = 2; i < count && i < 5; i++)
        work[i - 2] = tl_py.PyLong_AsUnsignedLongLongMask(args[i]);
    const char *name = count >= 2 ? tl_py.PyBytes_AsString(args[1]) : "";
    if (name == NULL || (count > 2 && tl_py.PyErr_Occurred() != NULL))
        return NULL;
    if (count >= 2)
        tl_scopes_push(
            (uintptr_t)args[0], name,
            (struct tl_frame_work){.flops = work[0], .flop_bits = work[1], .bytes = work[2]});
    return tl_py.PyBool_FromLong(false);
}

/* pop(owner) leaves the owner's innermost scope. */
static object *pop(object *self, object *const *args, ssize_t count)
{
    (void)self;
    if (count == 1)
        tl_scopes_pop((uintptr_t)args[0]);
    return tl_py.PyBool_FromLong(false);
}

/* mark_step(sign, place, work) takes a sign of a step, and returns whether to offer a safe point.
 */
static object *mark_step(object *self, object *const *args, ssize_t count)
{
    (void)self;
    if (count != 3)
        return tl_py.PyBool_FromLong(false);
    uint64_t sign = tl_py.PyLong_AsUnsignedLongLongMask(args[0]),
             place = tl_py.PyLong_AsUnsignedLongLongMask(args[1]);
    double work = tl_py.PyFloat_AsDouble(args[2]);
    if (tl_py.PyErr_Occurred() != NULL)
        return NULL;
    if (sign >= TL_SIGNS ||
        !tl_steps_pass((enum tl_step_sign)sign, place, work, tl_wire_clock_ns(CLOCK_MONOTONIC)))
        return tl_py.PyBool_FromLong(false);
    tl_sampler_follow_this_thread();
    return tl_py.PyBool_FromLong(tl_controller_mark(TL_AT_STEP));
}

/* on_collection(phase, info) is for gc.callbacks. */
static object *on_collection(object *self, object *const *args, ssize_t count)
{
    (void)self;
    object *generation = count == 2 ? tl_py.PyDict_GetItemString(args[1], "generation") : NULL;
    if (generation != NULL && tl_py.PyUnicode_CompareWithASCIIString(args[0], "start") == 0)
        tl_collection_begin();
    else if (generation != NULL)
        tl_collection_end(tl_py.PyLong_AsUnsignedLongLongMask(generation));
    return tl_py.PyBool_FromLong(false);
}

/* enter_launch(kernel: bytes) opens a range that makes a launch from Python an operator. */
static object *enter_launch(object *self, object *const *args, ssize_t count)
{
    (void)self;
    const char *kernel = count == 1 ? tl_py.PyBytes_AsString(args[0]) : "";
    if (kernel == NULL)
        return NULL;
    tl_torch_ranges_push_launch(kernel);
    return tl_py.PyBool_FromLong(false);
}

static object *leave_launch(object *self, object *const *args, ssize_t count)
{
    (void)self, (void)args, (void)count;
    return tl_py.PyBool_FromLong(tl_torch_ranges_pop());
}

/* For the benchmark, which measures bursts and the time between them separately. */
static object *in_burst(object *self, object *const *args, ssize_t count)
{
    (void)self, (void)args, (void)count;
    return tl_py.PyBool_FromLong(tl_controller_in_burst());
}

/* Replaces torch._C._cuda_synchronize, or _accelerator_synchronizeDevice, which takes the device.
 * `self` is a pair: PyTorch's original function, and the
 * hooks' function that offers the safe point. GPU errors surface in this call, and a built-in,
 * unlike a Python wrapper, adds no frame of ours to their tracebacks. */
static object *synchronize(object *self, object *const *args, ssize_t count)
{
    object *result = tl_py.PyObject_CallFunctionObjArgs(tl_py.PyTuple_GetItem(self, 0),
                                                        count > 0 ? args[0] : NULL, NULL);
    result = tl_torch_steps_after_wait(result);
    if (result == NULL || !tl_controller_mark(TL_AT_SYNC))
        return result;
    object *offered = tl_py.PyObject_CallFunctionObjArgs(tl_py.PyTuple_GetItem(self, 1), NULL);
    tl_py.Py_DecRef(offered != NULL ? offered : result);
    return offered != NULL ? result : NULL;
}

TL_EXPORT object *tlens_builtin(const char *name, object *self);

/* Returns a new built-in function that is bound to `self`. NULL for an unknown name, or if this
 * Python lacks the stable ABI. The names are part of the interface that HOOKS_VERSION numbers. */
object *tlens_builtin(const char *name, object *self)
{
    static const struct tl_py_method METHODS[] = {
        {.name = "push", .call = push, .flags = METH_FASTCALL},
        {.name = "pop", .call = pop, .flags = METH_FASTCALL},
        {.name = "mark_step", .call = mark_step, .flags = METH_FASTCALL},
        {.name = "on_collection", .call = on_collection, .flags = METH_FASTCALL},
        {.name = "enter_launch", .call = enter_launch, .flags = METH_FASTCALL},
        {.name = "leave_launch", .call = leave_launch, .flags = METH_FASTCALL},
        {.name = "in_stretch", .call = in_burst, .flags = METH_FASTCALL},
        {.name = "_cuda_synchronize", .call = synchronize, .flags = METH_FASTCALL},
        {.name = "_accelerator_synchronizeDevice", .call = synchronize, .flags = METH_FASTCALL}};
    bool bound = tl_python_bind();
    for (size_t i = 0; bound && i < sizeof METHODS / sizeof *METHODS; i++)
        if (strcmp(name, METHODS[i].name) == 0)
            return tl_py.PyCFunction_NewEx(&METHODS[i], self, NULL);
    return NULL;
}
