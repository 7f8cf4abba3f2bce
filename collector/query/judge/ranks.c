/* Ranks are read in full until they show that the run is too large for that. The last of them then
 * serves as a sample of the job, and reading starts again in the cheaper way. */
#include "collector/query/judge/ranks.h"

#include "analysis/ranks/minor_sites.h"
#include "analysis/view_builder.h"
#include "base/quantity.h"
#include "collector/query/judge/steady_state.h"
#include "collector/query/judge/stepwise.h"

/* A site of a view takes about 500 bytes and 4 µs until it is compared. 64 ranks of 3,000 sites are
 * read in full, and 1,000 ranks have 64 major sites each. */
const struct tl_ranks_budget TL_RANKS_BUDGET = {
    .full_sites_max = 200000, .major_sites_max = 64000, .read_bytes_max = 256 << 20};

/* However large a run is, each rank keeps this many major sites, and this many steps are read. */
enum { MAJOR_SITES_MIN = 16, STEPS_MIN = 6 };
enum { STEPWISE_LAUNCHES_MAX = 1 << 20 }; /* A query may search a hundred runs. */

struct tl_spans tl_rank_spans(struct tl_loader *loader, struct tl_span span)
{
    const tl_run *run = loader->record->run;
    uint64_t longest_ns = 0;
    for (size_t i = 0; i < loader->sources.count; i++)
        longest_ns = TL_MAX(longest_ns,
                            loader->sources.items[i]->end_ns - loader->sources.items[i]->start_ns);
    if (!tl_loader_is_imported(loader) || (run->end_ns - run->start_ns) / 3 <= longest_ns / 2)
        return tl_steady_spans(loader, span);
    return (struct tl_spans){.items = tl_arena_copy(loader->query->arena, &span, sizeof span),
                             .count = 1};
}

/* Returns NULL if all ranks fit in the budget. If not, it returns a full view of one of them. */
static const struct tl_profile_view *read_in_full(struct tl_loader *loader, struct tl_spans spans,
                                                  size_t sites_max, struct tl_profile_views *views)
{
    for (size_t i = 0, sites = 0; i < loader->sources.count; i++) {
        const struct tl_profile_view *view =
            tl_loader_read(loader, loader->sources.items[i]->source, spans);
        if (view->activity.busy_ns == 0)
            continue;
        sites += view->n_sites;
        if (loader->sources.count > 1 && sites * loader->sources.count > sites_max * (i + 1))
            return view;
        TL_ARENA_PUSH(loader->view_arena, views->items, views->count, view);
    }
    return NULL;
}

/* The time of one stored profile, and what the sample has in it. */
struct piece {
    struct tl_span span;
    size_t size_bytes;
    uint64_t busy_ns;
};

static bool weigh_profile(void *user, struct tl_cursor packed)
{
    struct piece *piece = user;
    piece->size_bytes += packed.left;
    piece->busy_ns += tl_profile_read_activity(&packed).busy_ns;
    return !packed.failed;
}

static struct piece weigh(const struct tl_loader *loader, const tl_source *source,
                          struct tl_span span)
{
    struct piece piece = {.span = span};
    tl_reader_profiles(loader->query->reader,
                       (struct tl_profile_scan){.run = loader->record,
                                                .table = TL_TABLE_SOURCE_SITES,
                                                .source = source->id.data,
                                                .span = span,
                                                .each = weigh_profile,
                                                .user = &piece});
    return piece;
}

static uint64_t length_of(struct tl_span span)
{
    return span.until_ns - span.since_ns;
}

static int longest_then_latest(const void *a, const void *b)
{
    struct tl_span x = ((const struct piece *)a)->span, y = ((const struct piece *)b)->span;
    return length_of(x) != length_of(y) ? TL_COMPARE(length_of(y), length_of(x))
                                        : TL_COMPARE(y.since_ns, x.since_ns);
}

static int earliest_first(const void *a, const void *b)
{
    return TL_COMPARE(((const struct tl_span *)a)->since_ns, ((const struct tl_span *)b)->since_ns);
}

/* A range of time is stored as a few long profiles with many short ones at its edges, and each
 * costs about the same to read. This keeps the longest that fit in the budget. It returns no spans
 * if nothing needs to be left out. */
