/* collector/query/findings/checks.h: tells which findings a run was checked for. That a run lacks a
 * finding means something only if the run checked for it.
 * Threading: the query's thread. */
#ifndef TL_COLLECTOR_QUERY_FINDINGS_CHECKS_H
#define TL_COLLECTOR_QUERY_FINDINGS_CHECKS_H
#include "collector/query/findings/run_findings.h"

/* The caller sets `query` and `findings`. It needs no freeing. */
struct tl_checks {
    struct tl_query *query;
    struct tl_run_findings findings;
    bool knows_kernels; /* Whether the two lists have been read, which is done on first use. */
    struct tl_strings launched, built;
};

/* Whether the run would have reported this finding, had the fault been there. */
bool tl_checks_cover(struct tl_checks *run, const tl_finding_row *row);
/* Adds the run's checks that bear on the request to the answer. Returns true if at least one covers
 * the request, and none of them was incomplete. */
bool tl_checks_report(struct tl_checks *run, const tl_findings_request *request,
                      tl_findings_response *answer);

#endif
