/* collector/alerts/eval_cycle.h: one evaluation cycle: read the stored alerts, run the rules, store
 * what changed, and then either deliver to the receivers or answer a request.
 * In a cluster only the leader evaluates, and the other collectors forward requests to it.
 * Threading: one cycle at a time, on a worker. It blocks on the disk and the network. */
#ifndef TL_COLLECTOR_ALERTS_EVAL_CYCLE_H
#define TL_COLLECTOR_ALERTS_EVAL_CYCLE_H
#include "collector/alerts/delivery.h"
#include "collector/alerts/evaluator.h"
#include "storage/store.h"

/* What all cycles share. It owns the evaluator, and borrows the rest. */
struct tl_eval_cycle_setup {
    struct tl_store *store;
    const struct tl_clock *clock;
    struct tl_evaluator evaluator;
    struct tl_policies policies;
    const char *cache_dir;
    struct tl_receiver *receivers;
    size_t receiver_count;
    uint64_t resolve_ns, resend_ns;
    const char *page_url; /* The start of alerts' links. NULL if the page has no fixed address. */
};

struct tl_eval_cycle {
    struct tl_eval_cycle_setup *setup;
    struct tl_arena arena;      /* Holds the response. The caller frees it. */
    tl_alerts_request *request; /* NULL for a periodic cycle, which is the kind that delivers. */
    struct tl_team_view view;   /* The teams whose alerts the request may list or change. */
    bool was_forwarded;         /* The request came from a peer, and must not be forwarded again. */

    /* Filled in. */
    tl_alerts_response *response; /* If there was a request, and the cycle succeeded. */
    struct tl_err err;
};

enum tl_status tl_eval_cycle_run(struct tl_eval_cycle *cycle);

#endif
