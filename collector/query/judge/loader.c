/* Stored profiles name sites by id. The loader resolves each id once, caches the result, and
 * adds the site's rollups to a profile view. */
#include "collector/query/judge/loader.h"

#include <assert.h>

#include "analysis/view_builder.h"
#include "collector/query/judge/stored_ir.h"
#include "collector/query/selection.h"
#include "model/codes.h"

struct view_builder {
    struct tl_loader *loader;
    struct tl_profile_view *view;
};

struct scan {
    struct tl_activity activity;
    bool (*each)(void *user, uint64_t id, struct tl_cursor rollup);
    void *user;
};

/* Stands in the cache for the sites of autotuning trials, which no view includes. */
static const struct tl_resolved_site TRIAL;

struct tl_span tl_spans_bounds(struct tl_spans spans)
{
    assert(spans.count > 0);
    return (struct tl_span){.since_ns = spans.items[0].since_ns,
                            .until_ns = spans.items[spans.count - 1].until_ns};
}

bool tl_loader_is_imported(const struct tl_loader *loader)
{
    return loader->sources.count == 0 || loader->sources.items[0]->source->file != NULL;
}

static void note_totals(void *loader, const tl_gap *gap)
{
    ((struct tl_loader *)loader)->only_totals |= gap->reason == TL_PB(GAP__REASON__SUMMED);
}

struct tl_loader tl_loader_open(struct tl_query *query, const tl_run_record *record)
{
    struct tl_loader loader = {.query = query, .view_arena = query->arena, .record = record};
    struct tl_sources all = tl_reader_sources(query->reader, record->run->name);
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i]->end_ns > 0) {
            TL_ARENA_PUSH(query->arena, loader.sources.items, loader.sources.count, all.items[i]);
            tl_map_put(&loader.summaries, (uintptr_t)all.items[i]->source, all.items[i]);
        }
    if (tl_loader_is_imported(&loader))
        tl_reader_gaps(query->reader, record->run->name, NULL, note_totals, &loader);
    loader.catalog = tl_catalog_read(query, record->run->name);
    return loader;
}

void tl_loader_close(struct tl_loader *loader)
{
    tl_catalog_free(loader->catalog);
    tl_rollup_free(&loader->rollup);
    tl_map_free(&loader->sites);
    tl_map_free(&loader->codes);
    tl_map_free(&loader->tags);
    tl_map_free(&loader->scopes);
    tl_map_free(&loader->types);
    tl_map_free(&loader->summaries);
    tl_groups_free(&loader->groups);
}

struct tl_groups *tl_loader_groups(struct tl_loader *loader)
{
    if (loader->groups.arena == NULL) {
        loader->groups.arena = loader->query->arena;
        for (size_t i = 0; i < loader->sources.count; i++)
            tl_groups_add(&loader->groups, loader->sources.items[i]->source,
                          loader->sources.items[i]->progress);
    }
    return &loader->groups;
}

const tl_code *tl_loader_code(struct tl_loader *loader, uint64_t id)
{
    tl_code *code = tl_map_get(&loader->codes, id);
    if (code == NULL && id != 0 &&
        (code = tl_reader_code(loader->query->reader, loader->record->run->name, id)) != NULL)
        tl_map_put(&loader->codes, id, code);
    return code;
}

const tl_tag *tl_loader_tag(struct tl_loader *loader, uint64_t id)
{
    tl_tag *tag = tl_map_get(&loader->tags, id);
    if (tag == NULL && id != 0 &&
        (tag = tl_reader_tag(loader->query->reader, loader->record->run->name, id)) != NULL) {
        tl_map_put(&loader->tags, id, tag);
        if (tag->collective != NULL && tag->collective->communicator != 0)
            tl_groups_complete(tl_loader_groups(loader), tag->collective);
    }
    return tag;
}

static struct tl_kernel_type type_of(struct tl_loader *loader,
                                     const struct tl_resolved_site *resolved)
{
    struct tl_kernel_type *type = tl_map_get(&loader->types, resolved->code->id);
    if (type == NULL) {
        type = tl_map_entry(&loader->types, resolved->code->id, loader->query->arena, sizeof *type);
        *type = tl_kernel_type_of(resolved->code->name, resolved->build,
                                  tl_ir_reader_of(loader->query));
    }
    return *type;
}

