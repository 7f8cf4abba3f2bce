/* Each rule reads what it needs of the run, asks analysis/ for a verdict, and words the alert. */
#include "collector/alerts/run_rules.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "analysis/hangs/stopped_ranks.h"
#include "analysis/history.h"
#include "analysis/kernel_causes.h"
#include "analysis/ranks/live_ranks.h"
#include "analysis/ranks/stragglers.h"
#include "collector/alerts/sentences.h"
#include "collector/query/judge/hang.h"
#include "collector/query/judge/ranks.h"
#include "collector/query/judge/stored_ir.h"
#include "collector/query/judge/sudden_change.h"
#include "collector/query/selection.h"

/* Compiles and gaps count only if they fall in this last part of the run. */
#define RECENT_NS (10 * TL_MINUTE)

enum { FINE_WINDOWS = 12, COARSE_PARTS = 24 };

/* The rules subtract some minutes from the run's end, which must not wrap around. */
static bool has_timings(const tl_run *run)
{
    return run->total_ns > 0 && run->end_ns > RECENT_NS;
}

static bool has_peers(struct tl_rule_context *context)
{
    return has_timings(context->record->run) && tl_rule_loader(context)->sources.count > 1;
}

/* The end of the run's latest launch, leaving out sources whose launches lie in the future unless
 * all do. The collector corrects a host's clock, but a job or a file can still bring wrong times,
 * and the rules would then look where only that source has any launches. */
static uint64_t latest_launch_ns(struct tl_rule_context *context)
{
    struct tl_sources sources = tl_rule_loader(context)->sources;
    uint64_t end_ns = 0;
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i]->end_ns <= sources.items[i]->arrived_ns + TL_WINDOW_NS)
            end_ns = TL_MAX(end_ns, sources.items[i]->end_ns);
    return end_ns > RECENT_NS ? end_ns : context->record->run->end_ns;
}

struct rank_reading {
    struct tl_loader *loader;
    const char *note; /* Of the first range that was not read in full. */
};

static struct tl_profile_views read_ranks(void *user, struct tl_arena *arena, uint64_t since_ns,
                                          uint64_t until_ns)
{
    struct rank_reading *reading = user;
    struct tl_span span = {.since_ns = since_ns, .until_ns = until_ns};
    struct tl_ranks ranks = tl_read_ranks(
        reading->loader, arena, (struct tl_spans){.items = &span, .count = 1}, TL_RANKS_BUDGET);
    if (ranks.note != NULL && reading->note == NULL)
        reading->note = tl_arena_strdup(reading->loader->query->arena, ranks.note);
    return ranks.views;
}

/* Routine bursts may be an hour apart, but all ranks are timed together when their pace changes.
 * That the steps stay slow is then the proof that the lag lasts. */
static struct tl_stragglers sudden_stragglers(struct tl_rule_context *context,
                                              struct rank_reading *reading)
{
    struct tl_arena *arena = context->query->arena;
    struct tl_stragglers found = {0};
    struct tl_sudden_change change;
    if (!tl_find_sudden_change(reading->loader, context->policy.thresholds.slowdown, &change) ||
        !change.is_slower)
        return found;
    struct tl_ranks ranks = tl_read_ranks(reading->loader, arena, change.after, TL_RANKS_BUDGET);
    reading->note = ranks.note;
    const struct tl_peer_comparison *comparisons =
        tl_find_stragglers(arena, ranks.views, context->policy.thresholds.straggler);
    for (size_t i = 0; i < ranks.views.count; i++)
        if (tl_straggler_is_fault(comparisons[i].straggler) && !comparisons[i].is_repeat)
            TL_ARENA_PUSH(arena, found.items, found.count, comparisons[i].straggler);
    /* Steps that are slower by chance, or for their sizes, prove nothing. */
    if (found.count > 0 && tl_judge_sudden_change(reading->loader, &change,
                                                  context->policy.thresholds.slowdown) == NULL)
        found.count = 0;
    return found;
}

void tl_check_stragglers(struct tl_rule_context *context)
{
    if (!has_peers(context))
        return;
    struct tl_loader *loader = tl_rule_loader(context);
    struct tl_arena *arena = context->query->arena;
    const tl_run *run = context->record->run;
    struct rank_reading reading = {.loader = loader};
    struct tl_rank_reader ranks = {.read = read_ranks,
                                   .user = &reading,
                                   .since_ns = tl_window_of(run->start_ns) + TL_WINDOW_NS,
                                   .until_ns = tl_window_of(latest_launch_ns(context))};
    for (size_t i = 0; i < loader->sources.count; i++) {
        const tl_source_progress *progress = loader->sources.items[i]->progress;
        if (progress != NULL && progress->timing == TL_PB(PROGRESS__TIMING__IN_STRETCHES))
            ranks.interval_ns = TL_MAX(ranks.interval_ns, progress->interval_ns);
    }
    struct tl_stragglers found =
        tl_live_ranks_stragglers(arena, ranks, context->policy.thresholds.straggler);
    if (found.count == 0)
        found = sudden_stragglers(context, &reading);
    for (size_t i = 0; i < found.count; i++) {
        const tl_straggler *s = found.items[i];
        tl_alert *alert = tl_rule_raise(context, s->host, run->name, "%s %s lags behind its peers.",
                                        *s->host != '\0' ? "Host" : "A rank of run",
                                        *s->host != '\0' ? s->host : run->name);
        alert->ratio = s->ratio;
        tl_rule_add_cause(context, alert, "%s", tl_say_straggler(arena, s));
        if (reading.note != NULL)
            tl_rule_add_cause(context, alert, "Note that %s", reading.note);
    }
}

