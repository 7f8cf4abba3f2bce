#include "collector/query/sightings.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"

struct gathering {
    struct tl_query *query;
    const tl_filter *filter;
    struct tl_sightings found;
    struct tl_map by_place;
    tl_build **builds;
    size_t build_count;
};

/* Triton's asserts do not name their kernel, and no log has the text of a line. */
static void tie_to_build(struct gathering *g, tl_finding_row *row)
{
    struct tl_arena *arena = g->query->arena;
    for (size_t i = 0; i < g->build_count && *row->source_line == '\0'; i++) {
        const tl_build *build = g->builds[i];
        const tl_stage *python = tl_build_stage(build, "python");
        if (python == NULL || row->line < build->line ||
            (*row->kernel != '\0' && strcmp(row->kernel, build->name) != 0) ||
            strcmp(tl_text_file_name(row->file), tl_text_file_name(build->file)) != 0)
            continue;
        struct tl_buf text = {0};
        bool whole = tl_reader_blob(g->query->reader, python, &text);
        struct tl_strings lines = tl_text_lines(arena, tl_buf_finish(&text, arena));
        if (whole && row->line - build->line < lines.count) {
            const char *line = tl_text_trim(lines.items[row->line - build->line]);
            row->source_line = tl_text_clip(arena, line, strlen(line));
            row->kernel = build->name;
            row->file = build->file;
        }
    }
}

static void add_rank(struct tl_arena *arena, tl_finding_row *row, uint32_t rank)
{
    for (size_t i = 0; i < row->n_ranks; i++)
        if (row->ranks[i] == rank)
            return;
    TL_APPEND(arena, row, ranks, rank);
}

static uint64_t hash_kind(const tl_finding_row *row)
{
    return tl_hash_text(tl_hash_text(tl_hash_text(0, row->kernel), row->kind), row->operation);
}

static void add_finding(struct gathering *g, const tl_source *source, const tl_finding *finding)
{
    struct tl_arena *arena = g->query->arena;
    bool ranked = g->filter->ranked_case == TL_PB(FILTER__RANKED_RANK);
    bool fits = !ranked || (tl_source_has_rank(source) && source->rank == g->filter->rank);
    for (size_t i = 0; i < finding->n_ranks; i++)
        fits |= finding->ranks[i] == g->filter->rank;
    if (!fits)
        return;
    tl_finding_row *row = TL_NEW(arena, findings_response__row);
    row->kind = finding->kind;
    row->kernel = finding->kernel;
    row->file = finding->file;
    row->line = finding->line;
    row->operation = finding->operation;
    row->message = finding->message;
    row->stack = finding->stack;
    uint64_t place = tl_hash_text(hash_kind(row) + row->line, tl_text_file_name(row->file));
    if (tl_map_get(&g->by_place, place) == NULL) {
        tie_to_build(g, row);
        tl_map_put(&g->by_place, place, row);
        TL_ARENA_PUSH(arena, g->found.items, g->found.count, row);
    }
    row = tl_map_get(&g->by_place, place);
    row->count += finding->count;
    row->count_is_least |= finding->count_is_least;
    for (size_t i = 0; i < finding->n_ranks; i++)
        add_rank(arena, row, finding->ranks[i]);
    if (finding->n_ranks == 0 && tl_source_has_rank(source))
        add_rank(arena, row, source->rank);
}

static void add_event(struct gathering *g, const tl_source *source, const tl_event *event)
{
    const tl_compile *compile = event->compile;
    if (event->finding != NULL)
        add_finding(g, source, event->finding);
    if (compile != NULL && compile->outcome == TL_PB(COMPILE__OUTCOME__FAILED) && !compile->trial) {
        tl_finding failed = TL_PB(FINDING__INIT);
        failed.kind = "failed_compile";
        failed.kernel = compile->build->name;
        failed.file = compile->build->file;
        failed.line = compile->build->line;
        failed.message = compile->error;
        failed.stack = compile->stack;
        failed.count = 1;
        add_finding(g, source, &failed);
    }
    if (event->check != NULL) {
        g->found.checks++;
        g->found.checks_complete += event->check->complete != 0;
        g->found.unprinted += event->check->unprinted;
    }
}

static int by_line(const void *a, const void *b)
{
    return TL_COMPARE((*(tl_finding_row *const *)a)->line, (*(tl_finding_row *const *)b)->line);
}

static int rising(const void *a, const void *b)
{
    return TL_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* A key has a line's text and not its number. Lines that are alike, or whose text is not known, are
 * told apart by their order. */
static void give_keys(struct gathering *g)
{
    struct tl_map alike = {0};
    tl_sort(g->found.items, g->found.count, sizeof *g->found.items, by_line);
    for (size_t i = 0; i < g->found.count; i++) {
        tl_finding_row *row = g->found.items[i];
        uint64_t key = tl_hash_text(tl_hash_text(hash_kind(row), tl_text_file_name(row->file)),
                                    row->source_line);
        uint64_t *before = tl_map_entry(&alike, key, g->query->arena, sizeof *before);
        row->id = tl_hash(key, before, sizeof *before);
        ++*before;
        tl_sort(row->ranks, row->n_ranks, sizeof *row->ranks, rising);
    }
    tl_map_free(&alike);
}

struct tl_sightings tl_sightings_read(struct tl_query *query, const tl_run *run,
                                      const tl_filter *filter)
{
    struct gathering g = {query, filter};
    if (run->reports == 0)
        return g.found;
    g.builds = tl_reader_builds(query->reader, run->name, &g.build_count);
    struct tl_sources sources = tl_reader_sources(query->reader, run->name);
    for (size_t i = 0; i < sources.count; i++) {
        const tl_source *source = sources.items[i]->source;
        if (*filter->host != '\0' && strcmp(filter->host, source->host) != 0)
            continue;
        struct tl_events events = tl_reader_events(query->reader, run->name, source->id.data);
        for (size_t j = 0; j < events.count; j++)
            add_event(&g, source, events.items[j]);
    }
    give_keys(&g);
    tl_map_free(&g.by_place);
    return g.found;
}
