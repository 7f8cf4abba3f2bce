/* tlens-agent: the daemon on each node. It takes launches from the node's jobs, reduces them to
 * batches, and sends those to a collector. This file reads the options and joins the parts:
 *
 *     listener -> session -> outbox (spool) -> collector
 *     dir_watcher -> watch_worker -> outbox */
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/listener.h"
#include "agent/metrics.h"
#include "agent/nvml.h"
#include "agent/watch_worker.h"
#include "base/clock.h"
#include "base/daemon.h"
#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "model/withhold.h"
#include "net/rpc/address.h"
#include "trace/reduce/reducer.h"

struct agent {
    const char *socket;
    uint64_t drain_ns, nvml_ns;
    struct tl_outbox_setup outbox;
    struct tl_session_setup sessions;
    struct tl_map blobs_sent;
    struct tl_dir_watcher_setup watching;
    struct tl_monitor monitor;
    struct tl_strings team_of;
    bool shared, insecure;

    struct tl_arena arena;
    struct tl_daemon daemon;
    struct tl_listener *listener; /* NULL once it is closing. */
    uint64_t acknowledged_before; /* The outbox's, as of the last tick. */
    struct tl_watch_worker watch;
    struct tl_top_kernels top_kernels;
};

static void on_outbox_change(void *user)
{
    struct agent *a = user;
    if (a->listener != NULL)
        tl_listener_poll(a->listener);
    tl_watch_worker_poll(&a->watch);
}

static void on_command(void *user, const tl_send_response *answer)
{
    struct agent *a = user;
    if (a->listener != NULL)
        tl_listener_command(a->listener, answer);
}

/* Only live launches count among the node's recent kernels, and not those of watched files. Nor do
 * those of teams that share the node, as the metrics have no login. */
static void on_add(void *user, const tl_batch *batch)
{
    struct agent *a = user;
    if (a->monitor.address != NULL && batch->source->file == NULL && batch->source->archive == 0 &&
        (a->team_of.count == 0 || tl_team_is_default(batch->team)))
        tl_top_kernels_add(&a->top_kernels, batch, tl_clock_steady_ns());
}

/* Returns whether there was work. Batches that cannot be sent do not count: they are safe in the
 * spool, so they need not keep an idle agent running. */
static bool tick(void *user)
{
    struct agent *a = user;
    tl_listener_poll(a->listener);
    tl_watch_worker_poll(&a->watch);
    uint64_t before = a->acknowledged_before;
    a->acknowledged_before = tl_outbox_state(a->sessions.outbox).acknowledged_before;
    return a->watch.watcher != NULL || tl_listener_is_busy(a->listener) ||
           a->acknowledged_before != before;
}

/* An unreachable collector does not make the agent unready. In a sidecar, that would mark the job's
 * whole pod as not ready. */
static const char *not_ready_reason(void *user)
{
    const struct agent *a = user;
    return tl_outbox_shedding(a->sessions.outbox, NULL) >= TL_SHED_LAUNCHES
               ? "the spool is full, and launches are dropped"
               : "";
}

static void scrape(void *user, struct tl_http_request *request)
{
    const struct agent *a = user;
    tl_agent_metrics_send(request, a->sessions.outbox, &a->top_kernels);
}

static void on_listener_closed(void *user)
{
    struct agent *a = user;
    tl_outbox_close(a->sessions.outbox, a->drain_ns);
}

static void stop(void *user)
{
    struct agent *a = user;
    tl_monitor_stop(&a->monitor);
    tl_watch_worker_stop(&a->watch);
    tl_listener_close(a->listener, on_listener_closed, a);
    a->listener = NULL;
}

static enum tl_status check_watching(const struct tl_dir_watcher_setup *setup, struct tl_err *err)
{
    struct stat info;
    for (size_t i = 0; i < setup->folders.count; i++)
        if (stat(setup->folders.items[i], &info) == 0 && !S_ISDIR(info.st_mode))
            return tl_err_set(err, TL_INVALID, "--watch takes a folder, and %s is none",
                              setup->folders.items[i]);
    if (setup->run != NULL && tl_run_name_check(setup->run, err) != TL_OK)
        return tl_err_wrap(err, TL_INVALID, "--watch-run");
    return TL_OK;
}

static enum tl_status open_inputs(struct agent *a, struct tl_err *err)
{
    a->watching.spool = a->outbox.spool;
    a->watch = (struct tl_watch_worker){
        .loop = &a->daemon.loop, .outbox = a->sessions.outbox, .setup = &a->watching};
    enum tl_status rc = a->watching.folders.count > 0
                            ? tl_dir_watcher_open(&a->watching, &a->watch.watcher, err)
                            : TL_OK;
    if (rc == TL_OK)
        rc = tl_monitor_start(&a->monitor, &a->daemon.loop, a->insecure, err);
    if (rc == TL_OK)
        rc = tl_listener_open(&a->daemon.loop, a->socket, a->shared, &a->sessions, &a->listener,
                              err);
    return rc;
}

