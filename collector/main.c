/* tlens-collector: stores what agents send, and answers queries. This file reads the options, opens
 * the store, and starts the services on one libuv loop. */
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "base/daemon.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/paths.h"
#include "base/text.h"
#include "collector/alerts/service.h"
#include "collector/auth.h"
#include "collector/backup_service.h"
#include "collector/cluster/kafka_store.h"
#include "collector/cluster/peer_service.h"
#include "collector/health.h"
#include "collector/http/page.h"
#include "collector/ingest_service.h"
#include "collector/query_service.h"
#include "collector/repair.h"
#include "collector/retention.h"
#include "collector/usage_refresh.h"
#include "net/rpc/address.h"
#include "storage/local_store.h"

enum { TICKS_BETWEEN_REFRESHES = 50, TICKS_BETWEEN_PROBES = 10 };

struct collector {
    const char *data;
    struct tl_strings listen;
    bool insecure, repairs, prints_json;
    struct tl_ingest_settings ingest_settings;
    struct tl_query_settings query;
    struct tl_alert_settings alert_settings;
    struct tl_cluster_settings cluster_settings;
    struct tl_page page;
    struct tl_auth auth;
    struct tl_quotas quotas;
    struct tl_retention retention;
    struct tl_usage_refresh usage;
    struct tl_collector_health health;

    struct tl_arena arena;
    struct tl_daemon daemon;
    struct tl_store *store;
    struct tl_cluster *cluster; /* Owned by the store. NULL for a single collector. */
    struct tl_rpc *rpc;
    struct tl_server *server;
    struct tl_client *client; /* A client of this collector, for the page and the metrics. */
    struct tl_ingest_service *ingest;
    struct tl_alert_service *alerts;
    uv_work_t refresh; /* Its `data` is set while it runs. */
    unsigned ticks;
};

static void refresh(uv_work_t *work)
{
    tl_store_refresh_lock(work->data);
    tl_mem_trim();
}

static void on_refreshed(uv_work_t *work, int status)
{
    (void)status;
    work->data = NULL;
}

/* Returns whether the collector is in use, which keeps an embedded one from exiting as idle. */
static bool tick(void *user)
{
    struct collector *c = user;
    if (++c->ticks % TICKS_BETWEEN_REFRESHES == 0 && c->refresh.data == NULL) {
        c->refresh.data = c->store;
        uv_queue_work(&c->daemon.loop, &c->refresh, refresh, on_refreshed);
    }
    tl_ingest_service_tick(c->ingest);
    if (c->ticks % TICKS_BETWEEN_PROBES == 0) {
        tl_ingest_service_probe(c->ingest);
        tl_auth_reload(&c->auth, &c->daemon.loop);
    }
    bool is_storing = *tl_ingest_service_state(c->ingest).last_error == '\0';
    tl_store_note_storing(c->store, is_storing);
    tl_retention_tick(&c->retention, &c->daemon.loop, c->store, &TL_SYSTEM_CLOCK, is_storing);
    tl_alert_service_tick(c->alerts);
    tl_usage_refresh_tick(&c->usage, &c->daemon.loop, c->store, &TL_SYSTEM_CLOCK, &c->query);
    return tl_server_was_busy(c->server) || tl_page_is_in_use(&c->page);
}

/* Checks the settings, at the start and after each reload. */
static enum tl_status adopt(void *user, struct tl_err *err)
{
    struct collector *c = user;
    c->retention.due_ns = 0;
    enum tl_status rc = tl_policies_check(&c->query.policies, err);
    if (rc == TL_OK)
        rc = tl_team_settings_check(&c->query.policies.config, err);
    if (rc == TL_OK)
        rc = tl_prices_check(&c->query.prices, err);
    if (rc == TL_OK)
        rc = tl_alert_settings_resolve(&c->alert_settings, &c->arena, err);
    if (rc == TL_OK)
        tl_quotas_configure(&c->quotas, c->query.policies.config);
    return rc;
}

static void on_server_closed(void *user)
{
    tl_rpc_close(user);
}

