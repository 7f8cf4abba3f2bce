/* capture/main_thread.h: has Python's main thread call into this library between two bytecodes. It
 * is how a job that passes no marks gets safe points, and begins and ends traces of operators.
 * Threading: any thread. */
#ifndef TL_CAPTURE_MAIN_THREAD_H
#define TL_CAPTURE_MAIN_THREAD_H
#include "capture/python.h"

/* Returns true if no call of tl_main_thread_run is pending. The caller must then schedule one. */
bool tl_main_thread_may_call(void);
void tl_main_thread_cancel_call(void); /* If it could not. */
/* The callback for Py_AddPendingCall. Unless `offers_rest` is NULL, it also offers TL_AT_REST. */
int tl_main_thread_run(void *offers_rest);
/* Schedules that call. Only for a thread that is working for Python, which so cannot be exiting. */
void tl_main_thread_call_soon(void);
/* From now on, the call runs `poll` when a trace of operators may begin or end. It keeps a
 * reference. The caller holds the interpreter lock. */
void tl_main_thread_set_poll(tl_py_object *poll);
/* Has the main thread call a Python function about once a second, while it is responsive. */
void tl_main_thread_set_task(tl_py_object *function);

#endif
