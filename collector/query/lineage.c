#include "collector/query/lineage.h"

#include <string.h>

#include "base/hash.h"
#include "base/ranges.h"
#include "collector/query/loader.h"

uint64_t tl_footing_of(const tl_run_record *record)
{
    const tl_run *run = record->run;
    struct tl_ranges ranks = {0};
    tl_ranges_decode(&ranks, tl_cursor_of(record->ranks.data, record->ranks.len));
    uint64_t key = TL_MAX(TL_MAX(record->world_size, tl_ranges_size(&ranks)), 1);
    tl_ranges_free(&ranks);
    for (size_t i = 0; i < run->n_gpus; i++)
        key = tl_hash_text(key, run->gpus[i]);
    return tl_hash_text(key, run->job);
}

uint64_t tl_lineage_of(const tl_run_record *record)
{
    const char *branch = tl_label_find(record->run->labels, record->run->n_labels, "branch");
    return tl_hash_text(tl_footing_of(record), branch != NULL ? branch : "");
}

bool tl_run_counts(const tl_run_record *record)
{
    const char *baseline =
        tl_label_find(record->run->labels, record->run->n_labels, TL_LABEL_BASELINE);
    return record->run->total_ns > 0 && record->sources_failed == 0 &&
           (baseline == NULL || strcmp(baseline, "no") != 0);
}

bool tl_run_is_base(const tl_run_record *record)
{
    return tl_run_counts(record) && record->sources_running == 0 && record->sources_cut_off == 0;
}

void tl_lineage_search(struct tl_query *query, const struct tl_selection *selection, size_t last,
                       uint64_t since_ns, size_t runs_max, double threshold,
                       struct tl_regressions *found)
{
    uint64_t lineage = tl_lineage_of(selection->runs[last].record);
    const tl_run_record **records = tl_arena_alloc(query->arena, runs_max * sizeof *records);
    size_t count = 0;
    for (size_t i = last + 1;
         i-- > 0 && count < runs_max &&
         TL_MAX(selection->runs[i].start_ns, selection->runs[i].record->run->end_ns) >= since_ns;) {
        const tl_run_record *record = selection->runs[i].record;
        if (i == last || (tl_run_is_base(record) && tl_lineage_of(record) == lineage))
            records[count++] = record;
    }
    struct tl_subjects runs = {0};
    for (size_t i = count; count > 1 && i-- > 0;)
        TL_ARENA_PUSH(query->arena, runs.items, runs.count, tl_load_steady(query, records[i]));
    tl_find_regressions(query->arena, runs, threshold, tl_library_of(query), found);
}