static void stop(void *user)
{
    struct collector *c = user;
    c->retention.stopping = true;
    c->usage.stopping = true;
    c->auth.server = NULL;
    if (c->cluster != NULL)
        tl_cluster_stop(c->cluster);
    tl_collector_health_stop(&c->health);
    tl_page_stop(&c->page);
    tl_client_close(c->client);
    tl_server_close(c->server, on_server_closed, c->rpc);
}

/* Starts every listener, and lists their addresses in `bound`. The page and the metrics call this
 * collector without TLS, at *own. If all listeners use TLS, a Unix socket in the user's private
 * folder is added for that. */
static enum tl_status listen_all(struct collector *c, struct tl_buf *bound, const char **own,
                                 struct tl_err *err)
{
    enum tl_status rc = TL_OK;
    size_t secure = 0;
    for (size_t i = 0; i < c->listen.count; i++)
        secure += tl_text_starts(c->listen.items[i], TL_ADDRESS_TLS);
    if (c->auth.dir != NULL && secure == 0)
        return tl_err_set(err, TL_INVALID,
                          "--tls guards only a listener on tls://HOST:PORT, and there is none");
    if (secure == c->listen.count) {
        const char *home;
        struct tl_id random = tl_id_random();
        rc = tl_paths_private(&c->arena, &home, err);
        if (rc == TL_OK)
            tl_strings_push(&c->arena, &c->listen,
                            tl_arena_printf(&c->arena, "unix:%s/collector-%016" PRIx64 ".sock",
                                            home, tl_id_prefix(&random)));
    }
    for (size_t i = 0; i < c->listen.count && rc == TL_OK; i++) {
        tl_buf_text(bound, i > 0 ? " and " : "");
        size_t start = bound->size;
        rc = tl_server_listen(c->server, c->listen.items[i], c->insecure, bound, err);
        if (*own == NULL && !tl_text_starts(c->listen.items[i], TL_ADDRESS_TLS))
            *own = tl_arena_strdup(&c->arena, tl_buf_str(bound) + start);
    }
    return rc;
}

/* Joins the cluster under --advertise or, by default, under the first address in `bound`. */
static enum tl_status join(struct collector *c, const char *bound, struct tl_err *err)
{
    const char *address = c->cluster_settings.advertise, *second = strstr(bound, " and ");
    struct tl_address parts;
    if (address == NULL)
        address = tl_arena_copy(&c->arena, bound,
                                second != NULL ? (size_t)(second - bound) : strlen(bound));
    if (tl_address_parse(address, &parts, err) != TL_OK)
        return tl_err_wrap(err, TL_INVALID, "--advertise");
    if (tl_text_among(parts.host, " 0.0.0.0 [::] "))
        return tl_err_set(err, TL_INVALID,
                          "other collectors cannot reach %s; name this machine with --advertise",
                          address);
    return tl_cluster_join(c->cluster, address, c->ingest_settings.keep_free_bytes, err);
}

static enum tl_status serve(struct collector *c, struct tl_err *err)
{
    c->rpc = tl_rpc_open(&c->daemon.loop);
    c->server = tl_server_new(c->rpc);
    c->ingest = tl_ingest_service_new(&c->daemon.loop, c->server, c->store, &c->ingest_settings);
    struct tl_query_service *query =
        tl_query_service_new(&c->daemon.loop, c->server, c->store, &c->query);
    struct tl_backup_service backups = {
        .loop = &c->daemon.loop, .store = c->store, .tls = c->auth.dir};
    tl_backup_service_start(&backups, c->server);
    struct tl_peer_service peers = {.loop = &c->daemon.loop, .cluster = c->cluster};
    if (peers.cluster != NULL)
        tl_peer_service_start(&peers, c->server);
    c->alerts = tl_alert_service_new(&c->daemon.loop, c->server, c->store, &TL_SYSTEM_CLOCK,
                                     &c->query, &c->alert_settings);

