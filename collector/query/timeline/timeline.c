/* Answers Views.Timeline, for the web page's timeline of a run. It chooses the source and the range
 * of time, and calls lanes.h to fill in the rest. */
#include <inttypes.h>

#include "collector/query/selection.h"
#include "collector/query/timeline/lanes.h"

enum { COLUMNS = 2000 };

static char *source_name(struct tl_arena *arena, const tl_source *source)
{
    if (tl_source_has_rank(source))
        return tl_arena_printf(arena, "rank %" PRIu32 " %s", source->rank, source->host);
    return source->file != NULL
               ? source->file->name
               : tl_arena_printf(arena, "%s, process %" PRIu32, source->host, source->pid);
}

static void list_sources(struct tl_timeline_query *t, struct tl_sources all)
{
    struct tl_arena *arena = t->query->arena;
    tl_sources_sort(all);
    for (size_t i = 0; i < all.count; i++) {
        t->answer->launches_removed += all.items[i]->launches_raw_removed;
        if (all.items[i]->launches_raw == 0 || all.items[i]->start_ns == 0)
            continue;
        TL_ARENA_PUSH(arena, t->sources.items, t->sources.count, all.items[i]);
        TL_APPEND(arena, t->answer, sources, source_name(arena, all.items[i]->source));
    }
}

static void choose_range(struct tl_timeline_query *t, const tl_timeline_request *asked)
{
    const tl_source_summary *chosen = t->sources.items[t->chosen];
    tl_timeline_response *answer = t->answer;
    t->base_ns = chosen->start_ns;
    answer->removed_until_ns = TL_MAX(chosen->raw_removed_until_ns, t->base_ns) - t->base_ns;
    uint64_t length_ns = answer->length_ns = chosen->end_ns - chosen->start_ns;
    answer->until_ns = asked->until_ns != 0 ? TL_MIN(asked->until_ns, length_ns) : length_ns;
    answer->since_ns = asked->since_ns < answer->until_ns ? asked->since_ns : 0;
    /* Estimates how much time the most launches that are read cover, if they came evenly. */
    double most_ns = (double)length_ns * TL_TIMELINE_LAUNCHES_MAX / (double)chosen->launches_raw;
    t->resolution_ns =
        (uint64_t)TL_MIN((double)(answer->until_ns - answer->since_ns), most_ns) / COLUMNS;
}

enum tl_status tl_query_timeline(struct tl_query *query, const void *request, void *response)
{
    const tl_timeline_request *asked = request;
    struct tl_selection one;
    enum tl_status rc = tl_select_run(query, asked->run, &one);
    if (rc != TL_OK)
        return rc;
    struct tl_timeline_query t = {.query = query, .record = one.runs->record, .answer = response};
    list_sources(&t, tl_selected_sources(query, &one, one.runs));
    if (t.sources.count == 0)
        return TL_OK;
    t.chosen = TL_MIN(asked->source, t.sources.count - 1);
    choose_range(&t, asked);
    if (asked->content == TL_PB(TIMELINE_REQUEST__CONTENT__STEPS))
        tl_timeline_add_steps(&t);
    else if (asked->content == TL_PB(TIMELINE_REQUEST__CONTENT__RANKS))
        tl_timeline_add_ranks(&t);
    else
        tl_timeline_add_streams(&t);
    tl_map_free(&t.names);
    return TL_OK;
}
