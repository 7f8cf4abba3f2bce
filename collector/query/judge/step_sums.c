/* For each source, the launches are decoded and split into steps. Each step is then added to two
 * groups: that of all steps, and that of its kind. A group also deals its steps into consecutive
 * parts, whose differences show how much steps vary. */
#include "collector/query/judge/step_sums.h"

#include <math.h>

#include "analysis/step_splitter.h"
#include "base/hash.h"
#include "model/columns.h"
#include "trace/reduce/sites.h"

enum {
    SOURCE_LAUNCHES_MAX = 2000000, /* All launches of one source are held in memory. */
    RUN_LAUNCHES_MAX = 16000000,
    EXACT_SITES_MAX = 50000, /* Further sites are merged into ranges of sizes. */
    ALL = TL_ALL_STEPS,
};

struct step_reader {
    struct tl_loader *loader;
    const struct tl_profile_view *view;
    struct tl_summed_steps *sums;
    size_t exact_sites;

    /* Of the source being read. */
    TL_VEC(struct tl_raw_launch) launches;
    struct tl_map streams;
    struct tl_arena scratch;
    bool after_break;
    const tl_launch_chunk *chunk;
    uint64_t index; /* Of the next launch in that chunk. */
};

static const struct tl_resolved_site *add_site(struct step_reader *r, const tl_site *site)
{
    const struct tl_resolved_site *resolved =
        tl_loader_resolve(r->loader, tl_message_copy(r->view->arena, site));
    if (resolved != NULL)
        tl_map_put(&r->sums->sites, site->id, (void *)resolved);
    return resolved;
}

/* Returns the one site that stands for a code's sizes from a power of two to the next. */
static const struct tl_resolved_site *size_range_site(struct step_reader *r, uint64_t code,
                                                      uint64_t size)
{
    tl_site site = TL_PB(SITE__INIT);
    site.id = tl_hash(code, &(int){ilogb((double)TL_MAX(size, 1))}, sizeof(int));
    site.code = code;
    site.detail = TL_PB(SITE__DETAIL__SIZE_RANGE);
    const struct tl_resolved_site *resolved = tl_map_get(&r->sums->sites, site.id);
    return resolved != NULL ? resolved : add_site(r, &site);
}

/* Raw launches do not name their site, so it is worked out again from the launch and its
 * predecessor. */
static const struct tl_resolved_site *site_of(struct step_reader *r, struct tl_launch launch,
                                              struct tl_previous previous, uint64_t size)
{
    tl_site site = TL_PB(SITE__INIT);
    launch.start_ns = launch.duration_ns = launch.stream = launch.gpu = 0;
    site.id = tl_hash(tl_hash(0, &launch, sizeof launch), &previous, sizeof previous);
    const struct tl_resolved_site *resolved = tl_map_get(&r->sums->sites, site.id);
    if (resolved != NULL || r->exact_sites == EXACT_SITES_MAX)
        return resolved != NULL ? resolved : size_range_site(r, launch.code, size);
    r->exact_sites++;
    site.code = launch.code;
    site.tag = launch.tag;
    site.bytes = launch.bytes;
    site.grid = launch.grid;
    site.n_grid = launch.grid[0] != 0 ? 3 : 0;
    site.block = launch.block;
    site.n_block = launch.block[0] != 0 ? 3 : 0;
    site.previous_code = previous.code;
    site.previous_grid = previous.grid;
    site.n_previous_grid = previous.grid[0] != 0 ? 3 : 0;
    return add_site(r, &site);
}