    struct tl_buf bound = {0};
    const char *own = NULL;
    enum tl_status rc = tl_auth_start(&c->auth, c->server, err);
    if (rc == TL_OK)
        rc = listen_all(c, &bound, &own, err);
    if (rc == TL_OK)
        c->client = tl_client_open(c->rpc, own);
    if (rc == TL_OK)
        rc = tl_page_start(&c->page,
                           (struct tl_page_setup){.loop = &c->daemon.loop,
                                                  .server = c->server,
                                                  .data = c->data,
                                                  .address = own,
                                                  .collector = c->client,
                                                  .auth = &c->auth,
                                                  .insecure = c->insecure},
                           err);
    if (rc == TL_OK)
        rc =
            tl_collector_health_start(&c->health,
                                      (struct tl_collector_health_setup){.loop = &c->daemon.loop,
                                                                         .server = c->server,
                                                                         .ingest = c->ingest,
                                                                         .retention = &c->retention,
                                                                         .collector = c->client,
                                                                         .auth = &c->auth,
                                                                         .insecure = c->insecure},
                                      err);
    if (rc == TL_OK && c->cluster != NULL)
        rc = join(c, tl_buf_str(&bound), err);
    if (rc == TL_OK) {
        tl_server_start(c->server);
        tl_auth_reload(&c->auth, &c->daemon.loop);
        c->alert_settings.page_url = c->page.url;
        if (c->page.url != NULL)
            tl_log("the page is at %s", c->page.url);
        tl_log("listening on %s with data in %s", tl_buf_str(&bound), c->data);
        tl_daemon_run(&c->daemon, (struct tl_daemon_hooks){
                                      .tick = tick, .stop = stop, .reload = adopt, .user = c});
    } else {
        stop(c);
        uv_run(&c->daemon.loop, UV_RUN_DEFAULT);
    }
    tl_buf_free(&bound);
    tl_auth_free(&c->auth);
    tl_page_free(&c->page);
    tl_alert_service_free(c->alerts);
    tl_query_service_free(query);
    tl_ingest_service_free(c->ingest);
    return rc;
}

static enum tl_status open_store(struct collector *c, struct tl_err *err)
{
    const struct tl_cluster_settings *settings = &c->cluster_settings;
    if (settings->brokers == NULL && settings->partitions != NULL)
        return tl_err_set(err, TL_INVALID, "--partitions needs --kafka");
    if (settings->brokers == NULL)
        return tl_local_store_open(c->data, &TL_SYSTEM_CLOCK, &c->store, err);
    enum tl_status rc = tl_cluster_open(settings, c->data, c->auth.dir, &c->cluster, err);
    /* Made on failure too, because closing the store is what closes the cluster. */
    c->store = tl_kafka_store_new(c->cluster, &TL_SYSTEM_CLOCK);
    return rc;
}

static enum tl_status run(struct collector *c, struct tl_err *err)
{
    if (c->listen.count == 0)
        tl_strings_push(&c->arena, &c->listen, TL_ADDRESS_DEFAULT);
    c->ingest_settings.quotas = c->query.quotas = c->retention.quotas = &c->quotas;
    c->query.credentials = c->auth.dir;
    enum tl_status rc = c->data != NULL ? TL_OK : tl_paths_data(&c->arena, &c->data, err);
    if (rc == TL_OK)
        rc = adopt(c, err);
    c->daemon.starts_slowly = c->cluster_settings.brokers != NULL;
    if (rc == TL_OK)
        rc = tl_daemon_open(&c->daemon, err);
    if (rc != TL_OK)
        return rc;
    c->query.cache_dir = tl_arena_printf(&c->arena, "%s/cache", c->data);
    rc = open_store(c, err);
    c->auth.cluster = c->cluster;
    tl_daemon_catch_stops(&c->daemon);
    if (rc == TL_OK)
        rc = serve(c, err);
    tl_store_close(c->store);
    tl_daemon_close(&c->daemon);
    return rc;
}

