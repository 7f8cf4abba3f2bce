/* Gives each process a state from its last heartbeat, groups the processes that have the same
 * problem, and lists first the group that is likeliest to be the cause. */
#include "analysis/hangs/stopped_ranks.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/gpu_health.h"
#include "analysis/statistics.h"
#include "analysis/thresholds.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "model/class.h"
#include "model/names.h"
#include "model/rank_state.h"

#define STATE(name) TL_PB(SOURCE_STATUS__STATE__##name)

enum { RANKS_NAMED_MAX = 8, GROUPS_MAX = 6 };

/* Between bursts no launch is known to be unfinished, but a call of NCCL is. */
static Tlens__V1__SourceStatus__State stopped_state(const tl_source_progress *progress)
{
    const tl_rank_call *call = tl_oldest_unfinished_call(progress, NULL);
    if (progress->unfinished == 0 && call != NULL && !progress->calls_aborted)
        return call->started ? STATE(WAITING) : STATE(STUCK);
    return progress->unfinished == 0                               ? STATE(STOPPED)
           : tl_class_of(progress->running) == TL_CLASS_COLLECTIVE ? STATE(WAITING)
                                                                   : STATE(STUCK);
}

Tlens__V1__SourceStatus__State tl_last_state(const tl_source_status *source)
{
    bool has_died = source->end == TL_PB(SOURCE__END__DISCONNECTED) ||
                    source->end == TL_PB(SOURCE__END__FAILED);
    return has_died && source->progress != NULL && source->progress->stopped_ns > 0
               ? stopped_state(source->progress)
               : source->state;
}

static tl_source_status *status_of(struct tl_arena *arena, const tl_source_summary *summary,
                                   uint64_t now_ns)
{
    tl_source_status *status = TL_NEW(arena, source_status);
    const tl_source_progress *progress = status->progress = summary->progress;
    status->source = summary->source;
    status->end = summary->end;
    status->exit_status = summary->exit_status;
    if (summary->end != TL_PB(SOURCE__END__RUNNING) ||
        summary->arrived_ns + TL_THRESHOLD.health.silent_after_ns < now_ns) {
        status->state = summary->end != TL_PB(SOURCE__END__RUNNING) ? STATE(ENDED) : STATE(SILENT);
        /* An archive arrives when it is imported, which may be long after its job ended. */
        bool is_past = summary->source->archive != 0 && status->state == STATE(ENDED);
        status->since_ns = progress == NULL ? summary->end_ns
                           : is_past        ? progress->at_ns
                                            : summary->arrived_ns;
    } else if (progress != NULL && progress->stopped_ns > 0) {
        status->state = stopped_state(progress);
        status->since_ns = progress->stopped_ns - (uint64_t)summary->clock_ahead_ns;
    }
    return status;
}

bool tl_is_timing_kernels(const tl_source_progress *progress)
{
    return progress->timing <= TL_PB(PROGRESS__TIMING__EVERY_KERNEL);
}

/* Says what is wrong with a source, or gives NULL if it holds up no other. */
static const char *last_problem_of(struct tl_arena *arena, const tl_source_status *s)
{
    const tl_source_progress *progress = s->progress;
    if (s->state == STATE(WORKING))
        return NULL;
    struct tl_strings names = {0};
    tl_strings_push(arena, &names,
                    progress == NULL           ? ""
                    : progress->unfinished > 0 ? progress->running
                                               : progress->finished);
    tl_names_shorten(arena, &names);
    const char *kernel = names.items[0];
    bool is_seen = progress != NULL && progress->unfinished > 0;
    switch (tl_last_state(s)) {
    case STATE(STUCK):
        return tl_arena_printf(arena, "stuck in %s", is_seen ? kernel : "work that was not timed");
    case STATE(WAITING):
        return tl_arena_printf(arena, "waiting in %s", is_seen ? kernel : "a call of NCCL");
    case STATE(STOPPED):
        return progress != NULL && tl_is_timing_kernels(progress)
                   ? tl_arena_printf(arena, "launching nothing since %s finished", kernel)
                   : "stopped while not being timed, so the last kernel is not known";
    case STATE(SILENT):
        return "not heard from: the process is frozen, or its node or agent is cut off";
    case STATE(ENDED):
        if (s->end == TL_PB(SOURCE__END__LOST))
            return "lost after long silence: its node died or is cut off, or the process is frozen";
        return s->end == TL_PB(SOURCE__END__FAILED)
                   ? tl_arena_printf(arena, "exited with status %" PRIu32, s->exit_status)
               : s->end == TL_PB(SOURCE__END__DISCONNECTED) ? "killed, or crashed"
                                                            : NULL;
    default:
        return NULL;
    }
}

static const char *problem_of(struct tl_arena *arena, const tl_source_status *s)
{
    if (s->state == STATE(ENDED) && s->progress != NULL && s->progress->calls_aborted)
        return "had waited long in a call of NCCL, and died soon after it ended";
    const char *problem = last_problem_of(arena, s);
    if (tl_last_state(s) == s->state)
        return problem;
    return s->end == TL_PB(SOURCE__END__FAILED)
               ? tl_arena_printf(arena, "%s; then exited with status %" PRIu32, problem,
                                 s->exit_status)
               : tl_arena_printf(arena, "%s; then died", problem);
}

