/* collector/alerts/service.h: the collector's alerting: its options, the periodic evaluation, and
 * the method Alerts.Review.
 * Each request gets an evaluation cycle of its own, so its answer is never stale. Threading: the
 * loop's thread. Cycles run on a worker, one at a time. */
#ifndef TL_COLLECTOR_ALERTS_SERVICE_H
#define TL_COLLECTOR_ALERTS_SERVICE_H
#include "base/options.h"
#include "collector/alerts/delivery.h"
#include "collector/query_service.h"
#include "net/rpc/server.h"
#include "storage/store.h"

/* Starts zeroed. */
struct tl_alert_settings {
    struct tl_strings urls[TL_RECEIVER_KINDS];
    uint64_t interval_ns, resolve_ns, resend_ns;
    const char *page_url; /* The start of alerts' links. NULL if the page has no fixed address. */
    struct tl_option options[7];
    struct tl_receiver *receivers; /* Made from `urls` by tl_alert_settings_resolve. */
    size_t receiver_count;
};

/* Sets the defaults, and returns a table of options that write into the settings. */
const struct tl_option *tl_alert_options(struct tl_alert_settings *settings);
/* Call it after each parse or reload. It makes new receivers in the arena, and leaves the old ones
 * as they are, because a running cycle may be using them. TL_INVALID for a bad URL. */
enum tl_status tl_alert_settings_resolve(struct tl_alert_settings *settings, struct tl_arena *arena,
                                         struct tl_err *err);

struct tl_alert_service;

/* Borrows all its arguments until it is freed. Each cycle uses the settings and the policies as
 * they are when it starts. */
struct tl_alert_service *tl_alert_service_new(uv_loop_t *loop, struct tl_server *server,
                                              struct tl_store *store, const struct tl_clock *clock,
                                              const struct tl_query_settings *query,
                                              const struct tl_alert_settings *settings);
void tl_alert_service_tick(struct tl_alert_service *service); /* Starts a cycle if one is due. */
void tl_alert_service_free(struct tl_alert_service *service); /* Only once the loop has ended. */

#endif