static enum tl_status check_collector(struct agent *a, struct tl_err *err)
{
    return tl_addresses_parse(a->outbox.collector, &a->arena, &(struct tl_strings){0}, err) == TL_OK
               ? TL_OK
               : tl_err_wrap(err, TL_INVALID, "--collector");
}

/* Tells the node's users where this agent sends. A symbolic link holds the text, as everyone can
 * read one whatever the umask. */
static void publish_collector(struct agent *a)
{
    if (!a->shared)
        return;
    const char *link = tl_arena_printf(&a->arena, "%s" TL_COLLECTOR_LINK_SUFFIX, a->socket);
    unlink(link);
    if (symlink(a->outbox.collector, link) != 0)
        tl_log("cannot make %s: %s", link, strerror(errno));
}

/* Applies reloaded settings. Reconnecting also reads the credentials again. */
static enum tl_status reload(void *user, struct tl_err *err)
{
    struct agent *a = user;
    if (check_collector(a, err) != TL_OK ||
        tl_team_rules_parse(&a->arena, a->team_of, &a->sessions.team_rules, err) != TL_OK)
        return TL_INVALID;
    /* Blobs that count as sent may have been withheld, or have gone to another collector. */
    tl_map_free(&a->blobs_sent);
    tl_outbox_reconnect(a->sessions.outbox);
    publish_collector(a);
    return TL_OK;
}

/* Checks the options, fills in the default paths, and makes the socket's folder. */
static enum tl_status resolve_options(struct agent *a, struct tl_err *err)
{
    if (check_collector(a, err) != TL_OK ||
        tl_team_rules_parse(&a->arena, a->team_of, &a->sessions.team_rules, err) != TL_OK)
        return TL_INVALID;
    if (a->shared && a->socket == NULL)
        return tl_err_set(
            err, TL_INVALID,
            "--shared needs a --socket that others can reach, such as /run/tlens/agent.sock");
    const char *home = NULL;
    if ((a->socket == NULL || a->outbox.spool == NULL) &&
        tl_paths_private(&a->arena, &home, err) != TL_OK)
        return TL_IO;
    if (a->socket == NULL)
        a->socket = tl_arena_printf(&a->arena, "%s/agent.sock", home);
    if (a->outbox.spool == NULL)
        a->outbox.spool = tl_arena_printf(&a->arena, "%s/spool", home);
    const char *folder = dirname(tl_arena_strdup(&a->arena, a->socket));
    bool is_new = access(folder, F_OK) != 0;
    enum tl_status rc = tl_dir_make(folder, err);
    if (rc == TL_OK && is_new && a->shared && chmod(folder, 0755) != 0)
        rc = tl_err_errno(err, "open the folder %s to other users", folder);
    return rc;
}

static enum tl_status run(struct agent *a, struct tl_err *err)
{
    enum tl_status rc = resolve_options(a, err);
    if (rc == TL_OK)
        rc = check_watching(&a->watching, err);
    if (rc == TL_OK)
        rc = tl_daemon_open(&a->daemon, err);
    if (rc != TL_OK)
        return rc;
    a->sessions.nvml = tl_nvml_new(a->nvml_ns);
    rc = tl_outbox_open(&a->daemon.loop, &a->outbox, &a->sessions.outbox, err);
    if (rc == TL_OK) {
        rc = open_inputs(a, err);
        if (rc != TL_OK) {
            tl_monitor_stop(&a->monitor);
            tl_watch_worker_stop(&a->watch);
            tl_outbox_close(a->sessions.outbox, 0);
        }
    }
    if (rc == TL_OK) {
        publish_collector(a);
        tl_log("listening on %s, spooling in %s and sending to %s", a->socket, a->outbox.spool,
               a->outbox.collector);
        tl_daemon_run(&a->daemon, (struct tl_daemon_hooks){
                                      .tick = tick, .stop = stop, .reload = reload, .user = a});
    }
    tl_nvml_free(a->sessions.nvml);
    tl_daemon_close(&a->daemon);
    tl_watch_worker_free(&a->watch);
    return rc;
}