static char *scope_of(struct tl_loader *loader, uint64_t tag_id, const tl_tag *tag)
{
    char *scope = tl_map_get(&loader->scopes, tag_id);
    if (scope == NULL)
        tl_map_put(&loader->scopes, tag_id, scope = tl_tag_scope(loader->query->arena, tag));
    return scope;
}

/* Returns the shapes that were recorded for the site's operator, or NULL. A kernel's own
 * arguments are not used, because they may be whole buffers of which it touches only a part. */
static const tl_arguments *shapes_of(const struct tl_loader *loader,
                                     const struct tl_resolved_site *resolved, const tl_tag *tag,
                                     struct tl_linked linked)
{
    if (tag == NULL || tag->arguments == 0)
        return NULL;
    struct tl_samples samples =
        tl_catalog_samples(loader->catalog, resolved->code, resolved->site, tag, linked);
    return samples.count == 1 && *samples.items[0]->operation != '\0' ? samples.items[0] : NULL;
}

const struct tl_resolved_site *tl_loader_resolve(struct tl_loader *loader, const tl_site *site)
{
    struct tl_arena *arena = loader->query->arena;
    struct tl_resolved_site resolved = {.site = site,
                                        .code = tl_loader_code(loader, site->code),
                                        .previous = tl_loader_code(loader, site->previous_code)};
    if (resolved.code == NULL)
        return NULL;
    const tl_tag *tag = tl_loader_tag(loader, site->tag);
    struct tl_linked linked = tl_catalog_link(loader->catalog, resolved.code, site);
    resolved.build = linked.count == 1 ? linked.builds[0] : NULL;
    resolved.scope = scope_of(loader, site->tag, tag);
    resolved.shapes = shapes_of(loader, &resolved, tag, linked);
    resolved.collective = tag != NULL ? tag->collective : NULL;
    resolved.type = type_of(loader, &resolved);
    if (resolved.collective != NULL && *resolved.collective->algorithm != '\0') {
        resolved.type.collective.algorithm = resolved.collective->algorithm;
        resolved.type.collective.protocol = resolved.collective->protocol;
        resolved.type.collective.is_recorded = true;
    }
    return tl_arena_copy(arena, &resolved, sizeof resolved);
}

/* Returns NULL if the reader has failed. */
static const struct tl_resolved_site *look_up(struct tl_loader *loader, uint64_t id)
{
    const struct tl_resolved_site *resolved = tl_map_get(&loader->sites, id);
    if (resolved != NULL)
        return resolved;
    const char *run = loader->record->run->name;
    const tl_site *site = tl_reader_site(loader->query->reader, run, id);
    if (site == NULL)
        return NULL;
    const tl_tag *tag = tl_loader_tag(loader, site->tag);
    resolved = tag != NULL && tag->trial ? &TRIAL : tl_loader_resolve(loader, site);
    if (resolved != NULL)
        tl_map_put(&loader->sites, id, (void *)resolved);
    return resolved;
}

const struct tl_resolved_site *tl_loader_site(struct tl_loader *loader, uint64_t id)
{
    const struct tl_resolved_site *resolved = look_up(loader, id);
    return resolved != &TRIAL ? resolved : NULL;
}

bool tl_loader_add(struct tl_loader *loader, struct tl_profile_view *view, uint64_t id,
                   struct tl_cursor rollup, struct tl_view_site **site)
{
    const struct tl_resolved_site *resolved = look_up(loader, id);
    if (resolved == NULL || !tl_rollup_decode(&loader->rollup, rollup))
        return false;
    bool is_included = resolved != &TRIAL && loader->rollup.timed + loader->rollup.untimed > 0;
    *site = is_included ? tl_profile_view_add(view, resolved, &loader->rollup) : NULL;
    return true;
}

static bool scan_profile(void *user, struct tl_cursor packed)
{
    struct scan *scan = user;
    tl_activity_add(&scan->activity, tl_profile_read_activity(&packed));
    struct tl_cursor rollup;
    for (uint64_t id; tl_profile_read_entry(&packed, &id, &rollup);)
        if (!scan->each(scan->user, id, rollup))
            return false;
    return !packed.failed;
}

