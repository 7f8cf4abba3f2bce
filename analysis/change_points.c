/* Binary segmentation: split the series where two levels fit it best, keep the split if the step is
 * beyond noise, and repeat on each half. A steady climb is reported instead if it fits better than
 * any single step. */
#include "analysis/change_points.h"

#include <assert.h>
#include <math.h>

#include "analysis/statistics.h"
#include "analysis/thresholds.h"

struct search {
    struct tl_arena *arena;
    const struct tl_series *series;
    double variance[2], critical[2];
    double *scratch;
    size_t *cuts, count; /* The index at which each level starts, and then the end. */
};

struct segment_stats {
    double mean, median, squares;      /* `squares` sums the squared distances from the mean. */
    struct tl_uncertainty uncertainty; /* Averaged over the samples. */
};

static struct segment_stats stats_of(const struct search *s, size_t from, size_t until)
{
    struct segment_stats segment_stats = {0};
    const struct tl_sample *samples = s->series->samples + from;
    size_t count = until - from;
    for (size_t i = 0; i < count; i++) {
        s->scratch[i] = samples[i].value;
        segment_stats.mean += samples[i].value / (double)count;
        segment_stats.uncertainty.sampling += samples[i].uncertainty.sampling / (double)count;
        segment_stats.uncertainty.lasting += samples[i].uncertainty.lasting / (double)count;
    }
    for (size_t i = 0; i < count; i++)
        segment_stats.squares += pow(samples[i].value - segment_stats.mean, 2);
    segment_stats.median = tl_median(s->scratch, count);
    return segment_stats;
}

/* Whether the kernel was rebuilt at this sample. Within a run, the sample at the change may hold
 * both builds, so its neighbours are compared. */
static bool code_changes_at(const struct search *s, size_t at)
{
    size_t reach = s->series->length_min > 1;
    const struct tl_resolved_site *was = s->series->samples[at - 1 - reach].code;
    const struct tl_resolved_site *now = s->series->samples[at + reach].code;
    return was != NULL && now != NULL && !tl_resolved_site_same_code(was, now);
}

static double margin_at(const struct search *s, size_t from, size_t at, size_t until)
{
    struct tl_uncertainty before = stats_of(s, from, at).uncertainty,
                          after = stats_of(s, at, until).uncertainty;
    bool changed = code_changes_at(s, at);
    double variance = s->variance[changed] + pow(fmax(before.sampling, after.sampling), 2);
    /* The data is unlikely to drift at the very moment that the code changes, so a rebuild gets the
     * smaller uncertainty. */
    double lasting = (changed ? fmin : fmax)(before.lasting, after.lasting);
    return s->critical[changed] *
           hypot(sqrt(variance * (1 / (double)(at - from) + 1 / (double)(until - at))), lasting);
}

/* The index at which one step leaves the least squared error, or 0 if the range is too short. */
static size_t best_step(const struct search *s, size_t from, size_t until, double *squares)
{
    const struct tl_sample *samples = s->series->samples;
    struct segment_stats whole = stats_of(s, from, until);
    size_t best = 0;
    double sum = 0;
    *squares = INFINITY;
    for (size_t at = from + 1; at < until; at++) {
        sum += samples[at - 1].value - whole.mean;
        double left =
            whole.squares - sum * sum * (1 / (double)(at - from) + 1 / (double)(until - at));
        if (left < *squares && TL_MIN(at - from, until - at) >= s->series->length_min) {
            *squares = left;
            best = at;
        }
    }
    return best;
}

static void segment(struct search *s, size_t from, size_t until)
{
    double squares;
    size_t at = best_step(s, from, until, &squares);
    if (at == 0)
        return;
    struct segment_stats before = stats_of(s, from, at), after = stats_of(s, at, until);
    double step = fmin(fabs(after.mean - before.mean), fabs(after.median - before.median));
    if (step < fmax(margin_at(s, from, at, until), s->series->rise_min / 2))
        return;
    segment(s, from, at);
    s->cuts[s->count++] = at;
    segment(s, at, until);
}

/* Fits a series that is flat up to some sample and then climbs in a straight line, trying each
 * sample as the start. */
static bool find_creep(const struct search *s, struct tl_change *creep)
{
    const struct tl_sample *samples = s->series->samples;
    size_t count = s->series->count;
    struct segment_stats whole = stats_of(s, 0, count);
    double best;
    best_step(s, 0, count, &best);
    bool found = false;
    for (size_t start = 0; start + TL_THRESHOLD.history.creep_samples_min <= count; start++) {
        double length = (double)(count - 1 - start), xx = 0, xy = 0;
        double mean_x = length * (length + 1) / 2 / (double)count;
        for (size_t i = 0; i < count; i++) {
            double x = fmax(0, (double)i - (double)start) - mean_x;
            xx += x * x;
            xy += x * (samples[i].value - whole.mean);
        }
        if (whole.squares - xy * xy / xx >= best)
            continue;
        best = whole.squares - xy * xy / xx;
        double variance = fmax(s->variance[0], best / (double)(count - 2));
        *creep = (struct tl_change){.from = samples[0].at,
                                    .at = samples[start + 1].at,
                                    .last = samples[count - 1].at,
                                    .rise = xy / xx * length,
                                    .margin = s->critical[0] * hypot(sqrt(variance / xx) * length,
                                                                     whole.uncertainty.lasting),
                                    .creep = true};
        found =
            creep->rise >= fmax(creep->margin, fmax(s->series->rise_min, s->series->slow_rise_min));
    }
    double first = stats_of(s, 0, 2).mean, last = stats_of(s, count - 2, count).mean;
    return found && last - first >= creep->rise / 2;
}

