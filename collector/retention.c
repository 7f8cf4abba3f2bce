/* A pass lists the runs, oldest first, and asks the store to remove each that is over a limit. A
 * run's age counts from when its last batch arrived, so an old trace is young when it is imported.
 * In a cluster the leader applies the limits on age, and every collector the limit on its own size.
 */
#include "collector/retention.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "collector/size_plan.h"

enum {
    /* Sizes are estimates, so a pass plans again if it is still over the limit. */
    SIZE_ROUNDS_MAX = 4,
    PIECES_MAX = 16, /* In which a long run gives up its detail for the size limit. */
    /* A command reads the raw launches that it removes from a live source, and a cluster's
     * partition stores nothing meanwhile. So one command is given about so many. */
    COMMAND_LAUNCHES = 4 << 20,
};

#define PIECE_NS_MIN (10 * TL_MINUTE)
#define COMMAND_NS_MIN TL_MINUTE
/* Alerts and `tlens status` look at a run's latest windows, and a short run is judged by them. */
#define UNTHINNED_NS TL_HOUR
/* A smaller jump of the clock costs less than that much of the oldest data. */
#define JUMP_NS_MIN TL_HOUR

struct run_age {
    char *run, *job;
    bool is_pinned, is_live;
    uint64_t now_ns;     /* By which this run ages. */
    uint64_t arrived_ns; /* When its latest batch arrived. */
    uint64_t launches_raw;
    uint64_t raw_oldest_ns, raw_newest_ns; /* The ages of those launches. */
    struct tl_span thinnable;              /* Empty if it has no windows to give up. */
    uint64_t old_windows_until_ns;         /* Those before this are past --keep-windows. */
};

struct pass {
    struct tl_retention *retention;
    struct tl_arena arena;
    TL_VEC(struct run_age) runs; /* Oldest first. */
    uint64_t now_ns, silent_since_ns;
    size_t changes; /* How many commands the store has taken. */
    enum tl_status rc;
    struct tl_err err;
};

const struct tl_option *tl_retention_options(struct tl_retention *r)
{
    r->interval_ns = 10 * TL_MINUTE;
    r->options[0] = (struct tl_option){.name = "keep-raw",
                                       .argument = "DURATION",
                                       .help = "remove older raw launches",
                                       .variable = "TLENS_KEEP_RAW",
                                       .duration_ns = &r->configured.keep_raw_ns,
                                       .reloads = true};
    r->options[1] = (struct tl_option){.name = "keep-windows",
                                       .argument = "DURATION",
                                       .help = "of older rollups, keep only three-minute windows",
                                       .variable = "TLENS_KEEP_WINDOWS",
                                       .duration_ns = &r->configured.keep_windows_ns,
                                       .reloads = true};
    r->options[2] = (struct tl_option){.name = "keep-runs",
                                       .argument = "DURATION",
                                       .help = "remove older runs",
                                       .variable = "TLENS_KEEP_RUNS",
                                       .duration_ns = &r->configured.keep_runs_ns,
                                       .reloads = true};
    r->options[3] =
        (struct tl_option){.name = "data-max",
                           .argument = "SIZE",
                           .help = "past this, remove the largest jobs' detail, and then runs",
                           .variable = "TLENS_DATA_MAX",
                           .size_bytes = &r->configured.size_bytes_max,
                           .reloads = true};
    r->options[4] = (struct tl_option){.name = "retention-interval",
                                       .argument = "DURATION",
                                       .help = "how often to see to those (10m)",
                                       .variable = "TLENS_RETENTION_INTERVAL",
                                       .duration_ns = &r->interval_ns,
                                       .reloads = true};
    return r->options;
}

static int by_arrival(const void *a, const void *b)
{
    return TL_COMPARE(((const struct run_age *)a)->arrived_ns,
                      ((const struct run_age *)b)->arrived_ns);
}

static bool should_continue(const struct pass *p)
{
    return p->rc == TL_OK && !p->retention->stopping;
}

