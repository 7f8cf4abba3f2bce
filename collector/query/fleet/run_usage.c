/* Reads the run's profiles by code, and each source's whole profile once. Causes come from the
 * same steady state and the same rules as `tlens why`. */
#include "collector/query/fleet/run_usage.h"

#include <math.h>

#include "analysis/gpu_health.h"
#include "analysis/why.h"
#include "base/hash.h"
#include "collector/query/fleet/kernel_peaks.h"
#include "collector/query/judge/hang.h"
#include "collector/query/judge/steady_state.h"
#include "collector/query/lost_sources.h"
#include "collector/query/selection.h"
#include "collector/query/subquery.h"
#include "model/rank_state.h"

/* A rank that has launched nothing for this long hangs, even if nothing shows what it waits for. */
#define HANG_AFTER_NS (10 * TL_MINUTE)

enum { SEEN_PARTS = 3, STEPS_MAX = 1000 };

static const struct tl_span WHOLE = {.since_ns = 0, .until_ns = TL_SPAN_END};

struct maker {
    struct tl_query *query;
    tl_run_record *record;
    tl_run_usage *usage;
    struct tl_map site_roles; /* By a site's id. */
    bool has_collectives;
    bool has_aborted_hang; /* The run hung until its calls were aborted. */
};

static uint32_t role_of(const tl_code *code)
{
    return code->kind != TL_PB(CODE__KIND__KERNEL) ? TL_ROLE_COPY
           : tl_is_collective(code->name)          ? TL_ROLE_COLLECTIVE
                                                   : TL_ROLE_COMPUTE;
}

struct code_listing {
    struct maker *maker;
    struct tl_map listed;
};

static bool list_codes(void *user, struct tl_cursor packed)
{
    struct code_listing *listing = user;
    struct maker *m = listing->maker;
    struct tl_arena *arena = m->query->arena;
    struct tl_cursor rollup;
    tl_profile_read_activity(&packed);
    for (uint64_t id; tl_profile_read_entry(&packed, &id, &rollup);) {
        if (tl_map_get(&listing->listed, id) != NULL)
            continue;
        const tl_code *code = tl_reader_code(m->query->reader, m->record->run->name, id);
        if (code == NULL)
            return false;
        uint32_t role = role_of(code);
        tl_map_put(&listing->listed, id, listing);
        m->has_collectives |= role == TL_ROLE_COLLECTIVE;
        TL_APPEND(arena, m->usage, codes, id);
        TL_APPEND(arena, m->usage, kernels, tl_hash_text(0, code->name));
        TL_APPEND(arena, m->usage, roles, role);
        TL_APPEND(arena, m->usage, total_ns, 0);
        TL_APPEND(arena, m->usage, known_ns, 0);
        TL_APPEND(arena, m->usage, peak_ns, 0);
    }
    return !packed.failed;
}

struct code_sums {
    const tl_run_usage *usage;
    struct tl_map by_id; /* Points into the usage's `codes`. */
    struct tl_activity activity;
    double role_ns[TL_ROLES], *code_ns;
};

static bool sum_codes(void *user, struct tl_cursor packed)
{
    struct code_sums *sums = user;
    struct tl_cursor bytes;
    tl_activity_add(&sums->activity, tl_profile_read_activity(&packed));
    for (uint64_t id; tl_profile_read_entry(&packed, &id, &bytes);) {
        const uint64_t *code = tl_map_get(&sums->by_id, id);
        struct tl_rollup rollup = {0};
        if (!tl_rollup_decode_totals(&rollup, &bytes))
            return false;
        if (code == NULL) /* A live run has launched it since its usage was made. */
            continue;
        size_t at = (size_t)(code - sums->usage->codes);
        sums->role_ns[sums->usage->roles[at]] += (double)tl_rollup_all_ns(&rollup);
        if (sums->code_ns != NULL)
            sums->code_ns[at] += (double)tl_rollup_all_ns(&rollup);
    }
    return !packed.failed;
}

