/* Turns the sums of a run's steps into views: one of all steps, and one for each kind of step. */
#include "collector/query/judge/stepwise.h"

#include "analysis/step_variance.h"
#include "analysis/view_builder.h"
#include "collector/query/judge/step_cache.h"

enum { EXTRAPOLATED_PER_OBSERVED_MAX = 4, KIND_STEPS_MIN = 2 };

static struct tl_profile_view *fill_view(const struct tl_summed_steps *sums,
                                         struct tl_profile_view *view,
                                         const struct tl_profile *profile)
{
    tl_activity_add(&view->activity, profile->activity);
    for (size_t i = 0; i < profile->entries.count; i++)
        tl_profile_view_add(view, tl_map_get(&sums->sites, profile->entries.items[i]->id),
                            &profile->entries.items[i]->rollup);
    tl_profile_view_finish(view);
    return view;
}

static void fill_from_group(struct tl_summed_steps *sums, size_t kind,
                            const struct tl_profile_view *empty, struct tl_profile_view *view)
{
    struct tl_step_group *group = &sums->groups[kind];
    fill_view(sums, view, &group->whole);
    struct tl_arena arena = {0};
    struct tl_profile_views parts = {0};
    for (size_t i = 0; i < TL_STEP_PARTS; i++) {
        if (group->parts[i].entries.count == 0)
            continue;
        struct tl_profile_view *part = tl_arena_copy(&arena, empty, sizeof *empty);
        part->arena = &arena;
        TL_ARENA_PUSH(&arena, parts.items, parts.count, fill_view(sums, part, &group->parts[i]));
    }
    if (parts.count > 0)
        group->variance = tl_step_variance_of(view, parts);
    view->step_variance = group->variance;
    tl_arena_free(&arena);
}

/* If the run has two kinds of step, such as training and evaluation, gives each its own view. */
static void add_kinds(struct tl_summed_steps *sums, const struct tl_profile_view *empty,
                      struct tl_profile_view *all)
{
    for (size_t kind = 0; kind < TL_STEP_KINDS; kind++) {
        if (sums->groups[kind].steps < KIND_STEPS_MIN * empty->gpus)
            continue;
        struct tl_profile_view *view = tl_arena_copy(empty->arena, empty, sizeof *empty);
        view->loop.steps = sums->groups[kind].steps;
        view->activity.host = all->activity.host; /* Samples do not tell the kinds apart. */
        fill_from_group(sums, kind, empty, view);
        all->by_kind[kind] = view;
    }
}

/* Adds what raw launches do not show, such as marked steps and extrapolated time. */
static bool add_stored_activity(void *sum, struct tl_cursor packed)
{
    struct tl_activity activity = tl_profile_read_activity(&packed);
    activity.observed_ns = activity.busy_ns = 0;
    tl_activity_add(sum, activity);
    return !packed.failed;
}

static void fill_views(const struct tl_loader *loader, struct tl_summed_steps *sums,
                       struct tl_profile_view *view)
{
    const struct tl_step_group *all = &sums->groups[TL_ALL_STEPS];
    bool has_steps = view->has_start_up && !sums->has_stepless_source;
    view->has_start_up = false;
    view->ragged |= sums->ragged;
    view->start_ns = TL_MAX(view->start_ns, sums->start_ns);
    const struct tl_profile_view empty = *view;
    bool is_live_rank = view->source != NULL && view->source->file == NULL;
    tl_reader_profiles(
        loader->query->reader,
        (struct tl_profile_scan){.run = loader->record,
                                 .table = is_live_rank ? TL_TABLE_SOURCE_SITES : TL_TABLE_RUN_CODES,
                                 .source = is_live_rank ? view->source->id.data : NULL,
                                 .span = {.since_ns = 0, .until_ns = TL_SPAN_END},
                                 .each = add_stored_activity,
                                 .user = &view->activity});
    /* If over a fifth of the time was observed, that alone is a better guide than extrapolation. */
    if (view->activity.extrapolated_ns / EXTRAPOLATED_PER_OBSERVED_MAX <
        all->whole.activity.observed_ns)
        view->activity.extrapolated_ns = view->activity.extrapolated_busy_ns = 0;
    view->loop.steps = has_steps ? all->steps : 0;
    fill_from_group(sums, TL_ALL_STEPS, &empty, view);
    if (view->activity.extrapolated_ns == 0)
        add_kinds(sums, &empty, view);
}

bool tl_read_stepwise(struct tl_loader *loader, struct tl_profile_view *view)
{
    if (!tl_can_sum_steps(loader->record, loader->sources))
        return false;
    struct tl_summed_steps sums = {0};
    bool is_cached = tl_step_cache_load(loader, view, &sums);
    if (!is_cached)
        sums = tl_sum_steps(loader, view);
    fill_views(loader, &sums, view);
    if (!is_cached)
        tl_step_cache_save(loader, view, &sums);
    tl_summed_steps_free(&sums);
    return true;
}