static struct tl_span thinnable_of(const tl_run_record *record, uint64_t now_ns)
{
    uint64_t end_ns = TL_MIN(record->windows_until_ns, now_ns);
    uint64_t until_ns = end_ns - TL_MIN(end_ns, UNTHINNED_NS);
    until_ns -= until_ns % TL_THINNED_WINDOW_NS;
    uint64_t since_ns = TL_MAX(record->windows_from_ns, record->thinned_until_ns);
    return since_ns < until_ns ? (struct tl_span){.since_ns = since_ns, .until_ns = until_ns}
                               : (struct tl_span){0};
}

static struct run_age age_of(struct pass *p, const tl_run_record *record, struct tl_sources sources)
{
    struct run_age age = {.run = tl_arena_strdup(&p->arena, record->run->name),
                          .job = tl_arena_strdup(&p->arena, record->run->job),
                          .is_pinned = record->run->pinned,
                          .now_ns = p->now_ns,
                          .raw_newest_ns = UINT64_MAX,
                          .thinnable = thinnable_of(record, p->now_ns)};
    struct tl_clock_jump jump = p->retention->pass_jump;
    uint64_t latest_ns = 0;
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i]->arrived_ns < jump.landed_ns)
            age.now_ns = p->now_ns - TL_MIN(p->now_ns, jump.length_ns);
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source_summary *source = sources.items[i];
        age.arrived_ns = TL_MAX(age.arrived_ns, source->arrived_ns);
        age.is_live |= tl_prune_is_live(source, p->silent_since_ns);
        /* The source with the latest work decides, so that an idle one holds nothing up. */
        if (source->end_ns >= latest_ns)
            age.old_windows_until_ns =
                tl_prune_old_until_ns(source, p->retention->limits.keep_windows_ns, age.now_ns);
        latest_ns = TL_MAX(latest_ns, source->end_ns);
        if (source->launches_raw == 0)
            continue;
        uint64_t first_ns = TL_MAX(source->start_ns, source->raw_removed_until_ns);
        age.launches_raw += source->launches_raw;
        age.raw_oldest_ns =
            TL_MAX(age.raw_oldest_ns, tl_prune_raw_age_ns(source, first_ns, age.now_ns));
        age.raw_newest_ns =
            TL_MIN(age.raw_newest_ns, tl_prune_raw_age_ns(source, UINT64_MAX, age.now_ns));
    }
    return age;
}

/* Each run is read through a branch of the reader, so only one run's sources are in memory. */
static void list_runs(struct pass *p)
{
    const struct tl_retention *r = p->retention;
    p->runs.count = 0;
    tl_arena_free(&p->arena);
    p->silent_since_ns =
        r->may_remove_lost ? TL_MIN(tl_store_lost_before_ns(r->store), p->now_ns - TL_LOST_AFTER_NS)
                           : 0;
    struct tl_reader *index;
    p->rc = tl_store_read_whole(r->store, &index, &p->err);
    tl_reader_set_view(index, &TL_TEAM_VIEW_ALL); /* So that two teams' jobs differ in name. */
    struct tl_strings names =
        tl_reader_runs(index, (struct tl_span){.since_ns = 0, .until_ns = TL_SPAN_END});
    for (size_t i = 0; should_continue(p) && i < names.count; i++) {
        struct tl_reader *reader = tl_reader_branch(index);
        const tl_run_record *record = tl_reader_run(reader, names.items[i]);
        if (record != NULL)
            TL_VEC_PUSH(&p->runs, age_of(p, record, tl_reader_sources(reader, names.items[i])));
        tl_reader_join(index, reader);
    }
    enum tl_status rc = tl_reader_close(index, &p->err);
    p->rc = rc != TL_OK ? rc : p->rc;
    tl_sort(p->runs.items, p->runs.count, sizeof *p->runs.items, by_arrival);
}

/* Returns whether the store did it. The store declines for a run that is pinned, live or gone,
 * which is no error. */
