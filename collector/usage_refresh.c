/* Each run is read from a snapshot of its own. The first pass after an upgrade judges every stored
 * run, and one snapshot for all that time would keep removed data on the disk. */
#include "collector/usage_refresh.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "collector/query/fleet/usage_files.h"
#include "collector/query/judge/step_sums.h"
#include "collector/query/lost_sources.h"
#include "collector/query/run_cache.h"
#include "collector/query/selection.h"
#include "collector/query/subquery.h"

#define INTERVAL_NS TL_MINUTE
#define LIVE_RENEWED_NS (5 * TL_MINUTE)
/* A run can still change this long after its last batch, when its sources come to count as lost. */
#define SETTLED_NS (2 * TL_LOST_AFTER_NS)

/* After a pass it waits this many times as long as the pass took, up to LIVE_RENEWED_NS. */
enum { IDLE_PER_BUSY = 9 };
enum { STEPS_BYTES_MAX = 256 << 20 }; /* The newest runs' cached steps are kept, up to this. */

struct pass {
    struct tl_usage_refresh *refresh;
    struct tl_arena arena;
    struct tl_strings files;   /* Those that were there when it began, sorted. */
    struct tl_strings wanted;  /* The main files of the stored runs. */
    struct tl_map steps_bytes; /* The size of a run's cached steps, by the hash of its main name. */
    struct tl_strings steps_wanted; /* The main names of the runs whose cached steps stay. */
    size_t steps_wanted_bytes;
};

struct outdated_run {
    const char *name; /* As stored. */
    struct tl_team_view view;
};

static struct tl_query query_of(struct tl_usage_refresh *r, struct tl_arena *arena,
                                const struct tl_team_view *view, struct tl_err *err)
{
    return (struct tl_query){.arena = arena,
                             .err = err,
                             .policies = &r->settings.policies,
                             .store = r->store,
                             .view = view,
                             .clock = r->clock,
                             .cache_dir = r->settings.cache_dir};
}

static enum tl_status open_reader(struct tl_usage_refresh *r, struct tl_query *query)
{
    enum tl_status rc = tl_store_read_whole(r->store, &query->reader, query->err);
    tl_reader_set_view(query->reader, query->view);
    tl_reader_limit(query->reader, r->settings.limit_bytes, &r->stopping);
    return rc;
}

static enum tl_status close_reader(struct tl_query *query, enum tl_status rc)
{
    enum tl_status read_rc = tl_reader_close(query->reader, query->err);
    return read_rc != TL_OK ? read_rc : rc;
}

static bool is_due(struct tl_query *query, const tl_run_record *record)
{
    const tl_run_usage *usage = tl_usage_load(query, record);
    if (tl_usage_is_current(usage, record))
        return false;
    return usage == NULL || record->sources_running == 0 ||
           query->clock->wall_ns(query->clock) - usage->made_ns >= LIVE_RENEWED_NS;
}

/* Cached steps are of no use once retention has removed the launches behind them. */
static void want_steps(struct pass *p, struct tl_query *query, const tl_run_record *record,
                       const char *name)
{
    const size_t *size_bytes = tl_map_get(&p->steps_bytes, tl_hash_text(0, name));
    if (size_bytes == NULL || p->steps_wanted_bytes + *size_bytes > STEPS_BYTES_MAX)
        return;
    struct tl_query subquery = tl_subquery_begin(query);
    if (tl_can_sum_steps(record, tl_reader_sources(subquery.reader, record->run->name))) {
        tl_strings_push(&p->arena, &p->steps_wanted, name);
        p->steps_wanted_bytes += *size_bytes;
    }
    tl_subquery_end(query, &subquery);
}

/* Only a collector with credentials can have operators, who see runs without their source. */
static enum tl_status list_outdated(struct pass *p, struct outdated_run **runs, size_t *count,
                                    struct tl_err *err)
{
    struct tl_usage_refresh *r = p->refresh;
    struct tl_team_view views[] = {TL_TEAM_VIEW_ALL, TL_TEAM_VIEW_ALL};
    views[1].with_source = (struct tl_team_set){0};
    struct tl_query query = query_of(r, &p->arena, views, err);
    struct tl_selection all = {0};
    enum tl_status rc = open_reader(r, &query);
    rc = rc == TL_OK ? tl_select(&query, NULL, &all) : rc;
    for (size_t i = all.count; i-- > 0 && !r->stopping;)
        for (size_t j = 0; j < (r->settings.credentials != NULL ? 2 : 1); j++) {
            const tl_run_record *record = all.runs[i].record;
            struct tl_arena scratch = {0};
            struct tl_query one = query_of(r, &scratch, &views[j], err);
            const char *file = tl_run_cache_name(&one, record->run);
            tl_strings_push(&p->arena, &p->wanted, file);
            want_steps(p, &query, record, file);
            bool is_settled = record->last_arrived_ns + SETTLED_NS < r->checked_ns;
            if (!(is_settled && tl_strings_has(&p->files, file)) && is_due(&one, record))
                TL_ARENA_PUSH(
                    &p->arena, *runs, *count,
                    ((struct outdated_run){.name = tl_arena_strdup(&p->arena, record->run->name),
                                           .view = views[j]}));
            tl_arena_free(&scratch);
        }
    return close_reader(&query, rc);
}