void tl_check_mixed_builds(struct tl_rule_context *context)
{
    if (!has_peers(context) || context->loader->catalog->count < 2)
        return;
    const tl_run *run = context->record->run;
    uint64_t last_window_ns = tl_window_of(latest_launch_ns(context));
    struct tl_span span = {.since_ns = last_window_ns - TL_MINUTE,
                           .until_ns = last_window_ns + TL_WINDOW_NS};
    struct tl_strings mixed = tl_live_ranks_builds(
        context->query->arena,
        tl_read_distinct_ranks(context->loader, context->query->arena,
                               (struct tl_spans){.items = &span, .count = 1}, TL_RANKS_BUDGET),
        context->policy.thresholds.slowdown, tl_ir_reader_of(context->query));
    if (mixed.count > 0) {
        tl_alert *alert = tl_rule_raise(
            context, "", "", "In job %s, the ranks of run %s have different builds of a kernel.",
            run->job, run->name);
        for (size_t i = 0; i < mixed.count; i++)
            tl_rule_add_cause(context, alert, "The build differs for %s", mixed.items[i]);
    }
}

static bool has_found(const struct tl_rule_context *context, tl_alert_kind kind)
{
    for (size_t i = 0; i < context->found->n_alerts; i++)
        if (context->found->alerts[i]->kind == kind)
            return true;
    return false;
}

/* Reads the whole run in coarse parts, so that an old slowdown is not forgotten, and its last
 * windows one by one, so that a new one is seen soon. */
void tl_check_slowdown(struct tl_rule_context *context)
{
    /* A slow rank also slows the run's mean, and names the cause better than a slowdown would. */
    if (!has_timings(context->record->run) || has_found(context, TL_PB(ALERT__KIND__STRAGGLER)))
        return;
    struct tl_loader *loader = tl_rule_loader(context);
    uint64_t until_ns = tl_window_of(latest_launch_ns(context)),
             fine_ns = until_ns - FINE_WINDOWS * TL_WINDOW_NS;
    struct tl_profile_views parts = {0};
    struct tl_regressions found = {0};
    tl_loader_parts(loader, (struct tl_span){.since_ns = 0, .until_ns = fine_ns}, COARSE_PARTS,
                    &parts);
    tl_loader_parts(loader, (struct tl_span){.since_ns = fine_ns, .until_ns = until_ns},
                    FINE_WINDOWS, &parts);
    tl_find_slowdowns(context->query->arena, parts, context->policy.thresholds.slowdown,
                      tl_ir_reader_of(context->query), &found);
    /* They all merge into one alert, which has the summary of the first. */
    const tl_regression *sudden =
        tl_sudden_slowdown(loader, context->policy.thresholds.slowdown, found, 0);
    if (sudden != NULL)
        tl_rule_raise_regression(context, sudden, context->record->run->name);
    for (size_t i = 0; i < found.count; i++)
        tl_rule_raise_regression(context, found.items[i], context->record->run->name);
}

void tl_check_repeated_compiles(struct tl_rule_context *context)
{
    struct tl_arena *arena = context->query->arena;
    const tl_run *run = context->record->run;
    if (run->compiles == 0)
        return;
    tl_compiles_request request = TL_PB(COMPILES_REQUEST__INIT);
    tl_compiles_response *compiles = TL_NEW(arena, compiles_response);
    request.filter = TL_NEW(arena, filter);
    request.filter->run = run->name;
    request.filter->since_ns = run->end_ns - TL_MIN(run->end_ns, RECENT_NS);
    tl_query_compiles(context->query, &request, compiles);
    for (size_t i = 0; i < compiles->n_repeats; i++) {
        if (compiles->repeats[i]->builds < context->policy.compiles)
            continue;
        tl_alert *alert = tl_rule_raise(context, "", "", "In job %s, run %s keeps compiling.",
                                        run->job, run->name);
        tl_rule_add_cause(context, alert, "The kernel %s",
                          tl_cause_of_repeat(arena, compiles->repeats[i]));
    }
}

/* Returns NULL for a gap that is not worth an alert. A fault with a known count is one of those: it
 * stands for a few records with wrong times. */
static const char *cause_of_gap(const tl_gap *gap)
{
    switch (gap->reason) {
    case TL_PB(GAP__REASON__FAULT):
        return gap->count_unknown ? "CUPTI gives launches no times, so they are only counted"
                                  : NULL;
    case TL_PB(GAP__REASON__SPOOL_FULL):
        return "An agent's spool is full: the collector was out of reach, or is too slow";
    case TL_PB(GAP__REASON__CAPTURE_FULL):
        return "The buffers inside the job are full: its agent is out of reach, or too slow";
    default:
        return NULL;
    }
}