static bool send_command(struct pass *p, const struct run_age *age, Tlens__V1__RunOrder__Kind kind,
                         uint64_t keep_ns, uint64_t thin_until_ns)
{
    if (!should_continue(p))
        return false;
    tl_run_command command = TL_PB(RUN_ORDER__INIT);
    command.run = age->run;
    command.kind = kind;
    command.silent_since_ns = p->silent_since_ns;
    command.quiet_since_ns = age->arrived_ns;
    command.now_ns = age->now_ns;
    command.keep_ns = keep_ns;
    command.thin_until_ns = thin_until_ns;
    enum tl_status rc = tl_store_command(p->retention->store, &command, &p->err);
    p->rc = rc == TL_BUSY || rc == TL_NOT_FOUND ? TL_OK : rc;
    p->changes += rc == TL_OK;
    return rc == TL_OK;
}

static bool remove_run(struct pass *p, const struct run_age *age, const char *setting)
{
    bool removed = send_command(p, age, TL_RUN_COMMAND(REMOVE), 0, 0);
    if (removed)
        tl_log("removed run %s, for %s", age->run, setting);
    return removed;
}

/* Removes the raw launches that are older than `keep_ns`, in several commands if they are many. */
static bool remove_raw(struct pass *p, const struct run_age *age, uint64_t keep_ns)
{
    uint64_t excess_ns = age->raw_oldest_ns - TL_MIN(age->raw_oldest_ns, keep_ns), commands = 1;
    if (excess_ns > 0 && keep_ns > age->raw_newest_ns) {
        double share = (double)excess_ns / (double)(age->raw_oldest_ns - age->raw_newest_ns);
        commands += TL_MIN((uint64_t)(share * (double)age->launches_raw) / COMMAND_LAUNCHES,
                           excess_ns / COMMAND_NS_MIN);
    }
    for (uint64_t left = commands; left-- > 0;)
        if (!send_command(p, age, TL_RUN_COMMAND(REMOVE_RAW), keep_ns + excess_ns / commands * left,
                          0))
            return false;
    return true;
}

static bool remove_windows(struct pass *p, const struct run_age *age, uint64_t until_ns)
{
    return send_command(p, age, TL_RUN_COMMAND(REMOVE_RAW), UINT64_MAX, until_ns);
}

static bool limits_age(const struct tl_retention_limits *limits)
{
    return (limits->keep_raw_ns | limits->keep_windows_ns | limits->keep_runs_ns) != 0;
}

static void prune_by_age(struct pass *p)
{
    const struct tl_retention_limits *limits = &p->retention->limits;
    list_runs(p);
    for (size_t i = 0; should_continue(p) && i < p->runs.count; i++) {
        const struct run_age *age = &p->runs.items[i];
        uint64_t age_ns = age->now_ns - TL_MIN(age->now_ns, age->arrived_ns);
        bool removed = limits->keep_runs_ns > 0 && age_ns > limits->keep_runs_ns &&
                       remove_run(p, age, "--keep-runs");
        if (!removed && limits->keep_raw_ns > 0 && age->raw_oldest_ns > limits->keep_raw_ns)
            remove_raw(p, age, limits->keep_raw_ns);
        uint64_t until_ns = TL_MIN(age->old_windows_until_ns, age->thinnable.until_ns);
        until_ns -= until_ns % TL_THINNED_WINDOW_NS;
        if (!removed && limits->keep_windows_ns > 0 && until_ns > age->thinnable.since_ns)
            remove_windows(p, age, until_ns);
    }
}

/* Frees the space of removed data first, so that no more is removed than is needed.
 * It is false while this collector is behind in applying commands. Its database would not shrink
 * then, and it would go on removing runs from every other replica. */
static bool is_too_large(struct pass *p)
{
    struct tl_retention *r = p->retention;
    uint64_t size_bytes_max = r->limits.size_bytes_max > 0 ? r->limits.size_bytes_max : UINT64_MAX;
    bool has_applied = tl_store_has_applied(r->store);
    if (should_continue(p) && tl_store_size_bytes(r->store) > size_bytes_max)
        p->rc = tl_store_reclaim(r->store, TL_RECLAIM_ALL, &p->err);
    r->size_bytes = tl_store_size_bytes(r->store);
    if (r->size_bytes <= size_bytes_max)
        r->is_over_size = false;
    return should_continue(p) && has_applied && r->size_bytes > size_bytes_max;
}