static enum tl_status renew(struct tl_usage_refresh *r, const struct outdated_run *run,
                            struct tl_err *err)
{
    struct tl_arena arena = {0};
    struct tl_query query = query_of(r, &arena, &run->view, err);
    enum tl_status rc = open_reader(r, &query);
    tl_run_record *record = rc == TL_OK ? tl_reader_run(query.reader, run->name) : NULL;
    if (record != NULL) {
        tl_end_lost_sources(&query, record);
        tl_usage_renew(&query, record);
    }
    rc = close_reader(&query, rc);
    tl_arena_free(&arena);
    return rc == TL_OK ? rc : tl_err_wrap(err, rc, "run %s", run->name);
}

static const char *path_of(struct pass *p, size_t file)
{
    return tl_arena_printf(&p->arena, "%s/%s", p->refresh->settings.cache_dir,
                           p->files.items[file]);
}

static void list_files(struct pass *p)
{
    struct tl_err ignored; /* The folder may not be there yet. */
    tl_dir_list(p->refresh->settings.cache_dir, &p->arena, &p->files, &ignored);
    for (size_t i = 0; i < p->files.count; i++) {
        const char *main_name = tl_run_cache_main_name(&p->arena, p->files.items[i]);
        struct stat file;
        if (strcmp(main_name, p->files.items[i]) != 0 && stat(path_of(p, i), &file) == 0)
            *(size_t *)tl_map_entry(&p->steps_bytes, tl_hash_text(0, main_name), &p->arena,
                                    sizeof(size_t)) += (size_t)file.st_size;
    }
}

static void remove_unwanted(struct pass *p)
{
    tl_strings_sort(&p->wanted);
    tl_strings_sort(&p->steps_wanted);
    for (size_t i = 0; i < p->files.count; i++) {
        const char *file = p->files.items[i];
        if (!tl_strings_has(&p->wanted, file) &&
            !tl_strings_has(&p->steps_wanted, tl_run_cache_main_name(&p->arena, file)))
            unlink(path_of(p, i));
    }
}

static void run_pass(uv_work_t *work)
{
    struct tl_usage_refresh *r = work->data;
    struct pass p = {.refresh = r};
    struct outdated_run *runs = NULL;
    struct tl_err err, failure = {0};
    size_t count = 0;
    uint64_t began_ns = r->clock->wall_ns(r->clock);
    list_files(&p);
    bool is_listed = list_outdated(&p, &runs, &count, &failure) == TL_OK && !r->stopping;
    if (is_listed)
        remove_unwanted(&p);
    for (size_t i = 0; is_listed && i < count && !r->stopping; i++)
        if (renew(r, &runs[i], &err) != TL_OK && *failure.msg == '\0')
            failure = err;
    if (*failure.msg == '\0')
        r->checked_ns = began_ns;
    else if (!r->stopping && strcmp(failure.msg, r->last_error.msg) != 0)
        tl_log("the totals for `tlens fleet` are not all up to date: %s", failure.msg);
    r->last_error = failure;
    tl_map_free(&p.steps_bytes);
    tl_arena_free(&p.arena);
}

static void after_pass(uv_work_t *work, int status)
{
    (void)status;
    struct tl_usage_refresh *r = work->data;
    uint64_t now_ns = r->clock->steady_ns(r->clock);
    r->store = NULL;
    r->due_ns = now_ns + TL_MAX(INTERVAL_NS,
                                TL_MIN(LIVE_RENEWED_NS, IDLE_PER_BUSY * (now_ns - r->began_ns)));
}

void tl_usage_refresh_tick(struct tl_usage_refresh *r, uv_loop_t *loop, struct tl_store *store,
                           const struct tl_clock *clock, const struct tl_query_settings *settings)
{
    uint64_t now_ns = clock->steady_ns(clock);
    /* A collector that has just started has agents' backlogs to store first. */
    if (r->due_ns == 0)
        r->due_ns = now_ns + INTERVAL_NS;
    if (r->store != NULL || now_ns < r->due_ns)
        return;
    r->store = store;
    r->clock = clock;
    r->settings = *settings;
    r->began_ns = now_ns;
    r->work.data = r;
    uv_queue_work(loop, &r->work, run_pass, after_pass);
}