static void collect_launch(void *user, const struct tl_launch *launch)
{
    struct step_reader *r = user;
    const tl_code *code = tl_loader_code(r->loader, launch->code);
    const tl_tag *tag = tl_loader_tag(r->loader, launch->tag);
    uint64_t index = r->index++;
    if (code == NULL || (tag != NULL && tag->trial))
        return;
    struct tl_previous *previous = tl_map_entry(
        &r->streams, (uint64_t)launch->gpu << 32 | launch->stream, &r->scratch, sizeof *previous);
    uint64_t size = code->kind == TL_PB(CODE__KIND__KERNEL)
                        ? (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2]
                        : launch->bytes;
    struct tl_raw_launch kept = {.start_ns = launch->start_ns,
                                 .duration_ns = launch->duration_ns,
                                 .resolved = site_of(r, *launch, *previous, size),
                                 .size = size,
                                 .gpu = launch->gpu,
                                 .after_break = r->after_break};
    /* Steps in which operators were traced are left out, as if they had not been seen. */
    r->after_break = index >= r->chunk->slowed_first && index < r->chunk->slowed_end;
    if (kept.resolved != NULL && !r->after_break)
        TL_VEC_PUSH(&r->launches, kept);
    tl_previous_update(previous, launch, code);
}

static void add_to(struct tl_profile *profile, const struct tl_resolved_site *resolved,
                   const struct tl_raw_launch *launch, struct tl_busy_time activity)
{
    if (resolved == NULL)
        return;
    bool is_kernel = resolved->code->kind == TL_PB(CODE__KIND__KERNEL);
    struct tl_rollup *rollup = tl_profile_at(profile, resolved->site->id);
    tl_rollup_add(rollup, launch->duration_ns, is_kernel ? 0 : launch->size);
    rollup->blocks += is_kernel && launch->duration_ns > 0 ? launch->size : 0;
    tl_activity_add_busy(&profile->activity, activity);
}

/* The profiles that a launch is added to, of which any may be NULL. A part needs only each kernel's
 * totals, so its sites are ranges of sizes. */
struct targets {
    struct tl_profile *wholes[2], *parts[2];
};

/* `gpus` holds where each GPU's last launch ended, from which idle time is worked out. */
static void add_launches(struct step_reader *r, size_t first, size_t end, struct targets to,
                         struct tl_map *gpus)
{
    for (const struct tl_raw_launch *it = r->launches.items + first; it < r->launches.items + end;
         it++) {
        if (it->after_break)
            tl_map_free(gpus);
        struct tl_busy_time activity = tl_activity_advance(
            tl_map_entry(gpus, it->gpu, &r->scratch, sizeof(uint64_t)),
            &(struct tl_launch){.start_ns = it->start_ns, .duration_ns = it->duration_ns});
        const struct tl_resolved_site *range =
            to.parts[0] != NULL ? size_range_site(r, it->resolved->site->code, it->size) : NULL;
        for (size_t i = 0; i < TL_COUNT(to.wholes); i++) {
            if (to.wholes[i] != NULL)
                add_to(to.wholes[i], it->resolved, it, activity);
            if (to.parts[i] != NULL)
                add_to(to.parts[i], range, it, activity);
        }
    }
}

/* Returns the targets of the next step of this kind. `done` and `counts` hold each group's steps so
 * far and in all. The kind's own group is left out if it would only repeat the group of all. */
static struct targets targets_of(struct step_reader *r, enum tl_step_kind kind, size_t *done,
                                 const size_t *counts)
{
    struct targets to = {0};
    size_t groups[] = {ALL, kind};
    for (size_t i = 0; i < (counts[kind] < counts[ALL] || r->view->gpus > 1 ? 2 : 1); i++) {
        struct tl_step_group *group = &r->sums->groups[groups[i]];
        to.wholes[i] = &group->whole;
        to.parts[i] = &group->parts[done[groups[i]]++ * TL_STEP_PARTS / counts[groups[i]]];
    }
    return to;
}