static struct tl_plan_detail detail_of(uint64_t size_bytes, uint64_t length_ns, bool is_divided)
{
    uint64_t pieces = is_divided ? TL_MIN(length_ns / PIECE_NS_MIN, PIECES_MAX) : 1;
    return (struct tl_plan_detail){.size_bytes = size_bytes, .pieces = (unsigned)TL_MAX(pieces, 1)};
}

/* Returns what the planner needs to know of each run. The caller frees it. */
static struct tl_plan_run *measure_runs(struct pass *p, bool is_divided)
{
    struct tl_run_space *spaces = tl_mem_calloc(p->runs.count + 1, sizeof *spaces);
    struct tl_plan_run *plan = tl_mem_calloc(p->runs.count + 1, sizeof *plan);
    for (size_t i = 0; i < p->runs.count; i++)
        spaces[i] = (struct tl_run_space){.run = p->runs.items[i].run,
                                          .thin_until_ns = p->runs.items[i].thinnable.until_ns};
    if (should_continue(p))
        p->rc = tl_store_measure(p->retention->store, spaces, p->runs.count, &p->err);
    for (size_t i = 0; i < p->runs.count; i++) {
        const struct run_age *age = &p->runs.items[i];
        uint64_t raw_ns = age->raw_oldest_ns - TL_MIN(age->raw_oldest_ns, age->raw_newest_ns);
        plan[i] = (struct tl_plan_run){
            .job = age->job,
            .is_pinned = age->is_pinned,
            .is_live = age->is_live,
            .raw = detail_of(spaces[i].raw_bytes, raw_ns, is_divided),
            .windows = detail_of(spaces[i].windows_bytes,
                                 age->thinnable.until_ns - age->thinnable.since_ns, is_divided),
            .rest_bytes = spaces[i].rest_bytes};
    }
    tl_mem_free(spaces);
    return plan;
}

/* The part of a length of time that stays. */
static uint64_t kept_of(uint64_t length_ns, struct tl_plan_detail detail)
{
    return length_ns / detail.pieces * (detail.pieces - detail.pieces_removed);
}

static void carry_out(struct pass *p, const struct run_age *age, const struct tl_plan_run *plan,
                      const char *setting)
{
    if (plan->is_removed) {
        remove_run(p, age, setting);
        return;
    }
    if (plan->raw.pieces_removed > 0) {
        bool is_all = plan->raw.pieces_removed == plan->raw.pieces;
        if (remove_raw(p, age,
                       is_all ? 0
                              : age->raw_newest_ns +
                                    kept_of(age->raw_oldest_ns - age->raw_newest_ns, plan->raw)))
            tl_log("removed the %sraw launches of run %s, for %s", is_all ? "" : "oldest ",
                   age->run, setting);
    }
    struct tl_span span = age->thinnable;
    if (plan->windows.pieces_removed > 0 &&
        remove_windows(p, age,
                       span.until_ns - kept_of(span.until_ns - span.since_ns, plan->windows)))
        tl_log("removed the oldest ten-second windows of run %s, for %s", age->run, setting);
}

static uint64_t size_of(const struct tl_plan_run *run)
{
    return run->raw.size_bytes + run->windows.size_bytes + run->rest_bytes;
}