static struct tl_spans shorten(const struct tl_loader *loader, const struct tl_profile_view *sample,
                               struct tl_spans spans, size_t read_bytes_max)
{
    const tl_run_record *record = loader->record;
    struct tl_spans kept = {0};
    if (spans.items[0].since_ns <= record->windows_from_ns &&
        spans.items[0].until_ns >= record->windows_until_ns)
        return kept; /* The whole run is one profile. */
    TL_VEC(struct piece) pieces = {0};
    for (size_t i = 0; i < spans.count; i++) {
        struct tl_span rest = {.since_ns = TL_MAX(spans.items[i].since_ns, record->windows_from_ns),
                               .until_ns =
                                   TL_MIN(spans.items[i].until_ns, record->windows_until_ns)};
        while (rest.since_ns < rest.until_ns) {
            struct piece piece = weigh(loader, sample->source, tl_span_first_profile(rest));
            if (piece.busy_ns > 0)
                TL_VEC_PUSH(&pieces, piece);
            rest.since_ns = piece.span.until_ns;
        }
    }
    tl_sort(pieces.items, pieces.count, sizeof *pieces.items, longest_then_latest);
    size_t size_bytes = 0;
    double steps = 0;
    for (size_t i = 0; i < pieces.count; i++) {
        size_bytes += pieces.items[i].size_bytes * loader->sources.count;
        if (size_bytes > read_bytes_max && steps >= STEPS_MIN)
            break;
        steps +=
            sample->loop.steps * (double)pieces.items[i].busy_ns / (double)sample->activity.busy_ns;
        TL_ARENA_PUSH(loader->view_arena, kept.items, kept.count, pieces.items[i].span);
    }
    tl_sort(kept.items, kept.count, sizeof *kept.items, earliest_first);
    kept.count = kept.count < pieces.count ? kept.count : 0;
    tl_mem_free(pieces.items);
    return kept;
}

struct summing {
    struct tl_loader *loader;
    struct tl_profile_view *view;
    struct tl_map sites; /* Of the view of all ranks, by the ids of stored sites. */
    struct tl_site_summer *summer;
};

static bool add_to_all(void *user, uint64_t id, struct tl_cursor rollup)
{
    struct summing *s = user;
    struct tl_view_site *site;
    if (!tl_loader_add(s->loader, s->view, id, rollup, &site))
        return false;
    if (site != NULL)
        tl_map_put(&s->sites, id, site);
    return true;
}

static bool add_to_rank(void *user, uint64_t id, struct tl_cursor rollup)
{
    struct summing *s = user;
    struct tl_view_site *site = tl_map_get(&s->sites, id);
    if (site == NULL) /* It is an autotuning trial's, or has only extrapolated launches. */
        return true;
    struct tl_rollup totals = {0};
    struct tl_cursor copy = rollup;
    return tl_rollup_decode_totals(&totals, &copy) &&
           (tl_site_summer_add(s->summer, site->index, &totals) ||
            tl_loader_add(s->loader, s->view, id, rollup, &site));
}

static struct tl_profile_views read_summed(struct tl_loader *loader, struct tl_spans spans,
                                           const struct tl_profile_view *sample, size_t major_max)
{
    struct tl_span span = tl_spans_bounds(spans);
    struct summing s = {.loader = loader, .view = tl_loader_empty_view(loader, NULL, span)};
    s.view->activity = tl_loader_scan(loader, NULL, spans, add_to_all, &s);
    tl_profile_view_finish(s.view);
    s.summer = tl_site_summer_new(s.view, sample, major_max);
    struct tl_profile_views views = {0};
    for (size_t i = 0; i < loader->sources.count; i++) {
        s.view = tl_loader_empty_view(loader, loader->sources.items[i]->source, span);
        s.view->activity = tl_loader_scan(loader, s.view->source, spans, add_to_rank, &s);
        tl_profile_view_finish(s.view);
        tl_site_summer_move(s.summer, s.view);
        if (s.view->activity.busy_ns > 0)
            TL_ARENA_PUSH(loader->view_arena, views.items, views.count, s.view);
    }
    tl_map_free(&s.sites);
    return views;
}

static char *note_of(const struct tl_loader *loader, size_t compared, size_t major_max,
                     struct tl_spans shortened)
{
    struct tl_arena *arena = loader->view_arena;
    char *note = tl_arena_printf(arena,
                                 "run %s is very large, so its ranks were compared site by site "
                                 "only at its %zu costliest sites, and by their sum at the others",
                                 loader->record->run->name, major_max);
    if (shortened.count == 0)
        return note;
    uint64_t length_ns = 0;
    for (size_t i = 0; i < shortened.count; i++)
        length_ns += length_of(shortened.items[i]);
    return tl_arena_printf(arena, "%s. Only %s of it was read, in which %zu of %zu ranks had work",
                           note, tl_duration_text(arena, (double)length_ns, "µs"), compared,
                           loader->sources.count);
}

