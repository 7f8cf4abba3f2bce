/* Only one call is pending at a time, since Python's queue of them is short. */
#include "capture/main_thread.h"

#include <stdatomic.h>

#include "capture/controller.h"
#include "capture/host/sampler.h"
#include "capture/ipc/wire.h"
#include "capture/policy/liveness.h"

#define TASK_PAUSE_NS UINT64_C(900000000)

static atomic_bool is_pending;
static tl_py_object *_Atomic poll_operators, *_Atomic task;

bool tl_main_thread_may_call(void)
{
    return !atomic_exchange(&is_pending, true);
}

void tl_main_thread_cancel_call(void)
{
    is_pending = false;
}

static int call(tl_py_object *function)
{
    tl_py_object *result = tl_py.PyObject_CallFunctionObjArgs(function, NULL);
    tl_py.Py_DecRef(result);
    return result != NULL ? 0 : -1;
}

static bool task_is_due(void)
{
    static uint64_t due_ns;
    uint64_t now_ns = tl_wire_clock_ns(CLOCK_MONOTONIC);
    if (task == NULL || now_ns < due_ns)
        return false;
    due_ns = now_ns + TASK_PAUSE_NS;
    return true;
}

/* An exception, such as KeyboardInterrupt, is raised in the job where it was interrupted. */
int tl_main_thread_run(void *offers_rest)
{
    tl_liveness_awake(tl_wire_clock_ns(CLOCK_REALTIME));
    if (offers_rest != NULL)
        tl_controller_offer(TL_AT_REST);
    is_pending = false;
    tl_sampler_offer_main_thread();
    if (task_is_due() && call(task) != 0)
        return -1;
    return poll_operators != NULL && tl_controller_operators_want_poll() ? call(poll_operators) : 0;
}

void tl_main_thread_call_soon(void)
{
    if (poll_operators != NULL && tl_main_thread_may_call() &&
        tl_py.Py_AddPendingCall(tl_main_thread_run, NULL) != 0)
        tl_main_thread_cancel_call();
}

void tl_main_thread_set_poll(tl_py_object *poll)
{
    tl_py.Py_IncRef(poll);
    poll_operators = poll;
}

void tl_main_thread_set_task(tl_py_object *function)
{
    tl_py.Py_IncRef(function);
    task = function;
}