/* Says it once, until the limit has been met again. */
static void report_over_size(struct pass *p, const struct tl_plan_run *plan)
{
    struct tl_retention *r = p->retention;
    const struct run_age *largest = NULL;
    uint64_t largest_bytes = 0;
    for (size_t i = 0; i < p->runs.count; i++) {
        uint64_t size_bytes = size_of(&plan[i]);
        if ((plan[i].is_pinned || plan[i].is_live) && size_bytes >= largest_bytes) {
            largest = &p->runs.items[i];
            largest_bytes = size_bytes;
        }
    }
    const char *advice =
        largest == NULL
            ? "Raise --data-max"
            : tl_arena_printf(
                  &p->arena,
                  "Pinned and live runs stay, and the largest is %s, with about %" PRIu64
                  " KiB. Raise --data-max, or %s that run",
                  largest->run, largest_bytes >> 10, largest->is_pinned ? "unpin" : "pause or end");
    if (!r->is_over_size)
        tl_log("the database has %" PRIu64 " KiB, and no removal can bring it under --data-max, "
               "%" PRIu64 " KiB. %s. It will grow until its disk reaches --keep-free",
               r->size_bytes >> 10, r->limits.size_bytes_max >> 10, advice);
    r->is_over_size = true;
}

static void prune_by_size(struct pass *p)
{
    struct tl_retention *r = p->retention;
    bool is_stuck = false;
    for (int round = 0; !is_stuck && is_too_large(p) && round < SIZE_ROUNDS_MAX; round++) {
        size_t changes = p->changes;
        list_runs(p);
        /* Pieces are equal in time, and may hold nothing. The last round cannot miss. */
        struct tl_plan_run *plan = measure_runs(p, round + 1 < SIZE_ROUNDS_MAX);
        bool can_meet = tl_size_plan(plan, p->runs.count, r->size_bytes, r->limits.size_bytes_max);
        for (size_t i = 0; i < p->runs.count; i++)
            carry_out(p, &p->runs.items[i], &plan[i], "--data-max");
        is_stuck = !can_meet || p->changes == changes;
        if (is_stuck && is_too_large(p))
            report_over_size(p, plan);
        tl_mem_free(plan);
    }
}

static bool is_of_team(const struct run_age *age, const char *team)
{
    return strcmp(tl_run_team(age->run, TL_TEAM_DEFAULT), team) == 0;
}

/* Records the team's size. If it is over its limit and `removes` is set, it gives up what
 * tl_size_plan chooses among its own runs. Returns whether another round may help. */
static bool prune_team(struct pass *p, const struct tl_plan_run *all, const char *team,
                       bool removes)
{
    struct tl_quotas *quotas = p->retention->quotas;
    const tl_team *known = tl_quotas_describe(quotas, &p->arena, team);
    TL_VEC(struct tl_plan_run) own = {0};
    uint64_t size_bytes = 0, limit_bytes = known->data_max_bytes;
    for (size_t i = 0; i < p->runs.count; i++)
        if (is_of_team(&p->runs.items[i], team)) {
            TL_VEC_PUSH(&own, all[i]);
            size_bytes += size_of(&all[i]);
        }
    bool is_over = limit_bytes > 0 && size_bytes > limit_bytes,
         is_stuck = is_over && known->over_data_max;
    if (is_over && removes) {
        size_t changes = p->changes;
        bool can_meet = tl_size_plan(own.items, own.count, size_bytes, limit_bytes);
        for (size_t i = 0, at = 0; i < p->runs.count; i++)
            if (is_of_team(&p->runs.items[i], team))
                carry_out(p, &p->runs.items[i], &own.items[at++], "its team's data-max");
        is_stuck = !can_meet || p->changes == changes;
    }
    tl_mem_free(own.items);
    tl_quotas_note_data(quotas, team, size_bytes, is_stuck);
    if (is_stuck && !known->over_data_max)
        tl_log("the team %s has %" PRIu64
               " KiB, and no removal can bring it under its data-max, %" PRIu64
               " KiB. Raise that, or unpin or end its runs",
               team, size_bytes >> 10, limit_bytes >> 10);
    return is_over && !(is_stuck && removes);
}

/* The first round only measures. Removed data counts until its space is freed, which is costly, so
 * that is done only once a team seems to be over its limit, and always before it loses anything. */