struct tl_activity tl_loader_scan(const struct tl_loader *loader, const tl_source *source,
                                  struct tl_spans spans,
                                  bool (*each)(void *user, uint64_t id, struct tl_cursor rollup),
                                  void *user)
{
    struct scan scan = {.each = each, .user = user};
    for (size_t i = 0; i < spans.count; i++)
        tl_reader_profiles(
            loader->query->reader,
            (struct tl_profile_scan){.run = loader->record,
                                     .table = source ? TL_TABLE_SOURCE_SITES : TL_TABLE_RUN_SITES,
                                     .source = source ? source->id.data : NULL,
                                     .span = spans.items[i],
                                     .each = scan_profile,
                                     .user = &scan});
    return scan.activity;
}

static const tl_source_progress *progress_of(const struct tl_loader *loader,
                                             const tl_source *source)
{
    const tl_source_summary *summary = tl_map_get(&loader->summaries, (uintptr_t)source);
    return summary != NULL ? summary->progress : NULL;
}

static struct tl_idle_stack_list read_idle_stacks(void *reader, const struct tl_profile_view *view)
{
    return tl_reader_idle_stacks(
        reader, view->run->name, view->source != NULL ? view->source->id.data : NULL,
        (struct tl_span){.since_ns = view->start_ns, .until_ns = view->end_ns});
}

struct tl_profile_view *tl_loader_empty_view(const struct tl_loader *loader,
                                             const tl_source *source, struct tl_span span)
{
    const tl_run *run = loader->record->run;
    const struct tl_profile_view view = {
        .arena = loader->view_arena,
        .run = run,
        .source = source,
        .gpus = source != NULL ? 1 : (double)loader->sources.count,
        .start_ns = TL_MAX(span.since_ns, run->start_ns),
        .end_ns = TL_MIN(span.until_ns, run->end_ns),
        .progress = progress_of(loader, source),
        .idle_stacks = {.read = read_idle_stacks, .user = loader->query->reader},
        .lacks_ranks = loader->sources.count < loader->record->world_size,
        .only_totals = loader->only_totals,
        .has_start_up = !tl_loader_is_imported(loader) && span.since_ns <= run->start_ns,
        .idle_unknown = loader->sources.count > 0 && tl_loader_is_imported(loader) &&
                        loader->sources.items[0]->launches_raw == 0};
    return tl_arena_copy(loader->view_arena, &view, sizeof view);
}

static bool add_rollup(void *user, uint64_t id, struct tl_cursor rollup)
{
    const struct view_builder *builder = user;
    struct tl_view_site *site;
    return tl_loader_add(builder->loader, builder->view, id, rollup, &site);
}

struct tl_profile_view *tl_loader_read(struct tl_loader *loader, const tl_source *source,
                                       struct tl_spans spans)
{
    struct view_builder builder = {
        .loader = loader, .view = tl_loader_empty_view(loader, source, tl_spans_bounds(spans))};
    builder.view->activity = tl_loader_scan(loader, source, spans, add_rollup, &builder);
    tl_profile_view_finish(builder.view);
    return builder.view;
}

void tl_loader_all_parts(struct tl_loader *loader, struct tl_span span, uint64_t parts,
                         struct tl_profile_views *views)
{
    span.until_ns = TL_MIN(span.until_ns, tl_window_of(loader->record->run->end_ns) + TL_WINDOW_NS);
    uint64_t step_ns = tl_run_step(loader->record, span, parts);
    /* A thinned run has no window that starts within one of its longer ones. */
    if (span.since_ns > loader->record->windows_from_ns && tl_is_thinned(loader->record, span))
        span.since_ns +=
            (TL_THINNED_WINDOW_NS - span.since_ns % TL_THINNED_WINDOW_NS) % TL_THINNED_WINDOW_NS;
    for (uint64_t at_ns = span.since_ns; at_ns < span.until_ns;) {
        struct tl_span part = {.since_ns = at_ns,
                               .until_ns = TL_MIN((at_ns / step_ns + 1) * step_ns, span.until_ns)};
        TL_ARENA_PUSH(loader->view_arena, views->items, views->count,
                      tl_loader_read(loader, NULL, (struct tl_spans){.items = &part, .count = 1}));
        at_ns = part.until_ns;
    }
}

void tl_loader_parts(struct tl_loader *loader, struct tl_span span, uint64_t parts,
                     struct tl_profile_views *views)
{
    uint64_t first_ns = tl_window_of(loader->record->run->start_ns) +
                        (tl_loader_is_imported(loader) ? 0 : TL_WINDOW_NS);
    tl_loader_all_parts(
        loader,
        (struct tl_span){.since_ns = TL_MAX(span.since_ns, first_ns), .until_ns = span.until_ns},
        parts, views);
}