struct tl_ranks tl_read_ranks(struct tl_loader *loader, struct tl_arena *arena,
                              struct tl_spans spans, struct tl_ranks_budget budget)
{
    struct tl_ranks ranks = {0};
    loader->view_arena = arena;
    const struct tl_profile_view *sample =
        read_in_full(loader, spans, budget.full_sites_max, &ranks.views);
    if (sample != NULL) {
        size_t major_max = TL_MAX(budget.major_sites_max / loader->sources.count, MAJOR_SITES_MIN);
        struct tl_spans shortened = shorten(loader, sample, spans, budget.read_bytes_max);
        ranks.views =
            read_summed(loader, shortened.count > 0 ? shortened : spans, sample, major_max);
        ranks.note = note_of(loader, ranks.views.count, major_max, shortened);
    }
    loader->view_arena = loader->query->arena;
    return ranks;
}

void tl_ranks_leave_out_start_up(struct tl_loader *loader, struct tl_arena *arena,
                                 struct tl_ranks *ranks)
{
    if (ranks->note != NULL || ranks->views.count < 2 || !ranks->views.items[0]->has_start_up ||
        ranks->views.items[0]->end_ns < loader->record->run->end_ns ||
        loader->record->launches_stored > STEPWISE_LAUNCHES_MAX)
        return;
    struct tl_profile_views views = {0};
    loader->view_arena = arena;
    for (size_t i = 0; i == views.count && i < ranks->views.count; i++) {
        struct tl_profile_view *view = tl_loader_empty_view(
            loader, ranks->views.items[i]->source, (struct tl_span){.until_ns = TL_SPAN_END});
        if (tl_read_stepwise(loader, view) && view->loop.steps >= STEPS_MIN)
            TL_ARENA_PUSH(arena, views.items, views.count, view);
    }
    loader->view_arena = loader->query->arena;
    if (views.count == ranks->views.count)
        ranks->views = views;
}

/* A kernel's code with the build that ran, which any number of sites may share. */
struct variant {
    uint64_t key;
    const tl_source *last_source; /* The last that was seen to run it. */
};

struct signing {
    struct tl_loader *loader;
    struct tl_map by_site, by_key; /* Of variants. */
    const tl_source *source;
    uint64_t signature; /* The sum of the keys of the source's variants. */
};

/* Libraries' kernels have no builds, and which of them a rank runs may be chance. */
static bool add_to_signature(void *user, uint64_t id, struct tl_cursor rollup)
{
    (void)rollup;
    struct signing *s = user;
    struct variant *variant = tl_map_get(&s->by_site, id);
    if (variant == NULL) {
        const struct tl_resolved_site *site = tl_loader_site(s->loader, id);
        uint64_t key = site == NULL || site->type.traits.chosen_by_size
                           ? 0
                           : site->code->id + (site->build != NULL ? site->build->id : 0);
        variant = tl_map_entry(&s->by_key, key, s->loader->view_arena, sizeof *variant);
        variant->key = key;
        tl_map_put(&s->by_site, id, variant);
    }
    s->signature += variant->last_source != s->source ? variant->key : 0;
    variant->last_source = s->source;
    return true;
}

static struct tl_profile_views read_distinct(struct tl_loader *loader, struct tl_spans spans,
                                             size_t sites_max)
{
    struct signing s = {.loader = loader};
    struct tl_profile_views views = {0};
    struct tl_map seen = {0};
    for (size_t i = 0, sites = 0; i < loader->sources.count && sites < sites_max; i++) {
        s.source = loader->sources.items[i]->source;
        s.signature = 0;
        struct tl_activity activity = tl_loader_scan(loader, s.source, spans, add_to_signature, &s);
        if (activity.busy_ns == 0 || tl_map_get(&seen, s.signature) != NULL)
            continue;
        struct tl_profile_view *view = tl_loader_read(loader, s.source, spans);
        tl_map_put(&seen, s.signature, view);
        TL_ARENA_PUSH(loader->view_arena, views.items, views.count, view);
        sites += view->n_sites;
    }
    tl_map_free(&seen);
    tl_map_free(&s.by_site);
    tl_map_free(&s.by_key);
    return views;
}

struct tl_profile_views tl_read_distinct_ranks(struct tl_loader *loader, struct tl_arena *arena,
                                               struct tl_spans spans, struct tl_ranks_budget budget)
{
    struct tl_profile_views views = {0};
    loader->view_arena = arena;
    const struct tl_profile_view *sample =
        read_in_full(loader, spans, budget.full_sites_max, &views);
    if (sample != NULL) {
        struct tl_spans shortened = shorten(loader, sample, spans, budget.read_bytes_max);
        views =
            read_distinct(loader, shortened.count > 0 ? shortened : spans, budget.full_sites_max);
    }
    loader->view_arena = loader->query->arena;
    return views;
}