/* Whether a small rise in unchanged code came gradually, as when a GPU warms up. A real step comes
 * mostly within three samples, of which the middle one may hold some of both levels. */
static bool is_slight_drift(const struct search *s, size_t from, size_t at, size_t until)
{
    const struct tl_sample *samples = s->series->samples;
    double rise = stats_of(s, at, until).median - stats_of(s, from, at).median;
    if (rise >= s->series->slow_rise_min)
        return false;
    const struct tl_resolved_site *was = samples[from].code, *now = samples[until - 1].code;
    double jump = fmax(samples[at].value - samples[at - 2].value,
                       samples[at + 1].value - samples[at - 1].value);
    return jump < TL_THRESHOLD.history.sudden_share_min * rise &&
           (was == NULL || now == NULL || tl_resolved_site_same_code(was, now));
}

/* The sample of a short level that lies nearest the other level, or the median of a long one.
 * `nearest` is fmin or fmax. */
static double edge_of(const struct search *s, size_t from, size_t until,
                      double (*nearest)(double, double))
{
    double edge = stats_of(s, from, until).median;
    for (size_t i = from; until - from <= TL_THRESHOLD.history.short_level_parts_max && i < until;
         i++)
        edge = nearest(edge, s->series->samples[i].value);
    return edge;
}

/* A few parts can seem a level by chance, as when each is one burst with a request or two. Then
 * they scatter as widely as they rose, which the noise of the whole series does not show. */
static bool do_levels_overlap(const struct search *s, size_t from, size_t at, size_t until,
                              double rise)
{
    return s->series->length_min > 1 && edge_of(s, at, until, fmin) - edge_of(s, from, at, fmax) <
                                            TL_THRESHOLD.history.levels_apart_share_min * rise;
}

/* Where only bounds are known, a sample takes the one nearest the last sample. So samples that
 * tell nothing seem to join it, and one odd sample at the end could pass for a lasting level. */
static bool rests_on_bounds(const struct search *s, size_t at, size_t until, double rise)
{
    size_t unsure = 0;
    for (size_t i = at; i < until; i++)
        unsure += s->series->samples[i].slack > rise / 2;
    return s->series->length_min > 1 && 2 * unsure > until - at;
}

/* Changes of level are rare, so the differences between neighbouring samples show the noise. */
static void estimate_noise(struct search *s)
{
    const struct tl_series *series = s->series;
    size_t steps = series->count - 1;
    for (size_t i = 0; i < steps; i++)
        s->scratch[i] = series->samples[i + 1].value - series->samples[i].value;
    double seen = pow(tl_robust_deviation(s->scratch, steps, 0), 2) / 2;
    for (size_t changed = 0; changed < TL_COUNT(s->variance); changed++) {
        s->variance[changed] =
            tl_variance_blend(series->variance[changed], seen, steps < 3 ? 0 : (double)steps / 2);
        s->critical[changed] = tl_critical_value(changed ? 2 : series->tests * (double)steps);
    }
}

struct tl_change *tl_find_changes(struct tl_arena *arena, const struct tl_series *series,
                                  size_t *count)
{
    struct tl_change *changes = NULL, creep;
    assert(series->slow_rise_min == 0 || series->length_min >= 2);
    *count = 0;
    if (series->count < 2 * series->length_min)
        return NULL;
    struct search s = {.arena = arena, .series = series, .count = 1};
    s.scratch = tl_arena_alloc(arena, series->count * sizeof *s.scratch);
    s.cuts = tl_arena_alloc(arena, (series->count + 1) * sizeof *s.cuts);
    estimate_noise(&s);
    segment(&s, 0, series->count);
    s.cuts[s.count] = series->count;

    /* Walk back from the latest level. A rise is reported only by as much as every later level has
     * kept it. */
    double lowest_since = INFINITY;
    size_t lowest_at = 0;
    bool explained = false;
    for (size_t i = s.count - 1; i > 0; i--) {
        size_t from = s.cuts[i - 1], at = s.cuts[i], until = s.cuts[i + 1];
        double before = stats_of(&s, from, at).median, after = stats_of(&s, at, until).median;
        double margin = margin_at(&s, from, at, until);
        /* One quick run is no level to have risen from, so the level before it is used. */
        if (i > 1 && at - from == 1 && !code_changes_at(&s, at) &&
            stats_of(&s, s.cuts[i - 2], from).median > before) {
            before = stats_of(&s, s.cuts[i - 2], from).median;
            from = s.cuts[i - 2];
        }
        lowest_at = after < lowest_since ? until - 1 : lowest_at;
        lowest_since = fmin(lowest_since, after);
        bool has_eased =
            lowest_since - before < TL_THRESHOLD.history.kept_share_min * (after - before);
        if (lowest_since - before < fmax(series->rise_min, margin / 2) || after - before < margin ||
            is_slight_drift(&s, from, at, until) ||
            do_levels_overlap(&s, from, at, until, after - before) ||
            rests_on_bounds(&s, at, until, after - before))
            continue;
        explained |= code_changes_at(&s, at) && after - before > 2 * series->rise_min;
        struct tl_change change = {.from = series->samples[from].at,
                                   .at = series->samples[at].at,
                                   .last = series->samples[until - 1].at,
                                   .eased = has_eased ? series->samples[lowest_at].at : 0,
                                   .rise = lowest_since - before,
                                   .margin = margin};
        TL_ARENA_PUSH(arena, changes, *count, change);
    }
    if (!explained && series->count >= TL_THRESHOLD.history.creep_samples_min &&
        find_creep(&s, &creep)) {
        *count = 1;
        return tl_arena_copy(arena, &creep, sizeof creep);
    }
    return changes;
}