static void prune_teams(struct pass *p)
{
    struct tl_retention *r = p->retention;
    struct tl_config config =
        r->quotas != NULL ? tl_quotas_config(r->quotas) : (struct tl_config){0};
    bool goes_on = tl_teams_have_data_max(&config);
    for (int round = 0; goes_on && should_continue(p) && round <= SIZE_ROUNDS_MAX; round++) {
        bool removes = round > 0;
        if (removes && (!tl_store_has_applied(r->store) ||
                        (p->rc = tl_store_reclaim(r->store, TL_RECLAIM_ALL, &p->err)) != TL_OK))
            return;
        list_runs(p);
        struct tl_plan_run *plan = measure_runs(p, round < SIZE_ROUNDS_MAX);
        struct tl_strings teams = tl_quotas_teams(r->quotas, &p->arena);
        for (size_t i = 0; i < p->runs.count; i++)
            tl_strings_add(&p->arena, &teams, tl_run_team(p->runs.items[i].run, TL_TEAM_DEFAULT));
        goes_on = false;
        for (size_t i = 0; should_continue(p) && i < teams.count; i++)
            goes_on |= prune_team(p, plan, teams.items[i], removes);
        tl_mem_free(plan);
    }
}

static void run_pass(uv_work_t *work)
{
    struct tl_retention *r = work->data;
    struct pass p = {.retention = r, .now_ns = r->pass_began_ns};
    if (limits_age(&r->limits) && tl_store_leads(r->store))
        prune_by_age(&p);
    /* What this collector has removed can be freed even while others are out of reach. */
    struct tl_err err;
    if (!r->stopping && tl_store_reclaim(r->store, TL_RECLAIM_CHEAP, &err) != TL_OK)
        tl_log("cannot free the space of removed data, and will try again: %s", err.msg);
    prune_teams(&p);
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
    r->store = NULL;
    r->due_ns = r->clock->steady_ns(r->clock) + r->interval_ns;
}

/* A clock that is wrongly set ahead would make everything old, and a removal cannot be undone. The
 * steady clock shows such a jump. A jump back takes as much off again. */
static void watch_clock(struct tl_retention *r, uint64_t wall_ns, uint64_t steady_ns)
{
    uint64_t gained_ns = wall_ns - steady_ns - r->wall_offset_ns, lost_ns = -gained_ns;
    bool is_first = r->wall_offset_ns == 0;
    r->wall_offset_ns = wall_ns - steady_ns;
    if (is_first || TL_MIN(gained_ns, lost_ns) < TL_MINUTE)
        return;
    r->storing_since_ns = 0; /* Live sources may look lost now. */
    if (TL_MIN(gained_ns, lost_ns) < JUMP_NS_MIN)
        return;
    r->jump.length_ns += gained_ns < lost_ns ? gained_ns : -TL_MIN(lost_ns, r->jump.length_ns);
    r->jump.landed_ns = wall_ns;
    if (gained_ns < lost_ns && limits_age(&r->configured))
        tl_log("the clock jumped %" PRIu64 " minutes ahead, which retention does not count as age. "
               "Correct the clock or, if it is right, restart the collector",
               gained_ns / TL_MINUTE);
}

void tl_retention_tick(struct tl_retention *r, uv_loop_t *loop, struct tl_store *store,
                       const struct tl_clock *clock, bool is_storing)
{
    uint64_t now_ns = clock->steady_ns(clock), wall_ns = clock->wall_ns(clock);
    watch_clock(r, wall_ns, now_ns);
    if (!is_storing || r->storing_since_ns == 0)
        r->storing_since_ns = is_storing ? now_ns : 0;
    if (r->store != NULL || now_ns < r->due_ns)
        return;
    /* A removal cannot be undone. After an outage or a restart, live sources look lost, so their
     * agents first get time to reconnect. */
    r->may_remove_lost = is_storing && now_ns - r->storing_since_ns >= TL_LOST_AFTER_NS;
    r->store = store;
    r->clock = clock;
    r->limits = r->configured;
    r->pass_began_ns = wall_ns;
    r->pass_jump = r->jump;
    r->work.data = r;
    uv_queue_work(loop, &r->work, run_pass, after_pass);
}