struct tl_seen_time tl_run_usage_read(struct tl_query *query, const tl_run_record *record,
                                      const tl_run_usage *usage, struct tl_span span,
                                      double *code_ns)
{
    struct code_sums sums = {.usage = usage};
    sums.code_ns = code_ns;
    for (size_t i = 0; i < usage->n_codes; i++)
        tl_map_put(&sums.by_id, usage->codes[i], &usage->codes[i]);
    span.until_ns = TL_MIN(span.until_ns, usage->windows_until_ns);
    tl_reader_profiles(query->reader, (struct tl_profile_scan){.run = record,
                                                               .table = TL_TABLE_RUN_CODES,
                                                               .span = span,
                                                               .each = sum_codes,
                                                               .user = &sums});
    tl_map_free(&sums.by_id);
    return tl_seen_time_of(sums.activity, sums.role_ns);
}

static struct tl_seen_time seen_at(const tl_run_usage *usage, size_t at)
{
    const double *parts = usage->seen_ns + SEEN_PARTS * at;
    return (struct tl_seen_time){
        .compute_ns = parts[0], .communication_ns = parts[1], .idle_ns = parts[2]};
}

struct tl_seen_time tl_run_usage_whole(const tl_run_usage *usage)
{
    return seen_at(usage, 0);
}

size_t tl_run_usage_steps(const tl_run_usage *usage)
{
    return usage->n_seen_ns / SEEN_PARTS - 1;
}

struct tl_seen_time tl_run_usage_step(const tl_run_usage *usage, size_t step)
{
    return seen_at(usage, step + 1);
}

static void add_seen(struct maker *m, struct tl_span span, double *code_ns)
{
    struct tl_seen_time seen = tl_run_usage_read(m->query, m->record, m->usage, span, code_ns);
    TL_APPEND(m->query->arena, m->usage, seen_ns, seen.compute_ns);
    TL_APPEND(m->query->arena, m->usage, seen_ns, seen.communication_ns);
    TL_APPEND(m->query->arena, m->usage, seen_ns, seen.idle_ns);
}

static void add_codes_and_steps(struct maker *m)
{
    tl_run_usage *usage = m->usage;
    struct code_listing listing = {.maker = m};
    tl_reader_profiles(m->query->reader, (struct tl_profile_scan){.run = m->record,
                                                                  .table = TL_TABLE_RUN_CODES,
                                                                  .span = WHOLE,
                                                                  .each = list_codes,
                                                                  .user = &listing});
    tl_map_free(&listing.listed);
    add_seen(m, WHOLE, usage->total_ns);
    struct tl_span all = {.since_ns = m->record->windows_from_ns,
                          .until_ns = m->record->windows_until_ns};
    usage->step_ns = TL_MAX(TL_HOUR, tl_span_step(all, STEPS_MAX));
    usage->steps_from_ns = all.since_ns - all.since_ns % usage->step_ns;
    for (uint64_t at_ns = usage->steps_from_ns; at_ns < all.until_ns; at_ns += usage->step_ns)
        add_seen(m, (struct tl_span){.since_ns = at_ns, .until_ns = at_ns + usage->step_ns}, NULL);
}

/* What one source did on one GPU. */
struct gpu_sums {
    uint64_t index;
    struct tl_activity activity;
    double role_ns[TL_ROLES];
};

struct source_sums {
    struct maker *maker;
    uint64_t index; /* Of the GPU whose profile is being read. */
    struct gpu_sums *gpus;
    size_t count;
};

static struct gpu_sums *sums_of_gpu(struct source_sums *sums, uint64_t index)
{
    for (size_t i = 0; i < sums->count; i++)
        if (sums->gpus[i].index == index)
            return &sums->gpus[i];
    TL_ARENA_PUSH(sums->maker->query->arena, sums->gpus, sums->count,
                  (struct gpu_sums){.index = index});
    return &sums->gpus[sums->count - 1];
}