static void add_source(struct step_reader *r)
{
    bool has_start_up = r->view->has_start_up;
    struct tl_step_split split =
        tl_split_steps(&r->scratch, r->launches.items, r->launches.count, has_start_up);
    size_t counts[ALL + 1] = {[ALL] = split.count}, done[ALL + 1] = {0}, at = 0;
    for (size_t i = 0; i < split.count; i++)
        counts[split.steps[i].kind]++;
    /* Launches outside any step count in an imported trace. In a captured run they count only if it
     * has no steps at all. */
    struct targets outside = {
        .wholes = {has_start_up && split.count > 0 ? NULL : &r->sums->groups[ALL].whole}};
    struct tl_map gpus = {0};
    add_launches(r, 0, at = split.warmup_end, (struct targets){0}, &gpus);
    if (split.count == 0)
        tl_map_free(&gpus);
    for (const struct tl_step_range *step = split.steps; step < split.steps + split.count; step++) {
        add_launches(r, at, step->first, outside, &gpus);
        add_launches(r, step->first, at = step->end, targets_of(r, step->kind, done, counts),
                     &gpus);
    }
    add_launches(r, at, r->launches.count, outside, &gpus);
    for (size_t i = 0; i <= ALL; i++)
        r->sums->groups[i].steps += (double)(counts[i] * TL_MAX(gpus.count, 1));
    r->sums->ragged |= split.ragged;
    r->sums->has_stepless_source |= split.count == 0;
    if (has_start_up && split.warmup_end < r->launches.count)
        r->sums->start_ns = TL_MAX(r->sums->start_ns, r->launches.items[split.warmup_end].start_ns);
    r->launches.count = 0;
    tl_map_free(&gpus);
    tl_map_free(&r->streams);
    tl_arena_free(&r->scratch);
}

static bool read_chunk(void *user, const tl_launch_chunk *chunk)
{
    struct step_reader *r = user;
    r->after_break |= chunk->after_break;
    r->chunk = chunk;
    r->index = 0;
    tl_columns_decode(tl_cursor_of(chunk->columns.data, chunk->columns.len), collect_launch, r);
    return true;
}

bool tl_can_sum_steps(const tl_run_record *record, struct tl_sources sources)
{
    bool can = record->launches_stored <= RUN_LAUNCHES_MAX;
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source_summary *source = sources.items[i];
        can &= source->end_ns == 0 || (source->launches_raw >= source->launches_stored &&
                                       source->launches_stored <= SOURCE_LAUNCHES_MAX);
    }
    return can;
}

static void free_group(struct tl_step_group *group)
{
    tl_profile_free(&group->whole);
    for (size_t i = 0; i < TL_STEP_PARTS; i++)
        tl_profile_free(&group->parts[i]);
    *group = (struct tl_step_group){0};
}

/* Kinds are compared apart only if there are two, such as training and evaluation. */
static void drop_needless_kinds(struct tl_summed_steps *sums)
{
    size_t kinds = 0;
    for (size_t kind = 0; kind < TL_STEP_KINDS; kind++)
        kinds += sums->groups[kind].steps > 0;
    for (size_t kind = 0; (kinds != 2 || sums->has_stepless_source) && kind < TL_STEP_KINDS; kind++)
        free_group(&sums->groups[kind]);
}

struct tl_summed_steps tl_sum_steps(struct tl_loader *loader, const struct tl_profile_view *view)
{
    struct tl_summed_steps sums = {0};
    struct step_reader r = {.loader = loader, .view = view, .sums = &sums};
    for (size_t i = 0; i < loader->sources.count; i++) {
        const tl_source *source = loader->sources.items[i]->source;
        if (view->source != NULL && source != view->source)
            continue;
        tl_reader_launch_chunks(loader->query->reader, source->run, source->id.data, read_chunk,
                                &r);
        sums.launches += r.launches.count;
        if (r.launches.count > 0)
            add_source(&r);
    }
    drop_needless_kinds(&sums);
    tl_mem_free(r.launches.items);
    tl_map_free(&r.streams);
    tl_arena_free(&r.scratch);
    return sums;
}

void tl_summed_steps_free(struct tl_summed_steps *sums)
{
    for (struct tl_step_group *group = sums->groups; group <= sums->groups + ALL; group++)
        free_group(group);
    tl_map_free(&sums->sites);
    *sums = (struct tl_summed_steps){0};
}