int main(int argc, char **argv)
{
    (void)argc;
    /* Five queries, ingest, alerts, a backup, retention and the refresh of runs' totals may each
     * hold a worker for a long time. In a cluster they wait for peers, so workers must be left to
     * serve the peers' own reads. */
    setenv("UV_THREADPOOL_SIZE", "15", false);
    /* By default glibc raises these thresholds until each worker keeps 64 MB of freed memory. */
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
    struct collector c = {
        .ingest_settings = {.keep_free_bytes = UINT64_C(512) << 20, .senders_max = 4096},
        .auth = {.config = &c.query.policies.config,
                 .proxy = {.user = "X-Forwarded-User", .groups = "X-Forwarded-Groups"}},
        .quotas = {.clock = &TL_SYSTEM_CLOCK, .mutex = PTHREAD_MUTEX_INITIALIZER},
        .query = {.limit_bytes = UINT64_C(4) << 30, .prices.currency = "USD"}};
    const struct tl_option table[] = {
        {"data", "DIR", "the data folder (~/.local/share/tlens)", "TLENS_DATA", .text = &c.data},
        {"listen", "ADDRESS", "[tls://]HOST:PORT or unix:PATH; repeatable (" TL_ADDRESS_DEFAULT ")",
         "TLENS_LISTEN", .list = &c.listen},
        {"tls", "DIR", "its certificate, key and tokens, for tls://", "TLENS_TLS",
         .text = &c.auth.dir},
        {"proxy-user-header", "NAME", "where a proxy names the user (X-Forwarded-User)",
         "TLENS_PROXY_USER_HEADER", .text = &c.auth.proxy.user},
        {"proxy-groups-header", "NAME", "and the groups (X-Forwarded-Groups)",
         "TLENS_PROXY_GROUPS_HEADER", .text = &c.auth.proxy.groups},
        {"insecure", NULL, "allow an address that other machines can reach", "TLENS_INSECURE",
         .flag = &c.insecure},
        {"keep-free", "SIZE", "store nothing while the disk has less free (512MiB)",
         "TLENS_KEEP_FREE", .size_bytes = &c.ingest_settings.keep_free_bytes, .reloads = true},
        {"senders-max", "N", "agents and imports at one time (4096)", "TLENS_SENDERS_MAX",
         .count = &c.ingest_settings.senders_max, .reloads = true},
        {"query-max", "SIZE", "refuse a query that reads or holds more (4GiB)", "TLENS_QUERY_MAX",
         .size_bytes = &c.query.limit_bytes, .reloads = true},
        {"gpu-hour-price", "[MODEL=]PRICE", "for `tlens fleet`; repeatable", "TLENS_GPU_HOUR_PRICE",
         .list = &c.query.prices.entries, .reloads = true},
        {"currency", "NAME", "of those prices (USD)", "TLENS_CURRENCY",
         .text = &c.query.prices.currency, .reloads = true},
        {"metrics", "HOST:PORT", "serve /metrics, /healthz and /readyz here",
         "TLENS_COLLECTOR_METRICS", .text = &c.health.monitor.address},
        {"repair", NULL, "repair the data folder and exit, as `tlens repair` does",
         .flag = &c.repairs},
        {"json", NULL, "with --repair, print JSON", .flag = &c.prints_json},
        {0},
    };
    const struct tl_options options = {
        .program = "tlens-collector",
        .usage = "[OPTIONS]",
        .about = "Stores what agents send, and answers queries.",
        .tables = {table, tl_page_options(&c.page), tl_alert_options(&c.alert_settings),
                   tl_retention_options(&c.retention), tl_cluster_options(&c.cluster_settings),
                   tl_oidc_options(&c.auth.oidc), tl_daemon_options(&c.daemon)},
        .section = "collector",
        .config = &c.query.policies.config};
    int exit_code;
    struct tl_err err;
    tl_log_open(options.program, false);
    if (tl_settings_parse(&c.daemon.settings, &options, argv + 1, &c.arena, &exit_code)) {
        tl_log_open(options.program, !c.repairs);
        enum tl_status rc = c.repairs ? TL_OK : run(&c, &err);
        if (c.repairs)
            exit_code = tl_repair_command(c.data, c.prints_json);
        if (rc != TL_OK) {
            tl_log("%s", err.msg);
            exit_code = rc == TL_CORRUPT ? TL_EXIT_DAMAGED : TL_EXIT_ERROR;
        }
    }
    tl_quotas_free(&c.quotas);
    tl_arena_free(&c.arena);
    return exit_code;
}