static uint32_t role_of_site(struct maker *m, uint64_t id)
{
    uint32_t *role = tl_map_get(&m->site_roles, id);
    if (role != NULL)
        return *role;
    const char *run = m->record->run->name;
    const tl_site *site = tl_reader_site(m->query->reader, run, id);
    const tl_code *code = site != NULL ? tl_reader_code(m->query->reader, run, site->code) : NULL;
    role = tl_map_entry(&m->site_roles, id, m->query->arena, sizeof *role);
    return *role = code != NULL ? role_of(code) : TL_ROLE_COMPUTE;
}

/* Roles only tell communication from compute, so a run without collectives needs none. */
static bool sum_sites(void *user, struct tl_cursor packed)
{
    struct source_sums *sums = user;
    struct gpu_sums *gpu = sums_of_gpu(sums, sums->index);
    struct tl_cursor bytes;
    tl_activity_add(&gpu->activity, tl_profile_read_activity(&packed));
    for (uint64_t id;
         sums->maker->has_collectives && tl_profile_read_entry(&packed, &id, &bytes);) {
        struct tl_rollup rollup = {0};
        if (!tl_rollup_decode_totals(&rollup, &bytes))
            return false;
        gpu->role_ns[role_of_site(sums->maker, id)] += (double)tl_rollup_all_ns(&rollup);
    }
    return !packed.failed;
}

static void widen_by_gap(void *user, const tl_gap *gap)
{
    struct tl_span *gaps = user;
    if (gap->start_ns == 0)
        return;
    gaps->since_ns = TL_MIN(gaps->since_ns, gap->start_ns);
    gaps->until_ns = TL_MAX(gaps->until_ns, gap->end_ns);
}

/* Moves an instant of the source's heartbeat to the clock of its launches. An archive does not say
 * how wrong its host's clock was, but its last launch is known by both clocks. */
static uint64_t by_launch_clock(const tl_source_summary *source, uint64_t instant_ns)
{
    uint64_t finished_ns = source->progress->finished_ns, shift_ns = (uint64_t)source->shift_ns;
    if (source->end_ns > 0 && finished_ns > 0 &&
        (finished_ns + shift_ns < source->start_ns || finished_ns + shift_ns > source->end_ns))
        shift_ns = source->end_ns - finished_ns;
    return TL_MIN(instant_ns + shift_ns, TL_MAX(source->arrived_ns, source->end_ns));
}

/* The call in which the source waited until NCCL or a watchdog aborted it, or NULL. Its kernel has
 * an end like any other. */
static const tl_rank_call *aborted_call(const struct maker *m, const tl_source_summary *source)
{
    return m->has_aborted_hang && source->progress->calls_aborted
               ? tl_oldest_unfinished_call(source->progress, NULL)
               : NULL;
}

/* When the source's work is known to have ended, or 0 if it may have gone on untimed. */
static uint64_t end_of_work(const struct maker *m, const tl_source_summary *source)
{
    const tl_source_progress *progress = source->progress;
    bool has_exited =
        source->end == TL_PB(SOURCE__END__FINISHED) || source->end == TL_PB(SOURCE__END__FAILED);
    if (aborted_call(m, source) != NULL)
        return by_launch_clock(source, aborted_call(m, source)->entered_ns);
    if (progress->stopped_ns > 0)
        return by_launch_clock(source, progress->stopped_ns);
    if (progress->timing > TL_PB(PROGRESS__TIMING__EVERY_KERNEL) || source->end_ns == 0)
        return 0;
    /* Estimates of memsets reach up to the exit, and so past the last launch. */
    return has_exited && progress->timing == TL_PB(PROGRESS__TIMING__EVERY_KERNEL) &&
                   progress->finished_ns > 0
               ? by_launch_clock(source, progress->finished_ns)
               : source->end_ns;
}

static bool is_stuck(const struct maker *m, const tl_source_summary *source)
{
    return source->end != TL_PB(SOURCE__END__FINISHED) && source->progress != NULL &&
           ((source->progress->stopped_ns > 0 && source->progress->unfinished > 0) ||
            aborted_call(m, source) != NULL);
}

