#include "collector/retention.h"

#include "base/clock.h"
#include "base/log.h"
#include "storage/prune.h"

struct aged {
    const char *run;
    uint64_t arrived_ns; /* Of its latest batch. */
    bool has_raw;
};

struct pass {
    struct tl_retention *retention;
    struct tl_arena arena;
    TL_VEC(struct aged) runs; /* Oldest first. */
    uint64_t now_ns;
    enum tl_status rc;
    struct tl_err err;
};

const struct tl_option *tl_retention_options(struct tl_retention *r)
{
    r->interval_ns = 10 * TL_MINUTE;
    r->options[0] = (struct tl_option){"keep-raw",
                                       "DURATION",
                                       "remove older raw launches",
                                       "TLENS_KEEP_RAW",
                                       .duration_ns = &r->given.keep_raw_ns,
                                       .reloads = true};
    r->options[1] = (struct tl_option){"keep-runs",
                                       "DURATION",
                                       "remove older runs",
                                       "TLENS_KEEP_RUNS",
                                       .duration_ns = &r->given.keep_runs_ns,
                                       .reloads = true};
    r->options[2] = (struct tl_option){"data-max",
                                       "SIZE",
                                       "past this, remove the oldest raw launches, and then runs",
                                       "TLENS_DATA_MAX",
                                       .size_bytes = &r->given.size_bytes_max,
                                       .reloads = true};
    r->options[3] = (struct tl_option){"retention-interval",
                                       "DURATION",
                                       "how often to see to those (10m)",
                                       "TLENS_RETENTION_INTERVAL",
                                       .duration_ns = &r->interval_ns,
                                       .reloads = true};
    return r->options;
}

static int by_arrival(const void *a, const void *b)
{
    return TL_COMPARE(((const struct aged *)a)->arrived_ns, ((const struct aged *)b)->arrived_ns);
}

static bool goes_on(const struct pass *p)
{
    return p->rc == TL_OK && !p->retention->stopping;
}

/* A reader for each run, so that only one run's sources are in memory. */
static void list_runs(struct pass *p)
{
    struct tl_reader *index = tl_reader_open(p->retention->db);
    struct tl_strings names = tl_reader_runs(index, (struct tl_span){0, TL_SPAN_END});
    for (size_t i = 0; goes_on(p) && i < names.count; i++) {
        struct tl_reader *reader = tl_reader_open(p->retention->db);
        struct aged aged = {tl_arena_strdup(&p->arena, names.items[i])};
        struct tl_sources sources = tl_reader_sources(reader, aged.run);
        for (size_t j = 0; j < sources.count; j++) {
            aged.arrived_ns = TL_MAX(aged.arrived_ns, sources.items[j]->arrived_ns);
            aged.has_raw |= sources.items[j]->launches_raw > 0;
        }
        TL_VEC_PUSH(&p->runs, aged);
        p->rc = tl_reader_close(reader, &p->err);
    }
    enum tl_status rc = tl_reader_close(index, &p->err);
    p->rc = p->rc != TL_OK ? p->rc : rc;
    tl_sort(p->runs.items, p->runs.count, sizeof *p->runs.items, by_arrival);
}

/* A run that is pinned, live or gone is passed over. */
static bool went_well(struct pass *p, enum tl_status rc)
{
    p->rc = rc == TL_BUSY || rc == TL_NOT_FOUND ? TL_OK : rc;
    return rc == TL_OK;
}

static bool remove_run(struct pass *p, const struct aged *aged, const char *setting)
{
    uint64_t silent_since_ns = p->retention->trusts_silence ? p->now_ns - TL_LIVE_NS : 0;
    bool removed = went_well(
        p, tl_prune_run(p->retention->db, aged->run, silent_since_ns, aged->arrived_ns, &p->err));
    if (removed)
        tl_log("removed run %s, for --%s", aged->run, setting);
    return removed;
}

static void prune_by_age(struct pass *p)
{
    const struct tl_retention *r = p->retention;
    for (size_t i = 0; goes_on(p) && i < p->runs.count; i++) {
        const struct aged *aged = &p->runs.items[i];
        uint64_t age_ns = p->now_ns - TL_MIN(p->now_ns, aged->arrived_ns);
        bool removed = r->limits.keep_runs_ns > 0 && age_ns > r->limits.keep_runs_ns &&
                       remove_run(p, aged, "keep-runs");
        if (!removed && goes_on(p) && r->limits.keep_raw_ns > 0 && aged->has_raw)
            went_well(p, tl_prune_raw(r->db, aged->run, p->now_ns, r->limits.keep_raw_ns, &p->err));
    }
    if (goes_on(p))
        p->rc = tl_prune_content(r->db, &p->err);
}

static bool is_too_large(const struct pass *p)
{
    const struct tl_retention *r = p->retention;
    return goes_on(p) && r->limits.size_bytes_max > 0 &&
           tl_prune_table_bytes(r->db) > r->limits.size_bytes_max;
}

/* Each step gives its room back before the next is weighed, so no more goes than must. */
static void prune_by_size(struct pass *p)
{
    struct tl_db *db = p->retention->db;
    for (size_t i = 0; i < p->runs.count && is_too_large(p); i++)
        if (p->runs.items[i].has_raw)
            went_well(p, tl_prune_raw(db, p->runs.items[i].run, tl_clock_wall_ns(), 0, &p->err));
    for (size_t i = 0; i < p->runs.count && is_too_large(p); i++)
        if (remove_run(p, &p->runs.items[i], "data-max"))
            p->rc = tl_prune_content(db, &p->err);
    if (is_too_large(p))
        tl_log("the database is over --data-max, and all that is left is pinned or live");
}

static void run_pass(uv_work_t *work)
{
    struct pass p = {work->data, .now_ns = tl_clock_wall_ns()};
    if ((p.retention->limits.keep_raw_ns | p.retention->limits.keep_runs_ns |
         p.retention->limits.size_bytes_max) != 0)
        list_runs(&p);
    prune_by_age(&p);
    prune_by_size(&p);
    if (p.rc != TL_OK)
        tl_log("cannot remove old data, and will try again: %s", p.err.msg);
    tl_mem_free(p.runs.items);
    tl_arena_free(&p.arena);
}

static void after_pass(uv_work_t *work, int status)
{
    (void)status;
    struct tl_retention *r = work->data;
    r->db = NULL;
    r->due_ns = tl_clock_steady_ns() + r->interval_ns;
}

void tl_retention_tick(struct tl_retention *r, uv_loop_t *loop, struct tl_db *db, bool is_storing)
{
    uint64_t now_ns = tl_clock_steady_ns();
    if (!is_storing || r->storing_since_ns == 0)
        r->storing_since_ns = is_storing ? now_ns : 0;
    if (r->db != NULL || now_ns < r->due_ns)
        return;
    r->trusts_silence = is_storing && now_ns - r->storing_since_ns >= TL_LIVE_NS;
    r->db = db;
    r->limits = r->given;
    r->work.data = r;
    uv_queue_work(loop, &r->work, run_pass, after_pass);
}