int main(int argc, char **argv)
{
    (void)argc;
    struct agent a = {
        .drain_ns = 10 * TL_SECOND,
        .nvml_ns = 5 * TL_SECOND,
        .monitor = {.not_ready_reason = not_ready_reason, .scrape = scrape, .user = &a},
        .watching = {.clock = &TL_SYSTEM_CLOCK, .interval_ns = 2 * TL_SECOND},
        .outbox = {.clock = &TL_SYSTEM_CLOCK,
                   .collector = TL_ADDRESS_DEFAULT,

                   .spool_bytes_max = UINT64_C(2) << 30,

                   .on_change = on_outbox_change,
                   .user = &a,
                   .on_command = on_command,
                   .on_add = on_add},
        .sessions = {.flush_ns = 5 * TL_SECOND,
                     .raw_bytes_hourly = UINT64_C(256) << 20,
                     .sites_max = TL_SITES_MAX_DEFAULT,
                     .blobs_sent = &a.blobs_sent},
    };
    const struct tl_option table[] = {
        {"collector", "ADDRESS", "where to send; several with commas (" TL_ADDRESS_DEFAULT ")",
         "TLENS_SERVER", .text = &a.outbox.collector, .reloads = true},
        {"socket", "PATH", "where jobs connect (/tmp/tlens-UID/agent.sock)", "TLENS_AGENT",
         .text = &a.socket},
        {"shared", NULL, "take jobs of every user who can reach its folder", "TLENS_SHARED",
         .flag = &a.shared},
        {"team-of", "WHO=TEAM", "the team of user:NAME, group:NAME or *; repeatable",
         "TLENS_TEAM_OF", .list = &a.team_of, .reloads = true},
        {"spool", "DIR", "where batches wait (/tmp/tlens-UID/spool)", "TLENS_SPOOL",
         .text = &a.outbox.spool},
        {"spool-max", "SIZE", "past this, drop launches and count them (2GiB)", "TLENS_SPOOL_MAX",
         .size_bytes = &a.outbox.spool_bytes_max, .reloads = true},
        {"raw-budget", "SIZE", "raw launches for each source and hour, or unlimited (256MiB)",
         "TLENS_RAW_BUDGET", .size_bytes = &a.sessions.raw_bytes_hourly, .reloads = true},
        tl_withhold_option(&a.outbox.withholds_source),
        {"sites-max", "N", "sites for each source before they coarsen (8192)", "TLENS_SITES_MAX",
         .count = &a.sessions.sites_max, .reloads = true},
        {"flush-interval", "DURATION", "how long launches stay in memory (5s)",
         "TLENS_FLUSH_INTERVAL", .duration_ns = &a.sessions.flush_ns, .reloads = true},
        {"drain-timeout", "DURATION", "how long to keep sending when told to stop (10s)",
         "TLENS_DRAIN_TIMEOUT", .duration_ns = &a.drain_ns, .reloads = true},
        {"nvml-interval", "DURATION", "how often to read GPUs' clocks and errors; 0 for never (5s)",
         "TLENS_NVML_INTERVAL", .duration_ns = &a.nvml_ns},
        {"watch", "DIR", "follow its files, as `tlens import` reads them; repeatable",
         "TLENS_WATCH", .list = &a.watching.folders},
        {"watch-job", "JOB", "their job (the folder's name)", "TLENS_WATCH_JOB",
         .text = &a.watching.job},
        {"watch-run", "RUN", "their run (one for each subfolder or file)", "TLENS_WATCH_RUN",
         .text = &a.watching.run},
        {"watch-interval", "DURATION", "how often to look at them (2s)", "TLENS_WATCH_INTERVAL",
         .duration_ns = &a.watching.interval_ns},
        {"metrics", "HOST:PORT", "serve /metrics, /healthz and /readyz here", "TLENS_AGENT_METRICS",
         .text = &a.monitor.address},
        {"insecure", NULL, "allow an address that other machines can reach", "TLENS_INSECURE",
         .flag = &a.insecure},
        {0},
    };
    const struct tl_options options = {
        .program = "tlens-agent",
        .usage = "[OPTIONS]",
        .about =
            "Takes launches from this node's jobs, reduces them, and sends them to a collector.",
        .tables = {table, tl_daemon_options(&a.daemon)},
        .section = "agent"};
    int exit_code;
    struct tl_err err;
    tl_log_open(options.program, false);
    if (tl_settings_parse(&a.daemon.settings, &options, argv + 1, &a.arena, &exit_code)) {
        tl_log_open(options.program, true);
        if (run(&a, &err) != TL_OK) {
            tl_log("%s", err.msg);
            exit_code = TL_EXIT_ERROR;
        }
    }
    tl_top_kernels_free(&a.top_kernels);
    tl_map_free(&a.blobs_sent);
    tl_arena_free(&a.arena);
    return exit_code;
}