/* Fills in when the source held its GPUs. A file tells only of its launches. */
static void find_times(struct maker *m, const tl_source_summary *source, bool has_stuck_rank,
                       tl_gpu_usage *times)
{
    uint64_t started_ns = source->source->started_ns;
    times->begin_ns = times->first_ns = source->end_ns > 0 ? source->start_ns : started_ns;
    times->end_ns = times->last_ns = TL_MAX(source->end_ns, times->first_ns);
    if (source->source->file != NULL)
        return;
    struct tl_span gaps = {.since_ns = times->first_ns, .until_ns = times->first_ns};
    tl_reader_gaps(m->query->reader, m->record->run->name, source->source->id.data, widen_by_gap,
                   &gaps);
    times->first_ns = gaps.since_ns;
    times->begin_ns = started_ns > 0 ? TL_MIN(started_ns, times->first_ns) : times->first_ns;
    times->end_ns = times->last_ns = TL_MAX(times->last_ns, gaps.until_ns);
    if (source->progress == NULL)
        return;
    uint64_t worked_ns = end_of_work(m, source);
    times->end_ns = TL_MAX(times->end_ns, by_launch_clock(source, source->progress->at_ns));
    times->last_ns =
        worked_ns > 0 ? TL_MIN(TL_MAX(worked_ns, gaps.until_ns), times->end_ns) : times->end_ns;
    times->hung = is_stuck(m, source) ||
                  (source->end != TL_PB(SOURCE__END__FINISHED) && source->source->world_size > 1 &&
                   (has_stuck_rank || times->end_ns - times->last_ns >= HANG_AFTER_NS));
}

/* A copy from an archive keeps its sources' ids. Files get new ids in each run, but are the same
 * work if they have the same content at the same time. */
static uint64_t key_of_source(const tl_source_summary *summary)
{
    const tl_source *source = summary->source;
    if (source->file == NULL || source->file->digest.len == 0)
        return tl_hash(0, source->id.data, source->id.len);
    return tl_hash(summary->start_ns, source->file->digest.data, source->file->digest.len);
}

static double seen_length_ns(const struct gpu_sums *gpu)
{
    return (double)gpu->activity.observed_ns + (double)gpu->activity.extrapolated_ns;
}

static void add_source(struct maker *m, const tl_source_summary *summary, bool has_stuck_rank)
{
    const tl_source *source = summary->source;
    struct source_sums sums = {.maker = m};
    /* A file may list all of its machine's GPUs, and a live source lists those that it has used. */
    for (size_t i = 0; source->file == NULL && summary->launches_seen > 0 && i < source->n_gpus;
         i++)
        sums_of_gpu(&sums, source->gpus[i]->index);
    size_t listed = sums.count;
    tl_reader_profiles(m->query->reader, (struct tl_profile_scan){.run = m->record,
                                                                  .table = TL_TABLE_SOURCE_SITES,
                                                                  .source = source->id.data,
                                                                  .span = WHOLE,
                                                                  .each = sum_sites,
                                                                  .user = &sums,
                                                                  .gpu = &sums.index});
    tl_gpu_usage common = TL_PB(RUN_USAGE__GPU__INIT);
    find_times(m, summary, has_stuck_rank, &common);
    common.source = key_of_source(summary);
    common.host = source->host;
    /* While one of a process's GPUs was watched, so were the others, and they were idle. */
    double working_ns = (double)(common.last_ns - common.first_ns), watched_ns = 0;
    for (size_t i = 0; i < sums.count; i++)
        watched_ns = fmax(watched_ns, seen_length_ns(&sums.gpus[i]));
    common.not_seen_ns = fmax(0, working_ns - watched_ns);
    for (size_t i = 0; i < sums.count && common.end_ns > common.begin_ns; i++) {
        if (i >= listed && seen_length_ns(&sums.gpus[i]) == 0)
            continue;
        tl_gpu_usage *gpu = tl_arena_copy(m->query->arena, &common, sizeof common);
        struct tl_seen_time seen = tl_seen_time_of(sums.gpus[i].activity, sums.gpus[i].role_ns);
        gpu->compute_ns = seen.compute_ns;
        gpu->communication_ns = seen.communication_ns;
        gpu->idle_ns = seen.idle_ns;
        for (size_t j = 0; j < source->n_gpus; j++)
            if (source->gpus[j]->index == sums.gpus[i].index) {
                gpu->uuid = source->gpus[j]->uuid;
                gpu->model = source->gpus[j]->model;
            }
        TL_APPEND(m->query->arena, m->usage, gpus, gpu);
    }
}