static void check_gap(void *user, const tl_gap *gap)
{
    const struct tl_rule_context *context = user;
    const tl_run *run = context->record->run;
    const char *cause = cause_of_gap(gap);
    /* A gap without times is known to be recent only while the whole run is. */
    uint64_t last_ns = TL_MAX(gap->start_ns, gap->end_ns);
    if (cause == NULL || (last_ns != 0 ? last_ns : run->start_ns) + RECENT_NS < run->end_ns)
        return;
    tl_alert *alert = tl_rule_raise(
        context, "", "", "In job %s, launches of run %s are being dropped from the record.",
        run->job, run->name);
    tl_rule_add_cause(context, alert, "%s", cause);
}

void tl_check_dropped_data(struct tl_rule_context *context)
{
    tl_reader_gaps(context->query->reader, context->record->run->name, NULL, check_gap, context);
}

static bool any_has_stopped(struct tl_sources sources)
{
    for (size_t i = 0; i < sources.count; i++)
        if (sources.items[i]->end == TL_PB(SOURCE__END__RUNNING) &&
            sources.items[i]->progress != NULL && sources.items[i]->progress->stopped_ns > 0)
            return true;
    return false;
}

void tl_check_hang(struct tl_rule_context *context)
{
    const tl_run *run = context->record->run;
    struct tl_sources sources = tl_rule_sources(context);
    if (!any_has_stopped(sources))
        return;
    const tl_run_status *status =
        tl_load_status(context->query, context->record, sources, context->now_ns);
    if (status->hang == NULL || status->hang->duration_ns == 0)
        return;
    tl_alert *alert =
        tl_rule_raise(context, "", run->name, "In job %s, run %s hangs.", run->job, run->name);
    alert->since_ns = run->end_ns;
    for (size_t i = 0; i < status->n_causes; i++)
        tl_rule_add_cause(context, alert, "%c%s", toupper((unsigned char)*status->causes[i]),
                          status->causes[i] + 1);
}

/* Only sources with a rank count, because a notebook may be idle for hours. A lost source counts
 * too: it is treated as ended, but its node still needs attention. */
void tl_check_silent_sources(struct tl_rule_context *context)
{
    struct tl_arena *arena = context->query->arena;
    const tl_run *run = context->record->run;
    if (has_found(context, TL_PB(ALERT__KIND__HANG)))
        return;
    struct tl_sources sources = tl_rule_sources(context), silent = {0};
    bool one_host = true, others_go_on = false;
    for (size_t i = 0; i < sources.count; i++) {
        tl_source_summary *s = sources.items[i];
        bool reported_end =
            s->end != TL_PB(SOURCE__END__RUNNING) && s->end != TL_PB(SOURCE__END__LOST);
        if (reported_end || s->launches_seen == 0 || !tl_source_has_rank(s->source))
            continue;
        /* When its GPU stopped finishing launches, by the collector's clock. */
        uint64_t stopped_ns = s->progress != NULL && s->progress->stopped_ns > 0
                                  ? s->progress->stopped_ns - (uint64_t)s->clock_ahead_ns
                                  : UINT64_MAX;
        uint64_t quiet_ns =
            context->now_ns - TL_MIN(context->now_ns, TL_MIN(s->arrived_ns, stopped_ns));
        others_go_on |= quiet_ns <= context->policy.silence_ns;
        if (quiet_ns <= context->policy.silence_ns || quiet_ns > TL_SILENCE_ALERTS_FOR_NS)
            continue;
        TL_ARENA_PUSH(arena, silent.items, silent.count, s);
        one_host &= strcmp(s->source->host, silent.items[0]->source->host) == 0;
    }
    if (silent.count == 0)
        return;
    const char *host = silent.items[0]->source->host;
    tl_alert *alert =
        one_host && *host != '\0'
            ? tl_rule_raise(context, host, "", "Ranks on host %s have gone silent.", host)
            : tl_rule_raise(context, "", run->name, "In job %s, ranks of run %s have gone silent.",
                            run->job, run->name);
    alert->since_ns = silent.items[0]->end_ns;
    tl_rule_add_cause(
        context, alert, "In run %s, nothing has come from rank %" PRIu32 "%s. %s", run->name,
        silent.items[0]->source->rank,
        silent.count > 1 ? tl_arena_printf(arena, " and %zu more", silent.count - 1) : "",
        others_go_on ? "The others go on." : "The run hangs, or its agents are cut off.");
    tl_run_status *status = TL_NEW(arena, run_status);
    tl_sources_sort(sources);
    tl_find_hang(arena, sources.items, sources.count, context->now_ns, status);
    for (size_t i = 0; i < status->n_causes; i++)
        tl_rule_add_cause(context, alert, "This is known of %s", status->causes[i]);
}
