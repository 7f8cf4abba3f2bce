/* model/causes.h: classifies the causes in the answer to a diff or a regression query, so that the
 * command line and the alerts word them alike.
 *
 * Threading: any thread. The functions are pure, and keep no pointer. */
#ifndef TL_MODEL_CAUSES_H
#define TL_MODEL_CAUSES_H
#include "proto/messages.h"

/* Whether the cause's time is spent outside the kernels that compute, as in copies or idling. */
bool tl_cause_is_waiting(const tl_cause *cause);
/* The kind must be one that samples of the host can show. */
tl_idle_cause tl_idle_cause_of_kind(tl_cause_kind kind);
/* Whether a text in `causes` names a version or setting that differs: "KEY WAS → NOW". */
bool tl_cause_is_of_setup(const char *text);
/* Whether the regression's cost_share is certainly a share of GPU time, and not of wall time. */
bool tl_regression_is_of_gpu_time(const tl_regression *regression);

#endif