/* A process may also die soon after a long wait that ended well. The diagnosis tells which. */
static bool has_aborted_hang(const struct maker *m, struct tl_sources sources)
{
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i]->progress != NULL && sources.items[i]->progress->calls_aborted)
            return tl_run_has_hang(m->query, m->record, sources);
    return false;
}

static void add_sources(struct maker *m)
{
    tl_run_usage *usage = m->usage;
    struct tl_sources sources = tl_sources_now(m->query, m->record->run->name);
    bool has_stuck_rank = false;
    tl_sources_sort(sources);
    m->has_aborted_hang = has_aborted_hang(m, sources);
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source *source = sources.items[i]->source;
        has_stuck_rank |= is_stuck(m, sources.items[i]);
        usage->from_files |= source->file != NULL && sources.items[i]->end_ns > 0;
        usage->from_archive |= source->archive != 0;
        usage->user = *usage->user != '\0' ? usage->user : source->user;
    }
    for (size_t i = 0; i < sources.count; i++)
        add_source(m, sources.items[i], has_stuck_rank);
    struct tl_gpu_problems problems =
        tl_gpu_problems_of(m->query->arena, sources.items, sources.count);
    usage->problems = problems.items;
    usage->n_problems = problems.count;
}

static struct tl_seen_time read_seen(void *user, uint64_t since_ns, uint64_t until_ns)
{
    struct maker *m = user;
    struct tl_span span = {.since_ns = since_ns, .until_ns = until_ns};
    return tl_run_usage_read(m->query, m->record, m->usage, span, NULL);
}

static void add_causes(struct maker *m)
{
    struct tl_arena *arena = m->query->arena;
    tl_run_usage *usage = m->usage;
    struct tl_idle_split split = {.shares[TL_SPENT_UNKNOWN] = 1};
    if (m->record->run->total_ns > 0) {
        const struct tl_profile_view *steady = tl_load_steady(m->query, m->record);
        tl_why_response *why = TL_NEW(arena, why_response);
        tl_why(arena, steady, why);
        usage->wastes = why->causes;
        usage->n_wastes = why->n_causes;
        struct tl_run_times times = {
            .whole = tl_run_usage_whole(usage),
            .gpus = (double)usage->n_gpus,
            .window_ns = tl_is_thinned(m->record, WHOLE) ? TL_THINNED_WINDOW_NS : TL_WINDOW_NS,
            .read = usage->from_files ? NULL : read_seen,
            .user = m};
        split = tl_idle_split_of(steady, why, &times);
    }
    usage->steady_from_ns = split.steady_from_ns;
    usage->idle_per_busy = split.idle_per_busy;
    usage->idle_shares = tl_arena_copy(arena, split.shares, sizeof split.shares);
    usage->idle_at_most = split.at_most;
    usage->n_idle_shares = TL_SPENT_PARTS;
}

tl_run_usage *tl_run_usage_make(struct tl_query *query, tl_run_record *record)
{
    struct tl_query subquery = tl_subquery_begin(query);
    struct maker m = {
        .query = &subquery, .record = record, .usage = TL_NEW(subquery.arena, run_usage)};
    m.usage->running = record->sources_running > 0;
    m.usage->windows_until_ns = record->windows_until_ns;
    add_codes_and_steps(&m);
    add_sources(&m);
    add_causes(&m);
    tl_add_kernel_peaks(&subquery, record, m.usage);
    tl_run_usage *usage = tl_message_copy(query->arena, m.usage);
    tl_map_free(&m.site_roles);
    tl_subquery_end(query, &subquery);
    return usage;
}
