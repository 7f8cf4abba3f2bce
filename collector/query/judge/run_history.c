/* Walks back from one run to collect its history, and hands that to the analysis. */
#include "collector/query/judge/run_history.h"

#include "analysis/ranks/rank_search.h"
#include "collector/query/judge/config_key.h"
#include "collector/query/judge/eligibility.h"
#include "collector/query/judge/steady_state.h"
#include "collector/query/judge/stored_ir.h"

/* A rank that was started again is not two ranks. */
static bool shares_gpus(struct tl_query *query, const tl_run *run)
{
    struct tl_sources sources = tl_reader_sources(query->reader, run->name);
    struct tl_map by_gpu = {0};
    bool shares = false;
    for (size_t i = 0; i < sources.count && !shares; i++) {
        tl_source *source = sources.items[i]->source;
        uint64_t key = tl_gpu_key_of_rank(source);
        const tl_source *other = tl_map_get(&by_gpu, key);
        shares = key != 0 && other != NULL && other->rank != source->rank;
        tl_map_put(&by_gpu, key, source);
    }
    tl_map_free(&by_gpu);
    return shares;
}

void tl_run_history_search(struct tl_query *query, const struct tl_selection *selection,
                           size_t last, uint64_t since_ns, size_t runs_max, double threshold,
                           struct tl_regressions *found)
{
    uint64_t history_key = tl_run_history_key_of(selection->runs[last].record);
    const tl_run_record **records = tl_arena_alloc(query->arena, runs_max * sizeof *records);
    size_t count = 0;
    for (size_t i = last + 1;
         i-- > 0 && count < runs_max &&
         TL_MAX(selection->runs[i].start_ns, tl_run_last_active_ns(selection->runs[i].record)) >=
             since_ns;) {
        const tl_run_record *record = selection->runs[i].record;
        if (i == last || (tl_run_history_key_of(record) == history_key &&
                          tl_why_not_base(query, record) == NULL))
            records[count++] = record;
    }
    struct tl_profile_views runs = {0};
    /* The analysis wants the oldest run first. A single run has nothing to be compared with. */
    for (size_t i = count; count > 1 && i-- > 0;)
        TL_ARENA_PUSH(query->arena, runs.items, runs.count, tl_load_steady(query, records[i]));
    if (runs.count > 0) {
        struct tl_profile_view *latest =
            tl_arena_copy(query->arena, runs.items[runs.count - 1], sizeof *latest);
        latest->shares_gpus = shares_gpus(query, latest->run);
        runs.items[runs.count - 1] = latest;
    }
    tl_find_regressions(query->arena, runs, threshold, tl_ir_reader_of(query), found);
}