/* As in "ranks 2, 3 on node-7". */
static const char *name_all(struct tl_arena *arena, tl_source_status *const *group, size_t count)
{
    const tl_source *first = group[0]->source;
    bool ranked = tl_source_has_rank(first), one_host = *first->host != '\0';
    struct tl_buf text = {0};
    tl_buf_printf(&text, "%s%s", ranked ? "rank" : "pid", count > 1 ? "s" : "");
    for (size_t i = 0; i < count; i++) {
        const tl_source *source = group[i]->source;
        one_host &= strcmp(source->host, first->host) == 0;
        if (i < RANKS_NAMED_MAX)
            tl_buf_printf(&text, "%s %" PRIu32, i > 0 ? "," : "",
                          ranked ? source->rank : source->pid);
    }
    if (count > RANKS_NAMED_MAX)
        tl_buf_printf(&text, " and %zu more", count - RANKS_NAMED_MAX);
    if (one_host)
        tl_buf_printf(&text, " on %s", first->host);
    return tl_buf_finish(&text, arena);
}

struct group {
    const char *problem;
    tl_source_status **members;
    size_t count;
};

/* Ranks that wait in a collective are victims, so they come last. A small group is a likelier cause
 * than a large one. */
static int likeliest_first(const void *a, const void *b)
{
    static const int ORDER[] = {[STATE(ENDED)] = 0,
                                [STATE(STUCK)] = 1,
                                [STATE(SILENT)] = 2,
                                [STATE(STOPPED)] = 3,
                                [STATE(WAITING)] = 4};
    const struct group *x = *(struct group *const *)a, *y = *(struct group *const *)b;
    int order =
        TL_COMPARE(ORDER[tl_last_state(x->members[0])], ORDER[tl_last_state(y->members[0])]);
    order = order != 0 ? order : TL_COMPARE(x->count, y->count);
    return order != 0 ? order : TL_COMPARE(x->members[0]->since_ns, y->members[0]->since_ns);
}

static void add_causes(struct tl_arena *arena, tl_source_status *const *workers, size_t count,
                       tl_run_status *status)
{
    struct group **groups = NULL;
    size_t group_count = 0;
    struct tl_map by_problem = {0};
    for (size_t i = 0; i < count; i++) {
        const char *problem = problem_of(arena, workers[i]);
        if (problem == NULL)
            continue;
        struct group *group =
            tl_map_entry(&by_problem, tl_hash_text(tl_source_has_rank(workers[i]->source), problem),
                         arena, sizeof *group);
        if (group->count == 0)
            TL_ARENA_PUSH(arena, groups, group_count, group);
        group->problem = problem;
        TL_ARENA_PUSH(arena, group->members, group->count, workers[i]);
    }
    tl_map_free(&by_problem);
    tl_sort(groups, group_count, sizeof *groups, likeliest_first);
    for (size_t i = 0; i < group_count && i < GROUPS_MAX; i++) {
        const tl_source_status *first = groups[i]->members[0];
        bool has_gpu_problem = groups[i]->count == 1 && first->n_troubles > 0;
        TL_APPEND(arena, status, causes,
                  tl_arena_printf(arena, "%s: %s%s%s",
                                  name_all(arena, groups[i]->members, groups[i]->count),
                                  groups[i]->problem, has_gpu_problem ? "; " : "",
                                  tl_text_join(arena, first->troubles,
                                               has_gpu_problem ? first->n_troubles : 0, "; ")));
    }
    size_t others = 0;
    for (size_t i = GROUPS_MAX; i < group_count; i++)
        others += groups[i]->count;
    if (others > 0)
        TL_APPEND(arena, status, causes,
                  tl_arena_printf(arena, "%zu more: held up in other ways", others));
}

/* Whether this process has ended and a later one has taken over its rank. */
static bool was_replaced(tl_source_summary *const *summaries, size_t count, size_t at)
{
    const tl_source *source = summaries[at]->source;
    for (size_t i = at + 1;
         tl_source_has_rank(source) && i < count && summaries[i]->source->rank == source->rank; i++)
        if (summaries[i]->launches_seen > 0 && tl_source_has_rank(summaries[i]->source) &&
            summaries[i]->source->started_ns > summaries[at]->end_ns)
            return summaries[at]->end != TL_PB(SOURCE__END__RUNNING);
    return false;
}

struct tl_workers tl_find_hang(struct tl_arena *arena, tl_source_summary *const *summaries,
                               size_t count, uint64_t now_ns, tl_run_status *status)
{
    tl_source_status **workers = NULL;
    double *clocks = tl_arena_alloc(arena, count * sizeof *clocks);
    size_t worker_count = 0, clock_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (summaries[i]->progress == NULL && summaries[i]->launches_seen == 0)
            continue;
        tl_source_status *source = status_of(arena, summaries[i], now_ns);
        TL_APPEND(arena, status, sources, source);
        if (summaries[i]->launches_seen > 0 && !was_replaced(summaries, count, i))
            TL_ARENA_PUSH(arena, workers, worker_count, source);
        if (tl_health_mhz(source->progress) > 0)
            clocks[clock_count++] = tl_health_mhz(source->progress);
    }
    double usual_mhz = clock_count > 1 ? tl_quantile(clocks, clock_count, 0.75) : 0;
    for (size_t i = 0; i < status->n_sources; i++) {
        struct tl_strings problems =
            tl_health_problems(arena, status->sources[i]->progress, usual_mhz);
        status->sources[i]->troubles = problems.items;
        status->sources[i]->n_troubles = problems.count;
    }
    add_causes(arena, workers, worker_count, status);
    return (struct tl_workers){.items = workers, .count = worker_count};
}
